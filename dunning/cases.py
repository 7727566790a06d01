"""What is stored about a chase: its case and policy, its letters, and its holds."""

from collections.abc import Sequence
from datetime import date, timedelta

from django.db.models import Q

from core import clock, logs
from customers.batch import Account, Batch
from customers.models import Customer
from dunning import kinds, policies
from dunning.models import Case, Hold, LimitBreach, PolicyVersion
from invoices import ledger, receivables
from invoices.models import Invoice
from notifications.models import Message
from payments.methods import cards
from payments.models import Attempt, Card
from subscriptions import states
from subscriptions.models import Collection, Status, Subscription


def case_for(account: Account, invoice: Invoice) -> Case:
    """A receivable goes on under the policy version that its chase began with, whatever is reissued or reopened."""
    receivable = invoice.receivable
    for case in account.having(Case, "receivable_id", receivable.id):
        return case
    # One that was closed when the snapshot was taken has its case outside the working set.
    if not receivable._state.adding and (receivable.round or invoice._state.adding or not invoice.is_open):
        for case in account.find(Case, receivable_id=receivable.id):
            return case
    version = policies.current(account, receivables.subscription_of(account, invoice))
    return account.add(Case(receivable_id=receivable.id, version_id=version.id))


def policy_of(account: Account, invoice: Invoice) -> PolicyVersion:
    with logs.concerning(invoice=invoice.id):
        return policies.version(account, case_for(account, invoice).version_id)


def governing_policy(account: Account, subscription: Subscription) -> PolicyVersion:
    """That of its oldest unpaid invoice, so that an edit never changes a chase under way."""
    unpaid = receivables.open_invoices(account, subscription)
    return policy_of(account, unpaid[0]) if unpaid else policies.current(account, subscription)


def retention_thread(subscription: Subscription) -> str:
    return f"{subscription.id}/suspended/{clock.day_of(subscription.status_changed_at)}"


def promise_thread(subscription: Subscription) -> str:
    """The letters that gave more time. It outlives the invoice that each was about."""
    return f"{subscription.id}/promised"


def letters(account: Account, thread: str) -> list[Message]:
    loaded = account.batch.once(_load_threads)
    if thread not in loaded:
        loaded.add(thread)
        account.batch.load_usual(Message, ~Q(thread=""), ("thread", [thread]))
    return account.having(Message, "thread", thread)


def _load_threads(batch: Batch) -> set[str]:
    threads = set()
    for account in batch.accounts.values():
        threads |= {invoice.receivable.thread for invoice in ledger.open_invoices(account)}
        threads |= {str(row.id) for row in (*account.rows(LimitBreach), *account.rows(Card))}
        for subscription in states.live_subscriptions(account):
            threads.add(receivables.renewal_thread(subscription.id, subscription.billed_until))
            if subscription.status == Status.SUSPENDED:
                threads.add(retention_thread(subscription))
            if subscription.is_postpaid or subscription.status != Status.ACTIVE:
                threads.add(promise_thread(subscription))
    batch.load_usual(Message, ~Q(thread=""), ("thread", threads))
    return threads


def card_for(account: Account, subscription: Subscription | None, invoice: Invoice) -> Card | None:
    """The card that may be charged for this invoice without the customer's asking."""
    receivable = invoice.receivable
    if receivable.round:
        return None
    if subscription:
        card = card_for_usage(account, subscription, receivable.rates)
    else:
        card = card_for_one_offs(account) if receivable.by_card else None
    return card if card and cards.can_take(card, invoice.balance) else None


def card_for_usage(account: Account, subscription: Subscription, rates: Sequence[str]) -> Card | None:
    """The subscription's card, if its consent names these rates, or higher ones."""
    card = cards.chargeable(account) if subscription.collection == Collection.CARD else None
    return card if card and (not rates or cards.consent_of(account, card).covers_usage(rates)) else None


def card_for_one_offs(account: Account) -> Card | None:
    card = cards.chargeable(account)
    return card if card and cards.consent_of(account, card).covers_one_offs else None


def charged_today(account: Account, subscription: Subscription) -> bool:
    return any(
        a.subscription_id == subscription.id and a.scheduled_on == account.today
        for a in account.rows(Attempt)
    )


def charge_ahead_of(account: Account, subscription: Subscription, invoice: Invoice) -> Attempt | None:
    """The subscription's one charge of the day, if it is for another of its invoices and was not declined."""
    ahead = (
        one
        for one in account.rows(Attempt)
        if (one.subscription_id, one.scheduled_on) == (subscription.id, account.today)
        and one.receivable_id != invoice.receivable_id
        and one.state != Attempt.State.DECLINED
    )
    return next(ahead, None)


def charges_for_others(account: Account, subscription: Subscription | None) -> list[Attempt]:
    """Of the saved card, for the customer's other subscriptions."""
    others = [
        one
        for one in account.rows(Attempt)
        if one.card_id and not (subscription and one.subscription_id == subscription.id)
    ]
    card = cards.current(account) if others else None
    return [one for one in others if card and one.card_id == card.id]


def declined_for_another(account: Account, subscription: Subscription | None) -> Attempt | None:
    """Today's decline of the saved card for another subscription, unless the card has paid since."""

    def today(attempts: list[Attempt], state: str) -> list[Attempt]:
        ended = (one for one in attempts if one.state == state)
        return [one for one in ended if one.finished_at and clock.day_of(one.finished_at) == account.today]

    for declined in today(charges_for_others(account, subscription), Attempt.State.DECLINED)[-1:]:
        account.batch.once(_load_recent_charges)
        paid = today(account.having(Attempt, "card_id", declined.card_id), Attempt.State.SUCCEEDED)
        return None if any(one.id > declined.id for one in paid) else declined
    return None


def _load_recent_charges(batch: Batch) -> None:
    batch.load(Attempt, Q(card__isnull=False, finished_at__gte=batch.now - timedelta(hours=25)))


def is_chased(invoice: Invoice, subscription: Subscription | None) -> bool:
    """Whether it gets reminders and can be held. A suspension is the end of a prepaid debt's chase, and of the
    offers only those paid by transfer have one."""
    if not (invoice.is_open and subscription):
        return invoice.is_open and not invoice.is_top_up
    if not invoice.is_debt:
        return invoice.by_transfer and (subscription.status != Status.SUSPENDED or invoice.paid > 0)
    if subscription.status != Status.SUSPENDED or subscription.is_postpaid:
        return True
    return (invoice.receivable.reopened_on or date.min) >= clock.day_of(subscription.status_changed_at)


def holds_on(account: Account, invoice: Invoice) -> list[Hold]:
    return account.having(Hold, "thread", invoice.receivable.thread)


def extension_of(account: Account, invoice: Invoice) -> Hold | None:
    """The latest one replaces those before it."""
    said = [h for h in holds_on(account, invoice) if h.kind in (Hold.Kind.EXTENDED, Hold.Kind.WITHDRAWN)]
    return said[-1] if said and said[-1].kind == Hold.Kind.EXTENDED else None


def is_unwarned(account: Account, invoice: Invoice) -> bool:
    """Whether no address of a company took the warning, and staff have not said since that access may close."""
    if account.customer.kind == Customer.Kind.PERSON:
        return False
    subscription = receivables.subscription_of(account, invoice)
    threads = [invoice.receivable.thread, *(breach_threads(account, subscription) if subscription else ())]
    warnings = [letter for thread in threads for letter in letters(account, thread) if letter.named_days]
    # Access can narrow before the final warning, on a day that an earlier letter named.
    warnings = [letter for letter in warnings if letter.kind == kinds.FINAL_WARNING] or warnings
    if not warnings or any(letter.status == Message.Status.SENT for letter in warnings):
        return False
    lost_at = max(letter.sent_at or letter.queued_at for letter in warnings)
    latest = holds_on(account, invoice)[-1:]
    return not any(hold.kind == Hold.Kind.APPROVED and hold.created_at >= lost_at for hold in latest)


def open_breach(account: Account, subscription: Subscription) -> LimitBreach | None:
    breaches = account.having(LimitBreach, "subscription_id", subscription.id)
    return next((breach for breach in breaches if not breach.closed_at), None)


def breach_threads(account: Account, subscription: Subscription) -> list[str]:
    return [str(breach.id)] if (breach := open_breach(account, subscription)) else []
