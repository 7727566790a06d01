import json
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import translation

from core import clock, money
from core.files import UnreadableFile, read_bytes
from customers.batch import SYSTEM
from payments.bank import importing
from payments.bank.formats.exchange_file import MAX_BYTES
from payments.models.bank import BankTransfer


class Command(BaseCommand):
    help = "Book the transfers in a bank's 1CClientBankExchange file. A file with any fault imports nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="report what would happen; change nothing")
        parser.add_argument("--json", action="store_true", help="print the summary as JSON")

    def handle(self, *args: Any, file: Path, dry_run: bool, **options: Any) -> None:
        with translation.override("en"):
            try:
                data = read_bytes(file, max_bytes=MAX_BYTES)
                summary = importing.import_file(
                    data, name=file.name, now=clock.now(), actor=SYSTEM, dry_run=dry_run
                )
            except (UnreadableFile, importing.BadStatement) as error:
                raise CommandError(f"Nothing was imported. {error}") from error
            for warning in summary.statement.warnings:
                self.stderr.write(f"Warning: {warning}")
        self.stdout.write(
            json.dumps(summary.as_json()) if options["json"] else "\n".join(_report(summary, dry_run))
        )


def _report(summary: importing.Summary, dry_run: bool) -> Iterator[str]:
    if dry_run:
        yield "Dry run: nothing was saved. A real run would give this result."
    totals = ", ".join(f"{money.to_text(total)} {currency}" for currency, total in summary.totals.items())
    yield f"Incoming transfers: {summary.statement.incoming}" + (f", for {totals}." if totals else ".")
    yield f"New: {len(summary.transfers)}. Already known: {summary.statement.known}."
    counts, outcome = summary.counts, BankTransfer.Outcome
    yield (
        f"Of the new: {counts[outcome.BOOKED]} booked, {counts[outcome.LINKED]} linked to confirmations, "
        f"{counts[outcome.IGNORED]} ignored by rule, {counts[outcome.REVIEW]} to review."
    )
    if receipts := sum(transfer.needs_receipt for transfer in summary.transfers):
        yield f"From individuals, and so needing a 54-FZ receipt: {receipts}."
