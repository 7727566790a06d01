from typing import Any, cast

from django.conf import settings
from django.contrib.auth.models import User
from django.forms import ModelChoiceField
from django.utils.translation import gettext_lazy as _

from backoffice import display, roles
from backoffice.forms import MoneyField, expect_currency
from backoffice.roles import Ability
from backoffice.sections.customers.inn_checks import InnCheckingForm
from backoffice.staff_actions import AccountAction, Action, Call
from core.phrases import phrase
from core.refusals import Refusal
from customers import locking
from customers.batch import Account
from customers.edits import EDITED
from customers.models import Customer
from invoices.acts import due
from payments.methods import cards

INN_CONFIRMED = phrase("customer.inn_confirmed", _("The INN that the customer typed was confirmed."))
REFUSED_CHARGES = phrase("customer.refused_charges", _("The customer refused automatic charges."))


class CurrencyFixed(Refusal):
    code = "currency_fixed"
    message = _(
        "The currency is fixed once the customer has a subscription, an invoice, a payment or credit."
    )


def _is_billed(customer: Customer) -> bool:
    rows = (customer.subscriptions, customer.invoices, customer.payments)
    return bool(customer.given_credit) or any(some.exists() for some in rows)


class ManagerField(ModelChoiceField[User]):
    def label_from_instance(self, obj: User) -> str:
        return display.person(obj)


class CustomerForm(InnCheckingForm):
    manager = ManagerField(User.objects.none(), label=_("manager"), required=False)
    credit_limit = MoneyField(label=_("credit limit"), required=False, allow_zero=True)

    class Meta:
        model = Customer
        fields = [
            *["name", "external_id", "kind", "email", "extra_emails", "inn", "kpp", "address", "contract"],
            *[
                "edo_id",
                "language",
                "currency",
                "manager",
                "invoice_lead_days",
                "credit_limit",
                "ask_before_suspending",
            ],
        ]
        help_texts = {"extra_emails": _("Email addresses, separated by commas.")}

    def prepare(self) -> None:
        # One who has left stays on offer for their own customers, or any edit would drop them unasked.
        cast(ManagerField, self.fields["manager"]).queryset = roles.colleagues(also=self.instance.manager_id)
        if not self.target:
            self.initial = {**self.initial, "language": settings.LANGUAGE_CODE}
        else:
            # The product finds the customer by this id.
            self.fields["external_id"].disabled = True
            if _is_billed(self.target):
                self.fields["currency"].disabled = True
                self.fields["currency"].help_text = CurrencyFixed.message
        expect_currency(self.fields["credit_limit"], self["currency"].value())


@Action("add-customer", _("Add a customer"), Ability.SERVE_CUSTOMERS, above=Customer, form=CustomerForm)
def add(call: Call) -> Customer:
    with locking.locked_batch([], now=call.now, actor=call.actor) as batch:
        return batch.add_customer(call.form.instance).customer


@AccountAction("edit-customer", _("Edit"), Ability.SERVE_CUSTOMERS, on=Customer, form=CustomerForm, order=10)
def edit(account: Account, customer: Customer, data: dict[str, Any]) -> None:
    if data["currency"] != customer.currency and _is_billed(customer):
        raise CurrencyFixed
    change_details(account, data)


def change_details(account: Account, data: dict[str, Any]) -> None:
    customer = account.customer
    changed = {name: value for name, value in data.items() if getattr(customer, name) != value}
    for name, value in changed.items():
        setattr(customer, name, value)
    if "inn" in changed:
        customer.inn_typed_by_customer = False
    if "kind" in changed:
        due.look_again(account)
    if changed:
        account.record(EDITED)


@AccountAction(
    "confirm-inn",
    _("Confirm the INN"),
    Ability.SERVE_CUSTOMERS,
    on=Customer,
    offered=lambda customer: customer.inn_typed_by_customer,
    explanation=_(
        "Confirm it only if you know that it is this customer's. "
        "Transfers from it can then pay their invoices without naming a number."
    ),
    in_toolbar=False,
)
def confirm_inn(account: Account, customer: Customer, data: dict[str, Any]) -> None:
    customer.inn_typed_by_customer = False
    account.record(INN_CONFIRMED)


@AccountAction(
    "refuse-charges",
    _("Record a refusal of automatic charges"),
    Ability.SERVE_CUSTOMERS,
    on=Customer,
    explanation=_(
        "The saved card or SBP account is removed and never charged again. Invoices go out with a payment link."
    ),
    dangerous=True,
)
def refuse_charges(account: Account, customer: Customer, data: dict[str, Any]) -> None:
    account.record(REFUSED_CHARGES)
    cards.remove(account)


@AccountAction(
    "retry-customer",
    _("Try again now"),
    Ability.SERVE_CUSTOMERS,
    on=Customer,
    offered=lambda customer: customer.parked_count,
)
def retry(account: Account, customer: Customer, data: dict[str, Any]) -> None:
    customer.next_action_at = account.now
