"""Recording what a gateway said. Success is final and outranks everything else, whatever order news comes in."""

import logging
import traceback
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from django.utils.translation import gettext_lazy as _

from core import clock, logs, money
from core.leases import back_off
from core.models import Row
from core.nudges import Queue, nudge
from core.phrases import phrase
from core.refusals import Refusal
from customers import staff_tasks
from customers.batch import SYSTEM, Account
from invoices import receivables
from invoices.models import Invoice
from notifications.outbox import publish, queue_letter
from payments import settlement
from payments.attempts import followups, in_flight, order_keys
from payments.attempts.breaker import GATEWAY_TROUBLE
from payments.attempts.calls import FIRST_POLL, PAGE_IN_DOUBT, drop
from payments.gateways.base import (
    BINDING,
    NO_TRACE,
    PAGE_LIFETIME,
    RELEASED,
    STAYS_OPEN,
    Advice,
    Decline,
    Method,
    Outcome,
    Result,
)
from payments.methods import cards, invalid_cards
from payments.models import Attempt, Card, Consent, Payment
from payments.receipts import owing
from subscriptions import catalogue, opening, promo_codes, states
from subscriptions.models import Collection

logger = logging.getLogger(__name__)

LONG_IN_DOUBT = timedelta(minutes=30)
# Until a page that cannot be shut is known to have lapsed, the customer has no way to pay.
LAPSING_POLL = timedelta(minutes=5)
BINDING_POLL, LONGEST_BINDING = timedelta(minutes=2), timedelta(minutes=30)
DECLINED = phrase(
    "payment.failed",
    _("A payment of %(amount)s by SBP failed: %(account_decline)s."),
    _("A card payment of %(amount)s failed: %(decline)s."),
)
NOT_SENT = phrase(
    "charge.not_sent",
    _("The gateway did not take a charge of %(amount)s. This is not held against the customer."),
)
HOLD_RELEASED = phrase(
    "payment.released", _("%(amount)s from a payment page was not taken, and went back to the card.")
)
NO_TOKEN = phrase("card.no_token", _("The card was not saved: the gateway gave no token for it."))
NOT_SAVABLE = phrase("card.not_savable", _("The way that the customer chose to pay could not be saved."))
NO_TOKENS = phrase(
    "gateway.no_tokens",
    _("“%(gateway)s” gave no token for a card that a customer agreed to save. Is saving cards on there?"),
)
IN_DOUBT = phrase(
    "charge.in_doubt",
    _("It is not known whether %(amount)s was taken. Look up order %(order)s at “%(gateway)s”. %(detail)s"),
)

_FINAL_STATES = {
    Outcome.DECLINED: Attempt.State.DECLINED,
    Outcome.NOT_SENT: Attempt.State.NOT_SENT,
    Outcome.EXPIRED: Attempt.State.EXPIRED,
}


def record(account: Account, attempt: Attempt, result: Result) -> None:
    attempt.leased_until = None
    if attempt.state == Attempt.State.SUCCEEDED:
        attempt.due_at = None
        if attempt.is_binding:
            _follow_binding(account, attempt, result)
        return
    result = checked(attempt, result)
    attempt.reference = result.reference or attempt.reference
    if result.charged and attempt.card_id:
        cards.update_face(account.get(Card, attempt.card_id), result.charged)
    if result.outcome == Outcome.SUCCEEDED:
        succeed(account, attempt, result)
    elif result.outcome == Outcome.HELD:
        _note_hold(account, attempt, result)
    elif attempt.finished_at:
        # Asked again after a callback: either there is still no money, or the question is yet to be answered.
        attempt.polls += result.outage
        attempt.due_at = _next_poll(account, attempt) if result.outage else None
    elif result.outcome == Outcome.PREPARED:
        attempt.due_at = account.now
    elif result.outcome in _FINAL_STATES:
        finish(account, attempt, _FINAL_STATES[result.outcome], result)
        _note_failure(account, attempt, result)
    elif attempt.state == Attempt.State.QUEUED:
        # Only the first of two steps was tried, and that one moves no money.
        record(account, attempt, replace(result, outcome=Outcome.NOT_SENT))
    else:
        _ask_again_later(account, attempt, result)


def checked(attempt: Attempt, result: Result) -> Result:
    """An amount that was not ordered is neither booked nor captured: it stays in doubt, for a person."""
    if result.outcome not in (Outcome.SUCCEEDED, Outcome.HELD) or _is_for_ordered_amount(attempt, result):
        return result
    detail = f"The gateway reports another amount: {money.to_text(result.amount or 0)} {result.currency}."
    return replace(result, outcome=Outcome.IN_DOUBT, code="wrong_amount", detail=detail)


def succeed(account: Account, attempt: Attempt, result: Result) -> None:
    """Book the result's amount with no questions asked. A gateway's own answer goes through `record`."""
    finish(account, attempt, Attempt.State.SUCCEEDED, result)
    _collect(account, attempt, result)


def is_overdue(attempt: Attempt, now: datetime) -> bool:
    """Whether its result should have been known long ago."""
    since = attempt.expires_at or attempt.first_sent_at
    return since is not None and now - since >= LONG_IN_DOUBT


def log_crash(about: Row, error: Exception) -> None:
    """An adapter's bug is logged without its message, which may quote a token or a secret."""
    where = "".join(traceback.format_tb(error.__traceback__))
    kind, fault = about._meta.model_name, type(error).__name__
    logger.error(
        "The gateway call for %s %s raised %s\n%s", kind, about.id, fault, where, extra=logs.ids_of(about)
    )


def _is_for_ordered_amount(attempt: Attempt, result: Result) -> bool:
    currency = attempt.request["currency"]
    return not attempt.amount or (result.amount, result.currency.upper() or currency) == (
        attempt.amount,
        currency,
    )


def finish(account: Account, attempt: Attempt, state: str, result: Result) -> None:
    if attempt.polls:
        staff_tasks.close_task(account, IN_DOUBT, attempt.id)
    attempt.state, attempt.finished_at, attempt.due_at = state, account.now, None
    attempt.code, attempt.detail, attempt.maybe_paid = result.code[:100], result.detail, False
    attempt.decline = (result.decline or Decline.UNEXPLAINED) if state == Attempt.State.DECLINED else ""
    if state == Attempt.State.NOT_SENT:
        order_keys.give_back(account, attempt)
    in_flight.wake_holds(account)


def _note_hold(account: Account, page: Attempt, result: Result) -> None:
    """The next call captures or releases the money, after a last check of its own."""
    assert page.expires_at
    if not page.finished_at:
        page.expires_at = min(page.expires_at, account.now)
        _ask_again_later(account, page, result)
        for other in in_flight.rivals(account, page):
            if other.state == Attempt.State.QUEUED:
                drop(account, other)
    page.code = Outcome.HELD
    if in_flight.verdict_on_hold(account, page) is not in_flight.Verdict.WAIT:
        page.due_at = account.now
        nudge(Queue.GATEWAYS)


def _collect(account: Account, attempt: Attempt, result: Result) -> None:
    standing = in_flight.standing_invoices(account, attempt) if attempt.invoice_id else []
    if standing and (renewed := receivables.subscription_of(account, standing[0])):
        # The customer may have cancelled and subscribed again since.
        attempt.subscription_id = renewed.id
    _keep_card(account, attempt, result)
    if attempt.invoice_id:
        # T-Bank does not say when it took the money, but a charge is decided as it is sent.
        paid_at = result.paid_at or attempt.expires_at or attempt.last_sent_at or account.now
        payment = settlement.book(
            account,
            amount=result.amount or attempt.amount,
            source=Payment.Source.CARD,
            received_on=min(clock.day_of(paid_at), account.today),
            invoices=standing or [account.get(Invoice, attempt.invoice_id)],
            gateway=attempt.gateway,
            external_id=result.payment_id or attempt.key,
            reference=attempt.key,
            fee=result.fee,
            by_sbp=attempt.by_sbp or result.method == Method.SBP,
        )
        owing.note_charge(account, payment, attempt, result.receipt)
        if is_overdue(attempt, account.now):
            followups.look_once_booked(account, payment)


def _keep_card(account: Account, attempt: Attempt, result: Result) -> None:
    if result.card and attempt.consent_id:
        cards.save(account, attempt.gateway, result.card, account.get(Consent, attempt.consent_id))
        cards.use_for(account, [attempt.subscription_id])
        if attempt.trial_plan_id:
            _start_trial(account, attempt)
    elif result.card:
        # Consent was withdrawn while the page was open.
        cards.discard(account, attempt.gateway, result.card)
    elif attempt.consent_id and attempt.is_binding:
        attempt.due_at = account.now + BINDING_POLL
    elif attempt.consent_id and account.batch.actor == SYSTEM:
        _note_no_token(account, attempt, result)


def _follow_binding(account: Account, page: Attempt, result: Result) -> None:
    assert page.finished_at
    is_answer = result.outcome == Outcome.SUCCEEDED and result.code != BINDING
    if is_answer or account.now - page.finished_at >= LONGEST_BINDING:
        page.code = ""
    if (saved := cards.current(account)) and saved.saved_at > page.finished_at:
        # The customer has chosen another way to pay since.
        page.consent_id = None
    _keep_card(account, page, result)


def _note_no_token(account: Account, attempt: Attempt, result: Result) -> None:
    attempt.code = "no_token"
    if attempt.by_sbp or result.method in (Method.SBP, Method.WALLET):
        # Some banks and wallets cannot be saved, which says nothing about the shop's settings.
        account.record(NOT_SAVABLE)
        return
    account.record(NO_TOKEN)
    staff_tasks.raise_general_task(account.batch, NO_TOKENS, attempt.gateway, gateway=attempt.gateway)


def _start_trial(account: Account, attempt: Attempt) -> None:
    assert attempt.trial_plan_id
    plan, extras = catalogue.plan(account, attempt.trial_plan_id), attempt.trial_extras
    add_ons = {
        catalogue.plan_with_code(account, code): count for code, count in extras.get("add_ons", {}).items()
    }
    start = partial(opening.start_trial, account, plan, quantity=attempt.trial_quantity, add_ons=add_ons)
    # A second tab may have started it already; the card is worth keeping either way.
    with suppress(Refusal):
        try:
            if opening.gets_trial(account, plan):
                start(collection=Collection.CARD, promo_code=extras.get("promo_code", ""))
        except (promo_codes.BadPromoCode, promo_codes.TooManyGuesses):
            # The code ran out meanwhile. The consent named its price, so the card is not charged the full one.
            start(collection=Collection.LINK)
            return
    cards.use_for(account, [s.id for s in states.live_subscriptions(account) if s.plan_id == plan.id])


def _note_failure(account: Account, attempt: Attempt, result: Result) -> None:
    if attempt.state == Attempt.State.NOT_SENT:
        attempt.scheduled_on = None
        if result.code == invalid_cards.DOUBTED:
            account.record(invalid_cards.EXCUSED)
            return
        if result.code == STAYS_OPEN:
            # Nothing is wrong with the gateway, and the page lapses within its hour.
            return
        if not attempt.is_page:
            account.record(NOT_SENT, amount=attempt.amount)
        if result != PAGE_IN_DOUBT:
            staff_tasks.raise_general_task(
                account.batch, GATEWAY_TROUBLE, attempt.gateway, gateway=attempt.gateway, detail=result.detail
            )
    elif result.code == RELEASED:
        account.record(HOLD_RELEASED, amount=attempt.amount)
    elif result.code == "no_token":
        _note_no_token(account, attempt, result)
    elif attempt.state == Attempt.State.DECLINED and attempt.invoice_id:
        of_account = {"account_decline": attempt.decline} if attempt.by_sbp else {}
        account.record(DECLINED, amount=attempt.amount, decline=attempt.decline, **of_account)
        invoice = account.get(Invoice, attempt.invoice_id)
        failure = {
            "invoice": invoice.number,
            "amount": money.to_text(attempt.amount),
            "decline": attempt.decline,
        }
        publish(account, DECLINED, failure)
        if attempt.card_id:
            card = account.get(Card, attempt.card_id)
            card.retry_at = result.retry_at
            if Decline(attempt.decline).advice != Advice.RETRY_LATER:
                card.stopped_by = attempt.decline
            if cards.was_saved_for(account, card, invoice):
                queue_letter(account, cards.DECLINED_LETTER, attempt.invoice_id, occasion=card.id)


def _ask_again_later(account: Account, attempt: Attempt, result: Result) -> None:
    attempt.polls += 1
    attempt.maybe_paid = attempt.is_page and result.outcome != Outcome.OPEN
    attempt.detail = result.detail
    if result.outcome == Outcome.NOT_FOUND:
        attempt.code = _no_trace_code(account, attempt)
    elif (result.outcome, result.code, attempt.code) != (Outcome.OPEN, "", STAYS_OPEN):
        # Only a try to shut a page tells that it cannot be shut, so a mere look does not unsay that.
        attempt.code = result.code[:100]
    attempt.due_at = _next_poll(account, attempt)
    if result.ready_at and result.ready_at > account.now:
        attempt.due_at = min(attempt.due_at, result.ready_at)
    if result.code == STAYS_OPEN:
        attempt.expires_at = attempt.created_at + PAGE_LIFETIME
        if account.now >= attempt.expires_at:
            attempt.due_at = min(attempt.due_at, account.now + LAPSING_POLL)
    if attempt.expires_at and account.now < attempt.expires_at:
        attempt.due_at = min(attempt.due_at, attempt.expires_at)
    if is_overdue(attempt, account.now):
        staff_tasks.raise_task(
            account,
            IN_DOUBT,
            attempt.id,
            blocking=True,
            amount=attempt.amount,
            order=attempt.key,
            gateway=attempt.gateway,
            detail=result.detail,
        )


def _no_trace_code(account: Account, attempt: Attempt) -> str:
    """A gateway's lists may lag behind its charges, so an empty answer counts for little at first."""
    assert attempt.last_sent_at
    return NO_TRACE if account.now - attempt.last_sent_at >= LONG_IN_DOUBT else Outcome.NOT_FOUND


def _next_poll(account: Account, attempt: Attempt) -> datetime:
    return account.now + back_off(attempt.polls, first=FIRST_POLL, longest=timedelta(hours=1))
