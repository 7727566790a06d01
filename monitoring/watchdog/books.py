"""The books' invariants. Each is one statement, so it sees one consistent moment even while money moves."""

from django.utils.translation import gettext_lazy as _

from monitoring.watchdog.checks import Moment, Trouble, select, watch


def _sums(table: str, by: str, of: str) -> str:
    """SQL: join each row of `of` to the sum of its rows in `table`, as `table.amount`."""
    return f"""
        LEFT JOIN (SELECT {by}, sum(amount) AS amount FROM {table} GROUP BY {by}) {table}
        ON {table}.{by} = {of}.id
    """


@watch(_("Invoices do not match their lines, payments or credit notes"))
def invoice_sums(moment: Moment) -> Trouble | None:
    query = f"""
        SELECT number AS name, issue_date AS due_on FROM invoices_invoice invoice
        {_sums("invoices_invoiceline", "invoice_id", "invoice")}
        {_sums("payments_allocation", "invoice_id", "invoice")}
        {_sums("invoices_creditnote", "invoice_id", "invoice")}
        {_sums("invoices_accrual", "invoice_id", "invoice")}
        WHERE total <> coalesce(invoices_invoiceline.amount, 0)
            OR paid <> coalesce(payments_allocation.amount, 0)
            OR credited <> coalesce(invoices_creditnote.amount, 0)
            -- An upgrade that is only offered has no accruals.
            OR invoices_accrual.amount <> CASE WHEN status = 'void' THEN 0 ELSE total - carried_in - credited END
    """
    return select(query, moment)


@watch(_("Payments do not match their allocations, refunds and credit"))
def payment_sums(moment: Moment) -> Trouble | None:
    query = f"""
        SELECT payment.id::text AS name, received_on AS due_on FROM payments_payment payment
        {_sums("payments_allocation", "payment_id", "payment")}
        {_sums("payments_outflow", "payment_id", "payment")}
        WHERE payment.amount <> unspent + returned + coalesce(payments_allocation.amount, 0)
            OR returned <> coalesce(payments_outflow.amount, 0)
    """
    return select(query, moment)


@watch(_("Numbers of invoices, credit notes or acts have gaps"))
def number_gaps(moment: Moment) -> Trouble | None:
    query = " UNION ALL ".join(
        f"""
        SELECT expected::text AS name, NULL::date AS due_on
        FROM invoices_counter, generate_series(first, last) AS expected
        WHERE series = '{table}' AND NOT EXISTS (SELECT FROM {table} WHERE serial = expected)
        """
        for table in ("invoices_invoice", "invoices_creditnote", "invoices_act")
    )
    return select(query, moment)


@watch(_("Customers have credit beside an open invoice"))
def credit_unused(moment: Moment) -> Trouble | None:
    query = """
        SELECT number AS name, issue_date AS due_on FROM invoices_invoice invoice
        WHERE status = 'open' AND (
            EXISTS (SELECT FROM payments_payment WHERE customer_id = invoice.customer_id AND unspent > reserved)
            OR EXISTS (SELECT FROM customers_customer WHERE id = invoice.customer_id AND given_credit > 0)
        ) AND NOT EXISTS (
            SELECT FROM invoices_receivable owed WHERE owed.id = invoice.receivable_id AND (
                reason = 'top_up' OR reason = 'trial_end' AND binding_on IS NULL
                AND (SELECT status FROM subscriptions_subscription WHERE id = owed.subscription_id) = 'suspended'
            )
        )
    """
    return select(query, moment)


@watch(_("Void invoices hold money"))
def money_on_void(moment: Moment) -> Trouble | None:
    query = "SELECT number AS name, issue_date AS due_on FROM invoices_invoice WHERE status = 'void' AND paid <> 0"
    return select(query, moment)


@watch(_("Amounts carried to the next invoice do not add up"))
def carried_sums(moment: Moment) -> Trouble | None:
    query = """
        SELECT external_id AS name, NULL::date AS due_on FROM customers_customer customer
        LEFT JOIN (
            SELECT customer_id, sum(carried_out - CASE WHEN status = 'void' THEN 0 ELSE carried_in END) AS owed
            FROM invoices_invoice WHERE carried_out <> 0 OR carried_in <> 0 GROUP BY customer_id
        ) invoices ON invoices.customer_id = customer.id
        WHERE carried <> coalesce(owed, 0)
    """
    return select(query, moment)


@watch(_("Credit given by staff does not add up"))
def given_credit_sums(moment: Moment) -> Trouble | None:
    query = f"""
        SELECT external_id AS name, NULL::date AS due_on FROM customers_customer customer
        {_sums("invoices_givencredit", "customer_id", "customer")}
        WHERE given_credit <> coalesce(invoices_givencredit.amount, 0) OR given_credit < 0
        UNION ALL
        SELECT number, issue_date FROM (
            SELECT invoice_id, sum(spent) AS spent, sum(noted) AS noted FROM (
                SELECT invoice_id, -amount AS spent, 0 AS noted FROM invoices_givencredit
                UNION ALL SELECT invoice_id, 0, amount FROM invoices_creditnote WHERE kind = 'given'
            ) moves GROUP BY 1
        ) given JOIN invoices_invoice ON id = invoice_id
        -- A reissued invoice has it within a correction, which repeats all the credit notes of the old one.
        -- A subscription that ends early gives back the part for its unused days.
        WHERE CASE WHEN status = 'void' THEN spent <> 0 ELSE spent NOT BETWEEN 0 AND credited OR (
            spent < noted AND NOT EXISTS (
                SELECT FROM invoices_receivable owed JOIN subscriptions_subscription s ON s.id = owed.subscription_id
                WHERE owed.id = receivable_id AND s.status = 'cancelled'
            )
        ) END
    """
    return select(query, moment)


@watch(_("Subscriptions were closed for non-payment with no final warning"))
def suspended_unwarned(moment: Moment) -> Trouble | None:
    # The warning must be of this chase: about an invoice or a threat that was still open on that day.
    query = """
        SELECT customer.external_id AS name, closed.on_day AS due_on
        FROM subscriptions_subscription s JOIN customers_customer customer ON customer.id = s.customer_id,
        LATERAL (SELECT (s.status_changed_at AT TIME ZONE %(zone)s)::date AS on_day) closed
        WHERE s.status IN ('suspended', 'cancelled') AND s.status_reason = 'dunning' AND NOT EXISTS (
            SELECT FROM notifications_message letter
            WHERE letter.customer_id = s.customer_id AND letter.kind = 'final_warning'
                AND letter.sent_at < s.status_changed_at
                AND (letter.named_days ->> 'suspension')::date <= closed.on_day
                AND letter.thread IN (
                    SELECT owed.thread FROM invoices_receivable owed
                    JOIN invoices_invoice invoice ON invoice.receivable_id = owed.id
                    WHERE owed.customer_id = s.customer_id AND owed.subscription_id = s.id
                        AND coalesce(invoice.closed_at >= s.status_changed_at, true)
                    UNION ALL
                    SELECT id::text FROM dunning_threat
                    WHERE subscription_id = s.id AND coalesce(closed_at >= s.status_changed_at, true)
                )
        )
    """
    return select(query, moment, zone=str(moment.now.tzinfo))
