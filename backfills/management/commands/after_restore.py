from argparse import ArgumentParser
from datetime import date
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from backfills.command import day
from backfills.gateway_options import chosen_gateways, read_order_keys
from core import clock
from core.copy_guard import is_copy
from payments import registry
from payments.gateways.base import GatewayError
from payments.reconciliation import after_silence, restored_backup


class Command(BaseCommand):
    help = (
        "After restoring a backup: pause billing, and book what the gateways took since the backup was made."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--since",
            type=day,
            help="read from this day, such as 2027-03-01, if it is before the first day not yet reconciled",
        )
        parser.add_argument(
            "--orders",
            nargs=2,
            action="append",
            default=[],
            metavar=("NAME", "FILE"),
            help="T-Bank's export with order numbers, to find the payments of customers whom the backup lacks",
        )
        parser.add_argument(
            "--checked-by-hand",
            action="append",
            default=[],
            metavar="NAME",
            help="you vouch that this gateway has taken nothing since, or that you have booked it",
        )

    def handle(self, *args: Any, since: date | None, **options: Any) -> None:
        if is_copy():
            raise CommandError(
                "This database is still a copy. Stop the old system, and run claim_database first."
            )
        # Before the arguments are read, so that a mistake on the command line still leaves billing paused.
        restored_backup.hold_billing(clock.now())
        if since and since > clock.now().date():
            raise CommandError("--since is in the future. Billing is paused.")
        if named := [*(name for name, _path in options["orders"]), *options["checked_by_hand"]]:
            chosen_gateways(named)
        keys: dict[str, set[str]] = {}
        for name, path in options["orders"]:
            keys.setdefault(name, set()).update(read_order_keys(Path(path)))
        unfinished = []
        for name in registry.names():
            if self._catch_up(name, since, keys.get(name, set())) or name in options["checked_by_hand"]:
                restored_backup.mark_checked(name, clock.now())
            else:
                unfinished.append(name)
        if unfinished:
            raise CommandError(
                f"Billing cannot be resumed until this is run again for {', '.join(unfinished)}."
            )
        self.stdout.write(
            "Billing is paused. Enter again the cancellations, pauses and card removals made since the backup, "
            "then resume it under System status."
        )

    def _catch_up(self, name: str, since: date | None, keys: set[str]) -> bool:
        """Returns whether all that the gateway took has been seen."""
        try:
            tally = after_silence.ask(name, clock.now(), since=since or date.max, keys=keys)
        except GatewayError as error:
            self.stdout.write(f"{name}: {error}")
            return False
        self.stdout.write(
            f"{name}: payments read {tally['seen']}, booked {tally['booked']}, left for staff {tally['left']}."
        )
        if not restored_backup.is_unchecked(name) or (keys and tally["seen"]):
            return True
        self.stdout.write(
            f"{name} lists no payments, and no file names one. Export them from its cabinet and pass "
            f"--orders {name} FILE, or --checked-by-hand {name} if there are none."
        )
        return False
