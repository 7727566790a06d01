"""Starting and ending subscriptions."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from backoffice.forms import MoneyField, StaffForm, expect_currency
from backoffice.roles import Ability, can
from backoffice.sections.catalogue.plans import with_price
from backoffice.sections.subscriptions.reading import in_snapshot
from backoffice.staff_actions import AccountAction
from billing import cancellation, rebill, signup
from core.phrases import show_money
from customers.batch import Account
from customers.models import Customer
from invoices.models import Invoice
from subscriptions.models import MAX_QUANTITY, MOST_DISCOUNTED_PERIODS, Collection, Plan, Status, Subscription


def plans_of_kind(kind: str) -> QuerySet[Plan]:
    return Plan.objects.filter(kind=kind).order_by("currency", "price")


class PlanField(forms.ModelChoiceField[Plan]):
    def __init__(self, kind: Plan.Kind = Plan.Kind.BASE) -> None:
        super().__init__(plans_of_kind(kind), label=_("plan") if kind == Plan.Kind.BASE else kind.label)

    def label_from_instance(self, obj: Plan) -> str:
        return with_price(obj)


class SubscriptionForm(StaffForm):
    plan = PlanField()
    quantity = forms.IntegerField(label=_("seats"), min_value=1, max_value=MAX_QUANTITY, initial=1)
    collection = forms.ChoiceField(label=_("paid by"), choices=Collection.choices)
    paid_until = forms.DateField(
        label=_("paid until"),
        required=False,
        help_text=_(
            "Only if it was paid for elsewhere. Otherwise it starts today, with a trial or an invoice."
        ),
    )

    price = MoneyField(
        label=_("negotiated price per seat"),
        allow_zero=True,
        required=False,
        help_text=_("Leave empty for the plan's price."),
    )
    promo_code = forms.CharField(label=_("promo code"), max_length=40, required=False)
    discount_percent = forms.IntegerField(
        label=_("discount in percent"), min_value=1, max_value=100, required=False
    )
    discount_periods = forms.IntegerField(
        label=_("discounted periods"),
        min_value=1,
        max_value=MOST_DISCOUNTED_PERIODS,
        required=False,
    )

    def clean_plan(self) -> Plan:
        plan: Plan = self.cleaned_data["plan"]
        # The price is cleaned after it.
        expect_currency(self.fields["price"], plan.currency)
        return plan

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if not self.errors and bool(data["discount_percent"]) != bool(data["discount_periods"]):
            raise forms.ValidationError(_("Give a discount together with its number of periods."))
        if not self.errors and data["promo_code"] and data["discount_percent"]:
            raise forms.ValidationError(_("Give a promo code or a discount, not both."))
        counts = {plan: data.pop(name, None) for name, plan in self.on_sale.items()}
        return data | {"add_ons": {plan: count for plan, count in counts.items() if count}}

    def prepare(self) -> None:
        is_person = self.target.kind == Customer.Kind.PERSON
        self.initial = {"collection": Collection.LINK if is_person else Collection.TRANSFER}
        self.on_sale = {f"add_on_{plan.code}": plan for plan in plans_of_kind(Plan.Kind.ADD_ON)}
        for name, plan in self.on_sale.items():
            self.fields[name] = forms.IntegerField(
                label=_("quantity of the add-on “%(plan)s”") % {"plan": plan.name},
                help_text=with_price(plan),
                min_value=0,
                max_value=MAX_QUANTITY,
                required=False,
            )
        self.order_fields(["plan", "quantity", *self.on_sale])


@AccountAction(
    "subscribe",
    _("Add a subscription"),
    Ability.SERVE_CUSTOMERS,
    on=Customer,
    form=SubscriptionForm,
    order=20,
)
def subscribe(account: Account, customer: Customer, data: dict[str, Any]) -> Subscription:
    return signup.subscribe(account, **data)


def _can_run_out(subscription: Subscription) -> bool:
    """With no days left, cancelling would end it at once and for good."""
    if subscription.cancel_on or not subscription.is_running:
        return False
    account, subscription = in_snapshot(subscription)
    return cancellation.end_date(account, subscription) > account.today


@AccountAction(
    "cancel",
    _("Cancel at the period's end"),
    Ability.SERVE_CUSTOMERS,
    on=Subscription,
    offered=_can_run_out,
    explanation=_("Access lasts to the end of the period, and the cancellation can be undone until then."),
    dangerous=True,
)
def cancel(account: Account, subscription: Subscription, data: dict[str, Any]) -> None:
    cancellation.cancel(account, subscription, by_staff=True)


class CancelNowForm(StaffForm):
    def prepare(self) -> None:
        account, subscription = in_snapshot(self.target)
        paid = sum(amount for _invoice, amount in rebill.days_left(account, subscription))
        given, currency = rebill.given_credit_left(account, subscription), account.customer.currency
        choices = dict(cancellation.UnusedDays.choices)
        if not (paid and can(self.request, Ability.KEEP_BOOKS)):
            del choices[cancellation.UnusedDays.REFUND]
        if paid or given:
            label = _("The paid days that are left are worth %(amount)s")
            note = _("Of that, %(amount)s was given credit, which can only go back to the balance.")
            self.fields["unused_days"] = forms.ChoiceField(
                label=label % {"amount": show_money(paid + given, currency)},
                help_text=note % {"amount": show_money(given, currency)} if given else "",
                choices=list(choices.items()),
                widget=forms.RadioSelect,
            )


@AccountAction(
    "cancel-now",
    _("Cancel at once"),
    Ability.SERVE_CUSTOMERS,
    on=Subscription,
    form=CancelNowForm,
    offered=lambda subscription: subscription.is_live,
    explanation=_("Access ends now, for good. Unpaid prepaid invoices are voided."),
    dangerous=True,
)
def cancel_now(account: Account, subscription: Subscription, data: dict[str, Any]) -> None:
    cancellation.cancel_now(account, subscription, **data)


@AccountAction(
    "resume",
    _("Undo the cancellation"),
    Ability.SERVE_CUSTOMERS,
    on=Subscription,
    offered=lambda subscription: subscription.is_live and subscription.cancel_on,
    order=5,
)
def resume(account: Account, subscription: Subscription, data: dict[str, Any]) -> None:
    cancellation.resume(account, subscription)


@AccountAction(
    "invoice-to-return",
    _("Invoice to return"),
    Ability.SERVE_CUSTOMERS,
    on=Subscription,
    offered=lambda subscription: (
        subscription.status == Status.SUSPENDED and not subscription.awaiting_release
    ),
    explanation=_("Opens the invoice that restores access when paid, issuing one if there is none."),
    order=5,
)
def invoice_to_return(account: Account, subscription: Subscription, data: dict[str, Any]) -> Invoice:
    return signup.offer_return(account, subscription)
