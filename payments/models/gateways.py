"""What we know about each gateway, and the work on it that is neither a charge nor a refund."""

from typing import ClassVar

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core.leases import Leased
from core.models import Row
from core.nudges import Queue
from core.sealed import SealedField
from customers.models import Customer, CustomerRow
from payments.models.attempts import Attempt
from payments.models.money import Payment


class GatewayState(models.Model):
    """Shared by all workers. A gateway has no row until something is known about it."""

    name = models.CharField(primary_key=True, max_length=40)

    failures = models.PositiveIntegerField(default=0, help_text="Charges in a row that met an outage.")
    down_since = models.DateTimeField(null=True, help_text="While it is set, no charge is sent.")
    outage = models.TextField(blank=True, help_text="The last error.")
    probes = models.PositiveIntegerField(default=0, help_text="Since its last verdict on a charge.")
    probe_at = models.DateTimeField(null=True)
    back_at = models.DateTimeField(null=True)

    invalid_cards = models.JSONField(
        default=dict,
        help_text="Those called invalid since the last payment, up to five: each card's attempt.",
    )
    cards_doubted_since = models.DateTimeField(
        null=True, help_text="While it is set, no card is taken for invalid."
    )
    said_mended = models.BooleanField(default=False, help_text="And no card has been called invalid since.")

    checked_at = models.DateTimeField(null=True)
    check_error = models.TextField(blank=True)

    compared_until = models.DateField(null=True, help_text="The first day not yet reconciled.")
    compared_at = models.DateTimeField(null=True)
    comparison_error = models.TextField(blank=True)

    unasked_since = models.DateField(
        null=True,
        help_text="After a silence, until it has said what it took from this day, no charge is sent.",
    )
    asked_up_to = models.UUIDField(
        null=True, help_text="The last customer whose next keys it was asked about."
    )
    ask_again_at = models.DateTimeField(
        null=True, help_text="When the pages that a restore lost have closed."
    )

    @property
    def refuses_cards(self) -> bool:
        return self.cards_doubted_since is not None and not self.said_mended


class CardDeletion(CustomerRow, Leased):
    """A token that we no longer use, kept only until its gateway has deleted the card."""

    feeds_queue: ClassVar[Queue | None] = Queue.GATEWAYS

    gateway = models.CharField(max_length=40)
    encrypted_token = models.TextField()
    gateway_customer = models.CharField(max_length=200, blank=True)
    last4 = models.CharField(max_length=4, blank=True)
    failures = models.PositiveIntegerField(default=0)


class Difference(Row):
    """Something on which a gateway's books and ours disagree."""

    class Kind(models.TextChoices):
        UNBOOKED = "unbooked", _("The gateway took it; it is not booked here")
        MISSING = "missing", _("It is booked here; the gateway does not show it")
        AMOUNT = "amount", _("The gateway shows another amount")
        RECEIPT = "receipt", _("The fiscal receipt was not registered")

    class State(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        BOOKED = "booked", _("Booked")
        REVERSED = "reversed", _("Reversed")
        DISMISSED = "dismissed", _("Dismissed")
        GONE = "gone", _("The books now agree")

    # The note of one that waits, if it was paid that way. Whoever settles it writes their own.
    BY_SBP: ClassVar[str] = "SBP"

    gateway = models.CharField(_("gateway"), max_length=40)
    kind = models.CharField(_("difference"), max_length=10, choices=Kind)
    state = models.CharField(_("status"), max_length=10, choices=State, default=State.WAITING)
    external_id = SealedField(help_text="The payment's id at the gateway.")
    order_key = models.CharField(_("order at the gateway"), max_length=200, blank=True)
    amount = models.BigIntegerField(_("amount"), null=True, help_text="Empty if a refund has hidden it.")
    currency = models.CharField(max_length=3)
    fee = models.BigIntegerField(default=0)
    paid_on = models.DateField(_("payment date"))
    customer = models.ForeignKey(Customer, models.PROTECT, null=True, blank=True, related_name="+")
    attempt = models.ForeignKey(Attempt, models.PROTECT, null=True, blank=True, related_name="+")
    payment = models.ForeignKey(Payment, models.PROTECT, null=True, blank=True, related_name="+")
    found_at = models.DateTimeField(_("found at"))
    settled_at = models.DateTimeField(_("closed"), null=True, blank=True)
    settled_by = models.TextField(_("closed by"), blank=True)
    note = models.TextField(_("note"), blank=True)

    class Meta:
        verbose_name = _("difference with a gateway")
        verbose_name_plural = _("differences with gateways")
        constraints = [
            models.UniqueConstraint(fields=["gateway", "external_id", "kind"], name="difference_found_once")
        ]
        indexes = [models.Index(fields=["gateway"], condition=Q(state="waiting"), name="difference_waiting")]

    def __str__(self) -> str:
        return str(self.get_kind_display())

    @property
    def is_waiting(self) -> bool:
        return self.state == self.State.WAITING
