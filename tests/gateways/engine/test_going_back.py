"""The database goes back in time, and nobody runs a command."""

from datetime import timedelta

import pytest
from django.db.models import F, Q

from billing import balance, cancellation, changes, pausing
from billing.engine import tick
from core import clock, silence
from core.ids import new_id
from core.leases import lease_end
from core.models import Controls, Heartbeat, Presence
from customers import locking
from dunning import brakes, charges
from invoices import one_off
from invoices.models import Invoice
from monitoring import diagnosis, watchdog
from notifications import feed
from notifications.models import Event
from payments import lost_money, registry
from payments.attempts import outcomes, pages
from payments.gateways.base import GatewayError, Outcome, Result
from payments.methods import cards
from payments.models import Attempt, Difference, GatewayState, OrderKey, Payment, Refund
from payments.reconciliation import after_silence, daily, lost_pages, restored_backup
from payments.refunds import sending
from subscriptions.models import Plan
from tests.gateways.engine.test_reconciling import on, open_tasks
from tests.story import day, give_credit, moment, work_until
from tests.support.api import emit
from tests.support.commands import run
from tests.support.dumps import back_up, restore
from tests.support.receipts import receipts_of, top_up
from tests.support.refunds import credit_notes, refund, refunds_of


def restart():
    Presence.objects.update(server_run="the last run")


def test_a_rolled_back_disk_charges_nobody_twice_at_any_gateway(open_till, story, mailoutbox):
    tills = [open_till(name) for name in ("yookassa", "tbank", "cloudpayments", "stripe")]
    by_card = [till.subscriber() for till in tills]
    on(story, "02-28")
    snapshot = back_up()
    on(story, "03-01")
    lost_numbers = {subscriber.invoices[0].number for subscriber in by_card}

    # The second time, the keys that the first recovery noted are lost too.
    for when in ("03-02", "03-03"):
        restore(snapshot)
        mailoutbox.clear()
        on(story, when)
        assert [till.agreed_charges() for till in tills] == [1, 1, 1, 1]
        assert (Controls.load().paused, open_tasks(), mailoutbox) == (True, ["restore.noticed"], [])

    brakes.resume()
    story.tick()
    assert [[invoice.status for invoice in each.invoices] for each in by_card] == [["paid"]] * 4
    assert not lost_numbers & {subscriber.invoices[0].number for subscriber in by_card}
    on(story, "04-01")
    assert [till.agreed_charges() for till in tills] == [2, 2, 2, 2]
    assert len({charge.key for charge in tills[1].fake.charges()}) == 2


@pytest.mark.long_run
def test_tbank_is_asked_past_declines_and_outages_and_about_pages(open_till, story, monkeypatch):
    till = open_till("tbank")
    anna, boris, clara = till.subscriber(), till.subscriber("link"), till.subscriber("link")
    on(story, "02-28")
    snapshot = back_up()
    till.fake.go_down()
    work_until(moment("03-01 16:00"))
    assert Attempt.objects.filter(customer=anna.id, state="not_sent").count() > 2
    till.fake.come_up()
    story.run_to("03-01 18:00")
    for _ in range(3):
        till.fake.decline_next()
        till.fake.pay_page(till.open_page(boris))
        till.hear()
    till.fake.pay_page(till.open_page(boris))
    till.hear()
    still_open = till.open_page(clara)

    restore(snapshot)
    # A search that runs out of time goes on with the next beat.
    with monkeypatch.context() as patch:
        patch.setattr(after_silence, "TURN_SECONDS", 0.01)
        tick.run()
    story.tick()
    assert till.agreed_charges() == 2
    till.fake.pay_page(still_open)
    story.run_to("03-01 19:00")
    assert till.agreed_charges() == 3
    brakes.resume()
    story.tick()
    assert [each.invoices[-1].status for each in (anna, boris, clara)] == ["paid"] * 3


@pytest.mark.gateways_take_turns
@pytest.mark.parametrize("sign", ["restart", "time"])
def test_after_an_ordinary_outage_billing_asks_and_goes_on(till, story, sign):
    till.subscriber()
    on(story, "03-01")
    anna = till.subscriber()
    if sign == "restart":
        restart()
    else:
        Presence.objects.update(seen_at=F("seen_at") - silence.LONG - timedelta(seconds=1))
    tick.work_on_customers()
    # As for a customer who waits at a page, before any worker has noticed the silence.
    pages.ask_now(Attempt.objects.get(customer=anna.id), clock.now())
    assert till.agreed_charges() == 1

    story.jump_to("03-01 12:01")
    tick.work_through()
    assert (till.agreed_charges(), Controls.load().paused, open_tasks()) == (2, False, [])
    assert sorted(anna.customer.invoices.values_list("number", flat=True)) == ["10002"]


def test_a_gateway_that_cannot_be_asked_holds_up_only_its_own_charges(open_till, story, request):
    stripe, yookassa = open_till("stripe"), open_till("yookassa")
    stripe.subscriber(), yookassa.subscriber()
    on(story, "02-28")
    restart()
    stripe.fake.go_down()
    tick.run()
    stripe.fake.come_up()
    story.jump_to("03-01")
    tick.work_through()
    assert (stripe.agreed_charges(), yookassa.agreed_charges()) == (0, 1)
    assert "stripe cannot be asked" in Heartbeat.objects.get(name="after_silence").error
    # Stripe has refused no charge: none was sent.
    found = diagnosis.diagnose(watchdog.findings(moment("03-01 20:00")))[0]
    assert (found.cause.key, found.detail) == ("gateway_unasked", "stripe")
    assert {"gateway_refusing", "job_failing"} <= {finding.name for finding in found.symptoms}
    page = request.getfixturevalue("boss").read("/admin/gateways/")
    assert (page.count("Charges wait until"), page.count("Charges are sent")) == (1, 1)

    on(story, "03-01 12:01")
    assert (stripe.agreed_charges(), Heartbeat.objects.get(name="after_silence").error) == (1, "")


@pytest.mark.parametrize("repeats", ["taken", "refused"])
def test_a_key_whose_order_reached_tbank_unseen_does_not_stop_the_next_charge(open_till, story, repeats):
    till = open_till("tbank")
    till.fake.refuses_repeated_orders = repeats == "refused"
    till.subscriber()
    story.jump_to("03-01")
    till.fake.fail_next("lost_reply", on="prepare")
    story.run_to("03-01 15:00")
    assert till.agreed_charges() == 1
    assert OrderKey.objects.count() == (1 if repeats == "taken" else 2)


def test_a_customer_who_is_woken_during_the_search_is_still_asked_about(open_till, story):
    till = open_till("tbank")
    till.subscriber()
    on(story, "02-28")
    snapshot = back_up()
    on(story, "03-01")
    restore(snapshot)
    story.jump_to("03-02")
    # As by the job that notices usage, which the same beat starts a moment later.
    locking.wake(Q(), clock.now() + timedelta(seconds=1))
    tick.run()
    on(story, "03-02 12:01")
    assert (till.agreed_charges(), Controls.load().paused) == (1, True)


@pytest.mark.long_run
def test_what_tbank_took_unnoticed_reaches_staff_with_the_next_comparison(open_till, story):
    till = open_till("tbank")
    till.fake.refuses_repeated_orders = True
    anna, boris = till.subscriber("link"), till.subscriber("card")
    on(story, "02-27")
    snapshot = back_up()
    still_open = till.open_page(anna)
    # He owes nothing and is not due, so he is not asked about.
    with boris.acting() as account:
        balance.top_up(account, 30_000)
    till.fake.pay_page(till.open_page(boris))

    restore(snapshot)
    story.tick()
    till.fake.pay_page(still_open)
    on(story, "02-28")
    assert list(Difference.objects.values_list("customer", "amount")) == [(anna.id, 100_000)]
    on(story, "03-01")
    on(story, "03-02")
    assert Difference.objects.get(customer=boris.id).amount == 30_000


def test_nobody_is_threatened_while_their_gateway_has_not_said_what_it_took(open_till, story):
    first, _spare = open_till("yookassa"), open_till("cloudpayments")
    anna = first.subscriber("link")
    on(story, "03-01")
    snapshot, told = back_up(), anna.letters
    first.fake.pay_page(first.open_page(anna))
    first.hear()
    restore(snapshot)
    first.fake.go_down()
    on(story, "03-05")
    on(story, "03-08")
    assert anna.letters == told
    first.fake.come_up()
    story.tick()
    assert anna.invoices[0].status == "paid"


def test_a_gateway_under_a_new_name_has_lost_nothing(open_till, story, settings):
    till = open_till("yookassa")
    anna = till.subscriber()
    on(story, "02-28")
    snapshot = back_up()
    on(story, "03-01")
    # Her payment is booked again with no attempt, and his has one.
    restore(snapshot)
    on(story, "03-02")
    brakes.resume()
    till.subscriber()
    on(story, "03-03")
    settings.BILLING_GATEWAYS = {"renamed": till.options()}
    restart()
    story.tick()
    assert (Payment.objects.count(), anna.credit, Controls.load().paused) == (2, 0, False)
    assert open_tasks() == ["restore.noticed"]


def test_a_lost_newcomers_payment_shows_a_rollback_unless_the_shop_is_shared(open_till, story):
    till = open_till("yookassa")
    on(story, "03-01")
    snapshot = back_up()
    for is_shared in (False, True):
        till.subscriber()
        story.tick()
        restore(snapshot)
        if is_shared:
            # Of two such payments, reconciliation met the first before the silence.
            daily.compare("yookassa", day("03-01"), day("03-02"), clock.now())
            Difference.objects.latest("pk").delete()
        story.tick()
        assert (Controls.load().paused, Difference.objects.count()) == (
            (False, 2) if is_shared else (True, 1)
        )
        brakes.resume()


@pytest.mark.long_run
def test_feed_positions_do_not_repeat_after_a_rollback_that_nothing_shows(story, settings):
    def place(count):
        emit(anna, count)
        feed.place_all_events()
        return sorted(Event.objects.values_list("position", flat=True))[-count:]

    settings.BILLING_GATEWAYS, anna = {}, story.customer()
    story.tick()
    snapshot, cursor = back_up(), place(3)[-1]
    for has_a_worker_run in (True, False):
        restore(snapshot)
        if has_a_worker_run:
            story.tick()
        first, last = place(2)
        assert (first > cursor, Controls.load().paused) == (True, False)
        cursor = last


@pytest.mark.long_run
def test_an_error_of_ours_in_the_asking_does_not_stop_all_billing(open_till, story, monkeypatch):
    stripe, _spare = open_till("stripe"), open_till("yookassa")
    anna = stripe.subscriber("link")
    on(story, "02-28")
    stripe.fake.pay_page(stripe.open_page(anna))
    boris = stripe.subscriber()
    record = outcomes.record

    def fails_for_anna(account, *arguments):
        assert account.customer.id != anna.id
        record(account, *arguments)

    monkeypatch.setattr(outcomes, "record", fails_for_anna)
    monkeypatch.setattr(type(registry.gateway("yookassa")), "list_payments", lambda *_: 1 / 0)
    restart()
    story.jump_to("03-01")
    tick.run()
    assert (boris.invoices[0].status, Difference.objects.get().customer_id) == ("paid", anna.id)
    assert "ZeroDivisionError" in Heartbeat.objects.get(name="after_silence").error


@pytest.mark.long_run
def test_a_rollback_that_lost_no_payment_repeats_no_offset_at_a_till_that_can_be_asked(open_till, story):
    till = open_till("yookassa")
    till.turn_on_receipts(payment_mode="full_prepayment")
    anna = till.subscriber()
    for when in ("03-01", "03-01 12:10", "03-31 23:00"):
        on(story, when)
    snapshot = back_up()
    on(story, "04-01 00:10")
    restore(snapshot)
    on(story, "04-01 08:00")
    story.run_to("04-01 09:00")
    assert (till.fake.issued(), Controls.load().paused) == ([("payment", 1000), ("offset", 1000)], False)

    # After an ordinary outage it is asked about first, and then sent.
    story.run_to("04-01 12:00")
    restart()
    on(story, "05-01 08:00")
    story.run_to("05-01 08:10")
    assert (receipts_of(anna), open_tasks()) == (["sale 1000 issued", "offset 1000 issued"] * 2, [])
    assert len(till.fake.issued()) == 4


@pytest.mark.long_run
def test_no_offset_is_sent_before_its_gateway_has_said_what_it_took(open_till, story):
    till = open_till("tbank")
    till.turn_on_receipts(payment_mode="full_prepayment")
    till.subscriber()
    on(story, "03-01")
    till.hear()
    snapshot = back_up()
    on(story, "04-01")
    issued = till.fake.issued()
    assert ("offset", 1000) in issued
    restore(snapshot)
    till.fake.go_down()
    on(story, "04-01 13:00")
    till.fake.come_up()
    story.jump_to("04-01 13:05")
    tick.work_through()
    story.tick()
    assert (Controls.load().paused, till.fake.issued()) == (True, issued)


@pytest.mark.parametrize("at_snapshot", ["not due", "queued"])
@pytest.mark.long_run
def test_a_lost_charge_that_is_unfinished_is_waited_for_at_any_age(open_till, story, at_snapshot):
    names = ["tbank"] if at_snapshot == "queued" else ["yookassa", "tbank", "cloudpayments", "stripe"]
    tills = [open_till(name) for name in names]
    for till in tills:
        till.fake.saves_accounts = till.name != "stripe"
        till.subscriber()
        till.fake.stall_next_charge()
    on(story, "02-28")
    if at_snapshot == "queued":
        story.jump_to("03-01 10:00")
        tick.work_on_customers()
    snapshot = back_up()
    on(story, "03-01 10:00")
    restore(snapshot)
    for when in ("03-01 11:00", "03-02 11:00"):
        on(story, when)
        assert [len(till.fake.payments) for till in tills] == [1] * len(tills)
        assert all(map(restored_backup.is_unchecked, names))
    for till in tills:
        till.fake.finish_charges()
    on(story, "03-02 11:01")
    brakes.resume()
    story.tick()
    assert [till.agreed_charges() for till in tills] == [1] * len(tills)
    assert dict(Payment.objects.values_list("gateway", "by_sbp")) == {n: n != "stripe" for n in names}


def test_a_restart_loses_no_saved_card_and_takes_no_strangers_payment_for_ours(open_till, story, boss):
    till = open_till("cloudpayments")
    anna, boris = till.subscriber("link"), till.subscriber("link")
    silence.note_presence()
    # From before the shop was first compared.
    till.fake.take_payment(500, key="shop-1")
    restart()
    on(story, "02-27")
    assert not Difference.objects.exists()

    # The system that we replace has ids like ours.
    till.fake.take_payment(100_000, key=str(new_id()))
    on(story, "02-28")
    boss.do("book-difference", Difference.objects.get(), customer=boris.external_id)
    till.fake.take_payment(100_000, key=str(new_id()))
    # The worker that was asking about her page died with the server.
    till.fake.pay_page(till.open_page(anna, save=True))
    Attempt.objects.update(leased_until=lease_end())
    restart()
    story.tick()
    Attempt.objects.update(leased_until=None)
    on(story, "02-28 12:05")
    assert (anna.invoices[0].status, anna.customer.cards.count()) == ("paid", 1)
    assert (Controls.load().paused, open_tasks()) == (False, ["gateway.differences"])


@pytest.mark.long_run
def test_one_rollback_does_not_hide_the_next(open_till, story):
    till = open_till("yookassa")
    on(story, "03-01")
    # The second snapshot is taken before the second look that follows a restore.
    for when in ("03-01 12:10", "03-01 12:20"):
        snapshot = back_up()
        till.subscriber()
        story.tick()
        restore(snapshot)
        story.tick()
        assert Controls.load().paused
        brakes.resume()
        on(story, when)


def test_a_restart_sends_a_queued_refund_and_minds_no_link_that_tbank_never_gave(
    open_till, story, monkeypatch
):
    till = open_till("tbank")
    anna, boris = till.subscriber(), till.subscriber("link")
    on(story, "03-01")
    till.fake.fail_next("lost_reply", on="other")
    with pytest.raises(pages.GatewayUnavailable):
        till.open_page(boris, by_sbp=True)
    with monkeypatch.context() as busy_gateway:
        busy_gateway.setattr(sending, "send_now", lambda leased: None)
        refund(anna, 300)
    Refund.objects.update(leased_until=None)
    restart()
    story.tick()
    asked = (Controls.load().paused, Heartbeat.objects.get(name="after_silence").error)
    story.run_to("03-01 12:20")
    assert (asked, refunds_of(anna)) == ((False, ""), ["300.00 gateway succeeded"])
    assert [each.amount for each in till.fake.refunds.values()] == [30_000]


def test_a_lost_refund_that_is_entered_again_leaves_tbank_once(open_till, story):
    till = open_till("tbank")
    anna = till.subscriber()
    on(story, "03-01")
    on(story, "03-05")
    snapshot = back_up()
    refund(anna, 300)
    restore(snapshot)
    restored_backup.hold_billing(clock.now())
    story.tick()
    on(story, "03-06")
    assert [refund(anna, amount).state for amount in (300, 200)] == ["succeeded"] * 2
    assert [each.amount for each in till.fake.refunds.values()] == [30_000, 20_000]


@pytest.mark.gateways_take_turns
@pytest.mark.long_run
def test_a_stuck_lost_charge_bars_pages_until_it_is_vouched_for_and_then_no_restart_minds_it(till, story):
    anna = till.subscriber()
    till.fake.decline_next()
    on(story, "03-01")
    snapshot = back_up()
    till.fake.stall_next_charge()
    on(story, "03-04")
    restore(snapshot)
    on(story, "03-04 12:10")
    with pytest.raises(pages.GatewayUnavailable):
        till.open_page(anna)

    run("after_restore", "--checked-by-hand", till.name)
    with anna.acting() as account:
        cards.remove(account)
    brakes.resume()
    for when in ("03-04 12:20", "03-04 12:30"):
        restart()
        on(story, when)
        assert not Controls.load().paused
        till.fake.finish_charges()
    on(story, "03-04 13:15")
    assert (anna.invoices[0].status, till.agreed_charges()) == ("paid", 1)


def test_a_restart_minds_no_link_whose_reply_could_not_be_read(open_till, story, monkeypatch):
    till = open_till("tbank")
    anna = till.subscriber("link")
    on(story, "03-01")
    done = till.fake.done
    monkeypatch.setattr(
        till.fake, "done", lambda **fields: done(**{k: v for k, v in fields.items() if k != "RequestKey"})
    )
    with pytest.raises(pages.GatewayUnavailable):
        till.open_page(anna, by_sbp=True, save=True)
    restart()
    story.tick()
    assert not Controls.load().paused


def test_money_that_a_page_holds_waits_for_a_lost_charge(open_till, story):
    till = open_till("yookassa")
    anna = till.subscriber()
    till.fake.decline_next()
    on(story, "03-01")
    story.jump_to("03-02 12:00")
    page, snapshot = till.open_page(anna), back_up()
    till.fake.stall_next_charge()
    with anna.acting() as account:
        charges.retry(account, account.get(Invoice, anna.invoices[0].id))
    story.run_to("03-02 12:05")
    assert [each.status for each in till.fake.payments.values()][-1] == "processing"
    restore(snapshot)
    story.tick()
    assert Controls.load().paused
    till.fake.pay_page(page)
    pages.ask_now(Attempt.objects.get(kind="page"), clock.now())
    till.fake.finish_charges()
    on(story, "03-02 12:06")
    brakes.resume()
    story.run_to("03-02 12:20")
    assert (anna.invoices[0].status, anna.credit, till.agreed_charges()) == ("paid", 0, 1)


def test_a_lost_payment_pays_what_it_was_sent_for(open_till, story):
    till = open_till("yookassa")
    story.plan("tried", 700, trial_days=2)
    anna, boris, clara, dina = till.subscriber(), story.customer(), story.customer(), story.customer()
    boris.subscribe("tried", "link")
    on(story, "02-02")
    on(story, "02-04")
    story.jump_to("02-28")
    for buyer, price in ((anna, 500_000), (clara, 500_000), (clara, 30_000)):
        with buyer.acting() as account:
            balance.sell(account, [one_off.Item("Training", price)], "link")
    with dina.acting() as account:
        balance.top_up(account, 40_000)
    story.tick()
    assert boris.status == "suspended"
    snapshot = back_up()
    on(story, "03-01")
    for payer in (boris, clara, dina):
        till.fake.pay_page(till.open_page(payer))
    till.hear()
    restore(snapshot)
    on(story, "03-02")
    brakes.resume()
    story.tick()
    owed = [[invoice.balance for invoice in each.invoices] for each in (anna, boris, clara, dina)]
    assert (owed, boris.status, till.agreed_charges()) == (
        [[500_000, 0], [0], [500_000, 0], [0]],
        "active",
        4,
    )


def test_a_restart_that_finds_pages_paid_keeps_their_cards_and_minds_no_rouble(open_till, story, monkeypatch):
    till = open_till("cloudpayments")
    till.fake.confirms_holds = True
    anna, boris = till.subscriber("link"), till.subscriber("link")
    on(story, "03-01")
    till.fake.pay_page(till.open_page(anna, save=True))
    till.fake.pay_page(till.open_page(boris, pay=False, save=True))
    restart()
    with monkeypatch.context() as patch:
        unanswered = Result(Outcome.IN_DOUBT, outage=True)
        patch.setattr(type(registry.gateway(till.name)), "resolve_page", lambda *_, **__: unanswered)
        story.tick()
    story.run_to("03-01 12:10")
    assert ([each.customer.cards.count() for each in (anna, boris)], open_tasks()) == ([1, 1], [])
    assert (anna.invoices[0].status, Payment.objects.count()) == ("paid", 1)


@pytest.mark.long_run
def test_what_followed_a_lost_renewal_comes_out_as_it_first_did(open_till, story):
    till = open_till("yookassa")
    Plan.objects.update(can_pause=True)
    leaver, refunded, pauser, saver, returner = (till.subscriber() for _ in range(5))
    early = till.subscriber("link")
    story.jump_to("02-20")
    for debtor in (early, returner):
        with debtor.acting() as account:
            balance.sell(account, [one_off.Item("Training", 500_000)], "link")
    returner.do(pausing.pause, day("03-02"))
    story.tick()
    snapshot = back_up()
    pauser.do(pausing.pause, day("05-01"))
    top_up(saver, 2500)
    till.fake.pay_page(till.open_page(saver))
    till.hear()
    on(story, "02-27")
    till.fake.pay_page(till.open_page(early))
    till.hear()
    on(story, "03-01")
    on(story, "03-02")
    refund(refunded, 300)
    assert till.agreed_charges() == 5

    restore(snapshot)
    on(story, "03-03")
    leaver.do(cancellation.cancel)
    pauser.do(pausing.pause, day("05-01"))
    brakes.resume()
    story.tick()
    on(story, "03-03 13:01")
    assert (till.agreed_charges(), pauser.status) == (5, "paused")
    assert (leaver.status, leaver.subscription.cancel_on, leaver.credit) == ("active", day("04-01"), 0)
    assert (credit_notes(refunded), refunded.invoices[0].status) == (["300.00"], "paid")
    assert [[one.balance for one in each.invoices] for each in (early, returner)] == [[500_000, 0]] * 2
    on(story, "04-01")
    assert (saver.letters[-1], saver.credit) == ("04-01 paid_from_credit", 500)


def test_a_lost_renewal_stays_paid_whatever_comes_before_its_invoice(open_till, story, request):
    till = open_till("tbank")
    refunded, buyer, leaver = (till.subscriber() for _ in range(3))
    story.add_on("disk", 200)
    early = story.customer()
    early.subscribe("pro", "link", paid_until="03-03", add_ons={"disk": 1})
    story.jump_to("02-25")
    with early.acting() as account:
        balance.sell(account, [one_off.Item("Training", 500_000)], "link")
    story.tick()
    snapshot = back_up()
    on(story, "03-01")
    till.fake.pay_page(till.open_page(early))
    refund(refunded, 300)

    restore(snapshot)
    on(story, "03-01 15:00")
    # T-Bank does not say what a refunded payment came to, so staff book it, here after the second look.
    on(story, "03-01 16:05")
    boss, waiting = request.getfixturevalue("boss"), Difference.objects.get(state="waiting")
    boss.do("book-difference", waiting, customer=refunded.external_id, amount="1000")
    for too_soon in (
        lambda: refund(refunded, 300),
        lambda: leaver.do(cancellation.cancel_now),
        lambda: leaver.do(changes.change, plan=Plan.objects.get(code="start")),
    ):
        with pytest.raises(lost_money.RenewalAwaited):
            too_soon()
    with buyer.acting() as account:
        balance.sell(account, [one_off.Item("Training", 500_000)], "link")
    story.jump_to("03-01 23:00")
    brakes.resume()
    leaver.do(cancellation.cancel)
    on(story, "03-02 10:00")
    on(story, "03-02 11:01")
    assert (till.agreed_charges(), len(till.fake.refunds)) == (4, 1)
    assert (credit_notes(refunded), refunded.tasks) == (["300.00"], ["refund.in_cabinet"])
    assert [[one.balance for one in each.invoices] for each in (buyer, early)] == [[500_000, 0]] * 2
    assert (leaver.status, leaver.subscription.cancel_on) == ("active", day("04-01"))


def test_a_lost_payment_waits_for_its_own_invoice_whatever_else_is_owed(open_till, story):
    def sell(buyer, price):
        with buyer.acting() as account:
            balance.sell(account, [one_off.Item("Training", price)], "link")

    till, dearer = open_till("yookassa"), story.plan("max", 2000)
    story.metered_plan("yearly", 12_000, interval="year")
    user, upgrader, buyer, twofold = (story.customer() for _ in range(4))
    saver = till.subscriber("link")
    till.save_card(upgrader), till.save_card(twofold)
    user.subscribe("yearly", "link", paid_until="2028-02-01")
    upgrader.subscribe("pro", "card", paid_until="03-20")
    twofold.subscribe("start", "link", paid_until="03-03")
    twofold.subscribe("pro", "card", paid_until="03-01")
    story.jump_to("02-26")
    for debtor in (user, upgrader, buyer):
        sell(debtor, 500_000)
    user.use(150)
    story.tick()
    snapshot = back_up()
    on(story, "03-01")
    upgrader.do(changes.change, plan=dearer)
    sell(buyer, 30_000)
    top_up(saver, 1500)
    for payer in (user, buyer, saver):
        till.fake.pay_page(till.open_page(payer))
    till.hear()

    restore(snapshot)
    restored_backup.hold_billing(clock.now())
    on(story, "03-01 15:00")
    assert (saver.invoices[0].status, saver.credit) == ("paid", 500)
    upgrader.do(changes.change, plan=dearer)
    sell(buyer, 30_000)
    brakes.resume()
    story.tick()
    owed = [[one.balance for one in each.invoices] for each in (user, upgrader, buyer, twofold)]
    assert (owed, till.agreed_charges()) == ([*[[500_000, 0]] * 3, [50_000, 0]], 5)


def test_a_lost_renewal_is_known_by_its_sum_with_usage_and_less_the_balance(open_till, story):
    till = open_till("yookassa")
    story.metered_plan("metered", 1000)
    helped, user, early = till.subscriber(), story.customer(), story.customer()
    early.subscribe("pro", "link", paid_until="03-03")
    user.subscribe("metered", "link", paid_until="03-01")
    give_credit(helped, 300), give_credit(early, 300)
    story.jump_to("02-20")
    user.use(150)
    snapshot = back_up()
    on(story, "03-01")
    for payer in (user, early):
        till.fake.pay_page(till.open_page(payer))
    till.hear()
    assert sorted(charge.amount for charge in till.fake.charges()) == [70_000, 70_000, 115_000]

    restore(snapshot)
    restored_backup.hold_billing(clock.now())
    on(story, "03-01 15:00")
    for renewed in (helped, user):
        with pytest.raises(lost_money.RenewalAwaited):
            renewed.do(changes.change, plan=Plan.objects.get(code="start"))
    early.do(cancellation.cancel)
    assert (early.subscription.cancel_on, early.credit) == (day("04-03"), 0)


def test_a_lost_page_that_is_paid_later_is_booked_before_its_payer_is_charged(open_till, story):
    till = open_till("tbank")
    payers = [till.subscriber() for _ in range(4)]
    for _ in payers:
        till.fake.decline_next()
    on(story, "03-01")
    story.jump_to("03-04 09:30")
    snapshot = back_up()
    newcomer = story.customer()
    top_up(newcomer, 500)
    in_the_pause, called_back, in_an_outage, unheard, of_newcomer = map(till.open_page, (*payers, newcomer))
    restore(snapshot)
    restored_backup.hold_billing(clock.now())
    story.tick()

    def paid():
        return [payer.invoices[0].status for payer in payers].count("paid")

    till.fake.pay_page(in_the_pause)
    brakes.resume()
    story.tick()
    assert paid() == 1
    for page in (called_back, of_newcomer):
        till.fake.pay_page(page)
    till.fake.deliver_callbacks()
    tick.work_through()
    story.tick()
    assert (paid(), Difference.objects.get(state="waiting").amount) == (2, 50_000)
    till.fake.pay_page(in_an_outage)
    restart()
    story.tick()
    assert (paid(), Controls.load().paused) == (3, False)
    till.fake.pay_page(unheard)
    on(story, "03-04 10:30")
    assert (paid(), len(till.fake.charges()), GatewayState.objects.get().ask_again_at) == (4, 5, None)


def test_a_lost_page_that_never_closes_is_booked_whenever_it_is_paid(open_till, story):
    till = open_till("cloudpayments")
    anna, boris, clara = (till.subscriber("link") for _ in range(3))
    on(story, "03-01")
    snapshot = back_up()
    page, in_an_outage, called_back_late = map(till.open_page, (anna, boris, clara))
    restore(snapshot)
    restored_backup.hold_billing(clock.now())
    story.tick()
    brakes.resume()
    on(story, "03-01 15:00")
    till.fake.pay_page(page)
    till.fake.deliver_callbacks()
    tick.work_through()
    story.tick()
    assert (anna.invoices[0].status, open_tasks()) == ("paid", [])
    till.fake.pay_page(in_an_outage)
    restart()
    story.tick()
    after_the_outage = boris.invoices[0].status
    till.fake.pay_page(called_back_late)
    on(story, "03-02 03:00")
    till.fake.deliver_callbacks()
    tick.work_through()
    story.tick()
    assert (after_the_outage, clara.invoices[0].status, open_tasks()) == ("paid", "paid", [])


@pytest.mark.long_run
def test_a_gateway_that_fails_the_look_on_resuming_charges_nobody(open_till, story, monkeypatch):
    till = open_till("tbank")
    anna = till.subscriber()
    till.fake.decline_next()
    on(story, "03-01")
    story.jump_to("03-04 09:30")
    snapshot = back_up()
    newcomer = story.customer()
    top_up(newcomer, 500)
    hers, of_newcomer = map(till.open_page, (anna, newcomer))
    restore(snapshot)
    restored_backup.hold_billing(clock.now())
    story.tick()
    till.fake.pay_page(hers)
    story.jump_to("03-04 10:15")
    brakes.resume()

    def refuse(*_arguments, **_options):
        raise GatewayError("Too many requests.")

    with monkeypatch.context() as patch:
        patch.setattr(daily, "read_gateway", refuse)
        tick.run()
        assert len(till.fake.charges()) == 1
        # The order of a customer who was lost too is no sign of another loss.
        till.fake.pay_page(of_newcomer)
        till.fake.deliver_callbacks()
        tick.run()
    story.tick()
    assert (anna.invoices[0].status, len(till.fake.charges()), Controls.load().paused) == ("paid", 2, False)
    assert Difference.objects.get(state="waiting").amount == 50_000


def test_a_look_that_is_called_for_during_another_comes_before_billing(open_till, story, monkeypatch):
    open_till("yookassa")
    story.tick()
    restored_backup.hold_billing(clock.now())
    story.tick()
    brakes.resume()
    read_gateway, looks = daily.read_gateway, []

    def read_slowly(*arguments, **options):
        looks.append(clock.now())
        if len(looks) == 1:
            story.jump_to(f"{clock.now() + timedelta(minutes=1):%m-%d %H:%M}")
            lost_pages.look_before_resuming(clock.now())
        return read_gateway(*arguments, **options)

    monkeypatch.setattr(daily, "read_gateway", read_slowly)
    after_silence.watch(clock.now())
    assert (len(looks), silence.holds_billing()) == (2, False)
