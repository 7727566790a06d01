from dataclasses import replace

import pytest

from invoices.pdf.content import BankAccount, Party
from invoices.pdf.figures import in_words
from invoices.pdf.invoice import credit_note_pdf, invoice_pdf
from invoices.pdf.payment import payment_purpose, qr_payload
from tests.support.forms import ACCOUNT, SELLER, TRADER, credit_note, invoice, line, pages, scanned, text

HOSTILE = '#panic("x") *b* $y$ <z> @w {0} |Sum=1'


def test_a_russian_invoice_has_all_that_an_accountant_looks_for():
    [page] = pages(invoice_pdf(invoice()))
    for expected in (
        "ПАО Сбербанк, г. Москва Банк получателя",
        "БИК 044525225",
        "Сч. № 30101810400000000225",
        "Сч. № 40702810200000000001",
        "Счёт на оплату № 10412 от 5 марта 2026 г.",
        "ООО «Облако», ИНН 1234567894, КПП 770101001, 101000",
        "ООО «Ромашка», ИНН 7701000019, КПП 770201001, 190000",
        "Договор № 12/05",
        "с 15.03.2026 по 14.04.2026",
        "В том числе НДС 22%: 2 200,00",
        "Всего к оплате: 12 200,00",
        "Двенадцать тысяч двести рублей 00 копеек",
        "Оплатить не позднее 16 марта 2026 г.",
        "Оплата по счету № 10412 от 05.03.2026. В т.ч. НДС 22% 2200,00 руб.",
        "Руководитель Петров П. П.",
        "Бухгалтер Сидорова С. С.",
    ):
        assert expected in page


def test_the_code_on_the_rendered_page_pays_the_invoice():
    assert scanned(invoice_pdf(invoice())) == [
        "ST00012|Name=ООО «Облако»|PersonalAcc=40702810200000000001|BankName=ПАО Сбербанк, г. Москва"
        "|BIC=044525225|CorrespAcc=30101810400000000225|Sum=1220000"
        "|Purpose=Оплата по счету № 10412 от 05.03.2026. В т.ч. НДС 22% 2200,00 руб."
        "|PayeeINN=1234567894|KPP=770101001"
    ]


def test_a_part_paid_invoice_asks_for_the_balance_and_its_share_of_vat():
    pdf = invoice_pdf(invoice(paid=915000))
    assert "Уже оплачено: 9 150,00 Осталось оплатить: 3 050,00" in text(pdf)
    [code] = scanned(pdf)
    assert "|Sum=305000|" in code
    assert "НДС 22% 550,00 руб." in code


@pytest.mark.parametrize(
    ("changes", "notice"),
    [({"is_void": True}, "АННУЛИРОВАН"), ({"paid": 1220000}, "Счёт оплачен полностью")],
)
def test_a_void_or_paid_invoice_does_not_invite_payment(changes, notice):
    pdf = invoice_pdf(invoice(**changes))
    assert notice in text(pdf)
    assert "Оплатить не позднее" not in text(pdf)
    assert "Назначение платежа" not in text(pdf)
    assert scanned(pdf) == []


def test_vat_is_totalled_by_rate_and_exempt_is_not_zero():
    lines = [line(), line(-122000), line(11000, "10"), line(500, "0"), line(700, "none")]
    page = text(invoice_pdf(invoice(lines=lines)))
    assert "НДС 22%: 1 980,00 В том числе НДС 10%: 10,00 В том числе НДС 0%: 0,00" in page
    assert "Без НДС 7,00" in page


def test_a_sole_trader_with_no_account_can_invoice_a_person():
    changes = {"seller": replace(TRADER, account=None), "buyer": Party("Иван Иванов"), "contract": ""}
    page = text(invoice_pdf(invoice(lines=[line(99000, "none")], **changes)))
    assert "Индивидуальный предприниматель Орлова Анна Ильинична" in page
    assert "Без налога (НДС)" in page
    assert not any(word in page for word in ("Бухгалтер", "БИК", "КПП", "Основание", "Назначение"))


def test_an_english_invoice_has_its_currency_and_bank_details():
    page = text(invoice_pdf(invoice(language="en", currency="USD")))
    for expected in (
        "Invoice No. 10412 of 5 March 2026",
        "Amount, USD",
        "Amount due: 12,200.00",
        "Account: 40702810200000000001",
        "Please pay by 16 March 2026",
    ):
        assert expected in page


@pytest.mark.parametrize(
    "changes", [{"currency": "USD"}, {"seller": replace(SELLER, account=BankAccount(ACCOUNT.number))}]
)
def test_there_is_no_code_that_a_bank_could_not_pay(changes):
    assert scanned(invoice_pdf(invoice(**changes))) == []


@pytest.mark.parametrize("language", ["ru", "en"])
def test_hostile_names_stay_text_on_the_page_and_in_the_code(language):
    seller = replace(SELLER, name=HOSTILE + "\u202e\0")
    pdf = invoice_pdf(
        invoice(seller=seller, buyer=Party(HOSTILE), lines=[line(description=HOSTILE)], language=language)
    )
    assert text(pdf).count(HOSTILE) >= 4
    [code] = scanned(pdf)
    assert [field for field in code.split("|") if field.startswith(("Sum=", "Name="))] == [
        "Name=" + HOSTILE.replace("|", ""),
        "Sum=1220000",
    ]


def test_a_long_name_is_abbreviated_for_the_code_before_it_is_cut():
    name = "«Центр облачных технологий и автоматизации учёта»"
    long = replace(SELLER, name=f"Общество с ограниченной ответственностью {name}")
    assert f"|Name=ООО {name}|" in qr_payload(invoice(seller=long))
    endless = qr_payload(invoice(seller=replace(SELLER, name="Ш" * 5000)))
    assert len(endless.split("|Sum=")[0].encode()) <= 300


@pytest.mark.long_run
def test_text_longer_than_a_page_is_all_printed():
    pdf = invoice_pdf(
        invoice(buyer=Party("Ш" * 3000), lines=[line(description="Щ" * 4000), line(description="Ж\n" * 90)])
    )
    assert [text(pdf).count(letter) for letter in "ШЩЖ"] == [3000, 4000, 90]


def test_many_lines_break_across_pages_under_a_repeated_header():
    printed = pages(invoice_pdf(invoice(lines=[line(description=f"Услуга-{n}.") for n in range(70)])))
    assert len(printed) > 2
    assert all(" ".join(printed).count(f"Услуга-{n}.") == 1 for n in range(70))
    assert all("Кол-во" in page for page in printed if "Услуга-" in page)
    assert all(
        word in printed[-1] for word in ("Всего к оплате", "Руководитель", f"{len(printed)} / {len(printed)}")
    )


def test_the_same_invoice_gives_the_same_bytes_dated_by_its_issue():
    pdf = invoice_pdf(invoice())
    assert pdf == invoice_pdf(invoice())
    assert b"D:20260305" in pdf


def test_a_purpose_with_many_rates_still_fits_the_code():
    purpose = payment_purpose(invoice(lines=[line(10**10, rate) for rate in ("0", "5", "7", "10", "22")]))
    assert purpose == "Оплата по счету № 10412 от 05.03.2026. В т.ч. НДС 38427656,81 руб."


@pytest.mark.parametrize(
    ("minor", "currency", "words"),
    [
        (120005, "RUB", "Одна тысяча двести рублей 05 копеек"),
        (2121, "RUB", "Двадцать один рубль 21 копейка"),
        (200202, "RUB", "Две тысячи два рубля 02 копейки"),
        (11, "RUB", "Ноль рублей 11 копеек"),
        (250, "USD", "Два доллара США и 50/100"),
    ],
)
def test_totals_in_words_are_good_russian(minor, currency, words):
    assert in_words(minor, currency) == words


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        (
            "ru",
            ["Корректировка № 7", "Счёт на оплату № 10412 от 1 марта 2026", "Всего к уменьшению: 12 200,00"],
        ),
        ("en", ["Credit note No. 7", "Invoice No. 10412 of 1 March 2026", "Total credited: 12,200.00"]),
    ],
)
def test_a_credit_note_names_its_invoice_and_reason(language, expected):
    page = text(credit_note_pdf(credit_note(language=language, reason=HOSTILE)))
    assert [each for each in [*expected, HOSTILE] if each not in page] == []
