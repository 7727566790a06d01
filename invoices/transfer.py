"""What a payer needs in order to pay an invoice by bank transfer."""

from django.utils.translation import gettext as _

from invoices import documents
from invoices.models import Invoice
from invoices.pdf.payment import payment_purpose


def bank_details(invoice: Invoice) -> list[tuple[str, str]]:
    """Labels and values, as the invoice prints them. Empty if the seller has named no account."""
    seller = documents.seller_details(invoice)
    if not (account := seller["bank_account"]):
        return []
    details = [
        (_("Payee"), seller["name"]),
        (_("INN"), seller["inn"]),
        (_("KPP"), seller["kpp"]),
        (_("Account"), account["number"]),
        (_("Bank"), account["bank"]),
        (_("BIK"), account["bik"]),
        (_("Correspondent account"), account["corr_account"]),
        (_("Payment purpose"), payment_purpose(documents.invoice_content(invoice))),
    ]
    return [(label, value) for label, value in details if value]
