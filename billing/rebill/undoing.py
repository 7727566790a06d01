"""Taking back days that were billed: voiding them, moving them, or crediting those that will not be served."""

from dataclasses import replace
from datetime import date

from django.utils import translation
from django.utils.translation import gettext

from customers.batch import Account
from invoices import accruals, given_credit, ledger, lines, receivables, usage_lines
from invoices import voiding as invoices
from invoices.models import Accrual, Invoice, InvoiceLine
from subscriptions import agreements, catalogue
from subscriptions.cycle import Span
from subscriptions.models import Concession, Period, Reason, Subscription
from subscriptions.rating import rate, rate_all


def void(account: Account, invoice: Invoice, reason: str, *, forgiving_usage: bool = False) -> None:
    """Its days stay as they are, at no charge. To have them billed again, use `take_back`.

    Staff forgive just this invoice. Otherwise the whole obligation is withdrawn, with what was paid before its
    balance was reissued.
    """
    chain = [] if forgiving_usage else account.find(Invoice, receivable_id=invoice.receivable_id)
    earlier = [one for one in chain if one is not invoice and one.status != Invoice.Status.VOID]
    for one in (invoice, *earlier):
        _void(account, one, reason, forgiving_usage)


def _void(account: Account, invoice: Invoice, reason: str, forgiving_usage: bool) -> None:
    if invoice.status != Invoice.Status.VOID:
        given_credit.take_off(account, invoice)
        if not forgiving_usage:
            usage_lines.put_back(account, invoice)
    invoices.void(account, invoice, reason)
    # A remainder that it passed on is dropped with it, unless another invoice has taken that already.
    dropped = min(account.customer.carried, invoice.carried_out)
    account.customer.carried -= dropped
    invoice.carried_out -= dropped


def take_back(account: Account, subscription: Subscription, period: Period, *, voiding: str = "") -> None:
    """Make the last period as if it had never been billed. `voiding` is the reason to void its open invoice for."""
    stating = [one for one in account.rows(Invoice) if one.receivable.period_id == period.id]
    invoice = next((one for one in stating if one.is_open), stating[-1])
    if voiding:
        void(account, invoice, voiding)
    if (subscription.cancel_on or date.max) > account.today:
        _credit_upgrades(account, period, invoice)
    period.superseded, start = True, period.start
    # An invoice that is only being restated is still for the days from the late payment.
    for concession in agreements.concessions(account, subscription) if voiding != Reason.CHANGED else ():
        if (
            concession.kind == Concession.Kind.LATE_START
            and (start - concession.starts_on).days == concession.days
        ):
            # A late payment moved the period forward; the days skipped were never paid for either.
            concession.withdrawn, start = True, concession.starts_on
    unused = account.find(InvoiceLine, invoice_id=invoice.id, kind=InvoiceLine.Kind.UNUSED_DAYS)
    handed_in = max((line.service_end for line in unused if line.service_end), default=start)
    if period.start < handed_in:
        # Days that were paid for, and handed in towards this period, are still the customer's.
        agreements.leave_unbilled(account, subscription, Span(start, handed_in))
    receivables.update_summary(account, subscription, back_to=start)


def _credit_upgrades(account: Account, period: Period, own: Invoice) -> None:
    """If the period is billed again it is at its whole price, so given credit and upgrades of it go back."""
    rows = accruals.uncancelled(account.find(Accrual, period_id=period.id))
    days = Span(max(period.start, account.today), period.end)
    with translation.override(account.customer.language):
        reason = gettext("Days whose renewal was withdrawn")
    given_credit.return_for(account, rows, days)
    for pk in dict.fromkeys(row.invoice_id for row in rows):
        if pk and (other := account.get(Invoice, pk)).receivable_id != own.receivable_id:
            added = accruals.worth([row for row in rows if row.invoice_id == pk], days)
            if (amount := min(added, other.payable)) > 0:
                ledger.issue_credit_note(
                    account, other, amount=amount, why=Accrual.Reason.UNSERVED, reason=reason, days=days
                )


def start_late(account: Account, subscription: Subscription, invoice: Invoice, period: Period) -> None:
    """The invoice was paid late, and buys as many periods from today as it billed. No amount changes."""
    # If it is for a reissued balance, what was paid before that moves with it.
    chain = account.find(Invoice, receivable_id=invoice.receivable_id)
    rows = [row for one in chain for row in accruals.of_invoice(account, one) if row.period_id == period.id]
    is_last = period is agreements.periods(account, subscription)[-1]
    skipped_from = period.start if is_last else subscription.billed_until
    agreements.leave_unbilled(
        account, subscription, Span(skipped_from, account.today), Concession.Kind.LATE_START
    )
    agreed = agreements.schedule(account, subscription)
    ahead = rate(agreed, Span(account.today, date.max))
    printed = sorted({row.start for row in rows if not (row.credit_note_id or row.is_add_on)}) or [
        period.start
    ]
    bought = {start: next(ahead) for start in printed}
    period.superseded = True
    moved = account.add(
        Period(subscription_id=subscription.id, start=account.today, end=bought[printed[-1]].span.end)
    )
    invoice.receivable.period_id = moved.id
    accruals.cancel(account, rows, Accrual.Reason.MOVED)
    for row in rows:
        stretch = bought[max(start for start in printed if start <= row.start)]
        add_on = catalogue.plan(account, row.add_on_id) if row.add_on_id else None
        held = next(rate(agreed, stretch.span, add_on)).rate
        accruals.repeat(
            account,
            row,
            period_id=moved.id,
            reason=row.reason if row.credit_note_id else Accrual.Reason.CHARGE,
            start=stretch.span.start,
            end=stretch.span.end,
            **accruals.columns_of(held),
        )
    # An add-on that another invoice paid for comes with these days, as more seats would.
    billed = {(row.start, row.add_on_id) for row in rows}
    unbilled = [
        replace(lines.for_days(account, extra, moved.id), amount=0, discounted=0)
        for start, stretch in bought.items()
        for extra in rate_all(agreed, stretch.span)
        if extra.rate.plan.is_add_on and (start, extra.rate.plan.id) not in billed
    ]
    accruals.accrue(account, unbilled, subscription_id=subscription.id, invoice=None)
    receivables.update_summary(account, subscription, back_to=account.today)


def days_left(account: Account, subscription: Subscription) -> list[tuple[Invoice, int]]:
    """What each settled invoice paid for the days from today, less what was given back of it already."""
    ahead, worth = Span(account.today, date.max), []
    rows = _of_days(account, subscription)
    for pk in sorted({row.invoice_id for row in rows if row.invoice_id}):
        invoice = account.get(Invoice, pk)
        own = accruals.uncancelled([row for row in rows if row.invoice_id == pk])
        # Staff's credit lowers each day's price, so that it never turns into money.
        lowering = [Accrual.Reason.GIVEN]
        if invoice.written_off and not receivables.is_latest(account, invoice):
            # So does a balance that was reissued: nothing was given back, and its days are on another invoice.
            lowering.append(Accrual.Reason.WRITE_OFF)
        priced = [row for row in own if not row.credit_note_id or row.reason in lowering]
        given_back = sum(
            row.amount for row in own if row not in priced and row.reason != Accrual.Reason.WAITED
        )
        left = accruals.worth(priced, ahead) + given_back
        if not invoice.is_open and (amount := min(left, invoice.payable)) > 0:
            worth.append((invoice, amount))
    return worth


def given_credit_left(account: Account, subscription: Subscription) -> int:
    """What staff's credit paid for the days from today. `days_left` is the money."""
    rows, days = accruals.uncancelled(_of_days(account, subscription)), Span(account.today, date.max)
    return sum(amount for _invoice, amount in given_credit.paid_for(account, rows, days))


def credit_days_left(account: Account, subscription: Subscription) -> int:
    """Turn `days_left` into credit, and return what staff's credit paid for those days. Returns how much money."""
    with translation.override(account.customer.language):
        reason = gettext("Days paid for after the subscription ended")
    left, days = days_left(account, subscription), Span(account.today, date.max)
    ledger.credit_days_after_end(account, left, reason)
    given_credit.return_for(account, accruals.uncancelled(_of_days(account, subscription)), days)
    return sum(amount for _invoice, amount in left)


def _of_days(account: Account, subscription: Subscription) -> list[Accrual]:
    """The accruals of its invoices that have days left, less usage. Staff settle what another system billed."""
    rows = [row for row in account.find(Accrual, subscription_id=subscription.id) if not row.usage_period_id]
    ahead = {row.invoice_id for row in rows if row.invoice_id and row.end > account.today}
    own = {pk for pk in ahead if account.get(Invoice, pk).receivable.subscription_id}
    return [row for row in rows if row.invoice_id in own]


def end_today(account: Account, subscription: Subscription) -> None:
    """The days from today have been credited, so it is no longer paid for them."""
    for period in agreements.periods(account, subscription):
        if period.start >= account.today:
            period.superseded = True
        else:
            period.end = min(period.end, account.today)
    receivables.update_summary(account, subscription, back_to=min(account.today, subscription.billed_until))


def credit_days_waited(account: Account, invoice: Invoice) -> None:
    """The days between asking for an upgrade and paying for it were served on the old terms."""
    rows, days = accruals.of_invoice(account, invoice), Span(date.min, account.today)
    price = accruals.worth([row for row in rows if row.reason != Accrual.Reason.GIVEN], days)
    given_credit.return_for(account, rows, days, most=price)
    if (amount := min(accruals.worth(rows, days), invoice.payable)) > 0:
        with translation.override(account.customer.language):
            reason = gettext("Days before the change took effect")
        ledger.issue_credit_note(
            account, invoice, amount=amount, why=Accrual.Reason.WAITED, reason=reason, days=days
        )
