from typing import Any

from django.core.management.base import BaseCommand
from django.db import transaction

from core import clock, home
from dunning import brakes

NEXT_STEPS = """This database is now the one that bills. Billing stays paused.
If it came from a backup, first find the charges made since: see "Backup and restore" in the manual.
Then resume billing in the admin."""


class Command(BaseCommand):
    help = (
        "Say that this restored, moved or promoted database is the real one, and that the old one is stopped."
    )

    def handle(self, *args: Any, **options: Any) -> None:
        if not home.is_copy():
            self.stdout.write("This database is already the one that bills. Nothing was changed.")
            return
        with transaction.atomic():
            brakes.pause("The database was restored or moved.", now=clock.now(), actor="claim_database")
            home.claim()
        self.stdout.write(NEXT_STEPS)
