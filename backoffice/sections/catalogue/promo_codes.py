from datetime import date
from typing import Any

from django import forms
from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import Count, OuterRef, QuerySet, Subquery, Sum, Value
from django.db.models.functions import Coalesce, JSONObject
from django.http import HttpRequest
from django.utils.html import format_html_join
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, panels
from backoffice.display import Column, amount
from backoffice.forms import MoneyField, StaffModelForm, expect_currency
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.screens import Screen
from backoffice.sections.catalogue.plans import with_price
from backoffice.staff_actions import Action, Call, NotOffered
from core import clock
from core.workdays import DAY
from invoices.accruals import ALL_DAYS
from invoices.models import Accrual
from payments.models import Attempt
from reports import promo_costs
from subscriptions.models import Concession, Plan, PromoCode
from subscriptions.promo_codes import all_uses

USES_ON_A_PAGE = 50


def _uses(code: object) -> QuerySet[Concession]:
    return all_uses().filter(promo_code=code)


def _discounted(code: object) -> QuerySet[Accrual]:
    return promo_costs.discounted(ALL_DAYS, promo_code=code)


def _was_used(promo: PromoCode) -> bool:
    """A use that was given back has left the code on its invoice, and a checkout under way has promised it."""
    checkouts = Attempt.objects.filter(state=Attempt.State.OPEN, trial_extras__promo_code__iexact=promo.code)
    billed = Accrual.objects.filter(promo_code=promo.code)
    return any(rows.exists() for rows in (_uses(promo.code), billed, checkouts))


def _require_unused(promo: PromoCode) -> None:
    if any(map(_was_used, PromoCode.objects.select_for_update().filter(pk=promo.pk))):
        raise NotOffered


def _size(promo: PromoCode) -> str:
    periods = gettext("periods: %(count)s") % {"count": promo.periods} if promo.periods else _("for good")
    return display.with_note(
        f"{promo.percent}%" if promo.percent else amount(promo.amount, promo.currency), periods
    )


def _standing(promo: Any) -> str:
    if (promo.expires_on or date.max) < promo.today:
        return display.badge(_("No longer valid"))
    if promo.max_uses and promo.uses >= promo.max_uses:
        return display.badge(_("Used up"), "warning")
    return display.badge(_("Can be used"), "good")


def _count(promo: Any) -> str:
    if not promo.max_uses:
        return str(promo.uses)
    return gettext("%(count)s of %(most)s") % {"count": promo.uses, "most": promo.max_uses}


def _cost(promo: Any) -> str:
    sums = ([amount(int(one["sum"]), one["currency"])] for one in promo.costs if one["sum"])
    return format_html_join(", ", "{}", sums)


def _plans(promo: PromoCode) -> object:
    return format_html_join(
        ", ", "{}", ((display.link(plan, with_price(plan)),) for plan in promo.plans.order_by("price"))
    ) or _("any plan")


class PromoCodes(Screen):
    model = PromoCode
    when_empty = _("A promo code gives a discount to whoever enters it.")
    columns = [
        "code",
        Column(_("discount"), _size),
        Column(_("status"), _standing),
        "expires_on",
        Column(_("times used"), _count, "uses"),
        Column(_("discounts given"), _cost),
    ]
    details = [Column(_("plans"), _plans), "new_customers_only"]
    search_fields = ["code"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        uses = _uses(OuterRef("code")).values("promo_code").annotate(count=Count("pk")).values("count")
        costs = _discounted(OuterRef("code")).values("plan__currency").annotate(sum=Sum("discounted"))
        rows: QuerySet[Any] = (
            super()
            .get_queryset(request)
            .annotate(
                today=Value(clock.now().date()),
                uses=Coalesce(Subquery(uses), 0),
                costs=ArraySubquery(
                    costs.order_by("plan__currency").values(
                        each=JSONObject(currency="plan__currency", sum="sum")
                    )
                ),
            )
        )
        return rows


@panel(PromoCode, 10)
def uses(request: HttpRequest, promo: PromoCode) -> Panel:
    latest = _uses(promo.code).select_related("customer", "subscription__plan").order_by("-pk")
    shown, turns = panels.page_of(request, "uses", latest, USES_ON_A_PAGE)
    theirs = _discounted(promo.code).filter(subscription__in=[use.subscription_id for use in shown])
    costs = dict(theirs.values_list("subscription").annotate(Sum("discounted")))
    rows = [
        [
            use.given_on,
            display.link(use.customer),
            display.link(use.subscription, use.subscription.plan),
            display.status(use.subscription),
            amount(costs.get(use.subscription_id), use.customer.currency),
        ]
        for use in shown
    ]
    return Panel(
        _("Who has used it"),
        note="" if rows else _("Nobody has used it yet."),
        headings=[_("date"), _("customer"), _("subscription"), _("status"), _("discounts given")],
        rows=rows,
        buttons=turns,
    )


class PlansField(forms.ModelMultipleChoiceField[Plan]):
    def label_from_instance(self, obj: Plan) -> str:
        return with_price(obj)


class PromoCodeForm(StaffModelForm):
    amount = MoneyField(
        label=_("amount off"), required=False, help_text=_("Off each period, in place of a percent.")
    )
    plans = PlansField(
        Plan.objects.filter(kind=Plan.Kind.BASE).order_by("currency", "price"),
        label=_("plans"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("Leave empty for any plan."),
    )

    class Meta:
        model = PromoCode
        fields = [
            *["code", "percent", "amount", "currency", "periods", "plans", "expires_on", "max_uses"],
            "new_customers_only",
        ]
        labels = {"periods": _("number of periods")}
        help_texts = {"currency": _("Of the amount. Needed only if plans are priced in several currencies.")}

    def prepare(self) -> None:
        if self.target and _was_used(self.target):
            self.fields["code"].disabled = True
            self.fields["code"].help_text = _("Fixed, because the code has been used.")
        if currency := self["currency"].value():
            expect_currency(self.fields["amount"], currency)

    def clean_expires_on(self) -> date | None:
        day: date | None = self.cleaned_data["expires_on"]
        if day and day < clock.now().date() and "expires_on" in self.changed_data:
            raise forms.ValidationError(_("This day is already over."))
        return day

    def clean(self) -> dict[str, Any]:
        super().clean()
        data = self.cleaned_data
        if not self.errors and (data["percent"] is None) == (data["amount"] is None):
            raise forms.ValidationError(_("Give either a percent or an amount."))
        return data

    def _post_clean(self) -> None:
        # The model would blame a mistyped amount for being absent too, and name its constraint.
        if not self.errors:
            super()._post_clean()  # type: ignore[misc]  # the stubs leave it out
            currency = self.instance.currency
            if currency and any(plan.currency != currency for plan in self.cleaned_data["plans"]):
                self.add_error("plans", _("Choose plans that are priced in the currency of the amount."))


@Action("add-promo-code", _("Add a promo code"), Ability.SET_RULES, above=PromoCode, form=PromoCodeForm)
@Action(
    "edit-promo-code",
    _("Edit"),
    Ability.SET_RULES,
    on=PromoCode,
    form=PromoCodeForm,
    explanation=_("Those who have used it keep the discount that they got."),
    order=10,
)
def save(call: Call) -> PromoCode:
    if call.target and call.form.instance.code != call.target.code:
        _require_unused(call.target)
    promo: PromoCode = call.form.save()
    return promo


@Action(
    "end-promo-code",
    _("Stop accepting it"),
    Ability.SET_RULES,
    on=PromoCode,
    offered=lambda promo: (promo.expires_on or date.max) >= clock.now().date(),
    explanation=_("Those who have used it keep the discount that they got."),
    dangerous=True,
)
def end(call: Call) -> None:
    PromoCode.objects.filter(pk=call.target.pk).update(expires_on=call.now.date() - DAY)


@Action(
    "remove-promo-code",
    _("Remove"),
    Ability.SET_RULES,
    on=PromoCode,
    offered=lambda promo: not _was_used(promo),
    dangerous=True,
    order=60,
)
def remove(call: Call) -> None:
    _require_unused(call.target)
    PromoCode.objects.filter(pk=call.target.pk).delete()
