"""Paid days that will not be served, because the subscription ends over an unpaid upgrade or an old debt."""

from datetime import date, timedelta

from django.utils import translation
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core import money
from core.phrases import phrase
from customers import staff_tasks
from customers.batch import Account
from invoices import ledger
from invoices.models import CreditNote, Invoice, InvoiceLine
from subscriptions import holdings, renewal
from subscriptions.models import Period, PlanChange, Subscription

ENDED_EARLY = phrase(
    "subscription.ended_early",
    _(
        "“%(plan)s” ended over an unpaid invoice, though paid until %(end_date)s. Credit for the days left: "
        "%(amount)s, not counting any paid for in another system. Refund it, or leave it as credit."
    ),
)


def credit(account: Account, subscription: Subscription) -> None:
    """Turn what was paid for the days from today into credit, and tell staff. Call it just before the end."""
    paid_through = _end_of_paid_days(account, subscription)
    if subscription.is_postpaid or paid_through <= account.today:
        return
    links: list[Period | PlanChange] = [
        *account.find(Period, subscription_id=subscription.id),
        *account.find(PlanChange, subscription_id=subscription.id),
    ]
    with translation.override(account.customer.language):
        reason = gettext("Days paid for after the subscription ended")
    total = 0
    for pk in sorted({link.invoice_id for link in links if link.invoice_id}):
        invoice = account.get(Invoice, pk)
        if invoice.is_open or not invoice.payable:
            continue
        if (amount := min(_cost_from_today(account, invoice) - invoice.credited, invoice.payable)) > 0:
            # As a refund, so that revenue loses the days to come and keeps those served.
            ledger.issue_credit_note(
                account, invoice, amount=amount, kind=CreditNote.Kind.REFUND, reason=reason
            )
            total += amount
    plan = holdings.plan(account, subscription.plan_id)
    staff_tasks.raise_task(
        account, ENDED_EARLY, subscription.id, plan=plan.name, end_date=paid_through, amount=total
    )


def _end_of_paid_days(account: Account, subscription: Subscription) -> date:
    """`paid_until` stops at the first unpaid period, though later ones may be paid for."""
    end = subscription.billed_until
    for period in reversed(holdings.unpaid_periods(account, subscription)):
        if period.end == end:
            end = period.start
    return max(end, renewal.paid_through(account, subscription))


def _cost_from_today(account: Account, invoice: Invoice) -> int:
    periods = [period for period in account.rows(Period) if period.invoice_id == invoice.id]
    cost = 0
    for line in account.find(InvoiceLine, invoice_id=invoice.id):
        start, end = line.service_start, line.service_end
        if line.kind == InvoiceLine.Kind.PERIOD and len(periods) > 1:
            # Paid late, it bought other days than those printed.
            start, end = periods[-1].start, periods[-1].start + timedelta(days=periods[-1].whole_days)
        if start and end and end > account.today:
            cost += money.share(line.amount, (end - max(start, account.today)).days, (end - start).days)
    return cost
