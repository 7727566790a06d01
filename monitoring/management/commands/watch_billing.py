import logging
import time
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from monitoring import rounds
from monitoring.alert_memory import Memory

logger = logging.getLogger(__name__)


class Command(BaseCommand):
    help = "Run the watchdog every five minutes, without Celery: write to staff, and ping while all is well."
    # It has to start when other things are broken.
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--once", action="store_true", help="do one round, and exit with 1 unless healthy"
        )

    def handle(self, *args: Any, once: bool, **options: Any) -> None:
        path = settings.BILLING_HOME / "watchdog.json"
        memory = Memory.read(path)
        while True:
            next_round = time.monotonic() + settings.BILLING_WATCH_SECONDS
            outcome = rounds.run(memory, path)
            failing = ", ".join(finding.name for finding in outcome.found)
            if once:
                if problems := [
                    *([f"Failing: {failing}."] if failing else []),
                    *outcome.errors,
                    *outcome.undelivered,
                ]:
                    raise CommandError(" ".join(problems))
                return
            if failing:
                logger.warning("Failing: %s", failing)
            time.sleep(max(0, next_round - time.monotonic()))
