"""What to do about an unpaid invoice now, and when to look again.

Nothing is counted or remembered here: the answer is recomputed from the policy, the facts and the time, so
asking twice is harmless and an outage cannot leave it on the wrong step.
"""

from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta

from core import workdays
from core.workdays import DAY, Workdays
from dunning.calendar import charging, delays
from dunning.calendar.deadlines import Deadlines, deadlines, is_warned, was_named
from dunning.calendar.facts import Debt, Rules


@dataclass(frozen=True)
class Decision:
    look_again_at: datetime
    deadlines: Deadlines
    days_lost: int
    warned: bool
    is_overdue: bool
    access: str
    # What everything else waits for: "charge", "gateway", "page", "morning", or nothing.
    waiting_for: str = ""
    charge: bool = False
    announce: bool = False
    letter_step: int | None = None
    suspend: bool = False
    # The hold that is keeping a letter, or the loss of access, from happening today.
    letters_held_for: str = ""
    access_held_for: str = ""


def decide(rules: Rules, debt: Debt, calendar: Workdays, now: datetime) -> Decision:
    today = now.date()
    lost = charging.days_lost(debt, today)
    day_zero = debt.day_zero + timedelta(days=lost)
    past_due_on = debt.day_zero + timedelta(days=rules.past_due_day)
    decision = Decision(
        look_again_at=_next_look(rules, debt, now),
        deadlines=deadlines(rules, debt, day_zero, calendar, now),
        days_lost=lost,
        warned=is_warned(rules, debt),
        is_overdue=today > past_due_on,
        access=debt.access,
    )
    notices_from = delays.notices_count_from(rules, debt, day_zero)
    step = _step_due(rules, debt, notices_from, today)
    charge_at = charging.next_charge_at(rules, debt, day_zero, now)
    # From day 0 a notice reports a decline. Before it, as with a one-off, nothing else would for days.
    is_left_to_pay = today < debt.day_zero and all(
        one.state == "declined" and not (one.card_doubted or one.may_be_excused) for one in debt.tries
    )
    announce = not ((debt.tries and not is_left_to_pay) or charge_at or step is not None) and not any(
        notice.about_this_invoice for notice in debt.notices
    )

    def wait(reason: str, until: datetime | None = None) -> Decision:
        looks = [decision.look_again_at, until or decision.look_again_at]
        if today == past_due_on or (debt.tries and debt.tries[-1].state in ("in_doubt", "not_sent")):
            # At midnight the status turns, whatever holds the rest up, and a stalled charge loses another day.
            looks.append(datetime.combine(today + DAY, time(), now.tzinfo))
        return replace(decision, waiting_for=reason, look_again_at=min(looks))

    if debt.is_being_charged:
        return wait("charge")
    if not workdays.is_daytime(now):
        return replace(wait("morning"), announce=announce)
    if until := charging.wait_for_other_cards(debt.tries, now):
        return wait("gateway", until)
    if today >= debt.day_zero and debt.paying_until:
        return wait("page", debt.paying_until)
    if charge_at:
        return replace(wait("charge"), charge=True) if charge_at <= now else wait("gateway", charge_at)
    if today >= debt.day_zero and debt.maybe_paid:
        return wait("page")

    if today < debt.day_zero:
        letters_held_for = debt.reminders_held_for
    else:
        first_unsent = delays.first_unsent_notice_day(rules, debt, notices_from)
        letters_held_for = delays.letters_held_for(debt, first_unsent, calendar, today)
    suspension, access = decision.deadlines.suspension, _access(debt, decision.deadlines, today)
    suspend = decision.warned and suspension is not None and suspension <= today
    access_held_for = delays.standing(debt.access_blockers, today) if suspend or access != debt.access else ""
    return replace(
        decision,
        is_overdue=today >= past_due_on,
        announce=announce,
        letter_step=None if letters_held_for else step,
        access=debt.access if access_held_for else access,
        suspend=suspend and not access_held_for,
        letters_held_for=letters_held_for,
        access_held_for=access_held_for,
    )


def reminder_due(rules: Rules, day_zero: date, today: date, *, not_before: date) -> int | None:
    """The latest reminder whose day has come. None is sent on or after day 0."""
    if not not_before <= today < day_zero:
        return None
    return max((n for n in rules.reminder_days if day_zero + timedelta(days=n) <= today), default=None)


def next_reminder_day(rules: Rules, day_zero: date, today: date, *, not_before: date) -> date:
    """The next day after today with a reminder, or else day 0."""
    days = (max(day_zero + timedelta(days=n), not_before) for n in rules.reminder_days)
    return min((day for day in days if today < day < day_zero), default=day_zero)


def _step_due(rules: Rules, debt: Debt, day_zero: date, today: date) -> int | None:
    """Only the latest letter due is sent; those an outage passed over are not made up."""
    if today < debt.day_zero:
        step = reminder_due(rules, debt.day_zero, today, not_before=debt.issued_on)
        # The letter that announces the invoice stands in for reminders up to its own day.
        if step is not None and debt.day_zero + timedelta(days=step) <= debt.issued_on:
            return None
    else:
        step = max((n for n in rules.notice_days if day_zero + timedelta(days=n) <= today), default=None)
    taken = (notice.step for notice in debt.notices if notice.step is not None)
    return None if step is None or any(earlier >= step for earlier in taken) else step


def _access(debt: Debt, due: Deadlines, today: date) -> str:
    if due.closed and due.closed <= today and was_named(debt, "closed"):
        return "none"
    if debt.access == "full" and due.limited and due.limited <= today and was_named(debt, "limited"):
        return "limited"
    return debt.access


def _next_look(rules: Rules, debt: Debt, now: datetime) -> datetime:
    """From day 0, and while reminders are held, a debtor is looked at every morning."""
    morning = workdays.next_morning(now)
    if morning.date() >= debt.day_zero or morning.date() == now.date() or debt.reminders_held_for:
        return morning
    return workdays.morning_of(
        next_reminder_day(rules, debt.day_zero, now.date(), not_before=debt.issued_on), now
    )
