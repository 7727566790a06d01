"""Whatever goes wrong, the gateway's books show one charge for the invoice, and ours agree."""

import pytest

from core import clock
from payments.models import Attempt, ReceivedCallback
from tests.story import moment


def assert_paid_once(till, subscriber):
    assert till.agreed_charges() == 1
    assert [invoice.status for invoice in subscriber.invoices] == ["paid"]
    assert (subscriber.status, subscriber.credit, subscriber.tasks) == ("active", 0, [])
    assert [letter.split()[1] for letter in subscriber.letters] == ["receipt"]


def renew(till):
    till.story.jump_to("03-01 10:00")
    till.story.tick()


@pytest.mark.parametrize("fault", ["lost_reply", "500_after", "500", "429", "lost_request"])
def test_a_failed_call_with_no_callback_ends_in_one_charge(till, story, fault):
    anna, till.fake.callbacks = till.subscriber(), "never"
    till.fake.fail_next(fault)
    renew(till)
    assert anna.invoices[0].status == "open"
    story.run_to("03-01 10:30")
    assert_paid_once(till, anna)


def test_a_lost_reply_that_nobody_looks_at_for_25_hours_is_found_not_repeated(till, story, settings):
    settings.BILLING_CHORES = []  # or reconciliation would find it first
    anna, till.fake.callbacks = till.subscriber(), "never"
    till.fake.fail_next("lost_reply")
    renew(till)
    story.jump_to("03-02 11:00")
    story.run_to("03-02 12:00")
    assert_paid_once(till, anna)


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
