"""MRR, receivables, dunning results, reasons for leaving and the accounting export."""

from billing import cancellation, changes, concessions, corrections
from billing.cancellation import Leaving
from billing.corrections import Choice
from billing.engine import tick
from payments import settlement
from payments.disputes import handling
from tests.story import day
from tests.support import refunds
from tests.support.b2b import bill
from tests.support.reports import correct, figures, refund, reverse


def moves(api, month):
    (row,) = api.items(f"/reports/mrr-movement?from={month}&to={month}")
    amounts = {key: value for key, value in row.items() if key not in ("month", "currency")}
    return {key: value.removesuffix(".00") for key, value in amounts.items() if value != "0.00"}


def test_mrr_is_net_of_vat_and_per_month_and_trials_are_zero(story, api):
    story.plan("tried", 700, trial_days=14)
    story.subscriber("link", plan="tried", paid_until=None)
    assert api.items("/reports/mrr") == [{"currency": "RUB", "mrr": "0.00", "past_due": "0.00"}]

    story.plan("yearly", 14_640, interval="year", vat="22")
    story.subscriber("link", plan="yearly", quantity=2)
    newcomer = story.subscriber("link", plan="start", paid_until=None)
    assert api.items("/reports/mrr")[0]["mrr"] == "2000.00"
    newcomer.pay()
    assert api.items("/reports/mrr")[0]["mrr"] == "2500.00"


def test_past_due_stands_beside_mrr_as_soon_as_the_clock_moves(story, api):
    story.subscriber("card", card=["ok"], plan="start")
    debtor = story.subscriber("card", card=["insufficient_funds"])
    api.post("/sandbox/clock", {"to": "2027-03-02T12:00:00+03:00"})
    assert api.items("/reports/mrr") == [{"currency": "RUB", "mrr": "500.00", "past_due": "1000.00"}]
    debtor.pay()
    assert api.items("/reports/mrr") == [{"currency": "RUB", "mrr": "1500.00", "past_due": "0.00"}]


def test_a_discount_lowers_mrr_only_while_it_runs(story, api):
    payer = story.subscriber("card", card=["ok"])
    payer.do(concessions.give_discount, percent=30, periods=1, reason="")
    story.run_to("04-02")
    assert figures(api, "mrr-movement", "mrr") == {"2027-02": "1000", "2027-03": "700", "2027-04": "1000"}


def test_each_movement_of_mrr(story, api):
    grower, shrinker, leaver = (story.subscriber("card", card=["ok"], quantity=2) for _ in range(3))
    defaulter = story.subscriber("link", plan="start", paid_until="03-28")
    shrinker.do(changes.change, quantity=1)
    leaver.do(cancellation.cancel)
    story.run_to("03-10")
    grower.do(changes.change, quantity=5)
    story.run_to("05-02")
    defaulter.pay()
    leaver.subscribe("start", "card")
    story.tick()

    assert moves(api, "2027-02") == {"new": "6500", "mrr": "6500"}
    assert moves(api, "2027-03") == {
        "opening": "6500",
        "expansion": "3000",
        "contraction": "-1000",
        "churn_by_choice": "-2000",
        "past_due_shift": "-500",
        "mrr": "6000",
        "past_due": "500",
    }
    lost = {"churn_by_non_payment": "-500", "past_due_shift": "500"}
    assert moves(api, "2027-04") == {"opening": "6000", **lost, "mrr": "6000"}
    assert moves(api, "2027-05") == {"opening": "6000", "returned": "1000", "mrr": "7000"}
    rows = api.items("/reports/mrr-movement/rows?part=churn_by_non_payment")
    assert [(row["customer"], row["day"]) for row in rows] == [(defaulter.external_id, "2027-04-04")]


def test_receivables_as_of_any_date(story, api):
    company = story.subscriber("transfer", kind="company")
    story.subscriber("link", paid_until=None)
    story.run_to("03-05")
    company.pay(400, dated="03-03")
    story.jump_to("04-20")
    payment = company.pay()
    story.jump_to("04-25")
    reverse(company, payment)

    def aged(as_of):
        return figures(api, f"receivables?as_of=2027-{as_of}", "amount", key="age")

    assert aged("02-18") == aged("04-20") == {}
    assert aged("02-19") == aged("03-01") == {"not_due": "1000"}
    assert aged("03-02") == {"1_to_30": "1000"}
    assert aged("03-03") == aged("03-31") == {"1_to_30": "600"}
    assert aged("04-01") == {"31_to_60": "600"}
    assert aged("04-26") == {"31_to_60": "600"}
    (row,) = api.items("/reports/receivables/rows?as_of=2027-04-01&part=31_to_60")
    assert (row["invoice"], row["days_late"], row["amount"]) == (company.invoices[0].number, 31, "600.00")


def test_a_first_invoice_is_receivable_only_from_the_day_its_payment_was_reversed(story, api):
    newcomer = story.subscriber("link", paid_until=None)
    story.jump_to("02-03")
    payment = newcomer.pay()
    story.jump_to("03-02")
    reverse(newcomer, payment)

    aged = [
        figures(api, f"receivables?as_of=2027-{on}", "amount", key="age")
        for on in ("02-02", "03-01", "03-02")
    ]
    assert aged == [{}, {}, {"1_to_30": "1000"}]
    months = "accounting?from=2027-02&to=2027-03"
    assert figures(api, months, "invoices") == {"2027-02": "1000"}
    assert figures(api, months, "receivables") == {"2027-03": "1000"}


def test_dunning_results_by_each_split(story, api):
    story.subscriber("card", card=["ok"])
    story.subscriber("card", card=["insufficient_funds", "ok"])
    story.subscriber("card", card=["insufficient_funds"] * 4 + ["ok"])
    expired = story.subscriber("card", card=["card_expired"])
    company = story.subscriber("transfer", kind="company")
    story.run_to("03-12")
    company.pay(250)
    correct(company, corrections.write_off, company.invoices[0], Choice.CANCEL)

    def split(by, *fields):
        rows = api.items(f"/reports/dunning?by={by}")
        return {row["group"]: tuple(row[field] for field in fields) for row in rows}

    assert split("policy", "recovered", "lost", "open", "share", "collected") == {
        "consumer/1": (2, 0, 1, "66.7", "2000.00"),
        "business/1": (0, 1, 0, "0.0", "250.00"),
    }
    assert split("step", "reached", "recovered") == {"0": (4, 1), "3": (3, 1), "5": (2, 0), "8": (1, 0)}
    assert split("decline", "share") == {
        "insufficient_funds": ("100.0",),
        "card_expired": ("0.0",),
        "none": ("0.0",),
    }
    assert split("gateway", "overdue") == {"sandbox": (3,), "none": (1,)}
    rows = api.items("/reports/dunning/rows?by=decline&part=card_expired")
    assert [row["customer"] for row in rows] == [expired.external_id]


def test_reasons_for_leaving(story, api):
    thrifty, silent, waverer = (story.subscriber("card", card=["ok"]) for _ in range(3))
    story.subscriber("link", paid_until="02-02")
    for subscriber in (thrifty, silent, waverer):
        subscriber.do(cancellation.cancel)
    thrifty.do(cancellation.explain, Leaving.TOO_EXPENSIVE, "Half would do")
    waverer.do(cancellation.resume)
    story.run_to("04-15")

    found = figures(api, "leaving", "subscriptions", key="reason")

    assert found == {"too_expensive": "1", "not_given": "1", "non_payment": "1"}
    assert [row["comment"] for row in api.items("/reports/leaving/rows?part=too_expensive")] == [
        "Half would do"
    ]


def test_the_accounting_export_reconciles(story, api):
    story.plan("taxed", 1220, vat="22")
    payer, defaulter, _debtor = (story.subscriber("transfer", plan="taxed", kind="company") for _ in range(3))
    story.run_to("02-25")
    with payer.acting() as account:
        settlement.book(account, amount=200_000, fee=3000, source="card", received_on=day("02-25"))
    story.run_to("03-03")
    refund(payer, payer.invoices[0], 244)
    correct(defaulter, corrections.write_off, defaulter.invoices[0], Choice.CANCEL)

    february, march = api.items("/reports/accounting?from=2027-02&to=2027-03")

    assert february.items() >= {
        "invoices": "3660.00",
        "vat_invoiced": "660.00",
        "payments": "2000.00",
        "fees": "-30.00",
        "cash": "1970.00",
        "receivables": "2440.00",
        "advances": "780.00",
    }.items()  # fmt: skip
    assert march.items() >= {
        "opening_receivables": "2440.00",
        "credit_notes": "-244.00",
        "vat_credited": "-44.00",
        "refunds": "-244.00",
        "write_offs": "-1220.00",
        "vat_written_off": "-220.00",
        "receivables": "1220.00",
        "advances": "780.00",
    }.items()  # fmt: skip
    documents = api.items("/reports/accounting/rows?from=2027-02&to=2027-03")
    sums = [sum(float(row[name]) for row in documents) for name in ("receivables", "advances", "cash")]
    assert sums == [1220, 780, 1726]


def test_rows_come_a_page_at_a_time(story, api):
    everyone = [story.subscriber("link").external_id for _ in range(3)]
    first = api.get("/reports/mrr-movement/rows?part=mrr&limit=2")
    second = api.get(f"/reports/mrr-movement/rows?part=mrr&limit=2&after={first['next']}")
    assert [row["customer"] for row in first["items"] + second["items"]] == everyone
    assert second["next"] is None
    assert api.refusal("GET", "/reports/mrr-movement/rows?after=x") == "422 bad_cursor"
    assert api.refusal("GET", "/reports/profit") == "404 not_found"


def test_mrr_in_arrears_has_the_running_periods_vat_and_a_returned_customer_returns_once(story, api):
    story.plan("taxed", 1220, next_vat="22", next_vat_from=day("03-01"))
    story.subscriber("postpaid", plan="taxed", paid_until="02-01")
    back = story.subscriber("card", card=["ok"], paid_until="02-10")
    story.jump_to("02-02")
    back.do(cancellation.cancel_now)
    story.jump_to("02-03")
    back.subscribe("pro", "card", paid_until="02-05")
    back.do(concessions.give_discount, percent=100, periods=1, reason="")
    story.run_to("03-05")
    moved = moves(api, "2027-03")
    assert moved == {"opening": "1220", "contraction": "-220", "expansion": "1000", "mrr": "2000"}


def test_a_chase_keeps_its_month_and_sum_when_the_money_is_taken_back(story, api):
    firm = story.customer(kind="company")
    bill(firm, 1000)
    for when in ("02-15", "03-03"):
        story.jump_to(when)
        tick.run()
        reverse(firm, firm.pay())
        tick.run()
        [row] = api.items("/reports/dunning/rows")
        facts = [row[name] for name in ("started_on", "outcome", "at_risk", "collected")]
        assert facts == ["2027-02-15", "open", "1000.00", "0.00"]


def test_a_reissue_does_not_age_a_debt_that_a_dispute_made(story, api):
    anna = story.subscriber("card", card=["ok"], paid_until=None)
    tick.run()
    story.jump_to("02-20")
    refunds.enter_dispute(anna, "02-25")
    refunds.on_dispute(anna, handling.close, "lost")
    story.jump_to("02-22")
    correct(anna, corrections.void, anna.invoices[0], Choice.REISSUE)
    assert [row["days_late"] for row in api.items("/reports/receivables/rows")] == [2]


def test_money_that_came_before_a_chase_is_not_recovered_by_it_and_a_mistake_changes_no_past_age(story, api):
    punctual, reissued, twice = (story.customer(kind="company") for _ in range(3))
    for firm in (punctual, reissued, twice):
        bill(firm, 1000)
    reissued.pay(400)
    rest, first = reissued.pay(), twice.pay()
    story.run_to("02-10")
    correct(punctual, corrections.void, punctual.invoices[0], Choice.REISSUE)
    punctual.pay(dated="02-08")
    reverse(twice, first)
    story.jump_to("02-12")
    second = twice.pay()
    story.jump_to("02-15")
    reverse(twice, second)
    reverse(reissued, rest)
    correct(reissued, corrections.void, reissued.invoices[0], Choice.REISSUE)
    tick.run()
    chased = {
        row["customer"]: (row["at_risk"], row["collected"]) for row in api.items("/reports/dunning/rows")
    }
    assert chased == {reissued.external_id: ("600.00", "0.00"), twice.external_id: ("1000.00", "0.00")}
    assert [row["days_late"] for row in api.items("/reports/receivables/rows?as_of=2027-02-11")] == [3]
    assert api.items("/reports/receivables/rows?as_of=2027-02-09") == []


def test_a_trial_paid_early_is_new_at_its_discount_and_a_reversal_in_it_is_no_churn(story, api):
    story.plan("tried", 700, trial_days=14)
    firm = story.customer(kind="company")
    firm.subscribe("tried", "transfer", discount_percent=50, discount_periods=3)
    story.run_to("02-08")
    mistake = firm.pay()
    assert moves(api, "2027-02") == {"new": "350", "mrr": "350"}
    story.jump_to("02-09")
    reverse(firm, mistake)
    assert moves(api, "2027-02") == {}
    story.jump_to("02-10")
    firm.pay()
    story.jump_to("02-11")
    assert moves(api, "2027-02") == {"new": "350", "mrr": "350"}
    firm.do(cancellation.cancel_now, "credit")
    assert moves(api, "2027-02") == {"new": "350", "churn_by_choice": "-350"}


def test_a_discount_does_not_reach_back_into_days_paid_for_elsewhere(story, api):
    anna = story.subscriber("card", card=["ok"])
    anna.do(concessions.give_discount, percent=30, periods=2, reason="Loyal")
    story.run_to("03-02")
    assert moves(api, "2027-02") == {"new": "1000", "mrr": "1000"}
    assert moves(api, "2027-03") == {"opening": "1000", "contraction": "-300", "mrr": "700"}
