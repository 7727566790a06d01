"""Who may do what. A role is an auth group of the same name; Django's model permissions play no part."""

from enum import Enum, auto

from django.contrib.auth.models import Group, User
from django.core.exceptions import PermissionDenied
from django.db import models
from django.db.models import Q, QuerySet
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


class Forbidden(PermissionDenied):
    def __init__(self, ability: Ability) -> None:
        super().__init__()
        self.roles_that_may = [role for role in Role if ability in _ABILITIES[role]]


def require(request: HttpRequest, ability: Ability) -> None:
    if not can(request, ability):
        raise Forbidden(ability)


def roles_of(user: User) -> list[Role]:
    return [Role(group.name) for group in user.groups.all() if group.name in Role.values]


def colleagues(*, also: int | None = None) -> QuerySet[User]:
    """Those who can log in and have a role, and the user with the id `also`."""
    with_role = User.objects.filter(groups__name__in=Role.values)
    at_work = Q(is_active=True, is_staff=True) & (Q(is_superuser=True) | Q(pk__in=with_role))
    return User.objects.filter(at_work | Q(pk=also)).order_by("first_name", "username")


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
