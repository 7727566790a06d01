"""When scheduled work may happen: working days, and the daytime of any day.

Every `now` here is in the seller's time zone.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import cache

import holidays

DAY = timedelta(days=1)
OPENS = time(10)
CLOSES = time(22)


def is_daytime(now: datetime) -> bool:
    return OPENS <= now.time() < CLOSES


def morning_of(day: date, now: datetime) -> datetime:
    return datetime.combine(day, OPENS, now.tzinfo)


def acting_day(now: datetime) -> date:
    """The first day on which scheduled work can still happen."""
    return now.date() if now.time() < CLOSES else now.date() + DAY


def first_chance(day: date, now: datetime) -> datetime:
    """When work scheduled for `day` may run: `now` if that day has come and it is daytime."""
    return max(morning_of(max(day, acting_day(now)), now), now)


def next_morning(now: datetime) -> datetime:
    return morning_of(now.date() if now.time() < OPENS else now.date() + DAY, now)


@cache
def _is_official_working_day(country: str, day: date) -> bool:
    return _holidays(country, day.year).is_working_day(day)


@cache
def _holidays(country: str, year: int) -> holidays.HolidayBase:
    return holidays.country_holidays(country, years=year)


@dataclass(frozen=True)
class Workdays:
    country: str = "RU"
    corrections: Mapping[date, bool] = field(default_factory=dict)

    def is_working(self, day: date) -> bool:
        return self.corrections.get(day, _is_official_working_day(self.country, day))

    def on_or_after(self, day: date) -> date:
        while not self.is_working(day):
            day += DAY
        return day

    def after(self, day: date, count: int) -> date:
        for _ in range(count):
            day = self.on_or_after(day + DAY)
        return day

    def before(self, day: date) -> date:
        day -= DAY
        while not self.is_working(day):
            day -= DAY
        return day
