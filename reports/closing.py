from datetime import date, datetime

from django.utils.translation import gettext_lazy as _

from core.refusals import Refusal
from reports import months
from reports.journal import catching_up
from reports.models import Closing


class MonthNotOver(Refusal):
    code = "month_not_over"
    message = _("A month can be closed only after it has ended.")


def close_month(month: date, *, now: datetime, actor: str) -> bool:
    """Fix the figures of this month and all earlier ones, for good. Returns False if they were fixed already."""
    if month >= months.of(now.date()):
        raise MonthNotOver
    catching_up.catch_up()
    with catching_up.sole_writer():
        if month < Closing.first_open_day():
            return False
        Closing.objects.create(month=months.of(month), closed_at=now, closed_by=actor)
    return True
