"""`notice.sent`: what the product may repeat in its own channels."""

import pytest

from backfills.personal_data import anonymising
from billing import cancellation
from core import clock
from notifications import email_change, notices, portal_link
from notifications.models import Event
from tests.support.variants import long_except


def told(api):
    return [event["data"] for event in api.items("/events") if event["type"] == "notice.sent"]


def tick_on(story, *days):
    for day in days:
        story.jump_to(day)
        story.tick()


@pytest.mark.parametrize("language", long_except(["ru", "en"], "ru"))
def test_each_letter_of_a_chase_is_told_once_briefly_and_with_no_key(api, story, mailoutbox, language):
    story.plan("long", 1000, name="Zinaida's own " + "very " * 36)
    anna = story.subscriber("card", card=["insufficient_funds"], plan="long", language=language)
    api.get("/customers/c1/timeline")
    assert told(api) == []
    story.run_to("03-08")

    found, pay_url = told(api), anna.invoices[0].pay_url
    assert [one["kind"] for one in found] == [message.kind for message in anna.messages]
    assert {one["kind"]: (one["url"], one["access_closes_on"]) for one in found} == {
        "upcoming": (None, None),
        "overdue": (pay_url, "2027-03-08"),
        "final_warning": (pay_url, "2027-03-08"),
        "suspended": (pay_url, None),
    }
    for notice, letter in zip(found, mailoutbox, strict=True):
        assert (notice["delivered"], notice["subject"][:100]) == (True, letter.subject[:100])
        assert 0 < len(notice["text"]) <= notices.LONGEST_TEXT
        if notice["access_closes_on"]:
            assert {"ru": "8 марта", "en": "8 March"}[language] in notice["text"]
            assert "000" in notice["text"]

    with anna.acting() as account:
        portal_link.request(account)
        email_change.ask(account, "zinaida@example.com")
    story.tick()
    assert [one["kind"] for one in told(api)[len(found) :]] == ["email_change_asked"]
    stored = str(list(Event.objects.values_list("data")))
    assert ("/portal/" in stored, "key=" in stored) == (False, False)

    anna.do(cancellation.cancel)
    story.tick()
    anonymising.anonymise(anna.id, now=clock.now(), actor="test")
    erased = told(api)
    assert {(one["subject"], one["text"]) for one in erased} == {("—", "—")}
    assert [one["kind"] for one in erased[: len(found)]] == [one["kind"] for one in found]
    assert pay_url not in str(erased)


def test_a_warning_that_no_address_took_is_told_and_not_again_when_it_is_resent(api, story, smtp):
    anna = story.subscriber("link", paid_until="02-02")
    smtp.refusal = "450 4.2.0 Try again later"
    tick_on(story, "02-02")
    assert told(api) == []
    smtp.refusal = "550 5.1.1 No such user"
    tick_on(story, "02-02 13:00")
    (notice,) = told(api)
    assert (notice["kind"], notice["delivered"], notice["access_closes_on"]) == (
        "overdue",
        False,
        "2027-02-09",
    )

    smtp.refusal = None
    api.call("PATCH", "/customers/c1", {"email": "new@example.com"})
    story.tick()
    assert (anna.letters, told(api)) == (["02-02 overdue"], [notice])


def test_a_letter_about_several_debts_is_one_notice_of_the_most_urgent_and_the_total(api, story):
    anna = story.subscriber("link", paid_until="02-02")
    anna.subscribe("start", "link", paid_until="02-02", policy="three-strikes")
    tick_on(story, "02-02")
    (notice,) = told(api)
    assert notice["access_closes_on"] == "2027-02-04"
    assert notice["text"].endswith(
        "RUB\u00a0500.00 is still to pay. If it is not paid, access will close on 4 February 2027. "
        "In all, you owe RUB\u00a01,500.00."
    )
    assert notice["url"] == anna.invoices[1].pay_url
