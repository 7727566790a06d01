"""Which way a payment's money goes back: through a gateway, or by bank transfer."""

from dataclasses import dataclass

from customers.batch import Account
from customers.models import Customer
from payments.models import Card, ImportedCharge, Payment
from payments.models.bank import Booking
from subscriptions.models import Subscription


@dataclass(frozen=True)
class Charge:
    """A payment as its gateway knows it. An imported one can be several `payments` here, one for each invoice."""

    gateway: str
    external_id: str
    payments: list[Payment]

    @property
    def amount(self) -> int:
        return sum(part.amount for part in self.payments)


def charge_of(account: Account, payment: Payment) -> Charge | None:
    if payment.source == Payment.Source.CARD:
        return Charge(payment.gateway, payment.external_id, [payment])
    for own in account.find(ImportedCharge, payment_id=payment.id):
        parts = account.find(ImportedCharge, gateway=own.gateway, external_id=own.external_id)
        return Charge(own.gateway, own.external_id, [account.get(Payment, part.payment_id) for part in parts])
    return None


def parts_of(account: Account, payment: Payment) -> list[Payment]:
    """The payments that are one with it at the gateway, itself included."""
    charge = charge_of(account, payment) if payment.source == Payment.Source.IMPORTED else None
    return charge.payments if charge else [payment]


def may_be_by_card(account: Account, payment: Payment) -> bool:
    """An imported payment does not say how it was made. It is taken for a transfer only if a statement showed
    it, or if its customer pays in no other way."""
    if charge_of(account, payment):
        return True
    if payment.source != Payment.Source.IMPORTED:
        return False
    if Booking.objects.filter(payment=payment.id, undone_at=None).exists():
        return False
    ways = [one.by_transfer for one in account.rows(Subscription)]
    only_transfers = all(ways) if ways else account.customer.kind != Customer.Kind.PERSON
    return bool(account.find(Card)) or not only_transfers
