import pytest
from django.core.mail import EmailMessage
from django.test import override_settings

from billing.engine import chores
from core.models import Heartbeat

CHORE = "digest"


@pytest.fixture
def digests(story, settings, mailoutbox):
    """Runs the chore at a moment, and returns what it sent."""
    settings.LANGUAGE_CODE = "en"
    # Only the runs below send it, and not the ticks that make the debts.
    every_chore = settings.BILLING_CHORES
    settings.BILLING_CHORES = {name: path for name, path in settings.BILLING_CHORES.items() if name != CHORE}

    def at(when):
        story.jump_to(when)
        mailoutbox.clear()
        with override_settings(BILLING_CHORES=every_chore):
            chores.run(CHORE)
        return list(mailoutbox)

    return at


def test_a_manager_gets_one_digest_each_working_morning(digests, late_company, let_invoices_fall_due):
    late_company("ООО «Ёлочка»")
    assert digests("02-02") == []
    let_invoices_fall_due()
    assert digests("03-06") == digests("03-09 08:59") == []
    [letter] = digests("03-09 09:00")
    assert letter.to == ["manager@example.com"]
    assert all(text in letter.body for text in ("Ёлочка", "1,000.00", "Days late: 8", "11 March 2027"))
    assert digests("03-09 15:00") == []
    assert len(digests("03-10")) == 1


def test_a_failed_digest_stays_an_error_until_it_is_sent(
    digests, late_company, let_invoices_fall_due, monkeypatch
):
    def refuse(email):
        raise ConnectionRefusedError("The mail server is down")

    late_company("Late")
    let_invoices_fall_due()
    with monkeypatch.context() as patch:
        patch.setattr(EmailMessage, "send", refuse)
        for when in ("03-05 12:01", "03-05 12:02", "03-06"):
            assert digests(when) == []
            assert "The mail server is down" in Heartbeat.objects.get(name=CHORE).error
    assert len(digests("03-07")) == 1
    assert Heartbeat.objects.get(name=CHORE).error == ""
