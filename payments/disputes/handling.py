"""The course of a dispute. While it is open neither the books nor access change; only the card is stopped."""

from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any

from django.utils.translation import gettext_lazy as _

from core import money, workdays
from core.phrases import phrase, show_money, terms
from core.refusals import Refusal
from customers import staff_tasks
from customers.batch import Account
from invoices.models import Invoice
from notifications.outbox import publish
from payments import settlement
from payments.attempts import order_keys
from payments.methods import cards
from payments.models import Allocation, Attempt, Card, Dispute, Outflow, Payment
from payments.models.cards import DISPUTED
from payments.refunds import booking, routes

# Days before the last day to respond; the negative one is the morning after it.
REMINDER_DAYS = (7, 3, 1, 0, -1)
FURTHEST_DEADLINE = timedelta(days=366)

OPENED = phrase("dispute.opened", _("A card payment is disputed for %(amount)s. %(note)s"))
CLOSED = phrase("dispute.closed", _("The dispute over %(amount)s is closed: %(verdict)s."))
RESPOND = phrase(
    "dispute.respond", _("A payment is disputed for %(amount)s. Send the evidence by %(due_date)s.")
)
RESPONDED = phrase("dispute.responded", _("The evidence for the dispute over %(amount)s was sent."))
MOVED = phrase("dispute.deadline_moved", _("The last day to answer the dispute is now %(due_date)s."))
STOPPED = phrase("card.stopped", _("Automatic charges on card %(card)s are stopped because of a dispute."))
RESUMED = phrase("card.resumed", _("Automatic charges on card %(card)s are allowed again."))
VERDICT_TERMS = terms("verdict", Dispute.State.choices)


class BadDispute(Refusal):
    code = "bad_dispute"


def enter(
    account: Account,
    payment: Payment,
    *,
    amount: int,
    respond_by: date,
    reason: str = "",
    reference: str = "",
) -> Dispute:
    """For a dispute that staff heard of by letter or saw in the gateway's cabinet."""
    if not (charge := routes.charge_of(account, payment)):
        raise BadDispute(_("Only a card payment can be disputed."))
    if any(dispute.is_open for dispute in booking.disputes_of(account, payment)):
        raise BadDispute(_("This payment already has an open dispute."))
    if not 0 < amount <= charge.amount:
        most = show_money(charge.amount, payment.currency)
        raise BadDispute(_("The amount must be above zero and no more than %(amount)s.") % {"amount": most})
    _check_deadline(account, payment, respond_by)
    dispute = Dispute(
        payment_id=payment.id,
        amount=amount,
        reason=reason,
        reference=reference,
        opened_at=account.now,
        respond_by=respond_by,
        entered_by=account.batch.actor,
    )
    begin(account, account.add(dispute))
    return dispute


def begin(account: Account, dispute: Dispute) -> None:
    """Open a new dispute, or a won one that the bank has taken up again."""
    dispute.state, dispute.due_at = Dispute.State.OPEN, account.now
    dispute.closed_at, dispute.closed_by, dispute.responded_at = None, "", None
    account.record(OPENED, amount=dispute.amount, note=dispute.reason)
    publish(account, OPENED, describe(dispute))
    ask_for_response(account, dispute)
    card = cards.current(account)
    if card and _may_have_paid(account, card, account.get(Payment, dispute.payment_id)):
        dispute.card_id = card.id
        if not card.stopped_by:
            card.stopped_by = DISPUTED
            account.record(STOPPED, card=str(card))


def close(account: Account, dispute: Dispute, verdict: str) -> None:
    """A loss can still turn into a win: banks reverse themselves, and staff make mistakes."""
    if verdict == dispute.state:
        return
    dispute.state, dispute.due_at, dispute.reminder_error = verdict, None, ""
    dispute.closed_at, dispute.closed_by = account.now, account.batch.actor
    staff_tasks.close_task(account, RESPOND, dispute.id)
    staff_tasks.close_task(account, booking.EXCESS, dispute.id)
    account.record(CLOSED, amount=dispute.amount, verdict=verdict)
    publish(account, CLOSED, describe(dispute))
    if verdict == Dispute.State.LOST:
        _lose_money(account, dispute)
    elif dispute.taken:
        _regain_money(account, dispute)


def note_response(account: Account, dispute: Dispute) -> None:
    dispute.responded_at, dispute.due_at, dispute.reminder_error = account.now, None, ""
    staff_tasks.close_task(account, RESPOND, dispute.id)
    account.record(RESPONDED, amount=dispute.amount)


def correct_deadline(account: Account, dispute: Dispute, respond_by: date) -> None:
    _check_deadline(account, account.get(Payment, dispute.payment_id), respond_by)
    move_deadline(account, dispute, respond_by)


def move_deadline(account: Account, dispute: Dispute, respond_by: date) -> None:
    dispute.deadline_is_guess = False
    if respond_by != dispute.respond_by:
        dispute.respond_by = respond_by
        account.record(MOVED, due_date=respond_by)
        if dispute.awaits_response:
            dispute.due_at = account.now
            staff_tasks.close_task(account, RESPOND, dispute.id)
            ask_for_response(account, dispute)


def ask_for_response(account: Account, dispute: Dispute) -> None:
    staff_tasks.raise_task(account, RESPOND, dispute.id, amount=dispute.amount, due_date=dispute.respond_by)


def ask_anew(account: Account, dispute: Dispute) -> None:
    """An inquiry has become a chargeback, and an answer to the one does not count for the other."""
    dispute.responded_at, dispute.due_at = None, account.now
    ask_for_response(account, dispute)


def next_reminder(dispute: Dispute, now: datetime) -> datetime | None:
    days = (dispute.respond_by - timedelta(days=ahead) for ahead in REMINDER_DAYS)
    return next((workdays.morning_of(day, now) for day in days if day > now.date()), None)


def resume_charges(account: Account, dispute: Dispute) -> None:
    """Winning does not do this by itself: the cardholder has said that they did not want a charge."""
    card = cards.current(account)
    if not (card and card.id == dispute.card_id and card.stopped_by == DISPUTED):
        raise BadDispute(_("This dispute is not what stops the customer's present card."))
    against = (Dispute.State.OPEN, Dispute.State.LOST)
    if any(other.state in against for other in account.find(Dispute, card_id=card.id)):
        raise BadDispute(
            _("This card has a dispute that is open or was lost. The customer must save it anew.")
        )
    card.stopped_by = ""
    account.record(RESUMED, card=str(card))


def attempt_behind(account: Account, payment: Payment) -> Attempt | None:
    with suppress(KeyError, Attempt.DoesNotExist):
        return account.get(Attempt, order_keys.attempt_ids([payment.reference])[payment.reference])
    return None


def describe(dispute: Dispute) -> dict[str, Any]:
    """A dispute as the product sees it in events."""
    return {
        "id": dispute.id,
        "payment": dispute.payment_id,
        "amount": money.to_text(dispute.amount),
        "status": dispute.state,
        "respond_by": dispute.respond_by,
    }


def _check_deadline(account: Account, payment: Payment, respond_by: date) -> None:
    if not payment.received_on <= respond_by <= account.today + FURTHEST_DEADLINE:
        raise BadDispute(_("The last day to respond must be after the payment and within a year from now."))


def _may_have_paid(account: Account, card: Card, payment: Payment) -> bool:
    """A hosted page does not tell which card paid on it, so only a card known to be another is spared."""
    if card.is_account != payment.by_sbp:
        return False
    attempt = attempt_behind(account, payment)
    if attempt is None or attempt.card_id is None:
        return True
    paid_with = account.get(Card, attempt.card_id)
    return not (paid_with.last4 and card.last4) or paid_with.last4 == card.last4


def _lose_money(account: Account, dispute: Dispute) -> None:
    holders = booking.holders(account, account.get(Payment, dispute.payment_id))
    # What this dispute gave back goes first: another win would replace the only link to it.
    holders.sort(key=lambda each: each.id != dispute.repayment_id)
    dispute.taken, reason = 0, dispute.reason or str(dispute)
    for payment in holders:
        if share := min(dispute.amount - dispute.taken, payment.left):
            settlement.take_back(account, payment, amount=share, kind=Outflow.Kind.CHARGEBACK, reason=reason)
            dispute.taken += share
    booking.note_excess(account, dispute)


def _regain_money(account: Account, dispute: Dispute) -> None:
    payment = account.get(Payment, dispute.payment_id)
    # It goes back where it was, which may be more than the invoice that it was meant for.
    held = booking.holders(account, payment)
    moves = [move for each in held for move in account.find(Allocation, payment_id=each.id)]
    paid = [payment.invoice_id, *(move.invoice_id for move in moves)]
    charge = routes.charge_of(account, payment)
    assert charge
    repayment = settlement.book(
        account,
        amount=dispute.taken,
        source=Payment.Source.RETURNED,
        received_on=account.today,
        invoices=[account.get(Invoice, pk) for pk in dict.fromkeys(paid) if pk],
        invoice_id=payment.invoice_id,
        gateway=charge.gateway,
        reference=str(dispute),
    )
    dispute.repayment_id, dispute.taken = repayment.id, 0
    booking.book_overpaid(account, payment, repayment)
