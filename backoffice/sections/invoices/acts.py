"""Acts: their list and pages, their files, and sending them."""

from datetime import date
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.text import capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation
from backoffice.display import Column, amount
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.screens import Screen, listing
from backoffice.sections.invoices.documents import DaysForm, ask_then_download
from backoffice.staff_actions import Action, Call
from core import clock
from core.refusals import Refusal
from core.workdays import DAY
from customers import locking
from customers.models import Customer
from invoices import downloads
from invoices.acts import printing, upd, writing
from invoices.models import Act, ActLine, Invoice
from reports import act_issuing, months

# Nearly all of a month's acts are dated its last day, so fewer days are no way round a low limit.
MOST_ACTS_IN_ARCHIVE = 10_000
MOST_ACTS_SENT = 10_000


class BadSelection(Refusal):
    code = "bad_selection"


class MonthFilter(admin.SimpleListFilter):
    title = _("month")
    parameter_name = "month"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        latest = months.of(clock.now().date())
        recent = months.between(months.shift(latest, -24), latest)[::-1]
        return [(f"{month:%Y-%m}", capfirst(months.show(month))) for month in recent]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        try:
            month = date.fromisoformat(f"{self.value()}-01")
            return queryset.filter(issue_date__gte=month, issue_date__lt=months.shift(month, 1))
        except ValueError:
            return queryset


def _kind(act: Act) -> str:
    if act.corrects:
        return display.link(
            act.corrects, gettext("Correction to act %(number)s") % {"number": act.corrects.number}
        )
    return gettext("Changes an earlier act") if act.is_correction else gettext("Act")


class Acts(Screen):
    model = Act
    starts_at = "invoices_invoice_changelist"
    when_empty = _("An act is issued for a company once its paid period has been served.")
    related = ["customer", "corrects"]
    columns = [
        "number",
        display.OWNER,
        "issue_date",
        Column(_("kind"), _kind),
        Column(_("total"), lambda act: amount(act.total, act.currency), "total"),
        Column(_("VAT"), lambda act: amount(act.vat, act.currency)),
        Column(_("sent to the customer"), lambda act: act.is_sent),
    ]
    details = [Column(_("contract"), lambda act: act.buyer.get("contract")), "issued_at"]
    ordering = ["-issue_date", "-pk"]
    list_filter = [MonthFilter]
    search_fields = ["=number", *display.OWNER_SEARCH]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows: QuerySet[Any] = super().get_queryset(request).annotate(is_sent=writing.is_sent())
        return rows

    def title_of(self, row: Act) -> str:
        return gettext("Act %(number)s") % {"number": row.number}

    def extra_buttons(self, request: HttpRequest, row: Act) -> list[str]:
        files = [("act-pdf", _("PDF")), *([("act-upd", _("UPD"))] if upd.can_have(row.customer) else [])]
        return [display.button(reverse(f"admin:{name}", args=[row.pk]), label) for name, label in files]

    def first_steps(self, request: HttpRequest) -> list[str]:
        return navigation.button_to(request, self.starts_at)

    def list_buttons(self, request: HttpRequest) -> list[str]:
        return [
            *super().list_buttons(request),
            display.button(reverse("admin:acts-archive"), _("Download acts")),
        ]


@panel(Act, 10)
def lines(request: HttpRequest, act: Act) -> Panel:
    return Panel(
        headings=[_("description"), _("days"), _("invoice"), _("VAT rate"), _("amount")],
        rows=[
            [
                line.description,
                line.start and line.end and display.days(line.start, line.end - DAY),
                display.link(line.invoice),
                line.get_vat_rate_display(),
                amount(line.amount, act.currency),
            ]
            for line in act.lines.select_related("invoice").order_by("pk")
        ],
    )


@panel(Act, 20)
def corrections(request: HttpRequest, act: Act) -> Panel | None:
    return listing(
        request,
        Act,
        lambda rows: rows.filter(corrects=act),
        title=_("corrections"),
        query=f"customer={act.customer_id}",
    )


@panel(Customer, 22)
def of_customer(request: HttpRequest, customer: Customer) -> Panel | None:
    return listing(request, Act, lambda rows: rows.filter(customer=customer), query=f"customer={customer.pk}")


@panel(Invoice, 27)
def of_invoice(request: HttpRequest, invoice: Invoice) -> Panel | None:
    own = ActLine.objects.filter(receivable=invoice.receivable_id).values("act")
    return listing(
        request, Act, lambda rows: rows.filter(pk__in=own), query=f"customer={invoice.customer_id}", limit=15
    )


@navigation.page("pdf/act/<uuid:pk>/", "act-pdf", needs=Ability.VIEW)
def act_pdf(request: HttpRequest, pk: UUID) -> HttpResponse:
    if not (act := printing.find(pk)):
        raise Http404
    return downloads.response(printing.pdf(act))


@navigation.page("xml/act/<uuid:pk>/", "act-upd", needs=Ability.VIEW)
def act_upd(request: HttpRequest, pk: UUID) -> HttpResponse:
    act = get_object_or_404(Act, pk=pk)
    try:
        return downloads.response(upd.document(act))
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect(display.url_of(act))


class ActsForm(DaysForm):
    companies_only = forms.BooleanField(label=_("Leave out individuals"), required=False, initial=True)

    def prepare(self) -> None:
        last_month = clock.now().date().replace(day=1) - DAY
        self.initial = {"first_date": last_month.replace(day=1), "last_date": last_month}
        self.initial |= {name: value for name in self.initial if (value := self.request.GET.get(name))}


@navigation.page("pdf/acts/", "acts-archive", needs=Ability.VIEW)
def acts_archive(request: HttpRequest) -> HttpResponse:
    return ask_then_download(request, gettext("Download acts"), ActsForm, _archive)


def _archive(**selection: Any) -> HttpResponse:
    acts, most = _dated(**selection), MOST_ACTS_IN_ARCHIVE
    if acts[: most + 1].count() > most:
        raise BadSelection(_("These days have more than %(most)s acts. Choose fewer days.") % {"most": most})
    return downloads.zipped("acts.zip", map(printing.pdf, acts.iterator()))


def _dated(first_date: date, last_date: date, companies_only: bool) -> QuerySet[Act]:
    acts = Act.objects.filter(issue_date__range=(first_date, last_date)).order_by("issue_date", "pk")
    if companies_only:
        acts = acts.exclude(customer__kind=Customer.Kind.PERSON)
    if not acts.exists():
        raise BadSelection(_("No act is dated within these days."))
    return acts


@Action(
    "send-act",
    _("Send the act"),
    Ability.SEND_DOCUMENTS,
    on=Act,
    explanation=_("The PDF goes to all of the customer's billing contacts."),
    in_rows=True,
)
def send_act(call: Call) -> None:
    with locking.locked(call.target.customer_id, now=call.now, actor=call.actor, wake=False) as account:
        writing.send(account, call.target.id)


@Action(
    "send-acts",
    _("Send acts"),
    Ability.SEND_DOCUMENTS,
    above=Act,
    form=ActsForm,
    explanation=_("An act is dated the last day served. Those already sent are passed over."),
    preview=lambda call: Panel(facts=[(_("acts within these days"), _dated(**call.data).count())]),
    in_batches=True,
)
def send_acts(call: Call) -> str:
    waiting = writing.unsent(_dated(**call.data)).values_list("pk", flat=True)
    count = writing.send_unsent(waiting[:MOST_ACTS_SENT], now=call.now, actor=call.actor)
    text = gettext("Acts queued for sending: %(count)s.") % {"count": count}
    return f"{text} {gettext('Press the button again to send the rest.')}" if waiting.exists() else text


@Action(
    "replace-act",
    _("Issue again with today's details"),
    Ability.KEEP_BOOKS,
    on=Act,
    offered=lambda act: not act.is_correction,
    explanation=_(
        "A correction takes this act back, and a new act states the same services with both parties' present "
        "details. If its month is closed, both are dated in the first open month."
    ),
    dangerous=True,
)
def replace_act(call: Call) -> Act:
    act_issuing.replace(call.target, now=call.now, actor=call.actor)
    return Act.objects.filter(customer=call.target.customer_id).latest("pk")
