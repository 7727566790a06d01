"""Pursuing an offer until it lapses. It is never chased as a debt."""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial

from billing import cancellation, nonpayment
from core import workdays
from customers.batch import Account
from dunning import cases, charges, hold_tasks, kinds, offers
from dunning.calendar import charging
from invoices.models import Invoice, Receivable
from notifications.outbox import queue_letter
from payments.attempts import in_flight
from subscriptions.models import Reason, Status, Subscription


def pursue(account: Account, subscription: Subscription, invoice: Invoice) -> Iterator[datetime]:
    """Yields the moments at which to look again."""
    cases.case_for(account, invoice)
    thread = invoice.receivable.thread
    card = cases.card_for(account, subscription, invoice)
    if subscription.status == Status.TRIALING:
        card_may_go = workdays.first_chance(invoice.due_date, account.now) <= account.now
    else:
        card_may_go = subscription.status != Status.SUSPENDED or bool(
            card and charges.is_owed_a_try(account, card, invoice, subscription)
        )
    if card and card_may_go and (later := charges.try_card_once(account, invoice, subscription, card)):
        yield later
        return
    if in_flight.charge_under_way(account, invoice) or subscription.status == Status.SUSPENDED:
        return
    if later := charging.wait_for_other_cards(cases.tries(account, invoice), account.now):
        yield later
        return

    if not any(letter.about == invoice.id for letter in cases.letters(account, thread)):
        in_trial = subscription.status == Status.TRIALING
        kind = kinds.TRIAL_ENDING if in_trial else kinds.INVOICE
        queue_letter(account, kind, invoice.id, thread=thread, daytime_only=in_trial)
    ends_at = workdays.first_chance(offers.last_chance(account, subscription, invoice), account.now)
    ends_at = max(ends_at, charging.wait_for_pages(cases.pages(account, invoice), account.now) or ends_at)
    if ends_at > account.now:
        cases.ask_about_pages_by(account, invoice, ends_at)
        yield ends_at
    elif in_flight.maybe_paid(account, invoice) or hold_tasks.holds_ending(account, invoice):
        yield workdays.next_morning(account.now)
    else:
        _LAPSE[invoice.receivable.reason](account, subscription)


def _end_trial(account: Account, subscription: Subscription) -> None:
    nonpayment.suspend(account, subscription, Reason.TRIAL_ENDED)
    queue_letter(account, kinds.TRIAL_ENDED, subscription.id, occasion=account.now, daytime_only=True)


# An offer to return stands for as long as the suspension.
_LAPSE: dict[str, Callable[[Account, Subscription], None]] = {
    Receivable.Reason.SIGN_UP: partial(nonpayment.cancel, reason=Reason.LAPSED),
    Receivable.Reason.TRIAL_END: _end_trial,
    Receivable.Reason.UPGRADE: partial(cancellation.drop_offer, reason=Reason.LAPSED),
}
