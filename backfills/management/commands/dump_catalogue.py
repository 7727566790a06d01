from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from backfills import catalogue_dump


class Command(BaseCommand):
    help = "Write meters, plans, policies and wording as the TOML file that load_catalogue reads."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, nargs="?", help="without it, the text is printed")

    def handle(self, *args: Any, file: Path | None, **options: Any) -> None:
        text = catalogue_dump.as_toml()
        if file is None:
            self.stdout.write(text, ending="")
            return
        try:
            file.write_bytes(text.encode())
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from error
