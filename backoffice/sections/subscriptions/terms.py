"""Changing what a subscription is and what it costs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice.display import amount
from backoffice.forms import MoneyField, ReasonForm, StaffForm, price_in
from backoffice.panels import Panel
from backoffice.roles import Ability
from backoffice.sections.subscriptions.lifecycle import PlanField
from backoffice.sections.subscriptions.reading import in_snapshot
from backoffice.staff_actions import AccountAction, Call
from billing import changes, concessions, prices
from core.phrases import show_date
from customers.batch import Account
from invoices.models import Invoice
from subscriptions import metering
from subscriptions.models import MAX_QUANTITY, Collection, Status, Subscription


def _is_live(subscription: Subscription) -> bool:
    return subscription.is_live


def _has_change_waiting(subscription: Subscription) -> bool:
    return changes.waiting(*in_snapshot(subscription)) is not None


class ChangeForm(StaffForm):
    plan = PlanField()
    quantity = forms.IntegerField(label=_("seats"), min_value=1, max_value=MAX_QUANTITY)
    next_period = forms.BooleanField(
        label=_("From the next period, even if it is an upgrade"), required=False
    )

    def prepare(self) -> None:
        self.initial = {"plan": self.target.plan_id, "quantity": self.target.quantity}


def quote_panel(call: Call, ask: Callable[..., changes.Quote] = changes.quote) -> Panel:
    with metering.without_today():
        steady = _quoted(call, ask)
    return replace(_quoted(call, ask), steady=steady)


def _quoted(call: Call, ask: Callable[..., changes.Quote]) -> Panel:
    account, subscription = in_snapshot(call.target)
    quote = ask(account, subscription, **call.data)
    currency = account.customer.currency
    notes = [
        gettext("The change takes effect once its invoice is paid.") if quote.waits_for_payment else "",
        gettext("The planned cancellation is undone.") if quote.undoes_cancellation else "",
        gettext("The subscription stays paused.") if subscription.status == Status.PAUSED else "",
        *quote.losses,
    ]
    return Panel(
        _("What will happen"),
        note=" ".join(filter(None, notes)),
        facts=[
            (_("plan"), quote.rate.name),
            (_("from"), quote.effective_date),
            (_("invoiced today"), amount(quote.total, currency)),
            (_("next renewal"), quote.next_renewal_date),
            (_("price of the next renewal"), amount(quote.next_renewal_amount, currency)),
        ],
        headings=[_("description"), _("amount")],
        rows=[[line.description, amount(line.amount, currency)] for line in quote.lines],
    )


@AccountAction(
    "change-plan",
    _("Change plan or seats"),
    Ability.SERVE_CUSTOMERS,
    on=Subscription,
    form=ChangeForm,
    offered=_is_live,
    preview=quote_panel,
    order=10,
)
def change_plan(account: Account, subscription: Subscription, data: dict[str, Any]) -> Invoice | None:
    return changes.change(account, subscription, **data)[1]


@AccountAction(
    "undo-change",
    _("Undo the planned change"),
    Ability.SERVE_CUSTOMERS,
    on=Subscription,
    offered=_has_change_waiting,
    explanation=_("If the period was already paid for on the planned terms, the difference is invoiced."),
    order=11,
)
def undo_change(account: Account, subscription: Subscription, data: dict[str, Any]) -> None:
    changes.undo(account, subscription)


class CollectionForm(StaffForm):
    collection = forms.ChoiceField(
        label=_("paid by"),
        choices=[choice for choice in Collection.choices if choice[0] != Collection.POSTPAID],
    )

    def prepare(self) -> None:
        self.initial = {"collection": self.target.collection}


@AccountAction(
    "set-collection",
    _("Change how it is paid"),
    Ability.SERVE_CUSTOMERS,
    on=Subscription,
    form=CollectionForm,
    offered=lambda subscription: subscription.is_live and not subscription.is_postpaid,
    order=20,
)
def set_collection(account: Account, subscription: Subscription, data: dict[str, Any]) -> None:
    concessions.set_collection(account, subscription, **data)


class PriceForm(ReasonForm):
    price = MoneyField(label=_("price per seat"), allow_zero=True)
    from_date = forms.DateField(label=_("not before"), required=False)
    field_order = ["price", "from_date"]

    def prepare(self) -> None:
        self.initial = {"price": self.target.price}
        price_in(self.fields["price"], self.target.plan.currency)


@AccountAction(
    "set-price",
    _("Set a negotiated price"),
    Ability.GIVE_CONCESSIONS,
    on=Subscription,
    form=PriceForm,
    offered=_is_live,
    explanation=_(
        "It starts with a period not yet paid for, and is announced by letter. A rise waits a week."
    ),
    order=30,
)
def set_price(account: Account, subscription: Subscription, data: dict[str, Any]) -> str:
    start = prices.agree_price(account, subscription, **data)
    return gettext("The price applies from %(day)s.") % {"day": show_date(start)}


class FreeDaysForm(ReasonForm):
    days = forms.IntegerField(label=_("number of days"), min_value=1, max_value=concessions.MOST_FREE_DAYS)
    field_order = ["days"]


@AccountAction(
    "give-free-days",
    _("Give free days"),
    Ability.GIVE_CONCESSIONS,
    on=Subscription,
    form=FreeDaysForm,
    offered=lambda subscription: subscription.status in (Status.TRIALING, Status.ACTIVE),
    explanation=_("The next renewal, and every one after it, moves back by this many days."),
    order=32,
)
def give_free_days(account: Account, subscription: Subscription, data: dict[str, Any]) -> None:
    concessions.give_free_days(account, subscription, **data)
