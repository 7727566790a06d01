"""What a subscription costs for given days, and the invoice lines that say so."""

from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache

from django.utils import translation
from django.utils.translation import gettext as _

from core import money
from core.phrases import show_date
from customers.batch import Account
from invoices.ledger import Line
from invoices.models import InvoiceLine
from subscriptions import holdings
from subscriptions.cycle import Cycle, Span
from subscriptions.models import Period, Plan, PlanChange, Subscription


@dataclass(frozen=True)
class Terms:
    plan: Plan
    quantity: int
    price: int
    discount_percent: int = 0

    @property
    def amount(self) -> int:
        """For a whole period."""
        return money.share(self.price * self.quantity, 100 - self.discount_percent, 100)

    def amount_for(self, span: Span, whole_days: int) -> int:
        return money.share(self.amount, span.days, whole_days)


def current(account: Account, subscription: Subscription) -> Terms:
    return Terms(holdings.plan(account, subscription.plan_id), subscription.quantity, subscription.price)


def of_period(account: Account, period: Period) -> Terms:
    return Terms(
        holdings.plan(account, period.plan_id), period.quantity, period.price, period.discount_percent
    )


def cycle(account: Account, subscription: Subscription) -> Cycle:
    plan = holdings.plan(account, subscription.plan_id)
    return Cycle(plan.interval, plan.interval_count, subscription.anchor, subscription.anchor_day)


def first_period(plan: Plan, start: date) -> Span:
    """A whole period that makes `start` the anchor."""
    return Cycle(plan.interval, plan.interval_count, start, start.day).around(start)


def changed(account: Account, terms: Terms, grid: Cycle, change: PlanChange) -> tuple[Terms, Cycle]:
    """The terms and period boundaries once `change` is in force."""
    if change.price_only:
        # A price is announced for one plan; if the customer has left that plan, it no longer concerns them.
        return replace(terms, price=change.price) if change.plan_id == terms.plan.id else terms, grid
    plan = holdings.plan(account, change.plan_id)
    if not plan.renews_like(terms.plan):
        start = change.effective_date
        # The 31st stays the anchor day when the change falls on the last day of a short month.
        keeps_day = grid.interval in ("month", "year") and grid.around(start).start == start
        grid = Cycle(plan.interval, plan.interval_count, start, grid.anchor_day if keeps_day else start.day)
    price = terms.price if plan.id == terms.plan.id else change.price
    return Terms(plan, change.quantity, price), grid


def on(account: Account, subscription: Subscription, day: date) -> tuple[Terms, Span]:
    """The terms that will hold on a day not yet invoiced, and the whole period around that day."""
    terms, grid = current(account, subscription), cycle(account, subscription)
    for change in holdings.changes(account, subscription, PlanChange.State.PLANNED):
        if change.effective_date <= day:
            terms, grid = changed(account, terms, grid, change)
    if subscription.discount_periods and terms.plan.renews_like(holdings.plan(account, subscription.plan_id)):
        terms = replace(terms, discount_percent=subscription.discount_percent)
    return terms, grid.around(day)


def priced_on(account: Account, subscription: Subscription, terms: Terms, day: date) -> Terms:
    """`terms` at the price announced for their plan by that day, if there is one."""
    for change in holdings.changes(account, subscription, PlanChange.State.PLANNED):
        if change.price_only and change.plan_id == terms.plan.id and change.effective_date <= day:
            terms = replace(terms, price=change.price)
    return terms


def add_period(
    account: Account, subscription: Subscription, terms: Terms, span: Span, whole_days: int
) -> Period:
    return account.add(
        Period(
            subscription_id=subscription.id,
            start=span.start,
            end=span.end,
            whole_days=whole_days,
            plan_id=terms.plan.id,
            quantity=terms.quantity,
            price=terms.price,
            discount_percent=terms.discount_percent,
        )
    )


def title(account: Account, plan: Plan, span: Span) -> str:
    return _title(account.customer.language, plan.name, span)


# A day's renewals share a few titles, and switching the language costs more than the rest of a line.
@lru_cache(maxsize=1024)
def _title(language: str, plan_name: str, span: Span) -> str:
    with translation.override(language):
        return _("Subscription “%(plan)s”, %(start)s – %(end)s") % {
            "plan": plan_name,
            "start": show_date(span.start),
            "end": show_date(span.last_day),
        }


def line(
    account: Account, terms: Terms, span: Span, whole_days: int, kind: str = InvoiceLine.Kind.PERIOD
) -> Line:
    description, amount = title(account, terms.plan, span), terms.amount_for(span, whole_days)
    if terms.discount_percent:
        with translation.override(account.customer.language):
            description += ", " + _("%(percent)s%% off") % {"percent": terms.discount_percent}
    if kind == InvoiceLine.Kind.UNUSED_DAYS:
        with translation.override(account.customer.language):
            description, amount = _("Unused days: %(line)s") % {"line": description}, -amount
    return Line(
        kind, description, amount, terms.plan.vat_on(span.start), terms.quantity, span.start, span.end
    )
