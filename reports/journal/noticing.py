"""Finding the customers to whom something has happened, at no cost to billing.

Every change writes a row, and ids sort by the real time at which they were made. A row can commit long after
that, so the horizon stays behind the oldest running transaction, and ids beyond it are remembered one by one.
"""

from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.db import connection
from django.utils import timezone

from reports.models import Noticed, Progress

# How far behind the database's clock that of a web or worker machine may be.
CLOCK_SKEW = timedelta(minutes=5)

_NOTICE = """
WITH written AS (
    SELECT id, customer_id, at, kind || coalesce('.' || (data ->> 'status'), '') AS kind
    FROM customers_timelineentry WHERE id >= %(old)s
    UNION ALL SELECT id, customer_id, NULL, NULL FROM invoices_invoice WHERE id >= %(old)s
    UNION ALL SELECT id, customer_id, NULL, NULL FROM payments_payment WHERE id >= %(old)s
    UNION ALL SELECT id, customer_id, NULL, NULL FROM payments_allocation WHERE id >= %(old)s
    UNION ALL SELECT id, customer_id, NULL, NULL FROM subscriptions_subscription WHERE id >= %(old)s
), fresh AS (
    SELECT * FROM written WHERE NOT EXISTS (SELECT FROM reports_noticed WHERE id = written.id)
), remembered AS (
    INSERT INTO reports_noticed SELECT id FROM fresh WHERE id >= %(new)s ON CONFLICT DO NOTHING
), tallied AS (
    INSERT INTO reports_total AS total (kind, day, currency, amount, vat)
    SELECT kind, (at AT TIME ZONE %(zone)s)::date, '', count(*), 0 FROM fresh WHERE kind IS NOT NULL GROUP BY 1, 2
    ON CONFLICT (kind, day, currency) DO UPDATE SET amount = total.amount + excluded.amount
)
INSERT INTO reports_stale SELECT DISTINCT customer_id FROM fresh ON CONFLICT DO NOTHING
"""


def horizon() -> UUID:
    """No row with a lower id is still to be committed. Ask before the snapshot that `notice` reads is taken."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT least(now(), min(xact_start)) FROM pg_stat_activity "
            "WHERE datname = current_database() AND backend_type = 'client backend'"
        )
        (oldest,) = cursor.fetchone()
    return first_id_at(oldest - CLOCK_SKEW)


def first_id_at(moment: datetime) -> UUID:
    return UUID(int=int(moment.timestamp() * 1000) << 80)


def notice(new_horizon: UUID) -> None:
    """Mark those customers stale, and count their timeline entries for the dashboard."""
    progress = Progress.load()
    old = progress.horizon or UUID(int=0)
    new = max(old, new_horizon)
    with connection.cursor() as cursor:
        cursor.execute(_NOTICE, {"old": old, "new": new, "zone": settings.TIME_ZONE})
    Noticed.objects.filter(pk__lt=new).delete()
    progress.horizon, progress.noticed_at = new, timezone.now()
    progress.save()


def suspect_everyone() -> None:
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO reports_stale SELECT id FROM customers_customer ON CONFLICT DO NOTHING")
