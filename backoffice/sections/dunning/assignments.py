"""Which policy applies to what. Every way of paying always has a default, so those can only be changed."""

from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.display import Column
from backoffice.forms import StaffForm
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.screens import Screen, listing
from backoffice.staff_actions import AccountAction, Action, Call
from core.phrases import phrase
from customers.batch import Account
from customers.models import Customer
from dunning import policies
from dunning.models import Policy, PolicyAssignment
from payments import settlement
from subscriptions.models import Plan, Subscription

UNASSIGNED = phrase("policy.unassigned", _("The dunning policy “%(policy)s” is no longer assigned."))
_KEPT = _("Invoices already issued keep the policy they started with.")


def _applies_to(assignment: PolicyAssignment) -> str:
    if assignment.default_for:
        return gettext("Default: %(way)s") % {"way": assignment.get_default_for_display()}
    if assignment.subscription:
        return f"{gettext('subscription').capitalize()}: {assignment.subscription.plan}"
    if assignment.plan:
        return f"{gettext('plan').capitalize()}: {assignment.plan}"
    return gettext("All of the customer's subscriptions")


class Assignments(Screen):
    model = PolicyAssignment
    starts_at = "dunning_policy_changelist"
    when_empty = _(
        "Everyone follows the standard policies. To choose another, open a plan, a customer or a subscription."
    )
    related = ["policy", "plan", "customer", "subscription__plan"]
    columns = [
        Column(_("applies to"), _applies_to),
        display.OWNER,
        Column(_("policy"), lambda assignment: display.link(assignment.policy), "policy__name"),
    ]
    ordering = ["-default_for", "-customer", "pk"]
    list_filter = ["policy"]
    search_fields = display.OWNER_SEARCH

    def title_of(self, row: PolicyAssignment) -> str:
        return _applies_to(row)


@panel(Policy, 20)
def of_policy(request: HttpRequest, policy: Policy) -> Panel | None:
    query = f"policy__id__exact={policy.pk}"
    return listing(
        request, PolicyAssignment, lambda rows: rows.filter(policy=policy), query=query, without=()
    )


@panel(Plan, 10)
def of_plan(request: HttpRequest, plan: Plan) -> Panel | None:
    return listing(request, PolicyAssignment, lambda rows: rows.filter(plan=plan))


class PolicyChoice(StaffForm):
    policy = forms.ModelChoiceField(Policy.objects.order_by("name"), label=_("policy"), help_text=_KEPT)


@AccountAction(
    "customer-policy", _("Assign a policy"), Ability.GIVE_CONCESSIONS, on=Customer, form=PolicyChoice
)
def assign_to_customer(account: Account, customer: Customer, data: dict[str, Any]) -> None:
    policies.assign(account, data["policy"])


@AccountAction(
    "subscription-policy",
    _("Assign a policy"),
    Ability.GIVE_CONCESSIONS,
    on=Subscription,
    form=PolicyChoice,
    offered=lambda subscription: subscription.is_live,
    order=80,
)
def assign_to_subscription(account: Account, subscription: Subscription, data: dict[str, Any]) -> None:
    policies.assign(account, data["policy"], subscription)


@Action(
    "plan-policy",
    _("Assign a policy"),
    Ability.SET_RULES,
    on=Plan,
    form=PolicyChoice,
    offered=lambda plan: not plan.is_add_on,
)
def assign_to_plan(call: Call) -> None:
    PolicyAssignment.objects.update_or_create(plan=call.target, defaults=call.data)
    policies.wake_everyone(call.now)


@Action(
    "change-assignment",
    _("Choose another policy"),
    Ability.SET_RULES,
    on=PolicyAssignment,
    form=PolicyChoice,
    offered=lambda assignment: assignment.customer_id is None,
    in_rows=True,
)
def change(call: Call) -> None:
    PolicyAssignment.objects.filter(pk=call.target.pk).update(**call.data)
    policies.wake_everyone(call.now)


@Action(
    "remove-assignment",
    _("Remove"),
    Ability.SET_RULES,
    on=PolicyAssignment,
    offered=lambda assignment: not assignment.default_for,
    explanation=_KEPT,
    in_rows=True,
    dangerous=True,
)
def remove(call: Call) -> None:
    assignment = PolicyAssignment.objects.filter(pk=call.target.pk)
    if call.target.customer_id is None:
        assignment.delete()
        policies.wake_everyone(call.now)
        return
    with settlement.acting_on(call.target.customer_id, now=call.now, actor=call.actor) as account:
        assignment.delete()
        account.record(UNASSIGNED, policy=call.target.policy.name)
