"""The one clock that all processes read in sandbox mode."""

from datetime import datetime

from django.utils import timezone

from sandbox.models import Clock


def read() -> datetime:
    return Clock.load().at or timezone.now()


def set_to(moment: datetime | None) -> None:
    """None lets it follow real time."""
    Clock.objects.bulk_create(
        [Clock(at=moment)], update_conflicts=True, unique_fields=["id"], update_fields=["at"]
    )
