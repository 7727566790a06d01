from datetime import date, datetime

from django.utils.translation import gettext_lazy as _

from core.refusals import Refusal
from reports import act_issuing, month_end, months
from reports.journal import catching_up
from reports.models import Closing

TRIES = 20


class MonthNotOver(Refusal):
    code = "month_not_over"
    message = _("A month can be closed only after it has ended.")


class InTheWay(Refusal):
    code = "month_not_ready"


class StillChanging(Refusal):
    code = "books_busy"
    message = _("Acts kept falling due while the month was being closed. Try again in a few minutes.")


def close_month(month: date, *, now: datetime, actor: str, only_if_ready: bool = False) -> bool:
    """Fix the acts and figures of this month and all earlier ones, for good. Returns False if that was done."""
    if month >= months.of(now.date()):
        raise MonthNotOver
    for _try in range(TRIES):
        if month < Closing.first_open_day():
            return False
        act_issuing.issue_all(now)
        if only_if_ready and (found := month_end.obstacles(month, now)):
            listed = "; ".join(f"{one.kind.label} ({one.count})" for one in found)
            raise InTheWay(_("The month is not ready: %(obstacles)s.") % {"obstacles": listed})
        catching_up.catch_up()
        # The acts and the journal must be fixed as of one moment, or they would differ for good.
        with catching_up.one_moment():
            while catching_up.take_batch():
                pass
            if month >= Closing.first_open_day() and not act_issuing.waiting(now):
                Closing.objects.create(month=months.of(month), closed_at=now, closed_by=actor)
                return True
    raise StillChanging
