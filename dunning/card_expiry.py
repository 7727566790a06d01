"""A letter before a saved card expires."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from core import workdays
from customers.batch import Account
from dunning import cases, kinds, outlook
from notifications.outbox import queue_letter
from payments.methods import cards
from payments.models import Card
from subscriptions import states
from subscriptions.models import Collection, Status

NOTICE = timedelta(days=21)


def warn(account: Account) -> Iterator[datetime]:
    """Yields the moments at which to look again."""
    card = card_in_use(account)
    if not (card and card.expires_on) or card.expires_on < account.today:
        return
    when = workdays.first_chance(card.expires_on - NOTICE, account.now)
    if when > account.now:
        yield when
    elif not cases.letters(account, str(card.id)):
        queue_letter(account, kinds.CARD_EXPIRING, card.id, thread=str(card.id), daytime_only=True)


def card_in_use(account: Account) -> Card | None:
    """The saved card, if any subscription is going to be renewed with it."""
    relied_on = any(
        subscription.collection == Collection.CARD
        and (subscription.is_running or subscription.status == Status.PAUSED)
        and not (subscription.cancel_on or subscription.awaiting_release)
        and (subscription.price or not outlook.is_free(account, subscription))
        for subscription in states.live_subscriptions(account)
    )
    return cards.chargeable(account) if relied_on else None
