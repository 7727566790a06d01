"""A customer's balance: adding to it, and buying with it."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from django.db import models
from django.utils.translation import gettext_lazy as _

from billing import rebill
from core import money, plain_text, workdays
from core.phrases import phrase, show_money
from core.refusals import Refusal
from customers import seller
from customers.batch import Account
from customers.models import Customer
from dunning import cases, kinds
from dunning.blockers import Step, blockers
from invoices import given_credit, ledger, one_off
from invoices.models import Invoice
from notifications.outbox import letter_kind, publish, queue_letter
from payments import registry, settlement
from payments.methods import cards
from payments.models import Payment
from subscriptions import metering, states
from subscriptions.models import Reason

LONGEST_REASON = 300
MOST_OPEN_TOP_UPS = 10
# After its due date.
TOP_UP_LAPSES = timedelta(days=21)

GIVEN_LETTER = letter_kind("credit_given", _("credit added to the balance"))
LOW_LETTER = letter_kind("balance_low", _("balance is running low"))

GIVEN = phrase("credit.given", _("Credit of %(amount)s given: %(note)s"))
WITHDRAWN = phrase("credit.withdrawn", _("Credit of %(amount)s withdrawn: %(note)s"))
LOW = phrase("balance.low", _("The balance is running low: %(amount)s is left."))


class PaidBy(models.TextChoices):
    BALANCE = "balance"
    CARD = "card"
    LINK = "link"
    TRANSFER = "transfer"


class BadAmount(Refusal):
    code = "bad_amount"


class InsufficientBalance(Refusal):
    code = "insufficient_balance"


class TooManyTopUps(Refusal):
    code = "too_many_top_ups"
    message = _("Several top-ups are waiting to be paid. Please pay one of those.")


def available(account: Account) -> int:
    """The balance, less usage that is not billed yet. It can be negative."""
    return settlement.credit(account) - metering.unbilled(account)


def top_up(account: Account, amount: int, *, by_letter: bool = False) -> Invoice:
    """The invoice to pay. An unpaid one is given again if it is the same."""
    customer = account.customer
    by_transfer = customer.kind != Customer.Kind.PERSON and not seller.gap(account.batch, by_transfer=True)
    gateway = None if by_transfer else registry.name_for(customer.currency)
    least = max(registry.gateway_or_stand_in(gateway).minimum(customer.currency) if gateway else 0, 1)
    if not least <= amount <= money.MAX_AMOUNT:
        raise BadAmount(
            _("A top-up must be at least %(amount)s.") % {"amount": show_money(least, customer.currency)}
        )
    waiting = [invoice for invoice in ledger.open_invoices(account) if invoice.is_top_up]
    same = (one for one in waiting if one_off.is_same_top_up(account, one, amount, by_transfer=by_transfer))
    if (invoice := next(same, None)) is None:
        if len(waiting) >= MOST_OPEN_TOP_UPS:
            raise TooManyTopUps
        invoice = one_off.issue_top_up(account, amount, by_transfer=by_transfer)
    # An accounts department pays a transfer, and needs the PDF.
    if by_transfer or by_letter:
        queue_letter(account, kinds.INVOICE, invoice.id, thread=invoice.receivable.thread)
    return invoice


def lapse_top_up(account: Account, invoice: Invoice) -> Iterator[datetime]:
    """Part of the step. Yields when to look again. Money that comes for a void one is credit all the same."""
    moment = workdays.first_chance(invoice.due_date + TOP_UP_LAPSES, account.now)
    if moment > account.now:
        yield moment
    elif (found := blockers(account, invoice)).stop(Step.WRITE) or found.has_open_page:
        yield workdays.next_morning(account.now)
    else:
        rebill.void(account, invoice, Reason.LAPSED)


def give_credit(account: Account, amount: int, reason: str) -> None:
    """It cannot be refunded, and is spent before the customer's own money, on what is open now too."""
    row = given_credit.move(
        account, _checked(amount), reason=plain_text.tidied(reason, LONGEST_REASON, BadAmount)
    )
    account.record(GIVEN, amount=amount, note=row.reason)
    queue_letter(account, GIVEN_LETTER, row.id, daytime_only=True)
    if account.customer.low_balance is not None:
        settlement.watch_balance(account)


def withdraw_credit(account: Account, amount: int, reason: str) -> None:
    """For credit that was given by mistake, as far as it is unspent."""
    customer = account.customer
    if _checked(amount) > customer.given_credit:
        left = show_money(customer.given_credit, customer.currency)
        raise BadAmount(_("Only %(amount)s of the credit given is unspent.") % {"amount": left})
    account.record(
        WITHDRAWN,
        amount=amount,
        note=given_credit.move(
            account, -amount, reason=plain_text.tidied(reason, LONGEST_REASON, BadAmount)
        ).reason,
    )
    settlement.note_taken_off(account)


def sell(account: Account, items: Sequence[one_off.Item], paid_by: str) -> Invoice:
    """A one-off invoice from the product. With no card whose consent covers it, it goes by link."""
    total, can_pay = sum(item.price * item.quantity for item in items), available(account)
    if paid_by == PaidBy.BALANCE and total > can_pay:
        left = show_money(max(can_pay, 0), account.customer.currency)
        raise InsufficientBalance(_("Only %(amount)s of the balance is available.") % {"amount": left})
    by_card = paid_by == PaidBy.CARD and cases.card_for_one_offs(account) is not None
    # What was too small to charge waits for a renewal, if one is to come, but must not pile up until then.
    renews = any(one.price for one in states.live_subscriptions(account))
    waits = renews and total >= cards.smallest_charge(account)
    takes_carried = not waits and (paid_by != PaidBy.BALANCE or total + account.customer.carried <= can_pay)
    return one_off.issue(
        account, items, by_transfer=paid_by == PaidBy.TRANSFER, by_card=by_card, takes_carried=takes_carried
    )


def warn_if_low(account: Account) -> None:
    """Part of the step: once after each top-up."""
    customer = account.customer
    if customer.low_balance is None:
        return
    # A refund that is under way may yet fail.
    leaving = sum(payment.unspent - payment.spendable for payment in account.rows(Payment))
    if (left := available(account)) + leaving <= customer.low_balance:
        customer.low_balance = None
        account.record(LOW, amount=max(left, 0))
        facts = {"credit": money.to_text(settlement.credit(account)), "available": money.to_text(left)}
        publish(account, LOW, {**facts, "currency": customer.currency})
        queue_letter(account, LOW_LETTER, customer.id, occasion=account.now.isoformat(), daytime_only=True)


def _checked(amount: int) -> int:
    if not 0 < amount <= money.MAX_AMOUNT:
        raise BadAmount(_("The amount must be above zero."))
    return amount
