"""The journal is current when read, however and whenever the books were written."""

import io
import threading
from datetime import timedelta

from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from billing import signup
from core import clock
from reports import chore
from reports.journal import catching_up, noticing
from reports.models import Entry, Noticed
from subscriptions.models import Plan


def mrr(api):
    return api.items("/reports/mrr")[0]["mrr"]


def test_a_transaction_that_commits_after_a_reading_is_in_the_next(story, api, in_thread, monkeypatch):
    monkeypatch.setattr(noticing, "CLOCK_SKEW", timedelta(0))
    story.subscriber("link")
    slow, written, may_commit = story.customer(), threading.Event(), threading.Event()

    def subscribe_slowly():
        with slow.acting() as account:
            plan = Plan.objects.get(code="start")
            signup.subscribe(account, plan, collection="link", paid_until=account.today)
            written.set()
            may_commit.wait(60)

    commit = in_thread(subscribe_slowly)
    assert written.wait(60)
    story.subscriber("link")
    assert mrr(api) == "2000.00"
    may_commit.set()
    commit.result()

    assert mrr(api) == "2500.00"
    assert not Noticed.objects.exists()


def test_readers_at_once_post_nothing_twice(story, api, in_thread, monkeypatch):
    monkeypatch.setattr(catching_up, "BATCH_SIZE", 2)
    for _ in range(7):
        story.subscriber("link")
    readings = [in_thread(lambda: mrr(api)) for _ in range(4)]
    assert {reading.result() for reading in readings} == {"7000.00"}


def test_deriving_everyone_again_changes_nothing(story):
    story.subscriber("card", card=["insufficient_funds", "ok"])
    for when in ("03-01", "03-02", "04-03"):
        story.run_to(when)
        catching_up.catch_up()
    entries, said = Entry.objects.count(), io.StringIO()

    call_command("update_reports", "--all", stdout=said)

    assert (Entry.objects.count(), said.getvalue()) == (entries, "Customers brought up to date: 1\n")
    assert catching_up.catch_up() == 0


def test_catching_up_makes_no_query_per_customer(story):
    def queries(customers):
        for _ in range(customers):
            story.subscriber("link", paid_until=None).pay()
        with CaptureQueriesContext(connection) as made:
            assert catching_up.catch_up() == customers
        return len(made)

    queries(1)
    assert queries(2) == queries(6)


def test_the_chore_waits_for_enough_news_and_gives_way_to_billing(story, settings, monkeypatch):
    monkeypatch.setattr(chore, "WORTH_A_TURN", 2)
    settings.BILLING_BATCH_SIZE = 1
    story.subscriber("link")
    assert chore.update_reports(clock.now()) == 0
    story.subscriber("link")
    assert chore.update_reports(clock.now()) == 0, "both are due"
    story.tick()
    assert chore.update_reports(clock.now()) == 2
