from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from backfills import due_times
from backfills.command import Backfill
from backfills.progress import Track
from core import clock


class Command(Backfill):
    help = "Have workers look again at customers, attempts, letters and webhooks whose due time was lost."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--all", action="store_true", help="also those whose due time is in the future")

    def run(self, options: dict[str, Any], track: Track) -> Iterator[str]:
        counts = due_times.rebuild(clock.now(), postponed_too=options["all"], track=track)
        yield f"Made due: {', '.join(f'{name} {count}' for name, count in counts.items())}."
