"""What stands beside a document's sum: the buyer's KPP and contract, and what was sold, when, at what rate."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core.chunks import chunked
from core.workdays import DAY
from customers.models import Customer
from invoices.acts import parties
from invoices.models import Act, ActLine, Invoice, InvoiceLine
from payments import payers
from payments.models import Payment
from reports.journal.postings import Document
from reports.models import Closing
from reports.shapes import Cell, Column
from reports.tables.reading import CHUNK

COLUMNS = [
    Column("kpp", _("KPP"), Cell.TEXT),
    Column("contract", _("contract"), Cell.TEXT),
    Column("item", _("what was sold"), Cell.TEXT),
    Column("first_day", _("first day"), Cell.DATE),
    Column("last_day", _("last day"), Cell.DATE),
    Column("vat_rate", _("VAT rate"), Cell.TEXT),
]


def added(rows: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """`rows` come from `reading.named`. A payment or a credit note takes the facts of its invoice, but a
    payment's buyer is the one that it has in 1C."""
    for chunk in chunked(rows, CHUNK):
        acts = _of_acts([row["subject"] for row in chunk if row["kind"] == Document.ACT])
        invoices = _of_invoices({row.get("invoice_id") for row in chunk} - {None})
        present = Customer.objects.only("kpp", "contract").in_bulk({row["customer_id"] for row in chunk})
        # A card payment's reference is the key of its order, which tells an accountant nothing.
        payments = Payment.objects.filter(pk__in=[row["subject"] for row in chunk]).defer("external_id")
        unnamed = payments.filter(Q(reference="") | Q(source=Payment.Source.CARD)).in_bulk()
        paid_by = _payers(chunk)
        for row in chunk:
            customer = present[row["customer_id"]]
            facts = acts[row["subject"]] if row["kind"] == Document.ACT else invoices.get(row["invoice_id"])
            facts = dict(facts or _facts({"kpp": customer.kpp, "contract": customer.contract}, []))
            if payer := paid_by.get((row["month"], row["subject"])):
                facts |= _party(payer)
            if parties.is_another(buyer := facts.pop("buyer"), row["inn"]):
                row |= {"name": buyer["name"], "inn": buyer["inn"]}
            row |= facts
            if payment := unnamed.get(row["subject"]):
                row["document"] = _name_of(payment, row["invoice"])
            yield row


def _payers(rows: Iterable[dict[str, Any]]) -> dict[tuple[date, UUID], dict[str, str] | None]:
    """By month and payment."""
    subjects = defaultdict[date, set[UUID]](set)
    for row in rows:
        subjects[row["month"]].add(row["subject"])
    found: dict[tuple[date, UUID], dict[str, str] | None] = {}
    for month, ids in subjects.items():
        payments = payers.with_buyer(Payment.objects.filter(pk__in=ids), Closing.fixed_at(month))
        found |= {(month, pk): buyer for pk, buyer in payments.values_list("pk", "buyer")}
    return found


def _name_of(payment: Payment, invoice: str) -> str:
    """Not its id at the gateway, which can also be the card's token."""
    parts = [payment.way, payment.gateway, f"{payment.received_on:%d.%m.%Y}"]
    if invoice:
        parts.append(gettext("Invoice %(number)s") % {"number": invoice})
    return ", ".join(filter(None, parts))


def _of_acts(ids: list[UUID]) -> dict[UUID, dict[str, Any]]:
    lines, invoices = defaultdict[UUID, list[Any]](list), defaultdict[UUID, dict[str, UUID]](dict)
    stated = ActLine.objects.filter(act__in=ids).order_by("pk")
    for pk, number, invoice_id, *line in stated.values_list(
        "act_id", "invoice__number", "invoice_id", "description", "start", "end", "vat_rate"
    ):
        lines[pk].append(line)
        invoices[pk][number] = invoice_id
    return {
        pk: {
            **_facts(buyer, lines[pk]),
            "document": number,
            "invoice": ", ".join(invoices[pk]),
            "invoice_id": next(iter(invoices[pk].values())),
        }
        for pk, number, buyer in Act.objects.filter(pk__in=ids).values_list("pk", "number", "buyer")
    }


def _of_invoices(ids: set[Any]) -> dict[UUID, dict[str, Any]]:
    lines = defaultdict[UUID, list[Any]](list)
    stated = InvoiceLine.objects.filter(invoice__in=ids).exclude(kind=InvoiceLine.Kind.CARRIED).order_by("pk")
    for pk, *line in stated.values_list(
        "invoice_id", "description", "service_start", "service_end", "vat_rate"
    ):
        lines[pk].append(line)
    return {
        pk: _facts(buyer, lines[pk])
        for pk, buyer in Invoice.objects.filter(pk__in=ids).values_list("pk", "buyer")
    }


def _party(buyer: dict[str, str]) -> dict[str, Any]:
    return {"buyer": buyer, "kpp": buyer.get("kpp", ""), "contract": buyer.get("contract", "")}


def _facts(buyer: dict[str, str], lines: list[Any]) -> dict[str, Any]:
    return {
        **_party(buyer),
        "item": "; ".join(dict.fromkeys(text for text, *_rest in lines)),
        "first_day": min((start for _text, start, _end, _rate in lines if start), default=None),
        "last_day": max((end - DAY for _text, _start, end, _rate in lines if end), default=None),
        "vat_rate": "; ".join(dict.fromkeys(rate for *_rest, rate in lines)),
    }
