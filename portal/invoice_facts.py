"""What the payment page says about an invoice: its lines, its dates, and what paying or not paying leads to."""

from typing import Any

from django.utils.translation import gettext as _

from core import clock, workdays
from core.phrases import show_date, show_money
from customers.batch import Account
from dunning import cases, debts, holds
from dunning.blockers import Step, blockers
from dunning.calendar.deadlines import Deadlines
from dunning.letters import parts
from dunning.models import Hold
from invoices import documents, receivables, transfer
from invoices.models import Invoice, InvoiceLine, Receivable
from payments import registry
from payments.attempts import orders
from portal import consents, wording
from subscriptions import agreements
from subscriptions.models import Status, Subscription


def lines(account: Account, invoice: Invoice) -> list[tuple[str, str]]:
    """Nothing if the title says it all. A line of usage has its workings in its description."""
    stored = documents.stored_lines(invoice)
    if [line.description for line in stored] == [invoice.title]:
        return []

    def described(line: InvoiceLine) -> str:
        is_for_bought_days = line.service_start and line.kind != InvoiceLine.Kind.USAGE
        text = (
            receivables.as_bought(account, invoice, line.description)
            if is_for_bought_days
            else line.description
        )
        return f"{text} (× {line.quantity})" if line.quantity > 1 else text

    return [(described(line), show_money(line.amount, invoice.currency)) for line in stored]


def summary(invoice: Invoice) -> list[tuple[str, str]]:
    facts = [(_("Payer"), invoice.buyer["name"]), (_("Issued"), show_date(invoice.issue_date))]
    if invoice.is_open and not invoice.is_top_up:
        facts.append((_("Due"), show_date(invoice.day_zero)))
    if invoice.is_open and invoice.balance != invoice.total:
        facts.append((_("Invoice total"), show_money(invoice.total, invoice.currency)))
        facts.append((_("Already settled"), show_money(invoice.total - invoice.balance, invoice.currency)))
    if invoice.vat:
        facts.append((_("VAT included"), show_money(invoice.vat, invoice.currency)))
    return facts


def is_replaced(invoice: Invoice) -> bool:
    later = Invoice.objects.filter(receivable=invoice.receivable_id, pk__gt=invoice.id)
    return invoice.status == Invoice.Status.VOID and later.exists()


def ways_to_pay(account: Account, invoice: Invoice, subscription: Subscription | None) -> dict[str, Any]:
    """`subscription` is given if the page offers to keep a card for it or to cancel it."""
    return {
        "warnings": parts.card_trouble(account, invoice) if orders.attempts_on(account, invoice) else [],
        "outlook": _outlook(account, invoice),
        "under_way": bool(blockers(account, invoice).stop(Step.OPEN_PAGE)),
        "takes_cards": registry.name_for(invoice.currency) is not None,
        "next_payment": _next_payment(account, invoice, subscription) if subscription else "",
        "bank_details": transfer.bank_details(invoice) if invoice.by_transfer else [],
        "may_cancel": subscription is not None and invoice.is_debt,
        "may_ask_for_time": invoice.by_transfer and holds.takes_customers_word(account, invoice),
    }


def _next_payment(account: Account, invoice: Invoice, subscription: Subscription) -> str:
    future = consents.after_paying(account, invoice)
    then = future.get(Subscription, subscription.id)
    # Beside an invoice for usage, one for the plan may be open too.
    is_usage = invoice.receivable.reason == Receivable.Reason.USAGE
    if then.cancel_on or (is_usage and receivables.open_invoices(future, then)):
        return ""
    coming = agreements.upcoming(future, then)
    if then.paused_until:
        sentence = _("The subscription resumes on %(date)s.")
    elif coming.rate.tariffs:
        # Usage may be billed before that day.
        sentence = _("The subscription renews on %(date)s.")
    else:
        sentence = _("The next payment is on %(date)s.")
    return sentence % {"date": show_date(coming.span.start)}


def _outlook(account: Account, invoice: Invoice) -> list[str]:
    if invoice.is_top_up:
        return [
            _("The money goes to your balance, which pays your invoices. If you do not pay, you owe nothing.")
        ]
    subscription = receivables.subscription_of(account, invoice)
    if subscription and subscription.status == Status.SUSPENDED:
        if subscription.grace_ends_on:
            return parts.consequences(Deadlines(suspension=subscription.grace_ends_on), account.today)
        since = {"date": show_date(clock.day_of(subscription.status_changed_at))}
        return [
            _("Access has been closed since %(date)s.") % since,
            wording.return_terms(account, subscription),
        ]
    said = [
        _("Thank you for letting us know. We will wait until %(date)s.")
        % {"date": show_date(hold.until - workdays.DAY)}
        for hold in cases.holds_on(account, invoice)
        if hold.kind in (Hold.Kind.CLAIMED, Hold.Kind.PROMISED) and hold.until > account.today
    ]
    if subscription and not invoice.is_debt:
        if subscription.status == Status.TRIALING and (ends_on := holds.closing_day(account, invoice)):
            return [*said, _("Your trial ends on %(date)s") % {"date": show_date(ends_on)} + "."]
        return [*said, _("It takes effect once paid. If you do not pay, you owe nothing.")]
    if subscription and invoice.receivable.reason == Receivable.Reason.USAGE:
        if subscription.status == Status.CANCELLED:
            return [*said, _("This is for usage before the subscription ended. Paying it renews nothing.")]
        if subscription.status == Status.PAUSED:
            return [*said, _("This is for usage before the pause. Paying it does not end the pause.")]
    deadlines = debts.decision_for(account, invoice).deadlines
    if subscription and subscription.grace_ends_on and not deadlines.access_ends:
        deadlines = Deadlines(suspension=subscription.grace_ends_on)
    return [*said, *parts.consequences(deadlines, account.today)]
