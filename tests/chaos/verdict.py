"""Judging a finished run by the gateways' books and by what the mail server received."""

from collections import Counter, defaultdict
from datetime import timedelta

from django.utils import translation

from core import clock, phrases
from customers.models import StaffTask
from dunning import kinds
from invoices.models import FIRST_NUMBER, Invoice
from monitoring import watchdog
from notifications.models import Message
from payments.models import Attempt, Payment
from subscriptions.models import Status, Subscription
from tests.chaos.population import PRICE, RENEWAL_DATE

THREATS = (kinds.OVERDUE, kinds.FINAL_WARNING, kinds.SUSPENDED)
# Between the final warning and the suspension, under the `consumer` policy.
DAYS_OF_WARNING = 2


def breaches(world, subscribers):
    """For each requirement, those for whom it was broken."""
    taken = defaultdict(list)
    for name, gateway in world.gateways.items():
        for payment in gateway.charges():
            taken[name, payment.card.token].append(payment)
    paid = {one.email: taken[one.gateway, one.token] for one in subscribers}
    stored = {row.customer.email: row for row in Subscription.objects.select_related("customer")}
    inboxes = _inboxes(world)
    return {
        "charged twice": [email for email, payments in paid.items() if len(payments) > 1],
        "card tried twice in a day": list(_tried_twice(world, subscribers)),
        "payments lost or invented": _unmatched_payments(world, subscribers, taken),
        "gaps or repeats in invoice numbers": _wrong_numbers(len(subscribers)),
        "suspended without a warning": [
            email
            for email, row in stored.items()
            if row.status == Status.SUSPENDED and not _warned(inboxes[email], row.status_changed_at)
        ],
        "threatened after paying": [
            email
            for email, payments in paid.items()
            if payments
            and any(kind in THREATS and one.received_at > payments[0].paid_at for kind, one in inboxes[email])
        ],
        "work left unfinished": [*_unfinished(subscribers, stored, inboxes), *_left_over(world)],
    }


def repeats(world):
    """How many extra copies of letters arrived."""
    return len(world.letters) - len({letter.id for letter in world.letters})


def _inboxes(world):
    """Only the kind of a letter is taken from the database, by its Message-ID."""
    kind_of = {str(pk): kind for pk, kind in Message.objects.values_list("pk", "kind")}
    inboxes = defaultdict(list)
    for letter in world.letters:
        inboxes[letter.to].append((kind_of.get(letter.id), letter))
    return inboxes


def _tried_twice(world, subscribers):
    for one in subscribers:
        days = [clock.day_of(moment) for moment in world.gateways[one.gateway].tries[one.token]]
        if len(days) != len(set(days)):
            yield one.email


def _unmatched_payments(world, subscribers, taken):
    theirs = Counter(
        (one.email, one.gateway, payment.id, payment.amount)
        for one in subscribers
        for payment in taken[one.gateway, one.token]
    )
    ours = Counter(Payment.objects.values_list("customer__email", "gateway", "external_id", "amount"))
    return list((theirs - ours) + (ours - theirs))


def _wrong_numbers(count):
    wanted = Counter(str(number) for number in range(FIRST_NUMBER, FIRST_NUMBER + count))
    issued = Counter(Invoice.objects.filter(total=PRICE).values_list("number", flat=True))
    return list((wanted - issued) + (issued - wanted))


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


def _unfinished(subscribers, stored, inboxes):
    for one in subscribers:
        row, kinds_received = stored[one.email], {kind for kind, _letter in inboxes[one.email]}
        status, letter = (Status.ACTIVE, "receipt") if one.pays else (Status.SUSPENDED, kinds.SUSPENDED)
        if (row.status, row.paid_until > RENEWAL_DATE) != (status, one.pays):
            yield f"{one.email} is {row.status}, paid until {row.paid_until}"
        elif letter not in kinds_received:
            yield f"{one.email} got no letter '{letter}'"


def _left_over(world):
    received = {letter.id for letter in world.letters}
    for pk, status in Message.objects.exclude(status=Message.Status.SKIPPED).values_list("pk", "status"):
        if status != Message.Status.SENT or str(pk) not in received:
            yield f"letter {pk} is {status}, and {'arrived' if str(pk) in received else 'never arrived'}"
    yield from (f"attempt {one.pk} is {one.state}" for one in Attempt.objects.filter(finished_at=None))
    yield from (f"task: {one}" for one in StaffTask.objects.filter(closed_at=None, blocks_billing=True))
    now = clock.now()
    yield from (f"{one.name}: {one.detail}" for one in watchdog.findings(now) + watchdog.audit_findings(now))
