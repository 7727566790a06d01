"""Seeded random histories through the real engine, checked against the invoices and subscriptions themselves."""

from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import pytest

from core import clock, money
from customers import locking
from invoices.models import InvoiceLine
from reports.journal.postings import Basis, Movement
from reports.models import Closing
from reports.tables import accounting, mrr, receivables, revenue
from subscriptions import agreements
from subscriptions.models import Period
from tests.support.report_histories import histories, is_open, play, quick, selling

pytestmark = pytest.mark.long_run

PERIODS_A_YEAR = {"week": 52, "month": 12, "year": 1}


def billed_and_counted(subscriber):
    """Net of VAT and credit notes. An invoice in advance counts once nothing is left to pay, but for its usage."""
    total = 0
    for invoice in subscriber.invoices:
        kinds = set(invoice.lines.values_list("kind", flat=True))
        in_arrears = subscriber.subscription.is_postpaid and InvoiceLine.Kind.PERIOD in kinds
        if invoice.status == "void" or kinds == {"top_up"}:
            continue
        if invoice.receivable.invoices.filter(status="open").exists() and not (
            in_arrears or kinds == {"one_off"} or invoice.receivable.reason == "usage"
        ):
            total += sum(row.amount - row.vat for row in invoice.accruals.exclude(usage_period=None))
        else:
            total += invoice.total - invoice.carried_in - invoice.vat
            total -= sum(note.amount - note.vat for note in invoice.credit_notes.all())
    return total


@quick
@histories
@selling
def test_recognised_and_deferred_revenue_add_up_to_what_was_billed(db, collection, paid_until, steps):
    closed = {}
    for subscriber, query in play(collection, paid_until, steps):
        billed = billed_and_counted(subscriber)
        for basis in Basis.values:
            rows = revenue.summary(replace(query, basis=basis)).rows
            so_far = [row for row in rows if row["month"] <= query.today]
            deferred = so_far[-1]["deferred"] if rows else 0
            assert sum(row["recognised"] for row in so_far) + deferred == billed
            # What is deferred is all recognised in the end; by payment date, once it is all paid.
            if basis != Basis.PAYMENT_DATE or not any(map(is_open, subscriber.invoices)):
                assert sum(row["recognised"] for row in rows) == billed
            for row in rows:
                if row["closed"]:
                    assert closed.setdefault((basis, row["month"]), row) == row
                elif basis in (Basis.DAILY, Basis.MONTHLY) and not Closing.objects.exists():
                    assert row["recognised"] >= -len(subscriber.invoices), "only rounding goes below zero"
        assert [row["difference"] for row in accounting.checks(query).rows if row["difference"]] == []
        owed = sum(invoice.balance for invoice in subscriber.invoices if invoice.is_debt)
        assert sum(row["amount"] for row in receivables.summary(query).rows) == owed


def monthly_value(subscription, today):
    plan, periods = subscription.plan, Period.objects.filter(subscription=subscription, superseded=False)
    period = periods.filter(start__lte=today).order_by("start").last()
    charges = period.accruals.filter(reason="charge", start__lte=today).order_by("pk") if period else []
    discounts = list({charge.is_add_on: charge for charge in charges}.values())
    if subscription.is_postpaid and subscription.billed_until <= today:
        account = locking.snapshot(subscription.customer_id, now=clock.now())
        discounts = [agreements.upcoming(account, subscription).rate]
    percent, off = (
        discounts[0].discount_percent if discounts else 0,
        sum(one.discount_amount for one in discounts),
    )
    items = [(subscription.price * subscription.quantity, plan.vat)]
    items += [
        (money.share(one["price"], plan.nominal_days, 30) * one["quantity"], "10")
        for one in subscription.add_ons
    ]
    net = 0
    for price, vat_rate in items:
        gross, off = max(money.share(price, 100 - percent, 100) - off, 0), max(off - price, 0)
        net += gross - money.included_vat(gross, vat_rate)
    return int(Fraction(net * PERIODS_A_YEAR[plan.interval], 12) + Fraction(1, 2))


@quick
@histories
@selling
def test_mrr_movement_adds_up_from_month_to_month(db, collection, paid_until, steps):
    signs = {"new": 1, "expansion": 1, "returned": 1, "contraction": -1}
    signs |= {"churn_by_choice": -1, "churn_by_non_payment": -1, "paused": -1, "pause_ended": 1}
    for subscriber, query in play(collection, paid_until, steps):
        rows = [{"mrr": 0, "past_due": 0}, *mrr.summary(query).rows]
        for before, month in pairwise(rows):
            assert month["opening"] == before["mrr"]
            assert before["mrr"] + sum(month[kind] for kind in Movement.values) == month["mrr"] >= 0
            assert all(month[kind] * sign >= 0 for kind, sign in signs.items())
        value = monthly_value(subscriber.subscription, query.today)
        assert rows[-1]["mrr"] == (value if subscriber.status == "active" else 0)
        assert rows[-1]["past_due"] == (value if subscriber.status == "past_due" else 0)
