"""Disputes at the gateways that report them: a callback or the hourly scan prompts a look at one payment."""

from datetime import date, datetime, time, timedelta

from django.db.models import Min, Q
from django.utils.translation import gettext_lazy as _

from core import clock
from core.phrases import phrase
from customers import locking, staff_tasks
from customers.batch import SYSTEM, Account
from customers.models import StaffTask
from invoices.models import Invoice
from payments import registry
from payments.attempts.followups import look_again
from payments.disputes import handling
from payments.gateways.base import Gateway, GatewayError, Subject
from payments.gateways.records import DisputeState, ReportedDispute
from payments.gateways.remote import CLOCK_SKEW
from payments.models import Dispute, DisputeScan, Payment
from payments.refunds import booking, routes

SCAN_EVERY = timedelta(hours=1)
RETRY_EVERY = timedelta(minutes=10)
# A gateway may list a dispute days after the date that it gives it.
OVERLAP = timedelta(days=14)
# For this long a closed dispute is still followed, and this far back the first scan goes.
MEMORY = timedelta(days=120)
GUESSED_DAYS_TO_RESPOND = 5

FEE = phrase("dispute.fee", _("The gateway's fee for the dispute is %(amount)s."))
STRANGER = phrase(
    "dispute.unknown_payment",
    _("“%(gateway)s” reports dispute %(dispute)s, for %(amount)s, over a payment that is not in our books."),
)


def look(booked: Payment, gateway: Gateway) -> None:
    """Raises `GatewayError`."""
    now = clock.now()
    since = datetime.combine(booked.received_on - timedelta(days=1), time.min, now.tzinfo)
    listed = gateway.list_disputes(since, now + CLOCK_SKEW)
    with locking.locked(booked.customer_id, now=clock.now()) as account:
        payment = account.get(Payment, booked.id)
        charge = routes.charge_of(account, payment)
        assert charge
        for report in listed:
            if report.payment_id == charge.external_id:
                _apply(account, payment, charge.amount, report)


def scan(now: datetime) -> int:
    """A chore. Returns how many payments have news. A failure is kept for the watchdog."""
    found = 0
    for name in registry.names():
        if not registry.gateway(name).reports_disputes:
            continue
        last = DisputeScan.objects.filter(gateway=name).first() or DisputeScan(gateway=name)
        if last.tried_at and last.tried_at <= now < last.tried_at + (
            RETRY_EVERY if last.error else SCAN_EVERY
        ):
            continue
        try:
            found += _scan(name, last.scanned_at, now)
            last.scanned_at, last.failing_since, last.error = now, None, ""
        except GatewayError as error:
            last.failing_since, last.error = last.failing_since or now, str(error)
        last.tried_at = now
        last.save()
    return found


def _scan(name: str, scanned_at: datetime | None, now: datetime) -> int:
    at_gateway = Q(payment__gateway=name) | Q(payment__imported_charge__gateway=name)
    ours = Dispute.objects.filter(at_gateway).exclude(external_id="")
    followed = ours.filter(Q(closed_at=None) | Q(closed_at__gte=now - MEMORY))
    since = scanned_at - OVERLAP if scanned_at else now - MEMORY
    if oldest := followed.aggregate(at=Min("opened_at"))["at"]:
        since = min(since, oldest - CLOCK_SKEW)
    listed = registry.gateway(name).list_disputes(since, now + CLOCK_SKEW)
    stored = ours.filter(external_id__in=[report.dispute_id for report in listed])
    heard = set(stored.values_list("external_id", "reported_state", "funds_withdrawn", "fee"))
    news = [
        each for each in listed if (each.dispute_id, each.state, each.funds_withdrawn, each.fee) not in heard
    ]
    known = look_again(name, [report.payment_id for report in news], Subject.DISPUTE, now)
    for report in news:
        if report.payment_id not in known and report.state == DisputeState.OPEN:
            _tell_of_stranger(name, report, now)
    return len(known)


def _tell_of_stranger(name: str, report: ReportedDispute, now: datetime) -> None:
    about = f"{name}/{report.dispute_id}"
    if not StaffTask.objects.filter(kind=STRANGER, about=about).exists():
        facts = {"dispute": report.dispute_id, "amount": report.amount, "currency": report.currency}
        with locking.locked_batch([], now=now, wake=False) as batch:
            staff_tasks.raise_general_task(batch, STRANGER, about, blocking=False, gateway=name, **facts)


def _apply(account: Account, payment: Payment, charged: int, report: ReportedDispute) -> None:
    known = {dispute.external_id: dispute for dispute in booking.disputes_of(account, payment)}
    # Staff may have entered it by hand before the gateway listed it.
    dispute = known.get(report.dispute_id) or known.get("")
    if dispute is None and _is_history(account, payment, report):
        return
    dispute = dispute or _add(account, payment, charged, report)
    is_news = report.state != dispute.reported_state
    stays_open = dispute.reported_state == report.state == DisputeState.OPEN
    # An inquiry leaves the money with us.
    has_escalated = stays_open and report.funds_withdrawn and not dispute.funds_withdrawn
    is_taken_up = has_escalated or (is_news and bool(dispute.reported_state))
    dispute.external_id, dispute.reported_state = report.dispute_id, report.state
    if report.fee != dispute.fee:
        account.record(FEE, amount=report.fee)
    dispute.funds_withdrawn, dispute.fee = report.funds_withdrawn, report.fee
    if dispute.is_open and report.currency == payment.currency and report.amount > 0:
        dispute.amount = report.amount
    if is_news and report.state != DisputeState.OPEN:
        handling.close(account, dispute, report.state.value)
    elif is_taken_up and dispute.state in (Dispute.State.WON, Dispute.State.CLOSED):
        dispute.respond_by, dispute.deadline_is_guess = _last_day(account, report), not report.respond_by
        handling.begin(account, dispute)
    elif dispute.is_open and report.respond_by:
        handling.move_deadline(account, dispute, _last_day(account, report))
    if has_escalated and dispute.is_open:
        handling.ask_anew(account, dispute)


def _is_history(account: Account, payment: Payment, report: ReportedDispute) -> bool:
    """One that began before the import, and is over, was the earlier system's to book."""
    if (
        payment.source != Payment.Source.IMPORTED
        or not payment.invoice_id
        or report.state == DisputeState.OPEN
    ):
        return False
    return report.opened_at < account.get(Invoice, payment.invoice_id).issued_at


def _add(account: Account, payment: Payment, charged: int, report: ReportedDispute) -> Dispute:
    dispute = Dispute(
        payment_id=payment.id,
        amount=report.amount if report.currency == payment.currency and report.amount > 0 else charged,
        reason=report.reason,
        opened_at=report.opened_at,
        respond_by=_last_day(account, report),
        deadline_is_guess=not report.respond_by,
        entered_by=SYSTEM,
    )
    handling.begin(account, account.add(dispute))
    return dispute


def _last_day(account: Account, report: ReportedDispute) -> date:
    """The last whole day before the deadline: Stripe's midnight is the small hours in Moscow."""
    if report.respond_by is None:
        return account.today + timedelta(days=GUESSED_DAYS_TO_RESPOND)
    return clock.day_of(report.respond_by + timedelta(seconds=1)) - timedelta(days=1)
