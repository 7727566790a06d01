"""What a payer needs in order to pay an invoice by bank transfer."""

from django.utils.translation import gettext as _

from customers.batch import Account
from customers.models import Customer
from invoices import documents, receivables
from invoices.models import Invoice
from invoices.pdf.payment import payment_purpose


def is_expected(account: Account, invoice: Invoice) -> bool:
    """An invoice that was owed before its subscription moved to transfers is not issued again."""
    subscription = receivables.subscription_of(account, invoice)
    return invoice.by_transfer or bool(subscription and subscription.by_transfer)


def is_offered(account: Account, invoice: Invoice) -> bool:
    """A company may pay any invoice that way, whichever it first chose."""
    return account.customer.kind != Customer.Kind.PERSON or is_expected(account, invoice)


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
