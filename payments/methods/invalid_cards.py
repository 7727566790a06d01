"""Telling dead cards from a shop that is set up wrongly.

A gateway that is given another shop's credentials, or test keys, calls every saved card invalid. After five in a row
we stop believing it: such a charge ends as "not sent", which the dunning calendar treats as nobody's fault. Other
cards are still charged, and each doubted one is tried again daily, since a payment is the only proof of a repair.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from core.phrases import phrase
from customers import locking, staff_tasks
from customers.batch import SYSTEM, Account, Batch
from invoices.models import Invoice
from payments.gateways.base import Decline, Outcome, Result
from payments.models import Attempt, Card, Dispute, GatewayState
from payments.models.cards import DISPUTED

IN_A_ROW = 5
# The longest that a card's owner is left in peace while other cards at its gateway are still being charged.
WAIT_FOR_OTHERS = timedelta(minutes=10)

# The codes of a charge whose "invalid card" was not believed. The card is tried again tomorrow; at once; or at once,
# and then the answer is believed.
DOUBTED, TRY_AGAIN, LAST_TRY = CODES = ("card_doubted", "card_to_try_again", "card_to_try_last")

TASK = phrase(
    "gateway.invalid_cards",
    _(
        "“%(gateway)s” calls one saved card after another invalid. Check that its credentials are this shop's, "
        "then say so under Payment gateways. Nobody is chased over these cards meanwhile."
    ),
)
EXCUSED = phrase(
    "charge.excused",
    _("The gateway called several cards invalid in a row. This is not held against the customer."),
)

Heard = tuple[Attempt, Result]


def screen(name: str, heard: Sequence[Heard], now: datetime) -> list[Result]:
    """Count a group's answers before they are recorded. Returns the results to record; then call `follow_up`."""
    if not any(_is_invalid(*each) for each in heard):
        return [result for _attempt, result in heard]
    on_last_try = _on_last_try([attempt for attempt, _result in heard])
    counted = [
        _is_invalid(attempt, result) and (attempt.invoice_id, attempt.card_id) not in on_last_try
        for attempt, result in heard
    ]
    with transaction.atomic():
        state, _new = GatewayState.objects.select_for_update().get_or_create(name=name)
        doubted = set()
        for (attempt, result), counts in zip(heard, counted, strict=True):
            if state.cards_doubted_since is None and _is_payment(attempt, result):
                state.invalid_cards = {}
            elif state.cards_doubted_since is None and counts:
                state.invalid_cards[str(attempt.card_id)] = str(attempt.id)
                if len(state.invalid_cards) >= IN_A_ROW:
                    state.cards_doubted_since = now
                    doubted.update(state.invalid_cards.values())
            elif counts:
                doubted.add(str(attempt.id))
        if doubted:
            state.said_mended = False
            batch = Batch([], now=now, actor=SYSTEM)
            staff_tasks.raise_general_task(batch, TASK, name, blocking=True, gateway=name)
            batch.collector.flush()
        state.save()
    return [_doubted(result) if str(attempt.id) in doubted else result for attempt, result in heard]


def follow_up(name: str, heard: Sequence[Heard], now: datetime) -> None:
    """Act on a group's answers, as the gateway gave them, once they are recorded."""
    news = [each for each in heard if _is_invalid(*each) or _is_payment(*each)]
    states = GatewayState.objects.filter(name=name)
    if not (news and (state := states.exclude(invalid_cards={}).first())):
        return
    if state.cards_doubted_since is None:
        if _is_payment(*news[-1]):
            states.filter(cards_doubted_since=None).update(invalid_cards={})
        return
    _excuse_first_ones(state, now)
    # A few dead cards may follow a payment by chance. Five are the trouble itself, come after that payment.
    ends_well = any(_is_payment(*each) for each in news[-IN_A_ROW:])
    # Another shop takes payments on its pages, and on cards saved since. Only an older card proves the repair.
    paid = [attempt.card_id for attempt, result in news if _is_payment(attempt, result)]
    older = Card.objects.filter(pk__in=paid, saved_at__lte=state.cards_doubted_since)
    if (ends_well or state.said_mended) and older.exists():
        believe(name, now, SYSTEM)
    elif ends_well:
        say_mended(name, now, SYSTEM)


def say_mended(name: str, now: datetime, actor: str) -> None:
    """Try the doubted cards again. If one is still called invalid, the alarm is back."""
    GatewayState.objects.filter(name=name, cards_doubted_since__isnull=False).update(said_mended=True)
    staff_tasks.close_general_task(TASK, name, now=now, actor=actor)
    try_again(name, now)


def believe(name: str, now: datetime, actor: str) -> None:
    """The gateway is set up rightly. Each doubted card gets one more try, whose answer stands."""
    try_again(name, now, LAST_TRY)
    GatewayState.objects.filter(name=name).update(
        invalid_cards={}, cards_doubted_since=None, said_mended=False
    )
    staff_tasks.close_general_task(TASK, name, now=now, actor=actor)


def try_again(name: str, now: datetime, code: str = TRY_AGAIN) -> None:
    if state := GatewayState.objects.filter(name=name, cards_doubted_since__isnull=False).first():
        _excuse_first_ones(state, now)
        with transaction.atomic():
            locking.wake(Q(pk__in=waiting(name).values("customer")), now)
            waiting(name).update(code=code)


def waiting(name: str) -> QuerySet[Attempt]:
    """The doubted charges for invoices that are still unpaid."""
    not_sent = Attempt.objects.filter(gateway=name, state=Attempt.State.NOT_SENT)
    return not_sent.filter(code__in=(DOUBTED, TRY_AGAIN), invoice__status=Invoice.Status.OPEN)


def may_yet_be_excused(account: Account, attempt: Attempt) -> bool:
    """Whether it has just been called invalid, and the answers that may show whose fault that is are on their way."""
    if attempt.is_page or attempt.decline != Decline.CARD_INVALID or attempt.finished_at is None:
        return False
    is_fresh = account.now - attempt.finished_at < WAIT_FOR_OTHERS
    return is_fresh and attempt.gateway in account.batch.shared(_busy_gateways)


def _busy_gateways() -> set[str]:
    charges = Attempt.objects.filter(due_at__isnull=False, card__isnull=False, finished_at=None, polls=0)
    return set(charges.values_list("gateway", flat=True).distinct())


def _is_invalid(attempt: Attempt, result: Result) -> bool:
    is_news = not attempt.is_page and attempt.finished_at is None
    return is_news and result.outcome == Outcome.DECLINED and result.decline == Decline.CARD_INVALID


def _is_payment(attempt: Attempt, result: Result) -> bool:
    return result.outcome == Outcome.SUCCEEDED and attempt.amount > 0


def _on_last_try(attempts: Sequence[Attempt]) -> set[tuple[UUID | None, UUID | None]]:
    """Pairs of an invoice and a card."""
    marked = Attempt.objects.filter(invoice__in=[attempt.invoice_id for attempt in attempts], code=LAST_TRY)
    return set(marked.values_list("invoice", "card"))


def _doubted(result: Result) -> Result:
    detail = f"{result.code} {result.detail}".strip()
    return replace(result, outcome=Outcome.NOT_SENT, decline=None, retry_at=None, code=DOUBTED, detail=detail)


def _excuse_first_ones(state: GatewayState, now: datetime) -> None:
    """They were recorded as declines before there were five. Harmless to repeat."""
    believed = Attempt.objects.filter(pk__in=state.invalid_cards.values(), state=Attempt.State.DECLINED)
    for customer_id, attempt_id in believed.values_list("customer", "pk"):
        with locking.locked(customer_id, now=now) as account:
            attempt = account.get(Attempt, attempt_id)
            if attempt.state != Attempt.State.DECLINED:
                continue
            assert attempt.card_id
            attempt.detail = f"{attempt.code} {attempt.detail}".strip()
            attempt.state, attempt.decline, attempt.code = Attempt.State.NOT_SENT, "", DOUBTED
            attempt.scheduled_on = None
            card = account.get(Card, attempt.card_id)
            if card.stopped_by == Decline.CARD_INVALID:
                # A dispute that came meanwhile found it stopped already.
                ends = (dispute.closed_at or now for dispute in account.find(Dispute, card_id=card.id))
                card.stopped_by = DISPUTED if any(end >= attempt.created_at for end in ends) else ""
            account.record(EXCUSED)
