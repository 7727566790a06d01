from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.display import Column
from backoffice.forms import StaffForm
from backoffice.panels import Panel, panel
from backoffice.remedies import Remedy
from backoffice.roles import Ability
from backoffice.screens import Screen, listing
from backoffice.sections.payments.refunds import PAYMENT
from backoffice.staff_actions import AccountAction
from core import clock
from core.phrases import show_money
from customers import locking
from customers.batch import Account
from customers.models import VAT_CHOICES
from payments import registry
from payments.gateways.base import Mode
from payments.models import Payment, Receipt
from payments.models.receipts import in_trouble
from payments.receipts import outcomes, sending

MODES: dict[str, object] = {
    Mode.FULL_PAYMENT: _("Full payment"),
    Mode.FULL_PREPAYMENT: _("Full prepayment"),
    Mode.ADVANCE: _("Advance"),
}
REMEDIES = [
    Remedy(
        outcomes.TROUBLE,
        lambda request, task: [display.button(f"{display.list_url(Receipt)}?needs=staff", _("Show all"))],
    )
]


class NeedsStaff(admin.SimpleListFilter):
    title = _("attention")
    parameter_name = "needs"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("staff", _("Failed or late"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(in_trouble(clock.now())) if self.value() else queryset


class Receipts(Screen):
    model = Receipt
    starts_at = "gateways"
    when_empty = _("Fiscal receipts appear here when a gateway that issues them takes a payment.")
    related = ["customer", "payment"]
    columns = [
        "created_at",
        display.OWNER,
        PAYMENT,
        "kind",
        Column(
            _("amount"), lambda receipt: display.amount(receipt.amount, receipt.payment.currency), "amount"
        ),
        Column(_("status"), lambda receipt: display.status(receipt, "state"), "state"),
        "fiscal_data",
    ]
    details = ["email", "gateway", "order_key", "external_id", "first_sent_at", "finished_at", "detail"]
    list_filter = [NeedsStaff, "state", "kind"]
    search_fields = ["=payment__invoice__number", "=external_id", *display.OWNER_SEARCH]
    search_help_text = display.SEARCH_HINT

    def title_of(self, row: Receipt) -> str:
        return gettext("Fiscal receipt: %(amount)s") % {
            "amount": show_money(row.amount, row.payment.currency)
        }


@panel(Payment, 17)
def of_payment(request: HttpRequest, payment: Payment) -> Panel | None:
    return listing(
        request,
        Receipt,
        lambda rows: rows.filter(payment=payment),
        query=f"customer={payment.customer_id}",
        without=(display.OWNER, PAYMENT),
    )


@panel(Receipt, 10)
def lines(request: HttpRequest, receipt: Receipt) -> Panel | None:
    rates = dict(VAT_CHOICES)
    rows = [
        [
            line["description"],
            MODES.get(line["mode"]),
            rates.get(line["vat_rate"], f"{line['vat_rate']}%"),
            display.amount(line["amount"], receipt.payment.currency),
        ]
        for line in receipt.lines
    ]
    headings = [_("description"), _("payment mode"), _("VAT rate"), _("amount")]
    return Panel(_("What it says"), headings=headings, rows=rows)


class FindingForm(StaffForm):
    note = forms.CharField(label=_("What the till's cabinet shows"), max_length=300)


def _can_go_again(receipt: Receipt) -> bool:
    if not (receipt.needs_staff(clock.now()) and outcomes.may_send_again(receipt)):
        return False
    till = registry.gateway_or_stand_in(receipt.gateway).till
    account = locking.snapshot(receipt.customer_id, now=clock.now())
    return till is not None and till.can_issue(sending.order_for(account, receipt))


@AccountAction(
    "receipt-is-issued",
    _("It is issued"),
    Ability.KEEP_BOOKS,
    on=Receipt,
    form=FindingForm,
    offered=lambda receipt: receipt.needs_staff(clock.now()),
    explanation=_(
        "For a receipt that the till's cabinet shows, or that you have issued at your own cash register."
    ),
)
def is_issued(account: Account, receipt: Receipt, data: dict[str, Any]) -> None:
    outcomes.confirm_issued(account, receipt, data["note"])


@AccountAction(
    "send-receipt-again",
    _("Send it again"),
    Ability.KEEP_BOOKS,
    on=Receipt,
    form=FindingForm,
    offered=_can_go_again,
    explanation=_("Look in the till's cabinet first. If the receipt is there, this issues a second one."),
    dangerous=True,
)
def send_again(account: Account, receipt: Receipt, data: dict[str, Any]) -> None:
    outcomes.send_again(account, receipt, data["note"])
