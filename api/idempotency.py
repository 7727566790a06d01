"""A repeated Idempotency-Key gets the first answer, and has no second effect."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from django.db import connection, transaction
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from api.errors import ApiError, Invalid
from api.models import StoredAnswer
from core import cipher

HEADER = "Idempotency-Key"
KEPT = timedelta(days=30)

# A request that could not be understood, or came too soon, leaves its key free for the next one.
_NOT_KEPT = (400, 422, 429)


def answer_once(request: HttpRequest, act: Callable[[], HttpResponse], *, atomic: bool) -> HttpResponse:
    """With `atomic`, the effect and the stored answer commit together or not at all, and an error undoes
    whatever came before it. Without, the call must be safe to repeat after a crash."""
    key = request.headers.get(HEADER)
    if key is None:
        return _all_or_nothing(act) if atomic else act()
    if not (0 < len(key) <= 255 and key.isprintable()):
        raise Invalid({HEADER: _("Give 1 to 255 printable characters.")})
    fingerprint = _fingerprint(request)
    with _alone_in_transaction(key) if atomic else _alone(key):
        if first := StoredAnswer.objects.filter(key=key).first():
            return _replay(first, fingerprint)
        response = _all_or_nothing(act) if atomic else act()
        if response.status_code not in _NOT_KEPT:
            StoredAnswer.objects.create(
                key=key,
                fingerprint=fingerprint,
                status=response.status_code,
                encrypted_body=cipher.encrypt(response.content.decode()),
            )
        return response


def forget_old_answers(now: datetime) -> int:
    """A chore. Clients retry in real time, so the billing clock plays no part."""
    return StoredAnswer.objects.filter(stored_at__lt=timezone.now() - KEPT).delete()[0]


def _all_or_nothing(act: Callable[[], HttpResponse]) -> HttpResponse:
    with transaction.atomic():
        response = act()
        if response.status_code >= 400:
            transaction.set_rollback(True)
    return response


@contextmanager
def _alone_in_transaction(key: str) -> Iterator[None]:
    with transaction.atomic():
        _call("pg_advisory_xact_lock", key)
        yield


@contextmanager
def _alone(key: str) -> Iterator[None]:
    _call("pg_advisory_lock", key)
    try:
        yield
    finally:
        _call("pg_advisory_unlock", key)


def _call(lock_function: str, key: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {lock_function}(hashtextextended(%s, 0))", [f"{HEADER}: {key}"])


def _fingerprint(request: HttpRequest) -> str:
    body = request.body
    # A client that builds the body again for its retry may order or space the fields differently.
    with suppress(ValueError, RecursionError):
        body = json.dumps(json.loads(body), sort_keys=True).encode()
    return hashlib.sha256(f"{request.method} {request.get_full_path()} ".encode() + body).hexdigest()


def _replay(first: StoredAnswer, fingerprint: str) -> HttpResponse:
    if first.fingerprint != fingerprint:
        raise ApiError(409, "idempotency_key_reused", _("This Idempotency-Key was used for another request."))
    return HttpResponse(
        cipher.decrypt(first.encrypted_body),
        status=first.status,
        content_type="application/json",
        headers={"Idempotent-Replayed": "true"},
    )
