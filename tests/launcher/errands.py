"""A task that keeps a real worker busy for as long as a test likes."""

from pathlib import Path

from celery import shared_task

from tests.support.processes import wait_for


@shared_task(name="errand")
def errand(path):
    """Makes a file, and waits until it is removed."""
    Path(path).touch()
    wait_for(lambda: not Path(path).exists())
