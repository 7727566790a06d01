"""The sandbox gateway's refunds, in books of its own."""

from datetime import UTC, datetime
from uuid import NAMESPACE_OID, UUID, uuid5

from django.db import transaction

from core import clock
from payments.gateways.base import Gateway, RefundOrder, Trace
from payments.gateways.records import BookedPayment, RefundResult, RefundState
from sandbox.models import TestCharge, TestRefund


class Refunding(Gateway):
    """A charge's `refund_outcomes` may hold `refused`, `pending`, `lost_request` and `lost_reply`."""

    lists_refunds = True

    def refund(self, refund: RefundOrder) -> RefundResult:
        with transaction.atomic():
            charge = _locked_charge(refund.payment)
            if earlier := charge.refunds.filter(key=refund.key).first():
                return _report(earlier)
            outcome = charge.refund_outcomes.pop(0) if charge.refund_outcomes else "ok"
            charge.save(update_fields=["refund_outcomes"])
            if outcome == "lost_request":
                return RefundResult(RefundState.IN_DOUBT, detail="The sandbox gateway lost the request.")
            if outcome == "refused":
                return RefundResult(RefundState.NOT_SENT, detail="The sandbox gateway was told to refuse.")
            if refund.amount > _left(charge):
                return RefundResult(RefundState.NOT_SENT, detail="That is more than is left of the payment.")
            state = RefundState.PENDING if outcome == "pending" else RefundState.SUCCEEDED
            made = charge.refunds.create(key=refund.key, at=clock.now(), amount=refund.amount, state=state)
        if outcome == "lost_reply":
            return RefundResult(RefundState.IN_DOUBT, detail="The sandbox gateway lost its reply.")
        return _report(made)

    def resolve_refund(self, refund: RefundOrder, trace: Trace) -> RefundResult:
        made = TestRefund.objects.filter(charge__pk=_key(refund.payment), key=refund.key).first()
        return _report(made) if made else RefundResult(RefundState.NOT_FOUND)

    def list_refunds(self, payment: BookedPayment, now: datetime) -> list[RefundResult]:
        return [
            _report(made) for made in TestRefund.objects.filter(charge__pk=payment.payment_id).order_by("pk")
        ]

    def list_refunded_payments(self, start: datetime, end: datetime) -> set[str]:
        made = TestRefund.objects.filter(at__gte=start, at__lt=end)
        return {str(charge_id) for charge_id in made.values_list("charge", flat=True)}


def refund_in_cabinet(payment_id: str, amount: int) -> None:
    """What the seller's staff can do at a real gateway behind our back."""
    TestRefund.objects.create(
        charge_id=payment_id, at=clock.now(), amount=amount, state=RefundState.SUCCEEDED
    )


def _key(payment: BookedPayment) -> UUID:
    try:
        return UUID(payment.payment_id)
    except ValueError:
        return uuid5(NAMESPACE_OID, payment.payment_id)


def _locked_charge(payment: BookedPayment) -> TestCharge:
    """An id that it never issued, such as an imported one, is taken for a charge too old to be reconciled."""
    key, long_ago = _key(payment), datetime(2000, 1, 1, tzinfo=UTC)
    unknown = {"order_key": key, "customer_key": key, "amount": payment.amount, "currency": payment.currency}
    return TestCharge.objects.select_for_update().get_or_create(pk=key, defaults={**unknown, "at": long_ago})[
        0
    ]


def _left(charge: TestCharge) -> int:
    return charge.amount - sum(made.amount for made in charge.refunds.exclude(state=RefundState.FAILED))


def _report(made: TestRefund) -> RefundResult:
    return RefundResult(RefundState(made.state), str(made.id), made.key, str(made.charge_id), made.amount)
