from typing import Any

from django import forms
from django.db.models import Q
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice.forms import MoneyField, ReasonForm, price_in
from backoffice.roles import Ability
from backoffice.sections.bank.booking_form import BookingForm
from backoffice.staff_actions import AccountAction, Action, Call, NotOffered
from core import clock
from core.phrases import show_money
from customers.batch import Account
from invoices.models import Invoice
from payments import manual, settlement
from payments.bank import booking, lookalikes
from payments.models import Payment


class ConfirmationForm(BookingForm):
    amount = MoneyField(
        label=_("amount"),
        help_text=_(
            "A part payment leaves the invoice open. A surplus goes to other invoices, then to credit."
        ),
    )
    received_on = forms.DateField(label=_("payment date"))
    reference = forms.CharField(
        label=_("reference"), max_length=300, help_text=_("For example, the number of the payment order.")
    )

    def prepare(self) -> None:
        self.initial = {"amount": self.target.balance, "received_on": clock.now().date()}
        price_in(self.fields["amount"], self.target.currency)

    def whose(self) -> Q:
        return Q(customer=self.target.customer_id)


@Action(
    "confirm-payment",
    _("Confirm payment"),
    Ability.CONFIRM_PAYMENTS,
    on=Invoice,
    form=ConfirmationForm,
    offered=lambda invoice: invoice.is_open,
    in_rows=True,
    order=10,
)
def confirm(call: Call) -> str:
    with (
        call.form.asking() as separate_from,
        booking.exclusively(),
        settlement.acting_on(call.target.customer_id, now=call.now, actor=call.actor) as account,
    ):
        invoice = account.get(Invoice, call.target.id)
        if not invoice.is_open:
            raise NotOffered
        payment, is_new = manual.confirm(
            account,
            invoice,
            date_was_offered=call.data["received_on"] == account.today,
            separate_from=separate_from,
            **call.data,
        )
        if not is_new:
            return gettext(
                "This payment was already booked, so nothing was added: %(payment)s. "
                "For a further payment, give the number of its own payment order."
            ) % {"payment": lookalikes.describe(payment)}
    return gettext("Booked %(amount)s. Left to pay on invoice %(number)s: %(balance)s.") % {
        "amount": show_money(payment.amount, payment.currency),
        "number": invoice.number,
        "balance": show_money(invoice.balance, invoice.currency),
    }


@AccountAction(
    "reverse-payment",
    _("Reverse the payment"),
    Ability.KEEP_BOOKS,
    on=Payment,
    form=ReasonForm,
    offered=lambda payment: (
        payment.source in (Payment.Source.MANUAL, Payment.Source.OPENING, Payment.Source.IMPORTED)
        and payment.returned < payment.amount
    ),
    explanation=_("For a confirmation made by mistake. Invoices that it paid are open again from today."),
    dangerous=True,
)
def reverse(account: Account, payment: Payment, data: dict[str, Any]) -> None:
    manual.reverse(account, payment, data["reason"])
