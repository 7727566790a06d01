"""Whether billing is working; if not, why, what to do, and whom it concerns."""

from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.text import capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation, panels, places, roles
from backoffice.panels import Panel, panel
from backoffice.roles import Ability, Role, can
from backoffice.screens import listing
from backoffice.staff_actions import buttons
from core import clock, logs
from core.models import Controls
from customers.models import Customer, StaffTask
from invoices.models import Invoice
from monitoring import causes, channels, diagnosis, jobs, reading, watchdog
from monitoring.causes import Cause
from monitoring.diagnosis import Diagnosis
from monitoring.pulse import WATCHDOG, Pulse
from monitoring.watchdog import Finding
from monitoring.watchdog.checks import MOST_LINKS, About


@navigation.page("status/", "status", needs=Ability.VIEW)
def status_page(request: HttpRequest) -> HttpResponse:
    found = diagnosis.diagnose([*watchdog.findings(clock.now()), *reading.wrong_books()])
    diagnosis.remember(found)
    return navigation.render(
        request,
        gettext("System status"),
        "backoffice/status.html",
        causes=[_shown(request, one) for one in found],
        whom_to_tell=_whom_to_tell(request, found),
        is_unwatched=not settings.SANDBOX and not _is_recent(Pulse.read(), WATCHDOG),
        panels=panels.collect(request, panels.STATUS),
    )


def _whom_to_tell(request: HttpRequest, found: Sequence[Diagnosis]) -> str:
    """A manager who follows the banner here cannot start a worker."""
    if can(request, Ability.OPERATE) or not any(one.is_stoppage for one in found):
        return ""
    administrators = roles.colleagues().filter(Q(is_superuser=True) | Q(groups__name=Role.ADMINISTRATOR))
    return ", ".join(map(display.person, administrators.distinct()))


def summary(request: HttpRequest) -> Panel:
    """For the dashboard."""
    found = [one for one in diagnosis.diagnose(watchdog.findings(clock.now())) if one.is_urgent]
    return Panel(
        _("System status"),
        note=" ".join(f"{one.cause.title}." for one in found) or _("All checks pass."),
        buttons=[display.button(reverse("admin:status"), _("See what to do"))] if found else [],
        alarming=bool(found),
    )


def _shown(request: HttpRequest, one: Diagnosis) -> dict[str, object]:
    since = one.since or min((finding.oldest for finding in one.symptoms if finding.oldest), default=None)
    return {
        "cause": one.cause,
        "is_urgent": one.is_urgent,
        "since": since and display.show(since),
        "detail": logs.redact(one.detail),
        "buttons": display.toolbar(*buttons(request, *one.cause.actions), _way_to(request, one.cause)),
        "symptoms": [
            {
                "finding": finding,
                "since": finding.oldest and display.show(finding.oldest),
                "links": _links(finding),
                "has_more": len(finding.names) == MOST_LINKS < finding.count,
                "remark": "" if one.detail and one.detail in finding.remark else logs.redact(finding.remark),
            }
            for finding in one.symptoms
            if not (one.cause is causes.PAUSED and finding.name == "paused")
        ],
        # The symptoms of a stoppage all go with it, so nobody needs to read them first.
        "is_folded": one.is_stoppage,
    }


def _way_to(request: HttpRequest, cause: Cause) -> str:
    tab = next((tab for _entry, tab in places.TABS if tab.name == cause.page), None)
    return display.button(tab.url, capfirst(tab.title)) if tab and navigation.may_open(request, tab) else ""


def _links(finding: Finding) -> list[str]:
    names, found = finding.names, dict[str, str]()
    if About.CUSTOMERS in finding.about:
        found |= {
            one.external_id: display.link(one) for one in Customer.objects.filter(external_id__in=names)
        }
    if About.INVOICES in finding.about:
        invoices = Invoice.objects.filter(number__in=names, status=Invoice.Status.OPEN).select_related(
            "customer"
        )
        found |= {
            one.number: display.link(one, f"№\N{NO-BREAK SPACE}{one.number} {one.customer}")
            for one in invoices
        }
    return [found[name] for name in dict.fromkeys(names) if name in found]


@panel(panels.STATUS, 30)
def brakes_on(request: HttpRequest) -> Panel | None:
    return listing(
        request,
        StaffTask,
        lambda rows: rows.filter(closed_at=None, blocks_billing=True).exclude(kind__in=causes.WAITS),
        title=_("Billing is waiting for staff"),
        query="closed=no&blocks_billing__exact=1",
        without=(),
    )


@panel(panels.STATUS, 42)
def processes(request: HttpRequest) -> Panel:
    return _heartbeats(_("Processes"), _("process"), Pulse.read(), list(jobs.PROCESSES))


@panel(panels.STATUS, 47)
def pause_switch(request: HttpRequest) -> Panel | None:
    controls = Controls.load()
    if not controls.paused_at:
        note = _("In an emergency, this stops all invoices, charges, letters and suspensions.")
        switch = buttons(request, "pause")
        return Panel(_("Pause switch"), note=note, buttons=switch) if switch else None
    facts = [
        (_("paused at"), controls.paused_at),
        (_("paused by"), display.who(controls.paused_by)),
        (_("reason"), controls.pause_reason),
    ]
    return Panel(_("Pause switch"), facts=facts, buttons=buttons(request, "unpause"))


@panel(panels.STATUS, 50)
def background_jobs(request: HttpRequest) -> Panel:
    pulse = Pulse.read()
    failing = [
        name
        for name, last in sorted(pulse.heard.items())
        if last.error and name not in jobs.PROCESSES and not name.startswith(channels.PREFIX)
    ]
    names = list(dict.fromkeys([*failing, *jobs.JOBS, *settings.BILLING_CHORES]))
    return _heartbeats(_("background jobs"), _("job"), pulse, names)


def _heartbeats(title: object, heading: object, pulse: Pulse, names: Sequence[str]) -> Panel:
    heard = [pulse.heard[name] for name in names if name in pulse.heard]
    ran_at = {last.name: last.ran_at for last in heard}
    return Panel(
        title,
        headings=[heading, _("status"), _("last ran")],
        rows=[[jobs.title(name), _state(pulse, name), ran_at.get(name)] for name in names],
        text="\n".join(f"{jobs.title(last.name)}\n{logs.redact(last.error)}" for last in heard if last.error),
    )


def _state(pulse: Pulse, name: str) -> str:
    if name not in pulse.heard:
        return display.badge(_("Has not run yet"))
    if pulse.heard[name].error:
        return display.badge(_("error"), "bad")
    if not _is_recent(pulse, name):
        return display.badge(_("Not running"), "bad")
    if name == "bank_statements" and not settings.BILLING_BANK_TOKEN:
        return display.badge(_("Not set up"))
    return display.badge(_("Working"), "good")


def _is_recent(pulse: Pulse, name: str) -> bool:
    if name == WATCHDOG:
        return pulse.now - pulse.heard_at(name) < timedelta(seconds=3 * settings.BILLING_WATCH_SECONDS)
    return not pulse.is_quiet(name)
