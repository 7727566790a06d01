"""YooKassa, API v3. It remembers a key for 24 hours and cannot search by it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any
from urllib.parse import quote

from core.money import to_minor, to_text
from payments.gateways import declines, remote, tills, trouble
from payments.gateways.base import (
    BINDING,
    NO_TRACE,
    RELEASED,
    Callback,
    Decline,
    ForgedCallback,
    GatewayError,
    Hint,
    Method,
    Order,
    Outcome,
    Purpose,
    ReceiptLine,
    RefundOrder,
    Result,
    SavedCard,
    SbpTerms,
    Subject,
    Trace,
)
from payments.gateways.connection import Json, Refused, basic_auth
from payments.gateways.records import BookedPayment, RefundResult, RefundState, TakenPayment

SENDERS = (
    "185.71.76.0/27",
    "185.71.77.0/27",
    "77.75.153.0/25",
    "77.75.154.128/25",
    "77.75.156.11",
    "77.75.156.35",
    "2a02:5180::/32",
)
# Marks the reference of a page that binds with no payment.
_BINDING = "method:"
_NOT_ALLOWED = ("forbidden", "invalid_request", "not_found")
_CANNOT_BIND = "Ask your YooKassa manager to turn on binding for a zero amount."
_TYPES: dict[str, str] = {Method.CARD: "bank_card", Method.SBP: "sbp"}
_METHODS = {name: method for method, name in _TYPES.items()}
# It gives a bank's number in SBP, and the names only to those who make payouts. These are the largest.
_BANKS = {
    "100000000111": "Сбербанк",
    "100000000004": "Т-Банк",
    "100000000005": "ВТБ",
    "100000000008": "Альфа-Банк",
}
_WALLETS = {"sberbank": "SberPay", "tinkoff_bank": "T-Pay", "yoo_money": "YooMoney"}
_HOLD_ENDED = ("canceled_by_merchant", "expired_on_capture")
_REFUND_STATES = {"succeeded": RefundState.SUCCEEDED, "canceled": RefundState.FAILED}


class YooKassa(remote.RussianGateway):
    replay_window = timedelta(hours=23)
    shuts_pages = False
    lists_payments = True
    ids_can_be_tokens = True
    sbp = SbpTerms(maximum=70_000_000)
    # Every id goes, since the id of the payment that saved a card is also its token.
    callback_secret = re.compile(r'("(?:id|payment_id|payment_method_id)"\s*:\s*")[^"]*')

    def __init__(
        self,
        *,
        shop_id: str | int,
        secret_key: str,
        callback_senders: Sequence[str] = SENDERS,
        base_url: str = "https://api.yookassa.ru/v3",
        timeout: float = 45,  # it works on a request for up to 30 seconds
        **options: Any,
    ) -> None:
        super().__init__(
            base_url=base_url,
            timeout=timeout,
            headers=basic_auth(str(shop_id), secret_key),
            secret=secret_key,
            read_error=lambda error: (error.get("code"), error.get("description")),
            **options,
        )
        self.till = tills.YooKassaTill(self._receipts, self._post, self._list) if self._receipts else None
        self._senders = [ip_network(network) for network in callback_senders]

    @trouble.takes_money
    def charge(self, order: Order, card: SavedCard, reference: str) -> Result:
        body = self._payment_request(order) | {"payment_method_id": card.token}
        try:
            payment = self._post("/payments", order.key, body)
        except Refused as refusal:
            if refusal.body.get("parameter") != "payment_method_id":
                raise
            return Result(
                Outcome.DECLINED, decline=Decline.CARD_INVALID, code=refusal.code, detail=str(refusal)
            )
        return self._result(order, payment)

    @trouble.asks_about_order
    def resolve_charge(self, order: Order, trace: Trace) -> Result:
        if trace.reference:
            return self._result(order, self._payment(trace.reference))
        start, end = trace.first_sent_at - remote.CLOCK_SKEW, trace.last_sent_at + remote.SETTLING_TIME
        for payment in self._list("/payments", _between("created_at", start, end)):
            if remote.key_in_metadata(payment) == order.key:
                return self._result(order, payment)
        if self._remembers_key(trace):
            return Result(Outcome.NOT_FOUND)
        detail = "YooKassa lists no such payment, and it is too late to resend it."
        return Result(Outcome.IN_DOUBT, code=NO_TRACE, detail=detail)

    @trouble.moves_no_money
    def open_page(self, order: Order, purpose: Purpose, expires_at: datetime) -> Result:
        if purpose is Purpose.SAVE and (binding := self._open_binding(order)):
            return binding
        if purpose is Purpose.SAVE:
            line = ReceiptLine(order.description, remote.CARD_CHECK_AMOUNT, "none")
            body = self._payment_request(replace(order, amount=line.amount, lines=(line,))) | {
                "capture": False
            }
        else:
            body = self._payment_request(order)
        body["confirmation"] = _confirmation(order)
        if order.method == Method.SBP or purpose is Purpose.SAVE:
            body["payment_method_data"] = {"type": _TYPES[order.method]}
        if purpose is not Purpose.PAY:
            body["save_payment_method"] = True
        payment = self._post("/payments", order.key, body)
        self._require_mode(live=not payment["test"])
        return Result(Outcome.OPEN, payment["id"], url=_address(payment))

    @trouble.asks_about_order
    def resolve_page(self, order: Order, purpose: Purpose, trace: Trace, *, close: bool) -> Result:
        if not trace.reference:
            return remote.page_never_shown(close=close)
        if trace.reference.startswith(_BINDING):
            return self._resolve_binding(order, trace.reference, close=close)
        payment = self._payment(trace.reference)
        result = self._result(order, payment)
        if payment["status"] == "pending":
            # It cannot be cancelled, and stays payable until YooKassa itself gives up on it.
            stays = close and order.method == Method.SBP
            return (
                remote.page_stays_open(result.reference) if stays else Result(Outcome.OPEN, result.reference)
            )
        if purpose is Purpose.SAVE:
            is_held = payment["status"] == "waiting_for_capture"
            if is_held:
                self._post(f"{_path(payment['id'])}/cancel", f"{order.key}-release", {})
            if is_held or result.code in _HOLD_ENDED:
                return remote.card_saved(result.reference, _card(payment.get("payment_method")))
            if result.outcome is Outcome.SUCCEEDED:
                raise GatewayError("The hold that checked the card was captured. Refund it in the cabinet.")
        if order.hold and payment["status"] == "waiting_for_capture":
            held = payment["amount"]
            return Result(Outcome.HELD, result.reference, amount=_minor(held), currency=held["currency"])
        return self._page_result(order, purpose, payment)

    @trouble.asks_about_order
    def capture(self, order: Order, purpose: Purpose, trace: Trace) -> Result:
        # With no amount it takes all that is held, under the receipt that the page was opened with.
        payment = self._post(f"{_path(trace.reference)}/capture", f"{order.key}-capture", {})
        return self._page_result(order, purpose, payment)

    @trouble.asks_about_order
    def release(self, order: Order, trace: Trace) -> Result:
        payment = self._post(f"{_path(trace.reference)}/cancel", f"{order.key}-release", {})
        return self._page_result(order, Purpose.PAY, payment)

    @trouble.reads_callback
    def read_callback(self, callback: Callback) -> Hint:
        # YooKassa signs nothing, so the sender's address is the only check there is.
        sender = ip_address(callback.sender)
        if isinstance(sender, IPv6Address) and sender.ipv4_mapped:
            sender = sender.ipv4_mapped
        if not any(sender in network for network in self._senders):
            raise ForgedCallback(f"{sender} is not one of YooKassa's addresses.")
        notice = json.loads(callback.body)
        subject = notice["object"]
        if notice["event"].startswith("refund."):
            return Hint(payment_id=str(subject["payment_id"]), subject=Subject.REFUND)
        if notice["event"].startswith("payment."):
            return Hint(remote.key_in_metadata(subject), str(subject["id"]), payment_id=str(subject["id"]))
        if notice["event"].startswith("payment_method."):
            return Hint(remote.key_in_metadata(subject), _BINDING + str(subject["id"]))
        return Hint()

    @trouble.raises_gateway_error
    def check_connection(self) -> None:
        for payment in self._connection.call("GET", "/payments", params={"limit": 1})["items"]:
            self._require_mode(live=not payment["test"])
        if not (shop := self._shop()):
            return
        if shop["status"] != "enabled":
            raise GatewayError("YooKassa has not enabled this shop.", "shop_disabled")
        if self.offers_sbp and "sbp" not in shop.get("payment_methods", ["sbp"]):
            raise GatewayError("`sbp` is set, but the shop does not have SBP.", "sbp_off")
        wants_receipts = (shop.get("fiscalization") or {}).get("enabled", shop.get("fiscalization_enabled"))
        if wants_receipts and not self._receipts:
            raise GatewayError("The shop refuses payments without a receipt. Set `receipts`.", "receipts")
        if self._receipts and not wants_receipts:
            raise GatewayError(
                "`receipts` is set, but the shop has receipts off and issues none.", "receipts"
            )

    @trouble.returns_money
    def refund(self, refund: RefundOrder) -> RefundResult:
        payment = refund.payment
        body: Json = {
            "payment_id": payment.payment_id,
            "amount": {"value": to_text(refund.amount), "currency": payment.currency},
            # The cabinet shows the description, and earlier refunds carry their key only there.
            "description": f"Refund {refund.key}",
            "metadata": {"dozhim_key": refund.key},
        }
        if self._receipts and refund.amount < payment.amount:
            body["receipt"] = self._receipts.for_yookassa(refund.email, refund.lines, payment.currency)
        return _refund(self._post("/refunds", refund.key, body))

    @trouble.raises_gateway_error
    def list_refunds(self, payment: BookedPayment, now: datetime) -> list[RefundResult]:
        return [_refund(refund) for refund in self._list("/refunds", {"payment_id": payment.payment_id})]

    @trouble.raises_gateway_error
    def list_payments(self, start: datetime, end: datetime) -> list[TakenPayment]:
        payments = self._list("/payments", _between("captured_at", start, end) | {"status": "succeeded"})
        return [_taken(payment) for payment in payments if payment["test"] != self.live]

    @trouble.raises_gateway_error
    def list_refunded_payments(self, start: datetime, end: datetime) -> set[str]:
        return {refund["payment_id"] for refund in self._list("/refunds", _between("created_at", start, end))}

    @trouble.raises_gateway_error
    def list_unfinished_charges(self, start: datetime, end: datetime) -> set[str]:
        pending = self._list("/payments", _between("created_at", start, end) | {"status": "pending"})
        return {remote.key_in_metadata(payment) for payment in pending if not payment.get("confirmation")}

    def _shop(self) -> Json | None:
        """Its settings, in the expected mode. They are promised only to platforms and partners."""
        try:
            shop: Json = self._connection.call("GET", "/me")
        except Refused as refusal:
            if refusal.code in _NOT_ALLOWED:
                return None
            raise
        self._require_mode(live=not shop["test"])
        return shop

    def _open_binding(self, order: Order) -> Result | None:
        """None if the shop cannot bind, and a rouble may be held instead."""
        self._shop()  # a binding does not show the mode
        body = {
            "type": _TYPES[order.method],
            "confirmation": _confirmation(order),
            "metadata": {"dozhim_key": order.key},
        }
        try:
            binding = self._post("/payment_methods", f"{order.key}-binding", body)
        except Refused as refusal:
            if refusal.code not in _NOT_ALLOWED:
                raise
            # SBP has no holds, and a card's would need a receipt for a sale that never was.
            if order.method == Method.SBP or (self._receipts and self.live):
                raise GatewayError(_CANNOT_BIND, "binding_off") from None
            return None
        return Result(Outcome.OPEN, _BINDING + binding["id"], url=_address(binding))

    def _resolve_binding(self, order: Order, reference: str, *, close: bool) -> Result:
        method_id = quote(reference.removeprefix(_BINDING), safe="")
        method = self._connection.call("GET", f"/payment_methods/{method_id}")
        self._require_ours(order, remote.key_in_metadata(method) or order.key)
        if method["status"] == "pending":
            return Result(Outcome.EXPIRED if close else Outcome.OPEN, reference)
        if method["status"] == "active":
            return remote.card_saved(reference, _card(method))
        return Result(Outcome.DECLINED, reference, decline=Decline.UNEXPLAINED, code=method["status"])

    def _payment_request(self, order: Order) -> Json:
        body: Json = {
            "amount": {"value": to_text(order.amount), "currency": order.currency},
            "capture": not order.hold,
            "description": order.description[:128],
            "metadata": {"dozhim_key": order.key},
        }
        if self._receipts:
            body["receipt"] = self._receipts.for_yookassa(order.email, order.lines, order.currency)
        return body

    def _result(self, order: Order, payment: Json) -> Result:
        self._require_ours(order, remote.key_in_metadata(payment))
        self._require_mode(live=not payment["test"])
        reference, status = payment["id"], payment["status"]
        method = payment.get("payment_method") or {"type": "bank_card"}
        charged = _face(method)
        if status == "succeeded":
            taken = remote.money_taken(reference, _taken(payment))
            return replace(taken, charged=charged, method=_METHODS.get(method.get("type", ""), Method.WALLET))
        if status == "canceled":
            reason = (payment.get("cancellation_details") or {}).get("reason", "")
            return replace(declines.failure(declines.YOOKASSA, reason, reference), charged=charged)
        return Result(Outcome.IN_DOUBT, reference, code=status)

    def _page_result(self, order: Order, purpose: Purpose, payment: Json) -> Result:
        result = self._result(order, payment)
        if result.code in _HOLD_ENDED:
            return Result(Outcome.EXPIRED, result.reference, code=RELEASED, detail=result.code)
        if result.outcome is Outcome.NOT_SENT or result.code == "expired_on_confirmation":
            return Result(Outcome.EXPIRED, result.reference, code=result.code)
        if result.outcome is Outcome.SUCCEEDED and purpose is Purpose.PAY_AND_SAVE:
            method = payment.get("payment_method") or {}
            if method.get("status") == "pending":
                return replace(result, code=BINDING)
            return replace(result, card=_card(method))
        return result

    def _payment(self, payment_id: str) -> Any:
        return self._connection.call("GET", _path(payment_id))

    def _post(self, path: str, key: str, body: Json) -> Any:
        try:
            return self._connection.call("POST", path, headers={"Idempotence-Key": key}, json=body)
        except Refused as refusal:
            if refusal.body.get("parameter") == "Idempotence-Key":
                raise GatewayError("An earlier request with this key exists.", "key_reused") from None
            raise

    def _list(self, path: str, filters: dict[str, str]) -> Iterator[Json]:
        query = filters | {"limit": "100"}
        while True:
            page = self._connection.call("GET", path, params=query)
            yield from page["items"]
            if not page.get("next_cursor"):
                return
            query["cursor"] = page["next_cursor"]


def _path(payment_id: str) -> str:
    return f"/payments/{quote(payment_id, safe='')}"


def _confirmation(order: Order) -> Json:
    return {"type": "qr" if order.method == Method.SBP else "redirect", "return_url": order.return_url}


def _address(record: Json) -> str:
    confirmation = record["confirmation"]
    return str(confirmation.get("confirmation_data") or confirmation["confirmation_url"])


def _between(name: str, start: datetime, end: datetime) -> dict[str, str]:
    return {
        f"{name}.{bound}": moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        for bound, moment in (("gte", start), ("lt", end))
    }


def _minor(amount: Json) -> int:
    return to_minor(Decimal(amount["value"]))


def _taken(payment: Json) -> TakenPayment:
    amount = _minor(payment["amount"])
    return TakenPayment(
        payment_id=payment["id"],
        key=remote.key_in_metadata(payment),
        amount=amount,
        currency=payment["amount"]["currency"],
        paid_at=datetime.fromisoformat(payment.get("captured_at") or payment["created_at"]),
        fee=amount - _minor(payment.get("income_amount") or payment["amount"]),
        receipt_failed=payment.get("receipt_registration") == "canceled",
        by_sbp=(payment.get("payment_method") or {}).get("type") == _TYPES[Method.SBP],
    )


def _card(method: Json | None) -> SavedCard | None:
    if not (method and method.get("saved")):  # a method that was not saved has an id too
        return None
    return replace(_face(method), token=method["id"])


def _face(method: Json) -> SavedCard:
    if method.get("type") == "sbp":
        bank_id = (method.get("payer_bank_details") or {}).get("bank_id", "")
        return SavedCard("", kind=Method.SBP, bank=_BANKS.get(bank_id, ""))
    card = method.get("card") or {}
    return SavedCard(
        token="",
        brand=card.get("card_type") or _WALLETS.get(method.get("type", ""), ""),
        last4=card.get("last4", ""),
        expiry_year=int(card.get("expiry_year") or 0) or None,
        expiry_month=int(card.get("expiry_month") or 0) or None,
    )


def _refund(refund: Json) -> RefundResult:
    described = re.fullmatch(r"Refund ([0-9a-f-]{32,36})", refund.get("description") or "")
    return RefundResult(
        state=_REFUND_STATES.get(refund["status"], RefundState.PENDING),
        refund_id=refund["id"],
        key=described[1] if described else remote.key_in_metadata(refund),
        payment_id=refund["payment_id"],
        amount=_minor(refund["amount"]),
        code=(refund.get("cancellation_details") or {}).get("reason", ""),
    )
