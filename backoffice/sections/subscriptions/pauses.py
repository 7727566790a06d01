from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from backoffice.display import amount
from backoffice.forms import StaffForm
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.sections.subscriptions.reading import in_snapshot
from backoffice.staff_actions import AccountAction, buttons
from billing import pausing
from core.phrases import show_date
from core.workdays import DAY
from customers.batch import Account
from subscriptions import agreements
from subscriptions.models import Status, Subscription


def _is_paused(subscription: Subscription) -> bool:
    return bool(subscription.status == Status.PAUSED)


class PauseForm(StaffForm):
    until = forms.DateField(label=_("resumes on"))

    def prepare(self) -> None:
        account, subscription = in_snapshot(self.target)
        start = pausing.first_day(account, subscription)
        last = start + pausing.LONGEST
        self.initial = {"until": subscription.paused_until}
        self.fields["until"].widget.attrs |= {"min": str(max(start, account.today) + DAY), "max": str(last)}
        self.fields["until"].help_text = _("The pause runs from %(first)s, and can last until %(last)s.") % {
            "first": show_date(start),
            "last": show_date(last),
        }


@AccountAction(
    "pause-subscription",
    _("Pause the subscription"),
    Ability.SERVE_CUSTOMERS,
    on=Subscription,
    form=PauseForm,
    offered=lambda subscription: (
        not subscription.pauses_on and pausing.is_offered(*in_snapshot(subscription))
    ),
    explanation=_(
        "When the paid days are over, access closes and nothing is billed. An unpaid renewal is withdrawn, "
        "and a planned cancellation is undone."
    ),
    order=40,
)
@AccountAction(
    "move-pause",
    _("Change the end of the pause"),
    Ability.SERVE_CUSTOMERS,
    on=Subscription,
    form=PauseForm,
    offered=lambda subscription: subscription.pauses_on,
    in_toolbar=False,
)
def pause(account: Account, subscription: Subscription, data: dict[str, Any]) -> None:
    pausing.pause(account, subscription, data["until"])


@AccountAction(
    "call-off-pause",
    _("Call off the pause"),
    Ability.SERVE_CUSTOMERS,
    on=Subscription,
    offered=lambda subscription: subscription.pauses_on and not _is_paused(subscription),
    explanation=_("The subscription renews as usual."),
    in_toolbar=False,
)
@AccountAction(
    "end-pause",
    _("Resume today"),
    Ability.SERVE_CUSTOMERS,
    on=Subscription,
    offered=_is_paused,
    explanation=_("Access opens now, and a new period begins today. It is invoiced, or charged, as usual."),
    in_toolbar=False,
)
def resume(account: Account, subscription: Subscription, data: dict[str, Any]) -> None:
    pausing.resume(account, subscription)


@panel(Subscription, 2)
def planned(request: HttpRequest, subscription: Subscription) -> Panel | None:
    if not (until := subscription.paused_until):
        return None
    price = agreements.expected(*in_snapshot(subscription)).on(until).rate_on(until).amount
    return Panel(
        _("Paused") if _is_paused(subscription) else _("A pause is planned"),
        facts=[
            (_("pause starts"), subscription.pauses_on),
            (_("resumes on"), until),
            (_("price of the next renewal"), amount(price, subscription.plan.currency)),
        ],
        buttons=buttons(request, "end-pause", "move-pause", "call-off-pause", target=subscription),
    )
