import json
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from backfills.command import print_lines
from backfills.progress import progress_bar
from backfills.subscriber_import import outlook, subscribers
from backfills.subscriber_import.columns import COLUMNS
from backfills.subscriber_import.source import Choices
from backfills.subscriber_import.subscriber_file import LIMITS
from backfills.subscriber_import.summary import Summary
from backfills.subscriber_import.values import Spelling
from backfills.tables.cells import tidy
from backfills.tables.dates import DATE_ORDERS
from backfills.tables.numbers import DECIMAL_MARKS
from backfills.tables.reader import RowError
from core import clock
from core.files import UnreadableFile, read_bytes
from subscriptions.models import Plan


class Command(BaseCommand):
    help = "Bring running subscriptions in from a CSV or XLSX file. A file with any error imports nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="report what would happen; change nothing")
        parser.add_argument("--json", action="store_true", help="print the summary as JSON")
        parser.add_argument(
            "--consent-attested",
            metavar="TEXT",
            help="who vouches that the holders of cards with no consent date agreed to automatic charges",
        )
        for option, what in (("usage", "usage"), ("one-off", "one-off purchases")):
            parser.add_argument(
                f"--{option}-consent-attested",
                metavar="TEXT",
                help=f"who vouches that the imported consents also cover charges for {what}",
            )
        parser.add_argument(
            "--column",
            action="append",
            default=[],
            metavar="NAME=HEADER",
            help="read a column from this header, as in paid_until='Renews on'; with no header, leave it out",
        )
        parser.add_argument(
            "--plan",
            action="append",
            default=[],
            metavar="NAME=CODE",
            help="the plan that a name in the file stands for, as in price_1Mx=pro",
        )
        parser.add_argument("--date-order", choices=DATE_ORDERS, help="how to read dates like 03/02/2027")
        parser.add_argument("--decimal-mark", choices=DECIMAL_MARKS, help="how to read numbers like 1.234")

    def handle(self, *args: Any, **options: Any) -> None:
        consent, usage, one_offs = (_attested(options, about) for about in ("", "usage-", "one-off-"))
        choices = _choices(options)
        try:
            data = read_bytes(options["file"], max_bytes=LIMITS.bytes)
        except UnreadableFile as error:
            summary = subscribers.refused(error, dry_run=options["dry_run"])
        else:
            with progress_bar(options["verbosity"]) as track:
                summary = subscribers.import_subscribers(
                    data,
                    now=clock.now(),
                    dry_run=options["dry_run"],
                    consent_attested=consent,
                    usage_attested=usage,
                    one_offs_attested=one_offs,
                    choices=choices,
                    track=track,
                )
        print_lines(self.stdout, [json.dumps(summary.as_json())] if options["json"] else _report(summary))
        if summary.errors:
            raise CommandError(f"Nothing was imported. Errors: {len(summary.errors)}.")


def _choices(options: dict[str, Any]) -> Choices:
    names, codes = (
        [column.name for column in COLUMNS],
        list(Plan.objects.order_by("code").values_list("code", flat=True)),
    )
    columns, plans = {}, {}
    for given in options["column"]:
        name, sign, header = given.partition("=")
        if not sign or name not in names:
            raise CommandError(f"--column {given!r} must be NAME=HEADER, with one of {', '.join(names)}.")
        columns[name] = tidy(header)
    for given in options["plan"]:
        name, _sign, code = given.rpartition("=")
        if not name or code not in codes:
            raise CommandError(
                f"--plan {given!r} must be NAME=CODE, with a plan's code ({', '.join(codes)})."
            )
        plans[tidy(name)] = code
    return Choices(
        columns, plans, Spelling(options["date_order"], DECIMAL_MARKS.get(options["decimal_mark"]))
    )


def _attested(options: dict[str, Any], about: str) -> str:
    who: str | None = options[f"{about.replace('-', '_')}consent_attested"]
    if who is not None and not who.strip():
        raise CommandError(f"--{about}consent-attested must say who vouches for the consent.")
    return (who or "").strip()


def _report(summary: Summary) -> Iterator[str]:
    yield from map(_by_row, [*summary.errors, *summary.warnings])
    yield from summary.notes
    if summary.errors:
        return
    if summary.dry_run:
        yield "Dry run: nothing was saved. A real run would give this result."
    yield f"Subscriptions: {summary.created} created, {summary.updated} updated, {summary.unchanged} unchanged."
    if summary.new_managers:
        yield f"New managers, who cannot log in yet: {', '.join(summary.new_managers)}."
    yield from outlook.describe(summary)


def _by_row(finding: RowError) -> str:
    return f"Row {finding.row}: {finding.message}" if finding.row else finding.message
