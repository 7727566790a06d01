from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from backfills.command import Backfill
from backfills.history.importing import import_history
from backfills.progress import Track
from backfills.subscriber_import.subscriber_file import LIMITS
from backfills.subscriber_import.values import Spelling
from backfills.tables.dates import DATE_ORDERS
from backfills.tables.numbers import DECIMAL_MARKS
from core import clock
from core.files import read_bytes


class Command(Backfill):
    help = (
        "Bring past invoices and payments in from CSV or XLSX files. A file with any error imports nothing."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("invoices", type=Path, nargs="?", help="one invoice a row")
        parser.add_argument("--payments", type=Path, metavar="FILE", help="one payment of one invoice a row")
        parser.add_argument("--date-order", choices=DATE_ORDERS, help="how to read dates like 03/02/2027")
        parser.add_argument("--decimal-mark", choices=DECIMAL_MARKS, help="how to read numbers like 1.234")

    def run(self, options: dict[str, Any], track: Track) -> list[str]:
        paths = options["invoices"], options["payments"]
        if not any(paths):
            raise CommandError("Name a file of invoices, one of payments with --payments, or both.")
        invoices, payments = (read_bytes(path, max_bytes=LIMITS.bytes) if path else None for path in paths)
        spelling = Spelling(options["date_order"], DECIMAL_MARKS.get(options["decimal_mark"]))
        return import_history(invoices, payments, spelling=spelling, now=clock.now(), track=track)
