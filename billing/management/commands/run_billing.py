from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import translation

from billing.engine import tick
from billing.forecasts.dry_run import DryRun
from core import clock
from core.models import Controls

MOST_DAYS = 366


class Command(BaseCommand):
    help = "Do all the billing work that is due now, without Celery."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--no-messages", action="store_true", help="leave letters and webhooks queued")
        parser.add_argument("--dry-run", action="store_true", help="print what would be done if nobody pays")
        parser.add_argument("--days", type=int, metavar="N", help="with --dry-run, look N days ahead")

    def handle(self, *args: Any, no_messages: bool, dry_run: bool, days: int | None, **options: Any) -> None:
        if dry_run:
            self._forecast(days or 0)
        elif days is not None:
            raise CommandError("--days goes with --dry-run. Nothing was done.")
        else:
            self._run(no_messages=no_messages)

    def _forecast(self, days: int) -> None:
        if not 0 <= days <= MOST_DAYS:
            raise CommandError(f"--days must be from 0 to {MOST_DAYS}.")
        run = DryRun(now=clock.now(), days=days)
        with translation.override("en"):
            for line in run.lines():
                self.stdout.write(line)
        if run.failed:
            raise CommandError(f"The forecast failed for {run.failed} customers, marked FAILED above.")

    def _run(self, *, no_messages: bool) -> None:
        done = tick.run(messages=not no_messages)
        if Controls.load().paused:
            self.stdout.write("Billing is paused: nothing is invoiced, charged, chased or suspended.")
        elif not done:
            self.stdout.write("Nothing is due.")
        for name, count in sorted(done.items()):
            self.stdout.write(f"{count:>7}  {name.replace('.', ' ').replace('_', ' ')}")
        if done["customer.parked"]:
            raise CommandError("Some customers failed and were parked. Run check_billing to see why.")
