"""Whatever happens to an invoice, the money for it is taken once."""

import pytest
from django.utils import timezone

from billing import cancellation, concessions, corrections
from billing.engine import tick
from customers.models import TimelineEntry
from dunning import charges
from payments.attempts import pages
from payments.gateways.yookassa import YooKassa
from payments.models import Attempt
from tests.support.b2b import on_invoice

pytestmark = pytest.mark.gateways_take_turns


def taken(till):
    return [charge.amount // 100 for charge in till.fake.charges()]


def at(story, when):
    story.jump_to(when)
    story.tick()


def demands(anna):
    return [message.kind for message in anna.messages if message.kind in ("invoice", "overdue")]


def renewing(till, story):
    anna = till.subscriber()
    at(story, "03-01 10:00")
    return anna


def signing_up(till, story):
    story.jump_to("03-01 10:00")
    anna = story.customer()
    till.save_card(anna)
    anna.subscribe("pro", "card")
    story.tick()
    return anna


def discount(anna, boss):
    assert (
        boss.do("give-discount", anna.subscription, percent=10, periods=1, reason="Loyal").status_code == 302
    )


def to_transfer_and_back(anna, boss):
    for collection in ("transfer", "card"):
        anna.do(concessions.set_collection, collection)


def subscribe_again(anna, boss):
    anna.do(cancellation.cancel)
    anna.subscribe("pro", "card")


@pytest.fixture
def yookassa(open_till):
    return open_till("yookassa")


@pytest.fixture
def declined(yookassa, story):
    """Her card was declined this morning, and she has opened a page."""
    anna = yookassa.subscriber()
    yookassa.fake.decline_next()
    at(story, "03-01 12:00")
    anna.page = yookassa.open_page(anna)
    return anna


@pytest.mark.parametrize(
    ("start", "change", "credit"),
    [(renewing, discount, 100), (signing_up, to_transfer_and_back, 0), (renewing, subscribe_again, 0)],
)
def test_a_lost_reply_pays_the_invoice_that_replaced_its_own(
    yookassa, story, boss, health, start, change, credit
):
    yookassa.fake.fail_next("lost_reply")
    anna = start(yookassa, story)
    change(anna, boss)
    story.tick()
    assert (taken(yookassa), anna.invoices[0].status, demands(anna)) == ([1000], "void", [])
    with pytest.raises(pages.ChargeUnderWay):
        yookassa.open_page(anna)

    yookassa.fake.fail_next("500", on="read")
    at(story, "03-01 11:00")
    assert (health(), demands(anna)) == (["attempts_in_doubt"], [])
    at(story, "03-01 12:00")
    assert (taken(yookassa), anna.invoices[-1].status, anna.status) == ([1000], "paid", "active")
    assert (anna.credit, anna.tasks, demands(anna)) == (credit, [], [])


def test_late_money_passes_over_an_older_debt_of_another_subscription(yookassa, story, boss):
    anna = yookassa.subscriber("link")
    yookassa.save_card(anna)
    at(story, "02-27")
    anna.subscribe("start", "card", paid_until="03-01")
    yookassa.fake.fail_next("lost_reply")
    at(story, "03-01 10:00")
    discount(anna, boss)
    at(story, "03-01 10:05")
    assert [(i.status, i.balance // 100) for i in anna.invoices] == [("open", 950), ("void", 0), ("paid", 0)]


def test_a_request_that_never_arrived_is_sent_again_for_the_same_sum(yookassa, story, boss):
    yookassa.fake.fail_next("lost_request")
    anna = signing_up(yookassa, story)
    to_transfer_and_back(anna, boss)
    story.run_to("03-01 10:10")
    assert (taken(yookassa), anna.invoices[-1].status) == ([1000], "paid")
    assert (Attempt.objects.count(), anna.tasks) == (1, [])


def subscribe_to_another_plan(anna, boss):
    anna.do(cancellation.cancel)
    anna.subscribe("start", "card")


def test_a_request_that_never_arrived_is_sent_again_after_a_discount(yookassa, story, boss, health):
    yookassa.fake.fail_next("late")
    anna = renewing(yookassa, story)
    discount(anna, boss)
    story.run_to("03-01 10:10")
    yookassa.fake.land_late_requests()
    assert (taken(yookassa), anna.invoices[-1].status, anna.credit) == ([1000], "paid", 100)
    assert (anna.tasks, health()) == ([], [])


@pytest.mark.parametrize("discounted", [False, True])
def test_a_request_that_never_arrived_is_not_sent_again_once_other_money_has_come(
    yookassa, story, boss, discounted
):
    yookassa.fake.fail_next("lost_request")
    anna = renewing(yookassa, story)
    if discounted:
        discount(anna, boss)
    anna.pay(400)
    story.run_to("03-01 10:40")
    assert (taken(yookassa), anna.tasks) == ([], ["charge.in_doubt"])


def test_another_plan_waits_only_half_an_hour_for_a_charge_that_left_no_trace(yookassa, story, boss):
    yookassa.fake.fail_next("lost_request")
    anna = renewing(yookassa, story)
    subscribe_to_another_plan(anna, boss)
    story.run_to("03-01 10:20")
    assert taken(yookassa) == []
    story.run_to("03-01 10:40")
    assert (taken(yookassa), anna.status, anna.tasks) == ([500], "active", ["charge.in_doubt"])
    at(story, "04-01 10:00")
    assert taken(yookassa) == [500, 500]


def test_another_plan_waits_for_as_long_as_the_gateway_cannot_say(yookassa, story, boss):
    yookassa.fake.fail_next("lost_reply")
    anna = renewing(yookassa, story)
    subscribe_to_another_plan(anna, boss)
    yookassa.fake.fail_next("500", on="read")
    at(story, "03-01 11:00")
    at(story, "03-01 12:00")
    assert (taken(yookassa), anna.status, anna.credit) == ([1000], "active", 500)


def test_days_spent_waiting_for_a_voided_invoices_charge_are_given_back(yookassa, story, boss):
    anna = yookassa.subscriber()
    yookassa.fake.stall_next_charge()
    at(story, "03-01 10:00")
    discount(anna, boss)
    yookassa.fake.decline_next(times=2)
    story.tick()
    story.jump_to("03-04 10:00")
    yookassa.fake.finish_charges()
    story.tick()
    assert (demands(anna), f"{anna.subscription.grace_ends_on}") == (["overdue"], "2027-03-11")


@pytest.mark.parametrize("first_paid", ["old", "new"])
def test_of_two_pages_only_one_takes_money(till, story, first_paid):
    anna = till.subscriber("link")
    at(story, "02-27")
    urls = [till.open_page(anna), till.open_page(anna, save=True)]
    for url in urls if first_paid == "old" else reversed(urls):
        till.fake.pay_page(url)
    till.hear()
    assert (till.agreed_charges(), till.fake.holds(), anna.invoices[0].status) == (1, [], "paid")


def test_no_second_page_is_opened_when_the_first_turns_out_to_be_paid(till, story):
    anna = till.subscriber("link")
    at(story, "02-27")
    till.fake.pay_page(till.open_page(anna))
    with pytest.raises(pages.NothingToPay):
        till.open_page(anna, save=True)
    assert till.agreed_charges() == 1


@pytest.mark.parametrize("amount", [1000, 400])
def test_a_page_takes_nothing_once_a_transfer_has_come(till, story, amount):
    anna = till.subscriber("link")
    at(story, "02-27")
    url = till.open_page(anna)
    anna.pay(amount)
    story.tick()
    till.fake.pay_page(url)
    till.hear()
    assert (taken(till), till.fake.holds(), anna.credit) == ([], [], 0)


def test_a_page_that_could_not_be_shut_is_offered_again_without_the_withdrawn_consent(open_till, story):
    till = open_till("stripe")
    anna = till.subscriber("link")
    at(story, "02-27")
    url = till.open_page(anna, save=True)
    till.fake.fail_next("429", on="cancel")
    assert till.open_page(anna) == url
    till.fake.pay_page(url)
    till.hear()
    assert (till.agreed_charges(), anna.customer.cards.count()) == (1, 0)


def test_a_page_overtaken_while_it_was_being_opened_is_never_shown(open_till, story, in_thread):
    till = open_till("stripe")
    anna = till.subscriber("link")
    at(story, "02-27")
    second = []
    till.fake.before_next("page", lambda: second.append(in_thread(lambda: till.open_page(anna)).result()))
    with pytest.raises(pages.ChargeUnderWay):
        till.open_page(anna)
    assert list(Attempt.objects.filter(state="open").values_list("url", flat=True)) == second


def test_a_page_paid_after_the_card_was_charged_is_released(yookassa, story, declined):
    on_invoice(declined, charges.retry, declined.invoices[0])
    story.run_to("03-01 12:01")
    assert yookassa.fake.pay_page(declined.page)
    yookassa.hear()
    assert (yookassa.agreed_charges(), yookassa.fake.holds(), declined.credit) == (1, [], 0)
    assert TimelineEntry.objects.filter(kind="payment.released").count() == 1


def test_held_money_is_captured_as_the_payer_comes_back(yookassa, declined, client):
    yookassa.fake.pay_page(declined.page)
    back = client.get(f"{declined.invoices[0].pay_url}/result/{Attempt.objects.get(kind='page').id}")
    assert ("Payment received" in back.text, yookassa.agreed_charges()) == (True, 1)


def test_held_money_pays_a_reissued_invoice(yookassa, declined):
    on_invoice(declined, corrections.reissue, declined.invoices[0], "New address")
    yookassa.fake.pay_page(declined.page)
    yookassa.hear()
    assert (yookassa.agreed_charges(), [i.status for i in declined.invoices]) == (1, ["void", "paid"])


@pytest.mark.parametrize("card_pays", [True, False])
def test_held_money_waits_for_a_charge_in_doubt(yookassa, story, declined, card_pays):
    yookassa.fake.stall_next_charge()
    on_invoice(declined, charges.retry, declined.invoices[0])
    story.run_to("03-01 12:01")
    yookassa.fake.pay_page(declined.page)
    yookassa.hear()
    assert (taken(yookassa), len(yookassa.fake.holds())) == ([], 1)
    yookassa.fake.decline_next(times=not card_pays)
    yookassa.fake.finish_charges()
    yookassa.hear()
    assert (yookassa.agreed_charges(), yookassa.fake.holds(), declined.status) == (1, [], "active")


@pytest.mark.parametrize("fault", ["lost_reply", "lost_request"])
def test_nothing_is_charged_or_threatened_while_a_capture_is_in_doubt(yookassa, story, declined, fault):
    letters = declined.letters
    yookassa.fake.pay_page(declined.page)
    yookassa.fake.fail_next(fault, on="capture")
    yookassa.hear()
    yookassa.fake.go_down()
    at(story, "03-04 12:00")
    assert (declined.letters, declined.tasks) == (letters, ["charge.in_doubt"])
    yookassa.fake.come_up()
    at(story, "03-04 13:00")
    assert (yookassa.agreed_charges(), declined.status, declined.tasks) == (1, "active", [])


def test_a_capture_cut_short_by_a_crash_is_judged_again(yookassa, story, declined, monkeypatch):
    def die(*arguments):
        raise SystemExit

    yookassa.fake.pay_page(declined.page)
    yookassa.fake.deliver_callbacks()
    with monkeypatch.context() as patch:
        patch.setattr(YooKassa, "capture", die, raising=False)
        with pytest.raises(SystemExit):
            tick.run()
    declined.pay()
    Attempt.objects.update(leased_until=timezone.now())
    at(story, "03-01 12:10")
    assert (taken(yookassa), yookassa.fake.holds(), declined.credit) == ([], [], 0)


def test_a_hold_that_lapsed_is_no_decline_and_the_card_is_tried_again(yookassa, story, declined):
    yookassa.fake.pay_page(declined.page)
    story.jump_to("03-09 10:00")
    story.run_to("03-09 10:02")
    assert (Attempt.objects.get(kind="page").state, yookassa.agreed_charges()) == ("expired", 1)


def test_a_page_that_takes_money_by_itself_stays_the_only_way_until_it_lapses(yookassa, story, monkeypatch):
    anna = yookassa.subscriber()
    yookassa.fake.decline_next()
    at(story, "03-01 12:00")
    with monkeypatch.context() as patch:
        # As an earlier version opened it.
        patch.setattr(YooKassa, "shuts_pages", True, raising=False)
        url = yookassa.open_page(anna)
    assert yookassa.open_page(anna, save=True) == url
    on_invoice(anna, charges.retry, anna.invoices[0])
    story.run_to("03-01 12:01")
    yookassa.fake.pay_page(url)
    yookassa.hear()
    assert (yookassa.agreed_charges(), anna.credit) == (1, 0)


def test_a_page_is_asked_about_just_before_access_closes(open_till, story):
    till = open_till("stripe")
    anna = till.subscriber("link")
    for when in ("02-27", "03-06", "03-08 09:30"):
        at(story, when)
    till.open_page(anna)
    story.run_to("03-08 10:20")
    url = till.open_page(anna, save=True)
    story.run_to("03-08 10:59")
    till.fake.pay_page(url)
    story.run_to("03-08 11:01")
    assert (anna.status, [letter for letter in anna.letters if "suspended" in letter]) == ("active", [])
