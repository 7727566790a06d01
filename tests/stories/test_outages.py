"""Our scheduler, the mail server or the gateway stops; the customer must not pay for it."""

import pytest

from billing import signup
from billing.engine import step, tick
from core import clock
from core.models import Controls
from customers.models import StaffTask
from dunning import brakes
from notifications.models import Message
from sandbox.models import TestCard
from subscriptions.models import Plan
from tests.story import day


def test_a_missed_renewal_is_billed_once_and_its_period_does_not_move(story):
    anna = story.subscriber("card", card=["ok"], paid_until="06-10")
    story.run_to("06-08")
    story.jump_to("06-13")
    story.tick()
    (invoice,) = anna.invoices
    assert (invoice.period_start, invoice.period_end, invoice.due_date) == (
        day("06-10"),
        day("07-10"),
        day("06-13"),
    )


def test_a_late_transfer_invoice_allows_five_working_days(story):
    firm = story.subscriber("transfer")
    story.jump_to("03-03")
    story.tick()
    assert (firm.invoices[0].due_date, firm.status, firm.letters) == (
        day("03-11"),
        "active",
        ["03-03 invoice"],
    )


def test_a_late_final_warning_moves_the_suspension_and_missed_charges_collapse(story):
    anna = story.subscriber("card", card=["insufficient_funds"])
    story.run_to("03-04")
    story.jump_to("03-10")
    story.run_to("03-15")
    assert anna.letters[3:] == ["03-10 final_warning", "03-12 suspended"]
    assert "12 March 2027" in anna.messages[3].subject
    assert anna.charges[4:] == ["03-10 insufficient_funds"]


@pytest.mark.parametrize("hour", ["03:00", "23:00"])
def test_an_outage_that_ends_at_night_waits_for_the_morning(story, hour):
    anna = story.subscriber("card", card=["insufficient_funds"])
    story.run_to("03-01")
    story.jump_to(f"03-04 {hour}")
    story.tick()
    assert (len(anna.charges), len(anna.letters)) == (1, 2)


def test_a_warning_queued_before_payment_is_dropped_and_the_timeline_says_why(story):
    anna = story.subscriber("link")
    story.run_to("03-05")
    story.jump_to("03-06 10:00")
    tick.run(messages=False)
    anna.pay()
    story.run_to("03-06 10:05")
    assert anna.letters[-2:] == ["03-04 overdue", "03-06 receipt"]
    assert anna.customer.timelineentrys.get(kind="letter.skipped").data == {
        "letter": "final_warning",
        "why": "settled",
    }


def test_nobody_is_suspended_while_the_mail_server_is_down(story, smtp):
    anna = story.subscriber("link")
    story.run_to("02-28")
    smtp.refusal = "451 4.3.0 Try again later"
    for when in ("03-01", "03-04", "03-06", "03-09"):
        story.jump_to(when)
        story.tick()
    assert anna.status == "past_due"
    smtp.refusal = None
    story.run_to("03-12")
    assert anna.letters[1:] == ["03-09 final_warning", "03-11 suspended"]
    assert "11 March 2027" in smtp.inbox[-1].get_body(["plain"]).get_content()


def test_an_address_rejected_for_good_counts_as_warned_and_makes_a_task(story, smtp):
    smtp.refusal = "550 5.1.1 No such user"
    anna = story.subscriber("link", policy="three-strikes")
    story.run_to("03-03")
    assert (anna.status, anna.letters, anna.tasks) == ("suspended", [], ["letter.rejected"])


def test_a_mail_server_that_will_not_relay_for_us_warns_nobody(story, smtp):
    smtp.refusal = "550 5.7.1 Relaying denied"
    anna = story.subscriber("link")
    story.run_to("02-26 10:00")
    message = Message.objects.get()
    assert (message.status, message.failures, anna.tasks) == ("queued", 1, [])


def test_a_gateway_outage_uses_no_attempt_and_shifts_the_calendar(story):
    anna = story.subscriber("card", card=["gateway_down"], policy="three-strikes")
    story.run_to("03-01 23:59")
    assert anna.status == "active"
    story.run_to("03-03 09:00")
    assert (anna.status, anna.letters) == ("past_due", ["02-26 upcoming"])
    assert StaffTask.objects.get(closed_at=None).kind == "gateway.trouble"

    TestCard.objects.update(outcomes=["insufficient_funds"])
    story.run_to("03-10")
    assert anna.charges == [f"03-0{n} insufficient_funds" for n in (3, 4, 5)]
    assert anna.letters[1:] == ["03-03 overdue", "03-04 final_warning", "03-05 suspended"]
    assert not StaffTask.objects.filter(closed_at=None).exists()


def test_one_customers_error_parks_them_and_the_others_are_charged_once(story, monkeypatch):
    first, broken, last = (story.subscriber("card", card=["ok"]) for _ in range(3))
    story.run_to("02-28")
    real_step = step.step

    def fail_for_one(account):
        real_step(account)
        if account.customer.id == broken.id:
            raise RuntimeError("bad record")

    story.expects_parking = True
    with monkeypatch.context() as patch:
        patch.setattr(step, "step", fail_for_one)
        story.run_to("03-01 10:10")
    assert (first.charges, broken.charges, last.charges) == (["03-01 ok"], [], ["03-01 ok"])
    assert "bad record" in broken.customer.parked_error
    story.run_to("03-01 11:00")
    assert (broken.charges, broken.customer.parked_count) == (["03-01 ok"], 0)
    assert [subscriber.invoices[0].number for subscriber in (first, last, broken)] == [
        "10001",
        "10002",
        "10003",
    ]


def test_the_pause_switch_stops_everything_but_booking_money(story):
    anna, boris = story.subscriber("link"), story.subscriber("card", card=["ok"], paid_until="03-02")
    story.run_to("03-01")
    brakes.pause("migration", now=clock.now(), actor="test")
    story.run_to("03-20")
    assert (anna.status, len(anna.letters), boris.invoices) == ("past_due", 2, [])
    anna.pay()
    assert anna.status == "active"
    brakes.resume()
    story.tick()
    assert (boris.charges, Controls.load().paused) == (["03-20 ok"], False)


def test_a_day_with_too_many_suspensions_waits_for_staff(story, settings):
    settings.BILLING_BRAKE_COUNT, settings.BILLING_BATCH_SIZE = 2, 2
    debtors = [story.subscriber("link", policy="three-strikes") for _ in range(3)]
    story.run_to("03-04")
    assert {debtor.status for debtor in debtors} == {"past_due"}
    assert StaffTask.objects.get().data == {"count": 3, "live": 3}
    brakes.allow_suspensions(now=clock.now(), actor="test")
    story.tick()
    assert {debtor.letters[-1] for debtor in debtors} == {"03-04 suspended"}
    assert "4 March 2027" in debtors[0].messages[-1].text


def test_suspensions_within_a_tenth_of_subscriptions_need_nobody(story, settings):
    settings.BILLING_BRAKE_COUNT = 0
    debtor = story.subscriber("link", policy="three-strikes")
    for _ in range(9):
        story.subscriber("link", paid_until="06-01")
    story.run_to("03-03")
    assert debtor.status == "suspended"


@pytest.mark.parametrize(
    ("choice", "starts"), [(brakes.bill_missed, ["03-01", "04-01", "05-01"]), (brakes.skip_missed, ["05-01"])]
)
def test_a_renewal_over_a_period_late_waits_for_staff_to_bill_or_skip(story, choice, starts):
    anna = story.subscriber("card", card=["ok"])
    story.jump_to("05-10")
    story.run_to("05-11")
    assert (anna.invoices, anna.tasks) == ([], ["brake.late_renewal"])
    anna.do(choice)
    story.run_to("05-15")
    [invoice] = anna.invoices
    assert [line.service_start for line in invoice.lines.order_by("pk")] == [day(start) for start in starts]
    assert (anna.subscription.paid_until, anna.tasks) == (day("06-01"), [])


def test_an_imported_subscription_is_not_billed_until_released(story):
    anna = story.customer()
    with anna.acting() as account:
        plan = Plan.objects.get(code="pro")
        signup.adopt(account, plan, collection="link", paid_until=day("02-02"), awaiting_release=True)
    story.run_to("02-05")
    assert (anna.invoices, anna.letters) == ([], [])
    assert brakes.release_imported(None, now=clock.now(), actor="test") == 1
    story.tick()
    assert anna.invoices[0].due_date == day("02-05")
