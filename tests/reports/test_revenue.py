import pytest

from billing import cancellation, changes, corrections
from billing.corrections import Choice
from invoices import one_off
from sandbox import travel
from subscriptions.models import Plan
from tests.story import moment
from tests.support.reports import correct, figures, refund, revenue, reverse

YEAR = [f"2027-{month:02}" for month in range(1, 13)]


def buyer(story, on, price, **plan):
    travel.move(moment(on), run=False)
    subscriber = story.subscriber("link", plan=story.plan("bought", price, **plan).code, paid_until=None)
    subscriber.pay()
    return subscriber


def test_a_year_paid_on_1_january_is_a_thousand_a_month(story, api):
    buyer(story, "01-01", 12_000, interval="year")

    items = api.items("/reports/revenue?from=2027-01&to=2027-12&basis=monthly")

    assert items == [{"month": month, "currency": "RUB", "amount": "1000.00"} for month in YEAR]
    deferred = figures(api, "deferred-revenue?from=2027-01&to=2027-12&basis=monthly", "deferred")
    assert list(deferred.values()) == [str(left) for left in range(11_000, 0, -1000)]


@pytest.mark.parametrize(
    ("basis", "expected"),
    [
        ("daily", {"2027-03": "1700", "2027-04": "1400"}),
        ("monthly", {"2027-03": "3100"}),
        ("period_start", {"2027-03": "3100"}),
        ("payment_date", {"2027-03": "3100"}),
    ],
)
def test_15_march_to_15_april(story, api, basis, expected):
    buyer(story, "03-15", 3100)
    assert revenue(api, basis) == expected


def test_a_prepaid_invoice_counts_net_of_vat_the_moment_it_is_paid(story, api):
    story.plan("taxed", 1220, vat="22")
    company = story.subscriber("transfer", plan="taxed", kind="company")
    story.run_to("02-25")
    company.pay(1000)
    assert revenue(api) == {}

    company.pay(220)

    assert revenue(api) == revenue(api, "period_start") == {"2027-03": "1000"}
    assert revenue(api, "payment_date") == {"2027-02": "1000"}


def test_postpaid_and_one_off_invoices_count_when_issued(story, api):
    company = story.subscriber("postpaid", paid_until=None, kind="company")
    story.run_to("03-02")
    with company.acting() as account:
        one_off.issue_once(account, [one_off.Item("Training", 50_000)])

    assert revenue(api) == {"2027-02": "1000", "2027-03": "500"}
    assert revenue(api, "payment_date") == {}


def test_paid_after_suspension_it_belongs_to_the_days_served(story, api):
    late = story.subscriber("link")
    story.run_to("04-21")
    assert late.status == "suspended"
    late.pay()
    assert revenue(api) == {"2027-04": "333.33", "2027-05": "666.67"}


def test_an_upgrade_adds_the_difference_to_the_days_left(story, api):
    payer = story.subscriber("card", card=["ok"], plan="start", paid_until="03-15")
    story.run_to("04-01")
    before = revenue(api)
    payer.do(changes.change, plan=Plan.objects.get(code="pro"))
    story.tick()
    assert before == {"2027-03": "274.19", "2027-04": "225.81"}
    assert revenue(api) == {"2027-03": "274.19", "2027-04": "451.61"}


@pytest.mark.parametrize(("amount", "a_month_after"), [(9000, None), (4500, "500")])
def test_a_refund_comes_off_the_days_not_served(story, api, amount, a_month_after):
    subscriber = buyer(story, "01-01", 12_000, interval="year")
    story.jump_to("04-01")
    refund(subscriber, subscriber.invoices[0], amount)

    found = revenue(api, "monthly")

    assert [found.get(month) for month in YEAR] == ["1000"] * 3 + [a_month_after] * 9
    assert revenue(api, "payment_date") == {"2027-01": "12000", "2027-04": f"-{amount}"}


def test_days_credited_when_a_subscription_ends_early_leave_the_served_ones_as_revenue(story, api):
    story.plan("yearly", 36_500, interval="year")
    firm = story.subscriber("transfer", plan="yearly", paid_until="02-10")
    story.run_to("02-02")
    firm.pay()
    story.run_to("03-01")
    firm.do(changes.change, quantity=2)
    story.run_to("03-12")
    firm.do(cancellation.cancel)
    assert revenue(api) == {"2027-02": "1900", "2027-03": "1100"}


def test_refunding_a_past_period_reverses_that_period(story, api):
    payer = story.subscriber("card", card=["ok"])
    story.run_to("04-10")
    refund(payer, payer.invoices[0], 1000)
    assert revenue(api) == revenue(api, "period_start") == {"2027-04": "1000"}


def test_currencies_are_kept_apart(story, api):
    story.plan("abroad", 20, currency="USD")
    for plan in ("pro", "abroad"):
        story.subscriber("link", plan=plan, paid_until=None).pay()
    items = api.items("/reports/revenue?from=2027-02&to=2027-02")
    assert [(item["currency"], item["amount"]) for item in items] == [("RUB", "1000.00"), ("USD", "20.00")]


def test_a_correction_to_a_closed_month_lands_in_the_open_one(story, api):
    subscriber = buyer(story, "03-15", 3100)
    story.jump_to("04-05")
    books = "/reports/accounting?from=2027-03&to=2027-03"
    assert api.post("/reports/months/2027-03/close") == {"month": "2027-03", "closed": True}
    march = api.items(books)

    correct(subscriber, corrections.void, subscriber.invoices[0], Choice.GRANT)

    assert revenue(api) == {"2027-03": "1700", "2027-04": "-1700"}
    assert api.items(books) == march
    assert march[0]["closed"]


def test_money_dated_in_a_closed_month_lands_in_the_open_one(story, api):
    company = story.subscriber("transfer", kind="company")
    story.run_to("03-03")
    api.post("/reports/months/2027-02/close")
    payment = company.pay(dated="02-26")
    assert revenue(api, "payment_date") == {"2027-03": "1000"}

    story.jump_to("04-02")
    api.post("/reports/months/2027-03/close")
    reverse(company, payment)

    assert revenue(api, "payment_date") == revenue(api) == {"2027-03": "1000", "2027-04": "-1000"}


def test_only_a_month_that_is_over_can_be_closed(api, reader):
    assert api.refusal("POST", "/reports/months/2027-02/close") == "409 month_not_over"
    assert api.refusal("POST", "/reports/months/January/close") == "422 invalid_request"
    assert reader.refusal("POST", "/reports/months/2027-01/close") == "403 read_only_key"
    assert api.post("/reports/months/2027-01/close") == api.post("/reports/months/2027-01/close")


@pytest.mark.parametrize(
    "path",
    [
        "revenue?basis=weekly",
        "revenue?from=2027-13",
        "revenue?from=2027-05&to=2027-01",
        "revenue?from=2000-01&to=2027-01",
        "revenue?as_of=2027-01-01",
        "receivables?as_of=0001-01-01",
        "mrr-movement/rows?part=nothing",
        "dunning/rows?part=%00",
    ],
)
def test_a_bad_question_is_refused(api, path):
    assert api.refusal("GET", f"/reports/{path}") == "422 invalid_request"
