"""A shop that is set up wrongly costs its customers no letter, card or day."""

import pytest
from cryptography.fernet import Fernet

from billing import concessions
from billing.engine import tick
from customers.models import StaffTask
from payments.attempts import pages
from payments.models import Attempt, Card
from tests.story import moment
from tests.support.refunds import enter_dispute


def at(story, when):
    story.jump_to(when)
    story.tick()


def kinds(subscribers):
    return {message.kind for subscriber in subscribers for message in subscriber.messages}


def stopped_cards():
    return Card.objects.exclude(stopped_by="").count()


@pytest.fixture
def shop(open_till):
    """Five subscribers whose cards the gateway does not know until `mend`, as under another shop's credentials."""
    till = open_till("yookassa")
    till.five = [till.subscriber() for _ in range(5)]
    ours, till.fake.cards = till.fake.cards, {}
    till.mend = lambda: till.fake.cards.update(ours)
    return till


def test_nobody_is_chased_over_five_invalid_cards_and_all_recover_unaided(shop, story, boss, health):
    at(story, "03-01 10:00")
    assert (kinds(shop.five), stopped_cards(), health()) == (set(), 0, ["cards_called_invalid"])
    assert "Calls saved cards invalid" in boss.read("/admin/gateways/")
    assert "one saved card after another" in str(StaffTask.objects.get(closed_at=None))
    at(story, "03-01 21:00")
    assert (Attempt.objects.count(), health()) == (5, ["cards_called_invalid"])
    at(story, "03-09 10:00")
    assert (kinds(shop.five), {s.subscription.access for s in shop.five}) == (set(), {"full"})

    shop.mend()
    at(story, "03-10 10:00")
    assert (shop.agreed_charges(), kinds(shop.five), health()) == (5, {"receipt"}, [])
    assert not StaffTask.objects.filter(closed_at=None).exists()


def test_one_card_that_really_is_dead_does_not_hide_the_repair(shop, story, health):
    at(story, "03-01 10:00")
    shop.mend()
    shop.fake.cards.popitem()
    at(story, "03-02 10:00")
    assert (shop.agreed_charges(), shop.five[-1].letters, health()) == (4, ["03-02 overdue"], [])


def test_a_payment_just_before_five_invalid_cards_proves_nothing(open_till, story, health):
    till = open_till("yookassa")
    _good, *five = [till.subscriber() for _ in range(6)]
    for _ in five:
        till.fake.cards.popitem()
    at(story, "03-01 10:00")
    assert (till.agreed_charges(), kinds(five), health()) == (1, set(), ["cards_called_invalid"])


def test_the_first_four_wait_for_answers_that_are_on_their_way(shop, story):
    story.jump_to("03-01 10:00")
    tick.work_on_customers()
    Attempt.objects.filter(customer=shop.five[-1].id).update(due_at=moment("03-01 10:02"))
    story.run_to("03-01 10:01")
    assert kinds(shop.five) == set()
    story.run_to("03-01 10:15")
    assert (kinds(shop.five), stopped_cards()) == (set(), 0)


def test_staff_have_the_cards_tried_again_and_are_not_taken_at_their_word(shop, story, boss, health):
    at(story, "03-01 10:00")
    assert kinds(shop.five) == set()
    boss.do("gateway-mended", gateway="yookassa")
    story.tick()
    assert (Attempt.objects.count(), kinds(shop.five), health()) == (10, set(), ["cards_called_invalid"])
    shop.mend()
    boss.do("gateway-mended", gateway="yookassa")
    story.tick()
    assert (shop.agreed_charges(), health()) == (5, [])


def test_a_payment_on_a_page_has_the_cards_tried_again_but_proves_nothing(shop, story, health):
    at(story, "03-01 10:00")
    shop.fake.pay_page(shop.open_page(shop.five[0]))
    shop.hear()
    assert (Attempt.objects.exclude(kind="page").count(), kinds(shop.five[1:])) == (9, set())
    assert health() == ["cards_called_invalid"]


@pytest.mark.parametrize("proof", ["another card pays", "staff say so"])
def test_cards_that_really_are_dead_are_chased_in_the_end_with_no_day_lost(shop, story, boss, health, proof):
    sixth = story.customer()
    shop.save_card(sixth)
    at(story, "03-01 10:00")
    assert kinds(shop.five) == set()
    story.jump_to("03-03 10:00")
    if proof == "staff say so":
        boss.do("cards-are-invalid", gateway="yookassa")
    else:
        story.tick()
        sixth.subscribe("pro", "card")
    story.tick()
    assert (stopped_cards(), health()) == (5, [])
    assert {(*s.letters, f"{s.subscription.grace_ends_on}") for s in shop.five} == {
        ("03-03 overdue", "2027-03-10")
    }


def test_earlier_cards_get_their_try_back_when_the_fifth_comes_days_later(open_till, story, boss):
    till = open_till("yookassa")
    early, late = [till.subscriber() for _ in range(4)], story.customer()
    till.save_card(late)
    ours, till.fake.cards = till.fake.cards, {}
    for when in ("03-01", "03-06", "03-08"):
        at(story, when)
    assert ({s.status for s in early}, stopped_cards()) == ({"suspended"}, 4)
    late.subscribe("pro", "card")
    story.tick()
    assert (stopped_cards(), late.letters) == (0, [])
    till.fake.cards = ours
    boss.do("check-gateway", gateway="yookassa")
    story.tick()
    assert (till.agreed_charges(), {s.status for s in (*early, late)}) == (5, {"active"})


def test_a_payment_between_invalid_cards_starts_the_count_again(open_till, story, health):
    till = open_till("yookassa")
    for _ in range(4):
        till.subscriber()
    good, fifth = story.customer(), story.customer()
    till.save_card(fifth)
    till.fake.cards.clear()
    till.save_card(good)
    at(story, "03-01 10:00")
    for subscriber in (good, fifth):
        subscriber.subscribe("pro", "card")
        story.tick()
    assert (stopped_cards(), health()) == (5, [])


def test_an_unknown_token_on_a_replay_says_nothing_about_the_first_send(open_till, story):
    till = open_till("yookassa")
    anna = till.subscriber()
    till.fake.fail_next("lost_reply")
    at(story, "03-01 10:00")
    ours = till.fake.cards, till.fake.payments, till.fake._replies
    till.fake.cards, till.fake.payments, till.fake._replies = {}, {}, {}
    story.run_to("03-01 10:05")
    assert (anna.letters, stopped_cards()) == ([], 0)
    till.fake.cards, till.fake.payments, till.fake._replies = ours
    at(story, "03-01 11:00")
    assert (till.agreed_charges(), anna.invoices[0].status) == (1, "paid")


@pytest.mark.long_run
def test_a_token_that_no_key_reads_blocks_no_other_way_to_pay(open_till, story, settings, health):
    till = open_till("stripe")
    anna = till.subscriber()
    settings.BILLING_ENCRYPTION_KEYS = [Fernet.generate_key().decode()]
    story.expects_parking = True
    at(story, "03-01 10:00")
    at(story, "03-01 10:31")
    assert (anna.customer.parked_count, anna.letters, "gateway_refusing" in health()) == (0, [], True)
    assert "BILLING_ENCRYPTION_KEYS" in str(StaffTask.objects.get(closed_at=None))
    till.fake.pay_page(till.open_page(anna))
    till.hear()
    assert anna.invoices[0].status == "paid"


@pytest.fixture
def warned(open_till, story):
    """Pays by link, and has been told that access closes on 8 March."""
    till = open_till("stripe")
    till.anna = till.subscriber("link")
    for when in ("02-27", "03-06"):
        at(story, when)
    return till


def test_access_stays_while_no_gateway_can_take_the_payment(warned, story, settings, health):
    settings.BILLING_GATEWAYS = {}
    at(story, "03-08")
    assert (warned.anna.status, health()) == ("past_due", ["invoices_without_gateway"])


def test_access_stays_for_someone_whom_the_payment_page_turned_away(warned, story, settings, health):
    settings.BILLING_GATEWAYS = {"stripe": warned.options(live=False)}
    with pytest.raises(pages.GatewayUnavailable):
        warned.open_page(warned.anna)
    at(story, "03-08")
    assert (warned.anna.status, "gateway_refusing" in health()) == ("past_due", True)

    settings.BILLING_GATEWAYS = {"stripe": warned.options()}
    story.jump_to("03-09 09:00")
    StaffTask.objects.update(closed_at=moment("03-09 09:00"))
    at(story, "03-09")
    assert (warned.anna.status, health()) == ("past_due", [])
    at(story, "03-10")
    assert warned.anna.status == "suspended"


def test_a_hold_for_a_refused_page_fails_health_though_another_gateway_declines_the_card(
    open_till, story, health
):
    for_pages, for_card = open_till("tbank"), open_till("yookassa")
    anna = for_card.subscriber()
    for_card.fake.decline_next(times=3)
    at(story, "03-01")
    for_pages.fake.fail_next("429", on="page")
    with pytest.raises(pages.GatewayUnavailable):
        for_pages.open_page(anna)
    for when in ("03-06", "03-20"):
        at(story, when)
    assert (anna.status, health()) == ("past_due", ["gateway_refusing"])


def test_a_refused_charge_that_will_not_be_tried_again_leaves_health_alone(story, health):
    anna = story.subscriber("card", card=["gateway_down"])
    at(story, "03-01 10:00")
    anna.do(concessions.set_collection, "link")
    at(story, "03-01 12:00")
    assert (anna.letters, health()) == (["03-01 overdue"], [])


def test_a_card_that_was_disputed_while_it_was_called_invalid_stays_stopped(open_till, story):
    till = open_till("yookassa")
    anna = till.subscriber()
    at(story, "03-01 10:00")
    others = [story.customer() for _ in range(4)]
    for subscriber in others:
        till.save_card(subscriber)
    till.fake.cards.clear()
    anna.subscribe("start", "card")
    story.tick(whole_beat=False)
    enter_dispute(anna, "03-15")
    for subscriber in others:
        subscriber.subscribe("pro", "card")
    story.tick(whole_beat=False)
    assert (stopped_cards(), anna.customer.cards.get().stopped_by) == (1, "disputed")
