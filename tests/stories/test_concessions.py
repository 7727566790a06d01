import pytest

from subscriptions import adjustments, changes
from tests.story import day


@pytest.mark.parametrize(
    ("start", "changed_on", "billed_on", "amounts"),
    [
        # 23 and 5 days of 28.
        ("02-01", "02-25", "03-02", [82143, 35714]),
        # The period moves from one of 28 days to one of 31: 9 and 22 days.
        ("02-28", "03-10", "04-01", [29032, 141935]),
    ],
)
def test_a_free_day_in_arrears_leaves_the_other_days_used_to_be_billed(
    story, start, changed_on, billed_on, amounts
):
    firm = story.subscriber("postpaid", paid_until=start)
    story.run_to(changed_on)
    firm.do(changes.change, quantity=2)
    firm.do(adjustments.give_free_days, days=1, reason="outage")
    story.run_to(billed_on)
    (invoice,) = firm.invoices
    assert [line.amount for line in invoice.lines.order_by("pk")] == amounts
    assert invoice.period_end == day(billed_on)
