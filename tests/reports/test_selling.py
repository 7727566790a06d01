"""Add-ons, usage, promo codes, the balance and pauses, in the reports and the closing documents."""

import pytest

from billing import balance, cancellation, changes, concessions, corrections, pausing
from billing.corrections import Choice
from core import clock
from customers.models import Customer
from payments import account_statement
from reports import act_issuing
from reports.shapes import Query
from reports.tables import accounting
from subscriptions.models import Plan, PromoCode
from tests.story import day, roubles
from tests.support.books import acts_of, printed
from tests.support.reports import correct, figures, refund, revenue


def mrr(api):
    return api.items("/reports/mrr")[0]["mrr"]


def movement(api, month):
    [row] = api.items(f"/reports/mrr-movement?from=2027-{month}&to=2027-{month}")
    return {key: float(row[key]) for key in row.keys() - {"month", "currency", "opening"} if float(row[key])}


def test_mrr_has_add_ons_and_every_discount_and_no_usage_and_the_codes_cost_is_reported(story, api):
    story.metered_plan("api", 1220, vat="22")
    disk = story.add_on("disk", 3600, interval="year")
    PromoCode.objects.create(code="BIG", amount=roubles(1320), currency="RUB", periods=1)
    anna, lapsed = story.subscriber("card", card=["ok"], plan="api", paid_until="02-03"), story.customer()
    anna.do(changes.change, add_ons={disk: 2})
    anna.use(500)
    story.tick()
    assert mrr(api) == "1600.00"
    anna.do(concessions.use_promo_code, "big")
    lapsed.subscribe("api", "link", promo_code="big", quantity=2)
    story.run_to("02-03")
    assert mrr(api) == "500.00"
    correct(anna, corrections.void, anna.invoices[-1], Choice.REISSUE)
    story.run_to("03-03")
    assert (mrr(api), lapsed.status) == ("1600.00", "cancelled")
    assert api.items("/reports/promo-codes") == [
        {"code": "BIG", "currency": "RUB", "uses": 1, "cost": "1320.00"}
    ]
    assert figures(api, "promo-codes/rows?part=BIG", "cost", key="customer") == {anna.external_id: "1320"}
    assert (
        api.items("/reports/promo-codes?from=2027-03")
        == api.items("/reports/promo-codes/rows?from=2027-03")
        == []
    )


def test_in_arrears_a_discount_is_in_mrr_while_its_period_runs(story, api):
    firm = story.subscriber("postpaid", paid_until="02-01")
    firm.do(concessions.give_discount, percent=20, periods=1, reason="")
    assert mrr(api) == "800.00"
    story.run_to("03-01")
    assert movement(api, "03") == {"expansion": 200, "mrr": 1000}


def test_a_pause_is_a_movement_of_its_own_and_churn_only_if_it_ends_in_a_cancellation(story, api):
    Plan.objects.update(can_pause=True)
    anna, boris = (story.subscriber("card", card=["ok"], plan=plan) for plan in ("pro", "start"))
    for one in (anna, boris):
        one.do(pausing.pause, day("04-10"))
    story.run_to("04-02")
    assert movement(api, "03") == {"paused": -1500}
    anna.do(changes.change, quantity=2)
    boris.do(cancellation.cancel)
    story.run_to("04-10")
    assert movement(api, "04") == {
        "pause_ended": 1500,
        "expansion": 1000,
        "churn_by_choice": -500,
        "mrr": 2000,
    }


@pytest.mark.long_run
def test_usage_is_revenue_of_its_days_whatever_becomes_of_the_renewal_beside_it(story, api):
    story.metered_plan("api", 900)
    story.add_on("disk", 100)
    late, gone = story.customer(), story.subscriber("card", plan="api", card=["insufficient_funds"])
    late.save_card("insufficient_funds")
    late.subscribe("api", "card", paid_until="03-01", add_ons={"disk": 1})
    late.use(150)
    gone.use(40)
    story.run_to("03-02")
    assert revenue(api) == revenue(api, "monthly") == revenue(api, "period_start") == {"2027-02": "190"}
    gone.do(cancellation.cancel)
    story.run_to("04-01")
    late.pay()
    assert revenue(api) == {"2027-02": "190", "2027-04": "1000"}
    story.jump_to("05-01")
    Customer.objects.update(kind="company")
    act_issuing.issue_all(clock.now())
    february, april = map(printed, acts_of(late))
    assert april.count("01.04.2027") == 2
    assert all(line in april for line in ("Подписка «Api»", "Опция «Disk»"))
    assert all(part in february for part in ("Потребление: Calls", "150,00"))
    assert "40,00" in printed(acts_of(gone)[0])
    refund(late, late.invoices[0], 500)
    assert revenue(api) == revenue(api, "period_start") == {"2027-02": "190", "2027-04": "500"}
    refund(late, late.invoices[0], 600)
    assert revenue(api) == revenue(api, "period_start") == {"2027-02": "90"}


def test_a_top_up_is_an_advance_and_given_credit_lowers_revenue_when_it_is_spent(story, api):
    disk = story.add_on("disk", 155)
    firm = story.subscriber("transfer", kind="company")
    with firm.acting() as account:
        top_up = balance.top_up(account, roubles(2000))
        balance.give_credit(account, roubles(300), "Sorry")
    firm.pay(1500, invoice=top_up)
    story.run_to("02-15")
    [books] = api.items("/reports/accounting?from=2027-02")
    assert (books["invoices"], books["receivables"], books["advances"]) == ("0.00", "0.00", "1500.00")
    assert (revenue(api), api.items("/reports/receivables")) == ({}, [])
    story.run_to("03-12")
    firm.do(changes.change, add_ons={disk: 1})
    firm.do(cancellation.cancel)
    story.run_to("04-01")
    assert revenue(api) == {"2027-03": "800"}
    today = day("04-01")
    assert [
        (row["documents"], row["difference"])
        for row in accounting.checks(Query(today, today, today, today)).rows
    ] == [
        (0, 0),
        (roubles(700), 0),
    ]
    [march] = map(printed, acts_of(firm))
    assert ("за счёт бонуса" in march, "Disk" in march) == (True, True)
    entries = account_statement.reconcile(firm.customer, day("02-01"), today).entries
    assert sum(entry.amount for entry in entries) == roubles(-700)
    documents = " ".join(entry.document for entry in entries)
    assert ("Счёт № 10001" in documents, "аванс по счёту № 10001" in documents) == (False, True)


def test_a_late_event_is_revenue_of_its_own_month(story, api):
    story.metered_plan("api", 0)
    firm = story.subscriber("postpaid", plan="api", paid_until="01-05")
    firm.use(90, at="01-20")
    story.run_to("02-05")
    firm.use(10, at="02-02")
    story.run_to("03-05")
    assert revenue(api) == {"2027-01": "90", "2027-02": "10"}
