"""A month is the date of its first day."""

from datetime import date

from babel.dates import format_date
from django.utils.translation import get_language


def of(day: date) -> date:
    return day.replace(day=1)


def shift(month: date, count: int) -> date:
    number = month.year * 12 + month.month - 1 + count
    return date(number // 12, number % 12 + 1, 1)


def between(first: date, last: date) -> list[date]:
    """Both included."""
    return [shift(first, n) for n in range((last.year - first.year) * 12 + last.month - first.month + 1)]


def show(month: date, pattern: str = "LLLL y") -> str:
    return format_date(month, pattern, locale=get_language()[:2])
