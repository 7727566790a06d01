"""What the seeded property tests of billing share."""

from datetime import timedelta

from hypothesis import HealthCheck, settings

from billing import cancellation, changes, concessions
from core import clock
from subscriptions.models import Plan
from tests.story import Story, work_until
from tests.support.database import empty_database

quick = settings(
    max_examples=12,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def fresh_story():
    empty_database()
    story = Story()
    story.plan("max", "2999.99")
    story.plan("weekly", 300, interval="week")
    story.plan("yearly", 20_000, interval="year")
    return story


def wait(days):
    work_until(clock.now() + timedelta(days=days))


def pay_all(subscriber):
    for invoice in subscriber.invoices:
        if invoice.is_open:
            subscriber.pay(invoice=invoice)


ACTIONS = {
    "pay": pay_all,
    "nothing": lambda subscriber: None,
    "cancel": lambda subscriber: subscriber.do(cancellation.cancel),
    "resume": lambda subscriber: subscriber.do(cancellation.resume),
    "undo": lambda subscriber: subscriber.do(changes.undo),
    "seat": lambda subscriber: subscriber.do(changes.change, quantity=subscriber.subscription.quantity + 1),
    "gift": lambda subscriber: subscriber.do(concessions.give_free_days, days=3, reason=""),
    **{
        code: lambda subscriber, code=code: subscriber.do(changes.change, plan=Plan.objects.get(code=code))
        for code in ("start", "max", "weekly", "yearly")
    },
}
