"""Due dates rest on the working-day calendar, which knows a year only once the government has moved its days off."""

from datetime import date, timedelta

import holidays
from django.conf import settings

from core.models import DayCorrection

# The decree for the next year comes out by early autumn.
HORIZON = timedelta(days=92)


def unknown_year(today: date) -> int | None:
    """This year or, from October, the next, if it has no moves in `holidays` and no corrections by staff."""
    official = holidays.country_holidays(settings.BILLING_COUNTRY)
    if not official.has_substituted_holidays:
        return None
    decreed = getattr(official, "special_public_holidays", {})
    for year in (today.year, (today + HORIZON).year):
        if year not in decreed and not DayCorrection.objects.filter(date__year=year).exists():
            return year
    return None
