"""Judging a finished run by what is recorded outside the database: the books of the gateways and their tills, what
the mail server and the endpoint received, what people asked for and were told, and the answers of /health."""

import re
from collections import Counter, defaultdict
from datetime import timedelta

from django.utils import translation

from core import clock, phrases
from customers.models import StaffTask
from dunning import kinds
from invoices.models import FIRST_NUMBER, Invoice
from monitoring import watchdog
from notifications.models import Event, Message
from payments.models import Attempt, Payment, Receipt, Refund
from subscriptions.models import Status, Subscription
from tests.chaos.errands import kopecks
from tests.chaos.population import UNIT, WEEK

THREATS = (kinds.OVERDUE, kinds.FINAL_WARNING, kinds.SUSPENDED)
# Between the final warning and the suspension, under the `consumer` policy.
DAYS_OF_WARNING = 2


def breaches(world, people, health):
    """For each requirement, those for whom it was broken."""
    books, today = Books(world), world.now.date()
    stored = {row.customer.email: row for row in Subscription.objects.select_related("customer", "plan")}
    inboxes = _inboxes(world)
    return {
        "charged twice": [
            f"{one.email} paid {books.amounts(one)}"
            for one in people
            if len(books.taken[one.email]) > (one.renewals(today) if one.is_metered else len(one.charges))
        ],
        "card tried twice in a day": list(_tried_twice(world, people)),
        "payments lost or invented": _unmatched_payments(books, people),
        "usage lost or billed twice": list(_wrong_usage(books, people, today)),
        "refunds repeated, lost or invented": list(_wrong_refunds(books, people)),
        "fiscal receipts repeated or missing": list(_wrong_receipts(books, people)),
        "invoices and plan changes repeated or lost": list(_wrong_orders(people, stored, today)),
        "gaps or repeats in invoice numbers": _wrong_numbers(),
        "events not delivered, or made twice": list(_wrong_events(world, books, people)),
        "suspended without a warning": [
            email
            for email, row in stored.items()
            if row.status == Status.SUSPENDED and not _warned(inboxes[email], row.status_changed_at)
        ],
        "threatened after paying": list(_threatened(books, people, inboxes)),
        "work stopped and /health did not say so": [
            f"{blow.name}: {answer}" for blow, answer in health.outages if not answer.names_any(blow.alarms)
        ],
        "/health did not answer": [answer for answer in health.answers if answer.status not in (200, 503)],
        "work left unfinished": [*_unfinished(books, people, stored, inboxes), *_left_over(world, health)],
    }


def owner(receipt):
    """Every order carries a fiscal receipt, which names the payer's address."""
    return re.search(r"c\d+@example\.com", str(receipt))[0]


class Books:
    """Those of the gateways and their tills, by the payer's address."""

    def __init__(self, world):
        self.taken, self.refunded, self.receipts = defaultdict(list), defaultdict(list), defaultdict(Counter)
        self.payments = Counter()
        for name, gateway in world.gateways.items():
            for payment in gateway.charges():
                self.taken[owner(payment.receipt)].append(payment)
                self.payments[owner(payment.receipt), name, payment.id, payment.amount] += 1
            for refund in gateway.refunds.values():
                self.refunded[owner(refund.payment.receipt)].append(refund.amount)
            for receipt in gateway.receipts.values():
                self.receipts[owner(receipt.body)][receipt.kind, receipt.amount] += 1

    def amounts(self, person):
        return [payment.amount for payment in self.taken[person.email]]


def _differences(wanted, found):
    return [*(f"missing {one}" for one in wanted - found), *(f"extra {one}" for one in found - wanted)]


def _inboxes(world):
    """Only the kind of a letter is taken from the database, by its Message-ID."""
    kind_of = {str(pk): kind for pk, kind in Message.objects.values_list("pk", "kind")}
    inboxes = defaultdict(list)
    for letter in world.letters:
        inboxes[letter.to].append((kind_of.get(letter.id), letter))
    return inboxes


def _tried_twice(world, people):
    for one in people:
        days = [clock.day_of(moment) for moment in world.gateways[one.gateway].tries[one.token]]
        if len(days) != len(set(days)):
            yield one.email


def _unmatched_payments(books, people):
    transfers = Counter((one.email, "", "", amount) for one in people for amount in one.transfers)
    ours = Counter(
        (email, gateway, external_id if gateway else "", amount)
        for email, gateway, external_id, amount in Payment.objects.values_list(
            "customer__email", "gateway", "external_id", "amount"
        )
    )
    return _differences(books.payments + transfers, ours)


def _wrong_usage(books, people, today):
    for one in people:
        paid = sum(books.amounts(one)) - WEEK * one.renewals(today)
        if one.is_metered and paid != (used := sum(one.usage.values())) * UNIT:
            yield f"{one.email} used {used} units and paid for {paid / UNIT:g}"


def _wrong_refunds(books, people):
    booked = defaultdict(list)
    for email, amount in Refund.objects.filter(state="succeeded").values_list("customer__email", "amount"):
        booked[email].append(amount)
    for one in people:
        if not one.refunds == books.refunded[one.email] == booked[one.email]:
            yield f"{one.email} asked for {one.refunds}, got {books.refunded[one.email]}, booked {booked[one.email]}"


def _wrong_receipts(books, people):
    for one in people:
        called_for = {
            "payment": books.amounts(one),
            "refund": books.refunded[one.email],
            "offset": one.offsets,
        }
        wanted = Counter((kind, amount) for kind, amounts in called_for.items() for amount in amounts)
        yield from (f"{one.email}: {wrong}" for wrong in _differences(wanted, books.receipts[one.email]))


def _wrong_orders(people, stored, today):
    issued = defaultdict(set)
    for email, number in Invoice.objects.values_list("customer__email", "number"):
        issued[email].add(number)
    for one in people:
        numbers, plan = issued[one.email], stored[one.email].plan.code if one.email in stored else ""
        if not numbers >= set(one.invoices) or len(numbers) != len(one.invoices) + one.renewals(today):
            yield f"{one.email} has {sorted(numbers)} for {one.renewals(today)} renewals and {one.invoices}"
        if plan != one.plan:
            yield f"{one.email} is on '{plan}', not '{one.plan}'"


def _wrong_numbers():
    issued = Counter(Invoice.objects.values_list("number", flat=True))
    return _differences(Counter(str(FIRST_NUMBER + n) for n in range(issued.total())), issued)


def _wrong_events(world, books, people):
    """All that the database holds has come, and the events about money agree with the gateways and the bank."""
    received = {event["id"]: event for event in world.events}
    for pk, kind in Event.objects.values_list("pk", "type"):
        if str(pk) not in received:
            yield f"{kind} {pk} never came"
    heard = Counter(
        (event["type"], event["data"]["customer"], kopecks(event["data"][field]))
        for event in received.values()
        if (field := {"payment.received": "amount", "payment.refunded": "refunded"}.get(event["type"]))
    )
    happened = Counter()
    for one in people:
        happened.update(("payment.received", one.name, paid) for paid in books.amounts(one) + one.transfers)
        happened.update(("payment.refunded", one.name, amount) for amount in books.refunded[one.email])
    yield from _differences(happened, heard)


def _warned(inbox, suspended_at):
    """A final warning arrived in good time, and its text named that day or an earlier one."""
    with translation.override("en"):
        for kind, letter in inbox:
            earliest = clock.day_of(letter.received_at) + timedelta(days=DAYS_OF_WARNING)
            days = (
                earliest + timedelta(days=n) for n in range((clock.day_of(suspended_at) - earliest).days + 1)
            )
            if kind == kinds.FINAL_WARNING and any(
                f" {phrases.show_date(day)}" in letter.text for day in days
            ):
                return True
    return False


def _threatened(books, people, inboxes):
    for one in people:
        paid_at = next((payment.paid_at for payment in books.taken[one.email]), one.transferred_at)
        if paid_at and any(
            kind in THREATS and sent.received_at > paid_at for kind, sent in inboxes[one.email]
        ):
            yield one.email


def _unfinished(books, people, stored, inboxes):
    for one in people:
        received = {kind for kind, _letter in inboxes[one.email]}
        if Counter(one.charges) - Counter(books.amounts(one)):
            yield f"{one.email} paid {books.amounts(one)} of {one.charges}"
        if one.renews_on:
            row = stored[one.email]
            if (row.status, row.paid_until > one.renews_on) != (
                Status.ACTIVE if one.pays else Status.SUSPENDED,
                one.pays,
            ):
                yield f"{one.email} is {row.status}, paid until {row.paid_until}"
        if not one.pays and kinds.SUSPENDED not in received:
            yield f"{one.email} was not told of the suspension"
        if (books.amounts(one) or one.transfers) and "receipt" not in received:
            yield f"{one.email} got no letter 'receipt', only {received}"


def _left_over(world, health):
    received = {letter.id for letter in world.letters}
    letters = Message.objects.filter(sent_with=None).exclude(status=Message.Status.SKIPPED)
    for pk, status in letters.values_list("pk", "status"):
        if status != Message.Status.SENT or str(pk) not in received:
            yield f"letter {pk} is {status}, and {'arrived' if str(pk) in received else 'never arrived'}"
    yield from (f"money is held: {one.key}" for gateway in world.gateways.values() for one in gateway.holds())
    yield from (f"attempt {one.pk} is {one.state}" for one in Attempt.objects.filter(finished_at=None))
    yield from (f"receipt {one.pk} is {one.state}" for one in Receipt.objects.exclude(state="issued"))
    yield from (f"task: {one}" for one in StaffTask.objects.filter(closed_at=None, blocks_billing=True))
    yield from (f"/health still fails {name}" for name in health.answers[-1].failing)
    yield from (f"{one.name}: {one.detail}" for one in watchdog.audit_findings(clock.now()))
