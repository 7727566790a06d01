from datetime import UTC, datetime, timedelta

import pytest
from django.contrib.auth.models import Group
from django.core.mail import EmailMessage
from django.db import connection

from backoffice.roles import Role
from core import clock
from core.models import Controls
from dunning import brakes
from monitoring.alert_memory import Memory, News
from notifications.models import Message
from tests.support.factories import UserFactory


def pause():
    brakes.pause("Moving servers", now=clock.now(), actor="staff:olga")


def refuse(*arguments, **options):
    raise ConnectionRefusedError("no mail today")


def test_staff_hear_once_of_trouble_and_once_of_recovery_and_the_ping_stops_between(
    watch, switch, mailoutbox
):
    assert watch() == []
    pause()
    assert watch() == ["Billing needs attention: Billing is paused"]
    assert "staff:olga: Moving servers" in mailoutbox[-1].body
    assert watch() == []
    assert watch.complaint == "Failing: paused."
    assert len(switch.pings) == 1

    Controls.objects.update(paused_at=None)
    assert watch() == ["Billing is healthy again"]
    assert (watch(), watch.complaint, len(switch.pings)) == ([], "", 3)
    assert not Message.objects.exists()


def test_administrators_are_still_written_to_when_the_database_is_down(
    watch, switch, mailoutbox, database_down
):
    for name, role, active in [
        ("ada", Role.ADMINISTRATOR, True),
        ("max", Role.MANAGER, True),
        ("old", Role.ADMINISTRATOR, False),
    ]:
        user = UserFactory(username=name, email=f"{name}@example.com", is_active=active)
        user.groups.add(Group.objects.get_or_create(name=role)[0])
    UserFactory(username="root", is_superuser=True, email="root@example.com")
    watch()

    with database_down():
        assert watch() == ["Billing needs attention: The database does not answer"]
        assert watch() == []
    assert mailoutbox[-1].to == ["ada@example.com", "ops@example.com", "root@example.com"]
    assert len(switch.pings) == 1
    assert watch() == ["Billing is healthy again"]


def test_with_its_mail_down_it_stops_pinging_shows_in_health_and_writes_later(
    watch, story, switch, client, monkeypatch
):
    story.run_to("02-02")
    with monkeypatch.context() as patch:
        patch.setattr(EmailMessage, "send", refuse)
        assert watch() == []
    assert "no mail today" in watch.complaint
    assert switch.pings == []
    assert client.get("/health").json() == {"failing": ["alerts_failing"]}

    assert watch() == ["Billing on 1 February 2027"]
    assert len(switch.pings) == 1
    assert client.get("/health").status_code == 200


def test_a_refused_ping_shows_without_its_address_and_is_tried_again(watch, switch, client):
    switch.status = 404
    assert watch() == []
    assert "404" in watch.complaint
    assert "private-check-id" not in watch.complaint
    assert client.get("/health").json() == {"failing": ["alerts_failing"]}
    switch.status = 200
    assert (watch(), watch.complaint, len(switch.pings)) == ([], "", 2)


def test_a_live_system_with_nobody_to_tell_is_not_healthy(watch, settings):
    settings.SANDBOX, settings.BILLING_ALERT_EMAILS = False, []
    watch()
    assert "set BILLING_ALERT_EMAILS" in watch.complaint


def test_a_damaged_memory_does_not_silence_it(watch, tmp_path):
    pause()
    watch()
    (tmp_path / "watchdog.json").write_text("{")
    assert "Billing needs attention: Billing is paused" in watch()


@pytest.mark.long_run
def test_the_daily_count_has_its_zeros_and_covers_days_that_were_missed(watch, story, mailoutbox):
    assert mailoutbox[-1].body.count(": 0\n") == 6
    story.subscriber("card", paid_until="02-02", card=["ok"])
    story.subscriber("card", paid_until="02-02", card=["insufficient_funds"], policy="three-strikes")
    story.run_to("02-05 08:59")
    assert watch() == []
    story.run_to("02-05 09:00")
    assert watch() == ["Billing on 1 February 2027 – 4 February 2027"]
    assert mailoutbox[-1].body.splitlines()[:6] == [
        "Invoices issued: 2",
        "Card charges paid: 1",
        "Card charges declined: 3",
        "Overdue notices sent: 1",
        "Final warnings sent: 1",
        "Suspensions: 1",
    ]
    assert watch() == []


def test_wrong_books_are_found_within_a_day_and_stay_failing(watch, story, boss):
    story.subscriber("link", paid_until=None)
    with connection.cursor() as cursor:
        cursor.execute("UPDATE invoices_counter SET last = last + 1")
    story.run_to("02-02 08:00")
    assert watch() == ["Billing needs attention: The books do not add up"]
    assert (watch(), watch.complaint) == ([], "Failing: number_gaps.")
    assert "The books do not add up" in boss.read("/admin/status/")


def told_over(rounds):
    """The news of rounds five minutes apart, by the minute at which each went out."""
    memory, told = Memory(), {}
    for number, failing in enumerate(rounds):
        now = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(minutes=5 * number)
        if news := memory.observe(failing, now):
            memory.note_told(news, failing, now)
            told[5 * number] = news
    return told


def test_lasting_trouble_is_repeated_every_six_hours_and_new_trouble_is_told_at_once():
    assert told_over([{"a"}] * 100 + [{"a", "b"}, {"a"}, {"a", "b"}]) == {
        0: News.TROUBLE,
        360: News.REMINDER,
        500: News.TROUBLE,
    }


def test_a_check_that_flaps_all_day_makes_few_letters_and_the_last_word_is_true():
    told = told_over([{"a"}, set()] * 144)
    assert len(told) == 10
    assert list(told.values())[-1] is News.REMINDER
    assert list(told_over([{"a"}, set()] * 10 + [set()] * 72).values())[-1] is News.RECOVERY
