"""What must hold of a customer's balance, and of what their card is charged for."""

from invoices.models import Accrual, GivenCredit, Invoice
from payments import balance_ledger, settlement
from payments.models import Allocation, Card, Consent, Payment
from subscriptions.models import Subscription
from tests.histories.catalogue import quoted


def balance_adds_up(account, credit_given):
    """`credit_given` is all that staff gave, less what they withdrew."""
    invoices, customer = account.loaded(Invoice), account.customer
    standing = {invoice.id for invoice in invoices if invoice.status != "void"}
    spent = -sum(row.amount for row in account.loaded(GivenCredit) if row.invoice_id in standing)
    assert 0 <= customer.given_credit == credit_given - spent, "wrong balance: given credit went astray"
    money = sum(one.amount - one.returned - min(one.reserved, one.unspent) for one in account.loaded(Payment))
    balance = money - sum(invoice.paid for invoice in invoices) + customer.given_credit
    assert settlement.credit(account) == balance, "wrong balance"
    assert sum(entry.amount for entry in balance_ledger.entries(account)) == balance, "wrong ledger"
    unpaid = [invoice for invoice in invoices if invoice.is_open and not invoice.is_top_up]
    assert not balance or all(_is_lapsed_trial(account, one) for one in unpaid), "the balance was not used"
    assert not any(one.is_debt or one.paid or one.credited for one in invoices if one.is_top_up), (
        "a top-up was treated as a sale"
    )


def given_credit_is_spent_first(account):
    """A reissued invoice keeps the money of the one that it replaces."""
    first = {invoice.receivable_id: invoice.id for invoice in reversed(account.loaded(Invoice))}
    left, last_given = 0, None
    trial_ends = {one.id for one in account.loaded(Invoice) if one.receivable.reason == "trial_end"}
    for row in sorted(
        [*account.loaded(GivenCredit), *account.loaded(Allocation)], key=lambda row: row.id.int
    ):
        if isinstance(row, GivenCredit):
            left += row.amount
            last_given = row.id if row.amount > 0 else last_given
        elif row.amount > 0 and row.invoice_id in first.values():
            # Credit that comes after a trial has lapsed does not pay for it.
            assert not left or (row.invoice_id in trial_ends and row.invoice_id < last_given), (
                "money was spent before given credit"
            )


def consent_covers(account, attempt, readings):
    """Of a charge of the saved card that the customer did not ask for. `readings` are by period of usage."""
    consent = account.get(Consent, account.get(Card, attempt.card_id).consent_id)
    invoice = account.get(Invoice, attempt.invoice_id)
    assert not invoice.is_top_up, "a card was charged for a top-up"
    assert invoice.receivable.subscription_id or consent.covers_one_offs, (
        "a one-off was charged without consent"
    )
    for row in account.having(Accrual, "invoice_id", invoice.id):
        if row.usage_period_id and "*" not in consent.rates:
            reading = readings[row.usage_period_id]
            billed, quantities = reading.tariff, (reading.quantity, 10, 100, 200, 10**6)
            agreed = [one for one in map(quoted, consent.rates) if one.meter == billed.meter]
            assert any(all(billed.cost(some) <= one.cost(some) for some in quantities) for one in agreed), (
                "usage was charged without consent"
            )


def _is_lapsed_trial(account, invoice):
    is_offer = invoice.receivable.reason == "trial_end" and not invoice.is_debt
    return is_offer and account.get(Subscription, invoice.receivable.subscription_id).status == "suspended"
