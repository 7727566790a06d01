from datetime import date

from django.contrib.postgres.constraints import ExclusionConstraint
from django.contrib.postgres.fields import DateRangeField, RangeOperators
from django.db import models
from django.db.models import F, Func, Q
from django.utils.translation import gettext_lazy as _

from customers.models import CustomerRow
from subscriptions.cycle import Span
from subscriptions.models.subscriptions import Subscription


class Period(CustomerRow):
    """Days that have been billed, here or in another system. What they cost is in their accruals."""

    subscription = models.ForeignKey(Subscription, models.PROTECT, related_name="periods")
    start = models.DateField(_("period start"))
    end = models.DateField(_("period end"))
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
