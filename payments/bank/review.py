"""What staff can decide about a transfer. Each function is a whole transaction and takes its own locks, so call
it outside `settlement.acting_on`. A `Refusal` means that nothing changed.

Whatever books money raises `lookalikes.PerhapsBooked` if it may be booked already. To go ahead, call again with
those payments' ids in `separate_from`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core.refusals import Refusal
from customers import locking
from customers.models import BankAccount, Customer
from invoices.models import Invoice
from payments import settlement
from payments.bank import booking, candidates, coverage, importing, lookalikes, queue
from payments.bank.booking import Share
from payments.bank.formats.statement import Coverage, clean_account, clean_inn
from payments.bank.labels import Cause
from payments.bank.matching.verdict import Reason
from payments.models import Outflow, Payment
from payments.models.bank import BankTransfer, IgnoreRule

Outcome = BankTransfer.Outcome
SHORTEST_WORDS = 4


class AlreadyDecided(Refusal):
    code = "transfer_decided"
    message = _("This transfer has already been dealt with.")


class BadDecision(Refusal):
    code = "bad_decision"


def settle(
    transfer_id: UUID,
    invoices: Mapping[UUID, int | None],
    *,
    now: datetime,
    actor: str,
    separate_from: Collection[UUID] = (),
) -> None:
    """Pay these invoices. Each gets the amount given or, for None, as much as it asks for, oldest first.
    What is left pays the customer's other invoices and then becomes credit."""
    chosen = (
        Invoice.objects.filter(pk__in=list(invoices)).select_related("customer").order_by("issue_date", "pk")
    )
    with _deciding(transfer_id, Outcome.BOOKED, Q(pk__in=chosen.values("customer")), now, actor) as transfer:
        if not invoices or len(chosen) != len(invoices):
            raise BadDecision(_("Choose the invoices that this transfer pays."))
        left = transfer.amount
        parts = defaultdict(list)
        for invoice in sorted(chosen, key=lambda invoice: invoices[invoice.id] is None):
            if not invoice.is_open:
                raise BadDecision(_("Invoice %(number)s is no longer open.") % {"number": invoice.number})
            _check_currency(transfer, invoice.currency, invoice.customer.currency)
            most, wanted = min(left, invoice.balance), invoices[invoice.id]
            amount = most if wanted is None else wanted
            if not 0 < amount <= most:
                raise BadDecision(
                    _(
                        "The share of invoice %(number)s must be above zero, and within its balance and the transfer."
                    )
                    % {"number": invoice.number}
                )
            parts[invoice.customer_id].append((invoice.id, amount))
            left -= amount
        _check_one_owner(left, len(parts))
        lookalikes.ask_about(queue.perhaps_booked_as(transfer, invoices=list(chosen)), separate_from)
        shares = [Share(transfer, pk, left + sum(dict(own).values()), own) for pk, own in parts.items()]
        booking.book(shares, now=now, actor=actor)


def credit(
    transfer_id: UUID, customer_id: UUID, *, now: datetime, actor: str, separate_from: Collection[UUID] = ()
) -> None:
    """Put it on a customer's balance, from which open invoices are paid oldest first."""
    with _deciding(transfer_id, Outcome.BOOKED, Q(pk=customer_id), now, actor) as transfer:
        _check_currency(transfer, Customer.objects.get(pk=customer_id).currency)
        lookalikes.ask_about(queue.perhaps_booked_as(transfer, customers=[customer_id]), separate_from)
        booking.book([Share(transfer, customer_id, transfer.amount)], now=now, actor=actor)


def link(
    transfer_id: UUID,
    payment_ids: Sequence[UUID],
    *,
    now: datetime,
    actor: str,
    separate_from: Collection[UUID] = (),
) -> None:
    """Say that it is the money of these confirmations. Only what it brings beyond them is booked."""
    owners = Q(pk__in=Payment.objects.filter(pk__in=payment_ids).values("customer"))
    with _deciding(transfer_id, Outcome.LINKED, owners, now, actor) as transfer:
        payments = list(
            candidates.unlinked_confirmations().filter(pk__in=payment_ids).select_related("customer")
        )
        if not payments or len(payments) != len(set(payment_ids)):
            raise BadDecision(
                _("Choose payments that were confirmed by hand and are not linked or reversed.")
            )
        for payment in payments:
            _check_currency(transfer, payment.currency, payment.customer.currency)
        left = transfer.amount - sum(payment.amount for payment in payments)
        if left < 0:
            raise BadDecision(
                _("More was confirmed than arrived. Reverse the confirmation, then book the transfer.")
            )
        _check_one_owner(left, len({payment.customer_id for payment in payments}))
        if left:
            others = queue.perhaps_booked_as(transfer, customers=[payments[0].customer_id], linked=payments)
            lookalikes.ask_about(others, separate_from)
        rest = [Share(transfer, payments[0].customer_id, left)] if left else []
        booking.book([*booking.links(transfer, payments), *rest], now=now, actor=actor)


def ignore(transfer_id: UUID, *, now: datetime, actor: str) -> None:
    """It is no customer's payment, or it repeats another row."""
    with _deciding(transfer_id, Outcome.IGNORED, Q(pk__in=[]), now, actor):
        pass


def ignore_by_rule(
    *, payer_inn: str = "", payer_account: str = "", words: str = "", now: datetime, actor: str
) -> int:
    """Ignore what fits all the given conditions, now and in later statements. Returns how many left the queue."""
    inn, account, words = clean_inn(payer_inn), clean_account(payer_account), " ".join(words.split())
    if (payer_inn.strip() and not inn) or (payer_account.strip() and not 0 < len(account) <= 40):
        raise BadDecision(_("The INN or the account number is not valid."))
    if not (inn or account or len(words) >= SHORTEST_WORDS) or len(words) > 210 or not words.isprintable():
        raise BadDecision(_("A rule needs an INN, an account, or 4 to 210 characters of the purpose."))
    if inn and not words and Customer.objects.filter(inn=inn).exists():
        raise BadDecision(
            _("This INN is a customer's. Add words from the purpose, so that no payment is hidden.")
        )
    with booking.exclusively():
        rule, _new = IgnoreRule.objects.get_or_create(
            payer_inn=inn,
            payer_account=account,
            words=words,
            defaults={"created_at": now, "created_by": actor},
        )
        covered = [transfer for transfer in queue.waiting() if rule.covers(transfer)]
        locking.wake(_held_by(*covered), now)
        return BankTransfer.objects.filter(pk__in=[transfer.id for transfer in covered]).update(
            outcome=Outcome.IGNORED, reason=Cause.RULE, queued_on=None, decided_at=now, decided_by=actor
        )


def undo(transfer_id: UUID, reason: str, *, now: datetime, actor: str) -> None:
    """Return a booked, linked or ignored transfer to the queue. Invoices that it paid are open again; a
    confirmation that it was linked to stays. From then on only a person can book it."""
    with booking.exclusively():
        transfer = BankTransfer.objects.get(pk=transfer_id)
        if transfer.outcome == Outcome.REVIEW:
            raise BadDecision(_("This transfer is waiting for review: there is nothing to undo."))
        bookings = transfer.bookings.filter(undone_at=None)
        held = list(bookings.values_list("payment__customer", "payment"))
        owners = {customer_id for customer_id, _payment in held}
        locking.wake(Q(pk__in=owners) | _held_by(transfer), now)
        with locking.locked_batch(owners, now=now, actor=actor) as batch:
            for customer_id, payment_id in held:
                account = batch.accounts[customer_id]
                payment = account.get(Payment, payment_id)
                transfer.refused_invoices += [
                    invoice.id for invoice, _held in settlement.placements(account, payment)
                ]
                if payment.invoice_id and account.get(Invoice, payment.invoice_id).is_top_up:
                    transfer.refused_invoices.append(payment.invoice_id)
                if payment.source == Payment.Source.BANK:
                    if payment.returned:
                        raise BadDecision(
                            _("Some of this money has been refunded, so the match cannot be undone.")
                        )
                    settlement.take_back(
                        account, payment, amount=payment.amount, kind=Outflow.Kind.REVERSAL, reason=reason
                    )
        bookings.update(undone_at=now)
        transfer.outcome, transfer.reason, transfer.queued_on = (
            Outcome.REVIEW,
            Reason.UNDONE_BEFORE,
            now.date(),
        )
        transfer.decided_at, transfer.decided_by = None, ""
        transfer.undone += 1
        transfer.save()


def record_receipt(transfer_id: UUID, *, now: datetime) -> None:
    """Note that the 54-FZ receipt for an individual's transfer has been issued."""
    with booking.exclusively():
        queue.needing_receipts().filter(pk=transfer_id).update(receipt_issued_at=now)


def vouch_for_days(account: str, first_date: date, last_date: date, *, now: datetime) -> None:
    """Take it from staff that nothing arrived on these days: for a gap, or an account that lies idle."""
    if not (first_date <= last_date < now.date() and BankAccount.objects.filter(number=account).exists()):
        raise BadDecision(_("Give one of the seller's accounts, and days that are over."))
    with booking.exclusively():
        days = Coverage(account, first_date, last_date, complete_through=last_date)
        coverage.store(coverage.extended(coverage.load_runs(), [days]))
        locking.wake(importing.awaiting_statements(now), now)


@contextmanager
def _deciding(
    transfer_id: UUID, outcome: str, customers: Q, now: datetime, actor: str
) -> Iterator[BankTransfer]:
    """Inside the block, `customers` are locked, and so are those whose dunning the transfer was holding."""
    with booking.exclusively():
        transfer = BankTransfer.objects.get(pk=transfer_id)
        if transfer.outcome != Outcome.REVIEW:
            raise AlreadyDecided
        locking.wake(customers | _held_by(transfer), now)
        yield transfer
        transfer.outcome, transfer.reason, transfer.queued_on = outcome, Cause.STAFF, None
        transfer.decided_at, transfer.decided_by = now, actor
        transfer.save()


def _held_by(*transfers: BankTransfer) -> Q:
    named = {pk for transfer in transfers for pk in transfer.named_customers}
    return Q(inn__in={transfer.payer_inn for transfer in transfers} - {""}) | Q(pk__in=named)


def _check_currency(transfer: BankTransfer, *currencies: str) -> None:
    if others := set(currencies) - {transfer.currency}:
        raise BadDecision(
            _("The transfer is in %(sent)s, but the customer pays in %(owed)s.")
            % {"sent": transfer.currency, "owed": min(others)}
        )


def _check_one_owner(left: int, customers: int) -> None:
    if left and customers > 1:
        raise BadDecision(_("A transfer can be shared among customers only if nothing is left over."))
