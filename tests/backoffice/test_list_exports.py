import re
from datetime import datetime

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.http import urlencode

from api import keys
from backoffice import list_exports, search
from backoffice.display import list_url
from customers.models import Customer
from invoices.models import Invoice
from notifications.models import Event
from payments.models import Payment
from payments.models.bank import BankTransfer
from tests.support import b2b
from tests.support.staff import screens, sheet_behind
from tests.support.staff_pages import add_one_of_everything

FORMULA = '=HYPERLINK("x";"<b>Ёлка & Ко</b>")'


def sheet(person, model, **asked):
    return sheet_behind(person, f"{list_url(model)}?{urlencode(asked)}")


def test_every_list_exports_its_rows_with_no_markup_or_secret(story, boss):
    add_one_of_everything(story, 1)
    _key, secret = keys.issue("Product")
    secrets = [
        *Invoice.objects.values_list("token", flat=True),
        secret,
        "pbkdf2",
        "md5$",
    ]
    for model in screens():
        rows = sheet(boss, model)
        assert len(rows) == model.objects.count(), model
        text = " ".join(str(cell.value) for row in rows for cell in row.values())
        assert not re.search(r"</|&\w+;|/admin/|/portal/|/pay/", text), model
        assert [one for one in secrets if one in text] == [], model
    assert sheet(boss, Event)[-1]["Time"].value == datetime.fromisoformat("2027-02-01 12:00"), "local time"


def test_a_sheet_follows_the_search_and_filters_and_keeps_each_values_type(story, staff, monkeypatch):
    odd, plain = b2b.company(story, None, name=FORMULA), b2b.company(story, None, inn="", name="Plain")
    wanted = b2b.bill(odd, 1234)
    b2b.bill(plain, 5)
    b2b.bill(odd, 77)
    b2b.upload("01-01", "02-01", b2b.credit("02-01", 77, "+7 по счёту № 10003"))
    reader = staff("read-only")

    [row] = sheet(reader, Invoice, q="Ёлка", status__exact="open")
    assert [
        (row[name].value, row[name].data_type) for name in ("Number", "Customer", "Total", "Currency")
    ] == [
        (wanted.number, "s"),
        (FORMULA, "s"),
        (1234, "n"),
        ("RUB", "s"),
    ]
    assert row["Due date"].value.date() == wanted.day_zero
    assert {(row["Name"].value, row["Name"].data_type) for row in sheet(reader, Customer)} == {
        (FORMULA, "s"),
        ("Plain", "s"),
    }
    [transfer] = sheet(reader, BankTransfer)
    assert (transfer["Purpose of the payment"].data_type, transfer["Payer: note"].value) == (
        "s",
        odd.customer.inn,
    )
    assert [row["Amount"].value for row in sheet(reader, Payment)] == [77]

    b2b.company(story, None, inn="", name="Plainer")
    monkeypatch.setattr(search, "MOST_CUSTOMERS", 1)
    cut_short = reader.get(f"{list_url(Customer)}export/?q=lain", follow=True).text
    assert ("No file was made" in cut_short, cut_short.count("only some are shown")) == (True, 1)

    monkeypatch.setattr(list_exports, "MOST_ROWS", 1)
    with CaptureQueriesContext(connection) as made:
        refusal = reader.get(f"{list_url(Invoice)}export/?status__exact=open")
    assert not any('"invoices_invoice"."number"' in query["sql"] for query in made), "no row is read"
    assert refusal.url == f"{list_url(Invoice)}?status__exact=open"
    assert "takes 1 rows at most, and this list has 2" in reader.read(refusal.url)
    assert reader.get(f"{list_url(Invoice)}export/?token__startswith=a").status_code == 400
