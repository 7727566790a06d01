"""Downloading and sending invoices, credit notes and reconciliation statements."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import navigation
from backoffice.forms import StaffForm
from backoffice.roles import Ability
from backoffice.staff_actions import AccountAction
from core import clock
from core.refusals import Refusal
from customers.batch import Account
from customers.models import Customer
from invoices import documents, downloads, paperwork
from invoices.models import CreditNote, Invoice
from payments import account_statement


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


def ask_then_download(
    request: HttpRequest, title: str, form_class: type[StaffForm], make: Callable[..., HttpResponse]
) -> HttpResponse:
    form = form_class(request.GET or None, request=request, target=None)
    if form.is_valid():
        try:
            return make(**form.cleaned_data)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    return navigation.render(request, title, "backoffice/download.html", form=form)


@navigation.page("pdf/invoice/<uuid:pk>/", "invoice-pdf", needs=Ability.VIEW)
def invoice_pdf(request: HttpRequest, pk: UUID) -> HttpResponse:
    return downloads.response(documents.invoice_pdf(get_object_or_404(Invoice, pk=pk)))


@navigation.page("pdf/credit-note/<uuid:pk>/", "credit-note-pdf", needs=Ability.VIEW)
def credit_note_pdf(request: HttpRequest, pk: UUID) -> HttpResponse:
    return downloads.response(documents.credit_note_pdf(get_object_or_404(CreditNote, pk=pk)))


@navigation.page("pdf/reconciliation/<uuid:pk>/", "reconciliation", needs=Ability.VIEW)
def reconciliation_pdf(request: HttpRequest, pk: UUID) -> HttpResponse:
    customer = get_object_or_404(Customer, pk=pk)
    title = f"{gettext('Reconciliation statement')}: {customer}"
    return ask_then_download(
        request,
        title,
        ThisYearForm,
        lambda **days: downloads.response(account_statement.reconciliation_pdf(customer, **days)),
    )


@AccountAction(
    "resend-invoice",
    _("Resend the invoice"),
    Ability.SEND_DOCUMENTS,
    on=Invoice,
    offered=lambda invoice: invoice.status != Invoice.Status.VOID,
    explanation=_("The PDF goes to all of the customer's billing contacts."),
    in_rows=True,
    order=20,
)
def resend(account: Account, invoice: Invoice, data: dict[str, Any]) -> str:
    paperwork.resend_invoice(account, invoice)
    facts = {"number": invoice.number, "email": ", ".join(account.customer.contacts)}
    return gettext("Invoice %(number)s goes to %(email)s.") % facts


@AccountAction(
    "send-reconciliation",
    _("Send a reconciliation statement"),
    Ability.SEND_DOCUMENTS,
    on=Customer,
    form=ThisYearForm,
    explanation=_("The PDF goes to all of the customer's billing contacts."),
)
def send_reconciliation(account: Account, customer: Customer, data: dict[str, Any]) -> None:
    account_statement.send(account, **data)
