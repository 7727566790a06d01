from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core.models import Row
from customers.models import CURRENCY_CHOICES
from subscriptions.models.plans import Plan

MOST_DISCOUNTED_PERIODS = 120


class PromoCode(Row):
    """Each use is a `Concession` with a copy of its terms, so an edit changes nothing that was given."""

    code = models.CharField(
        _("code"),
        max_length=40,
        unique=True,
        validators=[RegexValidator(r"^[\w-]+\Z", _("Use only letters, digits, hyphens and underscores."))],
        help_text=_("Letter case does not matter."),
    )
    percent = models.PositiveSmallIntegerField(
        _("percent off"), null=True, blank=True, validators=[MinValueValidator(1), MaxValueValidator(100)]
    )
    amount = models.BigIntegerField(_("amount off"), null=True, blank=True, validators=[MinValueValidator(1)])
    currency = models.CharField(_("currency"), max_length=3, choices=CURRENCY_CHOICES, blank=True)
    periods = models.PositiveSmallIntegerField(
        _("periods"),
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(MOST_DISCOUNTED_PERIODS)],
        help_text=_("Leave empty for a discount that never ends."),
    )
    plans = models.ManyToManyField(
        Plan, verbose_name=_("plans"), blank=True, related_name="+", help_text=_("Leave empty for any plan.")
    )
    expires_on = models.DateField(_("last day to use it"), null=True, blank=True)
    max_uses = models.PositiveIntegerField(
        _("limit of uses"), null=True, blank=True, validators=[MinValueValidator(1)]
    )
    new_customers_only = models.BooleanField(_("new customers only"), default=False)

    class Meta:
        verbose_name = _("promo code")
        verbose_name_plural = _("promo codes")
        constraints = [
            models.CheckConstraint(
                condition=Q(percent__isnull=False, amount=None)
                | Q(percent=None, amount__isnull=False) & ~Q(currency=""),
                name="promo_code_has_one_size",
            )
        ]

    def __str__(self) -> str:
        return self.code

    @staticmethod
    def spelled(typed: str) -> str:
        return typed.strip().upper()

    def clean_fields(self, exclude: Any = None) -> None:
        self.code = self.spelled(self.code)
        super().clean_fields(exclude)

    def clean(self) -> None:
        if (self.percent is None) == (self.amount is None):
            raise ValidationError(_("Give either a percent or an amount."))
        self.code = self.spelled(self.code)
        if self.percent:
            self.currency = ""
        elif not self.currency:
            in_use = set(Plan.objects.values_list("currency", flat=True)) or {"RUB"}
            if len(in_use) > 1:
                raise ValidationError({"currency": _("Plans are priced in several currencies. Name one.")})
            self.currency = in_use.pop()
