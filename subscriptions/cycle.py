"""Period boundaries. Each is computed from the anchor, never from the one before, so 31 January leads to
28 February and then 31 March."""

import calendar
from dataclasses import dataclass
from datetime import date, timedelta

_DAYS = {"day": 1, "week": 7}
_MONTHS = {"month": 1, "year": 12}


@dataclass(frozen=True)
class Span:
    """Includes its start and excludes its end."""

    start: date
    end: date

    @property
    def days(self) -> int:
        return (self.end - self.start).days

    @property
    def last_day(self) -> date:
        return self.end - timedelta(days=1)

    def within(self, other: "Span") -> "Span | None":
        start, end = max(self.start, other.start), min(self.end, other.end)
        return Span(start, end) if start < end else None


@dataclass(frozen=True)
class Cycle:
    interval: str
    count: int
    anchor: date
    # Can exceed `anchor.day` when the anchor fell in a short month.
    anchor_day: int

    def boundary(self, index: int) -> date:
        if self.interval in _DAYS:
            return self.anchor + timedelta(days=index * self.count * _DAYS[self.interval])
        months = _month_number(self.anchor) + index * self.count * _MONTHS[self.interval]
        year, month = months // 12, months % 12 + 1
        return date(year, month, min(self.anchor_day, calendar.monthrange(year, month)[1]))

    def index(self, day: date) -> int:
        """Of the period that contains `day`."""
        if self.interval in _DAYS:
            return (day - self.anchor).days // (self.count * _DAYS[self.interval])
        index = (_month_number(day) - _month_number(self.anchor)) // (self.count * _MONTHS[self.interval])
        return index - 1 if self.boundary(index) > day else index

    def index_from(self, day: date) -> int:
        """Of the first period that begins on or after `day`."""
        return self.index(day - timedelta(days=1)) + 1

    def around(self, day: date) -> Span:
        """The whole period that contains `day`."""
        index = self.index(day)
        return Span(self.boundary(index), self.boundary(index + 1))

    def before(self, day: date) -> Span:
        """The whole period that was running the day before `day`."""
        return self.around(day - timedelta(days=1))


def _month_number(day: date) -> int:
    return day.year * 12 + day.month - 1
