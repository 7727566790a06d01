"""From the ids in an address to rows, and to the customer's lock."""

from contextlib import AbstractContextManager
from typing import Any, TypeVar
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from api.base import actor
from api.errors import ApiError, NotFound
from core import clock
from customers.batch import Account
from customers.models import Customer
from payments import settlement
from subscriptions.catalogue import UnknownPlan
from subscriptions.models import Plan

M = TypeVar("M", bound=Model)


def one(rows: QuerySet[M], **columns: Any) -> M:
    """A malformed id is not found either."""
    try:
        row = rows.filter(**columns).first()
    except (ValidationError, ValueError):
        row = None
    if row is None:
        raise missing(rows.model)
    return row


def missing(model: type[Model]) -> NotFound:
    return NotFound(_("Not found: %(what)s.") % {"what": model._meta.verbose_name})


def customer(external_id: str) -> Customer:
    return one(Customer.objects.all(), external_id=external_id)


def plan(code: str) -> Plan:
    """For a plan named in a body."""
    if found := Plan.objects.filter(code=code).first():
        return found
    raise UnknownPlan


def named_customer(external_id: str) -> Customer:
    """For a customer named in a body."""
    if found := Customer.objects.filter(external_id=external_id).first():
        return found
    raise ApiError(422, "unknown_customer", _("There is no such customer."))


def acting(request: HttpRequest, customer_id: UUID) -> AbstractContextManager[Account]:
    return settlement.acting_on(customer_id, now=clock.now(), actor=actor(request))
