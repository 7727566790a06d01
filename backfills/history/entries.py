"""Entering one old invoice and its payments in a customer's books, with no letter and no event."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime
from itertools import accumulate

from django.conf import settings
from django.utils import translation
from django.utils.translation import gettext

from backfills.history import periods
from backfills.history.files import InvoiceRow, PaymentRow, rate_of
from backfills.tables.cells import quote
from core import money, workdays
from core.models import load_workdays
from core.refusals import Refusal
from customers.batch import Account
from customers.models import Customer
from customers.seller import load_seller_details
from dunning import reminders
from invoices import accruals, lines, receivables
from invoices.acts import due
from invoices.lines import Line
from invoices.models import Invoice, InvoiceLine, Receivable
from invoices.one_off import WORKING_DAYS_TO_PAY
from payments import settlement
from payments.bank import late_imports, lookalikes
from payments.models import Payment
from subscriptions import agreements
from subscriptions.cycle import Span
from subscriptions.models import Status, Subscription
from subscriptions.rating import Rate

# Ends the key of a payment that stands for a sum in the invoice file, and not for one real payment.
LUMP = "/lump"


def add_invoice(
    account: Account, row: InvoiceRow, span: Span | None, subscription: Subscription | None
) -> Invoice:
    """It has no serial, so it stands outside the gap-free run of numbers."""
    customer = account.customer
    rate = row.vat or (row.plan.vat_on(row.issue_date) if row.plan else "none")
    vat = money.included_vat(row.total, rate)
    if row.vat_amount is not None:
        rate, vat = rate_of(row.vat_amount, row.total, row.vat) or rate, row.vat_amount
    by_transfer = subscription.by_transfer if subscription else customer.kind != Customer.Kind.PERSON
    days_to_pay = WORKING_DAYS_TO_PAY if by_transfer else 0
    usual_due_date = account.batch.shared(load_workdays).after(row.issue_date, days_to_pay)
    due_date = row.due_date or max(usual_due_date, span.start if span else date.min)
    period = periods.add_period(account, subscription, span) if span and subscription else None
    reason = _reason(account, subscription)
    receivable = receivables.add(
        account,
        reason,
        subscription=subscription,
        period=period,
        due_date=due_date,
        opened_on=row.issue_date,
        binding=reason != Receivable.Reason.TRIAL_END,
    )
    invoice = account.add(
        Invoice(
            receivable_id=receivable.id,
            number=row.number,
            title=_title(account, row, span),
            currency=customer.currency,
            language=customer.language,
            seller=account.batch.shared(load_seller_details),
            buyer={**customer.details(), "contract": customer.contract},
            issued_at=account.now,
            issue_date=row.issue_date,
            due_date=due_date,
            period_start=span.start if span else None,
            period_end=span.end if span else None,
            total=row.total,
            vat=vat,
            by_transfer=by_transfer,
        )
    )
    account.add(
        InvoiceLine(
            invoice_id=invoice.id,
            kind=InvoiceLine.Kind.PERIOD if span else InvoiceLine.Kind.ONE_OFF,
            description=invoice.title,
            amount=row.total,
            vat_rate=rate,
            vat=vat,
            service_start=invoice.period_start,
            service_end=invoice.period_end,
        )
    )
    if row.status == "void":
        invoice.status, invoice.closed_at = Invoice.Status.VOID, _morning(account, row.issue_date)
        return invoice
    line = Line(InvoiceLine.Kind.PERIOD, invoice.title, row.total, rate, days=span, stated_vat=vat)
    billed = [line]
    if subscription and period:
        held = agreements.schedule(account, subscription).on(period.start).rate_on(period.start)
        billed = _by_item(replace(line, period_id=period.id), held.items)
        receivables.update_summary(account, subscription)
        subscription.touched_at = account.now
    # Even if it takes no part in billing, it earns nothing on days after an early end.
    served = subscription or periods.still_serving(account, row, span)
    accruals.accrue(account, billed, subscription_id=served.id if served else None, invoice=invoice)
    return invoice


def _by_item(line: Line, items: Sequence[Rate]) -> list[Line]:
    """Its one line is for the add-ons too. With no share of it, the next change would bill them again."""
    weights = [max(item.amount, 1) for item in items]
    shares = zip(items, money.scale(weights, line.amount), money.scale(weights, line.vat), strict=True)
    return [
        replace(line, quantity=item.quantity, rate=item, amount=amount, stated_vat=vat)
        for item, amount, vat in shares
    ]


def finish_invoice(account: Account, invoice: Invoice, payments: Sequence[Payment]) -> None:
    """Close a new invoice as of its last payment, or else leave it to be chased."""
    due.invoice_changed(account, invoice)
    if invoice.is_open and not invoice.balance:
        paid_on = max([invoice.issue_date, *(payment.received_on for payment in payments)])
        invoice.status, invoice.closed_at = Invoice.Status.PAID, _morning(account, paid_on)
        invoice.receivable.settled_on = paid_on
    invoice.receivable.awaiting_release = invoice.is_open and not settings.SANDBOX


def not_yet_booked(invoice: Invoice, rows: Sequence[PaymentRow], held: Sequence[Payment]) -> list[PaymentRow]:
    """`rows` are oldest first, and `held` are the invoice's payments so far. Raises `Refusal` if it cannot tell."""
    keys = {payment.external_id for payment in held}
    booked_here = [payment for payment in held if payment.source != Payment.Source.IMPORTED]
    new = []
    for row in rows:
        if key_of(invoice, row) in keys:
            continue
        # The old system and a statement or a manager here may both have seen it, and dated it differently.
        alike = (p for p in booked_here if p.amount == row.amount and _may_be_dated_alike(p, row))
        if same := next(alike, None):
            booked_here.remove(same)
        else:
            new.append(row)
    for lump in (payment for payment in held if payment.external_id.endswith(LUMP)):
        if not new:
            break
        running = list(accumulate(row.amount for row in new))
        if lump.amount not in running:
            raise Refusal(
                f"Invoice {quote(invoice.number)} was imported with {money.to_text(lump.amount)} paid, which these "
                "rows may be part of. List all of its payments, or give the new sum paid in the invoice file."
            )
        new = new[running.index(lump.amount) + 1 :]
    return new


def add_payment(account: Account, invoice: Invoice, row: PaymentRow) -> Payment:
    if row.amount > invoice.balance:
        raise Refusal(
            f"Invoice {quote(invoice.number)} has only {money.to_text(invoice.balance)} left to pay. Give the part "
            "of a payment that went to this invoice; a surplus goes in credit, in the subscriber file."
        )
    alike = late_imports.perhaps_booked_as(
        account, row.amount, invoice=invoice, day=row.date, reference=row.reference
    )
    if alike and not row.gateway_payment_id:
        raise _doubt(invoice, alike)
    return _book(account, invoice, row.amount, row.date, key_of(invoice, row), row.reference, row.fee)


def add_rest(
    account: Account, invoice: Invoice, row: InvoiceRow, payments: Sequence[Payment]
) -> Payment | None:
    """One payment for what the invoice's row says was paid and no payment accounts for. Raises `Refusal` if that
    may be booked here already."""
    said = row.total if row.status == "paid" else row.paid or 0
    # Counting what was received, and not only what is held, keeps a payment reversed here from coming back.
    known = max(invoice.paid, sum(payment.amount for payment in payments))
    if (rest := min(said - known, invoice.balance)) <= 0:
        return None
    alike = late_imports.perhaps_booked_as(account, rest, invoice=invoice, day=row.paid_on)
    if alike := [
        payment for payment in alike if payment not in dict(settlement.payments_on(account, invoice))
    ]:
        raise _doubt(invoice, alike)
    day = row.paid_on or (row.issue_date if invoice._state.adding else account.today)
    return _book(account, invoice, rest, day, f"{invoice.id}/{said}{LUMP}", date_is_guessed=not row.paid_on)


def key_of(invoice: Invoice, row: PaymentRow) -> str:
    return f"{invoice.id}/{row.date}/{row.amount}/{row.twins_before}"


def _may_be_dated_alike(payment: Payment, row: PaymentRow) -> bool:
    if payment.date_is_guessed and row.date <= payment.received_on:
        return True
    same_order = lookalikes.orders_in(payment.reference) & lookalikes.orders_in(row.reference)
    return abs(payment.received_on - row.date) <= (lookalikes.LATE if same_order else lookalikes.NEAR)


def _doubt(invoice: Invoice, alike: Sequence[Payment]) -> Refusal:
    listed = "; ".join(
        f"{money.to_text(one.amount)} on {one.received_on} ({one.reference})"
        for one in alike[: lookalikes.MOST_SHOWN]
    )
    return Refusal(
        f"The payment of invoice {quote(invoice.number)} may be money that is already booked here: {listed}. "
        "If it is, leave the payment out and import the invoice as unpaid. If not, list it in the payment file "
        "with its date, and with its payment order's number as the reference."
    )


def _book(
    account: Account,
    invoice: Invoice,
    amount: int,
    day: date,
    key: str,
    reference: str = "",
    fee: int = 0,
    *,
    date_is_guessed: bool = False,
) -> Payment:
    # Booked as of its own day, so that reports do not count it as won back by dunning.
    payment = account.add(
        Payment(
            source=Payment.Source.IMPORTED,
            external_id=key,
            reference=reference,
            invoice_id=invoice.id,
            amount=amount,
            unspent=amount,
            fee=fee,
            currency=invoice.currency,
            received_on=day,
            date_is_guessed=date_is_guessed,
            booked_at=_morning(account, day),
            booked_by=account.batch.actor,
        )
    )
    settlement.allocate(account, payment, invoice, amount, at=payment.booked_at)
    return payment


def _morning(account: Account, day: date) -> datetime:
    return min(workdays.morning_of(day, account.now), account.now)


def _reason(account: Account, subscription: Subscription | None) -> str:
    if subscription is None:
        return Receivable.Reason.IMPORTED
    if subscription.is_postpaid:
        return Receivable.Reason.ARREARS
    is_offer = subscription.status == Status.TRIALING and not reminders.pays_by_saved_card(
        account, subscription
    )
    return Receivable.Reason.TRIAL_END if is_offer else Receivable.Reason.RENEWAL


def _title(account: Account, row: InvoiceRow, span: Span | None) -> str:
    if row.description:
        return row.description
    if row.plan and span:
        return lines.title(account, row.plan, span)
    with translation.override(account.customer.language):
        return row.plan.name if row.plan else gettext("Services")
