"""The gateway queue: lease attempts, check them again, call with no transaction open, record the results."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

from django.conf import settings
from django.db import connection
from django.db.models import Q, QuerySet

from core import clock
from core.leases import lease, unleased
from core.nudges import Queue, nudge
from core.slots import take_slots
from customers import locking
from invoices.models import Invoice
from payments import registry
from payments.attempts import after_payment, breaker, callbacks, outcomes, throttle
from payments.attempts.calls import Call, plan_call, put_back
from payments.gateways.base import Decline, Gateway, Outcome, Result
from payments.methods import card_deletions, invalid_cards
from payments.models import Attempt
from payments.receipts import sending as receipts

# A charge that has not started this long after its check is put back, to be checked again.
FRESH_SECONDS = 2.0
SLOW_CALL_SECONDS = 0.1
AFTER_A_FAILURE = timedelta(minutes=5)

# Each gateway's earliest call, configured or not. It hops along the index, where GROUP BY would read a whole backlog.
EARLIEST_CALLS = """
WITH RECURSIVE earliest AS (
    (SELECT gateway, due_at FROM payments_attempt WHERE due_at IS NOT NULL ORDER BY gateway, due_at LIMIT 1)
    UNION ALL
    SELECT following.* FROM earliest, LATERAL (
        SELECT gateway, due_at FROM payments_attempt WHERE due_at IS NOT NULL AND gateway > earliest.gateway
        ORDER BY gateway, due_at LIMIT 1
    ) AS following
)
SELECT gateway, due_at FROM earliest
"""

# With no result, the call was not made.
Answer = tuple[Call, Result | None]


def work_on_gateways() -> Counter[str]:
    """Read waiting callbacks, and do one group of due calls for each gateway. Returns what was done, by name."""
    done = Counter({"callback.read": callbacks.read_waiting(clock.now())})
    done["gateway.probed"] = breaker.probe_due(clock.now())
    done["card.deletion_tried"] = card_deletions.work(clock.now())
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT gateway FROM ({EARLIEST_CALLS}) AS calls WHERE due_at <= %s", [clock.now()])
        names = [name for (name,) in cursor.fetchall()]
    for name in names:
        done.update(
            {f"attempt.{state}": count for state, count in work_on(name, Attempt.objects.all()).items()}
        )
    return done + after_payment.work() + receipts.work()


def ask_now(attempt: Attempt, now: datetime) -> None:
    """Ask the gateway about an attempt that was sent, finished or not, without waiting for a worker."""
    this = Attempt.objects.filter(pk=attempt.pk, first_sent_at__isnull=False)
    if this.filter(unleased()).exclude(state=Attempt.State.SUCCEEDED).update(due_at=now):
        work_on(attempt.gateway, this)


def work_on(name: str, candidates: QuerySet[Attempt]) -> Counter[str]:
    gateway = registry.gateway_or_stand_in(name)
    candidates = candidates.filter(gateway=name)
    most = min(gateway.limits.concurrent_calls, settings.BILLING_CALLS_PER_PROCESS)
    if not (due := candidates.filter(due_at__lte=clock.now())[:most].count()):
        return Counter()
    with take_slots(f"gateway {name}", gateway.limits.concurrent_calls, due) as slots:
        size = min(settings.BILLING_BATCH_SIZE, throttle.calls_in_a_second(gateway.limits, slots))
        leased = lease(candidates.only("customer"), clock.now(), size) if slots else []
        if not leased:
            return Counter()
        # A slow gateway gets its first calls at once, and the rest are checked while it answers those.
        first = slots if gateway.limits.typical_call_seconds >= SLOW_CALL_SECONDS else size
        answers = throttle.run(gateway.limits, slots, _checked([leased[:first], leased[first:]], gateway))
    if len(leased) == size:
        # More may be due. Another process can keep the gateway busy while this one records the results.
        nudge(Queue.GATEWAYS)
    return _take_in(name, answers) + Counter({"skipped": len(leased) - len(answers)})


def ask_at_once(questions: Sequence[Call]) -> None:
    """For a customer who is waiting. A question takes no money, so it needs neither a lease nor its turn."""
    for call in questions:
        _take_in(call.attempt.gateway, [(call, _send(call))])


def _take_in(name: str, answers: Sequence[Answer]) -> Counter[str]:
    heard = [(call.attempt, result) for call, result in answers if result]
    screened = iter(invalid_cards.screen(name, heard, clock.now()))
    done = _record([(call, result and next(screened)) for call, result in answers])
    invalid_cards.follow_up(name, heard, clock.now())
    # A question that fails says nothing about whether charges are taken.
    breaker.note_answers(
        name,
        [result for call, result in answers if result and (call.charges or not result.outage)],
        clock.now(),
    )
    return done


def _checked(parts: Sequence[Sequence[Attempt]], gateway: Gateway) -> Iterator[Callable[[], Answer]]:
    for part in filter(None, parts):
        calls = _plan(part, gateway)
        deadline = time.monotonic() + FRESH_SECONDS
        yield from (partial(_answer, call, deadline) for call in calls)


def _answer(call: Call, deadline: float) -> Answer:
    is_stale = call.takes_money and time.monotonic() > deadline
    return call, None if is_stale else _send(call)


def _plan(leased: Sequence[Attempt], gateway: Gateway) -> list[Call]:
    by_customer = defaultdict(list)
    for attempt in leased:
        by_customer[attempt.customer_id].append(attempt.id)
    calls: list[Call] = []

    def check(customer_ids: Sequence[UUID]) -> None:
        with locking.locked_batch(customer_ids, now=clock.now(), wake=False) as batch:
            planned = [
                plan_call(account, account.get(Attempt, attempt_id), gateway)
                for customer_id, account in batch.accounts.items()
                for attempt_id in by_customer[customer_id]
            ]
            if None in planned:
                nudge(Queue.CUSTOMERS)
        calls.extend(call for call in planned if call)
        batch.discard()

    failed = locking.isolating_failures(list(by_customer), check, clock.now())
    _postpone([attempt_id for customer_id in failed for attempt_id in by_customer[customer_id]], failed)
    return calls


def _send(call: Call) -> Result:
    try:
        result = call.send()
    except Exception as error:
        outcomes.log_crash(call.attempt, error)
        return Result(Outcome.IN_DOUBT, detail=f"The adapter raised {type(error).__name__}.")
    # An unknown token is turned away like a bad request, and under other credentials it may have paid already.
    unknown_token = result.decline == Decline.CARD_INVALID and not result.reference
    if call.replay and (result.outcome == Outcome.NOT_SENT or unknown_token):
        return replace(result, outcome=Outcome.IN_DOUBT, decline=None)
    return result


def _record(answers: Sequence[Answer]) -> Counter[str]:
    by_customer = defaultdict(list)
    for call, result in answers:
        by_customer[call.attempt.customer_id].append((call, result))
    done = Counter[str]()

    def write(customer_ids: Sequence[UUID]) -> None:
        states, heard = [], {}
        with locking.locked_batch(customer_ids, now=clock.now()) as batch:
            ids = {call.attempt.invoice_id for pk in customer_ids for call, _ in by_customer[pk]}
            # The open ones come with the working set.
            batch.load_usual(Invoice, ~Q(status=Invoice.Status.OPEN), ("id", [pk for pk in ids if pk]))
            for customer_id, account in batch.accounts.items():
                for call, result in by_customer[customer_id]:
                    attempt = account.get(Attempt, call.attempt.id)
                    if result:
                        heard[attempt.id] = outcomes.checked(attempt, result)
                        outcomes.record(account, attempt, result)
                    elif attempt.leased_until == call.attempt.leased_until:
                        put_back(account, attempt, call)
                    states.append(attempt.state)
            callbacks.conclude(batch, heard)
        done.update(states)
        batch.discard()

    if by_customer:
        failed = locking.isolating_failures(list(by_customer), write, clock.now())
        _postpone([call.attempt.id for pk in failed for call, _ in by_customer[pk]], failed)
    return done


def _postpone(attempt_ids: Sequence[UUID], errors: dict[UUID, str]) -> None:
    """The attempt keeps its state, so one that was sent is asked about again and its money is not lost."""
    for attempt in Attempt.objects.filter(pk__in=attempt_ids).only("customer"):
        Attempt.objects.filter(pk=attempt.pk).update(
            leased_until=None, due_at=clock.now() + AFTER_A_FAILURE, detail=errors[attempt.customer_id]
        )
