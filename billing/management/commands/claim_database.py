from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand
from django.db import transaction

from core import clock, copy_guard
from core.models import Session
from dunning import brakes
from payments.reconciliation import restored_backup

AFTER_A_MOVE = "Resume it under System status."
AFTER_A_RESTORE = "Start the workers, or run `after_restore`, to book the charges made since the backup."


class Command(BaseCommand):
    help = (
        "Say that this restored, moved or promoted database is the real one, and that the old one is stopped."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--nothing-lost",
            action="store_true",
            help="it holds all that the old one ever wrote, so billing can resume without after_restore",
        )

    def handle(self, *args: Any, nothing_lost: bool, **options: Any) -> None:
        if not copy_guard.is_copy():
            self.stdout.write("This database is already the one that bills. Nothing was changed.")
            return
        now = clock.now()
        with transaction.atomic():
            if nothing_lost:
                brakes.pause("The database was moved.", now=now, actor="claim_database")
            else:
                restored_backup.hold_billing(now)
                # Some were ended after the backup.
                Session.objects.all().delete()
            copy_guard.claim()
        self.stdout.write("This database is now the one that bills. Billing stays paused.")
        self.stdout.write(AFTER_A_MOVE if nothing_lost else AFTER_A_RESTORE)
