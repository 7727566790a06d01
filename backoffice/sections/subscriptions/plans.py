import json

from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation
from backoffice.display import Column
from backoffice.forms import MoneyField, StaffModelForm, expect_currency
from backoffice.navigation import Menu
from backoffice.roles import Ability
from backoffice.screens import Screen
from backoffice.staff_actions import Action, Call, NotOffered
from billing.plans import FROZEN_IN_USE, in_use
from dunning import policies
from subscriptions.models import Plan


def _period(plan: Plan) -> str:
    unit = plan.get_interval_display()
    return unit if plan.interval_count == 1 else f"{unit} × {plan.interval_count}"


class Plans(Screen):
    model = Plan
    menu = Menu(navigation.SETTINGS, 10, "sell")
    columns = [
        "name",
        "code",
        Column(_("price"), lambda plan: display.amount(plan.price, plan.currency), "price"),
        Column(_("period"), _period),
        "vat",
        "trial_days",
        "is_public",
    ]
    details = [
        "next_vat",
        "next_vat_from",
        "trial_needs_card",
        Column(
            _("features"), lambda plan: json.dumps(plan.features, ensure_ascii=False) if plan.features else ""
        ),
    ]
    ordering = ["currency", "price"]
    search_fields = ["name", "code"]


class PlanForm(StaffModelForm):
    price = MoneyField(
        label=_("price"),
        allow_zero=True,
        help_text=_("Per seat, VAT included. Existing subscriptions keep the price they have."),
    )

    class Meta:
        model = Plan
        fields = [
            *["name", "code", "price", "currency", "interval", "interval_count", "vat", "next_vat"],
            *["next_vat_from", "trial_days", "trial_needs_card", "is_public", "features"],
        ]

    def prepare(self) -> None:
        if self.target and in_use(self.target):
            for name in FROZEN_IN_USE:
                self.fields[name].disabled = True
                self.fields[name].help_text = _("Fixed, because the plan has been subscribed to.")
        expect_currency(self.fields["price"], self["currency"].value())


@Action("add-plan", _("Add a plan"), Ability.SET_RULES, above=Plan, form=PlanForm)
@Action("edit-plan", _("Edit"), Ability.SET_RULES, on=Plan, form=PlanForm, order=10)
def save(call: Call) -> Plan:
    redefined = call.target and set(FROZEN_IN_USE) & set(call.form.changed_data)
    # The lock waits for a first subscription that is being committed just now.
    if redefined and in_use(Plan.objects.select_for_update().get(pk=call.target.pk)):
        raise NotOffered
    plan: Plan = call.form.save()
    if "code" in call.form.changed_data:
        # Policies name their fallback plan by its code.
        policies.wake_everyone(call.now)
    return plan
