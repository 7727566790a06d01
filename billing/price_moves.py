"""Moving a plan's existing subscribers to a new price. It may reissue invoices, so the books are settled too."""

from datetime import date, datetime

from django.conf import settings
from django.db.models import QuerySet

from customers import locking
from payments import settlement
from subscriptions import adjustments, holdings
from subscriptions.models import Plan, Status, Subscription


def affected(plan: Plan, price: int, old_price: int | None = None) -> QuerySet[Subscription]:
    """With `old_price`, only those who pay exactly that, which spares negotiated prices."""
    live = Subscription.objects.filter(plan=plan).exclude(status=Status.CANCELLED).exclude(price=price)
    return live if old_price is None else live.filter(price=old_price)


def move_subscribers(
    plan: Plan,
    price: int,
    *,
    from_date: date,
    reason: str,
    now: datetime,
    actor: str,
    old_price: int | None = None,
) -> int:
    """Returns how many were moved. It commits batch by batch and is safe to repeat."""
    customer_ids = list(
        affected(plan, price, old_price).order_by("customer_id").values_list("customer_id", flat=True)
    )
    moved = 0
    for start in range(0, len(customer_ids), settings.BILLING_BATCH_SIZE):
        group = customer_ids[start : start + settings.BILLING_BATCH_SIZE]
        with locking.locked_batch(group, now=now, actor=actor) as batch:
            for account in batch.accounts.values():
                for subscription in holdings.live_subscriptions(account):
                    if subscription.plan_id == plan.id:
                        adjustments.set_price(
                            account, subscription, price, reason=reason, from_date=from_date
                        )
                        moved += 1
                settlement.settle(account)
    return moved
