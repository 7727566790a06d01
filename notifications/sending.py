"""Sending queued letters a batch at a time: compose under the customers' locks, send over one connection with no
transaction open, and record."""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from uuid import UUID

from django.db import OperationalError, transaction
from django.db.models import F, Q
from django.utils import translation

from core import clock, compiled, database_trouble, logs
from core.leases import is_leased, lease
from core.models import Controls
from core.nudges import Queue, nudge
from core.rows import one_of
from customers import locking
from customers.batch import Account, Batch
from customers.seller import load_seller_details
from notifications import delivery, mail, notices, smtp, wording
from notifications.models import Delivery, Message, Wording
from notifications.outbox import Composer, Letter, Skip, Wait, sent_in_a_pause
from notifications.smtp import Email, Failure

logger = logging.getLogger(__name__)

LARGEST_BATCH, SMALLEST_BATCH = 200, 10
# A letter that has not started this long after it was composed is put back, to be composed again.
FRESH_SECONDS = 2.0
# So is one whose customer has changed since. That is asked before each demand or deadline, and otherwise this often.
ASK_EVERY_SECONDS = 0.1
# What is sent and not yet recorded is sent again after a crash.
MOST_UNRECORDED = 25
UNRECORDED_SECONDS = 1.0


@dataclass
class _Draft:
    """A leased letter, from its composer's answer to the mail server's."""

    account: Account
    message: Message
    answer: Letter | Skip | Wait
    email: Email | None = None
    results: dict[str, Failure | None] = field(default_factory=dict)


def send_batch(composers: Mapping[str, Composer]) -> Counter[str]:
    """Deal with the oldest due letters, one for each customer. Returns how many came to each status, which is "queued"
    while anyone is still to get the letter."""
    letters = Message.objects.only("customer", "failures").annotate(earlier_lease=F("leased_until"))
    if Controls.load().paused:
        letters = letters.filter(kind__in=sent_in_a_pause())
    if not (leased := lease(letters, clock.now(), _Post.size)):
        return Counter()
    # On a full disk a letter can be leased and sent, but not recorded. It would go again with every try.
    is_repeat = any(message.failures or vars(message)["earlier_lease"] for message in leased)
    if is_repeat and (why := database_trouble.why_unwritable()):
        raise OperationalError(why)
    with smtp.Connection() as server:
        post = _Post(server)
        post.send(post.compose(leased, composers))
        if post.suspect:
            post.send(post.compose([post.suspect], composers))
    if post.done.total() < len(leased):
        ours = Message.objects.filter(leased_until=leased[0].leased_until)
        ours.filter(one_of("pk", (message.id for message in leased))).update(leased_until=None)
    return post.done


class _Post:
    """One batch on its way out."""

    # Of this process's next batch. It follows what the mail server takes while a batch is fresh, so that few letters
    # are composed in vain.
    size = LARGEST_BATCH

    def __init__(self, server: smtp.Connection) -> None:
        self.server = server
        self.done = Counter[str]()
        # Its composer failed, but may have tripped over another customer's rows, so it gets a try alone.
        self.suspect: Message | None = None
        self._marks: dict[UUID, str] = {}
        self._changed: set[UUID] = set()
        self._asked_at = 0.0

    def compose(self, leased: Sequence[Message], composers: Mapping[str, Composer]) -> list[_Draft]:
        """The batch ends at a composer that fails: its error may have spoilt the transaction or the snapshot."""
        drafts, message = [], leased[0]
        try:
            with transaction.atomic():
                batch = locking.locked_snapshot({one.customer_id for one in leased}, now=clock.now())
                self._marks = locking.marks(batch.accounts)
                for message in _first_of_each(batch, leased):
                    account = batch.accounts[message.customer_id]
                    answer = delivery.compose(account, message, composers[message.kind])
                    drafts.append(_Draft(account, message, answer))
                _call_back_the_step(batch)
        except Exception as error:
            if len(leased) == 1:
                self._retry_later(message, error)
            else:
                self.suspect = message
        return drafts

    def send(self, drafts: Sequence[_Draft]) -> None:
        composed_at = self._asked_at = recorded_at = time.monotonic()
        letters = [draft for draft in drafts if isinstance(draft.answer, Letter)]
        unrecorded = [draft for draft in drafts if not isinstance(draft.answer, Letter)]
        for index, draft in enumerate(letters):
            assert isinstance(draft.answer, Letter)
            if self.server.silence:
                waiting = delivery.still_to_get(draft.account, draft.message, draft.answer)
                draft.results = dict.fromkeys(waiting, self.server.silence)
                unrecorded.append(draft)
                continue
            try:
                with translation.override(draft.account.customer.language):
                    emails = _Emails(draft, draft.answer)
                    # The first always goes, or a customer who never stops changing would get nothing.
                    is_stale = time.monotonic() > composed_at + FRESH_SECONDS or not is_leased(draft.message)
                    if index and is_stale:
                        _Post.size = max(index, SMALLEST_BATCH)
                        break
                    if index and self._has_changed(letters[index:]):
                        continue
                    draft.email, draft.results = emails.send(self.server)
            except Exception as error:
                self._retry_later(draft.message, error)
                continue
            unrecorded.append(draft)
            if len(unrecorded) >= MOST_UNRECORDED or time.monotonic() > recorded_at + UNRECORDED_SECONDS:
                self._record(unrecorded)
                unrecorded, recorded_at = [], time.monotonic()
        if time.monotonic() < composed_at + FRESH_SECONDS / 2:
            _Post.size = min(_Post.size * 2, LARGEST_BATCH)
        if unrecorded:
            self._record(unrecorded)

    def _has_changed(self, coming: Sequence[_Draft]) -> bool:
        """Whether anyone has locked the next letter's customer since it was composed, as booking a payment does."""
        letter = coming[0].answer
        assert isinstance(letter, Letter)
        asked = coming[:1] if letter.asks_for or letter.named_days else []
        if time.monotonic() > self._asked_at + ASK_EVERY_SECONDS:
            asked, self._asked_at = coming, time.monotonic()
        if asked:
            present = locking.marks(draft.message.customer_id for draft in asked)
            self._changed |= {pk for pk, mark in present.items() if mark != self._marks[pk]}
        return coming[0].message.customer_id in self._changed

    def _record(self, drafts: Sequence[_Draft]) -> None:
        messages = [draft.message for draft in drafts]
        try:
            with locking.locked_batch(
                [one.customer_id for one in messages], now=clock.now(), wake=False
            ) as batch:
                _load(batch, messages)
                statuses = [_record(batch.accounts[draft.message.customer_id], draft) for draft in drafts]
                _call_back_the_step(batch)
        except Exception as error:
            if len(drafts) == 1:
                self._retry_later(messages[0], error)
            else:
                for draft in drafts:
                    self._record([draft])
        else:
            self.done.update(statuses)
            batch.discard()

    def _retry_later(self, message: Message, error: Exception) -> None:
        logger.error("Letter %s was not sent", message.id, exc_info=error, extra=logs.ids_of(message))
        failures = message.failures + 1
        Message.objects.filter(pk=message.pk, due_at__isnull=False).update(
            failures=failures,
            note=repr(error),
            due_at=delivery.next_try(failures, clock.now()),
            leased_until=None,
        )
        self.done[Message.Status.QUEUED] += 1


class _Emails:
    """In the seller's words or, if those fail, in the standard ones: wording must never hold up a warning.

    The email is built first, since a PDF takes long, and the last check comes after that.
    """

    def __init__(self, draft: _Draft, letter: Letter) -> None:
        customer, batch = draft.account.customer, draft.account.batch
        seller = batch.shared(load_seller_details)
        self._waiting = delivery.still_to_get(draft.account, draft.message, letter)
        self._build_standard = partial(mail.build, letter, draft.message, customer, seller)
        self._own = batch.shared(_load_wordings).get((draft.message.kind, customer.language))
        self._complaint = ""
        try:
            worded = wording.apply(self._own, letter, customer, seller) if self._own else letter
        except wording.Unusable as error:
            worded, self._complaint = letter, str(error)
        self._is_reworded = worded is not letter
        self._email = mail.build(worded, draft.message, customer, seller)

    def send(self, server: smtp.Connection) -> tuple[Email, dict[str, Failure | None]]:
        email, waiting, complaint = self._email, self._waiting, self._complaint
        failures = server.send(email, waiting)
        results = {address: failures.get(address) for address in waiting}
        if self._is_reworded:
            if not (waiting := [address for address, failure in failures.items() if failure.over_content]):
                return email, results
            email, complaint = self._build_standard(), failures[waiting[0]].error
            failures = server.send(email, waiting)
            results |= {address: failures.get(address) for address in waiting}
        if self._own and len(failures) < len(waiting):
            # Only now is it known that the wording was to blame.
            wording.note_failure(self._own, complaint)
        return email, results


def _load_wordings() -> dict[tuple[str, str], Wording]:
    return {(one.kind, one.language): one for one in compiled.select(Wording, Q())}


def _load(batch: Batch, messages: Iterable[Message]) -> None:
    ids = [message.id for message in messages]
    batch.load_ids(Message, ids)
    batch.load_by(Delivery, "message_id", ids)


def _first_of_each(batch: Batch, leased: Sequence[Message]) -> list[Message]:
    """A customer's next letter depends on what became of the one before, so it is left for another batch."""
    _load(batch, leased)
    first: dict[UUID, Message] = {}
    for claim in leased:
        message = batch.accounts[claim.customer_id].get(Message, claim.id)
        # If not, another worker has taken it over, or sent it as a part of another letter.
        is_ours = message.leased_until == claim.leased_until
        if is_ours and first.setdefault(message.customer_id, message) is not message:
            # To a composer, a lease means that another worker may be sending it.
            message.leased_until = None
    return list(first.values())


def _call_back_the_step(batch: Batch) -> None:
    """It passes over customers who are locked."""
    looks = (account.customer.next_action_at for account in batch.accounts.values())
    if any(look and look <= batch.now for look in looks):
        nudge(Queue.CUSTOMERS)


def _record(account: Account, draft: _Draft) -> str:
    message, answer = account.get(Message, draft.message.id), draft.answer
    before = (message.status, message.named_days)
    if message.leased_until == draft.message.leased_until:
        delivery.record(account, message, answer, draft.results)
    elif None in draft.results.values() or (draft.results and message.due_at):
        # Another worker has taken it over. What the mail server said is still true, and the lease is theirs.
        theirs = message.leased_until
        delivery.record(account, message, answer, draft.results)
        message.leased_until = theirs
    if isinstance(answer, Letter) and draft.email and message.went_out and before[0] == Message.Status.QUEUED:
        delivery.keep_copy(message, draft.email)
        was_refused = any(one.status == Delivery.Status.REJECTED for one in account.loaded(Delivery))
        with translation.override(draft.account.customer.language):
            notices.announce(account, message, answer, message.subject, was_refused=was_refused)
    # Dunning may be waiting for this letter, but only letters of a chase can matter to it.
    may_matter = bool(message.thread)
    if isinstance(answer, Letter):
        may_matter = (may_matter and not answer.only_informs) or bool(answer.carries)
    if may_matter and (message.status, message.named_days) != before:
        account.customer.next_action_at = account.now
    return Message.Status.QUEUED if message.due_at else message.status
