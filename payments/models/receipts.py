from collections.abc import Sequence
from datetime import date, datetime, timedelta

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core.leases import Leased
from core.sealed import SealedField
from customers.models import CustomerRow
from payments.gateways.base import Mode, ReceiptLine
from payments.models.money import Payment
from payments.models.refunds import Refund

# A till that works takes seconds. One that is offline queues its receipts for a while.
PATIENCE = timedelta(hours=2)
UNFINISHED = ("queued", "in_doubt", "pending")
FIRST_KINDS = ("sale", "advance")


def in_trouble(now: datetime) -> Q:
    """`Receipt.needs_staff`, for a query."""
    return Q(state="failed") | Q(state__in=UNFINISHED, asked_at__lte=now - PATIENCE)


class Receipt(CustomerRow, Leased):
    """A fiscal receipt. A payment's first is a sale or an advance; offsets and refunds follow it."""

    class Kind(models.TextChoices):
        SALE = "sale", _("Sale")
        ADVANCE = "advance", _("Advance")
        OFFSET = "offset", _("Offset of an advance")
        REFUND = "refund", _("Refund")

    class State(models.TextChoices):
        QUEUED = "queued", _("Queued")
        IN_DOUBT = "in_doubt", _("In doubt")
        PENDING = "pending", _("Waiting for the till")
        ISSUED = "issued", _("Registered")
        FAILED = "failed", _("Not registered")
        CANCELLED = "cancelled", _("No longer needed")

    payment = models.ForeignKey(Payment, models.PROTECT, verbose_name=_("payment"), related_name="receipts")
    refund = models.OneToOneField(Refund, models.PROTECT, null=True, related_name="+")
    kind = models.CharField(_("kind"), max_length=10, choices=Kind)
    state = models.CharField(_("status"), max_length=10, choices=State)
    amount = models.BigIntegerField(_("amount"))
    email = models.EmailField(_("email"))
    lines = models.JSONField()
    gateway = models.CharField(_("gateway"), max_length=40)
    order_key = models.UUIDField(_("order at the gateway"), db_index=True)
    is_attached = models.BooleanField(help_text="It went with the charge or the refund, and is only watched.")
    round = models.PositiveIntegerField(default=0, help_text="Each has an idempotency key of its own.")

    created_at = models.DateTimeField(_("created"))
    asked_at = models.DateTimeField(help_text="Since when it is expected.")
    first_sent_at = models.DateTimeField(_("sent at"), null=True, blank=True)
    last_sent_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(_("finished at"), null=True, blank=True)
    polls = models.PositiveIntegerField(default=0)
    external_id = models.CharField(_("id at the gateway"), max_length=100, blank=True)
    url = SealedField(blank=True, help_text="Whoever has it can read the receipt.")
    fiscal_data = models.CharField(_("fiscal numbers"), max_length=100, blank=True)
    detail = models.TextField(_("details"), blank=True)

    # Of a payment's first receipt.
    standing = models.JSONField(
        default=list, help_text="Its lines, as later offsets and refunds have left them."
    )
    open_advance = models.BigIntegerField(
        default=0, help_text="The part of `standing` that awaits an offset."
    )
    offset_at = models.DateTimeField(
        null=True, blank=True, help_text="When a period that it prepaid next ends."
    )

    class Meta:
        verbose_name = _("fiscal receipt")
        verbose_name_plural = _("fiscal receipts")
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="receipt_due"),
            models.Index(
                fields=["offset_at"], condition=Q(offset_at__isnull=False), name="receipt_offset_due"
            ),
            models.Index(fields=["customer"], condition=Q(open_advance__gt=0), name="receipt_open_advance"),
            models.Index(
                fields=["gateway"], condition=Q(state__in=[*UNFINISHED, "failed"]), name="receipt_unsettled"
            ),
        ]
        constraints = [
            models.CheckConstraint(condition=Q(amount__gt=0, open_advance__gte=0), name="receipt_positive"),
            models.UniqueConstraint(
                fields=["payment"], condition=Q(kind__in=FIRST_KINDS), name="one_first_receipt"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {self.id}"

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q(open_advance__gt=0)

    @property
    def is_unfinished(self) -> bool:
        return self.state in UNFINISHED

    @property
    def takes_turns(self) -> bool:
        """The till is not known to have it, so it waits for its payment's earlier receipts."""
        is_doubted = self.state == self.State.IN_DOUBT and not self.external_id
        return self.state == self.State.QUEUED or is_doubted

    @property
    def standing_lines(self) -> list[ReceiptLine]:
        return [ReceiptLine(**line) for line in self.standing]

    def needs_staff(self, now: datetime) -> bool:
        return self.state == self.State.FAILED or (self.is_unfinished and now - self.asked_at >= PATIENCE)

    def stand_at(self, lines: Sequence[ReceiptLine]) -> None:
        self.standing = [vars(line) for line in lines]
        self.open_advance = sum(line.amount for line in lines if line.mode != Mode.FULL_PAYMENT)
        if not self.open_advance:
            self.offset_at = None
