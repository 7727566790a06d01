from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from reports.journal import catching_up, noticing


class Command(BaseCommand):
    help = "Brings the reports up to date. Safe to repeat or interrupt."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--all", action="store_true", help="look at every customer, changed or not")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["all"]:
            with catching_up.sole_writer():
                noticing.suspect_everyone()
        self.stdout.write(f"Customers brought up to date: {catching_up.catch_up()}")
