"""CloudPayments. It remembers a key for one hour, and can search by our order's key."""

import hmac
import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from typing import Any
from urllib.parse import parse_qsl

from payments.gateways import cloudpayments_rows as read
from payments.gateways import declines, remote, tills, trouble
from payments.gateways.base import (
    PAGE_LIFETIME,
    Callback,
    ForgedCallback,
    GatewayError,
    Hint,
    Limits,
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
from payments.gateways.connection import Json, Refused, basic_auth
from payments.gateways.receipts import json_number
from payments.gateways.records import (
    BookedPayment,
    RefundResult,
    RefundState,
    ReportedDispute,
    TakenPayment,
)

_PAYMENT, _REFUND = 0, 1
_RECEIPT_TYPES = ("Income", "IncomeReturn", "Expense", "ExpenseReturn")
# Over, held, or a link that nobody has used.
_AT_REST = ("Completed", "Declined", "Cancelled", "Authorized", "Created")
_PAGE_SIZE = 100
_LONGEST_RANGE = timedelta(days=360)
# It works on a request for up to five minutes, and may not show it meanwhile.
_REQUEST_LIFE = timedelta(minutes=6)


class CloudPayments(remote.RussianGateway):
    replay_window = timedelta(minutes=45)
    acknowledgement = ("application/json", b'{"code":0}')
    lists_payments = True
    reports_disputes = True
    sbp = SbpTerms(binds_without_paying=False)
    callback_secret = re.compile(r'(\bToken=|"Token"\s*:\s*")[^&"]*', re.IGNORECASE)

    def __init__(
        self,
        *,
        public_id: str,
        api_secret: str,
        base_url: str = "https://api.cloudpayments.ru",
        timeout: float = 60,
        **options: Any,
    ) -> None:
        # Under its limits of 30 and 5, which pages and staff share with the workers.
        self.limits = Limits(concurrent_calls=24 if options.get("live", True) else 4)
        super().__init__(
            base_url=base_url,
            timeout=timeout,
            headers=basic_auth(public_id, api_secret),
            secret=api_secret,
            read_error=lambda error: ("", error.get("Message")),
            **options,
        )
        self._public_id, self._api_secret = public_id, api_secret
        self.till = tills.CloudKassir(self._receipts, self._connection) if self._receipts else None

    @trouble.takes_money
    def charge(self, order: Order, card: SavedCard, reference: str) -> Result:
        body = _order_fields(order) | {
            "AccountId": card.gateway_customer or order.customer_key,
            "Token": card.token,
            "TrInitiatorCode": 0,
            "PaymentScheduled": 1,
            "JsonData": self._receipt(order),
        }
        return self._result(order, self._call("/payments/tokens/charge", body, order.key))

    @trouble.asks_about_order
    def resolve_charge(self, order: Order, trace: Trace) -> Result:
        payment = self._transaction(trace.reference) if trace.reference else self._find(order.key)
        if payment:
            return self._result(order, payment)
        if self._may_replay(trace):
            return Result(Outcome.NOT_FOUND)
        if not remote.has_settled(trace):
            return Result(Outcome.IN_DOUBT, detail="CloudPayments may still be working on it.")
        for row in self._transactions_around(trace):
            if row["Type"] == _PAYMENT and read.key(row) == order.key:
                return self._result(order, row)
        return Result(Outcome.NOT_SENT, detail="CloudPayments never received the charge.")

    @trouble.moves_no_money
    def open_page(self, order: Order, purpose: Purpose, expires_at: datetime) -> Result:
        if order.method == Method.SBP:
            return self._open_link(order, purpose, PAGE_LIFETIME)
        body = _order_fields(order) | {
            "SendEmail": False,
            "RequireConfirmation": purpose is Purpose.SAVE,
            "SuccessRedirectUrl": order.return_url,
            "FailRedirectUrl": order.return_url,
            "CultureName": "ru-RU" if order.language == "ru" else "en-US",
        }
        if purpose is Purpose.SAVE:
            body["Amount"] = json_number(remote.CARD_CHECK_AMOUNT)
        else:
            body["JsonData"] = self._receipt(order)
        if purpose is not Purpose.PAY:  # there is no flag for saving the card: naming an account does it
            body["AccountId"] = order.customer_key
        page = self._call("/orders/create", body, order.key)
        return Result(Outcome.OPEN, page["Id"], url=page["Url"])

    @trouble.asks_about_order
    def resolve_page(self, order: Order, purpose: Purpose, trace: Trace, *, close: bool) -> Result:
        if order.method == Method.SBP:
            return self._resolve_link(order, purpose, trace, close=close)
        # Shut first and look second, so that no payment slips in between.
        refusal = ""  # only a note, since a page that is paid or shut already is refused too
        if close and trace.reference:
            reply = self._connection.call("POST", "/orders/cancel", json={"Id": trace.reference})
            refusal = "" if reply["Success"] else self._connection.scrub(reply.get("Message"))
        payment = self._find(order.key)
        if not payment:
            return Result(Outcome.EXPIRED if close else Outcome.OPEN, trace.reference, detail=refusal)
        result = replace(self._result(order, payment), reference=trace.reference)
        if purpose is Purpose.SAVE and payment["Status"] in ("Authorized", "Cancelled", "Completed"):
            card = self._card(order, payment)
            self._release(order, payment)
            return remote.card_saved(trace.reference, card)
        if result.outcome is Outcome.SUCCEEDED:
            return self._paid(order, purpose, payment, result)
        if result.outcome is Outcome.IN_DOUBT:
            return remote.page_in_progress(trace.reference, payment["Status"], close=close)
        if not close:  # the payer can try again
            return Result(Outcome.OPEN, trace.reference, code=result.code)
        return result if result.decline else replace(result, outcome=Outcome.EXPIRED)

    @trouble.reads_callback
    def read_callback(self, callback: Callback) -> Hint:
        signature = b64encode(hmac.digest(self._api_secret.encode(), callback.body, "sha256"))
        if not hmac.compare_digest(callback.headers.get("content-hmac", "").encode(), signature):
            raise ForgedCallback("The signature is wrong.")
        fields = dict(parse_qsl(callback.body.decode(errors="replace")))
        key = fields.get("InvoiceId", "")
        # The body decides, since the topic is not signed.
        if fields.get("Type") in _RECEIPT_TYPES or "FiscalSign" in fields:
            receipt = tills.read_cloudkassir_notice(fields, self._connection)
            return Hint(
                key, payment_id=fields.get("TransactionId", ""), subject=Subject.RECEIPT, receipt=receipt
            )
        transaction_id = fields["TransactionId"]
        if "PaymentTransactionId" in fields or fields.get("OperationType") == "Refund":
            return Hint(key, payment_id=fields.get("PaymentTransactionId", ""), subject=Subject.REFUND)
        return Hint(key, transaction_id, payment_id=transaction_id, retry_at=read.retry_at(fields))

    @trouble.raises_gateway_error
    def check_connection(self) -> None:
        self._call("/test", {})

    @trouble.raises_gateway_error
    def rehearse(self, order: Order, now: datetime) -> None:
        if self.offers_sbp:
            self._open_link(replace(order, key=f"{order.key}-sbp"), Purpose.PAY, timedelta(minutes=1))
        for topic in ("pay", "fail", "refund"):
            notices = self._call(f"/site/notifications/{topic}/get", {})
            if [notices[name] for name in ("IsEnabled", "HttpMethod", "Format")] != [
                True,
                "POST",
                "CloudPayments",
            ]:
                raise GatewayError(
                    f"Enable the {topic.title()} notification, as POST in format CloudPayments."
                )
        # Only a transaction shows the mode. Lists begin with the oldest, so the shortest range is tried first.
        for span in (timedelta(minutes=10), timedelta(days=1), timedelta(days=30)):
            rows = list(islice(self._list("/v2/payments/list", now - span, now), _PAGE_SIZE))
            if rows and bool(rows[-1]["TestMode"]) == self.live:
                mode = "test" if self.live else "live"
                raise GatewayError(
                    f"Its latest payment was in {mode} mode. Unless it was switched since, correct `live`.",
                    "wrong_mode",
                )
            if rows:
                break
        page = self.open_page(order, Purpose.PAY, now + PAGE_LIFETIME)
        if page.outcome is not Outcome.OPEN:
            raise GatewayError(page.detail, page.code, outage=page.outage)
        self._call("/orders/cancel", {"Id": page.reference})

    @trouble.returns_money
    def refund(self, refund: RefundOrder) -> RefundResult:
        payment_id = refund.payment.payment_id
        body = {
            "TransactionId": int(payment_id),
            "Amount": json_number(refund.amount),
            "JsonData": self._receipt(refund) | {"dozhim_key": refund.key},
        }
        reply = self._connection.call(
            "POST", "/payments/refund", json=body, headers={"X-Request-ID": refund.key}
        )
        if reply["Success"]:
            refund_id = str(reply["Model"]["TransactionId"])
            state, code = RefundState.PENDING, ""
            # The reply only says that it is accepted. A card's refund is over by now; one by SBP is not.
            with suppress(GatewayError, LookupError):
                found = read.refund(self._transaction(refund_id), payment_id)
                state, code = found.state, found.code
            return RefundResult(state, refund_id, refund.key, payment_id, refund.amount, code)
        state = RefundState.IN_DOUBT if reply.get("Model") else RefundState.NOT_SENT
        return RefundResult(state, detail=self._connection.scrub(reply.get("Message")))

    @trouble.asks_about_refund
    def resolve_refund(self, refund: RefundOrder, trace: Trace) -> RefundResult:
        payment_id = refund.payment.payment_id
        if trace.reference:
            return read.refund(self._transaction(trace.reference), payment_id)
        listed = self._refunds_of(payment_id, self._transactions_around(trace))
        return self._pick_refund(refund, trace, listed, may_replay=self._may_replay(trace))

    @trouble.raises_gateway_error
    def list_refunds(self, payment: BookedPayment, now: datetime) -> list[RefundResult]:
        """Costly: it reads every transaction of the terminal since the payment."""
        rows = self._list("/v2/payments/list", payment.paid_at - remote.CLOCK_SKEW, now + remote.CLOCK_SKEW)
        return self._refunds_of(payment.payment_id, rows)

    @trouble.raises_gateway_error
    def list_payments(self, start: datetime, end: datetime) -> list[TakenPayment]:
        return [read.taken(row) for row in self._begun(_PAYMENT, start, end) if row["Status"] == "Completed"]

    @trouble.raises_gateway_error
    def list_refunded_payments(self, start: datetime, end: datetime) -> set[str]:
        # An unfinished one counts: it keeps its date, so no later range would show it.
        made = (
            row for row in self._begun(_REFUND, start, end) if row["Status"] not in ("Declined", "Cancelled")
        )
        return set(map(self._refunded_payment, made))

    @trouble.raises_gateway_error
    def list_unfinished_charges(self, start: datetime, end: datetime) -> set[str]:
        rows = self._list("/v2/payments/list", start, end)
        return {read.key(row) for row in rows if row["Type"] == _PAYMENT and row["Status"] not in _AT_REST}

    @trouble.raises_gateway_error
    def list_disputes(self, start: datetime, end: datetime) -> list[ReportedDispute]:
        by_payment = defaultdict(list)
        for row in sorted(self._list("/chargebacks/list", start, end), key=read.chargeback_time):
            by_payment[str(row["TransactionId"])].append(row)
        return [one for payment_id, rows in by_payment.items() for one in read.disputes(payment_id, rows)]

    def _open_link(self, order: Order, purpose: Purpose, lifetime: timedelta) -> Result:
        body = _order_fields(order) | {
            "PublicId": self._public_id,
            "Scheme": "charge",
            "TtlMinutes": lifetime // timedelta(minutes=1),
            "SuccessRedirectUrl": order.return_url,
            "SaveCard": purpose is Purpose.PAY_AND_SAVE,
            "JsonData": self._receipt(order),
        }
        if purpose is Purpose.PAY_AND_SAVE:
            body["AccountId"] = order.customer_key
        link = self._call("/payments/qr/sbp/link", body, order.key)
        if not link.get("QrUrl"):
            raise Refused("CloudPayments gave no SBP link. Is SBP on there?", str(link.get("ReasonCode", "")))
        self._require_mode(live=not link.get("IsTest", not self.live))
        return Result(Outcome.OPEN, str(link["TransactionId"]), url=link["QrUrl"])

    def _resolve_link(self, order: Order, purpose: Purpose, trace: Trace, *, close: bool) -> Result:
        """No call cancels a link, and a payer who was declined may try it again."""
        payment = self._find(order.key) or {}
        result = self._result(order, payment) if payment else Result(Outcome.NOT_FOUND)
        result = replace(result, reference=trace.reference)
        if result.outcome is Outcome.SUCCEEDED:
            return self._paid(order, purpose, payment, result)
        if result.outcome is Outcome.IN_DOUBT and result.code != "Created":
            return remote.page_in_progress(trace.reference, result.code, close=close)
        if not close:
            return Result(Outcome.OPEN, trace.reference)
        if not remote.has_lapsed(trace):
            return remote.page_stays_open(trace.reference)
        return result if result.decline else replace(result, outcome=Outcome.EXPIRED)

    def _may_replay(self, trace: Trace) -> bool:
        return self._remembers_key(trace) and trace.now - trace.last_sent_at >= _REQUEST_LIFE

    def _receipt(self, order: Order | RefundOrder) -> Json:
        # A receipt names no currency, so the till would take any sum for roubles.
        currency = order.currency if isinstance(order, Order) else order.payment.currency
        if not self._receipts or currency != "RUB":
            return {}
        receipt = self._receipts.for_cloudpayments(order.email, order.lines, order.callback_url)
        return {"cloudpayments": {"customerReceipt": receipt}}

    def _result(self, order: Order, payment: Json) -> Result:
        self._require_ours(order, read.key(payment) if payment.get("Type", _PAYMENT) == _PAYMENT else None)
        reference, status = str(payment["TransactionId"]), payment.get("Status") or ""
        if status == "Completed" or "TestMode" in payment:
            self._require_mode(live=not payment["TestMode"])
        if status == "Completed":
            taken = remote.money_taken(reference, read.taken(payment))
            return replace(taken, charged=read.face(order, payment), method=read.method(order, payment))
        if status == "Declined":
            code, reason = str(payment.get("ReasonCode", "")), self._connection.scrub(payment.get("Reason"))
            result = declines.failure(declines.CLOUDPAYMENTS, code, reference, reason)
            return replace(result, retry_at=read.retry_at(payment), charged=read.face(order, payment))
        return Result(Outcome.NOT_SENT if status == "Cancelled" else Outcome.IN_DOUBT, reference, code=status)

    def _paid(self, order: Order, purpose: Purpose, payment: Json, result: Result) -> Result:
        return replace(result, card=self._card(order, payment)) if purpose is Purpose.PAY_AND_SAVE else result

    def _card(self, order: Order, payment: Json) -> SavedCard | None:
        if not payment.get("Token"):  # only `get` is promised to show it
            payment = self._transaction(payment["TransactionId"])
        if not payment.get("Token"):
            return None
        return replace(
            read.face(order, payment), token=payment["Token"], gateway_customer=payment["AccountId"]
        )

    def _release(self, order: Order, hold: Json) -> None:
        body = {"TransactionId": hold["TransactionId"]}
        if hold["Status"] == "Authorized":
            self._call("/payments/void", body)
        elif hold["Status"] == "Completed" and not hold.get("Refunded"):
            # Some terminals confirm holds themselves.
            self._call("/payments/refund", body | {"Amount": float(hold["Amount"])}, f"{order.key}-release")

    def _refunds_of(self, payment_id: str, rows: Iterator[Json]) -> list[RefundResult]:
        refunds = (row for row in rows if row["Type"] == _REFUND)
        return [read.refund(row, payment_id) for row in refunds if self._refunded_payment(row) == payment_id]

    def _refunded_payment(self, refund: Json) -> str:
        if payment_id := refund.get("OriginalTransactionId"):
            return str(payment_id)
        if payment := read.key(refund) and self._find(read.key(refund)):
            return str(payment["TransactionId"])
        raise GatewayError("CloudPayments lists a refund without naming its payment.")

    def _find(self, key: str) -> Json | None:
        with suppress(_NotFound):
            payment: Json = self._call("/payments/find", {"InvoiceId": key})
            return payment
        return None

    def _transaction(self, transaction_id: str) -> Any:
        return self._call("/payments/get", {"TransactionId": int(transaction_id)})

    def _transactions_around(self, trace: Trace) -> Iterator[Json]:
        start, end = trace.first_sent_at - remote.CLOCK_SKEW, trace.last_sent_at + remote.SETTLING_TIME
        return self._list("/v2/payments/list", start, end)

    def _begun(self, kind: int, start: datetime, end: datetime) -> Iterator[Json]:
        for row in self._list("/v2/payments/list", start, end):
            is_wanted = row["Type"] == kind and row.get("TestMode") != self.live
            if is_wanted and start <= read.moment(row["CreatedDateIso"]) < end:
                yield row

    def _list(self, path: str, start: datetime, end: datetime) -> Iterator[Json]:
        # Both bounds are inclusive and in whole seconds, so the next range starts a second later.
        while start <= end:
            stop = min(end, start + _LONGEST_RANGE)
            bounds = {"CreatedDateGte": _stamp(start), "CreatedDateLte": _stamp(stop)}
            if path == "/chargebacks/list":  # it takes the zone only as part of each bound
                bounds = {name: f"{bound}+00:00" for name, bound in bounds.items()}
            else:
                bounds["TimeZone"] = "UTC"
            for number in count(1):
                rows = self._call(path, bounds | {"PageNumber": number}) or []
                yield from rows
                if len(rows) < _PAGE_SIZE:
                    break
            start = stop + timedelta(seconds=1)

    def _call(self, path: str, body: Json, key: str = "") -> Any:
        """The reply's `Model`. A decline has one too; a reply that has none and failed is a refusal."""
        reply = self._connection.call("POST", path, json=body, headers={"X-Request-ID": key} if key else {})
        if reply["Success"] or reply.get("Model"):
            return reply.get("Model")
        message = self._connection.scrub(reply.get("Message"))
        raise (_NotFound if message.lower() == "not found" else Refused)(message, "request_error")


class _NotFound(Refused):
    pass


def _order_fields(order: Order) -> Json:
    return {
        "Amount": json_number(order.amount),
        "Currency": order.currency,
        "Description": order.description,
        "InvoiceId": order.key,
    }


def _stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S")
