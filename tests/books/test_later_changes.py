"""What acts and the file for 1C say when something changes after the sale."""

from collections import Counter

import pytest
from django.utils import translation

from backfills.personal_data import anonymising
from billing import balance, cancellation, changes, concessions, corrections
from billing.corrections import Choice
from billing.engine import tick
from core import clock
from customers.models import Customer, Seller
from invoices.acts import upd
from invoices.models import ActLine, Invoice
from invoices.one_off import Item
from monitoring import watchdog
from notifications.models import Message
from payments import account_statement, settlement
from payments.attempts import pages
from payments.bank import review
from payments.disputes import handling
from payments.models import Refund
from payments.models.bank import BankTransfer
from payments.refunds import booking
from reports import act_issuing, closing
from sandbox import gateway
from sandbox.models import TestPage
from tests.story import day, give_credit
from tests.support import b2b, books, commands, refunds
from tests.support.b2b import PAYER_INN, bill, company
from tests.support.books import acts, acts_of, on, texts
from tests.support.import_files import imported, load, row
from tests.support.receipts import top_up
from tests.support.reports import correct, figures, refund, revenue, reverse

BY_CARD = {"card": ["ok"], "paid_until": None}
NEW_INN = "7731000016"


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
    for verdict in ("lost", "won", "lost", "won"):
        refunds.on_dispute(disputing, handling.close, verdict)
    on(story, "03-01")
    assert acts_of(erased)[0].buyer["inn"] == PAYER_INN
    anonymising.anonymise(erased.id, now=clock.now(), actor="test")
    refund(erased, erased.invoices[0], 30)
    tick.run()
    entries = account_statement.reconcile(disputing.customer, day("02-01"), day("02-01")).entries
    to_nobody = [letter.subject for letter in mailoutbox if "anonymised" in letter.to[0]]
    assert ([entry.document for entry in entries[1:3]], acts(erased), to_nobody) == (
        ["Оспоренная оплата восстановлена"] * 2,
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


def test_a_transfer_put_on_the_balance_stays_with_the_inn_whose_invoice_it_paid(story, api):
    firm = company(story, None)
    bill(firm, 1000)
    story.jump_to("02-10")
    b2b.upload("02-01", "02-09", b2b.credit("02-09", 1300, "За услуги"))
    review.credit(BankTransfer.objects.get().id, firm.id, **b2b.by_staff())
    on(story, "03-01")
    api.call("PATCH", "/customers/c1", {"inn": NEW_INN, "name": "ООО «Лютик»"})
    entries = account_statement.reconcile(firm.customer, day("02-01"), day("03-01")).entries
    assert [(entry.document, entry.amount / 100) for entry in entries] == [
        (f"Сальдо расчётов с прежним заказчиком: ООО «Ромашка», ИНН {PAYER_INN}", -300)
    ]


@pytest.mark.parametrize(("kind", "amount"), [("company", 300), ("person", 1000)])
def test_a_payment_and_its_refund_on_one_day_are_two_operations_in_1c(story, kind, amount):
    payer = story.subscriber("card", kind=kind, **BY_CARD)
    tick.run()
    refunds.refund(payer, amount)
    operations = books.exported(day("02-01")).iterfind("Документ.ОперацияПоПлатежнойКарте", books.ED)
    assert [texts(one, "КлючевыеСвойства/ВидОперации") + texts(one, "Сумма") for one in operations] == [
        ["ОплатаОтКлиентаПлатежнойКартой", "1000.00"],
        ["ВозвратОплатыКлиентуНаПлатежнуюКарту", f"{amount}.00"],
    ]


def test_the_accounting_export_has_a_payment_under_the_inn_that_the_statement_and_1c_have(story, api):
    def payers(month):
        rows = api.items(f"/reports/accounting/rows?from={month}&to={month}&part=payments")
        return [row["inn"] for row in rows]

    firm = company(story, None)
    bill(firm, 1000)
    story.jump_to("02-10")
    b2b.upload("02-01", "02-09", b2b.credit("02-09", 1000, "За услуги", inn=b2b.OTHER_INN))
    review.credit(BankTransfer.objects.get().id, firm.id, **b2b.by_staff())
    february = bill(firm, 200, "Report")
    firm.pay(reference="order 2")
    story.jump_to("03-05")
    march = bill(firm, 300, "Training")
    firm.pay(reference="order 3")
    closing.close_month(day("02-01"), now=clock.now(), actor="test")
    story.jump_to("03-06")
    api.call("PATCH", "/customers/c1", {"inn": NEW_INN, "name": "ООО «Лютик»"})
    for invoice in (february, march):
        correct(firm, corrections.reissue, invoice)
    assert (payers("2027-02"), payers("2027-03")) == ([PAYER_INN] * 2, [NEW_INN])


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


def test_a_top_up_by_card_goes_to_1c_under_the_name_of_an_individual_who_has_acts(story):
    anna = story.subscriber("transfer")
    on(story, "02-20")
    anna.pay()
    story.jump_to("03-05")
    asked = top_up(anna, 1000)
    with anna.acting() as account:
        invoices, details = [account.get(Invoice, asked.id)], {"gateway": "sandbox", "external_id": "1"}
        settlement.book(
            account,
            amount=asked.total,
            source="card",
            received_on=account.today,
            invoices=invoices,
            **details,
        )
    on(story, "04-01")
    body = books.exported(day("03-01"))
    [buyer] = texts(body, "Документ.РеализацияТоваровУслуг/Контрагент/Ссылка")
    assert texts(body, "Документ.ОперацияПоПлатежнойКарте/Контрагент/Ссылка") == [buyer]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.first_case_stands_in
def test_one_card_payment_for_a_retail_sale_and_an_act_is_shared_between_them_in_1c(story, order):
    def moved():
        found = Counter()
        for one in books.exported(day("02-01")).iterfind("Документ.ОперацияПоПлатежнойКарте", books.ED):
            [payer], [when] = texts(one, "Контрагент/Ссылка"), texts(one, "КлючевыеСвойства/Дата")
            sign = -1 if "Возврат" in texts(one, "КлючевыеСвойства/ВидОперации")[0] else 1
            found[when[5:10], "named" if payer == str(anna.id) else "retail"] += (
                sign * books.kopecks(one, "Сумма") // 100
            )
        return found

    anna = story.customer()
    retail = bill(anna, 1000)
    with anna.acting() as account:
        acted = balance.sell(account, [Item("Training", 50_000)], "transfer")
    first, second = [retail, acted][::order]
    pages.open_page(anna.id, now=clock.now(), return_url="", invoice_id=first.id, further_ids=[second.id])
    gateway.complete_page(TestPage.objects.get().token, "ok")
    on(story, "02-01 13:00", "02-02")
    refunds.refund(anna, 100, invoice=retail)
    on(story, "02-03")
    made = refunds.refund(anna, 200, invoice=acted)
    on(story, "02-04")
    with anna.acting() as account:
        booking.bounce(account, account.get(Refund, made.id))
    on(story, "02-05")
    refunds.enter_dispute(anna, "02-20", payment=refunds.payments_of(anna)[0])
    refunds.on_dispute(anna, handling.close, "lost")
    assert moved() == {
        ("02-01", "retail"): 1000,
        ("02-01", "named"): 500,
        ("02-02", "retail"): -100,
        ("02-03", "named"): -200,
        ("02-04", "named"): 200,
        ("02-05", "retail"): -900,
        ("02-05", "named"): -500,
    }
