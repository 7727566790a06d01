"""What was agreed with a customer, row by row. `subscriptions.rating` works out what follows from it."""

from datetime import date

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core.models import frozen_except
from customers.models import CustomerRow
from subscriptions.models.plans import Plan
from subscriptions.models.subscriptions import Subscription


class Terms(CustomerRow):
    """One wish: a plan, a number of seats or a price. Only the row that starts a subscription has them all."""

    class Kind(models.TextChoices):
        START = "start"
        PLAN = "plan"
        SEATS = "seats"
        # It counts only while the subscription is on that plan.
        PRICE = "price"

    class State(models.TextChoices):
        OFFERED = "offered", _("Awaiting payment")
        # A rise in price, which gets its final date when its letter has gone out.
        ANNOUNCING = "announcing", _("Awaiting its letter")
        AGREED = "agreed", _("Planned")
        WITHDRAWN = "withdrawn", _("Dropped")

    subscription = models.ForeignKey(Subscription, models.PROTECT, related_name="terms", db_index=False)
    kind = models.CharField(max_length=5, choices=Kind)
    state = models.CharField(max_length=10, choices=State, default=State.AGREED)
    starts_on = models.DateField(help_text="Of a start: any day on which a period begins.")
    waits_for_period = models.BooleanField(
        default=False, help_text="It takes effect with the first period that begins on or after its day."
    )
    plan = models.ForeignKey(Plan, models.PROTECT, null=True, related_name="+", db_index=False)
    quantity = models.PositiveIntegerField(null=True)
    price = models.BigIntegerField(null=True)
    negotiated = models.BooleanField(default=False, help_text="A price move spares it.")
    anchor_day = models.PositiveSmallIntegerField(null=True)

    class Meta:
        indexes = [models.Index(fields=["id"], condition=Q(state="announcing"), name="terms_announcing")]
        triggers = frozen_except("state", "starts_on")

    @classmethod
    def working_set(cls, today: date) -> Q:
        return ~Q(state=cls.State.WITHDRAWN)


class Concession(CustomerRow):
    """Money off, or days that are not billed."""

    class Kind(models.TextChoices):
        # These two begin with the first period on or after their day, so they outlast any move of the periods.
        DISCOUNT = "discount"
        GIFT = "gift"
        # These run from their very day.
        TRIAL = "trial"
        GAP = "gap"  # a suspension, a granted period, or missed periods that were skipped
        LATE_START = (
            "late_start"  # the period that was to begin on its day was paid late, and begins after it
        )

    subscription = models.ForeignKey(Subscription, models.PROTECT, related_name="concessions", db_index=False)
    kind = models.CharField(max_length=10, choices=Kind)
    given_on = models.DateField()
    starts_on = models.DateField()
    days = models.PositiveIntegerField(default=0)
    percent = models.PositiveSmallIntegerField(default=0)
    periods = models.PositiveSmallIntegerField(default=0)
    withdrawn = models.BooleanField(default=False)

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(percent__lte=100), name="concession_percent_valid")]
        triggers = frozen_except("withdrawn")

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q(withdrawn=False)
