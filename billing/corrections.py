"""What staff can do to an issued invoice: void it, issue it again, or write it off.

The transaction then ends by turning a void invoice's payments into credit.
"""

from django.db import models
from django.utils.translation import gettext_lazy as _

from billing import cancellation, rebill
from core import plain_text
from core.phrases import phrase
from core.refusals import Refusal
from customers.batch import Account
from dunning.blockers import Step, blockers
from invoices import ledger, receivables
from invoices.models import Accrual, Invoice
from payments import settlement
from subscriptions import agreements

REPLACED = phrase("invoice.replaced", _("Invoice %(number)s takes the place of invoice %(old)s."))
LONGEST_REASON = 500


class Choice(models.TextChoices):
    REISSUE = "reissue", _("Issue it again, with the same due date")
    GRANT = "grant", _("Grant the period free of charge")
    CANCEL = "cancel", _("Cancel the subscription")


class BadCorrection(Refusal):
    code = "bad_correction"


class ChoiceNeeded(Refusal):
    code = "choice_needed"
    message = _(
        "This invoice is for a period of a subscription. Choose to reissue it, grant the period, or cancel."
    )


def needs_choice(account: Account, invoice: Invoice) -> bool:
    """Whether it bills a period of a subscription that has not ended."""
    subscription = receivables.subscription_of(account, invoice)
    return bool(subscription and subscription.is_live and receivables.period_of(account, invoice))


def void(account: Account, invoice: Invoice, reason: str, choice: Choice | None = None) -> Invoice | None:
    """Its payments become credit. Returns the invoice that replaces it, if that was the choice.

    `needs_choice` says whether a choice is required. An upgrade already in force stays in force.
    """
    if choice == Choice.REISSUE:
        return reissue(account, invoice, reason)
    reason = _checked(account, invoice, reason, choice)
    rebill.void(account, invoice, reason, forgiving_usage=True)
    _waive(account, invoice, choice)
    return None


def reissue(account: Account, invoice: Invoice, reason: str) -> Invoice:
    """Void it and issue it again with the buyer's present details. Its payments, its day 0 and how far the
    chase has got all pass to the new invoice, so access does not change."""
    reason = _checked(account, invoice, reason, Choice.REISSUE)
    if invoice.is_top_up:
        raise BadCorrection(_("A top-up cannot be reissued. Void it and make another."))
    if invoice.written_off:
        raise BadCorrection(_("An invoice that was written off cannot be reissued."))
    closed_at, settled_on = invoice.closed_at, invoice.receivable.settled_on
    new = rebill.reissue(account, invoice, reason)
    _replace(account, invoice, new)
    for payment, held in reversed(settlement.payments_on(account, invoice)):
        settlement.allocate(account, payment, invoice, -held)
        settlement.allocate(account, payment, new, held)
    if not new.balance:
        ledger.mark_paid(account, new, settled_on)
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
    new = rebill.reissue_balance(account, invoice) if choice == Choice.REISSUE else None
    ledger.issue_credit_note(
        account, invoice, amount=invoice.balance, why=Accrual.Reason.WRITE_OFF, reason=reason
    )
    ledger.mark_paid(account, invoice)
    if new:
        new.receivable.settled_on = None
        _replace(account, invoice, new)
    else:
        _waive(account, invoice, choice)
    return new


def _checked(account: Account, invoice: Invoice, reason: str, choice: Choice | None) -> str:
    """Returns the reason, tidied."""
    if invoice.status == Invoice.Status.VOID:
        raise ledger.AlreadyVoid
    if invoice.is_top_up and not invoice.is_open:
        raise BadCorrection(_("This top-up is paid. To give the money back, refund its payment."))
    reason = plain_text.tidied(reason, LONGEST_REASON, BadCorrection)
    if not receivables.is_latest(account, invoice):
        raise BadCorrection(_("Another invoice has taken this one's place. Correct that one."))
    if blockers(account, invoice).stop(Step.CORRECT):
        raise BadCorrection(_("A card charge for this invoice is under way. Wait for its result."))
    if choice not in Choice.values and (choice is not None or needs_choice(account, invoice)):
        raise ChoiceNeeded
    return reason


def _replace(account: Account, old: Invoice, new: Invoice) -> None:
    account.record(REPLACED, number=new.eventual_number, old=old.number)


def _waive(account: Account, invoice: Invoice, choice: Choice | None) -> None:
    """The invoice is closed without being paid: its days are granted, or the subscription ends."""
    subscription, period = (
        receivables.subscription_of(account, invoice),
        receivables.period_of(account, invoice),
    )
    if not (subscription and subscription.is_live):
        return
    if choice == Choice.CANCEL:
        cancellation.cancel_over(account, subscription, invoice)
    if period and not period.superseded and not min(invoice.paid, invoice.payable):
        agreements.note_free_days(account, subscription, period.span)
