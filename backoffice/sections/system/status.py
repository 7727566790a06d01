"""Whether billing is working, and the switches that stop and start it."""

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation, panels
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.screens import listing
from backoffice.staff_actions import buttons
from billing.engine import tick
from core import aftermath, clock
from core.models import Controls, Heartbeat
from core.nudges import Queue
from customers.models import StaffTask
from monitoring import watchdog

_JOBS = {
    tick.BEAT: _("Scheduler"),
    Queue.CUSTOMERS: _("Renewals and dunning"),
    Queue.GATEWAYS: _("Gateway calls"),
    Queue.MESSAGES: _("Sending letters"),
    "after_silence": _("Asking gateways after a silence"),
    "old_api_answers": _("Clearing old API answers"),
    aftermath.FOLLOW_UP: _("Work that follows a saved change"),
    aftermath.REDIS: _("Calls to Redis"),
    "old_failures": _("Clearing past errors"),
    "gateway_reconciliation": _("Reconciling with gateways"),
    "usage": _("Noticing new usage"),
    "acts": _("Issuing acts"),
    "reports": _("Updating reports"),
    "webhooks": _("Sending webhooks"),
    "bank_statements": _("Fetching statements from the bank"),
    "disputes": _("Asking gateways about disputes"),
    "statement_task": _("Closing the task for a missing statement"),
    "seller_details": _("Resuming billing that waited for the seller's details"),
    "digest": _("Managers' morning letters"),
    "watchdog": _("Watchdog"),
}


@navigation.page(
    "status/",
    "status",
    needs=Ability.VIEW,
)
def status_page(request: HttpRequest) -> HttpResponse:
    return navigation.render(request, gettext("System status"), panels=panels.collect(request, panels.STATUS))


@panel(panels.STATUS, 10)
def findings(request: HttpRequest) -> Panel:
    rows = [
        [found.label, found.count, found.oldest, found.detail] for found in watchdog.findings(clock.now())
    ]
    return Panel(
        _("Health checks"),
        note="" if rows else _("All checks pass."),
        headings=[_("what"), _("how many"), _("since"), _("details")],
        rows=rows,
        alarming=bool(rows),
    )


@panel(panels.STATUS, 20)
def pause_switch(request: HttpRequest) -> Panel:
    controls, switch = Controls.load(), buttons(request, "pause", "unpause")
    if not controls.paused:
        return Panel(_("Pause switch"), note=_("Billing is not paused."), buttons=switch)
    facts = [
        (_("paused at"), controls.paused_at),
        (_("paused by"), display.who(controls.paused_by)),
        (_("reason"), controls.why_paused),
    ]
    return Panel(_("Billing is paused"), facts=facts, buttons=switch, alarming=True)


@panel(panels.STATUS, 30)
def brakes_on(request: HttpRequest) -> Panel:
    title, query = _("Brakes"), "closed=no&blocks_billing__exact=1"
    waiting = {"closed_at": None, "blocks_billing": True}
    found = listing(
        request, StaffTask, lambda rows: rows.filter(**waiting), title=title, query=query, without=()
    )
    return found or Panel(title, note=_("No suspension or renewal is waiting for staff."))


@panel(panels.STATUS, 50)
def jobs(request: HttpRequest) -> Panel:
    beats = list(Heartbeat.objects.order_by("name"))
    return Panel(
        _("background jobs"),
        note="" if beats else _("No background job has run yet."),
        headings=[_("job"), _("last ran"), _("last completed work"), _("status")],
        rows=[
            [
                _JOBS.get(beat.name, beat.name),
                beat.ran_at,
                beat.completed_at,
                display.badge(_("error"), "bad") if beat.error else display.badge(_("No errors"), "good"),
            ]
            for beat in beats
        ],
        text="\n".join(f"{_JOBS.get(beat.name, beat.name)}\n{beat.error}" for beat in beats if beat.error),
    )
