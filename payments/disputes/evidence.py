"""One PDF that tells a bank our side of a dispute. It holds only what was recorded at the time."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, TypeVar

from django.conf import settings
from django.db.models import Model, Q, QuerySet
from django.utils import translation
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from core import clock
from core.phrases import show_date, show_money
from customers import locking
from customers.models import TimelineEntry
from customers.seller import load_seller_details
from invoices import documents
from invoices.models import Invoice
from invoices.pdf.content import Dossier, Section
from invoices.pdf.dossier import dossier_pdf
from notifications.models import Message
from notifications.outbox import Attachment
from payments import registry
from payments.disputes import handling
from payments.models import ActivityNote, Attempt, Card, Consent, Dispute, Outflow, Payment
from payments.refunds import routes

M = TypeVar("M", bound=Model)

# Card networks limit the size of evidence, so a table shows the rows nearest to the disputed payment.
MOST_ROWS = 100
MOST_QUOTED_LETTERS = 4


def evidence_pdf(dispute: Dispute, language: str, now: datetime) -> Attachment:
    name = documents.file_name("dispute", str(dispute))
    return Attachment(name, lambda: dossier_pdf(gather(dispute, language, now)))


def gather(dispute: Dispute, language: str, now: datetime) -> Dossier:
    payment = dispute.payment
    account = locking.snapshot(dispute.customer_id, now=now)
    attempt, charge = handling.attempt_behind(account, payment), routes.charge_of(account, payment)
    assert charge
    with translation.override(language):
        return Dossier(
            title=_("Evidence for a disputed payment"),
            subtitle=f"{load_seller_details()['name']}. "
            + _("Times are in the zone %s.") % settings.TIME_ZONE,
            issue_date=now.date(),
            language=language,
            sections=[
                _claim(dispute, charge, attempt),
                _customer(payment),
                *_consents(payment, attempt),
                _usage(payment),
                _invoices(payment),
                _payments(payment),
                *_outflows(payment),
                _letters(payment),
                *_quoted_letters(payment),
                _timeline(payment),
            ],
        )


def _claim(dispute: Dispute, charge: routes.Charge, attempt: Attempt | None) -> Section:
    payment = dispute.payment
    how = ""
    if attempt:
        how = _("By the customer, on the payment page") if attempt.is_page else _("Charged to the saved card")
    return _facts(
        _("The disputed payment"),
        [
            (_("payment date"), show_date(payment.received_on)),
            (_("amount"), show_money(charge.amount, payment.currency)),
            (_("invoice"), payment.invoice and f"{payment.invoice.number}: {payment.invoice.title}"),
            (_("how it was paid"), how),
            (_("card"), attempt and attempt.card),
            (_("gateway"), charge.gateway),
            (_("order at the gateway"), payment.source == Payment.Source.CARD and payment.reference),
            (_("id at the gateway"), registry.shown_id(charge.gateway, charge.external_id)),
            (_("case number"), dispute.reference or dispute.external_id),
            (_("amount disputed"), show_money(dispute.amount, payment.currency)),
            (_("reason"), dispute.reason),
        ],
    )


def _customer(payment: Payment) -> Section:
    customer = payment.customer
    return _facts(
        _("customer"),
        [
            (_("name"), customer.name),
            (_("email"), customer.email),
            (_("id in the product"), customer.external_id),
            (_("INN"), customer.inn),
            (_("address"), customer.address),
            (_("contract"), customer.contract),
        ],
    )


def _consents(payment: Payment, attempt: Attempt | None) -> list[Section]:
    """The consent that the payment was taken under or, if it needed none, the latest one given before it."""
    title = _("Consent to automatic charges")
    saved = Card.objects.filter(customer=payment.customer_id, consent__isnull=False).order_by("pk")
    if attempt and attempt.consent:
        consent, card = attempt.consent, saved.filter(consent=attempt.consent).last()
    else:
        imported = Q(consent__source=Consent.Source.IMPORT, consent__given_at__lte=payment.booked_at)
        card = (attempt and attempt.card) or saved.filter(
            Q(saved_at__lte=payment.booked_at) | imported
        ).last()
        if not (card and (agreed := _agreed_before(payment, card))):
            return [Section(title, text=_("None is on record."))]
        consent = agreed
    facts = [
        (_("given at"), _time(consent.given_at)),
        (_("source"), consent.get_source_display()),
        (_("wording"), consent.wording),
        (_("amount"), consent.amount and show_money(consent.amount, payment.currency)),
        (_("interval"), consent.interval),
        (_("IP address"), consent.ip_address),
        (_("card"), card),
        (_("card removed or replaced"), card and card.removed_at and _time(card.removed_at)),
    ]
    return [_facts(title, facts)]


def _agreed_before(payment: Payment, card: Card) -> Consent | None:
    """A card keeps only its latest consent. Ids tell which came first: one that was widened keeps its old date."""
    if card.consent and card.consent.id < payment.id:
        return card.consent
    pages = Attempt.objects.filter(customer=payment.customer_id, consent__isnull=False)
    abandoned = pages.exclude(state=Attempt.State.SUCCEEDED).values("consent")
    earlier = Consent.objects.filter(customer=payment.customer_id, pk__lt=payment.id)
    return earlier.exclude(pk__in=abandoned).order_by("pk").last()


def _usage(payment: Payment) -> Section:
    notes, remark = _around(ActivityNote.objects.all(), "at", payment)
    rows = [[_time(note.at), note.text, note.ip_address] for note in notes]
    return _table(_("Use of the service"), [_("time"), _("what happened"), _("IP address")], rows, remark)


def _invoices(payment: Payment) -> Section:
    invoices, remark = _around(Invoice.objects.all(), "issued_at", payment)
    rows = [
        [i.number, f"{i.issue_date}", i.title, show_money(i.total, i.currency), i.get_status_display()]
        for i in invoices
    ]
    return _table(
        _("invoices"), [_("number"), _("issue date"), _("for"), _("total"), _("status")], rows, remark
    )


def _payments(disputed: Payment) -> Section:
    payments, remark = _around(Payment.objects.select_related("invoice"), "booked_at", disputed)
    rows = [
        [
            f"{payment.received_on}",
            show_money(payment.amount, payment.currency),
            payment.way,
            payment.invoice.number if payment.invoice else "",
            _("The disputed payment") if payment == disputed else "",
        ]
        for payment in payments
    ]
    columns = [_("payment date"), _("amount"), _("source"), _("invoice"), _("note")]
    return _table(_("payments"), columns, rows, remark)


def _outflows(payment: Payment) -> list[Section]:
    outflows, remark = _around(Outflow.objects.select_related("payment"), "at", payment)
    rows = [
        [
            _time(o.at),
            o.get_kind_display(),
            show_money(o.amount, payment.currency),
            f"{o.payment.received_on}",
        ]
        for o in outflows
    ]
    columns = [_("time"), _("kind"), _("amount"), _("payment date")]
    return [_table(_("refunds and reversals"), columns, rows, remark)] if rows else []


def _letters(payment: Payment) -> Section:
    letters, remark = _around(_sent(), "sent_at", payment)
    rows = [[_time(letter.sent_at), letter.recipients, letter.subject] for letter in letters]
    return _table(_("Letters to the customer"), [_("sent at"), _("recipients"), _("subject")], rows, remark)


def _quoted_letters(payment: Payment) -> list[Section]:
    """The receipt and the last letters before it, word for word but for links, which let anyone act as the customer."""
    leading_up = Q(about=payment.id) | Q(sent_at__lt=payment.booked_at)
    latest = _sent().filter(leading_up, customer=payment.customer_id).order_by("-sent_at", "-pk")
    return [
        Section(
            _("Letter of %(time)s") % {"time": _time(letter.sent_at)},
            rows=[
                [capfirst(_("subject")), letter.subject],
                [capfirst(_("text")), re.sub(r"https?://\S+", _("[link]"), letter.text).strip()],
            ],
        )
        for letter in reversed(latest[:MOST_QUOTED_LETTERS])
    ]


def _timeline(payment: Payment) -> Section:
    entries, remark = _around(TimelineEntry.objects.all(), "at", payment)
    rows = [[_time(entry.at), entry.text(payment.currency)] for entry in entries]
    return _table(_("History of the account"), [_("time"), _("what happened")], rows, remark)


def _sent() -> QuerySet[Message]:
    return Message.mailed().defer("html")


def _around(rows: QuerySet[M], field: str, payment: Payment) -> tuple[list[M], str]:
    """The customer's rows on both sides of the payment, oldest first, and a remark if some were left out."""
    rows = rows.filter(customer=payment.customer_id)
    later = Q(**{f"{field}__gte": payment.booked_at})
    before = list(rows.exclude(later).order_by(f"-{field}", "-pk")[:MOST_ROWS])
    after = list(rows.filter(later).order_by(field, "pk")[: MOST_ROWS - min(len(before), MOST_ROWS // 2)])
    shown = [*reversed(before[: MOST_ROWS - len(after)]), *after]
    counts = {"shown": len(shown), "total": rows.count()}
    remark = _("Shown: the %(shown)d of %(total)d that are nearest to the payment.") % counts
    return shown, remark if counts["total"] > len(shown) else ""


def _table(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]], remark: str) -> Section:
    if not rows:
        return Section(capfirst(title), text=_("None is on record."))
    return Section(capfirst(title), [capfirst(name) for name in columns], rows, remark)


def _facts(title: str, facts: Sequence[tuple[str, Any]]) -> Section:
    return Section(capfirst(title), rows=[[capfirst(label), str(value)] for label, value in facts if value])


def _time(moment: datetime | None) -> str:
    return f"{clock.local(moment):%Y-%m-%d %H:%M}" if moment else ""
