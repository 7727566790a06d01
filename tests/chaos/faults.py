"""Which fault strikes when. A fault is armed, and waits for its instant; so a slow machine gets as many."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from billing_project.local.processes import LaunchError
from tests.chaos.blows import BLOWS, CALLER, SERVICE, Blow
from tests.chaos.instants import Side, Work
from tests.chaos.rig import POSTGRESQL, REDIS


@dataclass(eq=False)
class Fault:
    blow: Blow
    work: Work
    side: Side
    # Once it has struck.
    targets: tuple[str, ...] | None = None


def deal(count, chance, *, has_disk):
    """Each blow at least once if there are enough, and its share of the rest, aimed evenly at all the instants."""
    blows = [blow for blow in BLOWS if has_disk or not blow.needs_disk]
    dealt, used, faults = Counter(), Counter(), []
    for _ in range(count):
        dealt[min(blows, key=lambda blow: dealt[blow] / blow.in_a_thousand)] += 1
    # Those with the least choice go first.
    for blow in sorted(dealt.elements(), key=lambda blow: (len(blow.works), chance.random())):
        work = min(blow.works, key=lambda work: (used[work], used[blow, work], chance.random()))
        side = min(Side, key=lambda side: (used[blow, work, side], used[work, side], chance.random()))
        used.update([work, (blow, work), (work, side), (blow, work, side)])
        faults.append(Fault(blow, work, side))
    chance.shuffle(faults)
    return faults


class Faults:
    """`strike` is called on the threads of the gateways and the other servers."""

    def __init__(self, rig, health, chance, count):
        self.rig, self.health, self.chance = rig, health, chance
        self.deck = deal(count, chance, has_disk=not rig.disk.refusal)
        # Drawn from the deck: those that may overlap, and those that wait to strike alone.
        self.armed, self.outages, self.struck = [], [], []
        # In a rush of work, most instants are let pass, or only its beginning would be hit.
        self.eagerness = 1.0
        self.lock, self.only, self.down, self.mending = threading.Lock(), None, set(), []
        self.menders = ThreadPoolExecutor(16)

    @property
    def left(self):
        return len(self.deck) + len(self.armed) + len(self.outages)

    def draw(self, *, most_armed, keep):
        """Leaves `keep` in the deck."""
        with self.lock:
            while len(self.armed) < most_armed and len(self.deck) > keep:
                fault = self.deck.pop()
                (self.outages if fault.blow.is_alone else self.armed).append(fault)

    @contextmanager
    def none_but(self, *faults):
        """Once all is mended, only these may strike."""
        with self.lock:
            before, self.only = self.only, []
        while before is None and self.are_active():
            time.sleep(0.02)
        self.only = list(faults)
        try:
            yield
        finally:
            with self.lock:
                self.only = before

    def strike(self, instant):
        with self.lock:
            waiting = self.armed if self.only is None else self.only
            aimed = [fault for fault in waiting if (fault.work, fault.side) == instant[:2]]
            if not aimed or self.chance.random() > self.eagerness:
                return None
            # A caller that has died or given up is no longer work in flight.
            if (caller := self.rig.caller_at(instant.link)) is None or caller in self.down:
                return None
            for fault in aimed:
                stands_for = {CALLER: caller, SERVICE: instant.service}
                targets = tuple(stands_for.get(target, target) for target in fault.blow.targets)
                if self.down.isdisjoint((*targets, *fault.blow.needs)):
                    self._land(fault, targets, waiting)
                    return fault.blow.loss
        return None

    def _land(self, fault, targets, waiting):
        self.down.update(targets)
        try:
            for target in targets:
                fault.blow.strike(self.rig, target)
        except Exception as error:
            self.mending.append(self.menders.submit(_raise, error))
        if fault.blow.is_alone:
            self.outages.remove(fault)
        else:
            self.mending.append(self.menders.submit(self._mend_soon, fault, targets))
        waiting.remove(fault)
        self.struck.append(fault)
        fault.targets = targets

    def _mend_soon(self, fault, targets):
        time.sleep(fault.blow.seconds)
        if fault.blow.alarms:
            self.health.watch(fault.blow)
        self.mend(fault, targets)

    def mend(self, fault, targets):
        for target in targets:
            fault.blow.mend(self.rig, target)
        with self.lock:
            self.down.difference_update(targets)

    def are_active(self):
        """Whether any is yet to be mended. What has died of its own accord fails the run."""
        with self.lock:
            for done in [one for one in self.mending if one.done()]:
                self.mending.remove(done)
                done.result()
            for name in (POSTGRESQL, REDIS, *self.rig.programs):
                if name not in self.down and not self.rig.is_running(name):
                    raise LaunchError(f"{name} has stopped, though no fault was aimed at it.")
            return bool(self.mending)


def _raise(error):
    raise error
