"""Making the demo data: the clock goes back, and the real engine runs up to today."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time

from django.db import connection, transaction
from django.utils import timezone

from core import clock, nudges
from customers.models import Customer, Seller
from notifications.models import Endpoint
from reports.journal import catching_up
from sandbox import travel
from sandbox.clock import set_to
from sandbox.demo import history, scenes
from sandbox.models import Demo
from subscriptions.models import Plan

SCENE_TIME = time(11, 30)


def begin() -> bool:
    """Decide on a demo, unless the system holds anything else. Returns whether it has, or will have, one."""
    if not any(model.objects.exists() for model in (Demo, Customer, Plan, Seller, Endpoint)):
        today = timezone.localdate()
        with transaction.atomic():
            Demo.objects.create(ends_on=today)
            scenes.open_shop(today)
            set_to(datetime.combine(scenes.script(today)[0][0], time(), timezone.get_default_timezone()))
    return Demo.objects.exists()


def finish() -> None:
    """Play what is left of a demo that was begun, if any, and let the clock follow real time."""
    demo = Demo.objects.filter(finished=False).first()
    if demo is None:
        return
    # An interrupted start may have died holding leases, which would take minutes to run out.
    for model in travel.leased_models():
        model.objects.update(leased_until=None)
    with nudges.silenced(), _without_waiting_for_the_disk():
        for day, scene in scenes.script(demo.ends_on)[demo.scenes_played :]:
            # The last day's work, which an interrupted start may have left undone, follows its scene.
            history.catch_up()
            set_to(datetime.combine(day, SCENE_TIME, timezone.get_default_timezone()))
            with transaction.atomic():
                scenes.play((day - demo.ends_on).days, scene)
                demo.scenes_played += 1
                demo.save()
        history.catch_up()
        travel.move(max(timezone.now(), clock.now()))
    with transaction.atomic():
        if clock.now() <= timezone.now():
            set_to(None)
        demo.finished = True
        demo.save()
    catching_up.catch_up()


@contextmanager
def _without_waiting_for_the_disk() -> Iterator[None]:
    """A power cut could lose the last commits, whole. The next start would play those days again."""
    with connection.cursor() as cursor:
        cursor.execute("SET synchronous_commit = off")
        try:
            yield
        finally:
            cursor.execute("RESET synchronous_commit")
