"""What will happen if nobody pays. It runs the real step on a snapshot that is never written."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.utils.translation import gettext_lazy as _

from core import clock, phrases
from customers.batch import Account
from customers.models import TimelineEntry
from dunning import brakes, step
from dunning.letters import COMPOSERS
from invoices import ledger
from notifications import delivery
from notifications.models import Message
from payments import outcomes
from payments.gateways.base import Decline, Outcome, Result
from payments.models import Attempt
from subscriptions import nonpayment, states

CHARGE = phrases.phrase("planned.charge", _("The card is charged %(amount)s."))
_PLANNED = {
    ledger.ISSUED: phrases.phrase(
        "planned.invoice", _("An invoice for %(amount)s is issued, due on %(due_date)s.")
    ),
    delivery.SENT: phrases.phrase("planned.letter", _("A letter is sent: %(letter)s.")),
    states.MOVED: states.MOVED,
    nonpayment.RESTRICTED: nonpayment.RESTRICTED,
}


@dataclass(frozen=True)
class Planned:
    at: datetime
    kind: str
    data: dict[str, Any]

    def text(self, currency: str) -> str:
        return phrases.word(self.kind, self.data, currency)


def forecast(account: Account, days: int = 45) -> list[Planned]:
    """`account` must be a snapshot of its own: it is used up. Charges fail, mail works, and no brake is on."""
    batch, start = account.batch, account.now
    batch.assume(brakes.holds_suspensions, False)
    known = len(account.rows(TimelineEntry))
    try:
        while account.now <= start + timedelta(days=days):
            step.step(account)
            if _answer_charges(account) or _send_letters(account):
                continue
            moments = [
                account.customer.next_action_at,
                *(message.due_at for message in account.rows(Message)),
            ]
            if not any(moments):
                break
            batch.now = clock.local(min(filter(None, moments)))
    finally:
        batch.now = start
    kinds = {**_PLANNED, CHARGE: CHARGE}
    return [
        Planned(e.at, kinds[e.kind], e.data) for e in account.rows(TimelineEntry)[known:] if e.kind in kinds
    ]


def _answer_charges(account: Account) -> bool:
    waiting = [attempt for attempt in account.rows(Attempt) if attempt.due_at]
    for attempt in waiting:
        if attempt.state == Attempt.State.QUEUED:
            account.record(CHARGE, amount=attempt.amount)
        declined = Result(Outcome.DECLINED, decline=Decline.INSUFFICIENT_FUNDS)
        outcomes.record(account, attempt, Result(Outcome.EXPIRED) if attempt.is_page else declined)
    return bool(waiting)


def _send_letters(account: Account) -> bool:
    due = [message for message in account.rows(Message) if message.due_at and message.due_at <= account.now]
    for message in due:
        delivery.record(account, message, delivery.compose(account, message, COMPOSERS[message.kind]))
    return bool(due)
