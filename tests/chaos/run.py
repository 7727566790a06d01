"""A run moves the billing clock and starts again what faults have stopped. The workers do all the billing."""

import random
import time
from datetime import timedelta

from django.core.management import call_command
from django.db import Error as DatabaseError
from django.db import connection

from billing.engine import agenda
from billing_project.local.processes import LaunchError
from core import clock
from core.models import Heartbeat
from payments.models import Attempt
from sandbox import travel
from sandbox.clock import set_to
from tests.chaos import population, verdict
from tests.chaos.faults import KINDS, Faults
from tests.chaos.rig import BEATS, MAIL, POSTGRESQL, WORKERS
from tests.story import moment

# The mail server is down from before the final warnings are due until after the suspensions were.
MAIL_GOES, MAIL_RETURNS, END = moment("03-06 09:00"), moment("03-08 13:00"), moment("03-15")
SHORTEST_STEP = timedelta(minutes=5)
STUCK_SECONDS = 600
POLL_SECONDS = 0.5


def run(rig, *, subscriptions, faults, seed):
    """Prints the result. Returns whether every requirement was met."""
    began, world = time.monotonic(), rig.world
    call_command("migrate", verbosity=0)
    set_to(world.now)
    subscribers = population.create(subscriptions, world.gateways)
    charges = sum(one.charges for one in subscribers)
    plan = Faults(rig, random.Random(seed), faults, charges=charges, letters=subscriptions)
    world.strike = plan.strike
    print(f"{subscriptions} subscriptions renew on {population.RENEWAL_DATE}. Logs: {rig.folder}", flush=True)
    for name in (MAIL, *WORKERS, *BEATS):
        rig.start(name)

    _run_until(MAIL_GOES, plan, travel.survey)
    rig.clear_away(MAIL)
    _run_until(MAIL_RETURNS, plan, _survey_without_mail)
    rig.start(MAIL)
    _run_until(END, plan, travel.survey)
    _let_heartbeats_clear()

    found = verdict.breaches(world, subscribers)
    found["faults that found no moment to strike"] = [kind.name for _due, kind in plan.waiting]
    _report(plan, found, time.monotonic() - began)
    return not any(found.values())


def _run_until(end, plan, survey):
    """The clock moves only when nothing is due, leased or down."""
    world, last, progressed = plan.rig.world, None, time.monotonic()
    while True:
        if POSTGRESQL in plan.mend():
            connection.close()
        try:
            plainly_busy = plan.down or (last and last[1] != plan.seen.total())
            due_at, leased = (world.now, True) if plainly_busy else survey()
            if not (leased or plan.down) and (due_at is None or due_at > world.now):
                if world.now >= end:
                    return
                _move(world, min(max(due_at or end, world.now + SHORTEST_STEP), end), plan)
        except DatabaseError:
            if not plan.is_down(POSTGRESQL):
                raise
        if (state := (world.now, plan.seen.total())) != last:
            last, progressed = state, time.monotonic()
        elif time.monotonic() - progressed > STUCK_SECONDS:
            raise LaunchError(
                f"At {world.now}, work was due and nothing was done for {STUCK_SECONDS} seconds."
            )
        time.sleep(POLL_SECONDS)


def _move(world, to, plan):
    to = to.astimezone(world.now.tzinfo)
    if to.date() != world.now.date():
        print(
            f"{world.now.date()} done: {plan.struck.total()} faults, {len(world.letters)} letters", flush=True
        )
    world.now = to
    set_to(to)


def _survey_without_mail():
    """Failed letters are tried again wherever the clock stops, but it does not stop for each retry."""
    due_at, leased = travel.survey()
    if due_at is None or leased or due_at <= clock.now():
        return due_at, leased
    due = agenda.read()
    return min(filter(None, (due.gateways, due.customers)), default=None), False


def _let_heartbeats_clear():
    """A job that a fault interrupted shows as failing until its next run."""
    deadline = time.monotonic() + STUCK_SECONDS
    while Heartbeat.objects.exclude(error="").exists() and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)


def _report(plan, found, seconds):
    world = plan.rig.world
    tries = sum(len(moments) for gateway in world.gateways.values() for moments in gateway.tries.values())
    sections = {
        f"Faults: {plan.struck.total()}, and the mail server down for two days": {
            kind.name: plan.struck[kind.name] for kind in KINDS
        },
        f"Work, in {seconds:.0f} seconds": {
            "charges that reached an issuer": tries,
            "payments taken": sum(len(gateway.charges()) for gateway in world.gateways.values()),
            "attempts that never reached an issuer": Attempt.objects.count() - tries,
            "letters received": len(world.letters),
        },
        "Allowed": {"repeated letters, with the same Message-ID": verdict.repeats(world)},
        "Required to be zero": {name: len(cases) for name, cases in found.items()},
    }
    for heading, figures in sections.items():
        print(f"\n{heading}")
        for name, figure in figures.items():
            print(f"{figure:8}  {name}")
            for case in found.get(name, [])[:5]:
                print(f"{'':12}{case}")
