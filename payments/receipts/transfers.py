"""Receipts for individuals' bank transfers, at a till that takes money from outside its gateway."""

from datetime import datetime
from functools import partial
from uuid import UUID

from django.db.models import Q

from core import aftermath
from customers.batch import Account, Batch
from customers.models import Customer
from invoices import ledger, one_off
from invoices.models import Invoice
from payments.bank.matching.flags import Flag
from payments.gateways.base import ReceiptLine
from payments.gateways.receipts import Till
from payments.models import Payment, Receipt
from payments.models.bank import BankTransfer, Booking
from payments.receipts import lines, offsets, queueing


def note_link(account: Account, transfer: BankTransfer) -> None:
    """A statement bears out a confirmation, whose receipt staff must not issue again."""
    if transfer.needs_receipt:
        aftermath.after_commit(partial(_take_off_staffs_list, {transfer.id}, account.now))


def note_new(account: Account) -> None:
    """An individual's transfer needs a receipt like any payment of theirs."""
    by_transfer = (Payment.Source.MANUAL, Payment.Source.BANK)
    if not any(
        payment._state.adding and payment.source in by_transfer for payment in account.loaded(Payment)
    ):
        return
    tills = account.batch.shared(queueing.load_tills)
    name = next(
        (name for name, till in tills.items() if till.takes_outside_money and till.settings.transfers), None
    )
    if name is None or account.customer.currency != "RUB":
        return
    from_individuals = account.batch.once(_booked_from_individuals)
    for payment in account.loaded(Payment):
        if payment.source == Payment.Source.MANUAL:
            is_individuals = account.customer.kind == Customer.Kind.PERSON
        else:
            is_individuals = payment.source == Payment.Source.BANK and payment.id in from_individuals
        is_new = payment._state.adding and not account.having(Receipt, "payment_id", payment.id)
        if is_individuals and is_new and not payment.returned:
            sold = _lines_of_transfer(account, payment, tills[name])
            queueing.queue(
                account, queueing.add_first(account, payment, sold, name, payment.id), payment.received_on
            )


def _booked_from_individuals(batch: Batch) -> set[UUID]:
    """The payments that this batch books from their transfers, unless staff have issued the receipt themselves."""
    if not (bookings := batch.collector.added(Booking)):
        return set()
    transfers = BankTransfer.objects.filter(
        pk__in={booking.transfer_id for booking in bookings}, flags__contains=[Flag.INDIVIDUAL]
    )
    ours = Q(receipt_issued_at=None) | Q(bookings__payment__receipts__isnull=False)
    ids = set(transfers.filter(ours).values_list("pk", flat=True))
    if ids:
        aftermath.after_commit(partial(_take_off_staffs_list, ids, batch.now))
    return {booking.payment_id for booking in bookings if booking.transfer_id in ids}


def _take_off_staffs_list(transfer_ids: set[UUID], now: datetime) -> None:
    lacking = Booking.objects.filter(transfer__in=transfer_ids, undone_at=None, payment__receipts=None)
    covered = BankTransfer.objects.filter(pk__in=transfer_ids, receipt_issued_at=None)
    covered.exclude(pk__in=lacking.values("transfer")).update(receipt_issued_at=now)


def _lines_of_transfer(account: Account, payment: Payment, till: Till) -> list[ReceiptLine]:
    # Part of the price of what has not begun, and may yet lapse, is an advance.
    placements = [
        (invoice, held)
        for invoice, held in offsets.placements_of(account, payment.id)
        if invoice.is_debt or not invoice.is_open
    ]
    sold = [line for invoice, held in placements for line in lines.for_invoice(account, invoice, held, till)]
    if advance := payment.amount - sum(held for _invoice, held in placements):
        meant_for = (
            ledger.lines_of(account, account.get(Invoice, payment.invoice_id)) if payment.invoice_id else []
        )
        rates = [line.vat_rate for line in meant_for] or [line.vat_rate for line in sold]
        vat_rate = rates[0] if rates else one_off.vat_on_advance(account)
        sold.append(lines.for_advance(account, advance, vat_rate))
    return list(lines.fitted(sold))
