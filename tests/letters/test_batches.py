"""Letters leave in batches, over a kept connection, and each is still true when it goes."""

import threading
from collections import Counter

import pytest
from django.core.mail import EmailMultiAlternatives
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from billing.engine import tick
from billing.letters import COMPOSERS
from notifications import sending
from notifications.models import Message


@pytest.fixture
def debtors(story, monkeypatch):
    """Four, in the order of their overdue notices, which are queued. However slow the machine, no time runs out."""
    for name in ("FRESH_SECONDS", "ASK_EVERY_SECONDS", "UNRECORDED_SECONDS"):
        monkeypatch.setattr(sending, name, 600)
    everyone = [story.subscriber("link") for _ in range(4)]
    story.jump_to("03-01")
    tick.run(messages=False)
    order = list(Message.objects.order_by("pk").values_list("customer", flat=True))
    return sorted(everyone, key=lambda one: order.index(one.customer.id))


def before_each_letter(monkeypatch, act):
    """`act` is given the letter's number, from one."""
    send, seen = EmailMultiAlternatives.send, []

    def act_and_send(email):
        seen.append(email)
        act(len(seen))
        return send(email)

    monkeypatch.setattr(EmailMultiAlternatives, "send", act_and_send)


def test_a_payment_during_a_batch_stops_that_customers_threat(debtors, smtp, monkeypatch):
    before_each_letter(monkeypatch, lambda number: number == 2 and debtors[2].pay())
    tick.run()
    assert [one.letters for one in debtors] == [["03-01 overdue"]] * 2 + [
        ["03-01 receipt"],
        ["03-01 overdue"],
    ]
    assert len(set(smtp.peers[:3])) == 1


def test_what_waited_too_long_or_lost_its_lease_is_put_back(debtors, mailoutbox, monkeypatch, settings):
    with monkeypatch.context() as patch:
        patch.setattr(sending, "FRESH_SECONDS", 0)
        assert sending.send_batch(COMPOSERS) == {"sent": 1}
    assert sending._Post.size == sending.SMALLEST_BATCH
    assert not Message.objects.exclude(leased_until=None).exists()

    def let_another_worker_in(number):
        if number == 1:
            others = Message.objects.filter(customer__in=[one.customer for one in debtors[2:]])
            others.update(leased_until=timezone.now())
            assert sending.send_batch(COMPOSERS) == {"sent": 2}

    before_each_letter(monkeypatch, let_another_worker_in)
    tick.run()
    assert sorted(email.to for email in mailoutbox) == sorted([one.customer.email] for one in debtors)


def test_a_server_that_limits_a_connection_gets_a_new_one(debtors, smtp):
    smtp.letters_to_a_connection = 2
    assert sending.send_batch(COMPOSERS) == {"sent": 4}
    assert list(Counter(smtp.peers).values()) == [2, 2]


def test_a_server_that_hangs_costs_one_timeout_and_the_letter_that_hung_it_goes_last(
    story, debtors, smtp, settings
):
    settings.EMAIL_TIMEOUT, offered, mended = 0.5, [], threading.Event()
    smtp.on_letter = lambda to: offered.append(to) or mended.wait(30)
    assert sending.send_batch(COMPOSERS) == {"queued": 4}
    assert len(offered) <= 1
    assert all("timed out" in note for note in Message.objects.values_list("note", flat=True))
    settings.EMAIL_TIMEOUT = 20
    mended.set()
    story.run_to("03-01 12:01")
    assert [one.letters for one in debtors] == [[]] + [["03-01 overdue"]] * 3


def test_a_composer_that_fails_holds_up_only_its_own_letter(debtors, monkeypatch):
    def compose(account, message, usual=COMPOSERS["overdue"]):
        # As one that loads rows for the whole batch would, it fails for the others too.
        if debtors[1].customer.id in account.batch.accounts:
            connection.cursor().execute("SELECT 1 / 0")
        return usual(account, message)

    monkeypatch.setitem(COMPOSERS, "overdue", compose)
    tick.run()
    assert [len(one.letters) for one in debtors] == [1, 0, 1, 1]
    assert "division by zero" in Message.objects.get(failures=1).note


def test_a_crash_repeats_only_what_was_not_yet_recorded(debtors, mailoutbox, monkeypatch):
    def die_at_the_fourth(number):
        if number == 4:
            raise SystemExit

    monkeypatch.setattr(sending, "MOST_UNRECORDED", 2)
    before_each_letter(monkeypatch, die_at_the_fourth)
    with pytest.raises(SystemExit):
        tick.run()
    Message.objects.update(leased_until=None)
    tick.run()
    assert list(Counter(email.extra_headers["Message-ID"] for email in mailoutbox).values()) == [1, 1, 2, 1]


def test_more_reminders_and_receipts_take_no_more_queries(story, monkeypatch):
    for name in ("FRESH_SECONDS", "ASK_EVERY_SECONDS", "UNRECORDED_SECONDS"):
        monkeypatch.setattr(sending, name, 600)
    for paid_until in ("03-01", *["03-11"] * 3):
        story.subscriber("card", card=["ok"], paid_until=paid_until)
    queries = []
    for day, letters in (("02-26", 1), ("03-01", 1), ("03-08", 3), ("03-11", 3)):
        story.jump_to(day)
        tick.run(messages=False)
        with CaptureQueriesContext(connection) as made:
            assert sending.send_batch(COMPOSERS) == {"sent": letters}
        queries.append(len(made))
    assert queries[2:] == queries[:2]
