"""Time and the gateway. Both are set through the environment, so that workers inherit them."""

import os
import time
from datetime import date, datetime
from typing import NoReturn
from zoneinfo import ZoneInfo

from payments.gateways.base import Decline, Gateway, Limits, Order, Outcome, Result, SavedCard

GATEWAY = "benchmark"


def set_clock(day: date, hour: int = 12) -> datetime:
    now = datetime(day.year, day.month, day.day, hour, tzinfo=ZoneInfo("Europe/Moscow"))
    os.environ["BENCHMARK_NOW"] = now.isoformat()
    return now


def read_clock() -> datetime:
    return datetime.fromisoformat(os.environ["BENCHMARK_NOW"])


def token(*, empty_from: date = date.max, until: date = date.max) -> str:
    """For a card that has no money on these days, and pays on all others."""
    return f"{empty_from}/{until}"


class TimedGateway(Gateway):
    def __init__(self) -> None:
        self.seconds = float(os.environ.get("BENCHMARK_CALL_SECONDS", 0))
        calls = int(os.environ.get("BENCHMARK_CALLS", Limits.concurrent_calls))
        self.limits = Limits(concurrent_calls=calls, typical_call_seconds=self.seconds)

    def charge(self, order: Order, card: SavedCard, reference: str) -> Result:
        if self.seconds:
            time.sleep(self.seconds)
        empty_from, until = card.token.split("/")
        if empty_from <= os.environ["BENCHMARK_NOW"] < until:
            return Result(Outcome.DECLINED, reference=order.key, decline=Decline.INSUFFICIENT_FUNDS)
        return Result(Outcome.SUCCEEDED, reference=order.key, payment_id=order.key, amount=order.amount)

    def _not_measured(self, *arguments: object, **options: object) -> NoReturn:
        raise NotImplementedError("The benchmarks only charge saved cards, and always get an answer.")

    resolve_charge = open_page = resolve_page = read_callback = _not_measured
