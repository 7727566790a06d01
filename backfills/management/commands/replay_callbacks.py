from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from backfills.command import Backfill, add_day_range, day_range
from backfills.gateway_options import chosen_gateways
from backfills.progress import Track
from payments.attempts import callbacks
from payments.models import ReceivedCallback


class Command(Backfill):
    help = (
        "Read some days' gateway callbacks again. Each prompts a question to the gateway; none books twice."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add_day_range(parser)
        parser.add_argument("--gateway", action="append", default=[], metavar="NAME", help="only this one's")

    def run(self, options: dict[str, Any], track: Track) -> Iterator[str]:
        start, end = day_range(options)
        received = ReceivedCallback.objects.filter(received_at__gte=start, received_at__lt=end)
        for name in track(chosen_gateways(options["gateway"]), "Queueing"):
            yield f"Callbacks of {name} queued: {callbacks.replay(received.filter(gateway=name))}."
