"""Changing plan or seats: at once, once paid for, or from the next period."""

from contextlib import suppress
from datetime import date

from django.utils import translation
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core import money
from core.phrases import phrase
from core.refusals import Refusal
from customers.batch import Account
from invoices import ledger
from invoices.ledger import Line
from invoices.models import CreditNote, Invoice
from subscriptions import cancellation, holdings, renewal, states, terms
from subscriptions.models import Plan, PlanChange, Reason, Status, Subscription
from subscriptions.quotes import ChangeAlreadyPaid, Quote, quote, repricing

State = PlanChange.State

PLANNED = phrase("change.planned", _("From %(start_date)s: “%(plan)s”, seats: %(seats)s."))
APPLIED = phrase("change.applied", _("Now on “%(plan)s”, seats: %(seats)s, at %(amount)s a period."))
UNDONE = phrase("change.undone", _("The change to “%(plan)s”, seats: %(seats)s, will not happen."))


class NothingToUndo(Refusal):
    code = "no_planned_change"
    message = _("No change is planned.")


def change(
    account: Account,
    subscription: Subscription,
    *,
    plan: Plan | None = None,
    quantity: int | None = None,
    next_period: bool = False,
) -> tuple[Quote, Invoice | None]:
    """Do what `quote` says, in place of any change still waiting. Returns that quote and its invoice, if any."""
    quoted = quote(account, subscription, plan=plan, quantity=quantity, next_period=next_period)
    wanted = PlanChange(
        subscription_id=subscription.id,
        state=State.AWAITING_PAYMENT if quoted.waits_for_payment else State.PLANNED,
        effective_date=quoted.effective_date,
        covers_until=subscription.paid_until,
        plan_id=quoted.terms.plan.id,
        quantity=quoted.terms.quantity,
        price=quoted.terms.price,
    )
    if (earlier := waiting(account, subscription)) and _same(earlier, wanted):
        return quoted, account.get(Invoice, earlier.invoice_id) if earlier.invoice_id else None
    for offer in holdings.changes(account, subscription, State.AWAITING_PAYMENT):
        cancellation.drop_change(account, offer, Reason.CHANGED)

    invoice = _invoice(account, subscription, quoted.lines, quoted.terms.plan) if quoted.lines else None
    wanted.invoice_id = invoice.id if invoice else None
    if not quoted.at_once:
        with renewal.reissuing(account, subscription, quoted.effective_date):
            _drop_planned(account, subscription, quoted.effective_date)
            account.add(wanted)
        cancellation.resume(account, subscription)
        account.record(PLANNED, start_date=wanted.effective_date, **_named(account, wanted))
    elif quoted.waits_for_payment:
        account.add(wanted)
    else:
        _apply_now(account, subscription, account.add(wanted))
    return quoted, invoice


def waiting(account: Account, subscription: Subscription) -> PlanChange | None:
    """The customer's change that has not taken effect yet: an unpaid upgrade, or else the latest one planned."""
    offers = holdings.changes(account, subscription, State.AWAITING_PAYMENT)
    planned = [
        change for change in holdings.changes(account, subscription, State.PLANNED) if not change.price_only
    ]
    return next(reversed(offers or planned), None)


def undo(account: Account, subscription: Subscription) -> None:
    """Withdraw the change that is waiting. If its period was already paid for, the difference is invoiced."""
    planned = waiting(account, subscription)
    if planned is None:
        raise NothingToUndo
    start = planned.effective_date
    if planned.state == State.AWAITING_PAYMENT:
        cancellation.drop_change(account, planned, Reason.CHANGED)
    else:
        with renewal.reissuing(account, subscription, start):
            planned.state = State.DROPPED
            if start < subscription.paid_until:
                _restore_paid_periods(account, subscription, planned)
    account.record(UNDONE, **_named(account, planned))


def _restore_paid_periods(account: Account, subscription: Subscription, undone: PlanChange) -> None:
    restored = terms.on(account, subscription, undone.effective_date)[0]
    lines = repricing(account, subscription, restored, undone.effective_date)
    cheaper = sum(line.amount for line in lines) < 0
    if cheaper or not restored.plan.renews_like(holdings.plan(account, undone.plan_id)):
        raise ChangeAlreadyPaid
    if lines:
        undone.invoice_id = _invoice(account, subscription, lines, restored.plan, is_debt=True).id
    _reprice_periods(account, subscription, restored, undone.effective_date)


def apply_planned(account: Account, subscription: Subscription, planned: PlanChange) -> None:
    """Put a change's terms on the subscription. Its periods were, or will be, billed on them."""
    held = terms.current(account, subscription)
    new, grid = terms.changed(account, held, terms.cycle(account, subscription), planned)
    with states.announcing(account, subscription):
        subscription.plan_id, subscription.quantity, subscription.price = new.plan.id, new.quantity, new.price
    subscription.anchor, subscription.anchor_day = grid.anchor, grid.anchor_day
    subscription.touched_at, planned.state = account.now, State.APPLIED
    if not new.plan.renews_like(held.plan):
        # A discount for some months is not one for as many years.
        subscription.discount_periods = 0
    if new != held:
        account.record(APPLIED, plan=new.plan.name, seats=new.quantity, amount=new.amount)


def is_stale(account: Account, subscription: Subscription, offer: PlanChange) -> bool:
    """An upgrade is priced on the days paid for when it was asked for."""
    if subscription.status != Status.ACTIVE or offer.covers_until != subscription.paid_until:
        return True
    return account.today > offer.effective_date and account.today >= subscription.paid_until


def honour_paid_upgrades(account: Account, subscription: Subscription) -> None:
    for offer in holdings.changes(account, subscription, State.AWAITING_PAYMENT):
        assert offer.invoice_id
        invoice = account.get(Invoice, offer.invoice_id)
        if invoice.is_open:
            continue
        if invoice.status == Invoice.Status.VOID or invoice.credited:
            offer.state = State.DROPPED
        elif is_stale(account, subscription, offer):
            # The money becomes credit, and goes towards the same upgrade at today's price.
            offer.state = State.DROPPED
            ledger.void(account, invoice, Reason.CHANGED)
            with suppress(Refusal):
                change(
                    account, subscription, plan=holdings.plan(account, offer.plan_id), quantity=offer.quantity
                )
        else:
            _return_days_waited(account, invoice)
            _apply_now(account, subscription, offer)


def _return_days_waited(account: Account, invoice: Invoice) -> None:
    """The days between asking for an upgrade and paying for it were served on the old terms."""
    excess = 0
    for line in ledger.lines_of(account, invoice):
        if line.service_start and line.service_end and line.service_start < account.today:
            waited = (min(account.today, line.service_end) - line.service_start).days
            excess += money.share(line.amount, waited, (line.service_end - line.service_start).days)
    if (excess := min(excess, invoice.payable)) > 0:
        with translation.override(account.customer.language):
            reason = gettext("Days before the change took effect")
        ledger.issue_credit_note(
            account, invoice, amount=excess, kind=CreditNote.Kind.CORRECTION, reason=reason
        )


def _apply_now(account: Account, subscription: Subscription, wanted: PlanChange) -> None:
    new_interval = not holdings.plan(account, wanted.plan_id).renews_like(
        holdings.plan(account, subscription.plan_id)
    )
    restarts = new_interval and wanted.invoice_id is not None
    if subscription.is_postpaid:
        renewal.record_days_used(account, subscription, account.today)
    with renewal.reissuing(account, subscription, subscription.paid_until, again=not restarts):
        _drop_planned(account, subscription, date.min, sparing=wanted)
        if new_interval:
            first_paid_day = subscription.trial_ends_on or wanted.effective_date
            wanted.effective_date = (
                max(wanted.effective_date, first_paid_day) if restarts else subscription.billed_until
            )
        apply_planned(account, subscription, wanted)
        if restarts:
            _start_new_period(account, subscription, wanted)
        else:
            _reprice_periods(account, subscription, terms.current(account, subscription), account.today)
    cancellation.resume(account, subscription)


def _start_new_period(account: Account, subscription: Subscription, wanted: PlanChange) -> None:
    start = wanted.effective_date
    for period in holdings.periods(account, subscription):
        if period.start >= start:
            period.superseded = True
        elif period.end > start:
            period.end = start
    subscription.anchor, subscription.anchor_day = start, start.day
    whole = terms.cycle(account, subscription).around(start)
    period = terms.add_period(account, subscription, terms.current(account, subscription), whole, whole.days)
    period.invoice_id = wanted.invoice_id
    subscription.paid_until, subscription.billed_until = start, whole.end


def _reprice_periods(account: Account, subscription: Subscription, new: terms.Terms, start: date) -> None:
    for period in holdings.periods(account, subscription):
        if period.end > start and (period.invoice_id or period.price):
            period.plan_id, period.quantity = new.plan.id, new.quantity
            period.price = terms.priced_on(account, subscription, new, max(period.start, start)).price


def _drop_planned(
    account: Account, subscription: Subscription, start: date, sparing: PlanChange | None = None
) -> None:
    for planned in holdings.changes(account, subscription, State.PLANNED):
        if planned is not sparing and not planned.price_only and planned.effective_date >= start:
            planned.state = State.DROPPED


def _invoice(
    account: Account, subscription: Subscription, lines: list[Line], plan: Plan, *, is_debt: bool = False
) -> Invoice:
    with translation.override(account.customer.language):
        title = gettext("Change of subscription: “%(plan)s”") % {"plan": plan.name}
    first_day = min(line.service_start or account.today for line in lines)
    return ledger.issue(
        account,
        title=title,
        lines=lines,
        due_date=renewal.due_date(account, subscription, first_day if is_debt else account.today, late=True),
        by_transfer=subscription.by_transfer,
        is_debt=is_debt or subscription.by_transfer,
        # The invoice must match the preview.
        takes_carried=False,
    )


def _same(one: PlanChange, other: PlanChange) -> bool:
    fields = ("state", "effective_date", "plan_id", "quantity", "price")
    return all(getattr(one, name) == getattr(other, name) for name in fields)


def _named(account: Account, planned: PlanChange) -> dict[str, object]:
    return {"plan": holdings.plan(account, planned.plan_id).name, "seats": planned.quantity}
