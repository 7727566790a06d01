"""What a payer copies or scans: the payment purpose, and the QR code of ГОСТ Р 56042-2014."""

import re
from collections.abc import Sequence
from functools import lru_cache

import segno

from core import money
from invoices.pdf.content import Invoice, Line
from invoices.pdf.figures import short_date
from invoices.pdf.typesetting import printable

_MAX_PURPOSE = 160  # a payment order takes 210 characters, but some readers of the code take only this many
_MAX_REQUIRED_BYTES = 300
_SHORT_FORMS = {
    "общество с ограниченной ответственностью": "ООО",
    "публичное акционерное общество": "ПАО",
    "акционерное общество": "АО",
    "индивидуальный предприниматель": "ИП",
    "автономная некоммерческая организация": "АНО",
}


def vat_by_rate(lines: Sequence[Line]) -> dict[str, int]:
    """Highest rate first; exempt lines are left out."""
    rates = sorted({line.vat_rate for line in lines} - {"none"}, key=int, reverse=True)
    return {rate: sum(line.vat for line in lines if line.vat_rate == rate) for rate in rates}


def payment_purpose(invoice: Invoice) -> str:
    """For paying the balance: the VAT that it names is the balance's share."""
    vat = vat_by_rate(invoice.lines)
    if 0 < invoice.balance < invoice.total:
        vat = {rate: money.share(amount, invoice.balance, invoice.total) for rate, amount in vat.items()}
    in_roubles = (invoice.currency, invoice.language) == ("RUB", "ru")
    unit = "руб." if in_roubles else invoice.currency
    # Banks dislike "ё" and no-break spaces in a purpose.
    if invoice.language == "ru":
        start = f"Оплата по счету № {invoice.number} от {short_date(invoice.issue_date, 'ru')}."
        included, tax, exempt, point = "В т.ч.", "НДС", "Без НДС", ","
    else:
        start = f"Payment for invoice No. {invoice.number} dated {invoice.issue_date.isoformat()}."
        included, tax, exempt, point = "Incl.", "VAT", "No VAT", "."

    def spelt(amount: int) -> str:
        return f"{money.to_text(amount).replace('.', point)} {unit}"

    if not vat:
        return f"{start} {exempt}"
    by_rate = f"{start} {included} " + ", ".join(f"{tax} {rate}% {spelt(vat[rate])}" for rate in vat)
    return by_rate if len(by_rate) <= _MAX_PURPOSE else f"{start} {included} {tax} {spelt(sum(vat.values()))}"


def qr_payload(invoice: Invoice) -> str | None:
    """None if there is nothing to pay, it is not in roubles, or the seller's bank details are not whole."""
    seller, account = invoice.seller, invoice.seller.account
    if not (account and account.bik and account.bank and invoice.balance and invoice.currency == "RUB"):
        return None
    required = {
        "Name": _value(seller.name),
        "PersonalAcc": _value(account.number)[:20],
        "BankName": _abbreviate(_value(account.bank))[:45],
        "BIC": _value(account.bik)[:9],
        "CorrespAcc": _value(account.corr_account)[:20] or "0",
    }

    def excess() -> int:
        return len(_join(required).encode()) - _MAX_REQUIRED_BYTES

    # The payer's bank checks the payee's name but finds the bank by its BIK, so the name is cut last.
    if excess() > 0:
        required["Name"] = _abbreviate(required["Name"])
    required["Name"] = required["Name"][:160]
    for key, shortest in (("BankName", 10), ("Name", 1)):
        while excess() > 0 and len(required[key]) > shortest:
            required[key] = required[key][:-1].rstrip()
    optional = {
        "Sum": str(invoice.balance),
        "Purpose": _value(payment_purpose(invoice))[:_MAX_PURPOSE],
        "PayeeINN": _value(seller.inn)[:12],
        "KPP": _value(seller.kpp)[:9],
    }
    return _join(required | {key: value for key, value in optional.items() if value})


def qr_svg(invoice: Invoice) -> str | None:
    """A whole SVG image with its white margin, scalable; None when `qr_payload` is."""
    payload = qr_payload(invoice)
    return None if payload is None else _draw_qr(payload)


@lru_cache(maxsize=64)
def _draw_qr(payload: str) -> str:
    """Remembered, since it takes longer than the rest of the PDF, and every view of the invoice shows it."""
    code = segno.make_qr(payload, error="m", encoding="utf-8", boost_error=False)
    svg: str = code.svg_inline(omitsize=True, light="#fff")
    return svg.replace("<svg ", '<svg xmlns="http://www.w3.org/2000/svg" ', 1)


def _join(fields: dict[str, str]) -> str:
    return "|".join(["ST00012", *(f"{key}={value}" for key, value in fields.items())])


def _value(text: str) -> str:
    # The format has no escaping: a bar inside a name would start a field of its own.
    return " ".join(printable(text).replace("|", " ").split())


def _abbreviate(name: str) -> str:
    for long, short in _SHORT_FORMS.items():
        name = re.sub(rf"\b{long}\b", short, name, flags=re.IGNORECASE)
    return name
