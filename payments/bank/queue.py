"""What waits for a person, and the likeliest answers. Nothing here writes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import cast
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from customers.models import Customer
from invoices.models import Invoice
from payments.bank import candidates, labels
from payments.bank.confirmations import Confirmations, adding_up, cites_order
from payments.models import Payment
from payments.models.bank import BankTransfer
from payments.statements.flags import Flag
from payments.statements.ledger import telling_words
from payments.statements.matching import suggest_for
from payments.statements.verdict import Evidence, Split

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


def last_queued() -> dict[str | UUID, date]:
    """The day on which a waiting transfer last joined the queue: by its payer's INN, and by the id of each
    customer whose invoice it names. It takes one query: pass it to `Batch.shared`."""
    rows = waiting().order_by("queued_on").values_list("payer_inn", "named_customers", "queued_on")
    return {
        cast(str | UUID, key): cast(date, day) for inn, named, day in rows for key in (inn, *named) if key
    }


def needing_receipts() -> QuerySet[BankTransfer]:
    """Transfers from individuals for which nobody has recorded a 54-FZ receipt."""
    unrecorded = BankTransfer.objects.filter(flags__contains=[Flag.INDIVIDUAL], receipt_issued_at=None)
    return unrecorded.exclude(outcome=BankTransfer.Outcome.IGNORED).order_by("posted_date", "pk")


def suggestions(rows: Sequence[BankTransfer]) -> dict[UUID, list[Suggestion]]:
    """For a page of the queue, by transfer id and best first, from the invoices as they are now."""
    transfers = [row.as_read() for row in rows]
    possible = candidates.invoices_for(transfers, also_open=_namesakes(rows))
    confirmations = Confirmations(candidates.confirmations_for(transfers, possible), possible)
    ranked = suggest_for(
        [(t, row.refused_invoices) for t, row in zip(transfers, rows, strict=True)], possible
    )
    invoices = Invoice.objects.select_related("customer").in_bulk(
        {part.invoice_id for own in ranked for each in own for part in each.split.allocations}
    )
    customers = defaultdict(list)
    for customer in Customer.objects.filter(inn__in=candidates.payers(transfers)).order_by("pk"):
        customers[customer.inn, customer.currency].append(customer)

    answer = {}
    for row, transfer, own in zip(rows, transfers, ranked, strict=True):
        found = [
            *_links(row, confirmations.suspects(transfer)),
            *(_settlement(each.split, each.evidence, invoices) for each in own),
            *(
                Suggestion(customer, _("The INN matches: put it on the balance."), surplus=row.amount)
                for customer in customers[row.payer_inn, row.currency]
            ),
        ]
        answer[row.id] = [] if Flag.ACQUIRING in row.flags else found[:MOST_SUGGESTIONS]
    return answer


def _namesakes(rows: Sequence[BankTransfer]) -> Q:
    """A rough net, by each payer's longest word; the matcher compares whole names."""
    names = (" ".join(telling_words(row.payer_name)) for row in rows)
    words = {max(re.findall(r"\w+", name), key=len, default="") for name in names}
    pattern = "|".join(word.replace("е", "[её]") for word in sorted(words) if 2 < len(word) <= 50)
    return Q(customer__name__iregex=pattern) if pattern else Q()


def _links(row: BankTransfer, suspects: list[Payment]) -> list[Suggestion]:
    suspects = [payment for payment in suspects if payment.invoice_id not in row.refused_invoices]
    # Linking only one part of a transfer would book its other parts again.
    transfer = row.as_read()
    together = adding_up(suspects, row.amount) or [p for p in suspects if cites_order(p, transfer)]
    if sum(payment.amount for payment in together) > row.amount:
        together = []
    singly = [[p] for p in suspects if p not in together and p.amount <= row.amount]
    return [
        Suggestion(
            payments[0].customer,
            _("Confirmed by hand: %(reference)s") % {"reference": "; ".join(p.reference for p in payments)},
            confirmations=payments,
            surplus=row.amount - sum(payment.amount for payment in payments),
        )
        for payments in filter(None, [together, *singly])
    ]


def _settlement(split: Split, evidence: Evidence, invoices: dict[UUID, Invoice]) -> Suggestion:
    paid = [(invoices[cast(UUID, part.invoice_id)], part.amount) for part in split.allocations]
    return Suggestion(paid[0][0].customer, str(labels.EVIDENCE[evidence]), paid, surplus=split.surplus)
