from datetime import date

from django.contrib.postgres.constraints import ExclusionConstraint
from django.contrib.postgres.fields import DateRangeField, RangeOperators
from django.db import models
from django.db.models import F, Func, Q
from django.utils.translation import gettext_lazy as _

from customers.models import CustomerRow
from invoices.models import Invoice
from subscriptions.cycle import Span
from subscriptions.models.plans import Plan
from subscriptions.models.subscriptions import Subscription


class Period(CustomerRow):
    """Days of service, and the terms held at their end. One with no invoice was granted, or is postpaid and
    not billed yet."""

    subscription = models.ForeignKey(Subscription, models.PROTECT, related_name="periods")
    invoice = models.ForeignKey(
        Invoice, models.PROTECT, verbose_name=_("invoice"), null=True, blank=True, related_name="periods"
    )
    start = models.DateField(_("period start"))
    end = models.DateField(_("period end"))
    whole_days = models.PositiveSmallIntegerField(help_text="How many days the full price buys.")
    plan = models.ForeignKey(Plan, models.PROTECT, verbose_name=_("plan"), db_index=False)
    quantity = models.PositiveIntegerField(_("seats"))
    price = models.BigIntegerField(_("price per seat"))
    discount_percent = models.PositiveSmallIntegerField(default=0)
    superseded = models.BooleanField(_("superseded"), default=False)

    class Meta:
        verbose_name = _("period")
        verbose_name_plural = _("periods")
        constraints = [
            models.CheckConstraint(condition=Q(start__lt=F("end")), name="period_not_empty"),
            ExclusionConstraint(
                name="periods_never_overlap",
                expressions=[
                    ("subscription", RangeOperators.EQUAL),
                    (
                        Func(F("start"), F("end"), function="daterange", output_field=DateRangeField()),
                        RangeOperators.OVERLAPS,
                    ),
                ],
                condition=Q(superseded=False),
            ),
        ]

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q(superseded=False) & (Q(end__gt=today) | Q(end__gte=F("subscription__paid_until")))

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)


class PlanChange(CustomerRow):
    """New terms for a subscription: planned for a day, waiting for their invoice to be paid, or in force."""

    class State(models.TextChoices):
        PLANNED = "planned", _("Planned")
        AWAITING_PAYMENT = "awaiting_payment", _("Awaiting payment")
        APPLIED = "applied", _("Applied")
        DROPPED = "dropped", _("Dropped")

    subscription = models.ForeignKey(Subscription, models.PROTECT, related_name="changes")
    invoice = models.ForeignKey(
        Invoice, models.PROTECT, verbose_name=_("invoice"), null=True, blank=True, related_name="plan_changes"
    )
    state = models.CharField(_("status"), max_length=20, choices=State)
    effective_date = models.DateField(_("from"))
    covers_until = models.DateField(
        null=True, blank=True, help_text="The paid days it was priced on end here."
    )
    plan = models.ForeignKey(Plan, models.PROTECT, verbose_name=_("plan"), db_index=False)
    quantity = models.PositiveIntegerField(_("seats"))
    price = models.BigIntegerField(_("price per seat"))
    price_only = models.BooleanField(
        default=False, help_text="Set by the seller; the customer cannot undo it."
    )

    class Meta:
        verbose_name = _("plan change")
        verbose_name_plural = _("plan changes")

    @classmethod
    def working_set(cls, today: date) -> Q:
        waiting = Q(state__in=[cls.State.PLANNED, cls.State.AWAITING_PAYMENT])
        return waiting | Q(invoice__status=Invoice.Status.OPEN)
