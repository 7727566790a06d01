"""`python3 dev.py bench [NAME ...]`: measures the targets of docs/speed.md, on servers of its own."""

import argparse
import importlib
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks import lab
from billing_project.local.processes import LaunchError, interruptible

# Each is a module with a function `run(lab)`. It can be imported only once Django is set up.
NAMES = [
    "renewals",
    "letters",
    "gateway",
    "webhooks",
    "backlog",
    "migration",
    "million",
    "files",
    "usage",
    "books",
]


def main() -> int | str:
    parser = argparse.ArgumentParser(prog="dev.py bench", description="Measures speed against its targets.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; all by default")
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="divide sizes by N: a quick look")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the databases here, and reuse them")
    parser.add_argument(
        "--profile",
        action="store_true",
        help="show where the time goes: renewals, letters, backlog, migration",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in NAMES]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(NAMES)}")
    if options.shrink < 1:
        parser.error("--shrink must be 1 or more")
    if options.shrink > 1:
        print("The targets are for the full sizes, so these verdicts are only a hint.")
    try:
        with interruptible(), ExitStack() as stack:
            folder = options.keep or stack.enter_context(tempfile.TemporaryDirectory(prefix="dozhim-bench-"))
            opened = stack.enter_context(
                lab.opened(Path(folder).resolve(), options.shrink, profile=options.profile)
            )
            for name in options.names or NAMES:
                print(f"{name} ({os.cpu_count()} cores)", flush=True)
                started = time.monotonic()
                importlib.import_module(f"benchmarks.{name}").run(opened)
                print(f"  With its set-up, that took {time.monotonic() - started:.0f} s.", flush=True)
    except LaunchError as error:
        return str(error)
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
