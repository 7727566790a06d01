"""Pausing a subscription from the end of what is paid for. Its days become a gap in the schedule when it ends."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta

from django.utils.translation import gettext_lazy as _

from billing import cancellation, changes, rebill
from core import clock, workdays
from core.models import Controls
from core.phrases import phrase, show_date
from core.refusals import Refusal
from customers.batch import Account
from dunning import cases
from invoices import receivables
from notifications.outbox import letter_kind, queue_letter
from payments import lost_money
from subscriptions import agreements, catalogue, opening, states, usage_periods
from subscriptions.cycle import Span
from subscriptions.models import Reason, Status, Subscription

LONGEST = timedelta(days=90)
REMINDER_LEAD = timedelta(days=3)

PLANNED_LETTER = letter_kind("pause_scheduled", _("pause confirmed"))
CALLED_OFF_LETTER = letter_kind("pause_called_off", _("pause is called off"))
REMINDER_LETTER = letter_kind("pause_ending", _("pause is ending"))

PLANNED = phrase(
    "subscription.pause_scheduled", _("“%(plan)s” is paused from %(start_date)s until %(end_date)s.")
)
CALLED_OFF = phrase("subscription.pause_called_off", _("“%(plan)s” will not be paused."))


class CannotPause(Refusal):
    code = "cannot_pause"


class BadPause(Refusal):
    code = "bad_pause"


class NotPaused(Refusal):
    code = "not_paused"
    message = _("The subscription is not paused, and no pause is planned.")


def first_day(account: Account, subscription: Subscription) -> date:
    """The day on which a pause would begin, or began. Refuses one that cannot be paused."""
    opening.require_live(subscription)
    if subscription.pauses_on:
        return subscription.pauses_on
    if not catalogue.plan(account, subscription.plan_id).can_pause:
        raise CannotPause(_("This plan cannot be paused."))
    if subscription.status in (Status.PENDING, Status.TRIALING):
        raise CannotPause(_("A subscription can be paused once it has been paid for."))
    if lost_money.paid_for(account, subscription):
        raise lost_money.RenewalAwaited
    start = _end_of_paid_days(account, subscription)
    # A pause that a restore lost is entered again while billing is paused, and may have begun by then.
    is_late = start < account.today and not account.batch.shared(Controls.load).paused
    is_behind = is_late or (subscription.paid_until < start and not subscription.is_postpaid)
    # Otherwise resuming each morning and pausing each night would never cost anything.
    has_just_resumed = subscription.status_reason == Reason.PAUSE_ENDED and start <= clock.day_of(
        subscription.status_changed_at
    )
    if is_behind or has_just_resumed or subscription.status != Status.ACTIVE:
        raise changes.PayFirst
    return start


def is_offered(account: Account, subscription: Subscription) -> bool:
    try:
        first_day(account, subscription)
    except Refusal:
        return False
    return True


def pause(account: Account, subscription: Subscription, until: date) -> None:
    """It undoes a planned cancellation. Asking again moves the end."""
    start = first_day(account, subscription)
    earliest = max(start, account.today) + workdays.DAY
    if not earliest <= until <= start + LONGEST:
        raise BadPause(
            _("The pause can end from %(first)s to %(last)s.")
            % {"first": show_date(earliest), "last": show_date(start + LONGEST)}
        )
    if until == subscription.paused_until:
        return
    changes.require_changeable(account, subscription)
    cancellation.resume(account, subscription)
    if not subscription.pauses_on:
        cancellation.drop_offer(account, subscription, Reason.CHANGED)
        cancellation.withdraw_renewal(account, subscription, Reason.CHANGED)
    with states.announcing(account, subscription):
        subscription.pauses_on, subscription.paused_until = start, until
    account.record(PLANNED, plan=states.plan_name(account, subscription), start_date=start, end_date=until)
    queue_letter(account, PLANNED_LETTER, subscription.id, occasion=f"{account.now.isoformat()}/{until}")


def resume(account: Account, subscription: Subscription) -> None:
    """End the pause today, or call off one that has not begun. The step then bills a period from today."""
    opening.require_live(subscription)
    if not subscription.pauses_on:
        raise NotPaused
    if subscription.status != Status.PAUSED:
        call_off(account, subscription)
        return
    # After an outage, it may have begun in this very step.
    usage_periods.follow(account, subscription)
    if subscription.billed_until < account.today:
        agreements.leave_unbilled(account, subscription, Span(subscription.billed_until, account.today))
    states.move(account, subscription, subscription.resume, Reason.PAUSE_ENDED)
    receivables.update_summary(account, subscription)


def call_off(account: Account, subscription: Subscription) -> None:
    with states.announcing(account, subscription):
        subscription.pauses_on = subscription.paused_until = None
    subscription.touched_at = account.now
    account.record(CALLED_OFF, plan=states.plan_name(account, subscription))
    # A cancellation has a letter of its own.
    if not (subscription.cancel_on or subscription.awaiting_release):
        queue_letter(account, CALLED_OFF_LETTER, subscription.id, occasion=account.now.isoformat())


def follow(account: Account, subscription: Subscription) -> None:
    """Part of settling: a planned pause begins after any days that were added since, and gives way to an end
    or to a trial whose payment was taken back."""
    if not (subscription.pauses_on and subscription.paused_until and subscription.is_running):
        return
    agreed = agreements.schedule(account, subscription)
    start = agreed.period_from(max(subscription.pauses_on, subscription.billed_until))
    if subscription.cancel_on or start >= subscription.paused_until or subscription.status == Status.TRIALING:
        call_off(account, subscription)
    else:
        subscription.pauses_on = start


def advance(account: Account, subscription: Subscription) -> Iterator[datetime]:
    """Part of the step. Yields the moments at which to look again."""
    if not (subscription.pauses_on and (until := subscription.paused_until)):
        return
    if subscription.is_running:
        if (moment := workdays.first_chance(subscription.pauses_on, account.now)) > account.now:
            yield moment
            return
        if subscription.is_postpaid and subscription.billed_until < subscription.pauses_on:
            # The invoice for its last days is held up, and whatever holds it says when to look again.
            return
        cancellation.drop_offer(account, subscription, Reason.LAPSED)
        states.move(account, subscription, subscription.pause, Reason.PAUSE_BEGAN)
    if (moment := workdays.first_chance(until, account.now)) <= account.now:
        resume(account, subscription)
        return
    yield moment
    if (moment := workdays.first_chance(until - REMINDER_LEAD, account.now)) > account.now:
        yield moment
    elif not cases.letters(account, thread := f"{subscription.id}/paused/{until}"):
        queue_letter(account, REMINDER_LETTER, subscription.id, thread=thread, daytime_only=True)


def _end_of_paid_days(account: Account, subscription: Subscription) -> date:
    if subscription.is_postpaid:
        # Since a suspension, the day of a planned cancellation may lie inside a period.
        return agreements.schedule(account, subscription).period_from(
            cancellation.end_date(account, subscription)
        )
    return rebill.next_open_day(account, subscription)
