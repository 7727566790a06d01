"""One story of a customer: what comes next, then what happened and what was skipped, latest first."""

import traceback

from django.core.paginator import Paginator
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.panels import Panel, panel
from billing.forecasts.forecast import forecast
from core import clock
from customers import locking
from customers.models import Customer, TimelineEntry

PAGE_SIZE = 100


@panel(Customer, 50)
def timeline(request: HttpRequest, customer: Customer) -> Panel:
    entries = TimelineEntry.objects.filter(customer=customer).order_by("-at", "-pk")
    page = Paginator(entries, PAGE_SIZE).get_page(request.GET.get("timeline"))
    happened = [[entry.at, entry.text(customer.currency), display.who(entry.actor)] for entry in page]
    planned, failure = [], ""
    try:
        planned = _planned(customer) if page.number == 1 else []
    except Exception:
        # The error that parks a customer stops the forecast too, just when staff need this page most.
        failure = traceback.format_exc()
    note = (
        _("Planned steps show what happens if nothing is paid and billing is not paused.") if planned else ""
    )
    earlier = display.button(f"?timeline={page.number + 1}", _("Earlier"))
    return Panel(
        _("Timeline"),
        note=_("What comes next could not be worked out.") if failure else note,
        headings=[_("time"), _("what"), _("who")],
        rows=[*planned, *happened],
        text=failure,
        buttons=[earlier] if page.has_next() else [],
    )


def _planned(customer: Customer) -> list[list[object]]:
    steps = forecast(locking.snapshot(customer.id, now=clock.now()))
    return [[step.at, step.text(customer.currency), display.badge(_("Planned"))] for step in reversed(steps)]
