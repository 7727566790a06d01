"""The daily comparison with a gateway, and the staff queue behind it."""

import pytest

from backoffice.display import list_url, url_of
from billing import balance, concessions
from customers.models import StaffTask
from invoices import one_off
from payments.methods import cards
from payments.models import Attempt, Difference, Dispute, ReceivedCallback
from tests.gateways.engine.test_outages import health
from tests.story import day, everything_stored
from tests.support.commands import run
from tests.support.refunds import refund

pytestmark = pytest.mark.gateways_take_turns


def on(story, when):
    story.jump_to(when)
    story.tick()


def open_tasks():
    return list(StaffTask.objects.filter(closed_at=None).order_by("kind").values_list("kind", flat=True))


def stuck_charge(till):
    """In doubt for half an hour, at a gateway that cannot be asked."""
    anna = till.subscriber()
    till.fake.fail_next("lost_reply")
    on(till.story, "03-01 10:00")
    till.fake.go_down()
    on(till.story, "03-01 10:30")
    assert anna.tasks == ["charge.in_doubt"]
    return anna


def test_a_payment_that_the_gateway_does_not_have_is_queued_and_can_be_reversed(till, story, boss):
    anna, boris = till.subscriber(), till.subscriber()
    on(story, "03-01")
    till.fake.payments[anna.customer.payments.get().external_id].status = "cancelled"
    on(story, "03-02 02:59")
    assert open_tasks() == []
    on(story, "03-02 03:00")
    difference = Difference.objects.get()
    assert (difference.kind, difference.customer_id, open_tasks()) == (
        "missing",
        anna.id,
        ["gateway.differences"],
    )
    boss.do("reverse-difference", difference, reason="Not in the cabinet")
    assert ([anna.invoices[0].status, boris.invoices[0].status], open_tasks()) == (["open", "paid"], [])


def test_money_that_we_lack_is_queued_once_and_booked_to_the_customer_staff_name(listing_till, story, boss):
    till, anna = listing_till, listing_till.subscriber("link")
    on(story, "02-27")
    till.fake.take_payment(100_000)
    on(story, "02-28")
    on(story, "03-01 09:00")
    difference = Difference.objects.get()
    assert "exactly one customer" in boss.do("book-difference", difference, customer="nobody").text
    boss.do("book-difference", difference, customer=anna.invoices[0].number)
    assert (till.agreed_charges(), anna.invoices[0].status, open_tasks()) == (1, "paid", [])
    assert "differences 0" in run("reconcile_gateways", "--from", "2027-02-01", "--to", "2027-03-01")


def test_with_no_restore_money_of_a_renewals_sum_is_not_kept_for_that_renewal(open_till, story, boss):
    till = open_till("yookassa")
    debtor, overpayer = till.subscriber("link"), till.subscriber("link")
    story.jump_to("02-21")
    with debtor.acting() as account:
        balance.sell(account, [one_off.Item("Training", 500_000)], "link")
    till.fake.take_payment(100_000), till.fake.take_payment(100_000)
    on(story, "02-22")
    for payer, difference in zip((debtor, overpayer), Difference.objects.all(), strict=True):
        boss.do("book-difference", difference, customer=payer.external_id)
    assert ([one.balance for one in debtor.invoices], overpayer.tasks) == ([400_000], ["payment.surplus"])
    assert (refund(overpayer, 1000).state, overpayer.credit) == ("succeeded", 0)


def test_dismissed_differences_stay_dismissed(open_till, story, boss):
    till = open_till("yookassa")
    anna = till.subscriber()
    on(story, "03-01")
    [charge] = till.fake.charges()
    charge.amount, charge.extra["receipt_registration"] = 90_000, "canceled"
    till.fake.take_payment(500, key="shop-1"), till.fake.take_payment(700)
    days = ["reconcile_gateways", "--from", "2027-02-01", "--to", "2027-03-01"]
    before = everything_stored()
    rehearsed = run(*days, "--dry-run")
    assert (everything_stored(), rehearsed) == (before, f"{run(*days)}Dry run: nothing was saved.\n")
    assert "payments read 3, newly booked 0, differences 4." in rehearsed
    assert charge.id not in boss.read(url_of(Difference.objects.get(kind="amount")))
    boss.do("dismiss-foreign", reason="The web shop")
    waiting = Difference.objects.filter(state="waiting")
    assert sorted(waiting.values_list("kind", "customer")) == [("amount", anna.id), ("receipt", anna.id)]
    for difference in waiting:
        boss.do("dismiss-difference", difference, reason="Dealt with")
    on(story, "03-02")
    assert (Difference.objects.filter(state="dismissed").count(), open_tasks()) == (4, [])


def test_a_charge_wrongly_called_not_taken_is_still_found_and_booked(till, story, boss):
    anna = stuck_charge(till)
    with anna.acting() as account:
        cards.remove(account)
    boss.do("attempt-not-taken", Attempt.objects.get(), reason="Could not see it")
    assert (Attempt.objects.get().state, anna.tasks) == ("not_sent", [])
    till.fake.come_up()
    on(story, "03-02 03:00")
    assert (till.agreed_charges(), anna.invoices[0].status, Difference.objects.count()) == (1, "paid", 0)


def test_staff_book_a_charge_in_doubt_that_the_cabinet_shows(open_till, story, boss):
    till = open_till("tbank")
    anna = stuck_charge(till)
    assert "It was taken" in boss.read(list_url(Difference))
    boss.do("attempt-taken", Attempt.objects.get(), payment_id=till.fake.charges()[0].id, reason="Seen")
    till.fake.come_up()
    on(story, "03-02")
    assert (till.agreed_charges(), anna.invoices[0].status, open_tasks()) == (1, "paid", [])


def test_a_request_lost_for_over_a_day_is_charged_once_staff_say_it_was_not_taken(open_till, story, boss):
    till = open_till("yookassa")
    anna = till.subscriber()
    till.fake.fail_next("lost_request")
    on(story, "03-01 10:00")
    on(story, "03-02 11:00")
    assert (till.agreed_charges(), anna.tasks) == (0, ["charge.in_doubt"])
    boss.do("attempt-not-taken", Attempt.objects.get(), reason="Not in the cabinet")
    story.run_to("03-02 11:05")
    assert (till.agreed_charges(), anna.letters) == (1, ["03-02 receipt"])


@pytest.mark.parametrize(
    ("field", "value", "state"), [("amount", 100, "wrong_amount"), ("live", False, "wrong_mode")]
)
def test_a_callback_for_another_amount_or_a_test_payment_books_nothing(
    listing_till, story, field, value, state
):
    till, anna = listing_till, listing_till.subscriber("link")
    on(story, "02-27")
    till.fake.pay_page(till.open_page(anna))
    [paid] = till.fake.charges() + till.fake.holds()
    setattr(paid, field, value)
    till.hear()
    assert set(ReceivedCallback.objects.values_list("state", flat=True)) == {state}
    on(story, "02-28")
    assert (anna.customer.payments.count(), anna.tasks) == (0, ["charge.in_doubt"])


def test_booking_a_payment_of_another_amount_settles_its_attempt(open_till, story, boss):
    till = open_till("yookassa")
    anna = till.subscriber("link")
    on(story, "02-27")
    till.fake.pay_page(till.open_page(anna))
    [captured_in_cabinet] = till.fake.holds()
    captured_in_cabinet.status, captured_in_cabinet.amount = "paid", 40_000
    on(story, "02-28")
    boss.do("book-difference", Difference.objects.get())
    assert (till.agreed_charges(), anna.invoices[0].balance, open_tasks()) == (1, 60_000, [])


def test_a_difference_pays_the_invoice_that_replaced_its_own_before_an_older_debt(open_till, story, boss):
    till = open_till("yookassa")
    anna = till.subscriber("link")
    story.jump_to("02-25")
    with anna.acting() as account:
        balance.sell(account, [one_off.Item("Training", 500_000)], "link")
    on(story, "02-27")
    till.fake.pay_page(till.open_page(anna))
    [captured_in_cabinet] = till.fake.holds()
    captured_in_cabinet.status, captured_in_cabinet.amount = "paid", 40_000
    anna.do(concessions.give_discount, percent=10, periods=1, reason="Sorry")
    on(story, "02-28")
    boss.do("book-difference", Difference.objects.get())
    assert [one.balance for one in anna.invoices if one.is_open] == [500_000, 50_000]


def test_a_replayed_callback_finds_money_that_the_first_reading_missed(open_till, story, boss):
    till = open_till("yookassa")
    anna = till.subscriber()
    till.fake.decline_next()
    on(story, "03-01")
    till.hear()
    [payment] = till.fake.payments.values()
    payment.status, payment.paid_at = "paid", payment.created_at
    for _ in range(2):
        boss.do("replay-callback", ReceivedCallback.objects.get())
        story.tick()
    assert (till.agreed_charges(), anna.status) == (1, "active")


@pytest.mark.parametrize("told", ["by a callback", "by nothing"])
def test_a_refund_in_the_cabinet_is_picked_up(till, story, told):
    anna = till.subscriber()
    on(story, "03-01")
    till.fake.refund_in_cabinet(till.fake.charges()[0].id, 30_000)
    if told == "by a callback":
        till.hear()
    else:
        on(story, "03-02")
    assert anna.customer.payments.get().returned == 30_000


def test_money_booked_days_later_brings_its_refund_and_its_dispute_with_it(open_till, story, boss):
    till = open_till("stripe")
    anna = till.subscriber("link")
    on(story, "02-02")
    payment = till.fake.take_payment(100_000)
    till.fake.refund_in_cabinet(payment.id, 30_000)
    till.fake.open_dispute(payment.id)
    on(story, "02-03")
    on(story, "02-25")
    boss.do("book-difference", Difference.objects.get(), customer=anna.external_id)
    story.tick()
    assert (anna.credit, Dispute.objects.get().customer_id) == (700, anna.id)


def test_a_charge_found_late_keeps_its_day_and_its_refund(till, story, settings):
    settings.BILLING_CHORES = {}
    anna = till.subscriber()
    till.fake.fail_next("lost_reply")
    on(story, "03-01")
    till.fake.refund_in_cabinet(till.fake.charges()[0].id, 30_000)
    on(story, "03-04")
    payment = anna.customer.payments.get()
    assert (payment.received_on, payment.returned) == (day("03-01"), 30_000)


def test_a_charge_wrongly_called_taken_is_queued_though_its_day_was_reconciled(open_till, story, boss):
    till = open_till("yookassa")
    till.subscriber()
    till.fake.fail_next("lost_request")
    on(story, "03-01")
    on(story, "03-04")
    boss.do("attempt-taken", Attempt.objects.get(), payment_id="another-payment", reason="Seen")
    on(story, "03-05")
    assert list(Difference.objects.values_list("kind", "external_id")) == [("missing", "another-payment")]


def test_a_reconciliation_that_fails_shows_and_later_makes_up_the_days(open_till, story):
    till = open_till("stripe")
    on(story, "02-02")
    till.fake.take_payment(500)
    till.fake.go_down()
    on(story, "02-03")
    assert health() == ["reconciliation_failing"]
    till.fake.come_up()
    on(story, "02-20")
    assert (health(), Difference.objects.get().amount) == ([], 500)


@pytest.mark.parametrize("name", ["tbank", "cloudpayments"])
def test_a_callback_about_a_failed_receipt_reaches_staff_once(open_till, story, name):
    till = open_till(name)
    till.subscriber()
    story.jump_to("03-01")
    story.tick()
    till.fake.fail_receipt(till.fake.charges()[0].id)
    till.hear(times=2)
    assert list(Difference.objects.values_list("kind", "amount")) == [("receipt", 100_000)]
