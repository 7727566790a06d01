"""Whatever goes wrong, each payment's receipts add up to its money, and the till issues none twice."""

import pytest

from billing.engine import tick
from core import clock
from customers.models import StaffTask
from dunning import brakes
from payments.models import GatewayState, Receipt, ReceivedCallback
from payments.receipts import outcomes, owing, queueing
from payments.reconciliation import restored_backup
from tests.support.receipts import assert_receipts_add_up, receipts_of, spend, top_up
from tests.support.refunds import payments_of, refund

pytestmark = pytest.mark.gateways_take_turns
RUSSIAN = ("yookassa", "tbank", "cloudpayments")
MODES = {
    "yookassa": ("items", "payment_mode", "vat_code"),
    "tbank": ("Items", "PaymentMethod", "Tax"),
    "cloudpayments": ("Items", "method", "vat"),
}


@pytest.fixture(params=RUSSIAN)
def till(request, open_till):
    opened = open_till(request.param)
    opened.turn_on_receipts()
    return opened


def at(till, when, times=1):
    """Also hears of what that moment's work brought about."""
    till.story.jump_to(when)
    for _ in range(3):
        tick.work_through()
        if not till.fake.deliver_callbacks(times=times):
            break


def with_advance(till):
    anna = till.story.customer()
    top_up(anna, 500)
    till.fake.pay_page(till.open_page(anna))
    at(till, "02-01 12:00")
    at(till, "02-01 12:05")
    return anna


def by_staff(subscriber, step):
    with subscriber.acting("staff:anna") as account:
        step(account, account.get(Receipt, Receipt.objects.latest("pk").id), "Looked in the cabinet")


def troubles():
    return StaffTask.objects.filter(kind=outcomes.TROUBLE, closed_at=None).count()


@pytest.mark.parametrize("fault", ["late", "lost_reply", "twice"])
def test_a_prepaid_period_by_sbp_is_sold_refunded_in_part_and_closed_once(till, story, fault):
    till.turn_on_receipts(payment_mode="full_prepayment")
    fake, times = till.fake, 2 if fault == "twice" else 1
    fake.saves_accounts = True
    anna = till.subscriber()
    if fault == "late":
        fake.stall_next_charge()
        fake.next_receipt("pending")
    for call in ("charge", "receipt") if fault == "lost_reply" else ():
        fake.fail_next("lost_reply", on=call)
    at(till, "03-01 10:00", times)
    fake.finish_charges()
    at(till, "03-01 10:10", times)
    fake.finish_receipts()
    at(till, "03-31 23:59", times)
    assert receipts_of(anna) == ["sale 1000 issued"]
    at(till, "04-01 00:00", times)
    at(till, "04-01 00:10", times)
    refund(anna, 300)
    for when in ("04-01 00:20", "04-01 00:30"):
        at(till, when, times)
    story.tick()
    assert receipts_of(anna) == ["sale 1000 issued", "offset 1000 issued", "refund 300 issued"]
    assert fake.issued() == [("payment", 1000), ("offset", 1000), ("refund", 300)]
    assert_receipts_add_up(anna)
    items, mode, _vat = MODES[till.name]
    modes = [receipt.body[items][0][mode] for receipt in fake.receipts.values()]
    assert modes in (["full_prepayment", "full_payment", "full_payment"], [1, 4, 4])
    assert (troubles(), all(Receipt.objects.values_list("fiscal_data", flat=True))) == (0, True)


def test_a_top_up_is_an_advance_and_each_spending_has_its_offset_though_callbacks_come_twice(till):
    anna = with_advance(till)
    for when in ("02-02", "02-03"):
        spend(anna, 200)
        at(till, when, times=2)
    refund(anna, 100)
    for when in ("02-04", "02-05"):
        at(till, when, times=2)
    assert receipts_of(anna) == ["advance 500 issued", *["offset 200 issued"] * 2, "refund 100 issued"]
    assert till.fake.issued() == [("payment", 500), ("offset", 200), ("offset", 200), ("refund", 100)]
    items, mode, vat = MODES[till.name]
    shown = [receipt.body[items][0] for receipt in till.fake.receipts.values()]
    assert [item[mode] for item in shown] in (
        ["advance", "full_payment", "full_payment", "advance"],
        [3, 4, 4, 3],
    )
    assert shown[1][vat] in (11, "vat22", 22)


@pytest.mark.also_at("tbank")
@pytest.mark.parametrize("fault", ["lost_reply", "lost_request", "429"])
def test_an_offset_that_meets_a_fault_and_no_callback_is_issued_once(till, fault):
    anna = with_advance(till)
    till.fake.callbacks = "never"
    till.fake.fail_next(fault, on="receipt")
    spend(anna, 200)
    for when in ("02-01 12:05", "02-01 12:15", "02-01 12:25", "02-01 14:30"):
        at(till, when)
    # T-Bank can be neither asked nor sent the same again, so there a person looks.
    assert troubles() == (till.name == "tbank")
    if till.name == "tbank":
        by_staff(anna, outcomes.send_again if fault == "lost_request" else outcomes.confirm_issued)
        till.fake.callbacks = "held"
        at(till, "02-01 14:31")
    assert (receipts_of(anna)[1], till.fake.issued()[1:], troubles()) == (
        "offset 200 issued",
        [("offset", 200)],
        0,
    )


@pytest.mark.also_at(*RUSSIAN)
@pytest.mark.parametrize("fate", ["failed", "pending"])
def test_a_receipt_that_fails_or_never_comes_reaches_staff_and_holds_back_its_offset(till, health, fate):
    till.fake.next_receipt(fate)
    anna = with_advance(till)
    spend(anna, 200)
    at(till, "02-01 14:10")
    assert (receipts_of(anna), troubles()) == ([f"advance 500 {fate}", "offset 200 queued"], 1)
    assert health() == ["receipts_failed"] * (fate == "failed") + ["receipts_late"]
    till.fake.finish_receipts()
    if fate == "failed":
        with anna.acting("staff:anna") as account:
            first = account.get(Receipt, Receipt.objects.earliest("pk").id)
            (outcomes.confirm_issued if till.name == "tbank" else outcomes.send_again)(
                account, first, "Checked"
            )
    for when in ("02-01 14:20", "02-01 14:30", "02-01 14:40"):
        at(till, when)
    assert (receipts_of(anna), troubles()) == (["advance 500 issued", "offset 200 issued"], 0)
    assert health() == []
    assert till.fake.issued()[-1:] == [("offset", 200)]
    assert len(till.fake.issued()) == (1 if (till.name, fate) == ("tbank", "failed") else 2)


@pytest.mark.parametrize("name", ["tbank", "cloudpayments"])
def test_a_callback_that_comes_before_its_payment_is_booked_is_kept_for_it(open_till, name):
    till = open_till(name)
    till.turn_on_receipts()
    anna = till.subscriber()
    till.fake.fail_next("lost_reply")
    till.fake.fail_next("500", on="read")
    at(till, "03-01 10:00")
    assert (receipts_of(anna), ReceivedCallback.objects.filter(state="kept").count()) == ([], 1)
    for when in ("03-01 10:05", "03-01 10:10"):
        at(till, when)
    assert (receipts_of(anna), Receipt.objects.get().url[:20]) == (
        ["sale 1000 issued"],
        "https://ofd.example/",
    )


def test_a_receipts_callback_is_not_taken_for_an_equal_one_that_failed(open_till):
    till = open_till("tbank")
    till.turn_on_receipts()
    anna = with_advance(till)
    till.fake.next_receipt("failed")
    for when in ("02-02", "02-03"):
        refund(anna, 100)
        at(till, when)
    assert receipts_of(anna)[1:] == ["refund 100 failed", "refund 100 issued"]


def test_dollars_are_not_receipted_as_roubles(open_till, settings):
    till = open_till("cloudpayments")
    till.fake.currency = "USD"
    options = till.options(receipts={"tax_system": "osn"}, minimums={"RUB": 100, "USD": 100})
    settings.BILLING_GATEWAYS = {till.name: options}
    anna = till.subscriber()
    at(till, "03-01 10:00")
    assert (refund(anna, 300).state, till.agreed_charges(), till.fake.issued()) == ("succeeded", 1, [])


def test_a_payment_taken_with_receipts_off_never_gets_one(open_till):
    till = open_till("cloudpayments")
    anna = with_advance(till)
    till.turn_on_receipts()
    spend(anna, 200)
    at(till, "02-02")
    assert (receipts_of(anna), till.fake.issued()) == ([], [])


def test_transfers_get_receipts_only_at_a_till_that_can_issue_them(till):
    anna = till.subscriber()
    at(till, "03-01 10:00")
    refund(anna, 300, reference="order 7")
    boris = till.subscriber("link")
    at(till, "03-01 10:05")
    boris.pay()
    at(till, "03-01 10:10")
    if till.name == "cloudpayments":
        assert (receipts_of(anna)[1], receipts_of(boris)) == ("refund 300 issued", ["sale 1000 issued"])
    else:
        assert (receipts_of(anna)[1], receipts_of(boris), troubles()) == ("refund 300 failed", [], 1)


def test_an_offset_that_was_queued_in_a_restored_backup_is_not_sent_blind(till):
    anna = with_advance(till)
    spend(anna, 200)
    as_backed_up = Receipt.objects.filter(kind="offset").values().get()
    at(till, "02-01 12:10")
    till.story.jump_to("02-03")
    Receipt.objects.filter(kind="offset").update(**as_backed_up)
    ReceivedCallback.objects.all().delete()
    queueing.doubt_queued(clock.now())
    at(till, "02-03")
    assert (till.fake.issued(), troubles()) == ([("payment", 500), ("offset", 200)], till.name != "yookassa")
    assert payments_of(anna)[0].receipts.count() == 2


@pytest.mark.parametrize("is_sent", [True, False])
def test_a_whole_refund_that_ignores_an_offset_calls_it_off_or_tells_staff(open_till, is_sent):
    till = open_till("yookassa" if is_sent else "tbank")
    till.turn_on_receipts()
    anna = with_advance(till)
    spend(anna, 200)
    if is_sent:
        at(till, "02-02")
    refund(anna, 500)
    for when in ("02-03", "02-04"):
        at(till, when)
    offset = "offset 200 issued" if is_sent else "offset 200 cancelled"
    assert receipts_of(anna) == ["advance 500 issued", offset, "refund 500 issued"]
    assert (len(till.fake.issued()), anna.tasks) == (2 + is_sent, [owing.OFFSET_STANDS] * is_sent)
    assert Receipt.objects.get(kind="refund").lines == Receipt.objects.get(kind="advance").lines
    assert_receipts_add_up(anna)


def test_what_is_done_again_long_after_a_restore_is_not_receipted_blind(open_till, story):
    till = open_till("cloudpayments")
    till.turn_on_receipts()
    anna, boris, vera = with_advance(till), till.subscriber("link"), till.subscriber("link")
    top_up(anna, 500)
    till.fake.pay_page(till.open_page(anna))
    at(till, "02-01 12:10")
    anna.subscribe("pro", "link", paid_until="03-01")
    story.jump_to("03-02")
    restored_backup.hold_billing(clock.now())
    restored_backup.mark_checked(till.name, clock.now())
    story.jump_to("03-09")
    brakes.resume()
    at(till, "03-09")
    boris.pay(dated="03-01")
    vera.pay()
    for when in ("03-09 12:05", "03-09 12:10"):
        at(till, when)
    assert receipts_of(anna)[2:] == ["offset 500 pending"] * 2
    assert (receipts_of(boris), receipts_of(vera)) == (["sale 1000 pending"], ["sale 1000 issued"])
    assert till.fake.issued() == [("payment", 500), ("payment", 500), ("payment", 1000)]


def test_an_offset_that_is_asked_about_after_an_outage_does_not_take_an_equal_one_for_itself(open_till):
    till = open_till("yookassa")
    till.turn_on_receipts()
    anna = with_advance(till)
    till.fake.fail_next("lost_reply", on="receipt")
    spend(anna, 200)
    at(till, "02-01 12:05")
    GatewayState.objects.update_or_create(name=till.name, defaults={"back_at": clock.now()})
    spend(anna, 200)
    for when in ("02-01 12:05", "02-01 12:10", "02-01 12:15", "02-01 12:20"):
        at(till, when)
    assert till.fake.issued()[1:] == [("offset", 200)] * 2
