"""Reading CloudPayments' transactions and chargebacks into our own records. Nothing here makes a call."""

import json
import re
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal

from core.money import to_minor
from payments.gateways import remote
from payments.gateways.base import Method, Order, SavedCard
from payments.gateways.connection import Json
from payments.gateways.records import (
    DisputeState,
    RefundResult,
    RefundState,
    ReportedDispute,
    TakenPayment,
)

_REFUND_STATES = {
    "Completed": RefundState.SUCCEEDED,
    "Declined": RefundState.FAILED,
    "Cancelled": RefundState.FAILED,
}


def key(transaction: Json) -> str:
    return str(transaction.get("InvoiceId") or "")


def _minor(amount: Decimal | int) -> int:
    return to_minor(Decimal(amount))


def moment(text: str) -> datetime:
    written = datetime.fromisoformat(text)
    return written if written.tzinfo else written.replace(tzinfo=UTC)


def retry_at(fields: Json) -> datetime | None:
    return moment(fields["RetryAfter"]) if fields.get("RetryAfter") else None


def taken(payment: Json) -> TakenPayment:
    return TakenPayment(
        payment_id=str(payment["TransactionId"]),
        key=key(payment),
        amount=_minor(payment["Amount"]),
        currency=payment["Currency"],
        paid_at=moment(payment["CreatedDateIso"]) if payment.get("CreatedDateIso") else None,
        fee=sum(_minor(round(payment.get(part) or 0, 2)) for part in ("TotalFee", "VatAboveTotalFee")),
        # Its list does not name the method.
        by_sbp=not payment.get("CardLastFour"),
    )


def method(order: Order, payment: Json) -> str:
    named = str(payment.get("PaymentMethod") or "").lower()
    if Method.SBP in (order.method, named, str(payment.get("CardType")).lower()):
        return Method.SBP
    return Method.WALLET if named.endswith("pay") else Method.CARD


def face(order: Order, payment: Json) -> SavedCard:
    if method(order, payment) == Method.SBP:
        return SavedCard("", kind=Method.SBP, bank=payment.get("Issuer") or "")
    brand, last4 = payment.get("CardType") or "", payment.get("CardLastFour") or ""
    return SavedCard("", "", brand, last4, *remote.card_expiry(payment.get("CardExpDate")))


def refund(row: Json, payment_id: str) -> RefundResult:
    data = row.get("JsonData") or {}
    ours = (json.loads(data) if isinstance(data, str) else data).get("dozhim_key", "")
    state = _REFUND_STATES.get(row["Status"], RefundState.PENDING)
    code = str(row.get("ReasonCode") or "")
    return RefundResult(state, str(row["TransactionId"]), ours, payment_id, abs(_minor(row["Amount"])), code)


def chargeback_time(row: Json) -> datetime:
    return datetime.fromtimestamp(int(re.findall(r"\d+", row["Date"])[0]) / 1000, UTC)


def disputes(payment_id: str, rows: list[Json]) -> list[ReportedDispute]:
    """A claim stands until it is withdrawn; the gateway never says that one was lost for good.

    `rows` are oldest first. None names its claim, so sums tell the claims apart, and a fee goes with the last to move.
    """
    claims: dict[str, ReportedDispute] = {}
    moves: list[tuple[datetime, str]] = []
    for row in (row for row in rows if row["Type"] == "Chargeback"):
        amount, stands = abs(_minor(row["Amount"])), row["Operation"] == "Presentment"
        movable = [one for one in claims.values() if one.funds_withdrawn != stands]
        fitting = [one for one in movable if one.amount == amount]
        if stands:
            new = ReportedDispute(
                dispute_id=str(row["ChargeBackId"]),
                payment_id=payment_id,
                state=DisputeState.OPEN,
                amount=amount,
                currency=row["Currency"],
                opened_at=chargeback_time(row),
                funds_withdrawn=True,
            )
            claim = fitting[0] if fitting else new
        elif movable:
            claim = (fitting or movable)[0]
        else:
            continue
        state = DisputeState.OPEN if stands else DisputeState.WON
        claims[claim.dispute_id] = replace(claim, state=state, funds_withdrawn=stands)
        moves.append((chargeback_time(row), claim.dispute_id))
    for row in (row for row in rows if row["Type"] == "Fee" and moves):
        pk = next((pk for at, pk in reversed(moves) if at <= chargeback_time(row)), moves[0][1])
        fee = abs(_minor(row["Amount"])) * (1 if row["Operation"] == "Presentment" else -1)
        claims[pk] = replace(claims[pk], fee=claims[pk].fee + fee)
    return list(claims.values())
