"""Reading a subscription's plan, periods and invoices from the snapshot."""

from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core import compiled
from core.refusals import Refusal
from customers.batch import Account
from invoices import ledger
from invoices.models import Invoice
from subscriptions.models import Period, Plan, PlanChange, Subscription


class UnknownPlan(Refusal):
    code = "unknown_plan"
    message = _("There is no such plan.")


def load_plans() -> dict[UUID, Plan]:
    return {plan.id: plan for plan in compiled.select(Plan, Q())}


def plan(account: Account, plan_id: UUID) -> Plan:
    return account.batch.shared(load_plans)[plan_id]


def plan_by_code(account: Account, code: str) -> Plan | None:
    return next((plan for plan in account.batch.shared(load_plans).values() if plan.code == code), None)


def live_subscriptions(account: Account) -> list[Subscription]:
    return [subscription for subscription in account.rows(Subscription) if subscription.is_live]


def periods(account: Account, subscription: Subscription) -> list[Period]:
    """The last one paid, and all that are unpaid, running or still to come; earliest first."""
    own = (p for p in account.rows(Period) if p.subscription_id == subscription.id and not p.superseded)
    return sorted(own, key=lambda period: period.start)


def changes(account: Account, subscription: Subscription, state: str) -> list[PlanChange]:
    own = (c for c in account.rows(PlanChange) if c.subscription_id == subscription.id and c.state == state)
    return sorted(own, key=lambda change: change.effective_date)


def unpaid_periods(account: Account, subscription: Subscription) -> list[Period]:
    if not (open_ids := {invoice.id for invoice in account.rows(Invoice) if invoice.is_open}):
        return []
    return [period for period in periods(account, subscription) if period.invoice_id in open_ids]


def open_invoices(account: Account, subscription: Subscription) -> list[Invoice]:
    return [i for i in ledger.open_invoices(account) if subscription_of(account, i) is subscription]


def overdue_invoices(account: Account, subscription: Subscription) -> list[Invoice]:
    return [invoice for invoice in open_invoices(account, subscription) if invoice.overdue_since]


def subscription_of(account: Account, invoice: Invoice) -> Subscription | None:
    """The subscription that an open invoice is for; None for a one-off invoice."""
    links: list[Period | PlanChange] = [*account.rows(Period), *account.rows(PlanChange)]
    for link in links:
        if link.invoice_id == invoice.id:
            return account.get(Subscription, link.subscription_id)
    return None


def recall(account: Account, invoice: Invoice) -> Subscription | None:
    """Like `subscription_of`, for an invoice closed long ago, whose rows the snapshot does not hold."""
    account.find(Period, invoice_id=invoice.id)
    account.find(PlanChange, invoice_id=invoice.id)
    return subscription_of(account, invoice)
