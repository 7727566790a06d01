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
from billing import changes, prices
from core import clock, phrases
from customers import locking
from customers.models import Customer
from dunning import brakes, cases, offers
from invoices.models import Accrual, Invoice
from subscriptions import agreements, catalogue
from subscriptions.models import Subscription, Terms


def _standing(subscription: Subscription) -> str:
    if subscription.awaiting_release and subscription.is_live:
        return display.badge(_("imported, not yet released"), "warning")
    return display.status(subscription)


def _policy(subscription: Subscription) -> str:
    account = locking.snapshot(subscription.customer_id, now=clock.now())
    return display.link(cases.governing_policy(account, account.get(Subscription, subscription.id)).policy)


def _discount(subscription: Subscription) -> str:
    account, day = locking.snapshot(subscription.customer_id, now=clock.now()), subscription.billed_until
    phase = agreements.schedule(account, subscription).on(day)
    terms = {"percent": phase.rate_on(day).discount_percent, "periods": phase.discounted_periods_from(day)}
    return gettext("%(percent)s%%, periods left: %(periods)s") % terms if terms["periods"] else ""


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
    search_fields = ["=receivables__invoices__number", *display.OWNER_SEARCH]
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
    account = locking.snapshot(subscription.customer_id, now=clock.now())
    subscription, currency = account.get(Subscription, subscription.id), account.customer.currency
    offered = [(row.starts_on, row) for row in agreements.terms(account, subscription, Terms.State.OFFERED)]
    waiting = [
        *offered,
        *agreements.planned(account, subscription, *changes.WISHES),
        *prices.pending(account, subscription),
    ]
    rows = [
        [
            day,
            row.plan_id and catalogue.plan(account, row.plan_id).name,
            row.quantity,
            amount(row.price, currency),
            row.get_state_display(),
            display.link(
                offers.open_upgrade(account, subscription) if row.state == Terms.State.OFFERED else None
            ),
        ]
        for day, row in sorted(waiting, key=lambda pair: pair[0])
        if not prices.calls_off(account, subscription, row)
    ]
    headings = [_("from"), _("plan"), _("seats"), _("price per seat"), _("status"), _("invoice")]
    return Panel(_("Changes to come"), headings=headings, rows=rows) if rows else None


@panel(Subscription, 20)
def periods(request: HttpRequest, subscription: Subscription) -> Panel | None:
    served = list(subscription.periods.filter(superseded=False).order_by("-start")[:36])
    charges = Accrual.objects.filter(
        customer=subscription.customer_id, period__in=served, reason=Accrual.Reason.CHARGE
    )
    last_charge = {charge.period_id: charge for charge in charges.select_related("plan").order_by("pk")}
    invoices = (
        Invoice.objects.filter(receivable__period__in=served).select_related("receivable").order_by("pk")
    )
    last_invoice = {invoice.receivable.period_id: invoice for invoice in invoices}
    rows = []
    for period in served:
        charge, invoice = last_charge.get(period.id), last_invoice.get(period.id)
        terms = [charge.plan and charge.plan.name, charge.quantity] if charge else [None, None]
        rows.append(
            [period.start, period.end, *terms, display.link(invoice), invoice and display.status(invoice)]
        )
    headings = [_("period start"), _("next period from"), _("plan"), _("seats"), _("invoice"), _("status")]
    return Panel(_("Latest periods"), headings=headings, rows=rows) if rows else None
