"""Seeded random histories through the real engine."""

from contextlib import suppress
from datetime import timedelta
from fractions import Fraction
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from billing import changes
from core import clock
from core.refusals import Refusal
from invoices.models import InvoiceLine
from subscriptions.models import Concession, Plan
from tests.story import day
from tests.support.random_stories import ACTIONS, fresh_story, pay_all, quick, wait

pytestmark = pytest.mark.long_run

COLLECTIONS = ["card", "link", "transfer", "postpaid"]


@quick
@given(
    collection=st.sampled_from(COLLECTIONS),
    history=st.lists(
        st.tuples(st.sampled_from([0, 1, 6, 13]), st.sampled_from(list(ACTIONS)), st.booleans()),
        min_size=4,
        max_size=7,
    ),
)
def test_periods_never_overlap_and_have_no_gap_except_for_a_suspension_or_free_days(db, collection, history):
    anna = fresh_story().subscriber(collection, paid_until="02-02", card=["ok", "insufficient_funds", "ok"])
    for days, action, pays in history:
        wait(days)
        with suppress(Refusal):
            ACTIONS[action](anna)
        if pays:
            pay_all(anna)
    wait(1)

    assert anna.customer.parked_error == ""
    moves = anna.customer.timelineentrys.filter(kind="subscription.status_changed").order_by("pk")
    returns = {
        clock.day_of(after.at) for before, after in pairwise(moves) if before.data["status"] == "suspended"
    }
    periods = anna.subscription.periods.filter(superseded=False).order_by("start")
    gaps = {later.start: (later.start - earlier.end).days for earlier, later in pairwise(periods)}
    given = Concession.objects.filter(kind=Concession.Kind.GIFT, withdrawn=False)
    assert min(gaps.values(), default=0) >= 0
    assert sum(days for end, days in gaps.items() if end not in returns) <= sum(one.days for one in given)


@pytest.mark.parametrize("collection", COLLECTIONS)
@settings(quick, max_examples=2)
@given(
    upgrades=st.lists(
        st.tuples(st.integers(0, 16), st.integers(1, 4), st.booleans()), min_size=2, max_size=4
    ),
)
def test_a_chain_of_upgrades_bills_each_day_once_at_the_price_held_that_day(db, collection, upgrades):
    story = fresh_story()
    anna = story.subscriber(collection, plan="start", paid_until="02-01", card=["ok"])
    dearer = [Plan.objects.get(code=code) for code in ("pro", "max")]
    plan, seats = Plan.objects.get(code="start"), 1
    held = {}

    def live_a_day():
        held[clock.now().date()] = plan.price * seats
        wait(1)
        pay_all(anna)

    wait(0)
    pay_all(anna)
    for days, more_seats, next_plan in upgrades:
        for _ in range(days):
            live_a_day()
        plan, seats = (dearer.pop(0), seats) if next_plan and dearer else (plan, seats + more_seats)
        anna.do(changes.change, plan=plan, quantity=seats)
        wait(0)
        pay_all(anna)
    live_a_day()
    while clock.now().day != 1:
        live_a_day()

    lines = InvoiceLine.objects.filter(invoice__status="paid")
    assert day("02-01") in held
    for served, price in held.items():
        covering = [line for line in lines if line.service_start <= served < line.service_end]
        billed = sum(Fraction(line.amount, (line.service_end - line.service_start).days) for line in covering)
        month = (served.replace(day=28) + timedelta(days=4)).replace(day=1) - served.replace(day=1)
        # Each line is rounded to a kopeck.
        assert abs(billed - Fraction(price, month.days)) <= Fraction(len(covering), 2)
