"""What the dunning calendar decides from. Days in `Rules` count from day 0, the due date."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime


@dataclass(frozen=True)
class Rules:
    reminder_days: Sequence[int]
    charge_days: Sequence[int]
    past_due_day: int
    notice_days: Sequence[int]
    # None for a policy that suspends on limits instead of a grace clock.
    suspend_day: int | None
    limited_day: int | None = None
    closed_day: int | None = None


@dataclass(frozen=True)
class Charge:
    """A charge on a saved card."""

    state: str  # queued, in_doubt, not_sent or declined
    scheduled: bool
    began_on: date
    ended_at: datetime | None = None
    outage_is_over: bool = False
    # It was not sent because the gateway, which may be set up wrongly, did not know the card.
    card_doubted: bool = False
    # It was declined, but other charges that are under way may show that to be the shop's fault.
    may_be_excused: bool = False


@dataclass(frozen=True)
class Notice:
    step: int | None  # None for the letter that announces the invoice
    sent_on: date | None  # None while it has not gone out
    named: Mapping[str, date] = field(default_factory=dict)
    # False for a reminder sent before the invoice existed, or a letter about the one it replaced.
    about_this_invoice: bool = True


@dataclass(frozen=True)
class Page:
    """A hosted payment page."""

    opened_at: datetime
    is_open: bool
    # It is due to be asked about: it may have been paid without our knowing.
    unchecked: bool


@dataclass(frozen=True)
class Blocker:
    """What it holds back may happen again on the days given. With none, it lasts until someone acts."""

    reason: str
    letters_until: date = date.min
    access_until: date = date.min
    # A person has said that access may close all the same.
    overruled: bool = False


@dataclass(frozen=True)
class Debt:
    """One unpaid invoice. Instants are in the seller's time zone; sequences are oldest first."""

    day_zero: date
    issued_on: date
    # False for a one-off invoice, and once its subscription is suspended or over.
    can_lose_access: bool = True
    working_days_only: bool = False
    access: str = "full"
    # From when the saved card may be charged on schedule; None if it may not.
    card_ready_at: datetime | None = None
    tries: Sequence[Charge] = ()
    notices: Sequence[Notice] = ()
    # The day for which its subscription was cancelled.
    ends_on: date | None = None
    # The rest is what `dunning.blockers` says.
    is_being_charged: bool = False
    maybe_paid: bool = False
    paying_until: datetime | None = None
    reminders_held_for: str = ""
    notice_blockers: Sequence[Blocker] = ()
    access_blockers: Sequence[Blocker] = ()
