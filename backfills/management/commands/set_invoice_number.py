from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from backfills import numbering
from backfills.command import Backfill
from backfills.progress import Track


class Command(Backfill):
    help = "Set the number of the next invoice. It must be higher than any that is in use."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("number", type=int)

    def run(self, options: dict[str, Any], track: Track) -> Iterator[str]:
        for number in track([options["number"]], "Moving the counter"):
            if not numbering.set_next_number(number):
                yield "The counter was set to this number already."
        yield f"The next invoice is number {numbering.hold_floor()}."
