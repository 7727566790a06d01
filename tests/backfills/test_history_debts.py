"""Imported unpaid invoices are chased, matched and paid like our own."""

import pytest

from core import clock
from customers.models import StaffTask
from dunning import brakes
from monitoring import watchdog
from tests.story import day
from tests.support import b2b
from tests.support.commands import invoice, payment, refused, run
from tests.support.import_files import CARD, imported, load, row
from tests.support.reports import figures

FEBRUARY = {"plan": "pro", "period_start": "2027-02-01", "period_end": "2027-02-28"}
COMPANY = {"collection": "transfer", "inn": b2b.PAYER_INN, "paid_until": "2027-02-01"}


def numbers(customer):
    return [one.number for one in customer.invoices]


def alarms():
    return [found.name for found in watchdog.findings(clock.now())]


def test_an_unpaid_renewal_is_chased_under_its_own_number_and_not_billed_again(story, history):
    load(row(**COMPANY))
    run(*history(invoice("2027/АБ-412", **FEBRUARY)))
    company = imported()
    story.run_to("02-11")
    assert company.letters == [
        "02-01 invoice",
        "02-02 overdue",
        "02-05 overdue",
        "02-09 final_warning",
        "02-11 suspended",
    ]
    assert "2027/АБ-412" in company.messages[1].text
    run("check_billing")
    b2b.upload("02-11", "02-11", b2b.credit("02-11", 1000, "Оплата по сч. АБ-412"))
    assert (company.status, company.subscription.paid_until) == ("active", day("03-01"))
    story.run_to("02-19")
    assert numbers(company) == ["2027/АБ-412", "10001"]
    assert company.invoices[1].period_start == day("03-01")


def test_a_debt_long_overdue_still_gets_its_final_warning_first(story, history):
    load(row(paid_until="2027-01-10"))
    run(*history(invoice(issue_date="2027-01-07", plan="pro", period_start="2027-01-10")))
    story.run_to("02-03")
    assert imported().letters == ["02-01 final_warning", "02-03 suspended"]
    run("check_billing")


def test_it_can_be_paid_by_its_link_and_through_the_api(story, history, api, client):
    load(row(paid_until="2027-02-01"))
    run(*history(invoice("27/412", **FEBRUARY)))
    [shown] = api.items("/invoices?customer=a")
    assert "27/412" in client.get(shown["pay_url"]).text
    api.create("/invoices/27/412/payments", {"amount": "1000.00", "reference": "7"})
    assert imported().subscription.paid_until == day("03-01")


def test_a_saved_card_is_charged_the_balance_once(story, history):
    load(row(**CARD, paid_until="2027-02-01"))
    imported().save_card("ok")
    run(*history(invoice(paid="400", period_start="2027-02-01")))
    story.run_to("02-05")
    assert (imported().charges, numbers(imported()), b2b.money_held()) == (["02-01 ok"], ["A-412"], 1000)


@pytest.mark.parametrize("status", ["cancelling", "cancelled", "suspended"])
def test_an_old_debt_of_someone_who_is_leaving_is_asked_for_and_never_charged(story, history, status):
    load(row(**CARD, status=status, paid_until="2027-02-10"))
    run(*history(invoice(plan="pro", period_start="2026-12-10")))
    story.run_to("02-11")
    assert (imported().charges, imported().invoices[0].status) == ([], "open")
    assert imported().letters[0] == "02-01 overdue"
    run("check_billing")


def test_paying_the_invoice_revives_a_subscription_that_came_in_suspended(story, history):
    load(row(status="suspended", paid_until="2027-01-10"))
    run(*history(invoice(issue_date="2027-01-07", plan="pro", period_start="2027-01-10")))
    story.run_to("02-05")
    imported().pay()
    assert (imported().status, imported().subscription.paid_until) == ("active", day("03-05"))


def test_a_trial_that_was_invoiced_ends_with_no_threats(story, history):
    load(row(status="trialing", paid_until="2027-02-03"))
    run(*history(invoice(plan="pro", period_start="2027-02-03")))
    story.run_to("02-05")
    assert imported().letters == ["02-01 trial_ending", "02-03 trial_ended"]


def test_postpaid_arrears_count_towards_the_limits(story, history):
    load(row(**{**COMPANY, "collection": "postpaid"}))
    arrears = [("1", "2026-12-01", "2027-01-01"), ("2", "2027-01-01", "2027-01-31")]
    run(*history(*(invoice(n, plan="pro", period_start=s, issue_date=d, due_date=d) for n, s, d in arrears)))
    story.run_to("02-02")
    assert "02-01 final_warning" in imported().letters
    imported().pay(2000)
    story.run_to("03-01")
    assert (imported().status, imported().invoices[-1].period_start) == ("active", day("02-01"))
    run("check_billing")


def test_a_period_paid_in_the_old_system_is_not_billed_here(story, history):
    load(row(paid_until="2027-02-01"))
    run(*history(invoice(status="paid", **FEBRUARY)))
    story.run_to("02-20")
    assert (numbers(imported()), imported().letters) == (["A-412"], [])
    assert imported().subscription.paid_until == day("03-01")


def test_days_that_would_be_billed_twice_or_never_are_refused_or_warned_of(story, history):
    load(row(paid_until="2027-02-01"), row("b", paid_until="2027-02-01", status="cancelling"))
    assert "next billed from 2027-02-01" in refused(*history(invoice(plan="pro", period_start="2027-03-01")))
    assert "period_start is empty" in refused(*history(invoice(plan="pro")))
    assert "more than one period" in refused(*history(invoice(**{**FEBRUARY, "period_end": "2027-04-30"})))
    assert "ends before these days" in refused(*history(invoice(customer_id="b", **FEBRUARY)))
    assert "Taken as a one-off" in run(*history(invoice()), "--dry-run")
    story.tick()
    assert "already on invoice 10001" in refused(*history(invoice(**FEBRUARY)))


def test_a_statement_that_holds_an_imported_payment_does_not_book_it_again(story, history):
    load(row(**COMPANY))
    run(*history(invoice(**FEBRUARY), payments=[payment("400")]))
    purpose = "Оплата по счёту № A-412"
    both = b2b.credit("01-25", 400, purpose), b2b.credit("02-01", 600, purpose, number="56")
    b2b.upload("01-25", "02-01", *both)
    assert (b2b.money_held(), imported().credit, imported().invoices[0].status) == (1000, 0, "paid")


def test_in_live_mode_debts_wait_for_release_and_can_be_paid_meanwhile(story, history, settings, boss):
    story.customer("b"), story.customer("c"), story.customer("d")
    settings.SANDBOX = False
    load(row(paid_until="2027-02-01"))
    rows = [invoice(**FEBRUARY), *(invoice(f"{id}-1", customer_id=id, total="70") for id in "abcd")]
    assert "until you release them in the admin: 5." in run(*history(*rows))
    settings.SANDBOX = True
    a, b, c, d = map(imported, "abcd")
    story.run_to("02-03")
    assert (a.letters, b.letters, a.status, alarms()) == ([], [], "active", ["staff_tasks_waiting"])
    d.pay()
    assert "release-invoice" not in boss.read(f"/admin/invoices/invoice/{a.invoices[1].pk}/change/")

    boss.do("release", a.subscription)
    boss.do("release-invoice", b.invoices[0])
    assert alarms() == ["staff_tasks_waiting"]
    story.tick()
    assert [len(one.letters) for one in (a, b, c)] == [1, 1, 0]
    assert all(invoice.number in a.messages[0].text for invoice in a.invoices)
    assert StaffTask.objects.get(kind=brakes.IMPORTED).closed_at is None

    boss.do("release-all")
    story.run_to("02-04")
    assert (c.letters, d.letters, alarms()) == (["02-03 overdue"], ["02-03 receipt"], [])


def test_history_counts_in_the_reports_on_its_own_dates(story, history, api):
    def revenue(basis):
        return figures(api, f"revenue?from=2026-01&to=2027-12&basis={basis}", "amount")

    load(row(paid_until="2027-02-01"))
    paid = {"status": "paid", "plan": "pro", "issue_date": "2026-10-10", "paid_on": "2026-10-12"}
    autumn = invoice("1", total="3782", vat="22", period_start="2026-10-15", **paid)
    void = invoice("2", status="void", issue_date="2026-12-01")
    run(*history(autumn, void, invoice(paid="400", **FEBRUARY)))
    assert revenue("daily") == {"2026-10": "1700", "2026-11": "1400"}
    assert revenue("payment_date") == {"2026-10": "3100"}
    owed = [
        sum(map(int, figures(api, f"receivables?as_of={on}", "amount", key="age").values()))
        for on in ("2026-10-11", "2026-12-31", "2027-02-01")
    ]
    assert owed == [3782, 0, 600]
    imported().pay()
    assert revenue("daily")["2027-02"] == "1000"
    run("check_billing")
