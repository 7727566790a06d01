from django.http import HttpRequest
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.display import Column
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.screens import Screen
from backoffice.staff_actions import Action, Call
from core.phrases import show_money
from payments.attempts import callbacks
from payments.gateways.base import Subject
from payments.models import ReceivedCallback

_SUBJECTS: dict[str, object] = {
    Subject.ORDER: _("payment"),
    Subject.REFUND: _("refund"),
    Subject.DISPUTE: _("dispute"),
    Subject.RECEIPT: _("fiscal receipt"),
}


def _attempt(callback: ReceivedCallback) -> str:
    if not (attempt := callback.attempt):
        return ""
    customer = attempt.customer
    return display.link(attempt, f"{customer.name}, {show_money(attempt.amount, customer.currency)}")


class Callbacks(Screen):
    model = ReceivedCallback
    starts_at = "gateways"
    when_empty = _(
        "What gateways report about payments will be here. Give each gateway its callback address."
    )
    related = ["attempt__customer"]
    columns = [
        "received_at",
        "gateway",
        Column(_("type"), lambda callback: _SUBJECTS.get(callback.hint.get("subject", ""))),
        Column(_("status"), lambda callback: display.status(callback, "state"), "state"),
        Column(_("payment attempt"), _attempt),
    ]
    details = [
        "sender",
        "note",
        Column(_("further refused callbacks, not logged"), lambda callback: callback.more_refused or None),
    ]
    list_filter = ["state", "gateway"]

    def title_of(self, row: ReceivedCallback) -> str:
        return capfirst(str(self.opts.verbose_name))


# Card tokens are blanked, but a body still holds the payer's details.
@panel(ReceivedCallback, 10, needs=Ability.ADMINISTER)
def body(request: HttpRequest, callback: ReceivedCallback) -> Panel | None:
    return Panel(_("body"), text=callback.body) if callback.body else None


@Action(
    "replay-callback",
    _("Replay"),
    Ability.OPERATE,
    on=ReceivedCallback,
    offered=lambda callback: callback.is_authentic,
    explanation=_("The gateway is asked again about what the callback names. Nothing is booked twice."),
    in_rows=True,
)
def replay(call: Call) -> None:
    callbacks.replay(ReceivedCallback.objects.filter(pk=call.target.pk))
