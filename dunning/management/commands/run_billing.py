from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from core.models import Controls
from dunning import tick


class Command(BaseCommand):
    help = "Do all the billing work that is due now, without Celery."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--no-messages", action="store_true", help="leave letters and webhooks queued")

    def handle(self, *args: Any, no_messages: bool, **options: Any) -> None:
        done = tick.run(messages=not no_messages)
        if Controls.load().paused:
            self.stdout.write("Billing is paused: nothing is invoiced, charged, sent or suspended.")
        elif not done:
            self.stdout.write("Nothing is due.")
        for name, count in sorted(done.items()):
            self.stdout.write(f"{count:>7}  {name.replace('.', ' ').replace('_', ' ')}")
        if done["customer.parked"]:
            raise CommandError("Some customers failed and were parked. Run check_billing to see why.")
