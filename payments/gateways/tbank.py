"""T-Bank internet acquiring, API v2. It has no idempotency key for charges and no list of payments."""

import hmac
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from functools import partial
from typing import Any

from payments.gateways import declines, remote, tbank_bindings, tills, trouble
from payments.gateways.base import (
    BINDING,
    Advice,
    Callback,
    Decline,
    ForgedCallback,
    GatewayError,
    Hint,
    Method,
    Order,
    Outcome,
    Purpose,
    RefundOrder,
    Result,
    SavedCard,
    SbpTerms,
    Subject,
    Trace,
)
from payments.gateways.connection import Json, Refused
from payments.gateways.records import BookedPayment, RefundResult, RefundState, TakenPayment
from payments.gateways.tbank_terminal import (
    NOT_FOUND_CODES,
    Terminal,
    code_of,
    error_of,
    is_shops_fault,
    sign,
)

_UNPAID = ("NEW", "FORM_SHOWED")
# After AUTH_FAIL a page may let the payer try again.
_PAYABLE = (*_UNPAID, "AUTH_FAIL")
_DECLINED = ("REJECTED", "AUTH_FAIL", "ATTEMPTS_EXPIRED")
_CLOSED = ("CANCELED", "DEADLINE_EXPIRED", "REVERSED")
_REFUNDING = ("REFUNDING", "ASYNC_REFUNDING")
_REFUNDED = ("PARTIAL_REFUNDED", "REFUNDED")
_PAID = ("CONFIRMED", *_REFUNDING, *_REFUNDED)

# The bank itself does not know what happened, whatever status it shows.
_UNKNOWN = "1018"
_TOO_MUCH = "330"
_BY_SBP = {"QR": "true"}
_METHODS = {"": "", "cards": "", "qrsbp": Method.SBP}
_MOSCOW = timezone(timedelta(hours=3))
# How long a Charge is given to arrive before its payment is cancelled.
_CHARGE_WAIT = timedelta(minutes=2)


class TBank(remote.RussianGateway):
    charges_in_two_steps = True
    finds_payments = True
    knows_orders = True
    itemises_refunds = False
    forgets_cards = True
    sbp = SbpTerms(minimum=1000)
    callback_secret = re.compile(r'("(?:RebillId|AccountToken|Token)"\s*:\s*"?)[^",}\s]*', re.IGNORECASE)

    def __init__(
        self,
        *,
        terminal_key: str,
        password: str,
        base_url: str = "https://securepay.tinkoff.ru/v2",
        timeout: float = 45,
        **options: Any,
    ) -> None:
        super().__init__(
            base_url=base_url, timeout=timeout, headers={}, secret=password, read_error=error_of, **options
        )
        # Replies do not say which mode they are in; the terminal's name and the host do.
        is_live = not str(terminal_key).endswith("DEMO") and "rest-api-test" not in base_url
        check_mode = partial(self._require_mode, live=is_live)
        self._terminal = Terminal(self._connection, str(terminal_key), password, check_mode)
        self.till = tills.TBankTill(self._receipts, self._terminal) if self._receipts else None

    def takes(self, currency: str) -> bool:
        return currency == "RUB"

    @trouble.moves_no_money
    def prepare_charge(self, order: Order, card: SavedCard) -> Result:
        if order.method == Method.SBP:
            payment = self._register(order, _BY_SBP, Recurrent="Y", CustomerKey=order.customer_key)
        else:
            payment = self._register(order, _initiator("R"))
        return Result(Outcome.PREPARED, str(payment["PaymentId"]))

    @trouble.takes_money
    def charge(self, order: Order, card: SavedCard, reference: str) -> Result:
        if order.method == Method.SBP:
            reply = self._terminal.call("ChargeQr", PaymentId=reference, AccountToken=card.token)
        else:
            reply = self._terminal.call("Charge", PaymentId=reference, RebillId=card.token)
        code = code_of(reply)
        decline = declines.TBANK.get(code, Decline.UNEXPLAINED)
        # A fault in the terminal or the token stops a charge before it starts, and leaves no final status.
        is_stopped = is_shops_fault(code) or (decline and decline.advice is not Advice.RETRY_LATER)
        if is_stopped and reply.get("Status") not in _PAID:
            return declines.failure(declines.TBANK, code, reference, self._terminal.words(reply))
        if reply.get("Status") in ("CONFIRMED", *_DECLINED):
            return self._result(order, reference, reply)
        return Result(
            Outcome.IN_DOUBT,
            reference,
            code=code or reply.get("Status", ""),
            detail=self._terminal.words(reply),
        )

    @trouble.asks_about_order
    def resolve_charge(self, order: Order, trace: Trace) -> Result:
        if not (reference := trace.reference or self._payment_id(order)):
            return Result(Outcome.NOT_SENT, detail="The payment was never registered.")
        state = self._state(order, reference)
        # For an account, FORM_SHOWED means that the charge has arrived and waits for the payer's bank.
        unsent = ("NEW",) if order.method == Method.SBP else _UNPAID
        if state["Status"] in unsent and trace.now - trace.last_sent_at >= _CHARGE_WAIT:
            state = self._shut(order, reference)
        return self._result(order, reference, state)

    @trouble.moves_no_money
    def open_page(self, order: Order, purpose: Purpose, expires_at: datetime) -> Result:
        due = expires_at.astimezone(_MOSCOW).isoformat(timespec="seconds")
        if purpose is Purpose.SAVE:
            return tbank_bindings.open_binding(self._terminal, order, due)
        saving = {"Recurrent": "Y", "CustomerKey": order.key} if purpose is Purpose.PAY_AND_SAVE else {}
        by_sbp = order.method == Method.SBP
        payment = self._register(
            order,
            _BY_SBP if by_sbp and saving else _initiator("1" if saving else "0"),
            Language="ru" if order.language == "ru" else "en",
            SuccessURL=order.return_url,
            FailURL=order.return_url,
            RedirectDueDate=due,
            **saving,
        )
        if not by_sbp:
            return Result(Outcome.OPEN, str(payment["PaymentId"]), url=payment["PaymentURL"])
        try:
            return self._open_link(payment, binds=bool(saving))
        except GatewayError as error:
            # The key is spent. Given back, it would look like that of a lost charge which waits for the payer's bank.
            error.reference = str(payment["PaymentId"])
            raise

    @trouble.raises_gateway_error
    def _open_link(self, payment: Json, *, binds: bool) -> Result:
        link = self._terminal.ask("GetQr", PaymentId=int(payment["PaymentId"]), DataType="PAYLOAD")
        # A payment can be found by its order, and a binding only by its own key.
        return Result(Outcome.OPEN, str(link["RequestKey" if binds else "PaymentId"]), url=link["Data"])

    @trouble.asks_about_order
    def resolve_page(self, order: Order, purpose: Purpose, trace: Trace, *, close: bool) -> Result:
        if not trace.reference:
            return remote.page_never_shown(close=close)
        if purpose is Purpose.SAVE:
            return tbank_bindings.resolve_binding(self._terminal, order, trace.reference, close=close)
        if not (purpose is Purpose.PAY_AND_SAVE and order.method == Method.SBP):
            return self._resolve_payment(order, purpose, trace, close=close)
        if not (payment_id := self._payment_id(order)):
            raise GatewayError("The bank does not show the order.", "no_order")
        paid = self._resolve_payment(order, Purpose.PAY, replace(trace, reference=payment_id), close=close)
        paid = replace(paid, reference=trace.reference)
        if paid.outcome is not Outcome.SUCCEEDED:
            return paid
        # The money does not wait for the binding, nor for an answer about it.
        with suppress(GatewayError):
            bound = tbank_bindings.resolve_binding(self._terminal, order, trace.reference, close=False)
            if bound.outcome is not Outcome.OPEN:
                return replace(paid, card=bound.card)
        return replace(paid, code=BINDING)

    def _resolve_payment(self, order: Order, purpose: Purpose, trace: Trace, *, close: bool) -> Result:
        reference = trace.reference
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
            return replace(result, card=tbank_bindings.card_of(self._terminal, order.key, state))
        return result

    @trouble.reads_callback
    def read_callback(self, callback: Callback) -> Hint:
        notice = json.loads(callback.body, parse_float=str)
        if not hmac.compare_digest(
            str(notice.get("Token")).encode(), sign(notice, self._terminal.password).encode()
        ):
            raise ForgedCallback("The signature is wrong.")
        if str(notice.get("TerminalKey")) != self._terminal.key:
            raise ForgedCallback("It is meant for another terminal.")
        if not notice.get("OrderId"):
            return Hint(str(notice.get("CustomerKey") or ""), str(notice.get("RequestKey") or ""))
        payment_id = str(notice.get("PaymentId") or "")
        if notice.get("Status") == "RECEIPT":
            receipt = tills.read_tbank_notice(notice, self._terminal)
            return Hint(
                str(notice["OrderId"]), payment_id=payment_id, subject=Subject.RECEIPT, receipt=receipt
            )
        subject = Subject.REFUND if notice.get("Status") in _REFUNDED else Subject.ORDER
        return Hint(str(notice["OrderId"]), payment_id, payment_id=payment_id, subject=subject)

    @trouble.raises_gateway_error
    def check_connection(self) -> None:
        self._terminal.order_payments("connection-check")

    @trouble.raises_gateway_error
    def rehearse(self, order: Order, now: datetime) -> None:
        # Init is where a missing receipt, a wrong one, or recurring payments that are off, are refused.
        payment = self._init(order, _initiator("1"), Recurrent="Y", CustomerKey=order.key)
        try:
            if self.offers_sbp:
                self._terminal.ask("GetQr", PaymentId=int(payment["PaymentId"]), DataType="PAYLOAD")
        finally:
            self._terminal.call("Cancel", PaymentId=str(payment["PaymentId"]))

    @trouble.raises_gateway_error
    def forget_card(self, card: SavedCard) -> bool:
        if not card.gateway_customer:
            return False
        tbank_bindings.remove(self._terminal, card)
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
        reply = self._terminal.call("Cancel", **fields)
        code = code_of(reply)
        if not code and reply["Status"] in (*_REFUNDED, *_REFUNDING):
            return _our_refund(
                refund, RefundState.SUCCEEDED if reply["Status"] in _REFUNDED else RefundState.PENDING
            )
        is_refusal = code in (_TOO_MUCH, *NOT_FOUND_CODES) or is_shops_fault(code)
        state = RefundState.NOT_SENT if is_refusal else RefundState.IN_DOUBT
        return RefundResult(state, code=code, detail=self._terminal.words(reply))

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
        unbooked, unfinished = self._unbooked_refunds(payment), []
        if unbooked is None:
            # Its sum shows only once it is over.
            unfinished.append(RefundResult(RefundState.PENDING, f"{payment.payment_id}:pending"))
        elif unbooked < 0:
            # Staff can call a refund made that was not. The bank's list is then ours without that one.
            unmade = [refund_id for refund_id, amount in amounts.items() if amount == -unbooked]
            if not unmade:
                raise GatewayError("The bank shows less refunded than our books do.")
            del amounts[unmade[-1]]
        elif unbooked:
            amounts[f"{payment.payment_id}:{sum(amounts.values()) + unbooked}"] = unbooked
        return unfinished + [
            RefundResult(RefundState.SUCCEEDED, refund_id, payment_id=payment.payment_id, amount=amount)
            for refund_id, amount in amounts.items()
        ]

    @trouble.raises_gateway_error
    def find_payments(self, key: str) -> list[TakenPayment]:
        return [
            TakenPayment(
                str(each["PaymentId"]),
                key,
                _original_amount(each),
                "RUB",
                by_sbp=bool(each.get("SbpPaymentId")),
            )
            for each in self._terminal.order_payments(key)
            if each["Status"] in _PAID
        ]

    @trouble.raises_gateway_error
    def knows_order(self, key: str) -> bool:
        return bool(self._terminal.order_payments(key))

    @trouble.raises_gateway_error
    def is_unfinished(self, key: str) -> bool:
        # Only a page waits for 3-D Secure, and one that was abandoned there can do so for over a day.
        at_rest = ("NEW", "3DS_CHECKING", *_PAID, *_DECLINED, *_CLOSED)
        return any(each["Status"] not in at_rest for each in self._terminal.order_payments(key))

    def _register(self, order: Order, data: Mapping[str, str], **fields: Any) -> Any:
        try:
            return self._init(order, data, **fields)
        except GatewayError as error:
            # The bank may refuse a key that it has, from a request whose reply we lost. That key is spent.
            if not error.outage:
                with suppress(GatewayError):
                    error.reference = self._payment_id(order)
            raise

    def _init(self, order: Order, data: Mapping[str, str], **fields: Any) -> Any:
        if not self.takes(
            order.currency
        ):  # the request has no currency, so dollars would be taken as roubles
            raise Refused("T-Bank takes roubles only.", "currency")
        if self._receipts:
            fields["Receipt"] = self._receipts.for_tbank(order.email, order.lines)
        return self._terminal.ask(
            "Init",
            Amount=order.amount,
            OrderId=order.key,
            Description=order.description[:140],
            PayType="O",
            NotificationURL=order.callback_url,
            DATA=data,
            **fields,
        )

    def _payment_id(self, order: Order) -> str:
        """A key that was used again has several payments. Nobody was led to the earlier ones."""
        payments = self._terminal.order_payments(order.key)
        ranked = ((each["Status"] in _PAID, int(each["PaymentId"])) for each in payments)
        return str(max(ranked)[1]) if payments else ""

    def _state(self, order: Order, reference: str) -> Json:
        state = self._terminal.status("GetState", PaymentId=reference)
        self._require_ours(order, state["OrderId"])
        if state["Status"] in _DECLINED and not code_of(state):
            for payment in self._terminal.order_payments(order.key):
                if str(payment["PaymentId"]) == reference:
                    return state | payment
        return state

    def _shut(self, order: Order, reference: str) -> Json:
        """Cancel an unpaid payment and return its state, which is a paid one if the money got there first."""
        # Cancel refunds a payment that has just succeeded. But an unpaid one ignores the amount, and a paid
        # one refuses to give back more than it took, so asking for too much can cancel and never refund.
        self._terminal.call("Cancel", PaymentId=reference, Amount=order.amount + 100)
        return self._state(order, reference)

    def _result(self, order: Order, reference: str, state: Json) -> Result:
        status = state["Status"]
        if status in _PAID:
            amount = _original_amount(state) or order.amount
            taken = remote.money_taken(reference, TakenPayment(reference, order.key, amount, "RUB"))
            source = next(
                (each["Value"] for each in state.get("Params") or () if each["Key"] == "Source"), ""
            )
            return replace(taken, method=_METHODS.get(source, Method.WALLET))
        if status in _DECLINED and code_of(state) == _UNKNOWN:
            return Result(Outcome.IN_DOUBT, reference, code=_UNKNOWN, detail=self._terminal.words(state))
        if status in _DECLINED:
            return declines.failure(
                declines.TBANK, code_of(state) or status, reference, self._terminal.words(state)
            )
        return Result(Outcome.NOT_SENT if status in _CLOSED else Outcome.IN_DOUBT, reference, code=status)

    def _unbooked_refunds(self, payment: BookedPayment) -> int | None:
        """How much more the bank has refunded than our books show; None while it is refunding."""
        state = self._terminal.ask("GetState", PaymentId=payment.payment_id)
        if state["Status"] in _REFUNDING:
            return None
        if state["Status"] == "PARTIAL_REFUNDED" and 0 < int(state["Amount"]) < payment.amount:
            refunded = payment.amount - int(state["Amount"])
        elif state["Status"] in ("CONFIRMED", "REFUNDED"):
            refunded = payment.amount if state["Status"] == "REFUNDED" else 0
        else:
            raise GatewayError("The bank does not show how much was refunded.", state["Status"])
        return refunded - sum(payment.refunds.values())


def _initiator(kind: str) -> dict[str, str]:
    return {"OperationInitiatorType": kind}


def _original_amount(state: Json) -> int | None:
    """After a refund, `Amount` is only what is left."""
    return int(state["Amount"]) if state["Status"] == "CONFIRMED" else None


def _our_refund(refund: RefundOrder, state: RefundState) -> RefundResult:
    """The bank gives refunds no ids, so our key serves as one."""
    return RefundResult(state, refund.key, refund.key, refund.payment.payment_id, refund.amount)
