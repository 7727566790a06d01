"""Tells when billing has stopped working, even if nothing raised an error. It needs only the database."""

from datetime import datetime

from monitoring.watchdog import (
    acts,
    books,
    debts,
    gateways,
    machinery,
    periods,
    receipts,
    refunds,
    reminders,
    usage,
)
from monitoring.watchdog.checks import Finding, run

__all__ = ["AUDITS", "WATCHES", "Finding", "audit_findings", "findings"]

# Run by /health, `check_billing` and the admin.
WATCHES = [
    acts.acts_missed,
    debts.charges_missed,
    debts.past_due_missed,
    debts.notices_missed,
    debts.suspensions_missed,
    gateways.attempts_in_doubt,
    gateways.gateway_refusing,
    gateways.cards_called_invalid,
    gateways.invoices_without_gateway,
    gateways.cards_without_gateway,
    gateways.attempts_without_gateway,
    gateways.gateway_down,
    gateways.reconciliation_failing,
    machinery.paused,
    machinery.database_full,
    machinery.beat_silent,
    machinery.queue_unserved,
    machinery.work_stalled,
    machinery.job_failing,
    machinery.alerts_failing,
    machinery.customers_parked,
    machinery.letters_stuck,
    machinery.webhooks_stuck,
    machinery.staff_tasks_waiting,
    periods.seller_incomplete,
    periods.periods_unbilled,
    periods.endings_missed,
    periods.pauses_missed,
    receipts.receipts_failed,
    receipts.receipts_late,
    refunds.refunds_stuck,
    refunds.refunds_failed,
    refunds.gateway_lists_unread,
    refunds.disputes_unanswered,
    reminders.reminders_missed,
    reminders.retention_missed,
    usage.usage_unbilled,
    usage.usage_unnoticed,
]
# Too heavy for /health.
AUDITS = [
    acts.act_sums,
    books.invoice_sums,
    books.payment_sums,
    books.number_gaps,
    books.credit_unused,
    books.money_on_void,
    books.carried_sums,
    books.given_credit_sums,
    books.suspended_unwarned,
    receipts.receipt_sums,
]


def findings(now: datetime) -> list[Finding]:
    """What is wrong at this moment of the billing clock; empty when all is well."""
    return run(WATCHES, now)


def audit_findings(now: datetime) -> list[Finding]:
    """Where the books disagree with themselves. This reads every invoice and payment."""
    return run(AUDITS, now)
