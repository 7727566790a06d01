from datetime import date

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core.models import Row
from customers.models import CURRENCY_CHOICES, VAT_CHOICES
from subscriptions import tariffs


class Meter(Row):
    class Aggregation(models.TextChoices):
        SUM = "sum", _("the sum of all values")
        MAX = "max", _("the largest value")
        LAST = "last", _("the last value")

    code = models.SlugField(_("code"), max_length=60, unique=True)
    name = models.CharField(_("name"), max_length=200)
    unit = models.CharField(_("unit"), max_length=40, blank=True, help_text=_("Such as GB."))
    aggregation = models.CharField(_("counts"), max_length=4, choices=Aggregation, default=Aggregation.SUM)

    class Meta:
        verbose_name = _("meter")
        verbose_name_plural = _("meters")

    def __str__(self) -> str:
        return self.name


class Plan(Row):
    class Kind(models.TextChoices):
        BASE = "base", _("Base plan")
        ADD_ON = "add_on", _("Add-on")

    class Interval(models.TextChoices):
        DAY = "day", _("day")
        WEEK = "week", _("week")
        MONTH = "month", _("month")
        YEAR = "year", _("year")

    code = models.SlugField(_("code"), max_length=60, unique=True)
    name = models.CharField(_("name"), max_length=200)
    price = models.BigIntegerField(
        _("price"), help_text=_("Per seat, VAT included. Existing subscriptions keep the price they have.")
    )
    currency = models.CharField(_("currency"), max_length=3, choices=CURRENCY_CHOICES, default="RUB")
    interval = models.CharField(_("interval"), max_length=5, choices=Interval, default=Interval.MONTH)
    interval_count = models.PositiveSmallIntegerField(
        _("intervals in a period"), default=1, validators=[MinValueValidator(1), MaxValueValidator(366)]
    )
    vat = models.CharField(_("VAT rate"), max_length=4, choices=VAT_CHOICES, default="none")
    next_vat = models.CharField(_("next VAT rate"), max_length=4, choices=VAT_CHOICES, blank=True)
    next_vat_from = models.DateField(_("next VAT rate applies from"), null=True, blank=True)
    trial_days = models.PositiveSmallIntegerField(
        _("trial days"), default=0, validators=[MaxValueValidator(366)]
    )
    trial_needs_card = models.BooleanField(_("checkout asks for a card before the trial"), default=False)
    is_public = models.BooleanField(_("customers can choose it"), default=True)
    features = models.JSONField(
        _("features"),
        default=list,
        blank=True,
        help_text=_("A list of names, or an object of names and values."),
    )
    kind = models.CharField(_("kind"), max_length=6, choices=Kind, default=Kind.BASE)
    group = models.SlugField(
        _("group"),
        max_length=60,
        blank=True,
        db_index=False,
        help_text=_("A customer holds one plan of a group at a time."),
    )
    can_pause = models.BooleanField(_("customers can pause it"), default=False)
    # As `tariffs.Tariff.stored` gives it, for each meter.
    usage = models.JSONField(_("usage"), default=list, blank=True)

    class Meta:
        verbose_name = _("plan")
        verbose_name_plural = _("plans")
        constraints = [
            models.CheckConstraint(condition=Q(price__gte=0, interval_count__gte=1), name="plan_terms_valid")
        ]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if bool(self.next_vat) != bool(self.next_vat_from):
            raise ValidationError(_("Give the next VAT rate together with its date."))
        if self.nominal_days > 366 * 10:
            raise ValidationError({"interval_count": _("A period can be ten years at most.")})
        self.features = self.features or []
        if not isinstance(self.features, list | dict) or not all(isinstance(f, str) for f in self.features):
            raise ValidationError({"features": _("A list of names, or an object of names and values.")})
        if self.is_add_on and (self.group or self.can_pause or self.trial_days):
            raise ValidationError(_("An add-on has no group, trial or pause of its own."))
        try:
            read = tariffs.read(self.usage or [])
        except tariffs.BadTariff as fault:
            raise ValidationError({"usage": str(fault)}) from None
        if unknown := read.keys() - set(Meter.objects.filter(code__in=read).values_list("code", flat=True)):
            raise ValidationError({"usage": _("There is no meter “%(code)s”.") % {"code": min(unknown)}})
        self.usage = [{"meter": code, **tariff.stored()} for code, tariff in read.items()]

    @property
    def is_add_on(self) -> bool:
        return self.kind == self.Kind.ADD_ON

    @property
    def tariffs(self) -> dict[str, tariffs.Tariff]:
        """By the code of the meter."""
        return {one["meter"]: tariffs.Tariff.of(one) for one in self.usage}

    @property
    def nominal_days(self) -> int:
        """For comparing intervals only. Money is always prorated over a period's real days."""
        return (self.interval_count or 1) * {"day": 1, "week": 7, "month": 30, "year": 360}.get(
            self.interval, 0
        )

    def renews_like(self, other: "Plan") -> bool:
        return (self.interval, self.interval_count) == (other.interval, other.interval_count)

    def vat_on(self, day: date) -> str:
        return self.next_vat if self.next_vat_from and day >= self.next_vat_from else self.vat
