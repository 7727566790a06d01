"""Each preset from first reminder to last consequence, when nobody pays."""

import pytest

from billing.access import entitlement
from tests.story import day, short


def test_a_good_card_renews_month_after_month(story):
    anna = story.subscriber("card", card=["ok"])
    story.run_to("04-02")
    assert anna.charges == ["03-01 ok", "04-01 ok"]
    assert anna.letters == ["02-26 upcoming", "03-01 receipt", "03-29 upcoming", "04-01 receipt"]
    assert [(i.number, i.status) for i in anna.invoices] == [("10001", "paid"), ("10002", "paid")]
    assert (anna.status, anna.subscription.paid_until) == ("active", day("05-01"))


@pytest.mark.long_run
def test_three_strikes_charges_three_times_warns_twice_and_falls_back_to_the_free_plan(story):
    story.thorough = True
    story.plan("free", 0, features=["read"])
    anna = story.subscriber("card", card=["insufficient_funds"], policy="three-strikes")
    story.run_to("03-03 09:59")
    assert (anna.status, anna.subscription.access) == ("past_due", "full")
    assert anna.subscription.grace_ends_on == day("03-03")

    story.run_to("03-20")
    assert anna.charges == [f"03-0{n} insufficient_funds" for n in (1, 2, 3)]
    assert anna.letters == ["02-26 upcoming", "03-01 overdue", "03-02 final_warning", "03-03 suspended"]
    assert all("3 March 2027" in message.text for message in anna.messages[1:])
    assert (anna.status, anna.subscription.status_reason) == ("suspended", "dunning")
    held = entitlement(anna.external_id)
    assert (held.access, held.effective_plan, held.features) == ("none", "free", ["read"])


def test_three_strikes_keeps_the_same_calendar_with_no_card(story):
    anna = story.subscriber("card", policy="three-strikes")
    story.run_to("03-20")
    assert anna.letters == ["02-26 upcoming", "03-01 overdue", "03-02 final_warning", "03-03 suspended"]
    assert all(anna.invoices[0].pay_url in message.text for message in anna.messages[1:])


def test_consumer_retries_daily_for_a_week_and_cancels_sixty_days_after_suspending(story):
    anna = story.subscriber("card", card=["insufficient_funds"])
    story.run_to("06-01")
    assert anna.charges == [f"03-0{n} insufficient_funds" for n in range(1, 8)]
    assert anna.letters == [
        "02-26 upcoming",
        "03-01 overdue",
        "03-04 overdue",
        "03-06 final_warning",
        "03-08 suspended",
        "04-30 retention_warning",
        "05-07 cancelled",
    ]
    assert (anna.status, anna.subscription.status_reason) == ("cancelled", "retention")
    assert [invoice.status for invoice in anna.invoices] == ["void"]
    assert "is void" in anna.messages[-1].text
    assert anna.customer.events.filter(type="subscription.data_may_be_deleted").count() == 1


def test_a_link_customer_is_invoiced_with_the_reminder(story):
    story.thorough = True
    anna = story.subscriber("link")
    story.run_to("03-08")
    (invoice,) = anna.invoices
    assert (invoice.issue_date, invoice.due_date) == (day("02-26"), day("03-01"))
    assert anna.letters == [
        "02-26 upcoming",
        "03-01 overdue",
        "03-04 overdue",
        "03-06 final_warning",
        "03-08 suspended",
    ]


def test_business_is_due_and_suspended_on_working_days_only(story):
    story.thorough = True
    # 1 May is a holiday and a Saturday, and Monday the 3rd is off in its place.
    firm = story.subscriber("transfer", paid_until="05-01", kind="company")
    story.run_to("05-20")
    assert firm.invoices[0].due_date == day("05-04")
    assert firm.letters == [
        "04-21 invoice",
        "04-29 upcoming",
        "05-01 upcoming",
        "05-03 upcoming",
        "05-05 overdue",
        "05-08 overdue",
        "05-12 final_warning",
        "05-14 suspended",
    ]
    assert "40702810200000000001" in firm.messages[0].text


def test_a_suspension_that_falls_on_a_weekend_waits_for_monday_and_the_letters_say_so(story):
    firm = story.subscriber("transfer", paid_until="03-03", kind="company")
    story.run_to("03-20")
    assert firm.letters[-4:] == ["03-04 overdue", "03-07 overdue", "03-11 final_warning", "03-15 suspended"]
    assert all("15 March 2027" in message.text for message in firm.messages[-4:])


@pytest.mark.long_run
def test_a_government_customer_gets_thirty_days(story):
    story.thorough = True
    ministry = story.subscriber("transfer", kind="government")
    story.run_to("04-05")
    assert ministry.letters[4:] == [
        "03-02 overdue",
        "03-11 overdue",
        "03-21 overdue",
        "03-28 final_warning",
        "03-31 suspended",
    ]
    assert len(ministry.invoices) == 1


@pytest.mark.long_run
def test_postpaid_is_threatened_only_once_a_second_invoice_is_overdue(story):
    firm = story.subscriber("postpaid", kind="company")
    story.run_to("05-11")
    assert [(short(i.issue_date), short(i.due_date)) for i in firm.invoices] == [
        ("04-01", "04-12"),
        ("05-01", "05-11"),
    ]
    assert (firm.status, firm.subscription.access, firm.subscription.grace_ends_on) == (
        "past_due",
        "full",
        None,
    )
    assert not any("access" in message.text for message in firm.messages)

    story.thorough = True
    story.run_to("05-17")
    assert "05-12 final_warning" in firm.letters
    assert firm.status == "suspended"
    last = firm.invoices[-1]
    assert (last.period_start, last.period_end, last.total) == (day("05-01"), day("05-17"), 51613)
