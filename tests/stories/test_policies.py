"""Policies as data: who gets which, versions, stepping access down, and the forecast."""

import pytest
from django.core.exceptions import ValidationError

from billing.forecasts import forecast
from core import clock
from customers import locking
from dunning import policies
from dunning.models import PolicyAssignment, PolicyVersion
from subscriptions.models import Plan, Subscription
from tests.story import day, short


def edit(code, **changes):
    draft = PolicyVersion.objects.filter(policy__code=code).latest("number")
    for name, value in changes.items():
        setattr(draft, name, value)
    return policies.publish_version(draft, now=clock.now(), actor="test")


def test_the_subscriptions_policy_wins_over_the_customers_the_plans_and_the_default(story):
    anna = story.subscriber("link")

    def applies():
        account = locking.snapshot(anna.id, now=clock.now())
        return policies.current(account, account.get(Subscription, anna.subscription.id)).policy.code

    seen = [applies()]
    PolicyAssignment.objects.create(policy=policies.by_code("business"), plan=Plan.objects.get(code="pro"))
    seen.append(applies())
    with anna.acting() as account:
        policies.assign(account, policies.by_code("government"))
    seen.append(applies())
    anna.do(
        lambda account, subscription: policies.assign(
            account, policies.by_code("three-strikes"), subscription
        )
    )
    assert [*seen, applies()] == ["consumer", "business", "government", "three-strikes"]


def test_an_invoice_keeps_the_version_it_started_with(story):
    early, late = story.subscriber("link"), story.subscriber("link", paid_until="03-05")
    story.run_to("03-01")
    edit("consumer", charge_days=[0], notice_days=[0], suspend_day=1)
    story.run_to("03-08")
    assert (early.letters[-1], late.letters[-1]) == ("03-08 suspended", "03-06 suspended")


@pytest.mark.parametrize(
    "breach",
    [
        {"notice_days": []},
        {"notice_days": [0, 7]},
        {"charge_days": list(range(9)), "suspend_day": 20},
        {"reminder_days": [1]},
        {"reminder_days": [], "notice_days": [3], "closed_day": 1},
        {"retention_notice_days": 60},
    ],
)
def test_a_policy_that_would_break_a_promise_is_refused(story, breach):
    with pytest.raises(ValidationError):
        edit("consumer", **breach)


def test_access_steps_down_on_the_days_that_earlier_letters_named(story):
    edit("consumer", limited_day=0, closed_day=4)
    anna = story.subscriber("card", card=["insufficient_funds"])
    story.run_to("03-01")
    assert "limited from 1 March 2027" in anna.messages[0].text
    assert (anna.subscription.access, anna.subscription.grace_ends_on) == ("limited", day("03-05"))
    story.run_to("03-05")
    assert (anna.status, anna.subscription.access) == ("past_due", "none")
    story.run_to("03-08")
    assert anna.status == "suspended"
    anna.pay()
    assert anna.subscription.access == "full"


def test_access_does_not_step_down_until_a_letter_has_said_so(story):
    edit("consumer", closed_day=0)
    anna = story.subscriber("link")
    story.jump_to("03-01")
    story.tick()
    assert (anna.subscription.access, anna.subscription.grace_ends_on) == ("full", day("03-02"))
    assert "close on 2 March 2027" in anna.messages[0].text
    story.run_to("03-02")
    assert anna.subscription.access == "none"


def test_a_policy_may_end_in_cancellation(story):
    edit("three-strikes", ends_in="cancelled")
    anna = story.subscriber("link", policy="three-strikes")
    story.run_to("03-04")
    assert (anna.status, anna.subscription.status_reason, anna.invoices[0].status) == (
        "cancelled",
        "dunning",
        "void",
    )
    assert anna.letters[-2:] == ["03-02 final_warning", "03-03 cancelled"]


@pytest.mark.parametrize("collection", ["card", "transfer", "postpaid"])
@pytest.mark.first_case_stands_in
def test_the_forecast_is_what_then_happens_if_nobody_pays(story, collection):
    anna = story.subscriber(collection, card=["insufficient_funds"], paid_until="02-05")
    story.run_to("02-05")
    already = (len(anna.letters), len(anna.charges))
    planned = forecast.forecast(locking.snapshot(anna.id, now=clock.now()), days=50)
    story.run_to("03-27")
    letters = [f"{short(one.at)} {one.data['letter']}" for one in planned if one.kind == "planned.letter"]
    assert letters == anna.letters[already[0] :] != []
    assert [short(one.at) for one in planned if one.kind == "planned.charge"] == [
        charge[:5] for charge in anna.charges[already[1] :]
    ]
