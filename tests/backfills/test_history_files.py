"""What `import_history` reads, refuses, and does when it meets the same rows again."""

import io
from datetime import date

import openpyxl
import pytest

from invoices import documents
from invoices.models import Invoice
from notifications.models import Event, Message
from payments import manual
from payments.models import Payment
from tests.story import day, everything_stored, short
from tests.support import b2b
from tests.support.commands import EXAMPLES, invoice, payment, refused, run


@pytest.fixture
def buyer(story):
    return b2b.company(story, None, external_id="a")


def received():
    return [
        (short(one.received_on), one.amount / 100) for one in Payment.objects.order_by("received_on", "pk")
    ]


def test_the_examples_reach_the_books_and_nobody_is_told(story):
    company = b2b.company(story, external_id="acme-42")
    events = Event.objects.count()
    assert run(
        "import_history", EXAMPLES / "invoices.csv", "--payments", EXAMPLES / "payments.csv"
    ).splitlines() == [
        "Invoices: 2 paid, 1 unpaid, 1 void, 0 known.",
        "Payments: 4 new, 0 known.",
        "New, in RUB: invoiced 17900.50, received 14900.50, unpaid 3000.00.",
        "The unpaid ones are chased from the next tick.",
    ]
    assert (Event.objects.count(), Message.objects.count()) == (events, 0)
    assert [
        (one.number, one.status, one.vat, one.closed_at and short(one.closed_at)) for one in company.invoices
    ] == [
        ("АБ-0398", "paid", 18033, "11-27"),
        ("АБ-0405", "paid", 225419, "01-13"),
        ("АБ-0407", "void", 0, "12-18"),
        ("АБ-0412", "open", 79344, None),
    ]
    assert documents.invoice_pdf(company.invoices[-1]).render().startswith(b"%PDF")
    story.run_to("02-19")
    assert {letter.about for letter in company.messages} == {one.id for one in company.invoices[-2:]}
    assert company.invoices[-1].number == "10001"
    run("check_billing")


def test_a_russian_workbook_reads_like_the_plain_file(buyer, tmp_path):
    book = openpyxl.Workbook()
    for line in (
        ["Реестр счетов"],
        ["№ счёта", "Код клиента", "Дата", "Сумма, руб.", "Статус", "Ставка НДС", "Сумма НДС", "Оплачено"],
        [15, "a", date(2025, 12, 1), 1200, "Оплачен", 0.2],
        ["№ 16", "a", "12.01.2027", "1 220,00 ₽", "Частично оплачен", None, 220.01, 500],
        ["17", "a", "13 января 2027 г.", 100, "Не оплачен", "Без НДС", "-"],
        ["Итого", None, None, 2520],
    ):
        book.active.append(line)
    book.save(file := io.BytesIO())
    (path := tmp_path / "счета.xlsx").write_bytes(file.getvalue())
    run("import_history", path)
    assert [(one.number, one.lines.get().vat_rate, one.vat, one.balance) for one in buyer.invoices] == [
        ("15", "20", 20000, 0),
        ("16", "22", 22001, 72000),
        ("17", "none", 0, 10000),
    ]
    assert buyer.invoices[-1].due_date == day("01-20")


@pytest.mark.parametrize(
    ("start", "end", "means"),
    [
        ("2026-11-01", "2026-11-30", "2026-12-01"),
        ("2026-11-01", "2026-12-01", "2026-12-01"),
        ("2026-01-31", "2026-02-27", "2026-02-28"),
        ("2026-01-31", "2026-02-28", "2026-02-28"),
        ("2026-01-01", "2026-12-31", "2027-01-01"),
        ("2026-11-05", "2026-11-05", "2026-11-06"),
    ],
)
def test_a_period_may_end_on_its_last_day_or_the_day_after(buyer, history, start, end, means):
    run(*history(invoice(status="paid", period_start=start, period_end=end)))
    assert buyer.invoices[0].period_end == day(means)


def test_every_error_of_both_files_is_listed_by_row_and_nothing_is_imported(buyer, history):
    b2b.bill(buyer, 5)
    invoices = {
        "": invoice(),
        "is on row 2 too": invoice(),
        "is not a customer here": invoice("1", customer_id="nobody"),
        "is in the future": invoice("2", issue_date="2027-02-02"),
        "is before issue_date": invoice("3", due_date="2027-01-01"),
        "is below zero": invoice("4", total="-5"),
        "total 'N/A' is not a number": invoice("14", total="N/A"),
        "is in USD": invoice("5", total="$5"),
        "is billed in RUB": invoice("6", currency="EUR"),
        "status is empty": invoice("7", status=""),
        "but paid is 10.00 of 1000.00": invoice("8", status="paid", paid="10"),
        "says how much": invoice("9", status="partly paid"),
        "is not a VAT rate": invoice("10", vat="180.33"),
        "must include VAT": invoice("11", vat="22", vat_amount="220"),
        "is not the code or name of a plan": invoice("12", plan="gold"),
        "has no digits": invoice("б/н"),
        "U+0000": invoice("1\x003"),
        "belongs to another invoice": invoice("10001"),
        "set_invoice_number 10008": invoice("10007"),
    }
    payments = {
        "": payment("600"),
        "has only 400.00 left": payment("500"),
        "is not in the invoice file": payment("1", invoice="A-413"),
        "amount is zero": payment("0"),
        "fee is more": payment("1", fee="2"),
    }
    *errors, _verdict = refused(*history(*invoices.values(), payments=payments.values())).splitlines()
    expected = [
        (f"{file}, row {row}:", cause)
        for file, rows in (("Invoices", invoices), ("Payments", payments))
        for row, cause in enumerate(rows, 2)
        if cause
    ]
    for error, (place, cause) in zip(errors, expected, strict=True):
        assert error.startswith(place)
        assert cause in error


def test_numbering_carries_on_above_the_imported_numbers(story, buyer, history):
    run("set_invoice_number", 20501)
    run(*history(invoice("20500", status="paid"), invoice("020777", status="paid")))
    assert "already an invoice 20500" in refused("set_invoice_number", 20500)
    assert b2b.bill(buyer, 5).number == "20501"
    story.tick()
    run("check_billing")


def test_identical_payments_are_both_booked_and_an_overlapping_file_adds_only_the_new(buyer, history):
    run(*history(invoice(), payments=[payment("100"), payment("100")]))
    again = run(*history(payments=[payment("100"), payment("100"), payment("50", date="2027-01-26")]))
    assert "Payments: 1 new, 2 known." in again
    assert received() == [("01-25", 100), ("01-25", 100), ("01-26", 50)]


def test_a_newer_export_closes_the_invoice_and_counts_no_money_twice(story, buyer, history):
    run(*history(invoice(paid="100", paid_on="2027-01-21")))
    buyer.pay(300, dated="01-27")
    newer = history(
        invoice(status="paid", paid_on="2027-01-30"),
        payments=[payment("100", date="2027-01-21"), payment("300")],
    )
    run(*newer)
    before = everything_stored()
    run(*newer)
    run(*history(invoice()))
    assert everything_stored() == before
    assert received() == [("01-21", 100), ("01-27", 300), ("01-30", 600)]
    assert (buyer.invoices[0].status, buyer.credit) == ("paid", 0)


def test_payments_that_come_after_the_sum_they_made_up_are_not_added_to_it(buyer, history):
    run(*history(invoice(paid="400")))
    assert "List all of its payments" in refused(*history(payments=[payment("150")]))
    complete = history(payments=[payment("150"), payment("50", date="2027-01-29"), payment("250")])
    assert "Payments: 1 new, 2 known." in run(*complete)
    assert "Payments: 0 new, 3 known." in run(*complete)
    assert received() == [("01-20", 400), ("01-29", 50)]


def test_a_payment_reversed_here_does_not_come_back(buyer, history):
    run(*(command := history(invoice(status="paid"))))
    with buyer.acting() as account:
        manual.reverse(account, account.get(Payment, Payment.objects.get().id), "It bounced")
    run(*command)
    assert (buyer.invoices[0].balance, b2b.money_held()) == (100000, 0)


def test_a_known_invoice_is_never_changed_or_taken_for_a_new_one(buyer, history):
    run(*history(invoice("0042")))
    assert "never changes" in refused(*history(invoice("0042", total="900")))
    assert "was imported as '0042'" in refused(*history(invoice("42")))
    assert "Void it in the admin" in run(*history(invoice("0042", status="void")))


def test_two_imports_at_once_import_once(buyer, history, in_thread):
    command = history(invoice(paid="100"))
    reports = [future.result() for future in [in_thread(lambda: run(*command)) for _ in range(2)]]
    assert sorted("1 known" in report for report in reports) == [False, True]
    assert (Invoice.objects.count(), received()) == (1, [("01-20", 100)])
