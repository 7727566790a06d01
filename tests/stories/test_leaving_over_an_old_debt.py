import pytest

from billing import cancellation
from core import clock
from monitoring import watchdog
from tests.support.commands import invoice, run
from tests.support.import_files import imported, load, row
from tests.support.reports import reverse


@pytest.fixture
def anna(story):
    """March is paid for, at 100 a day. On 2 March the payment for February is taken back."""
    story.plan("big", 3100)
    anna = story.subscriber("link", plan="big", paid_until=None)
    first = anna.pay()
    story.run_to("02-27")
    anna.pay()
    story.run_to("03-02")
    reverse(anna, first)
    return anna


@pytest.mark.parametrize(
    ("on", "status", "credit"),
    [(None, "active", 3000), ("03-03", "past_due", 2900), ("03-12", "suspended", 2000)],
)
def test_the_paid_days_ahead_become_credit(story, anna, on, status, credit):
    if on:
        story.run_to(on)
    assert anna.status == status
    anna.do(cancellation.cancel)
    story.tick()
    assert [one.status for one in anna.invoices] == ["void", "paid"]
    assert (anna.status, anna.credit, anna.tasks) == ("cancelled", credit, ["subscription.ended_early"])
    assert watchdog.audit_findings(clock.now()) == []


def test_days_that_are_only_invoiced_are_not_paid_days(story):
    anna = story.subscriber("link")
    story.run_to("03-03")
    anna.do(cancellation.cancel)
    assert (anna.status, anna.credit, anna.tasks) == ("cancelled", 0, [])


def test_a_year_paid_for_elsewhere_is_left_to_staff(story, history):
    story.plan("yearly", 12_000, interval="year")
    load(row(plan="yearly", paid_until="2028-01-01"))
    run(*history(invoice(issue_date="2026-01-01", total="12000", plan="yearly", period_start="2026-01-01")))
    story.run_to("02-02")
    anna = imported()
    anna.do(cancellation.cancel)
    assert (anna.status, anna.credit, anna.tasks) == ("cancelled", 0, ["subscription.ended_early"])
