from collections import Counter
from collections.abc import Iterator
from typing import Any

from cryptography.fernet import InvalidToken
from django.apps import apps
from django.core.management.base import BaseCommand, CommandError
from django.db.models import Model
from rich.console import Console
from rich.progress import track

from core import cipher


class Command(BaseCommand):
    help = "Encrypt card tokens and other stored secrets with the first of BILLING_ENCRYPTION_KEYS."

    def handle(self, *args: Any, verbosity: int, **options: Any) -> None:
        unreadable = 0
        for model, field in _encrypted_fields():
            name, done = f"{model._meta.label}.{field}", Counter[str]()
            rows = model._default_manager.exclude(**{field: ""}).values_list("pk", field)
            for pk, stored in track(
                rows.iterator(), name, total=rows.count(), console=Console(stderr=True), disable=not verbosity
            ):
                done[_rotate(model, field, pk, stored)] += 1
            unreadable += done["unreadable"]
            counts = ", ".join(f"{what} {done[what]}" for what in ("rotated", "up to date", "unreadable"))
            self.stdout.write(f"{name}: {counts}.")
        if unreadable:
            raise CommandError(
                "No key reads some of the secrets. Put their key back in the list and run it again."
            )
        self.stdout.write("The other keys are now needed only to read older backups.")


def _encrypted_fields() -> Iterator[tuple[type[Model], str]]:
    for model in apps.get_models():
        yield from ((model, f.name) for f in model._meta.concrete_fields if f.name.startswith("encrypted_"))


def _rotate(model: type[Model], field: str, pk: object, stored: str) -> str:
    try:
        fresh = cipher.encrypt_again(stored)
    except InvalidToken:
        return "unreadable"
    # Only if it is unchanged: a card removed meanwhile must not get its token back.
    unchanged = model._default_manager.filter(pk=pk, **{field: stored})
    return "rotated" if fresh and unchanged.update(**{field: fresh}) else "up to date"
