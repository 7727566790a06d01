"""What the reports share: monthly totals, and the rows behind them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from django.db.models import Case, Q, QuerySet, Sum, When
from django.db.models.functions import TruncMonth
from django.utils.translation import gettext_lazy as _

from core import money
from core.chunks import chunked
from customers.models import Customer
from invoices.models import CreditNote, Invoice
from payments.models import Payment
from reports import months
from reports.models import Closing, Entry, Total
from reports.shapes import Cell, Column, Query, Row
from subscriptions.models import Subscription

CHUNK = 2000

MONTH = Column("month", _("month"), Cell.MONTH)
CURRENCY = Column("currency", _("currency"), Cell.TEXT)
CLOSED = Column("closed", _("month closed"), Cell.FLAG)
INVOICE = Column("invoice", _("invoice"), Cell.TEXT)
AMOUNT = Column("amount", _("amount"))
CUSTOMER = [
    Column("name", _("customer"), Cell.TEXT),
    Column("customer", _("id in the product"), Cell.TEXT, on_page=False),
]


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


def moves(query: Query, kinds: Sequence[str], *, until: date = date.max) -> Any:
    """A row for each kind, day and subject in the query's months."""
    found = Entry.objects.filter(kind__in=kinds, month__range=(query.first, query.last), day__lte=until)
    rows = _summed(found, query, ("kind", "month", "customer_id", "day", "subject"), "amount")
    if query.window.stop is not None:
        # In that order, a page is read off an index.
        return rows
    # Books are loaded by date, with an invoice before the money that is put on it.
    rank = Case(*(When(kind=kind, then=place) for place, kind in enumerate(kinds)))
    return rows.order_by("day", rank, "subject")


def balances(query: Query, kinds: Sequence[str], *, until: date = date.max, value: Any = "amount") -> Any:
    """A row for each subject, at the end of the query's last month."""
    found = Entry.objects.filter(kind__in=kinds, month__lte=query.last, day__lte=until)
    return _summed(found, query, ("customer_id", "subject"), value)


def _summed(found: QuerySet[Entry], query: Query, keys: Sequence[str], value: Any) -> Any:
    groups = found.filter(in_currency(query)).values(*keys, "currency")
    return groups.annotate(sum=Sum(value), vat_sum=Sum("vat")).exclude(sum=0, vat_sum=0).order_by(*keys)


def named(rows: Any, query: Query) -> Iterator[dict[str, Any]]:
    """The query's window of a `values()` queryset, with the names of its customers and documents."""
    for chunk in chunked(rows[query.window].iterator(CHUNK), CHUNK):
        customers = Customer.objects.only("name", "external_id", "inn").in_bulk(
            {row["customer_id"] for row in chunk}
        )
        subjects = _subjects([row["subject"] for row in chunk])
        for row in chunk:
            owner = customers[row["customer_id"]]
            names = {"name": owner.name, "customer": owner.external_id, "inn": owner.inn}
            yield {"amount": row.get("sum"), **names, **subjects.get(row["subject"], {}), **row}


def _subjects(ids: list[Any]) -> dict[Any, dict[str, Any]]:
    found = {}
    for pk, number in Invoice.objects.filter(pk__in=ids).values_list("pk", "number"):
        found[pk] = {"document": number, "invoice": number, "invoice_id": pk}
    # Not a payment's id at its gateway, which can also be the card's token.
    for model, field in ((CreditNote, "number"), (Payment, "reference")):
        rows = model._default_manager.filter(pk__in=ids)
        for pk, name, invoice, invoice_id in rows.values_list("pk", field, "invoice__number", "invoice_id"):
            found[pk] = {"document": name or str(pk), "invoice": invoice or "", "invoice_id": invoice_id}
    for pk, plan in Subscription.objects.filter(pk__in=ids).values_list("pk", "plan__name"):
        found[pk] = {"plan": plan, "subscription_id": pk}
    return found


def percent(part: int, whole: int) -> Decimal | None:
    return Decimal(money.share(1000, part, whole)).scaleb(-1) if whole else None


def added_up(rows: Iterable[Row], *keys: str, label: object = _("total")) -> dict[str, Any]:
    rows = list(rows)
    return {"label": label, **{key: sum(row[key] for row in rows) for key in keys}}


def of_part(rows: Iterable[Row], query: Query) -> list[Row]:
    """The rows of a summary that the query's drill-down explains."""
    return [row for row in rows if query.part in ("", row["drill"]["part"])]
