"""What a gateway's own books say about payments, refunds and disputes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum


@dataclass(frozen=True)
class TakenPayment:
    """Money that the gateway took, whether or not it was refunded since."""

    payment_id: str = field(repr=False)
    key: str  # our order's key; empty or foreign if the payment was not made through us
    amount: int | None  # None where a refund has hidden the original amount
    currency: str
    paid_at: datetime | None = None
    fee: int = 0
    receipt_failed: bool = False  # the gateway could not register the fiscal receipt
    by_sbp: bool = False


@dataclass(frozen=True)
class BookedPayment:
    """A payment as our books have it. Some gateways tell only what is left, or search only by date."""

    payment_id: str = field(repr=False)
    amount: int
    currency: str
    paid_at: datetime
    # The amounts of its succeeded refunds, by the gateway's `refund_id`.
    refunds: Mapping[str, int] = field(default_factory=dict, repr=False)


class RefundState(StrEnum):
    SUCCEEDED = "succeeded"
    # Accepted, and not finished yet.
    PENDING = "pending"
    # Accepted and then undone. At Stripe this can follow SUCCEEDED by 30 days.
    FAILED = "failed"
    # Refused or never received. No money moved, and none will.
    NOT_SENT = "not_sent"
    IN_DOUBT = "in_doubt"
    # The gateway shows no trace of it, and sending the same refund again right now is safe.
    NOT_FOUND = "not_found"


@dataclass(frozen=True)
class RefundResult:
    state: RefundState
    refund_id: str = ""  # unique at the gateway; the `reference` to ask about next time
    key: str = ""  # ours; empty for a refund made in the gateway's cabinet
    payment_id: str = field(default="", repr=False)
    amount: int | None = None
    code: str = ""
    detail: str = ""


class DisputeState(StrEnum):
    OPEN = "open"
    WON = "won"
    LOST = "lost"
    # An inquiry that ended without becoming a chargeback.
    CLOSED = "closed"


@dataclass(frozen=True)
class ReportedDispute:
    dispute_id: str
    payment_id: str
    state: DisputeState
    amount: int  # may differ from the payment's
    currency: str
    opened_at: datetime
    respond_by: datetime | None = None
    reason: str = ""
    funds_withdrawn: bool = False  # whether the gateway has the disputed money right now
    fee: int = 0


class ReceiptState(StrEnum):
    ISSUED = "issued"
    # Accepted, and to be asked about again.
    PENDING = "pending"
    # The gateway cannot be asked about it. Only a callback will tell.
    AWAITED = "awaited"
    # The till took it, and could not register it.
    FAILED = "failed"
    # Refused or never received. It was not issued, and will not be.
    NOT_SENT = "not_sent"
    IN_DOUBT = "in_doubt"
    # The gateway shows no trace of it, and sending the same request again right now is safe.
    NOT_FOUND = "not_found"


@dataclass(frozen=True)
class ReceiptResult:
    state: ReceiptState
    receipt_id: str = ""  # unique at the gateway; the `reference` to ask about next time
    url: str = field(default="", repr=False)  # of a copy that the customer can read
    fiscal_data: str = ""  # the numbers by which the tax service finds it
    detail: str = ""


@dataclass(frozen=True)
class ReceiptNotice:
    """What a signed callback says of a fiscal receipt. It names the order, but not which of its receipts this is."""

    result: ReceiptResult
    amount: int  # zero if it does not say
    is_refund: bool = False
    is_offset: bool | None = None
