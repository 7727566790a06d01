"""Everything that ever happened to some customers, loaded in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any
from uuid import UUID

from django.db.models import Model, Q

from core import clock
from customers.models import Customer, TimelineEntry
from dunning.models import Case
from invoices import accruals, earnings, ledger
from invoices.models import Accrual, Act, ActLine, CreditNote, Invoice, Receivable
from notifications.models import Event, Message
from payments.models import Allocation, Attempt, Dispute, Outflow, Payment
from subscriptions import rating
from subscriptions.models import Collection, Concession, Period, Plan, Subscription, Terms

_TERMS_EVENTS = ("subscription.created", "subscription.status_changed", "subscription.plan_changed")

Groups = defaultdict[Any, list[Any]]


class History:
    """Rows are named tuples, oldest first: they load several times faster than model instances."""

    def __init__(self, customer_ids: Sequence[UUID]) -> None:
        def load(model: type[Model], fields: str, *which: Q) -> list[Any]:
            rows = model._default_manager.filter(Q(customer_id__in=customer_ids), *which).order_by("pk")
            return list(rows.values_list(*fields.split(), named=True))

        self.invoices = load(
            Invoice,
            "id customer_id number receivable_id currency status issued_at issue_date due_date period_end total vat "
            "carried_in carried_out paid closed_at by_transfer receivable__reason receivable__opened_on "
            "customer__kind",
        )
        self.chains = _by("receivable_id", self.invoices)
        receivables = load(
            Receivable, "id period_id reason binding_on day_zero overdue_since round reopened_on"
        )
        self.receivable = {receivable.id: receivable for receivable in receivables}
        self.payments = load(
            Payment, "id customer_id invoice_id source currency amount fee received_on booked_at reference"
        )
        self.subscriptions = load(
            Subscription,
            "id customer_id plan_id quantity price add_ons collection billed_until status status_reason started_at "
            "touched_at trial_ends_on ended_on",
        )
        rows = load(
            Accrual,
            "id invoice_id period_id credit_note_id reverses_id reason booked_on start end amount vat vat_rate "
            "subscription_id plan_id is_add_on usage_period_id discount_percent discount_amount",
        )
        # A void invoice keeps its rows here: they say what it stood for until then.
        standing = [row for row in rows if row.reason != Accrual.Reason.VOID]
        self.accruals = _by("invoice_id", accruals.uncancelled(standing))
        self._rerated = _by("invoice_id", [row for row in rows if row.reason == Accrual.Reason.RERATED])
        self.charges = _by("period_id", [row for row in rows if row.reason == Accrual.Reason.CHARGE])
        self.periods = _by("subscription_id", load(Period, "id subscription_id start superseded"))
        self.notes = _by("invoice_id", load(CreditNote, "id invoice_id kind issue_date amount vat"))
        moves = load(Allocation, "id invoice_id payment_id amount at")
        self.allocations, self.spending = _by("invoice_id", moves), _by("payment_id", moves)
        self.cases = _by("receivable_id", load(Case, "receivable_id version_id"))
        self.outflows = _by(
            "payment_id",
            load(Outflow, "id payment_id kind amount at refund__id refund__method refund__payment_id"),
        )
        self.disputes = _by("payment_id", load(Dispute, "payment_id fee opened_at"))
        self.terms_events = _by(
            "data__id",
            load(
                Event,
                "at data__id data__plan data__quantity data__price data__add_ons data__status data__status_reason",
                Q(type__in=_TERMS_EVENTS),
            ),
        )
        went_out = Q(step__gte=0, status__in=[Message.Status.SENT, Message.Status.REJECTED])
        self.notices = _by("about", load(Message, "about step", went_out))
        declined = Q(state=Attempt.State.DECLINED) & ~Q(kind=Attempt.Kind.PAGE)
        self.declines = _by("invoice_id", load(Attempt, "invoice_id decline gateway", declined))

        reopened = Q(kind=ledger.REOPENED, data__has_key="overdue_date")
        has_rounds = any(receivable.round for receivable in receivables)
        earlier = load(TimelineEntry, "customer_id data", reopened) if has_rounds else []
        self.first_overdue = {
            (one.customer_id, one.data["number"]): date.fromisoformat(one.data["overdue_date"])
            for one in reversed(earlier)
        }

        self.acts = load(Act, "id customer_id issue_date currency total vat")
        self._acted = {line.receivable_id for line in load(ActLine, "receivable_id")} if self.acts else set()
        firms = Customer.objects.filter(pk__in=customer_ids).exclude(kind=Customer.Kind.PERSON)
        self.firms = set(firms.values_list("pk", flat=True))
        self.ended = {one.id: one.ended_on for one in self.subscriptions if one.ended_on}
        self.earned = earnings.by_invoice(self.invoices, self.accruals, self.ended)
        self.invoice = {invoice.id: invoice for invoice in self.invoices}
        sales = [one for one in self.invoices if one.receivable__reason != Receivable.Reason.TOP_UP]
        self._sales = _by("customer_id", sales)
        self._by_transfer = {invoice.receivable_id for invoice in self.invoices if invoice.by_transfer}

        self.plans = Plan.objects.in_bulk()
        self.plans_by_code = {plan.code: plan for plan in self.plans.values()}
        self.discounted_in_arrears = self._load_schedules()
        self.payment = {payment.id: payment for payment in self.payments}
        self._refunded = {
            str(outflow.refund__id): self.payment[outflow.refund__payment_id]
            for outflows in self.outflows.values()
            for outflow in outflows
            if outflow.refund__id
        }
        self.subscription = {subscription.id: subscription for subscription in self.subscriptions}

    def under_name(self, payment: Any) -> dict[UUID, int]:
        """How much of it, and of each of its outflows, goes under the customer's name; by their ids.

        It goes like the invoice that it was meant for. But what it paid at once on invoices of the other sort, with
        acts or without, goes like those, and so does the return of that money.
        """
        origin = self._refunded.get(payment.reference, payment)
        invoice = self.invoice.get(origin.invoice_id)
        named = self.pays_for_acts(invoice) if invoice else payment.customer_id in self.firms
        moves = [
            one
            for one in self.spending[payment.id]
            if self.has_acts(self.invoice[one.invoice_id]) != named and one.invoice_id < payment.id
        ]
        if origin is payment:
            at_once = sum(one.amount for one in moves if one.at == payment.booked_at and one.amount > 0)
        else:
            # A refund that came back goes as it left.
            left_as = self.under_name(origin)
            own = [out for out in self.outflows[origin.id] if str(out.refund__id) == payment.reference]
            at_once = sum(out.amount - left_as[out.id] if named else left_as[out.id] for out in own)
        left, apart = payment.amount, min(at_once, payment.amount)
        found = {payment.id: left - apart if named else apart}
        for outflow in self.outflows[payment.id]:
            held = sum(one.amount for one in moves if one.id < outflow.id)
            left -= outflow.amount
            share = min(max(apart - min(held, left), 0), outflow.amount)
            apart -= share
            found[outflow.id] = outflow.amount - share if named else share
        return found

    def has_acts(self, invoice: Any) -> bool:
        """Whether its sales are stated in acts, or will be. See `invoices.acts.drafting`."""
        owed = invoice.receivable_id
        return invoice.customer_id in self.firms or owed in self._by_transfer or owed in self._acted

    def pays_for_acts(self, invoice: Any) -> bool:
        """Whether money meant for it goes under the customer's name. A top-up sells nothing, so it goes like the
        sale before it, or else the one after."""
        if invoice.receivable__reason != Receivable.Reason.TOP_UP:
            return self.has_acts(invoice)
        sales = self._sales[invoice.customer_id]
        before = [one for one in sales if one.id < invoice.id]
        return self.has_acts((before[-1:] or sales or [invoice])[0])

    def standings(self, invoice: Any, *more_money: tuple[date, int]) -> list["Standing"]:
        """How the invoice stood at the end of each day on which something happened to it."""
        issued, is_void = invoice.issue_date, invoice.status == Invoice.Status.VOID
        closed = max(clock.day_of(invoice.closed_at), issued) if invoice.closed_at else issued
        receivable = self.receivable[invoice.receivable_id]
        carried_on = issued if receivable.round or is_void else closed
        notes, money = self.notes[invoice.id], [*self._dated_money(invoice), *more_money]
        days = {issued, *(max(note.issue_date, issued) for note in notes), *(day for day, _amount in money)}
        days |= {closed} if is_void or invoice.carried_out else set()
        vat_moved = self._vat_moved(invoice)
        days |= {max(day, issued) for day, _vat in vat_moved}
        return [
            Standing(
                day=day,
                total=invoice.total,
                paid=sum(amount for dated, amount in money if dated <= day),
                notes=[note for note in notes if note.issue_date <= day],
                carried_out=invoice.carried_out if carried_on <= day else 0,
                is_void=is_void and closed <= day,
                is_debt=(receivable.binding_on or date.max) <= day,
                vat_moved=sum(vat for dated, vat in vat_moved if dated <= day),
            )
            for day in sorted(days)
        ]

    def vat_kept_by_void(self, invoice: Any, day: date) -> int:
        """VAT that a void does not reverse, since it had moved between this invoice and an upgrade. A credit note
        states its own part of such a move, so whatever else moved that day goes with the day's first void."""
        if not self._rerated:
            return 0
        theirs = [
            (one, self.standings(one)) for one in self.invoices if one.customer_id == invoice.customer_id
        ]
        moved, voided = 0, []
        for one, standings in theirs:
            before, was_on_books = 0, False
            for standing in standings:
                now = 0 if standing.is_void else standing.vat_moved
                was_on_books |= standing.is_debt or (standing.balance <= 0 and not standing.is_void)
                if standing.day == day:
                    moved += now - before
                    voided += [one.id] if standing.is_void and was_on_books else []
                before = now
        return moved if voided[:1] == [invoice.id] else 0

    def _vat_moved(self, invoice: Any) -> list[tuple[date, int]]:
        """By day, the VAT in its accruals that neither it nor its credit notes state. See `invoices.rerating`."""
        if not self._rerated:
            return []
        found = [(row.booked_on, row.vat) for row in self._rerated[invoice.id]]
        for note in self.notes[invoice.id]:
            if own := [row.vat for row in self.accruals[invoice.id] if row.credit_note_id == note.id]:
                found.append((note.issue_date, note.vat + sum(own)))
        return found

    def paid_before_reissue(self, invoice: Any) -> Iterator[tuple[date, int]]:
        """Money that came while this invoice stood, and was booked late, on one that had taken its place."""
        chain = self.chains[invoice.receivable_id]
        for later in chain[chain.index(invoice) + 1 :]:
            for allocation in self.allocations[later.id]:
                payment = self.payment[allocation.payment_id]
                if allocation.at == payment.booked_at and payment.received_on < later.issue_date:
                    yield max(payment.received_on, invoice.issue_date), allocation.amount

    def _load_schedules(self) -> dict[UUID, rating.Schedule]:
        """Of the postpaid subscriptions that have had a discount. No charge shows it for their running period."""
        postpaid = [one for one in self.subscriptions if one.collection == Collection.POSTPAID]
        if not postpaid:
            return {}
        theirs = Q(
            customer__in=[one.customer_id for one in postpaid], subscription__in=[one.id for one in postpaid]
        )
        given = _by("subscription_id", list(Concession.objects.filter(theirs, withdrawn=False)))
        ids = [pk for pk, rows in given.items() if any(row.kind == Concession.Kind.DISCOUNT for row in rows)]
        agreed = Terms.objects.filter(theirs, subscription__in=ids, state=Terms.State.AGREED)
        terms = _by("subscription_id", list(agreed))
        return {pk: rating.schedule(terms[pk], given[pk], self.plans) for pk in ids}

    def _dated_money(self, invoice: Any) -> list[tuple[date, int]]:
        """Money counts from the date on the payment, or from the day it was moved if that came later."""
        dated, earliest = [], invoice.issue_date
        for allocation in self.allocations[invoice.id]:
            payment, day = self.payment[allocation.payment_id], clock.day_of(allocation.at)
            if allocation.amount < 0:
                # What replaces it cannot be dated before it left, or the invoice would hold both.
                earliest = max(earliest, day)
            elif allocation.at == payment.booked_at:
                day = payment.received_on
            dated.append((max(day, earliest), allocation.amount))
        return dated


@dataclass(frozen=True)
class Standing:
    day: date
    total: int
    paid: int
    notes: list[Any]
    carried_out: int
    is_void: bool
    is_debt: bool
    vat_moved: int

    @property
    def payable(self) -> int:
        return self.total - self.carried_out - sum(int(note.amount) for note in self.notes)

    @property
    def balance(self) -> int:
        return 0 if self.is_void else self.payable - self.paid


def _by(field: str, rows: list[Any]) -> Groups:
    groups: Groups = defaultdict(list)
    for row in rows:
        groups[getattr(row, field)].append(row)
    return groups
