"""What a fault does, and how it is mended. Mending only starts again what was stopped: it repairs no data."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import psycopg

from tests.chaos.instants import CALLS, Loss, Work
from tests.chaos.outside import ENDPOINT, MAIL
from tests.chaos.rig import BEATS, LEASE_SECONDS, POSTGRESQL, REDIS, WORKERS, Rig

# Stand for the process that is waiting at the instant, and for whatever it is calling.
CALLER, SERVICE = "caller", "service"
Act = Callable[[Rig, str], object]


@dataclass(frozen=True)
class Blow:
    name: str
    in_a_thousand: int
    targets: tuple[str, ...] = ()
    # Each is called for every target.
    strike: Act = lambda rig, target: None
    mend: Act = lambda rig, target: None
    loss: Loss | None = None
    works: tuple[Work, ...] = tuple(Work)
    seconds: float = 0.0
    # It stops work, and lasts until /health names one of these checks.
    alarms: tuple[str, ...] = ()
    # No other fault may overlap it, since that one might be what raised the alarm.
    is_alone: bool = False
    # Its checks wait half an hour of the billing clock.
    takes_billing_time: bool = False
    # What else must be up for it to strike.
    needs: tuple[str, ...] = ()
    needs_disk: bool = False
    # /health must answer though more requests than there are threads came before it.
    draws_a_crowd: bool = False


def _cut_from_database(rig, name):
    rig.sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = %s", name)


def _take_postgresql_down(number):
    def strike(rig, name):
        rig.signal_postgresql(number)
        rig.servers[name].process.wait(120)

    return strike


def _fill_under_log(rig, name):
    """With no room for the next file of its log, PostgreSQL stops and cannot start."""
    rig.disk.fill()
    with suppress(psycopg.OperationalError):
        rig.sql("SELECT pg_switch_wal()")


def _make_room(rig, name):
    rig.disk.make_room()
    while True:
        if not rig.is_running(name):
            rig.start(name)
        with suppress(psycopg.OperationalError):
            return rig.sql("CHECKPOINT")
        time.sleep(0.1)


def _hanging(name, in_a_thousand, service, works, *alarms):
    return Blow(
        name,
        in_a_thousand,
        (service,),
        lambda rig, service: rig.world.hung.add(service),
        lambda rig, service: rig.world.hung.remove(service),
        loss=Loss.HANG,
        works=works,
        alarms=alarms,
        is_alone=True,
        takes_billing_time=True,
    )


def _outage(name, in_a_thousand, targets, strike, mend, *alarms, **more):
    return Blow(name, in_a_thousand, targets, strike, mend, alarms=alarms, is_alone=True, **more)


_CRASH, _SHUT_DOWN = _take_postgresql_down(signal.SIGQUIT), _take_postgresql_down(signal.SIGINT)
_FULL = {"seconds": 1.5, "needs_disk": True}

BLOWS = (
    Blow("the process is killed", 420, (CALLER,), Rig.kill, Rig.start, loss=Loss.CUT),
    Blow("the request or its reply is lost", 170, loss=Loss.CUT, works=CALLS),
    Blow(
        "the process loses its database connections", 140, (CALLER,), _cut_from_database, needs=(POSTGRESQL,)
    ),
    Blow("the call hangs until it times out", 60, loss=Loss.HANG, works=CALLS),
    Blow(
        "the process freezes for longer than a lease",
        20,
        (CALLER,),
        Rig.freeze,
        Rig.thaw,
        seconds=LEASE_SECONDS + 1,
    ),
    Blow("Redis is emptied", 45, (REDIS,), lambda rig, name: rig.empty_redis()),
    Blow("one of the two beats is killed", 30, BEATS[:1], Rig.kill, Rig.start),
    Blow(
        "the mail server is restarted",
        10,
        (MAIL,),
        lambda rig, name: rig.world.mail.stop(),
        lambda rig, name: rig.world.start_mail_again(),
        loss=Loss.CUT,
        works=(Work.LETTER,),
        seconds=0.5,
    ),
    Blow("PostgreSQL crashes", 50, (POSTGRESQL,), _CRASH, Rig.start, alarms=("database",)),
    Blow("PostgreSQL is shut down", 10, (POSTGRESQL,), _SHUT_DOWN, Rig.start, alarms=("database",)),
    _outage(
        "PostgreSQL hangs", 3, (POSTGRESQL,), Rig.freeze, Rig.thaw, "database", seconds=1, draws_a_crowd=True
    ),
    _outage(
        "PostgreSQL's disk is full",
        12,
        (POSTGRESQL,),
        lambda rig, name: rig.disk.fill(),
        _make_room,
        *("database_full", "database"),
        **_FULL,
    ),
    _outage(
        "the disk is full as PostgreSQL's log needs a new file",
        5,
        (POSTGRESQL,),
        _fill_under_log,
        _make_room,
        *("database_full", "database"),
        **_FULL,
    ),
    _outage("Redis is killed", 6, (REDIS,), Rig.kill, Rig.start, "job_failing", "beat_silent"),
    # For longer than any time-out on it.
    _outage(
        "Redis hangs",
        6,
        (REDIS,),
        Rig.freeze,
        Rig.thaw,
        "job_failing",
        "beat_silent",
        seconds=3,
        draws_a_crowd=True,
    ),
    _outage("all workers are killed", 2, WORKERS, Rig.kill, Rig.start, "beat_silent"),
    _outage("both beats are killed", 2, BEATS, Rig.kill, Rig.start, "beat_silent"),
    _hanging(
        "a gateway hangs",
        4,
        SERVICE,
        (Work.CHARGE, Work.SBP_CHARGE),
        *("attempts_in_doubt", "gateway_down", "gateway_refusing"),
    ),
    _hanging("the mail server hangs", 3, MAIL, (Work.LETTER,), "letters_stuck"),
    _hanging("the product's endpoint hangs", 2, ENDPOINT, (Work.WEBHOOK,), "webhooks_stuck"),
)
