"""What a plan charges for each meter."""

import copy
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, cast

from django import forms
from django.http import HttpRequest
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _

from backoffice import display, staff_actions
from backoffice.forms import StaffForm
from backoffice.line_forms import LinesForm
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.sections.catalogue.meters import plans_with
from backoffice.sections.catalogue.plans import locked
from backoffice.staff_actions import Action, Call
from billing.plans import check_edit, in_use, note_new_rates
from invoices.usage_lines import rates, show_quantity, show_unit_price
from subscriptions import tariffs
from subscriptions.models import Meter, Plan
from subscriptions.tariffs import Tariff

# A thousand to some people, and one to others.
_UNCLEAR = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")


class NumberField(forms.CharField):
    """A quantity or a unit price, typed with a comma or a point. It stays text, so that a zero counts as filled in."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(widget=forms.TextInput({"inputmode": "decimal", "autocomplete": "off"}), **kwargs)

    def clean(self, value: Any) -> str:
        text = "".join(super().clean(value).split())
        if _UNCLEAR.fullmatch(text):
            raise forms.ValidationError(_("Write thousands with no comma, and a fraction with a point."))
        try:
            return text and tariffs.plain(tariffs.number(text.replace(",", ".")))
        except tariffs.BadTariff as fault:
            raise forms.ValidationError(str(fault)) from None


class MeterField(forms.ModelChoiceField[Meter]):
    def __init__(self) -> None:
        super().__init__(Meter.objects.order_by("name"), label=_("meter"), to_field_name="code")

    def label_from_instance(self, obj: Meter) -> str:
        return ", ".join(filter(None, [obj.name, obj.unit]))


class RatesForm(LinesForm):
    most_lines = tariffs.MOST_TIERS
    lines_come_last = True

    meter = MeterField()
    included = NumberField(
        label=_("included in the price"),
        required=False,
        help_text=_("In each period, or in each month of a longer one."),
    )

    def line_fields(self) -> dict[str, forms.Field]:
        return {
            "up_to": NumberField(label=_("up to this quantity"), required=False),
            "unit_price": NumberField(label=f"{_('price of a unit with VAT')}, {self.target.currency}"),
        }

    def prepare(self) -> None:
        super().prepare()
        self.initial = {"meter": (code := self.request.GET.get("meter", ""))}
        if tariff := self.target.tariffs.get(code):
            stored = tariff.stored()
            self.initial["included"] = stored["included"]
            for index, tier in enumerate(stored["tiers"]):
                self.initial |= {f"{name}_{index}": value for name, value in tier.items()}


def _with_rates(plan: Plan, data: dict[str, Any]) -> Plan:
    tiers = [line | {"up_to": line["up_to"] or None} for line in data["lines"]]
    typed = {"meter": data["meter"].code, "included": data["included"], "tiers": tiers}
    return _edited(plan, list(({one["meter"]: one for one in plan.usage} | {typed["meter"]: typed}).values()))


def _edited(plan: Plan, usage: list[dict[str, Any]]) -> Plan:
    """An unsaved copy, if the rules allow it."""
    edited = copy.copy(plan)
    edited.usage = usage
    edited.clean()
    check_edit(edited)
    return edited


def _examples(tariff: Tariff) -> list[Decimal]:
    corners = [tariff.included, *(tier.up_to for tier in tariff.tiers if tier.up_to)]
    return sorted({*filter(None, corners), max(corners) * 2 or Decimal(1000)})


def _preview(call: Call) -> Panel:
    meter, currency = call.data["meter"], call.target.currency
    tariff = _with_rates(call.target, call.data).tariffs[meter.code]
    facts = [(_("new rates"), rates(meter, tariff, currency))]
    if old := call.target.tariffs.get(meter.code):
        facts.append((_("in place of"), rates(meter, old, currency)))
    return Panel(
        _("What will happen"),
        note=_("Subscribers get these rates for the running period too, and they can never be raised.")
        if in_use(call.target)
        else "",
        facts=facts,
        headings=[_("used"), _("cost of usage")],
        rows=[
            [show_quantity(quantity, meter), display.amount(tariff.cost(quantity), currency)]
            for quantity in _examples(tariff)
        ],
    )


@Action(
    "set-usage-rates",
    _("Charge for usage"),
    Ability.SET_RULES,
    on=Plan,
    form=RatesForm,
    offered=lambda plan: Meter.objects.exists(),
    explanation=_(
        "Each line prices the units above the line before. Quantities count from zero, the included units too. "
        "Leave the last line's quantity empty."
    ),
    preview=_preview,
    in_toolbar=False,
)
def set_rates(call: Call) -> None:
    plan = _with_rates(locked(call.target), call.data)
    note_new_rates(plan)
    plan.save(update_fields=["usage"])


class RemovalForm(StaffForm):
    meter = MeterField()

    def prepare(self) -> None:
        self.initial = {"meter": self.request.GET.get("meter")}
        cast(MeterField, self.fields["meter"]).queryset = Meter.objects.filter(code__in=self.target.tariffs)


@Action(
    "remove-usage-rates",
    _("Stop charging for a meter"),
    Ability.SET_RULES,
    on=Plan,
    form=RemovalForm,
    offered=lambda plan: plan.usage and not in_use(plan),
    in_toolbar=False,
    dangerous=True,
)
def remove_rates(call: Call) -> None:
    plan = locked(call.target)
    kept = [one for one in plan.usage if one["meter"] != call.data["meter"].code]
    _edited(plan, kept).save(update_fields=["usage"])


def _tiers(tariff: Tariff, meter: Meter, currency: str) -> Iterator[tuple[str, str]]:
    reached = tariff.included
    for tier in tariff.tiers:
        price = show_unit_price(tier.unit_price, currency)
        if tier.up_to is None:
            above = _("above %(quantity)s") % {"quantity": show_quantity(reached, meter)}
            yield price, above if reached else ""
        elif tier.up_to > reached:
            reached = tier.up_to
            yield price, _("up to %(quantity)s") % {"quantity": show_quantity(reached, meter)}


def _cells(plan: Plan, meter: Meter) -> list[object]:
    tariff = plan.tariffs[meter.code]
    prices = format_html_join("", "<div>{} {}</div>", _tiers(tariff, meter, plan.currency))
    return [show_quantity(tariff.included, meter) if tariff.included else None, prices]


@panel(Plan, 5)
def of_plan(request: HttpRequest, plan: Plan) -> Panel:
    controls = [("set-usage-rates", _("Edit"))]
    if not in_use(plan):
        controls.append(("remove-usage-rates", _("Remove")))
    rows = [
        [
            display.link(meter),
            *_cells(plan, meter),
            display.button_group(
                *(
                    staff_actions.row_button(request, slug, plan, label, meter=meter.code)
                    for slug, label in controls
                )
            ),
        ]
        for meter in Meter.objects.filter(code__in=plan.tariffs).order_by("name")
    ]
    return Panel(
        _("usage"),
        note="" if rows else _("This plan does not charge for usage."),
        headings=[_("meter"), _("included in the price"), _("price of a unit with VAT"), ""],
        rows=rows,
        buttons=[
            *staff_actions.buttons(request, "set-usage-rates", target=plan),
            *([] if Meter.objects.exists() else staff_actions.buttons(request, "add-meter")),
        ],
    )


@panel(Meter, 10)
def of_meter(request: HttpRequest, meter: Meter) -> Panel:
    rows = [
        [display.link(plan), *_cells(plan, meter)] for plan in plans_with(meter).order_by("currency", "price")
    ]
    return Panel(
        _("plans"),
        note="" if rows else _("No plan charges for it yet. Set its rates on a plan's page."),
        headings=[_("plan"), _("included in the price"), _("price of a unit with VAT")],
        rows=rows,
    )
