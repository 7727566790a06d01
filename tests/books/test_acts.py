"""Which acts are issued, when, and what corrects them."""

from datetime import date

import pytest
from django.db import DatabaseError, connection
from django.test.utils import CaptureQueriesContext

from backfills.personal_data import anonymising, export
from billing import cancellation, corrections
from billing.corrections import Choice
from billing.engine import tick
from core import clock
from customers.models import Customer, Seller
from invoices import documents
from invoices.acts import drafting
from invoices.models import Act
from monitoring import watchdog
from payments import account_statement
from payments.reconciliation import restored_backup
from reports import act_issuing, month_end
from tests.story import Subscriber, day, roubles
from tests.support import commands, forms
from tests.support.b2b import bill, company
from tests.support.books import acts, acts_of, on, printed
from tests.support.import_files import load, row
from tests.support.reports import correct, refund, revenue, reverse


def statement(subscriber, first, last):
    found = account_statement.reconcile(subscriber.customer, day(first), day(last))
    return [
        entry.amount // 100 for entry in sorted(found.entries, key=lambda one: one.entry_date)
    ], found.closing_debt // 100


def test_a_year_paid_by_card_has_an_act_each_month_and_an_individual_has_none(
    story, api, mailoutbox, signed_in
):
    story.plan("yearly", 44530, interval="year", vat="22")
    Seller.objects.update(mails_acts=True)
    firm = company(story, "card", plan="yearly", card=["ok"], paid_until=None, contract="12/05")
    person = story.subscriber("card", card=["ok"], paid_until=None)
    tick.run()
    bill(firm, 500, "Настройка")
    firm.pay()
    on(story, "02-28", "03-01 09:00")
    assert acts(firm) == []
    story.jump_to("03-01")
    story.tick()
    on(story, "04-01")

    assert (acts(firm), acts(person), person.customer.acts_due_on) == (["02-28 3916", "03-31 3782"], [], None)
    february = acts_of(firm)[0]
    listed = {"number": "10001", "date": "2027-02-28", "total": "3916.00", "vat": "616.00", "kind": "act"}
    [item] = api.items("/acts?month=2027-02&customer=c1")
    assert item.items() >= listed.items()
    assert next(event["data"] for event in api.items("/events") if event["type"] == "act.issued") == item
    assert api.refusal("GET", "/acts?month=soon") == "422 invalid_request"
    text = forms.text(api.send("GET", "/acts/10001/pdf").content)
    assert all(
        part in text for part in ("№ 10001 от 28 февраля", "с 01.02.2027 по 28.02.2027", "Настройка", "12/05")
    )
    assert [letter.attachments[0][0] for letter in mailoutbox if "Act of" in letter.subject] == [
        "act-10001.pdf",
        "act-10002.pdf",
    ]
    link = f"/portal/acts/{february.id}"
    assert link in signed_in(firm).get("/portal/").text
    assert [signed_in(one).get(link).status_code for one in (firm, person)] == [200, 404]
    assert statement(person, "02-01", "02-28") == ([-1000, 1000], 0)

    Customer.objects.update(name="Другое")
    assert printed(february) == text
    with pytest.raises(DatabaseError):
        Act.objects.update(total=1)


def test_a_change_is_corrected_in_its_own_month_until_that_is_closed(story, api):
    firm = company(story, paid_until=None)
    tick.run()
    firm.pay()
    on(story, "03-01")
    refund(firm, firm.invoices[0], 100)
    correct(firm, corrections.void, firm.invoices[0], Choice.REISSUE)
    on(story, "03-02")
    assert acts(firm) == ["02-28 1000", "02-28 -100 corrects 02-28"]
    # Closing issues what the tick has not reached yet.
    refund(firm, firm.invoices[-1], 50)
    api.post("/reports/months/2027-02/close")
    refund(firm, firm.invoices[-1], 200)
    on(story, "03-03")
    assert acts(firm)[2:] == ["02-28 -50 corrects 02-28", "03-03 -200 corrects 02-28"]
    assert revenue(api) == {"2027-02": "850", "2027-03": "-200"}
    text = printed(acts_of(firm)[-1])
    assert all(
        part in text for part in ("уменьшена на 200,00", "до изменения: 850,00", "после изменения: 650,00")
    )

    Customer.objects.update(name="ООО «Лютик»")
    act_issuing.replace(acts_of(firm)[0], now=clock.now(), actor="test")
    assert (acts(firm)[4:], "Лютик" in printed(acts_of(firm)[-1])) == (
        ["03-03 -650 corrects 02-28", "03-03 650"],
        True,
    )
    with pytest.raises(act_issuing.NothingToReplace):
        act_issuing.replace(acts_of(firm)[0], now=clock.now(), actor="test")


def test_days_that_were_free_or_never_served_have_no_act(story, api):
    story.plan("yearly", 36500, interval="year")
    granted, late, unpaid = (company(story, policy="consumer") for _ in range(3))
    left = company(story, "card", plan="yearly", card=["ok"], paid_until=None)
    tick.run()
    story.run_to("03-15")
    correct(granted, corrections.write_off, granted.invoices[0], Choice.GRANT)
    late.pay()
    left.do(cancellation.cancel_now)
    on(story, "04-01", "05-01")
    assert (acts(granted), acts(unpaid)) == ([], [])
    assert acts(late) == ["03-31 548.39", "04-14 451.61"]
    assert "с 15.03.2027 по 31.03.2027" in printed(acts_of(late)[0])
    assert acts(left) == ["02-28 2800", "03-15 33700"]
    assert "при досрочном прекращении" in printed(acts_of(left)[1])
    assert revenue(api) == {"2027-02": "2800", "2027-03": "34248.39", "2027-04": "451.61"}


def test_by_period_an_invoice_has_one_act_and_usage_its_own_whatever_is_chosen_later(story):
    story.metered_plan("api", 2800)
    Seller.objects.update(acts_by="period")
    firm = company(story, "card", plan="api", card=["ok"], paid_until="02-10")
    on(story, "02-10", "02-20")
    firm.use(70)
    on(story, "03-01")
    assert acts(firm) == []
    on(story, "03-10")
    assert acts(firm) == ["02-28 70", "03-09 2800"]
    Seller.objects.update(acts_by="month")
    on(story, "04-01", "04-10", "05-01")
    assert acts(firm)[2:] == ["04-09 2800", "04-30 1960"]


def test_imported_invoices_have_acts_which_make_no_letter_or_event(story, api, history, mailoutbox):
    Seller.objects.update(mails_acts=True)
    load(row(paid_until="2027-03-01", kind="company"))
    paid = {"status": "paid", "plan": "pro", "issue_date": "2026-09-10", "period_start": "2026-09-16"}
    recent = paid | {"issue_date": "2026-12-25", "period_start": "2027-01-01"}
    commands.run(
        *history(commands.invoice("1", total="3000", **paid), commands.invoice("2", total="900", **recent))
    )
    tick.run()
    assert list(Act.objects.order_by("number").values_list("issue_date", "total")) == [
        (day("2026-09-30"), roubles(1500)),
        (day("2026-10-15"), roubles(1500)),
        (day("2027-01-31"), roubles(900)),
    ]
    assert mailoutbox == []
    assert "act.issued" not in [event["type"] for event in api.items("/events")]
    assert statement(Subscriber(Customer.objects.get()), "2026-09-01", "01-31")[1] == 0


def test_the_statement_has_acts_and_money_and_no_mistakes_and_prepayments_are_no_debt(story, api, mailoutbox):
    firm, stranger = company(story, paid_until=None), company(story, "postpaid", paid_until="02-01", inn="")
    tick.run()
    firm.pay()
    on(story, "02-10")
    mistake = stranger.pay(700, invoice=bill(stranger, 700))
    on(story, "02-19", "02-20")
    reverse(stranger, mistake)
    assert statement(firm, "02-01", "02-20") == ([-1000], -1000)
    assert statement(stranger, "02-01", "02-15") == ([], 0)
    on(story, "03-01", "03-05")
    correct(firm, corrections.void, firm.invoices[0], Choice.REISSUE)
    on(story, "03-05 13:00")
    assert statement(firm, "02-01", "02-28") == ([-1000, 1000], 0)
    assert statement(stranger, "02-01", "03-05") == ([1700], 1700)
    rows = api.items("/reports/receivables")
    assert [sum(float(row[name]) for row in rows) for name in ("served", "prepayments", "amount")] == [
        1700,
        1000,
        2700,
    ]
    reissued = forms.text(documents.invoice_pdf(firm.invoices[-1]).render())
    assert ("Please pay by" in reissued, "paid in full" in reissued) == (False, True)
    new = correct(firm, corrections.void, firm.invoices[1], Choice.REISSUE)
    assert "pay on receipt: this invoice replaces one that was due on 1 March" in forms.text(
        documents.invoice_pdf(new).render()
    )

    with firm.acting() as account:
        account_statement.send(account, day("02-01"), day("02-28"))
    tick.run()
    [letter] = [letter for letter in mailoutbox if letter.subject == "Reconciliation statement"]
    assert all(
        part in forms.text(letter.attachments[0][1]) for part in ("Акт № 10001", "задолженность отсутствует")
    )


def test_the_watchdog_misses_an_act_and_one_customer_holds_up_no_other(story, settings, monkeypatch):
    def failing():
        return {one.name for one in watchdog.findings(clock.now()) + watchdog.audit_findings(clock.now())} & {
            "acts_missed",
            "act_sums",
            "job_failing",
        }

    story.plan("yearly", 36500, interval="year")
    broken, sound = (company(story, "card", plan="yearly", card=["ok"], paid_until=None) for _ in range(2))
    tick.run()
    drafts = drafting.Sales.drafts

    def fail_for_one(sales, customer, *more, **options):
        assert customer.id != broken.id
        return drafts(sales, customer, *more, **options)

    monkeypatch.setattr(drafting.Sales, "drafts", fail_for_one)
    on(story, "03-01")
    assert (acts(sound), failing()) == (["02-28 2800"], {"job_failing"})
    on(story, "03-02")
    assert failing() == {"job_failing", "acts_missed"}
    monkeypatch.setattr(drafting.Sales, "drafts", lambda *given, **options: ([], day("04-01")))
    tick.run()
    assert failing() == {"act_sums"}


def test_an_individual_who_turns_out_to_be_a_company_gets_the_acts(story, api):
    anna = story.subscriber("card", card=["ok"], paid_until=None)
    on(story, "02-01", "03-01")
    with CaptureQueriesContext(connection) as idle:
        assert act_issuing.issue_due(clock.now()) == 0
    assert len(idle) <= 2
    api.call("PATCH", "/customers/c1", {"kind": "company", "email": "anna@example.invalid"})
    tick.run()
    assert acts(anna) == ["02-28 1000"]
    lacking = [one.kind for one in month_end.obstacles(day("02-01"), clock.now())]
    assert lacking == ["seller_details_missing", "details_missing"]
    # No UPD goes to a foreign company, so nothing is lacking for one.
    Customer.objects.update(currency="USD")
    assert month_end.obstacles(day("02-01"), clock.now()) == []


def test_an_individual_with_old_acts_costs_nothing_at_a_renewal(story):
    anna = story.subscriber("card", card=["ok"], paid_until="02-10")
    Customer.objects.update(acts_due_on=date.max)
    story.jump_to("02-10")
    tick.work_through()
    assert (anna.invoices[0].status, anna.customer.acts_due_on) == ("paid", date.max)


def test_an_act_is_exported_and_erased_with_its_customer_and_no_number_repeats_after_a_restore(story):
    gone, later = company(story, None, name="ООО «Тайна»"), company(story, None)
    gone.pay(invoice=bill(gone, 100, "Секретная работа"))
    on(story, "03-01")
    assert export.collect(gone.id, now=clock.now())["invoices.act"][0]["buyer"]["name"] == "ООО «Тайна»"
    anonymising.anonymise(gone.id, now=clock.now(), actor="test")
    text = printed(acts_of(gone)[0])
    assert ("Тайна" in text, "Секрет" in text, "100,00" in text) == (False, False, True)
    assert [customer.id for customer, _gaps in month_end.customers_lacking(day("02-01"))] == []

    bill(later, 200)
    restored_backup.hold_billing(clock.now())
    story.jump_to("04-01")
    act_issuing.issue_all(clock.now())
    assert acts_of(later)[0].serial > 100_000
