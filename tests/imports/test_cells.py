from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from backfills.tables.cells import BadCell, Keywords, quote, read_identifier, read_text, tidy
from backfills.tables.dates import DateReader
from backfills.tables.numbers import prove_decimal_mark, read_amount, read_digits, read_whole

pytestmark = pytest.mark.usefixtures("in_english")


def read_date(cell, *others, order=None):
    return DateReader([cell, *others], order=order, zone=ZoneInfo("Europe/Moscow")).read(cell)


def amount(cell, *others):
    return read_amount(cell, decimal_mark=prove_decimal_mark([cell, *others]), currency="RUB")


@pytest.mark.parametrize(
    "cell",
    [
        *("2027-02-14", "2027/2/14", "2027.02.14", "20270214", "14.02.2027", "14.2.27", "14.02.2027 г."),
        *("14/02/2027", "2/14/27", "14-02-2027", "14 февраля 2027 года", "14 фев. 2027", "14-Feb-27"),
        *("Sunday, February 14th, 2027", "14.02.2027 0:00:00", "2/14/2027 11:59 PM", "2027-02-14T23:30:00"),
        *("2027-02-13T21:00:00Z", "2027-02-14 00:00:00+03", "2027-02-13T16:00:00.000-05:00", "46432"),
        *(46432, 46432.5, date(2027, 2, 14), datetime(2027, 2, 14, 23, 59)),  # noqa: DTZ001
    ],
)
def test_a_date_is_read_in_any_usual_spelling(cell):
    assert read_date(cell) == date(2027, 2, 14)


@pytest.mark.parametrize(
    "cell",
    ["31.02.2027", "02.14.2027", "февраль 2027", "14.02", "soon", "9999-12-31", "14.02.027", 790, "1" * 5000],
)
def test_what_is_not_a_date_is_refused(cell):
    with pytest.raises(BadCell, match="is not a"):
        read_date(cell)


def test_other_dates_in_the_file_settle_the_order_of_day_and_month():
    assert read_date("03/02/2027", "14/02/2027") == date(2027, 2, 3)
    assert read_date("03/02/2027", "02/14/2027 10:00") == date(2027, 3, 2)
    assert read_date("03/03/2027") == date(2027, 3, 3)


@pytest.mark.parametrize("others", [(), ("14.02.2027",), ("2027/02/14",), ("05/05/2027",)])
def test_an_unproven_order_names_both_meanings_and_the_option(others):
    with pytest.raises(BadCell, match=r"2027-02-03 \(--date-order dmy\) or 2027-03-02 \(--date-order mdy\)"):
        read_date("03/02/2027", *others)


def test_a_file_that_proves_both_orders_is_refused():
    with pytest.raises(BadCell, match="different orders"):
        read_date("03/02/2027", "14/02/2027", "02/14/2027")


def test_a_short_year_with_dashes_could_stand_at_either_end():
    with pytest.raises(BadCell, match="--date-order ymd"):
        read_date("27-02-14")
    assert read_date("27-02-14", order="ymd") == date(2027, 2, 14)


def test_a_stated_order_is_obeyed_and_leaves_iso_dates_alone():
    assert read_date("03.02.2027", order="mdy") == date(2027, 3, 2)
    assert read_date("2027-02-03", order="mdy") == date(2027, 2, 3)
    with pytest.raises(BadCell, match="in the order mdy"):
        read_date("14/02/2027", order="mdy")


@pytest.mark.parametrize(
    "cell",
    [
        *("12500.5", "12 500,50", "12,500.50", "12.500,50", "12'500.50", "12 500,50 ₽", "12500,5 руб."),
        *("RUB 12,500.50", "1.25005E+04", "12500.5000", 12500.5, 12500.500000000002),
    ],
)
def test_an_amount_is_read_in_any_usual_spelling(cell):
    assert amount(cell) == 1_250_050


@pytest.mark.parametrize("cell", ["-100", "−100,00", "(100)", "-100 ₽"])
def test_a_negative_amount_keeps_its_sign(cell):
    assert amount(cell) == -10_000


@pytest.mark.parametrize(
    "cell",
    ["NaN", "inf", "about 790", "7 90", "1,23,4", "790 р 50", "0.005", "1e99", "$10", date(2027, 5, 1)],
)
def test_what_is_not_an_exact_amount_in_the_currency_is_refused(cell):
    with pytest.raises(BadCell):
        amount(cell)


def test_three_digits_after_a_mark_are_settled_by_the_file_or_refused():
    assert amount("12.500", "790,50") == 1_250_000
    assert amount("12.500", "790.50") == 1_250
    for others in [("790",), ("790,50", "790.50")]:
        with pytest.raises(BadCell, match=r"could be 12500 or 12\.5: .*--decimal-mark"):
            amount("12.500", *others)


def test_a_count_may_have_zeros_after_the_mark_but_no_fraction():
    assert [read_whole(cell, decimal_mark=",", least=1, most=9) for cell in ("3", "3.0", "3,000", 3)] == [
        3
    ] * 4
    for cell in ("2,5", "0", "10"):
        with pytest.raises(BadCell, match="from 1 to 9"):
            read_whole(cell, decimal_mark=",", least=1, most=9)


@pytest.mark.parametrize(
    "cell", ["1234567894.0", "1,234,567,894", "1 234 567 894", "1.234567894E+09", 1234567894]
)
def test_a_code_formatted_as_a_number_keeps_its_digits(cell):
    assert read_digits(cell) == "1234567894"


def test_a_code_that_a_spreadsheet_rounded_is_refused():
    with pytest.raises(BadCell, match="lost digits"):
        read_digits("1,23457E+09")
    for cell in ("1,23457E+17", "12.0", 123456789012345600):
        with pytest.raises(BadCell, match="lost digits"):
            read_identifier(cell, max_length=100)
    assert [read_identifier(cell, max_length=100) for cell in ("007", "1e5", 7)] == ["007", "1e5", "7"]


def test_text_loses_padding_and_line_breaks_but_not_its_characters():
    assert tidy("\ufeff ООО\u00a0«Ёж»\n<b>&</b>\x00\x00") == "ООО «Ёж» <b>&</b>"


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("a\x00b", r"U\+0000"),
        ("\x1b[31ma", r"U\+001B"),
        ("#ССЫЛКА!", "error mark"),
        ("x" * 21, "limit is 20"),
    ],
)
def test_damaged_or_overlong_text_is_refused(cell, cause):
    with pytest.raises(BadCell, match=cause):
        read_text(cell, max_length=20)


def test_a_quoted_value_is_short_and_cannot_drive_a_terminal():
    assert quote("\x1b" + "x" * 500) == "'\\x1b" + "x" * 56 + "...'"


def test_a_keyword_is_known_in_any_case_and_with_a_latin_lookalike():
    keywords = Keywords({"transfer": "счёт", "card": "карта"})
    assert {keywords.read(cell) for cell in ("Transfer.", "СЧЕТ", "cчёт")} == {"transfer"}
    with pytest.raises(BadCell, match="not one of transfer, card"):
        keywords.read("cash")
