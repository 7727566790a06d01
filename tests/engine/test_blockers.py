import sys

import pytest

from billing import rebill
from billing.engine import step
from core import clock
from core.workdays import DAY
from customers import locking
from dunning import blockers, holds
from dunning.calendar import delays
from invoices import ledger, one_off
from subscriptions.models import Subscription
from tests.support.b2b import company
from tests.support.processes import ROOT

APPS = tuple(
    f"{ROOT / app}/" for app in ("billing", "dunning", "payments", "invoices", "subscriptions", "customers")
)


def test_every_step_has_a_row_and_every_blocker_stops_something():
    assert set(blockers.STOPPED_BY) == set(blockers.Step)
    named = {**vars(delays), **vars(blockers)}
    reasons = {value for name, value in named.items() if name.isupper() and isinstance(value, str)}
    # That one is an attempt's code.
    assert set().union(*blockers.STOPPED_BY.values()) == reasons - {blockers.NO_TRACE}


def lines_run_by_a_step(customer):
    """Unlike time, it does not depend on the machine. Each turn of a loop counts."""
    account, lines = locking.snapshot(customer.id, now=clock.now()), 0

    def count(frame, event, argument):
        nonlocal lines
        if not frame.f_code.co_filename.startswith(APPS):
            return None
        lines += 1
        return count

    before = sys.gettrace()
    sys.settrace(count)
    try:
        step.step(account)
    finally:
        sys.settrace(before)
    return lines


@pytest.mark.parametrize("collection", [None, "postpaid"])
def test_each_further_open_invoice_adds_the_same_work_to_a_step(story, collection):
    story.plan("daily", 100, interval="day")
    firms = []
    for count in (10, 30, 50):
        terms = {"plan": "daily", "paid_until": "02-01"} if collection else {}
        firms.append((company(story, collection, inn="", **terms), count))
    story.jump_to("03-23")
    for firm, count in firms:
        with firm.acting() as account:
            if collection:
                bill_days(account, count)
            else:
                for number in range(count):
                    one_off.issue_once(account, [one_off.Item(f"Setup {number}", 50_000)])
        with firm.acting() as account:
            for invoice in ledger.open_invoices(account):
                holds.claim_paid(account, invoice)
    story.jump_to("04-12")
    for firm, _count in firms:
        with firm.acting() as account:
            step.step(account)
    few, more, most = (lines_run_by_a_step(firm) for firm, _count in firms)
    assert most - more == pytest.approx(more - few, rel=0.005)


def bill_days(account, count):
    [subscription] = account.rows(Subscription)
    for _ in range(count):
        rebill.bill_in_arrears(account, subscription, subscription.billed_until + DAY)
