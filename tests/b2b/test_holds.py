"""Nobody whose money may have arrived is threatened, and no hold lasts for ever."""

import pytest

from core import clock
from customers.models import StaffTask
from dunning import holds
from monitoring import watchdog
from payments.bank import review
from tests.story import day
from tests.support import b2b
from tests.support.b2b import company, credit, on_invoice, upload


def threats(firm):
    return [letter for letter in firm.letters if letter.split()[1] not in ("invoice", "upcoming", "receipt")]


def failing():
    return [finding.name for finding in watchdog.findings(clock.now())]


@pytest.fixture
def firm(story):
    """Due on Monday 1 March; with no hold it is written to on the 2nd, 5th and 9th, and suspended on the 11th."""
    subscriber = company(story)
    story.run_to("03-01")
    return subscriber


def test_a_company_that_paid_on_the_last_day_is_not_threatened_when_its_statement_is_two_days_late(
    story, firm
):
    upload("02-19", "02-28")
    story.run_to("03-04")
    assert (firm.status, firm.subscription.access, threats(firm), failing()) == ("past_due", "full", [], [])
    upload("03-01", "03-01", credit("03-01", 1000))
    story.run_to("03-15")
    assert (firm.status, threats(firm), firm.subscription.paid_until) == ("active", [], day("04-01"))
    assert firm.customer.timelineentrys.get(kind="hold.waiting").data["hold"] == "statement"


def test_a_statement_without_the_money_lets_the_letter_go_and_closes_the_one_task(story, firm):
    other = company(story, inn="", paid_until="02-19")
    upload("02-19", "02-28")
    story.run_to("03-02")
    assert StaffTask.objects.filter(kind="hold.statement", closed_at=None).count() == 1
    upload("03-01", "03-01")
    story.tick()
    assert (threats(firm), threats(other)) == (["03-02 overdue"], [])
    assert not StaffTask.objects.filter(kind="hold.statement", closed_at=None).exists()


def test_with_no_statement_letters_wait_three_working_days_and_suspension_waits_for_staff(story, firm):
    upload("02-19", "02-28")
    story.run_to("03-19")
    assert threats(firm) == ["03-05 overdue", "03-12 final_warning"]
    assert (firm.status, len(failing())) == ("past_due", 1)
    firm.do(holds.approve_suspension)
    story.tick()
    assert threats(firm)[-1] == "03-19 suspended"


def test_card_customers_do_not_wait_for_statements(story, firm):
    upload("02-19", "02-20")
    anna = story.subscriber("link", policy="three-strikes", paid_until="03-02")
    story.run_to("03-04")
    assert anna.status == "suspended"


def test_a_transfer_waiting_for_review_holds_its_payer_for_three_working_days(story, firm):
    upload("02-19", "02-28", credit("02-26", 700, purpose="За услуги"))
    for today, yesterday in (("03-02", "03-01"), ("03-03", "03-02"), ("03-04", "03-03")):
        assert threats(firm) == []
        story.jump_to(today)
        upload(yesterday, yesterday)
        story.tick()
        assert firm.tasks == ([] if today == "03-04" else ["hold.review"])
    assert threats(firm) == ["03-04 overdue"]


def test_another_payers_transfer_holds_the_customer_whose_invoice_it_names(story, firm):
    bystander = b2b.company(story, inn="7703000038", name="Bystander")
    story.tick()
    purpose = f"Оплата за ООО «Ромашка» по счёту {firm.invoices[0].number}"
    story.jump_to("03-02")
    (transfer,) = upload("02-01", "03-01", credit("03-01", 1000, purpose, inn=b2b.OTHER_INN)).transfers
    story.tick()
    assert (threats(firm), firm.tasks, bystander.tasks) == ([], ["hold.review"], [])
    review.ignore(transfer.id, **b2b.by_staff())
    story.tick()
    assert threats(firm) == ["03-02 overdue"]


def test_we_have_paid_holds_for_seven_days_once_and_the_final_warning_keeps_its_gap(story, firm):
    story.run_to("03-04")
    on_invoice(firm, holds.claim_paid, firm.invoices[0], "order 55")
    with pytest.raises(holds.BadHold):
        on_invoice(firm, holds.promise, firm.invoices[0], day("03-10"))
    story.run_to("03-10")
    assert (firm.subscription.grace_ends_on, firm.tasks, failing()) == (day("03-15"), ["hold.claimed"], [])
    story.run_to("03-15")
    assert threats(firm) == ["03-02 overdue", "03-11 final_warning", "03-15 suspended"]


def test_a_promise_after_the_final_warning_moves_the_day_and_says_so(story, firm):
    story.run_to("03-10")
    with pytest.raises(holds.BadHold):
        on_invoice(firm, holds.promise, firm.invoices[0], day("03-18"))
    on_invoice(firm, holds.promise, firm.invoices[0], day("03-15"))
    story.run_to("03-15")
    assert (firm.status, threats(firm)[-1]) == ("past_due", "03-10 grace_extended")
    assert "16 March 2027" in firm.messages[-1].subject
    firm.pay()
    story.tick()
    assert firm.tasks == []


def test_extended_grace_ends_on_the_day_the_manager_gave_after_a_final_warning(story, firm):
    story.run_to("03-03")
    on_invoice(firm, holds.extend_grace, firm.invoices[0], day("03-19"), "budget sign-off")
    story.run_to("03-18")
    assert (firm.subscription.grace_ends_on, failing()) == (day("03-19"), [])
    story.run_to("03-19")
    assert threats(firm) == ["03-02 overdue", "03-17 final_warning", "03-19 suspended"]


def test_a_key_account_gets_its_letters_but_is_suspended_only_when_the_manager_agrees(story):
    firm = company(story, ask_before_suspending=True)
    story.run_to("03-10")
    with pytest.raises(holds.BadHold):
        firm.do(holds.approve_suspension)
    story.run_to("03-11")
    assert (firm.status, threats(firm)[-1], firm.tasks) == ("past_due", "03-09 final_warning", ["hold.ask"])
    on_invoice(firm, holds.extend_grace, firm.invoices[0], day("03-16"), "")
    story.tick()
    assert "hold.ask" not in firm.tasks
    story.run_to("03-16")
    firm.do(holds.approve_suspension)
    story.tick()
    assert (firm.status, "hold.ask" in firm.tasks) == ("suspended", False)


def test_a_postpaid_final_warning_waits_for_the_statement_too(story):
    firm = company(story, "postpaid", credit_limit=1)
    story.run_to("04-12")
    upload("04-01", "04-11")
    story.run_to("04-14")
    assert (threats(firm), failing()) == ([], [])
    upload("04-12", "04-13")
    story.tick()
    assert "04-14 final_warning" in threats(firm)
