"""A person asks for a refund, or records one made by bank transfer."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from django.utils import translation
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core import aftermath, plain_text
from core.copy_guard import COPY, is_copy
from core.leases import lease_end
from core.phrases import phrase, show_money
from core.refusals import Refusal
from customers import seller, staff_tasks
from customers.batch import Account
from invoices import one_off, receivables
from invoices.models import Invoice
from payments import lost_money, registry, settlement
from payments.attempts import breaker
from payments.gateways.base import ReceiptLine
from payments.models import Attempt, Difference, Payment, Refund
from payments.receipts import lines as receipt_lines
from payments.receipts import owing, undoing
from payments.reconciliation import restored_backup
from payments.refunds import booking, routes, sending

LONGEST_TEXT = 300

REQUESTED = phrase(
    "refund.requested",
    _("A refund of %(amount)s by %(source)s was requested: %(note)s"),
    _("A refund of %(amount)s to the card was requested: %(note)s"),
)
TO_TRANSFER = phrase(
    "refund.to_transfer",
    _("A refund of %(amount)s is booked, with no payment order named. Make sure the bank transfer is sent."),
)
_NO_GATEWAY_ID = _(
    "This payment was imported without its id at the gateway, so it cannot go back to a card from here. Import it "
    "again with gateway_payment_id, or send the money by bank transfer and give the payment order as the reference."
)


class BadRefund(Refusal):
    code = "bad_refund"


class TooLarge(Refusal):
    code = "amount_too_large"


class InvoiceRequired(Refusal):
    code = "invoice_required"


class UnderWay(Refusal):
    code = "refund_under_way"
    message = _("Another refund of this payment has no result yet. Wait for it.")


class PerhapsRecorded(Refusal):
    code = "refund_perhaps_recorded"
    message = _(
        "A refund of this amount with this reference is recorded already. "
        "If this is another part of that transfer, add its invoice's number to the reference."
    )


class Disputed(Refusal):
    code = "payment_disputed"
    message = _("This payment is being disputed. A refund now could pay the customer twice.")


class NoGateway(Refusal):
    code = "no_gateway"
    message = _("This payment did not come through a gateway that is set up. Refund it by bank transfer.")


class GatewayDown(Refusal):
    code = "gateway_down"
    message = _("The gateway is down, so nothing was sent to it. Try again when it is back.")


class NotAtHome(Refusal):
    code = "database_is_copy"
    message = COPY


def to_card(
    account: Account,
    payment: Payment,
    *,
    amount: int,
    reason: str = "",
    ends_access: bool = False,
    invoice: Invoice | None = None,
    request_key: str = "",
) -> Refund:
    """The gateway is called as soon as the transaction commits. The books change only when it says yes."""
    gateway = check_gateway(account, payment)
    refund = _add(account, payment, Refund.Method.GATEWAY, amount, reason, ends_access, invoice, request_key)
    refund.gateway, refund.receipt = gateway, _receipt(account, payment, refund, invoice)
    restored_backup.doubt_new_refund(account, payment, refund)
    # Leased from birth, so that the person who asked gets the answer; a worker takes over if this process dies.
    refund.due_at, refund.leased_until = account.now, lease_end()
    payment.reserved = 0 if invoice else min(amount, payment.unspent)
    account.record(
        REQUESTED, amount=amount, note=refund.reason, **({"source": "sbp"} if payment.by_sbp else {})
    )
    aftermath.after_commit(partial(sending.send_now, refund))
    return refund


def by_transfer(
    account: Account,
    payment: Payment,
    *,
    amount: int,
    reference: str,
    reason: str = "",
    ends_access: bool = False,
    invoice: Invoice | None = None,
    request_key: str = "",
) -> Refund:
    """Book money that the seller sends back itself. The same amount and reference again is the same refund,
    unless it comes off another invoice: one transfer can give back several."""
    reference, named_id = _plain(reference), invoice.id if invoice else None
    alike = {
        earlier.invoice_id: earlier
        for earlier in booking.of_payment(account, payment)
        if reference and (earlier.amount, earlier.reference.casefold()) == (amount, reference.casefold())
    }
    if named_id in alike:
        return alike[named_id]
    if alike and None in (named_id, *alike):
        raise PerhapsRecorded
    refund = _add(account, payment, Refund.Method.TRANSFER, amount, reason, ends_access, invoice, request_key)
    refund.reference = reference
    booking.book(account, refund)
    if not reference:
        staff_tasks.raise_task(account, TO_TRANSFER, refund.id, amount=amount)
    return refund


def check_gateway(account: Account, payment: Payment) -> str:
    """Returns the gateway that can refund the payment now."""
    charge = routes.charge_of(account, payment)
    if charge is None and payment.source == Payment.Source.IMPORTED:
        raise NoGateway(_NO_GATEWAY_ID)
    if charge is None or charge.gateway not in registry.names():
        raise NoGateway
    if any(booking.unresolved(account, part) for part in charge.payments):
        raise UnderWay
    if is_copy():
        raise NotAtHome
    # A restored backup knows nothing of the refunds made after it.
    restored_backup.require_finished()
    restored_backup.refuse_found_refunds(account, payment)
    if breaker.is_down(account, charge.gateway):
        raise GatewayDown
    return charge.gateway


def check(
    account: Account, payment: Payment, *, amount: int, ends_access: bool, invoice: Invoice | None = None
) -> None:
    if amount <= 0:
        raise BadRefund(_("The amount must be above zero."))
    if booking.unresolved(account, payment):
        raise UnderWay
    if amount > payment.left:
        left = show_money(payment.left, payment.currency)
        raise TooLarge(_("Only %(amount)s of this payment is left to refund.") % {"amount": left})
    if sending.is_disputed(account, payment):
        raise Disputed
    if not invoice and lost_money.awaited_renewals(account, payment):
        # Taken from credit, it would leave that much of the renewal to be charged again.
        raise lost_money.RenewalAwaited
    placements = dict(settlement.placements(account, payment))
    if invoice and amount > placements.get(invoice, 0):
        facts = {"amount": show_money(placements.get(invoice, 0), payment.currency), "number": invoice.number}
        raise TooLarge(_("Only %(amount)s of this payment is on invoice %(number)s.") % facts)
    if ends_access:
        if not invoice and len({one.receivable.subscription_id for one in placements} - {None}) > 1:
            raise InvoiceRequired(
                _("This payment is for several subscriptions. Name the invoice to refund: %(numbers)s.")
                % {"numbers": ", ".join(sorted(one.number for one in placements))}
            )
        shares = booking.invoice_shares(account, payment, amount, invoice.id if invoice else None)
        ending = [one for shared, _share in shares if (one := receivables.subscription_of(account, shared))]
        if not ending:
            raise BadRefund(_("This money paid for no subscription, so refunding it cannot end one."))
        if any(one.is_postpaid and one.is_running for one in ending):
            # It ends with a last invoice, which must not be refused once the money has left.
            seller.require(account.batch, by_transfer=True)


def _add(
    account: Account,
    payment: Payment,
    method: str,
    amount: int,
    reason: str,
    ends_access: bool,
    invoice: Invoice | None,
    key: str,
) -> Refund:
    check(account, payment, amount=amount, ends_access=ends_access, invoice=invoice)
    with translation.override(account.customer.language):
        no_reason = gettext("Refund of a payment")
    return account.add(
        Refund(
            payment_id=payment.id,
            method=method,
            state=Refund.State.QUEUED,
            amount=amount,
            reason=_plain(reason) or no_reason,
            ends_access=ends_access,
            invoice_id=invoice.id if invoice else None,
            requested_by=account.batch.actor,
            request_key=key,
            created_at=account.now,
        )
    )


def _plain(text: str) -> str:
    """It may be empty."""
    complaint = gettext("Give plain text of up to %(most)s characters.")
    return text.strip() and plain_text.tidied(text, LONGEST_TEXT, BadRefund, complaint)


def _receipt(account: Account, payment: Payment, refund: Refund, invoice: Invoice | None) -> dict[str, Any]:
    """A refund's fiscal receipt undoes the payment's, so it names those lines wherever the money went since."""
    shares = booking.invoice_shares(account, payment, refund.amount, refund.invoice_id)
    lines = (
        owing.for_refund(account, payment, refund.amount, shares)
        or _lines_as_sent(account, payment, refund, invoice)
        or _lines_as_spent(account, payment, refund, shares)
    )
    return {"email": account.customer.email, "lines": [vars(line) for line in receipt_lines.fitted(lines)]}


def _lines_as_sent(
    account: Account, payment: Payment, refund: Refund, invoice: Invoice | None
) -> Sequence[ReceiptLine]:
    """For a payment whose receipts are not kept here. Empty if its order is not known, or has days credited."""
    invoice_id = payment.invoice_id
    with_no_order = Difference.objects.filter(payment=payment.id, state=Difference.State.BOOKED, attempt=None)
    if not invoice_id or with_no_order.exists():
        return ()
    pages = account.find(Attempt, invoice_id=invoice_id)
    joint = next((one for one in pages if one.also_pays and one.key == payment.reference), None)
    sold = {str(invoice_id), *(joint.also_pays if joint else ())}
    if any(str(one.id) in sold for one, _part, _credit in undoing.freed(account, [payment.id])):
        return ()
    if joint and invoice and str(invoice.id) in joint.also_pays:
        invoice_id = invoice.id
    if joint and not (invoice and invoice.id == invoice_id):
        return receipt_lines.spread(refund.amount, joint.order.lines)
    return undoing.refunded(account, account.get(Invoice, invoice_id), refund.amount)


def _lines_as_spent(
    account: Account, payment: Payment, refund: Refund, shares: Sequence[tuple[Invoice, int]]
) -> Sequence[ReceiptLine]:
    """Those of the invoices that the refund comes off, then days that were credited. The rest is an advance."""
    lines = [line for invoice, share in shares for line in undoing.refunded(account, invoice, share)]
    made = [one for one in booking.of_payment(account, payment) if one.state == Refund.State.SUCCEEDED]
    for invoice, part, credit in undoing.freed(account, [payment.id]):
        since = [
            ReceiptLine(**line) for one in made if one.id > credit.id for line in one.receipt.get("lines", ())
        ]
        part -= sum(line.amount for line in since if line.receivable_id == str(invoice.receivable_id))
        if (part := min(part, refund.amount - sum(line.amount for line in lines))) > 0:
            lines += undoing.unserved(account, invoice, part, credit.booked_on)
    if unspent := refund.amount - sum(line.amount for line in lines):
        lines.append(receipt_lines.for_advance(account, unspent, one_off.vat_on_advance(account)))
    return lines
