"""Short-lived counts in Redis, for rate limits."""

import threading
from functools import cache, cached_property
from time import monotonic

import redis
from django.conf import settings
from redis.backoff import NoBackoff
from redis.retry import Retry

from core import aftermath

REDIS_SECONDS = 0.25
SECONDS_BETWEEN_TRIES = 2
_COUNT = "local total = redis.call('INCRBY', KEYS[1], ARGV[1]); redis.call('EXPIRE', KEYS[1], ARGV[2]); return total"


def add(key: str, count: int, *, seconds: int) -> int:
    """Returns the new total, which is forgotten after so many seconds."""
    return _counter(settings.CELERY_BROKER_URL).add(f"dozhim:{key}", count, seconds)


class _Counter:
    """Customers must be able to pay without Redis, and without waiting for it. After a failure nothing is counted
    until a try in the background succeeds, and a try that fails is reported."""

    def __init__(self, url: str) -> None:
        # Celery and redis-py spell a Unix socket differently.
        self._url = url.replace("redis+socket://", "unix://")
        self._is_away = False
        self._trying = threading.Lock()
        self._next_try = 0.0

    def add(self, key: str, count: int, seconds: int) -> int:
        if not self._is_away:
            try:
                return self._count(key, count, seconds)
            except Exception:
                self._is_away = True
        elif monotonic() >= self._next_try and self._trying.acquire(blocking=False):
            aftermath.in_background(aftermath.REDIS, lambda: self._try_again(key, count, seconds))
        return 0

    def _try_again(self, key: str, count: int, seconds: int) -> None:
        try:
            self._count(key, count, seconds)
            self._is_away = False
        finally:
            self._next_try = monotonic() + SECONDS_BETWEEN_TRIES
            self._trying.release()

    def _count(self, key: str, count: int, seconds: int) -> int:
        return int(self._redis.eval(_COUNT, 1, key, count, seconds))

    @cached_property
    def _redis(self) -> redis.Redis:
        return redis.Redis.from_url(
            self._url,
            socket_timeout=REDIS_SECONDS,
            socket_connect_timeout=REDIS_SECONDS,
            retry=Retry(NoBackoff(), 0),
        )


_counter = cache(_Counter)
