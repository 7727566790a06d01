import io
import zipfile

import pytest

from api import keys
from backoffice.display import url_of
from backoffice.sections.invoices import acts
from core import clock
from invoices.models import CreditNote
from reports import act_issuing
from tests.support import b2b, forms

MARCH = {"first_date": "2027-03-01", "last_date": "2027-03-31"}


def text_of(response):
    assert response["Content-Type"] == "application/pdf"
    return forms.text(response.content)


@pytest.fixture
def served(story, debtor):
    """Paid for March, which is over."""
    debtor.pay()
    story.jump_to("04-01")
    act_issuing.issue_all(clock.now())
    return debtor


def test_the_invoice_is_downloaded_in_the_admin_and_through_the_api(debtor, staff, client):
    reader, link = staff("read-only"), f"/admin/pdf/invoice/{debtor.invoices[0].pk}/"
    assert link in reader.read(url_of(debtor.invoices[0]))
    assert "10001" in text_of(reader.get(link))
    assert client.get(link).url.startswith("/admin/login/")
    key = {"authorization": f"Bearer {keys.issue('product')[1]}"}
    assert "10001" in text_of(client.get("/api/v1/invoices/10001/pdf", headers=key))
    assert client.get("/api/v1/invoices/10002/pdf", headers=key).status_code == 404
    assert client.get("/api/v1/invoices/10001/pdf").status_code == 401


def test_an_invoice_is_resent_with_its_pdf(story, debtor, manager, mailoutbox):
    manager.do("resend-invoice", debtor.invoices[0])
    story.tick()
    [copy] = [letter for letter in mailoutbox if letter.subject == "Copy of invoice 10001"]
    assert copy.attachments[0].filename == "invoice-10001.pdf"


def test_an_unserved_period_has_no_act(debtor, boss):
    assert "/admin/pdf/act/" not in boss.read(url_of(debtor.invoices[0]))
    assert boss.get(f"/admin/pdf/act/{debtor.invoices[0].pk}/").status_code == 404
    assert "No act is dated" in boss.do("send-acts", **MARCH).text


def test_acts_are_sent_in_bulk_once_and_singly_again(story, served, manager, monkeypatch):
    def acts_queued():
        return served.customer.messages.filter(kind="act").count()

    with monkeypatch.context() as patched:
        patched.setattr(acts, "MOST_ACTS_SENT", 0)
        assert "again to send the rest" in manager.read(manager.do("send-acts").url)
    manager.do("send-acts")
    story.jump_to("04-02")
    manager.do("send-acts")
    assert acts_queued() == 1
    manager.do("send-act", served.customer.acts.get())
    assert acts_queued() == 2


def test_acts_are_downloaded_singly_and_in_a_bounded_archive(served, boss, monkeypatch):
    assert "Акт" in text_of(boss.get(f"/admin/pdf/act/{served.invoices[0].pk}/"))
    assert zipfile.ZipFile(io.BytesIO(boss.get("/admin/pdf/acts/", MARCH).getvalue())).namelist() == [
        "act-10001.pdf"
    ]
    monkeypatch.setattr(acts, "MOST_ACTS_IN_ARCHIVE", 0)
    assert "Choose fewer days" in boss.get("/admin/pdf/acts/", MARCH).text


def test_a_reconciliation_statement_covers_the_chosen_days(served, boss):
    link = f"/admin/pdf/reconciliation/{served.id}/"
    assert link in boss.read(url_of(served.customer))
    assert "order 1" in text_of(boss.get(link, MARCH))
    assert "must not come after" in boss.get(link, MARCH | {"first_date": "2027-04-01"}).text


def test_a_one_off_invoice_is_issued_from_the_filled_lines(story, manager):
    company = b2b.company(story, collection=None)
    assert "is required" in manager.do("issue-invoice", company.customer, description_0="Setup").text
    lines = {"description_0": "Setup", "price_0": "1 500,50", "description_3": "Training", "price_3": "100"}
    response = manager.do("issue-invoice", company.customer, **lines, quantity_3=3, vat_rate_3="22")
    [invoice] = company.invoices
    assert response.url == url_of(invoice)
    assert list(invoice.lines.order_by("pk").values_list("amount", "vat_rate")) == [
        (150050, "none"),
        (30000, "22"),
    ]


def test_voiding_a_renewal_asks_what_becomes_of_the_period(debtor, boss):
    assert "is required" in boss.do("void-invoice", debtor.invoices[0], reason="Goodwill").text
    boss.do("void-invoice", debtor.invoices[0], reason="Goodwill", choice="grant")
    assert (debtor.invoices[0].status, debtor.status) == ("void", "active")
    one_off = b2b.bill(debtor, 10)
    boss.do("void-invoice", one_off, reason="Mistake")
    assert debtor.invoices[-1].status == "void"


def test_reissuing_opens_the_new_invoice(debtor, boss):
    response = boss.do("reissue-invoice", debtor.invoices[0], reason="New address")
    old, new = debtor.invoices
    assert (old.status, new.status, response.url) == ("void", "open", url_of(new))


def test_a_write_off_leaves_a_credit_note_and_nothing_owed(debtor, boss):
    debtor.pay(400)
    assert "600.00" in str(boss.get(url_of(debtor.customer)).context["panels"][0].facts)
    boss.do("write-off", debtor.invoices[0], reason="Bankrupt", choice="cancel")
    assert "left to pay" not in dict(boss.get(url_of(debtor.customer)).context["panels"][0].facts)
    link = f"/admin/pdf/credit-note/{CreditNote.objects.get().pk}/"
    assert link in boss.read(url_of(debtor.invoices[0]))
    assert "Bankrupt" in text_of(boss.get(link))
