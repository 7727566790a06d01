import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from backfills.command import Backfill, find_customer
from backfills.personal_data import export
from backfills.progress import Track
from core import clock


class Command(Backfill):
    help = "Write all of one customer's data to a JSON file, with no card tokens or live links."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("customer_id", help="the customer's id in the product")
        parser.add_argument("file", type=Path, help="replaced if it exists; only its owner can read it")

    def run(self, options: dict[str, Any], track: Track) -> Iterator[str]:
        now, path = clock.now(), options["file"]
        if not path.parent.is_dir() or (path.exists() and not path.is_file()):
            raise CommandError(f"Cannot write {path}: name an ordinary file in a folder that exists.")
        found = export.collect(find_customer(options["customer_id"]).id, now=now, track=track)
        if not options["dry_run"]:
            _write_whole(path, export.as_json(found, now=now))
        yield from (f"{model}: {len(rows)}" for model, rows in found.items() if rows)
        yield f"Exported to {path}."


def _write_whole(path: Path, data: bytes) -> None:
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, "export")
            draft.touch(mode=0o600)
            draft.write_bytes(data)
            draft.replace(path)
    except OSError as error:
        raise CommandError(f"Cannot write {path}: {error.strerror}.") from error
