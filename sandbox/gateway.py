"""A gateway for trying things out. It keeps books of its own and misbehaves on request."""

import hashlib
import json
import secrets
from collections.abc import Mapping
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.core import signing
from django.db import transaction

from core import clock
from payments.attempts import callbacks
from payments.gateways.base import (
    Callback,
    Decline,
    ForgedCallback,
    Hint,
    Limits,
    Method,
    Order,
    Outcome,
    Purpose,
    Result,
    SavedCard,
    Trace,
)
from payments.gateways.receipts import read_settings
from payments.gateways.records import TakenPayment
from payments.gateways.remote import card_saved
from sandbox import till
from sandbox.models import TestCard, TestCharge, TestPage
from sandbox.refunds import Refunding

NAME = "sandbox"
DECLINES = (Decline.INSUFFICIENT_FUNDS, Decline.CARD_EXPIRED, Decline.PERMISSION_REVOKED)
SLOW = {"slow_ok": "ok", "slow_decline": Decline.INSUFFICIENT_FUNDS.value}
OUTCOMES = ("ok", *map(str, DECLINES), *SLOW, "gateway_down", "lost_reply", "lost_request")
SLOW_FOR = timedelta(minutes=10)
BANK = "Test Bank"


class SandboxGateway(Refunding):
    limits = Limits(concurrent_calls=4, typical_call_seconds=0.02)
    replay_window = timedelta(hours=24)
    lists_payments = True
    offers_sbp = True

    def __init__(self, *, receipts: Mapping[str, Any] | bool | None = None) -> None:
        chosen = read_settings({"tax_system": "osn"} if receipts is None else receipts)
        self.till = till.SandboxTill(chosen) if chosen else None

    def charge(self, order: Order, card: SavedCard, reference: str) -> Result:
        with transaction.atomic():
            # A token it never issued, such as an imported one, always pays.
            known, _ = TestCard.objects.select_for_update().get_or_create(
                token=_as_kept(card.token), defaults={"outcomes": ["ok"]}
            )
            if earlier := _charge_for(order, since=clock.now() - timedelta(hours=24)):
                return _report(earlier)
            outcome = known.outcomes[min(known.used, len(known.outcomes) - 1)]
            known.used += 1
            known.save(update_fields=["used"])
            if outcome == "gateway_down":
                return Result(Outcome.NOT_SENT, code=outcome, detail="The sandbox gateway is playing dead.")
            if outcome == "lost_request":
                return Result(Outcome.IN_DOUBT, detail="The sandbox gateway lost the request.")
            charge = _take(order, outcome)
        if outcome == "lost_reply":
            return Result(Outcome.IN_DOUBT, detail="The sandbox gateway lost its reply.")
        if not charge.is_slow:
            _call_back(order.key)
        return _report(charge)

    def resolve_charge(self, order: Order, trace: Trace) -> Result:
        charge = _charge_for(order)
        return _report(charge) if charge else Result(Outcome.NOT_FOUND)

    def open_page(self, order: Order, purpose: Purpose, expires_at: datetime) -> Result:
        page = TestPage.objects.create(
            token=secrets.token_urlsafe(24),
            order_key=order.key,
            order=asdict(order),
            purpose=purpose,
            expires_at=expires_at,
        )
        return Result(
            Outcome.OPEN, reference=order.key, url=f"{settings.BILLING_URL}/sandbox/pay/{page.token}"
        )

    def resolve_page(self, order: Order, purpose: Purpose, trace: Trace, *, close: bool) -> Result:
        if close:
            TestPage.objects.filter(order_key=order.key, outcome="").update(outcome=Outcome.EXPIRED)
        page = TestPage.objects.get(order_key=order.key)
        card = _card(page.card_token, order.method) if page.card_token else None
        if charge := _charge_for(order):
            result = _report(charge, card)
            is_waiting = result.outcome is Outcome.IN_DOUBT and not close
            return replace(result, outcome=Outcome.OPEN) if is_waiting else result
        if page.outcome == Outcome.SUCCEEDED:
            return card_saved(order.key, card)
        return Result(Outcome(page.outcome or Outcome.OPEN))

    def read_callback(self, callback: Callback) -> Hint:
        if not secrets.compare_digest(
            callback.headers.get("signature", "").encode(), _sign(callback.body).encode()
        ):
            raise ForgedCallback("The signature does not match.")
        return Hint(key=json.loads(callback.body)["order"])

    def check_connection(self) -> None:
        """Its books are in our own database, so there is nothing to connect to."""

    def list_payments(self, start: datetime, end: datetime) -> list[TakenPayment]:
        return [
            TakenPayment(str(charge.id), str(charge.order_key), charge.amount, charge.currency, charge.at)
            for charge in TestCharge.objects.filter(at__gte=start, at__lt=end, decline="")
            if has_finished(charge)
        ]


def issue_card(outcomes: list[str], kind: str = Method.CARD) -> SavedCard:
    return _card(
        TestCard.objects.create(token=f"test-{secrets.token_hex(12)}", outcomes=outcomes).token, kind
    )


def has_finished(charge: TestCharge) -> bool:
    return not charge.is_slow or charge.at <= clock.now()


def complete_page(
    token: str, outcome: str, *, later_outcomes: list[str] | None = None, gives_token: bool = True
) -> TestPage:
    """The payer's action on a hosted page: `ok`, `slow_ok`, a decline, or `lost_reply` to pay with no callback.
    A card that the page saves will answer later charges with `later_outcomes`. A page that is over stays as it is."""
    with transaction.atomic():
        page = TestPage.objects.select_for_update().get(token=token)
        if page.outcome or clock.now() >= page.expires_at:
            return page
        page.outcome = Outcome.DECLINED if outcome in DECLINES else Outcome.SUCCEEDED
        if page.purpose != Purpose.SAVE:
            _take(Order(**page.order), outcome)
        if page.purpose != Purpose.PAY and page.outcome == Outcome.SUCCEEDED and gives_token:
            page.card_token = issue_card(later_outcomes or ["ok"]).token
        page.save()
    if outcome != "lost_reply":
        _call_back(str(page.order_key))
    return page


def _as_kept(token: str) -> str:
    """A rehearsal with the real subscriber file brings real tokens, which a dump must not show."""
    return token if token.startswith("test-") else hashlib.sha256(token.encode()).hexdigest()


def _card(token: str, kind: str) -> SavedCard:
    if kind == Method.SBP:
        return SavedCard(token, kind=kind, bank=BANK)
    last4 = f"{int(token[-6:], 16) % 10_000:04}"
    return SavedCard(token, brand="MIR", last4=last4, expiry_year=clock.now().year + 4, expiry_month=12)


def _take(order: Order, outcome: str) -> TestCharge:
    is_slow, outcome = outcome in SLOW, SLOW.get(outcome, outcome)
    return TestCharge.objects.create(
        order_key=order.key,
        customer_key=order.customer_key,
        at=clock.now() + SLOW_FOR * is_slow,
        is_slow=is_slow,
        amount=order.amount,
        currency=order.currency,
        description=order.description,
        decline=outcome if outcome in DECLINES else "",
    )


def _charge_for(order: Order, since: datetime | None = None) -> TestCharge | None:
    charge = TestCharge.objects.filter(order_key=order.key).order_by("pk").last()
    return charge if charge and (since is None or charge.at > since) else None


def _report(charge: TestCharge, card: SavedCard | None = None) -> Result:
    if not has_finished(charge):
        return Result(
            Outcome.IN_DOUBT, code="accepted", ready_at=charge.at, detail="The bank has yet to answer."
        )
    if charge.decline:
        return Result(Outcome.DECLINED, decline=Decline(charge.decline), code=charge.decline)
    return Result(
        Outcome.SUCCEEDED,
        payment_id=str(charge.id),
        amount=charge.amount,
        currency=charge.currency,
        paid_at=charge.at,
        card=card,
        receipt=till.issued(charge.id),
    )


def _sign(body: bytes) -> str:
    return signing.Signer(salt="sandbox gateway").signature(body)


def _call_back(order_key: str) -> None:
    """Straight into the handler behind the callback URL, so that it works with no web server running."""
    body = json.dumps({"order": order_key}).encode()
    callbacks.receive(
        NAME, Callback(body, {"signature": _sign(body)}, topic="", sender="127.0.0.1"), clock.now()
    )
