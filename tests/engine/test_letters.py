"""Letters as a mail server receives them."""

import re
from io import StringIO

import pytest
from django.core.management import call_command

from subscriptions.models import Plan


@pytest.mark.parametrize(
    ("language", "closes", "amount"),
    [("ru", "8 марта 2027", "1\xa0000,00\xa0₽"), ("en", "8 March 2027", "1,000.00")],
)
def test_an_overdue_notice_has_the_amount_the_day_and_one_link_in_text_and_html(
    story, smtp, language, closes, amount
):
    anna = story.subscriber("link", language=language, extra_emails=["accounts@example.com"])
    story.jump_to("03-01")
    story.tick()
    (email,) = smtp.inbox
    assert email["To"] == "c1@example.com, accounts@example.com"
    for part in ("plain", "html"):
        body = email.get_body([part]).get_content()
        assert closes in body
        assert amount in body
        (link,) = re.findall(r"https?://[^\s\"]+", body)
        assert link.startswith(f"{anna.invoices[0].pay_url}?key=")
    assert bool(re.search("[а-я]", email["Subject"])) == (language == "ru")


def test_hostile_names_stay_text(story, smtp):
    Plan.objects.filter(code="pro").update(name="Pro\r\nBcc: evil@example.com")
    story.subscriber("card", paid_until="02-03", name="<script>alert(1)</script> %(x)s")
    story.tick()
    (email,) = smtp.inbox
    assert email["Bcc"] is None
    assert "<script>" not in email.get_body(["html"]).get_content()
    assert "<script>alert(1)</script> %(x)s" in email.get_body(["plain"]).get_content()


def test_run_billing_prints_what_it_did_and_can_leave_letters_queued(story, smtp):
    story.subscriber("card", card=["ok"], paid_until="02-01")

    def run_billing(*flags):
        call_command("run_billing", *flags, stdout=(printed := StringIO()))
        return " ".join(printed.getvalue().split())

    assert "1 attempt succeeded" in run_billing("--no-messages")
    assert smtp.inbox == []
    assert "1 letter sent" in run_billing()
    assert (run_billing(), len(smtp.inbox)) == ("Nothing is due.", 1)
