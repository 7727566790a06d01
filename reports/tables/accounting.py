"""The month's documents for the accounting system, and the balances that they add up to."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from django.db.models import Sum
from django.utils.translation import gettext_lazy as _

from invoices.models import BALANCE, OWED, Invoice
from payments.models import Payment
from reports import months
from reports.journal.postings import Document
from reports.shapes import Cell, Chart, Column, Query, Report, Row, Table, Term
from reports.tables import particulars, reading

_SALES = [Document.INVOICE, Document.VOID, Document.CREDIT_NOTE, Document.WRITE_OFF]
_OUTFLOWS = [Document.REFUND, Document.REVERSAL, Document.CHARGEBACK]
# The kinds of document that move each balance.
_RECEIVABLES = [*_SALES, Document.CARRIED, Document.APPLIED]
_ADVANCES = [Document.PAYMENT, Document.OPENING, *_OUTFLOWS, Document.APPLIED]
_CASH = [Document.PAYMENT, *_OUTFLOWS, Document.FEE]
_BALANCES = {"receivables": _RECEIVABLES, "advances": _ADVANCES, "cash": _CASH}


def summary(query: Query) -> Table:
    rows = []
    for totals in reading.monthly_totals(query, Document.values):
        row = {**totals.heading, **{kind: totals.moved[kind] for kind in Document.values}}
        for name, kinds in (("receivables", _RECEIVABLES), ("advances", _ADVANCES)):
            row[name] = _sum(totals.at_end, kinds)
            row[f"opening_{name}"] = row[name] - _sum(totals.moved, kinds)
        rows.append(
            row
            | {
                "advances_applied": totals.moved[Document.APPLIED],
                "cash": _sum(totals.moved, _CASH),
                "vat_invoiced": _sum(totals.vat, [Document.INVOICE, Document.VOID]),
                "vat_credited": totals.vat[Document.CREDIT_NOTE],
                "vat_written_off": totals.vat[Document.WRITE_OFF],
                "vat_in_acts": totals.vat[Document.ACT],
            }
        )
    columns = [
        reading.MONTH,
        reading.CURRENCY,
        Column("opening_receivables", _("receivables at the start")),
        *map(_column, _RECEIVABLES),
        Column("receivables", _("receivables at the end"), is_total=True),
        Column("opening_advances", _("advances at the start")),
        *map(_column, _ADVANCES[:-1]),
        replace(_column(Document.APPLIED), key="advances_applied"),
        Column("advances", _("advances at the end"), is_total=True),
        _column(Document.FEE),
        Column("cash", _("money in, less returns and fees"), is_total=True),
        Column("vat_invoiced", _("VAT invoiced, less voided")),
        Column("vat_credited", _("VAT in credit notes")),
        Column("vat_written_off", _("VAT in write-offs")),
        _column(Document.ACT),
        Column("vat_in_acts", _("VAT in acts")),
        reading.CLOSED,
    ]
    return Table(columns, rows)


def drill_down(query: Query) -> Table:
    found = reading.moves(query, [query.part] if query.part else Document.values)
    columns = [
        Column("day", _("date"), Cell.DATE),
        Column("kind", _("kind"), Cell.TERM),
        Column("document", _("document"), Cell.TEXT),
        reading.INVOICE,
        *reading.CUSTOMER,
        Column("inn", _("INN"), Cell.TEXT, on_page=False),
        reading.CURRENCY,
        reading.AMOUNT,
        Column("vat", _("VAT")),
        Column("receivables", _("change in receivables")),
        Column("advances", _("change in advances")),
        Column("cash", _("change in money")),
        *(replace(column, on_page=False) for column in particulars.COLUMNS),
    ]
    return Table(columns, map(_document, particulars.added(reading.named(found, query))))


def checks(query: Query) -> Table:
    """Today's balances by the documents, beside the same read straight from invoices and payments."""
    this_month = months.of(query.today)
    debts = Invoice.objects.filter(OWED).values_list("currency")
    offers = Invoice.objects.filter(status=Invoice.Status.OPEN, receivable__binding_on=None).values_list(
        "currency"
    )
    owed = dict(debts.annotate(sum=Sum(BALANCE)))
    on_offers = dict(offers.annotate(Sum("paid")))
    unspent = dict(Payment.objects.filter(unspent__gt=0).values_list("currency").annotate(Sum("unspent")))
    rows = []
    for row in summary(replace(query, first=this_month, last=this_month)).rows:
        currency = row["currency"]
        for balance, actual in (
            (Term("receivables", _("Receivables")), owed.get(currency, 0)),
            (Term("advances", _("Advances")), unspent.get(currency, 0) + on_offers.get(currency, 0)),
        ):
            figures = {
                "documents": row[balance.code],
                "actual": actual,
                "difference": actual - row[balance.code],
            }
            rows.append({"balance": balance, "currency": currency, **figures})
    columns = [
        Column("balance", _("today's balance"), Cell.TERM),
        reading.CURRENCY,
        Column("documents", _("by the documents")),
        Column("actual", _("on customers' accounts")),
        Column("difference", _("difference"), is_total=True),
    ]
    return Table(columns, rows)


def _document(row: dict[str, Any]) -> Row:
    kind = Document(row["kind"])
    changes = {name: row["amount"] if kind in kinds else 0 for name, kinds in _BALANCES.items()}
    return {**row, **changes, "kind": Term(kind.value, kind.label), "vat": row["vat_sum"]}


def _column(kind: Document) -> Column:
    return Column(kind.value, kind.label, drill={"part": kind.value})


def _sum(amounts: Mapping[str, int], kinds: list[Document]) -> int:
    return sum(amounts[kind] for kind in kinds)


def rows_total(query: Query) -> Row:
    """Amounts of different kinds of document have no sum that means anything. What they change does."""
    moved, vat = Counter[str](), 0
    for totals in reading.monthly_totals(query, [query.part] if query.part else Document.values):
        moved.update(totals.moved)
        vat += totals.vat[query.part]
    changes = {name: _sum(moved, kinds) for name, kinds in _BALANCES.items()}
    return changes | ({"amount": moved[query.part], "vat": vat} if query.part else {})


REPORT = Report(
    "accounting",
    _("Accounting export"),
    _(
        "VAT included. Each balance at the start, plus the lines under it, is the balance at the end. "
        "The rows behind the figures are the documents to load into the accounting system."
    ),
    ["from", "to"],
    summary,
    drill_down,
    [Chart("month", [Document.PAYMENT, *_OUTFLOWS, Document.FEE], line=Document.INVOICE)],
    rows_total,
    parts=dict(Document.choices),
    months_shown=6,
    sideways=True,
)
