"""The first steps, each with the buttons that take it."""

import secrets

from django import forms
from django.conf import settings
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from backoffice import contents, display, first_hour, navigation, panels
from backoffice.first_hour import State
from backoffice.forms import StaffForm
from backoffice.panels import Panel, panel
from backoffice.roles import Ability, can
from backoffice.staff_actions import Action, Call
from dunning import brakes
from monitoring import channels
from notifications.models import Endpoint
from payments import registry

TITLE = _("First steps")
# Steps that have no button until another is done.
_AFTER = {
    "account": "seller",
    "transfers": "seller",
    "import": "plans",
    "forecast": "import",
    "release": "forecast",
}


def comes_first(request: HttpRequest) -> bool:
    return can(request, Ability.ADMINISTER) and not first_hour.is_billing() and bool(first_hour.left_to_do())


@navigation.page("start/", "start", needs=Ability.ADMINISTER)
def checklist_page(request: HttpRequest) -> HttpResponse:
    states = first_hour.states()
    left = [step for step, state in states if state is State.TO_DO]
    controls = _controls(request, {step.key for step, state in states if state is State.DONE})
    numbers = {step.key: number for number, (step, _state) in enumerate(states, start=1) if step in left}
    lines = [
        {
            "step": step,
            "state": state.name.lower(),
            "toggle": "take-up-step" if state is State.DECLINED else "decline-step",
            "after": numbers.get(_AFTER.get(step.key, "")) if state is State.TO_DO else None,
            "is_next": step in left[:1],
            "buttons": [] if state is State.DECLINED else controls[step.key],
            "setting": step.setting() if state is State.TO_DO else "",
        }
        for step, state in states
    ]
    return navigation.render(
        request,
        TITLE,
        "backoffice/start/checklist.html",
        lines=lines,
        done=len(states) - len(left),
        total=len(states),
        once=secrets.token_hex(16),
    )


def _controls(request: HttpRequest, done: set[str]) -> dict[str, list[str]]:
    back = urlencode({"next": request.get_full_path()})

    def act(slug: str, label: StrOrPromise = "", target: Model | None = None, query: str = "") -> list[str]:
        action = contents.site().staff_actions[slug][0]
        url = f"{action.url(target)}?{back}{query}"
        return [display.button(url, label or action.title)] if action.offered(target) else []

    def page(name: str, label: StrOrPromise) -> list[str]:
        return [display.button(f"{reverse(f'admin:{name}')}?{back}", label)]

    gateways, endpoint = registry.names(), Endpoint.objects.order_by("created_at").last()
    own_address = [] if channels.administrators() else act("edit-user", _("Give my email"), request.user)  # type: ignore[arg-type]
    can_alert = first_hour.has_mail_server() or settings.BILLING_ALERT_URLS
    is_waiting = brakes.anything_unreleased()
    return {
        "seller": act("edit-seller") if "seller" in done else act("name-seller", _("Fill them in")),
        "account": page("seller", _("Edit")) if "account" in done else act("add-bank-account"),
        "transfers": act("choose-transfers", _("Edit") if "transfers" in done else _("Choose")),
        "plans": [*act("add-plan", query="&and_back=1"), *act("load-catalogue")],
        "gateway": [
            *(act("check-gateway") if gateways and "gateway" not in done else ()),
            *(page("gateways", _("Payment gateways")) if gateways else ()),
        ],
        "letter": act("test-letter"),
        "key": act("issue-key"),
        "webhook": act("test-endpoint", target=endpoint) if endpoint else act("add-endpoint"),
        "alerts": [*(act("test-alert") if channels.configured() else ()), *own_address] if can_alert else [],
        "import": page("import", _("Import a file")) if "plans" in done else [],
        "forecast": page("import-forecast", _("See the forecast")) if is_waiting else [],
        "release": act("release-all", _("Release")) if "forecast" in done else [],
    }


@panel(panels.HOME, 0, needs=Ability.ADMINISTER)
def reminder(request: HttpRequest) -> Panel | None:
    """For an owner whose first subscriber came before the last step."""
    if not (first_hour.was_begun_lately() and (left := first_hour.left_to_do())):
        return None
    note = gettext("Setting up is not finished: %(steps)s.") % {
        "steps": "; ".join(str(step.title) for step in left)
    }
    return Panel(note=note, buttons=[display.button(reverse("admin:start"), TITLE)])


class StepForm(StaffForm):
    step = forms.ChoiceField(
        label=_("step"),
        choices=lambda: [(step.key, step.title) for step in first_hour.STEPS if step.is_optional],
    )


@Action("decline-step", _("Skip a step"), Ability.ADMINISTER, form=StepForm)
def decline(call: Call) -> str:
    first_hour.decline(call.data["step"])
    return gettext("Skipped. You can come back to it in Settings, under “First steps”.")


@Action("take-up-step", _("Take up a skipped step"), Ability.ADMINISTER, form=StepForm)
def take_up(call: Call) -> None:
    first_hour.take_up(call.data["step"])
