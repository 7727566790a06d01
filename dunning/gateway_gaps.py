"""Nobody is chased, or loses access, while the shop cannot take their card on its payment page."""

from collections.abc import Iterator
from datetime import date

from django.db.models import Q

from core import clock, workdays
from customers.batch import Account
from customers.models import StaffTask
from dunning.calendar.facts import Delay
from invoices.models import Invoice
from payments import registry
from payments.attempts import breaker, orders
from payments.models import Attempt

HOLD = "gateway"


def pauses(account: Account, invoice: Invoice) -> Iterator[Delay]:
    if invoice.by_transfer or invoice.day_zero > account.today:
        return
    tomorrow = account.today + workdays.DAY
    able = [name for name in registry.names() if registry.gateway(name).takes(invoice.currency)]
    if all(breaker.is_down(account, name) for name in able):
        yield Delay(HOLD, tomorrow, tomorrow)
    elif trouble := _trouble_met(account, invoice):
        if trouble.closed_at is None:
            yield Delay(HOLD, tomorrow, tomorrow)
        else:
            # They tried and were turned away, so they get the rest of the day on which it was mended.
            yield Delay(HOLD, date.min, clock.day_of(trouble.closed_at) + workdays.DAY)


def _trouble_met(account: Account, invoice: Invoice) -> StaffTask | None:
    """The task about the gateway that would not open this customer's latest page. Any verdict there closes it."""
    pages = [attempt for attempt in orders.attempts_on(account, invoice) if attempt.is_page]
    if not pages or (page := pages[-1]).state != Attempt.State.NOT_SENT:
        return None
    tasks = StaffTask.objects.filter(kind=breaker.GATEWAY_TROUBLE, about=page.gateway)
    then_open = Q(opened_at__lte=page.finished_at) & (Q(closed_at=None) | Q(closed_at__gte=page.finished_at))
    return tasks.filter(then_open).order_by("pk").last()
