"""Stripe, API v1. An intent is made first and confirmed second, so a lost reply needs only its id."""

import hmac
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar
from urllib.parse import quote

from payments.gateways import declines, remote, trouble
from payments.gateways.base import (
    PAGE_LIFETIME,
    Advice,
    Callback,
    Decline,
    ForgedCallback,
    GatewayError,
    Hint,
    Limits,
    Order,
    Outcome,
    Purpose,
    RefundOrder,
    Result,
    SavedCard,
    Subject,
    Trace,
)
from payments.gateways.connection import Json, Refused
from payments.gateways.records import (
    BookedPayment,
    DisputeState,
    RefundResult,
    RefundState,
    ReportedDispute,
    TakenPayment,
)

API_VERSION = "2026-12-16.endive"
_SIGNATURE_LIFE = timedelta(seconds=300)
_FEE = "latest_charge.balance_transaction"
# The default captures in the background, and the fee is not known when the payment is booked.
_CAPTURE = "automatic"
_REFUND_STATES = {
    "succeeded": RefundState.SUCCEEDED,
    "failed": RefundState.FAILED,
    "canceled": RefundState.FAILED,
}
_DISPUTE_STATES = {
    "won": DisputeState.WON,
    "lost": DisputeState.LOST,
    "warning_closed": DisputeState.CLOSED,
    "prevented": DisputeState.CLOSED,
}
_ADVISED = {"do_not_try_again": Decline.CARD_REFUSED, "confirm_card_data": Decline.CARD_INVALID}


class Stripe(remote.RemoteGateway):
    charges_in_two_steps = True
    # Only refunds are ever replayed: a charge that did not land is cancelled instead.
    replay_window = timedelta(hours=23)
    lists_payments = True
    reports_disputes = True
    forgets_cards = True
    limits = Limits(calls_per_second=20)  # it allows 25 a second on one endpoint
    default_minimums: ClassVar[Mapping[str, int]] = {"USD": 50, "EUR": 50, "GBP": 50}
    callback_secret = re.compile(r'(\b(?:pm|src)_|\bcard_(?=\w*[A-Z\d])|"client_secret"\s*:\s*")\w+')

    def __init__(
        self,
        *,
        secret_key: str,
        webhook_secret: str | Sequence[str],
        base_url: str = "https://api.stripe.com",
        timeout: float = 60,
        **options: Any,
    ) -> None:
        super().__init__(
            base_url=base_url,
            timeout=timeout,
            headers={"Authorization": f"Bearer {secret_key}", "Stripe-Version": API_VERSION},
            secret=secret_key,
            read_error=lambda body: (_error(body).get("code"), _error(body).get("message")),
            **options,
        )
        self._is_live_key = "_test_" not in secret_key
        self._webhook_secrets = [webhook_secret] if isinstance(webhook_secret, str) else list(webhook_secret)
        if not self._webhook_secrets or not all(self._webhook_secrets):
            raise ValueError("Stripe's webhook_secret must not be empty.")

    @trouble.moves_no_money
    def prepare_charge(self, order: Order, card: SavedCard) -> Result:
        fields = {
            "amount": order.amount,
            "currency": order.currency.lower(),
            "customer": card.gateway_customer,
            "description": order.description,
            "capture_method": _CAPTURE,
            "allowed_payment_method_types[0]": "card",
            "metadata[dozhim_key]": order.key,
        }
        intent = self._post("/payment_intents", fields, f"{order.key}-intent")
        self._require_mode(live=intent["livemode"])
        return Result(Outcome.PREPARED, intent["id"])

    @trouble.takes_money
    def charge(self, order: Order, card: SavedCard, reference: str) -> Result:
        fields = {"payment_method": card.token, "off_session": "true", "expand[0]": _FEE}
        try:
            intent = self._post(f"{_path('payment_intents', reference)}/confirm", fields, order.key)
        except Refused as refusal:
            error = _error(refusal.body)
            if error.get("type") == "card_error":
                return self._declined(reference, error)
            if error.get("code") == "payment_intent_unexpected_state":  # it may be paid already
                return Result(Outcome.IN_DOUBT, reference, code=refusal.code, detail=str(refusal))
            if error.get("param") != "payment_method" and (refusal.outage or not self._is_detached(card)):
                raise
            return replace(self._declined(reference, error), decline=Decline.CARD_INVALID)
        return self._result(order, intent)

    @trouble.asks_about_order
    def resolve_charge(self, order: Order, trace: Trace) -> Result:
        reference = trace.reference or self._search(order, trace)
        if not reference:
            return Result(Outcome.NOT_SENT, detail="No intent was recorded, so none was confirmed.")
        path = _path("payment_intents", reference)
        intent = self._get(path, _FEE)
        result = self._result(order, intent)
        if result.outcome is not Outcome.IN_DOUBT or not intent["status"].startswith("requires_"):
            return result
        with suppress(Refused):  # the charge may have landed just now; the next look tells
            self._post(f"{path}/cancel", {})
        result = self._result(order, self._get(path, _FEE))
        if result.outcome is Outcome.NOT_SENT and intent["status"] == "requires_action":
            return declines.failure(declines.STRIPE, "authentication_required", reference)
        return result

    @trouble.moves_no_money
    def open_page(self, order: Order, purpose: Purpose, expires_at: datetime) -> Result:
        self._require_mode(live=self._is_live_key)
        fields = _session_fields(order, expires_at)
        if purpose is Purpose.PAY:
            fields["customer_email"] = order.email
        else:
            customer = {"email": order.email, "metadata[dozhim_customer]": order.customer_key}
            fields["customer"] = self._post("/customers", customer, f"{order.key}-customer")["id"]
        session = self._post("/checkout/sessions", fields | _checkout_fields(order, purpose), order.key)
        return Result(Outcome.OPEN, session["id"], url=session["url"])

    @trouble.asks_about_order
    def resolve_page(self, order: Order, purpose: Purpose, trace: Trace, *, close: bool) -> Result:
        reference = trace.reference
        if not reference:
            return remote.page_never_shown(close=close)
        path = _path("checkout/sessions", reference)
        name = "setup_intent" if purpose is Purpose.SAVE else "payment_intent"
        expand = [f"{name}.payment_method"] + ([] if purpose is Purpose.SAVE else [f"{name}.{_FEE}"])
        session = self._get(path, *expand)
        self._require_ours(order, remote.key_in_metadata(session))
        self._require_mode(live=session["livemode"])
        if close and session["status"] == "open":
            with suppress(Refused):  # it may have been paid just now; the next look tells
                self._post(f"{path}/expire", {})
            session = self._get(path, *expand)
            if session["status"] == "open":
                return remote.page_not_shut(reference)
        if session["status"] != "complete":  # a decline leaves the page open for another try
            return Result(Outcome.EXPIRED if session["status"] == "expired" else Outcome.OPEN, reference)
        intent = session[name]
        if purpose is not Purpose.SAVE:
            card = (
                _card(intent) if purpose is Purpose.PAY_AND_SAVE and intent["status"] == "succeeded" else None
            )
            result = replace(self._result(order, intent), reference=reference, card=card)
            return replace(result, outcome=Outcome.EXPIRED) if result.outcome is Outcome.NOT_SENT else result
        if intent["status"] == "succeeded":
            return remote.card_saved(reference, _card(intent))
        return remote.page_in_progress(reference, intent["status"], close=close)

    @trouble.reads_callback
    def read_callback(self, callback: Callback) -> Hint:
        self._authenticate(callback)
        subject = json.loads(callback.body)["data"]["object"]
        kind, payment_id = subject["object"], subject.get("payment_intent") or ""
        if kind in ("refund", "dispute"):
            return Hint(payment_id=payment_id, subject=Subject(kind))
        if kind == "payment_intent":
            return Hint(remote.key_in_metadata(subject), subject["id"], payment_id=subject["id"])
        return Hint(
            remote.key_in_metadata(subject),
            subject["id"] if kind == "checkout.session" else "",
            payment_id=payment_id,
        )

    @trouble.raises_gateway_error
    def check_connection(self) -> None:
        self._connection.call("GET", "/v1/payment_intents", params={"limit": 1})
        self._require_mode(live=self._is_live_key)

    @trouble.raises_gateway_error
    def rehearse(self, order: Order, now: datetime) -> None:
        with suppress(Refused):  # a restricted key may not read the account
            if self.live and self._get("/account").get("charges_enabled") is False:
                raise GatewayError("Stripe has not enabled charges on this account.", "account_disabled")
        fields = _session_fields(order, now + PAGE_LIFETIME) | _checkout_fields(order, Purpose.PAY)
        session = self._post("/checkout/sessions", fields, order.key)
        self._post(f"{_path('checkout/sessions', session['id'])}/expire", {})

    @trouble.raises_gateway_error
    def forget_card(self, card: SavedCard) -> bool:
        path = _path("payment_methods", card.token)
        if self._get(path)["customer"]:
            self._post(f"{path}/detach", {})
        return True

    @trouble.returns_money
    def refund(self, refund: RefundOrder) -> RefundResult:
        payment_id = refund.payment.payment_id
        fields = {"payment_intent": payment_id, "amount": refund.amount, "metadata[dozhim_key]": refund.key}
        return _refund(self._post("/refunds", fields, refund.key))

    @trouble.raises_gateway_error
    def list_refunds(self, payment: BookedPayment, now: datetime) -> list[RefundResult]:
        return [_refund(refund) for refund in self._list("/refunds", {"payment_intent": payment.payment_id})]

    @trouble.raises_gateway_error
    def list_payments(self, start: datetime, end: datetime) -> list[TakenPayment]:
        intents = self._list("/payment_intents", _between(start, end) | {"expand[0]": f"data.{_FEE}"})
        return [
            _taken(each)
            for each in intents
            if each["status"] == "succeeded" and each["livemode"] == self.live
        ]

    @trouble.raises_gateway_error
    def list_refunded_payments(self, start: datetime, end: datetime) -> set[str]:
        refunds = self._list("/refunds", _between(start, end))
        return {refund["payment_intent"] for refund in refunds if refund["payment_intent"]}

    @trouble.raises_gateway_error
    def list_unfinished_charges(self, start: datetime, end: datetime) -> set[str]:
        intents = self._list("/payment_intents", _between(start, end))
        return {remote.key_in_metadata(each) for each in intents if each["status"] == "processing"}

    @trouble.raises_gateway_error
    def list_disputes(self, start: datetime, end: datetime) -> list[ReportedDispute]:
        return [_dispute(dispute) for dispute in self._list("/disputes", _between(start, end))]

    def _authenticate(self, callback: Callback) -> None:
        parts = [
            part.strip().partition("=") for part in callback.headers.get("stripe-signature", "").split(",")
        ]
        signed_at = next((value for name, _, value in parts if name == "t"), "")
        message = signed_at.encode() + b"." + callback.body
        expected = [
            hmac.new(secret.encode(), message, "sha256").hexdigest() for secret in self._webhook_secrets
        ]
        offered = [value for name, _, value in parts if name == "v1"]
        if not any(
            hmac.compare_digest(ours.encode(), theirs.encode()) for ours in expected for theirs in offered
        ):
            raise ForgedCallback("The signature is wrong.")
        if (callback.received_at or datetime.now(UTC)) - _time(int(signed_at)) > _SIGNATURE_LIFE:
            raise ForgedCallback("The signature is more than five minutes old.")

    def _result(self, order: Order, intent: Json) -> Result:
        self._require_ours(order, remote.key_in_metadata(intent))
        self._require_mode(live=intent["livemode"])
        reference, status = intent["id"], intent["status"]
        if status == "succeeded":
            charged = (intent.get("latest_charge") or {}).get("payment_method_details") or {}
            return replace(remote.money_taken(reference, _taken(intent)), charged=_face(charged))
        if status == "requires_payment_method" and intent.get("last_payment_error"):
            return self._declined(reference, intent["last_payment_error"])
        return Result(Outcome.NOT_SENT if status == "canceled" else Outcome.IN_DOUBT, reference, code=status)

    def _declined(self, reference: str, error: Json) -> Result:
        code = error.get("decline_code") or error.get("code") or ""
        result = declines.failure(
            declines.STRIPE, code, reference, self._connection.scrub(error.get("message"))
        )
        # The issuer's advice can forbid a retry that the code would allow, but never the reverse.
        advised = _ADVISED.get(error.get("advice_code") or "")
        if advised and result.decline and result.decline.advice is Advice.RETRY_LATER:
            return replace(result, decline=advised)
        return result

    def _is_detached(self, card: SavedCard) -> bool:
        """Stripe's refusal of a detached card need not name it, so the card itself is looked at."""
        try:
            return bool(self._get(_path("payment_methods", card.token))["customer"] != card.gateway_customer)
        except GatewayError as error:
            return error.code == "resource_missing"

    def _search(self, order: Order, trace: Trace) -> str:
        filters = _between(
            trace.first_sent_at - remote.SETTLING_TIME, trace.last_sent_at + remote.SETTLING_TIME
        )
        if trace.gateway_customer:
            filters["customer"] = trace.gateway_customer
        return next(
            (
                each["id"]
                for each in self._list("/payment_intents", filters)
                if remote.key_in_metadata(each) == order.key
            ),
            "",
        )

    def _get(self, path: str, *expand: str) -> Any:
        query = {f"expand[{index}]": name for index, name in enumerate(expand)}
        return self._connection.call("GET", f"/v1{path}", params=query)

    def _post(self, path: str, fields: Json, key: str = "") -> Any:
        headers = {"Idempotency-Key": key} if key else {}
        try:
            return self._connection.call("POST", f"/v1{path}", headers=headers, data=fields)
        except Refused as refusal:
            if _error(refusal.body).get("type") == "idempotency_error":
                raise GatewayError("An earlier request with this key exists.", "key_reused") from None
            raise

    def _list(self, path: str, filters: Json) -> Iterator[Json]:
        query = filters | {"limit": 100}
        while True:
            page = self._connection.call("GET", f"/v1{path}", params=query)
            yield from page["data"]
            if not page["has_more"]:
                return
            query["starting_after"] = page["data"][-1]["id"]


def _session_fields(order: Order, expires_at: datetime) -> Json:
    return {
        "client_reference_id": order.key,
        "metadata[dozhim_key]": order.key,
        "allowed_payment_method_types[0]": "card",
        # With it on, as on new accounts, Stripe is the seller and refuses these parameters.
        "managed_payments[enabled]": "false",
        "success_url": order.return_url,
        "cancel_url": order.return_url,
        "expires_at": int(expires_at.timestamp()),
        "locale": "ru" if order.language == "ru" else "en",
    }


def _checkout_fields(order: Order, purpose: Purpose) -> Json:
    currency = order.currency.lower()
    if purpose is Purpose.SAVE:
        return {"mode": "setup", "currency": currency, "setup_intent_data[metadata][dozhim_key]": order.key}
    saving = (
        {"payment_intent_data[setup_future_usage]": "off_session"} if purpose is Purpose.PAY_AND_SAVE else {}
    )
    return saving | {
        "mode": "payment",
        "adaptive_pricing[enabled]": "false",
        "line_items[0][quantity]": 1,
        "line_items[0][price_data][currency]": currency,
        "line_items[0][price_data][unit_amount]": order.amount,
        "line_items[0][price_data][product_data][name]": order.description[:250],
        "payment_intent_data[capture_method]": _CAPTURE,
        "payment_intent_data[description]": order.description,
        "payment_intent_data[metadata][dozhim_key]": order.key,
    }


def _path(collection: str, object_id: str) -> str:
    return f"/{collection}/{quote(object_id, safe='')}"


def _between(start: datetime, end: datetime) -> Json:
    return {"created[gte]": int(start.timestamp()), "created[lt]": int(end.timestamp())}


def _time(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _error(body: Json) -> Json:
    return body.get("error") or {}


def _taken(intent: Json) -> TakenPayment:
    charge = intent.get("latest_charge") or {}
    entry = charge.get("balance_transaction") or {}
    return TakenPayment(
        payment_id=intent["id"],
        key=remote.key_in_metadata(intent),
        amount=intent["amount_received"],
        currency=intent["currency"].upper(),
        paid_at=_time(charge.get("created") or intent["created"]),
        # The fee is in the account's own currency, and currencies are never added up.
        fee=entry["fee"] if entry.get("currency") == intent["currency"] else 0,
    )


def _card(intent: Json) -> SavedCard | None:
    method = intent.get("payment_method") or {}
    if not method.get("customer"):
        return None
    return replace(_face(method), token=method["id"], gateway_customer=method["customer"])


def _face(method: Json) -> SavedCard:
    card = method.get("card") or {}
    brand, last4 = card.get("brand") or "", card.get("last4") or ""
    return SavedCard("", "", brand, last4, card.get("exp_year"), card.get("exp_month"))


def _refund(refund: Json) -> RefundResult:
    state = _REFUND_STATES.get(refund["status"], RefundState.PENDING)
    code = refund.get("failure_reason") or ""
    return RefundResult(
        state, refund["id"], remote.key_in_metadata(refund), refund["payment_intent"], refund["amount"], code
    )


def _dispute(dispute: Json) -> ReportedDispute:
    entries = dispute.get("balance_transactions") or []
    due_by = (dispute.get("evidence_details") or {}).get("due_by")
    return ReportedDispute(
        dispute_id=dispute["id"],
        payment_id=dispute.get("payment_intent") or "",
        state=_DISPUTE_STATES.get(dispute["status"], DisputeState.OPEN),
        amount=dispute["amount"],
        currency=dispute["currency"].upper(),
        opened_at=_time(dispute["created"]),
        respond_by=_time(due_by) if due_by else None,
        reason=dispute.get("reason") or "",
        # A withdrawal and a reinstatement can differ by the exchange rate, so they are counted, not added.
        funds_withdrawn=sum(1 if entry["amount"] < 0 else -1 for entry in entries if entry["amount"]) > 0,
        fee=sum(entry["fee"] for entry in entries if entry["currency"] == dispute["currency"]),
    )
