from invoices import ledger
from invoices.models import Invoice
from payments import manual, settlement
from payments.models import Outflow, Payment
from tests.story import roubles


def figures(api, path, field, key="month"):
    """A report's column, by row, with no zeros and no kopecks where there are none."""
    values = {item[key]: str(item[field]).removesuffix(".00") for item in api.items(f"/reports/{path}")}
    return {name: value for name, value in values.items() if value != "0"}


def revenue(api, basis="daily"):
    return figures(api, f"revenue?from=2027-01&to=2028-12&basis={basis}", "amount")


def correct(subscriber, correction, invoice, *arguments):
    with subscriber.acting() as account:
        return correction(account, account.get(Invoice, invoice.id), "A mistake", *arguments)


def reverse(subscriber, payment):
    with subscriber.acting() as account:
        manual.reverse(account, account.get(Payment, payment.id), "It never came")


def refund(subscriber, invoice, amount):
    """What any refund leaves in the books, however the money goes back."""
    with subscriber.acting() as account:
        invoice = account.get(Invoice, invoice.id)
        payment, held = settlement.payments_on(account, invoice)[0]
        amount = min(roubles(amount), held)
        ledger.issue_credit_note(account, invoice, amount=amount, why="refund", reason="Asked")
        settlement.allocate(account, payment, invoice, -amount)
        settlement.pay_out(account, payment, amount=amount, kind=Outflow.Kind.REFUND, reason="Asked")
