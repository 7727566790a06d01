"""For a customer who is waiting at a page: do now what a worker would do in a moment."""

from datetime import datetime
from uuid import UUID

from billing.engine import step
from core import aftermath, silence
from customers import locking
from payments.attempts import pages
from payments.models import Attempt


@aftermath.contained()
def answer(customer_id: UUID, now: datetime) -> None:
    """Take the dunning step, and send any charge that the customer's own action called for."""
    if silence.is_billing_stopped():
        return
    with locking.locked(customer_id, now=now) as account:
        step.step(account)
        attempts = account.rows(Attempt)
    for attempt in attempts:
        if (attempt.kind, attempt.state) == (Attempt.Kind.IMMEDIATE, Attempt.State.QUEUED):
            pages.ask_now(attempt, now)
