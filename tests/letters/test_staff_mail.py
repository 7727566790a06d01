"""Alerts, digests and dispute reminders, as a real mail server receives them."""

import re

import pytest
from django.core.management import CommandError, call_command

from customers.models import Customer, StaffTask
from tests.support import b2b
from tests.support.factories import UserFactory
from tests.support.refunds import enter_dispute

OWNER, GONE = "owner@example.com", "gone@example.com"
NO_SUCH_USER = "550 5.1.1 No such user"


@pytest.fixture
def watch(story, smtp, settings, tmp_path):
    settings.BILLING_HOME, settings.LANGUAGE_CODE = tmp_path, "en"
    settings.BILLING_ALERT_EMAILS, settings.BILLING_PING_URL = [OWNER], ""
    return lambda: call_command("watch_billing", "--once")


def tasks():
    return [str(task) for task in StaffTask.objects.filter(closed_at=None, customer=None)]


def disputed_payment(story):
    payer = story.subscriber("card", card=["ok"], email="anna@пример.рф")
    story.jump_to("03-01")
    story.tick()
    enter_dispute(payer, "03-15")
    story.tick()


def test_every_kind_of_mail_has_valid_headers_with_international_domains(story, smtp, settings, watch):
    settings.DEFAULT_FROM_EMAIL = "ООО «Пример» <billing@пример.рф>"
    owner = UserFactory(username="owner", role="manager", is_superuser=True, email="owner@пример.рф")
    disputed_payment(story)
    Customer.objects.update(manager=owner)
    story.jump_to("03-02")
    story.tick()
    watch()
    subjects = " ".join(email["Subject"] for email in smtp.inbox)
    assert all(kind in subjects for kind in ("Payment", "Dispute over", "Your desk", "Billing on")), subjects
    for email in smtp.inbox:
        raw = dict(email.raw_items())
        assert re.fullmatch(r"<[\w-]+@xn--e1afmkfd\.xn--p1ai>", raw["Message-ID"].strip())
        assert raw["From"].endswith("<billing@xn--e1afmkfd.xn--p1ai>")
        assert "@xn--e1afmkfd.xn--p1ai" in raw["To"]
    assert len({email["Message-ID"] for email in smtp.inbox}) == len(smtp.inbox)


def test_an_alert_that_misses_one_colleague_makes_a_task_and_is_not_repeated(
    story, smtp, settings, watch, health
):
    settings.BILLING_ALERT_EMAILS = [OWNER, GONE]
    smtp.refusals[GONE] = NO_SUCH_USER
    story.tick()
    watch()
    watch()
    assert ([GONE in task for task in tasks()], len(smtp.got(OWNER)), health()) == ([True], 1, [])
    smtp.refusals.clear()
    story.run_to("02-02")
    watch()
    assert tasks() == []


def test_an_alert_that_reaches_nobody_fails_health(story, smtp, watch, health):
    smtp.refusal = NO_SUCH_USER
    story.tick()
    with pytest.raises(CommandError, match="No such user"):
        watch()
    assert health() == ["alerts_failing"]


def test_a_dispute_reminder_that_misses_one_colleague_makes_a_task(story, smtp):
    UserFactory(username="owner", is_superuser=True, email=OWNER)
    UserFactory(username="gone", role="accountant", email=GONE)
    smtp.refusals[GONE] = NO_SUCH_USER
    disputed_payment(story)
    assert ([GONE in task for task in tasks()], len(smtp.got(OWNER))) == ([True], 1)


def test_a_managers_dead_mailbox_makes_a_task_and_leaves_health_alone(story, smtp, health):
    b2b.company(story, manager=UserFactory(username="gone", role="manager", email=GONE))
    smtp.refusals[GONE] = NO_SUCH_USER
    for when in ("02-19", "03-02", "03-05"):
        story.jump_to(when)
        story.tick()
    assert ([GONE in task for task in tasks()], health()) == ([True], [])
