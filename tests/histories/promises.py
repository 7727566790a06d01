"""The five promises, judged by what the outside world saw."""

from collections import Counter
from itertools import pairwise

from django.db.models import Q, Sum

from core import clock
from core.models import load_workdays
from customers.models import Customer
from invoices.models import OWED, Invoice
from monitoring import watchdog
from notifications.models import Event
from payments.models import Allocation, Attempt, Payment, Receipt, Refund
from payments.models.bank import BankTransfer, Booking
from payments.models.refunds import UNRESOLVED
from sandbox.models import TestCharge, TestRefund
from subscriptions.models import Subscription

THREATS = ("is unpaid", "Final notice")
# Alarms that mean work was left undone. The others report the outages that a history causes on purpose.
NEGLECT = ("_missed", "_unbilled", "work_stalled", "job_failing", "customers_parked")


def nobody_is_charged_twice_or_without_consent(world):
    for charge in world.charges:
        assert not charge.without_consent, f"charged after withdrawing consent: {charge}"
        assert charge.amount <= charge.still_owed, f"charged for what was already paid: {charge}"


def nobody_who_has_paid_is_threatened(world):
    for mail in world.mail:
        if any(threat in mail.subject for threat in THREATS):
            assert max(mail.still_owed.values()) > 0, f"threatened after paying: {mail}"


def nobody_who_has_paid_is_cut_off(world):
    in_trouble = Subscription.objects.filter(status__in=["past_due", "suspended"], status_reason="dunning")
    for subscription in in_trouble:
        debts = Invoice.objects.filter(OWED, receivable__subscription=subscription)
        assert debts.exists(), f"still {subscription.status} after paying"
    for cut_off, _fell_behind in _cut_offs():
        covered = load_workdays().before(clock.day_of(cut_off.at))
        unseen = [t for t in world.transfers[world.stated :] if t.inn == cut_off.customer.inn]
        invoices = Invoice.objects.filter(
            receivable__subscription=cut_off.data["id"], issued_at__lte=cut_off.at
        )
        overdue = invoices.exclude(closed_at__lt=cut_off.at).filter(due_date__lte=clock.day_of(cut_off.at))
        waits = not overdue.filter(by_transfer=False).exists() and cut_off.customer_id not in world.approved
        assert not (waits and any(t.posted_on <= covered for t in unseen)), (
            "cut off after paying, with no statement read"
        )


def nobody_is_cut_off_unwarned(world):
    for cut_off, fell_behind in _cut_offs():
        letters = [m for m in world.mail if m.is_for(cut_off.customer) and fell_behind.at <= m.at]
        day = clock.day_of(cut_off.at)
        warnings = [m for m in letters if "Final notice" in m.subject and clock.day_of(m.at) < day]
        assert warnings, f"cut off on {day} with no final warning"
        assert min(m.closing_day for m in warnings) <= day, f"cut off on {day}, before the day named"


def every_rouble_is_somewhere(world):
    being_asked_about = Attempt.objects.filter(due_at__isnull=False).values("pk")
    taken = TestCharge.objects.filter(decline="").exclude(order_key__in=being_asked_about)
    assert _total(taken) == _total(Payment.objects.filter(source="card")), "card money went astray"
    unbooked = BankTransfer.objects.filter(outcome__in=["review", "linked"])
    undone = Booking.objects.filter(undone_at__isnull=False).values("payment")
    booked = _total(Payment.objects.filter(source="bank").exclude(pk__in=undone))
    stated = sum(transfer.amount for transfer in world.transfers[: world.stated])
    assert stated == booked + _total(unbooked), "bank money went astray"
    payments = Payment.objects.all()
    placed = (
        _total(Invoice.objects.all(), "paid") + _total(payments, "unspent") + _total(payments, "returned")
    )
    assert _total(payments) == placed, "booked money went astray"


def no_transfer_is_booked_twice():
    confirmed = Payment.objects.filter(source="manual", returned=0).values_list("reference", flat=True)
    booked = Booking.objects.filter(payment__source="bank", undone_at=None).values_list(
        "transfer__document_number", flat=True
    )
    assert not set(confirmed) & {f"п/п {number}" for number in booked}, "a transfer was booked twice"


def no_letter_comes_twice(world):
    copies = [(mail.id, mail.to) for mail in world.mail]
    assert len(copies) == len(set(copies)), "a letter came twice"


def nothing_is_refunded_twice_or_off_the_books():
    ours = Refund.objects.filter(method="gateway")
    being_asked_about = [str(pk) for pk in ours.filter(state__in=UNRESOLVED).values_list("pk", flat=True)]
    made = TestRefund.objects.exclude(key__in=being_asked_about)
    assert _total(made) == _total(ours.filter(state="succeeded")), "a refund went astray"
    for payment in Payment.objects.filter(source="card"):
        assert _total(made.filter(charge=payment.external_id)) <= payment.returned <= payment.amount


def receipts_add_up_and_none_is_issued_twice(world):
    ours = list(Receipt.objects.exclude(state="cancelled"))
    at_the_till = Counter((str(one.order_key), one.kind, one.amount) for one in world.receipts)
    issued, in_doubt = (
        Counter((str(r.order_key), r.kind, r.amount) for r in ours if r.state == state and not r.is_attached)
        for state in ("issued", "in_doubt")
    )
    assert issued <= at_the_till <= issued + in_doubt, "a receipt was issued twice, or off the books"
    for payment in Payment.objects.filter(source="card"):
        own = [receipt for receipt in ours if receipt.payment_id == payment.id]
        [first] = [receipt for receipt in own if receipt.kind in ("sale", "advance")]
        advanced = sum(line["amount"] for line in first.lines if line["mode"] != "full_payment")
        offsets, refunds = (sum(one.amount for one in own if one.kind == k) for k in ("offset", "refund"))
        refunded = sum(_total(one.refunds.filter(state="succeeded")) for one in _with_regained(payment))
        assert (first.amount, refunds) == (payment.amount, refunded), "receipts do not add up"
        assert sum(line["amount"] for line in first.standing) == payment.amount - refunded
        assert offsets + first.open_advance <= advanced, "an advance was offset twice"


def every_used_advance_is_offset():
    """Holds once the tick has run with the till working."""
    assert not Receipt.objects.filter(state__in=["queued", "failed"]).exists(), "a receipt was left unsent"
    today = clock.now().date()
    unserved = Invoice.objects.filter(
        Q(closed_at=None) | Q(lines__service_end__gt=today) | Q(receivable__period__end__gt=today)
    )
    for first in Receipt.objects.filter(open_advance__gt=0, payment__reserved=0):
        parts = _with_regained(first.payment)
        waiting = _total(Allocation.objects.filter(payment__in=parts, invoice__in=unserved))
        unused = sum(one.unspent for one in parts) + sum(one.taken for one in first.payment.disputes.all())
        assert first.open_advance <= unused + waiting, "an advance was used with no receipt"


def _with_regained(payment):
    disputes = [str(one) for one in payment.disputes.all()]
    return [payment, *Payment.objects.filter(source="returned", reference__in=disputes)]


def nothing_is_left_undone():
    """Holds once the tick has run with the gateway and the mail server working."""
    assert not [c.parked_error for c in Customer.objects.filter(parked_count__gt=0)]
    alarms = [found for found in watchdog.findings(clock.now()) if found.name.endswith(NEGLECT)]
    assert alarms + watchdog.audit_findings(clock.now()) == [], "the watchdog raised an alarm"


def _cut_offs():
    """Each loss of access for non-payment, with the move before it."""
    moves = Event.objects.filter(type="subscription.status_changed").order_by("data__id", "pk")
    return [
        (move, before)
        for before, move in pairwise(moves)
        if move.data["status_reason"] == "dunning" and move.data["status"] != "past_due"
    ]


def _total(rows, column="amount"):
    return rows.aggregate(sum=Sum(column))["sum"] or 0
