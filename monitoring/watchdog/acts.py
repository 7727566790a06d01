"""Whether what was served has its acts."""

from django.utils.translation import gettext_lazy as _

from core.models import Controls
from monitoring.watchdog.checks import About, Moment, Trouble, select, watch

# Issuing a month's acts for a million customers takes hours, so they are late only after a whole day.
_LATE = """
    SELECT external_id AS name, acts_due_on AS due_on FROM customers_customer WHERE acts_due_on < %(day)s
    UNION ALL
    SELECT external_id, first.issue_date FROM customers_customer customer, LATERAL (
        SELECT min(issue_date) AS issue_date FROM invoices_invoice
        WHERE customer_id = customer.id AND issued_at < %(now)s::timestamptz - interval '2 days'
    ) first
    WHERE acts_due_on IS NULL AND kind <> 'person' AND first.issue_date < date_trunc('month', %(day)s - 1)
"""

# By the accruals alone, with none of the code that drafts acts.
_UNSTATED = """
    WITH earned AS (
        SELECT invoice.receivable_id, min(invoice.number) AS number, sum(accrual.amount) AS amount,
            -- Usage can skip a month, so only other days say that last month has an act.
            min(accrual.start) FILTER (WHERE accrual.usage_period_id IS NULL) AS start, max(accrual."end") AS "end",
            min(accrual.customer_id::text)::uuid AS customer_id,
            bool_or(invoice.by_transfer) AS by_transfer,
            bool_and(accrual.reason = 'charge' AND accrual.amount >= accrual."end" - accrual.start) AS is_plain,
            max(accrual.booked_on) AS booked_on
        FROM invoices_accrual accrual
        JOIN invoices_invoice invoice ON invoice.id = accrual.invoice_id
        JOIN invoices_receivable owed ON owed.id = invoice.receivable_id
        GROUP BY 1
        HAVING bool_and(invoice.status <> 'open' OR owed.reason IN ('arrears', 'usage', 'one_off'))
    ), stated AS (
        SELECT receivable_id, sum(amount) AS amount, max(month) AS month FROM invoices_actline GROUP BY 1
    )
    SELECT earned.number AS name, least(earned."end", this.month) AS due_on
    FROM earned JOIN customers_customer customer ON customer.id = earned.customer_id
    LEFT JOIN stated USING (receivable_id), (SELECT date_trunc('month', %(day)s - 1)::date AS month) this
    WHERE (customer.kind <> 'person' OR earned.by_transfer OR stated.amount IS NOT NULL)
        -- Those who are waiting for their turn are the other check's.
        AND coalesce(customer.acts_due_on > %(today)s, customer.kind = 'person')
        AND CASE
            WHEN earned."end" <= this.month AND earned.booked_on < this.month
                THEN earned.amount <> coalesce(stated.amount, 0)
            WHEN stated.month IS NOT NULL OR stated.amount IS NULL AND (SELECT acts_by FROM customers_seller) = 'month'
                THEN earned.is_plain AND earned.start < this.month AND earned."end" > this.month
                    AND NOT EXISTS (
                        SELECT FROM subscriptions_subscription WHERE customer_id = customer.id AND status = 'cancelled'
                    )
                    AND coalesce(stated.month + interval '1 month' < this.month, true)
        END
"""


@watch(_("Acts are overdue"), About.CUSTOMERS)
def acts_missed(moment: Moment) -> Trouble | None:
    found = select(_LATE, moment)
    return None if found and Controls.load().paused else found


@watch(_("Acts do not add up to what was served on these invoices"))
def act_sums(moment: Moment) -> Trouble | None:
    return select(_UNSTATED, moment, today=moment.now.date())
