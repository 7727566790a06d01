from django.contrib import admin
from django.http import HttpRequest
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation
from backoffice.display import Column
from backoffice.navigation import Menu
from backoffice.panels import Panel, panel
from backoffice.screens import Screen, listing
from invoices.models import Invoice
from payments.models import Attempt


@admin.register(Attempt)
class Attempts(Screen):
    menu = Menu(navigation.RECORDS, 20, "credit_card")
    related = ["customer", "invoice"]
    columns = [
        "created_at",
        display.OWNER,
        Column(_("invoice"), lambda attempt: display.link(attempt.invoice)),
        Column(_("amount"), lambda attempt: display.amount(attempt.amount, attempt.customer.currency)),
        "kind",
        Column(_("status"), lambda attempt: display.status(attempt, "state"), "state"),
        "decline",
        "gateway",
    ]
    details = [
        Column(_("order at the gateway"), lambda attempt: attempt.id),
        "reference",
        "card",
        "first_sent_at",
        "finished_at",
        "code",
        "detail",
    ]
    list_filter = ["state", "kind"]
    search_fields = ["=invoice__number", "=reference", *display.OWNER_SEARCH]
    search_help_text = display.SEARCH_HINT

    def title_of(self, row: Attempt) -> str:
        return capfirst(str(self.opts.verbose_name))


@panel(Invoice, 30)
def on_invoice(request: HttpRequest, invoice: Invoice) -> Panel | None:
    return listing(request, Attempt, lambda rows: rows.filter(invoice=invoice), query=f"q={invoice.number}")
