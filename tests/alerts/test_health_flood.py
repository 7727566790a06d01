import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from api import health
from core.single_flight import Shared


class Slow:
    """Numbers its evaluations, and holds each until `release` is set."""

    def __init__(self):
        self.numbers, self.begun, self.release = count(1), threading.Event(), threading.Event()

    def __call__(self):
        self.begun.set()
        assert self.release.wait(60)
        return next(self.numbers)


class CountingLock:
    def __init__(self):
        self.lock, self.arrivals = threading.Lock(), threading.Semaphore(0)
        self.release, self.locked = self.lock.release, self.lock.locked

    def acquire(self, timeout):
        self.arrivals.release()
        return self.lock.acquire(timeout=timeout)


def test_those_who_ask_during_an_evaluation_share_the_next_one():
    slow = Slow()
    shared = Shared(slow, patience=60)
    turn = shared._turn = CountingLock()
    with ThreadPoolExecutor(21) as pool:
        first = pool.submit(shared.fresh)
        slow.begun.wait(60)
        later = [pool.submit(shared.fresh) for _ in range(20)]
        assert all(turn.arrivals.acquire(timeout=60) for _ in range(21))
        slow.release.set()
    assert (first.result(), {one.result() for one in later}) == (1, {2})


def test_while_one_thread_evaluates_others_get_the_last_answer_unless_it_is_too_old():
    slow = Slow()
    shared = Shared(slow, patience=0)
    slow.release.set()
    shared.fresh()
    slow.begun.clear()
    slow.release.clear()
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(shared.recent, reuse=0, while_busy=600)
        slow.begun.wait(60)
        assert shared.recent(reuse=0, while_busy=600) == 1
        with pytest.raises(TimeoutError):
            shared.recent(reuse=0, while_busy=0)
        slow.release.set()
    assert second.result() == 2


def test_in_live_mode_a_repeated_request_costs_no_query(story, client, settings, monkeypatch):
    settings.SANDBOX = False
    monkeypatch.setattr(health, "REUSE_SECONDS", 600)
    monkeypatch.setattr(health._checks, "_last", None)
    assert client.get("/health").status_code == 200
    with CaptureQueriesContext(connection) as queries:
        assert client.get("/health").status_code == 200
    assert len(queries) == 0
