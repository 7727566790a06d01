"""Whom a browser is signed in as. An accountant may have several customers open, so there is a visit for each."""

import time
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core import signing
from django.http import HttpRequest, HttpResponse

from core import clock
from customers.links import SHORT_LIVED, Grant
from customers.models import Customer

LENGTH = timedelta(hours=1)
# They share one cookie, and a browser drops a cookie of over 4 KiB.
MOST = 10

_VISITS = "portal_visits"
_ERRAND = "portal_errand"
_OUTCOME = "portal_outcome"
_OUTCOME_LASTS = timedelta(minutes=1)


@dataclass(frozen=True)
class Visit:
    grant: Grant
    ends: float  # in real time, so that moving a sandbox's clock signs nobody out


def customer_ids(request: HttpRequest) -> list[UUID]:
    """The latest visit comes last."""
    return list(_read(request))


def grant_for(request: HttpRequest, customer: Customer) -> Grant | None:
    visit = _read(request).get(customer.id)
    return visit.grant if visit and not visit.grant.is_revoked(customer) else None


def is_full(request: HttpRequest, customer: Customer) -> bool:
    """Whether the visit began with a link from the product or a sign-in link."""
    grant = grant_for(request, customer)
    return grant is not None and grant.full


def begin(request: HttpRequest, response: HttpResponse, customer: Customer, grant: Grant) -> None:
    visits, held = _read(request), grant_for(request, customer)
    earlier = visits.pop(customer.id, None)
    # Opening a letter must not take away the power of a sign-in link that is still good.
    if earlier and held and held.full and not grant.full and not held.has_expired(clock.now()):
        visits[customer.id] = earlier
    else:
        visits[customer.id] = Visit(grant, time.time() + LENGTH.total_seconds())
    _write(response, list(visits.values())[-MOST:])


def end(request: HttpRequest, response: HttpResponse, customer_id: UUID) -> None:
    _write(response, [visit for pk, visit in _read(request).items() if pk != customer_id])


def note_errand(response: HttpResponse, customer_id: UUID, address: str) -> None:
    """Remember the page that asked for a sign-in, so that the link in the letter leads back to it."""
    _set_cookie(response, _ERRAND, [customer_id.hex, address], SHORT_LIVED)


def errand(request: HttpRequest, customer_id: UUID) -> str:
    noted = _get_cookie(request, _ERRAND, SHORT_LIVED)
    return str(noted[1]) if noted and noted[0] == customer_id.hex else ""


def forget_errand(response: HttpResponse) -> None:
    response.delete_cookie(_ERRAND)


def note_outcome(response: HttpResponse, address: str, sentence: str) -> None:
    _set_cookie(response, _OUTCOME, [address, sentence], _OUTCOME_LASTS)


def outcome(request: HttpRequest) -> str:
    """Only on the page that it was noted for, and not in another tab."""
    noted = _get_cookie(request, _OUTCOME, _OUTCOME_LASTS)
    return str(noted[1]) if noted and noted[0] == request.get_full_path() else ""


def forget_outcome(response: HttpResponse) -> None:
    response.delete_cookie(_OUTCOME)


def _read(request: HttpRequest) -> dict[UUID, Visit]:
    visits = (Visit(Grant.unpack(*grant), ends) for grant, ends in _get_cookie(request, _VISITS, LENGTH))
    return {visit.grant.customer_id: visit for visit in visits if time.time() < visit.ends}


def _write(response: HttpResponse, visits: list[Visit]) -> None:
    _set_cookie(response, _VISITS, [[visit.grant.pack(), visit.ends] for visit in visits], LENGTH)


def _get_cookie(request: HttpRequest, name: str, lifetime: timedelta) -> list[Any]:
    try:
        return list(signing.loads(request.COOKIES.get(name, ""), salt=name, max_age=lifetime))
    except signing.BadSignature:
        return []


def _set_cookie(response: HttpResponse, name: str, value: list[Any], lifetime: timedelta) -> None:
    response.set_cookie(
        name,
        signing.dumps(value, salt=name),
        max_age=lifetime,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
