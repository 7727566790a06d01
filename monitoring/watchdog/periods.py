"""Whether subscriptions were billed, paused and ended when their own dates said so."""

from django.utils.translation import gettext_lazy as _

from customers.models import USUAL_LEAD_DAYS, StaffTask
from dunning import seller_gaps
from dunning.brakes import LATE_RENEWAL
from dunning.offers import LAPSES_AFTER
from monitoring.watchdog.checks import About, Moment, Trouble, left_alone, select, watch

# A subscription `s` that the step has had both the right and the time to act on.
IN_HAND = f"""
    NOT s.awaiting_release AND s.touched_at <= %(cutoff)s AND {left_alone("s.customer_id")}
    AND NOT EXISTS (
        SELECT FROM customers_stafftask
        WHERE kind = '{LATE_RENEWAL}' AND about = s.id::text AND closed_at IS NULL
    )
"""

# The customer of a subscription `s`. Unlike a join, it costs nothing for the rows that are in order.
NAME = "(SELECT external_id FROM customers_customer WHERE id = s.customer_id)"

_PREPAID = f"""
    SELECT customer.external_id AS name, s.billed_until - ahead.days AS due_on
    FROM (
        -- Those that may be due, in parts that can each be read off an index.
        SELECT * FROM subscriptions_subscription WHERE collection IN ('card', 'link') AND billed_until <= %(day)s
        UNION ALL
        SELECT * FROM subscriptions_subscription
        WHERE collection = 'transfer' AND billed_until <= %(day)s + {USUAL_LEAD_DAYS}
        UNION ALL
        SELECT * FROM subscriptions_subscription
        WHERE collection = 'transfer' AND billed_until > %(day)s + {USUAL_LEAD_DAYS}
            AND customer_id IN (SELECT id FROM customers_customer WHERE invoice_lead_days > {USUAL_LEAD_DAYS})
    ) s
    JOIN customers_customer customer ON customer.id = s.customer_id
    JOIN subscriptions_plan plan ON plan.id = s.plan_id,
    -- With short periods an invoice waits for the period before it to start, so only long ones count here.
    LATERAL (
        SELECT CASE WHEN s.collection = 'transfer' AND plan.interval IN ('month', 'year')
            THEN least(customer.invoice_lead_days, 28) ELSE 0 END AS days
    ) ahead
    WHERE s.status IN ('pending', 'trialing', 'active') AND s.cancel_on IS NULL AND s.pauses_on IS NULL
        AND s.paid_until = s.billed_until AND s.billed_until - ahead.days <= %(day)s AND {IN_HAND}
        AND NOT EXISTS (
            SELECT FROM subscriptions_period
            WHERE subscription_id = s.id AND NOT superseded AND start > %(day)s
        )
        -- A card is charged once a day, so a second renewal waits for tomorrow.
        AND NOT EXISTS (SELECT FROM payments_attempt WHERE subscription_id = s.id AND scheduled_on >= %(day)s)
"""

_POSTPAID = f"""
    SELECT {NAME}, least(period.ends_on, s.cancel_on)
    FROM subscriptions_subscription s
    JOIN subscriptions_plan plan ON plan.id = coalesce((
        SELECT plan_id FROM subscriptions_terms
        WHERE customer_id = s.customer_id AND subscription_id = s.id AND state = 'agreed' AND kind = 'plan'
            AND starts_on <= s.billed_until
        ORDER BY starts_on DESC, id DESC LIMIT 1
    ), s.plan_id),
    LATERAL (SELECT s.billed_until + (plan.interval_count || ' ' || plan.interval)::interval AS at) later,
    LATERAL (
        -- 28 February and a month is 31 March for a subscription anchored on the 31st.
        SELECT CASE WHEN plan.interval IN ('day', 'week') THEN later.at::date ELSE greatest(later.at::date, least(
            date_trunc('month', later.at)::date + s.anchor_day - 1,
            (date_trunc('month', later.at) + interval '1 month')::date - 1
        )) END AS ends_on
    ) period
    WHERE s.status IN ('trialing', 'active', 'past_due') AND s.collection = 'postpaid'
        AND s.billed_until < least(%(day)s, s.cancel_on, s.pauses_on)
        -- No plan has a shorter period, so this spares most subscriptions the sums above.
        AND (s.cancel_on <= %(day)s OR s.billed_until <= %(day)s - (
            SELECT min(interval_count * CASE any_plan.interval WHEN 'day' THEN 1 WHEN 'week' THEN 7 ELSE 28 END)
            FROM subscriptions_plan any_plan
        )::int)
        AND least(period.ends_on, s.cancel_on) <= %(day)s AND {IN_HAND}
"""

_CANCELLATIONS = f"""
    SELECT {NAME} AS name, s.cancel_on AS due_on
    FROM subscriptions_subscription s
    WHERE s.cancel_on <= %(day)s AND s.status NOT IN ('pending', 'cancelled') AND {IN_HAND}
"""

_PAUSES = f"""
    SELECT {NAME} AS name, s.paused_until AS due_on FROM subscriptions_subscription s
    WHERE s.paused_until <= %(day)s AND s.status = 'paused' AND {IN_HAND}
    UNION ALL
    SELECT {NAME}, s.pauses_on FROM subscriptions_subscription s
    WHERE s.paused_until IS NOT NULL AND s.pauses_on <= %(day)s AND s.status <> 'paused' AND {IN_HAND}
        -- In arrears it waits for its last invoice, which has a check of its own.
        AND (s.collection <> 'postpaid' OR s.billed_until >= s.pauses_on)
"""

# Whether an `attempt` is a top-up that is in flight, or just was. It may pay any invoice of its customer.
TOPPING_UP = """
    (attempt.finished_at IS NULL OR attempt.finished_at > %(cutoff)s)
    AND (SELECT reason FROM invoices_receivable WHERE id = attempt.receivable_id) = 'top_up'
"""

_OFFERS = f"""
    SELECT {NAME}, offer.ends_on
    FROM invoices_invoice invoice
    JOIN invoices_receivable owed ON owed.id = invoice.receivable_id
    JOIN dunning_case chase ON chase.receivable_id = owed.id
    JOIN subscriptions_subscription s ON s.id = owed.subscription_id,
    LATERAL (
        SELECT CASE WHEN s.status = 'pending' THEN invoice.due_date + {LAPSES_AFTER.days} ELSE (
            SELECT max((named_days ->> 'suspension')::date) FROM notifications_message
            WHERE thread = owed.thread AND thread <> ''
        ) END AS ends_on
    ) offer
    WHERE invoice.status = 'open' AND owed.binding_on IS NULL AND owed.settled_on IS NULL
        AND s.status IN ('pending', 'trialing')
        AND offer.ends_on <= %(day)s AND {IN_HAND} AND NOT coalesce(chase.last_held_on >= %(day)s, false)
        AND NOT EXISTS (
            SELECT FROM payments_attempt WHERE invoice_id = invoice.id
                AND (finished_at IS NULL OR finished_at > %(cutoff)s - interval '2 hours')
        )
        AND NOT EXISTS (
            SELECT FROM payments_attempt attempt WHERE attempt.customer_id = invoice.customer_id AND {TOPPING_UP}
            OFFSET 0
        )
"""


@watch(_("Billing is waiting for the seller's details"))
def seller_incomplete(moment: Moment) -> Trouble | None:
    tasks = list(StaffTask.objects.filter(kind__in=seller_gaps.TASKS, closed_at=None).order_by("opened_at"))
    return Trouble(len(tasks), tasks[0].opened_at, " ".join(map(str, tasks))) if tasks else None


@watch(_("Periods have not been invoiced"), About.CUSTOMERS)
def periods_unbilled(moment: Moment) -> Trouble | None:
    return select(f"{_PREPAID} UNION ALL {_POSTPAID}", moment)


@watch(_("Cancelled subscriptions, unpaid trials or unpaid sign-ups have not ended"), About.CUSTOMERS)
def endings_missed(moment: Moment) -> Trouble | None:
    return select(f"{_CANCELLATIONS} UNION ALL {_OFFERS}", moment)


@watch(_("Pauses have not begun or ended on their day"), About.CUSTOMERS)
def pauses_missed(moment: Moment) -> Trouble | None:
    return select(_PAUSES, moment)
