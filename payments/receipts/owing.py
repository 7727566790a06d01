"""Which receipts a payment calls for: one as it comes, an offset as its advance is used, one for what goes back.

A payment's first receipt keeps its `standing`: for what, and in which mode, the tax service believes that we hold
this money now. An offset is the difference between that and what the money has bought. So money that leaves a
voided invoice for another is never receipted twice, and repeating anything here is harmless.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import partial
from uuid import UUID

from django.db.models import Q
from django.utils import translation
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core import aftermath, clock
from core.nudges import Queue, nudge
from core.phrases import phrase
from core.workdays import DAY
from customers import staff_tasks
from customers.batch import Account, Batch
from customers.models import Customer, StaffTask
from invoices import ledger
from invoices.models import Invoice, InvoiceLine, Receivable
from payments import registry
from payments.bank.matching.flags import Flag
from payments.gateways.base import Mode, ReceiptLine
from payments.gateways.receipts import Till
from payments.gateways.records import ReceiptResult
from payments.models import Allocation, Attempt, GatewayState, Outflow, Payment, Receipt, Refund
from payments.models.bank import BankTransfer, Booking
from payments.models.receipts import FIRST_KINDS
from payments.receipts import lines, outcomes
from subscriptions import catalogue, states
from subscriptions.models import Period

Kind, State = Receipt.Kind, Receipt.State
# Billing catches up this soon after a backup is restored. Until then it may be doing things for the second time.
CATCHING_UP = timedelta(days=3)
RESTORE_TASK = "restore.unchecked"
# A renewal is invoiced, and so can be paid, up to about this long ahead.
RENEWAL_LEAD = timedelta(days=10)

UNWATCHED = phrase(
    "receipt.unwatched",
    _(
        "Payments were booked from the list of “%(gateway)s” with no order here, so their receipts are not kept. "
        "Find them in the till's cabinet: an advance or a prepayment among them needs its offset issued by hand."
    ),
)
OFFSET_STANDS = phrase(
    "receipt.offset_stands",
    _(
        "%(amount)s was refunded in full after an offset. The till undoes only the first receipt, "
        "so ask your accountant to correct the offset."
    ),
)


def load_tills() -> dict[str, Till]:
    return {name: till for name in registry.names() if (till := registry.gateway(name).till)}


def till_for(account: Account, gateway: str) -> Till | None:
    return account.batch.shared(load_tills).get(gateway) if account.customer.currency == "RUB" else None


def note_charge(
    account: Account, payment: Payment, attempt: Attempt, known: ReceiptResult | None = None
) -> None:
    """A gateway has taken money. If the order carried a receipt, that is now watched."""
    if attempt.has_receipt:
        sent = attempt.order.lines
        receipt = _add_first(
            account, payment, lines.spread(payment.amount, sent), attempt.gateway, UUID(attempt.key)
        )
        receipt.email = attempt.request["email"]
        _watch(account, receipt, known)


def note_unknown_order(account: Account, gateway: str) -> None:
    """Nothing here says whether its receipt was an advance, and a guess could sell the same money twice."""
    if till_for(account, gateway):
        staff_tasks.raise_general_task(account.batch, UNWATCHED, gateway, gateway=gateway)


def note_link(account: Account, transfer: BankTransfer) -> None:
    """A statement bears out a confirmation, whose receipt staff must not issue again."""
    if transfer.needs_receipt:
        aftermath.after_commit(partial(_take_off_staffs_list, {transfer.id}, account.now))


def for_refund(
    account: Account, payment: Payment, amount: int, shares: Sequence[tuple[Invoice, int]]
) -> list[ReceiptLine]:
    """The lines that a refund undoes, given how much of it comes off each invoice. Empty if no receipt is kept."""
    if not (first := _first_of(account, payment)):
        return []
    account.find(Allocation, payment_id=payment.id)
    held, sold = Counter[str](), Counter[str]()
    for invoice, part in _placements(account, payment.id):
        held[str(invoice.receivable_id)] += part
    for line in first.standing_lines:
        sold[line.receivable_id] += line.amount
    # Days that were credited have left their invoice already, so no share names them.
    credited = {own for own in held if sold[own] > held[own]}
    parts = [(str(invoice.receivable_id), share) for invoice, share in shares]
    undone, left = [], first.standing_lines
    for own, share in [*parts, (None, amount - sum(share for _own, share in parts))]:
        taken, left = lines.take(left, share, partial(_sooner_refunded, own, set(held), credited))
        undone += taken
    return undone


def note_refund(
    account: Account, payment: Payment, refund: Refund, amount: int, shares: Sequence[tuple[Invoice, int]]
) -> None:
    """Call it before the money comes off its invoices."""
    if not (first := _first_of(account, payment)):
        return
    undone = [ReceiptLine(**line) for line in refund.receipt.get("lines", ())]
    if sum(line.amount for line in undone) != amount or not all(line.mode for line in undone):
        undone = for_refund(account, payment, amount, shares)
    _strike(first, undone)
    till = till_for(account, first.gateway)
    if (
        till
        and till.mirrors_full_refunds
        and amount == payment.amount
        and refund.method != Refund.Method.TRANSFER
    ):
        undone = [ReceiptLine(**line) for line in first.lines]
        _leave_offsets(account, first)
    receipt = _add(account, first, Kind.REFUND, undone)
    receipt.refund_id = refund.id
    if refund.method == Refund.Method.TRANSFER:
        _queue(account, receipt, account.today)
    else:
        _watch(account, receipt)


def note_loss(account: Account, payment: Payment, amount: int, kind: str) -> None:
    """Money was taken back. One that never came needs its receipt undone; a lost dispute is the accountant's."""
    if not (first := _first_of(account, payment)):
        return
    undone = for_refund(account, payment, amount, ())
    _strike(first, undone)
    if kind != Outflow.Kind.REVERSAL:
        return
    never_left = first.state in (State.QUEUED, State.FAILED) or (first.is_attached and first.is_unfinished)
    if never_left and amount == payment.amount:
        for receipt in account.having(Receipt, "payment_id", payment.id):
            outcomes.finish(account, receipt, State.CANCELLED)
    else:
        _queue(account, _add(account, first, Kind.REFUND, undone), account.today)


def follow(account: Account) -> None:
    """How a transaction ends, once the money is where it belongs."""
    _note_transfers(account)
    for first in account.rows(Receipt):
        if first.open_advance:
            account.batch.once(_load_spending)
            _offset(account, first)


def doubt_queued(now: datetime) -> None:
    """After a restore: they may have been sent since the backup, with keys that the till has forgotten."""
    Receipt.objects.filter(state=State.QUEUED).update(**_doubted(now))


def _leave_offsets(account: Account, first: Receipt) -> None:
    """The advance that they close is undone. One that has not left never should; the others need a person."""
    for receipt in account.having(Receipt, "payment_id", first.payment_id):
        if receipt.kind == Kind.OFFSET and receipt.state in (State.QUEUED, State.FAILED):
            outcomes.finish(account, receipt, State.CANCELLED)
        elif receipt.kind == Kind.OFFSET:
            staff_tasks.raise_task(account, OFFSET_STANDS, first.payment_id, amount=first.amount)


def _offset(account: Account, first: Receipt) -> None:
    first.offset_at = None
    if any(refund.is_unresolved and refund.payment_id == first.payment_id for refund in account.rows(Refund)):
        # It has named the lines that it undoes.
        return
    settled, prepaid = Counter[str](), set()
    for line in first.standing_lines:
        settled[line.receivable_id] += line.amount if line.mode == Mode.FULL_PAYMENT else 0
        prepaid |= {line.receivable_id} if line.mode == Mode.FULL_PREPAYMENT else set()
    till = till_for(account, first.gateway)
    placements = _placements(account, first.payment_id)
    used, due, ends = 0, [], []
    for invoice, held in placements:
        own = str(invoice.receivable_id)
        waits = own in prepaid or lines.sells_prepaid(till)
        day = lines.served_on(account, invoice) if waits else _first_payable_on(invoice)
        if invoice.is_open or (waits and day > account.today):
            used += min(held, settled[own])
            ends += [] if invoice.is_open else [day]
        else:
            used += held
            due.append((invoice, held - settled[own], day))
    in_use = {str(invoice.receivable_id) for invoice, _held in placements}
    room = min(first.open_advance, used - sum(settled.values()))
    for invoice, unsettled, day in reversed(due):
        if (amount := min(unsettled, room)) > 0:
            _queue(account, _add_offset(account, first, invoice, amount, in_use), day)
            room -= amount
    if ends and first.open_advance:
        first.offset_at = datetime.combine(min(ends), time(), account.now.tzinfo)


def _first_payable_on(invoice: Invoice) -> date:
    """An invoice that was lost with a backup is issued again under a later date."""
    if invoice.period_start and invoice.receivable.reason == Receivable.Reason.RENEWAL:
        return min(invoice.issue_date, invoice.period_start - RENEWAL_LEAD)
    return min(invoice.issue_date, invoice.period_end or invoice.issue_date)


def _add_offset(account: Account, first: Receipt, invoice: Invoice, amount: int, in_use: set[str]) -> Receipt:
    own, standing = str(invoice.receivable_id), first.standing_lines
    advanced = [line for line in standing if line.mode != Mode.FULL_PAYMENT]
    taken, left = lines.take(advanced, amount, partial(_sooner_freed, own, in_use))
    # A prepayment is closed under the names that it was sold by.
    bought = (
        taken
        if all(line.receivable_id == own for line in taken)
        else lines.for_invoice(account, invoice, amount)
    )
    final = [replace(line, mode=Mode.FULL_PAYMENT) for line in bought]
    first.stand_at([*(line for line in standing if line.mode == Mode.FULL_PAYMENT), *final, *left])
    return _add(account, first, Kind.OFFSET, final)


def _sooner_freed(own: str | None, in_use: set[str], line: ReceiptLine) -> tuple[bool, ...]:
    """Lines for this very debt, then those for nothing that the money still pays; advances before sales."""
    return line.receivable_id != own, line.receivable_id in in_use, line.mode == Mode.FULL_PAYMENT


def _sooner_refunded(
    own: str | None, in_use: set[str], credited: set[str], line: ReceiptLine
) -> tuple[bool, ...]:
    """Likewise, but of the debts that the money still pays, those that have given some back go first."""
    is_other, is_used, is_sale = _sooner_freed(own, in_use, line)
    return is_other, is_used, is_used and line.receivable_id not in credited, is_sale


def _strike(first: Receipt, undone: Sequence[ReceiptLine]) -> None:
    left = first.standing_lines
    for line in undone:
        left = lines.take(left, line.amount, partial(_unlike, line))[1]
    first.stand_at(left)


def _unlike(one: ReceiptLine, other: ReceiptLine) -> tuple[bool, ...]:
    return one.mode != other.mode, replace(one, amount=other.amount) != other


def _note_transfers(account: Account) -> None:
    """An individual's transfer needs a receipt like any payment of theirs."""
    by_transfer = (Payment.Source.MANUAL, Payment.Source.BANK)
    if not any(
        payment._state.adding and payment.source in by_transfer for payment in account.loaded(Payment)
    ):
        return
    tills = account.batch.shared(load_tills)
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
            _queue(account, _add_first(account, payment, sold, name, payment.id), payment.received_on)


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
    placements = _placements(account, payment.id)
    sold = [line for invoice, held in placements for line in lines.for_invoice(account, invoice, held, till)]
    if payment.unspent:
        meant_for = (
            ledger.lines_of(account, account.get(Invoice, payment.invoice_id)) if payment.invoice_id else []
        )
        rates = [line.vat_rate for line in meant_for] or [line.vat_rate for line in sold]
        vat_rate = rates[0] if rates else _usual_vat(account)
        with translation.override(account.customer.language):
            sold.append(
                ReceiptLine(gettext("Top-up of the balance"), payment.unspent, vat_rate, Mode.ADVANCE)
            )
    return list(lines.fitted(sold))


def _usual_vat(account: Account) -> str:
    held = states.live_subscriptions(account)
    return catalogue.plan(account, held[0].plan_id).vat_on(account.today) if held else "none"


def _load_spending(batch: Batch) -> None:
    """All that offsets read, for the whole batch."""
    ids = [
        one.payment_id
        for account in batch.accounts.values()
        for one in account.rows(Receipt)
        if one.open_advance
    ]
    batch.load_usual(Allocation, Q(), ("payment_id", ids))
    paid = {move.invoice_id for account in batch.accounts.values() for move in account.loaded(Allocation)}
    batch.load_ids(Invoice, paid)
    batch.load_usual(InvoiceLine, Q(), ("invoice_id", paid))
    invoices = (invoice for account in batch.accounts.values() for invoice in account.loaded(Invoice))
    batch.load_ids(Period, [invoice.receivable.period_id for invoice in invoices])


def _placements(account: Account, payment_id: UUID) -> list[tuple[Invoice, int]]:
    """Of the allocations that are loaded; the earliest first."""
    held = Counter[UUID]()
    for allocation in account.having(Allocation, "payment_id", payment_id):
        held[allocation.invoice_id] += allocation.amount
    return [(account.get(Invoice, pk), amount) for pk, amount in held.items() if amount]


def _first_of(account: Account, payment: Payment) -> Receipt | None:
    return next(
        (one for one in account.find(Receipt, payment_id=payment.id) if one.kind in FIRST_KINDS), None
    )


def _add_first(
    account: Account, payment: Payment, sold: Sequence[ReceiptLine], gateway: str, order_key: UUID
) -> Receipt:
    kind = Kind.ADVANCE if all(line.mode == Mode.ADVANCE for line in sold) else Kind.SALE
    first = _new(account, kind, sold, payment_id=payment.id, gateway=gateway, order_key=order_key)
    first.stand_at(sold)
    return first


def _add(account: Account, first: Receipt, kind: str, items: Sequence[ReceiptLine]) -> Receipt:
    shared = {"payment_id": first.payment_id, "gateway": first.gateway, "order_key": first.order_key}
    return _new(account, kind, lines.fitted(items), **shared)


def _new(account: Account, kind: str, items: Sequence[ReceiptLine], **owner: object) -> Receipt:
    receipt = Receipt(
        kind=kind,
        state=State.QUEUED,
        amount=sum(line.amount for line in items),
        email=account.customer.email,
        lines=[vars(line) for line in items],
        is_attached=False,
        created_at=account.now,
        asked_at=account.now,
        **owner,
    )
    return account.add(receipt)


def _watch(account: Account, receipt: Receipt, known: ReceiptResult | None = None) -> None:
    receipt.state, receipt.is_attached = State.PENDING, True
    receipt.first_sent_at = receipt.last_sent_at = account.now
    till = till_for(account, receipt.gateway)
    receipt.due_at = account.now + (till.delay if till else Till.delay)
    if known:
        outcomes.record(account, receipt, known)
    elif receipt.due_at == account.now:
        nudge(Queue.GATEWAYS)


def _queue(account: Account, receipt: Receipt, due_since: date) -> None:
    receipt.due_at = account.now
    nudge(Queue.GATEWAYS)
    if receipt.kind == Kind.OFFSET and _may_be_a_repeat(account, receipt.gateway, due_since):
        vars(receipt).update(_doubted(account.now))
    restored_at = account.batch.shared(_last_restore)
    if not restored_at or due_since > restored_at.date() + DAY:
        return
    # Money from before the restore may be entered again, or spent again, however long that takes staff.
    is_old_money = account.get(Payment, receipt.payment_id).received_on <= clock.day_of(restored_at)
    if is_old_money or account.now - restored_at < CATCHING_UP:
        vars(receipt).update(_doubted(restored_at))


def _may_be_a_repeat(account: Account, gateway: str, due_since: date) -> bool:
    """A night's offsets can be rolled back with no payment lost to show it. See `core.silence`."""
    till = till_for(account, gateway)
    if not (till and till.lists_receipts and (state := account.batch.shared(_gateway_states).get(gateway))):
        return False
    back_at = account.now if state.unasked_since else state.back_at
    return back_at is not None and account.now - back_at < DAY and due_since <= clock.day_of(back_at)


def _gateway_states() -> dict[str, GatewayState]:
    return GatewayState.objects.in_bulk()


def _last_restore() -> datetime | None:
    tasks = StaffTask.objects.filter(kind=RESTORE_TASK, customer=None)
    return tasks.order_by("-opened_at").values_list("opened_at", flat=True).first()


def _doubted(now: datetime) -> dict[str, object]:
    long_ago = now - CATCHING_UP
    return {"state": State.IN_DOUBT, "first_sent_at": long_ago, "last_sent_at": long_ago, "due_at": now}
