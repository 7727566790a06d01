from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import content_disposition_header
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation
from backoffice.display import Column
from backoffice.panels import Panel, panel
from backoffice.remedies import Remedy
from backoffice.roles import Ability
from backoffice.screens import Screen, listing
from backoffice.sections.payments.refunds import PAYMENT
from core import clock
from core.phrases import show_money
from customers.models import Customer
from payments.disputes import evidence, handling
from payments.models import ActivityNote, Dispute, Payment

_TONES: dict[str, str] = {Dispute.State.WON: "good", Dispute.State.LOST: "bad", Dispute.State.OPEN: "warning"}


def _standing(dispute: Dispute) -> str:
    if dispute.awaits_response:
        return display.badge(_("Needs a response"), "bad")
    return display.badge(dispute.get_state_display(), _TONES.get(dispute.state, "plain"))


def _money(field: str) -> Any:
    return lambda dispute: display.amount(getattr(dispute, field) or None, dispute.payment.currency)


class Disputes(Screen):
    model = Dispute
    starts_at = "payments_payment_changelist"
    when_empty = _(
        "If a payer contests a payment with their bank, the dispute appears here with its deadline."
    )
    related = ["customer", "payment", "card"]
    columns = [
        "opened_at",
        display.OWNER,
        PAYMENT,
        Column(_("amount"), _money("amount"), "amount"),
        Column(_("status"), _standing, "state"),
        "respond_by",
        "reason",
    ]
    details = [
        "reference",
        "external_id",
        Column(_("entered by"), lambda dispute: display.who(dispute.entered_by)),
        "card",
        Column(_("the gateway has withheld the money"), lambda dispute: dispute.funds_withdrawn or None),
        Column(_("gateway fee"), _money("fee")),
        "responded_at",
        "reminder_error",
        "closed_at",
        Column(_("closed by"), lambda dispute: display.who(dispute.closed_by)),
        Column(_("taken off the books"), _money("taken")),
    ]
    also_exported = ["reference", "closed_at"]
    list_filter = ["state"]
    search_fields = ["=payment__invoice__number", "=external_id", "reference", *display.OWNER_SEARCH]
    search_help_text = display.SEARCH_HINT

    def title_of(self, row: Dispute) -> str:
        return gettext("Dispute over %(amount)s") % {"amount": show_money(row.amount, row.payment.currency)}


@navigation.page("disputes/<uuid:pk>/evidence-<slug:language>.pdf", "dispute_evidence", needs=Ability.VIEW)
def download_evidence(request: HttpRequest, pk: UUID, language: str) -> HttpResponse:
    if language not in dict(settings.LANGUAGES):
        raise Http404
    pdf = evidence.evidence_pdf(get_object_or_404(Dispute, pk=pk), language, clock.now())
    disposition = content_disposition_header(as_attachment=True, filename=pdf.name)
    return HttpResponse(pdf.render(), pdf.content_type, headers={"Content-Disposition": disposition})


@panel(Dispute, 10)
def guessed_deadline(request: HttpRequest, dispute: Dispute) -> Panel | None:
    note = _("The gateway names no deadline, so this one is a guess. Ask the gateway, and correct it.")
    return Panel(note=note, alarming=True) if dispute.deadline_is_guess and dispute.awaits_response else None


@panel(Dispute, 20)
def evidence_links(request: HttpRequest, dispute: Dispute) -> Panel:
    return Panel(
        _("Evidence"),
        note=_(
            "One PDF of the consent, usage notes, invoices, payments, letters and history. "
            "Read it before you send it: the history includes the reasons that staff typed."
        ),
        buttons=[
            format_html(
                '<a class="act" href="{}">PDF, {}</a>',
                reverse("admin:dispute_evidence", args=[dispute.pk, code]),
                name,
            )
            for code, name in settings.LANGUAGES
        ],
    )


@panel(Dispute, 30)
def usage(request: HttpRequest, dispute: Dispute) -> Panel:
    notes = ActivityNote.objects.filter(customer=dispute.customer_id).order_by("-at")[:10]
    rows = [[note.at, note.text, note.ip_address] for note in notes]
    if not rows:
        return Panel(
            _("Use of the service"), note=_("The product has posted no usage notes for this customer.")
        )
    return Panel(
        _("Use of the service"), headings=[_("time"), _("what happened"), _("IP address")], rows=rows
    )


@panel(Payment, 16)
def of_payment(request: HttpRequest, payment: Payment) -> Panel | None:
    return listing(
        request, Dispute, lambda rows: rows.filter(payment=payment), without=(display.OWNER, PAYMENT)
    )


@panel(Customer, 32)
def of_customer(request: HttpRequest, customer: Customer) -> Panel | None:
    query = f"customer={customer.pk}"
    return listing(request, Dispute, lambda rows: rows.filter(customer=customer), query=query)


REMEDIES = [
    Remedy(
        handling.RESPOND,
        lambda request, task: [display.button_to(Dispute(pk=task.about), _("Open the dispute"))],
    )
]
