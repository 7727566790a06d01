"""Seeded random policies, collections and dates: the forecast against the real tick."""

from datetime import date, timedelta

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from billing.forecasts import forecast, policy_trial
from core import clock
from customers.models import TimelineEntry
from dunning.models import MOST_CHARGES
from invoices import ledger
from notifications.models import Message
from sandbox.models import TestCharge as GatewayCharge
from subscriptions import states
from tests.policies.drafts import draft, publish
from tests.story import Story, work_until
from tests.support.database import empty_database

pytestmark = pytest.mark.long_run

quick = settings(
    max_examples=4,
    derandomize=True,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
COLLECTIONS = ("card", "link", "transfer", "postpaid")


@st.composite
def rules(draw):
    def days(first, last, **sizes):
        return sorted(draw(st.sets(st.integers(first, last), **sizes)))

    end = draw(st.integers(2, 14))
    past_due = draw(st.integers(0, 1))
    notices = days(past_due, end - 1, min_size=1, max_size=3)
    step_down = st.none() | st.integers(notices[0], end - 1)
    return {
        "reminder_days": days(-7, -1, max_size=2),
        "charge_days": [0, *days(1, end, max_size=MOST_CHARGES - 1)],
        "past_due_day": past_due,
        "notice_days": notices,
        "suspend_day": draw(st.sampled_from([end, end, end, None])),
        "limited_day": draw(step_down),
        "closed_day": draw(step_down),
        "ends_in": draw(st.sampled_from(["suspended", "cancelled"])),
        "overdue_day_limit": draw(st.integers(1, 12)),
        "warning_days": draw(st.integers(1, 5)),
        "retention_days": draw(st.integers(8, 20)),
    }


def start(policy, due_on, elapsed, hour):
    """One customer for each way of paying, some days before or after their common due date."""
    empty_database()
    story = Story()
    publish("consumer", **policy)
    story.jump_to(str(due_on - timedelta(days=12)))
    people = [
        story.subscriber(
            collection,
            card=["insufficient_funds"],
            policy="consumer",
            quantity=number,
            # In arrears, the period ends ten days before its invoice is due.
            paid_until=str(due_on - timedelta(days=40 if collection == "postpaid" else 0)),
        )
        for number, collection in enumerate(COLLECTIONS, 1)
    ]
    work_until((clock.now() + timedelta(days=12 + elapsed)).replace(hour=hour))
    return people


def live_through(days):
    """Returns a function that lists what then really happened to a customer, from the stored rows."""
    known = {
        pk for model in (TimelineEntry, GatewayCharge) for pk in model.objects.values_list("pk", flat=True)
    }
    sent = set(Message.objects.filter(status="sent").values_list("pk", flat=True))
    work_until(clock.now() + timedelta(days=days))

    def happened(person):
        charges = GatewayCharge.objects.filter(customer_key=person.id).exclude(pk__in=known)
        steps = [(one.at, forecast.CHARGE, one.amount) for one in charges]
        steps += [(one.sent_at, forecast.LETTER, one.kind) for one in person.messages if one.pk not in sent]
        for entry in TimelineEntry.objects.filter(customer=person.id).exclude(pk__in=known):
            if entry.kind in (states.MOVED, states.RESTRICTED):
                steps.append((entry.at, entry.kind, entry.data.get("status") or entry.data["access"]))
            elif entry.kind == ledger.ISSUED:
                steps.append((entry.at, forecast.INVOICE, entry.data["amount"]))
        return sorted(steps)

    return happened


def foretold(planned):
    return sorted(
        (
            one.at,
            one.kind,
            next(one.data[key] for key in ("letter", "status", "access", "amount") if key in one.data),
        )
        for one in planned
    )


due_dates = st.dates(date(2027, 3, 25), date(2028, 3, 5))
hours = st.sampled_from([12, 3, 23])


@pytest.mark.usefixtures("db", "mailoutbox")
@quick
@given(policy=rules(), due_on=due_dates, elapsed=st.integers(-11, 4), hour=hours)
def test_the_forecast_equals_what_the_tick_then_does(policy, due_on, elapsed, hour):
    people = start(policy, due_on, elapsed, hour)
    outlooks = list(forecast.forecast_many([one.id for one in people], now=clock.now(), days=30))
    happened = live_through(30)
    for person, outlook in zip(people, outlooks, strict=True):
        assert outlook.error == ""
        assert foretold(outlook.planned) == happened(person)
    assert any(outlook.planned for outlook in outlooks)


@pytest.mark.usefixtures("db", "mailoutbox")
@quick
@given(old=rules(), new=rules(), due_on=due_dates, elapsed=st.integers(1, 9), hour=hours)
def test_moved_cases_go_as_previewed_and_nobody_is_cut_off_unwarned(old, new, due_on, elapsed, hour):
    people = {one.id: one for one in start(old, due_on, elapsed, hour)}
    compared = policy_trial.compare(draft("consumer", **new), now=clock.now())
    publish("consumer", move=True, **new)
    happened = live_through(policy_trial.DAYS)
    assert compared.debtors
    assert not compared.failed
    for debtor in compared.debtors:
        person = people[debtor.customer.id]
        assert foretold(debtor.new) == happened(person)
        for entry in TimelineEntry.objects.filter(customer=person.id, data__reason="dunning"):
            if entry.data.get("status") in ("suspended", "cancelled"):
                ended_on = clock.day_of(entry.at)
                before = [one for one in person.messages if clock.day_of(one.sent_at) < ended_on]
                assert ended_on in [one.named("suspension") for one in before if one.kind == "final_warning"]
                assert ended_on == max(filter(None, (one.named("suspension") for one in before)))
