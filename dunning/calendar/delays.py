"""How blockers move overdue letters and the loss of access. Charges and the past-due status are never held."""

from collections.abc import Sequence
from datetime import date, timedelta

from core.workdays import Workdays
from dunning.calendar.facts import Blocker, Debt, Rules

STATEMENT = "statement"  # none covers the whole of the last working day, so the money may have come unseen
APPROVAL = "approval"
EXTENDED = "extended"
WORKING_DAYS_OF_PATIENCE = 3


def letters_resume_on(debt: Debt) -> date:
    return max((one.letters_until for one in debt.notice_blockers), default=date.min)


def access_kept_until(debt: Debt) -> date:
    return max((one.access_until for one in debt.access_blockers), default=date.min)


def dated(blockers: Sequence[Blocker], today: date) -> str:
    """The last of those with a known end that has not come."""
    return next((one.reason for one in reversed(blockers) if one.access_until > today), "")


def standing(blockers: Sequence[Blocker], today: date) -> str:
    return dated(blockers, today) or next(
        (one.reason for one in blockers if one.access_until == date.min), ""
    )


def notices_count_from(rules: Rules, debt: Debt, day_zero: date) -> date:
    """Day 0, unless an extension needs its final warning before a day off on which the policy would send it."""
    for one in debt.notice_blockers:
        if (
            one.reason == EXTENDED
            and rules.suspend_day
            and (one.access_until - day_zero).days >= rules.suspend_day
        ):
            return min(day_zero, one.letters_until - timedelta(days=rules.notice_days[-1]))
    return day_zero


def first_unsent_notice_day(rules: Rules, debt: Debt, day_zero: date) -> date | None:
    sent = max((n.step for n in debt.notices if n.sent_on and n.step is not None), default=-1)
    return min((day_zero + timedelta(days=step) for step in rules.notice_days if step > sent), default=None)


def letters_held_for(debt: Debt, due_on: date | None, workdays: Workdays, today: date) -> str:
    """For a notice that fell due on `due_on`. Unlike the loss of access, it waits for a statement only so long."""
    if due_on is None or due_on > today:
        return ""
    if reason := next(
        (one.reason for one in reversed(debt.notice_blockers) if one.letters_until > today), ""
    ):
        return reason
    patient = today < workdays.after(max(due_on, letters_resume_on(debt)), WORKING_DAYS_OF_PATIENCE)
    return STATEMENT if patient and any(one.reason == STATEMENT for one in debt.notice_blockers) else ""
