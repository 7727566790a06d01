"""The days on which access narrows. None comes before a letter has named it."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from core.workdays import DAY, Workdays, acting_day
from dunning.calendar.delays import access_kept_until, letters_resume_on
from dunning.calendar.facts import Debt, Rules


@dataclass(frozen=True)
class Deadlines:
    limited: date | None = None
    closed: date | None = None
    suspension: date | None = None
    # A cancellation that takes effect no later than the suspension would.
    cancelled: date | None = None

    @property
    def access_ends(self) -> date | None:
        return min(filter(None, (self.closed, self.suspension, self.cancelled)), default=None)

    def as_named(self) -> dict[str, date]:
        return {name: day for name, day in vars(self).items() if day}


def was_named(debt: Debt, deadline: str) -> date | None:
    """The latest day that a letter already sent gave for this deadline."""
    return max((n.named[deadline] for n in debt.notices if n.sent_on and deadline in n.named), default=None)


def is_warned(rules: Rules, debt: Debt) -> bool:
    final = rules.notice_days[-1] if rules.notice_days else None
    return any(n.sent_on and n.step == final and "suspension" in n.named for n in debt.notices)


def deadlines(rules: Rules, debt: Debt, day_zero: date, workdays: Workdays, now: datetime) -> Deadlines:
    """What a letter sent now would say. `day_zero` already allows for days lost."""
    if not debt.can_lose_access:
        return Deadlines()
    today = acting_day(now)

    next_letter_day = max(today, letters_resume_on(debt))

    def allowed(day: date) -> date:
        day = max(day, access_kept_until(debt))
        return workdays.on_or_after(day) if debt.working_days_only else day

    def step_down(name: str, step: int | None, taken: bool) -> date | None:
        named = was_named(debt, name)
        if taken:
            return named
        if step is None:
            # A letter may have named it under an earlier version of the policy.
            return None
        return allowed(
            max(day_zero + timedelta(days=step), max(named, today) if named else next_letter_day + DAY)
        )

    suspension = None
    if rules.suspend_day is not None:
        earliest = [
            day_zero + timedelta(days=rules.suspend_day),
            was_named(debt, "suspension") or today,
            today,
        ]
        if not is_warned(rules, debt):
            # However late the final warning goes out, the customer gets the policy's full gap after it.
            earliest.append(next_letter_day + timedelta(days=rules.suspend_day - rules.notice_days[-1]))
        suspension = allowed(max(earliest))
    return Deadlines(
        limited=step_down("limited", rules.limited_day, debt.access != "full"),
        closed=step_down("closed", rules.closed_day, debt.access == "none"),
        suspension=suspension,
        cancelled=debt.ends_on if suspension and debt.ends_on and debt.ends_on <= suspension else None,
    )
