"""The staff queue of differences with gateways, and the ways to settle them and attempts that stay in doubt."""

from collections.abc import Collection, Sequence
from datetime import date, datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from core import clock
from core.leases import is_leased
from core.phrases import phrase
from core.refusals import Refusal
from customers import staff_tasks
from customers.batch import SYSTEM, Account, Batch
from invoices import ledger
from invoices.models import Invoice
from payments import lost_money, settlement
from payments.attempts import in_flight, order_keys, outcomes
from payments.gateways.base import Outcome, Result
from payments.gateways.records import TakenPayment
from payments.models import Attempt, Difference, Outflow, Payment
from payments.receipts import owing
from subscriptions import states

Kind, State = Difference.Kind, Difference.State

WAITING = phrase(
    "gateway.differences", _("The books of “%(gateway)s” and ours differ. Settle the differences.")
)
SETTLED_BY_HAND = phrase("charge.settled_by_hand", _("A charge of %(amount)s was settled by hand: %(note)s"))


class AlreadySettled(Refusal):
    code = "already_settled"
    message = _("This has been settled already.")


class AlreadyBooked(Refusal):
    code = "already_booked"
    message = _("A payment with this id at the gateway is booked already.")


class OtherCurrency(Refusal):
    code = "other_currency"
    message = _("This customer pays in another currency.")


class BeingAsked(Refusal):
    code = "being_asked"
    message = _("The gateway is being asked about it right now. Try again in a minute.")


def of_taken(
    kind: str, name: str, taken: TakenPayment, now: datetime, ours: Payment | Attempt | None
) -> Difference:
    return Difference(
        gateway=name,
        kind=kind,
        external_id=taken.payment_id,
        order_key=taken.key[:200].replace("\0", ""),
        amount=taken.amount,
        currency=taken.currency,
        fee=taken.fee,
        paid_on=min(clock.day_of(taken.paid_at or now), now.date()),
        customer_id=ours.customer_id if ours else None,
        attempt=ours if isinstance(ours, Attempt) else None,
        payment=ours if isinstance(ours, Payment) else None,
        found_at=now,
        note=Difference.BY_SBP if taken.by_sbp else "",
    )


def of_payment(kind: str, payment: Payment, now: datetime) -> Difference:
    as_booked = TakenPayment(payment.external_id, payment.reference, payment.amount, payment.currency)
    difference = of_taken(kind, payment.gateway, as_booked, now, payment)
    difference.paid_on = payment.received_on
    return difference


def name_customers(found: Sequence[Difference]) -> None:
    """An order that we no longer know still says whose it was."""
    nameless = [difference for difference in found if not difference.customer_id]
    owners = order_keys.owners(difference.order_key for difference in nameless)
    for difference in nameless:
        difference.customer_id = owners.get(difference.order_key)


def unsettled(name: str, found: Sequence[Difference]) -> list[Difference]:
    """Leaves out what staff have dealt with before."""
    before = Difference.objects.filter(gateway=name, external_id__in=[each.external_id for each in found])
    settled = set(before.exclude(state=State.WAITING).values_list("external_id", "kind"))
    return [each for each in found if (each.external_id, each.kind) not in settled]


def queue(name: str, found: Sequence[Difference], seen: Collection[str], now: datetime) -> None:
    """Add what is new, and close what has come right. `seen` are the ids of payments that the gateway shows."""
    with transaction.atomic():
        # The unique index alone would miss one that is stored under an older encryption key.
        before = Difference.objects.filter(gateway=name, external_id__in=[each.external_id for each in found])
        known = set(before.values_list("external_id", "kind"))
        new = [each for each in found if (each.external_id, each.kind) not in known]
        Difference.objects.bulk_create(new, ignore_conflicts=True, batch_size=1000)
        waiting = Difference.objects.filter(gateway=name, state=State.WAITING)
        missing, unbooked = waiting.filter(kind=Kind.MISSING), waiting.filter(kind=Kind.UNBOOKED)
        turned_up = missing.filter(external_id__in=_ids(missing).intersection(seen))
        booked = unbooked.filter(
            external_id__in=_ids(card_payments(name).filter(external_id__in=_ids(unbooked)))
        )
        _close(turned_up | booked, State.GONE, "", now, SYSTEM)
        _update_task(name, now, SYSTEM)


def book(account: Account, difference: Difference, amount: int, note: str = "") -> Payment:
    """The money is this customer's. It pays the order's invoice if we know the order, and else what its sum fits."""
    if difference.currency != account.customer.currency:
        raise OtherCurrency
    _claim(difference, State.BOOKED, note, account.now, account.batch.actor)
    _require_unbooked(difference.gateway, difference.external_id)
    known = account.find(Attempt, id=difference.attempt_id) if difference.attempt_id else []
    attempt = known[0] if known and known[0].invoice_id else None
    if attempt and attempt.invoice_id:
        invoices = in_flight.standing_invoices(account, attempt) or [account.get(Invoice, attempt.invoice_id)]
    else:
        invoices = _likely_invoices(account, amount, difference.paid_on)
    payment = settlement.book(
        account,
        amount=amount,
        source=Payment.Source.CARD,
        received_on=difference.paid_on,
        invoices=invoices,
        gateway=difference.gateway,
        external_id=difference.external_id,
        reference=difference.order_key,
        fee=difference.fee,
        by_sbp=bool(attempt and attempt.by_sbp) or difference.note == Difference.BY_SBP,
    )
    if attempt:
        owing.note_charge(account, payment, attempt)
    else:
        owing.note_unknown_order(account, difference.gateway)
    if lost_money.awaited_renewals(account, payment):
        staff_tasks.close_task(account, settlement.SURPLUS, payment.id)
    if attempt and attempt.state != Attempt.State.SUCCEEDED:
        outcomes.finish(account, attempt, Attempt.State.SUCCEEDED, Result(Outcome.SUCCEEDED, detail=note))
    Difference.objects.filter(pk=difference.pk).update(customer=account.customer.id, payment=payment.id)
    return payment


def reverse(account: Account, difference: Difference, note: str) -> None:
    """The gateway never had this money: invoices that it paid are open again."""
    assert difference.payment_id
    _claim(difference, State.REVERSED, note, account.now, account.batch.actor)
    payment = account.get(Payment, difference.payment_id)
    if not (held := payment.amount - payment.returned):
        raise AlreadySettled
    settlement.take_back(account, payment, amount=held, kind=Outflow.Kind.REVERSAL, reason=note)


def dismiss(chosen: QuerySet[Difference], note: str, *, now: datetime, actor: str) -> int:
    """Reconciliation will not raise them again. Returns how many were waiting."""
    with transaction.atomic():
        names = set(chosen.values_list("gateway", flat=True).distinct())
        count = _close(chosen, State.DISMISSED, note, now, actor)
        for name in names:
            _update_task(name, now, actor)
    return count


def is_stuck(attempt: Attempt, now: datetime) -> bool:
    """Whether the gateway has had its time to answer, so that a person may."""
    is_unsettled = attempt.state in (Attempt.State.IN_DOUBT, Attempt.State.OPEN)
    return is_unsettled and outcomes.is_overdue(attempt, now)


def confirm_taken(account: Account, attempt: Attempt, *, payment_id: str, amount: int, note: str) -> None:
    """Staff have found the payment in the gateway's cabinet."""
    _take_over(account, attempt, note)
    _require_unbooked(attempt.gateway, payment_id)
    taken = Result(
        Outcome.SUCCEEDED, payment_id=payment_id, amount=amount, paid_at=attempt.first_sent_at, detail=note
    )
    outcomes.succeed(account, attempt, taken)
    same = Difference.objects.filter(gateway=attempt.gateway, kind=Kind.UNBOOKED, external_id=payment_id)
    if _close(same, State.BOOKED, note, account.now, account.batch.actor):
        _update_task(attempt.gateway, account.now, account.batch.actor)


def confirm_not_taken(account: Account, attempt: Attempt, note: str) -> None:
    """The invoice may be charged again. Should the money turn up after all, it is still booked."""
    _take_over(account, attempt, note)
    state = Attempt.State.EXPIRED if attempt.is_page else Attempt.State.NOT_SENT
    outcomes.finish(account, attempt, state, Result(Outcome.NOT_SENT, code="settled_by_hand", detail=note))
    attempt.scheduled_on = None


def _likely_invoices(account: Account, amount: int, day: date) -> list[Invoice]:
    """The open invoice that asks for just this sum, or all that add up to it; none if it may be a lost renewal's."""
    for one in states.live_subscriptions(account) if lost_money.may_be_lost(account, day) else ():
        if lost_money.next_renewal(one) <= day and lost_money.costs(account, one, amount):
            return []
    unpaid = ledger.open_invoices(account)
    owed = [invoice for invoice in unpaid if settlement.takes_balance(account, invoice)]
    choices = [[one] for one in owed] + [owed] + [[one] for one in unpaid]
    return next((some for some in choices if sum(one.balance for one in some) == amount), [])


def _take_over(account: Account, attempt: Attempt, note: str) -> None:
    if not is_stuck(attempt, account.now):
        raise AlreadySettled
    if is_leased(attempt):  # the call in flight may be a replay, which takes money
        raise BeingAsked
    account.record(SETTLED_BY_HAND, amount=attempt.amount, note=note)


def _claim(difference: Difference, state: str, note: str, now: datetime, actor: str) -> None:
    if not _close(Difference.objects.filter(pk=difference.pk), state, note, now, actor):
        raise AlreadySettled
    _update_task(difference.gateway, now, actor)


def _close(chosen: QuerySet[Difference], state: str, note: str, now: datetime, actor: str) -> int:
    return chosen.filter(state=State.WAITING).update(state=state, note=note, settled_at=now, settled_by=actor)


def _update_task(name: str, now: datetime, actor: str) -> None:
    if Difference.objects.filter(gateway=name, state=State.WAITING).exists():
        batch = Batch([], now=now, actor=actor)
        staff_tasks.raise_general_task(batch, WAITING, name, blocking=True, gateway=name)
        batch.collector.flush()
    else:
        staff_tasks.close_general_task(WAITING, name, now=now, actor=actor)


def card_payments(name: str) -> QuerySet[Payment]:
    return Payment.objects.filter(source=Payment.Source.CARD, gateway=name).exclude(external_id="")


def _require_unbooked(name: str, payment_id: str) -> None:
    if card_payments(name).filter(external_id=payment_id).exists():
        raise AlreadyBooked


def _ids(rows: QuerySet[Difference] | QuerySet[Payment]) -> set[str]:
    return set(rows.values_list("external_id", flat=True))
