"""Whether anyone would hear that billing has stopped."""

from django.conf import settings
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, panels
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.staff_actions import Action, Call, buttons
from core.copy_guard import is_copy
from core.models import Heartbeat
from core.refusals import Refusal
from monitoring import channels

_NOBODY = _(
    "Nobody would get an alert. Give an administrator an email address, or set BILLING_ALERT_EMAILS or "
    "BILLING_ALERT_URLS."
)


class AlertNotSent(Refusal):
    code = "alert_not_sent"


@panel(panels.STATUS, 45)
def alert_channels(request: HttpRequest) -> Panel:
    states = channels.states()
    note: object = "" if states else _NOBODY
    if states and not settings.BILLING_ALERT_URLS:
        note = _("Email cannot report a dead mail server. Add a messenger with BILLING_ALERT_URLS.")
    return Panel(
        _("Alerts"),
        note=note,
        headings=[_("channel"), _("status"), _("last delivered")],
        rows=[[channel.name, _state(last), last.completed_at] for channel, last in states],
        buttons=buttons(request, "test-alert") if states else [],
        alarming=any(last.error for _channel, last in states),
    )


def _state(last: Heartbeat) -> str:
    if last.error:
        return display.with_note(display.badge(_("Failing"), "bad"), last.error)
    return display.badge(_("Working"), "good") if last.completed_at else display.badge(_("Not tried yet"))


@Action(
    "test-alert",
    _("Send a test alert"),
    Ability.OPERATE,
    offered=lambda nothing: not is_copy(),
    explanation=_("It goes to every channel for alerts. See that it arrives."),
    # A failure is kept although the action is refused, and no transaction waits for a slow service.
    in_batches=True,
)
def send_test(call: Call) -> str:
    results = channels.send_test()
    if not results:
        raise AlertNotSent(_NOBODY)
    took = ", ".join(channel.name for channel, failure in results.items() if not failure)
    sent = gettext("The test alert was sent: %(channels)s.") % {"channels": took} if took else ""
    if failures := "; ".join(filter(None, results.values())):
        raise AlertNotSent(
            f"{gettext('Not delivered: %(failures)s') % {'failures': failures}} {sent}".strip()
        )
    return sent
