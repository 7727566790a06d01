"""The tick's cost in queries does not grow with the batch, and running it in parallel is harmless."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier, Event

import pytest
from django.db import OperationalError, connection, connections, transaction
from django.test.utils import CaptureQueriesContext

from billing import signup, tasks
from billing.engine import tick
from core import clock
from core.slots import take_slots
from customers import locking
from customers.models import Customer
from invoices import one_off
from invoices.models import Invoice
from payments.attempts import dispatch, throttle
from payments.gateways.base import Limits, SavedCard
from payments.methods import cards
from payments.models import Attempt, Consent
from subscriptions.models import Plan, Subscription
from tests.story import day
from tests.support.fakes import DECLINED, PAID, ScriptedGateway


def add_card_subscribers(count, renews_on):
    plan = Plan.objects.get(code="pro")
    with locking.locked_batch([], now=clock.now()) as batch:
        accounts = [
            batch.add_customer(Customer(external_id=f"{renews_on}/{n}", name="N", email="n@example.com"))
            for n in range(count)
        ]
        for account in accounts:
            consent = account.add(Consent(source="sandbox", given_at=account.now))
            cards.save(account, "scripted", SavedCard("token"), consent)
            signup.adopt(account, plan, collection="card", paid_until=day(renews_on))
    tick.run(messages=False)


def in_parallel(*jobs):
    together = Barrier(len(jobs))

    def run(job):
        try:
            together.wait()
            return job()
        finally:
            connections.close_all()

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, jobs))


@pytest.mark.parametrize(("answer", "status"), [(PAID, "active"), (DECLINED, "past_due")])
def test_200_renewals_take_no_more_queries_than_20(story, script, settings, answer, status):
    settings.BILLING_CHORES = {}
    script.answer(charges=[answer])
    queries = {}
    for count, renews_on in ((20, "03-01"), (200, "03-02")):
        Customer.objects.update(next_action_at=None)
        add_card_subscribers(count, renews_on)
        story.jump_to(renews_on)
        with CaptureQueriesContext(connection) as captured:
            done = tick.run(messages=False)
        queries[count] = len(captured)
        assert done["invoice.issued"] == count
    assert Subscription.objects.filter(status=status).count() == len(script.calls) == 220
    assert queries[200] <= queries[20]


def test_overlapping_runs_and_repeated_tasks_bill_a_period_once(story):
    subscribers = [
        story.subscriber("card", card=["insufficient_funds"], paid_until="04-01") for _ in range(5)
    ]
    story.jump_to("04-01")
    in_parallel(tick.run, tick.run, tick.run)
    for queue in ("customers", "gateways", "messages") * 8:
        tasks.work(queue)
    for subscriber in subscribers:
        assert (len(subscriber.invoices), len(subscriber.charges), subscriber.letters) == (
            1,
            1,
            ["04-01 overdue"],
        )


def test_invoices_issued_in_parallel_are_numbered_without_a_gap_when_one_rolls_back(story):
    customers = [story.customer() for _ in range(20)]

    def issue(customer, *, fail):
        with transaction.atomic():
            with customer.acting() as account:
                one_off.issue_once(account, [one_off.Item("Work", 100)])
            transaction.set_rollback(fail)

    in_parallel(*(partial(issue, customer, fail=n == 7) for n, customer in enumerate(customers)))
    assert sorted(Invoice.objects.values_list("serial", flat=True)) == list(range(10001, 10020))


def test_two_managers_confirming_the_same_transfer_at_once_book_it_once(story):
    firm = story.subscriber("transfer")
    story.run_to("02-20")
    confirm = partial(firm.pay, 400, reference="order 7")
    in_parallel(confirm, confirm)
    assert firm.customer.payments.count() == 1


def test_processes_share_a_gateways_slots(db):
    def take_all():
        with take_slots("gateway", 5, 5) as taken:
            return taken

    with take_slots("gateway", 5, 3) as taken:
        assert (taken, in_parallel(take_all)) == (3, [2])
    assert in_parallel(take_all) == [5]


def test_a_process_leaves_the_rest_of_a_gateways_limit_to_others(story, script, settings, monkeypatch):
    settings.BILLING_CALLS_PER_PROCESS = 3
    add_card_subscribers(5, "02-02")
    threads, run = [], throttle.run
    monkeypatch.setattr(
        throttle, "run", lambda limits, slots, calls: threads.append(slots) or run(limits, slots, calls)
    )

    story.jump_to("02-02")
    tick.run(messages=False)
    assert (threads, Invoice.objects.filter(status="paid").count()) == ([3], 5)


@pytest.fixture
def slow_gateway(script, monkeypatch):
    monkeypatch.setattr(ScriptedGateway, "limits", Limits(concurrent_calls=2, typical_call_seconds=0.3))
    return script


def test_a_slow_gateway_is_called_while_the_rest_of_the_group_is_checked(story, slow_gateway, monkeypatch):
    add_card_subscribers(5, "02-02")
    called, parts, plan = Event(), [], dispatch._plan

    def plan_after_a_call(part, gateway):
        assert not parts or called.wait(30)
        parts.append(len(part))
        return plan(part, gateway)

    slow_gateway.answer(charges=[lambda order: called.set() or PAID])
    monkeypatch.setattr(dispatch, "_plan", plan_after_a_call)
    story.jump_to("02-02")
    tick.run(messages=False)
    assert (parts, len(slow_gateway.keys("charge"))) == ([2, 3], 5)
    assert Invoice.objects.filter(status="paid").count() == 5


def test_charges_made_before_the_rest_of_the_group_fails_are_asked_about_and_not_repeated(
    story, slow_gateway, monkeypatch
):
    add_card_subscribers(5, "02-02")
    slow_gateway.answer(lookups=[PAID])
    plan = dispatch._plan

    def lose_the_database(part, gateway):
        if len(part) == 3:
            raise OperationalError
        return plan(part, gateway)

    story.jump_to("02-02")
    with monkeypatch.context() as patch:
        patch.setattr(dispatch, "_plan", lose_the_database)
        with pytest.raises(OperationalError):
            tick.run(messages=False)
    assert len(slow_gateway.keys("charge")) == 2

    Attempt.objects.update(leased_until=None)
    story.run_to("02-03")
    assert (len(slow_gateway.keys("charge")), Invoice.objects.filter(status="paid").count()) == (5, 5)
