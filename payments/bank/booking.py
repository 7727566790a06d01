"""Turning decided transfers into payments."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import cast
from uuid import UUID

from django.conf import settings
from django.db import connection, transaction
from django.utils.translation import gettext_lazy as _

from core.chunks import chunked
from core.phrases import phrase
from customers import locking
from customers.batch import Account
from invoices.models import Invoice
from payments import settlement
from payments.bank.matching.verdict import Split
from payments.models import Payment
from payments.models.bank import BankTransfer, Booking
from payments.receipts import transfers

LINKED = phrase(
    "payment.linked",
    _("The bank statement bears out the %(amount)s confirmed by hand; it is not booked again."),
)


@dataclass(frozen=True)
class Share:
    """One customer's part of a transfer: new money, or a payment that was confirmed by hand."""

    transfer: BankTransfer
    customer_id: UUID
    amount: int
    invoices: Sequence[tuple[UUID, int]] = ()
    confirmation_id: UUID | None = None


@contextmanager
def exclusively() -> Iterator[None]:
    """One transaction in which nobody else imports or decides a transfer. Take it before any customer's lock."""
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(hashtext('bank statements')::bigint)")
        yield


def shares_of(transfer: BankTransfer, split: Split, owners: dict[UUID, UUID]) -> list[Share]:
    """`owners` gives each invoice's customer: customers who share an INN can be paid by one transfer."""
    parts = defaultdict(list)
    for allocation in split.allocations:
        invoice_id = cast(UUID, allocation.invoice_id)
        parts[owners[invoice_id]].append((invoice_id, allocation.amount))
    return [
        Share(
            transfer,
            customer_id,
            sum(amount for _id, amount in own) + (split.surplus if customer_id == split.customer_id else 0),
            own,
        )
        for customer_id, own in parts.items()
    ]


def links(transfer: BankTransfer, payments: Sequence[Payment]) -> list[Share]:
    return [Share(transfer, p.customer_id, p.amount, confirmation_id=p.id) for p in payments]


def book(shares: Sequence[Share], *, now: datetime, actor: str) -> None:
    """The caller has locked the customers already, all in one go, and decided the shares under that lock."""
    by_customer = defaultdict(list)
    for share in shares:
        by_customer[share.customer_id].append(share)
    for group in chunked(sorted(by_customer), settings.BILLING_BATCH_SIZE):
        with locking.locked_batch(group, now=now, actor=actor) as batch:
            for customer_id, account in batch.accounts.items():
                _book_for(account, by_customer[customer_id])


def _book_for(account: Account, shares: list[Share]) -> None:
    new = [
        (part, place)
        for share in shares
        if not share.confirmation_id
        for place, part in enumerate(_top_ups_apart(account, share))
    ]
    payments = settlement.book_together(account, [_arrival(account, *each) for each in new])
    for (share, _place), payment in zip(new, payments, strict=True):
        account.batch.collector.add(Booking(transfer_id=share.transfer.id, payment_id=payment.id))
    for share in shares:
        if share.confirmation_id:
            account.record(LINKED, amount=share.amount)
            transfers.note_link(account, share.transfer)
            account.batch.collector.add(
                Booking(transfer_id=share.transfer.id, payment_id=share.confirmation_id)
            )


def _top_ups_apart(account: Account, share: Share) -> list[Share]:
    """Only a payment's `invoice` says which top-up it paid, so each top-up gets a payment of its own. The first
    part takes any surplus."""
    top_ups = [pair for pair in share.invoices if account.get(Invoice, pair[0]).is_top_up]
    others = [pair for pair in share.invoices if pair not in top_ups]
    if not top_ups:
        return [share]
    first, *rest = filter(None, [others, *([pair] for pair in top_ups)])
    apart = [replace(share, amount=own[0][1], invoices=own) for own in rest]
    return [replace(share, amount=share.amount - sum(part.amount for part in apart), invoices=first), *apart]


def _arrival(account: Account, share: Share, place: int) -> settlement.Arrival:
    transfer = share.transfer
    number = transfer.document_number and f"№ {transfer.document_number}"
    return settlement.Arrival(
        amount=share.amount,
        source=Payment.Source.BANK,
        received_on=transfer.posted_date,
        shares=[(account.get(Invoice, pk), amount) for pk, amount in share.invoices],
        details={
            # With it the database refuses a second booking, unless the first was undone.
            "external_id": f"{transfer.key}/{transfer.undone}/{share.customer_id}"
            + f"/{place}" * bool(place),
            "reference": ", ".join(filter(None, (number, f"{transfer.document_date:%d.%m.%Y}")))[:300],
        },
    )
