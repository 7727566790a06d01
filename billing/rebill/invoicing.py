"""Issuing a subscription's invoices: for its next days, and for a difference."""

from dataclasses import replace
from datetime import date

from django.utils import translation
from django.utils.translation import gettext

from billing.rebill import undoing
from billing.rebill.difference import Difference, plan
from core.workdays import DAY
from customers import seller
from customers.batch import Account
from dunning import cases, reminders
from invoices import accruals, due_dates, issuing, lines, receivables, rerating, usage_lines
from invoices.lines import Line
from invoices.models import Accrual, CreditNote, Invoice, InvoiceLine, Receivable
from payments import settlement
from payments.methods import cards
from subscriptions import agreements, catalogue, metering, states
from subscriptions.cycle import Span
from subscriptions.models import Period, Plan, Reason, Status, Subscription
from subscriptions.rating import rate, rate_all

_OFFERS = (Receivable.Reason.SIGN_UP, Receivable.Reason.TRIAL_END, Receivable.Reason.RETURN)


def bill_in_advance(account: Account, subscription: Subscription, reason: str) -> Invoice:
    """The next period. A renewal that has fallen behind gets level: it covers every period that has begun."""
    start = subscription.billed_until
    last_day = max(start, account.today) if reason == Receivable.Reason.RENEWAL else start
    period = _add_period(account, subscription, start, _end_of_period(account, subscription, last_day))
    late = account.today >= start or account.today > due_dates.invoice_date(account, subscription)
    due = due_dates.due_date(account, subscription, start, late=late)
    binding = reason not in _OFFERS
    owed = receivables.add(
        account, reason, subscription=subscription, period=period, due_date=due, binding=binding
    )
    return _bill(account, subscription, owed, period)


def bill_in_arrears(account: Account, subscription: Subscription, until: date) -> Invoice:
    """The days used, each at the rate that held that day."""
    period = _add_period(account, subscription, subscription.billed_until, until)
    due = due_dates.due_date(
        account, subscription, until + due_dates.ARREARS_TERM, late=account.today > until
    )
    owed = receivables.add(
        account, Receivable.Reason.ARREARS, subscription=subscription, period=period, due_date=due
    )
    return _bill(account, subscription, owed, period)


def pass_free_period(account: Account, subscription: Subscription) -> bool:
    """Go on to the next period with no invoice, if its plan is free and it takes no usage. Returns whether it did."""
    if subscription.status != Status.ACTIVE or subscription.cancel_on:
        return False
    start, agreed = subscription.billed_until, agreements.schedule(account, subscription)
    if agreed.on(start).rate.price:
        return False
    span = Span(start, _end_of_period(account, subscription, start))
    stretches = list(rate_all(agreed, span))
    if any(stretch.rate.price for stretch in stretches):
        return False
    if not reminders.takes_usage(account, subscription):
        _leave_usage_apart(account, subscription)
    elif any(reading.unbilled for reading in metering.over(account, subscription)):
        return False
    period = _add_period(account, subscription, span.start, span.end)
    free = [lines.for_days(account, stretch, period.id) for stretch in stretches]
    accruals.accrue(account, free, subscription_id=subscription.id, invoice=None)
    receivables.update_summary(account, subscription)
    return True


def record_paid_elsewhere(account: Account, subscription: Subscription) -> None:
    """Give the days from today to `paid_until` a worth, so that an upgrade can hand them in."""
    agreed = agreements.schedule(account, subscription)
    if account.today >= subscription.paid_until:
        return
    days = Span(agreed.period_around(account.today).start, subscription.paid_until)
    for span in (stretch.span for stretch in rate(agreed, days)):
        period = _add_period(account, subscription, span.start, span.end)
        paid = [lines.for_days(account, stretch, period.id) for stretch in rate_all(agreed, span)]
        accruals.accrue(account, paid, subscription_id=subscription.id, invoice=None)


def bill_usage(account: Account, subscription: Subscription) -> Invoice | None:
    """An invoice of its own for the usage whose days are over, if that comes to anything."""
    if not (due := usage_lines.take(account, subscription)):
        return None
    card = cases.card_for_usage(account, subscription, usage_lines.rates_billed(account, due))
    asked = sum(line.amount for line in due) + account.customer.carried - settlement.credit(account)
    wanted = account.today if card and cards.can_take(card, asked) else account.today + due_dates.USAGE_TERM
    owed = receivables.add(
        account,
        Receivable.Reason.USAGE,
        subscription=subscription,
        due_date=due_dates.due_date(account, subscription, wanted, late=True),
        rates=usage_lines.rates_billed(account, due),
    )
    invoice = issuing.issue(
        account,
        owed,
        title=usage_lines.title(account, subscription, due),
        lines=due,
        by_transfer=subscription.by_transfer,
        takes_carried=True,
    )
    accruals.accrue(account, due, subscription_id=subscription.id, invoice=invoice)
    return invoice


def offer(account: Account, difference: Difference) -> Invoice:
    """Invoice an upgrade that counts only once it is paid for. `apply` then takes it from there."""
    return _bill_difference(account, difference, binding=False)


def apply(account: Account, difference: Difference, *, paid_by: Invoice | None = None) -> Invoice | None:
    """Returns the invoice for its lines, if it has any. `paid_by` is the offer of just these lines."""
    subscription, invoice = difference.subscription, paid_by
    outdated = difference.outdated and receivables.period_of(account, difference.outdated)
    if difference.outdated and outdated:
        undoing.take_back(account, subscription, outdated, voiding=Reason.CHANGED)
    if difference.lines:
        invoice = invoice or _bill_difference(account, difference, binding=True)
        # A plan's rate of VAT may have been edited since the offer was issued.
        stated = (
            [
                replace(line, vat_rate=printed.vat_rate, stated_vat=printed.vat)
                for line, printed in zip(
                    difference.lines, account.find(InvoiceLine, invoice_id=invoice.id), strict=True
                )
            ]
            if paid_by
            else difference.lines
        )
        accruals.accrue(account, stated, subscription_id=subscription.id, invoice=invoice)
        rerating.begin(account, invoice, subscription.id)
    if paid_by:
        # An offer has no accruals, so what was refunded of it meanwhile had nothing to reverse.
        for note in account.find(CreditNote, invoice_id=paid_by.id) if paid_by.credited else ():
            why = Accrual.Reason.GIVEN if note.kind == CreditNote.Kind.GIVEN else Accrual.Reason.REFUND
            accruals.reverse(account, accruals.of_invoice(account, paid_by), note, why, accruals.ALL_DAYS)
        undoing.credit_days_waited(account, paid_by)
    if invoice and (period := difference.new_period):
        for earlier in agreements.periods(account, subscription):
            if earlier.start >= period.start:
                earlier.superseded = True
            else:
                earlier.end = min(earlier.end, period.start)
        invoice.receivable.period_id = account.add(period).id
        receivables.update_summary(account, subscription, back_to=period.start)
    elif difference.outdated and outdated:
        _replace(account, subscription, difference.outdated, outdated.start)
    receivables.update_summary(account, subscription)
    if outdated:
        # A cancelled subscription has no renewal to make up for days that are no longer invoiced.
        states.move_end(account, subscription, subscription.billed_until)
    account.unsettled = True
    return invoice


def paid_ahead(account: Account, subscription: Subscription, start: date) -> Invoice | None:
    """The invoice for the last period, if that begins on `start` and can be billed again. A refund, a write-off or
    a grant is a decision that would be lost."""
    for period in agreements.periods(account, subscription)[-1:]:
        rows = accruals.uncancelled(account.find(Accrual, period_id=period.id))
        if account.today < period.start == start and not any(
            row.credit_note_id and row.reason != Accrual.Reason.GIVEN for row in rows
        ):
            invoices = (account.get(Invoice, row.invoice_id) for row in rows if row.invoice_id)
            return next((one for one in invoices if one.receivable.period_id == period.id), None)
    return None


def reopen_paid_ahead(account: Account, subscription: Subscription, start: date) -> None:
    """The seller has withdrawn the price at which the period from `start` was paid for in advance. Its invoice is
    replaced, and the money on it goes to the new one."""
    if (invoice := paid_ahead(account, subscription, start)) and plan(account, subscription, since=start):
        bill_afresh(account, subscription, invoice)


def bill_afresh(account: Account, subscription: Subscription, invoice: Invoice) -> None:
    """Replace the last period's invoice. Its money and given credit go back to the balance."""
    period = agreements.periods(account, subscription)[-1]
    undoing.take_back(account, subscription, period, voiding=Reason.CHANGED)
    invoice.receivable.settled_on = None
    _replace(account, subscription, invoice, period.start)


def _replace(account: Account, subscription: Subscription, old: Invoice, start: date) -> None:
    """If the period now starts later, or the seller is incomplete, it is left to be billed like any renewal."""
    if subscription.billed_until != start or seller.gap(account.batch, by_transfer=subscription.by_transfer):
        return
    receivable = old.receivable
    period = _add_period(account, subscription, start, _end_of_period(account, subscription, start))
    receivable.period_id = period.id
    if old.by_transfer != subscription.by_transfer and not old.is_debt:
        receivable.day_zero = due_dates.due_date(account, subscription, start, late=True)
    receivable.day_zero = max(receivable.day_zero, account.today)
    _bill(account, subscription, receivable, period)


def _end_of_period(account: Account, subscription: Subscription, day: date) -> date:
    agreed = agreements.schedule(account, subscription)
    *_, last = rate(agreed, Span(subscription.billed_until, day + DAY))
    return last.period.end


def _add_period(account: Account, subscription: Subscription, start: date, end: date) -> Period:
    return account.add(Period(subscription_id=subscription.id, start=start, end=end))


def _bill(account: Account, subscription: Subscription, receivable: Receivable, period: Period) -> Invoice:
    stretches = rate_all(agreements.schedule(account, subscription), period.span)
    billed = [lines.for_days(account, stretch, period.id) for stretch in stretches]
    title = lines.title(account, _base_plan(account, subscription, billed), period.span)
    receivable.rates = []
    if receivable.binding_on and reminders.takes_usage(account, subscription):
        used = usage_lines.take(account, subscription)
        billed, receivable.rates = billed + used, usage_lines.rates_billed(account, used)
    elif receivable.binding_on:
        _leave_usage_apart(account, subscription)
    invoice = issuing.issue(
        account,
        receivable,
        title=title,
        lines=billed,
        by_transfer=subscription.by_transfer,
        takes_carried=True,
    )
    accruals.accrue(account, billed, subscription_id=subscription.id, invoice=invoice)
    receivables.update_summary(account, subscription)
    return invoice


def _leave_usage_apart(account: Account, subscription: Subscription) -> None:
    """What waited for this renewal gets an invoice of its own instead."""
    for reading in metering.over(account, subscription):
        reading.period.wants_invoice |= bool(reading.unbilled)


def _bill_difference(account: Account, difference: Difference, *, binding: bool) -> Invoice:
    """It takes no left-over from earlier invoices, since it must match the preview."""
    subscription, first = difference.subscription, difference.lines[0]
    assert first.days
    with translation.override(account.customer.language):
        title = gettext("Change of subscription: “%(plan)s”") % {
            "plan": _base_plan(account, subscription, difference.lines).name
        }
    # Undoing a downgrade that was paid ahead asks for nothing before its period.
    wanted = first.days.start if binding and not difference.new_period else account.today
    receivable = receivables.add(
        account,
        Receivable.Reason.UPGRADE,
        subscription=subscription,
        due_date=due_dates.due_date(account, subscription, wanted, late=True),
        binding=binding,
        priced_until=subscription.paid_until,
    )
    return issuing.issue(
        account, receivable, title=title, lines=difference.lines, by_transfer=subscription.by_transfer
    )


def _base_plan(account: Account, subscription: Subscription, billed: list[Line]) -> Plan:
    plans = [line.rate.plan for line in billed if line.rate and not line.rate.plan.is_add_on]
    return plans[-1] if plans else catalogue.plan(account, subscription.plan_id)
