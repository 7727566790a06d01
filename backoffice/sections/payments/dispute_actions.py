from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from backoffice.forms import MoneyField, StaffForm, price_in
from backoffice.roles import Ability
from backoffice.staff_actions import AccountAction
from customers.batch import Account
from payments.disputes import handling
from payments.models import Dispute, Payment
from payments.models.cards import DISPUTED


class DeadlineForm(StaffForm):
    respond_by = forms.DateField(label=_("last day to respond"))


class DisputeForm(DeadlineForm):
    amount = MoneyField(label=_("amount disputed"))
    reason = forms.CharField(label=_("reason"), max_length=300, help_text=_("As the bank gives it."))
    reference = forms.CharField(label=_("case number"), max_length=200, required=False)

    def prepare(self) -> None:
        self.initial = {"amount": self.target.left or self.target.amount}
        price_in(self.fields["amount"], self.target.currency)


@AccountAction(
    "enter-dispute",
    _("Enter a dispute"),
    Ability.KEEP_BOOKS,
    on=Payment,
    form=DisputeForm,
    offered=lambda payment: payment.source == Payment.Source.CARD or hasattr(payment, "imported_charge"),
    explanation=_(
        "Automatic charges on the card stop. Access and the books stay as they are until it is decided."
    ),
)
def enter(account: Account, payment: Payment, data: dict[str, Any]) -> Dispute:
    return handling.enter(account, payment, **data)


@AccountAction(
    "dispute-answered",
    _("The evidence is sent"),
    Ability.KEEP_BOOKS,
    on=Dispute,
    offered=lambda dispute: dispute.awaits_response,
    explanation=_("Reminders stop. Nothing is sent from here: give the PDF to the gateway yourself."),
    order=10,
)
def answered(account: Account, dispute: Dispute, data: dict[str, Any]) -> None:
    handling.note_response(account, dispute)


@AccountAction(
    "dispute-deadline",
    _("Change the deadline"),
    Ability.KEEP_BOOKS,
    on=Dispute,
    form=DeadlineForm,
    offered=lambda dispute: dispute.awaits_response,
    order=20,
)
def change_deadline(account: Account, dispute: Dispute, data: dict[str, Any]) -> None:
    handling.correct_deadline(account, dispute, data["respond_by"])


@AccountAction(
    "dispute-won",
    _("We won"),
    Ability.KEEP_BOOKS,
    on=Dispute,
    offered=lambda dispute: dispute.state in (Dispute.State.OPEN, Dispute.State.LOST),
    explanation=_("The payment stands. If the dispute was booked as lost, the money is booked again."),
    order=30,
)
def won(account: Account, dispute: Dispute, data: dict[str, Any]) -> None:
    handling.close(account, dispute, Dispute.State.WON)


@AccountAction(
    "dispute-lost",
    _("We lost"),
    Ability.KEEP_BOOKS,
    on=Dispute,
    offered=lambda dispute: dispute.state != Dispute.State.LOST,
    explanation=_(
        "The money leaves the books. Invoices that it paid are open again from today, and are chased by letter "
        "with no automatic charge."
    ),
    dangerous=True,
)
def lost(account: Account, dispute: Dispute, data: dict[str, Any]) -> None:
    handling.close(account, dispute, Dispute.State.LOST)


@AccountAction(
    "resume-charges",
    _("Charge the card again"),
    Ability.KEEP_BOOKS,
    on=Dispute,
    offered=lambda dispute: (
        dispute.state in (Dispute.State.WON, Dispute.State.CLOSED)
        and dispute.card is not None
        and (dispute.card.stopped_by, dispute.card.removed_at) == (DISPUTED, None)
    ),
    explanation=_("Do this only if the customer has said that they want automatic charges to go on."),
)
def resume(account: Account, dispute: Dispute, data: dict[str, Any]) -> None:
    handling.resume_charges(account, dispute)
