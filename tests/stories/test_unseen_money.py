"""Nothing ends, and no card is charged, while a payment may have been made without our knowing."""

import pytest

from billing import corrections
from core import clock
from customers.models import StaffTask
from monitoring import watchdog
from sandbox import gateway
from tests.stories.test_charging import open_page, questions_about_pages_time_out
from tests.story import moment, work_until
from tests.support.b2b import company, credit, on_invoice, upload


def go_to(when):
    work_until(moment(when))


def neglect():
    return [found.name for found in watchdog.findings(clock.now()) if found.name.endswith("_missed")]


def pending(story, collection):
    subscriber = company(story, collection, paid_until=None)
    return subscriber, "02-15" if collection == "transfer" else "02-08"


def trialing(story, collection):
    story.plan("tried", 1000, trial_days=15)
    return company(story, collection, plan="tried", paid_until=None), "02-16"


def long_suspended(story, collection):
    subscriber = company(story, collection, policy="three-strikes")
    go_to("03-10 12:00")
    story.jump_to("06-01 10:00")
    story.tick()
    assert subscriber.letters[-1] == "06-01 retention_warning"
    story.jump_to("06-07 10:00")
    return subscriber, "06-08"


endings = pytest.mark.parametrize(
    ("begin", "before", "unpaid"),
    [
        (pending, "pending", "cancelled"),
        (trialing, "trialing", "suspended"),
        (long_suspended, "suspended", "cancelled"),
    ],
)


@endings
@pytest.mark.parametrize("paid", [True, False])
@pytest.mark.first_case_stands_in
def test_an_ending_waits_for_the_verdict_on_a_page(story, begin, before, unpaid, paid):
    anna, last_day = begin(story, "link")
    go_to(f"{last_day} 08:00")
    page = open_page(anna)
    if paid:
        gateway.complete_page(page, "lost_reply")
    with questions_about_pages_time_out():
        go_to(f"{last_day} 12:00")
    assert (anna.status, neglect()) == (before, [])

    go_to(f"{last_day} 14:00")
    assert anna.status == ("active" if paid else unpaid)


@endings
@pytest.mark.parametrize("paid", [True, False])
@pytest.mark.first_case_stands_in
def test_an_ending_waits_for_the_bank_statement(story, begin, before, unpaid, paid):
    firm, last_day = begin(story, "transfer")
    upload("01-25", "01-31")
    go_to(f"{last_day} 12:00")
    assert (firm.status, neglect()) == (before, [])
    assert StaffTask.objects.filter(kind="hold.statement", closed_at=None).exists()

    upload("02-01", last_day, *[credit(last_day, 1000)] * paid)
    go_to(f"{last_day} 12:05")
    assert firm.status == ("active" if paid else unpaid)


@pytest.mark.parametrize("collection", ["transfer", "link"])
def test_a_sign_up_does_not_lapse_while_its_transfer_waits_for_review(story, collection):
    firm, last_day = pending(story, collection)
    go_to(f"{last_day} 09:00")
    upload("02-01", last_day, credit(last_day, 1000, purpose="Оплата по счету 1001"))
    go_to(f"{last_day} 12:00")
    assert (firm.status, firm.tasks) == ("pending", ["hold.review"])


def test_the_page_of_a_replaced_invoice_is_asked_about_before_the_card_is_charged(story):
    anna = story.subscriber("card", card=["insufficient_funds", "ok"])
    story.run_to("03-02 09:59")
    gateway.complete_page(open_page(anna), "lost_reply")
    on_invoice(anna, corrections.reissue, anna.invoices[0], "New address")
    story.run_to("03-02 12:00")
    assert anna.charges == ["03-01 insufficient_funds", "03-02 ok"]
    assert (anna.status, anna.credit) == ("active", 0)
