from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation, roles
from backoffice.display import Column, amount
from backoffice.navigation import Menu
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.screens import Screen, listing
from core import clock, phrases
from customers import locking
from customers.models import Customer
from dunning import brakes, cases
from subscriptions.models import PlanChange, Subscription


def _standing(subscription: Subscription) -> str:
    if subscription.awaiting_release and subscription.is_live:
        return display.badge(_("imported, not yet released"), "warning")
    return display.status(subscription)


def _policy(subscription: Subscription) -> str:
    account = locking.snapshot(subscription.customer_id, now=clock.now())
    return display.link(cases.governing_policy(account, account.get(Subscription, subscription.id)).policy)


def _discount(subscription: Subscription) -> str:
    terms = {"percent": subscription.discount_percent, "periods": subscription.discount_periods}
    return (
        gettext("%(percent)s%%, periods left: %(periods)s") % terms if subscription.discount_periods else ""
    )


def released_message(count: int) -> str:
    return gettext("Subscriptions released: %(count)s.") % {"count": count}


class Subscriptions(Screen):
    model = Subscription
    menu = Menu(navigation.BOOKS, 20, "autorenew")
    related = ["customer", "plan"]
    columns = [
        Column(_("plan"), lambda subscription: subscription.plan.name, "plan__name"),
        display.OWNER,
        Column(_("status"), _standing, "status"),
        "collection",
        "quantity",
        Column(_("price per seat"), lambda one: amount(one.price, one.plan.currency), "price"),
        "paid_until",
        "grace_ends_on",
        "cancel_on",
    ]
    details = [
        "access",
        "status_reason",
        "status_changed_at",
        "trial_ends_on",
        Column(_("discount"), _discount),
        Column(_("policy"), _policy),
        Column(_("reason for leaving"), lambda one: phrases.term("leaving", one.leaving_reason)),
        "leaving_comment",
    ]
    list_filter = ["status", "collection", "plan", "awaiting_release"]
    search_fields = ["=periods__invoice__number", *display.OWNER_SEARCH]
    search_help_text = display.SEARCH_HINT
    actions = ["release_selected"]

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
    waiting = subscription.changes.filter(
        state__in=[PlanChange.State.PLANNED, PlanChange.State.AWAITING_PAYMENT]
    )
    rows = [
        [
            change.effective_date,
            change.plan.name,
            None if change.price_only else change.quantity,
            amount(change.price, change.plan.currency),
            change.get_state_display(),
            display.link(change.invoice),
        ]
        for change in waiting.select_related("plan", "invoice").order_by("effective_date")
    ]
    headings = [_("from"), _("plan"), _("seats"), _("price per seat"), _("status"), _("invoice")]
    return Panel(_("Changes to come"), headings=headings, rows=rows) if rows else None


@panel(Subscription, 20)
def periods(request: HttpRequest, subscription: Subscription) -> Panel | None:
    served = subscription.periods.filter(superseded=False).select_related("plan", "invoice")
    rows = [
        [
            period.start,
            period.end,
            period.plan.name,
            period.quantity,
            display.link(period.invoice),
            period.invoice and display.status(period.invoice),
        ]
        for period in served.order_by("-start")[:36]
    ]
    headings = [_("period start"), _("next period from"), _("plan"), _("seats"), _("invoice"), _("status")]
    return Panel(_("Latest periods"), headings=headings, rows=rows) if rows else None
