"""Stopping billing, and letting it go on."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from backoffice.forms import ReasonForm
from backoffice.remedies import remedy
from backoffice.roles import Ability
from backoffice.sections.subscriptions.subscriptions import released_message
from backoffice.staff_actions import AccountAction, Action, Call
from core.copy_guard import is_copy
from core.models import Controls
from customers.batch import Account
from customers.models import StaffTask
from dunning import brakes
from invoices.models import Invoice
from subscriptions.models import Subscription

_OLD_SYSTEM = _("Invoices, charges and letters start at once. Stop billing in the old system first.")

REMEDIES = [
    remedy(brakes.MASS_SUSPENSION, "allow-suspensions"),
    remedy(brakes.IMPORTED, "release-all"),
    remedy(brakes.LATE_RENEWAL, "bill-missed", "skip-missed", on=Subscription),
]


def _is_on(brake: str, about: object = "") -> bool:
    return StaffTask.objects.filter(kind=brake, about=str(about), closed_at=None).exists()


@Action(
    "pause",
    _("Pause billing"),
    Ability.OPERATE,
    form=ReasonForm,
    offered=lambda nothing: not Controls.load().paused,
    explanation=_(
        "Stops all invoicing, charges, letters and suspensions. Money that arrives is still booked, "
        "and customers still get their sign-in links."
    ),
    dangerous=True,
)
def pause(call: Call) -> None:
    brakes.pause(call.data["reason"], now=call.now, actor=call.actor)


@Action(
    "unpause",
    _("Resume billing"),
    Ability.OPERATE,
    offered=lambda nothing: Controls.load().paused and not is_copy(),
    explanation=_("Everything that fell due during the pause is done now."),
)
def unpause(call: Call) -> None:
    brakes.resume()


@Action(
    "allow-suspensions",
    _("Allow today's suspensions"),
    Ability.OPERATE,
    offered=lambda nothing: _is_on(brakes.MASS_SUSPENSION),
    explanation=_("Check first that payments are arriving and are being booked."),
    dangerous=True,
)
def allow_suspensions(call: Call) -> None:
    brakes.allow_suspensions(now=call.now, actor=call.actor)


@Action(
    "release-all",
    _("Release everything imported"),
    Ability.OPERATE,
    above=Subscription,
    offered=lambda nothing: _is_on(brakes.IMPORTED) or brakes.anything_unreleased(),
    explanation=_OLD_SYSTEM,
    in_batches=True,
)
@Action(
    "release",
    _("Release"),
    Ability.OPERATE,
    on=Subscription,
    offered=lambda subscription: subscription.awaiting_release,
    explanation=_OLD_SYSTEM,
    order=1,
)
def release(call: Call) -> str:
    chosen = [call.target.id] if call.target else None
    return released_message(brakes.release_imported(chosen, now=call.now, actor=call.actor))


@Action(
    "release-invoice",
    _("Release"),
    Ability.OPERATE,
    on=Invoice,
    offered=lambda invoice: brakes.releasable(Invoice.objects.filter(pk=invoice.pk, status="open")).exists(),
    explanation=_OLD_SYSTEM,
    order=1,
)
def release_invoice(call: Call) -> None:
    brakes.release_invoices(Invoice.objects.filter(pk=call.target.pk), now=call.now, actor=call.actor)


@AccountAction(
    "bill-missed",
    _("Bill the missed periods"),
    Ability.GIVE_CONCESSIONS,
    on=Subscription,
    offered=lambda subscription: _is_on(brakes.LATE_RENEWAL, subscription.id),
    explanation=_("Every missed period is invoiced and collected in the usual way."),
    order=2,
)
def bill_missed(account: Account, subscription: Subscription, data: dict[str, Any]) -> None:
    brakes.bill_missed(account, subscription)


@AccountAction(
    "skip-missed",
    _("Skip the missed periods"),
    Ability.GIVE_CONCESSIONS,
    on=Subscription,
    offered=lambda subscription: _is_on(brakes.LATE_RENEWAL, subscription.id),
    explanation=_("Periods that have run out are forgiven. Billing goes on with the one now running."),
    order=3,
)
def skip_missed(account: Account, subscription: Subscription, data: dict[str, Any]) -> None:
    brakes.skip_missed(account, subscription)
