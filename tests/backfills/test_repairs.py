from billing.engine import tick
from customers.models import Customer
from invoices.models import Counter
from notifications.models import Message
from notifications.webhooks import endpoints
from payments.models import Attempt
from tests.story import moment
from tests.support.b2b import bill
from tests.support.commands import refused, run


def test_a_customer_who_lost_their_due_time_is_billed_again(story):
    lost, idle = story.subscriber("card", card=["ok"]), story.customer()
    Customer.objects.update(next_action_at=None)
    story.jump_to("03-01")
    tick.run()
    assert lost.charges == []
    assert "customers 1," in run("rebuild_due_times")
    assert idle.customer.next_action_at is None
    tick.run()
    assert lost.charges == ["03-01 ok"]


def test_a_due_time_in_the_future_moves_only_on_request(story):
    postponed = story.subscriber("link")
    Customer.objects.update(next_action_at=moment("2030-01-01"))
    assert "customers 0," in run("rebuild_due_times")
    run("rebuild_due_times", "--all")
    assert postponed.customer.next_action_at == moment("02-01")


def test_stranded_charges_and_letters_are_finished_and_done_ones_stay_done(story):
    payer = story.subscriber("card", card=["lost_reply"])
    story.run_to("03-01 09:00")
    story.jump_to("03-01")
    tick.run(messages=False)
    Attempt.objects.update(due_at=None)
    assert Attempt.objects.get().state == "in_doubt"
    assert "attempts 1, letters 0" in run("rebuild_due_times")
    tick.run(messages=False)
    Message.objects.update(due_at=None)
    assert "attempts 0, letters 1" in run("rebuild_due_times")
    tick.run()
    assert (payer.charges, payer.letters) == (["03-01 ok"], ["02-26 upcoming", "03-01 receipt"])


def test_webhooks_are_replayed_by_the_sellers_days_and_by_endpoint(story, start_receiver):
    product, other = start_receiver(), start_receiver()
    endpoints.add(product.url)
    endpoints.add(other.url)
    for when in ("02-01 23:59", "02-02 00:00", "02-03 23:59", "02-04 00:00"):
        story.jump_to(when)
        story.subscriber("link")
    tick.run()
    sent = product.events
    days = ["replay_webhooks", "--from", "2027-02-02", "--to", "2027-02-03"]
    assert run(*days, "--undelivered").count(": 0.") == 2
    run(*days, "--endpoint", product.url)
    tick.run()
    assert (len(sent), product.events[4:], other.events) == (4, sent[1:3], sent)
    assert "No endpoint has" in refused(*days, "--endpoint", "typo")
    assert "after --to" in refused(*days[:-1], "2027-01-01")
    assert "is not a date" in refused(*days[:-1], "03.02.2027")


def test_numbering_goes_on_from_the_old_system_and_never_back_over_a_used_number(story):
    buyer = story.customer()
    run("set_invoice_number", 101)
    assert [bill(buyer, amount).number for amount in (1, 2)] == ["101", "102"]
    assert "The next invoice is number 103" in run("set_invoice_number", 101)
    assert "already an invoice 102" in refused("set_invoice_number", 102)
    assert "from 1 to" in refused("set_invoice_number", 10**19)
    run("set_invoice_number", 5000)
    assert bill(buyer, 3).number == "5000"
    story.tick()
    run("check_billing")


def test_moving_the_counter_cannot_hide_a_gap(story):
    bill(story.customer(), 1)
    Counter.objects.update(last=10002)
    assert "have a gap" in refused("set_invoice_number", 20001)
