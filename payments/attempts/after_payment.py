"""The part of the gateway queue that concerns booked payments: refunds to send, and second looks."""

from collections import Counter
from datetime import timedelta

from core import clock
from core.leases import back_off, lease, unleased
from core.slots import take_slots
from payments import registry
from payments.attempts import throttle
from payments.attempts.outcomes import log_crash
from payments.disputes import reported
from payments.gateways.base import Gateway, GatewayError, Subject
from payments.models import Followup, Refund
from payments.refunds import cabinet, sending


def work() -> Counter[str]:
    """One due refund and one due look for each gateway, so that charges never wait long behind them."""
    done = Counter[str]()
    for name in registry.names():
        refunds = Refund.objects.filter(gateway=name)
        followups = Followup.objects.filter(gateway=name).select_related("payment")
        if not any(
            rows.filter(unleased(), due_at__lte=clock.now()).exists() for rows in (refunds, followups)
        ):
            continue
        gateway = registry.gateway(name)
        with take_slots(f"gateway {name}", gateway.limits.concurrent_calls, 1) as free:
            for refund in lease(refunds, clock.now(), free):
                with throttle.paced(gateway.limits):
                    sending.advance(refund, gateway)
                done["refund.checked"] += 1
            for followup in lease(followups, clock.now(), free):
                with throttle.paced(gateway.limits):
                    _follow(followup, gateway)
                done["payment.checked"] += 1
    return done


def _follow(followup: Followup, gateway: Gateway) -> None:
    row = Followup.objects.filter(pk=followup.pk)
    again_at = None
    try:
        if followup.subject == Subject.DISPUTE:
            reported.look(followup.payment, gateway)
        else:
            again_at = cabinet.look(followup.payment, gateway)
    except Exception as error:
        log_crash(followup.payment, error)
        failures = followup.failures + 1
        row.update(
            leased_until=None,
            due_at=clock.now() + back_off(failures, first=timedelta(minutes=1), longest=timedelta(hours=1)),
            failures=failures,
            failing_since=followup.failing_since or clock.now(),
            error=str(error) if isinstance(error, GatewayError) else type(error).__name__,
        )
        return
    row.filter(prompt=followup.prompt).update(due_at=again_at)
    row.update(leased_until=None, failures=0, failing_since=None, error="")
