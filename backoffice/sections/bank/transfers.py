"""Incoming bank transfers, and the queue of those that need a person."""

from typing import Any

from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation, panels, staff_actions
from backoffice.display import Column, amount
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.screens import Screen, listing
from backoffice.sections.bank import review
from core.phrases import show_money
from payments.bank import labels, queue
from payments.bank.matching.flags import Flag
from payments.models import Payment
from payments.models.bank import BankTransfer, IgnoreRule

PAGE_SIZE = 20

AS_READ = [
    Column(_("payment date"), lambda row: row.posted_date, "posted_date"),
    Column(_("payer"), lambda row: display.with_note(row.payer_name, row.payer_inn), "payer_name"),
    Column(_("amount"), lambda row: amount(row.amount, row.currency), "amount"),
    Column(_("purpose of the payment"), lambda row: row.purpose),
]


def outcome(transfer: BankTransfer) -> str:
    flags = [flag for flag in transfer.flags if flag != Flag.INDIVIDUAL or transfer.needs_receipt]
    return display.with_note(
        display.status(transfer, "outcome"),
        labels.REASONS[transfer.reason],
        *(display.badge(labels.FLAGS[flag], "warning") for flag in flags if flag in labels.FLAGS),
    )


class ReceiptFilter(admin.SimpleListFilter):
    title = _("54-FZ receipt")
    parameter_name = "receipt"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("needed", _("Awaiting a 54-FZ receipt"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset & queue.needing_receipts() if self.value() else queryset


class Transfers(Screen):
    model = BankTransfer
    starts_at = "payments_bankstatement_changelist"
    when_empty = _("Incoming transfers appear here once a bank statement is uploaded.")
    related = ["statement", "resembles"]
    columns = [*AS_READ, Column(_("outcome"), outcome, "outcome")]
    details = [
        *["document_number", "document_date", "payer_kpp", "payer_account", "payer_bik", "account"],
        Column(_("bank statement"), lambda row: display.link(row.statement)),
        Column(_("may repeat"), lambda row: display.link(row.resembles)),
        "decided_at",
        Column(_("decided by"), lambda row: display.who(row.decided_by)),
        "receipt_issued_at",
    ]
    also_exported = ["document_number", "document_date"]
    list_filter = ["outcome", ReceiptFilter]
    owners = ["statement"]
    search_fields = ["payer_name", "=payer_inn", "purpose"]
    search_help_text = _("Payer, INN or words of the purpose")

    def title_of(self, row: BankTransfer) -> str:
        return gettext("Transfer of %(amount)s") % {"amount": show_money(row.amount, row.currency)}


class IgnoreRules(Screen):
    model = IgnoreRule
    when_empty = _(
        "A rule keeps transfers that are not for invoices, such as bank interest, out of the review."
    )
    columns = [
        "created_at",
        "payer_inn",
        "payer_account",
        "words",
        Column(_("created by"), lambda rule: display.who(rule.created_by)),
    ]


@navigation.page("review/", "review", needs=Ability.VIEW)
def review_queue(request: HttpRequest) -> HttpResponse:
    page = Paginator(queue.waiting().select_related("resembles"), PAGE_SIZE).get_page(request.GET.get("page"))
    suggested = queue.suggestions(list(page))
    cards = [_card(request, transfer, suggested[transfer.id]) for transfer in page]
    if page.has_next():
        cards.append(Panel(buttons=[display.button(f"?page={page.number + 1}", _("Further transfers"))]))
    waiting = f"outcome__exact={BankTransfer.Outcome.REVIEW}&o=1"
    export = display.button(f"{reverse('admin:payments_banktransfer_export')}?{waiting}", _("Download XLSX"))
    back = display.toolbar(display.button(reverse("admin:index"), _("Back to the desk")))
    return navigation.render(
        request,
        gettext("Transfers to review"),
        buttons=[*staff_actions.buttons(request, "upload-statement"), *([export] if cards else [])],
        panels=cards or [Panel(note=_("No transfer is waiting for review."), buttons=back)],
    )


def _card(request: HttpRequest, transfer: BankTransfer, suggestions: list[queue.Suggestion]) -> Panel:
    facts = [
        (_("payment date"), transfer.posted_date),
        (_("payer's INN"), transfer.payer_inn),
        (_("number of the payment order"), transfer.document_number),
        (_("may repeat"), display.link(transfer.resembles)),
        (_("outcome"), outcome(transfer)),
    ]
    by_hand = ("settle-transfer", "credit-transfer", "link-transfer", "ignore-transfer", "ignore-by-rule")
    return Panel(
        display.link(transfer, f"{transfer.payer_name} · {show_money(transfer.amount, transfer.currency)}"),
        note=transfer.purpose,
        facts=[fact for fact in facts if fact[1]],
        **_suggested(request, transfer, suggestions),
        buttons=staff_actions.buttons(request, *by_hand, target=transfer),
    )


def _suggested(
    request: HttpRequest, transfer: BankTransfer, suggestions: list[queue.Suggestion]
) -> dict[str, Any]:
    rows = [
        [
            display.link(each.customer),
            review.effect(each, transfer.currency),
            each.why,
            display.button_group(review.accept_button(request, transfer, each)),
        ]
        for each in suggestions
    ]
    return {"headings": [_("customer"), _("suggestion"), _("reason"), ""], "rows": rows}


@panel(BankTransfer, 10)
def suggestions(request: HttpRequest, transfer: BankTransfer) -> Panel | None:
    found = queue.suggestions([transfer])[transfer.id] if review.is_waiting(transfer) else []
    return Panel(**_suggested(request, transfer, found)) if found else None


@panel(BankTransfer, 20)
def booked_as(request: HttpRequest, transfer: BankTransfer) -> Panel | None:
    booked = transfer.bookings.filter(undone_at=None).values("payment")
    return listing(request, Payment, lambda rows: rows.filter(pk__in=booked), without=())


@panel(Payment, 5)
def behind_payment(request: HttpRequest, payment: Payment) -> Panel | None:
    booked = payment.bookings.filter(undone_at=None).values("transfer")
    return listing(request, BankTransfer, lambda rows: rows.filter(pk__in=booked), title=_("bank transfer"))


@panel(panels.HOME, 40)
def awaiting_receipts(request: HttpRequest) -> Panel | None:
    return listing(
        request,
        BankTransfer,
        lambda rows: rows & queue.needing_receipts(),
        title=_("Awaiting a 54-FZ receipt"),
        query="receipt=needed",
    )
