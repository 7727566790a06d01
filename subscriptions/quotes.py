"""What a change of plan or seats would do and cost. The change itself uses the same quote, to the kopeck."""

from dataclasses import dataclass, replace
from datetime import date

from django.utils.translation import gettext_lazy as _

from core.refusals import Refusal
from customers.batch import Account
from invoices.ledger import Line
from invoices.models import InvoiceLine
from subscriptions import holdings, lifecycle, renewal, terms
from subscriptions.cancellation import AlreadyEnded
from subscriptions.cycle import Span
from subscriptions.models import Plan, PlanChange, Status, Subscription
from subscriptions.terms import Terms


class PayFirst(Refusal):
    code = "unpaid_invoice"
    message = _("Please pay the open invoice first.")


class NothingChanges(Refusal):
    code = "nothing_changes"
    message = _("The subscription is already on these terms.")


class ChangeAlreadyPaid(Refusal):
    code = "change_already_paid"
    message = _("The next period is already paid for on other terms. Try again once it has started.")


@dataclass(frozen=True)
class Quote:
    terms: Terms
    effective_date: date
    # False when it waits for the next period.
    at_once: bool
    # What is invoiced today; empty when nothing is.
    lines: list[Line]
    # By card or link, an upgrade takes effect only when its invoice is paid.
    waits_for_payment: bool
    next_renewal_date: date
    next_renewal_amount: int
    undoes_cancellation: bool

    @property
    def total(self) -> int:
        return sum(line.amount for line in self.lines)


def quote(
    account: Account,
    subscription: Subscription,
    *,
    plan: Plan | None = None,
    quantity: int | None = None,
    next_period: bool = False,
) -> Quote:
    """An upgrade is for today unless `next_period` is asked for; anything else is for the next period."""
    held = terms.current(account, subscription)
    plan = plan or held.plan
    price = held.price if plan.id == held.plan.id else plan.price
    wanted = Terms(plan, held.quantity if quantity is None else quantity, price)
    _check(account, subscription, held, wanted)

    def answer(day: date, renews_on: date, lines: list[Line] | None) -> Quote:
        return Quote(
            terms=wanted,
            effective_date=day,
            at_once=lines is not None,
            lines=lines or [],
            waits_for_payment=bool(lines) and not subscription.by_transfer,
            next_renewal_date=renews_on,
            next_renewal_amount=_renewal_amount(account, subscription, wanted, renews_on),
            undoes_cancellation=subscription.cancel_on is not None,
        )

    if subscription.status == Status.PENDING or (subscription.status == Status.TRIALING and not next_period):
        return answer(account.today, max(subscription.paid_until, account.today), [])
    later = renewal.next_changeable_day(account, subscription)
    same_interval = plan.renews_like(held.plan)
    lengthens = plan.nominal_days > held.plan.nominal_days and not subscription.is_postpaid
    if next_period or not (wanted.amount > held.amount if same_interval else lengthens):
        return answer(later, later, None)

    _check_paid_up(account, subscription)
    if same_interval:
        lines, renews_on = repricing(account, subscription, wanted, account.today), later
    else:
        start = max(account.today, subscription.trial_ends_on or account.today)
        whole = terms.first_period(plan, start)
        unused = [_unused(account, *days) for days in _paid_days(account, subscription, start)]
        lines, renews_on = [*unused, terms.line(account, wanted, whole, whole.days)], whole.end
    if sum(line.amount for line in lines) < 0:
        # More was paid for than the new terms cost: unused days never turn into money.
        return answer(later, later, None)
    return answer(account.today, renews_on, lines)


def repricing(account: Account, subscription: Subscription, wanted: Terms, start: date) -> list[Line]:
    """Two lines for each paid period from `start`: its days back at the price held, and again at the new one."""
    lines = []
    for held, span, whole_days in _paid_days(account, subscription, start):
        priced = terms.priced_on(account, subscription, wanted, span.start)
        discounted = replace(priced, discount_percent=held.discount_percent)
        lines.append(_unused(account, held, span, whole_days))
        lines.append(terms.line(account, discounted, span, whole_days, InvoiceLine.Kind.UPGRADE))
    return lines


def _unused(account: Account, held: Terms, span: Span, whole_days: int) -> Line:
    return terms.line(account, held, span, whole_days, InvoiceLine.Kind.UNUSED_DAYS)


def _paid_days(account: Account, subscription: Subscription, start: date) -> list[tuple[Terms, Span, int]]:
    """From `start` to the end of what is paid for. Trial and granted days cost nothing on any plan."""
    day, stretches = max(start, subscription.trial_ends_on or start), []
    periods = holdings.periods(account, subscription)
    while day < subscription.paid_until:
        if period := next((period for period in periods if period.start <= day < period.end), None):
            if period.invoice_id or period.price:
                stretches.append((terms.of_period(account, period), Span(day, period.end), period.whole_days))
            day = period.end
        else:
            # Paid for elsewhere, before the subscription came here.
            whole = terms.cycle(account, subscription).around(day)
            end = min(whole.end, subscription.paid_until, *(p.start for p in periods if p.start > day))
            stretches.append((terms.current(account, subscription), Span(day, end), whole.days))
            day = end
    return stretches


def _check(account: Account, subscription: Subscription, held: Terms, wanted: Terms) -> None:
    if not subscription.is_live:
        raise AlreadyEnded
    if subscription.status == Status.SUSPENDED:
        raise PayFirst
    lifecycle.check_terms(account, wanted.plan, wanted.quantity, wanted.price, of=subscription)
    if (wanted.plan.id, wanted.quantity) == (held.plan.id, held.quantity):
        raise NothingChanges


def _check_paid_up(account: Account, subscription: Subscription) -> None:
    """Days that were not paid for must never be credited."""
    unpaid = holdings.unpaid_periods(account, subscription)
    behind = subscription.paid_until < account.today or unpaid != renewal.reissuable(account, subscription)
    if subscription.status == Status.PAST_DUE or (behind and not subscription.is_postpaid):
        raise PayFirst
    held = holdings.plan(account, subscription.plan_id)
    for change in holdings.changes(account, subscription, PlanChange.State.PLANNED):
        paid_for = change.effective_date < subscription.paid_until
        if paid_for and not holdings.plan(account, change.plan_id).renews_like(held):
            raise ChangeAlreadyPaid


def _renewal_amount(account: Account, subscription: Subscription, wanted: Terms, day: date) -> int:
    wanted = terms.priced_on(account, subscription, wanted, day)
    discounted = subscription.discount_periods or any(
        period.discount_percent for period in renewal.reissuable(account, subscription)
    )
    if discounted and wanted.plan.renews_like(holdings.plan(account, subscription.plan_id)):
        wanted = replace(wanted, discount_percent=subscription.discount_percent)
    return wanted.amount
