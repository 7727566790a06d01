"""What a subscription has used, and its spending cap."""

from collections import defaultdict
from typing import Any

from django.http import HttpRequest
from django.utils.html import format_html_join
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, panels
from backoffice.display import amount
from backoffice.forms import MoneyField, StaffForm, price_in
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.sections.subscriptions.reading import in_snapshot
from backoffice.staff_actions import AccountAction, buttons
from billing import usage
from core.phrases import show_money
from customers.batch import Account
from invoices.models import Accrual, Invoice
from invoices.usage_lines import rates, show_quantity, workings
from subscriptions import agreements, metering
from subscriptions.metering import Reading
from subscriptions.models import Subscription

PERIODS_ON_A_PAGE = 12


def _is_metered(subscription: Subscription) -> bool:
    return subscription.is_live and bool(agreements.held(*in_snapshot(subscription)).tariffs)


def _days(reading: Reading) -> str:
    return display.days(reading.period.start, reading.period.span.last_day)


def _used(reading: Reading) -> str:
    quantity, included = show_quantity(reading.quantity, reading.meter), reading.tariff.included
    if not included:
        return quantity
    percent = int(reading.quantity * 100 / included)
    share = gettext("%(percent)s%% of %(included)s") % {
        "percent": percent,
        "included": show_quantity(included),
    }
    return display.with_note(
        quantity,
        display.badge(
            share.replace(" ", "\N{NO-BREAK SPACE}"), "warning" if percent >= usage.THRESHOLDS[0] else "plain"
        ),
    )


def _pricing(reading: Reading, currency: str) -> str:
    terms = rates(reading.meter, reading.tariff, currency).removeprefix(f"{reading.meter.name}: ")
    return display.with_note(terms, (reading.cost or reading.is_free) and workings(reading, currency))


@panel(Subscription, 12)
def so_far(request: HttpRequest, subscription: Subscription) -> Panel | None:
    account, subscription = in_snapshot(subscription)
    running, currency = metering.running(account, subscription), account.customer.currency
    if not (running or (subscription.is_live and agreements.held(account, subscription).tariffs)):
        return None
    cap = running[-1].period.cap if running else subscription.usage_cap
    is_reached = cap is not None and metering.is_at_cap(running, cap)
    marks = [display.badge(_("Reached"), "bad") if is_reached else ""]
    if cap is not None and cap != subscription.usage_cap:
        marks.append(
            gettext("%(amount)s from the next period")
            % {"amount": show_money(subscription.usage_cap or 0, currency)}
        )
    facts: list[tuple[object, object]] = [
        (_("cost of usage"), amount(sum(reading.amount for reading in running), currency)),
        (_("spending cap"), None if cap is None else display.with_note(amount(cap, currency), *marks)),
    ]
    return Panel(
        _("Usage so far"),
        note="" if running else _("Usage is not counted while there is no access."),
        facts=facts,
        headings=[_("meter"), _("period"), _("used"), _("how it is priced"), _("amount")],
        rows=[
            [
                display.link(reading.meter),
                _days(reading),
                _used(reading),
                _pricing(reading, currency),
                amount(reading.amount, currency),
            ]
            for reading in running
        ],
        buttons=buttons(request, "set-cap", "lift-cap", target=subscription),
    )


@panel(Subscription, 25)
def past_periods(request: HttpRequest, subscription: Subscription) -> Panel | None:
    latest = subscription.usage_periods.order_by("-start", "pk")
    periods, turns = panels.page_of(request, "usage", latest, PERIODS_ON_A_PAGE)
    if not periods:
        return None
    account, subscription = in_snapshot(subscription)
    # The engine reads no further back than this.
    account.customer.usage_from = periods[-1].start
    readings = {reading.period.id: reading for reading in metering.over(account, subscription)}
    billed = Accrual.objects.filter(customer=account.customer, usage_period__in=periods, credit_note=None)
    invoices = defaultdict[object, dict[Invoice | None, None]](dict)
    for charge in (
        billed.exclude(invoice__status=Invoice.Status.VOID).select_related("invoice").order_by("pk")
    ):
        invoices[charge.usage_period_id][charge.invoice] = None
    currency, rows = account.customer.currency, []
    for reading in (readings[period.id] for period in periods):
        waiting = _("%(amount)s is not invoiced yet") % {"amount": show_money(reading.unbilled, currency)}
        capped = _("%(amount)s over the spending cap is not billed") % {
            "amount": show_money(reading.cost - reading.amount, currency)
        }
        rows.append(
            [
                _days(reading),
                reading.meter.name,
                show_quantity(reading.quantity, reading.meter),
                show_quantity(reading.tariff.included, reading.meter),
                display.with_note(
                    amount(reading.amount, currency),
                    reading.unbilled and waiting,
                    reading.cost > reading.amount and capped,
                ),
                format_html_join(", ", "{}", zip(map(display.link, invoices[reading.period.id]))),
            ]
        )
    headings = [_("period"), _("meter"), _("used"), _("included in the price"), _("amount"), _("invoice")]
    return Panel(_("Usage in past periods"), headings=headings, rows=rows, buttons=turns)


class CapForm(StaffForm):
    cap = MoneyField(label=_("spending cap"), allow_zero=True)

    def prepare(self) -> None:
        self.initial = {"cap": self.target.usage_cap}
        price_in(self.fields["cap"], self.target.plan.currency)


@AccountAction(
    "set-cap",
    _("Set a spending cap"),
    Ability.GIVE_CONCESSIONS,
    on=Subscription,
    form=CapForm,
    offered=_is_metered,
    explanation=_(
        "In each period, no usage above it is billed, and the product is told when it is reached. Lowering it "
        "forgives nothing. Raising it lets this period's usage be billed up to the new cap."
    ),
    in_toolbar=False,
)
def set_cap(account: Account, subscription: Subscription, data: dict[str, Any]) -> None:
    usage.set_cap(account, subscription, data["cap"])


@AccountAction(
    "lift-cap",
    _("Lift the cap"),
    Ability.GIVE_CONCESSIONS,
    on=Subscription,
    offered=lambda subscription: subscription.is_live and subscription.usage_cap is not None,
    explanation=_("All of this period's usage will be billed, what was over the cap too."),
    in_toolbar=False,
)
def lift_cap(account: Account, subscription: Subscription, data: dict[str, Any]) -> None:
    usage.set_cap(account, subscription, None)
