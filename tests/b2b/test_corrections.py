import pytest

from billing import changes, corrections
from billing.corrections import Choice, reissue, void, write_off
from core import clock
from core.models import DayCorrection
from core.refusals import Refusal
from dunning import policies
from invoices import calendar_gaps, ledger, one_off
from invoices.models import CreditNote
from monitoring import watchdog
from notifications.models import Event
from payments import account_statement
from subscriptions.models import Plan
from tests.story import day, everything_stored
from tests.support.b2b import balances, bill, company, on_invoice


def correct(firm, action, choice=None, invoice=-1):
    arguments = ["Agreed by phone", *([choice] if choice else [])]
    new = on_invoice(firm, action, firm.invoices[invoice], *arguments)
    # The statement has an invoice only as far as its acts go.
    unstated = sum(
        row.amount for row in firm.customer.accruals.filter(invoice__receivable__binding_on__isnull=False)
    )
    unstated += sum(
        row.amount
        for row in firm.customer.accruals.filter(invoice__receivable__binding_on=None, invoice__status="paid")
    )
    unstated -= sum(act.total for act in firm.customer.acts.all())
    debt = account_statement.reconcile(firm.customer, day("01-01"), day("12-31")).closing_debt + unstated
    owed = sum(invoice.balance for invoice in firm.invoices if invoice.is_debt) + firm.customer.carried
    assert (debt, watchdog.audit_findings(clock.now())) == (owed - firm.credit * 100, [])
    return new


def standing(firm):
    subscription = firm.subscription
    return subscription.status, subscription.status_reason, f"{subscription.paid_until:%m-%d}"


def statuses(firm):
    return [invoice.status for invoice in firm.invoices]


def test_a_double_click_issues_one_invoice_which_is_then_sent(story):
    firm = company(story, None)
    assert bill(firm, 300).id == bill(firm, 300).id
    bill(firm, 301)
    story.run_to("02-01 12:11")
    bill(firm, 300)
    assert (balances(firm), firm.invoices[0].due_date) == ([300, 301, 300], day("02-08"))
    assert firm.letters == ["02-01 invoice"] * 2


@pytest.mark.parametrize(
    "item", [("", 1), ("a\0", 1), ("a" * 501, 1), ("a", 0), ("a", 10**12), ("a", 1, "18"), ("a", 1, "22", 0)]
)
def test_a_bad_line_issues_nothing(story, item):
    firm = company(story, None)
    with pytest.raises(one_off.BadInvoice), firm.acting() as account:
        one_off.issue_once(account, [one_off.Item(*item)])
    assert firm.invoices == []


def test_a_reissued_renewal_has_new_details_and_the_chase_goes_on_where_it_was(story):
    firm = company(story)
    story.run_to("03-06")
    firm.pay(400)
    with firm.acting() as account:
        account.customer.kpp = "770201001"
    correct(firm, reissue)
    old, new = firm.invoices
    assert (old.status, old.buyer["kpp"], new.buyer["kpp"]) == ("void", "", "770201001")
    assert (new.balance, new.due_date, new.receivable.overdue_since) == (60000, day("03-01"), day("03-02"))
    story.run_to("03-11")
    assert firm.letters[-7:-5] == ["03-02 overdue", "03-05 overdue"]
    assert sorted(firm.letters[-5:]) == [
        "03-06 invoice",
        "03-06 invoice_void",
        "03-06 receipt",
        "03-09 final_warning",
        "03-11 suspended",
    ]
    correct(firm, void, Choice.REISSUE)
    story.run_to("03-12")
    assert firm.status == "suspended"
    firm.pay()
    assert standing(firm) == ("active", "paid", "04-01")


def test_a_reissued_one_off_invoice_keeps_its_notices_and_its_policy(story):
    firm = company(story, None)
    bill(firm, 300)
    story.run_to("02-13")
    earlier = firm.letters
    with firm.acting() as account:
        policies.assign(account, policies.by_code("government"))
    correct(firm, reissue), correct(firm, reissue)
    story.run_to("02-19")
    assert earlier[-2:] == ["02-09 overdue", "02-12 overdue"]
    assert firm.letters == [*earlier, "02-13 invoice_void", "02-13 invoice", "02-16 overdue"]


def test_reissuing_in_a_card_chase_charges_no_more_often_and_suspends_on_the_same_day(story):
    payer = story.subscriber("card", card=["insufficient_funds"])
    story.run_to("03-03")
    correct(payer, reissue)
    story.run_to("03-09")
    assert payer.charges == [f"03-0{n} insufficient_funds" for n in range(1, 8)]
    assert payer.letters[-1] == "03-08 suspended"


def test_a_reissued_upgrade_to_a_year_keeps_its_period_and_cancelling_keeps_the_days_paid(story):
    firm = company(story)
    firm.do(changes.change, plan=story.plan("yearly", 10000, interval="year"))
    new = correct(firm, reissue)
    assert new.receivable.period.end == day("2028-02-01")
    correct(firm, void, Choice.CANCEL)
    assert (firm.status, firm.subscription.cancel_on) == ("active", day("03-01"))


def test_reissuing_a_paid_invoice_keeps_its_money_from_an_older_debt(story):
    firm = company(story)
    bill(firm, 300)
    story.run_to("02-20")
    firm.pay(invoice=firm.invoices[1])
    correct(firm, reissue)
    assert (statuses(firm), balances(firm), firm.credit) == (["open", "void", "paid"], [300, 0, 0], 0)
    assert firm.subscription.paid_until == day("04-01")
    with pytest.raises(Refusal):
        correct(firm, reissue, invoice=1)


def test_a_remainder_carried_between_invoices_is_owed_once_through_reissues_and_voids(story):
    firm = company(story, "link")
    story.run_to("02-26")
    firm.pay("999.50")
    story.tick()
    correct(firm, reissue)
    assert (statuses(firm), firm.customer.carried) == (["void", "paid"], 50)
    story.run_to("03-29")
    assert (correct(firm, reissue).total, firm.customer.carried) == (100050, 0)
    correct(firm, void, Choice.GRANT)
    assert firm.customer.carried == 50
    correct(firm, void, Choice.GRANT, invoice=1)
    assert firm.customer.carried == 0


def test_a_renewal_needs_a_choice_and_a_reason(story):
    firm = company(story)
    story.run_to("02-20")
    before = everything_stored()
    for action in (void, write_off):
        with pytest.raises(corrections.ChoiceNeeded):
            correct(firm, action)
        with pytest.raises(corrections.BadCorrection):
            on_invoice(firm, action, firm.invoices[0], " ", Choice.GRANT)
    assert everything_stored() == before


@pytest.mark.parametrize(("action", "status", "credit"), [(void, "void", 400), (write_off, "written_off", 0)])
@pytest.mark.parametrize("when", ["03-03", "03-12"])
@pytest.mark.first_case_stands_in
def test_granting_the_period_restores_access_without_calling_it_paid(story, action, status, credit, when):
    firm = company(story)
    story.run_to(when)
    firm.pay(400)
    correct(firm, action, Choice.GRANT)
    assert (statuses(firm), firm.credit, standing(firm)) == ([status], credit, ("active", "staff", "04-01"))
    assert not Event.objects.filter(type="invoice.paid")
    assert ledger.describe(firm.invoices[0])["status"] == "void"
    story.run_to("03-22")
    assert (firm.invoices[-1].period_start, balances(firm)) == (day("04-01"), [0, 1000 - credit])


def test_granting_a_period_that_ran_out_in_suspension_starts_again_today(story):
    firm = company(story)
    story.run_to("03-11")
    story.jump_to("04-14")
    correct(firm, write_off, Choice.GRANT)
    story.tick()
    assert (firm.status, firm.invoices[-1].period_start) == ("active", day("04-14"))


@pytest.mark.parametrize("action", [void, write_off])
@pytest.mark.parametrize(("when", "ends"), [("02-20", "03-01"), ("03-03", "03-03")])
@pytest.mark.first_case_stands_in
def test_cancelling_ends_access_with_the_last_period_paid(story, action, when, ends):
    firm = company(story)
    story.run_to(when)
    correct(firm, action, Choice.CANCEL)
    story.run_to("03-04")
    assert (standing(firm), firm.subscription.cancel_on) == (("cancelled", "staff", "03-01"), day(ends))
    assert balances(firm) == [0]


def test_voiding_a_paid_period_and_cancelling_withdraws_the_next_and_leaves_credit(story):
    firm = company(story)
    story.run_to("02-20")
    firm.pay()
    story.run_to("03-23")
    correct(firm, void, Choice.CANCEL, invoice=0)
    assert (statuses(firm), firm.credit, firm.status) == (["void", "void"], 1000, "cancelled")


def test_writing_off_and_reissuing_asks_for_the_balance_and_restores_nothing(story):
    firm = company(story)
    story.run_to("03-03")
    firm.pay(400)
    new = correct(firm, write_off, Choice.REISSUE)
    assert (statuses(firm), new.total, new.due_date) == (["written_off", "open"], 60000, day("03-01"))
    assert (firm.status, CreditNote.objects.get().amount) == ("past_due", 60000)


@pytest.mark.parametrize(
    ("action", "choice", "status", "cancel_on"),
    [
        (void, Choice.REISSUE, "past_due", None),
        (void, Choice.GRANT, "active", None),
        (write_off, Choice.GRANT, "active", None),
        (write_off, Choice.CANCEL, "active", day("04-01")),
    ],
)
@pytest.mark.first_case_stands_in
def test_a_postpaid_period_is_never_billed_again_after_a_correction(story, action, choice, status, cancel_on):
    firm = company(story, "postpaid", paid_until="02-01")
    story.run_to("03-12")
    correct(firm, action, choice)
    assert (firm.status, firm.subscription.cancel_on) == (status, cancel_on)
    assert firm.subscription.status_reason != "paid"
    story.jump_to("04-01")
    story.tick()
    assert (firm.invoices[-1].period_start, firm.invoices[-1].total) == (day("03-01"), 100000)


@pytest.mark.parametrize(
    ("collection", "action", "plan"),
    [("transfer", void, "pro"), ("transfer", write_off, "pro"), ("link", void, "start")],
)
def test_an_upgrade_in_force_stays_and_one_not_paid_for_is_dropped(story, collection, action, plan):
    firm = company(story, collection, plan="start")
    firm.do(changes.change, plan=Plan.objects.get(code="pro"))
    correct(firm, action)
    story.tick()
    assert (firm.subscription.plan.code, balances(firm), firm.do(changes.waiting)) == (plan, [0], None)


def test_paying_a_reissued_offer_still_buys_the_upgrade(story):
    firm = company(story, "link", plan="start")
    firm.do(changes.change, plan=Plan.objects.get(code="pro"))
    correct(firm, reissue)
    assert firm.subscription.plan.code == "start"
    firm.pay()
    assert firm.subscription.plan.code == "pro"


def test_granting_a_first_period_starts_the_subscription(story):
    firm = company(story, paid_until=None)
    with pytest.raises(corrections.BadCorrection):
        correct(firm, write_off, Choice.GRANT)
    correct(firm, void, Choice.GRANT)
    assert standing(firm) == ("active", "staff", "03-01")


def test_a_paid_one_off_invoice_can_be_voided_but_not_written_off(story):
    firm = company(story, None)
    bill(firm, 300)
    firm.pay()
    with pytest.raises(corrections.BadCorrection):
        correct(firm, write_off)
    correct(firm, void)
    assert (statuses(firm), firm.credit) == (["void"], 300)


def test_a_year_with_no_moved_days_is_named_from_october_until_staff_correct_it(db):
    assert calendar_gaps.unknown_year(day("2026-12-25")) is None
    assert calendar_gaps.unknown_year(day("2090-12-25")) == 2090
    DayCorrection.objects.create(date=day("2090-05-02"), is_working=False)
    assert [calendar_gaps.unknown_year(day(d)) for d in ("2090-09-30", "2090-10-01")] == [None, 2091]
