"""A gateway that is down gets no charges until it answers again.

A charge that is held back ends as "not sent", which the dunning calendar already treats as nobody's fault.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import uuid4

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core import compiled, money
from core.copy_guard import is_copy
from core.leases import back_off, unleased
from core.phrases import phrase
from customers import locking, staff_tasks
from customers.batch import SYSTEM, Account, Batch
from invoices.models import Invoice
from payments import registry
from payments.gateways.base import GatewayError, Order, Outcome, ReceiptLine, Result
from payments.methods import cards, invalid_cards
from payments.models import Attempt, GatewayState

FAILURES_TO_PAUSE = 3
SAMPLE_AMOUNT = 1000
FIRST_PROBE, LONGEST_PROBE = timedelta(minutes=1), timedelta(minutes=15)

GATEWAY_TROUBLE = phrase("gateway.trouble", _("The gateway “%(gateway)s” is not taking charges: %(detail)s"))


def load_states() -> dict[str, GatewayState]:
    return {state.name: state for state in compiled.select(GatewayState, Q())}


def is_down(account: Account, name: str) -> bool:
    state = account.batch.shared(load_states).get(name)
    return bool(state and (state.down_since or state.unasked_since))


def is_unasked(account: Account, name: str) -> bool:
    """Whether it has yet to say what it took during a silence."""
    state = account.batch.shared(load_states).get(name)
    return bool(state and state.unasked_since and name in registry.names())


def may_hide_payment(account: Account, invoice: Invoice) -> bool:
    """Whether a gateway at which the customer would have paid has yet to say what it took during a silence."""
    unasked = {name for name, state in account.batch.shared(load_states).items() if state.unasked_since}
    if not unasked.intersection(registry.names()):
        return False
    card = cards.current(account)
    by_sbp = registry.name_for(invoice.currency, by_sbp=invoice.balance)
    return not unasked.isdisjoint([registry.name_for(invoice.currency), by_sbp, card and card.gateway])


def troubled(account: Account) -> list[str]:
    """The gateways that new pages should avoid: those that are down, or that may be another shop's."""
    states = account.batch.shared(load_states).values()
    return [state.name for state in states if state.down_since or state.refuses_cards]


def held_back(account: Account, name: str) -> Result:
    state = account.batch.shared(load_states)[name]
    outage = state.outage if state.down_since else "It has yet to say what it took while billing was away."
    return Result(Outcome.NOT_SENT, code="gateway_paused", detail=f"Charges to it are paused. {outage}")


def came_back_after(account: Account, attempt: Attempt) -> bool:
    """Whether the outage that stopped this charge is over, so that the next need not wait."""
    if attempt.state != Attempt.State.NOT_SENT or attempt.finished_at is None:
        return False
    state = account.batch.shared(load_states).get(attempt.gateway)
    return bool(state and state.back_at and attempt.finished_at < state.back_at)


def note_answers(name: str, results: Sequence[Result], now: datetime) -> None:
    """Take in what one group of charges met. A single verdict shows that the gateway works."""
    outcomes = Counter(result.outcome for result in results)
    outages = [result for result in results if result.outage]
    if outcomes[Outcome.SUCCEEDED] or outcomes[Outcome.DECLINED]:
        GatewayState.objects.filter(name=name, failures__gt=0, down_since=None).update(failures=0, probes=0)
        if not outcomes[Outcome.NOT_SENT]:
            staff_tasks.close_general_task(GATEWAY_TROUBLE, name, now=now, actor=SYSTEM)
    elif outages:
        _count_failures(name, len(outages), outages[-1].detail, now)


def probe_due(now: datetime) -> int:
    """Ask each paused gateway whose turn has come whether it is back. Returns how many were asked."""
    asked = 0
    for state in GatewayState.objects.filter(name__in=registry.names(), probe_at__lte=now):
        # Moving the time on is the claim: of several workers, one changes the row.
        if GatewayState.objects.filter(name=state.name, probe_at=state.probe_at).update(
            probes=state.probes + 1, probe_at=_next_probe(state.probes + 1, now)
        ):
            check(state.name, now, rehearse=False)
            asked += 1
    return asked


def check(name: str, now: datetime, *, rehearse: bool = True) -> str:
    """Try the connection, then a payment with no payer, and keep the result. Returns the error, if any.

    A gateway that answers is back.
    """
    error, answers = "", True
    try:
        gateway = registry.gateway(name)
        gateway.check_connection()
        if rehearse and not is_copy() and (order := _sample_order(name)):
            gateway.rehearse(order, now)
    except registry.Misconfigured as fault:
        error, answers = str(fault), False
    except GatewayError as failure:
        error, answers = str(failure), not failure.outage
    GatewayState.objects.update_or_create(name=name, defaults={"checked_at": now, "check_error": error})
    if answers:
        _resume(name, now)
    if not error:
        # Another shop's credentials pass this check too, so only the cards can tell.
        invalid_cards.try_again(name, now)
    return error


def _sample_order(name: str) -> Order | None:
    gateway = registry.gateway(name)
    if not (currency := next(filter(gateway.takes, money.CURRENCIES), None)):
        return None
    key, amount, title = str(uuid4()), max(gateway.minimum(currency), SAMPLE_AMOUNT), "Connection check"
    return Order(
        key=key,
        amount=amount,
        currency=currency,
        description=title,
        customer_key=key,
        email="check@example.com",
        language="en",
        lines=(ReceiptLine(title, amount, "none"),),
        callback_url=registry.callback_url(name),
        return_url=settings.BILLING_URL,
    )


def _count_failures(name: str, count: int, detail: str, now: datetime) -> None:
    with transaction.atomic():
        state, _new = GatewayState.objects.select_for_update().get_or_create(name=name)
        state.failures, state.outage = state.failures + count, detail
        if state.failures >= FAILURES_TO_PAUSE and not state.down_since:
            state.down_since, state.probe_at = now, _next_probe(state.probes, now)
            batch = Batch([], now=now, actor=SYSTEM)
            staff_tasks.raise_general_task(batch, GATEWAY_TROUBLE, name, gateway=name, detail=detail)
            batch.collector.flush()
        state.save()


def _resume(name: str, now: datetime) -> None:
    """`failures` stays until a charge gets a verdict: if only reading works, the next outage pauses it again."""
    paused = GatewayState.objects.filter(name=name, down_since__isnull=False)
    if paused.update(down_since=None, probe_at=None):
        take_up_again(name, now)


def take_up_again(name: str, now: datetime) -> None:
    """What waited for this gateway need wait no longer."""
    GatewayState.objects.filter(name=name).update(back_at=now)
    attempts = Attempt.objects.filter(gateway=name)
    in_doubt = attempts.filter(unleased(), state=Attempt.State.IN_DOUBT, due_at__gt=now)
    with transaction.atomic():
        idle = in_doubt.select_for_update(skip_locked=True, no_key=True)
        attempts.filter(pk__in=idle.values("pk")).update(due_at=now)
    stopped = attempts.filter(state=Attempt.State.NOT_SENT, invoice__status=Invoice.Status.OPEN)
    locking.wake(Q(pk__in=stopped.values("customer")), now)
    if not stopped.exists():
        staff_tasks.close_general_task(GATEWAY_TROUBLE, name, now=now, actor=SYSTEM)


def _next_probe(probes: int, now: datetime) -> datetime:
    return now + back_off(probes + 1, first=FIRST_PROBE, longest=LONGEST_PROBE)
