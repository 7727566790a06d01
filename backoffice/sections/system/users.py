from typing import Any

from django import forms
from django.contrib.auth import password_validation, update_session_auth_hash
from django.contrib.auth.models import Group, User
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.text import format_lazy
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, roles
from backoffice.display import Column
from backoffice.forms import StaffModelForm
from backoffice.roles import Ability, Role
from backoffice.screens import Screen
from backoffice.staff_actions import Action, Call
from core.models import Session

_DUTIES = {
    Role.MANAGER: _("customers, subscriptions, debts and discounts"),
    Role.ACCOUNTANT: _("documents, refunds and the month end"),
    Role.ADMINISTRATOR: _("everything, with plans, staff and keys"),
    Role.READ_ONLY: _("sees, and changes nothing"),
}


def _role_names(user: User) -> str:
    if user.is_superuser:
        return gettext("Superuser")
    names = ", ".join(str(role.label) for role in roles.roles_of(user))
    return names or display.badge(_("No role"), "warning")


def spare_superuser(request: HttpRequest, user: User) -> None:
    if user.is_superuser and not request.user.is_superuser:
        raise PermissionDenied(gettext("Only a superuser can change a superuser."))


class Users(Screen):
    model = User
    when_empty = _("Add colleagues, and give each a role.")
    needs = Ability.ADMINISTER
    columns = [
        "username",
        Column(_("full name"), display.person, "first_name"),
        "email",
        Column(_("roles"), _role_names),
        Column(_("can log in"), lambda user: user.is_active and user.is_staff),
        "last_login",
    ]
    ordering = ["username"]
    search_fields = ["username", "first_name", "last_name", "email"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).prefetch_related("groups")


class UserForm(StaffModelForm):
    roles = forms.MultipleChoiceField(
        label=_("roles"),
        choices=[(role.value, format_lazy("{}: {}", role.label, duties)) for role, duties in _DUTIES.items()],
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text=_("With no role, a colleague sees nothing."),
    )
    new_password = forms.CharField(
        label=_("new password"), strip=False, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )

    class Meta:
        model = User
        fields = ["username", "first_name", "last_name", "email", "is_active"]
        labels = {"is_active": _("can log in")}
        help_texts = {"username": "", "is_active": ""}

    def prepare(self) -> None:
        if not self.target:
            return
        spare_superuser(self.request, self.target)
        self.initial = {**self.initial, "roles": roles.roles_of(self.target)}
        self.fields["new_password"].required = False
        self.fields["new_password"].help_text = _("Leave empty to keep the present one.")
        # Nobody can lock themselves out, so an administrator always remains.
        self.fields["roles"].disabled = self.fields["is_active"].disabled = self.target == self.request.user

    def clean_new_password(self) -> str:
        if password := self.cleaned_data["new_password"]:
            password_validation.validate_password(password, self.instance)
        return str(password)


@Action("add-user", _("Add a colleague"), Ability.ADMINISTER, above=User, form=UserForm)
@Action("edit-user", _("Edit"), Ability.ADMINISTER, on=User, form=UserForm, in_rows=True)
def save(call: Call) -> User:
    user: User = call.form.instance
    user.is_staff = True
    if call.data["new_password"]:
        user.set_password(call.data["new_password"])
    user.save()
    if user == call.form.request.user:
        # A new password ends every session but the one that set it.
        update_session_auth_hash(call.form.request, user)
    roles.create_groups()
    user.groups.set(Group.objects.filter(name__in=call.data["roles"]))
    if not (call.data["roles"] or user.is_superuser):
        # With no role the admin is shut to them, and a role given later must not open an old browser.
        Session.objects.filter(user=user).delete()
    return user
