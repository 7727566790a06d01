"""What was agreed with a customer, row by row. `subscriptions.rating` works out what follows from it."""

from datetime import date

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core.models import frozen_except
from customers.models import CustomerRow
from subscriptions.models.plans import Plan
from subscriptions.models.subscriptions import Subscription

# As a discount's number of periods.
FOR_GOOD = 32_767


class Terms(CustomerRow):
    """One wish: a plan, seats, a price or an add-on. Only the row that starts a subscription has the first three."""

    class Kind(models.TextChoices):
        START = "start"
        PLAN = "plan"
        SEATS = "seats"
        # It counts only while the subscription is on that plan.
        PRICE = "price"
        # So many of this add-on, at this price for its own interval. None removes it.
        ADD_ON = "add_on"

    class State(models.TextChoices):
        OFFERED = "offered", _("Awaiting payment")
        # A rise in price, which gets its final date when its letter has gone out.
        ANNOUNCING = "announcing", _("Awaiting its letter")
        AGREED = "agreed", _("Planned")
        WITHDRAWN = "withdrawn", _("Dropped")

    subscription = models.ForeignKey(Subscription, models.PROTECT, related_name="terms", db_index=False)
    kind = models.CharField(max_length=6, choices=Kind)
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
        GAP = "gap"  # a suspension, a pause, a granted period, or missed periods that were skipped
        LATE_START = (
            "late_start"  # the period that was to begin on its day was paid late, and begins after it
        )

    subscription = models.ForeignKey(Subscription, models.PROTECT, related_name="concessions", db_index=False)
    kind = models.CharField(max_length=10, choices=Kind)
    given_on = models.DateField()
    starts_on = models.DateField()
    days = models.PositiveIntegerField(default=0)
    percent = models.PositiveSmallIntegerField(default=0)
    amount = models.BigIntegerField(default=0, help_text="Off each period, in place of a percent.")
    periods = models.PositiveSmallIntegerField(default=0, help_text="Or FOR_GOOD.")
    promo_code = models.CharField(max_length=40, blank=True, help_text="The row is then a use of that code.")
    plan_ids = ArrayField(
        models.UUIDField(), default=list, help_text="If any, it counts only on these plans."
    )
    withdrawn = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(percent__lte=100), name="concession_percent_valid"),
            models.UniqueConstraint(
                fields=["promo_code", "customer"],
                condition=Q(withdrawn=False) & ~Q(promo_code=""),
                name="promo_code_used_once",
            ),
        ]
        triggers = frozen_except("withdrawn")

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q(withdrawn=False)
