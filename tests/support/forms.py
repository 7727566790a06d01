import io
import subprocess
from dataclasses import replace
from datetime import date

import zxingcpp
from PIL import Image
from pypdf import PdfReader

from core import money
from invoices.pdf import content
from invoices.pdf.content import BankAccount, Entry, Line, Party, Section, Seller

ACCOUNT = BankAccount("40702810200000000001", "044525225", "ПАО Сбербанк, г. Москва", "30101810400000000225")
SELLER = Seller(
    "ООО «Облако»",
    "1234567894",
    "770101001",
    "101000, г. Москва, ул. Мясницкая, д. 1, офис 5",
    director="Петров П. П.",
    accountant="Сидорова С. С.",
    account=ACCOUNT,
)
TRADER = Seller("ИП Орлова Анна Ильинична", "123456789047", address="г. Тверь", account=ACCOUNT)
BUYER = Party("ООО «Ромашка»", "7701000019", "770201001", "190000, г. Санкт-Петербург, Невский пр-т, д. 10")
ISSUED = date(2026, 3, 5)


def line(amount=1220000, rate="22", description="Доступ к сервису, тариф «Бизнес»", **changes):
    period = {"period_start": date(2026, 3, 15), "period_end": date(2026, 4, 15)}
    return Line(description, amount, rate, money.included_vat(amount, rate), **period | changes)


def _bill():
    return {"issue_date": ISSUED, "seller": SELLER, "buyer": BUYER, "lines": [line()], "contract": "12/05"}


def invoice(**changes):
    return replace(content.Invoice(number="10412", due_date=date(2026, 3, 16), **_bill()), **changes)


def credit_note(**changes):
    note = content.CreditNote(number="7", invoice_number="10412", invoice_date=date(2026, 3, 1), **_bill())
    return replace(note, **changes)


def act(**changes):
    bill = _bill() | {"issue_date": date(2026, 4, 14)}
    return replace(
        content.Act(number="10412", invoice_number="10412", invoice_date=ISSUED, **bill), **changes
    )


def reconciliation(**changes):
    statement = content.Reconciliation(
        seller=SELLER,
        buyer=BUYER,
        first_date=date(2026, 1, 1),
        last_date=date(2026, 3, 31),
        opening_debt=100000,
        entries=[
            Entry(date(2026, 3, 12), "Оплата, п/п № 55", -500000),
            Entry(ISSUED, "Счёт № 10412", 1220000),
        ],
        contract="12/05",
    )
    return replace(statement, **changes)


def dossier(**changes):
    sections = [
        Section("Payment", rows=[("Amount", "990.00 ₽"), ("Card", "Visa 4242")]),
        Section("Letters", ("Sent", "Subject"), [("2 March 2026", "Your renewal"), ("5 March 2026",)]),
        Section("Refunds", ("Date", "Amount"), text="None were asked for."),
    ]
    evidence = content.Dossier(title="Dispute evidence", issue_date=ISSUED, sections=sections, language="en")
    return replace(evidence, **changes)


def pages(pdf):
    texts = (page.extract_text().replace("\u200b", "") for page in PdfReader(io.BytesIO(pdf)).pages)
    return [" ".join(text.split()) for text in texts]


def text(pdf):
    return " ".join(pages(pdf))


def scanned(pdf):
    command = ["pdftoppm", "-r", "150", "-gray", "-singlefile", "-"]
    page = subprocess.run(command, input=pdf, capture_output=True, check=True).stdout
    return [code.bytes.decode() for code in zxingcpp.read_barcodes(Image.open(io.BytesIO(page)))]
