import pytest

from billing import balance, cancellation, changes, corrections
from core import clock
from dunning import charges
from invoices.models import Invoice
from invoices.one_off import Item
from notifications.models import Event
from payments import balance_ledger, manual, settlement
from payments.attempts import pages
from payments.disputes import handling
from payments.gateways.base import Outcome, Result, SbpTerms
from payments.models import Payment
from payments.refunds import requests
from sandbox.gateway import SandboxGateway
from subscriptions.models import Plan
from tests.story import give_credit, roubles
from tests.support.b2b import on_invoice
from tests.support.refunds import enter_dispute, failing, on_dispute, refund


def do(who, action, *args, **options):
    with who.acting() as account:
        return action(account, *args, **options)


def ledger(who):
    entries = do(who, balance_ledger.entries)
    assert sum(entry.amount for entry in entries) == do(who, settlement.credit)
    return [(entry.kind, entry.amount / 100) for entry in entries]


def test_a_top_up_is_spent_after_given_credit_runs_low_and_what_is_left_is_refundable(story):
    anna = story.subscriber("card", card=["ok"])
    payment = anna.pay(invoice=do(anna, balance.top_up, roubles(2000)))
    do(anna, balance.give_credit, roubles(300), "sorry")
    story.run_to("04-02")
    assert (anna.charges, anna.tasks, [one.status for one in anna.invoices]) == ([], [], ["paid"] * 3)
    assert [event.data["available"] for event in Event.objects.filter(type="balance.low")] == ["300.00"]
    with anna.acting() as account:
        requests.by_transfer(account, account.get(Payment, payment.id), amount=roubles(300), reference="7")
    assert ledger(anna) == [
        ("top_up", 2000),
        ("credit", 300),
        ("spent", -300),
        ("spent", -700),
        ("spent", -1000),
        ("refund", -300),
    ]


def test_an_unpaid_top_up_takes_no_credit_is_never_chased_and_lapses(story):
    anna = story.customer()
    do(anna, balance.give_credit, roubles(300), "welcome")
    assert do(anna, balance.top_up, roubles(100)) == do(anna, balance.top_up, roubles(100))
    story.run_to("03-10")
    assert (anna.letters, anna.invoices[0].status, ledger(anna)) == (
        ["02-01 credit_given"],
        "void",
        [("credit", 300)],
    )


def test_a_top_up_confirmed_twice_is_booked_once_and_one_confirmed_by_mistake_is_open_again(story):
    firm = story.customer(kind="company")
    invoice = do(firm, balance.top_up, roubles(500))
    payment = firm.pay(500, invoice=invoice, reference="15")
    assert firm.pay(500, invoice=invoice, reference="15").id == payment.id
    with firm.acting() as account:
        manual.reverse(account, account.get(Payment, payment.id), "not theirs")
    assert (firm.invoices[0].balance, firm.invoices[0].is_debt, firm.credit) == (roubles(500), False, 0)


def test_given_credit_comes_back_from_a_void_invoice_survives_an_upgrade_and_never_becomes_money(story):
    firm = story.subscriber("transfer")
    do(firm, balance.give_credit, roubles(400), "sorry")
    story.run_to("02-20")
    with firm.acting() as account:
        corrections.reissue(account, account.get(Invoice, firm.invoices[0].id), "new address")
    firm.do(cancellation.cancel)
    assert firm.customer.given_credit == roubles(400)
    firm.do(cancellation.resume)
    story.run_to("03-01")
    assert firm.pay().amount == roubles(600)
    assert firm.do(changes.quote, quantity=2).total == roubles(1000)
    firm.do(cancellation.cancel_now, "credit")
    assert (firm.credit, firm.customer.given_credit) == (600, roubles(400))
    ledger(firm)


def test_credit_in_suspension_pays_the_debt_and_brings_access_back(story):
    anna = story.subscriber("link")
    story.run_to("03-20")
    anna.pay(invoice=do(anna, balance.top_up, roubles(700)))
    assert anna.status == "suspended"
    do(anna, balance.give_credit, roubles(300), "the rest")
    assert (anna.status, str(anna.subscription.paid_until)) == ("active", "2027-04-20")


def test_the_product_sells_from_the_balance_or_to_the_card_which_is_tried_once(story):
    anna, items = story.customer(), [Item("Report", roubles(100))]
    with pytest.raises(balance.InsufficientBalance):
        do(anna, balance.sell, items, "balance")
    do(anna, balance.give_credit, roubles(100), "welcome")
    assert do(anna, balance.sell, items, "balance").status == "paid"
    do(anna, balance.sell, items, "card")
    anna.save_card("ok", "insufficient_funds")
    do(anna, balance.sell, items, "card")
    story.run_to("02-02")
    do(anna, balance.sell, items, "card")
    story.run_to("02-12")
    assert [one.status for one in anna.invoices] == ["paid", "open", "paid", "open"]
    assert anna.charges == ["02-01 ok", "02-02 insufficient_funds"]
    assert "02-02 invoice" in anna.letters


def test_nobody_is_asked_to_pay_a_one_off_that_waits_its_turn_for_the_card(story):
    anna = story.customer()
    anna.save_card("ok")
    for _ in range(2):
        do(anna, balance.sell, [Item("Report", roubles(100))], "card")
    story.run_to("02-02")
    assert anna.letters == ["02-01 receipt"] * 2


@pytest.mark.parametrize("is_subscriber", [False, True])
def test_one_offs_that_are_too_small_to_charge_add_up_until_they_can_be(story, is_subscriber):
    anna = story.subscriber("card") if is_subscriber else story.customer()
    anna.save_card("ok")
    for _ in range(2):
        do(anna, balance.sell, [Item("Report", roubles("0.60"))], "card")
        story.tick()
    assert ([one.paid for one in anna.invoices], anna.customer.carried, failing()) == ([0, 120], 0, [])


def test_a_customer_is_told_when_the_balance_pays_for_the_end_of_a_trial(story):
    story.plan("tried", 1000, trial_days=2)
    anna = story.customer()
    anna.pay(invoice=do(anna, balance.top_up, roubles(3000)))
    anna.subscribe("tried", "link")
    story.run_to("02-03")
    assert (anna.credit, anna.letters[-1]) == (2000, "02-02 paid_from_credit")


def test_a_lapsed_trial_frees_the_balance_which_buys_it_only_once_money_is_sent_for_it(story):
    story.plan("tried", 1000, trial_days=2)
    anna = story.customer()
    anna.subscribe("tried", "link")
    do(anna, balance.give_credit, roubles(100), "welcome")
    anna.pay(invoice=do(anna, balance.top_up, roubles(200)))
    story.run_to("02-04")
    assert (anna.credit, anna.customer.given_credit) == (200, roubles(100))
    lapsed = anna.invoices[-1]
    do(anna, balance.give_credit, roubles(400), "sorry")
    anna.pay(invoice=do(anna, balance.top_up, roubles(400)))
    on_invoice(anna, corrections.reissue, lapsed, "New address")
    story.tick()
    assert (anna.status, do(anna, settlement.credit), failing()) == ("suspended", roubles(1100), [])
    anna.pay(100)
    assert (anna.status, do(anna, settlement.credit)) == ("active", roubles(200))


def test_a_balance_is_not_called_low_for_a_refund_or_a_mistake_undone_nor_once_credit_is_given(story):
    anna, boris = story.customer(), story.customer()
    first = anna.pay(invoice=do(anna, balance.top_up, roubles(1000)))
    do(anna, balance.give_credit, roubles(10_000), "sorry")
    do(anna, balance.withdraw_credit, roubles(10_000), "a zero too many")
    story.tick()
    mistake = anna.pay(invoice=do(anna, balance.top_up, roubles(10_000)))
    with anna.acting() as account:
        manual.reverse(account, account.get(Payment, mistake.id), "not theirs")
    story.tick()
    refund(anna, 1000, payment=first, reference="7")
    boris.pay(invoice=do(boris, balance.top_up, roubles(1000)))
    story.run_to("02-01 23:00")
    do(boris, balance.sell, [Item("Report", roubles(900))], "balance")
    story.tick()
    do(boris, balance.give_credit, roubles(5000), "sorry")
    story.run_to("02-02")
    assert [event.customer_id for event in Event.objects.filter(type="balance.low")] == [boris.id]
    assert not [letter for letter in anna.letters + boris.letters if "balance_low" in letter]


def test_a_balance_is_not_called_low_while_its_refund_is_under_way(story):
    anna = story.customer()
    anna.save_card("ok")
    on_invoice(anna, charges.retry, do(anna, balance.top_up, roubles(1000)))
    story.tick()
    with anna.acting() as account:
        requests.to_card(account, account.rows(Payment)[0], amount=roubles(1000))
        balance.warn_if_low(account)
    story.tick()
    assert (anna.credit, Event.objects.filter(type="balance.low").count()) == (0, 0)


def test_a_top_up_that_is_given_again_is_sent_if_staff_ask_and_is_never_past_its_due_date(story):
    anna = story.customer()
    first = do(anna, balance.top_up, roubles(100))
    for _ in range(2):
        assert do(anna, balance.top_up, roubles(100), by_letter=True) == first
    story.tick(whole_beat=False)
    assert anna.letters == ["02-01 invoice"]
    story.jump_to("02-28")
    assert do(anna, balance.top_up, roubles(100)) != first


def test_a_remainder_that_was_carried_goes_with_the_renewal_that_is_withdrawn(story):
    anna = story.subscriber("link", paid_until="02-02")
    story.tick(whole_beat=False)
    payment = anna.pay("999.50")
    story.tick(whole_beat=False)
    assert anna.customer.carried == 50
    with anna.acting() as account:
        manual.reverse(account, account.get(Payment, payment.id), "not theirs")
    anna.do(cancellation.cancel)
    assert (anna.invoices[0].status, anna.customer.carried) == ("void", 0)


def test_the_ledger_says_where_the_days_waited_for_an_upgrade_went(story):
    anna = story.subscriber("link")
    do(anna, balance.sell, [Item("Report", roubles(100))], "link")
    anna.do(changes.change, quantity=2)
    story.jump_to("02-03")
    anna.pay(invoice=anna.invoices[-1])
    assert ledger(anna) == [("returned", 71.43), ("spent", -71.43)]


def test_a_top_up_in_doubt_holds_up_the_chase_of_a_debt_that_it_would_pay(story, monkeypatch):
    card = ["lost_reply", "ok"]
    anna, boris = (story.subscriber("link", card=card) for _ in range(2))
    vera = story.subscriber("card", card=card, paid_until="03-08")
    story.plan("tried", 1000, trial_days=35)
    gleb = story.customer()
    gleb.save_card(*card)
    gleb.subscribe("tried", "link")
    story.run_to("03-08 09:00")
    with monkeypatch.context() as patch:
        patch.setattr(SandboxGateway, "resolve_charge", lambda *_: Result(Outcome.IN_DOUBT))
        for who, amount in ((anna, 1000), (boris, 999), (vera, 1500), (gleb, 1000)):
            on_invoice(who, charges.retry, do(who, balance.top_up, roubles(amount)))
        story.run_to("03-08 15:00")
        assert (anna.status, boris.status, vera.charges) == ("past_due", "suspended", ["03-08 ok"])
        assert (gleb.status, failing()) == ("trialing", ["attempts_in_doubt"])
    story.run_to("03-08 16:30")
    assert (anna.status, gleb.status, str(anna.subscription.paid_until)) == ("active", "active", "2027-04-01")
    assert (vera.status, vera.charges, vera.credit) == ("active", ["03-08 ok"], 500)


def test_a_charge_that_only_the_customer_can_repeat_is_no_alarm_once_the_gateway_works(story):
    anna, boris = story.customer(), story.customer()
    anna.save_card("gateway_down")
    boris.save_card("ok")
    on_invoice(anna, charges.retry, do(anna, balance.sell, [Item("Report", roubles(100))], "link"))
    on_invoice(anna, charges.retry, do(anna, balance.top_up, roubles(1000)))
    story.run_to("02-01 15:00")
    assert "gateway_refusing" in failing()
    on_invoice(boris, charges.retry, do(boris, balance.top_up, roubles(1000)))
    story.tick()
    assert failing() == []


def test_a_top_up_with_no_paid_subscription_has_the_vat_that_the_sellers_plans_share(story):
    Plan.objects.update(vat="22")
    story.plan("free", 0)
    anna, boris = story.customer(), story.customer()
    boris.subscribe("free", "link")
    assert [do(who, balance.top_up, roubles(1220)).vat for who in (anna, boris)] == [roubles(220)] * 2


def test_the_task_about_what_a_dispute_took_beyond_a_refunded_top_up_ends_when_it_is_won(story):
    anna = story.customer()
    anna.save_card("ok")
    on_invoice(anna, charges.retry, do(anna, balance.top_up, roubles(1000)))
    story.tick(whole_beat=False)
    refund(anna, 200, reference="7")
    enter_dispute(anna, "02-08")
    for verdict, tasks in (("lost", ["dispute.excess"]), ("won", [])):
        on_dispute(anna, handling.close, verdict)
        assert anna.tasks == tasks


def test_a_one_off_that_was_declined_is_not_charged_again_when_it_is_reissued(story):
    anna = story.customer()
    anna.save_card("insufficient_funds", "ok")
    sold = do(anna, balance.sell, [Item("Report", roubles(100))], "card")
    story.run_to("02-02")
    on_invoice(anna, corrections.reissue, sold, "New address")
    story.run_to("02-02 15:00")
    assert anna.charges == ["02-01 insufficient_funds"]
    assert anna.invoices[-1].number in anna.messages[-1].text
    assert "We could not charge your card" in anna.messages[-1].text
    story.run_to("02-04 15:00")
    assert "charges_missed" not in failing()


def test_a_sum_that_the_gateway_cannot_take_is_refused_before_it_is_sent(story, monkeypatch):
    monkeypatch.setattr(SandboxGateway, "sbp", SbpTerms(minimum=roubles(10)))
    anna = story.customer()
    anna.save_card("ok", kind="sbp")
    for amount in (5, 1_000_000):
        with pytest.raises(charges.NoUsableCard):
            on_invoice(anna, charges.retry, do(anna, balance.top_up, roubles(amount)))
    anna.pay("4.50")
    with pytest.raises(pages.TooSmall):
        pages.open_page(anna.id, now=clock.now(), return_url="/", invoice_id=anna.invoices[0].id)
    assert not anna.customer.attempts.exists()


@pytest.mark.parametrize("is_reissued", [False, True])
def test_given_credit_on_an_upgrade_comes_back_for_the_days_waited_and_the_days_left(story, is_reissued):
    anna = story.subscriber("link")
    _quoted, offer = anna.do(changes.change, quantity=2)
    give_credit(anna, 280)
    if is_reissued:
        on_invoice(anna, corrections.reissue, offer, "New address")
    story.jump_to("02-08")
    anna.pay()
    assert (anna.credit, anna.customer.given_credit) == (180, roubles(70))
    anna.do(cancellation.cancel_now, "credit")
    assert (anna.credit, anna.customer.given_credit) == (720, roubles(280))


def test_given_credit_comes_back_once_from_a_period_that_a_refund_withdraws(story):
    firm = story.subscriber("transfer")
    give_credit(firm, 300)
    story.run_to("02-20")
    firm.pay()
    refund(firm, 700, reference="7", ends_access=True)
    assert (str(firm.subscription.cancel_on), firm.customer.given_credit) == ("2027-03-01", roubles(300))
    firm.do(cancellation.cancel_now, "credit")
    assert firm.customer.given_credit == roubles(300)


def test_given_credit_for_served_days_stays_spent_when_a_withdrawn_period_has_returned_its_part(story):
    firm = story.subscriber("transfer")
    story.run_to("02-22")
    march = firm.pay()
    give_credit(firm, 1250)
    firm.do(changes.change, quantity=2)
    refund(firm, 1000, payment=march, reference="7", ends_access=True)
    assert firm.customer.given_credit == roubles(1000)
    story.jump_to("02-26")
    firm.do(cancellation.cancel_now, "credit")
    assert firm.customer.given_credit == roubles("1107.14")
