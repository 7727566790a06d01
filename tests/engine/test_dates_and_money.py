from datetime import date, timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core import money
from core.ids import new_id
from core.workdays import Workdays
from subscriptions.cycle import Cycle

days = st.dates(date(2020, 1, 1), date(2040, 1, 1))


@pytest.mark.parametrize(
    ("anchor", "renewals"),
    [(31, ["02-28", "03-31", "04-30", "05-31"]), (30, ["02-28", "03-30", "04-30", "05-30"])],
)
def test_a_month_end_anchor_does_not_drift(anchor, renewals):
    cycle = Cycle("month", 1, date(2027, 1, anchor), anchor)
    assert [f"{cycle.boundary(n):%m-%d}" for n in range(1, 5)] == renewals


def test_a_leap_day_anchor_returns_in_leap_years():
    cycle = Cycle("year", 1, date(2028, 2, 29), 29)
    assert [cycle.boundary(n).day for n in range(1, 5)] == [28, 28, 28, 29]


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(["day", "week", "month", "year"]), st.integers(1, 6), days, days)
def test_periods_tile_the_calendar(interval, count, anchor, day):
    cycle = Cycle(interval, count, anchor, anchor.day)
    span = cycle.around(day)
    assert span.start <= day < span.end
    assert cycle.around(span.end).start == span.end
    assert cycle.before(span.start).end == span.start


@pytest.mark.parametrize(("rate", "vat"), [("22", 18033), ("5", 4762), ("7", 6542), ("0", 0), ("none", 0)])
def test_vat_is_inside_the_price(rate, vat):
    assert money.included_vat(100_000, rate) == vat


def test_halves_round_away_from_zero():
    assert [money.share(amount, 1, 2) for amount in (1, 3, 5, -5)] == [1, 2, 3, -3]
    assert (money.share(59995, 25, 31), money.share(995, 25, 31)) == (48383, 802)


@pytest.mark.parametrize("amount", ["0.001", "NaN", "Infinity", "1e30"])
def test_an_amount_that_is_not_whole_kopecks_is_refused(amount):
    with pytest.raises(money.BadAmount):
        money.to_minor(Decimal(amount))


def test_working_days_follow_the_government_calendar_and_staff_corrections():
    saturday = date(2027, 2, 20)
    assert Workdays().is_working(saturday)
    assert Workdays().on_or_after(date(2026, 12, 31)) == date(2027, 1, 11)
    assert Workdays(corrections={saturday: False}).after(saturday - timedelta(days=1), 1) == date(2027, 2, 24)


def test_ids_sort_by_creation():
    ids = [new_id() for _ in range(5000)]
    assert ids == sorted(set(ids))
    assert {one.version for one in ids} == {7}
