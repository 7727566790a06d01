"""What acts and the file for 1C say when something changes after the sale."""

import pytest
from django.utils import translation

from backfills.personal_data import anonymising
from billing import cancellation, changes, concessions, corrections
from billing.corrections import Choice
from billing.engine import tick
from core import clock, money
from customers.models import Customer, Seller
from invoices import documents
from invoices.acts import upd
from invoices.models import ActLine, CreditNote, Invoice
from monitoring import watchdog
from notifications.models import Message
from payments import account_statement, settlement
from payments.disputes import handling
from payments.models import Refund
from payments.refunds import booking
from reports import act_issuing, closing
from reports.models import Entry
from subscriptions.models import Plan
from tests.story import day, give_credit
from tests.support import books, commands, forms, refunds
from tests.support.b2b import PAYER_INN, bill, company
from tests.support.books import ED, acts, acts_of
from tests.support.import_files import imported, load, row
from tests.support.reports import correct, figures, refund, revenue, reverse

BY_CARD = {"card": ["ok"], "paid_until": None}
NEW_INN = "7731000016"


def on(story, *days):
    for when in days:
        story.jump_to(when)
        tick.run()


def texts(body, path):
    return [one.text for one in body.iterfind(path, ED)]


def test_acts_by_month_begin_at_once_and_a_late_refund_spares_the_days_served(story, boss, api):
    story.plan("yearly", 36500, interval="year")
    Seller.objects.update(acts_by="period")
    firm = company(story, "card", plan="yearly", **BY_CARD)
    on(story, "02-01", "02-02", "03-15")
    boss.do("edit-seller", acts_by="month")
    tick.run()
    assert acts(firm) == ["02-28 2800"]
    firm.do(cancellation.cancel_now)
    story.jump_to("03-25")
    refund(firm, firm.invoices[0], 32300)
    on(story, "04-01")
    assert acts(firm) == ["02-28 2800", "03-14 1400"]
    # Twelve equal parts make 3,041.67 and 1,373.65 for those days, of which 4,200 is left.
    assert revenue(api, "monthly") == {"2027-02": "2893.34", "2027-03": "1306.66"}


def test_money_given_back_keeps_each_rate_of_vat_where_usage_had_another(story):
    def stated(firm):
        lines = ActLine.objects.filter(customer=firm.id).order_by("pk")
        return [(line.amount / 100, line.vat_rate, line.vat / 100) for line in lines][1:]

    story.metered_plan("api", 1220, next_vat="22", next_vat_from=day("03-01"))
    left, refunded = (company(story, "card", plan="api", **BY_CARD) for _ in range(2))
    on(story, "02-01", "02-20")
    for firm in (left, refunded):
        firm.use(1000)
    on(story, "02-26", "03-01", "03-01 13:00")
    left.do(cancellation.cancel_now, "credit")
    refund(left, left.invoices[-1], 400)
    refund(refunded, refunded.invoices[-1], 1110)
    notes = list(CreditNote.objects.order_by("pk"))
    assert [note.vat / 100 for note in notes] == [220, 0, 110]
    text = forms.text(documents.credit_note_pdf(notes[0]).render())
    assert ("22%" in text, "670.45" in text) == (True, False)
    correct(left, corrections.void, left.invoices[-1], Choice.REISSUE)
    assert [note.vat for note in left.invoices[-1].credit_notes.order_by("pk")] == [22_000, 0]
    on(story, "04-01")
    assert stated(left) == [(1000, "none", 0), (-400, "none", 0)]
    assert stated(refunded) == [(1000, "none", 0), (-500, "none", 0), (610, "22", 110)]


def test_documents_stay_with_the_inn_that_they_name(story, api):
    def sold_to(name):
        return texts(body, f"Документ.{name}/Контрагент/ИНН")

    Seller.objects.update(mails_acts=True, director="Петров Пётр")
    firm = company(story, "card", **BY_CARD)
    tick.run()
    firm.do(cancellation.cancel)
    on(story, "03-01", "05-20")
    api.call("PATCH", "/customers/c1", {"inn": NEW_INN, "name": "ООО «Лютик»", "edo_id": "2BE-77"})
    act_issuing.replace(acts_of(firm)[0], now=clock.now(), actor="test")
    body, rows = books.exported(day("02-01")), api.items("/reports/accounting/rows?from=2027-02&to=2027-02")
    seen = {
        "acts": [act.buyer["inn"] for act in acts_of(firm)],
        "mailed": [Message.objects.filter(about=act.id).exists() for act in acts_of(firm)],
        "addressed": [upd.document(act).name.split("_")[2] for act in acts_of(firm)[::2]],
        "sales": sold_to("РеализацияТоваровУслуг"),
        "others": sold_to("КорректировкаРеализацииТоваров") + sold_to("ОперацияПоПлатежнойКарте"),
        "first": texts(body, "Документ.РеализацияТоваровУслуг/Контрагент/Ссылка")[0],
        "rows of the new": [row["kind"] for row in rows if row["inn"] == NEW_INN],
    }
    assert seen == {
        "acts": [PAYER_INN, PAYER_INN, NEW_INN],
        "mailed": [True] * 3,
        "addressed": [PAYER_INN, "2BE-77"],
        "sales": [PAYER_INN, NEW_INN],
        "others": [PAYER_INN] * 2,
        "first": str(firm.id),
        "rows of the new": ["acts"],
    }


def test_a_month_exported_again_withdraws_what_is_gone_and_invents_no_return(story, api):
    story.subscriber("card", **BY_CARD)
    on(story, "02-01", "03-01")
    before = texts(books.exported(day("02-01")), "*/Валюта/../КлючевыеСвойства/Ссылка")
    api.call("PATCH", "/customers/c1", {"kind": "company"})
    tick.run()
    body = books.exported(day("02-01"))
    assert texts(body, "Документ.ОперацияПоПлатежнойКарте/Сумма") == ["1000.00"]
    assert (len(before), texts(body, "УдалениеОбъекта/*/*/*")[:2]) == (2, before)


def test_the_statement_names_a_dispute_that_was_won_and_nobody_erased_is_mailed(story, mailoutbox):
    Seller.objects.update(mails_acts=True)
    disputing, erased = company(story, "card", **BY_CARD), company(story, None)
    erased.pay(invoice=bill(erased, 100))
    tick.run()
    with (
        translation.override("en"),
        pytest.raises(anonymising.StillInUse, match="An act is still to be issued"),
    ):
        anonymising.anonymise(erased.id, now=clock.now(), actor="test")
    refunds.enter_dispute(disputing, "02-10")
    for verdict in ("lost", "won"):
        refunds.on_dispute(disputing, handling.close, verdict)
    on(story, "03-01")
    assert acts_of(erased)[0].buyer["inn"] == PAYER_INN
    anonymising.anonymise(erased.id, now=clock.now(), actor="test")
    refund(erased, erased.invoices[0], 30)
    tick.run()
    entries = account_statement.reconcile(disputing.customer, day("02-01"), day("02-01")).entries
    to_nobody = [letter.subject for letter in mailoutbox if "anonymised" in letter.to[0]]
    assert (entries[1].document, acts(erased), to_nobody) == (
        "Оспоренная оплата восстановлена",
        ["02-01 100", "02-28 -30 corrects 02-01"],
        [],
    )


def test_the_statement_has_only_the_balance_of_an_earlier_inn(story, api):
    firm = company(story, None)
    firm.pay(1300, invoice=bill(firm, 1000))
    on(story, "03-01")
    api.call("PATCH", "/customers/c1", {"inn": NEW_INN, "name": "ООО «Лютик»"})
    bill(firm, 500)
    firm.pay(reference="п/п 7")
    on(story, "04-01")
    entries = account_statement.reconcile(firm.customer, day("02-01"), day("03-31")).entries
    assert sorted((entry.document, entry.amount / 100) for entry in entries) == [
        (f"Акт № {acts_of(firm)[1].number}", 500),
        ("Оплата, п/п 7", -200),
        (f"Сальдо расчётов с прежним заказчиком: ООО «Ромашка», ИНН {PAYER_INN}", -300),
    ]


def test_1c_gets_no_line_below_zero_for_a_refund_after_closing(story, api):
    anna, firm = story.subscriber("card", **BY_CARD), company(story, "card", plan="start", **BY_CARD)
    on(story, "02-01", "02-15")
    api.call("POST", f"/subscriptions/{firm.subscription.id}/change", {"plan": "pro"})
    tick.run()
    for subscriber in (anna, firm):
        subscriber.do(cancellation.cancel)
    on(story, "03-01")
    closing.close_month(day("02-01"), now=clock.now(), actor="test")
    story.jump_to("03-05")
    refund(anna, anna.invoices[0], 400)
    refund(firm, firm.invoices[0], 100)
    tick.run()
    sold, body = books.exported(day("02-01")), books.exported(day("03-01"))
    corrected = "Документ.КорректировкаРеализацииТоваров/Услуги/Строка"
    seen = {
        "sold": texts(sold, "Документ.РеализацияТоваровУслуг/Услуги/Строка/Сумма"),
        "before": texts(body, f"{corrected}/СуммаДоИзменения"),
        "after": texts(body, f"{corrected}/Сумма"),
        "retail": texts(body, "Документ.ОтчетОРозничныхПродажах/Услуги/Строка/Сумма"),
        "returned": texts(body, "Документ.ОтчетОРозничныхПродажах/ТоварыВозвратПродажи/Строка/Сумма"),
    }
    assert seen == {
        "sold": ["250.00", "500.00"],
        "before": ["250.00", "500.00"],
        "after": ["150.00", "500.00"],
        "retail": [],
        "returned": ["400.00"],
    }


def test_reissuing_the_balance_of_a_one_off_or_of_usage_leaves_the_acts_alone(story):
    story.metered_plan("api", 0)
    once = company(story, None)
    bill(once, 150)
    once.pay(50)
    story.jump_to("02-15")
    metered = company(story, "link", plan="api", paid_until=None)
    metered.use(280)
    on(story, "02-15", "03-15")
    for firm in (once, metered):
        correct(firm, corrections.write_off, firm.invoices[-1], Choice.REISSUE)
    on(story, "04-01")
    assert (acts(once), acts(metered)) == (["02-01 150"], ["02-28 280"])


def test_a_refund_that_came_back_is_under_the_contract_that_it_left(story):
    firm = company(story, "card", contract="12/05", **BY_CARD)
    on(story, "02-01", "02-02")
    made = refunds.refund(firm, 300)
    on(story, "02-03")
    with firm.acting() as account:
        booking.bounce(account, account.get(Refund, made.id))
    body = books.exported(day("02-01"))
    assert texts(body, "Документ.ОперацияПоПлатежнойКарте//Договор/Наименование") == ["12/05"] * 3
    # It stays with its payment when later sales are retail, and when the customer is erased.
    firm.do(cancellation.cancel)
    on(story, "03-01")
    Customer.objects.update(kind="person")
    anonymising.anonymise(firm.id, now=clock.now(), actor="test")
    payers = texts(books.exported(day("02-01")), "Документ.ОперацияПоПлатежнойКарте/Контрагент/Ссылка")
    assert payers == [str(firm.id)] * 3


def test_a_card_payment_follows_a_reissue_to_the_right_inn_until_its_month_is_closed(story, api):
    firm = company(story, "card", **BY_CARD)
    tick.run()
    for inn, when in ((NEW_INN, "03-01"), (PAYER_INN, "03-02")):
        api.call("PATCH", "/customers/c1", {"inn": inn})
        correct(firm, corrections.void, firm.invoices[1 if inn == PAYER_INN else 0], Choice.REISSUE)
        on(story, when)
        closing.close_month(day("02-01"), now=clock.now(), actor="test")
        assert texts(books.exported(day("02-01")), "*/Сумма/../Контрагент/ИНН") == [NEW_INN] * 2
        story.jump_to(f"{when} 13:00")


def test_kept_money_that_is_refunded_before_its_days_is_corrected_at_once_under_its_contract(story, api):
    firm = company(story, paid_until="03-08", contract="12/05")
    on(story, "02-27")
    firm.pay()
    firm.do(cancellation.cancel_now)
    on(story, "03-01")
    api.call("PATCH", "/customers/c1", {"contract": "77/27"})
    on(story, "03-02")
    refund(firm, firm.invoices[0], 400)
    closing.close_month(day("02-01"), now=clock.now(), actor="test")
    assert (acts(firm), revenue(api)) == (["02-27 1000", "02-28 -400 corrects 02-27"], {"2027-02": "600"})
    assert acts_of(firm)[-1].buyer["contract"] == "12/05"


def test_an_upgrade_keeps_the_days_served_when_the_renewal_under_it_is_withdrawn(story):
    firm = company(story, paid_until=None)
    for when in ("02-01", "02-19"):
        on(story, when)
        firm.pay()
    story.jump_to("02-22")
    firm.do(changes.change, quantity=2)
    firm.pay()
    correct(firm, corrections.void, firm.invoices[1], Choice.CANCEL)
    on(story, "03-01", "04-01")
    assert acts(firm) == ["02-28 1250"]


def test_a_credit_on_an_upgrade_to_a_plan_with_no_vat_puts_none_on_that_plan(story, api):
    story.plan("taxed", 1220, vat="22")
    story.plan("exempt", 2800)
    firm = company(story, "card", plan="taxed", **BY_CARD)
    on(story, "02-01", "02-15")
    api.call("POST", f"/subscriptions/{firm.subscription.id}/change", {"plan": "exempt"})
    on(story, "02-15 13:00", "02-22")
    firm.do(cancellation.cancel_now, "credit")
    on(story, "03-01")
    lines = [(one.amount / 100, one.vat_rate, one.vat / 100) for one in ActLine.objects.order_by("pk")]
    assert lines == [(915, "22", 165), (-305, "22", -55), (700, "none", 0)]


def test_reissuing_a_balance_shifts_no_kopeck_between_months_or_into_vat(story, api):
    story.plan("taxed", 1220, vat="22")
    story.metered_plan("api", 1000, vat="22")
    story.jump_to("02-15")
    firms = [company(story, "postpaid", plan=plan, paid_until="02-15") for plan in ("taxed", "api", "api")]
    for when in ("02-20", "03-10"):
        on(story, when)
        firms[1].use(77)
    on(story, "03-15", "04-01")
    before = [acts(firm) for firm in firms]
    for amount in ("333.33", "100.07"):
        for firm in firms:
            firm.pay(amount)
            correct(firm, corrections.write_off, firm.invoices[-1], Choice.REISSUE)
        tick.run()
        assert [acts(firm) for firm in firms] == before
    assert figures(api, "deferred-revenue?from=2027-03&to=2027-04", "deferred") == {}


def test_a_period_paid_on_an_invoice_and_its_reissued_balance_is_one_purchase(story, api):
    prompt, late = (company(story, paid_until="04-01") for _ in range(2))
    story.run_to("03-25")
    for firm in (prompt, late):
        firm.pay(400)
        correct(firm, corrections.write_off, firm.invoices[0], Choice.REISSUE)
    prompt.pay()
    story.run_to("04-16")
    prompt.do(cancellation.cancel_now, "credit")
    on(story, "05-01", "06-01")
    assert (late.status, acts(late), revenue(api, "monthly")) == ("suspended", [], {"2027-04": "500"})
    late.pay()
    on(story, "06-16")
    late.do(cancellation.cancel_now, "credit")
    on(story, "07-01")
    assert [(firm.credit, acts(firm)) for firm in (prompt, late)] == [
        (500, ["04-15 500"]),
        (500, ["06-15 500"]),
    ]


def test_a_reissued_invoice_goes_by_the_day_and_the_vat_of_the_first(story, api, history):
    load(row(paid_until="2027-09-01", kind="company"))
    days = {"issue_date": "2026-11-25", "period_start": "2026-12-01", "period_end": "2026-12-31"}
    commands.run(*history(commands.invoice(vat="20", vat_amount="166.66", **days)))
    prepaying, firm = imported(), company(story, None)
    bill(firm, 1000)
    on(story, "03-01", "03-02")
    for one in (prepaying, firm):
        correct(one, corrections.void, one.invoices[0], Choice.REISSUE)
    tick.run()
    firm.pay(600)
    correct(firm, corrections.write_off, firm.invoices[1])
    closing.close_month(day("02-01"), now=clock.now(), actor="test")
    assert (acts(prepaying), prepaying.invoices[1].vat) == ([], 16666)
    assert (acts(firm), revenue(api)) == (["02-01 1000", "02-28 -400 corrects 02-01"], {"2027-02": "600"})


def test_a_part_payment_is_not_lost_when_its_reissued_balance_is_withdrawn(story):
    repriced, leaving = firms = [company(story) for _ in range(2)]
    on(story, "02-19")
    for firm in firms:
        firm.pay(400)
        correct(firm, corrections.write_off, firm.invoices[0], Choice.REISSUE)
    repriced.do(concessions.give_discount, percent=10, periods=1, reason="Loyal")
    leaving.do(cancellation.cancel)
    assert (repriced.pay().amount, leaving.credit) == (50_000, 400)
    on(story, "03-01", "04-01")
    assert (acts(repriced), acts(leaving)) == (["03-31 900"], [])


def test_a_part_payment_taken_back_after_its_balance_was_paid_is_a_debt_like_any_other(story):
    paying, forgiven = firms = [company(story) for _ in range(2)]
    on(story, "02-19")
    for firm in firms:
        part = firm.pay(400)
        correct(firm, corrections.write_off, firm.invoices[0], Choice.REISSUE)
        firm.pay()
        reverse(firm, part)
    correct(
        forgiven, corrections.write_off, next(one for one in forgiven.invoices if one.is_open), Choice.GRANT
    )
    story.run_to("03-20")
    on(story, "04-01")
    assert (paying.status, acts(paying), acts(forgiven)) == ("suspended", [], ["03-31 600"])
    assert paying.pay().amount == 40_000
    on(story, "05-01")
    assert acts(paying) == ["04-30 1000"]


def test_a_move_to_a_year_makes_no_act_for_less_than_nothing(story, api):
    yearly = story.plan("yearly", 7300, interval="year")
    given, elsewhere = company(story, None), company(story)
    give_credit(given, 1000)
    given.subscribe("pro", "transfer")
    on(story, "02-15")
    for firm in (given, elsewhere):
        firm.do(changes.change, plan=yearly)
        firm.pay()
    on(story, "03-01", "04-01")
    # At 20 a day, February's 280 is less than the 500 handed in.
    assert (acts(given), acts(elsewhere)) == (["03-31 400"], ["03-31 400"])
    assert list(revenue(api).items())[:2] == [("2027-03", "800"), ("2027-04", "1200")]


def test_the_audit_asks_for_no_act_between_late_usage_and_the_renewal_that_billed_it(story):
    story.metered_plan("api", 1000)
    firm = company(story, "card", plan="api", **BY_CARD)
    on(story, "02-01", "03-01", "03-20")
    firm.use(100, at="02-10")
    on(story, "03-29", "04-01", "04-01 13:00", "04-05")
    assert (firm.invoices[-1].total, watchdog.audit_findings(clock.now())) == (110_000, [])


def test_an_imported_invoice_gets_no_acts_for_days_after_an_early_end(story, history):
    story.plan("yearly", 36500, interval="year")
    load(row(plan="yearly", paid_until="2028-02-01", kind="company"))
    days = {"period_start": "2027-02-01", "period_end": "2028-01-31"}
    commands.run(*history(commands.invoice(status="paid", plan="yearly", total="36500", **days)))
    firm = imported()
    on(story, "03-01", "03-11")
    firm.do(cancellation.cancel_now, "credit")
    story.jump_to("03-25")
    assert firm.credit == 0
    refund(firm, firm.invoices[0], 30000)
    on(story, "04-01", "05-01")
    assert acts(firm) == ["02-28 2800", "03-11 3700"]


def test_an_individuals_imported_invoice_at_the_former_rate_of_vat_reaches_reports_and_1c(
    story, api, history
):
    load(row())
    paid = commands.invoice(status="paid", total="1200", vat="20")
    commands.run(*history(paid, payments=[commands.payment("1200", fee="30")]))
    assert revenue(api) == {"2027-01": "1000"}
    rate = "Документ.ОтчетОРозничныхПродажах/Услуги/Строка/СтавкаНДС/*"
    assert texts(books.exported(day("01-01")), rate) == ["20", "false", "false", "Общая"]


def test_kopecks_carried_onto_an_invoice_stay_with_the_act_that_stated_them(story, api):
    story.plan("taxed", 1220, vat="22")
    unpaid, part_paid, forgiven = firms = [company(story, "link", plan="taxed") for _ in range(3)]
    on(story, "02-26")
    for firm in firms:
        firm.pay("1219.50")
    on(story, "02-26 13:00", "03-29", "04-01", "04-02")
    part_paid.pay(400)
    for firm in (unpaid, part_paid):
        correct(firm, corrections.write_off, firm.invoices[1], Choice.REISSUE)
    assert (unpaid.pay().amount, part_paid.pay().amount) == (122_050, 82_050)
    correct(forgiven, corrections.write_off, forgiven.invoices[1], Choice.GRANT)
    for firm in firms:
        firm.do(cancellation.cancel)
    on(story, "05-01", "05-03")
    lines = [
        list(ActLine.objects.filter(customer=firm.id).values_list("amount", "vat")) for firm in firms[:2]
    ]
    assert (lines, acts(forgiven), refunds.failing()) == (
        [[(122_000, 22_000)] * 2] * 2,
        ["03-31 1220", "04-02 -0.50 corrects 03-31"],
        [],
    )
    assert figures(api, "deferred-revenue?from=2027-05&to=2027-05", "deferred") == {}


def test_the_rounding_of_days_not_served_makes_no_act_and_dates_none(story):
    story.plan("yearly", 9990, interval="year", vat="22")
    story.plan("taxed", 990, vat="22")
    leaving = company(story, "card", plan="yearly", **BY_CARD)
    on(story, "02-01", "02-15")
    waiting = company(story, "link", plan="taxed", paid_until=None)
    waiting.pay()
    on(story, "02-26")
    waiting.do(changes.change, quantity=4)
    on(story, "03-01", "03-02")
    waiting.pay()
    on(story, "03-03")
    assert acts(waiting) == ["02-28 495"]
    waiting.do(cancellation.cancel)
    story.jump_to("05-02")
    leaving.do(cancellation.cancel_now, "credit")
    on(story, "06-01")
    assert acts(leaving)[3:] == ["05-01 27.38"]


def test_an_individual_who_paid_by_card_and_moves_to_a_year_by_transfer_gets_no_act_below_zero(story):
    yearly = story.plan("yearly", 7300, interval="year")
    anna = story.subscriber("card", **BY_CARD)
    on(story, "02-01", "02-15")
    anna.do(concessions.set_collection, "transfer")
    anna.do(changes.change, plan=yearly)
    anna.pay()
    on(story, "03-01", "04-01")
    assert acts(anna) == ["03-31 400"]


def test_the_reissued_balance_of_an_imported_invoice_keeps_its_add_ons_share(story, history):
    story.add_on("disk", 400)
    firm = story.customer("a", kind="company")
    firm.subscribe("pro", "transfer", paid_until="02-01", add_ons={"disk": 1})
    days = {"period_start": "2027-02-01", "period_end": "2027-02-28"}
    commands.run(*history(commands.invoice(plan="pro", total="1400", **days)))
    correct(firm, corrections.write_off, firm.invoices[0], Choice.REISSUE)
    firm.pay()
    story.jump_to("02-15")
    firm.do(changes.change, quantity=2)
    assert firm.invoices[-1].total == 50_000


def test_a_day_with_fees_and_more_refunds_than_payments_has_no_purchase_below_zero(story):
    anna = story.subscriber("card", **BY_CARD)
    on(story, "02-01", "02-02")
    refunds.refund(anna, 800)
    with anna.acting() as account:
        settlement.book(
            account, amount=50_000, fee=1500, source="card", gateway="sandbox", received_on=day("02-02")
        )
    body, report = books.exported(day("02-01")), "Документ.ОтчетБанкаПоОперациямЭквайринга"
    assert [texts(body, f"{report}/{rows}/Строка/Сумма") for rows in ("Покупки", "Возвраты")] == [
        [],
        ["300.00"],
    ]


def test_money_that_paid_for_usage_still_does_when_the_balance_is_reissued(story, api):
    story.metered_plan("api", 1000)
    firm = company(story, "card", plan="api", card=["ok", "insufficient_funds"], paid_until=None)
    on(story, "02-01", "02-10")
    firm.use(400)
    on(story, "03-01")
    firm.pay(300)
    before = list(figures(api, "receivables", "served", "served").values())
    correct(firm, corrections.write_off, firm.invoices[-1], Choice.REISSUE)
    assert (firm.invoices[-1].total, before) == (110_000, ["100"])
    assert list(figures(api, "receivables", "served", "served").values()) == before


def test_days_handed_in_at_another_rate_of_vat_come_off_the_act_that_states_them(story):
    story.plan("taxed", 1220, vat="22")
    exempt, yearly = story.plan("exempt", 2800), story.plan("yearly", 36500, interval="year")
    Seller.objects.update(acts_by="period", director="Петров Пётр")
    prompt, longer, late = firms = [company(story, plan="taxed", paid_until=None) for _ in range(3)]
    tick.run()
    for firm in firms:
        firm.pay()
    story.jump_to("02-15")
    for firm, plan in zip(firms, (exempt, yearly, exempt), strict=True):
        firm.do(changes.change, plan=plan)
    prompt.pay()
    longer.pay()
    on(story, "03-01", "03-02")
    late.pay()
    tick.run()
    refund(late, late.invoices[1], 395)
    tick.run()
    assert [acts(firm) for firm in firms] == [
        ["02-28 2010"],
        ["02-28 610"],
        [
            "02-28 1220",
            "02-28 1400",
            "03-02 -610 corrects 02-28",
            "03-02 -700 corrects 02-28",
            "03-02 305 corrects 02-28",
        ],
    ]
    files = [books.upd(upd.document(act).render()) for firm in firms for act in acts_of(firm)]
    totals = [float(one.find(".//ВсегоОпл").get("СтТовУчНалВсего")) for one in files]
    assert totals == [2010, 610, 1220, 1400, 610, 700, 915]


def test_a_balance_that_a_refund_left_for_usage_alone_is_reissued_as_usage(story):
    story.metered_plan("api", 1220, vat="22")
    firm = company(story, "card", plan="api", card=["ok", "insufficient_funds"], paid_until=None)
    on(story, "02-01", "02-10")
    firm.use(610)
    on(story, "03-01")
    firm.pay(1586)
    refund(firm, firm.invoices[1], 1342)
    tick.run()
    before = acts(firm)
    correct(firm, corrections.write_off, firm.invoices[1], Choice.REISSUE)
    tick.run()
    assert (before[-1], acts(firm)) == ("02-28 -122 corrects 02-28", before)
    firm.pay()
    on(story, "03-02")
    firm.do(cancellation.cancel)
    on(story, "04-01")
    assert acts(firm) == before


def test_days_paid_elsewhere_and_handed_in_at_other_vat_correct_a_sale_that_is_not_here(story, history):
    story.plan("taxed", 1220, vat="22")
    exempt = story.plan("exempt", 2800)
    Seller.objects.update(director="Петров Пётр")
    details = {"plan": "taxed", "kind": "company", "collection": "transfer", "inn": PAYER_INN}
    load(row(**details), row("b", **details))
    january = {"period_start": "2027-01-01", "period_end": "2027-01-31", "issue_date": "2027-01-01"}
    february = {"period_start": "2027-02-01", "period_end": "2027-02-28", "customer_id": "b", "number": "7"}
    paid = (
        commands.invoice(status="paid", plan="taxed", total="1220", vat="22", **one)
        for one in (january, february)
    )
    commands.run(*history(*paid))
    elsewhere, here = imported(), imported("b")
    on(story, "02-15")
    for firm in (elsewhere, here):
        firm.do(changes.change, plan=exempt)
    elsewhere.pay()
    on(story, "03-01", "03-02")
    here.pay()
    tick.run()
    refund(elsewhere, elsewhere.invoices[1], 395)
    tick.run()
    assert acts(here) == ["02-28 1220", "02-28 -610 corrects 02-28", "02-28 1400"]
    assert acts(elsewhere) == [
        "01-31 1220",
        "02-28 1400",
        "02-28 -610",
        "02-28 -700 corrects 02-28",
        "02-28 305 corrects 02-28",
    ]
    with pytest.raises(upd.NoUpd, match="where it was issued"), translation.override("en"):
        upd.document(acts_of(elsewhere)[2])
    body = books.exported(day("02-01"))
    assert not [one.text for one in body.iterfind(".//Услуги/Строка/*", ED) if str(one.text).startswith("-")]
    assert books.sales_in(body) == {"acts": 240_500, "vat": 5_500}
    assert len(texts(body, "*/ДокументРеализации/*")) == 2


def test_days_are_handed_in_at_the_rates_of_vat_at_which_they_were_earned(story):
    story.plan("taxed", 1220, vat="22")
    exempt, dear = story.plan("exempt", 2800), story.plan("dear", 6100, vat="22")
    yearly = story.plan("yearly", 3650, interval="year")
    Seller.objects.update(director="Петров Пётр")
    whole, half, longer, twice = firms = [company(story, plan="taxed", paid_until=None) for _ in range(4)]
    for firm, given in ((whole, 1220), (half, 610), (longer, 610)):
        give_credit(firm, given)
    tick.run()
    for firm in firms[1:]:
        firm.pay()
    story.jump_to("02-15")
    for firm, plan in zip(firms, (exempt, exempt, yearly, exempt), strict=True):
        firm.do(changes.change, plan=plan)
        firm.pay()
    refund(twice, twice.invoices[1], 395)
    twice.do(changes.change, plan=dear)
    twice.pay()
    assert [(firm.invoices[-1].total, firm.invoices[-1].vat) for firm in firms] == [
        (79_000, 0),
        (79_000, -5_500),
        (304_000, -5_500),
        (204_500, 49_500),
    ]
    on(story, "03-01")
    assert [[(act.total, act.vat) for act in acts_of(firm)] for firm in firms] == [
        [(79_000, 0)],
        [(140_000, 5_500)],
        [(30_500, 5_500)],
        [(366_000, 66_000)],
    ]
    assert all(len(books.upd(upd.document(acts_of(firm)[0]).render())) for firm in firms)
    assert books.sales_in(books.exported(day("02-01"))) == {"acts": 615_500, "vat": 77_000}


def test_a_credit_note_on_a_move_to_other_vat_has_the_vat_of_its_days(story):
    story.plan("taxed", 1220, vat="22")
    yearly, cheap = story.plan("yearly", 36500, interval="year"), story.plan("cheap", 3650, interval="year")
    waited, refunded, undone = firms = [
        company(story, "link", plan="taxed", paid_until=None) for _ in range(3)
    ]
    tick.run()
    for firm in firms:
        firm.pay()
    story.jump_to("02-15")
    for firm, plan in zip(firms, (yearly, yearly, cheap), strict=True):
        firm.do(changes.change, plan=plan)
    refunded.pay()
    undone.pay()
    story.jump_to("02-22")
    waited.pay()
    refund(undone, undone.invoices[1], 3040)
    story.jump_to("03-01")
    refund(refunded, refunded.invoices[1], 17550)
    tick.run()
    notes = [CreditNote.objects.get(customer=firm.id) for firm in firms]
    assert [(note.amount, note.vat) for note in notes] == [
        (39_500, -5_500),
        (1_755_000, 0),
        (304_000, -11_000),
    ]
    lines = [ActLine.objects.filter(customer=firm.id, vat_rate="22") for firm in firms]
    taxed = [(sum(one.amount for one in own), sum(one.vat for one in own)) for own in lines]
    assert taxed == [(91_500, 16_500), (61_000, 11_000), (122_000, 22_000)]
    assert [acts(firm) for firm in firms] == [["02-28 1615"], ["02-28 2010"], ["02-28 1220"]]
    printed = forms.text(documents.credit_note_pdf(notes[0]).render())
    assert all(figure in printed for figure in ("22% -305.00", "No VAT 700.00", "22%: -55.00"))


def test_an_upgrade_earns_the_vat_on_its_invoice_though_the_plan_is_edited_before_it_is_paid(story):
    story.plan("taxed", 1220, vat="22")
    dear = story.plan("dear", 2440, vat="22")
    firm = company(story, "link", plan="taxed", paid_until=None)
    tick.run()
    firm.pay()
    story.jump_to("02-15")
    firm.do(changes.change, plan=dear)
    Plan.objects.filter(code="dear").update(vat="none")
    firm.pay()
    on(story, "03-01")
    assert [(act.total, act.vat) for act in acts_of(firm)] == [(183_000, 33_000)]


def test_a_refund_of_periods_at_two_rates_of_vat_has_the_vat_of_the_days_to_come(story):
    story.plan("short", 1220, interval="week", next_vat="22", next_vat_from=day("02-08"))
    firm = company(story, "link", plan="short", paid_until="02-01")
    on(story, "02-08")
    [both] = firm.invoices
    firm.pay()
    refund(firm, both, 1220)
    assert (both.total, both.vat, CreditNote.objects.get().vat) == (244_000, 22_000, 22_000)
    on(story, "03-01")
    stated = ActLine.objects.filter(invoice=both.id).values_list("vat_rate", "amount", "vat")
    assert list(stated) == [("none", 122_000, 0)]


@pytest.mark.parametrize(("old", "new"), [("22", "none"), ("none", "22")])
def test_money_taken_off_days_that_were_handed_in_comes_off_those_that_replaced_them(story, api, old, new):
    story.plan("first", 1220, vat=old)
    second = story.plan("second", 3660, vat=new)
    whole, part, voided, both, undone = firms = [
        company(story, plan="first", paid_until=None) for _ in range(5)
    ]
    tick.run()
    for firm in firms:
        firm.pay()
    story.jump_to("02-15")
    for firm in firms:
        firm.do(changes.change, plan=second)
        firm.pay()
    refund(both, both.invoices[1], 610)
    for firm, amount in ((whole, 1220), (part, 305), (both, 1220), (undone, 1220)):
        refund(firm, firm.invoices[0], amount)
    refund(both, both.invoices[1], 305)
    correct(voided, corrections.void, voided.invoices[0], Choice.GRANT)
    correct(undone, corrections.void, undone.invoices[1])
    printed = CreditNote.objects.get(customer=whole.id)
    correct(whole, corrections.reissue, whole.invoices[1])
    correct(whole, corrections.reissue, whole.invoices[0])
    on(story, "03-01")

    def at(rate, roubles):
        return {rate: (roubles * 100, money.included_vat(roubles * 100, rate))}

    def by_rate(lines):
        sums = {rate: [(one.amount, one.vat) for one in lines if one.vat_rate == rate] for rate in (old, new)}
        return {
            rate: total for rate, own in sums.items() if any(total := tuple(map(sum, zip(*own, strict=True))))
        }

    left = [at(new, 1220), at(old, 610) | at(new, 1525), at(new, 1220), at(new, 305), {}]
    assert [by_rate(ActLine.objects.filter(customer=firm.id)) for firm in firms] == left
    assert printed.vat == 11_000
    for note in CreditNote.objects.filter(customer=whole.id):
        assert by_rate(documents._credited(note, "")) == at(old, 610) | at(new, 610)
    vat = sum(tax for one in left for _amount, tax in one.values())
    assert books.sales_in(books.exported(day("02-01"))) == {"acts": 488_000, "vat": vat}
    sales = Entry.objects.filter(kind__in=["invoices", "voided", "credit_notes"], day__lt=day("03-01"))
    march = Invoice.objects.filter(period_start=day("03-01")).values("pk")
    assert sum(one.vat for one in sales.exclude(subject__in=march)) == vat
    for kind in ("counted", "daily", "monthly", "period_start", "payment_date"):
        assert sum(one.amount for one in Entry.objects.filter(kind=kind)) == 488_000 - vat


def test_vat_that_came_off_an_upgrade_is_not_reversed_again_by_the_next_or_by_a_reissue(story):
    story.plan("first", 1220)
    taxed = story.plan("taxed", 12200, vat="22", interval="year")
    exempt, monthly = story.plan("exempt", 36600, interval="year"), story.plan("monthly", 3660, vat="22")
    before, after, reissued = firms = [company(story, plan="first", paid_until=None) for _ in range(3)]
    tick.run()
    for firm in firms:
        firm.pay()
    story.jump_to("02-15")
    for firm, plan in ((before, taxed), (after, taxed), (after, exempt)):
        firm.do(changes.change, plan=plan)
        firm.pay()
    reissued.do(changes.change, plan=monthly)
    for firm in firms:
        refund(firm, firm.invoices[0], 1220)
    before.do(changes.change, plan=exempt)
    correct(reissued, corrections.write_off, reissued.invoices[1], Choice.REISSUE)
    before.pay()
    reissued.pay()
    vats = [
        sum(one.vat for one in firm.invoices)
        - sum(one.vat for one in CreditNote.objects.filter(customer=firm.id))
        for firm in firms
    ]
    assert vats == [0, 0, 22_000]
    on(story, "03-01")
    assert [[act.vat for act in acts_of(firm)] for firm in firms] == [[0], [0], [22_000]]


def test_a_refund_follows_the_days_to_come_through_every_upgrade(story):
    story.plan("first", 2800)
    taxed, exempt = story.plan("taxed", 5600, vat="22"), story.plan("exempt", 8400)
    firm = company(story, plan="first", paid_until=None)
    tick.run()
    firm.pay()
    for when, plan in (("02-15", taxed), ("02-22", exempt)):
        story.jump_to(when)
        firm.do(changes.change, plan=plan)
        firm.pay()
    refund(firm, firm.invoices[0], 700)
    on(story, "03-01")
    assert [(act.total, act.vat) for act in acts_of(firm)] == [(420_000, money.included_vat(140_000, "22"))]


@pytest.mark.parametrize(
    ("old", "price", "new", "dearer"), [("none", 1000, "22", 1220), ("22", 610, "10", 1210)]
)
def test_a_refund_lowers_both_rates_of_an_upgrade_whose_money_or_vat_cancels_out(
    story, old, price, new, dearer
):
    story.plan("first", price, vat=old)
    second = story.plan("second", dearer, vat=new)
    firm = company(story, plan="first", paid_until=None)
    tick.run()
    firm.pay()
    story.jump_to("02-15")
    firm.do(changes.change, plan=second)
    firm.pay()
    refund(firm, firm.invoices[1], firm.invoices[1].total / 200)
    on(story, "03-01")
    halves = [(old, -price * 25), (new, dearer * 25)]
    stated = ActLine.objects.filter(invoice=firm.invoices[1].id).order_by("pk")
    for lines in (stated, documents._credited(CreditNote.objects.get(), "")):
        assert [(one.vat_rate, one.amount, one.vat) for one in lines] == [
            (rate, amount, money.included_vat(amount, rate)) for rate, amount in halves
        ]


def test_a_year_handed_in_at_other_vat_leaves_no_kopecks_in_later_acts(story):
    story.plan("first", 2800, vat="22")
    taxed = story.plan("taxed", 35000, vat="22", interval="year")
    exempt = story.plan("exempt", 73000, interval="year")
    Seller.objects.update(director="Петров Пётр")
    firm = company(story, "link", plan="first", paid_until=None)
    tick.run()
    firm.pay()
    for when, plan in (("02-12", taxed), ("02-18", exempt)):
        story.jump_to(when)
        firm.do(changes.change, plan=plan)
        firm.pay()
    on(story, "07-01")
    later = [(620_000, 0), (600_000, 0)] * 2
    assert [(act.total, act.vat) for act in acts_of(firm)[1:]] == later
    assert all(upd.document(act) for act in acts_of(firm))


@pytest.mark.parametrize(
    "steps",
    [
        [("02-12", "taxed"), ("02-15", "refund"), ("02-18", "exempt")],
        [("02-12", "taxed"), ("02-15", "refund"), ("02-18", "reissue"), ("02-20", "exempt")],
        [("02-08", "credit"), ("02-12", "taxed"), ("02-18", "exempt")],
    ],
)
def test_an_upgrade_takes_no_more_off_the_old_rate_of_vat_than_its_days_still_earn(story, steps):
    story.plan("first", 2800, vat="22")
    plans = {
        "taxed": story.plan("taxed", 36500, vat="22", interval="year"),
        "exempt": story.plan("exempt", 73000, interval="year"),
    }
    Seller.objects.update(director="Петров Пётр")
    firm = company(story, "link", plan="first", paid_until=None)
    tick.run()
    firm.pay()
    for when, step in steps:
        story.jump_to(when)
        if step == "refund":
            refund(firm, firm.invoices[-1], 11484)
        elif step == "reissue":
            correct(firm, corrections.reissue, firm.invoices[-1])
        elif step == "credit":
            give_credit(firm, 2000)
        else:
            firm.do(changes.change, plan=plans[step])
            firm.pay()
    on(story, "05-01")
    acts = acts_of(firm)
    assert [(act.corrects_id, act.vat) for act in acts[1:]] == [(None, 0)] * 2
    assert all(upd.document(act) for act in acts)


def test_kopecks_of_a_rate_of_vat_that_sold_nothing_stay_out_of_later_acts(story):
    story.plan("first", 2800)
    taxed = story.plan("taxed", 36500, vat="22", interval="year")
    exempt = story.plan("exempt", 73000, interval="year")
    firm = company(story, "link", plan="first", paid_until=None)
    tick.run()
    firm.pay()
    for when, plan in (("02-12", taxed), ("02-15", exempt)):
        story.jump_to(when)
        firm.do(changes.change, plan=plan)
        firm.pay()
    correct(firm, corrections.void, firm.invoices[0], Choice.GRANT)
    on(story, "07-01")
    assert [(act.total, act.vat) for act in acts_of(firm)[1:]] == [(620_000, 0), (600_000, 0)] * 2
