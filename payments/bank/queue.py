"""What waits for a person, and the likeliest answers. Nothing here writes."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, cast
from uuid import UUID

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from core import compiled
from customers.models import Customer
from invoices.models import Invoice
from payments.bank import candidates, labels, lookalikes
from payments.bank.lookalikes import Booked
from payments.bank.matching.flags import Flag
from payments.bank.matching.invoice_index import telling_words
from payments.bank.matching.matcher import suggest_for
from payments.bank.matching.verdict import Evidence, Split
from payments.models import Payment
from payments.models.bank import BankTransfer, Booking

MOST_SUGGESTIONS = 5


@dataclass(frozen=True)
class Suggestion:
    """Accept it with `review.link` if it has confirmations, `review.settle` if it has invoices, and otherwise
    with `review.credit`."""

    customer: Customer
    why: str
    invoices: Sequence[tuple[Invoice, int]] = ()  # each with what it would get
    confirmations: Sequence[Payment] = ()
    surplus: int = 0


def waiting() -> QuerySet[BankTransfer]:
    """Oldest first."""
    return BankTransfer.objects.filter(outcome=BankTransfer.Outcome.REVIEW).order_by("posted_date", "pk")


@compiled.values
def _waiting_payers() -> QuerySet[Any, Any]:
    taken_off = ArraySubquery(Booking.objects.filter(transfer=OuterRef("pk")).values("payment__customer"))
    return waiting().order_by("queued_on").values_list("payer_inn", "named_customers", taken_off, "queued_on")


def last_queued() -> dict[str | UUID, date]:
    """The day on which a waiting transfer last joined the queue: by its payer's INN, and by the id of each
    customer whose invoice it names, unless staff took it off that customer. It takes one query: pass it to
    `Batch.shared`."""
    return {
        cast(str | UUID, key): cast(date, day)
        for inn, named, not_theirs, day in _waiting_payers()
        for key in (inn, *named)
        if key and key not in not_theirs
    }


def needing_receipts() -> QuerySet[BankTransfer]:
    """Transfers from individuals for which nobody has recorded a 54-FZ receipt."""
    unrecorded = BankTransfer.objects.filter(flags__contains=[Flag.INDIVIDUAL], receipt_issued_at=None)
    return unrecorded.exclude(outcome=BankTransfer.Outcome.IGNORED).order_by("posted_date", "pk")


def suggestions(rows: Sequence[BankTransfer]) -> dict[UUID, list[Suggestion]]:
    """For a page of the queue, by transfer id and best first, from the invoices as they are now."""
    transfers = [row.as_read() for row in rows]
    possible = candidates.invoices_for(transfers, also_open=_namesakes(rows))
    confirmations = candidates.confirmations_for(transfers, possible)
    ranked = suggest_for(
        [(t, row.refused_invoices) for t, row in zip(transfers, rows, strict=True)], possible
    )
    invoices = Invoice.objects.select_related("customer", "receivable").in_bulk(
        {part.invoice_id for own in ranked for each in own for part in each.split.allocations}
    )
    customers = defaultdict(list)
    for customer in Customer.objects.filter(inn__in=candidates.payers(transfers)).order_by("pk"):
        customers[customer.inn, customer.currency].append(customer)

    answer = {}
    for row, transfer, own in zip(rows, transfers, ranked, strict=True):
        found = [
            *_links(row, confirmations.suspects(transfer, by_hand=True)),
            *(_settlement(each.split, each.evidence, invoices) for each in own),
            *(
                Suggestion(customer, _("The INN matches: put it on the balance."), surplus=row.amount)
                for customer in customers[row.payer_inn, row.currency]
            ),
        ]
        found.sort(key=lambda each: not each.confirmations and _rests_on_typed_inn(each, row))
        answer[row.id] = (
            []
            if Flag.ACQUIRING in row.flags
            else [_with_caution(each, row) for each in found[:MOST_SUGGESTIONS]]
        )
    return answer


def perhaps_booked_as(
    row: BankTransfer,
    *,
    invoices: Collection[Invoice] = (),
    customers: Collection[UUID] = (),
    linked: Collection[Payment] = (),
) -> list[Payment]:
    """The payments that may hold this transfer's money already, if it goes to these invoices or customers.

    With `linked`, the question is about what the transfer brings beyond those payments.
    """
    whole = row.as_read()
    customers = {*customers, *(invoice.customer_id for invoice in invoices)}
    possible = candidates.invoices_for([whole], also_open=Q(pk__in=[invoice.id for invoice in invoices]))
    suspects = candidates.confirmations_for([whole], possible, customers, without=linked).suspects(
        replace(whole, amount=whole.amount - sum(payment.amount for payment in linked)),
        by_hand=True,
        invoices=[invoice.receivable_id for invoice in invoices],
        customers=customers,
    )
    # Rows that may repeat one another can be decided in any order.
    guises = BankTransfer.objects.filter(
        Q(pk=row.resembles_id) | Q(resembles=row.resembles_id or row.id) | Q(resembles=row.id)
    )
    as_another_row = Payment.objects.filter(bookings__transfer__in=guises, bookings__undone_at=None)
    return [*as_another_row.select_related("customer").order_by("pk"), *(old.payment for old in suspects)]


def _rests_on_typed_inn(suggestion: Suggestion, row: BankTransfer) -> bool:
    return suggestion.customer.inn_typed_by_customer and suggestion.customer.inn == row.payer_inn


def _with_caution(suggestion: Suggestion, row: BankTransfer) -> Suggestion:
    if not _rests_on_typed_inn(suggestion, row):
        return suggestion
    caution = _("The customer typed this INN themselves, so it may be someone else's.")
    return replace(suggestion, why=f"{suggestion.why} {caution}")


def _namesakes(rows: Sequence[BankTransfer]) -> Q:
    """A rough net, by each payer's longest word; the matcher compares whole names."""
    names = (" ".join(telling_words(row.payer_name)) for row in rows)
    words = {max(re.findall(r"\w+", name), key=len, default="") for name in names}
    pattern = "|".join(word.replace("е", "[её]") for word in sorted(words) if 2 < len(word) <= 50)
    return Q(customer__name__iregex=pattern) if pattern else Q()


def _links(row: BankTransfer, suspects: list[Booked]) -> list[Suggestion]:
    suspects = [old for old in suspects if old.payment.invoice_id not in row.refused_invoices]
    # Linking only one part of a transfer would book its other parts again.
    new = lookalikes.of_transfer(row.as_read())
    citing = [old for old in suspects if lookalikes.share_an_order(old, new)]
    together = (
        lookalikes.adding_up(citing, row.amount) or lookalikes.adding_up(suspects, row.amount) or citing
    )
    if sum(old.amount for old in together) > row.amount:
        together = []
    singly = [[old] for old in suspects if old not in together and old.amount <= row.amount]
    return [
        _link(row, sorted((old.payment for old in booked), key=lambda payment: payment.id))
        for booked in filter(None, [together, *singly])
    ]


def _link(row: BankTransfer, payments: list[Payment]) -> Suggestion:
    listed = "; ".join(lookalikes.describe(payment) for payment in payments)
    return Suggestion(
        payments[0].customer,
        _("Already booked: %(payments)s.") % {"payments": listed},
        confirmations=payments,
        surplus=row.amount - sum(payment.amount for payment in payments),
    )


def _settlement(split: Split, evidence: Evidence, invoices: dict[UUID, Invoice]) -> Suggestion:
    paid = [(invoices[cast(UUID, part.invoice_id)], part.amount) for part in split.allocations]
    return Suggestion(paid[0][0].customer, str(labels.EVIDENCE[evidence]), paid, surplus=split.surplus)
