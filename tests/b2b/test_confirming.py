"""Confirming by hand what may be booked already."""

import pytest

from billing import corrections
from payments.bank import review
from payments.bank.lookalikes import PerhapsBooked, orders_in
from tests.support import b2b
from tests.support.b2b import (
    balances,
    by_staff,
    credit,
    money_held,
    on_invoice,
    owing_two_invoices,
    upload,
)


@pytest.fixture
def firm(story):
    return owing_two_invoices(story, 1000, 700)


@pytest.mark.parametrize(
    ("arrived", "invoice", "amount", "reference", "held"),
    [
        ("02-19", 0, 500, "п/п 55", 500),
        ("02-19", 1, 500, "п/п 55", 500),
        ("02-20", 0, 500, "by phone", 500),
        ("02-20", 0, 500, "п/п 56", 1000),
        ("02-19", 0, 300, "by phone", 800),
        ("02-02", 0, 500, "п/п 55", 500),
    ],
)
def test_a_part_payment_from_a_statement_is_told_from_a_further_one(
    firm, arrived, invoice, amount, reference, held
):
    upload("02-01", "02-20", credit(arrived, 500))
    firm.pay(amount, invoice=firm.invoices[invoice], reference=reference)
    assert money_held() == held


@pytest.mark.parametrize(
    ("invoice", "amount", "reference"), [(0, 500, "by phone"), (1, 500, "по договору 55"), (0, 300, "п/п 55")]
)
def test_what_may_be_a_part_payment_from_a_statement_is_asked_about(firm, invoice, amount, reference):
    upload("02-01", "02-20", credit("02-19", 500))
    with pytest.raises(PerhapsBooked):
        firm.pay(amount, invoice=firm.invoices[invoice], reference=reference)
    assert money_held() == 500


@pytest.mark.parametrize(("reference", "held"), [("п/п 55", 1700), ("by phone", 1700), ("п/п 56", 2700)])
def test_one_invoices_part_of_a_transfer_is_not_booked_again(firm, reference, held):
    upload("02-01", "02-19", credit("02-19", 1700, "по счетам 10001, 10002"))
    firm.pay(1000, invoice=firm.invoices[0], reference=reference, dated="02-19")
    assert money_held() == held


def test_a_linked_transfer_is_known_by_its_order(firm):
    first = firm.pay(500, reference="by phone", dated="02-19")
    upload("02-01", "02-19", credit("02-19", 500))
    assert (firm.pay(500, reference="п/п 55"), money_held()) == (first, 500)


def test_a_transfer_whose_match_was_undone_can_be_confirmed(firm):
    [row] = upload("02-01", "02-19", credit("02-19", 500)).transfers
    review.undo(row.id, "wrong", **by_staff())
    firm.pay(500, reference="п/п 55")
    assert money_held() == 500


@pytest.mark.parametrize("amount", [500, 1200])
def test_a_confirmation_repeated_after_a_reissue_is_booked_once(firm, amount):
    first = firm.pay(amount, reference="п/п 55")
    new = on_invoice(firm, corrections.reissue, firm.invoices[0], "New KPP")
    assert (firm.pay(amount, invoice=new, reference="п/п 55"), money_held()) == (first, amount)


def test_equal_parts_of_one_transfer_are_each_booked_on_their_invoice(firm, api):
    for invoice in firm.invoices:
        api.create(f"/invoices/{invoice.number}/payments", {"amount": "500.00", "reference": "п/п 55"})
    assert balances(firm) == [500, 200]


def test_a_surplus_that_reached_an_invoice_is_not_confirmed_there_again(firm):
    first = firm.pay(1700, reference="п/п 55")
    assert (firm.pay(700, invoice=firm.invoices[1], reference="п/п 55"), money_held()) == (first, 1700)


def test_only_a_number_given_as_an_orders_counts_as_one():
    for text in (
        "55",
        "055 от 19.02.2027",
        "№ 55, 19.02.2027",
        "ПП55",
        "Платёжное поручение № 55",
        "Order No. 55",
    ):
        assert orders_in(text) == {"55"}, text
    for text in ("счёт № 55", "55 процентов", "19.02.2027", "п/п от 19.02.2027", "КПП 770101001"):
        assert orders_in(text) == set(), text


def test_money_confirmed_under_a_reissued_number_pays_the_reissue_and_not_an_older_debt(story):
    firm = b2b.owing_two_invoices(story, 700, 1000)
    old = firm.invoices[1]
    b2b.on_invoice(firm, corrections.reissue, old, "New address")
    for _repeat in range(2):
        firm.pay(1000, invoice=old, reference="order 5")
    assert (b2b.balances(firm), b2b.money_held()) == ([700, 0, 0], 1000)
