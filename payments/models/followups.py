from django.db import models
from django.db.models import Q

from core.leases import Leased
from core.models import Row
from payments.models.money import Payment


class Followup(Row, Leased):
    """A reason to ask the gateway about one payment's refunds, or about its disputes."""

    payment = models.ForeignKey(Payment, models.PROTECT, related_name="followups", db_index=False)
    gateway = models.CharField(max_length=40)
    subject = models.CharField(max_length=10)
    prompt = models.UUIDField(help_text="Changes with each prompt, so one that comes during a look is kept.")
    failures = models.PositiveIntegerField(default=0)
    failing_since = models.DateTimeField(null=True, blank=True)
    error = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["gateway", "due_at"], condition=Q(due_at__isnull=False), name="followup_due")
        ]
        constraints = [models.UniqueConstraint(fields=["payment", "subject"], name="one_followup")]
