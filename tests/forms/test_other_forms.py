from datetime import date

import pytest

from invoices.pdf.closing import act_pdf, reconciliation_pdf
from invoices.pdf.content import Entry, Section
from invoices.pdf.dossier import dossier_pdf
from tests.support.forms import act, dossier, pages, reconciliation, text


def test_an_act_names_the_contract_the_invoice_and_the_period():
    [page] = pages(act_pdf(act(contract="Договор-оферта от 01.01.2026")))
    for expected in (
        "Акт оказанных услуг № 10412 от 14 апреля 2026 г.",
        "Основание: Договор-оферта от 01.01.2026",
        "Счёт: № 10412 от 5 марта 2026 г.",
        "с 15.03.2026 по 14.04.2026",
        "Двенадцать тысяч двести рублей 00 копеек",
        "ЗАКАЗЧИК",
    ):
        assert expected in page


def test_a_reconciliation_lists_entries_by_date_between_its_balances():
    assert (
        "Сальдо на начало 01.01.2026 1 000,00 05.03.2026 Счёт № 10412 12 200,00 "
        "12.03.2026 Оплата, п/п № 55 5 000,00 Обороты за период 12 200,00 5 000,00 "
        "Сальдо на конец 31.03.2026 8 200,00"
    ) in text(reconciliation_pdf(reconciliation()))


@pytest.mark.parametrize(
    ("opening_debt", "conclusion"),
    [
        (500, "в пользу ООО «Облако» составляет 5,00 руб. (Пять рублей 00 копеек)"),
        (-500, "в пользу ООО «Ромашка» составляет 5,00 руб."),
        (0, "задолженность отсутствует"),
    ],
)
def test_a_reconciliation_says_who_owes_whom(opening_debt, conclusion):
    assert conclusion in text(reconciliation_pdf(reconciliation(opening_debt=opening_debt, entries=[])))


def test_a_long_reconciliation_repeats_its_header():
    entries = [Entry(date(2026, 2, 1), f"Счёт № {10001 + n}", 100) for n in range(70)]
    first, second, *_ = pages(reconciliation_pdf(reconciliation(entries=entries)))
    assert "Дебет" in first
    assert "Дебет" in second


def test_a_dossier_prints_its_sections_in_order():
    assert text(dossier_pdf(dossier())) == (
        "Dispute evidence 5 March 2026 Payment Amount 990.00 ₽ Card Visa 4242 "
        "Letters Sent Subject 2 March 2026 Your renewal 5 March 2026 Refunds None were asked for."
    )


def test_a_dossier_keeps_markup_as_text_and_loses_nothing_of_a_long_cell():
    sections = [Section("#panic()", ("*Письмо*",), [("слово " * 2000,)]), Section("Пусто")]
    page = text(dossier_pdf(dossier(language="ru", sections=sections)))
    assert "5 марта 2026 г. #panic() *Письмо*" in page
    assert page.count("слово") == 2000
