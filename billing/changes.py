"""Changing plan, seats or add-ons: at once, once paid for, or from the next period.

They are separate wishes, so changing one keeps what is planned for the others.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from django.utils.translation import gettext_lazy as _

from billing import cancellation, change_losses, rebill
from core.phrases import phrase
from core.refusals import Refusal
from customers.batch import Account
from dunning import offers, outlook
from dunning.blockers import Step, blockers
from invoices import receivables
from invoices.lines import Line
from invoices.models import Invoice, InvoiceLine
from payments import lost_money
from payments.attempts.pages import ChargeUnderWay
from subscriptions import agreements, catalogue, metering, opening
from subscriptions.models import Plan, Reason, Status, Subscription, Terms
from subscriptions.rating import Rate, Schedule

PLANNED = phrase("change.planned", _("From %(start_date)s: “%(plan)s”, seats: %(seats)s."))
UNDONE = phrase("change.undone", _("The change to “%(plan)s”, seats: %(seats)s, will not happen."))

WISHES = (Terms.Kind.PLAN, Terms.Kind.SEATS, Terms.Kind.ADD_ON)


class PayFirst(Refusal):
    code = "unpaid_invoice"
    message = _("Please pay the open invoice first.")


class NothingChanges(Refusal):
    code = "nothing_changes"
    message = _("The subscription is already on these terms.")


class ChangeAlreadyPaid(Refusal):
    code = "change_already_paid"
    message = _("The next period is already paid for on other terms. Try again once it has started.")


class NothingToUndo(Refusal):
    code = "no_planned_change"
    message = _("No change is planned.")


@dataclass(frozen=True)
class Quote:
    """What a change would do and cost. The change itself is this quote carried out."""

    rate: Rate
    effective_date: date
    # False when it waits for the next period.
    at_once: bool
    # By card or link, an upgrade takes effect only when its invoice is paid.
    waits_for_payment: bool
    next_renewal_date: date
    next_renewal_amount: int
    undoes_cancellation: bool
    # What the customer has or has planned, and would lose, each in a sentence.
    losses: Sequence[str]
    wishes: Sequence[Terms]
    difference: rebill.Difference
    # With the change made.
    schedule: Schedule

    @property
    def lines(self) -> list[Line]:
        """What is invoiced today."""
        return self.difference.lines

    @property
    def total(self) -> int:
        return self.difference.total


@dataclass(frozen=True)
class Waiting:
    """Terms that are not in force yet."""

    rate: Rate
    effective_date: date
    awaits_payment: bool
    rows: Sequence[Terms]


def quote(
    account: Account,
    subscription: Subscription,
    *,
    plan: Plan | None = None,
    quantity: int | None = None,
    add_ons: Mapping[Plan, int] | None = None,
    next_period: bool = False,
) -> Quote:
    """An upgrade is for today unless `next_period` is asked for; anything else is for the next period."""
    held = agreements.held(account, subscription)
    plan = plan or held.plan
    wanted = replace(
        held,
        plan=plan,
        quantity=held.quantity if quantity is None else quantity,
        price=held.price if plan == held.plan else plan.price,
    )
    opening.require_live(subscription)
    if subscription.status == Status.SUSPENDED:
        raise PayFirst
    opening.check_terms(account, plan, wanted.quantity, wanted.price, of=subscription)
    wanted = opening.with_add_ons(wanted, add_ons or {})
    if wanted == held:
        raise NothingChanges
    for payment in lost_money.paid_for(account, subscription):
        if lost_money.costs(account, subscription, payment.amount):
            # It was renewed on the present terms, so the change came after that.
            raise lost_money.RenewalAwaited
    if subscription.status == Status.PAUSED:
        if outlook.is_behind(subscription):
            raise PayFirst
        return _quote(account, subscription, wanted, subscription.billed_until, at_once=True)
    if subscription.status == Status.PENDING or (subscription.status == Status.TRIALING and not next_period):
        return _quote(
            account, subscription, wanted, min(account.today, subscription.paid_until), at_once=True
        )
    # A longer period from today would swallow days that were granted.
    lengthens = plan.nominal_days > held.plan.nominal_days and not (
        subscription.is_postpaid or rebill.has_granted_days(account, subscription)
    )
    counts = [(held.item(one).quantity, count) for one, count in (add_ons or {}).items()]
    is_more = wanted.amount > held.amount or (
        wanted.amount == held.amount and any(old < new for old, new in counts)
    )
    if not next_period and (is_more if plan.renews_like(held.plan) else lengthens):
        _require_paid_up(account, subscription)
        at_once = _quote(account, subscription, wanted, account.today, at_once=True)
        # If more was paid for than the new terms cost, it waits: unused days never turn into money.
        if at_once.total >= 0:
            return at_once
    return _quote(
        account, subscription, wanted, rebill.next_changeable_day(account, subscription), at_once=False
    )


def change(
    account: Account,
    subscription: Subscription,
    *,
    plan: Plan | None = None,
    quantity: int | None = None,
    add_ons: Mapping[Plan, int] | None = None,
    next_period: bool = False,
) -> tuple[Quote, Invoice | None]:
    """Do what `quote` says. Returns that quote and its invoice, if any."""
    require_changeable(account, subscription)
    quoted = quote(
        account, subscription, plan=plan, quantity=quantity, add_ons=add_ons, next_period=next_period
    )
    if not quoted.waits_for_payment:
        cancellation.resume(account, subscription)
    if is_repeat(account, subscription, quoted):
        return quoted, offers.open_upgrade(account, subscription)
    cancellation.drop_offer(account, subscription, Reason.CHANGED, moving_to=quoted.rate.plan.id)
    if quoted.waits_for_payment:
        for row in quoted.wishes:
            account.add(row).state = Terms.State.OFFERED
        return quoted, rebill.offer(account, quoted.difference)
    replaced = _replaced(account, subscription, quoted.wishes)
    dropped = [row for row in replaced if row not in quoted.wishes]
    cancellation.drop_wishes(account, subscription, dropped, quoted.rate.plan.id)
    for row in quoted.wishes:
        if row not in replaced:
            account.add(row)
    invoice = rebill.apply(account, quoted.difference)
    metering.lower_cap_floor(account, subscription)
    if not quoted.at_once:
        account.record(
            PLANNED, start_date=quoted.effective_date, plan=quoted.rate.name, seats=quoted.rate.quantity
        )
    return quoted, invoice


def waiting(account: Account, subscription: Subscription) -> Waiting | None:
    """The customer's change that has not taken effect yet: an unpaid upgrade, or else the latest one planned."""
    if offered := agreements.terms(account, subscription, Terms.State.OFFERED):
        day = offered[0].starts_on
        return Waiting(_schedule_with(account, subscription, offered).on(day).rate, day, True, offered)
    for day, _row in (planned := agreements.planned(account, subscription, *WISHES))[-1:]:
        rows = [row for other_day, row in planned if other_day == day]
        return Waiting(agreements.schedule(account, subscription).on(day).rate, day, False, rows)
    return None


def undo(account: Account, subscription: Subscription) -> Invoice | None:
    """Withdraw the change that is waiting. If its period was already paid for, the difference is invoiced."""
    require_changeable(account, subscription)
    undone, invoice = waiting(account, subscription), None
    if undone is None:
        raise NothingToUndo
    if undone.awaits_payment:
        cancellation.drop_offer(account, subscription, Reason.CHANGED)
    else:
        cancellation.drop_wishes(account, subscription, undone.rows)
        difference = rebill.plan(account, subscription, since=undone.effective_date)
        if difference.total < 0 or difference.new_period:
            raise ChangeAlreadyPaid
        invoice = rebill.apply(account, difference)
    account.record(UNDONE, plan=undone.rate.name, seats=undone.rate.quantity)
    return invoice


def honour_offer(account: Account, subscription: Subscription) -> None:
    """Put an upgrade in force if its invoice has just been paid."""
    offered = agreements.terms(account, subscription, Terms.State.OFFERED)
    if not offered or offers.open_upgrade(account, subscription):
        return
    *_earlier, invoice = (one for one in account.rows(Invoice) if offers.is_upgrade_of(one, subscription))
    if invoice.status == Invoice.Status.VOID:
        cancellation.drop_wishes(account, subscription, offered)
        return
    agreed = _schedule_with(account, subscription, offered)
    difference = rebill.plan(account, subscription, since=offered[0].starts_on, schedule=agreed)
    invoiced = [line.amount for line in account.find(InvoiceLine, invoice_id=invoice.id)]
    if [line.amount for line in difference.lines] == invoiced and not offers.is_stale(
        account, subscription, invoice
    ):
        cancellation.drop_wishes(account, subscription, _replaced(account, subscription, offered))
        for row in offered:
            row.state = Terms.State.AGREED
        cancellation.resume(account, subscription)
        rebill.apply(account, difference, paid_by=invoice)
        metering.lower_cap_floor(account, subscription)
        return
    # The money becomes credit, and goes towards the same upgrade at today's price.
    # Only what was asked for: a change that was planned for the rest may have taken effect since.
    wanted, kinds = agreed.on(offered[0].starts_on).rate, {row.kind for row in offered}
    plan = wanted.plan if Terms.Kind.PLAN in kinds else None
    quantity = wanted.quantity if Terms.Kind.SEATS in kinds else None
    add_ons = {
        catalogue.plan(account, row.plan_id): row.quantity or 0
        for row in offered
        if row.plan_id and row.kind == Terms.Kind.ADD_ON
    }
    agreements.withdraw(offered)
    rebill.void(account, invoice, Reason.CHANGED)
    try:
        change(account, subscription, plan=plan, quantity=quantity, add_ons=add_ons)
    except Refusal:
        cancellation.drop_wishes(account, subscription, offered)


def _quote(account: Account, subscription: Subscription, wanted: Rate, day: date, *, at_once: bool) -> Quote:
    held, wishes = agreements.held(account, subscription), []
    when = {"subscription_id": subscription.id, "starts_on": day, "waits_for_period": not at_once}
    if wanted.plan != held.plan:
        wishes.append(Terms(kind=Terms.Kind.PLAN, plan_id=wanted.plan.id, price=wanted.price, **when))
    if wanted.quantity != held.quantity:
        wishes.append(Terms(kind=Terms.Kind.SEATS, quantity=wanted.quantity, **when))
    removed = [replace(one, quantity=0) for one in held.add_ons if not wanted.item(one.plan).quantity]
    wishes += [
        opening.add_on_terms(one, **when) for one in (*wanted.add_ons, *removed) if one not in held.add_ons
    ]
    since = max(day, account.today)
    if not at_once:
        day, wishes = _less_what_is_planned(account, subscription, day, wishes)
    agreed = _schedule_with(account, subscription, wishes)
    difference = rebill.plan(account, subscription, since=since, schedule=agreed)
    if difference.new_period:
        renews_on = agreed.first_billable(difference.new_period.end)
    elif subscription.status in (Status.PENDING, Status.TRIALING) and at_once:
        renews_on = max(subscription.paid_until, account.today)
    else:
        renews_on = rebill.next_changeable_day(account, subscription)
    dropped = _replaced(account, subscription, wishes)
    renewal = agreements.renewal(account, subscription, renews_on, adding=wishes, dropping=dropped)
    losses = change_losses.of_planned(account, wishes, dropped)
    if (unpaid := waiting(account, subscription)) and unpaid.awaits_payment:
        losses += change_losses.of_unpaid(wishes, unpaid.rows, unpaid.rate)
    if any(wish.kind == Terms.Kind.PLAN for wish in wishes):
        losses += change_losses.of_move(account, subscription, agreed, renews_on)
    if difference.new_period:
        planned = agreements.planned(account, subscription, *WISHES)
        losses += change_losses.put_off(subscription, planned, agreed, renews_on)
    if at_once:
        losses += change_losses.on_usage(account, subscription, agreed.on(day).rate, difference)
    return Quote(
        rate=agreed.on(day).rate,
        effective_date=max(day, account.today),
        at_once=at_once,
        waits_for_payment=bool(difference.lines) and not subscription.by_transfer,
        next_renewal_date=renewal[0],
        next_renewal_amount=renewal[1],
        undoes_cancellation=subscription.cancel_on is not None,
        losses=losses,
        wishes=wishes,
        difference=difference,
        schedule=agreed,
    )


def _less_what_is_planned(
    account: Account, subscription: Subscription, day: date, wishes: list[Terms]
) -> tuple[date, list[Terms]]:
    """What is asked for again keeps its day and its price. If nothing is new, the answer is what was planned."""
    last = {_subject(row): (on, row) for on, row in agreements.planned(account, subscription, *WISHES)}
    new, again = [], []
    for wish in wishes:
        on, row = last.get(_subject(wish), (date.max, wish))
        if on <= day and (row.plan_id, row.quantity) == (wish.plan_id, wish.quantity):
            again.append((on, row))
        else:
            new.append(wish)
    if new:
        return day, new
    latest = max(on for on, _row in again)
    return latest, [row for on, row in again if on == latest]


def _schedule_with(account: Account, subscription: Subscription, wishes: Sequence[Terms]) -> Schedule:
    return agreements.schedule(
        account, subscription, adding=wishes, dropping=_replaced(account, subscription, wishes)
    )


def _replaced(account: Account, subscription: Subscription, wishes: Sequence[Terms]) -> list[Terms]:
    """What is planned for the same things, from the same day on."""
    subjects = set(map(_subject, wishes))
    planned = agreements.planned(account, subscription)
    return [row for day, row in planned if _subject(row) in subjects and day >= wishes[0].starts_on]


def _subject(row: Terms) -> object:
    return row.plan_id if row.kind == Terms.Kind.ADD_ON else row.kind


def is_repeat(account: Account, subscription: Subscription, quoted: Quote) -> bool:
    """Whether it is the very change that is waiting."""

    def gist(rows: Sequence[Terms]) -> set[object]:
        return {(row.plan_id, row.quantity, row.price, row.waits_for_period) for row in rows}

    if not (earlier := waiting(account, subscription)):
        return False
    same_day = earlier.effective_date == quoted.effective_date
    return (
        same_day
        and earlier.awaits_payment == quoted.waits_for_payment
        and gist(quoted.wishes) == gist(earlier.rows)
    )


def _require_paid_up(account: Account, subscription: Subscription) -> None:
    """Days that were not paid for must never be credited."""
    unpaid = receivables.unpaid_periods(account, subscription)
    owes = not all(rebill.is_replaceable(account, subscription, *pair) for pair in unpaid)
    behind = (owes or subscription.paid_until < account.today) and not subscription.is_postpaid
    if behind or subscription.status == Status.PAST_DUE:
        raise PayFirst
    held = catalogue.plan(account, subscription.plan_id)
    for day, row in agreements.planned(account, subscription, Terms.Kind.PLAN):
        assert row.plan_id
        if day < subscription.paid_until and not catalogue.plan(account, row.plan_id).renews_like(held):
            raise ChangeAlreadyPaid


def require_changeable(account: Account, subscription: Subscription) -> None:
    if blockers(account, subscription).stop(Step.CHANGE_TERMS):
        raise ChargeUnderWay(
            _("A card payment for this subscription is being processed. Try again once its result is known.")
        )
