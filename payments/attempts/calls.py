"""The last check before a gateway is called: what, if anything, should be sent for a leased attempt now?"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from cryptography.fernet import InvalidToken
from django.utils.translation import gettext_lazy as _

from core import silence, workdays
from core.models import Controls
from core.phrases import phrase
from customers.batch import Account
from invoices import receivables
from invoices.models import Invoice
from payments.attempts import breaker, in_flight, order_keys
from payments.gateways.base import NO_TRACE, STAYS_OPEN, Gateway, Outcome, Purpose, Result, SavedCard, Trace
from payments.methods import cards
from payments.models import Attempt, Card
from subscriptions.models import Collection, Subscription

FIRST_POLL = timedelta(minutes=1)
SHORT_WAIT = timedelta(seconds=5)
# Stop replaying a little before the gateway forgets the key.
REPLAY_MARGIN = 0.9
PAGE_IN_DOUBT = Result(
    Outcome.NOT_SENT, code="page_in_doubt", detail="It has not said whether an open payment page was paid."
)
PAGE_STAYS_OPEN = Result(
    Outcome.NOT_SENT, code=STAYS_OPEN, detail="A page or an SBP link that cannot be shut can still be paid."
)
UNREADABLE_TOKEN = Result(
    Outcome.NOT_SENT,
    code="unreadable_token",
    detail="No key in BILLING_ENCRYPTION_KEYS reads the saved card's token. Put the old key back.",
)

DROPPED = phrase("charge.dropped", _("A charge of %(amount)s was not sent: it was no longer wanted."))


@dataclass(frozen=True)
class Call:
    attempt: Attempt
    send: Callable[[], Result]
    # A first send, a replay or a capture may be made only while the check that allowed it is fresh.
    first_send: bool = False
    # A refusal of a replay says nothing about the earlier send.
    replay: bool = False
    # A step of a charge, as opposed to a question; only these tell whether the gateway takes charges.
    charges: bool = False
    captures: bool = False

    @property
    def takes_money(self) -> bool:
        return self.first_send or self.replay or self.captures


def plan_call(account: Account, attempt: Attempt, gateway: Gateway) -> Call | None:
    """Runs under the customer's lock. Whatever it notes on the attempt is committed before the call."""
    if attempt.state == Attempt.State.QUEUED:
        return _plan_first_send(account, attempt, gateway)
    if attempt.is_binding and attempt.consent_id:
        return ask_about_page(account, attempt, gateway, close=False)
    if attempt.state == Attempt.State.SUCCEEDED or attempt.first_sent_at is None:
        attempt.due_at = attempt.leased_until = None
        return None
    if attempt.is_page:
        return _plan_page_poll(account, attempt, gateway)
    card = _card_if_wanted(account, attempt) if attempt.code in (Outcome.NOT_FOUND, NO_TRACE) else None
    if card and _may_replay(account, attempt, gateway) and (token := _token(card)):
        attempt.last_sent_at, attempt.code = account.now, ""
        return Call(
            attempt,
            partial(gateway.charge, attempt.order, token, attempt.reference),
            replay=True,
            charges=True,
        )
    return Call(attempt, partial(gateway.resolve_charge, attempt.order, _trace(account, attempt)))


def put_back(account: Account, attempt: Attempt, call: Call) -> None:
    """Undo what planning noted for a charge that was not sent after all, so that it is planned again."""
    attempt.due_at, attempt.leased_until = account.now, None
    if call.replay:
        attempt.code = Outcome.NOT_FOUND
    elif call.first_send:
        attempt.state, attempt.first_sent_at, attempt.last_sent_at = Attempt.State.QUEUED, None, None


def drop(account: Account, attempt: Attempt) -> None:
    """End a charge that has not left. Dunning makes a new one, for the right amount and day, if it is called for."""
    attempt.state, attempt.finished_at = Attempt.State.DROPPED, account.now
    attempt.due_at = attempt.leased_until = attempt.scheduled_on = None
    account.customer.next_action_at = account.now
    order_keys.give_back(account, attempt)
    account.record(DROPPED, amount=attempt.amount)
    in_flight.wake_holds(account)


def ask_about_page(account: Account, page: Attempt, gateway: Gateway, *, close: bool) -> Call:
    trace = _trace(account, page)
    return Call(page, partial(gateway.resolve_page, page.order, Purpose(page.purpose), trace, close=close))


def abandon_page(account: Account, page: Attempt) -> None:
    """For a page whose address has not reached us, so that nobody has been sent to it. Now nobody will be."""
    page.state, page.finished_at = Attempt.State.EXPIRED, account.now
    page.due_at = page.leased_until = None
    account.customer.next_action_at = account.now


def _plan_first_send(account: Account, attempt: Attempt, gateway: Gateway) -> Call | None:
    others = _others_in_flight(account, attempt)
    pages = [other for other in others if other.state == Attempt.State.OPEN]
    awaits_page = any(page.due_at and page.due_at <= account.now for page in pages)
    if awaits_page or account.batch.shared(silence.holds_billing):
        attempt.due_at, attempt.leased_until = account.now + SHORT_WAIT, None
        return None
    card = _card_if_wanted(account, attempt)
    stale = attempt.scheduled_on and (
        attempt.scheduled_on != account.today or not workdays.is_daytime(account.now)
    )
    if card is None or stale or any(other.is_unresolved_charge for other in others):
        drop(account, attempt)
        return None
    if breaker.is_down(account, attempt.gateway):
        refusal = breaker.held_back(account, attempt.gateway)
        return Call(attempt, lambda: refusal)
    if any(page.maybe_paid or in_flight.can_take_money(page) for page in pages):
        is_known = all(page.code == STAYS_OPEN for page in pages if in_flight.can_take_money(page))
        is_known &= not any(page.maybe_paid for page in pages)
        return Call(attempt, lambda: PAGE_STAYS_OPEN if is_known else PAGE_IN_DOUBT)
    if (token := _token(card)) is None:
        return Call(attempt, lambda: UNREADABLE_TOKEN)
    if gateway.charges_in_two_steps and not attempt.reference:
        return Call(attempt, partial(gateway.prepare_charge, attempt.order, token), charges=True)
    # In doubt from here on: if this worker dies, another must ask before anything else happens.
    attempt.state, attempt.due_at = Attempt.State.IN_DOUBT, account.now + FIRST_POLL
    attempt.first_sent_at = attempt.last_sent_at = account.now
    return Call(
        attempt,
        partial(gateway.charge, attempt.order, token, attempt.reference),
        first_send=True,
        charges=True,
    )


def _plan_page_poll(account: Account, page: Attempt, gateway: Gateway) -> Call | None:
    assert page.expires_at
    if not page.url:
        abandon_page(account, page)
        return None
    if in_flight.is_held(page) and (call := _plan_end_of_hold(account, page, gateway)):
        return call
    close = account.now >= page.expires_at
    if page.invoice_id and not close:
        is_overtaken = any(other.is_unresolved_charge for other in (page, *in_flight.rivals(account, page)))
        close = is_overtaken or not in_flight.still_owed(account, page)
    return ask_about_page(account, page, gateway, close=close)


def _plan_end_of_hold(account: Account, page: Attempt, gateway: Gateway) -> Call | None:
    verdict = in_flight.verdict_on_hold(account, page)
    if verdict is in_flight.Verdict.WAIT:
        return None
    # If this call is lost, or the worker dies, the gateway is asked afresh and the verdict is reached again.
    page.code = ""
    if verdict is in_flight.Verdict.RELEASE:
        return Call(page, partial(gateway.release, page.order, _trace(account, page)))
    page.state = Attempt.State.IN_DOUBT
    capture = partial(gateway.capture, page.order, Purpose(page.purpose), _trace(account, page))
    return Call(page, capture, captures=True)


def _invoice_to_pay(account: Account, charge: Attempt) -> Invoice | None:
    """A lost request blocks the invoice that replaced its own, and only sending it again, unchanged, settles it.
    So it goes at the old price too, with the result that it would have had if it had arrived."""
    if (invoice := in_flight.still_owed(account, charge)) or charge.state != Attempt.State.IN_DOUBT:
        return invoice
    assert charge.invoice_id
    own = account.get(Invoice, charge.invoice_id)
    for invoice in in_flight.standing_invoices(account, charge):
        subscription = receivables.subscription_of(account, invoice)
        repriced = subscription is not None and subscription.id == charge.subscription_id
        unpaid_since = invoice.paid <= own.total - charge.amount
        is_replacement = invoice is not own and invoice.title == own.title
        if is_replacement and unpaid_since and (repriced or charge.amount <= invoice.balance):
            return invoice
    return None


def _others_in_flight(account: Account, charge: Attempt) -> list[Attempt]:
    invoice = _invoice_to_pay(account, charge)
    return [other for other in in_flight.attempts(account, invoice) if other is not charge] if invoice else []


def _card_if_wanted(account: Account, attempt: Attempt) -> Card | None:
    card, invoice = cards.chargeable(account), _invoice_to_pay(account, attempt)
    if not (card and card.id == attempt.card_id and invoice) or account.batch.shared(Controls.load).paused:
        return None
    if invoice.id != attempt.invoice_id:
        return card if attempt.state == Attempt.State.IN_DOUBT and _is_by_card(account, invoice) else None
    if attempt.kind == Attempt.Kind.SCHEDULED and attempt.subscription_id:
        subscription = account.get(Subscription, attempt.subscription_id)
        if not subscription.is_running or subscription.collection != Collection.CARD:
            return None
    return card


def _is_by_card(account: Account, invoice: Invoice) -> bool:
    subscription = receivables.subscription_of(account, invoice)
    return bool(subscription and subscription.is_live and subscription.collection == Collection.CARD)


def _token(card: Card) -> SavedCard | None:
    try:
        return card.for_gateway()
    except InvalidToken:
        return None


def _may_replay(account: Account, attempt: Attempt, gateway: Gateway) -> bool:
    assert attempt.first_sent_at
    window = gateway.replay_window
    in_time = window is not None and account.now - attempt.first_sent_at < window * REPLAY_MARGIN
    in_hours = attempt.kind != Attempt.Kind.SCHEDULED or workdays.is_daytime(account.now)
    is_up = not breaker.is_down(account, attempt.gateway)
    is_alone = not any(map(in_flight.can_take_money, _others_in_flight(account, attempt)))
    return attempt.state == Attempt.State.IN_DOUBT and in_time and in_hours and is_up and is_alone


def _trace(account: Account, attempt: Attempt) -> Trace:
    assert attempt.first_sent_at
    assert attempt.last_sent_at
    gateway_customer = account.get(Card, attempt.card_id).gateway_customer if attempt.card_id else ""
    return Trace(
        attempt.reference, gateway_customer, attempt.first_sent_at, attempt.last_sent_at, account.now
    )
