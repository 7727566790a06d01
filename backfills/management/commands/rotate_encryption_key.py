from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

from cryptography.fernet import InvalidToken
from django.apps import apps
from django.core.management.base import BaseCommand, CommandError
from django.db.models import Model, TextField, Value
from django.db.models.functions import Cast
from rich.console import Console
from rich.progress import track

from core import cipher
from core.models import unfrozen
from core.sealed import sealed_fields

# Gives the stored text under the first key, or None if it already is. Raises `InvalidToken` if no key reads it.
EncryptAgain = Callable[[str], str | None]


class Command(BaseCommand):
    help = "Encrypt card tokens and other stored secrets with the first of BILLING_ENCRYPTION_KEYS."

    def handle(self, *args: Any, verbosity: int, **options: Any) -> None:
        unreadable = 0
        for model, field, encrypt_again in _encrypted_fields():
            name, done = f"{model._meta.label}.{field}", Counter[str]()
            # The cast gives the text as it is stored, whatever the field would make of it.
            rows = model._default_manager.annotate(stored=Cast(field, TextField())).exclude(stored="")
            for pk, stored in track(
                rows.values_list("pk", "stored").iterator(),
                name,
                total=rows.count(),
                console=Console(stderr=True),
                disable=not verbosity,
            ):
                try:
                    fresh = encrypt_again(stored)
                except InvalidToken:
                    done["unreadable"] += 1
                    continue
                # Only if it is unchanged: a card removed meanwhile must not get its token back.
                with unfrozen(model) if fresh else nullcontext():
                    rotated = fresh and rows.filter(pk=pk, stored=stored).update(**{field: Value(fresh)})
                done["rotated" if rotated else "up to date"] += 1
            unreadable += done["unreadable"]
            counts = ", ".join(f"{what} {done[what]}" for what in ("rotated", "up to date", "unreadable"))
            self.stdout.write(f"{name}: {counts}.")
        if unreadable:
            raise CommandError(
                "No key reads some of the secrets. Put their key back in the list and run it again."
            )
        self.stdout.write("The other keys are now needed only to read older backups.")


def _encrypted_fields() -> Iterator[tuple[type[Model], str, EncryptAgain]]:
    for model in apps.get_models():
        for field in model._meta.concrete_fields:
            if field.name.startswith("encrypted_"):
                yield model, field.name, cipher.encrypt_again
        yield from ((model, name, sealed.encrypt_again) for name, sealed in sealed_fields(model).items())
