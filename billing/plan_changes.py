"""Changing plan or seats on request: from a customer's page, the API or the admin.

A change voids the invoice that it replaces, and `subscriptions` cannot see whether that invoice is being charged.
"""

from typing import Any

from django.utils.translation import gettext as _

from customers.batch import Account
from invoices.models import Invoice
from payments.attempts.pages import ChargeUnderWay
from payments.models import Attempt
from subscriptions import changes
from subscriptions.models import Subscription
from subscriptions.quotes import Quote


def change(account: Account, subscription: Subscription, **wanted: Any) -> tuple[Quote, Invoice | None]:
    _refuse_if_in_doubt(account, subscription)
    return changes.change(account, subscription, **wanted)


def undo(account: Account, subscription: Subscription) -> None:
    _refuse_if_in_doubt(account, subscription)
    changes.undo(account, subscription)


def _refuse_if_in_doubt(account: Account, subscription: Subscription) -> None:
    # A charge that is only queued is no obstacle: it is dropped once its invoice is void.
    sent = (attempt for attempt in account.rows(Attempt) if attempt.state == Attempt.State.IN_DOUBT)
    if any(attempt.subscription_id == subscription.id for attempt in sent):
        raise ChargeUnderWay(
            _("A card payment for this subscription is being processed. Try again once its result is known.")
        )
