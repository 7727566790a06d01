"""What every backfill command shares: the dry run, the progress bar and the report."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

from django.core.management.base import BaseCommand, CommandError, OutputWrapper
from django.db import connection, transaction
from django.utils import timezone, translation

from backfills.progress import Track, progress_bar
from core.files import UnreadableFile
from core.refusals import Refusal
from customers.models import Customer

ACTOR = "backfill"


class Faults(Exception):
    """Everything that is wrong with a file, one line each. Raising it undoes the whole run."""

    def __init__(self, lines: Sequence[str]) -> None:
        super().__init__("\n".join(lines))
        self.lines = lines


class Backfill(BaseCommand):
    """Runs in one transaction, so an interrupted run leaves nothing. A dry run does the work and undoes it."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="report what would happen; change nothing")

    def run(self, options: dict[str, Any], track: Track) -> Iterable[str]:
        """Do the work and give the lines of its report."""
        raise NotImplementedError

    def handle(self, *args: Any, **options: Any) -> None:
        with translation.override("en"):
            try:
                with progress_bar(options["verbosity"]) as track, transaction.atomic():
                    report = list(self.run(options, track))
                    # The books are checked at commit, which a dry run never reaches.
                    connection.check_constraints()
                    transaction.set_rollback(options["dry_run"])
            except Faults as faults:
                print_lines(self.stdout, faults.lines)
                raise CommandError(f"Nothing was changed. Errors: {len(faults.lines)}.") from None
            except KeyboardInterrupt:
                raise CommandError(
                    "Interrupted. It is safe to run the command again.", returncode=130
                ) from None
            except (Refusal, UnreadableFile) as refusal:
                raise CommandError(f"{refusal} Nothing was changed.") from None
        print_lines(self.stdout, [*report, "Dry run: nothing was saved."] if options["dry_run"] else report)


def print_lines(stdout: OutputWrapper, lines: Iterable[str]) -> None:
    # On a terminal that cannot show Cyrillic, an escape is better than a crash after the commit.
    encoding = getattr(stdout, "encoding", None) or "utf-8"
    stdout.write("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding))


def find_customer(external_id: str) -> Customer:
    if customer := Customer.objects.filter(external_id=external_id).first():
        return customer
    raise CommandError(f"No customer has the id {external_id!r}. An anonymised customer loses theirs.")


def add_day_range(parser: ArgumentParser) -> None:
    parser.add_argument("--from", dest="first", type=day, required=True, help="the first day: 2027-03-01")
    parser.add_argument("--to", dest="last", type=day, required=True, help="the last day, included")


def day_range(options: dict[str, Any]) -> tuple[datetime, datetime]:
    """The start and the excluded end of those days, in the seller's time zone."""
    if options["first"] > options["last"]:
        raise CommandError("--from is after --to.")
    zone = timezone.get_default_timezone()
    start, last = (datetime.combine(options[name], time(), zone) for name in ("first", "last"))
    return start, last + timedelta(days=1)


def day(text: str) -> date:
    try:
        return min(max(date.fromisoformat(text), date(1970, 1, 1)), date(9000, 1, 1))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a date like 2027-03-01") from None
