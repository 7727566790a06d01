"""Imports history: all of it or nothing, a batch of customers at a time, in the caller's transaction."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from backfills import numbering
from backfills.command import Faults
from backfills.history import charges, entries, periods
from backfills.history.files import INVOICES, PAYMENTS, Findings, HistoryFiles, InvoiceRow, PaymentRow
from backfills.progress import Track
from backfills.subscriber_import.subscribers import ACTOR, BATCH_SIZE
from backfills.subscriber_import.values import Spelling
from backfills.tables.cells import quote
from core import money
from core.chunks import chunked
from core.nudges import Queue, nudge
from core.phrases import phrase
from core.refusals import Refusal
from customers import locking, seller, staff_tasks
from customers.batch import Account
from customers.models import Customer
from dunning import brakes
from invoices.models import Invoice
from payments import settlement
from payments.bank.matching.numbers import split_number
from payments.models import Payment
from subscriptions import catalogue

IMPORTED = phrase("import.history", _("History imported. Invoices: %(invoices)s, payments: %(payments)s."))


@dataclass
class _Rows:
    """One customer's."""

    invoices: list[InvoiceRow] = field(default_factory=list)
    payments: defaultdict[str, list[PaymentRow]] = field(default_factory=lambda: defaultdict(list))


@dataclass
class _Tally:
    findings: Findings
    counts: Counter[str] = field(default_factory=Counter)
    # By currency and then by what it is the sum of.
    sums: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))


def import_history(
    invoices: bytes | None, payments: bytes | None, *, spelling: Spelling, now: datetime, track: Track
) -> list[str]:
    """Returns the lines of its report, or raises `Faults`. A second import waits for this one."""
    next_number, files = numbering.hold_floor(), HistoryFiles(now.date(), spelling, track)
    if invoices is not None:
        files.read_invoices(invoices, next_number=next_number)
    # With no table of invoices to look in, every payment would be reported as a stranger's.
    if payments is not None and (invoices is None or files.owners):
        files.read_payments(payments)
    files.findings.errors += [(PAYMENTS, row.row, why) for row, why in charges.clashes(files.payments)]
    tally, by_customer = _Tally(files.findings), _by_customer(files)
    # All at once and in id order, like every other writer: batch by batch could deadlock.
    locked = Customer.objects.filter(pk__in=list(by_customer)).order_by("pk").select_for_update(no_key=True)
    ids = list(locked.values_list("pk", flat=True))
    for group in track(list(chunked(ids, BATCH_SIZE)), "Importing"):
        with locking.locked_batch(group, now=now, actor=ACTOR, wake=False) as batch:
            batch.load(Invoice, Q(serial=None))
            batch.load(Payment, Q(invoice__isnull=False, invoice__serial=None))
            for customer_id, account in batch.accounts.items():
                _apply(account, by_customer[customer_id], tally)
            if tally.counts["waiting"] and group[-1] == ids[-1]:
                staff_tasks.raise_general_task(batch, brakes.IMPORTED, "", blocking=True)
    if files.findings.errors:
        raise Faults(_by_row(files.findings.errors))
    nudge(Queue.CUSTOMERS)
    return [*_by_row(files.findings.warnings), *_report(tally)]


def _by_customer(files: HistoryFiles) -> dict[UUID, _Rows]:
    taken = Invoice.objects.filter(number__in=[row.number for row in files.invoices])
    holders = {
        number: (owner, serial) for number, owner, serial in taken.values_list("number", "customer", "serial")
    }
    grouped = defaultdict[UUID, _Rows](_Rows)
    # In the order of their days, so that each period can follow on from the one before.
    for row in sorted(files.invoices, key=lambda row: (row.period_start or row.issue_date, row.issue_date)):
        if holders.get(row.number, (row.customer.id, None)) == (row.customer.id, None):
            grouped[row.customer.id].invoices.append(row)
        else:
            clash = (
                f"number {quote(row.number)} belongs to another invoice here. Add a series or the year to it."
            )
            files.findings.errors.append((INVOICES, row.row, clash))
    for payment in sorted(files.payments, key=lambda row: row.date):
        grouped[payment.customer.id].payments[payment.invoice].append(payment)
    return grouped


def _apply(account: Account, rows: _Rows, tally: _Tally) -> None:
    stored = {invoice.number: invoice for invoice in account.rows(Invoice) if invoice.serial is None}
    spellings = {(split_number(one.number), one.issue_date, one.total): one for one in stored.values()}
    held = defaultdict(list)
    for payment in account.rows(Payment):
        held[payment.invoice_id].append(payment)
    new_invoices, new_payments = 0, []
    for row in rows.invoices:
        payment_rows = rows.payments.pop(row.number, [])
        try:
            if invoice := stored.get(row.number):
                _check_same(invoice, row, tally)
            elif twin := spellings.get((split_number(row.number), row.issue_date, row.total)):
                raise Refusal(f"It was imported as {quote(twin.number)}: write the number as it is known.")
            else:
                invoice = _new_invoice(account, row, payment_rows, tally)
                new_invoices += 1
        except Refusal as refusal:
            tally.findings.errors.append((INVOICES, row.row, str(refusal)))
            continue
        booked = _pay(account, invoice, payment_rows, held[invoice.id], tally)
        try:
            if rest := entries.add_rest(account, invoice, row, [*held[invoice.id], *booked]):
                booked.append(rest)
        except Refusal as refusal:
            tally.findings.errors.append((INVOICES, row.row, str(refusal)))
        if row.number not in stored:
            entries.finish_invoice(account, invoice, booked)
            _count(invoice, tally)
        new_payments += booked
    for number, payment_rows in rows.payments.items():
        if invoice := stored.get(number):
            new_payments += _pay(account, invoice, payment_rows, held[invoice.id], tally)
    tally.counts["payments"] += len(new_payments)
    if new_invoices or new_payments:
        tally.sums[account.customer.currency]["received"] += sum(payment.amount for payment in new_payments)
        account.record(IMPORTED, invoices=new_invoices, payments=len(new_payments))
        settlement.balance(account, max((payment.received_on for payment in new_payments), default=None))
        account.customer.next_action_at = account.now


def _new_invoice(account: Account, row: InvoiceRow, payments: list[PaymentRow], tally: _Tally) -> Invoice:
    paid = max(row.paid or 0, sum(payment.amount for payment in payments))
    is_open = row.status not in ("paid", "void") and paid < row.total
    if row.status == "partly_paid" and not paid:
        raise Refusal("It is partly paid, but neither the column paid nor any payment says how much.")
    span, subscription = periods.place(account, row, is_open=is_open)
    invoice = entries.add_invoice(account, row, span, subscription)
    # It keeps the seller's details for good, and one that is unpaid must be payable.
    seller.require(account.batch, by_transfer=is_open and invoice.by_transfer)
    if (
        not subscription
        and row.status != "void"
        and (similar := periods.lookalike(account, row, is_open=is_open))
    ):
        code = catalogue.plan(account, similar.plan_id).code
        doubt = (
            f"Taken as a one-off. The plan {code} is billed here as well, from {similar.paid_until}: "
            "if this invoice is for it, fill in plan and period_start."
        )
        tally.findings.warnings.append((INVOICES, row.row, doubt))
    return invoice


def _check_same(invoice: Invoice, row: InvoiceRow, tally: _Tally) -> None:
    if (invoice.issue_date, invoice.total) != (row.issue_date, row.total):
        raise Refusal(
            f"number {quote(row.number)} was imported for {money.to_text(invoice.total)}, dated {invoice.issue_date}, "
            "and an invoice never changes. If this is another one, add a series or the year to its number."
        )
    tally.counts["known"] += 1
    if row.status == "void" and invoice.status != Invoice.Status.VOID:
        tally.findings.warnings.append((INVOICES, row.row, "It is not void here. Void it in the admin."))
    elif row.status in ("open", "partly_paid") and invoice.status == Invoice.Status.VOID:
        tally.findings.warnings.append((INVOICES, row.row, "It is void here, and stays so."))


def _pay(
    account: Account, invoice: Invoice, rows: list[PaymentRow], held: list[Payment], tally: _Tally
) -> list[Payment]:
    charged_here = {payment.external_id for payment in held if payment.source == Payment.Source.CARD}
    # An id settles what a date only suggests.
    named = charged_here & {row.gateway_payment_id for row in rows} - {""}
    others = [row for row in rows if row.gateway_payment_id not in named]
    try:
        new = entries.not_yet_booked(invoice, others, [one for one in held if one.external_id not in named])
    except Refusal as refusal:
        tally.findings.errors.append((PAYMENTS, rows[0].row, str(refusal)))
        return []
    tally.counts["known payments"] += len(rows) - len(new)
    booked = []
    for row in new:
        try:
            booked.append(entries.add_payment(account, invoice, row))
        except Refusal as refusal:
            tally.findings.errors.append((PAYMENTS, row.row, str(refusal)))
    for row in rows:
        try:
            if row.gateway_payment_id and not charges.note(account, invoice, row, [*held, *booked]):
                unused = "gateway_payment_id is not kept: this money was booked before, in another form."
                tally.findings.warnings.append((PAYMENTS, row.row, unused))
        except Refusal as refusal:
            tally.findings.errors.append((PAYMENTS, row.row, str(refusal)))
    return booked


def _count(invoice: Invoice, tally: _Tally) -> None:
    tally.counts[invoice.status] += 1
    tally.counts["waiting"] += invoice.receivable.awaiting_release
    tally.sums[invoice.currency].update(invoiced=invoice.payable, unpaid=invoice.balance)


def _by_row(findings: list[tuple[str, int, str]]) -> list[str]:
    ordered = sorted(findings, key=lambda finding: finding[:2])
    return [
        f"{file}, row {row}: {message}" if row else f"{file}: {message}" for file, row, message in ordered
    ]


def _report(tally: _Tally) -> Iterator[str]:
    counts = tally.counts
    yield f"Invoices: {counts['paid']} paid, {counts['open']} unpaid, {counts['void']} void, {counts['known']} known."
    yield f"Payments: {counts['payments']} new, {counts['known payments']} known."
    for currency, sums in sorted(tally.sums.items()):
        figures = (f"{name} {money.to_text(sums[name])}" for name in ("invoiced", "received", "unpaid"))
        yield f"New, in {currency}: {', '.join(figures)}."
    if counts["waiting"]:
        yield f"Not chased until you release them in the admin: {counts['waiting']}."
    elif counts["open"]:
        yield "The unpaid ones are chased from the next tick."
