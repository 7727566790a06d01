"""Invoices for anything that is not a subscription: what staff or the product sell, and top-ups."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from django.utils import translation
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core import money, plain_text
from core.models import load_workdays
from core.refusals import Refusal
from customers.batch import Account
from customers.models import Customer
from invoices import accruals, issuing, receivables
from invoices.lines import Line
from invoices.models import Invoice, InvoiceLine, Receivable
from subscriptions import catalogue, states

MOST_ITEMS = 50
MOST_UNITS = 1_000_000
LONGEST_TEXT = 500
WORKING_DAYS_TO_PAY = 5
LONGEST_TERM = timedelta(days=366)
REPEAT_WINDOW = timedelta(minutes=10)


class BadInvoice(Refusal):
    code = "bad_invoice"


@dataclass(frozen=True)
class Item:
    description: str
    price: int  # of one unit, VAT included
    vat_rate: str = "none"
    quantity: int = 1


def issue_once(
    account: Account, items: Sequence[Item], *, due_date: date | None = None
) -> tuple[Invoice, bool]:
    """Returns the invoice and whether it is new: the same items and due date within ten minutes are a double click."""
    lines, by_transfer = _lines(items), account.customer.kind != Customer.Kind.PERSON
    for earlier in account.find(
        Invoice, due_date=_due_date(account, due_date, by_transfer), title=lines[0].description
    ):
        if earlier.status != Invoice.Status.VOID and account.now - earlier.issued_at <= REPEAT_WINDOW:
            stored = account.find(InvoiceLine, invoice_id=earlier.id)
            if list(map(_content, stored)) == list(map(_content, lines)):
                return earlier, False
    return issue(account, items, by_transfer=by_transfer, due_date=due_date), True


def issue(
    account: Account,
    items: Sequence[Item],
    *,
    by_transfer: bool,
    by_card: bool = False,
    takes_carried: bool = False,
    due_date: date | None = None,
) -> Invoice:
    """Dunning sends and chases it; it never affects access."""
    lines = _lines(items)
    receivable = receivables.add(
        account,
        Receivable.Reason.ONE_OFF,
        due_date=_due_date(account, due_date, by_transfer),
        by_card=by_card,
    )
    invoice = issuing.issue(
        account,
        receivable,
        title=lines[0].description,
        lines=lines,
        by_transfer=by_transfer,
        takes_carried=takes_carried,
    )
    accruals.accrue(account, lines, subscription_id=None, invoice=invoice)
    return invoice


def issue_top_up(account: Account, amount: int, *, by_transfer: bool) -> Invoice:
    """It asks for an advance, so it has no accruals and is nobody's debt."""
    with translation.override(account.customer.language):
        title = gettext("Top-up of the balance")
    due_date = _due_date(account, None, by_transfer)
    receivable = receivables.add(account, Receivable.Reason.TOP_UP, due_date=due_date, binding=False)
    line = Line(InvoiceLine.Kind.TOP_UP, title, amount, vat_on_advance(account))
    return issuing.issue(account, receivable, title=title, lines=[line], by_transfer=by_transfer)


def is_same_top_up(account: Account, earlier: Invoice, amount: int, *, by_transfer: bool) -> bool:
    """Whether it can stand for a new one. A top-up is never reissued, so corrected details need another."""
    return (
        earlier.total == earlier.balance == amount
        and account.today <= earlier.due_date
        and earlier.by_transfer == by_transfer
        and issuing.has_todays_details(account, earlier)
    )


def vat_on_advance(account: Account) -> str:
    """That of the customer's first plan that costs anything, or else the rate that all such plans share."""
    for held in states.live_subscriptions(account):
        if held.price or catalogue.plan(account, held.plan_id).usage:
            return catalogue.plan(account, held.plan_id).vat_on(account.today)
    rates = {
        plan.vat_on(account.today)
        for plan in account.batch.shared(catalogue.load_plans).values()
        if plan.currency == account.customer.currency and (plan.price or plan.usage)
    }
    return rates.pop() if len(rates) == 1 else "none"


def _lines(items: Sequence[Item]) -> list[Line]:
    if not 0 < len(items) <= MOST_ITEMS:
        raise BadInvoice(_("An invoice has from 1 to %(most)s lines.") % {"most": MOST_ITEMS})
    lines = [_line(item) for item in items]
    if sum(line.amount for line in lines) > money.MAX_AMOUNT:
        raise BadInvoice(_("The total is too large."))
    return lines


def _due_date(account: Account, wanted: date | None, by_transfer: bool) -> date:
    workdays = account.batch.shared(load_workdays)
    due_date = wanted or workdays.after(account.today, WORKING_DAYS_TO_PAY)
    if not account.today <= due_date <= account.today + LONGEST_TERM:
        raise BadInvoice(_("The due date must be from today to a year ahead."))
    return workdays.on_or_after(due_date) if by_transfer else due_date


def _line(item: Item) -> Line:
    complaint = _("Describe each line in plain text of up to %(most)s characters.")
    description = plain_text.tidied(item.description, LONGEST_TEXT, BadInvoice, complaint)
    if item.price <= 0 or not 0 < item.quantity <= MOST_UNITS:
        raise BadInvoice(_("Each line needs a price above zero and a quantity from 1 to a million."))
    if item.vat_rate not in money.VAT_RATES:
        raise BadInvoice(_("There is no such VAT rate."))
    return Line(
        InvoiceLine.Kind.ONE_OFF, description, item.price * item.quantity, item.vat_rate, item.quantity
    )


def _content(line: InvoiceLine | Line) -> tuple[object, ...]:
    return line.description, line.amount, line.vat_rate, line.quantity
