"""Downloading and sending invoices, credit notes, acts and reconciliation statements."""

import io
import zipfile
from collections.abc import Callable
from datetime import date
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation
from backoffice.forms import StaffForm
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.staff_actions import AccountAction, Action, Call
from core import clock
from core.refusals import Refusal
from core.workdays import DAY
from customers.batch import Account
from customers.models import Customer
from invoices import acts, documents, downloads, paperwork
from invoices.models import CreditNote, Invoice
from notifications.outbox import Attachment
from payments import account_statement

MOST_ACTS_IN_ARCHIVE = 200
MOST_ACTS_SENT = 10_000


class BadSelection(Refusal):
    code = "bad_selection"


class DaysForm(StaffForm):
    first_date = forms.DateField(label=_("first day"))
    last_date = forms.DateField(label=_("last day"))

    def clean(self) -> dict[str, Any]:
        days = self.cleaned_data
        if not self.errors and days["first_date"] > days["last_date"]:
            raise forms.ValidationError(account_statement.BadRange.message)
        return days


class ThisYearForm(DaysForm):
    def prepare(self) -> None:
        today = clock.now().date()
        self.initial = {"first_date": today.replace(month=1, day=1), "last_date": today}


class ActsForm(DaysForm):
    companies_only = forms.BooleanField(label=_("Leave out individuals"), required=False, initial=True)

    def prepare(self) -> None:
        last_month = clock.now().date().replace(day=1) - DAY
        self.initial = {"first_date": last_month.replace(day=1), "last_date": last_month}


def _ask_then_download(
    request: HttpRequest, title: str, form_class: type[StaffForm], make: Callable[..., Attachment]
) -> HttpResponse:
    form = form_class(request.GET or None, request=request, target=None)
    if form.is_valid():
        try:
            return downloads.response(make(**form.cleaned_data))
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    return navigation.render(request, title, "backoffice/download.html", form=form)


@navigation.page("pdf/invoice/<uuid:pk>/", "invoice-pdf", needs=Ability.VIEW)
def invoice_pdf(request: HttpRequest, pk: UUID) -> HttpResponse:
    return downloads.response(documents.invoice_pdf(get_object_or_404(Invoice, pk=pk)))


@navigation.page("pdf/credit-note/<uuid:pk>/", "credit-note-pdf", needs=Ability.VIEW)
def credit_note_pdf(request: HttpRequest, pk: UUID) -> HttpResponse:
    return downloads.response(documents.credit_note_pdf(get_object_or_404(CreditNote, pk=pk)))


@navigation.page("pdf/act/<uuid:pk>/", "act-pdf", needs=Ability.VIEW)
def act_pdf(request: HttpRequest, pk: UUID) -> HttpResponse:
    try:
        return downloads.response(acts.act_pdf(get_object_or_404(Invoice, pk=pk), clock.now().date()))
    except acts.NotServed as refusal:
        raise Http404 from refusal


@navigation.page("pdf/reconciliation/<uuid:pk>/", "reconciliation", needs=Ability.VIEW)
def reconciliation_pdf(request: HttpRequest, pk: UUID) -> HttpResponse:
    customer = get_object_or_404(Customer, pk=pk)
    title = f"{gettext('Reconciliation statement')}: {customer}"
    return _ask_then_download(
        request, title, ThisYearForm, lambda **days: account_statement.reconciliation_pdf(customer, **days)
    )


@navigation.page("pdf/acts/", "acts-archive", needs=Ability.VIEW)
def acts_archive(request: HttpRequest) -> HttpResponse:
    return _ask_then_download(request, gettext("Download acts"), ActsForm, _archive)


def _archive(**selection: Any) -> Attachment:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for invoice in _served(MOST_ACTS_IN_ARCHIVE, **selection):
            act = acts.act_pdf(invoice, clock.now().date())
            archive.writestr(act.name, act.render())
    return Attachment("acts.zip", packed.getvalue, "application/zip")


def _served(most: int, first_date: date, last_date: date, companies_only: bool) -> QuerySet[Invoice]:
    invoices = acts.served(clock.now().date(), first_date=first_date, last_date=last_date)
    if companies_only:
        invoices = invoices.exclude(customer__kind=Customer.Kind.PERSON)
    count = invoices[: most + 1].count()
    if not count:
        raise BadSelection(_("No act is dated within these days."))
    if count > most:
        raise BadSelection(_("These days have more than %(most)s acts. Choose fewer days.") % {"most": most})
    return invoices


def _has_act(invoice: Invoice) -> bool:
    return acts.served(clock.now().date()).filter(pk=invoice.pk).exists()


@panel(Invoice, 5)
def of_invoice(request: HttpRequest, invoice: Invoice) -> Panel:
    links = [display.button(reverse("admin:invoice-pdf", args=[invoice.pk]), _("Download the invoice"))]
    if _has_act(invoice):
        links.append(display.button(reverse("admin:act-pdf", args=[invoice.pk]), _("Download the act")))
    return Panel(_("Documents"), buttons=links)


@AccountAction(
    "resend-invoice",
    _("Resend the invoice"),
    Ability.SEND_DOCUMENTS,
    on=Invoice,
    offered=lambda invoice: invoice.status != Invoice.Status.VOID,
    explanation=_("The PDF goes to all of the customer's billing contacts."),
    order=20,
)
def resend(account: Account, invoice: Invoice, data: dict[str, Any]) -> None:
    paperwork.resend_invoice(account, invoice)


@AccountAction(
    "send-act",
    _("Send the act"),
    Ability.SEND_DOCUMENTS,
    on=Invoice,
    offered=_has_act,
    explanation=_("The PDF goes to all of the customer's billing contacts."),
    order=21,
)
def send_act(account: Account, invoice: Invoice, data: dict[str, Any]) -> None:
    paperwork.send_act(account, invoice)


@Action(
    "send-acts",
    _("Send acts"),
    Ability.SEND_DOCUMENTS,
    above=Invoice,
    form=ActsForm,
    explanation=_("An act is dated by the last day of its period. Those already sent are passed over."),
    preview=lambda call: Panel(
        facts=[(_("acts within these days"), _served(MOST_ACTS_SENT, **call.data).count())]
    ),
    in_batches=True,
)
def send_acts(call: Call) -> str:
    chosen = _served(MOST_ACTS_SENT, **call.data).values_list("pk", flat=True)
    count = paperwork.send_acts(chosen, now=call.now, actor=call.actor)
    return gettext("Acts queued for sending: %(count)s.") % {"count": count}
