"""The engine's faults once more, by SBP; then results that come late. Each obligation is charged once."""

import pytest

from payments.attempts import callbacks
from payments.models import Attempt, ReceivedCallback
from tests.gateways.engine import test_faults
from tests.gateways.engine.test_faults import (  # noqa: F401
    assert_paid_once,
    renew,
    test_a_callback_that_beats_the_reply_books_once,
    test_a_page_whose_callbacks_come_twice_and_out_of_order_is_booked_once,
    test_callbacks_that_come_twice_and_out_of_order_book_once,
)
from tests.support.receipts import receipts_of
from tests.support.refunds import payments_of, refund, refunds_of

pytestmark = pytest.mark.gateways_take_turns


@pytest.fixture
def till(sbp_till):
    sbp_till.fake.sbp_is_late = False
    return sbp_till


def test_each_failed_call_with_no_callback_ends_in_one_charge(till, story):
    test_faults.test_each_failed_call_with_no_callback_ends_in_one_charge(till, story)


@pytest.mark.parametrize("callbacks_come", ["twice", "never"])
@pytest.mark.parametrize("reply", ["accepted", "lost"])
def test_a_late_charge_and_a_late_refund_are_each_booked_once_they_finish(
    sbp_till, story, reply, callbacks_come
):
    till, fake = sbp_till, sbp_till.fake
    fake.callbacks = "never" if callbacks_come == "never" else "held"
    till.turn_on_receipts()
    anna = till.subscriber()
    fake.stall_next_charge()
    fake.fail_next("lost_reply", times=reply == "lost")
    renew(till)
    story.jump_to("03-01 10:20")
    story.tick(whole_beat=False)
    assert (Attempt.objects.get().state, anna.status, anna.letters) == ("in_doubt", "active", [])
    fake.finish_charges()
    fake.deliver_callbacks(times=2)
    story.run_to("03-01 10:25")
    assert_paid_once(till, anna)

    fake.stall_next_refund()
    fake.fail_next("lost_reply", on="refund", times=reply == "lost")
    refund(anna, 300)
    story.jump_to("03-01 10:30")
    story.tick(whole_beat=False)
    assert payments_of(anna)[0].returned == 0
    fake.finish_refunds()
    fake.deliver_callbacks(times=2)
    story.run_to("03-01 10:40")
    [payment] = payments_of(anna)
    assert refunds_of(anna) == ["300.00 gateway succeeded"]
    assert (payment.by_sbp, payment.returned, fake.refunded(payment.external_id)) == (True, 30_000, 30_000)
    # With no callbacks, only YooKassa can be asked about them.
    state = "issued" if callbacks_come == "twice" or till.name == "yookassa" else "pending"
    assert receipts_of(anna) == [f"sale 1000 {state}", f"refund 300 {state}"]
    assert fake.issued() == [("payment", 1000), ("refund", 300)]


def test_the_test_gateway_charges_each_account_once_whatever_happens(story):
    outcomes = (["slow_ok"], ["lost_reply"], ["lost_request", "slow_ok"], ["slow_decline", "ok"])
    payers = [story.subscriber("card") for _ in outcomes]
    for payer, script in zip(payers, outcomes, strict=True):
        payer.save_card(*script, kind="sbp")
    slow, declined = payers[0], payers[-1]
    story.jump_to("03-01 10:00")
    story.run_to("03-01 10:09")
    assert [(each.invoices[0].status, each.status, each.letters) for each in (slow, declined)] == [
        ("open", "active", [])
    ] * 2
    story.run_to("03-01 10:10")
    assert (slow.invoices[0].status, declined.status) == ("paid", "past_due")
    assert "your account in Test Bank: there was not enough money in the account" in declined.messages[0].text
    story.run_to("03-02 10:00")
    assert callbacks.replay(ReceivedCallback.objects.all())
    story.tick()
    for payer in payers:
        assert [charge.split()[1] for charge in payer.charges].count("ok") == len(payments_of(payer)) == 1
        assert receipts_of(payer) == ["sale 1000 issued"]
