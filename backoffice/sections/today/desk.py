"""The landing page: what an account manager has to deal with today, with the buttons to do it."""

from datetime import date
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, list_exports, navigation, panels, worklist
from backoffice.display import Column, amount, badge
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.screens import listing, screen_of
from backoffice.sections.invoices import invoices
from backoffice.staff_actions import buttons
from core import clock
from core.models import load_workdays
from core.phrases import show_date
from customers.models import Customer, StaffTask
from dunning import blockers, holds
from invoices.models import Invoice
from notifications import delivery
from payments.bank import coverage, queue
from payments.models.bank import BankTransfer

MOST_INVOICES = 25
MOST_ROWS = 10

_CONTACTS = {
    delivery.SENT: _("letter"),
    holds.CALLED: _("phone call"),
    holds.CLAIMED: _("“we have paid”"),
    holds.PROMISED: _("promise"),
}


def _manager_id(request: HttpRequest) -> int | None:
    """Whose desk to show; None for everyone's, which is where staff with no customers of their own land."""
    if "desk" not in vars(request):
        whose = request.GET.get("whose")
        mine = whose == "mine" if whose else Customer.objects.filter(manager=request.user.pk).exists()
        vars(request)["desk"] = request.user.pk if mine else None
    manager_id: int | None = vars(request)["desk"]
    return manager_id


@panel(panels.HOME, 8)
def bank(request: HttpRequest) -> Panel:
    """Above the debtors, since some of them may have paid."""
    through, waiting = coverage.complete_through(), queue.waiting().count()
    is_behind = through is not None and through < load_workdays().before(clock.now().date())
    if through is None:
        note = gettext("No bank statement has been imported yet.")
    elif through == coverage.NO_DAY:
        note = gettext("No statement covers a whole day of the account printed on invoices.")
    else:
        note = gettext("Bank statements are complete through %(day)s.") % {"day": show_date(through)}
    if is_behind and through != coverage.NO_DAY:
        note += " " + gettext("Some of the debtors below may have paid since.")
    label = gettext("Review the transfers (%(count)s)") % {"count": waiting}
    review = display.toolbar(display.button(reverse("admin:review"), label)) if waiting else []
    return Panel(note=note, buttons=[*buttons(request, "upload-statement"), *review], alarming=is_behind)


@panel(panels.HOME, 10)
def overdue(request: HttpRequest) -> Panel:
    manager_id, today = _manager_id(request), clock.now().date()
    found, columns = worklist.most_urgent(manager_id, today, MOST_INVOICES + 1), _columns(manager_id, today)
    if manager_id:
        title, empty = _("My overdue invoices"), _("None of your customers is late with a payment.")
        links = [display.button("?whose=all", _("Show everyone's"))]
    else:
        title, empty = _("Overdue B2B"), _("No company is late with a payment.")
        links = [display.button("?whose=mine", _("Show only mine"))]
    if found:
        export = f"{reverse('admin:desk-export')}?whose={'mine' if manager_id else 'all'}"
        links.append(display.button(export, _("Download XLSX")))
    if found[MOST_INVOICES:]:
        everything = f"{display.list_url(Invoice)}?overdue={'mine' if manager_id else 'b2b'}"
        links.append(display.button(everything, _("Show all")))
    return Panel(
        title,
        note="" if found else empty,
        headings=[*(column.label for column in columns), ""],
        rows=[
            [*(column.read(invoice) for column in columns), _controls(request, invoice)]
            for invoice in found[:MOST_INVOICES]
        ],
        buttons=links,
    )


@navigation.page("desk/export/", "desk-export", needs=Ability.VIEW)
def export(request: HttpRequest) -> HttpResponse:
    """Everyone on this desk, in its order, and not only those who fit on the page."""
    manager_id, today = _manager_id(request), clock.now().date()
    found = worklist.most_urgent(manager_id, today, list_exports.MOST_ROWS + 1)
    if found[list_exports.MOST_ROWS :]:
        # The list of invoices has the filters, and says what the limit is.
        whose = "mine" if manager_id else "any"
        return redirect(f"{reverse('admin:invoices_invoice_export')}?overdue={whose}")
    ways_to_reach = [
        Column(_("INN"), lambda invoice: invoice.customer.inn),
        Column(_("email"), lambda invoice: invoice.customer.email),
    ]
    return list_exports.download(_("overdue invoices"), [*_columns(manager_id, today), *ways_to_reach], found)


def _columns(manager_id: int | None, today: date) -> list[Column]:
    return [
        Column(_("customer"), lambda invoice: _debtor(invoice, names_manager=not manager_id)),
        Column(_("invoice"), display.link),
        Column(_("left to pay"), lambda invoice: amount(invoice.balance, invoice.currency)),
        Column(_("days late"), lambda invoice: worklist.days_late(invoice, today) or 0),
        Column(_("access closes"), invoices.access_closes),
        Column(_("last contact"), _last_contact),
    ]


def _debtor(invoice: Any, *, names_manager: bool) -> str:
    return display.with_note(
        display.link(invoice.customer),
        badge(_("key account"), "warning") if invoice.customer.ask_before_suspending else "",
        badge(_("first invoice")) if worklist.is_first(invoice) else "",
        invoices.hold_badge(invoice),
        display.person(invoice.customer.manager) if names_manager else "",
    )


def _last_contact(invoice: Any) -> str | None:
    if not invoice.contacted_at:
        return None
    return display.with_note(
        display.show(clock.day_of(invoice.contacted_at)), _CONTACTS[invoice.contacted_by]
    )


def _controls(request: HttpRequest, invoice: Invoice) -> str:
    """A row asks for a call, unless the customer says that the money is on its way."""
    call = buttons(request, "record-call", target=invoice.customer)
    confirm = buttons(request, "confirm-payment", target=invoice)
    is_claimed = invoices.held_for(invoice) == blockers.CLAIMED
    return display.button_group(
        *(confirm if is_claimed else call),
        *confirm,
        *call,
        *buttons(request, "record-promise", "extend-grace", "resend-invoice", target=invoice),
        *screen_of(Invoice).extra_buttons(request, invoice),
    )


@panel(panels.HOME, 20)
def transfers(request: HttpRequest) -> Panel | None:
    waiting = list(queue.waiting()[:MOST_ROWS])
    if not waiting:
        return None
    columns = screen_of(BankTransfer).list_columns(request)[:4]
    return Panel(
        _("Transfers to review"),
        headings=[column.label for column in columns],
        rows=[[column.read(transfer) for column in columns] for transfer in waiting],
        buttons=[display.button(reverse("admin:review"), _("Decide what they are for"))],
    )


@panel(panels.HOME, 25)
def broken_promises(request: HttpRequest) -> Panel | None:
    rows = [
        [
            display.link(invoice.customer),
            display.link(invoice),
            amount(invoice.balance, invoice.currency),
            display.with_note(_word(invoice), invoice.said),
            _controls(request, invoice),
        ]
        for invoice in worklist.broken_promises(_manager_id(request), clock.now().date(), MOST_INVOICES)
    ]
    headings = [_("customer"), _("invoice"), _("left to pay"), _("promise"), ""]
    return Panel(_("Broken promises"), headings=headings, rows=rows) if rows else None


def _word(invoice: Any) -> object:
    if invoice.promised_date is None:
        return _("“we have paid”")
    return format_html("{} {}", _("to pay by"), display.show(invoice.promised_date))


@panel(panels.HOME, 30)
def tasks(request: HttpRequest) -> Panel:
    manager_id = _manager_id(request)
    title = _("My tasks") if manager_id else _("tasks")
    found = listing(
        request,
        StaffTask,
        lambda rows: worklist.open_tasks(rows, manager_id),
        title=title,
        query="closed=no",
        without=(),
        limit=MOST_ROWS,
    )
    return found or Panel(title, note=_("Nothing is waiting for staff."))
