"""What the adapters of real gateways have in common: options, and the checks that every answer must pass."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import timedelta
from typing import Any, ClassVar

from core.money import CURRENCIES
from payments.gateways import trouble
from payments.gateways.base import (
    PAGE_LIFETIME,
    STAYS_OPEN,
    Decline,
    Gateway,
    GatewayError,
    Limits,
    Order,
    Outcome,
    RefundOrder,
    Result,
    SavedCard,
    Trace,
)
from payments.gateways.connection import HIDDEN, Connection, Json
from payments.gateways.options import construct, parameters
from payments.gateways.receipts import read_settings
from payments.gateways.records import RefundResult, RefundState, TakenPayment

# What is held, and released, where a card cannot be saved for nothing.
CARD_CHECK_AMOUNT = 100
# How far a gateway's clock may be from ours.
CLOCK_SKEW = timedelta(minutes=5)
# By then a request has finished or died at the gateway: the slowest gives up after five minutes.
SETTLING_TIME = timedelta(minutes=15)


class RemoteGateway(Gateway):
    lists_refunds = True
    default_minimums: ClassVar[Mapping[str, int]] = {"RUB": 100}
    # Matches a secret in a callback's body; the first group is what comes before it and is kept.
    callback_secret: ClassVar[re.Pattern[str]]

    def __init__(
        self,
        *,
        live: bool = True,
        limits: Mapping[str, Any] | None = None,
        minimums: Mapping[str, int] | None = None,
        **connection: Any,
    ) -> None:
        if not isinstance(live, bool):
            raise ValueError("The option `live` must be true or false, without quotes.")
        self.live = live
        self.limits = construct(Limits, {**asdict(self.limits), **(limits or {})})
        self._minimums = {
            name.upper(): int(least) for name, least in (minimums or self.default_minimums).items()
        }
        if unknown := self._minimums.keys() - set(CURRENCIES):
            raise ValueError(f"Unsupported currency in `minimums`: {', '.join(sorted(unknown))}.")
        self._connection = Connection(**connection)

    @classmethod
    def inherited_options(cls) -> set[str]:
        """What an adapter's `**options` may hold. It gives the connection its required arguments itself."""
        inherited = {
            name for base in cls.__mro__[1:] if issubclass(base, RemoteGateway) for name in parameters(base)
        }
        return inherited | {name for name, required in parameters(Connection).items() if not required}

    def takes(self, currency: str) -> bool:
        return currency in self._minimums

    def minimum(self, currency: str) -> int:
        return self._minimums.get(currency, super().minimum(currency))

    def redact_callback(self, body: bytes) -> str:
        return self.callback_secret.sub(rf"\1{HIDDEN}", super().redact_callback(body))

    @trouble.asks_about_refund
    def resolve_refund(self, refund: RefundOrder, trace: Trace) -> RefundResult:
        listed = self.list_refunds(refund.payment, trace.now)
        return self._pick_refund(refund, trace, listed, may_replay=self._remembers_key(trace))

    def _require_mode(self, *, live: bool) -> None:
        if live != self.live:
            found, expected = ("live", "test") if live else ("test", "live")
            raise GatewayError(
                f"The gateway is in {found} mode, but is set up here as {expected}.", "wrong_mode"
            )

    def _require_ours(self, order: Order, key: object) -> None:
        """A reference may come from a callback, so it must not make one order's money pay another."""
        if key != order.key:
            raise GatewayError("The gateway's record belongs to another order.", "wrong_order")

    def _remembers_key(self, trace: Trace) -> bool:
        return self.replay_window is not None and trace.now - trace.first_sent_at < self.replay_window

    def _pick_refund(
        self, refund: RefundOrder, trace: Trace, listed: Iterable[RefundResult], *, may_replay: bool
    ) -> RefundResult:
        """What the gateway's list of a payment's refunds says about ours."""
        lookalike = False
        for found in listed:
            if found.key == refund.key or found.refund_id == trace.reference:
                return found
            is_unclaimed = not found.key and found.refund_id not in refund.payment.refunds
            lookalike |= is_unclaimed and found.amount == refund.amount
        if trace.reference:
            return RefundResult(
                RefundState.IN_DOUBT, detail="The gateway accepted the refund but does not list it."
            )
        if may_replay:
            return RefundResult(RefundState.NOT_FOUND)
        if lookalike:
            return RefundResult(
                RefundState.IN_DOUBT, detail="A refund of this amount exists, without our key."
            )
        if self._remembers_key(trace) or not has_settled(trace):
            return RefundResult(RefundState.IN_DOUBT, detail="The refund may still be on its way.")
        return RefundResult(RefundState.NOT_SENT, detail="The gateway never received the refund.")


class RussianGateway(RemoteGateway):
    offers_wallets = True

    def __init__(
        self, *, sbp: bool = False, receipts: Mapping[str, Any] | bool | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        if not isinstance(sbp, bool):
            raise ValueError("The option `sbp` must be true or false, without quotes.")
        self.offers_sbp = sbp
        self._receipts = read_settings(receipts)
        self.leaves_receipts_unsaid = receipts is None


def key_in_metadata(record: Json) -> str:
    return str((record.get("metadata") or {}).get("dozhim_key", ""))


def has_settled(trace: Trace) -> bool:
    return trace.now - trace.last_sent_at >= SETTLING_TIME


def has_lapsed(page: Trace) -> bool:
    """Whether its address is dead, and a payment begun at its last moment would show by now."""
    return page.now - page.first_sent_at >= PAGE_LIFETIME + SETTLING_TIME


def money_taken(reference: str, taken: TakenPayment) -> Result:
    return Result(
        Outcome.SUCCEEDED,
        reference,
        payment_id=taken.payment_id,
        amount=taken.amount,
        currency=taken.currency,
        fee=taken.fee,
        paid_at=taken.paid_at,
    )


def card_saved(reference: str, card: SavedCard | None) -> Result:
    """The end of a page that only saves a card."""
    if card:
        return Result(Outcome.SUCCEEDED, reference, card=card)
    detail = "The card was accepted, but the gateway gave no token. Is saving cards switched on there?"
    return Result(Outcome.DECLINED, reference, decline=Decline.UNEXPLAINED, code="no_token", detail=detail)


def page_never_shown(*, close: bool) -> Result:
    """With no reference we never had the page's address either, so nobody can pay on it."""
    return Result(Outcome.EXPIRED if close else Outcome.OPEN)


def page_in_progress(reference: str, status: str, *, close: bool) -> Result:
    """The payer's bank has not answered yet, which is too late to shut the page."""
    return Result(Outcome.IN_DOUBT if close else Outcome.OPEN, reference, code=status)


def page_not_shut(reference: str) -> Result:
    """It can still be paid. OPEN would let the saved card be charged as well."""
    detail = "The gateway did not shut the payment page."
    return Result(Outcome.IN_DOUBT, reference, code="not_shut", detail=detail)


def page_stays_open(reference: str) -> Result:
    return Result(Outcome.OPEN, reference, code=STAYS_OPEN)


def card_expiry(text: str | None) -> tuple[int | None, int | None]:
    """The year and month of "1129" or "11/29"."""
    found = re.fullmatch(r"(\d\d)/?(\d\d)", text or "")
    return (2000 + int(found[2]), int(found[1])) if found else (None, None)
