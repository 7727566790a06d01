"""Charging a saved card: on schedule, or at once and at any hour in answer to something the customer did."""

from datetime import datetime, timedelta

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core import silence
from core.models import Controls
from core.refusals import Refusal
from customers.batch import Account
from dunning import cases, debts
from dunning.blockers import Step, blockers
from dunning.calendar import charging
from invoices import receivables
from invoices.models import Invoice
from payments import registry
from payments.attempts import autocharge, orders, pages
from payments.methods import cards, invalid_cards
from payments.models import Attempt, Card, Consent
from subscriptions.models import Subscription

MOST_RETRIES_IN_A_DAY = 3
LONGEST_TURN = timedelta(hours=1)


class NoUsableCard(Refusal):
    code = "no_usable_card"
    message = _("The saved card cannot be charged. Please pay with another card.")


def charge_on_schedule(
    account: Account, invoice: Invoice, subscription: Subscription | None
) -> datetime | None:
    """Returns when to look again, if it has to wait for its turn."""
    card = cases.card_for(account, subscription, invoice)
    assert card
    assert subscription
    if not (later := _next_turn(account, subscription)):
        autocharge.start(account, invoice, subscription, card, scheduled=True)
    return later


def _next_turn(account: Account, subscription: Subscription | None) -> datetime | None:
    """Subscriptions take turns, so that one decline spares the card the rest."""
    is_busy = any(
        awaits_first_answer(account, other) for other in cases.charges_for_others(account, subscription)
    )
    return account.now + charging.POLL_PATIENCE if is_busy else None


def awaits_first_answer(account: Account, charge: Attempt) -> bool:
    """A charge whose first answer told nothing holds nobody up."""
    return charge.is_unresolved_charge and not charge.polls and account.now - charge.created_at < LONGEST_TURN


def try_card_once(
    account: Account, invoice: Invoice, subscription: Subscription | None, card: Card
) -> datetime | None:
    """Charge a card that has not yet had its say on this invoice. Returns when to look again, if the gateway
    or another charge is the reason it cannot go now."""
    if has_declined(account, card, invoice) or cases.declined_for_another(account, subscription):
        return None
    if blockers(account, invoice).stop(Step.CHARGE):
        return None
    after_trouble = charging.retry_after_trouble(debts.tries(account, invoice))
    not_before = [after_trouble, card.retry_at, _next_turn(account, subscription)]
    if (ready_at := max(filter(None, not_before), default=account.now)) > account.now:
        return ready_at
    autocharge.start(account, invoice, subscription, card, scheduled=False)
    return None


def has_declined(account: Account, card: Card, invoice: Invoice) -> bool:
    return any(a.state == Attempt.State.DECLINED for a in _since_doubted(account, card, invoice))


def must_wait(account: Account, card: Card, subscription: Subscription) -> bool:
    """Whether a charge that the customer's own action calls for would be put off."""
    return bool(
        subscription.awaiting_release
        or silence.is_billing_stopped()
        or cases.declined_for_another(account, subscription)
        or (card.retry_at and card.retry_at > account.now)
    )


def is_owed_a_try(account: Account, card: Card, invoice: Invoice, subscription: Subscription) -> bool:
    """Outside the calendar, and in a suspension too: a new card, or one that was wrongly called invalid."""
    was_doubted = any(a.code in invalid_cards.CODES for a in _since_doubted(account, card, invoice))
    return (was_doubted and not subscription.is_running) or is_new(account, card, invoice, subscription)


def _since_doubted(account: Account, card: Card, invoice: Invoice) -> list[Attempt]:
    """The card's charges for this invoice: all, or those from the last one whose refusal was not believed."""
    attempts = [
        one for one in orders.attempts_with_earlier_declines(account, invoice) if one.card_id == card.id
    ]
    doubted = [index for index, attempt in enumerate(attempts) if attempt.code in invalid_cards.CODES]
    return attempts[max(doubted, default=0) :]


def is_new(account: Account, card: Card, invoice: Invoice, subscription: Subscription) -> bool:
    """Saved by the customer in answer to this invoice. An imported card never is."""
    # The dates rule out nearly every card, and cost no query.
    if not was_saved_since(card, invoice, subscription) or card.consent_id is None:
        return False
    return cards.consent_of(account, card).source not in (Consent.Source.IMPORT, Consent.Source.ATTESTED)


def was_saved_since(card: Card, invoice: Invoice, subscription: Subscription) -> bool:
    came_with_it = subscription.imported_plan_id is not None and card.saved_at <= subscription.started_at
    return card.saved_at >= invoice.issued_at and not came_with_it


def retry(account: Account, invoice: Invoice) -> Attempt:
    """The customer asks to pay with the saved card now. It uses none of the policy's attempts."""
    if not invoice.is_open:
        raise pages.NothingToPay
    if blockers(account, invoice).stop(Step.CHARGE):
        raise pages.ChargeUnderWay
    if account.batch.shared(Controls.load).paused:
        raise pages.GatewayUnavailable
    card = cards.chargeable(account)
    if card is None:
        raise NoUsableCard
    if reason := why_not_yet(account, invoice, card):
        raise NoUsableCard(reason)
    return autocharge.start(
        account, invoice, receivables.subscription_of(account, invoice), card, scheduled=False
    )


def why_not_yet(account: Account, invoice: Invoice, card: Card) -> str:
    """Why a card that can be charged may not be tried for this invoice now. Empty if it may."""
    gateway = registry.gateway_or_stand_in(card.gateway)
    if invoice.balance < gateway.minimum(invoice.currency):
        return str(pages.TooSmall.message)
    if card.is_account and not gateway.sbp.minimum <= invoice.balance <= gateway.sbp.maximum:
        return gettext("This sum is outside the limits of SBP. Please pay in another way.")
    if card.retry_at and card.retry_at > account.now:
        return gettext("The bank has asked us to wait before trying again. Try later, or pay in another way.")
    recent = [
        attempt
        for attempt in orders.attempts_on(account, invoice)
        if (attempt.kind, attempt.card_id) == (Attempt.Kind.IMMEDIATE, card.id)
        and (attempt.state == Attempt.State.DECLINED or attempt.code == invalid_cards.DOUBTED)
        and account.now - attempt.created_at < timedelta(days=1)
    ]
    if len(recent) >= MOST_RETRIES_IN_A_DAY:
        return gettext("That was the last try for today. Try again tomorrow, or pay in another way.")
    return ""
