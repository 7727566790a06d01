import io

import openpyxl
import pytest

from backfills.subscriber_import.subscribers import import_subscribers
from core import clock
from tests.story import everything_stored
from tests.support.factories import UserFactory
from tests.support.import_files import counts, load, row

FAULTS = [
    ({"email": "nobody"}, "email 'nobody' is not an email address"),
    ({"email": "a@example.com, b@example.com"}, "more than one address"),
    ({"name": ""}, "name is empty"),
    ({"name": "x" * 301}, "the limit is 300"),
    ({"plan": "gold"}, "not the code or name of a plan (pro, start)"),
    ({"paid_until": "03/04/2027"}, "--date-order"),
    ({"paid_until": "2072-03-01"}, "twenty years"),
    ({"inn": "1234567890"}, "check digit"),
    ({"inn": "123456788"}, "leading zero of 0123456788"),
    ({"kpp": "12"}, "A KPP has 9 digits"),
    ({"inn": "123456789047", "kpp": "123401001"}, "have no KPP"),
    ({"anchor_day": "15"}, "does not fit paid_until"),
    ({"price": "1.234"}, "--decimal-mark"),
    ({"price": "-"}, "is not a number"),
    ({"price": "$10"}, "is in USD"),
    ({"price": "9000000000", "quantity": "1000"}, "out of range"),
    ({"credit": "-5"}, "below zero"),
    ({"quantity": "0"}, "from 1 to"),
    ({"status": "frozen"}, "not one of active"),
    ({"cancel_on": "2027-04-01"}, "is after paid_until"),
    ({"status": "trialing", "trial_ends": "2027-02-10"}, "a trial ends on the first renewal date"),
    ({"consent_date": "2027-02-02"}, "in the future"),
    ({"gateway": "other"}, "not a gateway set up here (sandbox)"),
    ({"card_token": "4242 4242 4242 4242"}, "card_token looks like a card number"),
]


def test_every_error_is_listed_by_row_and_nothing_is_imported(story):
    before = everything_stored()
    summary = load(row("sound", manager="new"), *(row(f"c{n}", **fault[0]) for n, fault in enumerate(FAULTS)))
    assert [error.row for error in summary.errors] == list(range(3, 3 + len(FAULTS)))
    for error, (_, cause) in zip(summary.errors, FAULTS, strict=True):
        assert cause in error.message
    assert (summary.created, everything_stored()) == (0, before)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"plan": "PRO"}, "Duplicate of row 2"),
        ({"plan": "start", "email": "other@example.com"}, "email differs from row 2"),
        ({"plan": "start", "credit": "200"}, "credit differs from row 2"),
        ({"plan": "start", "card_token": "TOK"}, "card_token differs from row 2"),
        ({"plan": "abroad"}, "currency differs from row 2"),
    ],
)
def test_rows_of_one_customer_may_not_repeat_or_contradict_each_other(story, second, cause):
    story.plan("abroad", 10, currency="USD")
    [error] = load(row(credit="100", card_token="tok"), row(**second)).errors
    assert error.row == 3
    assert cause in error.message


@pytest.mark.parametrize("customer_id", ["a/card", "a/activity", "a//b", ".."])
def test_an_id_that_the_api_could_not_reach_is_refused(story, customer_id):
    [error] = load(row(customer_id, email="a@example.com")).errors
    assert "could not be told apart in a URL" in error.message


def test_a_misspelt_status_header_does_not_turn_cancelled_customers_into_paying_ones(story):
    [error] = load(row(staus="cancelled")).errors
    assert (error.row, "'staus' looks like status" in error.message) == (1, True)


def test_a_token_needs_its_gateway_named_when_there_are_several(story, settings):
    settings.BILLING_GATEWAYS = {**settings.BILLING_GATEWAYS, "second": settings.BILLING_GATEWAYS["sandbox"]}
    assert "gateway is empty" in load(row(card_token="tok")).errors[0].message
    assert counts(load(row(card_token="tok", gateway="Second"))) == (1, 0, 0)


def test_a_name_that_fits_two_managers_is_an_error(story):
    for login in ("one", "two"):
        UserFactory(is_staff=False, username=login, first_name="Анна", last_name="Орлова")
    assert "fits several users" in load(row(manager="Орлова Анна")).errors[0].message


def test_an_id_that_lost_its_zeros_is_not_taken_for_a_new_customer(story):
    load(row("0042", name="Анна"))
    assert "known here as '0042'" in load(row("42", name="Анна")).errors[0].message


def test_a_workbook_that_mixes_padded_ids_with_numbers_is_questioned(story):
    book = openpyxl.Workbook()
    for values in (row().keys(), row("0001").values(), row(2).values(), row(1234).values()):
        book.active.append(list(values))
    book.save(file := io.BytesIO())
    [error] = import_subscribers(file.getvalue(), now=clock.now()).errors
    assert (error.row, "leading zeros" in error.message) == (3, True)
