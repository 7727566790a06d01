"""Anyone can type a company's INN in the portal, so it matches a transfer only beside an invoice's number."""

import pytest

from tests.support.b2b import balances, bill, company, credit, money_held, outcomes, upload
from tests.support.exchange_files import PAYER_INN


@pytest.fixture
def person(story, signed_in):
    """They owe 1,000 on invoice 10001, and have typed the payer's INN."""
    person = story.customer()
    details = {"name": "Анна Орлова", "email": person.customer.email, "inn": PAYER_INN, "language": "en"}
    signed_in(person).post("/portal/details", details)
    assert person.customer.inn == PAYER_INN
    bill(person, 1000)
    return person


def arrives(purpose):
    upload("02-01", "02-01", credit("02-01", 1000, purpose))


def test_the_amount_alone_sends_it_to_review_with_a_caution(person, boss):
    arrives("За услуги")
    assert (outcomes(), money_held()) == (["review typed_inn"], 0)
    assert "typed this INN themselves" in boss.read("/admin/review/")


def test_it_is_not_linked_to_their_confirmation_either(person):
    person.pay(dated="02-01", reference="by phone")
    arrives("За услуги")
    assert outcomes() == ["review perhaps_confirmed"]


def test_the_invoices_number_is_enough(person):
    arrives("По счёту № 10001")
    assert balances(person) == [0]


def test_the_amount_is_enough_once_staff_confirm_the_inn(person, boss):
    boss.do("confirm-inn", person.customer)
    arrives("За услуги")
    assert outcomes() == ["booked inn_and_amount"]


def test_its_real_holder_is_suggested_first(story, person, boss):
    bill(company(story, None), 1000)
    arrives("За услуги")
    page = boss.read("/admin/review/")
    assert page.index("invoice 10002") < page.index("invoice 10001")


def test_a_program_that_sends_it_back_with_another_change_does_not_confirm_it(person, api):
    api.call("PATCH", "/customers/c1", {"name": "Анна Соколова", "inn": api.get("/customers/c1")["inn"]})
    arrives("За услуги")
    assert money_held() == 0
