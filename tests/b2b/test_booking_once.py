"""One transfer that is heard of twice, by any two ways and in either order, is booked once."""

import importlib
import re

import pytest
from django.apps import apps
from django.db import transaction
from django.db.models import Value

from billing import corrections
from core.migrating import unfrozen
from customers.models import Customer
from payments.models import Payment
from payments.models.bank import BankTransfer
from tests.support import commands
from tests.support.b2b import (
    OTHER_INN,
    balances,
    bill,
    company,
    credit,
    money_held,
    on_invoice,
    outcomes,
    upload,
)
from tests.support.exchange_files import PAYER_INN
from tests.support.import_files import imported, load, row

QUESTION = "This may be money that is already booked"
COMPANY = {"kind": "company", "inn": PAYER_INN, "collection": "transfer"}
DECEMBER = {"number": "A-1", "issue_date": "2026-12-22", "status": "paid"}


@pytest.fixture
def firm(story):
    """It owes 12,000 on invoice 10001 and 5,000 on 10002, and it is 20 February."""
    firm = company(story, None)
    bill(firm, 12000), bill(firm, 5000, "Training")
    story.jump_to("02-20")
    return firm


def confirm(api, number, amount, reference, **more):
    body = {"amount": f"{amount}.00", "reference": reference, **more}
    return api.send("POST", f"/invoices/{number}/payments", body)


def arrives(on, amount, purpose, **options):
    return upload(on, on, credit(on, amount, purpose, **options)).transfers[0]


def tick(page):
    return re.search(r'name="separate_from" value="([^"]+)"', page.text)[1]


# A confirmation first


@pytest.mark.parametrize("named", ["10003", "10001"])
def test_a_confirmation_is_recognised_after_a_reissue(story, firm, named):
    firm.pay(5000, dated="02-20", reference="by phone")
    on_invoice(firm, corrections.reissue, firm.invoices[0], "New KPP")
    story.jump_to("02-25")
    arrives("02-24", 5000, f"Оплата по счёту № {named}")
    # Nor is it linked: it may be the second instalment.
    assert (outcomes(), money_held()) == (["review perhaps_confirmed"], 5000)


def test_a_confirmation_is_recognised_on_the_invoice_that_took_it_as_credit(story, firm):
    firm.pay(5000, invoice=firm.invoices[1], dated="02-14", reference="by phone")
    on_invoice(firm, corrections.void, firm.invoices[1], "Not ordered")
    arrives("02-19", 5000, "Оплата по счёту № 10001")
    assert (outcomes(), money_held()) == (["review perhaps_confirmed"], 5000)


def test_a_confirmation_with_no_date_may_be_of_any_day_since_the_invoice(story, firm, api):
    story.jump_to("02-28")
    confirm(api, 10001, 5000, "by phone")
    arrives("02-03", 5000, "За услуги")
    assert (outcomes(), money_held()) == (["review perhaps_confirmed"], 5000)


def test_so_may_one_with_the_date_that_the_form_offered(firm, boss):
    boss.do("confirm-payment", firm.invoices[0], amount="6000", reference="by phone")
    arrives("02-03", 6000, "За услуги")
    assert (outcomes(), money_held()) == (["review perhaps_confirmed"], 6000)


def test_a_late_confirmation_is_recognised_by_its_order(story, firm):
    firm.pay(5000, dated="02-20", reference="п/п 55")
    arrives("02-02", 5000, "За услуги")
    assert (outcomes(), money_held()) == (["review perhaps_confirmed"], 5000)


def test_a_parents_transfer_does_not_also_pay_its_own_invoice(story, firm):
    parent = company(story, None, OTHER_INN)
    bill(parent, 12000)
    firm.pay(dated="02-20", reference="п/п 55")
    arrives("02-20", 12000, "За услуги", inn=OTHER_INN)
    assert (outcomes(), money_held()) == (["review perhaps_confirmed"], 12000)


@pytest.mark.parametrize("amount", [12000, 20000])
def test_a_parents_transfer_goes_on_a_balance_only_after_a_question(story, firm, boss, amount):
    company(story, None, OTHER_INN)
    firm.pay(dated="02-14", reference="п/п 55")
    transfer = arrives("02-19", amount, "За услуги", inn=OTHER_INN)
    asked = boss.do("credit-transfer", transfer)
    assert money_held() == 12000
    assert QUESTION in asked.text
    assert "п/п 55" in asked.text
    boss.do("credit-transfer", transfer, separate_from=tick(asked))
    assert money_held() == 12000 + amount


def test_a_transfer_confirmed_while_it_waited_is_not_settled_unasked(firm, boss):
    transfer = arrives("02-19", 3000, "За ООО «Ромашка»", inn=OTHER_INN)
    firm.pay(3000, dated="02-20", reference="by phone")
    asked = boss.do("settle-transfer", transfer, invoice_0="10002")
    assert money_held() == 3000
    firm.pay(2000, dated="02-19", reference="п/п 55")
    # The tick was for the payment that was shown, not for one that came since.
    assert QUESTION in boss.do("settle-transfer", transfer, invoice_0="10002", separate_from=tick(asked)).text
    assert money_held() == 5000


def test_the_link_is_suggested_first_and_any_other_suggestion_asks(firm, boss):
    firm.pay(5000, dated="02-14", reference="by phone")
    transfer = arrives("02-19", 5000, "За услуги")
    link, settle, *_ = re.findall(r'name="suggestion" value="(\w+)"', boss.read("/admin/review/"))
    boss.send("accept-suggestion", transfer, suggestion=settle)
    assert money_held() == 5000
    boss.send("accept-suggestion", transfer, suggestion=link)
    assert (outcomes(), money_held()) == (["linked staff"], 5000)


def test_linking_one_part_does_not_book_another_part_again(firm, boss):
    first = firm.pay(reference="by phone", dated="02-18")
    firm.pay(reference="by email", dated="02-18")
    transfer = arrives("02-19", 17000, "За услуги")
    asked = boss.do("link-transfer", transfer, payments=[first.pk])
    assert money_held() == 17000
    assert "by email" in asked.text


# Two confirmations


def test_a_call_with_no_date_is_the_same_after_midnight(story, firm, api):
    first = confirm(api, 10001, 5000, "by phone")
    story.jump_to("02-21")
    again = confirm(api, 10001, 5000, "by phone")
    assert (again.status_code, again.json()["id"], money_held()) == (200, first.json()["id"], 5000)


def test_a_call_with_no_date_is_asked_about_a_month_later(story, firm, api):
    first = confirm(api, 10001, 5000, "instalment").json()["id"]
    story.jump_to("03-20")
    assert (confirm(api, 10001, 5000, "instalment").status_code, money_held()) == (409, 5000)
    calls = [confirm(api, 10001, 5000, "instalment", **more) for more in ({"separate_from": [first]}, {})]
    assert ([call.status_code for call in calls], money_held()) == ([201, 200], 10000)


def test_an_order_confirmed_again_in_other_words_is_booked_once(firm, api, boss):
    boss.do("confirm-payment", firm.invoices[0], amount="5000", reference="п/п 55", received_on="2027-02-18")
    assert (confirm(api, 10001, 5000, "55", date="2027-02-19").status_code, money_held()) == (200, 5000)


def test_a_colleagues_confirmation_on_another_invoice_is_asked_about(firm, staff):
    staff("manager").do("confirm-payment", firm.invoices[1], reference="by phone")
    asked = staff("accountant").do("confirm-payment", firm.invoices[0], amount="5000", reference="п/п 55")
    assert money_held() == 5000
    assert QUESTION in asked.text


def test_a_programs_instalments_are_each_booked(firm, api):
    calls = [("first", None), ("second", None), ("cash", "2027-01-18"), ("cash", "2027-01-25")]
    assert [confirm(api, 10001, 1000, text, date=day).status_code for text, day in calls] == [201] * 4


# A statement first


@pytest.mark.parametrize("number", [10001, 10002])
def test_the_api_is_asked_about_money_that_a_statement_booked(firm, api, number):
    arrives("02-14", 5000, "Оплата по счёту № 10001")
    asked = confirm(api, number, 5000, "by phone", date="2027-02-20")
    assert (asked.status_code, money_held()) == (409, 5000)
    assert (asked.json()["code"], asked.json()["payments"]) == (
        "perhaps_booked",
        [str(Payment.objects.get().id)],
    )
    answer = {"date": "2027-02-20", "separate_from": asked.json()["payments"]}
    assert [confirm(api, number, 5000, "by phone", **answer).status_code for _ in range(2)] == [201, 200]
    assert money_held() == 10000


def test_staff_see_the_payments_and_can_still_book_a_second_one(firm, boss):
    arrives("02-14", 5000, "Оплата по счёту № 10001")
    invoice, typed = firm.invoices[0], {"amount": "5000", "reference": "by phone"}
    assert "№ 55, 14.02.2027" in boss.read(f"/admin/do/confirm-payment/{invoice.pk}/")
    asked = boss.do("confirm-payment", invoice, **typed)
    assert money_held() == 5000
    boss.do("confirm-payment", invoice, **typed, separate_from=tick(asked))
    assert money_held() == 10000


def test_an_order_on_a_parents_balance_is_not_confirmed_for_its_subsidiary_unasked(story, firm, api, boss):
    company(story, None, OTHER_INN)
    boss.do("credit-transfer", arrives("02-14", 20000, "За услуги", inn=OTHER_INN))
    assert (confirm(api, 10001, 12000, "п/п 55").status_code, money_held()) == (409, 20000)
    assert confirm(api, 10001, 12000, "п/п 56").status_code == 201


@pytest.mark.parametrize("change", [{"purpose": "Аванс по счёту № 10001"}, {"ПлательщикСчет": ""}])
def test_a_row_that_may_repeat_another_is_not_booked_unasked(firm, boss, change):
    upload("02-19", "02-19", credit("02-19", 5000))
    upload("02-19", "02-19", credit("02-19", 5000, **change))
    assert money_held() == 5000
    boss.do("credit-transfer", BankTransfer.objects.get(outcome="review"))
    assert (outcomes(), money_held()) == (["booked inn_and_number", "review changed"], 5000)


# An earlier system


@pytest.fixture
def undated_history(history):
    """Imported on 1 February: one invoice of 1,000 paid on an unknown day, and one of 1,000 open."""
    load(row(**COMPANY))
    commands.run(*history(commands.invoice(**DECEMBER), commands.invoice("A-2", issue_date="2027-01-05")))


def test_a_guessed_date_does_not_make_a_transfer_new_money(undated_history, boss):
    transfer = arrives("01-10", 1000, "За услуги")
    assert (outcomes(), money_held()) == (["review perhaps_confirmed"], 1000)
    boss.do("link-transfer", transfer, payments=[Payment.objects.get().pk])
    assert (outcomes(), money_held()) == (["linked staff"], 1000)


@pytest.mark.parametrize(("day", "purpose"), [("02-02", "За услуги"), ("01-10", "По счёту № A-2")])
def test_a_transfer_after_the_import_or_for_an_open_invoice_is_new(story, undated_history, day, purpose):
    story.jump_to("02-03")
    arrives(day, 1000, purpose)
    assert balances(imported()) == [0, 0]


def test_an_imported_debt_is_confirmed_with_no_question(undated_history, api):
    assert confirm(api, "A-2", 1000, "by phone").status_code == 201


def test_a_true_date_is_believed(history):
    load(row(**COMPANY))
    paid = commands.invoice(**DECEMBER, paid_on="2026-12-22")
    commands.run(*history(paid, commands.invoice("A-2", issue_date="2027-01-05")))
    arrives("01-10", 1000, "За услуги")
    assert outcomes() == ["booked inn_and_amount"]


def test_an_upgrade_finds_the_dates_that_were_guessed(story, history):
    load(row(**COMPANY))
    dated = commands.invoice("A-2", issue_date="2027-01-03", status="paid", paid_on="2027-01-09")
    commands.run(*history(commands.invoice(**DECEMBER), dated, commands.invoice("A-3")))
    story.jump_to("02-10")
    commands.run(*history(commands.invoice("A-3", status="paid")))
    with transaction.atomic(), unfrozen("payments_payment"):
        for payment in Payment.objects.all():
            in_clear = Value(payment.external_id)
            Payment.objects.filter(pk=payment.pk).update(external_id=in_clear, date_is_guessed=False)
    importlib.import_module("payments.migrations.0002_release_0_2").mark_guessed_dates(apps, None)
    marked = dict(Payment.objects.values_list("invoice__number", "date_is_guessed"))
    assert marked == {"A-1": True, "A-2": False, "A-3": True}


def test_a_transfer_may_be_the_opening_credit(history):
    load(row(**COMPANY, credit="400"))
    commands.run(*history(commands.invoice("A-2", issue_date="2027-01-05")))
    arrives("01-10", 400, "По счёту № A-2")
    assert (outcomes(), money_held()) == (["review perhaps_confirmed"], 400)


@pytest.mark.parametrize("payments", [[], [commands.payment("1000", invoice="A-1", date="2027-01-11")]])
def test_history_does_not_bring_money_that_is_on_the_balance(history, boss, payments):
    load(row(**COMPANY))
    boss.do("credit-transfer", arrives("01-10", 1000, "За услуги"))
    assert "already booked here" in commands.refused(
        *history(commands.invoice(**DECEMBER), payments=payments)
    )
    other = commands.payment("1000", invoice="A-1", date="2027-01-11", reference="п/п 54")
    commands.run(*history(commands.invoice(**DECEMBER), payments=[other]))
    assert money_held() == 2000


def test_opening_credit_does_not_bring_money_that_is_on_the_balance(story, boss):
    load(row(**COMPANY))
    boss.do("credit-transfer", arrives("01-10", 400, "Аванс"))
    summary = load(row(**COMPANY, credit="400"))
    assert money_held() == 400
    assert "credit is not booked" in str(summary.warnings)


def test_history_knows_a_confirmation_that_had_no_date(history, api):
    load(row(**COMPANY))
    commands.run(*history(commands.invoice("A-2", issue_date="2027-01-05")))
    confirm(api, "A-2", 400, "by phone")
    commands.run(*history(payments=[commands.payment("400", invoice="A-2", date="2027-01-10")]))
    assert money_held() == 400


# What must not be doubted, and what must


def test_monthly_payments_of_one_amount_never_wait_for_review(story, api):
    firm = company(story, None)
    for month in range(2, 8):
        story.jump_to(f"0{month}-05")
        number = bill(firm, 1000, f"Month {month}").number
        story.jump_to(f"0{month}-10")
        if month % 3:
            arrives(f"0{month}-09", 1000, "За услуги", number=str(month))
        else:
            assert confirm(api, number, 1000, "by phone").status_code == 201
    assert (outcomes(), money_held()) == (["booked inn_and_amount"] * 4, 6000)


@pytest.mark.parametrize("slug", ["credit-transfer", "settle-transfer"])
def test_roubles_are_never_booked_to_a_customer_who_pays_in_dollars(firm, boss, slug):
    Customer.objects.update(currency="USD")
    transfer = arrives("02-19", 5000, "Оплата по счёту № 10002")
    assert (outcomes(), money_held()) == (["review other_currency"], 0)
    assert "pays in USD" in boss.do(slug, transfer, invoice_0="10002").text
    assert money_held() == 0
