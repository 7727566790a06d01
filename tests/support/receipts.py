"""Steps that stories about fiscal receipts share. Amounts are roubles."""

from django.db.models import Sum

from billing import balance
from core import clock
from invoices import one_off
from monitoring.watchdog import receipts
from monitoring.watchdog.checks import Moment
from payments.models import Receipt
from tests.story import roubles


def receipts_of(subscriber):
    """Like ["advance 500 issued", "offset 200 queued"]."""
    rows = Receipt.objects.filter(customer=subscriber.id).order_by("pk")
    return [f"{row.kind} {row.amount / 100:g} {row.state}" for row in rows]


def top_up(subscriber, amount):
    with subscriber.acting() as account:
        return balance.top_up(account, roubles(amount))


def spend(subscriber, amount, description="Report"):
    with subscriber.acting() as account:
        return balance.sell(account, [one_off.Item(description, roubles(amount), vat_rate="22")], "balance")


def assert_receipts_add_up(subscriber):
    """For each payment: what came in less what went back is what we hold, and no advance is offset twice."""
    for payment in subscriber.customer.payments.all():
        total = dict(payment.receipts.filter(state="issued").values_list("kind").annotate(Sum("amount")))
        assert total.get("sale", 0) + total.get("advance", 0) == payment.amount >= total.get("offset", 0)
        assert total.get("refund", 0) == payment.returned
    assert receipts.receipt_sums.look(Moment(clock.now())) is None
