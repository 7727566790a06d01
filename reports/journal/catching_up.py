"""Bringing the journal up to date: derive what a customer's entries should be, and post the difference."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from math import inf
from typing import Any
from uuid import UUID

from django.db import connection, transaction

from invoices.models import Receivable
from reports.journal import books, chases, noticing, recurring, revenue
from reports.journal.history import History
from reports.journal.postings import FOR_1C, Basis, Document, Posting
from reports.models import Chase, Closing, Debt, Entry, Stale

BATCH_SIZE = 250

_POST = """
WITH posted AS (
    INSERT INTO reports_entry (customer_id, kind, day, subject, currency, amount, vat, month)
    SELECT (line ->> 0)::uuid, line ->> 1, (line ->> 2)::date, (line ->> 3)::uuid, line ->> 4, (line ->> 5)::bigint,
        (line ->> 6)::bigint, date_trunc('month', (line ->> 2)::timestamp)
    FROM jsonb_array_elements(%s) AS line
    RETURNING *
)
INSERT INTO reports_total AS total (kind, day, currency, amount, vat)
SELECT kind, day, currency, sum(amount), sum(vat) FROM posted GROUP BY 1, 2, 3
ON CONFLICT (kind, day, currency) DO UPDATE SET amount = total.amount + excluded.amount, vat = total.vat + excluded.vat
"""


def catch_up(seconds: float = inf) -> int:
    """Take in all that was committed before the call, or as much as the time allows, and say for how many
    customers. It commits a batch at a time, so it can be interrupted. Call it outside any transaction."""
    deadline = time.monotonic() + seconds
    with one_moment() as done:
        pass
    while is_behind() and time.monotonic() < deadline:
        with sole_writer():
            done += take_batch()
    return done


def is_behind() -> bool:
    return Stale.objects.exists()


@contextmanager
def one_moment() -> Iterator[int]:
    """Inside, the journal and the books show the same moment, unless `is_behind`. Yields the customers taken in."""
    horizon = noticing.horizon()
    with sole_writer():
        noticing.notice(horizon)
        yield take_batch()


@contextmanager
def sole_writer() -> Iterator[None]:
    """A transaction that sees one moment of the books, with no other writing to the journal."""
    with transaction.atomic(durable=True), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        # Unlike an advisory lock, LOCK comes before the snapshot, which then holds the last writer's work.
        cursor.execute("LOCK TABLE reports_closing IN EXCLUSIVE MODE")
        yield


def take_batch() -> int:
    """Only as the sole writer."""
    if ids := list(Stale.objects.order_by("pk").values_list("pk", flat=True)[:BATCH_SIZE]):
        _bring_up_to_date(ids)
        Stale.objects.filter(pk__in=ids).delete()
    return len(ids)


def _bring_up_to_date(ids: Sequence[UUID]) -> None:
    history = History(ids)
    wanted: list[tuple[UUID, Posting]] = []
    debts: list[Debt] = []
    for invoice in history.invoices:
        if history.receivable[invoice.receivable_id].reason == Receivable.Reason.TOP_UP:
            # It only asks for an advance, which is in the books as a payment.
            continue
        standings = history.standings(invoice)
        postings = [
            *revenue.postings(history, invoice, standings),
            *books.invoice_postings(history, invoice, standings),
        ]
        wanted += [(invoice.customer_id, posting) for posting in postings]
        debts += books.debts(history, invoice, standings)
    for payment in history.payments:
        wanted += [(payment.customer_id, posting) for posting in books.payment_postings(history, payment)]
    for act in history.acts:
        posting = Posting(Document.ACT, act.issue_date, act.id, act.currency, act.total, act.vat)
        wanted.append((act.customer_id, posting))
    holdings = defaultdict[UUID, list[Any]](list)
    for subscription in history.subscriptions:
        holdings[subscription.customer_id].append(subscription)
    for customer_id, subscriptions in holdings.items():
        wanted += [(customer_id, posting) for posting in recurring.postings(history, subscriptions)]

    _post_difference(ids, wanted)
    Debt.objects.filter(customer_id__in=ids).delete()
    Debt.objects.bulk_create(debts)
    Chase.objects.filter(customer_id__in=ids).delete()
    Chase.objects.bulk_create(chases.chases(history))


def _post_difference(ids: Sequence[UUID], wanted: list[tuple[UUID, Posting]]) -> None:
    """Closed days are compared as one with the first open day, so that is where their corrections land."""
    first_open = Closing.first_open_day()
    stored = list(Entry.objects.filter(customer_id__in=ids).values_list("customer_id", *Posting._fields))
    unsplit = _posted_by_first_release(stored) if first_open > date.min else set()
    amounts, vats = Counter[tuple[UUID, str, date, UUID, str]](), Counter[tuple[UUID, str, date, UUID, str]]()
    for sign, lines in ((1, [(customer_id, *posting) for customer_id, posting in wanted]), (-1, stored)):
        for customer_id, kind, day, subject, currency, amount, vat in lines:
            if amount or vat:
                # An act is never dated in a month that was closed before it was issued.
                keeps_day = kind == Document.ACT or (kind in FOR_1C and customer_id in unsplit)
                key = (customer_id, kind, day if keeps_day else max(day, first_open), subject, currency)
                amounts[key] += sign * amount
                vats[key] += sign * vat
    if difference := [(*key, amount, vats[key]) for key, amount in amounts.items() if amount or vats[key]]:
        with connection.cursor() as cursor:
            cursor.execute(_POST, [json.dumps(difference, default=str)])


def _posted_by_first_release(stored: list[Any]) -> set[UUID]:
    """Customers who have revenue and no entries for 1C. Those only restate figures that are there already, so the
    first time they go into their own months, closed or not."""
    sold = {line[0] for line in stored if line[1] == Basis.DAILY}
    return sold - {line[0] for line in stored if line[1] in FOR_1C}
