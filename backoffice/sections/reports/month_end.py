"""The page that closes a month: what is in the way, then the files, then the button."""

from datetime import date
from itertools import islice
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.text import capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from backoffice import display, navigation
from backoffice.display import amount
from backoffice.forms import StaffForm
from backoffice.panels import Panel
from backoffice.roles import Ability, can
from backoffice.sections.customers.customer_details import change_details
from backoffice.sections.customers.inn_checks import InnCheckingForm
from backoffice.sections.reports import report_grids
from backoffice.sections.reports.reports import PATIENCE_SECONDS
from backoffice.staff_actions import AccountAction, Action, Call, buttons, row_button
from core import clock
from core.workdays import DAY
from customers.batch import Account
from customers.models import Customer, Seller
from invoices import downloads
from invoices.acts import upd, writing
from invoices.models import Act
from payments.models import Difference, Receipt
from payments.models.bank import BankStatement
from reports import act_issuing, closing, month_end, months, queries
from reports.journal import catching_up
from reports.models import Closing
from reports.month_end import Kind, Obstacle
from reports.one_c import file
from reports.tables import accounting

MOST_CUSTOMERS_LISTED = 100


@navigation.page("month-end/", "month-end", needs=Ability.VIEW)
def page(request: HttpRequest) -> HttpResponse:
    now, first_open = clock.now(), Closing.first_open_day()
    last = months.shift(months.of(now.date()), -1)
    month = min(_month(request.GET["month"]), last) if "month" in request.GET else last
    catching_up.catch_up(PATIENCE_SECONDS)
    neighbours = [(months.shift(month, -1), "← {}"), (months.shift(month, 1), "{} →")]
    found = month_end.obstacles(month, now)
    panels = [
        _obstacles(request, found),
        _details(request, month),
        _sums(month, is_open=month >= first_open),
        _files(request, month),
        _closing(request, month, first_open, is_ready=not found),
    ]
    return navigation.render(
        request,
        (gettext("The month is closed: %(month)s") if month < first_open else gettext("Month end: %(month)s"))
        % {"month": months.show(month)},
        buttons=[
            display.button(f"?month={one:%Y-%m}", arrow.format(capfirst(months.show(one))))
            for one, arrow in neighbours
            if one <= last
        ],
        panels=[one for one in panels if one],
    )


@navigation.page("month-end/<str:month>/1c/", "month-1c", needs=Ability.VIEW)
def one_c_file(request: HttpRequest, month: str) -> HttpResponse:
    day = _month(month)
    return downloads.streamed(file.name_of(day), "application/xml", file.stream(day, clock.now()))


@navigation.page("month-end/<str:month>/upd/", "month-upd", needs=Ability.VIEW)
def upd_archive(request: HttpRequest, month: str) -> HttpResponse:
    day = _month(month)
    return downloads.zipped(f"upd-{day:%Y-%m}.zip", upd.archive(file.acts_of(day)))


def _month(text: str) -> date:
    try:
        month: date = queries.month_field("", required=True).clean(text)
    except ValidationError:
        raise Http404 from None
    return month


def _obstacles(request: HttpRequest, found: list[Obstacle]) -> Panel:
    ways_out = {
        Kind.REVIEW: [display.button(reverse("admin:review"), _("Review them"))],
        Kind.STATEMENTS: [
            *buttons(request, "upload-statement", "vouch-for-days"),
            display.button(display.list_url(BankStatement), _("Go there")),
        ],
        Kind.DIFFERENCES: [
            display.button(
                f"{display.list_url(Difference)}?state__exact={Difference.State.WAITING}", _("Review them")
            )
        ],
        Kind.RECEIPTS: [display.button(f"{display.list_url(Receipt)}?needs=staff", _("Review them"))],
        Kind.UNCOMPARED: [display.button(reverse("admin:gateways"), _("Go there"))],
        Kind.SELLER: buttons(request, "edit-seller"),
    }
    return Panel(
        _("1. What is in the way"),
        note="" if found else _("Nothing: the bank, the gateways, receipts and details are all in order."),
        headings=[_("problem"), _("how many"), _("details"), ""],
        rows=[
            [
                one.kind.label,
                one.count,
                _("See below") if one.kind == Kind.DETAILS else one.detail,
                display.button_group(*ways_out.get(one.kind, ())),
            ]
            for one in found
        ],
        alarming=bool(found),
    )


def _details(request: HttpRequest, month: date) -> Panel | None:
    rows = [
        [
            display.link(customer),
            ", ".join(str(gap.label) for gap in gaps),
            display.button_group(row_button(request, "fill-in-details", customer, _("Fill in"))),
        ]
        for customer, gaps in islice(month_end.customers_lacking(month), MOST_CUSTOMERS_LISTED)
    ]
    return (
        Panel(Kind.DETAILS.label, headings=[_("customer"), _("what is missing"), ""], rows=rows)
        if rows
        else None
    )


def _sums(month: date, *, is_open: bool) -> Panel:
    notes = [
        gettext(
            "Sums include VAT. Sales to individuals who pay by card or SBP have no acts, and go to 1C by day."
        )
    ]
    sales = month_end.sales(month)
    if Seller.load().acts_by == Seller.ActsBy.PERIOD:
        notes.append(gettext("Acts are issued by period, so they differ from revenue by days served."))
    elif not sales:
        notes = [gettext("Nothing was sold in this month.")]
    elif all(own.stated == own.earned for own in sales.values()):
        notes.insert(0, gettext("The acts agree with revenue."))
    else:
        notes.insert(0, gettext("The acts and revenue differ."))
    if is_open and (waiting := act_issuing.lacking(months.shift(month, 1) - DAY, clock.now())):
        notes.append(
            gettext("Customers whose acts are still being issued: %(count)s. Wait before you download.")
            % {"count": waiting}
        )
    if catching_up.is_behind():
        notes.append(gettext("Revenue is still being brought up to date."))
    return Panel(
        _("2. Check the sums"),
        note=" ".join(notes),
        headings=[
            _("acts"),
            _("their total"),
            _("VAT"),
            _("revenue that has acts"),
            _("sales to individuals"),
        ],
        rows=[
            [
                own.acts,
                *(amount(value, currency) for value in (own.stated, own.stated_vat, own.earned, own.retail)),
            ]
            for currency, own in sales.items()
        ],
    )


def _files(request: HttpRequest, month: date) -> Panel:
    name = f"{month:%Y-%m}"

    def documents(kind: str, label: StrOrPromise) -> str:
        asked = {"from": name, "to": name, "format": kind}
        return display.button(report_grids.url(accounting.REPORT, asked, drill_down=True), label)

    rows = [
        (
            _("1C"),
            _("Sales, acts and corrections, as EnterpriseData"),
            [display.button(reverse("admin:month-1c", args=[name]), _("File for 1C"))],
        ),
        (
            _("EDO operator"),
            _("A UPD for each act, to sign and send there"),
            [display.button(reverse("admin:month-upd", args=[name]), _("UPDs for the EDO operator (ZIP)"))],
        ),
        _acts(request, month),
        (
            _("Another accounting system"),
            _("Every document of the month as a row"),
            [documents("xlsx", _("Download XLSX")), documents("csv", _("Download CSV"))],
        ),
    ]
    return Panel(
        _("3. Take the files"),
        headings=[_("for whom"), _("what it holds"), ""],
        rows=[[whom, what, display.button_group(*controls)] for whom, what, controls in rows],
    )


def _acts(request: HttpRequest, month: date) -> tuple[Any, Any, list[str]]:
    days = urlencode({"first_date": str(month), "last_date": str(months.shift(month, 1) - DAY)})
    acts = file.acts_of(month).exclude(customer__kind=Customer.Kind.PERSON)
    total, unsent = acts.count(), writing.unsent(acts).count()
    send = f"{reverse('admin:action', args=['send-acts'])}?{days}&{_way_back(request)}"
    return (
        _("Customers, by email"),
        gettext("Acts as PDFs. Mailed to companies: %(sent)s of %(total)s")
        % {"sent": total - unsent, "total": total},
        [
            display.button(send, _("Send acts")) if unsent and can(request, Ability.SEND_DOCUMENTS) else "",
            display.button(f"{reverse('admin:acts-archive')}?{days}", _("Acts as PDFs (ZIP)")),
            display.button(f"{display.list_url(Act)}?month={month:%Y-%m}", _("List of acts")),
        ],
    )


def _closing(request: HttpRequest, month: date, first_open: date, *, is_ready: bool) -> Panel:
    title = _("4. Close the month")
    if month < first_open:
        done = Closing.objects.filter(month__gte=month).earliest("month")
        facts = [(_("date"), done.closed_at), (_("closed by"), display.who(done.closed_by))]
        return Panel(
            title, note=_("This month is closed. Its acts and figures no longer change."), facts=facts
        )
    url = f"{reverse('admin:action', args=['close-month'])}?month={month}&{_way_back(request)}"
    allowed = can(request, Ability.KEEP_BOOKS) and month in _closable()
    close = [display.button(url, _("Close a month"))] if allowed else []
    return Panel(title, note=_FOR_GOOD, buttons=display.toolbar(*close) if is_ready else close)


def _way_back(request: HttpRequest) -> str:
    return urlencode({"next": request.get_full_path()})


class DetailsForm(InnCheckingForm):
    class Meta:
        model = Customer
        fields = ["name", "inn", "kpp", "address", "contract", "edo_id"]


@AccountAction(
    "fill-in-details",
    _("Fill in details for documents"),
    Ability.SEND_DOCUMENTS,
    on=Customer,
    form=DetailsForm,
    explanation=_("A UPD takes from here whatever its act was issued without."),
    in_toolbar=False,
)
def fill_in_details(account: Account, customer: Customer, data: dict[str, Any]) -> None:
    change_details(account, data)


_FOR_GOOD = _(
    "Acts, revenue, MRR and the accounting export for this month and all earlier ones will never change again. "
    "Later corrections will land in the first open month. This cannot be undone."
)


def _closable() -> list[date]:
    """Months that are over and still open, the latest first, for two years back."""
    last = months.shift(months.of(clock.now().date()), -1)
    return months.between(max(Closing.first_open_day(), months.shift(last, -23)), last)[::-1]


class MonthForm(StaffForm):
    month = forms.TypedChoiceField(label=_("month"), coerce=date.fromisoformat)
    anyway = forms.BooleanField(label=_("Close it even if something is in the way"), required=False)

    def prepare(self) -> None:
        field: Any = self.fields["month"]
        field.choices = [(str(month), capfirst(months.show(month))) for month in _closable()]
        self.initial = {"month": self.request.GET.get("month")}


@Action(
    "close-month",
    _("Close a month"),
    Ability.KEEP_BOOKS,
    form=MonthForm,
    offered=lambda nothing: _closable(),
    explanation=_FOR_GOOD,
    dangerous=True,
    in_batches=True,
)
def close_month(call: Call) -> str:
    month = call.data["month"]
    closing.close_month(month, now=call.now, actor=call.actor, only_if_ready=not call.data["anyway"])
    return gettext("The books are closed through %(month)s.") % {"month": months.show(month)}
