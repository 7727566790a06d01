"""Pursuing an offer until it lapses. It is never chased as a debt."""

from collections.abc import Callable, Iterator
from datetime import date, datetime
from functools import partial

from billing import cancellation, nonpayment, rebill
from core import workdays
from customers.batch import Account
from dunning import blocker_tasks, cases, charges, debts, kinds, offers
from dunning.blockers import IN_FLIGHT, Blockers, Step, blockers
from dunning.calendar import charging
from invoices import given_credit, receivables
from invoices.models import Invoice, Receivable
from notifications.outbox import queue_letter
from payments import settlement
from subscriptions.models import Reason, Status, Subscription


def pursue(account: Account, subscription: Subscription, invoice: Invoice) -> Iterator[datetime]:
    """Yields the moments at which to look again."""
    cases.case_for(account, invoice)
    thread = invoice.receivable.thread
    card = cases.card_for(account, subscription, invoice)
    if subscription.status == Status.TRIALING:
        card_may_go = workdays.first_chance(invoice.due_date, account.now) <= account.now
    elif offers.has_run_out(account, subscription, invoice):
        card_may_go = False
    else:
        card_may_go = subscription.status != Status.SUSPENDED or bool(
            card and charges.is_owed_a_try(account, card, invoice, subscription)
        )
    if card and card_may_go and (later := charges.try_card_once(account, invoice, subscription, card)):
        yield later
        return
    if card and card_may_go and cases.declined_for_another(account, subscription):
        yield workdays.morning_of(account.today + workdays.DAY, account.now)
    if workdays.is_daytime(account.now):
        if cases.is_chased(invoice, subscription):
            blocker_tasks.note(account, invoice)
        else:
            cases.case_for(account, invoice).held_for = ""
    if blockers(account, invoice).stop(Step.CHARGE) or subscription.status == Status.SUSPENDED:
        return
    if later := charging.wait_for_other_cards(debts.tries(account, invoice), account.now):
        yield later
        return

    if not any(letter.about == invoice.id for letter in cases.letters(account, thread)):
        in_trial = subscription.status == Status.TRIALING
        kind = kinds.TRIAL_ENDING if in_trial else kinds.INVOICE
        queue_letter(account, kind, invoice.id, thread=thread, daytime_only=in_trial)
    if invoice.by_transfer:
        decision = debts.decision_for(account, invoice)
        if (step := decision.letter_step) is not None and step < 0:
            queue_letter(account, kinds.UPCOMING, invoice.id, thread=thread, step=step, daytime_only=True)
        yield decision.look_again_at
    if later := wait_for(account, [invoice], Step.END, offers.last_chance(account, subscription, invoice)):
        yield later
    else:
        _LAPSE[invoice.receivable.reason](account, subscription)


def wait_for(account: Account, unpaid: list[Invoice], step: Step, day: date) -> datetime | None:
    """When to look again, unless a step that is planned for `day` may be taken now. Staff are shown what stops it."""
    found = Blockers(account, unpaid)
    moment = max(workdays.first_chance(day, account.now), found.paying_until or account.now)
    if moment > account.now:
        found.ask_about_pages_by(moment)
        return moment
    stops = [(invoice, reason) for invoice in unpaid if (reason := blockers(account, invoice).stop(step))]
    for invoice, reason in stops:
        if reason not in IN_FLIGHT:
            blocker_tasks.show(account, invoice, reason, urgent=True)
    return workdays.next_morning(account.now) if stops else None


def _end_trial(account: Account, subscription: Subscription) -> None:
    # The trial is free, so the customer has again what their balance had put towards going on.
    for _period, invoice in receivables.unpaid_periods(account, subscription):
        paid_by = settlement.payments_on(account, invoice) if invoice.paid else []
        if given_credit.spent_on(account, invoice) or any(
            one.invoice_id != invoice.id for one, _held in paid_by
        ):
            rebill.bill_afresh(account, subscription, invoice)
    nonpayment.suspend(account, subscription, Reason.TRIAL_ENDED)
    queue_letter(account, kinds.TRIAL_ENDED, subscription.id, occasion=account.now, daytime_only=True)


# An offer to return stands for as long as the suspension.
_LAPSE: dict[str, Callable[[Account, Subscription], None]] = {
    Receivable.Reason.SIGN_UP: partial(nonpayment.cancel, reason=Reason.LAPSED),
    Receivable.Reason.TRIAL_END: _end_trial,
    Receivable.Reason.UPGRADE: partial(cancellation.drop_offer, reason=Reason.LAPSED),
}
