import pytest

from backfills.personal_data import anonymising, export
from billing import cancellation
from core import clock
from payments.disputes import handling
from payments.methods import cards
from payments.models import Difference, ReceivedCallback
from tests.support.refunds import enter_dispute, on_dispute, refund


def anonymise(sale):
    if sale.payer.status != "cancelled":
        sale.payer.do(cancellation.cancel, by_staff=True, at_once=True)
    anonymising.anonymise(sale.payer.id, now=clock.now(), actor="test")


def test_an_open_dispute_keeps_its_evidence_from_being_erased(story, sandbox_sale):
    enter_dispute(sandbox_sale.payer, "03-15")
    with pytest.raises(anonymising.StillInUse):
        anonymise(sandbox_sale)
    on_dispute(sandbox_sale.payer, handling.close, "won")
    anonymise(sandbox_sale)
    assert anonymising.is_anonymised(sandbox_sale.payer.customer)


def test_a_refund_with_no_result_keeps_the_request_that_it_may_have_to_repeat(story, sandbox_sale):
    sandbox_sale.gateway.fail_next("lost_request", on="refund")
    refund(sandbox_sale.payer, 300)
    with pytest.raises(anonymising.StillInUse):
        anonymise(sandbox_sale)
    story.run_to("03-01 12:20")
    anonymise(sandbox_sale)
    assert sandbox_sale.books() == (300, 300)


@pytest.mark.long_run
def test_callbacks_about_refunds_and_disputes_are_erased_too(story, sell):
    sale = sell("stripe")
    sale.refund_in_cabinet(100)
    sale.gateway.close_dispute(sale.gateway.open_dispute(sale.id).id, won=True)
    sale.gateway.deliver_callbacks()
    story.tick()
    assert ReceivedCallback.objects.filter(attempt=None).exclude(body="").count() >= 3
    anonymise(sale)
    assert set(ReceivedCallback.objects.values_list("body", flat=True)) == {""}


def test_an_erased_order_number_is_not_taken_for_money_that_the_gateway_lacks(story, sell):
    sale = sell("tbank")
    anonymise(sale)
    story.jump_to("03-02")
    story.tick()
    assert not Difference.objects.exists()


def test_the_export_has_refunds_and_disputes_and_no_id_that_may_be_a_removed_cards_token(story, sell):
    sale = sell("yookassa")
    refund(sale.payer, 300)
    enter_dispute(sale.payer, "03-15")
    with sale.payer.acting() as account:
        cards.remove(account)
    rows = export.collect(sale.payer.id, now=clock.now())
    assert [len(rows[f"payments.{name}"]) for name in ("refund", "dispute", "outflow")] == [1, 1, 1]
    assert sale.id not in export.as_json(rows, now=clock.now()).decode()
