"""Asking the gateways what they took while billing was away, before anything is charged. See `core.silence`.

After an ordinary outage they know nothing new, and billing goes on. A payment for an order that the database has
never sent shows that it has gone back in time, and it is then treated as a restored backup.
"""

import logging
import re
import time
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date, datetime

from django.conf import settings
from django.db import transaction
from django.utils import translation
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core import clock, silence
from core.models import Session
from core.nudges import Queue, nudge
from core.phrases import phrase
from core.workdays import DAY
from customers import staff_tasks
from customers.batch import Batch
from notifications import feed
from payments import registry
from payments.attempts import breaker, order_keys
from payments.gateways.base import PAGE_LIFETIME, GatewayError
from payments.gateways.records import TakenPayment
from payments.models import Attempt, Difference, GatewayState, ImportedCharge
from payments.reconciliation import daily, differences, lost_orders, lost_pages, restored_backup

logger = logging.getLogger(__name__)

# The next beat goes on with a search that takes longer.
TURN_SECONDS = 60

WENT_BACK = phrase(
    "restore.noticed",
    _(
        "The database has gone back in time: “%(gateway)s” has payments that it lost. They are booked again, or wait "
        "among the differences with gateways. Billing is paused. "
        "Enter again the cancellations, pauses and card removals that were lost too, then resume it."
    ),
)


class _WentBackError(Exception):
    """A gateway has a payment that the database has lost, and no restore is known to account for it."""


def watch(now: datetime) -> int:
    """The chore. Returns how many gateways answered. One that cannot holds up only its own charges."""
    with transaction.atomic():
        was_silent = silence.is_unnoted()
        silence.note_presence()
        if was_silent:
            restored_backup.doubt_gateways(now)
            feed.skip_lost_positions()
            silence.set_asking(is_asking=True)
    deadline, errors = time.monotonic() + TURN_SECONDS, dict[str, str]()
    answered, waiting = 0, _to_ask(now)
    while waiting and time.monotonic() < deadline:
        for name in waiting:
            try:
                answered += _take_turn(name, now, deadline)
            except GatewayError as error:
                errors[name] = str(error)
            except Exception as error:
                logger.exception("Asking %s after a silence failed", name)
                errors[name] = type(error).__name__
            if name in errors:
                _doubt_if_look_is_due(name, now)
            silence.note_presence()
        # Another look may have been called for meanwhile.
        now = clock.now()
        waiting = [name for name in _to_ask(now) if name not in errors]
    if not waiting and silence.set_asking(is_asking=False):
        for queue in Queue:
            nudge(queue)
    if errors:
        raise GatewayError(
            " ".join(f"{name} cannot be asked what it took: {error}" for name, error in errors.items())
        )
    return answered


def ask(name: str, now: datetime, *, since: date = date.max, keys: Collection[str] = ()) -> Counter[str]:
    """Book what one gateway took. Raises `GatewayError`, and is harmless to repeat.

    Returns how many payments were "seen", "booked" and "left" for staff.
    """
    state, gateway = GatewayState.objects.get(name=name), registry.gateway(name)
    is_restoring = restored_backup.is_unchecked(name)
    is_second_look = not state.unasked_since and state.ask_again_at is not None
    since = min(since, state.unasked_since or restored_backup.first_day_in_doubt(name, now))
    lost_orders.search(name, now)
    # Read first, so that one which finishes meanwhile is in one answer or the other.
    unfinished = _lost_keys(name, lost_orders.unfinished(name, since, now) if state.unasked_since else ())
    taken, refunded = list[TakenPayment](), set[str]()
    if daily.is_possible(gateway):
        taken, refunded = daily.read_gateway(name, since, now.date() + DAY, more_keys=keys)
    expects_loss = is_restoring or is_second_look
    if not expects_loss:
        if unfinished or _shows_loss(name, taken):
            raise _WentBackError
        # The rest is for the daily comparison. A new gateway has been read from long before it was ours.
        taken = [each for each in taken if re.match(order_keys.OURS, each.key)]
    books_lost = is_restoring or state.ask_again_at is not None
    tally = restored_backup.take_in(name, taken, refunded, now, books_lost=books_lost)
    stored = GatewayState.objects.filter(name=name)
    if is_restoring:
        # Even if staff then vouch for what is unfinished.
        stored.update(ask_again_at=now + PAGE_LIFETIME)
        restored_backup.mark_answered(name)
    if unfinished:
        raise GatewayError(
            f"It is still working on orders that the database has lost, such as {min(unfinished)}. "
            f"If they will take no money, run `after_restore --checked-by-hand {name}`."
        )
    with transaction.atomic():
        stored.update(unasked_since=None, asked_up_to=None)
        if is_restoring:
            if gateway.lists_payments or lost_orders.finds_all(name):
                restored_backup.mark_checked(name, now)
        elif is_second_look:
            # If a callback has asked for another look meanwhile, that stands.
            stored.filter(ask_again_at=state.ask_again_at).update(
                ask_again_at=lost_pages.closing_at(name, now)
            )
    breaker.take_up_again(name, now)
    return tally


def _take_turn(name: str, now: datetime, deadline: float) -> bool:
    """Returns whether the gateway is done with. After a loss, all are to be asked afresh."""
    if not lost_orders.search(name, now, deadline=deadline):
        return False
    try:
        ask(name, now)
    except _WentBackError:
        _treat_as_restored(name, now)
        return False
    return True


def _doubt_if_look_is_due(name: str, now: datetime) -> None:
    """A lost page may have been paid there, so its charges and its payers wait, as after a silence."""
    owes_a_look = GatewayState.objects.filter(name=name, unasked_since=None, ask_again_at__lte=now)
    owes_a_look.update(unasked_since=restored_backup.first_day_in_doubt(name, now))


def _to_ask(now: datetime) -> list[str]:
    states = breaker.load_states().values()
    due = {one.name for one in states if one.unasked_since or (one.ask_again_at and one.ask_again_at <= now)}
    return [name for name in registry.names() if name in due]


def _shows_loss(name: str, taken: Sequence[TakenPayment]) -> bool:
    lost = _lost_keys(name, [each.key for each in taken])
    ids = {each.payment_id for each in taken if each.key in lost}
    # Imported ones, and those of an earlier restore, have no attempt either.
    for rows in (differences.card_payments(name), Difference.objects.all(), ImportedCharge.objects.all()):
        ids -= set(rows.filter(external_id__in=ids).values_list("external_id", flat=True))
    return bool(ids)


def _lost_keys(name: str, keys: Collection[str]) -> set[str]:
    """An attempt is marked as sent before its gateway is called, and is never deleted. The shop may have had another
    name in the settings then."""
    sent = Attempt.objects.filter(first_sent_at__isnull=False).only("pk")
    strange = set(keys) - order_keys.attempts(keys, sent).keys()
    lost = set(order_keys.owners(strange))
    if strange and _is_ours_alone(name):
        # Their customers were lost too.
        lost |= {key for key in strange if re.match(order_keys.OURS, key)}
    return lost - lost_pages.lost_earlier(name, lost)


def _is_ours_alone(name: str) -> bool:
    """Whether reconciliation has read this shop, and never met a stranger's order with a key like ours."""
    compared = GatewayState.objects.filter(name=name, compared_until__isnull=False, comparison_error="")
    alike = Difference.objects.filter(gateway=name, order_key__regex=order_keys.OURS, attempt=None)
    # Not by their `customer`: staff may have booked a stranger's order to one.
    keys = set(alike.exclude(restored_backup.accounts_for(name)).values_list("order_key", flat=True))
    strangers = (
        keys - order_keys.attempts(keys, Attempt.objects.only("pk")).keys() - order_keys.owners(keys).keys()
    )
    return compared.exists() and not strangers


@transaction.atomic
def _treat_as_restored(name: str, now: datetime) -> None:
    with translation.override(settings.LANGUAGE_CODE):
        restored_backup.hold_billing(now, gettext("The database has gone back in time."))
    # Some were ended after the snapshot.
    Session.objects.all().delete()
    batch = Batch([], now=now, actor=restored_backup.ACTOR)
    staff_tasks.raise_general_task(batch, WENT_BACK, "", gateway=name)
    batch.collector.flush()
