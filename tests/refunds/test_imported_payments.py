"""An imported card payment goes back to the card by its id at the gateway, or the refund is refused."""

import pytest

from backfills.personal_data import stored_rows
from core import clock
from payments.attempts.followups import look_again
from payments.disputes import evidence, handling
from payments.gateways.base import Subject
from payments.models import Difference, Dispute, ReceivedCallback, Refund
from payments.reconciliation import daily
from payments.refunds import requests
from tests.story import day, everything_stored
from tests.support import books
from tests.support.b2b import balances
from tests.support.commands import invoice, payment, refused, run
from tests.support.import_files import CARD, imported, load, row
from tests.support.refunds import dispute_of, failing, on_dispute, payments_of, refund, refunds_of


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


def import_charge(history, till, taken):
    """It paid two invoices of 1,000."""
    load(row(**CARD, plan="pro" if till.fake.currency == "RUB" else "pro-usd"))
    paid = [payment("1000", invoice=number, gateway_payment_id=taken.id) for number in ("A-1", "A-2")]
    run(*history(invoice("A-1"), invoice("A-2"), payments=paid))
    return imported()


def test_a_gateways_dispute_over_an_imported_charge_runs_its_whole_course(open_till, story, history):
    till = open_till("stripe")
    taken = till.fake.take_payment(200_000)
    payer = import_charge(history, till, taken)
    story.jump_to("02-03")
    claim = till.fake.open_dispute(taken.id)
    books.on(story, "02-04")
    dispute = dispute_of(payer)
    assert (dispute.amount, dispute.card.stopped_by, payer.tasks) == (
        200_000,
        "disputed",
        ["dispute.respond"],
    )
    facts = dict(evidence.gather(dispute, "en", clock.now()).sections[0].rows)
    assert (facts["Gateway"], facts["Amount"]) == ("stripe", facts["Amount disputed"])
    for part in payments_of(payer):
        with pytest.raises(requests.Disputed):
            refund(payer, 100, payment=part)
    till.fake.close_dispute(claim.id, won=False)
    books.on(story, "02-25")
    assert (balances(payer), payer.tasks) == ([1000, 1000], [])
    on_dispute(payer, handling.close, "won")
    books.on(story, "02-26")
    assert (balances(payer)[:2], payer.credit, payer.tasks, failing()) == ([0, 0], 0, [], [])


def test_a_dispute_that_was_over_before_the_import_is_left_alone(open_till, story, history):
    till = open_till("stripe")
    taken = till.fake.take_payment(200_000)
    till.fake.close_dispute(till.fake.open_dispute(taken.id).id, won=False)
    story.jump_to("02-03")
    payer = import_charge(history, till, taken)
    story.tick()
    assert (balances(payer), Dispute.objects.count()) == ([0, 0], 0)


def test_staff_enter_a_dispute_over_an_imported_charge_and_its_loss_reaches_1c(open_till, history, boss):
    till = open_till("yookassa")
    payer = import_charge(history, till, till.fake.take_payment(200_000))
    boss.do("enter-dispute", payments_of(payer)[1], amount="1500", respond_by="2027-02-10", reason="Fraud")
    for verdict, owed in [("lost", [1000, 500]), ("won", [0, 0])]:
        on_dispute(payer, handling.close, verdict)
        assert balances(payer) == owed
    body, operation = books.exported(day("02-01")), "Документ.ОперацияПоПлатежнойКарте"
    assert books.texts(body, f"{operation}/Сумма") == ["1500.00"] * 2
    assert books.texts(body, f"{operation}/НаименованиеПлатежнойСистемы") == ["yookassa"] * 2


def test_a_refund_of_an_imported_charge_that_comes_back_becomes_credit(open_till, story, history):
    till = open_till("stripe")
    taken = till.fake.take_payment(250_000)
    till.fake.refund_in_cabinet(taken.id, 50_000)
    payer = import_charge(history, till, taken)
    refund(payer, 300)
    story.tick()
    list(till.fake.refunds.values())[-1].status = "failed"
    look_again("stripe", [taken.id], Subject.REFUND, clock.now())
    story.tick()
    assert (refunds_of(payer), payer.credit) == (["300.00 gateway bounced"], 300)
    assert payer.tasks == ["refund.returned"]


def test_tbank_is_not_asked_to_list_the_refunds_of_a_charge_whose_sum_we_lack(open_till, story, history):
    till = open_till("tbank")
    taken = till.fake.take_payment(230_000)
    till.fake.refund_in_cabinet(taken.id, 30_000)
    payer = import_charge(history, till, taken)
    till.fake.fail_next("429", on="refund")
    refund(payer, 300)
    books.on(story, "02-01 12:10", "02-01 18:00")
    assert failing() == ["refunds_failed"]


def test_callbacks_about_an_imported_charge_are_among_the_customers_data(open_till, story, history):
    till = open_till("cloudpayments")
    taken = till.fake.take_payment(200_000)
    payer = import_charge(history, till, taken)
    refund(payer, 300)
    till.fake.deliver_callbacks()
    story.tick()
    theirs = stored_rows.rows_about(payer.customer)[ReceivedCallback]
    assert theirs.count() == ReceivedCallback.objects.filter(hint_payment_id=taken.id).count() > 0
