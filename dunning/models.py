from datetime import date
from functools import cached_property
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core.models import Row, append_only
from customers.models import Customer, CustomerRow
from dunning.calendar.facts import Rules
from invoices.models import Invoice, Receivable
from subscriptions.models import Plan, Subscription

# Stripe advises no more, and it keeps within Visa's and Mastercard's caps.
MOST_CHARGES = 8
LONGEST = 366

_PRESET_NAMES = {
    "consumer": _("Consumer"),
    "three-strikes": _("Three strikes"),
    "business": _("Business"),
    "government": _("Government"),
    "postpaid": _("Postpaid"),
}


class Policy(Row):
    code = models.SlugField(_("code"), max_length=60, unique=True)
    name = models.CharField(_("name"), max_length=200)

    class Meta:
        verbose_name = _("policy")
        verbose_name_plural = _("policies")

    def __str__(self) -> str:
        """A preset is named by its code until someone renames it, and reads in the reader's language."""
        return str(_PRESET_NAMES.get(self.name, self.name))


def _days(label: Any, help_text: Any) -> "ArrayField[Any, list[int]]":
    return ArrayField(
        models.SmallIntegerField(), verbose_name=label, help_text=help_text, default=list, blank=True
    )


class PolicyVersion(Row):
    """Days count from day 0, the due date. A version never changes; an edit makes the next one."""

    class Ending(models.TextChoices):
        SUSPENDED = "suspended", _("Suspend")
        CANCELLED = "cancelled", _("Cancel")

    policy = models.ForeignKey(Policy, models.PROTECT, verbose_name=_("policy"), related_name="versions")
    number = models.PositiveIntegerField(_("version"), editable=False)
    created_at = models.DateTimeField(_("created"), editable=False)
    created_by = models.TextField(_("created by"), editable=False)
    moves_cases = models.BooleanField(_("took over running cases"), default=False, editable=False)

    reminder_days = _days(_("reminder days"), _("Before the due date, such as -5, -3, -1."))
    charge_days = _days(
        _("charge days"), _("For saved cards and SBP accounts. If empty, they are charged once, on day 0.")
    )
    past_due_day = models.PositiveSmallIntegerField(_("past due from day"), default=0)
    notice_days = _days(_("overdue notice days"), _("The last one is the final warning."))
    suspend_day = models.PositiveSmallIntegerField(
        _("grace ends on day"),
        null=True,
        blank=True,
        help_text=_("Leave empty to suspend on limits instead."),
    )
    limited_day = models.PositiveSmallIntegerField(_("limited access from day"), null=True, blank=True)
    closed_day = models.PositiveSmallIntegerField(_("no access from day"), null=True, blank=True)
    ends_in = models.CharField(_("when grace ends"), max_length=10, choices=Ending, default=Ending.SUSPENDED)
    fallback_plan_code = models.SlugField(
        _("code of the fallback plan"), max_length=60, blank=True, db_index=False
    )
    keeps_anchor = models.BooleanField(_("keep the renewal date after a suspension"), default=False)
    overdue_invoice_limit = models.PositiveSmallIntegerField(_("limit: overdue invoices"), default=2)
    overdue_day_limit = models.PositiveSmallIntegerField(_("limit: days overdue"), default=45)
    warning_days = models.PositiveSmallIntegerField(_("days of warning once over a limit"), default=5)
    retention_days = models.PositiveSmallIntegerField(_("days suspended before cancelling"), default=60)
    retention_notice_days = models.PositiveSmallIntegerField(_("days of notice before cancelling"), default=7)

    class Meta:
        verbose_name = _("policy version")
        verbose_name_plural = _("policy versions")
        constraints = [models.UniqueConstraint(fields=["policy", "number"], name="policy_version_number")]
        triggers = [append_only()]

    def __str__(self) -> str:
        return f"{self.policy} v{self.number}"

    @cached_property
    def rules(self) -> Rules:
        return Rules(
            self.reminder_days,
            self.charge_days,
            self.past_due_day,
            self.notice_days,
            self.suspend_day,
            self.limited_day,
            self.closed_day,
        )

    @property
    def last_gap(self) -> int:
        """The days from the final warning to the loss of access."""
        return self.warning_days if self.suspend_day is None else self.suspend_day - self.notice_days[-1]

    def clean(self) -> None:
        for name in ("reminder_days", "charge_days", "notice_days"):
            setattr(self, name, sorted(set(getattr(self, name) or ())))
        end = LONGEST if self.suspend_day is None else self.suspend_day
        past_due = self.past_due_day or 0
        checks = [
            (
                "reminder_days",
                all(-LONGEST <= n < 0 for n in self.reminder_days),
                _("Reminders come before day 0."),
            ),
            (
                "suspend_day",
                end <= LONGEST and past_due < end,
                _("Grace ends after it starts, and within a year."),
            ),
            (
                "charge_days",
                all(0 <= n <= end for n in self.charge_days) and self.charge_days[:1] in ([], [0]),
                _("Charges start on day 0 and stop when grace ends."),
            ),
            (
                "charge_days",
                len(self.charge_days) <= MOST_CHARGES,
                _("Card networks limit retries: use %(most)s charges at most.") % {"most": MOST_CHARGES},
            ),
            (
                "notice_days",
                all(past_due <= n < end for n in self.notice_days),
                _("Notices go out once the invoice is past due, and at least a day before grace ends."),
            ),
            (
                "notice_days",
                bool(self.notice_days) or self.suspend_day is None,
                _("Nobody is suspended without a final warning: give at least one notice day."),
            ),
            *(
                (
                    name,
                    day is None or (past_due <= day < end and any(n <= day for n in self._letter_days)),
                    _("Access steps down during grace, and only after a letter has said so."),
                )
                for name, day in (("limited_day", self.limited_day), ("closed_day", self.closed_day))
            ),
            (
                "fallback_plan_code",
                not self.fallback_plan_code
                or not Plan.objects.filter(code=self.fallback_plan_code, kind=Plan.Kind.ADD_ON).exists(),
                _("This is an add-on. Name a base plan."),
            ),
            *(
                (name, bool(getattr(self, name)), _("This must be at least 1."))
                for name in (
                    "overdue_invoice_limit",
                    "overdue_day_limit",
                    "warning_days",
                    "retention_notice_days",
                )
            ),
            *(
                (name, (getattr(self, name) or 0) <= most, _("Use %(most)s days at most.") % {"most": most})
                for name, most in (
                    ("overdue_day_limit", LONGEST),
                    ("warning_days", LONGEST),
                    ("retention_days", 10 * LONGEST),
                )
            ),
            (
                "retention_days",
                (self.retention_days or 0) > (self.retention_notice_days or 0),
                _("This must be longer than the notice before it."),
            ),
        ]
        if problems := {name: message for name, holds, message in checks if not holds}:
            raise ValidationError(problems)

    @property
    def _letter_days(self) -> list[int]:
        return [*self.reminder_days, *self.notice_days]


class PolicyAssignment(Row):
    """Which policy applies. A subscription's wins over its customer's, then its plan's, then the default."""

    class Default(models.TextChoices):
        CARD = "card", _("Saved card or SBP")
        LINK = "link", _("Payment link")
        TRANSFER = "transfer", _("Bank transfer in advance")
        GOVERNMENT = "government", _("Bank transfer, government customers")
        POSTPAID = "postpaid", _("Bank transfer in arrears")

    policy = models.ForeignKey(Policy, models.PROTECT, verbose_name=_("policy"))
    default_for = models.CharField(_("default for"), max_length=10, choices=Default, blank=True)
    plan = models.OneToOneField(Plan, models.CASCADE, verbose_name=_("plan"), null=True, blank=True)
    customer = models.ForeignKey(Customer, models.CASCADE, verbose_name=_("customer"), null=True, blank=True)
    subscription = models.OneToOneField(
        Subscription, models.CASCADE, verbose_name=_("subscription"), null=True, blank=True
    )

    class Meta:
        verbose_name = _("policy assignment")
        verbose_name_plural = _("policy assignments")
        constraints = [
            models.CheckConstraint(
                condition=(~Q(default_for="") & Q(plan=None, customer=None, subscription=None))
                | Q(default_for="", plan__isnull=False, customer=None, subscription=None)
                | Q(default_for="", plan=None, customer__isnull=False),
                name="assignment_has_one_target",
            ),
            models.UniqueConstraint(
                fields=["default_for"], condition=~Q(default_for=""), name="one_default_policy"
            ),
            models.UniqueConstraint(
                fields=["customer"], condition=Q(subscription=None), name="one_customer_policy"
            ),
        ]

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q()


class Case(CustomerRow):
    """The chase of one receivable. It holds no stage: what comes next is always recomputed."""

    receivable = models.OneToOneField(Receivable, models.PROTECT, related_name="case")
    version = models.ForeignKey(PolicyVersion, models.PROTECT, db_index=False)
    # For the watchdog, the desk and reports; decisions never read the rest.
    days_lost = models.PositiveSmallIntegerField(default=0)
    held_for = models.CharField(max_length=20, blank=True, help_text="What is holding it now.")
    last_held_on = models.DateField(null=True, blank=True)

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q(receivable__invoices__status=Invoice.Status.OPEN)


class LimitBreach(CustomerRow):
    """A stretch of time in which a subscription with no grace clock is over its limits."""

    subscription = models.ForeignKey(Subscription, models.PROTECT)
    opened_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "dunning_threat"
        constraints = [
            models.UniqueConstraint(
                fields=["subscription"], condition=Q(closed_at=None), name="one_open_threat"
            )
        ]

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q(closed_at=None)


class Hold(CustomerRow):
    """What a person said about an unpaid invoice. It outlives a reissue of that invoice, but not a reopening."""

    class Kind(models.TextChoices):
        CLAIMED = "claimed", _("the customer says it is paid")
        PROMISED = "promised", _("the customer promised to pay")
        EXTENDED = "extended", _("grace was extended")
        WITHDRAWN = "withdrawn", _("the extension was withdrawn")
        KEPT = "kept", _("a letter named a later day")
        # The opposite of a hold: it answers those that wait for a person.
        APPROVED = "approved", _("suspension was approved")

    invoice = models.ForeignKey(Invoice, models.PROTECT, verbose_name=_("invoice"), related_name="holds")
    thread = models.TextField()
    kind = models.CharField(_("kind"), max_length=10, choices=Kind)
    until = models.DateField(help_text="The day dunning goes on.")
    promised_date = models.DateField(null=True, blank=True)
    is_early = models.BooleanField(
        default=False, help_text="The customer's word, given before it was needed. It can be given again."
    )
    note = models.TextField(_("note"), blank=True)
    created_at = models.DateTimeField(_("created"))
    created_by = models.TextField(_("created by"))

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["thread"],
                condition=Q(kind__in=["claimed", "promised"], is_early=False),
                name="one_customers_word",
            )
        ]
        triggers = [append_only()]

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q()
