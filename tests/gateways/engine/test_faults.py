"""Whatever goes wrong, the gateway's books show one charge for the invoice, and ours agree."""

import pytest

from billing.engine import tick
from core import clock
from payments.models import Attempt, ReceivedCallback
from tests.gateways.test_faults import QUICK_FAULTS
from tests.story import moment
from tests.support.gateways import FAKES

pytestmark = pytest.mark.gateways_take_turns


def assert_paid_once(till, *subscribers):
    assert till.agreed_charges() == len(subscribers)
    for subscriber in subscribers:
        assert [invoice.status for invoice in subscriber.invoices] == ["paid"]
        assert (subscriber.status, subscriber.credit, subscriber.tasks) == ("active", 0, [])
        assert [letter.split()[1] for letter in subscriber.letters] == ["receipt"]


def meet_each_fault(till, on="charge"):
    """One renewal for each fault. A good one follows each pair, or the gateway would count as down."""
    subscribers = []
    till.story.jump_to("03-01 10:00")
    for pair in zip(QUICK_FAULTS[::2], QUICK_FAULTS[1::2], strict=True):
        for faults in (pair, [None]):
            for fault in faults:
                subscribers.append(till.subscriber())
                if fault:
                    till.fake.fail_next(fault, on=on)
            tick.run()
    assert [subscriber.invoices[0].status for subscriber in subscribers].count("open") == len(QUICK_FAULTS)
    return subscribers


def renew(till):
    till.story.jump_to("03-01 10:00")
    till.story.tick()


@pytest.mark.also_at(*FAKES)
def test_each_failed_call_with_no_callback_ends_in_one_charge(till, story):
    till.fake.callbacks = "never"
    subscribers = meet_each_fault(till)
    for when in ("03-01 10:07", "03-01 10:15"):
        story.jump_to(when)
        tick.run()
    till.fake.land_late_requests()
    story.tick()
    assert_paid_once(till, *subscribers)


@pytest.mark.also_at("yookassa")
def test_each_failed_call_that_nobody_looks_at_for_25_hours_ends_in_one_charge(till, story, settings, boss):
    settings.BILLING_CHORES = {}  # or reconciliation would find them first
    till.fake.callbacks = "never"
    subscribers = meet_each_fault(till)
    till.fake.land_late_requests()
    story.jump_to("03-02 11:00")
    tick.run()
    # YooKassa has forgotten the key by now, so a request that never arrived is for a person to call lost.
    unsettled = Attempt.objects.filter(state="in_doubt")
    assert len(unsettled) == (2 if till.name == "yookassa" else 0)
    for attempt in unsettled:
        boss.do("attempt-not-taken", attempt, reason="Not in the cabinet")
    story.jump_to("03-02 11:10")
    story.tick()
    assert_paid_once(till, *subscribers)


@pytest.mark.parametrize("name", ["tbank", "stripe"])
def test_each_failure_of_the_first_of_two_calls_ends_in_one_charge(open_till, story, name):
    till = open_till(name)
    subscribers = meet_each_fault(till, on="prepare")
    till.fake.land_late_requests()
    story.jump_to("03-01 10:10")
    story.tick()
    assert_paid_once(till, *subscribers)


def test_a_page_whose_callbacks_come_twice_and_out_of_order_is_booked_once(till, story):
    anna = till.subscriber("link")
    story.jump_to("02-27")
    story.tick()
    till.fake.pay_page(till.open_page(anna, save=True))
    till.hear(times=2, reverse=True)
    assert (till.agreed_charges(), anna.credit, anna.customer.cards.count()) == (1, 0, 1)


@pytest.mark.parametrize("fault", [None, "lost_reply"])
def test_a_callback_that_beats_the_reply_books_once(till, fault):
    anna, till.fake.callbacks = till.subscriber(), "early"
    if fault:
        till.fake.fail_next(fault)
    renew(till)
    assert_paid_once(till, anna)
    assert set(ReceivedCallback.objects.values_list("state", flat=True)) == {"applied"}


def test_callbacks_that_come_twice_and_out_of_order_book_once(till, story):
    anna = till.subscriber()
    till.fake.decline_next()
    renew(till)
    till.fake.fail_next("lost_reply")
    story.jump_to("03-02 10:00")
    story.tick()
    till.hear(times=2, reverse=True)
    assert list(Attempt.objects.order_by("pk").values_list("state", flat=True)) == ["declined", "succeeded"]
    assert (till.agreed_charges(), anna.status, anna.credit) == (1, "active", 0)
    assert anna.letters == ["03-01 overdue", "03-02 receipt"]


def test_a_callback_is_followed_up_once_the_gateway_can_be_asked(open_till, story):
    till = open_till("yookassa")
    anna = till.subscriber()
    till.fake.decline_next()
    renew(till)
    till.fake.fail_next("500", on="read")
    till.hear()
    assert ReceivedCallback.objects.get().state == "asking"
    story.run_to("03-01 10:01")
    assert (ReceivedCallback.objects.get().state, anna.status) == ("applied", "past_due")


def test_a_ban_on_retrying_that_only_the_callback_states_reaches_the_card(open_till):
    till = open_till("cloudpayments")
    anna = till.subscriber()
    till.fake.decline_next()
    renew(till)
    till.hear()
    assert clock.local(anna.customer.cards.get().retry_at) == moment("03-01 22:00")


def test_each_card_is_charged_where_it_was_saved_and_the_charge_says_what_it_is_for(open_till, story):
    tills = [open_till(name) for name in ("yookassa", "tbank", "cloudpayments", "stripe")]
    for till in tills:
        till.subscriber()
    renew(tills[0])
    for till in tills:
        assert till.agreed_charges() == 1
        described = till.fake.charges()[0].description
        assert described == "ООО «Пример»: Subscription “Pro”, 1 March 2027 – 31 March 2027"
