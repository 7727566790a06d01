"""The parts that several forms share, as the text that `templates/blocks.typ` lays out."""

import re
from datetime import date, timedelta

from core import money
from invoices.pdf.content import Bill, Line, Party, Seller
from invoices.pdf.figures import currency_label, figure, in_words, long_date, short_date, sum_with_currency
from invoices.pdf.payment import vat_by_rate
from invoices.pdf.wording import WORDING

Row = tuple[str, str]
_NAMES_ITS_KIND = re.compile("договор|контракт|оферт|соглашени|contract|agreement|terms", re.IGNORECASE)


def titled(name: str, number: str, day: date, language: str) -> str:
    return WORDING[language].dated.format(name=name, number=number, date=long_date(day, language))


def party_details(party: Party, language: str) -> list[str]:
    words = WORDING[language]
    codes = [f"{name} {code}" for name, code in ((words.inn, party.inn), (words.kpp, party.kpp)) if code]
    return [detail for detail in (party.name, ", ".join(codes), party.address) if detail]


def party_row(label: str, party: Party, language: str) -> Row:
    return label, ", ".join(party_details(party, language))


def contract_row(contract: str, language: str) -> Row:
    words = WORDING[language]
    if contract.strip() and not _NAMES_ITS_KIND.search(contract):
        contract = words.contract.format(contract.lstrip("№ "))
    return words.contract_label, contract


def items(bill: Bill, language: str) -> dict[str, object]:
    """The table of lines. A column with nothing in it is left out."""
    rows = [_line(index, line, language) for index, line in enumerate(bill.lines, start=1)]
    columns = list(WORDING[language].columns)
    columns[-1] += f", {currency_label(bill.currency, language)}"
    return {"columns": columns, "rows": rows, "has_units": any(row["unit"] for row in rows)}


def subtotals(bill: Bill, language: str) -> list[Row]:
    words = WORDING[language]
    vat = [
        (words.included_vat.format(rate), figure(tax, language))
        for rate, tax in vat_by_rate(bill.lines).items()
    ]
    return [(words.subtotal, figure(bill.total, language)), *(vat or [(words.exempt_total, "—")])]


def total_in_words(bill: Bill, counted: str = "Всего наименований") -> Row:
    total = sum_with_currency(bill.total, bill.currency, "ru")
    return f"{counted} {len(bill.lines)}, на сумму {total}", in_words(bill.total, bill.currency)


def signers(seller: Seller) -> list[Row]:
    if seller.is_sole_trader:
        own_name = re.sub(r"^(ИП|Индивидуальный предприниматель)\s+", "", seller.name, flags=re.IGNORECASE)
        return [("Индивидуальный предприниматель", seller.director or own_name)]
    return [("Руководитель", seller.director), ("Бухгалтер", seller.accountant)]


def both_sides(seller: Seller, buyer: Party, labels: Row) -> list[dict[str, str]]:
    """The buyer's signer is not known, and writes their own name."""
    role, name = signers(seller)[0]
    return [
        {"label": labels[0], "party": seller.name, "role": role, "name": name},
        {"label": labels[1], "party": buyer.name, "role": "", "name": ""},
    ]


def _line(index: int, line: Line, language: str) -> dict[str, str]:
    words = WORDING[language]
    period = ""
    if line.period_start and line.period_end:
        days = line.period_start, line.period_end - timedelta(days=1)
        period = words.period.format(*(short_date(day, language) for day in days))
    return {
        "index": str(index),
        "description": line.description,
        "period": period,
        "quantity": str(line.quantity),
        "unit": line.unit or words.unit,
        "price": figure(money.share(line.amount, 1, line.quantity or 1), language),
        "vat": words.exempt_line if line.vat_rate == "none" else f"{line.vat_rate}%",
        "amount": figure(line.amount, language),
    }
