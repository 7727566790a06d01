"""Refunds against the sandbox gateway and each fake. `books()` is what the gateway refunded, and what we booked."""

import pytest

from payments import registry
from payments.disputes import handling
from payments.models import Refund
from payments.refunds import outcomes, requests
from tests.support.gateways import FAKES
from tests.support.refunds import (
    credit_notes,
    enter_dispute,
    failing,
    on_dispute,
    payments_of,
    refund,
    refunds_of,
)

pytestmark = pytest.mark.gateways_take_turns


def test_parts_are_refunded_once_each_and_never_beyond_the_payment(story, sale):
    assert refund(sale.payer, 300).state == "succeeded"
    sale.prompt()
    story.tick()
    refund(sale.payer, 200)
    sale.prompt()
    story.tick()
    with pytest.raises(requests.TooLarge, match=r"500\D00"):
        refund(sale.payer, 600)
    assert refunds_of(sale.payer) == ["300.00 gateway succeeded", "200.00 gateway succeeded"]
    assert sale.books() == (500, 500)
    assert credit_notes(sale.payer) == ["300.00", "200.00"]
    assert (sale.payer.tasks, failing()) == ([], [])


@pytest.mark.parametrize("looked_at", ["03-01 12:02", "03-02 13:00"])
def test_a_refund_whose_reply_was_lost_is_made_and_booked_once(story, sale, looked_at):
    sale.gateway.fail_next("lost_reply", on="refund")
    assert refund(sale.payer, 300).state == "in_doubt"
    assert sale.books() == (300, 0)
    with pytest.raises(requests.UnderWay):
        refund(sale.payer, 300)
    story.jump_to(looked_at)
    story.tick()
    assert refunds_of(sale.payer) == ["300.00 gateway succeeded"]
    assert sale.books() == (300, 300)
    assert [letter[6:] for letter in sale.payer.letters].count("refund") == 1


@pytest.mark.also_at("tbank", "yookassa")
def test_a_refund_that_never_arrived_is_sent_again_or_reported(story, sale):
    sale.gateway.fail_next("lost_request", on="refund")
    refund(sale.payer, 300)
    story.run_to("03-01 12:20")
    if sale.gateway.name == "tbank":
        # The bank does not say how long it keeps a key, so nothing is ever sent to it twice.
        assert (sale.books(), sale.payer.tasks) == ((0, 0), ["refund.failed"])
    else:
        assert (sale.books(), sale.payer.tasks) == ((300, 300), [])


def test_a_refused_refund_changes_no_books_and_is_shown_until_it_is_dealt_with(story, sale):
    sale.gateway.fail_next("429", on="refund")
    assert refund(sale.payer, 1000, ends_access=True).state == "failed"
    story.run_to("03-01 13:00")
    assert (sale.books(), credit_notes(sale.payer), sale.payer.status) == ((0, 0), [], "active")
    assert (sale.payer.tasks, failing()) == (["refund.failed"], ["refunds_failed"])
    refund(sale.payer, 1000)
    assert (sale.books(), sale.payer.tasks, failing()) == ((1000, 1000), [], [])


def test_cabinet_refunds_are_booked_once_beside_ours(story, sale):
    refund(sale.payer, 200)
    for _ in range(2):
        sale.refund_in_cabinet(200)
        for _ in range(2):
            sale.prompt()
            story.tick()
    assert refunds_of(sale.payer) == ["200.00 gateway succeeded", *["200.00 cabinet succeeded"] * 2]
    assert (sale.books(), credit_notes(sale.payer)) == ((600, 600), ["200.00"] * 3)
    assert (sale.payer.status, sale.payer.tasks) == ("active", ["refund.in_cabinet"] * 2)


def test_news_of_our_refund_that_comes_before_its_result_books_no_stranger(story, sale):
    sale.gateway.fail_next("lost_reply", on="refund")
    refund(sale.payer, 300)
    sale.prompt()
    story.tick()
    assert (refunds_of(sale.payer), sale.books()) == (["300.00 gateway succeeded"], (300, 300))


def test_a_refusal_uncovers_a_cabinet_refund_that_we_had_not_heard_of(story, sale):
    sale.refund_in_cabinet(800)
    refund(sale.payer, 500)
    story.tick()
    assert refunds_of(sale.payer) == ["500.00 gateway failed", "800.00 cabinet succeeded"]
    assert sale.books() == (800, 800)


@pytest.mark.parametrize("name", ["sandbox", "yookassa", "tbank", "stripe"])
@pytest.mark.parametrize("succeeds", [True, False])
def test_a_pending_refund_is_booked_only_if_it_goes_through(story, sell, name, succeeds):
    sale = sell(name)
    sale.gateway.stall_next_refund()
    assert refund(sale.payer, 300).state == "pending"
    story.jump_to("03-01 14:00")
    story.tick()
    assert (sale.books(), failing()) == ((0, 0), [])
    sale.gateway.finish_refunds(succeed=succeeds)
    story.run_to("03-01 14:05")
    assert refunds_of(sale.payer) == [f"300.00 gateway {'succeeded' if succeeds else 'failed'}"]
    assert sale.books() == ((300, 300) if succeeds else (0, 0))


def test_a_refund_that_the_bank_sends_back_becomes_credit(story, sell):
    sale = sell("stripe")
    refund(sale.payer, 300)
    story.run_to("03-10")
    [made] = sale.gateway.refunds.values()
    made.status = "failed"
    for _ in range(2):
        sale.prompt()
        story.tick()
    assert (refunds_of(sale.payer), sale.payer.credit) == (["300.00 gateway bounced"], 300)
    assert (sale.payer.tasks, sale.payer.letters[-1]) == (["refund.returned"], "03-10 refund_returned")
    refund(sale.payer, 300, reference="order 9")
    assert (sale.payer.credit, sale.payer.tasks, credit_notes(sale.payer)) == (0, [], ["300.00"])


@pytest.mark.parametrize("amount", [300, 1000])
@pytest.mark.first_case_stands_in
def test_a_refund_that_came_back_and_is_made_again_in_the_cabinet_uses_up_the_credit(story, sell, amount):
    sale = sell("stripe")
    refund(sale.payer, amount)
    [made] = sale.gateway.refunds.values()
    made.status = "failed"
    sale.prompt()
    story.tick()
    sale.refund_in_cabinet(amount)
    sale.prompt()
    story.tick()
    assert (sale.payer.credit, credit_notes(sale.payer)) == (0, [f"{amount}.00"])
    assert (sale.payer.tasks, failing()) == (["refund.in_cabinet"], [])


def test_a_cabinet_refund_after_a_loss_turned_into_a_win_comes_off_the_money_regained(story, sandbox_sale):
    payer = sandbox_sale.payer
    enter_dispute(payer, "03-15")
    on_dispute(payer, handling.close, "lost")
    on_dispute(payer, handling.close, "won")
    sandbox_sale.refund_in_cabinet(400)
    sandbox_sale.prompt()
    story.tick()
    assert ([payment.left for payment in payments_of(payer)], credit_notes(payer)) == (
        [0, 60_000],
        ["400.00"],
    )


@pytest.mark.parametrize("name", FAKES)
@pytest.mark.long_run
def test_a_refund_wrongly_called_made_goes_back_to_staff_until_they_make_it(story, sell, name):
    sale = sell(name)
    sale.gateway.fail_next("lost_request", on="refund")
    stuck = refund(sale.payer, 300)
    with sale.payer.acting() as account:
        outcomes.settle_by_hand(account, account.get(Refund, stuck.id), made=True, note="Misread")
    story.tick()
    assert (sale.books(), sale.payer.tasks) == ((0, 300), ["refund.not_listed"])
    sale.refund_in_cabinet(300)
    sale.prompt()
    story.tick()
    assert (sale.books(), sale.payer.tasks, failing()) == ((300, 300), [], [])


@pytest.mark.parametrize("verdict", [True, False])
@pytest.mark.parametrize("sale", FAKES, indirect=True)  # the sandbox gateway cannot go down
def test_staff_settle_a_stuck_refund_and_the_gateways_list_still_has_the_last_word(story, sale, verdict):
    sale.gateway.fail_next("lost_reply", on="refund")
    stuck = refund(sale.payer, 300)
    sale.gateway.go_down()
    story.jump_to("03-01 12:31")
    story.tick()
    assert (sale.payer.tasks, failing()) == (["refund.stuck"], ["refunds_stuck"])
    with sale.payer.acting() as account:
        outcomes.settle_by_hand(account, account.get(Refund, stuck.id), made=verdict, note="Looked it up")
    assert payments_of(sale.payer)[0].returned == (30_000 if verdict else 0)
    sale.gateway.come_up()
    story.tick()
    assert (sale.books(), credit_notes(sale.payer), failing()) == ((300, 300), ["300.00"], [])


def test_a_list_that_cannot_be_read_is_asked_for_again_and_reported(story, sell):
    sale = sell("yookassa")
    sale.refund_in_cabinet(100)
    sale.gateway.go_down()
    sale.prompt()
    story.run_to("03-01 15:30")
    assert failing() == ["gateway_lists_unread"]
    sale.gateway.come_up()
    story.run_to("03-01 17:00")
    assert (sale.books(), failing()) == ((100, 100), [])


def test_a_refund_of_ours_made_while_the_list_is_being_read_is_not_booked_twice(story, sell, monkeypatch):
    sale = sell("tbank")
    adapter = type(registry.gateway("tbank"))
    list_refunds = adapter.list_refunds

    def overtaken(*args):
        monkeypatch.setattr(adapter, "list_refunds", list_refunds)
        refund(sale.payer, 300)
        return list_refunds(*args)

    monkeypatch.setattr(adapter, "list_refunds", overtaken)
    sale.prompt()
    story.tick()
    assert (refunds_of(sale.payer), sale.books()) == (["300.00 gateway succeeded"], (300, 300))


@pytest.mark.parametrize("name", ["tbank", "cloudpayments"])
def test_a_slow_cabinet_refund_that_reconciliation_meets_is_followed_to_its_end(story, sell, name):
    sale = sell(name)
    sale.gateway.stall_next_refund()
    sale.refund_in_cabinet(300)
    story.jump_to("03-04")
    story.tick()
    sale.gateway.finish_refunds()
    story.jump_to("03-05")
    story.tick()
    assert sale.books() == (300, 300)
