"""Who got a letter, as a real mail server tells it, and what follows for those who did not."""

import importlib

import pytest
from django.db import connection

from backfills.personal_data import anonymising
from backoffice import display
from billing import cancellation
from billing.engine import tick
from core import clock
from notifications import portal_link
from notifications.models import Message
from tests.story import day, everything_stored
from tests.support import b2b

MAIN, SECOND, NEW = "c1@example.com", "accounts@example.com", "new@example.com"
NO_SUCH_USER, LATER = "550 5.1.1 No such user", "450 4.2.0 Try again later"


def tick_at(story, *moments):
    for when in moments:
        story.jump_to(when)
        story.tick()


def write_to(customer):
    with customer.acting() as account:
        portal_link.request(account)


def tick_while_mail_works(story, bystander, *moments):
    for when in moments:
        story.jump_to(when)
        write_to(bystander)
        story.tick()
        tick_at(story, f"{when} 12:40")


def change_email(customer, address):
    with customer.acting() as account:
        account.customer.email = address


def timeline(api, customer):
    entries = api.items(f"/customers/{customer.external_id}/timeline")
    return [(entry["kind"], entry["reason"]) for entry in entries if not entry["planned"]]


@pytest.mark.parametrize(
    "reply", ["550 5.1.0 Sender address rejected", "550 5.4.5 Daily user sending limit exceeded"]
)
def test_our_own_trouble_warns_nobody_and_fails_health(story, smtp, health, reply):
    anna = story.subscriber("link")
    smtp.refusal = reply
    tick_at(story, "03-01", "03-06", "03-08", "03-09")
    assert (anna.status, anna.tasks, health()) == ("past_due", [], ["letters_stuck"])
    story.jump_to("03-09 23:00")
    tick.run()
    assert health() == ["letters_stuck"]
    smtp.refusal = None
    tick_at(story, "03-10")
    assert "12 March 2027" in smtp.got(MAIN)[-1]["Subject"]
    assert health() == []


def test_a_refusal_is_the_recipients_only_when_the_reply_says_so(story, smtp):
    theirs = [f"550 {code} No" for code in ("5.1.1", "5.1.2", "5.1.3", "5.1.6", "5.1.10", "5.2.1")]
    theirs += ["553 Sorry, no mailbox here (#5.1.1)", "550 5.1.1 <sender@example.com>: not in relay table"]
    ours = [
        "550 No",
        "550 5.1.8 No",
        "550 5.1.11 No",
        "552 5.2.2 Full",
        "450 4.1.1 No",
        "550 Host 5.1.1.7 is bad",
    ]
    ours += ["550 5.1.1 <billing@example.com>: Sender address rejected: unknown"]
    for reply in (*theirs, *ours):
        customer = story.customer()
        smtp.refusals[customer.customer.email] = reply
        write_to(customer)
    story.tick()
    statuses = Message.objects.order_by("pk").values_list("status", flat=True)
    assert dict(zip((*theirs, *ours), statuses, strict=True)) == {
        **dict.fromkeys(theirs, "rejected"),
        **dict.fromkeys(ours, "queued"),
    }


@pytest.mark.parametrize("when", ["refusals", "late_refusals"])
def test_each_recipient_has_its_own_result(story, smtp, api, boss, health, when):
    anna = story.subscriber("link", extra_emails=[SECOND])
    getattr(smtp, when)[MAIN] = NO_SUCH_USER
    tick_at(story, "03-01", "03-01 13:00")
    assert [letter["recipients"] for letter in api.items("/customers/c1/messages")] == [SECOND]
    assert (len(smtp.got(SECOND)), anna.tasks, health()) == (1, ["letter.rejected"], [])
    told = dict(timeline(api, anna))
    assert (MAIN in told["letter.rejected"], SECOND in told["letter.taken"]) == (True, True)
    page = boss.read(display.url_of(anna.messages[0]))
    assert all(
        text in page for text in ("Sent, but not to everyone", "Address rejected", NO_SUCH_USER, SECOND)
    )


def test_the_sandbox_too_sees_each_recipients_result(story, smtp, settings):
    settings.SANDBOX_EMAIL_BACKEND, settings.EMAIL_BACKEND = (
        settings.EMAIL_BACKEND,
        "sandbox.mail.KeepDemoLetters",
    )
    anna = story.subscriber("link", extra_emails=["a@пример.рф"])
    smtp.refusals["a@xn--e1afmkfd.xn--p1ai"] = NO_SUCH_USER
    tick_at(story, "03-01")
    assert (anna.messages[0].recipients, anna.tasks) == (MAIN, ["letter.rejected"])


def test_a_retry_goes_only_to_whoever_lacks_the_letter(story, smtp, health):
    anna = story.subscriber("link", extra_emails=[SECOND, MAIN.upper()])
    smtp.refusals[SECOND] = LATER
    tick_at(story, "03-01", "03-01 13:00")
    assert health() == ["letters_stuck"]
    smtp.refusals.clear()
    tick_at(story, "03-01 14:00", "03-01 15:00")
    assert smtp.envelopes == [[MAIN], [SECOND]]
    assert (anna.letters, anna.messages[0].recipients) == (["03-01 overdue"], f"{MAIN}, {SECOND}")
    assert (anna.tasks, health()) == ([], [])


def test_a_server_that_hangs_up_between_recipients_has_sent_to_neither(story, smtp):
    anna = story.subscriber("link", extra_emails=[SECOND])
    smtp.refusals[SECOND] = "421 4.3.2 Shutting down"
    tick_at(story, "03-01")
    assert (anna.letters, smtp.inbox) == ([], [])


def test_a_retry_does_not_threaten_someone_who_has_paid_meanwhile(story, smtp, api):
    anna = story.subscriber("link", extra_emails=[SECOND])
    smtp.refusals[SECOND] = LATER
    tick_at(story, "03-01")
    anna.pay()
    smtp.refusals.clear()
    tick_at(story, "03-01 13:00")
    assert [(letter.kind, letter.recipients) for letter in anna.messages] == [
        ("overdue", MAIN),
        ("receipt", f"{MAIN}, {SECOND}"),
    ]
    assert len(smtp.got(SECOND)) == 1
    assert SECOND in dict(timeline(api, anna))["letter.dropped"]


def test_a_late_copy_of_a_warning_is_honoured_for_the_day_that_it_names(story, smtp):
    firm = b2b.company(story, "postpaid", paid_until="02-01", extra_emails=[SECOND], credit_limit=1)
    tick_at(story, "03-01")
    smtp.refusals[SECOND] = LATER
    tick_at(story, "03-12")
    assert firm.subscription.suspends_on == day("03-17")
    smtp.refusals.clear()
    tick_at(story, "03-14")
    assert firm.subscription.suspends_on == day("03-19")
    assert "Final notice: access closes on 19 March 2027" in [email["Subject"] for email in smtp.got(SECOND)]


def test_an_address_that_fails_for_three_days_while_mail_works_is_dead(story, smtp, health):
    anna, boris = story.subscriber("link"), story.customer()
    smtp.refusals[MAIN] = LATER
    tick_while_mail_works(story, boris, "03-01", "03-03")
    assert (anna.tasks, health()) == ([], ["letters_stuck"])
    tick_while_mail_works(story, boris, "03-04")
    assert (anna.tasks, health()) == (["letter.rejected"], [])
    tick_at(story, "03-06", "03-06 13:00", "03-08", "03-08 13:00")
    assert (anna.status, anna.tasks, health()) == ("suspended", ["letter.rejected"], [])

    smtp.refusals.clear()
    anna.pay()
    story.tick()
    assert anna.tasks == []


@pytest.mark.parametrize("reply", ["554 5.7.1 Relay access denied", "550 5.4.5 Daily limit exceeded"])
def test_a_refusal_that_names_our_side_never_makes_an_address_dead(story, smtp, health, reply):
    anna, boris = story.subscriber("link"), story.customer()
    smtp.refusals[MAIN] = reply
    tick_while_mail_works(story, boris, "03-01", "03-06", "03-09")
    assert (anna.status, anna.tasks, health()) == ("past_due", [], ["letters_stuck"])


def test_days_when_no_letter_went_out_are_not_held_against_an_address(story, smtp):
    boris, anna = story.customer(), story.customer()
    smtp.refusal = LATER
    write_to(boris)
    write_to(anna)
    tick_at(story, "02-01 12:01", "02-05")
    smtp.refusal, smtp.refusals = None, {anna.customer.email: LATER}
    tick_at(story, "02-06", "02-06 13:00")
    assert (len(smtp.inbox), anna.tasks) == (1, [])


@pytest.fixture
def unwarned(story, smtp):
    """A company that was to be suspended on 8 March, and got none of the letters."""
    firm = b2b.company(story, "link")
    smtp.refusals[MAIN] = NO_SUCH_USER
    tick_at(story, "03-01", "03-06", "03-08", "03-09")
    assert (firm.status, firm.tasks) == ("past_due", ["letter.rejected", "hold.unwarned"])
    return firm


def test_a_company_that_no_warning_reached_waits_for_staff(story, unwarned, boss):
    assert "No address took the warning" in boss.read(display.url_of(unwarned.customer))
    boss.do("approve-suspension", unwarned.subscription)
    story.tick()
    assert (unwarned.status, unwarned.tasks) == ("suspended", ["letter.rejected"])


def test_a_corrected_address_gets_the_warning_and_the_whole_gap(story, smtp, unwarned, health):
    change_email(unwarned, NEW)
    tick_at(story, "03-09 13:00", "03-10")
    assert [email["Subject"] for email in smtp.got(NEW)] == ["Final notice: access closes on 11 March 2027"]
    assert (unwarned.status, unwarned.tasks, health()) == ("past_due", [], [])
    tick_at(story, "03-11")
    assert unwarned.status == "suspended"


def test_a_company_over_its_limits_waits_for_staff_too(story, smtp):
    firm = b2b.company(story, "postpaid", credit_limit=1)
    smtp.refusals[MAIN] = NO_SUCH_USER
    tick_at(story, "04-01", "04-20", "04-30")
    assert (firm.status, firm.tasks) == ("past_due", ["letter.rejected", "hold.unwarned"])


def test_a_company_is_warned_if_any_contact_took_the_warning(story, smtp):
    firm = b2b.company(story, "link", extra_emails=[SECOND])
    smtp.refusals[MAIN] = NO_SUCH_USER
    tick_at(story, "03-01", "03-06", "03-08")
    assert (firm.status, firm.tasks) == ("suspended", ["letter.rejected"])


def test_anonymising_calls_off_a_retry(story, smtp):
    anna = story.subscriber("link", extra_emails=[SECOND])
    smtp.refusals[SECOND] = LATER
    anna.do(cancellation.cancel, at_once=True)
    story.tick()
    assert Message.objects.get().due_at
    anonymising.anonymise(anna.id, now=clock.now(), actor="test")
    assert Message.objects.get().due_at is None
    assert SECOND not in str(everything_stored())


def test_upgrading_gives_old_letters_their_results_and_sends_a_misjudged_warning_again(story, smtp):
    lost, gone = (story.subscriber("link") for _ in range(2))
    told = story.subscriber("link", extra_emails=[SECOND])
    smtp.refusals = {one.customer.email: NO_SUCH_USER for one in (lost, gone)}
    tick_at(story, "03-01", "03-06")
    for one, reply in ((lost, b"5.1.0 Sender address rejected"), (gone, b"5.1.1 No such user")):
        address = one.customer.email
        one.customer.messages.update(recipients=address, note=str({address: (550, reply)}))
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM notifications_delivery")
        cursor.execute(importlib.import_module("notifications.migrations.0002_release_0_2").PAST_DELIVERIES)
    results = told.messages[0].deliveries.order_by("pk").values_list("address", "status")
    assert list(results) == [("c3@example.com", "sent"), (SECOND, "sent")]

    del smtp.refusals[MAIN]
    tick_at(story, "03-08")
    assert (lost.status, gone.status, told.status) == ("past_due", "suspended", "suspended")
    assert lost.letters == ["03-08 final_warning"]
