"""Restoring a real dump, made before charges that the gateway remembers."""

import openpyxl
import pytest
from django.core.management.base import CommandError

from billing import balance, cancellation
from billing.engine import tick
from core import copy_guard
from core.models import Controls
from dunning import brakes
from notifications import feed
from notifications.models import Event
from payments.gateways.tbank import TBank
from payments.models import Attempt, Difference, Payment, Refund
from payments.reconciliation import restored_backup
from payments.refunds import sending
from tests.gateways.engine.test_reconciling import on, open_tasks
from tests.support.api import emit
from tests.support.commands import run
from tests.support.dumps import back_up, restore
from tests.support.receipts import top_up
from tests.support.refunds import refund, refunds_of

pytestmark = pytest.mark.gateways_take_turns


def after_restore(*arguments):
    return run("after_restore", "--since", "2027-03-01", *arguments)


def cabinet_export(till, path):
    book = openpyxl.Workbook()
    book.active.append(["Дата", "Номер заказа", "Сумма"])
    for charge in till.fake.charges():
        book.active.append(["01.03.2027", charge.key, charge.amount / 100])
    book.save(path)
    return path


def test_charges_made_after_the_backup_are_booked_and_not_made_again(open_till, story, tmp_path):
    tills = [open_till(name) for name in ("yookassa", "tbank", "cloudpayments", "stripe")]
    tills[0].turn_on_receipts()
    queued = [till.subscriber() for till in tills]
    story.jump_to("03-01 10:00")
    tick.work_on_customers()
    # The backup holds the first four's invoices and unsent charges, and nothing of these four's renewals.
    not_invoiced = [till.subscriber() for till in tills]
    dump = back_up()
    story.tick()
    tills[0].subscriber()  # a customer whom the backup does not know
    story.tick()

    restore(dump)
    story.jump_to("03-02 12:00")
    assert (Payment.objects.count(), Attempt.objects.count()) == (0, 4)
    assert "tbank: payments read 2, booked 2, left for staff 0." in after_restore()
    story.tick()
    export = cabinet_export(tills[1], tmp_path / "tbank.xlsx")
    assert "yookassa: payments read 3, booked 0, left for staff 1." in after_restore(
        "--orders", "tbank", export
    )
    assert Controls.load().paused

    brakes.resume()
    on(story, "03-03")
    assert [len(till.fake.charges()) for till in tills] == [3, 2, 2, 2]
    assert [till.agreed_charges() for till in tills[1:]] == [2, 2, 2]
    for subscriber in (*queued, *not_invoiced):
        assert ([invoice.status for invoice in subscriber.invoices], subscriber.credit) == (["paid"], 0)
        assert f"{subscriber.subscription.paid_until}" == "2027-04-01"
    assert [subscriber.letters for subscriber in not_invoiced] == [[], [], [], []]
    assert Difference.objects.get(state="waiting").customer is None
    assert sorted(open_tasks()) == ["gateway.differences", "receipt.unwatched"]


def test_billing_stays_paused_until_each_gateway_is_checked_or_vouched_for(open_till, story, tmp_path):
    stripe, _tbank = open_till("stripe"), open_till("tbank")
    story.jump_to("03-02")
    (tmp_path / "empty.csv").write_text("Дата;Сумма\n", encoding="cp1251")
    with pytest.raises(CommandError, match="holds no order numbers"):
        after_restore("--orders", "tbank", tmp_path / "empty.csv")
    assert Controls.load().paused
    stripe.fake.go_down()
    with pytest.raises(CommandError, match="run again for stripe"):
        after_restore("--checked-by-hand", "tbank")
    stripe.fake.come_up()
    with pytest.raises(restored_backup.Unfinished):
        brakes.resume()
    story.tick()
    brakes.resume()
    assert (Controls.load().paused, open_tasks()) == (False, [])


def test_a_backup_from_before_keys_came_in_a_series_needs_tbanks_export(
    open_till, story, tmp_path, monkeypatch
):
    till = open_till("tbank")
    anna = till.subscriber()
    with monkeypatch.context() as old_version:
        old_version.setattr(TBank, "knows_orders", False)
        on(story, "03-01")
        till.subscriber()
        dump = back_up()
        story.tick()
    # Finding an order that was made after the upgrade says nothing about those made before it.
    with anna.acting() as account:
        balance.top_up(account, 30_000)
    till.fake.pay_page(till.open_page(anna))

    restore(dump)
    with pytest.raises(CommandError, match="run again for tbank"):
        after_restore()
    assert "booked 1," in after_restore("--orders", "tbank", cabinet_export(till, tmp_path / "tbank.xlsx"))
    brakes.resume()
    story.tick()
    assert till.agreed_charges() == 3


def test_a_dump_restored_over_its_original_is_a_copy_too(story, settings):
    settings.SANDBOX = False
    copy_guard.claim()
    assert not copy_guard.is_copy()
    dump = back_up()
    restore(dump)
    assert copy_guard.is_copy()


@pytest.mark.parametrize("backup", ["dump", "disk snapshot"])
def test_a_refund_that_the_backup_holds_unsent_is_not_made_again(till, story, settings, monkeypatch, backup):
    anna = till.subscriber()
    on(story, "03-01")
    with monkeypatch.context() as busy_gateway:
        busy_gateway.setattr(sending, "send_now", lambda leased: None)
        assert refund(anna, 300).state == "queued"
    Refund.objects.update(leased_until=None)
    Controls.objects.update(home="the old server")
    dump = back_up()
    story.tick()

    restore(dump)
    story.jump_to("03-04")
    if backup == "dump":
        settings.SANDBOX = False
        run("claim_database")
        settings.SANDBOX = True
    else:
        for _ in range(2):
            after_restore("--checked-by-hand", Refund.objects.get().gateway)
    story.run_to("03-04 13:00")
    assert [each.amount for each in till.fake.refunds.values()] == [30_000]
    assert refunds_of(anna) == ["300.00 gateway succeeded"]


def test_a_lost_refund_that_was_found_first_is_not_made_again_by_repeating_it(open_till, story):
    till = open_till("tbank")
    anna = till.subscriber()
    on(story, "03-01")
    till.fake.refund_in_cabinet(anna.customer.payments.get().external_id, 30_000)  # as if ours, and lost
    story.jump_to("03-02")
    after_restore()
    story.tick()
    story.jump_to("03-02 12:30")
    after_restore()
    with pytest.raises(restored_backup.RefundsFound):
        refund(anna, 300)
    brakes.resume()
    on(story, "03-02 13:00")
    refund(anna, 300)
    assert refunds_of(anna) == ["300.00 cabinet succeeded", "300.00 gateway succeeded"]


def test_the_refund_of_a_lost_payment_has_the_vat_of_what_it_paid_for(open_till, story):
    till = open_till("yookassa")
    till.turn_on_receipts()
    story.plan("taxed", 1000, vat="22")
    anna = story.customer()
    till.save_card(anna)
    anna.subscribe("taxed", "card", paid_until="03-01")
    boris = story.subscriber("link", plan="taxed", paid_until="04-01")
    story.jump_to("03-01 09:00")
    dump = back_up()
    story.jump_to("03-01 10:00")
    top_up(boris, 500)
    till.fake.pay_page(till.open_page(boris))
    till.fake.deliver_callbacks()
    story.tick()

    restore(dump)
    after_restore()
    brakes.resume()
    story.tick()
    refund(anna, 300)
    refund(boris, 200)
    renewal, advance = (one.body["items"] for one in list(till.fake.receipts.values())[-2:])
    # YooKassa's codes for 22% and 22/122.
    shown = [(item["payment_mode"], item["vat_code"]) for item in (*renewal, *advance)]
    assert shown == [("full_payment", 11), ("advance", 12)]
    assert renewal[0]["description"] == anna.invoices[0].title
    anna.do(cancellation.cancel_now, "refund")
    [unused] = list(till.fake.receipts.values())[-1].body["items"]
    assert (unused["amount"]["value"], unused["payment_mode"], unused["vat_code"]) == (
        "700.00",
        "full_payment",
        11,
    )


def test_new_events_come_after_the_products_cursor_however_often_a_backup_is_restored(story, settings):
    def read_feed(after):
        feed.place_all_events()
        return sorted(Event.objects.filter(position__gt=after).values_list("position", flat=True))

    settings.BILLING_GATEWAYS = {}
    anna = story.customer()
    story.jump_to("03-02")
    emit(anna)
    dump = back_up()
    emit(anna, 5)
    cursor = read_feed(0)[-1]

    for _ in range(2):
        restore(dump)
        after_restore()
        emit(anna)
        [_unplaced_in_the_backup, cursor] = read_feed(cursor)
        after_restore()
        emit(anna)
        [cursor] = read_feed(cursor)
    assert cursor < 2**53, "JavaScript must read it exactly"
