from uuid import UUID

from django.db import models
from django.db.models import F, Q

from core.models import append_only
from customers.models import VAT_CHOICES, CustomerRow
from invoices.models.invoices import CreditNote, Invoice
from subscriptions.cycle import Span
from subscriptions.models import Period, Plan, Subscription, UsagePeriod


class Accrual(CustomerRow):
    """An amount for some days. What was billed for any days, net, is the sum of their accruals.

    None is ever changed: a correction is a row of the opposite sign that points at what it corrects. Those of an
    invoice add up to what it asks for, less its credit notes. An upgrade that is only offered has none yet.
    """

    class Reason(models.TextChoices):
        # The latest charge for a day also says on which terms that day is billed.
        CHARGE = "charge"
        REISSUED = "reissued"  # the same money on another invoice
        UNUSED = "unused"  # days handed in towards an upgrade
        RERATED = "rerated"  # in pairs: some of those days now come off another rate of VAT
        # Carried by a credit note.
        REFUND = "refund"
        UNSERVED = "unserved"  # days after an early end
        WAITED = "waited"  # days before an upgrade was paid for
        WRITE_OFF = "write_off"
        CORRECTION = "correction"
        GIVEN = "given"  # credit from staff was spent on it
        # These cancel the whole of another row.
        VOID = "void"
        MOVED = "moved"  # paid late, it buys other days

    subscription = models.ForeignKey(
        Subscription, models.PROTECT, null=True, related_name="+", db_index=False
    )
    period = models.ForeignKey(Period, models.PROTECT, null=True, related_name="accruals", db_index=False)
    invoice = models.ForeignKey(
        Invoice, models.PROTECT, null=True, related_name="accruals", help_text="Empty if paid for elsewhere."
    )
    credit_note = models.ForeignKey(CreditNote, models.PROTECT, null=True, related_name="+", db_index=False)
    reverses = models.ForeignKey("self", models.PROTECT, null=True, related_name="+", db_index=False)
    reason = models.CharField(max_length=10, choices=Reason)
    booked_on = models.DateField()
    start = models.DateField()
    end = models.DateField()
    amount = models.BigIntegerField(help_text="VAT included.")
    vat_rate = models.CharField(max_length=4, choices=VAT_CHOICES)
    vat = models.BigIntegerField()
    plan = models.ForeignKey(Plan, models.PROTECT, null=True, related_name="+", db_index=False)
    is_add_on = models.BooleanField(default=False)
    usage_period = models.ForeignKey(UsagePeriod, models.PROTECT, null=True, related_name="+", db_index=False)
    quantity = models.PositiveIntegerField(default=1)
    price = models.BigIntegerField(default=0)
    discount_percent = models.PositiveSmallIntegerField(default=0)
    discount_amount = models.BigIntegerField(default=0, help_text="Off a whole period.")
    promo_code = models.CharField(max_length=40, blank=True)
    discounted = models.BigIntegerField(default=0, help_text="What the discount took off `amount`.")

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(start__lt=F("end")), name="accrual_has_days")]
        indexes = [
            models.Index(fields=["promo_code"], condition=~Q(promo_code=""), name="accrual_promo_code")
        ]
        triggers = [append_only()]

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @property
    def add_on_id(self) -> UUID | None:
        return self.plan_id if self.is_add_on else None
