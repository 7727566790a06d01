"""For any history, a month's acts, its revenue with VAT, the 1C file's sales and the statement agree to the kopeck."""

from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from billing import cancellation
from billing.engine import tick
from core import clock
from core.workdays import DAY
from customers.models import Customer, Seller
from invoices.acts import upd
from invoices.models import Act
from monitoring import watchdog
from payments import account_statement
from reports import month_end, months
from reports.journal import catching_up
from reports.one_c import file
from reports.tables import revenue
from tests.story import Subscriber, day
from tests.support import books, random_stories
from tests.support.exchange_files import PAYER_INN
from tests.support.report_histories import ACTIONS, play, wait
from tests.support.variants import examples

MORE = {
    "end now": lambda subscriber: subscriber.do(cancellation.cancel_now),
    "end and credit": lambda subscriber: subscriber.do(cancellation.cancel_now, "credit"),
}
NAMES = [*sorted(ACTIONS | MORE), "close", "close", "refund", "use"]


@settings(random_stories.quick, max_examples=examples(2, long=60))
@given(
    collection=st.sampled_from(["card", "link", "transfer", "postpaid"]),
    paid_until=st.sampled_from([None, "02-03", "02-17"]),
    kind=st.sampled_from(["company", "company", "company", "person"]),
    steps=st.lists(
        st.tuples(
            st.sampled_from([0, 2, 7, 15, 31]), st.sampled_from([True, True, False]), st.sampled_from(NAMES)
        ),
        min_size=6,
        max_size=10,
    ),
)
@example(
    collection="transfer",
    paid_until="02-17",
    kind="company",
    steps=[
        (7, True, "give credit"),
        (15, True, "use"),
        (0, True, "disks"),
        (15, True, "one-off"),
        (0, False, "close"),
        (2, True, "yearly"),
        (15, True, "reverse"),
        (15, False, "close"),
        (0, True, "refund"),
        (0, False, "end now"),
    ],
)
@pytest.mark.long_run
def test_acts_revenue_1c_and_the_statement_agree(db, collection, paid_until, kind, steps):
    closed = {}
    for _subscriber, query in play(collection, paid_until, steps, ACTIONS | MORE, kind=kind, inn=PAYER_INN):
        tick.run()
        catching_up.catch_up()
        for row in revenue.summary(query).rows:
            if row["month"] < months.of(query.today):
                acts = list(file.acts_of(row["month"]).order_by("pk").values_list("number", "total", "vat"))
                assert not row["closed"] or closed.setdefault(row["month"], acts) == acts
                if kind == "company":
                    assert sum(total - vat for _number, total, vat in acts) == row["recognised"]
    subscriber = Subscriber(Customer.objects.get())
    wait(32)
    catching_up.catch_up()
    assert watchdog.audit_findings(clock.now()) == []
    recognised = Counter({row["month"]: row["recognised"] for row in revenue.summary(query).rows})
    for month in months.between(day("02-01"), months.shift(months.of(clock.now().date()), -1)):
        sold, ours = (
            books.sales_in(books.exported(month)),
            month_end.sales(month).get("RUB", month_end.Sales()),
        )
        assert sold["acts"] == ours.stated == ours.earned
        assert sold["retail"] == ours.retail
        assert sold["acts"] + sold["retail"] - sold["vat"] == recognised[month]
        entries = account_statement.reconcile(
            subscriber.customer, month, months.shift(month, 1) - DAY
        ).entries
        assert sum(entry.amount for entry in entries if "кт №" in entry.document) == ours.stated
    # With all the money counted, the statement ends at what was served less what is held.
    if kind == "company":
        held = sum(payment.left for payment in subscriber.customer.payments.all())
        statement = account_statement.reconcile(subscriber.customer, day("01-01"), clock.now().date())
        assert statement.closing_debt == sum(act.total for act in Act.objects.all()) - held
    Seller.objects.update(director="Петров Пётр")
    for act in Act.objects.all():
        with suppress(upd.NoUpd):
            books.upd(upd.document(act).render())
        assert act.is_correction or upd.document(act)
