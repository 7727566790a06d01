from argparse import ArgumentParser
from collections.abc import Iterator
from typing import Any

from django.core.management.base import CommandError

from backfills.command import ACTOR, Backfill, add_day_range, day_range
from backfills.progress import Track
from core import clock
from notifications.models import Endpoint, Webhook
from notifications.webhooks import endpoints


class Command(Backfill):
    help = "Send the product the webhooks of some days again. Each keeps its event's id."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add_day_range(parser)
        parser.add_argument("--endpoint", metavar="URL", help="only to this registered endpoint")
        parser.add_argument("--undelivered", action="store_true", help="leave out those that were delivered")

    def run(self, options: dict[str, Any], track: Track) -> Iterator[str]:
        start, end = day_range(options)
        url = options["endpoint"]
        chosen = [one for one in Endpoint.objects.order_by("url") if url in (None, one.url)]
        if not chosen:
            raise CommandError(f"No endpoint has the address {url!r}." if url else "There are no endpoints.")
        webhooks = Webhook.objects.filter(event__at__gte=start, event__at__lt=end)
        if options["undelivered"]:
            webhooks = webhooks.exclude(status=Webhook.Status.DELIVERED)
        for endpoint in track(chosen, "Queueing"):
            count = endpoints.resend(webhooks.filter(endpoint=endpoint), now=clock.now(), actor=ACTOR)
            yield f"Webhooks queued for {endpoint.url}: {count}."
