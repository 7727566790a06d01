import json

from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.screens import Screen
from notifications.models import Event


class Events(Screen):
    model = Event
    starts_at = "customers_customer_changelist"
    when_empty = _(
        "Changes to customers, subscriptions and invoices will be listed here as your product sees them."
    )
    needs = Ability.ADMINISTER
    related = ["customer"]
    columns = ["type", display.OWNER, "at", "position"]
    search_fields = ["=type", *display.OWNER_SEARCH]

    def title_of(self, row: Event) -> str:
        return row.type


@panel(Event, 10)
def data(request: HttpRequest, event: Event) -> Panel:
    return Panel(_("data"), text=json.dumps(event.data, indent=2, ensure_ascii=False))
