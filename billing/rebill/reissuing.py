"""Stating a receivable on a new invoice, with today's details of both parties and the same due date."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby, islice

from django.utils import translation
from django.utils.translation import gettext

from core import money
from customers.batch import Account
from invoices import accruals, earnings, given_credit, issuing, ledger, receivables, voiding
from invoices.lines import Line
from invoices.models import Accrual, CreditNote, Invoice, InvoiceLine
from subscriptions.cycle import Span


def reissue(account: Account, invoice: Invoice, reason: str) -> Invoice:
    """Void it, and issue the same under a new number. The caller moves its money."""
    rows = accruals.of_invoice(account, invoice)
    new = _successor(account, invoice, _lines(account, invoice))
    new.carried_in, new.carried_out, invoice.carried_out = invoice.carried_in, invoice.carried_out, 0
    voiding.void(account, invoice, reason, is_reissued=True)
    # Voiding gave its left-over back to the customer, but the new one has it already.
    account.customer.carried -= invoice.carried_in
    given_credit.pass_on(account, invoice, new)
    repeated = {}
    for note in account.find(CreditNote, invoice_id=invoice.id) if invoice.credited else ():
        # An offer has no accruals yet, so only the note says that this part was never money.
        kind = note.kind if note.kind == CreditNote.Kind.GIVEN else CreditNote.Kind.CORRECTION
        repeated[note.id] = ledger.add_credit_note(account, new, note.amount, kind, reason, note.vat).id
    for row in rows:
        accruals.repeat(
            account,
            row,
            invoice_id=new.id,
            credit_note_id=repeated.get(row.credit_note_id) if row.credit_note_id else None,
            reason=Accrual.Reason.REISSUED if row.reason == Accrual.Reason.CHARGE else row.reason,
        )
    return new


def reissue_balance(account: Account, *invoices: Invoice) -> Invoice:
    """A new invoice for what is still to pay on these, of one receivable. The caller writes off what that leaves
    on them."""
    carried = [line for one in invoices for line in _pass_on_left_over(account, one)]
    printed, owed = zip(*(pair for one in invoices for pair in _balance_lines(account, one)), strict=True)
    new = _successor(account, invoices[-1], [*printed, *carried])
    new.carried_in = sum(line.amount for line in carried)
    accruals.accrue(
        account,
        chain.from_iterable(owed),
        subscription_id=new.receivable.subscription_id,
        invoice=new,
        reason=Accrual.Reason.REISSUED,
    )
    return new


def merge_reopened(account: Account) -> None:
    """Money was taken back from an invoice whose balance had been reissued. Only a receivable's latest invoice
    may be open, so a new one asks for all that is owed."""
    for _pk, group in groupby(ledger.open_invoices(account), key=lambda invoice: invoice.receivable_id):
        first, *others = invoices = list(group)
        if others or (first.receivable.round and not receivables.is_latest(account, first)):
            new = reissue_balance(account, *invoices)
            with translation.override(account.customer.language):
                reason = gettext("The balance is on a new invoice")
            for old in invoices:
                ledger.issue_credit_note(
                    account, old, amount=old.balance, why=Accrual.Reason.WRITE_OFF, reason=reason
                )
                ledger.mark_paid(account, old)
            new.receivable.settled_on = None


def _pass_on_left_over(account: Account, invoice: Invoice) -> list[Line]:
    """Kopecks carried onto it were earned elsewhere, so they are carried further, unless money has paid them.
    Something must stay on it, since only a write-off closes it."""
    amount = min(invoice.carried_in - invoice.carried_out - invoice.paid, invoice.balance - 1)
    if amount <= 0:
        return []
    invoice.carried_out += amount
    line = next(line for line in _lines(account, invoice) if line.kind == InvoiceLine.Kind.CARRIED)
    return [replace(line, amount=amount)]


def _balance_lines(account: Account, invoice: Invoice) -> Iterator[tuple[Line, list[Line]]]:
    """Each line scaled to the balance: as printed, and with the days that it was earned on, so that acts stand."""
    printed = [line for line in _lines(account, invoice) if line.kind != InvoiceLine.Kind.CARRIED]
    stated = accruals.of_invoice(account, invoice)
    is_usage = [line.kind == InvoiceLine.Kind.USAGE for line in printed]
    amounts = money.scale([line.amount for line in printed], invoice.balance)
    amounts = earnings.written_off(stated, "amount", amounts, is_usage)
    # Its VAT is what the write-off takes. An upgrade's lines can all but cancel out, and are no measure for that.
    vats: Sequence[int | None] = [None] * len(printed)
    if all(line.vat >= 0 for line in printed):
        taxes = money.scale([line.vat for line in printed], ledger.vat_in_next_note(invoice, invoice.balance))
        vats = earnings.written_off(stated, "vat", taxes, is_usage)
    charges = [row for row in stated if not row.credit_note_id]
    rows = (row for row in charges if row.period_id)
    usage_period_ids = iter(dict.fromkeys(row.usage_period_id for row in charges if row.usage_period_id))
    sold_on = next((row.span for row in charges if not (row.period_id or row.usage_period_id)), None)
    for line, amount, vat in zip(printed, amounts, vats, strict=True):
        scaled = replace(line, amount=amount, stated_vat=vat)
        if line.kind == InvoiceLine.Kind.USAGE:
            pk = next(usage_period_ids, None)
            used = tuple(
                (one.span, one.amount)
                for one in charges
                if pk and one.usage_period_id == pk and one.amount > 0
            )
            yield scaled, [replace(scaled, usage_period_id=pk, weights=used)]
        # An imported invoice has one line for its plan and add-ons.
        elif line.days and (own := list(islice(rows, 1 if len(printed) > 1 else None))):
            yield scaled, list(_by_charge(account, scaled, own))
        else:
            yield scaled, [replace(scaled, days=line.days or sold_on)]


def _by_charge(account: Account, line: Line, charges: Sequence[Accrual]) -> Iterator[Line]:
    weights = [abs(row.amount) or 1 for row in charges]
    shares = zip(charges, money.scale(weights, line.amount), money.scale(weights, line.vat), strict=True)
    for row, amount, vat in shares:
        rate = accruals.rate_of(account, row) if row.plan_id else None
        yield replace(line, amount=amount, stated_vat=vat, days=row.span, period_id=row.period_id, rate=rate)


def _lines(account: Account, invoice: Invoice) -> list[Line]:
    return [
        Line(
            line.kind,
            line.description,
            line.amount,
            line.vat_rate,
            line.quantity,
            Span(line.service_start, line.service_end) if line.service_start and line.service_end else None,
            stated_vat=line.vat,
        )
        for line in account.find(InvoiceLine, invoice_id=invoice.id)
    ]


def _successor(account: Account, old: Invoice, lines: list[Line]) -> Invoice:
    return issuing.issue(
        account,
        old.receivable,
        title=old.title,
        lines=lines,
        by_transfer=old.by_transfer,
        due_date=old.due_date,
    )
