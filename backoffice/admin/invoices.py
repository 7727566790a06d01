from datetime import date
from typing import Any

from django.contrib import admin
from django.db.models import F, Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.http import HttpRequest
from django.urls import reverse_lazy
from django.utils.text import format_lazy
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation, panels
from backoffice.display import Column, amount
from backoffice.navigation import Menu
from backoffice.panels import Panel, panel
from backoffice.roles import Ability, can
from backoffice.screens import Screen, listing
from core import clock
from customers.models import Customer
from invoices.models import Invoice
from subscriptions.models import Access, Subscription

OVERDUE_B2B = "overdue=b2b"
_OVERDUE = Q(status=Invoice.Status.OPEN, is_debt=True) & (
    Q(overdue_since__isnull=False) | Q(counts_from__lt=F("today"))
)
_B2B = Q(by_transfer=True) | ~Q(customer__kind=Customer.Kind.PERSON)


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
        whose = {"b2b": _B2B, "mine": Q(customer__manager=request.user), "any": Q()}.get(self.value() or "")
        return queryset if whose is None else queryset.filter(_OVERDUE & whose)


def days_late(invoice: Any) -> int | None:
    late = (invoice.today - invoice.day_zero).days
    return late if invoice.is_open and invoice.is_debt and late > 0 else None


def _subscription(invoice: Invoice) -> Subscription | None:
    return invoice.case.subscription if hasattr(invoice, "case") else None


def _access_closes(invoice: Invoice) -> date | str | None:
    subscription = _subscription(invoice)
    if not (subscription and invoice.is_open and invoice.is_debt):
        return None
    if subscription.access == Access.NONE:
        return display.badge(_("No access"), "bad")
    return subscription.grace_ends_on


def _standing(invoice: Invoice) -> str:
    if invoice.is_open and invoice.awaiting_release:
        return display.badge(_("imported, not yet released"), "warning")
    if invoice.is_open and (invoice.overdue_since or days_late(invoice)):
        return display.badge(_("Overdue"), "bad")
    return display.status(invoice)


@admin.register(Invoice)
class Invoices(Screen):
    menu = Menu(navigation.BOOKS, 30, "receipt_long")
    related = ["customer__manager", "case__subscription"]
    columns = [
        "number",
        display.OWNER,
        Column(_("status"), _standing, "status"),
        Column(_("total"), lambda invoice: amount(invoice.total, invoice.currency), "total"),
        Column(_("left to pay"), lambda invoice: amount(invoice.balance, invoice.currency)),
        Column(_("due date"), lambda invoice: invoice.day_zero, "counts_from"),
        Column(_("days late"), days_late, "-counts_from"),
        Column(_("access closes"), _access_closes, "case__subscription__grace_ends_on"),
        Column(_("manager"), lambda invoice: display.person(invoice.customer.manager), "customer__manager"),
    ]
    details = [
        "title",
        "issue_date",
        Column(_("VAT"), lambda invoice: amount(invoice.vat, invoice.currency)),
        Column(_("subscription"), lambda invoice: display.link(_subscription(invoice))),
        Column(_("policy"), lambda invoice: (hasattr(invoice, "case") and str(invoice.case.version)) or None),
    ]
    list_filter = [OverdueFilter, "status", "by_transfer", "customer__manager", "awaiting_release"]
    search_fields = ["=number", *display.OWNER_SEARCH]
    search_help_text = display.SEARCH_HINT

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        dates = {"today": Value(clock.now().date()), "counts_from": Coalesce("reopened_on", "due_date")}
        rows: QuerySet[Any] = super().get_queryset(request).annotate(**dates)
        return rows

    def get_ordering(self, request: HttpRequest) -> list[str]:
        return ["due_date", "pk"] if request.GET.get("overdue") else ["-pk"]

    def title_of(self, row: Invoice) -> str:
        return gettext("Invoice %(number)s") % {"number": row.number}

    def extra_buttons(self, request: HttpRequest, row: Invoice) -> list[str]:
        shareable = row.is_open and can(request, Ability.SEE_LINKS)
        return [display.copy_button(row.pay_url, _("Copy link"))] if shareable else []


navigation.add_to_sidebar(
    Menu(navigation.TODAY, 20, "running_with_errors", _("Overdue B2B")),
    format_lazy("{}?{}", reverse_lazy("admin:invoices_invoice_changelist"), OVERDUE_B2B),
)


@panel(panels.HOME, 20)
def overdue_b2b(request: HttpRequest) -> Panel:
    def longest_overdue(invoices: QuerySet[Any]) -> QuerySet[Any]:
        return invoices.filter(_OVERDUE & _B2B).order_by("due_date", "pk")

    title = _("Overdue B2B")
    found = listing(request, Invoice, longest_overdue, title=title, query=OVERDUE_B2B, without=())
    return found or Panel(title, note=_("No company is late with a payment."))


@panel(Customer, 20)
def of_customer(request: HttpRequest, customer: Customer) -> Panel | None:
    return listing(
        request, Invoice, lambda rows: rows.filter(customer=customer), query=f"customer={customer.pk}"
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
        ]
        for note in invoice.credit_notes.order_by("pk")
    ]
    headings = [_("number"), _("issue date"), _("kind"), _("amount"), _("reason")]
    return Panel(_("credit notes"), headings=headings, rows=rows) if rows else None
