"""What a customer can truly be told about a subscription or an invoice. Pages and letters only put it into words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from enum import Enum, auto

from customers.batch import Account
from dunning import cases, debts, reminders
from dunning.blockers import Step, blockers
from dunning.calendar.deadlines import Deadlines
from invoices import receivables
from invoices.models import Invoice
from payments.methods import cards
from subscriptions import agreements
from subscriptions.metering import Reading
from subscriptions.models import Access, Status, Subscription


class Way(Enum):
    CARD = auto()
    ACCOUNT = auto()  # linked through SBP
    LINK = auto()
    TRANSFER = auto()
    ARREARS = auto()


@dataclass(frozen=True)
class Renewal:
    """The next period that has no invoice yet."""

    day: date
    # Later than `day` if the period has begun and its invoice has to wait.
    due_on: date
    way: Way
    # What is charged or invoiced, once the balance has paid its part. Never below zero.
    due: int
    # Too small to charge, as it stands.
    is_carried: bool
    from_balance: int
    usage: Sequence[Reading]


def way(account: Account, subscription: Subscription) -> Way:
    """One that is set to a card is paid by link for as long as no card can be charged."""
    if subscription.by_transfer:
        return Way.ARREARS if subscription.is_postpaid else Way.TRANSFER
    if not reminders.pays_by_saved_card(account, subscription):
        return Way.LINK
    return Way.ACCOUNT if cards.has_account(account) else Way.CARD


def renewal(account: Account, subscription: Subscription) -> Renewal:
    credit = reminders.credit_left(account, subscription)
    total = reminders.amount_to_charge(account, subscription) + credit
    how, card = way(account, subscription), cards.current(account)
    if how == Way.ACCOUNT and card and not cards.can_take(card, total - credit):
        how = Way.LINK
    day = subscription.paused_until or agreements.upcoming(account, subscription).span.start
    return Renewal(
        day=day,
        due_on=reminders.first_chance_to_renew(account, subscription, day),
        way=how,
        due=max(total - credit, 0),
        is_carried=not subscription.by_transfer and 0 < total - credit < cards.smallest_charge(account),
        from_balance=max(min(total, credit), 0),
        usage=reminders.usage_to_charge(account, subscription),
    )


def is_free(account: Account, subscription: Subscription) -> bool:
    """Whether it costs nothing by its terms, and not just for the length of a discount."""
    rates = (agreements.held(account, subscription), agreements.upcoming(account, subscription).rate)
    return not any(rate.undiscounted.amount or rate.tariffs for rate in rates)


def is_behind(subscription: Subscription) -> bool:
    """Whether an unpaid period holds back the invoice for the next."""
    return subscription.paid_until < subscription.billed_until and not subscription.is_postpaid


def lasts_to(subscription: Subscription, day: date) -> bool:
    """Whether what is planned for that day will happen then. A suspension leaves every date open."""
    is_stopped = subscription.status in (Status.SUSPENDED, Status.CANCELLED)
    return not is_stopped and day < (subscription.cancel_on or date.max)


def closes_before(subscription: Subscription, day: date) -> date | None:
    """The day on which a debt closes access, if that comes before a cancellation for `day` would."""
    return (
        subscription.grace_ends_on
        if subscription.grace_ends_on and subscription.grace_ends_on < day
        else None
    )


def is_being_paid(account: Account, invoice: Invoice) -> bool:
    """Whether a charge for it has no result yet. Nobody is asked for it or warned meanwhile."""
    return bool(blockers(account, invoice).stop(Step.OPEN_PAGE))


def may_yet_be_charged(account: Account, subscription: Subscription) -> bool:
    """Whether a charge has left that even cancelling cannot call back."""
    return bool(blockers(account, subscription).stop(Step.CHANGE_TERMS))


def is_left_to_the_card(account: Account, invoice: Invoice) -> bool:
    """Whether it is not due yet, and the saved card will pay it on its day."""
    subscription = receivables.subscription_of(account, invoice)
    if not (subscription and subscription.is_running and account.today < invoice.day_zero):
        return False
    return cases.card_for(account, subscription, invoice) is not None


def access(account: Account, invoice: Invoice) -> str:
    """What is left to the subscription that it is for."""
    subscription = receivables.subscription_of(account, invoice)
    return subscription.access if subscription else Access.FULL


def deadlines(account: Account, invoice: Invoice) -> Deadlines:
    """For a debt that stays unpaid. On limits the day is the subscription's, as the invoice has none."""
    found = debts.decision_for(account, invoice).deadlines
    subscription = receivables.subscription_of(account, invoice)
    if subscription and subscription.grace_ends_on and not found.access_ends:
        return replace(found, suspension=subscription.grace_ends_on)
    return found
