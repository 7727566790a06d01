"""Issuing an invoice by hand, and correcting an issued one."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from backoffice.display import amount
from backoffice.forms import MoneyField, ReasonForm, price_in
from backoffice.line_forms import LinesForm
from backoffice.panels import Panel
from backoffice.roles import Ability
from backoffice.staff_actions import AccountAction, Call
from billing import corrections
from core import clock
from customers import locking
from customers.batch import Account
from customers.models import VAT_CHOICES, Customer
from invoices import one_off
from invoices.models import Invoice, InvoiceLine


class OneOffForm(LinesForm):
    most_lines = one_off.MOST_ITEMS
    due_date = forms.DateField(
        label=_("due date"), required=False, help_text=_("Leave empty for five working days from today.")
    )

    def line_fields(self) -> dict[str, forms.Field]:
        price = MoneyField(label=_("price with VAT"))
        price_in(price, self.target.currency)
        return {
            "description": forms.CharField(label=_("description"), max_length=one_off.LONGEST_TEXT),
            "quantity": forms.IntegerField(
                label=_("quantity"), required=False, min_value=1, max_value=one_off.MOST_UNITS
            ),
            "price": price,
            "vat_rate": forms.ChoiceField(label=_("VAT rate"), choices=VAT_CHOICES),
        }

    def prepare(self) -> None:
        super().prepare()
        billed = InvoiceLine.objects.filter(customer=self.target).exclude(kind=InvoiceLine.Kind.CARRIED)
        usual = billed.order_by("-pk").values_list("vat_rate", flat=True).first() or "none"
        self.initial = {f"vat_rate_{index}": usual for index in range(self.most_lines)}


def _items(data: dict[str, Any]) -> list[one_off.Item]:
    return [one_off.Item(**line | {"quantity": line["quantity"] or 1}) for line in data["lines"]]


def _total(call: Call) -> Panel:
    total = sum(item.price * item.quantity for item in _items(call.data))
    return Panel(facts=[(_("total"), amount(total, call.target.currency))])


@AccountAction(
    "issue-invoice",
    _("Issue a one-off invoice"),
    Ability.SEND_DOCUMENTS,
    on=Customer,
    form=OneOffForm,
    explanation=_("It is sent and chased like any other invoice, but never affects access."),
    preview=_total,
    order=30,
)
def issue(account: Account, customer: Customer, data: dict[str, Any]) -> Invoice:
    invoice, _is_new = one_off.issue_once(account, _items(data), due_date=data["due_date"])
    return invoice


class WaiverForm(ReasonForm):
    choice = forms.ChoiceField(
        label=_("what becomes of the period"), choices=corrections.Choice.choices, widget=forms.RadioSelect
    )

    def prepare(self) -> None:
        account = locking.snapshot(self.target.customer_id, now=clock.now())
        if not corrections.needs_choice(account, account.get(Invoice, self.target.id)):
            del self.fields["choice"]


@AccountAction(
    "reissue-invoice",
    _("Void and reissue"),
    Ability.KEEP_BOOKS,
    on=Invoice,
    form=ReasonForm,
    offered=lambda invoice: (
        invoice.status != Invoice.Status.VOID and not (invoice.written_off or invoice.is_top_up)
    ),
    explanation=_(
        "The new invoice has a new number and today's details of both parties. Payments and deadlines pass to it."
    ),
    dangerous=True,
)
def reissue(account: Account, invoice: Invoice, data: dict[str, Any]) -> Invoice:
    return corrections.reissue(account, invoice, data["reason"])


@AccountAction(
    "void-invoice",
    _("Void the invoice"),
    Ability.KEEP_BOOKS,
    on=Invoice,
    form=WaiverForm,
    offered=lambda invoice: invoice.is_open if invoice.is_top_up else invoice.status != Invoice.Status.VOID,
    explanation=_("It keeps its number. Anything paid on it becomes the customer's credit."),
    dangerous=True,
)
def void(account: Account, invoice: Invoice, data: dict[str, Any]) -> Invoice | None:
    return corrections.void(account, invoice, data["reason"], data.get("choice"))


@AccountAction(
    "write-off",
    _("Write off"),
    Ability.KEEP_BOOKS,
    on=Invoice,
    form=WaiverForm,
    offered=lambda invoice: invoice.is_open and invoice.is_debt,
    explanation=_("A credit note closes what is left to pay. What was paid stays on the invoice."),
    dangerous=True,
)
def write_off(account: Account, invoice: Invoice, data: dict[str, Any]) -> Invoice | None:
    return corrections.write_off(account, invoice, data["reason"], data.get("choice"))
