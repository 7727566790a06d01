"""One dunning letter a day for a customer with several invoices or subscriptions, stating all that they owe.

Each chase queues its own letters as if it were the only one. The gravest is sent, and carries the others.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial

from django.db.models import Q
from django.utils.translation import gettext as _

from core import clock, workdays
from core.leases import is_leased
from core.phrases import show_money
from customers import links
from customers.batch import Account, Batch
from dunning import debts, kinds
from dunning.blockers import Blockers
from dunning.letters.parts import RECHECK, asking_for, listing
from invoices import ledger, transfer
from invoices.models import Invoice
from notifications import delivery
from notifications.models import Message
from notifications.outbox import Composer, Letter, Skip, Wait
from payments.models import Attempt
from subscriptions import states

# The gravest first.
KINDS = (kinds.FINAL_WARNING, kinds.SUSPENDED, kinds.RETENTION_WARNING, kinds.OVERDUE, kinds.UPCOMING)
MOMENT = timedelta(minutes=1)
# A letter left from yesterday lets the morning's step go first, so that today's can go with it.
AFTER_THE_STEP = timedelta(minutes=15)


def one_a_day(composers: Mapping[str, Composer]) -> dict[str, Composer]:
    return {**composers, **dict.fromkeys(KINDS, partial(_compose, composers))}


def _compose(composers: Mapping[str, Composer], account: Account, message: Message) -> Letter | Skip | Wait:
    def ready(messages: Sequence[Message]) -> Iterator[tuple[Message, Letter]]:
        for one in sorted(messages, key=_gravity):
            if isinstance(letter := delivery.compose(account, one, composers[one.kind]), Letter):
                yield one, letter

    own = composers[message.kind](account, message)
    if not (isinstance(own, Letter) and _has_several_matters(account)):
        return own
    if message.went_out:
        # Some recipient is still to get what the others got.
        return _joined(account, own, list(ready(account.find(Message, sent_with=message.id))))

    account.batch.once(_load_recent)
    others = [one for one in account.rows(Message) if one.kind in KINDS and one.id != message.id]
    sent = [one.sent_at for one in others if one.sent_at and one.status == Message.Status.SENT]
    if account.today in map(clock.day_of, sent):
        return Wait(workdays.morning_of(account.today + workdays.DAY, account.now) + AFTER_THE_STEP)
    if _is_paying(account):
        return Wait(account.now + MOMENT)
    queued = [one for one in others if one.status == Message.Status.QUEUED]
    # One that the mail server has failed counts too, or a final warning could go out under a reminder's subject.
    due = [one for one in queued if one.due_at and (one.due_at <= account.now or one.failures)]
    for graver, _letter in ready([one for one in due if _gravity(one) < _gravity(message)]):
        return Wait(max(graver.due_at or account.now, account.now) + MOMENT)
    if any(map(is_leased, queued)):
        # Another worker may be sending it. If it gives way instead, this one is back first.
        return Wait(account.now + MOMENT / 6)
    return _joined(account, own, list(ready(queued)))


def _gravity(message: Message) -> tuple[int, int]:
    return KINDS.index(message.kind), message.id.int


def _has_several_matters(account: Account) -> bool:
    unpaid = ledger.open_invoices(account)
    invoiced = {invoice.receivable.subscription_id for invoice in unpaid}
    return len(unpaid) + sum(one.id not in invoiced for one in states.live_subscriptions(account)) > 1


def _load_recent(batch: Batch) -> None:
    recent = Q(due_at__isnull=False) | Q(sent_at__gte=batch.now - timedelta(hours=25))
    batch.load(Message, Q(kind__in=KINDS) & recent)


def _is_paying(account: Account) -> bool:
    """At a payment page, or by a charge whose answer is about to change what there is to say."""
    charges = (one for one in account.rows(Attempt) if one.is_unresolved_charge and not one.polls)
    return any(account.now - one.created_at < RECHECK for one in charges) or bool(
        Blockers(account, ledger.open_invoices(account)).paying_until
    )


def _joined(account: Account, own: Letter, carried: Sequence[tuple[Message, Letter]]) -> Letter:
    letters = [own, *(letter for _message, letter in carried)]
    paragraphs = list(own.paragraphs)
    for letter in letters[1:]:
        # What comes before the main paragraph is about the card, and once is enough.
        start = letter.paragraphs.index(letter.main) if letter.main else 0
        paragraphs += [text for text in letter.paragraphs[:start] if text not in paragraphs]
        paragraphs += letter.paragraphs[start:]
    carries = {message.id: letter.named_days for message, letter in carried}
    joined = replace(own, paragraphs=paragraphs, carries=carries, parts=letters)
    asked = {pk for letter in letters for pk in letter.asks_for}
    if not asked:
        return joined

    owed = debts.owed(account)
    invoices = [one for one in ledger.open_invoices(account) if one.id in asked or one in owed]
    paragraphs += listing(account, [one for one in invoices if one.id not in asked])
    if len(owed) > 1:
        total = show_money(sum(one.balance for one in owed), account.customer.currency)
        paragraphs.append(_("In all, you owe %(amount)s.") % {"amount": total})
        joined = replace(joined, total=paragraphs[-1])
    by_transfer = [one for one in invoices if one.by_transfer]
    return replace(
        joined,
        link=_link(account, letters, invoices, owed),
        asks_for=[one.id for one in invoices],
        # The account once, and a payment purpose for each invoice.
        details=list(dict.fromkeys(row for one in by_transfer for row in transfer.bank_details(one))),
        attachments=asking_for(account, by_transfer, "", ()).attachments,
    )


def _link(
    account: Account, letters: Sequence[Letter], invoices: Sequence[Invoice], owed: Sequence[Invoice]
) -> tuple[str, str] | None:
    by_card = [one for one in invoices if not one.by_transfer]
    if not by_card:
        # It is passed on to an accounts department, so it gets no key, unless a card is about to be charged.
        return next((letter for letter in letters if not letter.asks_for), letters[0]).link
    if len(owed) < 2:
        return asking_for(account, [one for one in by_card if one in owed] or by_card, "", ()).link
    total = show_money(sum(one.balance for one in owed), account.customer.currency)
    url = links.with_letter_key(f"{by_card[0].pay_url}/all", account.customer, account.now)
    return _("Pay %(amount)s") % {"amount": total}, url
