from collections import defaultdict
from datetime import date
from typing import Any

from django.contrib import admin, messages
from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import QuerySet
from django.db.models.functions import JSONObject
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation, roles
from backoffice.display import Column, amount
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.screens import Screen, listing
from backoffice.sections.catalogue import plans
from backoffice.sections.subscriptions.reading import in_snapshot
from billing import changes, prices
from core import clock, phrases
from customers.batch import Account
from customers.models import Customer
from dunning import brakes, cases, offers
from invoices.models import Accrual, Invoice
from subscriptions import agreements, catalogue
from subscriptions.models import Plan, Status, Subscription, Terms


def _standing(subscription: Subscription) -> str:
    if subscription.awaiting_release and subscription.is_live:
        return display.badge(_("imported, not yet released"), "warning")
    if not subscription.pauses_on:
        return display.status(subscription)
    if subscription.status == Status.PAUSED:
        pause = format_html("{} {}", _("paused until"), display.show(subscription.paused_until))
    else:
        pause = format_html("{} {}", _("pause from"), display.show(subscription.pauses_on))
    return display.with_note(display.status(subscription), pause)


def _policy(subscription: Subscription) -> str:
    return display.link(cases.governing_policy(*in_snapshot(subscription)).policy)


def _so_many(name: str, quantity: int) -> str:
    return f"{name} × {quantity}".removesuffix(" × 1")


def _with_add_ons(subscription: Any) -> str:
    names = {one["code"]: one["name"] for one in subscription.add_on_names}
    extras = (_so_many(names[one["plan"]], one["quantity"]) for one in subscription.add_ons)
    return " + ".join([subscription.plan.name, *extras])


def _price(subscription: Subscription) -> str:
    plan = subscription.plan
    return display.with_note(amount(subscription.price, plan.currency), f"/ {plans.period(plan)}")


def _price_with_add_ons(subscription: Subscription) -> str:
    if not subscription.add_ons:
        return ""
    return amount(agreements.held(*in_snapshot(subscription)).amount, subscription.plan.currency)


class PlanFilter(admin.SimpleListFilter):
    title = _("plan")
    parameter_name = "plan"
    kind = Plan.Kind.BASE

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [
            (plan.code, plans.with_price(plan))
            for plan in Plan.objects.filter(kind=self.kind).order_by("name", "price")
        ]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(plan__code=self.value()) if self.value() else queryset


class AddOnFilter(PlanFilter):
    title = _("add-ons")
    parameter_name = "add_on"
    kind = Plan.Kind.ADD_ON

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(add_ons__contains=[{"plan": self.value()}]) if self.value() else queryset


def released_message(count: int) -> str:
    return gettext("Subscriptions released: %(count)s.") % {"count": count}


class Subscriptions(Screen):
    model = Subscription
    starts_at = "customers_customer_changelist"
    when_empty = _(
        "A subscription starts from a customer's page, from your product through the API, or from an import."
    )
    related = ["customer", "plan"]
    columns = [
        Column(_("plan"), _with_add_ons, "plan__name"),
        display.OWNER,
        Column(_("status"), _standing, "status"),
        "collection",
        "quantity",
        Column(_("price per seat"), _price, "price"),
        Column(
            _("paid until"),
            lambda one: None if one.status == Status.PENDING else one.paid_until,
            "paid_until",
        ),
        "grace_ends_on",
        "cancel_on",
    ]
    details = [
        "access",
        "status_reason",
        "status_changed_at",
        "trial_ends_on",
        Column(_("a period with add-ons, before any discount"), _price_with_add_ons),
        Column(_("policy"), _policy),
        Column(_("reason for leaving"), lambda one: phrases.term("leaving", one.leaving_reason)),
        "leaving_comment",
    ]
    list_filter = ["status", "collection", PlanFilter, AddOnFilter, "awaiting_release"]
    search_fields = ["=receivables__invoices__number", *display.OWNER_SEARCH]
    search_help_text = display.SEARCH_HINT
    actions = ["release_selected"]
    # Whoever opens a stopped subscription mostly wants to set it going again.
    leads_page = ["resume", "invoice-to-return", "end-pause", "change-plan"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        names = Plan.objects.filter(kind=Plan.Kind.ADD_ON).values(each=JSONObject(code="code", name="name"))
        rows: QuerySet[Any] = super().get_queryset(request).annotate(add_on_names=ArraySubquery(names))
        return rows

    def first_steps(self, request: HttpRequest) -> list[str]:
        return [*navigation.button_to(request, self.starts_at), *navigation.button_to(request, "import")]

    def can_be_ticked(self, row: Subscription) -> bool:
        return row.awaiting_release

    def has_operate_permission(self, request: HttpRequest) -> bool:
        return roles.can(request, Ability.OPERATE)

    @admin.action(description=_("Release the selected imported subscriptions"), permissions=["operate"])
    def release_selected(self, request: HttpRequest, selected: QuerySet[Any]) -> None:
        ids = list(selected.filter(awaiting_release=True).values_list("pk", flat=True))
        count = brakes.release_imported(ids, now=clock.now(), actor=roles.actor(request))
        messages.success(request, released_message(count))


@panel(Customer, 10)
def of_customer(request: HttpRequest, customer: Customer) -> Panel | None:
    query = f"customer={customer.pk}"
    return listing(request, Subscription, lambda rows: rows.filter(customer=customer), query=query)


@panel(Subscription, 10)
def waiting_changes(request: HttpRequest, subscription: Subscription) -> Panel | None:
    account, subscription = in_snapshot(subscription)
    offered = [(row.starts_on, row) for row in agreements.terms(account, subscription, Terms.State.OFFERED)]
    # A pause moves the period that a price waits for.
    days = agreements.expected(account, subscription).takes_effect_on
    waiting = [
        *offered,
        *agreements.planned(account, subscription, *changes.WISHES),
        *((days[row.id], row) for _day, row in prices.pending(account, subscription)),
    ]
    rows = [
        [
            day,
            *_wish(account, subscription, day, row),
            row.get_state_display(),
            display.link(
                offers.open_upgrade(account, subscription) if row.state == Terms.State.OFFERED else None
            ),
        ]
        for day, row in sorted(waiting, key=lambda pair: pair[0])
        if not prices.calls_off(account, subscription, row)
    ]
    headings = [_("from"), _("plan"), _("quantity"), _("price"), _("status"), _("invoice")]
    return Panel(_("Changes to come"), headings=headings, rows=rows) if rows else None


def _wish(account: Account, subscription: Subscription, day: date, row: Terms) -> list[object]:
    plan, currency = row.plan_id and catalogue.plan(account, row.plan_id), account.customer.currency
    if not (plan and plan.is_add_on):
        return [plan and plan.name, row.quantity, amount(row.price, currency)]
    name = display.with_note(plan.name, plan.get_kind_display())
    if not row.quantity:
        return [name, _("will be removed"), None]
    base = agreements.schedule(account, subscription).on(day).rate
    return [
        name,
        row.quantity,
        amount(base.with_add_on(plan, row.quantity, row.price).item(plan).price, currency),
    ]


@panel(Subscription, 20)
def periods(request: HttpRequest, subscription: Subscription) -> Panel | None:
    served = list(subscription.periods.filter(superseded=False).order_by("-start")[:36])
    charges = Accrual.objects.filter(
        customer=subscription.customer_id, period__in=served, reason=Accrual.Reason.CHARGE
    )
    # By period, then by add-on. The base plan is under None.
    last_charges = defaultdict[object, dict[object, Accrual]](dict)
    for row in charges.select_related("plan").order_by("pk"):
        last_charges[row.period_id][row.add_on_id] = row
    invoices = (
        Invoice.objects.filter(receivable__period__in=served).select_related("receivable").order_by("pk")
    )
    last_invoice = {invoice.receivable.period_id: invoice for invoice in invoices}
    rows = []
    for period in served:
        charge, invoice = last_charges[period.id].pop(None, None), last_invoice.get(period.id)
        extras = [
            _so_many(str(one.plan), one.quantity) for one in last_charges[period.id].values() if one.quantity
        ]
        terms = [" + ".join([str(charge.plan or ""), *extras]), charge.quantity] if charge else [None, None]
        rows.append(
            [period.start, period.end, *terms, display.link(invoice), invoice and display.status(invoice)]
        )
    headings = [_("period start"), _("next period from"), _("plan"), _("seats"), _("invoice"), _("status")]
    return Panel(_("Latest periods"), headings=headings, rows=rows) if rows else None
