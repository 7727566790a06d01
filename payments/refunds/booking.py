"""What a refund does to the books. Credit goes first; the rest comes off invoices, each with a credit note."""

from collections import Counter
from typing import Any
from uuid import UUID

from django.utils.translation import gettext_lazy as _

from core import money
from core.phrases import phrase
from customers import staff_tasks
from customers.batch import Account
from invoices import ledger
from invoices.models import Accrual, CreditNote, Invoice
from notifications.outbox import letter_kind, publish, queue_letter
from payments import settlement
from payments.models import Allocation, Dispute, Outflow, Payment, Refund
from payments.receipts import owing
from payments.refunds import routes
from payments.settlement import Arrival

LETTER = letter_kind("refund", _("refund"))
BOUNCED_LETTER = letter_kind("refund_returned", _("refund came back"))

FAILED = phrase("refund.failed", _("A refund of %(amount)s was not made. %(detail)s"))
BOUNCED = phrase(
    "refund.returned",
    _(
        "A refund of %(amount)s did not reach the customer and is credit now. Send it by bank transfer, or leave it."
    ),
)
EXCESS = phrase(
    "dispute.excess",
    _("A lost dispute took %(amount)s more than was left of the payment. It is not in the books."),
)
OVERPAID = phrase(
    "refund.overpaid",
    _("The customer got back %(amount)s more than was left of their payment. It is not in the books."),
)


def of_payment(account: Account, payment: Payment) -> list[Refund]:
    return account.find(Refund, payment_id=payment.id)


def of_charge(account: Account, payment: Payment) -> list[Refund]:
    return [refund for part in routes.parts_of(account, payment) for refund in of_payment(account, part)]


def disputes_of(account: Account, payment: Payment) -> list[Dispute]:
    """A dispute is over the whole charge, whichever of its payments it names."""
    parts = routes.parts_of(account, payment)
    return [dispute for part in parts for dispute in account.find(Dispute, payment_id=part.id)]


def unresolved(account: Account, payment: Payment) -> Refund | None:
    return next((refund for refund in of_payment(account, payment) if refund.is_unresolved), None)


def invoice_shares(
    account: Account, payment: Payment, amount: int, named_id: UUID | None = None
) -> list[tuple[Invoice, int]]:
    """How much of a refund comes off each invoice: the one named, then the latest first.

    Unless one is named, credit goes before any.
    """
    named = settlement.placements_for(account, payment, named_id)
    placements = [*named, *(pair for pair in settlement.placements(account, payment) if pair not in named)]
    on_named = sum(held for _invoice, held in named)
    wanted, shares = max(amount - payment.unspent, min(amount, on_named)), []
    for invoice, held in placements:
        if wanted > 0:
            shares.append((invoice, min(held, wanted)))
            wanted -= held
    return shares


def book(account: Account, refund: Refund) -> None:
    """The money has left. That is a fact, so this refuses nothing."""
    finish(account, refund, Refund.State.SUCCEEDED)
    staff_tasks.close_task(account, FAILED, refund.payment_id)
    _take_off(account, refund, _sources(account, refund), refund.amount)
    if refund.outflow_id is None:
        # The books can take none of it, but the product is waiting to hear how it ended.
        publish(account, "payment.refunded", settlement.describe(account.get(Payment, refund.payment_id)))
    account.unsettled = True


def invoices_given_back(account: Account, refund: Refund) -> list[Invoice]:
    """Those that it came off. If none is a subscription's, a void or a lost dispute may have taken the money off
    that one while the refund was under way."""
    credited = [account.get(Invoice, account.get(CreditNote, pk).invoice_id) for pk in refund.credit_note_ids]
    if any(invoice.receivable.subscription_id for invoice in credited):
        return credited
    moves = account.find(Allocation, payment_id=refund.payment_id)
    left = [account.get(Invoice, one.invoice_id) for one in moves if one.amount < 0 and one.id > refund.id]
    named = account.get(Invoice, refund.invoice_id).receivable_id if refund.invoice_id else None
    # The rest of the money may have passed through a later obligation, which this refund was not asked for.
    meant = (one for one in left if named in (None, one.receivable_id) and one.receivable_id < refund.id)
    return list({one.receivable_id: one for one in meant}.values())


def book_overpaid(account: Account, payment: Payment, regained: Payment) -> None:
    """A lost dispute had left too little of the payment for its refunds. What staff have settled stays so."""
    for refund in of_charge(account, payment):
        if task := staff_tasks.open_task(account, OVERPAID, refund.id):
            staff_tasks.close_task(account, OVERPAID, refund.id)
            _take_off(account, refund, [regained], task.data["amount"])


def _take_off(account: Account, refund: Refund, sources: list[Payment], missing: int) -> None:
    parts = []
    for payment in sources:
        if amount := min(missing, payment.left):
            parts.append((payment, amount, invoice_shares(account, payment, amount, refund.invoice_id)))
            missing -= amount
    if missing:
        staff_tasks.raise_task(account, OVERPAID, refund.id, amount=missing)
    if not parts:
        return
    owing.note_refund(account, refund, parts)
    credited = Counter[Invoice]()
    for payment, _amount, shares in parts:
        for invoice, share in shares:
            settlement.allocate(account, payment, invoice, -share)
            credited[invoice] += share
    for invoice, share in credited.items():
        note = ledger.issue_credit_note(
            account, invoice, amount=share, why=Accrual.Reason.REFUND, reason=refund.reason
        )
        refund.credit_note_ids = [*refund.credit_note_ids, note.id]
    for payment, amount, _shares in parts:
        refund.outflow_id = settlement.pay_out(
            account, payment, amount=amount, kind=Outflow.Kind.REFUND, reason=refund.reason
        ).id
    queue_letter(account, LETTER, refund.id)
    settlement.balance(account)


def holders(account: Account, payment: Payment) -> list[Payment]:
    """Money that left and came back is a new payment here, but still part of the old one at the gateway.

    Returns the bounced refunds of its charge, then the charge's payments, then what was regained in its disputes.
    """
    bounced = {str(each.id) for each in of_charge(account, payment) if each.state == Refund.State.BOUNCED}
    regained = {dispute.repayment_id for dispute in disputes_of(account, payment)}
    returned = account.find(Payment, source=Payment.Source.RETURNED)
    return [
        *(each for each in returned if each.reference in bounced),
        *routes.parts_of(account, payment),
        *(each for each in returned if each.id in regained),
    ]


def original(account: Account, payment: Payment) -> Payment:
    """The payment that the customer made, for money that left it and came back."""
    if payment.source != Payment.Source.RETURNED:
        return payment
    bounced = account.find(Refund, state=Refund.State.BOUNCED)
    ids = [each.payment_id for each in bounced if str(each.id) == payment.reference]
    ids += [each.payment_id for each in account.find(Dispute, repayment_id=payment.id)]
    return account.get(Payment, ids[0]) if ids else payment


def _sources(account: Account, refund: Refund) -> list[Payment]:
    """A refund in the cabinet draws on all that the gateway holds of the payment."""
    payment = account.get(Payment, refund.payment_id)
    return holders(account, payment) if refund.method == Refund.Method.CABINET else [payment]


def _booked_amount(account: Account, refund: Refund, last: Outflow) -> int:
    """It has an outflow for each payment that it drew on, and names the last."""
    earlier = [each for each in _sources(account, refund) if each.id != last.payment_id]
    outflows = [out for each in earlier for out in account.find(Outflow, payment_id=each.id, kind=last.kind)]
    return last.amount + sum(out.amount for out in outflows if refund.id < out.id < last.id)


def fail(account: Account, refund: Refund) -> None:
    """No money left, so the books stay as they are."""
    finish(account, refund, Refund.State.FAILED)
    account.record(FAILED, amount=refund.amount, detail=refund.detail)
    staff_tasks.raise_task(account, FAILED, refund.payment_id, amount=refund.amount, detail=refund.detail)
    publish(account, FAILED, describe(refund))
    settlement.balance(account)


def bounce(account: Account, refund: Refund) -> None:
    """The card's bank sent a booked refund back. Its credit notes stand, so the money is still the customer's,
    unless a lost dispute has given it to them already."""
    refund.state = Refund.State.BOUNCED
    publish(account, BOUNCED, describe(refund))
    staff_tasks.close_task(account, OVERPAID, refund.id)
    if refund.outflow_id is None:
        return
    amount = _booked_amount(account, refund, account.get(Outflow, refund.outflow_id))
    details = {"gateway": refund.gateway, "reference": str(refund.id)}
    back = settlement.receive(account, Arrival(amount, Payment.Source.RETURNED, account.today, (), details))
    disputes = disputes_of(account, account.get(Payment, refund.payment_id))
    for dispute in (each for each in disputes if each.state == Dispute.State.LOST):
        # The bank gave the cardholder this part too, when we no longer held it.
        if share := min(dispute.amount - dispute.taken, back.unspent):
            reason = dispute.reason or str(dispute)
            settlement.pay_out(account, back, amount=share, kind=Outflow.Kind.CHARGEBACK, reason=reason)
            dispute.taken += share
            staff_tasks.close_task(account, EXCESS, dispute.id)
            note_excess(account, dispute)
    if back.left:
        queue_letter(account, BOUNCED_LETTER, refund.id)
        staff_tasks.raise_task(account, BOUNCED, back.id, amount=back.left)
    settlement.balance(account)


def follow_bounced(account: Account) -> None:
    """Staff are asked to send only what is still credit. The rest has paid an invoice, or has left again."""
    for back in account.loaded(Payment):
        if back.source != Payment.Source.RETURNED:
            continue
        if not back.unspent:
            staff_tasks.close_task(account, BOUNCED, back.id)
        elif task := staff_tasks.open_task(account, BOUNCED, back.id):
            task.data = {**task.data, "amount": back.unspent}


def note_excess(account: Account, dispute: Dispute) -> None:
    if dispute.taken < dispute.amount:
        staff_tasks.raise_task(account, EXCESS, dispute.id, amount=dispute.amount - dispute.taken)


def finish(account: Account, refund: Refund, state: str) -> None:
    if refund.is_unresolved:
        account.get(Payment, refund.payment_id).reserved = 0
    refund.state, refund.finished_at = state, account.now
    refund.due_at = refund.leased_until = None


def describe(refund: Refund) -> dict[str, Any]:
    """A refund as the product sees it, in events and in the API."""
    return {
        "id": refund.id,
        "payment": refund.payment_id,
        "amount": money.to_text(refund.amount),
        "status": "pending" if refund.is_unresolved else refund.state,
        "method": refund.method,
        "reason": refund.reason,
        "created_at": refund.created_at,
    }
