"""Which fault strikes when. They are spread over the work, not over time, so a slow machine gets as many."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from tests.chaos.rig import BEATS, MAIL, POSTGRESQL, REDIS, Rig
from tests.support.outside import Instant

CALLER = "the worker that is calling"
# Faults fall due within this share of the work, which leaves room for those that must wait their turn.
SPREAD = 0.8
LONGEST_DOWN_SECONDS = 2


@dataclass(frozen=True)
class Kind:
    name: str
    instant: Instant
    target: str
    do: Callable[[Rig, str], None]
    needs_restart: bool = True


KINDS = (
    Kind("worker killed after the gateway acted", Instant.AFTER_MONEY_MOVES, CALLER, Rig.kill),
    Kind("worker killed before the gateway acted", Instant.BEFORE_MONEY_MOVES, CALLER, Rig.kill),
    Kind("PostgreSQL crashed during a charge", Instant.AFTER_MONEY_MOVES, POSTGRESQL, Rig.crash_postgresql),
    Kind("Redis emptied", Instant.AFTER_MONEY_MOVES, REDIS, Rig.empty_redis, needs_restart=False),
    Kind("one of the two beats killed", Instant.AFTER_MONEY_MOVES, BEATS[0], Rig.kill),
    Kind("worker killed after a letter was accepted", Instant.AFTER_LETTER_IS_KEPT, CALLER, Rig.kill),
    Kind(
        "PostgreSQL restarted during a letter", Instant.AFTER_LETTER_IS_KEPT, POSTGRESQL, Rig.stop_postgresql
    ),
    Kind("Redis killed", Instant.AFTER_LETTER_IS_KEPT, REDIS, Rig.kill),
    Kind("mail server stopped during a letter", Instant.BEFORE_LETTER_IS_KEPT, MAIL, Rig.clear_away),
)


class Faults:
    """`strike` is called on the gateways' and the mail server's threads, and `mend` on the main one."""

    def __init__(self, rig, chance, count, *, charges, letters):
        self.rig, self.chance = rig, chance
        self.lock = threading.Lock()
        self.seen, self.struck = Counter(), Counter()
        # What is down, and the monotonic time at which to start it again.
        self.down = {}
        self.waiting = []
        for number in range(count):
            kind = KINDS[number % len(KINDS)]
            by_money = kind.instant in (Instant.BEFORE_MONEY_MOVES, Instant.AFTER_MONEY_MOVES)
            share = SPREAD * (number + chance.random()) / count
            self.waiting.append((share * (charges if by_money else letters), kind))

    def strike(self, instant, worker):
        with self.lock:
            self.seen[instant] += 1
            for due, kind in self.waiting:
                target = worker if kind.target == CALLER else kind.target
                if kind.instant is instant and due <= self.seen[instant] and target not in self.down:
                    self.waiting.remove((due, kind))
                    kind.do(self.rig, target)
                    self.struck[kind.name] += 1
                    if kind.needs_restart:
                        self.down[target] = time.monotonic() + self.chance.uniform(0, LONGEST_DOWN_SECONDS)
                    return True
        return False

    def mend(self):
        """Start again what faults have stopped, and name it. What dies of its own accord fails the run."""
        with self.lock:
            due = [name for name, moment in self.down.items() if moment <= time.monotonic()]
            for name, child in self.rig.children.items():
                if name not in self.down and not child.running:
                    raise child.failure(f"{child.describe_exit()}, though no fault was aimed at it")
        for name in due:
            self.rig.start(name)
            with self.lock:
                del self.down[name]
        return due

    def is_down(self, name):
        with self.lock:
            return name in self.down
