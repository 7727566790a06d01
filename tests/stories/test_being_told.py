"""Things that happen to a customer's account with no letter of their own to announce them."""

from billing import cancellation, changes, concessions, corrections
from payments import manual
from payments.models import Payment
from tests.support.b2b import on_invoice


def latest(subscriber, kind):
    return [message.text for message in subscriber.messages if message.kind == kind][-1]


def test_an_invoice_that_was_sent_is_said_to_be_void_with_the_one_that_replaces_it(story):
    firm = story.subscriber("transfer")
    story.run_to("02-20")
    firm.do(concessions.give_discount, percent=10, periods=1, reason="Loyal")
    story.tick()
    old, new = firm.invoices
    assert all(
        text in latest(firm, "invoice_void") for text in (old.number, new.number, new.pay_url, "900.00")
    )
    on_invoice(firm, corrections.void, new, "A gift", corrections.Choice.GRANT)
    story.tick()
    assert "takes its place" not in latest(firm, "invoice_void")


def test_an_invoice_that_was_never_sent_is_voided_in_silence(story):
    anna = story.subscriber("link")
    anna.do(changes.change, quantity=2)
    anna.do(changes.undo)
    story.tick()
    assert anna.letters == []


def test_a_sign_up_that_lapses_is_told_so(story):
    anna = story.subscriber("link", paid_until=None)
    story.run_to("02-09")
    assert "has not started" in latest(anna, "invoice_void")


def test_a_trial_starts_with_its_last_day_and_what_follows(story):
    story.plan("trial", 500, trial_days=14)
    anna = story.subscriber("card", card=["ok"], plan="trial", paid_until=None)
    story.tick()
    assert all(text in latest(anna, "trial_started") for text in ("15 February 2027", "500.00 to your card"))


def test_a_renewal_paid_from_credit_names_what_is_left(story):
    anna = story.subscriber("link", paid_until=None)
    anna.pay(2300)
    story.run_to("02-27")
    assert anna.letters[-1] == "02-26 paid_from_credit"
    assert "300.00" in anna.messages[-1].text


def test_a_new_card_that_is_declined_is_written_about_once(story):
    anna = story.subscriber("card", card=["card_expired"])
    story.run_to("03-02")
    anna.save_card("insufficient_funds")
    story.run_to("03-05")
    assert [letter for letter in anna.letters if "card_declined" in letter] == ["03-02 card_declined"]


def test_the_last_word_before_a_charge_is_not_that_it_is_cancelled(story):
    anna = story.subscriber("card", card=["ok"])
    story.run_to("02-27")
    anna.do(cancellation.cancel)
    story.run_to("02-28")
    anna.do(cancellation.resume)
    story.run_to("03-01")
    assert anna.letters[1:] == ["02-27 cancellation_scheduled", "02-28 cancellation_undone", "03-01 receipt"]
    assert all(text in latest(anna, "cancellation_undone") for text in ("From 1 March 2027", "1,000.00"))


def test_an_undone_cancellation_names_a_debt_and_the_end_of_a_discount(story):
    anna, boris = (story.subscriber("link", paid_until="02-01") for _ in range(2))
    story.tick()
    for one in (anna, boris):
        payment = one.pay()
        one.do(concessions.give_discount, percent=100, periods=1, reason="Stay")
        one.do(cancellation.cancel)
        with one.acting() as account:
            manual.reverse(account, account.get(Payment, payment.id), "Not theirs")
    story.run_to("02-02")
    anna.do(cancellation.resume)
    story.run_to("02-09")
    boris.do(cancellation.resume)
    story.tick()
    in_grace, suspended = (" ".join(latest(one, "cancellation_undone").split()) for one in (anna, boris))
    assert "RUB 0.00 a period. The discount ends on 1 April 2027." in in_grace
    assert boris.status == "suspended"
    assert all("Once what is overdue is paid" in text for text in (in_grace, suspended))


def test_a_trial_whose_invoice_is_out_on_its_first_day_is_told_its_own_end(story):
    story.plan("tried", 1000, trial_days=7)
    firm = story.subscriber("transfer", plan="tried", paid_until=None, language="en")
    story.tick()
    text = " ".join(latest(firm, "trial_started").split())
    assert f"is free until 8 February 2027. To carry on, pay invoice {firm.invoices[0].number}" in text
