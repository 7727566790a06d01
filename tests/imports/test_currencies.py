"""Money in one currency never meets a plan, an invoice or a customer in another."""

import io

import openpyxl
import pytest

from backfills.subscriber_import.subscribers import import_subscribers
from core import clock
from customers.models import Customer
from payments import settlement
from subscriptions.models import Plan
from tests.support.commands import invoice, payment, refused
from tests.support.import_files import counts, imported, load, row


def messages(summary):
    return [f"{error.row}: {error.message}" for error in summary.errors]


def workbook(number_format):
    book, values = openpyxl.Workbook(), row(price=12)
    book.active.append(list(values))
    book.active.append(list(values.values()))
    book.active.cell(2, len(values)).number_format = number_format
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_currency_column_must_name_the_plans_currency(story):
    story.plan("world", 12, currency="USD")
    dollars = [row("a", price="12.00", Currency="USD"), row("b", Currency="$")]
    assert messages(load(*dollars)) == [
        f"{number}: currency is USD, but the plan pro is priced in RUB." for number in (2, 3)
    ]
    assert counts(load(row("a", Валюта="руб."), row("b", plan="world", Валюта="usd"))) == (2, 0, 0)


@pytest.mark.parametrize(
    ("plan", "title", "found"),
    [("pro", "price, $", "USD"), ("pro", "Баланс (₴)", "₴"), ("world", "Цена, руб.", "RUB")],
)
def test_a_currency_in_a_columns_title_counts(story, plan, title, found):
    story.plan("world", 12, currency="USD")
    assert f"is in {found} by its column's title" in str(messages(load(row(plan=plan, **{title: "12"}))))


def test_a_title_may_name_the_right_currency(story):
    story.plan("world", 12, currency="USD")
    assert counts(load(row(plan="world", price_usd="9"))) == (1, 0, 0)
    assert imported().subscription.price == 900


@pytest.mark.parametrize("number_format", ['"$"#,##0.00', "[$$-409]#,##0.00", "#,##0.00\\ [$USD]"])
def test_a_cell_shown_in_dollars_is_dollars(story, number_format):
    summary = import_subscribers(workbook(number_format), now=clock.now())
    assert messages(summary) == ["2: price '12' is in USD, but RUB is expected."]


@pytest.mark.parametrize("number_format", ['#,##0.00\\ "₽"', "[$-409]0.00", "_-* #,##0.00\\ _€_-"])
def test_a_format_that_shows_no_other_currency_is_read(story, number_format):
    assert counts(import_subscribers(workbook(number_format), now=clock.now())) == (1, 0, 0)
    assert imported().subscription.price == 1200


def test_credit_alone_fixes_a_customers_currency(story, api):
    story.plan("world", 12, currency="USD")
    payer = story.customer("a")
    with payer.acting() as account:
        settlement.book(account, amount=500_000, source="bank", received_on=account.today)
    wanted = {"customer": "a", "plan": "world", "collection": "link"}
    assert api.send("POST", "/subscriptions", wanted).json().get("code") == "wrong_currency"
    assert messages(load(row(plan="world"))) == [
        "2: The plan is priced in USD, and the customer pays in RUB."
    ]
    assert Customer.objects.get().currency == "RUB"


def test_history_is_refused_for_a_plan_or_a_column_in_another_currency(story, history):
    story.plan("world", 12, currency="USD")
    load(row())
    paid = payment("5")
    paid["amount, $"] = paid.pop("amount")
    report = refused(*history(invoice(), invoice("A-2", plan="world", status="paid"), payments=[paid]))
    assert "Invoices, row 3: plan world is priced in USD, but this customer is billed in RUB." in report
    assert "Payments, row 2: amount '5' is in USD by its column's title" in report


def test_a_plans_price_cannot_be_typed_in_another_currency(story, boss):
    boss.do("add-plan", name="World", code="world", price="$12")
    assert not Plan.objects.filter(code="world").exists()
    boss.do("add-plan", name="World", code="world", price="$12", currency="USD")
    assert Plan.objects.get(code="world").price == 1200


def test_a_credit_limit_cannot_be_typed_in_another_currency(story, boss):
    payer = story.subscriber("link")
    boss.do("edit-customer", payer.customer, credit_limit="$500", extra_emails="")
    assert payer.customer.credit_limit is None
    boss.do("edit-customer", payer.customer, credit_limit="500 ₽", extra_emails="")
    assert payer.customer.credit_limit == 50_000


def test_a_credit_limit_does_not_pass_into_another_currency(story, api, boss):
    story.plan("world", 12, currency="USD")
    payer = story.customer("a")
    boss.do("edit-customer", payer.customer, credit_limit="50000", extra_emails="")
    wanted = {"customer": "a", "plan": "world", "collection": "link"}
    assert api.send("POST", "/subscriptions", wanted).json().get("code") == "wrong_currency"
    assert api.refusal("PATCH", "/customers/a", {"currency": "USD"}) == "409 currency_in_use"
    boss.do("edit-customer", payer.customer, currency="USD", credit_limit="$600", extra_emails="")
    api.create("/subscriptions", wanted)


def test_a_trials_card_is_saved_at_a_gateway_that_takes_the_plans_currency(story, api, client, open_till):
    roubles, dollars = open_till("tbank"), open_till("stripe")
    story.plan("world", 12, currency="USD", trial_days=14)
    story.customer("a")
    client.post(api.post("/customers/a/checkout", {"plan": "world"})["url"], {"consent": "on"})
    assert (bool(roubles.fake.requests), bool(dollars.fake.requests)) == (False, True)
