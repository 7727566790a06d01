"""Who may do what. A role is an auth group of the same name; Django's model permissions play no part."""

from enum import Enum, auto

from django.contrib.auth.models import Group
from django.db import models
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _


class Role(models.TextChoices):
    MANAGER = "manager", _("Account manager")
    ACCOUNTANT = "accountant", _("Accountant")
    ADMINISTRATOR = "administrator", _("Administrator")
    READ_ONLY = "read-only", _("Read-only")


class Ability(Enum):
    VIEW = auto()
    SERVE_CUSTOMERS = auto()
    GIVE_CONCESSIONS = auto()
    CONFIRM_PAYMENTS = auto()
    CLOSE_TASKS = auto()
    SEND_DOCUMENTS = auto()
    # Whoever holds a customer's link can act as that customer.
    SEE_LINKS = auto()
    KEEP_BOOKS = auto()
    SET_RULES = auto()
    OPERATE = auto()
    ADMINISTER = auto()


_DESK = {
    Ability.VIEW,
    Ability.CONFIRM_PAYMENTS,
    Ability.CLOSE_TASKS,
    Ability.SEND_DOCUMENTS,
    Ability.SEE_LINKS,
}
_ABILITIES: dict[str, set[Ability]] = {
    Role.READ_ONLY: {Ability.VIEW},
    Role.MANAGER: {*_DESK, Ability.SERVE_CUSTOMERS, Ability.GIVE_CONCESSIONS},
    Role.ACCOUNTANT: {*_DESK, Ability.KEEP_BOOKS},
    Role.ADMINISTRATOR: set(Ability),
}


def can(request: HttpRequest, ability: Ability) -> bool:
    """Costs one query a request, however often it is asked."""
    if "abilities" not in vars(request):
        vars(request)["abilities"] = _abilities_of(request)
    return ability in vars(request)["abilities"]


def actor(request: HttpRequest) -> str:
    return f"staff:{request.user.get_username()}"


def create_groups() -> None:
    Group.objects.bulk_create([Group(name=role) for role in Role.values], ignore_conflicts=True)


def _abilities_of(request: HttpRequest) -> set[Ability]:
    user = request.user
    if not (user.is_active and user.is_staff):
        return set()
    if user.is_superuser:
        return set(Ability)
    return {ability for group in user.groups.all() for ability in _ABILITIES.get(group.name, ())}
