from django.utils.translation import gettext_lazy as _

from api import keys
from api.models import ApiKey
from backoffice import display
from backoffice.forms import StaffModelForm
from backoffice.panels import Panel
from backoffice.roles import Ability
from backoffice.screens import Screen
from backoffice.staff_actions import Action, Call


class Keys(Screen):
    model = ApiKey
    when_empty = _("Your product needs a key to call the API.")
    needs = Ability.ADMINISTER
    columns = ["name", "prefix", "read_only", "created_at", "revoked_at"]


class KeyForm(StaffModelForm):
    class Meta:
        model = ApiKey
        fields = ["name", "read_only"]


def shown_once(secret: str) -> Panel:
    note = _("Copy the secret now. It is not shown again.")
    return Panel(note=note, text=secret, buttons=[display.copy_button(secret, _("Copy the secret"))])


@Action("issue-key", _("Issue a key"), Ability.ADMINISTER, above=ApiKey, form=KeyForm)
def issue(call: Call) -> Panel:
    return shown_once(keys.issue(**call.data)[1])


@Action(
    "revoke-key",
    _("Revoke"),
    Ability.ADMINISTER,
    on=ApiKey,
    offered=lambda key: not key.revoked_at,
    explanation=_("The key stops working at once, for good."),
    in_rows=True,
    dangerous=True,
)
def revoke(call: Call) -> None:
    keys.revoke(call.target)
