"""Which receipts a payment calls for: one as it comes, an offset as its advance is used, one for what goes back.

A payment's first receipt keeps its `standing`: for what, and in which mode, the tax service believes that we hold
this money now. An offset is the difference between that and what the money has bought. So money that leaves a
voided invoice for another is never receipted twice, and repeating anything here is harmless.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from uuid import UUID

from django.utils.translation import gettext_lazy as _

from core.phrases import phrase
from customers import staff_tasks
from customers.batch import Account
from invoices.models import Invoice
from payments.gateways.base import Mode, ReceiptLine
from payments.gateways.records import ReceiptResult
from payments.models import Allocation, Attempt, Dispute, Outflow, Payment, Receipt, Refund
from payments.models.receipts import FIRST_KINDS
from payments.receipts import lines, offsets, outcomes, queueing, transfers, undoing

Kind, State = Receipt.Kind, Receipt.State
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


def note_charge(
    account: Account, payment: Payment, attempt: Attempt, known: ReceiptResult | None = None
) -> None:
    """A gateway has taken money. If the order carried a receipt, that is now watched."""
    if attempt.has_receipt:
        sent = attempt.order.lines
        receipt = queueing.add_first(
            account, payment, lines.spread(payment.amount, sent), attempt.gateway, UUID(attempt.key)
        )
        receipt.email = attempt.request["email"]
        queueing.watch(account, receipt, known)


def note_unknown_order(account: Account, gateway: str) -> None:
    """Nothing here says whether its receipt was an advance, and a guess could sell the same money twice."""
    if queueing.till_for(account, gateway):
        staff_tasks.raise_general_task(account.batch, UNWATCHED, gateway, gateway=gateway)


def for_refund(
    account: Account, payment: Payment, amount: int, shares: Sequence[tuple[Invoice, int]]
) -> list[ReceiptLine]:
    """The lines that a refund undoes, given how much of it comes off each invoice. Empty if no receipt is kept."""
    if not (first := _first_of(account, payment)):
        return []
    account.find(Dispute, payment_id=first.payment_id)
    for pk in offsets.with_regained(account, first.payment_id):
        account.find(Allocation, payment_id=pk)
    held, sold = Counter[str](), Counter[str]()
    for invoice, part in offsets.placements_of(account, first.payment_id):
        held[str(invoice.receivable_id)] += part
    for line in first.standing_lines:
        sold[line.receivable_id] += line.amount if line.mode != Mode.ADVANCE else 0
    # Days that were credited have left their invoice already, so no share names them.
    credited = {own for own in held if sold[own] > held[own]}
    wanted = [line for invoice, share in shares for line in undoing.refunded(account, invoice, share)]
    # What has gone on to pay another invoice stays a sale.
    room = min(amount - sum(share for _invoice, share in shares), sold.total() - held.total())
    for invoice, part, credit in undoing.freed(account, offsets.with_regained(account, first.payment_id)):
        own = str(invoice.receivable_id)
        if (part := min(part, room, sold[own] - held[own])) > 0:
            wanted += undoing.unserved(account, invoice, part, credit.booked_on)
            room -= part
    rest = ReceiptLine("", amount - sum(line.amount for line in wanted), "")
    undone, left = Counter[ReceiptLine](), first.standing_lines
    for line in [*wanted, rest]:
        taken, left = lines.take(left, line.amount, partial(_sooner_refunded, line, set(held), credited))
        for one in taken:
            undone[replace(one, amount=0)] += one.amount
    return [replace(line, amount=part) for line, part in undone.items()]


def note_refund(
    account: Account, refund: Refund, parts: Sequence[tuple[Payment, int, Sequence[tuple[Invoice, int]]]]
) -> None:
    """Call it before the money comes off its invoices. Each part is a payment, what it gives, and off which."""
    sold = [part for part in parts if _first_of(account, part[0])]
    if not (sold and (first := _first_of(account, payment := sold[0][0]))):
        return
    # Money regained may include a refund that bounced, which has had its receipt.
    standing = sum(line.amount for line in first.standing_lines)
    if not (amount := min(sum(given for _payment, given, _shares in sold), standing)):
        return
    shares = [share for _payment, _given, own in sold for share in own]
    undone = [ReceiptLine(**line) for line in refund.receipt.get("lines", ())]
    if sum(line.amount for line in undone) != amount or not all(line.mode for line in undone):
        undone = for_refund(account, payment, amount, shares)
    _strike(first, undone)
    for receipt in account.find(Receipt, refund_id=refund.id) if refund.outflow_id else ():
        # The till had the whole refund when the books could take only a part.
        receipt.lines, receipt.amount = [*receipt.lines, *map(vars, undone)], receipt.amount + amount
        return
    till = queueing.till_for(account, first.gateway)
    if (
        till
        and till.mirrors_full_refunds
        and amount == first.amount
        and refund.method != Refund.Method.TRANSFER
    ):
        undone = [ReceiptLine(**line) for line in first.lines]
        _leave_offsets(account, first)
    receipt = queueing.add_later(account, first, Kind.REFUND, undone)
    receipt.refund_id = refund.id
    if refund.method == Refund.Method.TRANSFER:
        queueing.queue(account, receipt, account.today)
    else:
        queueing.watch(account, receipt)


def note_loss(account: Account, payment: Payment, amount: int, kind: str) -> None:
    """Money that never came needs its receipt undone. The till hears nothing of a lost dispute, which is the
    accountant's, and may yet be won."""
    if kind != Outflow.Kind.REVERSAL or not (first := _first_of(account, payment)):
        return
    undone = for_refund(account, payment, amount, ())
    _strike(first, undone)
    never_left = first.state in (State.QUEUED, State.FAILED) or (first.is_attached and first.is_unfinished)
    if never_left and amount == payment.amount:
        for receipt in account.having(Receipt, "payment_id", payment.id):
            outcomes.finish(account, receipt, State.CANCELLED)
    else:
        queueing.queue(account, queueing.add_later(account, first, Kind.REFUND, undone), account.today)


def follow(account: Account) -> None:
    """How a transaction ends, once the money is where it belongs."""
    transfers.note_new(account)
    for first in account.rows(Receipt):
        if first.open_advance:
            account.batch.once(offsets.load_spending)
            offsets.offset(account, first)


def _leave_offsets(account: Account, first: Receipt) -> None:
    """The advance that they close is undone. One that has not left never should; the others need a person."""
    for receipt in account.having(Receipt, "payment_id", first.payment_id):
        if receipt.kind == Kind.OFFSET and receipt.state in (State.QUEUED, State.FAILED):
            outcomes.finish(account, receipt, State.CANCELLED)
        elif receipt.kind == Kind.OFFSET:
            staff_tasks.raise_task(account, OFFSET_STANDS, first.payment_id, amount=first.amount)


def _sooner_refunded(
    wanted: ReceiptLine, in_use: set[str], credited: set[str], line: ReceiptLine
) -> tuple[bool, ...]:
    """As for an offset, but of the debts that the money still pays, those that have given some back go first."""
    is_other, is_used, is_sale = offsets.sooner_freed(wanted.receivable_id or None, in_use, line)
    unlike = (line.vat_rate != wanted.vat_rate, line.description != wanted.description)
    return is_other, is_used, is_used and line.receivable_id not in credited, is_sale, *unlike


def _strike(first: Receipt, undone: Sequence[ReceiptLine]) -> None:
    left = first.standing_lines
    for line in undone:
        left = lines.take(left, line.amount, partial(_unlike, line))[1]
    first.stand_at(left)


def _unlike(one: ReceiptLine, other: ReceiptLine) -> tuple[bool, ...]:
    return one.mode != other.mode, replace(one, amount=other.amount) != other


def _first_of(account: Account, payment: Payment) -> Receipt | None:
    won = account.find(Dispute, repayment_id=payment.id) if payment.source == Payment.Source.RETURNED else []
    pk = won[0].payment_id if won else payment.id
    return next((one for one in account.find(Receipt, payment_id=pk) if one.kind in FIRST_KINDS), None)
