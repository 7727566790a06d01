"""Sending queued letters: re-check, compose, send, and keep what was sent or why not."""

import logging
from collections.abc import Mapping
from datetime import timedelta

from django.core.mail import EmailMultiAlternatives
from django.utils import translation
from django.utils.translation import gettext_lazy as _

from core import clock, workdays
from core.leases import back_off, lease
from core.models import Controls
from core.phrases import phrase
from customers import locking, staff_tasks
from customers.batch import Account
from customers.seller import load_seller_details
from notifications import mail
from notifications.models import Message
from notifications.outbox import Composer, Letter, Skip, Wait

logger = logging.getLogger(__name__)

SENT = phrase("letter.sent", _("Letter sent: %(letter)s."))
SKIPPED = phrase("letter.skipped", _("Letter not sent (%(letter)s): %(why)s."))
REJECTED = phrase(
    "letter.rejected", _("The mail server rejects %(email)s. Reach the customer another way: %(letter)s.")
)


def send_next(composers: Mapping[str, Composer]) -> str | None:
    """Deal with the oldest due letter. Returns its status afterwards, or None if none is due."""
    if Controls.load().paused:
        return None
    for message in lease(Message.objects.all(), clock.now(), limit=1):
        try:
            return _deliver(message, composers[message.kind])
        except Exception as error:
            logger.exception("Letter %s was not sent", message.id)
            _retry_later(message, error)
            return Message.Status.QUEUED
    return None


def compose(account: Account, message: Message, composer: Composer) -> Letter | Skip | Wait:
    if message.daytime_only and not workdays.is_daytime(account.now):
        return Wait(workdays.next_morning(account.now))
    with translation.override(account.customer.language):
        return composer(account, message)


def _deliver(message: Message, composer: Composer) -> str:
    facts = locking.snapshot(message.customer_id, now=clock.now())
    answer = compose(facts, message, composer)
    email, rejection = None, ""
    if isinstance(answer, Letter):
        with translation.override(facts.customer.language):
            email = mail.build(answer, message, facts.customer, facts.batch.shared(load_seller_details))
        try:
            mail.send(email)
        except mail.AddressRejected as refusal:
            rejection = str(refusal)

    # Dunning may be waiting for this letter, but only letters of a chase can matter to it.
    wake = bool(message.thread) and not isinstance(answer, Wait)
    with locking.locked(message.customer_id, now=clock.now(), wake=wake) as account:
        message = account.get(Message, message.id)
        record(account, message, answer, rejection)
        if email:
            keep_copy(message, email)
    return message.status


def record(account: Account, message: Message, answer: Letter | Skip | Wait, rejection: str = "") -> None:
    message.leased_until, message.due_at, message.failures = None, None, 0
    if isinstance(answer, Wait):
        message.due_at = answer.until
    elif isinstance(answer, Skip):
        message.status, message.note = Message.Status.SKIPPED, answer.why
        account.record(SKIPPED, letter=message.kind, why=answer.why)
    else:
        message.status = Message.Status.REJECTED if rejection else Message.Status.SENT
        message.sent_at, message.note = account.now, rejection
        message.named_days = {name: day.isoformat() for name, day in answer.named_days.items()}
        if rejection:
            data = {"letter": message.kind, "email": account.customer.email}
            account.record(REJECTED, **data)
            staff_tasks.raise_task(account, REJECTED, account.customer.id, blocking=False, **data)
        else:
            account.record(SENT, letter=message.kind)


def keep_copy(message: Message, email: EmailMultiAlternatives) -> None:
    message.recipients = ", ".join(email.to)
    message.subject, message.text = str(email.subject), str(email.body)
    message.html = str(email.alternatives[0][0])


def _retry_later(message: Message, error: Exception) -> None:
    failures = message.failures + 1
    wait = back_off(failures, first=timedelta(minutes=1), longest=timedelta(minutes=30))
    Message.objects.filter(pk=message.pk, status=Message.Status.QUEUED).update(
        failures=failures, note=repr(error), due_at=clock.now() + wait, leased_until=None
    )
