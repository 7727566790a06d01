from datetime import date
from typing import ClassVar

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core.leases import Leased
from core.nudges import Queue
from customers.models import CustomerRow
from payments.models.cards import Card
from payments.models.money import Payment


class Dispute(CustomerRow, Leased):
    """A cardholder's claim against a payment. `due_at` is when staff are next reminded of it."""

    class State(models.TextChoices):
        OPEN = "open", _("Being disputed")
        WON = "won", _("Won")
        LOST = "lost", _("Lost")
        CLOSED = "closed", _("Ended without a chargeback")

    feeds_queue: ClassVar[Queue | None] = Queue.MESSAGES

    payment = models.ForeignKey(Payment, models.PROTECT, verbose_name=_("payment"), related_name="disputes")
    state = models.CharField(_("status"), max_length=10, choices=State)
    amount = models.BigIntegerField(_("amount"))
    reason = models.TextField(_("reason"), blank=True)
    reference = models.CharField(_("case number"), max_length=200, blank=True)
    opened_at = models.DateTimeField(_("opened"))
    entered_by = models.TextField(_("booked by"))
    card = models.ForeignKey(
        Card, models.PROTECT, verbose_name=_("card stopped"), null=True, blank=True, db_index=False
    )

    respond_by = models.DateField(_("last day to respond"))
    deadline_is_guess = models.BooleanField(default=False)
    responded_at = models.DateTimeField(_("evidence sent at"), null=True, blank=True)
    reminder_error = models.TextField(_("reminder not sent"), blank=True)

    external_id = models.CharField(_("id at the gateway"), max_length=200, blank=True)
    reported_state = models.CharField(max_length=10, blank=True, help_text="The gateway's last word.")
    funds_withdrawn = models.BooleanField(_("the gateway has withheld the money"), default=False)
    fee = models.BigIntegerField(_("gateway fee"), default=0)

    closed_at = models.DateTimeField(_("closed"), null=True, blank=True)
    closed_by = models.TextField(_("closed by"), blank=True)
    taken = models.BigIntegerField(_("taken off the books"), default=0)
    repayment = models.ForeignKey(
        Payment,
        models.PROTECT,
        null=True,
        blank=True,
        db_index=False,
        related_name="+",
        help_text="The money, booked anew, if it was lost and then won after all.",
    )

    class Meta:
        verbose_name = _("dispute")
        verbose_name_plural = _("disputes")
        indexes = [models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="dispute_due")]
        constraints = [
            models.CheckConstraint(condition=Q(amount__gt=0), name="dispute_positive"),
            models.UniqueConstraint(
                fields=["payment", "external_id"],
                condition=~Q(external_id="") | Q(state="open"),
                name="dispute_booked_once",
            ),
        ]

    def __str__(self) -> str:
        return self.reference or self.external_id or str(self.id)

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q(state=cls.State.OPEN)

    @property
    def is_open(self) -> bool:
        return self.state == self.State.OPEN

    @property
    def awaits_response(self) -> bool:
        return self.is_open and self.responded_at is None


class DisputeScan(models.Model):
    """How asking a gateway for its disputes last went."""

    gateway = models.CharField(primary_key=True, max_length=40)
    tried_at = models.DateTimeField(null=True)
    scanned_at = models.DateTimeField(null=True)
    failing_since = models.DateTimeField(null=True)
    error = models.TextField(blank=True)


class ActivityNote(CustomerRow):
    """The product's word that the customer used it, kept as evidence for disputes."""

    at = models.DateTimeField(_("time"))
    text = models.CharField(_("text"), max_length=500)
    ip_address = models.CharField(_("IP address"), max_length=45, blank=True)

    class Meta:
        db_table = "payments_usagenote"
        verbose_name = _("usage note")
        verbose_name_plural = _("usage notes")
