"""By transfer, a renewal is due on Monday 1 March, finally warned of on the 9th and suspended on the 11th.
A sign-up on 1 February is due on the 8th and lapses on the 15th."""

import pytest

from backoffice import worklist
from billing import cancellation, changes
from billing.access import entitlement
from core import clock
from dunning import holds
from monitoring import watchdog
from payments import account_statement, manual, settlement
from payments.bank import review
from payments.models import Outflow, Payment
from tests.story import day, moment, roubles, short, work_until
from tests.support.b2b import OTHER_INN, by_staff, company, credit, on_invoice, upload


def go_to(when):
    work_until(moment(when))


def since(subscriber, first):
    return [letter for letter in subscriber.letters if letter >= first]


def alarms():
    return [found.name for found in watchdog.findings(clock.now()) + watchdog.audit_findings(clock.now())]


def desk():
    today = clock.now().date()
    return [(one.number, worklist.days_late(one, today)) for one in worklist.most_urgent(None, today, 10)]


def extend(firm, until, index=0):
    return on_invoice(firm, holds.extend_grace, firm.invoices[index], day(until), "asked")


def test_a_sign_up_by_transfer_is_reminded_held_and_on_the_desk(story):
    firm = company(story, paid_until=None)
    go_to("02-12")
    assert firm.letters == ["02-01 invoice", "02-03 upcoming", "02-05 upcoming", "02-07 upcoming"]
    assert desk() == [("10001", 4)]
    on_invoice(firm, holds.claim_paid, firm.invoices[0])
    story.run_to("02-18")
    assert (firm.status, alarms()) == ("pending", [])
    go_to("02-19")
    assert (firm.status, desk(), firm.tasks) == ("cancelled", [], [])


@pytest.mark.parametrize(
    ("plan", "waiting", "ended", "left"),
    [("pro", "pending", "cancelled", 400), ("tried", "trialing", "suspended", 0)],
)
@pytest.mark.first_case_stands_in
def test_an_offer_with_money_on_it_waits_for_staff(story, plan, waiting, ended, left):
    story.plan("tried", 1000, trial_days=15)
    firm = company(story, plan=plan, paid_until=None)
    go_to("02-08")
    firm.pay(400)
    with pytest.raises(holds.BadHold):
        on_invoice(firm, holds.let_lapse, firm.invoices[0])
    story.run_to("02-17")
    assert (firm.status, firm.tasks, len(desk())) == (waiting, ["hold.part_paid"], 1)

    extend(firm, "02-25")
    go_to("02-24")
    assert (firm.status, firm.tasks, alarms()) == (waiting, ["hold.extended"], [])
    go_to("02-25")
    on_invoice(firm, holds.let_lapse, firm.invoices[0])
    story.tick()
    assert (firm.status, firm.credit, "hold.part_paid" in firm.tasks) == (ended, left, False)


def test_money_on_a_sign_up_is_an_advance_until_the_rest_comes(story, api):
    firm = company(story, paid_until=None)
    go_to("02-08")
    firm.pay(400)
    story.run_to("02-16")
    statement = account_statement.reconcile(firm.customer, day("02-01"), day("02-16"))
    assert [entry.amount for entry in statement.entries] == [-roubles(400)]
    assert api.get("/reports/receivables")["items"] == []
    firm.pay()
    story.tick()
    assert (firm.status, firm.subscription.paid_until, firm.tasks) == ("active", day("03-16"), [])


def lose_dispute(anna):
    with anna.acting() as account:
        payment = account.get(Payment, anna.customer.payments.get().id)
        settlement.take_back(
            account, payment, amount=payment.amount, kind=Outflow.Kind.CHARGEBACK, reason="lost"
        )


def test_a_debt_that_reopens_in_a_suspension_is_chased(story):
    anna = story.subscriber("card", paid_until="02-02", card=["ok", "insufficient_funds"])
    go_to("03-10")
    lose_dispute(anna)
    story.run_to("03-16")
    assert since(anna, "03-09") == ["03-09 suspended", "03-10 overdue", "03-13 overdue", "03-15 overdue"]
    assert (anna.status, alarms()) == ("suspended", [])


def test_a_debt_that_reopens_on_a_cancelled_subscription_is_chased_and_on_the_desk(story):
    anna = story.subscriber("card", paid_until="02-02", card=["ok"])
    go_to("02-02")
    anna.do(cancellation.cancel)
    go_to("03-10")
    lose_dispute(anna)
    story.run_to("03-16")
    assert since(anna, "03-10") == ["03-10 overdue", "03-13 overdue", "03-15 overdue"]
    assert "access" not in anna.messages[-1].text
    assert (anna.status, len(anna.charges), desk(), alarms()) == ("cancelled", 1, [("10001", 6)], [])


@pytest.mark.parametrize(("policy", "bought_until"), [("business", "04-01"), ("consumer", "04-24")])
@pytest.mark.first_case_stands_in
def test_an_undone_match_is_explained_and_leaves_only_the_last_gap(story, policy, bought_until):
    firm = company(story, policy=policy)
    go_to("03-15")
    stranger = credit("03-12", 1000, inn=OTHER_INN)
    [transfer] = upload("02-01", "03-14", stranger).transfers
    review.settle(transfer.id, {firm.invoices[0].id: None}, **by_staff())
    go_to("03-16")
    assert firm.status == "active"
    upload("03-15", "03-15")
    review.undo(transfer.id, "Another company's money", **by_staff())
    story.tick()
    assert since(firm, "03-15") == ["03-15 receipt", "03-16 payment_undone", "03-16 final_warning"]
    assert "entered on your account by mistake" in firm.messages[-2].text
    assert (firm.subscription.grace_ends_on, desk()) == (day("03-18"), [("10001", 15)])

    story.jump_to("03-18")
    upload("03-16", "03-17")
    go_to("03-24")
    assert (firm.letters[-1], alarms()) == ("03-18 suspended", [])
    firm.pay()
    assert (firm.status, firm.subscription.paid_until) == ("active", day(bought_until))


def test_a_mistake_that_nobody_was_thanked_for_needs_no_letter(story):
    firm = company(story)
    go_to("02-22")
    payment = firm.pay()
    with firm.acting() as account:
        manual.reverse(account, account.get(Payment, payment.id), "Wrong row")
    story.tick()
    assert since(firm, "02-20") == ["02-22 invoice"]


def test_a_promised_day_is_the_customers_to_its_end(story):
    firm = company(story)
    go_to("03-10")
    on_invoice(firm, holds.promise, firm.invoices[0], day("03-17"))
    go_to("03-17 23:59")
    assert firm.subscription.access == "full"
    go_to("03-18")
    assert firm.letters[-1] == "03-18 suspended"


def test_we_have_paid_before_the_due_date_gives_its_silence_and_is_not_used_up(story, client):
    firm = company(story)
    go_to("02-19")
    address = firm.invoices[0].pay_url
    client.post(f"{address}/paid", {"note": "order 5"})
    story.run_to("02-25")
    assert (firm.letters, alarms(), "We have paid" in client.get(address).text) == (
        ["02-19 invoice"],
        [],
        False,
    )
    go_to("03-02")
    assert since(firm, "02-20") == ["02-26 upcoming", "02-28 upcoming", "03-02 overdue"]
    client.post(f"{address}/paid", {"note": "order 6"})
    go_to("03-09")
    assert since(firm, "03-03") == ["03-09 final_warning"]
    assert "We have paid" not in client.get(address).text


@pytest.mark.parametrize("given_on", ["03-03", "03-10"], ids=["before the final warning", "after it"])
def test_the_latest_extension_replaces_the_one_before(story, given_on):
    firm = company(story)
    go_to(given_on)
    extend(firm, "12-17")
    story.tick()
    extend(firm, "03-19")
    story.tick()
    assert firm.subscription.grace_ends_on == day("03-19")
    assert "19 марта" in str(firm.customer.tasks.get(closed_at=None))
    go_to("03-19")
    last_word, closed = firm.messages[-2:]
    assert ("19 March" in last_word.subject, closed.kind, short(closed.sent_at)) == (
        True,
        "suspended",
        "03-19",
    )


def test_on_limits_too_an_extension_is_replaced_and_the_customer_is_told(story):
    firm = company(story, "postpaid", paid_until="02-01", credit_limit=1)
    go_to("03-15")
    extend(firm, "12-17")
    story.tick()
    with pytest.raises(holds.BadHold, match="22 марта"):
        extend(firm, "03-18")
    extend(firm, "03-24")
    story.run_to("03-23")
    assert [one.subject for one in firm.messages if one.kind == "grace_extended"] == [
        "Your access stays open until 17 December 2027",
        "Access now closes on 24 March 2027",
    ]
    assert alarms() == []
    go_to("03-24")
    assert "03-24 suspended" in firm.letters


def test_an_extension_that_could_not_apply_is_refused(story):
    firm = company(story)
    go_to("03-03")
    with pytest.raises(holds.BadHold, match="11 марта"):
        extend(firm, "03-10")
    assert extend(firm, "03-20").until == day("03-22")
    go_to("03-19")
    with pytest.raises(holds.BadHold, match="22 марта"):
        on_invoice(firm, holds.withdraw_extension, firm.invoices[0], "mistake")


@pytest.mark.parametrize(("given_on", "letter"), [("03-03", "final_warning"), ("03-10", "grace_extended")])
@pytest.mark.first_case_stands_in
def test_a_withdrawn_extension_leaves_a_warning_and_its_gap(story, given_on, letter):
    firm = company(story)
    go_to(given_on)
    extend(firm, "12-17")
    go_to("03-16")
    on_invoice(firm, holds.withdraw_extension, firm.invoices[0], "mistake")
    story.run_to("03-17")
    assert (firm.subscription.grace_ends_on, firm.tasks, alarms()) == (day("03-18"), [], [])
    go_to("03-18")
    assert since(firm, "03-11") == [f"03-16 {letter}", "03-18 suspended"]


@pytest.mark.parametrize(("due", "until"), [("03-01", "03-16"), ("03-05", "03-16")])
@pytest.mark.first_case_stands_in
def test_an_extension_to_a_tuesday_ends_on_it_with_statements_on_time(story, due, until):
    firm = company(story, paid_until=due)
    go_to("03-09 09:00")
    upload("02-01", "03-08")
    extend(firm, until)
    for date in (10, 11, 12, 15, 16):
        go_to(f"03-{date} 09:00")
        upload("03-09", f"03-{date - 1:02}")
    go_to("03-16")
    assert firm.letters[-2:] == ["03-12 final_warning", "03-16 suspended"]


def test_an_extension_covers_the_subscriptions_other_debts(story):
    firm = company(story)
    go_to("02-18")
    firm.do(changes.change, quantity=2)
    go_to("03-03")
    extend(firm, "03-25", index=1)
    go_to("03-25")
    assert firm.letters[-1] == "03-25 suspended"


def test_a_final_warning_names_the_day_of_a_cancellation_that_comes_first(story):
    firm = company(story, paid_until="03-03")
    go_to("02-12")
    firm.do(changes.change, quantity=2)
    firm.do(cancellation.cancel)
    # Its upgrade is due on the 19th, so grace alone would end on 1 March.
    extend(firm, "03-03")
    with pytest.raises(holds.BadHold, match="3 марта"):
        extend(firm, "03-04")

    other = company(story, paid_until="02-28", inn=OTHER_INN)
    other.do(changes.change, quantity=2)
    other.do(cancellation.cancel)
    go_to("02-27")
    assert other.messages[-1].subject == "Final notice: access closes on 28 February 2027"
    assert other.subscription.grace_ends_on == day("02-28")
    story.run_to("03-01")
    assert (other.status, other.subscription.cancel_on, alarms()) == ("cancelled", day("02-28"), [])


@pytest.fixture
def opened(story):
    """Suspended on 8 March, and opened on the 10th until the 17th."""
    anna = story.subscriber("card", card=["insufficient_funds"])
    go_to("03-10")
    anna.do(holds.open_access, day("03-17"), "Closing their books")
    story.tick()
    return anna


def test_staff_open_a_suspended_customers_access_until_a_date(story, opened):
    charges = opened.charges
    go_to("03-16")
    given = entitlement(opened.external_id)
    assert (given.access, given.effective_plan, given.grace_ends_on) == ("full", "pro", day("03-17"))
    assert (opened.messages[-1].subject, alarms()) == ("Your access stays open until 17 March 2027", [])
    story.jump_to("03-17")
    assert "suspensions_missed" in alarms()
    story.tick()
    assert (opened.status, entitlement(opened.external_id).access) == ("suspended", "none")
    assert (opened.charges, len(opened.invoices), opened.customer.payments.count()) == (charges, 1, 0)


def test_paying_while_access_is_open_buys_a_whole_period(story, opened):
    go_to("03-12")
    opened.pay()
    go_to("03-18")
    found = opened.subscription
    assert (found.status, found.access, found.paid_until) == ("active", "full", day("04-12"))
    with pytest.raises(holds.BadHold):
        opened.do(holds.open_access, day("03-25"), "")
