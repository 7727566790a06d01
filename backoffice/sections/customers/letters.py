import re
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.display import Column
from backoffice.panels import Panel, panel
from backoffice.roles import Ability, can
from backoffice.screens import Screen, listing
from core import phrases
from customers import links
from invoices.models import Invoice
from notifications.models import Message


def standing(letter: Message) -> str:
    if letter.status == Message.Status.SENT and letter.sent_with:
        return display.badge(_("Sent as part of another letter"), "good")
    # A letter that was sent has a note only if some address did not take it.
    if letter.status == Message.Status.SENT and letter.note:
        return display.badge(_("Sent, but not to everyone"), "warning")
    return display.status(letter)


class Letters(Screen):
    model = Message
    starts_at = "wording"
    when_empty = _("Every letter to a customer will be here, with whether it was delivered.")
    related = ["customer"]
    columns = [
        Column(_("subject"), lambda letter: capfirst(str(letter))),
        display.OWNER,
        Column(_("status"), standing, "status"),
        Column(_("time"), lambda letter: letter.sent_at or letter.queued_at, "queued_at"),
        Column(_("note"), lambda letter: phrases.term("why", letter.note)),
    ]
    details = [
        Column(_("kind"), lambda letter: phrases.term("letter", letter.kind)),
        "failures",
    ]
    list_filter = ["status"]
    search_fields = ["subject", *display.OWNER_SEARCH]
    search_help_text = display.SEARCH_HINT

    def title_of(self, row: Message) -> str:
        return capfirst(str(row))

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).defer("text", "html")


@panel(Message, 5)
def by_recipient(request: HttpRequest, letter: Message) -> Panel | None:
    rows = [
        [one.address, display.status(one), one.ended_at, one.failures, one.error]
        for one in letter.deliveries.order_by("pk")
    ]
    headings = [_("email"), _("status"), _("time"), _("failed tries"), _("error")]
    return Panel(_("Result for each recipient"), headings=headings, rows=rows) if rows else None


@panel(Message, 10)
def as_html(request: HttpRequest, letter: Message) -> Panel | None:
    return Panel(_("As the customer sees it"), html=_for(request, letter.html)) if letter.html else None


@panel(Message, 20)
def as_text(request: HttpRequest, letter: Message) -> Panel | None:
    return Panel(_("text"), text=_for(request, letter.text)) if letter.text else None


@panel(Invoice, 40)
def about_invoice(request: HttpRequest, invoice: Invoice) -> Panel | None:
    return listing(
        request,
        Message,
        lambda rows: rows.filter(customer=invoice.customer_id, about=invoice.id),
        query=f"customer={invoice.customer_id}",
    )


def _for(request: HttpRequest, content: str) -> str:
    """A portal link signs its holder in as the customer, so it is for those who may act for customers."""
    if can(request, Ability.SERVE_CUSTOMERS):
        return content
    if can(request, Ability.SEE_LINKS):
        return links.without_keys(content)
    # Not by BILLING_URL: a link made under an earlier address works under the present one too.
    return re.sub(r'https?://[^\s"<]+', "#", content)
