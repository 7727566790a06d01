"""Nobody is charged twice, or after withdrawing consent."""

from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from billing import cancellation
from billing.engine import tick
from core import clock
from dunning import charges
from invoices.models import Invoice
from monitoring import watchdog
from payments.attempts import callbacks, dispatch, pages
from payments.gateways.base import Callback, Outcome, Result
from payments.methods import cards
from payments.models import Attempt, Consent
from sandbox import gateway
from tests.portal.browsing import portal_of
from tests.story import day, moment
from tests.support.fakes import DECLINED, IN_DOUBT, NOT_FOUND, NOT_SENT, PAID, ScriptedGateway


@pytest.fixture
def anna(story, script):
    subscriber = story.subscriber("card")
    script.save_card(subscriber)
    story.run_to("02-28")
    return subscriber


def queue_the_charge(story):
    story.jump_to("03-01 10:00")
    tick.work_on_customers()
    assert Attempt.objects.get().state == "queued"


def open_page(subscriber, **options):
    invoice_id = subscriber.invoices[-1].id
    url = pages.open_page(
        subscriber.id, now=clock.now(), return_url="/back", invoice_id=invoice_id, **options
    )
    return url.rpartition("/")[2]


def remove_card(subscriber):
    with subscriber.acting() as account:
        cards.remove(account)


def test_a_lost_reply_is_asked_about_and_never_charged_again(story):
    anna = story.subscriber("card", card=["lost_reply", "ok"])
    story.run_to("03-01 10:00")
    assert (Attempt.objects.get().state, anna.invoices[0].status) == ("in_doubt", "open")
    story.jump_to("03-03")
    story.tick()
    assert (anna.charges, anna.invoices[0].balance) == (["03-01 ok"], 0)
    assert anna.letters == ["02-26 upcoming", "03-03 receipt"]


@pytest.mark.parametrize("decline", ["permission_revoked", "card_expired"])
def test_a_dead_card_is_not_retried_and_the_suspension_day_stays(story, decline):
    anna = story.subscriber("card", card=[decline, "ok"])
    story.run_to("03-08")
    assert anna.charges == [f"03-01 {decline}"]
    assert "another card" in anna.messages[1].text
    assert anna.letters[-1] == "03-08 suspended"


def test_a_pending_charge_blocks_dunning_until_it_fails_and_then_dunning_resumes(story, script, anna):
    script.answer(charges=[IN_DOUBT, DECLINED], lookups=[IN_DOUBT])
    story.run_to("03-01 12:00")
    story.jump_to("03-02 11:00")
    story.tick()
    assert (anna.status, len(script.keys("charge")), anna.letters[1:]) == ("past_due", 1, [])
    assert anna.tasks == ["charge.in_doubt"]
    script.answer(lookups=[DECLINED])
    story.run_to("03-03")
    assert (len(script.keys("charge")), anna.letters[1:], anna.tasks) == (2, ["03-02 overdue"], [])
    assert anna.subscription.grace_ends_on == day("03-09")


def test_a_worker_killed_mid_charge_leaves_an_attempt_that_is_asked_about(story, script, anna):
    def die(order):
        raise SystemExit

    script.answer(charges=[die], lookups=[PAID])
    queue_the_charge(story)
    with pytest.raises(SystemExit):
        dispatch.work_on_gateways()
    story.jump_to("03-01 10:05")
    tick.run()
    assert script.keys("resolve") == []
    Attempt.objects.update(leased_until=timezone.now())
    story.tick()
    assert (len(script.keys("charge")), anna.invoices[0].status) == (1, "paid")


def test_a_request_that_never_arrived_is_replayed_exactly_within_the_key_window(story, script, anna):
    script.answer(charges=[IN_DOUBT, NOT_SENT, PAID], lookups=[NOT_FOUND])
    story.run_to("03-01 12:00")
    orders = [order for call, order in script.calls if call == "charge"]
    assert (len(orders), len(set(orders)), Attempt.objects.get().state) == (3, 1, "succeeded")


@pytest.mark.parametrize("why", ["the key has expired", "the card was removed"])
def test_a_request_with_no_trace_goes_to_a_person_when_it_cannot_be_replayed(story, script, anna, why):
    script.answer(charges=[IN_DOUBT, PAID], lookups=[NOT_FOUND])
    story.run_to("03-01 10:00")
    if why == "the card was removed":
        remove_card(anna)
    else:
        story.jump_to("03-02 11:00")
    story.run_to(f"{clock.now():%m-%d} 13:00")
    assert (len(script.keys("charge")), Attempt.objects.get().state, anna.tasks) == (
        1,
        "in_doubt",
        ["charge.in_doubt"],
    )


def test_a_two_step_gateway_has_its_reference_committed_before_money_moves(story, script, anna, monkeypatch):
    monkeypatch.setattr(ScriptedGateway, "charges_in_two_steps", True)
    seen = []

    def look_from_another_connection(order):
        seen.append((Attempt.objects.values_list("state", "reference").get(), connection.in_atomic_block))
        return PAID

    script.answer(charges=[look_from_another_connection])
    story.run_to("03-01")
    assert seen == [(("in_doubt", f"ref-{script.keys('prepare')[0]}"), False)]


def test_a_success_for_another_amount_books_nothing(story, script, anna):
    wrong = Result(Outcome.SUCCEEDED, payment_id="p", amount=1)
    script.answer(charges=[wrong], lookups=[wrong])
    story.run_to("03-01 11:00")
    assert (anna.invoices[0].paid, anna.tasks) == (0, ["charge.in_doubt"])


def test_the_gateways_own_retry_rule_wins(story, script, anna):
    script.answer(charges=[replace(DECLINED, retry_at=moment("03-03 15:00")), PAID])
    story.run_to("03-04")
    assert [clock.local(a.first_sent_at) for a in Attempt.objects.order_by("pk")] == [
        moment("03-01 10:00"),
        moment("03-03 15:00"),
    ]


@pytest.mark.parametrize(
    "change_of_heart", [remove_card, lambda anna: anna.do(cancellation.cancel), lambda anna: anna.pay()]
)
def test_a_queued_charge_is_dropped_if_no_longer_wanted(story, script, anna, change_of_heart):
    queue_the_charge(story)
    change_of_heart(anna)
    story.run_to("03-03")
    assert (script.calls, Attempt.objects.get().state) == ([], "dropped")


def test_a_charge_that_left_before_the_cancellation_is_credit_and_a_task(story, script, anna):
    def cancel_meanwhile(order):
        anna.do(cancellation.cancel)
        return PAID

    script.answer(charges=[cancel_meanwhile])
    story.run_to("04-02")
    assert (anna.status, anna.credit, anna.tasks) == ("cancelled", 1000, ["payment.surplus"])
    assert len(script.calls) == 1


def test_a_charge_whose_check_has_gone_stale_is_checked_again_not_sent(story, script, anna, monkeypatch):
    queue_the_charge(story)
    with monkeypatch.context() as patch:
        patch.setattr(dispatch, "FRESH_SECONDS", -1)
        dispatch.work_on_gateways()
    assert (script.calls, Attempt.objects.get().state) == ([], "queued")


@pytest.mark.parametrize(("meanwhile", "sends"), [(remove_card, 1), (lambda anna: None, 2)])
def test_a_replay_whose_check_has_gone_stale_is_checked_again(
    story, script, anna, monkeypatch, meanwhile, sends
):
    script.answer(charges=[IN_DOUBT, PAID], lookups=[NOT_FOUND])
    story.run_to("03-01 10:01")
    story.jump_to("03-01 10:10")
    with monkeypatch.context() as patch:
        patch.setattr(dispatch, "FRESH_SECONDS", -1)
        dispatch.work_on_gateways()
    assert (len(script.keys("charge")), Attempt.objects.get().state) == (1, "in_doubt")
    meanwhile(anna)
    story.tick()
    assert len(script.keys("charge")) == sends


def test_late_news_of_an_old_failure_does_not_undo_a_payment(story, script, anna):
    script.answer(charges=[DECLINED, PAID], lookups=[DECLINED])
    story.run_to("03-02")
    for key in script.keys("charge") * 2:
        callbacks.receive("scripted", Callback(key.encode(), {}, "", ""), clock.now())
    story.tick()
    assert list(Attempt.objects.order_by("pk").values_list("state", flat=True)) == ["declined", "succeeded"]
    assert (anna.status, anna.customer.payments.count()) == ("active", 1)


def test_an_open_page_holds_back_the_retry_and_is_paid_once(story):
    anna = story.subscriber("card", card=["insufficient_funds", "ok"])
    story.run_to("03-02 09:59")
    page = open_page(anna)
    story.run_to("03-02 10:02")
    gateway.complete_page(page, "ok")
    for _ in range(3):
        pages.ask_now(Attempt.objects.latest("pk"), clock.now())
    story.run_to("03-03")
    assert anna.charges == ["03-01 insufficient_funds", "03-02 ok"]
    assert [letter for letter in anna.letters if "receipt" in letter] == ["03-02 receipt"]


def test_pages_delay_the_days_charge_by_one_hour_in_all_and_are_closed_before_it(story):
    anna = story.subscriber("card", card=["insufficient_funds", "ok"])
    for when in ("09:59", "10:50"):
        story.run_to(f"03-02 {when}")
        page = open_page(anna)
    story.run_to("03-02 10:59")
    assert len(anna.charges) == 1
    story.run_to("03-02 11:01")
    assert anna.charges[1:] == ["03-02 ok"]

    gateway.complete_page(page, "ok")
    story.tick()
    assert (anna.credit, anna.tasks, anna.subscription.paid_until) == (0, [], day("04-01"))


@contextmanager
def questions_about_pages_time_out():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gateway.SandboxGateway, "resolve_page", lambda *arguments, close: IN_DOUBT)
        yield


@pytest.mark.parametrize("paid", [True, False])
def test_no_card_is_charged_while_the_gateway_cannot_say_whether_a_page_was_paid(story, paid):
    anna = story.subscriber("card", card=["insufficient_funds", "ok"])
    story.run_to("03-02 09:58")
    page = open_page(anna)
    if paid:
        gateway.complete_page(page, "lost_reply")
    with questions_about_pages_time_out():
        story.run_to("03-02 13:00")
    assert len(anna.charges) == 1 + paid
    assert "charge.in_doubt" in anna.tasks

    story.run_to("03-02 18:00")
    assert anna.charges == ["03-01 insufficient_funds", "03-02 ok"]
    assert (anna.status, anna.credit, anna.tasks) == ("active", 0, [])


def test_nobody_is_suspended_or_offered_another_page_until_the_gateway_says_they_did_not_pay(story):
    anna = story.subscriber("link", policy="three-strikes")
    story.run_to("03-02 21:00")
    open_page(anna)
    letters = anna.letters
    with questions_about_pages_time_out():
        story.run_to("03-04 12:00")
    assert (anna.status, anna.letters) == ("past_due", letters)
    alarms = {finding.name for finding in watchdog.findings(clock.now())}
    assert alarms == {"attempts_in_doubt", "staff_tasks_waiting"}
    with questions_about_pages_time_out(), pytest.raises(pages.ChargeUnderWay):
        open_page(anna)

    story.run_to("03-04 13:30")
    assert anna.status == "suspended"


def test_a_payment_whose_callback_is_lost_is_found_before_the_suspension(story):
    anna = story.subscriber("link", policy="three-strikes")
    story.run_to("03-02 12:00")
    gateway.complete_page(open_page(anna), "lost_reply")
    story.jump_to("03-03 10:00")
    tick.work_on_customers()
    assert anna.status == "past_due"
    story.run_to("03-03 10:01")
    assert (anna.status, anna.letters[-1]) == ("active", "03-03 receipt")


def test_a_page_completed_after_consent_was_withdrawn_pays_but_keeps_no_card(story):
    anna = story.subscriber("link")
    story.run_to("02-27")
    page = open_page(anna, consent=Consent(source="page", given_at=clock.now(), wording="I agree"))
    remove_card(anna)
    gateway.complete_page(page, "ok")
    story.tick()
    assert (anna.invoices[0].status, anna.customer.cards.count()) == ("paid", 0)


def test_the_customers_own_retries_use_no_attempts_and_are_limited(story):
    anna = story.subscriber("card", card=["insufficient_funds"], policy="three-strikes")
    story.run_to("03-02 09:00")

    def retry():
        with anna.acting() as account:
            charges.retry(account, account.get(Invoice, anna.invoices[0].id))
        story.tick()

    for _ in range(3):
        retry()
    with pytest.raises(charges.NoUsableCard):
        retry()
    story.run_to("03-04")
    assert Attempt.objects.filter(kind="scheduled").count() == 3


def test_a_letter_goes_out_once_before_a_card_expires(story):
    anna = story.subscriber("card", card=["ok"], paid_until="06-01")
    story.plan("free", 0)
    free = story.subscriber("card", card=["ok"], paid_until="06-01", plan="free")
    for one in (anna, free):
        one.customer.cards.update(expires_on=day("03-31"))
    story.run_to("04-10")
    assert free.letters == []
    assert anna.letters == [f"{day('03-31') - timedelta(days=21):%m-%d} card_expiring"]


def test_an_invoice_issued_early_for_want_of_a_card_is_charged_once_on_its_day_if_still_owed(story):
    saves, pays, cancels, lacks = people = [story.subscriber("card") for _ in range(4)]
    removes = story.subscriber("card", card=["ok"])
    story.run_to("02-27 12:00")
    assert [(one.letters, len(one.invoices)) for one in people] == [(["02-26 upcoming"], 1)] * 4
    pays.pay()
    cancels.do(cancellation.cancel)
    remove_card(removes)
    for one in (saves, pays, cancels):
        one.save_card("ok")
    story.run_to("03-02")

    assert [one.charges for one in (*people, removes)] == [["03-01 ok"], [], [], [], []]
    assert [one.status for one in (saves, pays, cancels)] == ["active", "active", "cancelled"]
    assert [[it for it in one.letters if "overdue" in it] for one in (saves, pays, cancels)] == [[]] * 3
    assert "02-27 upcoming" in removes.letters
    assert (lacks.status, len(lacks.invoices)) == (removes.status, len(removes.invoices)) == ("past_due", 1)


def test_a_renewal_that_waited_for_a_retry_is_promised_for_the_day_of_its_charge(story):
    story.plan("short", 300, interval="day", interval_count=3)
    anna = story.subscriber(
        "card", card=["insufficient_funds"] * 4 + ["ok"], paid_until="02-02", plan="short"
    )
    story.run_to("02-06")
    portal_of(anna).says("On 7 February 2027 we will charge")
    story.run_to("02-07")
    assert anna.charges[-2:] == ["02-06 ok", "02-07 ok"]
