"""Taking usage events in. It takes no customer's lock, and billing writes none of its rows.

Billing asks for what a period's days cost now, less what it has billed for them. So an event that commits while
its period is being billed is either in that invoice or in the next, and never in both.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from django.conf import settings
from django.db import connection, transaction
from django.utils.translation import gettext as _
from pydantic_core import to_json

from core.nudges import Queue, nudge
from core.refusals import Refusal
from subscriptions import catalogue

MOST_EVENTS = 500
LONGEST_ID = 200
OLDEST = timedelta(days=400)
# For the product's clock.
NEWEST = timedelta(hours=1)

# The ORM spends more on a parameter for each customer than the database does on finding them.
_CUSTOMERS = """
SELECT external_id, id::text FROM customers_customer
WHERE external_id = ANY (ARRAY(SELECT jsonb_array_elements_text(%s)))
"""

# Rows are taken in the order of their keys, so that two calls never wait for each other in a ring.
_STORE = """
WITH given AS (
    SELECT event ->> 0 AS id, (event ->> 1)::uuid AS customer_id, (event ->> 2)::uuid AS meter_id,
        (event ->> 3)::numeric AS quantity, (event ->> 4)::timestamptz AS at, place
    FROM jsonb_array_elements(%(events)s) WITH ORDINALITY AS events (event, place)
), stored AS (
    INSERT INTO subscriptions_usageevent (id, customer_id, meter_id, quantity, at)
    SELECT id, customer_id, meter_id, quantity, at FROM given ORDER BY id COLLATE "C"
    ON CONFLICT DO NOTHING RETURNING id
), days AS (
    SELECT customer_id, (at AT TIME ZONE %(zone)s)::date AS day, meter_id, max(at) AS last_at,
        CASE aggregation WHEN 'sum' THEN sum(quantity) WHEN 'max' THEN max(quantity)
            ELSE (max(ARRAY[extract(epoch FROM at), place, quantity]) FILTER (WHERE aggregation = 'last'))[3]
        END AS quantity
    FROM given JOIN subscriptions_meter AS meter ON meter.id = meter_id
    WHERE given.id IN (SELECT id FROM stored)
    GROUP BY 1, 2, 3, aggregation
), counted AS (
    INSERT INTO subscriptions_usageday AS old (customer_id, day, meter_id, last_at, quantity)
    SELECT * FROM days ORDER BY 1, 2, 3
    ON CONFLICT (customer_id, day, meter_id) DO UPDATE SET
        last_at = greatest(old.last_at, excluded.last_at),
        quantity = CASE (SELECT aggregation FROM subscriptions_meter WHERE id = old.meter_id)
            WHEN 'sum' THEN old.quantity + excluded.quantity
            WHEN 'max' THEN greatest(old.quantity, excluded.quantity)
            ELSE CASE WHEN excluded.last_at >= old.last_at THEN excluded.quantity ELSE old.quantity END
        END
), announced AS (
    INSERT INTO subscriptions_usagearrival (customer_id, day, arrived_at)
    SELECT customer_id, min(day), %(now)s FROM days GROUP BY 1
)
SELECT count(*) FROM stored
"""

# A customer whom another process holds is left for the next beat.
_NOTICE = """
WITH free AS (
    SELECT id FROM customers_customer WHERE id IN (SELECT customer_id FROM subscriptions_usagearrival)
    FOR NO KEY UPDATE SKIP LOCKED
), arrived AS (
    DELETE FROM subscriptions_usagearrival WHERE customer_id IN (SELECT id FROM free) RETURNING customer_id, day
)
UPDATE customers_customer AS customer
SET usage_from = least(usage_from, day),
    next_action_at = CASE WHEN parked_count > 0 THEN next_action_at ELSE least(next_action_at, %s) END
FROM (SELECT customer_id, min(day) AS day FROM arrived GROUP BY 1) AS earliest WHERE customer.id = customer_id
"""


class Event(NamedTuple):
    id: str
    customer: str  # its id in the product
    meter: str
    quantity: Decimal | int
    at: datetime | None = None


class BadEvent(Refusal):
    code = "bad_event"

    def __init__(self, index: int, event_id: str, field: str, problem: str) -> None:
        super().__init__(f"events.{index}.{field} (id {event_id[:LONGEST_ID]!r}): {problem}")
        self.field, self.problem = f"events.{index}.{field}", problem


def record(events: Sequence[Event], now: datetime) -> int:
    """Returns how many were new. One bad event refuses them all."""
    with connection.cursor() as cursor:
        cursor.execute(_CUSTOMERS, [to_json({event.customer for event in events}).decode()])
        customers: dict[str, str] = dict(cursor.fetchall())
    meters = {meter.code: str(meter.id) for meter in catalogue.load_meters().values()}
    oldest, newest, rows = now - OLDEST, now + NEWEST, dict[str, tuple[object, ...]]()
    for index, event in enumerate(events):
        if not 0 < len(event.id) <= LONGEST_ID:
            raise BadEvent(
                index, event.id, "id", _("Give from 1 to %(most)s characters.") % {"most": LONGEST_ID}
            )
        if event.customer not in customers:
            raise BadEvent(index, event.id, "customer", _("There is no such customer."))
        if event.meter not in meters:
            raise BadEvent(index, event.id, "meter", _("There is no such meter."))
        if event.at and not oldest <= event.at <= newest:
            raise BadEvent(index, event.id, "at", _("The time is in the future, or over 400 days ago."))
        rows.setdefault(
            event.id,
            (event.id, customers[event.customer], meters[event.meter], event.quantity, event.at or now),
        )
    with connection.cursor() as cursor:
        cursor.execute(
            _STORE, {"events": to_json(list(rows.values())).decode(), "zone": settings.TIME_ZONE, "now": now}
        )
        return int(cursor.fetchone()[0])


def notice_arrivals(now: datetime) -> int:
    """A chore: have the step look at the customers for whom events have come."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(_NOTICE, [now])
        if cursor.rowcount:
            nudge(Queue.CUSTOMERS)
        return int(cursor.rowcount)
