"""Recording what a gateway, or a person who looked there, says of a refund of ours."""

from dataclasses import replace
from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from core import money
from core.leases import back_off
from core.phrases import phrase
from core.refusals import Refusal
from customers import staff_tasks
from customers.batch import Account
from payments.attempts.calls import FIRST_POLL
from payments.attempts.followups import look_again
from payments.gateways.base import Subject
from payments.gateways.records import RefundResult, RefundState
from payments.models import Followup, Payment, Refund
from payments.refunds import booking, routes

LONG_IN_DOUBT = timedelta(minutes=30)
# A gateway short of the seller's money holds a refund until more comes in.
LONG_PENDING = timedelta(days=3)

STUCK = phrase(
    "refund.stuck",
    _("It is not known whether %(amount)s was refunded. Look up the payment at “%(gateway)s”. %(detail)s"),
)
SETTLED = phrase("refund.settled", _("The result of a refund of %(amount)s was entered by hand: %(note)s"))


class BeingAsked(Refusal):
    code = "refund_being_asked"
    message = _("The gateway is being asked about this refund right now. Try again in a minute.")


def record(account: Account, refund: Refund, result: RefundResult) -> None:
    """Money that left outranks an earlier word that it had not."""
    refund.leased_until = None
    if result.state == RefundState.SUCCEEDED and result.amount not in (None, refund.amount):
        detail = f"The gateway reports another amount: {money.to_text(result.amount or 0)}."
        result = replace(result, state=RefundState.IN_DOUBT, refund_id="", detail=detail)
    made_after_all = refund.state == Refund.State.FAILED and result.state == RefundState.SUCCEEDED
    if not (refund.is_unresolved or made_after_all):
        return
    refund.external_id = result.refund_id or refund.external_id
    refund.code, refund.detail = result.code[:100], result.detail or result.code
    if result.state == RefundState.SUCCEEDED:
        _conclude(account, refund, made=True)
    elif result.state in (RefundState.FAILED, RefundState.NOT_SENT):
        _conclude(account, refund, made=False)
    else:
        _ask_again_later(account, refund, accepted=result.state == RefundState.PENDING)


def settle_by_hand(account: Account, refund: Refund, *, made: bool, note: str) -> None:
    """For a refund that the gateway will not explain. Its list is still checked afterwards."""
    if refund.leased_until and refund.leased_until > timezone.now():
        raise BeingAsked
    account.record(SETTLED, amount=refund.amount, note=note)
    refund.detail = note
    _conclude(account, refund, made=made)
    # Whoever says it failed needs no task to learn that.
    staff_tasks.close_task(account, booking.FAILED, refund.payment_id)


def _conclude(account: Account, refund: Refund, *, made: bool) -> None:
    payment = account.get(Payment, refund.payment_id)
    staff_tasks.close_task(account, STUCK, refund.id)
    if made:
        booking.book(account, refund)
    else:
        booking.fail(account, refund)
    # A look at the gateway's list waits for our own refund, and a refusal may mean one made in the cabinet.
    if (charge := routes.charge_of(account, payment)) and (
        not made
        or refund.polls
        or Followup.objects.filter(payment__in=charge.payments, subject=Subject.REFUND).exists()
    ):
        look_again(charge.gateway, [charge.external_id], Subject.REFUND, account.now)


def _ask_again_later(account: Account, refund: Refund, *, accepted: bool) -> None:
    if accepted:
        refund.state = Refund.State.PENDING
    refund.polls += 1
    refund.due_at = account.now + back_off(refund.polls, first=FIRST_POLL, longest=timedelta(hours=1))
    patience = LONG_PENDING if refund.state == Refund.State.PENDING else LONG_IN_DOUBT
    if account.now - refund.created_at >= patience:
        facts = {"amount": refund.amount, "gateway": refund.gateway, "detail": refund.detail}
        staff_tasks.raise_task(account, STUCK, refund.id, blocking=True, **facts)
