"""Passing outside facts to the reference, and comparing the books with what it says."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date

from django.db.models import Q

from billing import prices, rebill
from core import clock, money
from customers.models import StaffTask, TimelineEntry
from dunning import brakes, reminders
from invoices.models import Accrual, CreditNote, GivenCredit, Invoice, InvoiceLine
from notifications import delivery
from notifications.models import Event, Message
from payments.methods import cards
from payments.models import Allocation, Attempt, Outflow, Payment, Refund
from payments.refunds import booking
from subscriptions import agreements, catalogue
from subscriptions.models import Subscription, Terms, UsagePeriod
from tests.histories import funds, metered
from tests.histories.reference import Customer

# Floating point, not rounding.
NOISE = 0.001
MOVEMENTS = (Payment, Allocation, Outflow, GivenCredit)


@dataclass(frozen=True)
class Promise:
    """The next renewal, as a preview gave it."""

    day: date
    amount: int


class Audit:
    """Of one customer."""

    def __init__(self):
        self.references, self.promises, self.keeps_anchor = {}, {}, {}
        self.customer, self.reminded, self.asked_for = Customer(), {}, set()
        self._seen, self._news_after, self._readings, self._movements = set(), None, {}, 0
        self._accrued = defaultdict(lambda: defaultdict(float))
        self._changed = set()

    @property
    def roundings(self):
        return sum(reference.roundings for reference in self.references.values()) + NOISE

    def reference(self, subscription_id, today, *, keeps_promise=False):
        """To tell it something, which may change the next renewal."""
        reference = self.references[subscription_id]
        reference.today = today
        self._changed.add(subscription_id)
        if not keeps_promise:
            self.promises.pop(subscription_id, None)
        return reference

    def load(self, account):
        for model in (Invoice, InvoiceLine, Accrual, CreditNote, Refund, UsagePeriod, Attempt, *MOVEMENTS):
            account.batch.load_usual(model, Q())
        later = Q(pk__gt=self._news_after) if self._news_after else Q()
        account.batch.load(Event, later)
        account.batch.load(TimelineEntry, later & Q(kind=delivery.SENT))

    def hear(self, account):
        """Tell the references what has happened since the last time, in order."""
        rows = [
            row for model in (Event, TimelineEntry, CreditNote, UsagePeriod) for row in account.loaded(model)
        ]
        rows += [row for row in account.loaded(Accrual) if not (row.invoice_id or row.price or row.is_add_on)]
        news = sorted((row for row in rows if row.id.int not in self._seen), key=lambda row: row.id.int)
        invoices = {invoice.number: invoice for invoice in account.loaded(Invoice)}
        for index, row in enumerate(news):
            self._seen.add(row.id.int)
            self._news_after = row.id
            if isinstance(row, UsagePeriod):
                self._hear_of_usage(account, row, news[index + 1 :])
            elif isinstance(row, Accrual):
                reference = self.reference(row.subscription_id, row.booked_on)
                # Days that were paid for elsewhere have no invoice either.
                if row.start >= reference.billed_until:
                    reference.passed_without_invoice(row.id)
            elif isinstance(row, CreditNote) and row.kind == "given":
                self._hear_of_given_credit(account, row)
            elif isinstance(row, CreditNote):
                self._hear_of_refund(account, row)
            elif isinstance(row, TimelineEntry):
                self._hear_of_letter(account, row)
            elif row.type == "subscription.status_changed":
                pk = next(pk for pk in self.references if str(pk) == str(row.data["id"]))
                self._hear_of_move(pk, row)
            elif row.type == "payment.refunded":
                self._hear_of_refund_with_no_note(account, row)
            elif row.type.startswith("invoice."):
                self._hear_of_invoice(account, invoices[str(row.data["number"])], row, news[index + 1 :])
        for subscription in account.rows(Subscription):
            self.keeps_anchor[subscription.id] = subscription.keeps_anchor
            reference = self.references[subscription.id]
            reference.today = account.today
            reference.fit_pause()
            if subscription.metered_from:
                reference.usage.skip_to(subscription.metered_from)
            else:
                reference.usage.close_unmetered()
        for reference in self.references.values():
            asked, offer, reference.to_invoice = reference.to_invoice, reference.offer, None
            # Asking for the same upgrade again leads back to its invoice.
            assert not asked or (offer and offer.day == asked.day), "a difference was not invoiced"

    def check(self, account):
        by_invoice = Counter()
        for row in account.loaded(Accrual):
            by_invoice[row.invoice_id] += row.amount
            if row.id.int not in self._seen:
                self._seen.add(row.id.int)
                self._changed.add(row.subscription_id)
                accrued, span = (
                    self._accrued[row.subscription_id],
                    range(row.start.toordinal(), row.end.toordinal()),
                )
                for day in [self._readings[row.usage_period_id]] if row.usage_period_id else span:
                    accrued[day] += row.amount / (1 if row.usage_period_id else len(span))
        invoices = defaultdict(list)
        for invoice in account.loaded(Invoice):
            invoices[invoice.receivable.subscription_id].append(invoice)
            is_offer = invoice.receivable.reason == "upgrade" and invoice.is_open and not invoice.is_debt
            expected = 0 if is_offer or invoice.is_top_up else _net(invoice)
            assert by_invoice[invoice.id] == expected, f"accruals do not add up to invoice {invoice.number}"
        for subscription in account.rows(Subscription):
            reference = self.references[subscription.id]
            reference.today = account.today
            if subscription.id in self._changed:
                self._check_amounts(account, subscription, reference, invoices[subscription.id])
            _check_standing(account, subscription, reference, invoices[subscription.id])
        self._changed.clear()
        assert not self.customer.holds_two_of_a_group(), "two plans of a group are held"
        if any(self.customer.events.values()):
            metered.check_usage_so_far(account, self.customer, self.references, self.roundings)
        self._check_funds(account)

    def note_reminders(self, account):
        for one in account.rows(Subscription):
            if self.references[one.id].offer or self.references[one.id].rises_to_announce():
                continue
            if (
                one.collection == "card"
                and one.paid_until == reminders.renews_on(one)
                and one.status == "active"
            ):
                usage = sum(reading.unbilled for reading in reminders.usage_to_charge(account, one))
                self.reminded[one.id] = Promise(
                    one.paid_until, agreements.upcoming(account, one).amount + usage
                )

    def check_nothing_is_late(self, account):
        """Holds once the step has run by day."""
        held = [
            task.about
            for task in account.rows(StaffTask)
            if task.kind == brakes.LATE_RENEWAL and not task.closed_at
        ]
        for pk, reference in self.references.items():
            reference.today = account.today
            if reference.live and str(pk) not in held:
                assert not reference.is_invoice_late(), "days are served that nobody was billed for"
                assert account.today < (reference.cancel_on or date.max), "it outlived its cancellation"
                turns_on = reference.paused_until if reference.status == "paused" else reference.pauses_on
                assert account.today < (turns_on or date.max), "a pause did not begin or end"
            assert not reference.usage.is_closing_late(), "a period of usage was not closed"
            assert reference.usage.overdue() <= reference.roundings, "usage was not billed"

    def _check_funds(self, account):
        movements = sum(len(account.loaded(model)) for model in (*MOVEMENTS, Invoice, Refund))
        if movements > self._movements:
            self._movements = movements
            funds.balance_adds_up(account, self.customer.credit_given)
            funds.given_credit_is_spent_first(account)
        for attempt in account.loaded(Attempt):
            if attempt.card_id and attempt.first_sent_at and attempt.id.int not in self._seen:
                self._seen.add(attempt.id.int)
                if attempt.id not in self.asked_for:
                    funds.consent_covers(account, attempt, self._readings)

    def _hear_of_move(self, pk, event):
        status, reason, day = event.data["status"], event.data["status_reason"], clock.day_of(event.at)
        as_planned = status == "paused" or (
            reason == "pause_ended" and day == self.references[pk].paused_until
        )
        self.reminded.clear()
        self.reference(pk, day, keeps_promise=as_planned).moved(
            status, reason, keeps_anchor=self.keeps_anchor.get(pk)
        )

    def _hear_of_usage(self, account, row, later):
        """The row has no time of its own."""
        reference = self.references[row.subscription_id]
        event = next((one for one in later if isinstance(one, Event)), None)
        latest = clock.day_of(event.at) if event else account.today
        reference.today = max(reference.today, min(row.end, latest))
        is_ending = event and _is_ending(row.subscription_id, later, event, ("cancelled", "suspended"))
        self._readings[row.id] = metered.closed(account, reference, row, is_ending=is_ending)

    def _hear_of_given_credit(self, account, note):
        invoice = account.get(Invoice, note.invoice_id)
        if pk := invoice.receivable.subscription_id:
            reference = self.reference(pk, note.issue_date, keeps_promise=True)
            # It pays the kopecks carried from an earlier invoice too, which belong to no day.
            reference.roundings += invoice.carried_in
            # An invoice that is issued again repeats the notes that the reference has heard of.
            notes = account.having(CreditNote, "invoice_id", invoice.id)
            given = sum(one.amount for one in notes if one.kind == "given" and one.id <= note.id)
            reference.paid_by_given_credit(invoice.id, given)

    def _hear_of_new_invoice(self, account, invoice, reference):
        kind, lines = invoice.receivable.reason, account.having(InvoiceLine, "invoice_id", invoice.id)
        with_usage = any(line.kind == "usage" for line in lines)
        if invoice.id not in reference.bills and kind in ("renewal", "arrears") and not with_usage:
            card = cards.current(account) if reference.collection == "card" else None
            may_be_apart = card and "*" not in cards.consent_of(account, card).rates
            assert may_be_apart or reference.usage.unbilled() <= reference.roundings, (
                "usage was left off a renewal"
            )
        reference.invoiced(invoice.id, kind, with_usage=with_usage)
        self._check_promise(account, invoice, reference)
        said = self.reminded.pop(invoice.receivable.subscription_id, None)
        if said and kind == "renewal" and invoice.issue_date == said.day:
            assert invoice.total - invoice.carried_in == said.amount, f"the reminder was wrong: {said}"

    def _hear_of_invoice(self, account, invoice, event, later):
        if not (pk := invoice.receivable.subscription_id):
            return
        reference = self.reference(pk, clock.day_of(event.at), keeps_promise=True)
        is_offer = reference.offer and reference.offer.invoice == invoice.id
        if event.type == "invoice.issued":
            _hear_of_merger(account, invoice, reference, later)
            self._hear_of_new_invoice(account, invoice, reference)
        elif event.type == "invoice.written_off":
            # After a reversal, the part that was not written off can be paid again.
            reference.paid(invoice.id, None)
        elif event.type == "invoice.paid":
            if is_offer and any(_is_voiding(row, invoice) and row.at == event.at for row in later):
                self._seen.add(("stale", invoice.id))
            else:
                reference.paid(invoice.id, invoice.receivable.settled_on or clock.day_of(event.at))
        elif event.type == "invoice.reopened":
            self.promises.pop(pk, None)
            reference.reopened(invoice.id)
        elif event.type == "invoice.voided" and is_offer:
            # A new offer's promise is made before the old one is heard of as void.
            if not reference.to_invoice:
                self.promises.pop(pk, None)
            # An upgrade that was paid too late is asked for again, which a charge in doubt forbids like any change.
            if ("stale", invoice.id) in self._seen and not _was_being_charged(account, pk, event, later):
                reference.paid_too_late()
            else:
                reference.lapsed(invoice.id)
        elif event.type == "invoice.voided" and not _is_ending(pk, later, event):
            reference.withdrawn(invoice.id)

    def _hear_of_refund(self, account, note):
        if any(row.reason == "unserved" for row in account.find(Accrual, credit_note_id=note.id)):
            # The reference works out for itself what the days after an early end are worth.
            return
        for refund in account.loaded(Refund):
            invoice = account.get(Invoice, note.invoice_id)
            if note.id in refund.credit_note_ids and (pk := invoice.receivable.subscription_id):
                reference = self.reference(pk, note.issue_date, keeps_promise=not refund.ends_access)
                reference.refunded(invoice.id, note.amount)
            if refund.ends_access and [note.id] == refund.credit_note_ids[-1:]:
                for note_id in refund.credit_note_ids:
                    invoice = account.get(Invoice, account.get(CreditNote, note_id).invoice_id)
                    if pk := invoice.receivable.subscription_id:
                        self.reference(pk, note.issue_date).refund_ends_access(invoice.id)

    def _hear_of_refund_with_no_note(self, account, event):
        """Its money had left the invoice that it was asked for, and it still ends access."""
        for refund in account.loaded(Refund):
            is_news = refund.has_ended_access and refund.id < event.id and refund.id.int not in self._seen
            if is_news and str(refund.payment_id) == str(event.data["id"]):
                self._seen.add(refund.id.int)
                noted = {account.get(CreditNote, pk).invoice_id for pk in refund.credit_note_ids}
                for invoice in booking.invoices_given_back(account, refund):
                    if invoice.id not in noted and (pk := invoice.receivable.subscription_id):
                        reference = self.reference(pk, clock.day_of(refund.finished_at))
                        reference.refund_ends_access(invoice.id, is_void=invoice.status == "void")

    def _hear_of_letter(self, account, entry):
        if entry.kind != delivery.SENT or entry.data["letter"] != prices.LETTER:
            return
        for message in account.find(Message, kind=prices.LETTER):
            if message.sent_at == entry.at and message.id.int not in self._seen:
                self._seen.add(message.id.int)
                # Only to learn which subscription, plan and price the letter names.
                about = account.get(Terms, message.about)
                self.reminded.clear()
                told = self.reference(about.subscription_id, clock.day_of(entry.at))
                told.told_of_price(catalogue.plan(account, about.plan_id).code, about.price)

    def _check_promise(self, account, invoice, reference):
        promise = self.promises.get(pk := invoice.receivable.subscription_id)
        if not promise or reference.offer or invoice.receivable.reason in ("upgrade", "usage"):
            return
        if invoice.period_end > promise.day:
            del self.promises[pk]
            # A change in free days can leave standing the invoice that is out for the promised renewal.
            own = (one for one in account.loaded(Invoice) if one.receivable.subscription_id == pk)
            issued = [one for one in own if one.period_start == promise.day and one.status != "void"]
            stating = issued[-1] if issued and invoice.period_start > promise.day else invoice
            lines = [line for line in account.loaded(InvoiceLine) if line.invoice_id == stating.id]
            renewal = [line for line in lines if line.service_start == promise.day and line.kind == "period"]
            assert renewal, f"the preview was wrong: {promise}, but billed from {invoice.period_start}"
            # A postpaid period may be cut short by a suspension.
            if renewal[0].service_end == reference.calendar.on(promise.day).end:
                amount = sum(line.amount for line in renewal)
                assert amount == promise.amount, f"the preview was wrong: {promise}, not {amount}"

    def _check_amounts(self, account, subscription, reference, invoices):
        slack = reference.roundings + NOISE
        should = {key: bill.total for key, bill in reference.bills.items()}
        if reference.offer:
            should[reference.offer.invoice] = reference.offer.bill.total
        for invoice in invoices:
            net, expected = _net(invoice), should.get(invoice.id, 0)
            allowed = slack + (len(reference.periods) * 2 if reference.offer else 0)
            assert abs(net - expected) <= allowed, (
                f"wrong amount: invoice {invoice.number} for {invoice.period_start} to {invoice.period_end} "
                f"comes to {net}, not {expected:.2f}"
            )
            assert (invoice.status == "void") == (invoice.id not in should), (
                f"{invoice.number} is {invoice.status}"
            )
        costs = {
            key.toordinal() if type(key) is date else key: cost for key, cost in reference.costs().items()
        }
        accrued = self._accrued[subscription.id]
        for key in costs | accrued:
            billed, cost = accrued.get(key, 0), costs.get(key, 0)
            assert abs(billed - cost) <= slack, (
                f"wrong amount: {billed:.2f}, not {cost:.2f}, for {date.fromordinal(key) if type(key) is int else key}"
            )
        if reference.live:
            assert not (wrong := reference.days_on_other_terms()), f"wrong amount: old terms from {wrong[0]}"
            assert not (wrong := reference.days_billed_twice()), f"wrong amount: {wrong[0]} is billed twice"


def _hear_of_merger(account, invoice, reference, later):
    """A receivable's reopened invoices give way to a new one. Their balances follow from the money paid."""
    stating = account.having(Invoice, "receivable_id", invoice.receivable_id)
    twins = [one.id for one in stating if one.id in reference.bills and reference.bills[one.id].is_open]
    for pk in twins if invoice.id not in reference.bills else ():
        balance = next(row.amount for row in later if isinstance(row, CreditNote) and row.invoice_id == pk)
        reference.write_off(pk, balance, cancel=False, reissued_as=invoice.id)


def _check_standing(account, subscription, reference, invoices):
    stated = [invoice.receivable_id for invoice in invoices if invoice.is_open]
    assert len(stated) == len(set(stated)), "an obligation has two open invoices"
    overdue = any(invoice.is_open and invoice.day_zero <= account.today for invoice in invoices)
    must = reference.must_have_access(overdue=overdue)
    assert must is None or subscription.access == ("full" if must else "none"), (
        f"wrong access: {subscription.access}"
    )
    assert (subscription.status, subscription.cancel_on) == (reference.status, reference.cancel_on), (
        "wrong end"
    )
    assert (subscription.pauses_on, subscription.paused_until) == (
        reference.pauses_on,
        reference.paused_until,
    ), "wrong pause"
    if reference.live:
        assert not rebill.plan(account, subscription), "something is left to rebill"
        assert subscription.paid_until == reference.paid_until, "wrong renewal date"
        # While the workers are away, a planned change has not been put in force.
        is_ending = (reference.cancel_on or date.max) <= account.today
        if (account.customer.next_action_at or account.now) >= account.now and not is_ending:
            held, plan = reference.held, catalogue.plan(account, subscription.plan_id)
            assert (plan.code, subscription.quantity, subscription.price) == (
                held.plan.code,
                held.seats,
                held.price,
            ), "wrong plan"
            add_ons = [(one["plan"], one["quantity"]) for one in subscription.add_ons]
            assert add_ons == [(add_on.code, number) for add_on, number in held.add_ons], "wrong add-ons"


def _net(invoice):
    return 0 if invoice.status == "void" else invoice.total - invoice.carried_in - invoice.credited


def _was_being_charged(account, subscription_id, event, later):
    """Whether a charge had left, and was answered only after the event. Answers of one moment come in any order."""
    answered_next = {
        row.data["amount"]
        for row in later
        if isinstance(row, Event)
        and row.type in ("payment.received", "payment.failed")
        and row.at == event.at
    }
    return any(
        one.finished_at is None
        or one.finished_at > event.at
        or (one.finished_at == event.at and money.to_text(one.amount) in answered_next)
        for one in account.loaded(Attempt)
        if one.subscription_id == subscription_id and not one.is_page
        if one.first_sent_at and one.first_sent_at < event.at
    )


def _is_voiding(row, invoice):
    return (
        isinstance(row, Event) and row.type == "invoice.voided" and str(row.data["number"]) == invoice.number
    )


def _is_ending(subscription_id, later, event, statuses=("cancelled",)):
    """Whether the subscription ends at this very moment. The reference then says by itself what is voided."""
    return any(
        isinstance(row, Event)
        and row.at == event.at
        and row.type == "subscription.status_changed"
        and row.data["status"] in statuses
        and str(row.data["id"]) == str(subscription_id)
        for row in later
    )
