from argparse import ArgumentParser
from collections import Counter
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import translation
from rich.console import Console
from rich.progress import track

from backfills.command import add_day_range, day_range
from backfills.gateway_options import chosen_gateways
from core import clock
from core.workdays import DAY
from payments import registry
from payments.gateways.base import GatewayError
from payments.models import Difference
from payments.reconciliation import daily


class Command(BaseCommand):
    help = "Compare some days' payments with each gateway's books. Differences go to the staff queue."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_day_range(parser)
        parser.add_argument("--gateway", action="append", default=[], metavar="NAME", help="only this one")
        parser.add_argument("--dry-run", action="store_true", help="report what would happen; change nothing")

    @translation.override("en")
    def handle(self, *args: Any, **options: Any) -> None:
        start, end = (moment.date() for moment in day_range(options))
        stretches = daily.stretches(start, min(end, clock.now().date() + DAY))
        if not stretches:
            raise CommandError("--from is in the future.")
        failed = []
        for name in chosen_gateways(options["gateway"]):
            if not daily.is_possible(registry.gateway(name)):
                self.stdout.write(f"{name}: it cannot be reconciled with.")
                continue
            tally = daily.Tally()
            try:
                for first, last in track(
                    stretches, name, console=Console(stderr=True), disable=not options["verbosity"]
                ):
                    tally |= daily.compare(name, first, last, clock.now(), dry_run=options["dry_run"])
            except GatewayError as error:
                failed.append(name)
                self.stdout.write(f"{name}: {error}")
            else:
                self._report(name, tally)
        if options["dry_run"]:
            self.stdout.write("Dry run: nothing was saved.")
        if failed:
            raise CommandError(f"Not finished for {', '.join(failed)}. It is safe to run the command again.")

    def _report(self, name: str, tally: daily.Tally) -> None:
        counts = Counter(what for what, _payment_id in tally)
        seen, booked = counts.pop("seen", 0), counts.pop("booked", 0)
        self.stdout.write(
            f"{name}: payments read {seen}, newly booked {booked}, differences {counts.total()}."
        )
        for kind, count in sorted(counts.items()):
            self.stdout.write(f"{count:>7}  {Difference.Kind(kind).label}")
