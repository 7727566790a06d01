"""T-Bank internet acquiring, API v2. It has no idempotency key for charges and no list of payments."""

import hashlib
import hmac
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from typing import Any

from payments.gateways import declines, remote, trouble
from payments.gateways.base import (
    Advice,
    Callback,
    Decline,
    ForgedCallback,
    GatewayError,
    Hint,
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
from payments.gateways.options import construct
from payments.gateways.receipts import Receipts
from payments.gateways.records import BookedPayment, ReceiptNotice, RefundResult, RefundState, TakenPayment

_UNPAID = ("NEW", "FORM_SHOWED")
# After AUTH_FAIL a page may let the payer try again.
_PAYABLE = (*_UNPAID, "AUTH_FAIL")
_DECLINED = ("REJECTED", "AUTH_FAIL", "ATTEMPTS_EXPIRED")
_CLOSED = ("CANCELED", "DEADLINE_EXPIRED", "REVERSED")
_REFUNDING = ("REFUNDING", "ASYNC_REFUNDING")
_REFUNDED = ("PARTIAL_REFUNDED", "REFUNDED")
_PAID = ("CONFIRMED", *_REFUNDING, *_REFUNDED)

_NOT_FOUND_CODES = ("255", "325", "335", "914")
_BAD_CREDENTIALS = ("202", "204", "205", "501")
# The bank's own faults, and "contact support". They count only on a payment that is rejected.
_INCONCLUSIVE = ("3", "5", "401", "604", "703", "1201", "7999", "9999")
# The bank itself does not know what happened, whatever status it shows.
_UNKNOWN = "1018"
_CUSTOMER_EXISTS, _NO_CUSTOMER, _TOO_MUCH = "7", "503", "330"
_MOSCOW = timezone(timedelta(hours=3))
# How long a Charge is given to arrive before its payment is cancelled.
_CHARGE_WAIT = timedelta(minutes=2)


def sign(fields: Mapping[str, object], password: str) -> str:
    """The `Token` of a request or a notification."""
    values = {**fields, "Password": password}
    text = "".join(
        str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in sorted(values.items())
        if name != "Token" and isinstance(value, str | int)
    )
    return hashlib.sha256(text.encode()).hexdigest()


class TBank(remote.RemoteGateway):
    """Each saved card gets a `CustomerKey` of its own, its order's key.

    The bank need not say which of a customer's cards paid, and a guess could revive one that was removed.
    """

    charges_in_two_steps = True
    finds_payments = True
    forgets_cards = True
    callback_secret = re.compile(r'("(?:RebillId|AccountToken|Token)"\s*:\s*"?)[^",}\s]*', re.IGNORECASE)

    def __init__(
        self,
        *,
        terminal_key: str,
        password: str,
        receipts: Mapping[str, Any] | None = None,
        base_url: str = "https://securepay.tinkoff.ru/v2",
        timeout: float = 45,
        **options: Any,
    ) -> None:
        super().__init__(
            base_url=base_url, timeout=timeout, headers={}, secret=password, read_error=_error, **options
        )
        self._terminal_key = str(terminal_key)
        self._password = password
        self._receipts = None if receipts is None else construct(Receipts, receipts)
        # Replies do not say which mode they are in; the terminal's name and the host do.
        self._is_live_terminal = not self._terminal_key.endswith("DEMO") and "rest-api-test" not in base_url

    def takes(self, currency: str) -> bool:
        return currency == "RUB"

    @trouble.moves_no_money
    def prepare_charge(self, order: Order, card: SavedCard) -> Result:
        return Result(Outcome.PREPARED, str(self._init(order, initiator="R")["PaymentId"]))

    @trouble.takes_money
    def charge(self, order: Order, card: SavedCard, reference: str) -> Result:
        reply = self._call("Charge", PaymentId=reference, RebillId=card.token)
        code = _code(reply)
        decline = declines.TBANK.get(code, Decline.UNEXPLAINED)
        # A fault in the terminal or the token stops a charge before it starts, and leaves no final status.
        is_stopped = _is_shops_fault(code) or (decline and decline.advice is not Advice.RETRY_LATER)
        if is_stopped and reply.get("Status") not in _PAID:
            return declines.failure(declines.TBANK, code, reference, self._words(reply))
        if reply.get("Status") in ("CONFIRMED", *_DECLINED):
            return self._result(order, reference, reply)
        return Result(
            Outcome.IN_DOUBT, reference, code=code or reply.get("Status", ""), detail=self._words(reply)
        )

    @trouble.asks_about_order
    def resolve_charge(self, order: Order, trace: Trace) -> Result:
        reference = trace.reference
        if not reference:
            payments = self._order_payments(order.key)
            if not payments:
                return Result(Outcome.NOT_SENT, detail="The payment was never registered.")
            reference = str(max(payments, key=lambda payment: payment["Status"] not in _UNPAID)["PaymentId"])
        state = self._state(order, reference)
        if state["Status"] in _UNPAID and trace.now - trace.last_sent_at >= _CHARGE_WAIT:
            state = self._shut(order, reference)
        return self._result(order, reference, state)

    @trouble.moves_no_money
    def open_page(self, order: Order, purpose: Purpose, expires_at: datetime) -> Result:
        if purpose is Purpose.SAVE:
            self._ask("AddCustomer", _CUSTOMER_EXISTS, CustomerKey=order.key)
            binding = self._ask("AddCard", CustomerKey=order.key, CheckType="3DSHOLD")
            return Result(Outcome.OPEN, str(binding["RequestKey"]), url=binding["PaymentURL"])
        saving = {"Recurrent": "Y", "CustomerKey": order.key} if purpose is Purpose.PAY_AND_SAVE else {}
        payment = self._init(
            order,
            initiator="1" if saving else "0",
            Language="ru" if order.language == "ru" else "en",
            SuccessURL=order.return_url,
            FailURL=order.return_url,
            RedirectDueDate=expires_at.astimezone(_MOSCOW).isoformat(timespec="seconds"),
            **saving,
        )
        return Result(Outcome.OPEN, str(payment["PaymentId"]), url=payment["PaymentURL"])

    @trouble.asks_about_order
    def resolve_page(self, order: Order, purpose: Purpose, trace: Trace, *, close: bool) -> Result:
        reference = trace.reference
        if not reference:
            return remote.page_never_shown(close=close)
        if purpose is Purpose.SAVE:
            return self._resolve_binding(order, reference, close=close)
        state = self._state(order, reference)
        if close and state["Status"] in _PAYABLE:
            state = self._shut(order, reference)
        if state["Status"] in _PAYABLE:
            if not close:
                return Result(Outcome.OPEN, reference)
            if remote.has_lapsed(trace):
                return Result(Outcome.EXPIRED, reference, code=state["Status"])
            # The bank promises to cancel only a page that nobody has opened.
            is_unopened = state["Status"] == "NEW"
            return remote.page_not_shut(reference) if is_unopened else remote.page_stays_open(reference)
        result = self._result(order, reference, state)
        if result.outcome is Outcome.IN_DOUBT:
            return remote.page_in_progress(reference, state["Status"], close=close)
        if result.outcome is Outcome.NOT_SENT:
            return replace(result, outcome=Outcome.EXPIRED)
        if result.outcome is Outcome.SUCCEEDED and purpose is Purpose.PAY_AND_SAVE:
            return replace(result, card=self._card(order.key, state))
        return result

    @trouble.reads_callback
    def read_callback(self, callback: Callback) -> Hint:
        notice = json.loads(callback.body, parse_float=str)
        if not hmac.compare_digest(str(notice.get("Token")).encode(), sign(notice, self._password).encode()):
            raise ForgedCallback("The signature is wrong.")
        if str(notice.get("TerminalKey")) != self._terminal_key:
            raise ForgedCallback("It is meant for another terminal.")
        if not notice.get("OrderId"):
            return Hint(str(notice.get("CustomerKey") or ""), str(notice.get("RequestKey") or ""))
        payment_id = str(notice.get("PaymentId") or "")
        if notice.get("Status") == "RECEIPT":
            receipt = self._receipt_notice(notice)
            return Hint(
                str(notice["OrderId"]), payment_id=payment_id, subject=Subject.RECEIPT, receipt=receipt
            )
        subject = Subject.REFUND if notice.get("Status") in _REFUNDED else Subject.ORDER
        return Hint(str(notice["OrderId"]), payment_id, payment_id=payment_id, subject=subject)

    @trouble.raises_gateway_error
    def check_connection(self) -> None:
        self._order_payments("connection-check")

    @trouble.raises_gateway_error
    def rehearse(self, order: Order, now: datetime) -> None:
        # Init is where a missing receipt, a wrong one, or recurring payments that are off, are refused.
        payment = self._init(order, initiator="1", Recurrent="Y", CustomerKey=order.key)
        self._ask("Cancel", PaymentId=str(payment["PaymentId"]))

    @trouble.raises_gateway_error
    def forget_card(self, card: SavedCard) -> bool:
        if not card.gateway_customer:
            return False
        for bound in self._cards(card.gateway_customer):
            if str(bound["RebillId"]) == card.token:
                self._ask("RemoveCard", CustomerKey=card.gateway_customer, CardId=str(bound["CardId"]))
        return True

    @trouble.returns_money
    def refund(self, refund: RefundOrder) -> RefundResult:
        payment = refund.payment
        fields: Json = {
            "PaymentId": payment.payment_id,
            "Amount": refund.amount,
            "ExternalRequestId": refund.key,
        }
        if self._receipts and refund.amount < payment.amount:
            fields["Receipt"] = self._receipts.for_tbank(refund.email, refund.lines)
        reply = self._call("Cancel", **fields)
        code = _code(reply)
        if not code and reply["Status"] in (*_REFUNDED, *_REFUNDING):
            return _our_refund(
                refund, RefundState.SUCCEEDED if reply["Status"] in _REFUNDED else RefundState.PENDING
            )
        is_refusal = code in (_TOO_MUCH, *_NOT_FOUND_CODES) or _is_shops_fault(code)
        state = RefundState.NOT_SENT if is_refusal else RefundState.IN_DOUBT
        return RefundResult(state, code=code, detail=self._words(reply))

    @trouble.asks_about_refund
    def resolve_refund(self, refund: RefundOrder, trace: Trace) -> RefundResult:
        # Never NOT_FOUND: the bank does not say how long it keeps a refund's key, and ignores it for SBP.
        unbooked = self._unbooked_refunds(refund.payment)
        if unbooked is None:
            return (
                _our_refund(refund, RefundState.PENDING)
                if trace.reference
                else RefundResult(RefundState.IN_DOUBT)
            )
        if unbooked == refund.amount:
            return _our_refund(refund, RefundState.SUCCEEDED)
        if unbooked:
            return RefundResult(RefundState.IN_DOUBT, detail="The payment was refunded by another amount.")
        if not remote.has_settled(trace):
            return RefundResult(RefundState.IN_DOUBT, detail="The refund may still be on its way.")
        if trace.reference:
            return _our_refund(refund, RefundState.FAILED)
        return RefundResult(RefundState.NOT_SENT, detail="The bank has refunded nothing.")

    @trouble.raises_gateway_error
    def list_refunds(self, payment: BookedPayment, now: datetime) -> list[RefundResult]:
        """The bank tells only what is left, so all that our books lack comes back as one refund."""
        amounts = dict(payment.refunds)
        unbooked = self._unbooked_refunds(payment) or 0
        if unbooked < 0:
            # Staff can call a refund made that was not. The bank's list is then ours without that one.
            unmade = [refund_id for refund_id, amount in amounts.items() if amount == -unbooked]
            if not unmade:
                raise GatewayError("The bank shows less refunded than our books do.")
            del amounts[unmade[-1]]
        elif unbooked:
            amounts[f"{payment.payment_id}:{sum(amounts.values()) + unbooked}"] = unbooked
        return [
            RefundResult(RefundState.SUCCEEDED, refund_id, payment_id=payment.payment_id, amount=amount)
            for refund_id, amount in amounts.items()
        ]

    @trouble.raises_gateway_error
    def find_payments(self, key: str) -> list[TakenPayment]:
        return [
            TakenPayment(str(each["PaymentId"]), key, _original_amount(each), "RUB")
            for each in self._order_payments(key)
            if each["Status"] in _PAID
        ]

    def _init(self, order: Order, *, initiator: str, **fields: Any) -> Any:
        if not self.takes(
            order.currency
        ):  # the request has no currency, so dollars would be taken as roubles
            raise Refused("T-Bank takes roubles only.", "currency")
        if self._receipts:
            fields["Receipt"] = self._receipts.for_tbank(order.email, order.lines)
        return self._ask(
            "Init",
            Amount=order.amount,
            OrderId=order.key,
            Description=order.description[:140],
            PayType="O",
            NotificationURL=order.callback_url,
            DATA={"OperationInitiatorType": initiator},
            **fields,
        )

    def _state(self, order: Order, reference: str) -> Json:
        state: Json = self._call("GetState", PaymentId=reference)
        if not state.get("Status"):
            raise GatewayError(self._words(state), _code(state))
        self._require_ours(order, state["OrderId"])
        if state["Status"] in _DECLINED and not _code(state):
            for payment in self._order_payments(order.key):
                if str(payment["PaymentId"]) == reference:
                    return state | payment
        return state

    def _shut(self, order: Order, reference: str) -> Json:
        """Cancel an unpaid payment and return its state, which is a paid one if the money got there first."""
        # Cancel refunds a payment that has just succeeded. But an unpaid one ignores the amount, and a paid
        # one refuses to give back more than it took, so asking for too much can cancel and never refund.
        self._call("Cancel", PaymentId=reference, Amount=order.amount + 100)
        return self._state(order, reference)

    def _result(self, order: Order, reference: str, state: Json) -> Result:
        status = state["Status"]
        if status in _PAID:
            amount = _original_amount(state) or order.amount
            return remote.money_taken(reference, TakenPayment(reference, order.key, amount, "RUB"))
        if status in _DECLINED and _code(state) == _UNKNOWN:
            return Result(Outcome.IN_DOUBT, reference, code=_UNKNOWN, detail=self._words(state))
        if status in _DECLINED:
            return declines.failure(declines.TBANK, _code(state) or status, reference, self._words(state))
        return Result(Outcome.NOT_SENT if status in _CLOSED else Outcome.IN_DOUBT, reference, code=status)

    def _resolve_binding(self, order: Order, reference: str, *, close: bool) -> Result:
        state = self._call("GetAddCardState", RequestKey=reference)
        if not state.get("Status"):
            raise GatewayError(self._words(state), _code(state))
        self._require_ours(order, state.get("CustomerKey", order.key))
        if state["Status"] == "COMPLETED":
            return remote.card_saved(reference, self._card(order.key, state))
        if state["Status"] == "REJECTED":
            result = declines.failure(declines.TBANK, _code(state), reference, self._words(state))
            return result if result.decline else replace(result, outcome=Outcome.EXPIRED)
        return Result(Outcome.EXPIRED if close else Outcome.OPEN, reference)

    def _card(self, customer_key: str, state: Json) -> SavedCard | None:
        bound = next(iter(self._cards(customer_key)), {})
        token = state.get("RebillId") or bound.get("RebillId")
        if not token:
            return None
        year, month = remote.card_expiry(bound.get("ExpDate"))
        last4 = bound.get("Pan", "")[-4:]
        return SavedCard(str(token), customer_key, last4=last4, expiry_year=year, expiry_month=month)

    def _cards(self, customer_key: str) -> list[Json]:
        cards = self._ask("GetCardList", _NO_CUSTOMER, CustomerKey=customer_key)
        if not isinstance(cards, list):
            return []
        return [card for card in cards if card["Status"] == "A" and card.get("RebillId")]

    def _order_payments(self, key: str) -> list[Json]:
        return self._ask("CheckOrder", *_NOT_FOUND_CODES, OrderId=key).get("Payments") or []

    def _unbooked_refunds(self, payment: BookedPayment) -> int | None:
        """How much more the bank has refunded than our books show; None while it is refunding."""
        state = self._ask("GetState", PaymentId=payment.payment_id)
        if state["Status"] in _REFUNDING:
            return None
        if state["Status"] == "PARTIAL_REFUNDED" and 0 < int(state["Amount"]) < payment.amount:
            refunded = payment.amount - int(state["Amount"])
        elif state["Status"] in ("CONFIRMED", "REFUNDED"):
            refunded = payment.amount if state["Status"] == "REFUNDED" else 0
        else:
            raise GatewayError("The bank does not show how much was refunded.", state["Status"])
        return refunded - sum(payment.refunds.values())

    def _call(self, method: str, **fields: Any) -> Any:
        self._require_mode(live=self._is_live_terminal)
        body = {"TerminalKey": self._terminal_key} | {name: value for name, value in fields.items() if value}
        return self._connection.call("POST", f"/{method}", json=body | {"Token": sign(body, self._password)})

    def _ask(self, method: str, *harmless_codes: str, **fields: Any) -> Any:
        """Like `_call`, but an error, which the bank sends with HTTP 200, raises."""
        reply = self._call(method, **fields)
        if isinstance(reply, dict) and not reply["Success"] and _code(reply) not in harmless_codes:
            words = self._words(reply) or f"The bank refused {method}."
            raise GatewayError(words, _code(reply), outage=_code(reply) in _BAD_CREDENTIALS)
        return reply

    def _receipt_notice(self, notice: Json) -> ReceiptNotice:
        return ReceiptNotice(
            is_issued=str(notice["Success"]).lower() == "true" and not _code(notice),
            amount=int(notice.get("Amount") or 0),
            is_refund="return" in str(notice.get("Type")).lower(),
            detail=self._connection.scrub(notice.get("ErrorMessage") or _error(notice)[1]),
        )

    def _words(self, reply: Json) -> str:
        return self._connection.scrub(_error(reply)[1])


def _code(reply: Json) -> str:
    code = str(reply.get("ErrorCode") or "")
    return "" if code == "0" else code


def _is_shops_fault(code: str) -> bool:
    """And certainly nothing was done."""
    return declines.TBANK.get(code, "unlisted") is None and code not in _INCONCLUSIVE


def _error(reply: Json) -> tuple[str, str]:
    return _code(reply), " ".join(str(reply[part]) for part in ("Message", "Details") if reply.get(part))


def _original_amount(state: Json) -> int | None:
    """After a refund, `Amount` is only what is left."""
    return int(state["Amount"]) if state["Status"] == "CONFIRMED" else None


def _our_refund(refund: RefundOrder, state: RefundState) -> RefundResult:
    """The bank gives refunds no ids, so our key serves as one."""
    return RefundResult(state, refund.key, refund.key, refund.payment.payment_id, refund.amount)
