"""Applies what a row says about its subscription."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import date
from itertools import chain
from typing import Any
from uuid import UUID

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backfills.models import ImportRecord
from backfills.subscriber_import import records
from backfills.subscriber_import.columns import status_word
from backfills.subscriber_import.subscriber_file import SubscriberRow, falls_on
from backfills.subscriber_import.summary import Summary
from billing import cancellation, signup
from core.phrases import phrase
from core.refusals import Refusal
from customers.batch import Account, Batch
from invoices.models import Receivable
from subscriptions import agreements, catalogue, opening, states
from subscriptions.cycle import Cycle, Span
from subscriptions.models import FOR_GOOD, Collection, Concession, Plan, Reason, Status, Subscription, Terms
from subscriptions.rating import Rate

UPDATED = phrase("import.subscription_updated", _("“%(plan)s”: an import changed %(columns)s."))

# Dunning marks a debtor past due once it has invoiced them here; a cancellation is a date, not a status, and a
# pause follows from its dates.
_ARRIVES_ACTIVE = ("past_due", "cancelling", "paused")
_NO_ACCESS = (Status.SUSPENDED, Status.CANCELLED)
_DATES = ("paid_until", "trial_ends_on", "cancel_on", "paused_until")


@dataclass(frozen=True)
class Imported:
    """The fields of a subscription that the file sets."""

    status: str
    collection: str
    quantity: int
    price: int
    paid_until: date
    anchor_day: int
    trial_ends_on: date | None
    cancel_on: date | None

    # The records of earlier imports may lack these.
    paused_until: date | None = None
    add_ons: dict[str, int] = field(default_factory=dict)  # by code
    discount_percent: int = 0
    discount_periods: int = 0

    @classmethod
    def of(cls, account: Account, subscription: Subscription) -> "Imported":
        values: dict[str, Any] = {one.name: getattr(subscription, one.name, 0) for one in fields(cls)}
        values["add_ons"] = {one["plan"]: one["quantity"] for one in subscription.add_ons}
        if subscription.status == Status.PAUSED:
            values["status"] = Status.ACTIVE
        for given in agreements.concessions(account, subscription):
            if given.kind == Concession.Kind.DISCOUNT:
                values |= {"discount_percent": given.percent, "discount_periods": given.periods}
        return cls(**values)

    @property
    def ends(self) -> bool:
        return self.status == Status.CANCELLED or self.cancel_on is not None


def find(account: Account, row: SubscriberRow, rows: list[SubscriberRow]) -> Subscription | None:
    """The one first imported with the row's plan or, if no row claims it so, one that has moved to that plan."""
    imported = [one for one in account.rows(Subscription) if one.imported_plan_id]
    listed = {each.plan.id for each in rows}
    first = (one for one in imported if one.imported_plan_id == row.plan.id)
    moved = (one for one in imported if one.plan_id == row.plan.id and one.imported_plan_id not in listed)
    return next(chain(first, moved), None)


def create(
    account: Account, row: SubscriberRow, rows: list[SubscriberRow], summary: Summary, *, hold: bool
) -> Subscription | None:
    """Returns None if the customer has, or once had, this plan by another road."""
    had_it = any(one.plan_id == row.plan.id for one in account.rows(Subscription))
    if had_it or records.recall(account, row.plan) is not None:
        # Remembered, so that the row stays out after that subscription moves to another plan.
        records.remember(account, row.plan)
        summary.warn(
            row.number,
            (
                gettext(
                    "Not used: the customer took the plan %(code)s here. No credit, card or detail is taken "
                    "from it."
                )
                % {"code": row.plan.code}
            ),
        )
        return None
    if dropped := _dropped_plan(account, rows):
        raise Refusal(
            gettext(
                "plan is %(code)s, but an earlier file gave this customer %(other_code)s, which has no "
                "row now. To change the plan, write %(other_code)s here and change it in the admin. To "
                "add a plan, list both."
            )
            % {"code": row.plan.code, "other_code": dropped.code}
        )
    if row.state != Status.CANCELLED and (rivals := opening.in_group_of(account, row.plan)):
        raise Refusal(
            gettext(
                "The customer also has %(code)s, and can hold only one plan of the group %(group)s. Keep "
                "the row of the plan in use, or give the other the status cancelled."
            )
            % {"code": catalogue.plan(account, rivals[0].plan_id).code, "group": row.plan.group}
        )
    written = _as_written(row)
    terms: dict[str, Any] = asdict(written) | {"add_ons": row.add_ons, "paused_until": None}
    subscription = signup.adopt(account, row.plan, awaiting_release=hold, **terms)
    _set_pause(account, subscription, written)
    records.remember(account, row.plan, **asdict(written))
    if row.cancel_on and row.ends_on != row.cancel_on:
        summary.warn(
            row.number,
            (
                gettext("It ends on %(ends_on)s, not %(cancel_on)s: it is paid until then.")
                % {"ends_on": row.ends_on, "cancel_on": row.cancel_on}
            ),
        )
    if subscription.status in _NO_ACCESS and row.paid_until > account.today:
        summary.warn(
            row.number,
            (
                gettext("It is %(state)s and gives no access, though paid until %(paid_until)s.")
                % {"state": status_word(row.state), "paid_until": row.paid_until}
            ),
        )
    return subscription


def update(account: Account, subscription: Subscription, row: SubscriberRow, summary: Summary) -> bool:
    """Follow the file only while the subscription is exactly as the last import left it, but for a
    cancellation, which always stops renewals."""
    known_by = catalogue.plan(account, subscription.imported_plan_id or row.plan.id)
    stored = records.recall(account, known_by) or records.as_stored(
        asdict(Imported.of(account, subscription))
    )
    dates: dict[str, Any] = {name: date.fromisoformat(stored[name]) for name in _DATES if stored.get(name)}
    last = Imported(**(stored | dates))
    wanted, here = _as_rewritten(row, last), Imported.of(account, subscription)
    if wanted in (last, here):
        return False
    columns = ", ".join(name for name, value in vars(wanted).items() if value != getattr(last, name))
    if obstacle := _obstacle(account, subscription, last, wanted):
        if wanted.ends and not last.ends:
            # Remembered, so that the same file does not cancel again what the customer resumes here.
            records.remember(account, known_by, **asdict(wanted))
            return _stop_renewing(account, subscription, row, obstacle, summary)
        summary.warn(
            row.number,
            (
                gettext("The change of %(columns)s is not applied: %(obstacle)s. Make it in the admin.")
                % {"columns": columns, "obstacle": obstacle}
            ),
        )
        return False
    if wanted.status != Status.CANCELLED:
        opening.check_terms(account, row.plan, wanted.quantity, wanted.price, of=subscription)
    # An add-on that stays keeps its price.
    counts = dict.fromkeys(last.add_ons, 0) | wanted.add_ons
    named = {catalogue.plan_with_code(account, code): quantity for code, quantity in counts.items()}
    _apply(
        account,
        subscription,
        wanted,
        opening.with_add_ons(agreements.held(account, subscription), named).add_ons,
    )
    records.remember(account, known_by, **asdict(wanted))
    account.record(UPDATED, plan=row.plan.name, columns=columns)
    return True


def _dropped_plan(account: Account, rows: list[SubscriberRow]) -> Plan | None:
    """A plan that an earlier file gave as running, and this one leaves out: the sign of an edited plan cell."""
    listed = {row.plan.id for row in rows}
    for record in account.rows(ImportRecord):
        if record.plan_id is None or record.plan_id in listed:
            continue
        own = [one for one in account.rows(Subscription) if one.imported_plan_id == record.plan_id]
        has_moved = any(one.plan_id in listed for one in own)
        was_ending = record.values.get("status") == Status.CANCELLED or record.values.get("cancel_on")
        if not (has_moved or (was_ending and not any(one.is_live for one in own))):
            return catalogue.plan(account, record.plan_id)
    return None


def _stop_renewing(
    account: Account, subscription: Subscription, row: SubscriberRow, obstacle: str, summary: Summary
) -> bool:
    """Cancel it as its customer would here: it keeps the days that are paid for, in either system."""
    if not subscription.is_live or subscription.cancel_on:
        return False
    paid_there = row.ends_on if row.state not in _NO_ACCESS and subscription.is_running else None
    cancellation.cancel(account, subscription, not_before=paid_there or date.min, quietly=True)
    if not subscription.is_live:
        subscription.awaiting_release = False
    elif paid_there and subscription.billed_until < row.paid_until:
        # So that neither undoing the cancellation nor a last invoice bills those days again.
        agreements.leave_unbilled(account, subscription, Span(subscription.billed_until, row.paid_until))
    summary.warn(
        row.number,
        (
            gettext(
                "It is not renewed, and ends on %(cancel_on)s. Its other terms stay as they are: "
                "%(obstacle)s."
            )
            % {"cancel_on": subscription.cancel_on, "obstacle": obstacle}
        ),
    )
    return True


def _as_written(row: SubscriberRow) -> Imported:
    pauses = (row.paused_until or date.min) > row.paid_until and row.state != Status.CANCELLED
    periods = FOR_GOOD if row.discount_periods is None else row.discount_periods
    return Imported(
        status=Status.ACTIVE if row.state in _ARRIVES_ACTIVE else row.state,
        collection=row.collection or Collection.LINK,
        quantity=row.quantity or 1,
        price=row.plan.price if row.price is None else row.price,
        paid_until=row.paid_until,
        anchor_day=row.anchor_day or row.paid_until.day,
        trial_ends_on=row.paid_until if row.state == Status.TRIALING else row.trial_ends,
        cancel_on=row.ends_on,
        paused_until=row.paused_until if pauses else None,
        add_ons={plan.code: quantity for plan, quantity in (row.add_ons or {}).items()},
        discount_percent=row.discount_percent or 0,
        discount_periods=periods if row.discount_percent else 0,
    )


def _as_rewritten(row: SubscriberRow, last: Imported) -> Imported:
    """An empty cell or a missing column leaves the value as it was."""
    written = _as_written(row)
    same_date = row.paid_until == last.paid_until
    keeps_status = not row.status and (same_date or last.status in _NO_ACCESS)
    keeps_anchor = not row.anchor_day and falls_on(last.anchor_day, row.paid_until)
    percent = last.discount_percent if row.discount_percent is None else row.discount_percent
    keeps_periods = percent and last.discount_percent and row.discount_periods is None
    wanted = replace(
        written,
        add_ons=last.add_ons if row.add_ons is None else written.add_ons,
        discount_percent=percent,
        discount_periods=_discount_left(row, last) if keeps_periods else written.discount_periods,
        status=last.status if keeps_status else written.status,
        collection=row.collection or last.collection,
        quantity=row.quantity or last.quantity,
        price=last.price if row.price is None else row.price,
        anchor_day=last.anchor_day if keeps_anchor else written.anchor_day,
        trial_ends_on=written.trial_ends_on or last.trial_ends_on,
        cancel_on=written.cancel_on or (last.cancel_on if same_date and keeps_status else None),
    )
    until = row.paused_until or last.paused_until
    pauses = until and until > row.paid_until and (row.paused_until or same_date)
    return replace(
        wanted, paused_until=until if pauses and wanted.status == Status.ACTIVE and not wanted.ends else None
    )


def _discount_left(row: SubscriberRow, last: Imported) -> int:
    """The periods that the other system has billed since the last file have had their discount."""
    if last.discount_periods == FOR_GOOD:
        return FOR_GOOD
    cycle = Cycle(row.plan.interval, row.plan.interval_count, last.paid_until, last.anchor_day)
    return max(last.discount_periods - max(cycle.index(row.paid_until), 0), 0)


def _obstacle(account: Account, subscription: Subscription, last: Imported, wanted: Imported) -> str | None:
    if not subscription.is_live:
        return gettext("the subscription is cancelled")
    if Imported.of(account, subscription) != last or subscription.id in account.batch.once(
        _billed_or_changed
    ):
        return gettext("the subscription has been billed or changed here")
    if last.cancel_on and not wanted.cancel_on and wanted.status != Status.CANCELLED:
        return gettext("an import never undoes a cancellation")
    # The sign of an older copy of the file. Following it would bill days that are paid for.
    if wanted.paid_until < last.paid_until and not subscription.awaiting_release:
        return gettext("paid_until would move back")
    if wanted.status == Status.TRIALING != last.status:
        return gettext("a trial cannot start again")
    return None


def _apply(account: Account, subscription: Subscription, wanted: Imported, add_ons: Sequence[Rate]) -> None:
    if subscription.status == Status.PAUSED and not _is_paused(account, wanted):
        states.move(account, subscription, subscription.resume, Reason.IMPORTED)
    with states.announcing(account, subscription):
        subscription.collection, subscription.cancel_on = wanted.collection, wanted.cancel_on
        subscription.trial_ends_on = wanted.trial_ends_on
        subscription.cancel_reason = Reason.CUSTOMER if wanted.cancel_on else ""
        subscription.touched_at = account.now

    names = ("paid_until", "quantity", "price", "anchor_day", "discount_percent", "discount_periods")
    terms = {name: vars(wanted)[name] for name in names}
    signup.adopt_again(
        account, subscription, in_trial=wanted.status == Status.TRIALING, add_ons=add_ons, **terms
    )
    # While it still reads as on trial, its trial's end follows `paid_until`.
    subscription.trial_ends_on = wanted.trial_ends_on

    def transition() -> None:
        if wanted.status == Status.ACTIVE:
            subscription.activate()
        elif wanted.status == Status.CANCELLED:
            subscription.cancel()
            subscription.awaiting_release = False
        else:
            # The other system did the chasing and the warning; this only records where it ended.
            subscription.fall_past_due()
            subscription.suspend()

    if subscription.status not in (wanted.status, Status.PAUSED):
        states.move(account, subscription, transition, Reason.IMPORTED)
    _set_pause(account, subscription, wanted)


def _is_paused(account: Account, wanted: Imported) -> bool:
    return wanted.paused_until is not None and wanted.paid_until <= account.today


def _set_pause(account: Account, subscription: Subscription, wanted: Imported) -> None:
    """It was agreed elsewhere, so it holds whatever the plan allows here, and however long it is."""
    if not (wanted.paused_until or subscription.paused_until):
        return
    opening.check_date(account, wanted.paused_until or account.today)
    with states.announcing(account, subscription):
        subscription.pauses_on = wanted.paid_until if wanted.paused_until else None
        subscription.paused_until = wanted.paused_until
    if _is_paused(account, wanted) and subscription.status != Status.PAUSED:
        states.move(account, subscription, subscription.pause, Reason.IMPORTED)


def _billed_or_changed(batch: Batch) -> set[UUID | None]:
    traces = (
        Receivable.objects.all(),
        # The add-ons that it began with have no day. A discount from staff shows in `Imported.of`.
        Terms.objects.exclude(kind=Terms.Kind.START).exclude(starts_on=date.min),
        Concession.objects.exclude(kind__in=[Concession.Kind.TRIAL, Concession.Kind.DISCOUNT], promo_code=""),
    )
    theirs = (rows.filter(customer_id__in=list(batch.accounts)) for rows in traces)
    return {pk for rows in theirs for pk in rows.values_list("subscription_id", flat=True)}


def warn_of_others(account: Account, rows: list[SubscriberRow], summary: Summary) -> None:
    """The file may mean its new subscription to be one that the customer took here, under another plan."""
    listed = {row.plan.id for row in rows}
    for other in states.live_subscriptions(account):
        if other.imported_plan_id not in listed and other.plan_id not in listed:
            code = catalogue.plan(account, other.plan_id).code
            summary.warn(
                rows[0].number,
                (
                    gettext("The customer also has the plan %(code)s here, and is billed for both.")
                    % {"code": code}
                ),
            )
