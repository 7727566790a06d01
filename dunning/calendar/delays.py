"""What holds back overdue letters and the loss of access. Charges and the past-due status are never held."""

from datetime import date, timedelta

from core.workdays import Workdays
from dunning.calendar.facts import Debt, Rules

STATEMENT = "statement"
APPROVAL = "approval"
WORKING_DAYS_OF_PATIENCE = 3


def letters_resume_on(debt: Debt) -> date:
    return max((hold.letters_until for hold in debt.holds), default=date.min)


def access_kept_until(debt: Debt) -> date:
    return max((hold.access_until for hold in debt.holds), default=date.min)


def lacks_statement(debt: Debt, workdays: Workdays, today: date) -> bool:
    """Whether the money may have arrived unseen: no statement covers the whole of the last working day."""
    return debt.statements_through is not None and debt.statements_through < workdays.before(today)


def first_unsent_notice_day(rules: Rules, debt: Debt, day_zero: date) -> date | None:
    sent = max((n.step for n in debt.notices if n.sent_on and n.step is not None), default=-1)
    return min((day_zero + timedelta(days=step) for step in rules.notice_days if step > sent), default=None)


def letters_held_for(debt: Debt, due_on: date | None, workdays: Workdays, today: date) -> str:
    """For a letter that fell due on `due_on`."""
    if reason := next((hold.reason for hold in reversed(debt.holds) if hold.letters_until > today), ""):
        return reason
    if due_on is None or due_on > today or not lacks_statement(debt, workdays, today):
        return ""
    waiting_since = max(due_on, letters_resume_on(debt))
    return STATEMENT if today < workdays.after(waiting_since, WORKING_DAYS_OF_PATIENCE) else ""


def access_held_for(debt: Debt, workdays: Workdays, today: date) -> str:
    """Unlike a letter, the loss of access waits for its statement until a person says to go ahead."""
    if reason := next((hold.reason for hold in reversed(debt.holds) if hold.access_until > today), ""):
        return reason
    if debt.approved:
        return ""
    if lacks_statement(debt, workdays, today):
        return STATEMENT
    return APPROVAL if debt.needs_approval else ""
