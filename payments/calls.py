"""The last check before a gateway is called: what, if anything, should be sent for a leased attempt now?"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from django.utils.translation import gettext_lazy as _

from core import workdays
from core.models import Controls
from core.phrases import phrase
from customers.batch import Account
from invoices import ledger
from payments import breaker, cards, orders
from payments.gateways.base import Gateway, Outcome, Purpose, Result, Trace
from payments.models import Attempt, Card
from subscriptions.models import Collection, Subscription

FIRST_POLL = timedelta(minutes=1)
AFTER_PAGES = timedelta(seconds=5)
# Stop replaying a little before the gateway forgets the key.
REPLAY_MARGIN = 0.9
PAGE_IN_DOUBT = Result(
    Outcome.NOT_SENT, code="page_in_doubt", detail="It has not said whether an open payment page was paid."
)

DROPPED = phrase("charge.dropped", _("A charge of %(amount)s was not sent: it was no longer wanted."))


@dataclass(frozen=True)
class Call:
    attempt: Attempt
    send: Callable[[], Result]
    # A first send or a replay may be made only while the check that allowed it is fresh.
    first_send: bool = False
    # A refusal of a replay says nothing about the earlier send.
    replay: bool = False
    # A step of a charge, as opposed to a question; only these tell whether the gateway takes charges.
    charges: bool = False


def plan_call(account: Account, attempt: Attempt, gateway: Gateway) -> Call | None:
    """Runs under the customer's lock. Whatever it notes on the attempt is committed before the call."""
    if attempt.state == Attempt.State.QUEUED:
        return _plan_first_send(account, attempt, gateway)
    if attempt.state == Attempt.State.SUCCEEDED or attempt.first_sent_at is None:
        attempt.due_at = attempt.leased_until = None
        return None
    if attempt.is_page:
        return _plan_page_poll(account, attempt, gateway)
    card = _card_if_wanted(account, attempt)
    if card and attempt.code == Outcome.NOT_FOUND and _may_replay(account, attempt, gateway):
        attempt.last_sent_at, attempt.code = account.now, ""
        return Call(
            attempt,
            partial(gateway.charge, attempt.order, card.for_gateway(), attempt.reference),
            replay=True,
            charges=True,
        )
    return Call(attempt, partial(gateway.resolve_charge, attempt.order, _trace(account, attempt)))


def put_back(account: Account, attempt: Attempt, call: Call) -> None:
    """Undo what planning noted for a charge that was not sent after all, so that it is planned again."""
    attempt.due_at, attempt.leased_until = account.now, None
    if call.replay:
        attempt.code = Outcome.NOT_FOUND
    else:
        attempt.state, attempt.first_sent_at, attempt.last_sent_at = Attempt.State.QUEUED, None, None


def _plan_first_send(account: Account, attempt: Attempt, gateway: Gateway) -> Call | None:
    pages = orders.open_pages(account, attempt.invoice_id)
    if any(page.due_at and page.due_at <= account.now for page in pages):
        attempt.due_at, attempt.leased_until = account.now + AFTER_PAGES, None
        return None
    card = _card_if_wanted(account, attempt)
    stale = attempt.scheduled_on and (
        attempt.scheduled_on != account.today or not workdays.is_daytime(account.now)
    )
    if card is None or stale:
        # Dunning makes a new attempt, for the right amount and day, if one is still called for.
        attempt.state, attempt.finished_at = Attempt.State.DROPPED, account.now
        attempt.due_at = attempt.leased_until = attempt.scheduled_on = None
        account.customer.next_action_at = account.now
        account.record(DROPPED, amount=attempt.amount)
        return None
    if breaker.is_down(account, attempt.gateway):
        refusal = breaker.held_back(account, attempt.gateway)
        return Call(attempt, lambda: refusal)
    if any(page.maybe_paid for page in pages):
        return Call(attempt, lambda: PAGE_IN_DOUBT)
    if gateway.charges_in_two_steps and not attempt.reference:
        return Call(attempt, partial(gateway.prepare_charge, attempt.order, card.for_gateway()), charges=True)
    # In doubt from here on: if this worker dies, another must ask before anything else happens.
    attempt.state, attempt.due_at = Attempt.State.IN_DOUBT, account.now + FIRST_POLL
    attempt.first_sent_at = attempt.last_sent_at = account.now
    return Call(
        attempt,
        partial(gateway.charge, attempt.order, card.for_gateway(), attempt.reference),
        first_send=True,
        charges=True,
    )


def _plan_page_poll(account: Account, attempt: Attempt, gateway: Gateway) -> Call:
    assert attempt.expires_at
    expired = account.now >= attempt.expires_at
    if not attempt.url:
        # Its address never reached us, so nobody can have been sent to it.
        return Call(attempt, lambda: Result(Outcome.EXPIRED))
    payable = {i.id for i in ledger.open_invoices(account) if not orders.charge_under_way(account, i)}
    paid_otherwise = attempt.invoice_id and attempt.invoice_id not in payable
    ask = partial(gateway.resolve_page, attempt.order, Purpose(attempt.purpose), _trace(account, attempt))
    return Call(attempt, partial(ask, close=bool(expired or paid_otherwise)))


def _card_if_wanted(account: Account, attempt: Attempt) -> Card | None:
    card = cards.chargeable(account)
    owed = any(
        i.id == attempt.invoice_id and i.balance == attempt.amount for i in ledger.open_invoices(account)
    )
    if not (card and card.id == attempt.card_id and owed) or account.batch.shared(Controls.load).paused:
        return None
    if attempt.kind == Attempt.Kind.SCHEDULED and attempt.subscription_id:
        subscription = account.get(Subscription, attempt.subscription_id)
        if not subscription.is_running or subscription.collection != Collection.CARD:
            return None
    return card


def _may_replay(account: Account, attempt: Attempt, gateway: Gateway) -> bool:
    assert attempt.first_sent_at
    window = gateway.replay_window
    in_time = window is not None and account.now - attempt.first_sent_at < window * REPLAY_MARGIN
    in_hours = attempt.kind != Attempt.Kind.SCHEDULED or workdays.is_daytime(account.now)
    is_up = not breaker.is_down(account, attempt.gateway)
    # Some gateways cannot shut a page, and the customer may have paid there since the first send.
    is_alone = not orders.open_pages(account, attempt.invoice_id)
    return attempt.state == Attempt.State.IN_DOUBT and in_time and in_hours and is_up and is_alone


def _trace(account: Account, attempt: Attempt) -> Trace:
    assert attempt.first_sent_at
    assert attempt.last_sent_at
    gateway_customer = account.get(Card, attempt.card_id).gateway_customer if attempt.card_id else ""
    return Trace(
        attempt.reference, gateway_customer, attempt.first_sent_at, attempt.last_sent_at, account.now
    )
