"""Decorators that say what a failed call means, which depends on what the call was for."""

from collections.abc import Callable
from functools import wraps
from typing import NoReturn, ParamSpec, TypeVar

from payments.gateways.base import ForgedCallback, GatewayError, Outcome, Result
from payments.gateways.connection import Refused
from payments.gateways.records import ReceiptResult, ReceiptState, RefundResult, RefundState

P = ParamSpec("P")
R = TypeVar("R")

# What reading JSON of an unexpected shape raises.
_MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


def _answering(method: Callable[P, R], answer: Callable[[GatewayError], R]) -> Callable[P, R]:
    @wraps(method)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return method(*args, **kwargs)
        except GatewayError as error:
            trouble = error
        except _MISSHAPEN as error:
            # Only the type is kept: the message may quote a token.
            trouble = GatewayError(
                f"The gateway's data is unreadable ({type(error).__name__}).", "unreadable"
            )
        return answer(trouble)

    return guarded


def _result(outcome: Outcome, error: GatewayError) -> Result:
    return Result(outcome, error.reference, code=error.code, detail=str(error), outage=error.outage)


def _refund_result(state: RefundState, error: GatewayError) -> RefundResult:
    return RefundResult(state, code=error.code, detail=str(error))


def takes_money(method: Callable[P, Result]) -> Callable[P, Result]:
    """For a method of exactly one request: the refusal of a second would say nothing of the first."""
    return _answering(
        method,
        lambda error: _result(Outcome.NOT_SENT if isinstance(error, Refused) else Outcome.IN_DOUBT, error),
    )


def moves_no_money(method: Callable[P, Result]) -> Callable[P, Result]:
    """An order or a page whose id never reached us cannot be paid, so any failure is NOT_SENT."""
    return _answering(method, lambda error: _result(Outcome.NOT_SENT, error))


def asks_about_order(method: Callable[P, Result]) -> Callable[P, Result]:
    return _answering(method, lambda error: _result(Outcome.IN_DOUBT, error))


def returns_money(method: Callable[P, RefundResult]) -> Callable[P, RefundResult]:
    """Like `takes_money`, for a method of exactly one request."""
    return _answering(
        method,
        lambda error: _refund_result(
            RefundState.NOT_SENT if isinstance(error, Refused) else RefundState.IN_DOUBT, error
        ),
    )


def asks_about_refund(method: Callable[P, RefundResult]) -> Callable[P, RefundResult]:
    return _answering(method, lambda error: _refund_result(RefundState.IN_DOUBT, error))


def issues_receipt(method: Callable[P, ReceiptResult]) -> Callable[P, ReceiptResult]:
    """Like `takes_money`, for a method of exactly one request."""
    return _answering(
        method,
        lambda error: ReceiptResult(
            ReceiptState.NOT_SENT if isinstance(error, Refused) else ReceiptState.IN_DOUBT, detail=str(error)
        ),
    )


def asks_about_receipt(method: Callable[P, ReceiptResult]) -> Callable[P, ReceiptResult]:
    return _answering(method, lambda error: ReceiptResult(ReceiptState.IN_DOUBT, detail=str(error)))


def raises_gateway_error(method: Callable[P, R]) -> Callable[P, R]:
    def fail(error: GatewayError) -> NoReturn:
        raise error

    return _answering(method, fail)


def reads_callback(method: Callable[P, R]) -> Callable[P, R]:
    def fail(error: GatewayError) -> NoReturn:
        raise ForgedCallback("The body cannot be read.")

    return _answering(method, fail)
