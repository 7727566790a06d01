from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from backfills import catalogue
from backfills.command import Backfill
from backfills.progress import Track
from core import clock
from core.files import read_bytes


class Command(Backfill):
    help = "Load meters, plans, promo codes, policies and wording from TOML. A file with any error loads nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("file", type=Path)

    def run(self, options: dict[str, Any], track: Track) -> list[str]:
        data = read_bytes(options["file"], max_bytes=catalogue.MAX_BYTES)
        changes = catalogue.load(data, now=clock.now(), track=track)
        return [str(change) for change in changes] or ["Everything is as the file says."]
