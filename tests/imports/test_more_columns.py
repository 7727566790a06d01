from datetime import date

import pytest

from tests.support.import_files import CARD, counts, imported, load, row


def test_the_contract_and_address_are_printed_on_invoices(story):
    load(row(Договор="№ 7 от 01.02.2026", Адрес="г. Тверь", collection="transfer"))
    story.jump_to("02-19")
    story.tick()
    buyer = imported().invoices[0].buyer
    assert (buyer["contract"], buyer["address"]) == ("№ 7 от 01.02.2026", "г. Тверь")


@pytest.mark.parametrize(
    ("last4", "expires"), [("0042", "02/28"), ("42", "2028-02"), ("220000******0042", "01.02.2028")]
)
def test_a_card_comes_with_its_digits_and_expiry(story, last4, expires):
    load(row(**CARD, card_last4=last4, card_expires=expires))
    card = imported().customer.cards.get()
    assert (card.last4, card.expires_on) == ("0042", date(2028, 2, 29))


def test_a_later_file_completes_the_card(story):
    load(row(**CARD))
    fuller = row(**CARD, **{"Последние 4 цифры": "4242", "Срок карты": "12.2027"})
    assert (counts(load(fuller)), counts(load(fuller))) == ((0, 1, 0), (0, 0, 1))
    card = imported().customer.cards.get()
    assert (card.last4, card.expires_on) == ("4242", date(2027, 12, 31))


def test_a_whole_card_number_and_an_expiry_turned_into_a_day_are_refused(story):
    errors = load(row(**CARD, card_last4="4242 4242 4242 4242", card_expires="27.12.2026")).errors
    assert [error.message for error in errors] == [
        "card_last4 must be the card's last four digits, and no more of its number.",
        "card_expires '27.12.2026' is not a month and year: write it like 12/2027, in a column formatted as text.",
    ]
