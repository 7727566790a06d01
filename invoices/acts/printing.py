"""A stored act as a PDF, and as it stands with its corrections."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import reduce
from typing import Any
from uuid import UUID

from django.db.models import Q

from core.workdays import DAY
from invoices import documents
from invoices.acts.items import ONE_OFF
from invoices.models import Act, ActLine, Invoice
from invoices.pdf import closing, content
from notifications.outbox import Attachment


@dataclass(frozen=True)
class Service:
    """A line for a file, where its days have to be a part of its text."""

    item: str
    item_name: str
    text: str
    quantity: int
    amount: int
    vat_rate: str
    vat: int
    start: date | None
    end: date | None

    def plus(self, other: "Service") -> "Service":
        return replace(self, amount=self.amount + other.amount, vat=self.vat + other.vat, quantity=1)


@dataclass(frozen=True)
class Standing:
    """An act's lines before and after one document: the act itself, or a correction to it."""

    before: dict[object, Service]
    after: dict[object, Service]
    revision: int  # how many corrections that makes
    previous: tuple[UUID, date, str] | None  # the id, date and number of the correction before this one


def find(pk: UUID) -> Act | None:
    """By its own id or, as links made by version 0.1.0 have it, by its invoice's."""
    by_invoice = Act.objects.filter(lines__receivable__invoices=pk).order_by("pk")
    return Act.objects.filter(pk=pk).first() or by_invoice.first()


def pdf(act: Act) -> Attachment:
    return Attachment(documents.file_name("act", act.number), lambda: closing.act_pdf(_content(act)))


def standings(acts: Sequence[Act]) -> dict[UUID, Standing]:
    """In one query."""
    corrected = {act.corrects_id for act in acts if act.corrects_id}
    wanted = Act.objects.filter(Q(pk__in=[*corrected, *(act.id for act in acts)]) | Q(corrects__in=corrected))
    columns = (
        "id act_id act__corrects_id act__serial act__issue_date act__number receivable_id month description "
        + " ".join(name for name in Service.__dataclass_fields__ if name != "text")
    )
    families = defaultdict[UUID, list[Any]](list)
    for line in (
        ActLine.objects.filter(act__in=wanted).order_by("pk").values_list(*columns.split(), named=True)
    ):
        families[line.act__corrects_id or line.act_id].append(line)
    found = {}
    for act in acts:
        family = families[act.corrects_id or act.id]
        # An act that version 0.1.0 showed has no serial, and comes first.
        earlier = [line for line in family if (line.act__serial or 0) < (act.serial or 0)]
        own = [line for line in family if line.act_id == act.id]
        revision = len({line.act_id for line in earlier})
        last = earlier[-1] if revision > 1 else None
        previous = (last.act_id, last.act__issue_date, last.act__number) if last else None
        found[act.id] = Standing(_summed(earlier), _summed([*earlier, *own]), revision, previous)
    return found


def netted(services: Mapping[object, Service]) -> dict[object, Service]:
    """Neither a УПД nor 1C takes a line below zero, so each is set against another of its VAT rate: for the same
    item if there is one, or else the largest. If that is not enough, the rate's lines become one."""
    by_rate, found = defaultdict[str, dict[object, Service]](dict), dict[object, Service]()
    for key, service in _stating(services).items():
        by_rate[service.vat_rate][key] = service
    for own in by_rate.values():
        kept = {key: one for key, one in own.items() if is_sale(one)}
        for other in (one for one in own.values() if kept and not is_sale(one)):
            key = max(reversed(kept), key=lambda key: (kept[key].item == other.item, kept[key].amount))
            kept[key] = kept[key].plus(other)
        kept = _stating(kept)
        if not (kept and all(map(is_sale, kept.values()))):
            keys = sorted(own, key=lambda key: -own[key].amount)
            kept = {keys[0]: reduce(Service.plus, (own[key] for key in keys))}
        found |= _stating(kept)
    return found


def _stating(services: Mapping[object, Service]) -> dict[object, Service]:
    return {key: one for key, one in services.items() if one.amount or one.vat}


def is_sale(service: Service) -> bool:
    return 0 <= service.vat < service.amount


def _summed(lines: Iterable[Any]) -> dict[object, Service]:
    found: dict[object, Service] = {}
    for line in lines:
        text = line.description
        if days := _days(line):
            text += f", с {days[0]:%d.%m.%Y} по {days[1] - DAY:%d.%m.%Y}"
        service = Service(
            line.item,
            line.item_name,
            text,
            line.quantity,
            line.amount,
            line.vat_rate,
            line.vat,
            line.start,
            line.end,
        )
        key = (line.receivable_id, line.month, line.item, line.vat_rate)
        # A correction names the days as they now are.
        if key in found:
            service = service.plus(found[key]) if line.act__corrects_id else found[key].plus(service)
        found[key] = service
    return found


def _days(line: Any) -> tuple[date, date] | None:
    """A one-off is for no days, and an imported invoice's title names its own."""
    return (line.start, line.end) if line.start and line.end and not line.item.startswith(ONE_OFF) else None


def _content(act: Act) -> content.Act:
    lines = list(act.lines.order_by("pk"))
    invoices = list(Invoice.objects.filter(pk__in=[line.invoice_id for line in lines]).order_by("pk"))
    correction = None
    if act.corrects:
        before = sum(service.amount for service in standings([act])[act.id].before.values())
        correction = content.Corrected(act.corrects.number, act.corrects.issue_date, before)
    return content.Act(
        number=act.number,
        issue_date=act.issue_date,
        seller=documents.seller(act.seller),
        buyer=documents.party(act.buyer),
        contract=act.buyer.get("contract", ""),
        currency=act.currency,
        lines=[
            content.Line(
                line.description,
                line.amount,
                line.vat_rate,
                line.vat,
                line.quantity,
                "",
                *(_days(line) or ()),
            )
            for line in lines
        ],
        invoice_number=", ".join(invoice.number for invoice in invoices),
        invoice_date=invoices[0].issue_date if len(invoices) == 1 else None,
        corrects=correction,
    )
