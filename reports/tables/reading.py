"""What the reports share: monthly totals, and the rows behind them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import islice
from typing import Any

from django.db.models import Q, QuerySet, Sum
from django.db.models.functions import TruncMonth
from django.utils.translation import gettext_lazy as _

from core import money
from customers.models import Customer
from invoices.models import CreditNote, Invoice
from payments.models import Payment
from reports import months
from reports.models import Closing, Entry, Total
from reports.shapes import Cell, Column, Query
from subscriptions.models import Subscription

CHUNK = 2000

MONTH = Column("month", _("month"), Cell.MONTH)
CURRENCY = Column("currency", _("currency"), Cell.TEXT)
CLOSED = Column("closed", _("month closed"), Cell.FLAG)
INVOICE = Column("invoice", _("invoice"), Cell.TEXT)
AMOUNT = Column("amount", _("amount"))
CUSTOMER = [Column("name", _("customer"), Cell.TEXT), Column("customer", _("id in the product"), Cell.TEXT)]


@dataclass(frozen=True)
class MonthTotals:
    heading: dict[str, Any]  # the start of its row
    moved: Counter[str]  # by kind
    vat: Counter[str]
    at_end: Counter[str]  # since the books began


def currencies() -> list[str]:
    """Those in use, or the default one if there are none yet."""
    used = set(Total.objects.values_list("currency", flat=True).distinct())
    return [code for code in money.CURRENCIES if code in used] or [money.CURRENCIES[0]]


def in_currency(query: Query) -> Q:
    return Q(currency=query.currency) if query.currency else Q()


def monthly_totals(query: Query, kinds: Iterable[str], *, until: date = date.max) -> Iterator[MonthTotals]:
    """Every month asked for, in every currency that has any such entries. Days after `until` are left out."""
    stored = Total.objects.filter(in_currency(query), kind__in=list(kinds), day__lte=until)
    sums = stored.values_list("currency", TruncMonth("day"), "kind").annotate(Sum("amount"), Sum("vat"))
    by_currency: dict[str, list[Any]] = {}
    for currency, *rest in sums.order_by("currency"):
        by_currency.setdefault(currency, []).append(rest)
    first_open = Closing.first_open_day()
    for month in months.between(query.first, query.last):
        for currency, found in by_currency.items():
            drill = {"from": f"{month:%Y-%m}", "to": f"{month:%Y-%m}"}
            heading = {"month": month, "currency": currency, "closed": month < first_open, "drill": drill}
            totals = MonthTotals(heading, Counter(), Counter(), Counter())
            for its_month, kind, amount, vat in found:
                if its_month <= month:
                    totals.at_end[kind] += amount
                if its_month == month:
                    totals.moved[kind], totals.vat[kind] = amount, vat
            yield totals


def entries(query: Query, kinds: Sequence[str], *, from_the_start: bool = False) -> QuerySet[Entry]:
    first = date.min if from_the_start else query.first
    return Entry.objects.filter(in_currency(query), kind__in=kinds, month__range=(first, query.last))


def summed(found: QuerySet[Entry], *fields: str, value: Any = "amount") -> Any:
    """A row for each subject, less those whose entries cancel out. This order lets a page be read off an index."""
    keys = ("customer_id", "subject", "currency", *fields)
    sums = found.values(*keys).annotate(sum=Sum(value), vat_sum=Sum("vat"))
    return sums.exclude(sum=0, vat_sum=0).order_by(*keys)


def named(rows: Any, query: Query) -> Iterator[dict[str, Any]]:
    """The query's window of a `values()` queryset, with the names of its customers and documents."""
    stream = rows[query.window].iterator(CHUNK)
    while chunk := list(islice(stream, CHUNK)):
        customers = Customer.objects.only("name", "external_id", "inn").in_bulk(
            {row["customer_id"] for row in chunk}
        )
        subjects = _subjects([row["subject"] for row in chunk])
        for row in chunk:
            owner = customers[row["customer_id"]]
            names = {"name": owner.name, "customer": owner.external_id, "inn": owner.inn}
            yield {"amount": row.get("sum"), **names, **subjects[row["subject"]], **row}


def _subjects(ids: list[Any]) -> dict[Any, dict[str, Any]]:
    found = {}
    for pk, number in Invoice.objects.filter(pk__in=ids).values_list("pk", "number"):
        found[pk] = {"document": number, "invoice": number, "invoice_id": pk}
    documents = [
        CreditNote.objects.filter(pk__in=ids).values_list("pk", "number", "invoice__number", "invoice_id"),
        Payment.objects.filter(pk__in=ids).values_list(
            "pk", "reference", "invoice__number", "invoice_id", "external_id"
        ),
    ]
    for pk, name, invoice, invoice_id, *other_names in (row for rows in documents for row in rows):
        document = next(filter(None, [name, *other_names]), str(pk))
        found[pk] = {"document": document, "invoice": invoice or "", "invoice_id": invoice_id}
    for pk, plan in Subscription.objects.filter(pk__in=ids).values_list("pk", "plan__name"):
        found[pk] = {"plan": plan, "subscription_id": pk}
    return found


def percent(part: int, whole: int) -> Decimal | None:
    return Decimal(money.share(1000, part, whole)).scaleb(-1) if whole else None
