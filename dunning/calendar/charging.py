"""When a card is charged, and how trouble that is not the customer's moves the calendar."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from itertools import takewhile

from core import workdays
from dunning.calendar.facts import Charge, Debt, Page, Rules

PAGE_PATIENCE = timedelta(hours=1)
POLL_PATIENCE = timedelta(minutes=1)


def days_lost(debt: Debt, today: date) -> int:
    """Days between a charge that got no verdict and the next one that did."""
    lost, stalled_since, last_trouble = 0, None, today
    for attempt in debt.tries:
        if attempt.state == "queued":
            continue
        stalled_since = stalled_since or max(attempt.began_on, debt.day_zero)
        last_trouble = attempt.ended_at.date() if attempt.ended_at else today
        if attempt.state == "declined":
            lost += max((last_trouble - stalled_since).days, 0)
            stalled_since = None
    if stalled_since:
        # With no card left to try, the gateway's trouble has stopped mattering.
        lost += max(((today if debt.card_ready_at else last_trouble) - stalled_since).days, 0)
    return lost


def next_charge_at(rules: Rules, debt: Debt, day_zero: date, now: datetime) -> datetime | None:
    """When the charge that is owed today may go; None if none is. Missed days collapse into one."""
    days = [day_zero + timedelta(days=n) for n in rules.charge_days or [0]]
    latest = max((day for day in days if day <= now.date()), default=None)
    if latest is None or debt.card_ready_at is None or debt.card_ready_at.date() > now.date():
        return None
    used = (t for t in debt.tries if t.scheduled and t.state == "declined")
    if any(t.ended_at and t.ended_at.date() >= latest for t in used):
        return None
    if debt.card_ready_at.date() == now.date() and debt.card_ready_at.time() >= workdays.CLOSES:
        return None
    return max(now, debt.card_ready_at, retry_after_trouble(debt.tries) or now)


def retry_after_trouble(tries: Sequence[Charge]) -> datetime | None:
    """After the gateway would not take a charge: 5 minutes, doubling up to 2 hours, or until it is back."""
    refusals = list(takewhile(lambda attempt: attempt.state == "not_sent", reversed(tries)))
    if not refusals or refusals[0].ended_at is None or refusals[0].outage_is_over:
        return None
    if refusals[0].card_doubted:
        # The card may really be dead, and the card networks limit how often such a one is tried.
        return workdays.morning_of(refusals[0].ended_at.date() + workdays.DAY, refusals[0].ended_at)
    return refusals[0].ended_at + timedelta(minutes=min(5 << min(len(refusals) - 1, 5), 120))


def wait_for_other_cards(tries: Sequence[Charge], now: datetime) -> datetime | None:
    return now + POLL_PATIENCE if tries and tries[-1].may_be_excused else None


def wait_for_pages(pages: Sequence[Page], now: datetime) -> datetime | None:
    """A customer who is paying right now gets time to finish: one hour at most in a day, however many pages."""
    if any(page.unchecked for page in pages):
        return now + POLL_PATIENCE
    morning = workdays.morning_of(now.date(), now)
    recent = [page for page in pages if page.opened_at > morning - PAGE_PATIENCE]
    still_open = [page.opened_at for page in recent if page.is_open]
    if not still_open:
        return None
    until = min(max(still_open), max(recent[0].opened_at, morning)) + PAGE_PATIENCE
    return until if until > now else None
