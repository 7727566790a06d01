"""Keeping the gateway's id of an imported card payment."""

from collections.abc import Sequence

from backfills.history import entries
from backfills.history.files import PaymentRow
from core.refusals import Refusal
from customers.batch import Account
from invoices.models import Invoice
from payments import registry
from payments.methods import cards
from payments.models import ImportedCharge, Payment


def note(account: Account, invoice: Invoice, row: PaymentRow, payments: Sequence[Payment]) -> bool:
    """`payments` are the invoice's. Returns whether one of them is now known by the row's id. Raises `Refusal`."""
    if any(payment.external_id == row.gateway_payment_id for payment in payments):
        return True
    known = {charge.payment_id: charge for charge in account.rows(ImportedCharge)}
    if not (payment := _payment_of(invoice, row, payments)):
        return False
    if charge := known.get(payment.id):
        if charge.external_id != row.gateway_payment_id or row.gateway not in ("", charge.gateway):
            raise Refusal("This payment was imported with another gateway or gateway_payment_id.")
        return True
    gateway = row.gateway or _usual_gateway(account)
    if not registry.gateway(gateway).takes(payment.currency):
        raise Refusal(f"The gateway {gateway} does not take {payment.currency}.")
    account.add(ImportedCharge(payment_id=payment.id, gateway=gateway, external_id=row.gateway_payment_id))
    return True


def clashes(rows: Sequence[PaymentRow]) -> list[tuple[PaymentRow, str]]:
    """Rows whose id would send a refund to a stranger's card, or book a charge made here a second time."""
    rows = [row for row in rows if row.gateway_payment_id]
    ids = {row.gateway_payment_id for row in rows}
    imported = ImportedCharge.objects.filter(external_id__in=ids)
    owners = dict(imported.values_list("external_id", "customer_id"))
    by_card = Payment.objects.filter(source=Payment.Source.CARD, external_id__in=ids)
    booked = dict(by_card.values_list("external_id", "invoice__number"))
    found = []
    for row in rows:
        if owners.setdefault(row.gateway_payment_id, row.customer.id) != row.customer.id:
            found.append((row, "gateway_payment_id is that of another customer's payment too."))
        elif booked.get(row.gateway_payment_id, row.invoice) != row.invoice:
            found.append(
                (row, "gateway_payment_id is that of a payment already booked here. Leave the row out.")
            )
    return found


def _payment_of(invoice: Invoice, row: PaymentRow, payments: Sequence[Payment]) -> Payment | None:
    """The row's own, or the same sum taken earlier from the invoice file."""
    own = (payment for payment in payments if payment.external_id == entries.key_of(invoice, row))
    whole = (p for p in payments if p.external_id.endswith(entries.LUMP) and p.amount == row.amount)
    return next(own, None) or next(whole, None)


def _usual_gateway(account: Account) -> str:
    able = [name for name in registry.names() if registry.gateway(name).takes(account.customer.currency)]
    if len(able) == 1:
        return able[0]
    if (card := cards.current(account)) and card.gateway in able:
        return card.gateway
    raise Refusal("gateway is empty: name the gateway that issued gateway_payment_id.")
