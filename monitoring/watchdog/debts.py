"""Whether each overdue invoice got the step that its policy calls for.

The policy is read again here, in SQL and on purpose apart from `dunning.calendar`: a fault there must not blind
the watchdog too.
"""

import json

from django.utils.translation import gettext_lazy as _

from dunning.brakes import INVOICE_RELEASED, MASS_SUSPENSION
from monitoring.watchdog.checks import About, Moment, Trouble, left_alone, looked_up, select_each, watch
from monitoring.watchdog.periods import IN_HAND, NAME, TOPPING_UP
from payments import registry
from payments.methods import invalid_cards
from payments.models.cards import ANY_RATES

# Why an invoice's charge, notice or suspension may rightly be waiting. Every such reason belongs here.
EXCUSED = f"""
    -- A hold counts only on a day when the step saw it, so one left behind by a dead step excuses nothing.
    coalesce(chase.last_held_on >= %(day)s, false) OR EXISTS (
        SELECT FROM payments_attempt attempt WHERE attempt.customer_id = invoice.customer_id AND (
            attempt.invoice_id = invoice.id AND (
                attempt.state IN ('queued', 'in_doubt') OR attempt.maybe_paid
                OR attempt.kind <> 'page' AND attempt.finished_at > %(cutoff)s
                -- The longest wait before a refused charge is tried again, and the longest wait for a payer.
                OR attempt.state = 'not_sent' AND attempt.finished_at > %(cutoff)s - interval '2 hours'
                OR attempt.kind = 'page' AND attempt.created_at > %(cutoff)s - interval '1 hour'
                -- A card whose refusal was not believed is tried again the next morning.
                OR attempt.code IN {invalid_cards.CODES} AND attempt.finished_at > %(cutoff)s - interval '1 day'
            )
            -- A page that pays it together with an older invoice.
            OR attempt.also_pays ? invoice.id::text AND (
                attempt.state = 'in_doubt' OR attempt.maybe_paid OR attempt.created_at > %(cutoff)s - interval '1 hour'
            )
            -- Money in flight for an invoice that has been closed would pay this one.
            OR (
                attempt.state IN ('in_doubt', 'open')
                OR attempt.state <> 'succeeded' AND attempt.finished_at > %(cutoff)s
            ) AND (SELECT status FROM invoices_invoice WHERE id = attempt.invoice_id) <> 'open'
            OR {TOPPING_UP}
        )
        OFFSET 0
    )
"""

# The same for the end of a suspension, which waits for anything of the customer of a subscription `s`.
CUSTOMER_EXCUSED = """
    EXISTS (
        SELECT FROM payments_attempt WHERE customer_id = s.customer_id AND (
            state IN ('queued', 'in_doubt') OR maybe_paid
            OR greatest(created_at + interval '1 hour', finished_at) > %(cutoff)s
        )
    ) OR EXISTS (SELECT FROM dunning_case WHERE customer_id = s.customer_id AND last_held_on >= %(day)s)
"""

RECEIVABLE = looked_up("invoices_receivable", "id = invoice.receivable_id")
CASE = looked_up("dunning_case", "receivable_id = invoice.receivable_id")
SUBSCRIPTION = looked_up("subscriptions_subscription", "id = owed.subscription_id")

# Most old debts are those of suspended prepaid subscriptions, which are no longer chased. They are dropped first.
_CHASED = f"""
    SELECT invoice.* FROM invoices_invoice invoice CROSS JOIN {RECEIVABLE} owed
    WHERE invoice.status = 'open' AND owed.binding_on IS NOT NULL AND invoice.due_date <= %(day)s AND NOT EXISTS (
        SELECT FROM subscriptions_subscription
        WHERE id = owed.subscription_id AND status = 'suspended' AND collection <> 'postpaid'
            AND owed.overdue_since IS NOT NULL
    )
    OFFSET 0
"""

_BALANCE = "invoice.total - invoice.paid - invoice.credited - invoice.carried_out"

_DEBTS = f"""
    WITH debt AS MATERIALIZED (
        SELECT invoice.id, invoice.receivable_id, invoice.number AS name, invoice.customer_id, owed.overdue_since,
            invoice.by_transfer, owed.round, owed.rates,
            {_BALANCE} AS balance,
            owed.day_zero AS due_date,
            owed.day_zero + chase.days_lost AS day_zero,
            owed.thread, owed.subscription_id, s.status, s.collection, s.access,
            s.status IN ('trialing', 'active', 'past_due') AS running,
            policy.charge_days, policy.past_due_day, policy.notice_days, policy.suspend_day,
            policy.limited_day, policy.closed_day, policy.overdue_invoice_limit, policy.overdue_day_limit,
            ({EXCUSED}) AS excused
        FROM ({_CHASED}) invoice
        CROSS JOIN {RECEIVABLE} owed
        LEFT JOIN {CASE} chase ON true
        LEFT JOIN dunning_policyversion policy ON policy.id = chase.version_id
        LEFT JOIN {SUBSCRIPTION} s ON true
        WHERE greatest(invoice.issued_at, s.touched_at) <= %(cutoff)s AND {left_alone("invoice.customer_id")}
            AND NOT EXISTS (SELECT FROM payments_allocation WHERE invoice_id = invoice.id AND at > %(cutoff)s)
            AND s.awaiting_release IS NOT TRUE
            AND NOT owed.awaiting_release AND (invoice.serial IS NOT NULL OR NOT EXISTS (
                SELECT FROM customers_timelineentry
                WHERE customer_id = invoice.customer_id AND kind = '{INVOICE_RELEASED}' AND at > %(cutoff)s
                OFFSET 0  -- or PostgreSQL would read the whole timeline
            ))
    )
"""

# The empty thread is ruled out so that the partial index on threads can be used.
_LETTERS = "notifications_message WHERE thread = debt.thread AND thread <> ''"

_MAY_SUSPEND = f"""
    (%(working_day)s OR NOT by_transfer) AND NOT EXISTS (
        SELECT FROM customers_stafftask
        WHERE kind = '{MASS_SUSPENSION}' AND (closed_at IS NULL OR closed_at > %(cutoff)s)
    )
"""

_OVER_LIMITS = """
    SELECT min(debt.name) AS name, max(debt.overdue_since) AS due_on, debt.subscription_id,
        bool_or(debt.by_transfer) AS by_transfer
    FROM debt JOIN customers_customer customer ON customer.id = debt.customer_id
    WHERE running AND overdue_since <= %(day)s
    GROUP BY debt.subscription_id, customer.credit_limit
    -- The oldest invoice's policy governs, and then every overdue invoice counts towards its limits.
    HAVING (array_agg(suspend_day ORDER BY receivable_id))[1] IS NULL AND NOT bool_or(excused) AND (
        count(*) >= (array_agg(overdue_invoice_limit ORDER BY receivable_id))[1]
        OR min(due_date) + (array_agg(overdue_day_limit ORDER BY receivable_id))[1] <= %(day)s
        OR sum(balance) > customer.credit_limit
    )
"""

_THREAT_LETTERS = """
    dunning_threat threat JOIN notifications_message letter ON letter.thread = threat.id::text
    WHERE threat.subscription_id = over_limits.subscription_id AND threat.closed_at IS NULL
        AND letter.thread <> '' AND letter.status <> 'skipped'
"""

# Whether the consent of a `card` names the rates of usage in `{billed}`, or dearer ones. If not, it goes by link.
# Each is written "calls 100 200=1.00 =0.50": the meter, what is included, and where each tier ends with its price.
CONSENT_COVERS = f"""
    ({{billed}} = '{{{{}}}}' OR EXISTS (
        SELECT FROM payments_consent consent WHERE consent.id = card.consent_id AND CASE
            WHEN {{billed}} <@ consent.rates OR '{ANY_RATES}' = ANY(consent.rates) THEN true
            ELSE NOT EXISTS (SELECT FROM unnest({{billed}}) AS billed WHERE NOT EXISTS (
                SELECT FROM unnest(consent.rates) AS agreed
                WHERE split_part(agreed, ' ', 1) = split_part(billed, ' ', 1) AND NOT EXISTS (
                    -- The agreed prices are negative here, so a sum over the tiers is how much dearer it is.
                    WITH tier AS (
                        SELECT up_to, sign * split_part(word, '=', 2)::numeric AS price, greatest(
                            split_part(rates, ' ', 2)::numeric, lag(up_to) OVER (PARTITION BY sign ORDER BY n)
                        ) AS start
                        FROM (VALUES (billed, 1), (agreed, -1)) AS side (rates, sign),
                        unnest((string_to_array(rates, ' '))[3:]) WITH ORDINALITY AS words (word, n),
                        LATERAL (SELECT nullif(split_part(word, '=', 1), '')::numeric AS up_to) ends
                    )
                    SELECT FROM tier WHERE up_to IS NULL HAVING sum(price) > 0
                    UNION ALL
                    -- Both costs are straight between the quantities at which a tier starts.
                    SELECT FROM (SELECT DISTINCT start AS used FROM tier) corner, tier GROUP BY used
                    HAVING sum(price * greatest(0, least(used, up_to) - start)) > 0
                )
            )) END
        OFFSET 0
    ))
"""

# Whether a `card` may be charged the sum `{balance}`. What is over the limit of SBP goes by link.
_USABLE_CARD = """
    card.consent_id IS NOT NULL AND card.stopped_by = '' AND greatest(card.saved_at, card.retry_at) <= %(cutoff)s
    AND (card.kind = 'sbp' AND {balance} > (%(sbp_limits)s::jsonb ->> card.gateway)::bigint) IS NOT TRUE
"""

# One-offs, and usage from before an end or a pause, have no charge days: the card is tried once, without delay.
_UNTRIED = f"""
    SELECT invoice.number, greatest(invoice.issue_date, (card.saved_at AT TIME ZONE %(zone)s)::date)
    FROM (
        SELECT * FROM invoices_invoice WHERE status = 'open' AND due_date > %(day)s AND NOT by_transfer
        UNION ALL
        SELECT due.* FROM debt, {looked_up("invoices_invoice", "id = debt.id")} due
        WHERE debt.subscription_id IS NULL OR debt.status IN ('cancelled', 'paused')
    ) invoice
    CROSS JOIN {RECEIVABLE} owed
    LEFT JOIN {CASE} chase ON true
    LEFT JOIN {SUBSCRIPTION} s ON true
    CROSS JOIN {looked_up("payments_card", "customer_id = invoice.customer_id AND removed_at IS NULL")} card
    WHERE (owed.by_card OR owed.reason = 'usage') AND owed.round = 0
        AND {_USABLE_CARD.format(balance=_BALANCE)} AND CASE
        WHEN s.id IS NULL THEN (SELECT covers_one_offs FROM payments_consent WHERE id = card.consent_id)
        ELSE s.status IN ('cancelled', 'paused') AND s.collection = 'card' AND s.touched_at <= %(cutoff)s
            AND {CONSENT_COVERS.format(billed="owed.rates")} END
        AND invoice.issued_at <= %(cutoff)s AND {left_alone("invoice.customer_id")} AND NOT ({EXCUSED})
        AND NOT EXISTS (
            SELECT FROM payments_attempt WHERE customer_id = invoice.customer_id AND card_id = card.id AND (
                invoice_id = invoice.id AND state <> 'dropped'
                OR receivable_id = invoice.receivable_id AND state = 'declined'
                -- It takes turns at the card, and a decline for anything else is the day's answer.
                OR state = 'declined' AND (finished_at AT TIME ZONE %(zone)s)::date >= %(day)s
                OR greatest(created_at, finished_at) > %(cutoff)s
            )
            OFFSET 0
        )
"""

_CHARGES = f"""
    SELECT name, latest.due_on
    FROM debt
    JOIN payments_card card ON card.customer_id = debt.customer_id AND card.removed_at IS NULL,
    LATERAL (
        SELECT day_zero + max(n) AS due_on FROM unnest(charge_days || 0::smallint) AS n
        WHERE day_zero + n <= %(day)s
    ) latest
    WHERE running AND collection = 'card' AND round = 0 AND NOT excused AND latest.due_on IS NOT NULL
        AND {_USABLE_CARD.format(balance="debt.balance")} AND {CONSENT_COVERS.format(billed="debt.rates")}
        AND NOT EXISTS (
            SELECT FROM payments_attempt
            WHERE invoice_id = debt.id AND kind = 'scheduled' AND state = 'declined'
                AND (finished_at AT TIME ZONE %(zone)s)::date >= latest.due_on
        )
        AND NOT EXISTS (
            SELECT FROM payments_attempt
            WHERE subscription_id = debt.subscription_id AND scheduled_on >= %(day)s
        )
        -- Subscriptions and one-offs take turns at the card, and a decline for one is the day's answer for all.
        AND NOT EXISTS (
            SELECT FROM payments_attempt
            WHERE customer_id = debt.customer_id AND card_id = card.id
                AND subscription_id IS DISTINCT FROM debt.subscription_id AND (
                    state = 'declined' AND (finished_at AT TIME ZONE %(zone)s)::date >= %(day)s
                    OR greatest(created_at, finished_at) > %(cutoff)s
                )
        )
    UNION ALL {_UNTRIED}
"""

# An invoice that dunning has never seen has no policy yet. An excuse lasts only to the end of the day.
_PAST_DUE = """
    SELECT name, due_date + coalesce(past_due_day, 0) AS due_on FROM debt
    WHERE due_date + coalesce(past_due_day, 0) + excused::int <= %(day)s
        AND (overdue_since IS NULL OR status IN ('trialing', 'active'))
"""

_NOTICES = f"""
    SELECT name, day_zero + latest.n AS due_on
    FROM debt, LATERAL (SELECT max(n) AS n FROM unnest(notice_days) AS n WHERE day_zero + n <= %(day)s) latest
    WHERE (status IS DISTINCT FROM 'suspended' OR collection = 'postpaid') AND NOT excused AND latest.n IS NOT NULL
        AND NOT EXISTS (SELECT FROM {_LETTERS} AND step >= latest.n AND status <> 'skipped')
    UNION ALL
    SELECT name, due_on FROM ({_OVER_LIMITS}) over_limits WHERE NOT EXISTS (SELECT FROM {_THREAT_LETTERS})
"""

_SUSPENSIONS = f"""
    SELECT name, min(greatest(day_zero + deadline.n, named.on_day)) AS due_on
    FROM debt,
    LATERAL (VALUES
        ('limited', limited_day, access = 'full'),
        ('closed', closed_day, access <> 'none'),
        ('suspension', suspend_day, EXISTS (
            SELECT FROM {_LETTERS} AND step = notice_days[cardinality(notice_days)] AND sent_at IS NOT NULL
        ))
    ) AS deadline (kind, n, ahead),
    LATERAL (SELECT max((named_days ->> deadline.kind)::date) AS on_day FROM {_LETTERS}) named
    WHERE running AND NOT excused AND deadline.ahead AND {_MAY_SUSPEND}
        -- Implied by the next line, but it spares most invoices the search through their letters.
        AND day_zero + least(limited_day, closed_day, suspend_day) <= %(day)s
        AND day_zero + deadline.n <= %(day)s AND named.on_day <= %(day)s
    GROUP BY name
    UNION ALL
    SELECT name, named.on_day FROM ({_OVER_LIMITS}) over_limits,
    LATERAL (SELECT max((letter.named_days ->> 'suspension')::date) AS on_day FROM {_THREAT_LETTERS}) named
    WHERE named.on_day <= %(day)s AND {_MAY_SUSPEND}
    UNION ALL
    -- Staff opened it until that day.
    SELECT {NAME}, grace_ends_on FROM subscriptions_subscription s
    WHERE grace_ends_on <= %(day)s AND status = 'suspended' AND {IN_HAND} AND NOT ({CUSTOMER_EXCUSED})
"""


def _missed(moment: Moment) -> dict[str, Trouble]:
    """In one statement, since finding the debts costs more than all the questions about them."""
    queries = {"charges": _CHARGES, "past_due": _PAST_DUE, "notices": _NOTICES, "suspensions": _SUSPENSIONS}
    zone, working_day = str(moment.now.tzinfo), moment.calendar.is_working(moment.day)
    limits = json.dumps({name: registry.gateway(name).sbp.maximum for name in registry.names()})
    return select_each(_DEBTS, queries, moment, zone=zone, working_day=working_day, sbp_limits=limits)


@watch(_("Saved cards were not charged on their day"), About.INVOICES)
def charges_missed(moment: Moment) -> Trouble | None:
    return moment.once(_missed).get("charges")


@watch(_("Unpaid invoices were not marked past due"), About.INVOICES)
def past_due_missed(moment: Moment) -> Trouble | None:
    return moment.once(_missed).get("past_due")


@watch(_("Overdue notices were not written"), About.INVOICES)
def notices_missed(moment: Moment) -> Trouble | None:
    return moment.once(_missed).get("notices")


@watch(_("Access was not closed on the day that the warning named"), About.CUSTOMERS | About.INVOICES)
def suspensions_missed(moment: Moment) -> Trouble | None:
    return moment.once(_missed).get("suspensions")
