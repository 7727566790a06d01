"""Writing an invoice. For a subscription only `billing.rebill` may."""

from collections.abc import Sequence
from datetime import date

from django.utils import translation
from django.utils.translation import gettext

from customers import seller
from customers.batch import Account
from invoices import ledger
from invoices.lines import Line
from invoices.models import Invoice, InvoiceLine, Receivable


def issue(
    account: Account,
    receivable: Receivable,
    *,
    title: str,
    lines: Sequence[Line],
    by_transfer: bool,
    takes_carried: bool = False,
    due_date: date | None = None,
) -> Invoice:
    """The caller writes its accruals.

    Raises `SellerIncomplete`. Work that cannot be refused asks `seller.gap` first, and waits.
    """
    seller.require(account.batch, by_transfer=by_transfer)
    customer = account.customer
    carried_in = customer.carried if takes_carried else 0
    if carried_in:
        customer.carried = 0
        with translation.override(customer.language):
            left_over = gettext("Left over from earlier invoices")
        lines = [*lines, Line(InvoiceLine.Kind.CARRIED, left_over, carried_in, "none")]
    dated = [line for line in lines if line.days]
    # Beside a renewal, usage is for other days than those that the invoice buys.
    named = [line for line in dated if line.kind != InvoiceLine.Kind.USAGE] or dated
    spans = [line.days for line in named if line.days]
    invoice = account.add(
        Invoice(
            receivable_id=receivable.id,
            title=title,
            currency=customer.currency,
            language=customer.language,
            seller=account.batch.shared(seller.load_seller_details),
            buyer=_buyer(account),
            issued_at=account.now,
            issue_date=account.today,
            due_date=due_date or receivable.day_zero,
            period_start=min((span.start for span in spans), default=None),
            period_end=max((span.end for span in spans), default=None),
            total=sum(line.amount for line in lines),
            vat=sum(line.vat for line in lines),
            carried_in=carried_in,
            by_transfer=by_transfer,
        )
    )
    for line in lines:
        account.add(
            InvoiceLine(
                invoice_id=invoice.id,
                kind=line.kind,
                description=line.description,
                quantity=line.quantity,
                amount=line.amount,
                vat_rate=line.vat_rate,
                vat=line.vat,
                service_start=line.days.start if line.days else None,
                service_end=line.days.end if line.days else None,
            )
        )
    ledger.announce(account, invoice, ledger.ISSUED, amount=invoice.total, due_date=invoice.due_date)
    return invoice


def has_todays_details(account: Account, invoice: Invoice) -> bool:
    """Of both parties."""
    return (invoice.seller, invoice.buyer) == (
        account.batch.shared(seller.load_seller_details),
        _buyer(account),
    )


def _buyer(account: Account) -> dict[str, str]:
    return {**account.customer.details(), "contract": account.customer.contract}
