"""The seller's own words in letters."""

import smtplib

import pytest
from django.core.mail import EmailMultiAlternatives
from django.urls import reverse

from billing.forecasts import samples
from notifications import wording
from notifications.models import Wording
from tests.story import everything_stored


def url(kind="final_warning", language="en"):
    return reverse("admin:reword", args=[kind, language])


def warned(story, **customer):
    story.jump_to("03-01")
    person = story.subscriber("link", policy="three-strikes", **customer)
    story.run_to("03-02")
    assert person.messages[-1].kind == "final_warning"
    return person


def test_a_reworded_letter_keeps_the_amount_the_day_and_the_link(story, boss, mailoutbox):
    texts = {
        "subject": "{customer}, last call\r\nBcc: nobody",
        "opening": "We <b>miss</b> you & all.",
        "main": "You owe {amount}.",
        "closing": "Yours, {seller}",
    }
    assert boss.post(url(), {**texts, "save": ""}).status_code == 302
    anna = warned(story, name="<i>Anna</i> {amount}\nCc: x")
    email = mailoutbox[-1]
    html = email.alternatives[0][0]
    assert email.subject == "<i>Anna</i> {amount} Cc: x, last call Bcc: nobody"
    assert not {"Bcc", "Cc"} & set(email.message())
    for body in (email.body, html):
        for kept in (
            "You owe",
            "1,000.00",
            "will close on 3 March 2027",
            anna.invoices[0].pay_url,
            "Yours, ООО",
        ):
            assert kept in body
        assert "is still to pay" not in body
    assert "We &lt;b&gt;miss&lt;/b&gt; you &amp; all." in html
    assert "<i>" not in html
    assert "We <b>miss</b> you & all." in email.body
    assert "is still to pay" in mailoutbox[-2].body, "other kinds keep their words"


def test_wording_belongs_to_one_language_and_can_be_taken_back(story, boss):
    boss.post(url(), {"subject": "Last call", "save": ""})
    assert warned(story, language="ru").messages[-1].subject.startswith("Последнее")
    assert "Your own" in boss.read(reverse("admin:wording"))
    boss.post(url(), {"subject": " ", "save": ""})
    assert not Wording.objects.exists()


@pytest.mark.parametrize(
    ("part", "typed", "reason"),
    [
        ("opening", "Dear {name}", "no placeholder {name}"),
        ("opening", "{{ customer }}", "Braces are only"),
        ("opening", "{% now 'Y' %}", "Braces are only"),
        ("opening", "{customer.email}", "Braces are only"),
        ("main", "Please pay.", "must include {amount}"),
        ("closing", "Pay at example.com", "one link"),
        ("closing", "Pay at help@example.com/pay", "“help@example.com/pay” looks like a web address"),
        ("subject", "Pay \u202enow", "invisible"),
        ("subject", "x" * 151, "at most 150"),
    ],
)
def test_unsafe_wording_is_refused(boss, part, typed, reason):
    form = boss.post(url(), {part: typed, "save": ""}).context["form"]
    assert reason in form.errors[part][0]
    assert form[part].value() == typed
    assert not Wording.objects.exists()


def test_an_email_address_is_plain_text(boss):
    boss.post(
        url(), {"closing": "Questions? Write to buh.help@example.com (or счета@пример.рф).", "save": ""}
    )
    assert "buh.help@example.com" in Wording.objects.get().closing


def test_the_suspension_notice_must_name_its_day(boss):
    assert "must include {closing_day}" in boss.post(url("suspended"), {"main": "Closed.", "save": ""}).text


@pytest.mark.parametrize("kind", samples.PLACEHOLDERS)
def test_every_letter_fills_the_placeholders_that_it_offers(story, boss, kind):
    before, offered = everything_stored(), samples.PLACEHOLDERS[kind]
    every = " ".join(f"{{{name}}}" for name in offered.allowed)
    html = (
        boss.post(url(kind, "ru"), {"opening": f"Начало {every}", "main": f"Суть {every}"})
        .context["sample"]
        .html
    )
    assert "Начало" in html
    assert ("Суть" in html) == bool(offered.required)
    assert "{" not in html
    assert everything_stored() == before


def test_a_warning_over_limits_can_be_reworded_too(story, boss):
    boss.post(url(), {"main": "{invoice}: {amount} since {due_date}, until {closing_day}", "save": ""})
    firm = story.subscriber("postpaid", paid_until="02-01")
    story.run_to("04-14")
    [warning] = [message for message in firm.messages if message.kind == "final_warning"]
    assert "2,000.00 since 11 March 2027, until " in warning.text


def test_wording_that_the_mail_server_refuses_does_not_hold_up_a_warning(story, boss, monkeypatch):
    boss.post(url(), {"subject": "Free money", "save": ""})
    send = EmailMultiAlternatives.send

    def filter_spam(email):
        if email.subject == "Free money":
            raise smtplib.SMTPDataError(554, b"spam")
        return send(email)

    monkeypatch.setattr(EmailMultiAlternatives, "send", filter_spam)
    assert warned(story).messages[-1].subject.startswith("Final notice")
    assert "Could not be used" in boss.read(reverse("admin:wording"))
    assert "job_failing" in boss.get("/health").json()["failing"]
    boss.post(url(), {"subject": "Last call", "save": ""})
    assert wording.failures() == {}


@pytest.mark.parametrize("role", ["read-only", "manager", "accountant"])
def test_others_may_look_but_not_reword(staff, role):
    person = staff(role)
    assert "<textarea" not in person.read(url())
    assert person.post(url(), {"subject": "Mine", "save": ""}).status_code == 403
    assert person.get(url("portal_link")).status_code == 404
    assert not Wording.objects.exists()
