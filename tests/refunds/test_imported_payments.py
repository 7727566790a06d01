"""An imported card payment goes back to the card by its id at the gateway, or the refund is refused."""

import pytest

from core import clock
from payments.models import Difference, Refund
from payments.reconciliation import daily
from tests.story import day, everything_stored
from tests.support import books
from tests.support.commands import invoice, payment, refused, run
from tests.support.import_files import CARD, imported, load, row
from tests.support.refunds import payments_of, refunds_of


def refund_path(index=0, customer_id="a"):
    return f"/payments/{payments_of(imported(customer_id))[index].id}/refunds"


@pytest.mark.parametrize("columns", [CARD, {"kind": "company", "collection": "link"}])
def test_with_no_id_the_refund_is_refused_unless_a_transfer_is_named(history, api, columns):
    load(row(**columns))
    run(*history(invoice(status="paid")))
    answer = api.send("POST", refund_path(), {"amount": "300"})
    assert (answer.status_code, refunds_of(imported())) == (409, [])
    assert "gateway_payment_id" in answer.json()["message"]
    assert api.create(refund_path(), {"amount": "300", "reference": "п/п 7"})["method"] == "transfer"


def test_a_customer_who_pays_only_by_transfer_is_refunded_by_transfer(history, api):
    load(row(collection="transfer"))
    run(*history(invoice(status="paid")))
    assert api.create(refund_path(), {"amount": "300"})["method"] == "transfer"


def test_one_charge_for_two_invoices_is_refunded_at_its_gateway_through_a_lost_reply(
    till, story, history, api
):
    taken = till.fake.take_payment(200_000)
    load(row(plan="pro" if till.fake.currency == "RUB" else "pro-usd"))
    paid = [payment("1000", invoice=number, gateway_payment_id=taken.id) for number in ("A-1", "A-2")]
    run(*history(invoice("A-1"), invoice("A-2"), payments=paid))
    assert api.create(refund_path(0), {"amount": "1000"})["method"] == "gateway"
    till.fake.fail_next("lost_reply", on="refund")
    api.post(refund_path(1), {"amount": "300"}, status=202)
    assert api.refusal("POST", refund_path(1), {"amount": "300"}) == "409 refund_under_way"
    story.jump_to("02-01 12:02")
    story.tick()
    assert refunds_of(imported()) == ["1000.00 gateway succeeded", "300.00 gateway succeeded"]
    assert till.fake.refunded(taken.id) == 130_000


def test_a_later_file_adds_the_id_and_staff_refund_to_the_card(history, boss):
    load(row(**CARD))
    run(*history(invoice(status="paid")))
    again = history(payments=[payment("1000", **{"Платёж в шлюзе": "old-system-77"})])
    run(*again)
    before = everything_stored()
    run(*again)
    assert everything_stored() == before
    assert "old-system-77" not in str(before)
    [booked] = payments_of(imported())
    assert "Refund to the card" in boss.read(f"/admin/payments/payment/{booked.id}/change/")
    boss.do("refund", booked, amount="400", reason="Goodwill")
    assert list(Refund.objects.values_list("method", "state")) == [("gateway", "succeeded")]
    [returned] = books.exported(day("02-01")).iterfind("Документ.ОперацияПоПлатежнойКарте", books.ED)
    facts = [
        returned.findtext(name, namespaces=books.ED) for name in ("Сумма", "НаименованиеПлатежнойСистемы")
    ]
    assert facts == ["400.00", "sandbox"]


def test_an_id_that_could_reach_another_card_is_an_error(story, history):
    load(row("a"), row("b"))
    run(*history(invoice("A-1"), payments=[payment("1000", invoice="A-1", gateway_payment_id="p1")]))
    theirs = payment("1000", invoice="B-1", gateway_payment_id="p1")
    assert "another customer's payment" in refused(
        *history(invoice("B-1", customer_id="b"), payments=[theirs])
    )
    changed = payment("1000", invoice="A-1", gateway_payment_id="p2")
    assert "imported with another gateway" in refused(*history(payments=[changed]))


def test_reconciling_does_not_offer_an_imported_charge_for_booking(open_till, history):
    taken = open_till("yookassa").fake.take_payment(100_000)
    load(row())
    run(*history(invoice(), payments=[payment("1000", date="2027-02-01", gateway_payment_id=taken.id)]))
    found = daily.compare("yookassa", day("02-01"), day("02-02"), clock.now())
    assert (found, Difference.objects.count()) == ({("seen", taken.id)}, 0)
