"""The three gateways' cash registers: issuing a receipt on its own, and learning what became of any."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any

from core.money import to_minor, to_text
from payments.gateways import remote, trouble
from payments.gateways.base import GatewayError, Trace
from payments.gateways.connection import Connection, Json
from payments.gateways.receipts import Kind, ReceiptOrder, Receipts, Till, fiscal_data, json_number
from payments.gateways.records import ReceiptNotice, ReceiptResult, ReceiptState
from payments.gateways.tbank_terminal import INCONCLUSIVE, Terminal, code_of

State = ReceiptState
_ONLY_A_CALLBACK = ReceiptResult(
    State.AWAITED, detail="No callback about it has come. Are receipt callbacks on?"
)


class YooKassaTill(Till):
    """It lists a payment's receipts, and announces none."""

    lists_receipts = True
    mirrors_full_refunds = True
    REMEMBERS_KEY = timedelta(hours=23)

    def __init__(
        self,
        settings: Receipts,
        post: Callable[[str, str, Json], Any],
        listing: Callable[[str, dict[str, str]], Iterator[Json]],
    ) -> None:
        super().__init__(settings)
        self._post, self._list = post, listing

    def can_issue(self, order: ReceiptOrder) -> bool:
        return bool(order.refund_id if order.kind == Kind.REFUND else order.payment_id)

    @trouble.issues_receipt
    def issue(self, order: ReceiptOrder) -> ReceiptResult:
        paid_with = "prepayment" if order.kind == Kind.OFFSET else "cashless"
        body = self.settings.for_yookassa(order.email, order.lines, "RUB") | {
            "type": "refund" if order.kind == Kind.REFUND else "payment",
            **self._owner(order),
            "send": True,
            "settlements": [
                {"type": paid_with, "amount": {"value": to_text(order.amount), "currency": "RUB"}}
            ],
        }
        return self._result(self._post("/receipts", order.key, body))

    @trouble.asks_about_receipt
    def find(self, order: ReceiptOrder, trace: Trace) -> ReceiptResult:
        listed = list(self._list("/receipts", self._owner(order)))
        if trace.reference:
            return next((self._result(each) for each in listed if each["id"] == trace.reference), _UNLISTED)
        alike = [self._result(each) for each in listed if self._may_be(each, order)]
        # A failed one with no name may be an earlier try. If it is this one, sending it again will show that.
        if found := next((each for each in alike if each.state is not State.FAILED), None):
            return found
        if order.is_attached:
            return (
                alike[0] if alike else ReceiptResult(State.PENDING, detail="YooKassa lists no such receipt.")
            )
        if trace.now - trace.first_sent_at < self.REMEMBERS_KEY:
            return ReceiptResult(State.NOT_FOUND)
        if not remote.has_settled(trace):
            return ReceiptResult(State.IN_DOUBT, detail="The receipt may still be on its way.")
        return ReceiptResult(State.NOT_SENT, detail="YooKassa never received the receipt.")

    def _owner(self, order: ReceiptOrder) -> dict[str, str]:
        return {"refund_id": order.refund_id} if order.refund_id else {"payment_id": order.payment_id}

    def _may_be(self, receipt: Json, order: ReceiptOrder) -> bool:
        is_offset = any(each["type"] == "prepayment" for each in receipt.get("settlements") or ())
        total = sum(Decimal(item["amount"]["value"]) * Decimal(item["quantity"]) for item in receipt["items"])
        return (
            receipt["id"] not in order.others
            and (receipt["type"] == "refund", is_offset)
            == (order.kind == Kind.REFUND, order.kind == Kind.OFFSET)
            and round(total * 100) == order.amount
        )

    def _result(self, receipt: Json) -> ReceiptResult:
        state = {"succeeded": State.ISSUED, "canceled": State.FAILED}.get(receipt["status"], State.PENDING)
        numbers = (
            receipt.get(f"fiscal_{name}") for name in ("storage_number", "document_number", "attribute")
        )
        detail = "The till did not register it." if state is State.FAILED else ""
        return ReceiptResult(state, receipt["id"], fiscal_data=fiscal_data(*numbers), detail=detail)


_UNLISTED = ReceiptResult(State.IN_DOUBT, detail="YooKassa accepted the receipt but does not list it.")


class TBankTill(Till):
    """It has no idempotency key and no status call, so a closing receipt whose reply is lost is never sent again."""

    mirrors_full_refunds = True

    def __init__(self, settings: Receipts, terminal: Terminal) -> None:
        super().__init__(settings)
        self._terminal = terminal

    def can_issue(self, order: ReceiptOrder) -> bool:
        return order.kind == Kind.OFFSET and bool(order.payment_id)

    @trouble.issues_receipt
    def issue(self, order: ReceiptOrder) -> ReceiptResult:
        receipt = self.settings.for_tbank(order.email, order.lines)
        receipt["Payments"] = {"Electronic": 0, "AdvancePayment": order.amount}
        reply = self._terminal.call("cashbox/SendClosingReceipt", PaymentId=order.payment_id, Receipt=receipt)
        if reply["Success"]:
            return _ONLY_A_CALLBACK
        state = State.IN_DOUBT if code_of(reply) in ("", "311", *INCONCLUSIVE) else State.NOT_SENT
        return ReceiptResult(state, detail=self._terminal.words(reply))

    def find(self, order: ReceiptOrder, trace: Trace) -> ReceiptResult:
        return _ONLY_A_CALLBACK


def read_tbank_notice(notice: Json, terminal: Terminal) -> ReceiptNotice:
    if str(notice["Success"]).lower() != "true" or code_of(notice):
        result = ReceiptResult(State.FAILED, detail=terminal.words(notice))
    else:
        drive, document = notice.get("FnNumber"), notice.get("FiscalDocumentNumber")
        result = ReceiptResult(
            State.ISSUED,
            # A repeat of a callback has the same signature.
            receipt_id=f"{drive}/{document}" if document else str(notice["Token"])[:16],
            url=str(notice.get("Url") or ""),
            fiscal_data=fiscal_data(drive, document, notice.get("FiscalDocumentAttribute")),
        )
    paid_with = (notice.get("Receipt") or {}).get("Payments")
    parts = paid_with if isinstance(paid_with, list) else [paid_with or {}]
    return ReceiptNotice(
        result,
        amount=int(notice.get("Amount") or 0),
        is_refund="return" in str(notice.get("Type")).lower(),
        is_offset=any(part.get("AdvancePayment") for part in parts) if paid_with else None,
    )


class CloudKassir(Till):
    """Its receipts name no payment, so it can issue one for any money. It is asked only by a receipt's own id."""

    takes_outside_money = True
    REMEMBERS_KEY = timedelta(minutes=45)
    # It works on a request for up to five minutes.
    REQUEST_LIFE = timedelta(minutes=6)

    def __init__(self, settings: Receipts, connection: Connection) -> None:
        super().__init__(settings)
        self._connection = connection

    @trouble.issues_receipt
    def issue(self, order: ReceiptOrder) -> ReceiptResult:
        receipt = self.settings.for_cloudpayments(order.email, order.lines, order.callback_url)
        if order.kind == Kind.OFFSET:
            receipt["amounts"] = {"advancePayment": json_number(order.amount)}
        body = {
            "Inn": order.seller_inn,
            "Type": "IncomeReturn" if order.kind == Kind.REFUND else "Income",
            "InvoiceId": order.order_key,
            "CustomerReceipt": receipt,
        }
        reply = self._connection.call("POST", "/kkt/receipt", json=body, headers={"X-Request-ID": order.key})
        if not reply["Success"]:
            return ReceiptResult(State.NOT_SENT, detail=self._connection.scrub(reply.get("Message")))
        return ReceiptResult(State.PENDING, str(reply["Model"]["Id"]))

    @trouble.asks_about_receipt
    def find(self, order: ReceiptOrder, trace: Trace) -> ReceiptResult:
        if trace.reference:
            reply = self._connection.call("POST", "/kkt/receipt/status/get", json={"Id": trace.reference})
            detail = self._connection.scrub(reply.get("Message"))
            if not reply.get("Model"):
                raise GatewayError(detail)
            state = {"Processed": State.ISSUED, "Error": State.FAILED}.get(reply["Model"], State.PENDING)
            return ReceiptResult(state, trace.reference, detail=detail)
        if order.is_attached or trace.now - trace.first_sent_at >= self.REMEMBERS_KEY:
            return _ONLY_A_CALLBACK
        if trace.now - trace.last_sent_at < self.REQUEST_LIFE:
            return ReceiptResult(State.IN_DOUBT, detail="CloudKassir may still be working on it.")
        return ReceiptResult(State.NOT_FOUND)


def read_cloudkassir_notice(fields: Mapping[str, str], connection: Connection) -> ReceiptNotice:
    """It is promised only for a receipt that was issued. One with no fiscal sign was not."""
    is_offset = None
    with suppress(LookupError, ValueError, AttributeError):
        amounts = json.loads(fields["Receipt"].lower())["amounts"]
        is_offset = bool(amounts.get("advancepayment"))
    result = ReceiptResult(
        State.ISSUED if fields.get("FiscalSign") else State.FAILED,
        receipt_id=fields.get("Id", ""),
        url=fields.get("Url", ""),
        fiscal_data=fiscal_data(*map(fields.get, ("FiscalNumber", "DocumentNumber", "FiscalSign"))),
        detail=connection.scrub(fields.get("ErrorMessage") or fields.get("Message")),
    )
    amount = to_minor(Decimal(fields.get("Amount") or 0))
    return ReceiptNotice(result, amount, fields.get("Type") == "IncomeReturn", is_offset)
