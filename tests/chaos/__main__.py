"""Bills, takes payments and refunds on real web servers and Celery workers, while breaking the servers and
processes that it started for the purpose."""

import argparse
import os
import shutil
import sys
import tempfile
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import django

from billing_project.local.processes import LaunchError, interruptible
from tests.chaos.outside import World
from tests.chaos.rig import POSTGRESQL, REDIS, Rig

START = datetime(2027, 2, 27, 23, tzinfo=ZoneInfo("Europe/Moscow"))


def main():
    parser = argparse.ArgumentParser(prog="python3 dev.py chaos", description=__doc__)
    parser.add_argument("--subscriptions", type=int, default=500, help="that renew; 500 unless told")
    parser.add_argument("--faults", type=int, default=1000, help="1,000 unless told")
    parser.add_argument("--seed", type=int, default=1, help="for where faults fall; timing still varies")
    options = parser.parse_args()
    if not (25 <= options.subscriptions <= 10_000 and 0 <= options.faults <= 3000):
        parser.error("give from 25 to 10,000 subscriptions, and up to 3,000 faults")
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
    megabytes = 256 + (options.subscriptions + options.faults) // 5
    with World(START, options.seed) as world, Rig(folder, world, megabytes=megabytes) as rig:
        rig.start(POSTGRESQL)
        rig.start(REDIS)
        # Whatever the caller's environment names, this process knows only the run's own servers.
        environment = rig.environment()
        os.environ.clear()
        os.environ.update(environment)
        django.setup()
        from tests.chaos.run import run

        rig.passed = run(rig, **vars(options))
        return rig.passed


if __name__ == "__main__":
    sys.exit(main())
