"""Whether customers heard of a payment before it fell due, and whether suspensions came to their end."""

from django.utils.translation import gettext_lazy as _

from billing.pausing import REMINDER_LEAD
from monitoring.watchdog.checks import About, Moment, Trouble, left_alone, select, watch
from monitoring.watchdog.debts import CASE, CUSTOMER_EXCUSED, EXCUSED, RECEIVABLE, SUBSCRIPTION
from monitoring.watchdog.periods import IN_HAND, NAME

# Joins to a subscription `s`, as `policy`, the version that a new invoice would start with.
_CURRENT_POLICY = """
    LEFT JOIN dunning_policyassignment own ON own.subscription_id = s.id
    LEFT JOIN dunning_policyassignment customers
        ON customers.customer_id = s.customer_id AND customers.subscription_id IS NULL
    LEFT JOIN dunning_policyassignment plans ON plans.plan_id = s.plan_id
    JOIN dunning_policyassignment defaults ON defaults.default_for = CASE
        WHEN s.collection <> 'transfer' THEN s.collection
        WHEN (SELECT kind FROM customers_customer WHERE id = s.customer_id) = 'government' THEN 'government'
        ELSE 'transfer' END
    JOIN (SELECT DISTINCT ON (policy_id) * FROM dunning_policyversion ORDER BY policy_id, number DESC) policy
        ON policy.policy_id = coalesce(own.policy_id, customers.policy_id, plans.policy_id, defaults.policy_id)
        AND policy.created_at <= %(cutoff)s
"""

# Nearly everyone has been reminded, so that is asked first, of the strictest policy that may apply. In this file
# OFFSET keeps PostgreSQL from asking the costlier questions sooner.
_PERHAPS_UNREMINDED = """
    SELECT s.* FROM (
        SELECT %(day)s + ahead AS renews_on, max(n) AS n
        FROM dunning_policyversion, unnest(reminder_days) AS n, generate_series(1, -n) AS ahead
        WHERE policy_id IN (
            SELECT policy_id FROM dunning_policyassignment
            WHERE default_for NOT IN ('transfer', 'government', 'postpaid')
        )
        GROUP BY 1
    ) strictest, LATERAL (
        SELECT * FROM subscriptions_subscription s
        WHERE status IN ('trialing', 'active') AND collection IN ('card', 'link')
            AND billed_until = strictest.renews_on AND NOT EXISTS (
                SELECT FROM notifications_message
                WHERE thread = s.id || '/' || s.billed_until AND thread <> '' AND coalesce(step, 0) >= strictest.n
                OFFSET 0
            )
        OFFSET 0
    ) s
"""

_BEFORE_THE_INVOICE = f"""
    SELECT {NAME} AS name, s.billed_until + latest.n AS due_on
    FROM ({_PERHAPS_UNREMINDED} OFFSET 0) s {_CURRENT_POLICY}
    JOIN subscriptions_plan plan ON plan.id = s.plan_id,
    LATERAL (SELECT max(n) AS n FROM unnest(policy.reminder_days) AS n WHERE s.billed_until + n <= %(day)s) latest
    WHERE s.cancel_on IS NULL AND s.pauses_on IS NULL AND s.paid_until = s.billed_until AND latest.n IS NOT NULL
        AND NOT EXISTS (
            SELECT FROM notifications_message
            WHERE thread = s.id || '/' || s.billed_until AND thread <> '' AND coalesce(step, 0) >= latest.n
        )
        -- A reminder waits for the period before its own to start.
        AND s.billed_until - (plan.interval_count || ' ' || plan.interval)::interval <= %(day)s
        AND NOT EXISTS (
            SELECT FROM subscriptions_period WHERE subscription_id = s.id AND NOT superseded AND start > %(day)s
        )
        -- A trial with no card to charge gets a letter of its own.
        AND (s.status = 'active' OR s.collection = 'card' AND EXISTS (
            SELECT FROM payments_card WHERE customer_id = s.customer_id AND removed_at IS NULL
                AND consent_id IS NOT NULL AND stopped_by = '' AND saved_at <= %(cutoff)s
        ))
        -- Nobody is reminded of a renewal that may cost nothing.
        AND s.price > 0 AND NOT EXISTS (
            SELECT FROM subscriptions_concession given WHERE customer_id = s.customer_id AND (
                percent = 100 OR amount > 0 AND amount >= ANY(
                    SELECT price FROM subscriptions_terms
                    WHERE customer_id = s.customer_id AND subscription_id = given.subscription_id AND kind <> 'add_on'
                )
            )
        )
        AND (SELECT given_credit FROM customers_customer WHERE id = s.customer_id) = 0
        AND NOT EXISTS (SELECT FROM payments_payment WHERE customer_id = s.customer_id AND unspent > 0)
        AND NOT EXISTS (
            SELECT FROM subscriptions_terms
            WHERE customer_id = s.customer_id AND state = 'agreed' AND waits_for_period AND price = 0
        )
        AND {IN_HAND}
"""

_OF_AN_INVOICE = f"""
    SELECT invoice.number, greatest(invoice.due_date + invoice.n, invoice.issue_date)
    FROM (
        SELECT invoice.*, latest.n FROM invoices_invoice invoice
        CROSS JOIN {RECEIVABLE} owed CROSS JOIN {CASE} chase
        JOIN dunning_policyversion policy ON policy.id = chase.version_id,
        LATERAL (
            SELECT max(n) AS n FROM unnest(policy.reminder_days) AS n WHERE invoice.due_date + n <= %(day)s
        ) latest
        WHERE invoice.status = 'open' AND (owed.binding_on IS NOT NULL OR invoice.by_transfer) AND owed.round = 0
            AND owed.reason <> 'top_up'
            AND invoice.due_date > %(day)s AND invoice.issued_at <= %(cutoff)s AND latest.n IS NOT NULL
            AND invoice.due_date <= %(day)s - (SELECT min(n) FROM dunning_policyversion, unnest(reminder_days) AS n)
            AND NOT EXISTS (
                SELECT FROM notifications_message WHERE thread = owed.thread AND thread <> '' AND step >= latest.n
            )
        OFFSET 0
    ) invoice
    CROSS JOIN {RECEIVABLE} owed CROSS JOIN {CASE} chase
    LEFT JOIN {SUBSCRIPTION} s ON true
    WHERE (s.id IS NULL OR {IN_HAND} AND (s.status <> 'suspended' OR s.collection = 'postpaid'))
        -- The letter that announces an invoice stands in for the reminders up to its own day.
        AND (invoice.due_date + invoice.n > invoice.issue_date OR s.collection IS DISTINCT FROM 'card' AND NOT EXISTS (
            SELECT FROM notifications_message WHERE thread = owed.thread AND thread <> ''
        ))
        AND {left_alone("invoice.customer_id")} AND NOT ({EXCUSED})
"""

_OF_A_PAUSE = f"""
    SELECT {NAME}, s.paused_until - {REMINDER_LEAD.days} FROM subscriptions_subscription s
    WHERE s.status = 'paused' AND s.paused_until > %(day)s AND s.paused_until <= %(day)s + {REMINDER_LEAD.days}
        AND NOT EXISTS (
            SELECT FROM notifications_message WHERE thread = s.id || '/paused/' || s.paused_until AND thread <> ''
            OFFSET 0
        )
        AND {IN_HAND}
"""

_RETENTION = f"""
    SELECT {NAME} AS name, step.due_on
    FROM subscriptions_subscription s {_CURRENT_POLICY},
    LATERAL (SELECT (s.status_changed_at AT TIME ZONE %(zone)s)::date AS on_day) suspended,
    LATERAL (
        -- The day that the letter named or, with no letter, the day for writing one.
        SELECT CASE WHEN count(*) > 0 THEN max((named_days ->> 'cancellation')::date)
            ELSE suspended.on_day + coalesce((
                SELECT begun.retention_days - begun.retention_notice_days
                FROM invoices_invoice invoice
                JOIN invoices_receivable owed ON owed.id = invoice.receivable_id AND owed.subscription_id = s.id
                JOIN dunning_case chase ON chase.receivable_id = owed.id
                JOIN dunning_policyversion begun ON begun.id = chase.version_id
                WHERE invoice.customer_id = s.customer_id AND invoice.status = 'open'
                ORDER BY invoice.due_date, invoice.id LIMIT 1
            ), policy.retention_days - policy.retention_notice_days) END AS due_on
        FROM notifications_message WHERE thread = s.id || '/suspended/' || suspended.on_day AND thread <> ''
    ) step
    WHERE s.status = 'suspended' AND step.due_on <= %(day)s AND {IN_HAND}
        -- Under no policy is anything due sooner, so the newly suspended need not be read.
        AND s.status_changed_at < %(cutoff)s + interval '1 day' * (
            SELECT 1 - min(retention_days - retention_notice_days) FROM dunning_policyversion
        )
        AND s.grace_ends_on IS NULL AND NOT ({CUSTOMER_EXCUSED})
"""


@watch(_("Reminders before the due date were not written"), About.CUSTOMERS | About.INVOICES)
def reminders_missed(moment: Moment) -> Trouble | None:
    return select(f"{_BEFORE_THE_INVOICE} UNION ALL {_OF_AN_INVOICE} UNION ALL {_OF_A_PAUSE}", moment)


@watch(_("Long-suspended subscriptions were not warned or not cancelled"), About.CUSTOMERS)
def retention_missed(moment: Moment) -> Trouble | None:
    return select(_RETENTION, moment, zone=str(moment.now.tzinfo))
