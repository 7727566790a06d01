"""What the payment page says about an invoice: its lines, its dates, and what paying or not paying leads to."""

from typing import Any

from django.utils.translation import gettext as _

from core.phrases import show_date, show_money
from customers.batch import Account
from dunning import holds, outlook
from dunning.calendar.deadlines import Deadlines
from dunning.letters import parts
from invoices import documents, effects, given_credit, receivables, transfer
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
        text = receivables.line_as_bought(account, invoice, line)
        return f"{text} (× {line.quantity})" if line.quantity > 1 else text

    return [(described(line), show_money(line.amount, invoice.currency)) for line in stored]


def summary(account: Account, invoice: Invoice) -> list[tuple[str, str]]:
    facts = [(_("Payer"), invoice.buyer["name"]), (_("Issued"), show_date(invoice.issue_date))]
    if invoice.is_open and not invoice.is_top_up:
        facts.append((_("Due"), show_date(invoice.day_zero)))
    if invoice.is_open and invoice.balance != invoice.total:
        facts.append((_("Invoice total"), show_money(invoice.total, invoice.currency)))
        facts.append((_("Already settled"), show_money(invoice.total - invoice.balance, invoice.currency)))
    if invoice.status == Invoice.Status.PAID and invoice.credited:
        given = given_credit.spent_on(account, invoice)
        parts_of_it = [
            (_("From your balance"), given),
            (_("Reduced by credit notes"), invoice.credited - given),
        ]
        facts += [(label, show_money(amount, invoice.currency)) for label, amount in parts_of_it if amount]
    if invoice.vat:
        facts.append((_("VAT included"), show_money(invoice.vat, invoice.currency)))
    return facts


def result(account: Account, invoice: Invoice, successor: Invoice | None) -> list[str]:
    """What became of one that is closed."""
    if successor:
        facts = {"number": successor.number, "amount": show_money(successor.total, successor.currency)}
        is_void = invoice.status == Invoice.Status.VOID
        return [
            _("This invoice is void.") if is_void else _("This invoice is closed."),
            _("Invoice %(number)s for %(amount)s takes its place.") % facts,
        ]
    if invoice.status == Invoice.Status.VOID:
        return [_("This invoice is void. There is nothing to pay on it.")]
    if invoice.status == Invoice.Status.WRITTEN_OFF:
        return [_("This invoice is closed."), _("There is nothing to pay on it.")]
    if invoice.is_top_up:
        return [_("This top-up was added to your balance. Thank you.")]
    if invoice.carried_out:
        left = {"amount": show_money(invoice.carried_out, invoice.currency)}
        settled = _("%(amount)s is too small to charge and moves to the next invoice.") % left
    else:
        settled = (
            _("This invoice is paid. Thank you.") if invoice.total else _("There is nothing to pay on it.")
        )
    return [settled, *effects.of_paying(account, invoice)]


def may_ask_for_time(account: Account, invoice: Invoice) -> bool:
    return transfer.is_offered(account, invoice) and holds.takes_customers_word(account, invoice)


def ways_to_pay(account: Account, invoice: Invoice, subscription: Subscription | None) -> dict[str, Any]:
    """`subscription` is given if the page offers to keep a card for it or to cancel it."""
    may_cancel = subscription is not None and invoice.is_debt
    if outlook.is_being_paid(account, invoice):
        return {"under_way": True, "may_cancel": may_cancel}
    bank_details = transfer.bank_details(invoice) if transfer.is_offered(account, invoice) else []
    was_tried = orders.attempts_on(account, invoice) or (
        invoice.is_debt and invoice.day_zero <= account.today
    )
    return {
        "warnings": parts.card_trouble(account, invoice) if was_tried else [],
        "outlook": _outlook(account, invoice),
        "takes_cards": registry.name_for(invoice.currency) is not None,
        "next_payment": _next_payment(account, invoice, subscription) if subscription else "",
        "bank_details": bank_details,
        "transfer_first": bool(bank_details) and transfer.is_expected(account, invoice),
        "may_cancel": may_cancel,
        "may_ask_for_time": (bank_details or invoice.by_transfer) and may_ask_for_time(account, invoice),
    }


def _next_payment(account: Account, invoice: Invoice, subscription: Subscription) -> str:
    if outlook.is_left_to_the_card(account, invoice):
        # The next payment is this one.
        return ""
    future = consents.after_paying(account, invoice)
    then = future.get(Subscription, subscription.id)
    # Beside an invoice for usage or an upgrade, one for a period may be open too.
    if then.cancel_on or receivables.unpaid_periods(future, then):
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
        return [parts.if_left_unpaid(invoice)]
    subscription = receivables.subscription_of(account, invoice)
    if subscription and subscription.status == Status.SUSPENDED:
        if subscription.grace_ends_on:
            return parts.consequences(Deadlines(suspension=subscription.grace_ends_on), account.today)
        return [
            wording.closed_since(subscription),
            wording.return_terms(account, subscription),
            *parts.days_move(account, [invoice]),
        ]
    said = wording.taken_at_their_word(account, invoice)
    if subscription and not invoice.is_debt:
        if subscription.status == Status.TRIALING and (ends_on := holds.closing_day(account, invoice)):
            said.append(_("Your trial ends on %(date)s") % {"date": show_date(ends_on)} + ".")
        said += parts.coming_charge(account, invoice) or [parts.if_left_unpaid(invoice)]
        if subscription.cancel_on and invoice.receivable.reason == Receivable.Reason.UPGRADE:
            said.append(_("Paying for it also undoes your cancellation."))
        return said
    if subscription and invoice.receivable.reason == Receivable.Reason.USAGE:
        if subscription.status == Status.CANCELLED:
            return [*said, _("This is for usage before the subscription ended. Paying it renews nothing.")]
        if subscription.status == Status.PAUSED:
            return [*said, _("This is for usage before the pause. Paying it does not end the pause.")]
    if subscription and subscription.status == Status.CANCELLED:
        return [*said, _("This is for days before the subscription ended. Paying it renews nothing.")]
    if charge := parts.coming_charge(account, invoice):
        return [*said, *charge]
    deadlines, access = outlook.deadlines(account, invoice), outlook.access(account, invoice)
    sooner = holds.sooner_closing_day(account, invoice, deadlines.access_ends)
    return [*said, *parts.consequences(deadlines, account.today, access=access), *parts.closes_sooner(sooner)]
