"""Money that an import brings from an earlier system after it was booked here too."""

from collections import defaultdict
from datetime import date
from uuid import UUID

from core.rows import one_of
from customers.batch import Account, Batch
from invoices.models import Invoice
from payments.bank import candidates, lookalikes
from payments.bank.lookalikes import Booked, Books, Sighting
from payments.models import Payment


def perhaps_booked_as(
    account: Account,
    amount: int,
    *,
    invoice: Invoice | None = None,
    day: date | None = None,
    reference: str = "",
) -> list[Payment]:
    """The payments booked here that it may be. With no invoice it is opening credit, and with no day it may be
    of any. Payments that were meant for this very invoice are the caller's to count."""
    booked = account.batch.once(_booked_here).get(account.customer.id)
    if not booked:
        return []
    new = Sighting(
        amount=amount,
        currency=account.customer.currency,
        day=day or date.min,
        span=(day, day) if day else (date.min, account.today),
        payers=frozenset({account.customer.id}),
        invoices=frozenset({invoice.receivable_id} if invoice else ()),
        orders=lookalikes.orders_in(reference),
        numbers=lookalikes.numbers_in(reference),
    )
    books = Books(old for old in booked if not _is_accounted_for(old, new))
    return [old.payment for old in books.alike(new, by_hand=True)]


def _is_accounted_for(old: Booked, new: Sighting) -> bool:
    if old.meant_for in new.invoices or lookalikes.have_other_orders(old, new):
        return True
    if old.meant_for is None:
        return False
    if not new.invoices:
        return old.payment.unspent != new.amount
    # It came for another invoice, so its amount alone says nothing: that is the same every month.
    return not (old.orders & new.orders or (old.from_bank and old.day == new.day))


def _booked_here(batch: Batch) -> dict[UUID, list[Booked]]:
    payments = candidates.transfer_payments().filter(
        one_of("customer_id", batch.accounts), source__in=[Payment.Source.BANK, Payment.Source.MANUAL]
    )
    by_customer = defaultdict(list)
    for old in lookalikes.of_payments(payments):
        by_customer[old.payment.customer_id].append(old)
    return by_customer
