from typing import Any, cast

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.display import amount
from backoffice.forms import StaffForm
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.sections.subscriptions.lifecycle import PlanField, plans_of_kind
from backoffice.sections.subscriptions.reading import in_snapshot
from backoffice.sections.subscriptions.terms import quote_panel
from backoffice.staff_actions import AccountAction, row_button
from billing import add_ons
from customers.batch import Account
from invoices.models import Invoice
from subscriptions import agreements
from subscriptions.models import MAX_QUANTITY, Plan, Status, Subscription
from subscriptions.rating import Rate


def _on_sale(subscription: Subscription) -> QuerySet[Plan]:
    return plans_of_kind(Plan.Kind.ADD_ON).filter(
        currency__in=Plan.objects.filter(pk=subscription.plan_id).values("currency")
    )


def _can_change(subscription: Subscription) -> bool:
    return subscription.is_live and subscription.status != Status.SUSPENDED


class AddOnForm(StaffForm):
    add_on = PlanField(Plan.Kind.ADD_ON)
    quantity = forms.IntegerField(
        label=_("quantity"),
        min_value=0,
        max_value=MAX_QUANTITY,
        help_text=_("How many there will be in all. Zero removes the add-on."),
    )
    next_period = forms.BooleanField(label=_("From the next period, even if it is more"), required=False)

    def prepare(self) -> None:
        self.initial = {
            "add_on": self.request.GET.get("add_on"),
            "quantity": self.request.GET.get("quantity", 1),
        }
        cast(PlanField, self.fields["add_on"]).queryset = _on_sale(self.target)


@AccountAction(
    "set-add-on",
    _("Add or change an add-on"),
    Ability.SERVE_CUSTOMERS,
    on=Subscription,
    form=AddOnForm,
    offered=lambda subscription: _can_change(subscription) and _on_sale(subscription).exists(),
    explanation=_("More is invoiced for the days that are left. Less takes effect with the next period."),
    preview=lambda call: quote_panel(call, add_ons.quote),
    order=12,
)
def set_quantity(account: Account, subscription: Subscription, data: dict[str, Any]) -> Invoice | None:
    return add_ons.change(account, subscription, **data)[1]


@panel(Subscription, 5)
def held(request: HttpRequest, subscription: Subscription) -> Panel | None:
    if not subscription.add_ons:
        return None
    rate, currency = agreements.held(*in_snapshot(subscription)), subscription.plan.currency

    def controls(item: Rate) -> str:
        choices = [(_("Edit"), item.quantity), (_("Remove"), 0)] if _can_change(subscription) else []
        return display.button_group(
            *(
                row_button(request, "set-add-on", subscription, label, add_on=item.plan.pk, quantity=quantity)
                for label, quantity in choices
            )
        )

    return Panel(
        _("add-ons"),
        headings=[Plan.Kind.ADD_ON.label, _("quantity"), _("price"), _("for a period"), ""],
        rows=[
            [
                display.link(item.plan),
                item.quantity,
                amount(item.price, currency),
                amount(item.amount, currency),
                controls(item),
            ]
            for item in rate.items[1:]
        ],
    )
