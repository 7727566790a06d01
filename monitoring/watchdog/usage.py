"""Whether the usage that the product sent was noticed, and billed when its period was over."""

from collections import defaultdict
from datetime import date, timedelta
from uuid import UUID

from django.utils.translation import gettext_lazy as _

from monitoring.watchdog.checks import PATIENCE, About, Moment, Trouble, among, looked_up, select, watch
from monitoring.watchdog.periods import IN_HAND, NAME
from subscriptions.models import Plan, UsageArrival
from subscriptions.usage_periods import LONGEST_PERIOD

_SUBSCRIPTION = looked_up("subscriptions_subscription", "id = used.subscription_id")

_NOT_INVOICED = f"""
    SELECT {NAME} AS name, used.due_on
    FROM (
        SELECT subscription_id, min("end") AS due_on FROM subscriptions_usageperiod
        WHERE wants_invoice AND "end" <= %(day)s GROUP BY 1
    ) used CROSS JOIN {_SUBSCRIPTION} s
    WHERE s.status <> 'suspended' AND {IN_HAND}
"""

# A period of usage ends with its billing period, and in any case within 31 days.
_NOT_CLOSED = f"""
    SELECT {NAME}, period.ends_on
    FROM (SELECT * FROM subscriptions_subscription WHERE {{old_enough}} OFFSET 0) s, LATERAL (
        SELECT least(min("end"), s.metered_from + {LONGEST_PERIOD.days}) AS ends_on FROM subscriptions_period
        WHERE subscription_id = s.id AND NOT superseded AND "end" > s.metered_from
    ) period
    WHERE period.ends_on <= %(day)s AND {IN_HAND} AND EXISTS (
        -- Counting also runs ahead of a move to a plan with meters, with nothing to close until then.
        SELECT FROM subscriptions_plan plan WHERE plan.usage <> '[]' AND (
            plan.id = s.plan_id OR s.add_ons @> jsonb_build_array(jsonb_build_object('plan', plan.code))
        )
    )
"""


@watch(_("Usage has not been invoiced"), About.CUSTOMERS)
def usage_unbilled(moment: Moment) -> Trouble | None:
    plans = list(Plan.objects.all())
    if not any(plan.usage for plan in plans):
        return None
    by_start = defaultdict[date, list[UUID]](list)
    for plan in plans:
        by_start[_latest_start(plan, moment.day)].append(plan.id)
    # With each date a constant, PostgreSQL reads only these few off the index of `metered_from`.
    conditions, values = [], dict[str, object]()
    for n, (start, ids) in enumerate(by_start.items()):
        conditions.append(f"metered_from <= %(start{n})s AND plan_id = ANY(%(plans{n})s)")
        values |= {f"start{n}": start, f"plans{n}": ids}
    not_closed = _NOT_CLOSED.format(old_enough=" OR ".join(conditions))
    return select(f"{_NOT_INVOICED} UNION ALL {not_closed}", moment, **values)


@watch(_("Usage has come in, and billing has not looked at it"), About.CUSTOMERS)
def usage_unnoticed(moment: Moment) -> Trouble | None:
    waiting = UsageArrival.objects.filter(arrived_at__lte=moment.now - PATIENCE)
    return among(waiting, since="arrived_at", naming="customer__external_id")


def _latest_start(plan: Plan, day: date) -> date:
    """Of a whole period of usage on this plan that is over by `day`."""
    if plan.interval in (Plan.Interval.DAY, Plan.Interval.WEEK):
        return day - min(timedelta(days=plan.nominal_days), LONGEST_PERIOD)
    end_of_last_month = day - timedelta(days=day.day)
    return end_of_last_month.replace(day=min(day.day, end_of_last_month.day))
