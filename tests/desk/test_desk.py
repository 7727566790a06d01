from django.db import connection
from django.test.utils import CaptureQueriesContext

from backoffice.display import list_url, url_of
from backoffice.sections.today import desk
from core import clock
from core.models import DayCorrection
from customers.models import StaffTask
from dunning import blocker_tasks
from invoices.models import Invoice
from tests.story import day, moment, work_until
from tests.support import b2b
from tests.support.exchange_files import PAYER_INN
from tests.support.staff import sheet_behind


def panel(person, title, query=""):
    return next((one for one in person.get(f"/admin/{query}").context["panels"] if one.title == title), None)


def lines(person, title="My overdue invoices", query=""):
    return [" | ".join(map(str, row)) for row in panel(person, title, query).shown_rows]


def test_the_desk_lists_my_debtors_by_the_day_access_closes(
    story, manager, late_company, let_invoices_fall_due
):
    one_off = late_company("Owes for setup", collection=None)
    b2b.bill(one_off, 300, due_date=day("02-02"))
    extended, _key = late_company("Extended"), late_company("Key", ask_before_suspending=True)
    late_company("Not mine", manager=None)
    late_company("Not late", paid_until="03-10")
    let_invoices_fall_due()
    manager.do("extend-grace", extended.invoices[0], until="2027-03-25", note="Audit")
    manager.do("record-call", extended.customer, note="Spoke to the accountant")
    story.tick()

    first, second, third = lines(manager)
    assert all(text in first for text in ("Key", "key account", "1,000.00", "| 4 |", "11 Mar"))
    assert all(text in second for text in ("Extended", "grace extended", "25 Mar 2027", "phone call"))
    assert "key account" not in second
    assert "first invoice" not in first + second + third
    assert "Owes for setup" in third
    assert "Not mine" in "".join(lines(manager, "Overdue B2B", "?whose=all"))

    rows = sheet_behind(manager, "/admin/")
    assert [(row["Customer"].value, row["Left to pay"].value) for row in rows] == [
        ("Key", 1000),
        ("Extended", 1000),
        ("Owes for setup", 300),
    ]
    assert (rows[1]["Access closes"].value.date(), rows[1]["Last contact: note"].value) == (
        day("03-25"),
        "phone call",
    )
    assert len(sheet_behind(manager, "/admin/?whose=all")) == 4


def test_only_a_newcomers_invoice_is_marked_as_the_first(story, manager, late_company):
    late_company("Newcomer", paid_until=None)
    late_company("Came with paid days", paid_until="02-02")
    work_until(moment("02-01 13:00"))
    story.jump_to("02-10")
    assert {"Newcomer" in line: "first invoice" in line for line in lines(manager)} == {
        True: True,
        False: False,
    }


def test_the_desk_says_when_statements_are_behind(story, manager, late_company, let_invoices_fall_due):
    def notice():
        return manager.get("/admin/").context["panels"][0]

    late_company("Late")
    let_invoices_fall_due()
    assert (notice().note, notice().alarming) == ("No bank statement has been imported yet.", False)
    b2b.upload("02-01", "03-03", b2b.credit("03-03", 5, "за услуги"))
    assert "complete through 3 March 2027. Some of the debtors below may have paid" in notice().note
    assert notice().alarming
    assert "Review the transfers (1)" in notice().buttons[-1]
    [waiting] = sheet_behind(manager, "/admin/review/")
    assert (waiting["Amount"].value, waiting["Purpose of the payment"].value) == (5, "за услуги")
    b2b.upload("03-04", "03-04")
    assert (notice().note, notice().alarming) == ("Bank statements are complete through 4 March 2027.", False)


def test_the_desk_is_bounded_and_makes_no_query_per_row(story, manager, late_company, monkeypatch):
    def queries_with(more):
        invoices = [
            b2b.bill(late_company("Late", collection=None), 5, due_date=clock.now().date())
            for _ in range(more)
        ]
        story.tick()
        for invoice in invoices:
            manager.do("record-promise", invoice, day=clock.now().date())
        story.jump_to(next(days))
        with CaptureQueriesContext(connection) as made:
            manager.read("/admin/")
        return len(made)

    days = iter(["02-02", "02-03"])
    monkeypatch.setattr(desk, "MOST_INVOICES", 3)
    assert queries_with(1) == queries_with(4)
    assert len(lines(manager)) == len(lines(manager, "Broken promises")) == 3
    assert "overdue=mine" in panel(manager, "My overdue invoices").buttons[-1]


def test_a_promise_is_broken_the_day_after_and_until_it_is_paid(
    story, manager, late_company, let_invoices_fall_due
):
    company = late_company("Promiser")
    let_invoices_fall_due()
    manager.do("record-promise", company.invoices[0], day="2027-03-09", note="<b>On Tuesday</b>")
    assert "record-promise" not in lines(manager)[0]
    for page in (list_url(Invoice), url_of(company.invoices[0]), url_of(company.customer)):
        assert ("extend-grace" in (text := manager.read(page)), "record-promise" in text) == (True, False)
    refusal = manager.send("record-promise", company.invoices[0], day="2027-03-10")
    assert "can no longer be done" in manager.read(refusal.url)
    story.jump_to("03-09")
    assert panel(manager, "Broken promises") is None
    story.jump_to("03-10")
    assert "&lt;b&gt;On Tuesday" in lines(manager, "Broken promises")[0]
    company.pay()
    assert panel(manager, "Broken promises") is None


def test_a_key_account_is_suspended_from_its_task(story, manager, late_company, let_invoices_fall_due):
    company = late_company("Key", ask_before_suspending=True)
    let_invoices_fall_due()
    story.run_to("03-15")
    assert company.status == "past_due"
    assert f"approve-suspension/{company.subscription.pk}" in lines(manager, "My tasks")[0]
    manager.do("approve-suspension", company.subscription)
    story.run_to("03-16")
    assert (company.status, company.tasks) == ("suspended", [])


def test_without_a_statement_staff_can_approve_one_suspension(
    story, manager, late_company, let_invoices_fall_due
):
    approved, waiting = late_company("Approved"), late_company("Waiting")
    let_invoices_fall_due()
    b2b.upload("01-01", "01-31")
    work_until(moment("03-24"))
    [task] = lines(manager, "My tasks")
    assert "upload-statement" in task
    assert "?held=statement" in task
    assert manager.read(f"{list_url(Invoice)}?held=statement").count("do/approve-suspension/") == 2
    manager.do("approve-suspension", approved.subscription)
    story.tick()
    assert (approved.status, waiting.status) == ("suspended", "past_due")


def test_my_tasks_leave_out_other_managers_customers(manager, late_company):
    for about, company in enumerate([late_company("Mine"), late_company("Theirs", manager=None)]):
        StaffTask.objects.create(customer=company.customer, kind="call", about=about, opened_at=clock.now())
    assert len(lines(manager, "My tasks")) == 1
    assert len(lines(manager, "tasks", "?whose=all")) == 2


def test_a_reader_gets_no_button_and_no_link(debtor, staff):
    [line] = lines(staff("read-only"), "Overdue B2B")
    assert "/admin/do/" not in line
    assert debtor.invoices[0].token not in line


def test_the_calendar_warns_of_a_year_it_does_not_know(story, boss):
    story.subscriber("link")
    story.jump_to("2040-02-01")
    assert "days off of 2040 are not known" in boss.read(list_url(DayCorrection))
    assert "days off of 2040 are not known" in boss.read("/admin/")
    boss.do("correct-day", date="2040-05-02", is_working="")
    assert "are not known" not in boss.read(list_url(DayCorrection))


def test_a_task_leads_with_what_deals_with_it(manager, late_company):
    customer = late_company("Waits").customer
    StaffTask.objects.create(customer=customer, kind=blocker_tasks.REVIEW, opened_at=clock.now())
    [task] = lines(manager, "My tasks")
    assert task.index("Review the transfers") < task.index("Close the task")


def test_what_a_manager_does_before_ten_shows_at_once(story, manager, late_company):
    company = late_company("Early", PAYER_INN, paid_until="02-02")
    work_until(moment("02-01 13:00"))
    page = url_of(company.invoices[0])
    story.jump_to("02-04")
    [transfer] = b2b.upload("02-01", "02-03", b2b.credit("02-03", 7, "Возврат займа")).transfers
    story.tick(whole_beat=False)
    assert ("transfer under review" in manager.read(page), company.tasks) == (True, ["hold.review"])

    story.jump_to("02-05 08:30")
    manager.do("ignore-transfer", transfer)
    story.tick(whole_beat=False)
    assert ("transfer under review" in manager.read(page), company.tasks) == (False, [])
    manager.do("record-promise", company.invoices[0], day="2027-02-09")
    story.tick(whole_beat=False)
    assert ">promised to pay<" in manager.read(page)
