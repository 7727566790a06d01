from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from backfills.gateway_options import chosen_gateways
from core import clock
from payments import registry
from payments.attempts import breaker


class Command(BaseCommand):
    help = "Try the connection and the credentials of each card gateway. No money moves."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", nargs="*", metavar="NAME", help="only these gateways")

    def handle(self, *args: Any, names: list[str], **options: Any) -> None:
        failed = []
        for name in chosen_gateways(names):
            if error := breaker.check(name, clock.now()):
                failed.append(name)
            self.stdout.write(f"{name}: {error or 'OK.'} Callback URL: {registry.callback_url(name)}")
        if failed:
            raise CommandError(f"The check failed for {', '.join(failed)}.")
