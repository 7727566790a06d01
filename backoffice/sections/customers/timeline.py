"""One story of a customer: what comes next, then what happened, was sent or was skipped, latest first."""

from django.db.models.functions import Coalesce
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from backoffice import display, panels
from backoffice.panels import Panel, panel
from backoffice.sections.customers import letters, outlook
from core import logs
from customers.batch import SYSTEM
from customers.models import Customer, TimelineEntry
from notifications import delivery
from notifications.models import Message

PAGE_SIZE = 30


@panel(Customer, 21)
def timeline(request: HttpRequest, customer: Customer) -> Panel:
    # A letter stands for itself, in place of the entry that says it was sent. One that was skipped has only its entry.
    entries = TimelineEntry.objects.filter(customer=customer).exclude(kind=delivery.SENT)
    mail = Message.objects.filter(customer=customer, sent_with=None).exclude(status=Message.Status.SKIPPED)
    dated = mail.annotate(at=Coalesce("sent_at", "queued_at"))
    both = (
        entries.values_list("at", "id").union(dated.values_list("at", "id"), all=True).order_by("-at", "-id")
    )
    places, turns = panels.page_of(request, "timeline", both, PAGE_SIZE)
    ids = [pk for _at, pk in places]
    told = {
        **{
            one.id: [one.text(customer.currency), display.who(one.actor)]
            for one in entries.filter(pk__in=ids)
        },
        **{
            one.id: [_letter(one), display.who(SYSTEM)]
            for one in mail.filter(pk__in=ids).defer("text", "html")
        },
    }
    ahead = outlook.of(request, customer)
    planned = [
        [step.at, step.text(customer.currency), display.badge(_("Planned"))]
        for step in reversed(ahead.planned)
        if request.GET.get("timeline", "1") == "1"
    ]
    note = (
        _("Planned steps show what happens if nothing is paid and billing is not paused.") if planned else ""
    )
    return Panel(
        _("Timeline"),
        note=_("What comes next could not be worked out.") if ahead.failure else note,
        headings=[_("time"), _("what"), _("who")],
        rows=[*planned, *([at, *told[pk]] for at, pk in places if pk in told)],
        text=logs.redact(ahead.failure),
        buttons=turns,
    )


def _letter(letter: Message) -> str:
    subject = display.link(letter, capfirst(str(letter)))
    return format_html("{}: {} {}", capfirst(_("letter")), subject, letters.standing(letter))
