from tests.support import b2b
from tests.support.exchange_files import PAYER_INN


def save(client, inn):
    details = {"name": "New name", "email": "new@example.com", "inn": inn, "language": "en"}
    return client.post("/portal/details", details)


def test_a_customer_cannot_take_the_transfer_of_another_by_typing_their_inn(story, signed_in):
    b2b.company(story)
    other = b2b.company(story, inn=b2b.OTHER_INN, quantity=2)
    story.run_to("02-20 12:00")
    reply = save(signed_in(other), f" {PAYER_INN} ")
    assert other.customer.inn == b2b.OTHER_INN
    assert "write to support" in reply.text
    b2b.upload("02-20", "02-20", b2b.credit("02-20", 2000, "Оплата за подписку"))
    assert b2b.balances(other) == [2000]


def test_a_shared_inn_can_be_kept_or_cleared_and_a_free_one_taken(story, signed_in):
    story.customer()
    b2b.company(story)
    branch = b2b.company(story)
    for inn in (PAYER_INN, "", "7702000029"):
        assert (save(signed_in(branch), inn).status_code, branch.customer.inn) == (302, inn)
