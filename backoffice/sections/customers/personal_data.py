"""A customer's right to a copy of their data, and to be forgotten."""

from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_lazy as _

from backfills.personal_data import anonymising, export
from backoffice import navigation
from backoffice.forms import StaffForm
from backoffice.panels import Panel
from backoffice.roles import Ability
from backoffice.staff_actions import Action, Call
from core import clock
from customers.models import Customer


@Action(
    "export-customer",
    _("Export personal data"),
    Ability.ADMINISTER,
    on=Customer,
    explanation=_("One JSON file with all that is stored about this customer, less card tokens and links."),
    order=95,
)
def offer_export(call: Call) -> Panel:
    url = reverse("admin:customer-export", args=[call.target.id])
    return Panel(buttons=[format_html('<a class="act" href="{}">{}</a>', url, _("Download the JSON file"))])


@navigation.page("customer-export/<uuid:pk>/", "customer-export", needs=Ability.ADMINISTER)
def download(request: HttpRequest, pk: UUID) -> HttpResponse:
    customer, now = get_object_or_404(Customer, pk=pk), clock.now()
    return HttpResponse(
        export.as_json(export.collect(customer.id, now=now), now=now),
        content_type="application/json",
        headers={"Content-Disposition": content_disposition_header(True, f"customer-{pk}.json")},
    )


class ConfirmationForm(StaffForm):
    customer_id = forms.CharField(label=_("To confirm, type the customer's id in the product"))

    def clean_customer_id(self) -> None:
        if self.cleaned_data["customer_id"] != self.target.external_id:
            raise forms.ValidationError(_("This is not the id of this customer."))


@Action(
    "anonymise-customer",
    _("Anonymise"),
    Ability.ADMINISTER,
    on=Customer,
    form=ConfirmationForm,
    offered=lambda customer: not anonymising.is_anonymised(customer),
    explanation=_(
        "Names, contacts, notes and the text of letters are erased for good, on invoices too. "
        "Amounts, dates and numbers stay. First save any documents that the law requires you to keep."
    ),
    dangerous=True,
    order=99,
)
def anonymise(call: Call) -> None:
    anonymising.anonymise(call.target.id, now=call.now, actor=call.actor)
