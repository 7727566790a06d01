from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.display import Column
from backoffice.forms import MoneyField, ReasonForm, price_in
from backoffice.panels import Panel, panel
from backoffice.remedies import remedy
from backoffice.roles import Ability
from backoffice.screens import Screen, listing
from backoffice.staff_actions import AccountAction
from core import clock
from customers.batch import Account
from invoices.models import Invoice
from payments import registry
from payments.attempts import outcomes
from payments.methods import cards
from payments.models import Attempt
from payments.reconciliation import differences

REMEDIES = [remedy(outcomes.IN_DOUBT, "attempt-taken", "attempt-not-taken", on=Attempt)]


class Attempts(Screen):
    model = Attempt
    starts_at = "gateways"
    when_empty = _("Every try to take money through a gateway will be here, with its result.")
    related = ["customer", "invoice"]
    columns = [
        "created_at",
        display.OWNER,
        Column(_("invoice"), lambda attempt: display.link(attempt.invoice)),
        Column(_("amount"), lambda attempt: display.amount(attempt.amount, attempt.customer.currency)),
        "kind",
        Column(_("status"), lambda attempt: display.status(attempt, "state"), "state"),
        Column(
            _("decline reason"), lambda attempt: cards.why_declined(attempt.decline, by_sbp=attempt.by_sbp)
        ),
        "gateway",
    ]
    details = [
        Column(_("order at the gateway"), lambda attempt: attempt.key),
        Column(_("id at the gateway"), lambda attempt: registry.shown_id(attempt.gateway, attempt.reference)),
        Column(_("card or SBP account"), lambda attempt: attempt.card),
        "first_sent_at",
        "finished_at",
        "code",
        "detail",
    ]
    list_filter = ["state", "kind"]
    search_fields = ["=invoice__number", "=reference", *display.OWNER_SEARCH]
    search_help_text = display.SEARCH_HINT

    def title_of(self, row: Attempt) -> str:
        return capfirst(str(self.opts.verbose_name))


@panel(Invoice, 30)
def on_invoice(request: HttpRequest, invoice: Invoice) -> Panel | None:
    return listing(request, Attempt, lambda rows: rows.filter(invoice=invoice), query=f"q={invoice.number}")


class TakenForm(ReasonForm):
    field_order = ["payment_id", "amount", "reason"]

    payment_id = forms.CharField(
        label=_("id at the gateway"),
        max_length=200,
        help_text=_("Copy the payment's id from the cabinet. Refunds and reconciliation go by it."),
    )
    amount = MoneyField(label=_("amount"), help_text=_("What the gateway took, before any refund."))

    def prepare(self) -> None:
        self.initial = {"amount": self.target.amount}
        price_in(self.fields["amount"], self.target.customer.currency)


@AccountAction(
    "attempt-taken",
    _("It was taken"),
    Ability.KEEP_BOOKS,
    on=Attempt,
    form=TakenForm,
    offered=lambda attempt: attempt.invoice_id and differences.is_stuck(attempt, clock.now()),
    explanation=_("The gateway's cabinet shows this order as paid. The money is booked to its invoice."),
)
def taken(account: Account, attempt: Attempt, data: dict[str, Any]) -> None:
    differences.confirm_taken(
        account, attempt, payment_id=data["payment_id"], amount=data["amount"], note=data["reason"]
    )


@AccountAction(
    "attempt-not-taken",
    _("It was not taken"),
    Ability.KEEP_BOOKS,
    on=Attempt,
    form=ReasonForm,
    offered=lambda attempt: differences.is_stuck(attempt, clock.now()),
    explanation=_(
        "Look in the gateway's cabinet first. The customer will be charged again, so a mistake here charges them twice."
    ),
    dangerous=True,
)
def not_taken(account: Account, attempt: Attempt, data: dict[str, Any]) -> None:
    differences.confirm_not_taken(account, attempt, data["reason"])
