"""A run moves the billing clock, sends people on errands and mends what faults have stopped. It does no billing."""

import random
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta
from math import ceil

from celery import current_app
from django.core.management import call_command
from django.db import Error as DatabaseError
from django.db import connection
from kombu.exceptions import OperationalError as RedisError

from api import keys
from billing.engine import agenda
from billing_project.local.processes import LOOPBACK, LaunchError
from core import nudges
from core.database_trouble import deadline
from core.nudges import Queue
from customers import locking
from notifications.webhooks import endpoints
from payments.models import Receipt
from payments.models.receipts import in_trouble
from payments.receipts import outcomes as receipts
from sandbox import travel
from sandbox.clock import set_to
from tests.chaos import report, verdict
from tests.chaos.errands import Errands
from tests.chaos.faults import Faults
from tests.chaos.health import Health
from tests.chaos.instants import Side, Work
from tests.chaos.population import FIRST_DAY, RENEWAL_DAYS, Population

# So many faults are armed at once, and that many times over between two moves of the clock.
WAVE, WAVES = 14, 3
# Longer than any first wait after a failure.
STEP = timedelta(minutes=6)
# The fifth promise: the operator knows within the hour.
STEPS_TO_ALARM = (timedelta(minutes=31), timedelta(minutes=29))
LAST_HOUR_OF_FAULTS, MOST_DAYS_OF_FAULTS = 19, 12
# Days after the last fault. The mail server is down from before some final warnings are due until after their
# suspensions were. By the end dunning is over, and every week with usage has been billed.
MAIL_GOES, MAIL_RETURNS, END = 1, 3, 11
STUCK_SECONDS, POLL_SECONDS = 600, 0.1


def run(rig, *, subscriptions, faults, seed):
    """Prints the result. Returns whether every requirement was met."""
    with nudges.silenced():
        this = Run(rig, subscriptions, faults, seed)
        try:
            this.go()
        finally:
            this.stop()
    found = verdict.breaches(rig.world, this.population.people, this.health)
    found["faults that found no moment to strike"] = [
        f"{fault.blow.name} as {fault.work.value}"
        for fault in (*this.faults.deck, *this.faults.armed, *this.faults.outages)
    ]
    report.show(this, found)
    return not any(found.values())


class Run:
    def __init__(self, rig, subscriptions, faults, seed):
        self.rig, self.world, self.count, self.began = rig, rig.world, faults, time.monotonic()
        self.population, self.health = Population(self.world.gateways), Health(rig, self.world.gateways)
        self.faults = Faults(rig, self.health, random.Random(seed), faults)
        print(f"{subscriptions} subscriptions, {faults} faults. Logs: {rig.folder}", flush=True)
        call_command("migrate", verbosity=0)
        set_to(self.world.now)
        endpoints.add(f"http://{LOOPBACK}:{self.world.endpoint.port}/events", requests_at_once=4)
        self.population.found(subscriptions)
        self.errands = Errands(rig, self.world, self.population, keys.issue("run")[1], rig.folder)
        self.users, self.courier = ThreadPoolExecutor(5), ThreadPoolExecutor(2)
        # Errands that are being run, and those that wait for the clock.
        self.running, self.waiting = [], []
        self.receipts_sent_again, self.shown_at = 0, 0.0

    def go(self):
        self.world.strike = self._at_instant
        for name in self.rig.programs:
            self.rig.start(name)
        self.delivering = self.courier.submit(self._deliver_callbacks)
        day = FIRST_DAY
        while True:
            self._idle_until(_at(day, 9, self.world))
            self._day_of_faults(day)
            days = (day - FIRST_DAY).days + 1
            if days >= MOST_DAYS_OF_FAULTS or (days >= RENEWAL_DAYS and not self.faults.left):
                break
            day += timedelta(days=1)
        self.world.strike = lambda instant: None
        self._idle_until(_at(day + timedelta(days=MAIL_GOES), 9, self.world))
        self.world.mail.stop()
        self._idle_until(_at(day + timedelta(days=MAIL_RETURNS), 13, self.world), stops_for_letters=False)
        self.world.start_mail_again()
        self._idle_until(_at(day + timedelta(days=END), 12, self.world))
        # A job that a fault interrupted shows as failing until its next run.
        self.health.wait(lambda answer: answer.status == 200, 120)
        self._settle()

    def stop(self):
        self.errands.is_over = True
        self.world.strike = lambda instant: None
        self.faults.menders.shutdown()
        self.rig.stop_programs()
        for pool in (self.users, self.courier):
            pool.shutdown(cancel_futures=True)

    def _at_instant(self, instant):
        if instant[:2] == (Work.BILLING, Side.BEFORE):
            # Usage for a period that has been read and is about to be billed.
            self.running.append(arriving := self.courier.submit(list, self.errands.report_usage()))
            with suppress(TimeoutError):
                arriving.exception(0.5)
        return self.faults.strike(instant)

    def _deliver_callbacks(self):
        while not self.errands.is_over:
            self.errands.deliver_callbacks()
            time.sleep(0.02)

    # Faults.

    def _day_of_faults(self, day):
        faults, days_left = self.faults, max(RENEWAL_DAYS - (day - FIRST_DAY).days, 1)
        keep = len(faults.deck) - ceil(len(faults.deck) / days_left)
        faults.draw(most_armed=2 * WAVE, keep=keep)
        faults.eagerness = 0.25
        self._move(_at(day, 10, self.world))
        self._settle()
        faults.eagerness = 1.0
        # What is drawn and has not struck can wait for tomorrow, unless this is the last day.
        while (
            len(faults.deck) if keep else faults.left
        ) > keep and self.world.now.hour < LAST_HOUR_OF_FAULTS:
            self._move(self.world.now + STEP, spares=WAVE * 2)
            led = set()
            for _ in range(WAVES):
                faults.draw(most_armed=WAVE + len(led.intersection(faults.armed)) // 2, keep=keep)
                self._wave(set(faults.armed) - led)
                led.update(faults.armed)
            for outage in list(faults.outages):
                self._outage(outage)
            self._settle()

    def _wave(self, faults):
        for fault in faults:
            self._send(self.errands.leading_to(fault.work))
        # One or two may be waiting for something that a fault has stopped.
        self._wait(lambda: len(self.running) <= 2)
        # The workers' part follows in a moment. A fault that has not struck by then stays armed.
        ends = time.monotonic() + 0.5
        self._wait(lambda: faults.isdisjoint(self.faults.armed) or time.monotonic() > ends)

    def _outage(self, fault):
        """If its alarm is on already, or its instant does not come, it waits for another turn."""
        blow = fault.blow
        if blow.takes_billing_time:
            self._settle()
        with self.faults.none_but():
            is_late = self.world.now.hour >= LAST_HOUR_OF_FAULTS
            if is_late or self.health.wait(lambda one: not one.names_any(blow.alarms), 2).names_any(
                blow.alarms
            ):
                return
            with self.faults.none_but(fault):
                self._send(self.errands.leading_to(fault.work))
                self._wait(lambda: fault.targets is not None or self._is_quiet())
            if fault.targets is None:
                return
            for work in (Work.CHARGE, Work.USAGE, Work.PAGE, Work.CHARGE):
                self._send(self.errands.leading_to(work))
            if blow.draws_a_crowd:
                self.errands.crowd()
            if blow.takes_billing_time:
                self._watch_for_an_hour(blow)
            else:
                time.sleep(blow.seconds)
                # PostgreSQL can end this fault by itself: as it recovers from a crash, it removes old files of its log.
                self.health.watch(blow, self.rig.disk.fill if blow.needs_disk else lambda: None)
            self.faults.mend(fault, fault.targets)

    def _watch_for_an_hour(self, blow):
        self._settle()
        for step in STEPS_TO_ALARM:
            self._move(self.world.now + step)
            self._settle()
            if (answer := self.health.ask()).names_any(blow.alarms):
                break
        self.health.outages.append((blow, answer))

    # The clock.

    def _idle_until(self, end, *, stops_for_letters=True):
        """Failed letters are tried again wherever the clock stops, but it need not stop for each retry."""
        while True:
            self._settle()
            if self.world.now >= end:
                return
            with self.faults.none_but():
                connection.close_if_unusable_or_obsolete()
                due = agenda.read()
            moments = due if stops_for_letters else due._replace(letters=None)
            due_at = min(filter(None, moments), default=end)
            if self.waiting and self.world.now.hour >= 10:
                due_at = self.world.now
            self._move(min(max(due_at, self.world.now + 3 * STEP), end))

    def _move(self, to, *, spares=0):
        """Call it only when all is quiet, so that no call seems to have been on its way for an hour."""
        with self.faults.none_but():
            connection.close_if_unusable_or_obsolete()
            self.world.now = to.astimezone(self.world.now.tzinfo)
            set_to(to)
            self.population.stock_up(spares)
            self._send_lost_receipts_again()
            due = agenda.read()
        # Beat would have fired by now. Everything that a fault loses is left to the real one.
        for queue in Queue:
            if due.has_work_for(queue) or (queue == Queue.MESSAGES and agenda.is_due(due.webhooks)):
                with suppress(RedisError):
                    current_app.send_task("dunning.work", args=[queue.value], queue=queue.value)
        while self.waiting:
            self._send(self.waiting.pop())

    def _send_lost_receipts_again(self):
        """As the manual tells staff to: look in the till's cabinet, and press the button if it is not there. T-Bank's
        can be neither asked nor told that a request is a repeat."""
        for receipt in Receipt.objects.filter(in_trouble(self.world.now), kind="offset", external_id=""):
            with (gateway := self.world.gateways[receipt.gateway]).lock:
                issued = {
                    verdict.owner(one.body) for one in gateway.receipts.values() if one.kind == "offset"
                }
            if receipt.email not in issued and receipt.state != Receipt.State.QUEUED:
                with (
                    suppress(receipts.BeingAsked),
                    locking.locked(receipt.customer_id, now=self.world.now) as account,
                ):
                    receipts.send_again(
                        account, account.get(Receipt, receipt.id), "It is not in the cabinet."
                    )
                    self.receipts_sent_again += 1

    # Waiting.

    def _send(self, errand):
        self.running.append(self.users.submit(lambda: errand if next(errand, "done") is None else None))

    def _settle(self):
        self._wait(self._is_quiet)

    def _wait(self, condition):
        last, progressed = None, time.monotonic()
        while True:
            for done in [one for one in self.running if one.done()]:
                self.running.remove(done)
                if errand := done.result():
                    self.waiting.append(errand)
            if self.delivering.done():
                self.delivering.result()
            self.faults.are_active()
            self._show_progress()
            if condition():
                return
            if (state := (len(self.world.letters), len(self.world.events))) != last:
                last, progressed = state, time.monotonic()
            elif time.monotonic() - progressed > STUCK_SECONDS:
                raise LaunchError(
                    f"At {self.world.now}, work was due and none was done for {STUCK_SECONDS} seconds."
                )
            time.sleep(POLL_SECONDS)

    def _is_quiet(self):
        """Nothing is due, leased, on its way or waiting to be mended."""

        def is_quiet_outside():
            return not (
                self.running or self.world.callbacks or self.world.under_way or self.faults.are_active()
            )

        if not is_quiet_outside():
            return False
        try:
            # A fault may freeze PostgreSQL this very moment, and it is this thread that thaws it.
            with deadline(3):
                due_at, leased = travel.survey()
                is_busy = leased or (due_at and due_at <= self.world.now) or self._is_calling_a_gateway()
        except DatabaseError:
            connection.close()
            return False
        return not is_busy and is_quiet_outside()

    def _is_calling_a_gateway(self):
        """On a busy machine a call can outlast its short lease. It holds a slot for as long as it lasts."""
        slots = [zlib.crc32(f"gateway {name}".encode()) >> 1 for name in self.world.gateways]
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT FROM pg_locks WHERE locktype = 'advisory' AND classid::int8 = ANY (%s)", [slots]
            )
            return bool(cursor.rowcount)

    def _show_progress(self):
        if (seconds := time.monotonic() - self.began) > self.shown_at + 15:
            self.shown_at, world = seconds, self.world
            done = f"{len(world.letters)} letters, {len(world.events)} webhooks"
            struck = f"{len(self.faults.struck)} of {self.count} faults"
            print(f"{seconds:5.0f} s  {world.now:%d %b %H:%M}  {struck}, {done}", flush=True)


def _at(day, hour, world):
    return datetime(day.year, day.month, day.day, hour, tzinfo=world.now.tzinfo)
