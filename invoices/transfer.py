"""What a payer needs in order to pay an invoice by bank transfer."""

from django.utils.translation import gettext as _

from invoices.models import Invoice


def bank_details(invoice: Invoice) -> list[tuple[str, str]]:
    """Labels and values, as they were when the invoice was issued. Empty if the seller named no account."""
    seller, account = invoice.seller, invoice.seller["bank_account"]
    if not account:
        return []
    purpose = _("Payment of invoice no. %(number)s of %(date)s") % {
        "number": invoice.number,
        "date": f"{invoice.issue_date:%d.%m.%Y}",
    }
    details = [
        (_("Payee"), seller["name"]),
        (_("INN"), seller["inn"]),
        (_("KPP"), seller["kpp"]),
        (_("Account"), account["number"]),
        (_("Bank"), account["bank"]),
        (_("BIK"), account["bik"]),
        (_("Correspondent account"), account["corr_account"]),
        (_("Payment purpose"), purpose),
    ]
    return [(label, value) for label, value in details if value]
