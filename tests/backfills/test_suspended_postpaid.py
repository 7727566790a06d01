"""A postpaid subscription that came in suspended returns when its debts are paid."""

import pytest

from tests.story import day
from tests.support.b2b import PAYER_INN
from tests.support.commands import invoice, run
from tests.support.import_files import imported, load, row

DECEMBER = {"issue_date": "2027-01-01", "plan": "pro", "period_start": "2026-12-01"}


def suspended(paid_until):
    load(row(collection="postpaid", inn=PAYER_INN, status="suspended", paid_until=paid_until))
    return imported()


@pytest.mark.parametrize(
    ("paid_until", "dated"), [("2026-12-01", None), ("2027-01-15", None), ("2026-12-01", "01-29")]
)
@pytest.mark.first_case_stands_in
def test_paying_restores_it_and_the_month_from_that_day_is_billed(story, history, paid_until, dated):
    firm = suspended(paid_until)
    run(*history(invoice(**DECEMBER)))
    story.run_to("02-03")
    firm.pay(dated=dated)
    assert firm.status == "active"
    story.jump_to("03-03")
    story.tick()
    billed = [(one.period_start, one.period_end) for one in firm.invoices[1:]]
    assert billed == [(day("02-03"), day("03-03"))]


def test_it_stays_suspended_until_a_debt_is_paid_and_none_is_late(story, history):
    firm = suspended("2027-01-15")
    story.run_to("02-02")
    assert firm.status == "suspended"
    november = invoice("411", issue_date="2026-12-01", plan="pro", period_start="2026-11-01")
    run(*history(november, invoice(**DECEMBER)))
    firm.pay()
    assert firm.status == "suspended"
    story.run_to("02-03")
    firm.pay()
    assert firm.status == "active"
