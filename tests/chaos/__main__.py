"""Runs subscriptions through renewal and dunning on real Celery workers, while breaking the servers and
processes that it started for the purpose."""

import argparse
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import django

from billing_project.local.processes import LaunchError, interruptible
from tests.chaos.rig import POSTGRESQL, REDIS, Rig
from tests.support.outside import World

START = datetime(2027, 3, 1, 9, tzinfo=ZoneInfo("Europe/Moscow"))


def main():
    parser = argparse.ArgumentParser(prog="python3 dev.py chaos", description=__doc__)
    parser.add_argument("--subscriptions", type=int, default=10_000, help="10,000 unless told")
    parser.add_argument("--faults", type=int, default=207, help="207 unless told")
    parser.add_argument("--seed", type=int, default=1, help="for where faults fall; timing still varies")
    options = parser.parse_args()
    if not 0 <= options.faults * 10 <= options.subscriptions or options.subscriptions < 50:
        parser.error("give at least 50 subscriptions, and at least 10 for each fault")
    folder = Path(tempfile.mkdtemp(prefix="dozhim-chaos-"))
    try:
        with interruptible():
            passed = _run_in(folder, options)
    except LaunchError as error:
        return f"{error}\nThe logs and the database are in {folder}"
    except KeyboardInterrupt:
        shutil.rmtree(folder)
        return 130
    if not passed:
        return f"\nFailed. The logs and the database are in {folder}"
    shutil.rmtree(folder)
    print("\nPassed.")
    return 0


def _run_in(folder, options):
    with ExitStack() as stack:
        world = World(START)
        for gateway in world.gateways.values():
            stack.enter_context(gateway)
        rig = stack.enter_context(Rig(folder, world))
        rig.start(POSTGRESQL)
        rig.start(REDIS)
        # Whatever the caller's environment names, this process knows only the run's own servers.
        environment = rig.environment()
        os.environ.clear()
        os.environ.update(environment)
        django.setup()
        from tests.chaos.run import run

        return run(rig, **vars(options))


if __name__ == "__main__":
    sys.exit(main())
