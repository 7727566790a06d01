from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.display import Column, amount
from backoffice.panels import Panel, panel
from backoffice.screens import Screen, listing
from core.phrases import show_money
from customers.models import Customer
from invoices.models import Invoice
from payments import registry
from payments.models import Outflow, Payment

_FEE = Column(_("gateway fee"), lambda payment: amount(payment.fee or None, payment.currency))


def _source(payment: Payment) -> str:
    # A gateway payment's reference is the key of its order, which tells a reader nothing.
    return display.with_note(payment.way, "" if payment.source == Payment.Source.CARD else payment.reference)


class Payments(Screen):
    model = Payment
    starts_at = "invoices_invoice_changelist"
    when_empty = _(
        "Payments appear here from gateways and bank statements, or when you confirm one on an invoice."
    )
    related = ["customer", "invoice"]
    columns = [
        "received_on",
        display.OWNER,
        Column(_("amount"), lambda payment: amount(payment.amount, payment.currency), "amount"),
        Column(_("source"), _source, "source"),
        Column(_("invoice"), lambda payment: display.link(payment.invoice)),
        Column(_("left as credit"), lambda payment: amount(payment.unspent or None, payment.currency)),
        Column(_("refunded or reversed"), lambda payment: amount(payment.returned or None, payment.currency)),
    ]
    also_exported = ["gateway", _FEE]
    leads_page = ["refund", "record-refund"]
    details = [
        "gateway",
        Column(
            _("order at the gateway"),
            lambda payment: payment.reference if payment.source == Payment.Source.CARD else "",
        ),
        # Other payments have an id too, which serves only to keep them from being booked twice.
        Column(
            _("id at the gateway"),
            lambda payment: payment.gateway and registry.shown_id(payment.gateway, payment.external_id),
        ),
        _FEE,
        "booked_at",
        Column(_("booked by"), lambda payment: display.who(payment.booked_by)),
    ]
    list_filter = ["source"]
    search_fields = ["=invoice__number", "reference", "=external_id", *display.OWNER_SEARCH]
    search_help_text = display.SEARCH_HINT

    def title_of(self, row: Payment) -> str:
        return gettext("Payment of %(amount)s") % {"amount": show_money(row.amount, row.currency)}


@panel(Customer, 30)
def of_customer(request: HttpRequest, customer: Customer) -> Panel | None:
    return listing(
        request, Payment, lambda rows: rows.filter(customer=customer), query=f"customer={customer.pk}"
    )


@panel(Invoice, 20)
def on_invoice(request: HttpRequest, invoice: Invoice) -> Panel | None:
    parts = [
        (part.payment, part.amount) for part in invoice.allocations.select_related("payment").order_by("pk")
    ]
    if invoice.is_top_up:
        # Its money stays on the payments.
        meant = Payment.objects.filter(invoice=invoice).exclude(outflows__kind=Outflow.Kind.REVERSAL)
        parts = [(payment, payment.amount) for payment in meant.order_by("pk")]
    rows = [
        [
            display.link(payment, display.show(payment.received_on)),
            amount(share, invoice.currency),
            _source(payment),
            display.who(payment.booked_by),
        ]
        for payment, share in parts
    ]
    headings = [_("payment date"), _("amount"), _("source"), _("booked by")]
    return Panel(_("payments"), headings=headings, rows=rows) if rows else None


@panel(Payment, 10)
def allocations(request: HttpRequest, payment: Payment) -> Panel | None:
    rows = [
        [part.at, display.link(part.invoice), amount(part.amount, payment.currency)]
        for part in payment.allocations.select_related("invoice").order_by("pk")
    ]
    headings = [_("time"), _("invoice"), _("amount")]
    return Panel(_("Where the money went"), headings=headings, rows=rows) if rows else None


@panel(Payment, 20)
def outflows(request: HttpRequest, payment: Payment) -> Panel | None:
    rows = [
        [
            out.at,
            out.get_kind_display(),
            amount(out.amount, payment.currency),
            out.reason,
            display.who(out.booked_by),
        ]
        # Its own refunds have a panel of their own.
        for out in payment.outflows.exclude(refund__payment=payment).order_by("pk")
    ]
    headings = [_("time"), _("kind"), _("amount"), _("reason"), _("who")]
    return Panel(_("refunds and reversals"), headings=headings, rows=rows) if rows else None
