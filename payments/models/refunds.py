from datetime import date

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core.leases import Leased
from core.models import deferred_check
from customers.models import CustomerRow
from invoices.models import Invoice
from payments.models.money import Outflow, Payment

UNRESOLVED = ("queued", "in_doubt", "pending")


class Refund(CustomerRow, Leased):
    """One attempt to give money back. Its id is the idempotency key; its `Outflow` is what the books count."""

    class Method(models.TextChoices):
        GATEWAY = "gateway", _("To the card")
        CABINET = "cabinet", _("In the gateway's cabinet")
        TRANSFER = "transfer", _("By bank transfer")

    class State(models.TextChoices):
        QUEUED = "queued", _("Queued")
        IN_DOUBT = "in_doubt", _("In doubt")
        PENDING = "pending", _("Accepted by the gateway")
        SUCCEEDED = "succeeded", _("Refunded")
        FAILED = "failed", _("Not refunded")
        BOUNCED = "bounced", _("Came back to us")

    payment = models.ForeignKey(Payment, models.PROTECT, verbose_name=_("payment"), related_name="refunds")
    method = models.CharField(_("how"), max_length=10, choices=Method)
    state = models.CharField(_("status"), max_length=10, choices=State)
    amount = models.BigIntegerField(_("amount"))
    reason = models.TextField(_("reason"))
    ends_access = models.BooleanField(_("ends the subscription"), default=False)
    has_ended_access = models.BooleanField(default=False)
    invoice = models.ForeignKey(
        Invoice, models.PROTECT, null=True, related_name="+", db_index=False, help_text="If one was named."
    )
    reference = models.CharField(_("reference"), max_length=300, blank=True)
    requested_by = models.TextField(_("who"))
    request_key = models.CharField(max_length=255, blank=True, help_text="The API caller's Idempotency-Key.")

    gateway = models.CharField(_("gateway"), max_length=40, blank=True)
    external_id = models.CharField(_("id at the gateway"), max_length=200, blank=True)
    receipt = models.JSONField(default=dict, help_text="The fiscal receipt's email and lines, as first sent.")
    created_at = models.DateTimeField(_("created"))
    first_sent_at = models.DateTimeField(_("sent at"), null=True, blank=True)
    last_sent_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(_("finished at"), null=True, blank=True)
    polls = models.PositiveIntegerField(default=0)
    code = models.CharField(_("gateway's code"), max_length=100, blank=True)
    detail = models.TextField(_("details"), blank=True)

    outflow = models.OneToOneField(Outflow, models.PROTECT, null=True, blank=True, related_name="refund")
    credit_note_ids = ArrayField(models.UUIDField(), default=list, blank=True)

    class Meta:
        verbose_name = _("refund")
        verbose_name_plural = _("refunds")
        indexes = [
            models.Index(fields=["gateway", "due_at"], condition=Q(due_at__isnull=False), name="refund_due")
        ]
        constraints = [
            models.CheckConstraint(condition=Q(amount__gt=0), name="refund_positive"),
            models.CheckConstraint(
                condition=Q(outflow=None) | Q(state__in=["succeeded", "bounced"]),
                name="refund_booked_only_when_made",
            ),
            models.UniqueConstraint(
                fields=["payment"], condition=Q(state__in=UNRESOLVED), name="one_unresolved_refund"
            ),
            models.UniqueConstraint(
                fields=["gateway", "external_id"], condition=~Q(external_id=""), name="refund_booked_once"
            ),
        ]
        triggers = [
            deferred_check(
                "within_payment",
                "NEW.state <> 'queued' OR "
                "(SELECT NEW.amount <= amount - returned FROM payments_payment WHERE id = NEW.payment_id)",
                "The refund is larger than what is left of the payment",
            )
        ]

    def __str__(self) -> str:
        return str(self.id)

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q(due_at__isnull=False)

    @property
    def is_unresolved(self) -> bool:
        return self.state in UNRESOLVED
