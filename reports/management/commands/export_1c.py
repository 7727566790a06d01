import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError

from core import clock
from reports import queries
from reports.one_c import file


class Command(BaseCommand):
    help = "Write a month's sales, card payments and fees for 1C, in EnterpriseData."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("month", help="such as 2027-03")
        parser.add_argument("file", type=Path, help="replaced if it exists; only its owner can read it")

    def handle(self, *args: Any, **options: Any) -> None:
        path = options["file"]
        try:
            month = queries.month_field("", required=True).clean(options["month"])
        except ValidationError:
            raise CommandError("Give a month such as 2027-03.") from None
        if not path.parent.is_dir() or (path.exists() and not path.is_file()):
            raise CommandError(f"Cannot write {path}: name an ordinary file in a folder that exists.")
        try:
            # An interrupted run leaves no half of a file.
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, "export")
                draft.touch(mode=0o600)
                with draft.open("wb") as written:
                    written.writelines(file.stream(month, clock.now()))
                draft.replace(path)
        except OSError as error:
            raise CommandError(f"Cannot write {path}: {error.strerror}.") from error
        self.stdout.write(f"Exported {month:%Y-%m} to {path}.")
