import pytest

from core import clock
from payments.attempts import pages
from payments.models import Consent

BACK = "http://testserver/back"


@pytest.fixture
def payer(story):
    return story.subscriber("link", paid_until=None, language="ru")


def page_for(payer, *, saving=False):
    consent = Consent(source="page", given_at=clock.now(), wording="Yes") if saving else None
    invoice_id = payer.invoices[0].id
    return pages.open_page(payer.id, now=clock.now(), return_url=BACK, invoice_id=invoice_id, consent=consent)


def test_the_page_speaks_the_orders_language_and_looking_at_it_takes_nothing(story, payer, client):
    russian = client.get(page_for(payer), headers={"Accept-Language": "en"}).text
    assert "Оплатить тестовой картой" in russian
    assert "1\xa0000,00\xa0₽" in russian
    assert 'name="later"' not in russian
    assert "Pay with the test card" in client.get(page_for(story.subscriber("link", paid_until=None))).text
    assert payer.charges == []


def test_paying_twice_takes_the_money_once_and_leads_back(story, payer, client):
    page = page_for(payer)
    assert [client.post(page, {"outcome": "ok"}).url for _ in range(2)] == [BACK, BACK]
    story.tick()
    assert (payer.status, payer.charges) == ("active", ["02-01 ok"])
    assert "<form" not in client.get(page).text


def test_a_decline_leaves_the_invoice_open(story, payer, client):
    client.post(page_for(payer), {"outcome": "insufficient_funds"})
    story.tick()
    assert (payer.status, payer.charges) == ("pending", ["02-01 insufficient_funds"])


def test_a_payment_whose_callback_is_lost_is_found_by_polling(story, payer, client):
    story.tick()  # the day's reconciliation, which would find the payment too
    client.post(page_for(payer), {"outcome": "lost_reply"})
    story.tick()
    assert payer.status == "pending"
    story.run_to("02-01 12:05")
    assert payer.status == "active"


def test_a_saved_card_answers_later_charges_as_chosen(story, payer, client):
    page = page_for(payer, saving=True)
    assert 'value="card_expired"' in client.get(page).text
    client.post(page, {"outcome": "ok", "later": "card_expired"})
    story.run_to("03-01")
    assert payer.charges == ["02-01 ok", "03-01 card_expired"]


def test_nonsense_an_unknown_address_and_an_expired_page_take_nothing(story, payer, client):
    page = page_for(payer)
    assert client.post(page, {"outcome": "maybe"}).status_code == 400
    assert client.get("/sandbox/pay/unknown").status_code == 404
    story.jump_to("02-01 13:00")
    client.post(page, {"outcome": "ok"})
    assert "ничего не списано" in client.get(page).text
    assert payer.charges == []
