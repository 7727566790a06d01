"""One hostile string as every name and purpose, followed to wherever it is shown."""

import pytest

from backoffice.display import list_url, url_of
from core import clock
from customers.links import portal_url
from customers.models import Seller
from subscriptions.models import Plan
from tests.support import b2b, forms
from tests.support.staff import screens

HOSTILE = "=1+1 <script>x</script> {{ 7 }} %(a)s #panic() |Sum=1 '\";--"


@pytest.fixture
def firm(story):
    Seller.objects.update(name=HOSTILE)
    Plan.objects.filter(code="pro").update(name=HOSTILE)
    company = b2b.company(story, name=f"{HOSTILE}\r\nBcc: x@example.com", contract=HOSTILE, address=HOSTILE)
    story.run_to("03-02")
    b2b.upload("03-01", "03-01", b2b.credit("03-01", 7, HOSTILE, Плательщик=HOSTILE, Плательщик1=HOSTILE))
    return company


def test_it_stays_text_on_every_page(firm, boss):
    pages = ["/admin/", "/admin/review/", firm.invoices[0].pay_url, "/portal/"]
    boss.get(portal_url(firm.id, clock.now()))
    for model in screens():
        pages += [list_url(model), *(url_of(row) for row in model.objects.all()[:1])]
    shown = [boss.read(page) for page in pages]
    assert not [page for page, html in zip(pages, shown, strict=True) if "<script>x" in html]
    assert sum("&lt;script&gt;x&lt;/script&gt; {{ 7 }} %(a)s" in html for html in shown) > 10


def test_it_stays_text_in_letters_their_headers_and_their_pdfs(firm, mailoutbox):
    assert len(mailoutbox) > 3
    for letter in mailoutbox:
        assert (letter.recipients(), letter.message()["Bcc"]) == ([firm.customer.email], None)
        assert (HOSTILE in letter.body, "<script>" in letter.alternatives[0][0]) == (True, False)
    assert "#panic()" in forms.pages(mailoutbox[0].attachments[0][1])[0]
