from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.display import Column
from backoffice.forms import MoneyField, StaffModelForm, expect_currency
from backoffice.roles import Ability
from backoffice.screens import Screen
from backoffice.sections.catalogue.features import FeaturesField, as_lines
from backoffice.staff_actions import Action, Call
from billing.access import Features
from billing.plans import FROZEN_IN_USE, check_edit, in_use
from core.phrases import show_money
from dunning import policies
from subscriptions.models import Plan

_OF_BASE_PLANS = ["trial_days", "trial_needs_card", "group", "can_pause"]


def period(plan: Plan) -> str:
    unit = plan.get_interval_display()
    return unit if plan.interval_count == 1 else f"{unit} × {plan.interval_count}"


def with_price(plan: Plan) -> str:
    """For a list to choose from, where a monthly plan and a yearly one may have the same name."""
    return f"{plan.name}: {show_money(plan.price, plan.currency)} / {period(plan)}"


def _price(plan: Plan) -> str:
    return display.with_note(display.amount(plan.price, plan.currency), plan.usage and _("plus usage"))


class Plans(Screen):
    model = Plan
    when_empty = _("A plan is a price for a period. Add one before anyone can subscribe.")
    columns = [
        "name",
        "code",
        "kind",
        "group",
        Column(_("price"), _price, "price"),
        Column(_("period"), period),
        "vat",
        "trial_days",
        "is_public",
    ]
    details = [
        "next_vat",
        "next_vat_from",
        Column(
            _("checkout asks for a card before the trial"),
            lambda plan: None if plan.is_add_on else plan.trial_needs_card,
        ),
        Column(_("customers can pause it"), lambda plan: None if plan.is_add_on else plan.can_pause),
        Column(_("features"), lambda plan: ", ".join(as_lines(plan.features).splitlines())),
    ]
    ordering = ["-kind", "currency", "price"]
    list_filter = ["kind"]
    search_fields = ["name", "code"]


class PlanForm(StaffModelForm):
    price = MoneyField(
        label=_("price"),
        allow_zero=True,
        help_text=_("Per seat, VAT included. Existing subscriptions keep the price they have."),
    )

    features = FeaturesField()

    class Meta:
        model = Plan
        fields = [
            *["name", "code", "kind", "price", "currency", "interval", "interval_count", "vat", "next_vat"],
            *[
                "next_vat_from",
                "trial_days",
                "trial_needs_card",
                "group",
                "can_pause",
                "is_public",
                "features",
            ],
        ]
        help_texts = {
            "kind": _(
                "An add-on is bought on top of a subscription. It has no group, trial or pause of its own."
            )
        }

    def prepare(self) -> None:
        if self.target and in_use(self.target):
            for name in FROZEN_IN_USE:
                self.fields[name].disabled = True
                self.fields[name].help_text = _("Fixed, because the plan has been subscribed to.")
            if self.target.is_add_on:
                for name in _OF_BASE_PLANS:
                    del self.fields[name]
        expect_currency(self.fields["price"], self["currency"].value())

    def clean_features(self) -> Features:
        """The product may rely on the shape, so an object stays one when its last value is removed."""
        typed: Features = self.cleaned_data["features"]
        was_object = self.target and isinstance(self.target.features, dict)
        return dict.fromkeys(typed, True) if was_object and isinstance(typed, list) else typed


@Action("add-plan", _("Add a plan"), Ability.SET_RULES, above=Plan, form=PlanForm)
@Action("edit-plan", _("Edit"), Ability.SET_RULES, on=Plan, form=PlanForm, order=10)
def save(call: Call) -> Plan:
    plan: Plan = call.form.instance
    if call.target:
        plan.usage = locked(plan).usage
        check_edit(plan)
    plan.save()
    if {"code", "kind"} & set(call.form.changed_data):
        # Policies name their fallback plan by its code.
        policies.wake_everyone(call.now)
    return plan


def locked(plan: Plan) -> Plan:
    """The lock waits for another edit, and for a first subscription that is being committed just now."""
    return Plan.objects.select_for_update().get(pk=plan.pk)
