from datetime import date
from typing import Any, cast

from django.contrib import admin
from django.db.models import Case, F, Q, QuerySet, Value, When
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, worklist
from backoffice.display import Column, amount
from backoffice.panels import Panel, panel
from backoffice.roles import Ability, can
from backoffice.screens import Screen, listing
from backoffice.staff_actions import buttons, first_button, row_button
from core import clock
from customers import locking
from customers.models import Customer
from dunning import blockers
from dunning.calendar import delays
from invoices import receivables
from invoices.models import Invoice
from subscriptions.models import Status

_HOLDS = {
    delays.STATEMENT: _("waits for a statement"),
    delays.APPROVAL: _("waits for approval"),
    blockers.REVIEW: _("transfer under review"),
    blockers.SELLER: _("waits for the seller's details"),
    blockers.GATEWAY: _("waits for the gateway"),
    blockers.PART_PAID: _("partly paid, waits for a decision"),
    blockers.KEPT: _("a letter named a later day"),
    blockers.CLAIMED: _("says it is paid"),
    blockers.PROMISED: _("promised to pay"),
    delays.EXTENDED: _("grace extended"),
}


class OverdueFilter(admin.SimpleListFilter):
    title = _("overdue invoices")
    parameter_name = "overdue"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [
            ("b2b", _("Companies and bank transfers")),
            ("mine", _("My customers")),
            ("any", _("Everyone")),
        ]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        choices = {"b2b": worklist.B2B, "mine": Q(customer__manager=request.user), "any": Q()}
        whose = choices.get(self.value() or "")
        return queryset if whose is None else queryset.filter(worklist.overdue(clock.now().date()), whose)


class HoldFilter(admin.SimpleListFilter):
    title = _("hold")
    parameter_name = "held"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return list(_HOLDS.items())

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        held = Q(status=Invoice.Status.OPEN, receivable__case__held_for=self.value())
        return queryset.filter(held) if self.value() else queryset


def access_closes(invoice: Invoice) -> date | str | None:
    subscription = worklist.subscription_of(invoice)
    if not (subscription and invoice.is_open and invoice.is_debt):
        return None
    if subscription.status == Status.PAUSED:
        return display.status(subscription)
    return (
        display.badge(_("No access"), "bad")
        if worklist.has_lost_access(invoice)
        else subscription.grace_ends_on
    )


def hold_badge(invoice: Invoice) -> str:
    reason = held_for(invoice)
    return display.badge(_HOLDS[reason], "warning") if reason else ""


def held_for(invoice: Invoice) -> str:
    return invoice.receivable.case.held_for if invoice.is_open and hasattr(invoice.receivable, "case") else ""


def _first_issued_as(invoice: Invoice) -> Invoice | None:
    return invoice.receivable.invoices.filter(pk__lt=invoice.id).order_by("pk").first()


def _title(invoice: Invoice) -> str:
    account = locking.snapshot(invoice.customer_id, now=clock.now())
    return receivables.as_bought(account, account.get(Invoice, invoice.id), invoice.title)


def _policy(invoice: Invoice) -> str | None:
    return str(invoice.receivable.case.version) if hasattr(invoice.receivable, "case") else None


def _days_late(invoice: Any) -> int | None:
    return worklist.days_late(invoice, invoice.today)


def _standing(invoice: Invoice) -> str:
    if invoice.is_open and invoice.receivable.awaiting_release:
        return display.badge(_("awaiting release"), "warning")
    is_overdue = invoice.is_open and (invoice.receivable.overdue_since or _days_late(invoice))
    status = display.badge(_("Overdue"), "bad") if is_overdue else display.status(invoice)
    return display.with_note(status, hold_badge(invoice), invoice.is_top_up and _("Top-up"))


def _approval(request: HttpRequest, invoice: Invoice) -> list[str]:
    """Judged from the row alone, since a list may make no query for it; the action's page asks the engine."""
    subscription, reason = worklist.subscription_of(invoice), held_for(invoice)
    if reason == blockers.PART_PAID:
        return buttons(request, "let-lapse", target=invoice, assume_offered=True)
    if subscription is None or reason not in (delays.STATEMENT, delays.APPROVAL):
        return []
    if reason == delays.STATEMENT and (subscription.grace_ends_on or date.max) > _today(request):
        return []
    return buttons(request, "approve-suspension", target=subscription, assume_offered=True)


def _today(request: HttpRequest) -> date:
    # The sandbox's clock costs a query.
    if "today" not in vars(request):
        vars(request)["today"] = clock.now().date()
    return cast(date, vars(request)["today"])


_MANAGER = Column(_("manager"), lambda invoice: display.person(invoice.customer.manager), "customer__manager")


class Invoices(Screen):
    model = Invoice
    starts_at = "customers_customer_changelist"
    when_empty = _(
        "Invoices are issued for subscriptions automatically. A one-off invoice starts from a customer's page."
    )
    related = ["customer__manager", "receivable__case", "receivable__subscription"]
    columns = [
        "number",
        display.OWNER,
        Column(_("status"), _standing, "status"),
        Column(_("total"), lambda invoice: amount(invoice.total, invoice.currency), "total"),
        Column(_("left to pay"), lambda invoice: amount(invoice.balance, invoice.currency)),
        Column(_("due date"), lambda invoice: invoice.day_zero, "counts_from"),
        Column(_("days late"), _days_late, "-counts_from"),
        Column(_("access closes"), access_closes, "receivable__subscription__grace_ends_on"),
        _MANAGER,
    ]
    details = [
        Column(_("for"), _title),
        "issue_date",
        Column(_("VAT"), lambda invoice: amount(invoice.vat, invoice.currency)),
        Column(_("subscription"), lambda invoice: display.link(worklist.subscription_of(invoice))),
        Column(_("first issued as"), lambda invoice: display.link(_first_issued_as(invoice))),
        Column(_("Written off"), lambda invoice: amount(invoice.written_off or None, invoice.currency)),
        Column(_("policy"), _policy),
    ]
    list_filter = [
        OverdueFilter,
        HoldFilter,
        "status",
        "by_transfer",
        "customer__manager",
        "receivable__awaiting_release",
    ]
    search_fields = ["=number", *display.OWNER_SEARCH]
    search_help_text = display.SEARCH_HINT

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        dates = {"today": Value(_today(request)), "counts_from": F("receivable__day_zero")}
        gave_word = worklist.gave_word(_today(request))
        rows: QuerySet[Any] = super().get_queryset(request).annotate(**dates, gave_word=gave_word)
        return rows

    def get_ordering(self, request: HttpRequest) -> list[str]:
        return ["due_date", "pk"] if request.GET.get("overdue") else ["-pk"]

    def title_of(self, row: Invoice) -> str:
        return gettext("Invoice %(number)s") % {"number": row.number}

    def main_button(self, request: HttpRequest, row: Invoice) -> str:
        return first_button(request, "confirm-payment", target=row) or self._download(row)

    def _download(self, row: Invoice) -> str:
        return display.button(reverse("admin:invoice-pdf", args=[row.pk]), _("Download the invoice"))

    def extra_buttons(self, request: HttpRequest, row: Invoice) -> list[str]:
        shareable = row.is_open and can(request, Ability.SEE_LINKS)
        copy = [display.copy_button(row.pay_url, _("Copy link"))] if shareable else []
        can_reissue = row.status != Invoice.Status.VOID and not (row.written_off or row.is_top_up)
        label = _("Correct details and reissue")
        correct = (
            [row_button(request, "correct-details", row.customer, label, invoice=row.number)]
            if can_reissue
            else []
        )
        return [*copy, self._download(row), *correct, *_approval(request, row)]


@panel(Customer, 8)
def of_customer(request: HttpRequest, customer: Customer) -> Panel | None:
    unpaid_first = Case(When(status=Invoice.Status.OPEN, then=0), default=1)
    return listing(
        request,
        Invoice,
        lambda rows: rows.filter(customer=customer).order_by(unpaid_first, "-pk"),
        query=f"customer={customer.pk}",
        without=(display.OWNER, _MANAGER),
        limit=5,
    )


@panel(Invoice, 10)
def lines(request: HttpRequest, invoice: Invoice) -> Panel:
    return Panel(
        headings=[_("description"), _("quantity"), _("VAT rate"), _("amount")],
        rows=[
            [
                line.description,
                line.quantity,
                line.get_vat_rate_display(),
                amount(line.amount, invoice.currency),
            ]
            for line in invoice.lines.order_by("pk")
        ],
    )


@panel(Invoice, 25)
def credit_notes(request: HttpRequest, invoice: Invoice) -> Panel | None:
    rows = [
        [
            note.number,
            note.issue_date,
            note.get_kind_display(),
            amount(note.amount, invoice.currency),
            note.reason,
            display.button_group(
                display.button(reverse("admin:credit-note-pdf", args=[note.pk]), _("Download"))
            ),
        ]
        for note in invoice.credit_notes.order_by("pk")
    ]
    headings = [_("number"), _("issue date"), _("kind"), _("amount"), _("reason"), ""]
    return Panel(_("credit notes"), headings=headings, rows=rows) if rows else None
