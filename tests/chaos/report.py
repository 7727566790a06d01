"""The figures of a finished run."""

import time
from collections import Counter

from tests.chaos.blows import BLOWS
from tests.chaos.instants import Side, Work


def show(run, found):
    world, struck, people = run.world, run.faults.struck, run.population.people
    gateways = world.gateways.values()
    charges = [payment for gateway in gateways for payment in gateway.charges()]
    counts = Counter(name for one in struck for name in (one.blow.name, one.work.value, one.side.value))
    log = (run.rig.folder / "postgresql.log").read_text(errors="replace").splitlines()
    sections = {
        f"Faults: {len(struck)}, and the mail server down for two days": {
            blow.name: counts[blow.name] for blow in BLOWS
        },
        "They struck as": {each.value: counts[each.value] for each in (*Work, *Side)},
        f"Work, in {time.monotonic() - run.began:.0f} seconds": {
            "customers": len(people),
            "payments taken": len(charges),
            "of those, by SBP": sum(payment.by_sbp for payment in charges),
            "refunds": sum(len(gateway.refunds) for gateway in gateways),
            "fiscal receipts": sum(len(gateway.receipts) for gateway in gateways),
            "bank transfers": sum(len(person.transfers) for person in people),
            "upgrades": sum(person.plan == "max" for person in people),
            "usage events": sum(len(person.usage) for person in people),
            "letters received": len(world.letters),
            "webhooks received": len(world.events),
            "writes that found the disk full": sum(
                "No space left" in line and "_tmp" not in line for line in log
            ),
            "faults during which /health had to turn red": len(run.health.outages),
            "seconds for the slowest answer of /health": round(
                max(one.seconds for one in run.health.answers), 1
            ),
        },
        "Allowed": {
            "repeated letters, with the same Message-ID": len(world.letters)
            - len({one.id for one in world.letters}),
            "repeated webhooks, with the same id": len(world.events)
            - len({one["id"] for one in world.events}),
            "refunds reported as failed, and asked for anew": len(
                {one["id"] for one in world.events if one["type"] == "refund.failed"}
            ),
            "fiscal receipts that never reached the till, and that staff sent again": run.receipts_sent_again,
        },
        "Required to be zero": {name: len(cases) for name, cases in found.items()},
    }
    for heading, figures in sections.items():
        print(f"\n{heading}")
        for name, figure in figures.items():
            print(f"{figure:8}  {name}")
            for case in found.get(name, [])[:8]:
                print(f"{'':12}{case}")
    if run.rig.disk.refusal:
        print(f"\nNo disk was filled, since none could be mounted: {run.rig.disk.refusal}")
