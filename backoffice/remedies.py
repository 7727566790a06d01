"""The buttons on a staff task that deal with its cause."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest

from backoffice import staff_actions
from customers.models import StaffTask


@dataclass(frozen=True)
class Remedy:
    kind: str  # of task
    buttons: Callable[[HttpRequest, StaffTask], list[str]]  # built for list rows, so it must make no query


def remedy(kind: str, *slugs: str, on: Any = None) -> Remedy:
    """Offer these actions on tasks of a kind. `on` is the model whose id the task's `about` holds."""

    def buttons(request: HttpRequest, task: StaffTask) -> list[str]:
        return staff_actions.buttons(request, *slugs, target=on and on(pk=task.about), assume_offered=True)

    return Remedy(kind, buttons)
