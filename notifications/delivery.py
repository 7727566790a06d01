"""One letter: composing it, and keeping what was sent to whom, or why not. `sending` does so for a batch."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta

from django.db.models import Q
from django.utils import translation
from django.utils.translation import gettext_lazy as _

from core import workdays
from core.leases import back_off
from core.nudges import Queue, nudge
from core.phrases import phrase
from customers.batch import Account, Batch
from notifications import addresses, mail
from notifications.models import Delivery, Message
from notifications.outbox import Composer, Letter, Skip, Wait, skip_reason
from notifications.smtp import Email, Failure

# The letter on which the mail server hung goes after the rest, in case it is the cause.
AFTER_A_HANG = timedelta(minutes=1)

SENT = phrase("letter.sent", _("Letter sent: %(letter)s."))
SKIPPED = phrase("letter.skipped", _("Letter not sent (%(letter)s): %(why)s."))
TAKEN = phrase("letter.taken", _("The mail server took the letter (%(letter)s) for %(email)s."))
DELAYED = phrase(
    "letter.delayed",
    _("The letter (%(letter)s) has not gone to %(email)s and will be tried again: %(error)s"),
)
NOBODY_LEFT = skip_reason("customer_erased", _("the customer's personal data was erased"))
DROPPED = phrase("letter.dropped", _("The letter (%(letter)s) was not sent to %(email)s: %(why)s."))


def compose(account: Account, message: Message, composer: Composer) -> Letter | Skip | Wait:
    if account.customer.is_erased:
        return NOBODY_LEFT
    if message.daytime_only and not workdays.is_daytime(account.now):
        return Wait(workdays.next_morning(account.now))
    with translation.override(account.customer.language):
        return composer(account, message)


def deliveries(account: Account, message: Message) -> list[Delivery]:
    if message._state.adding:
        return [one for one in account.rows(Delivery) if one.message_id == message.id]
    return account.find(Delivery, message_id=message.id)


def still_to_get(account: Account, message: Message, letter: Letter) -> list[str]:
    """The recipients are read anew for each try, so a corrected address gets the letter."""
    final = (Delivery.Status.SENT, Delivery.Status.REJECTED)
    done = {one.address.lower() for one in deliveries(account, message) if one.status in final}
    return [address for address in mail.recipients(letter, account.customer) if address.lower() not in done]


def record(
    account: Account,
    message: Message,
    answer: Letter | Skip | Wait,
    results: Mapping[str, Failure | None] | None = None,
) -> None:
    """`results` has each address that was tried. Without it, everyone is taken to have got the letter."""
    message.leased_until = None
    if message.sent_with:
        return
    if isinstance(answer, Wait):
        message.due_at = answer.until
        # Waiting for the morning must not make a failing mail server look mended overnight.
        if workdays.is_daytime(account.now):
            message.failures = 0
    elif isinstance(answer, Skip):
        _record_skip(account, message, answer)
    else:
        if results is None:
            results = dict.fromkeys(still_to_get(account, message, answer))
        _record_letter(account, message, answer, results)


def call_off(account: Account, message: Message) -> list[Delivery]:
    """Send it to nobody else. Returns the deliveries that were waiting."""
    message.due_at, message.failures = None, 0
    if message.status == Message.Status.QUEUED:
        message.status = Message.Status.SKIPPED
    return _give_up(account, deliveries(account, message))


def _record_skip(account: Account, message: Message, skip: Skip) -> None:
    left_out = call_off(account, message)
    if message.status == Message.Status.SKIPPED:
        message.note = skip
        account.record(SKIPPED, letter=message.kind, why=skip)
    elif left_out:
        account.record(DROPPED, letter=message.kind, email=_listed(left_out), why=skip)


def _record_letter(
    account: Account, message: Message, letter: Letter, results: Mapping[str, Failure | None]
) -> None:
    rows = {one.address.lower(): one for one in deliveries(account, message)}
    tried = {address.lower() for address in results}
    _give_up(account, [one for address, one in rows.items() if address not in tried])
    for address in results:
        if address.lower() not in rows:
            rows[address.lower()] = account.add(Delivery(message_id=message.id, address=address))

    if taken := [rows[address.lower()] for address, failure in results.items() if not failure]:
        for delivery in taken:
            delivery.status, delivery.ended_at, delivery.error = Delivery.Status.SENT, account.now, ""
            addresses.note_alive(account, delivery.address)
        if message.status != Message.Status.SENT:
            account.record(SENT, letter=message.kind)
        if len(rows) > 1 or letter.to:
            account.record(TAKEN, letter=message.kind, email=_listed(taken))
        _note_went_out(account, message, letter, Message.Status.SENT)
        message.recipients = _listed([one for one in rows.values() if one.status == Delivery.Status.SENT])
    for address, failure in results.items():
        if failure:
            _record_failure(account, message, rows[address.lower()], failure)

    waiting = [one for one in rows.values() if one.status == Delivery.Status.QUEUED]
    dead = [one for one in rows.values() if one.status == Delivery.Status.REJECTED]
    message.note = "; ".join(f"{one.address}: {one.error}" for one in (*waiting, *dead))
    if waiting:
        message.failures += 1
        message.due_at = next_try(message.failures, account.now)
        if any(failure and failure.hung for failure in results.values()):
            message.due_at += AFTER_A_HANG
    else:
        message.failures, message.due_at = 0, None
        if message.status == Message.Status.QUEUED:
            _note_went_out(account, message, letter, Message.Status.REJECTED)


def _record_failure(account: Account, message: Message, delivery: Delivery, failure: Failure) -> None:
    delivery.status, delivery.ended_at, delivery.error = Delivery.Status.QUEUED, None, failure.error
    delivery.failures += 1
    if addresses.is_dead(account, delivery, failure):
        delivery.status, delivery.ended_at = Delivery.Status.REJECTED, account.now
        addresses.report_dead(account, delivery, message.kind)
    elif delivery.failures == 1:
        account.record(DELAYED, letter=message.kind, email=delivery.address, error=failure.error)


def _note_went_out(account: Account, message: Message, letter: Letter, status: str) -> None:
    _stamp(account, message, letter.named_days, status)
    for pk, named_days in letter.carries.items():
        carried = account.get(Message, pk)
        call_off(account, carried)
        _stamp(account, carried, named_days, status)
        carried.sent_with, carried.note, carried.leased_until = message.id, "", None
    if letter.wakes_step:
        account.customer.next_action_at = account.now


def _stamp(account: Account, message: Message, named_days: Mapping[str, date], status: str) -> None:
    message.status, message.sent_at = status, message.sent_at or account.now
    # A retry may name a later day than the first copy did, and each recipient is owed the day they were told.
    message.named_days = message.named_days | {
        name: max(day, message.named(name) or day).isoformat() for name, day in named_days.items()
    }


def _give_up(account: Account, rows: Sequence[Delivery]) -> list[Delivery]:
    waiting = [one for one in rows if one.status == Delivery.Status.QUEUED]
    for delivery in waiting:
        delivery.status, delivery.ended_at = Delivery.Status.SKIPPED, account.now
    return waiting


def _listed(rows: Sequence[Delivery]) -> str:
    return ", ".join(one.address for one in rows)


def has_untried_contact(account: Account, message: Message) -> bool:
    """Whether the customer has an address that has not refused this letter for good."""
    account.batch.once(_load_rejections)
    rejected = (one for one in account.rows(Delivery) if one.status == Delivery.Status.REJECTED)
    dead = {one.address.lower() for one in rejected if one.message_id in (message.id, message.sent_with)}
    return any(address.lower() not in dead for address in account.customer.contacts)


def _load_rejections(batch: Batch) -> None:
    batch.load_usual(Delivery, Q(status=Delivery.Status.REJECTED))


def queue_again(account: Account, message: Message) -> None:
    """For a letter that no address took. The days that it named stop counting until it has gone out."""
    message.status, message.due_at, message.queued_at = Message.Status.QUEUED, account.now, account.now
    message.sent_at, message.sent_with, message.named_days = None, None, {}
    nudge(Queue.MESSAGES)


def keep_copy(message: Message, email: Email) -> None:
    message.subject, message.text = str(email.subject), str(email.body)
    message.html = str(email.alternatives[0][0])


def next_try(failures: int, now: datetime) -> datetime:
    return now + back_off(failures, first=timedelta(minutes=1), longest=timedelta(minutes=30))
