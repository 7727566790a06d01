"""Time and the gateway. Workers share the clock through a file, and inherit the gateway's set-up."""

import os
import socket
import time
from datetime import date, datetime
from functools import cache, cached_property
from typing import NoReturn
from urllib.parse import parse_qsl
from zoneinfo import ZoneInfo

from benchmarks import outside
from payments.gateways.base import (
    Callback,
    Decline,
    ForgedCallback,
    Gateway,
    Hint,
    Limits,
    Order,
    Outcome,
    Result,
    SavedCard,
)

GATEWAY = "benchmark"


def set_clock(day: date, hour: int = 12) -> datetime:
    now = datetime(day.year, day.month, day.day, hour, tzinfo=ZoneInfo("Europe/Moscow"))
    os.pwrite(_clock_file(), now.isoformat().encode(), 0)
    return now


def read_clock() -> datetime:
    return datetime.fromisoformat(os.pread(_clock_file(), 100, 0).decode())


@cache
def _clock_file() -> int:
    return os.open(os.environ["BENCHMARK_CLOCK"], os.O_RDWR | os.O_CREAT)


def token(*, empty_from: date = date.max, until: date = date.max) -> str:
    """For a card that has no money on these days, and pays on all others."""
    return f"{empty_from}/{until}"


class TimedGateway(Gateway):
    """It answers from memory. Given a web server's port, it has `outside` post a callback there for each charge."""

    def __init__(self) -> None:
        self.seconds = float(os.environ.get("BENCHMARK_CALL_SECONDS", 0))
        self.web_port = os.environ.get("BENCHMARK_WEB_PORT")
        calls = int(os.environ.get("BENCHMARK_CALLS", Limits.concurrent_calls))
        self.limits = Limits(concurrent_calls=calls, typical_call_seconds=self.seconds)

    def charge(self, order: Order, card: SavedCard, reference: str) -> Result:
        if self.seconds:
            time.sleep(self.seconds)
        if self.web_port:
            self._caller.sendall(f"{self.web_port} {order.key}\n".encode())
        empty_from, until = card.token.split("/")
        if empty_from <= str(read_clock().date()) < until:
            return Result(Outcome.DECLINED, reference=order.key, decline=Decline.INSUFFICIENT_FUNDS)
        return Result(Outcome.SUCCEEDED, reference=order.key, payment_id=order.key, amount=order.amount)

    def read_callback(self, callback: Callback) -> Hint:
        if callback.headers.get("signature") != outside.sign(callback.body):
            raise ForgedCallback("The signature is wrong.")
        fields = dict(parse_qsl(callback.body.decode()))
        return Hint(fields["InvoiceId"], fields["TransactionId"], payment_id=fields["TransactionId"])

    @cached_property
    def _caller(self) -> socket.socket:
        return socket.create_connection((outside.LOOPBACK, int(os.environ["BENCHMARK_CHARGES_PORT"])))

    def _not_measured(self, *arguments: object, **options: object) -> NoReturn:
        raise NotImplementedError("The benchmarks only charge saved cards, and always get an answer.")

    resolve_charge = open_page = resolve_page = _not_measured
