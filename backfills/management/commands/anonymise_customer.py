from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from backfills.command import ACTOR, Backfill, find_customer
from backfills.personal_data import anonymising
from backfills.progress import Track
from core import clock


class Command(Backfill):
    help = "Erase a former customer's personal data for good. Amounts, dates and numbers stay."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("customer_id", help="the customer's id in the product")

    def run(self, options: dict[str, Any], track: Track) -> Iterator[str]:
        customer = find_customer(options["customer_id"])
        counts = anonymising.anonymise(customer.id, now=clock.now(), actor=ACTOR, track=track)
        yield from (f"{model}: {count}" for model, count in counts.items())
        customer.refresh_from_db()
        yield f"Anonymised. The customer's id is now {customer.external_id}."
