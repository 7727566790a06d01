from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from api import keys


class Command(BaseCommand):
    help = "Create an API key and print its secret, which is shown only this once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="who uses it; shown on customers' timelines")
        parser.add_argument("--read-only", action="store_true", help="allow only GET calls")

    def handle(self, *args: Any, name: str, read_only: bool, **options: Any) -> None:
        if not (0 < len(name.strip()) <= 100 and name.isprintable()):
            raise CommandError("The name must be one line of 1 to 100 characters.")
        _, secret = keys.issue(name.strip(), read_only=read_only)
        self.stdout.write(secret)
