from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.display import Column
from backoffice.panels import Panel, panel
from backoffice.screens import Screen, listing
from core.phrases import show_money
from invoices.models import CreditNote
from payments.models import Payment, Refund

PAYMENT = Column(_("payment"), lambda row: display.link(row.payment, display.show(row.payment.received_on)))


def _how(refund: Refund) -> object:
    is_to_account = refund.method == Refund.Method.GATEWAY and refund.payment.by_sbp
    return _("To the account, by SBP") if is_to_account else refund.get_method_display()


class Refunds(Screen):
    model = Refund
    starts_at = "payments_payment_changelist"
    when_empty = _("To give money back, open the payment and refund it.")
    related = ["customer", "payment"]
    columns = [
        "created_at",
        display.OWNER,
        PAYMENT,
        Column(_("amount"), lambda refund: display.amount(refund.amount, refund.payment.currency), "amount"),
        Column(_("status"), lambda refund: display.status(refund, "state"), "state"),
        Column(_("how"), _how, "method"),
        "reason",
        Column(_("who"), lambda refund: display.who(refund.requested_by)),
    ]
    details = ["ends_access", "reference", "gateway", "external_id", "finished_at", "code", "detail"]
    list_filter = ["state", "method"]
    search_fields = ["=payment__invoice__number", "=external_id", "reference", *display.OWNER_SEARCH]
    search_help_text = display.SEARCH_HINT

    def title_of(self, row: Refund) -> str:
        return gettext("Refund: %(amount)s") % {"amount": show_money(row.amount, row.payment.currency)}


@panel(Payment, 15)
def of_payment(request: HttpRequest, payment: Payment) -> Panel | None:
    return listing(
        request,
        Refund,
        lambda rows: rows.filter(payment=payment),
        query=f"customer={payment.customer_id}",
        without=(display.OWNER, PAYMENT),
    )


@panel(Refund, 10)
def credit_notes(request: HttpRequest, refund: Refund) -> Panel | None:
    notes = CreditNote.objects.filter(pk__in=refund.credit_note_ids).select_related("invoice").order_by("pk")
    rows = [
        [
            note.number,
            display.link(note.invoice),
            display.amount(note.amount, note.invoice.currency),
            display.button_group(
                display.button(reverse("admin:credit-note-pdf", args=[note.pk]), _("Download"))
            ),
        ]
        for note in notes
    ]
    headings = [_("number"), _("invoice"), _("amount"), ""]
    return Panel(_("credit notes"), headings=headings, rows=rows) if rows else None
