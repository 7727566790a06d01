"""What staff can do to an issued invoice: void it, issue it again, or write it off.

Call these inside `settlement.acting_on`, which afterwards turns a void invoice's payments into credit.
"""

from django.utils.translation import gettext_lazy as _

from core.phrases import phrase
from core.refusals import Refusal
from customers.batch import Account
from invoices import ledger
from invoices import reissue as copies
from invoices.models import CreditNote, Invoice
from payments import settlement
from payments.attempts import in_flight
from subscriptions import waivers
from subscriptions.waivers import Choice

REPLACED = phrase("invoice.replaced", _("Invoice %(number)s takes the place of invoice %(old)s."))
LONGEST_REASON = 500


class BadCorrection(Refusal):
    code = "bad_correction"


class ChoiceNeeded(Refusal):
    code = "choice_needed"
    message = _(
        "This invoice is for a period of a subscription. Choose to reissue it, grant the period, or cancel."
    )


def void(account: Account, invoice: Invoice, reason: str, choice: Choice | None = None) -> Invoice | None:
    """Its payments become credit. Returns the invoice that replaces it, if that was the choice.

    `waivers.needs_choice` says whether a choice is required. An upgrade already in force stays in force.
    """
    if choice == Choice.REISSUE:
        return reissue(account, invoice, reason)
    reason = _checked(account, invoice, reason, choice)
    ledger.void(account, invoice, reason)
    # A remainder that it passed on is dropped with it, unless another invoice has taken that already.
    dropped = min(account.customer.carried, invoice.carried_out)
    account.customer.carried -= dropped
    invoice.carried_out -= dropped
    waivers.waive(account, invoice, cancel=choice == Choice.CANCEL)
    return None


def reissue(account: Account, invoice: Invoice, reason: str) -> Invoice:
    """Void it and issue it again with the buyer's present details. Its payments, its day 0 and how far the
    chase has got all pass to the new invoice, so access does not change."""
    reason = _checked(account, invoice, reason, Choice.REISSUE)
    if invoice.written_off:
        raise BadCorrection(_("An invoice that was written off cannot be reissued."))
    closed_at = invoice.closed_at
    new = copies.copy_of(account, invoice)
    ledger.void(account, invoice, reason)
    _replace(account, invoice, new)
    if invoice.credited:
        ledger.issue_credit_note(
            account, new, amount=invoice.credited, kind=CreditNote.Kind.CORRECTION, reason=reason
        )
    for payment, held in reversed(settlement.payments_on(account, invoice)):
        settlement.allocate(account, payment, invoice, -held)
        settlement.allocate(account, payment, new, held)
    if not new.balance:
        ledger.mark_paid(account, new)
        # Closed today, it would look like new money to a subscription that has lapsed since.
        new.closed_at = closed_at
    return new


def write_off(
    account: Account, invoice: Invoice, reason: str, choice: Choice | None = None
) -> Invoice | None:
    """Give up on the balance, with a credit note; what was paid stays on the invoice. Returns the new invoice
    for that balance, if reissuing was the choice."""
    if not (invoice.is_open and invoice.is_debt):
        raise BadCorrection(_("Only an unpaid debt can be written off. Void the invoice instead."))
    reason = _checked(account, invoice, reason, choice)
    new = copies.for_balance(account, invoice) if choice == Choice.REISSUE else None
    ledger.issue_credit_note(
        account, invoice, amount=invoice.balance, kind=CreditNote.Kind.WRITE_OFF, reason=reason
    )
    ledger.mark_paid(account, invoice)
    if new:
        _replace(account, invoice, new)
    else:
        waivers.waive(account, invoice, cancel=choice == Choice.CANCEL)
    return new


def _checked(account: Account, invoice: Invoice, reason: str, choice: Choice | None) -> str:
    """Returns the reason, tidied."""
    reason = " ".join(reason.split())
    if invoice.status == Invoice.Status.VOID:
        raise ledger.AlreadyVoid
    if not (0 < len(reason) <= LONGEST_REASON and reason.isprintable()):
        raise BadCorrection(
            _("Give a reason, in plain text of up to %(most)s characters.") % {"most": LONGEST_REASON}
        )
    if in_flight.charge_under_way(account, invoice):
        raise BadCorrection(_("A card charge for this invoice is under way. Wait for its result."))
    if choice not in Choice.values and (choice is not None or waivers.needs_choice(account, invoice)):
        raise ChoiceNeeded
    return reason


def _replace(account: Account, old: Invoice, new: Invoice) -> None:
    waivers.hand_over(account, old, new)
    account.record(REPLACED, number=new.eventual_number, old=old.number)
