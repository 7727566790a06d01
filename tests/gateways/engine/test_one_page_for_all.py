"""A page that pays several invoices is the one way to pay each of them."""

import pytest

from core import clock
from dunning import charges
from invoices.models import Invoice
from payments.attempts import pages
from payments.models import Payment
from payments.refunds import requests

pytestmark = pytest.mark.gateways_take_turns


def at(story, when):
    story.jump_to(when)
    story.tick()


def taken(till):
    return [charge.amount // 100 for charge in till.fake.charges()]


@pytest.fixture
def anna(till, story):
    """She owes 1,000 and 500, her card was declined today, and she has opened a page for both."""
    anna = till.subscriber()
    story.plan("second", 500, currency=till.fake.currency)
    anna.subscribe("second", "card", paid_until="03-01")
    till.fake.decline_next()
    at(story, "03-01 12:00")
    first, second = anna.invoices
    anna.page = pages.open_page(
        anna.id,
        now=clock.now(),
        return_url="https://billing.example/back",
        invoice_id=first.id,
        further_ids=[second.id],
    )
    return anna


@pytest.mark.parametrize("page_first", [True, False])
def test_the_page_and_a_charge_for_its_second_invoice_never_both_take_money(till, story, anna, page_first):
    if page_first:
        till.fake.pay_page(anna.page)
    with anna.acting() as account:
        charges.retry(account, account.get(Invoice, anna.invoices[1].id))
    story.run_to("03-01 12:02")
    if not page_first:
        till.fake.pay_page(anna.page)
    till.hear()
    story.run_to("03-01 12:10")
    assert taken(till) == [1500 if page_first else 500]
    assert [invoice.status for invoice in anna.invoices] == ["paid" if page_first else "open", "paid"]
    assert (till.agreed_charges(), anna.credit) == (1, 0)


def test_a_page_for_the_second_invoice_alone_takes_its_place(till, story, anna):
    for url in (till.open_page(anna), anna.page):
        till.fake.pay_page(url)
        till.hear()
    assert (taken(till), [invoice.status for invoice in anna.invoices]) == ([500], ["open", "paid"])


def test_it_takes_nothing_once_its_second_invoice_is_paid_another_way(till, story, anna):
    anna.pay(invoice=anna.invoices[1])
    story.tick()
    till.fake.pay_page(anna.page)
    till.hear()
    assert (taken(till), anna.credit) == ([], 0)


@pytest.mark.parametrize("till", ["tbank"], indirect=True)
def test_a_refund_of_its_second_invoice_names_that_invoice(till, story, anna):
    till.fake.pay_page(anna.page)
    till.hear()
    with anna.acting() as account:
        payment, second = account.find(Payment)[0], account.get(Invoice, anna.invoices[1].id)
        refund = requests.to_card(account, payment, amount=50_000, reason="Asked", invoice=second)
    [line] = refund.receipt["lines"]
    assert "second" in str(line).lower()
