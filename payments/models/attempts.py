from datetime import date
from typing import ClassVar

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core.leases import Leased
from core.models import Row
from core.nudges import Queue
from core.sealed import SealedField
from customers.models import CustomerRow
from invoices.models import Invoice, Receivable
from payments.gateways.base import BINDING, Method, Order, ReceiptLine
from payments.models.cards import DECLINE_CHOICES, Card, Consent
from subscriptions.models import Plan, Subscription


class Attempt(CustomerRow, Leased):
    """One request to a gateway."""

    class Kind(models.TextChoices):
        SCHEDULED = "scheduled", _("Scheduled charge")
        IMMEDIATE = "immediate", _("Charge on the customer's action")
        PAGE = "page", _("Hosted page")

    class State(models.TextChoices):
        QUEUED = "queued", _("Queued")
        IN_DOUBT = "in_doubt", _("In doubt")
        OPEN = "open", _("Waiting for the payer")
        SUCCEEDED = "succeeded", _("Succeeded")
        DECLINED = "declined", _("Declined")
        NOT_SENT = "not_sent", _("Gateway did not take it")
        EXPIRED = "expired", _("Left unpaid")
        DROPPED = "dropped", _("No longer needed")

    feeds_queue: ClassVar[Queue | None] = Queue.GATEWAYS

    kind = models.CharField(_("kind"), max_length=10, choices=Kind)
    state = models.CharField(_("status"), max_length=10, choices=State)
    gateway = models.CharField(_("gateway"), max_length=40)
    invoice = models.ForeignKey(
        Invoice, models.PROTECT, verbose_name=_("invoice"), null=True, blank=True, related_name="attempts"
    )
    receivable = models.ForeignKey(Receivable, models.PROTECT, null=True, related_name="+", db_index=False)
    subscription = models.ForeignKey(Subscription, models.PROTECT, null=True, blank=True, db_index=False)
    card = models.ForeignKey(
        Card, models.PROTECT, verbose_name=_("card"), null=True, blank=True, db_index=False
    )
    amount = models.BigIntegerField(_("amount"))
    request = models.JSONField(help_text="The order exactly as first sent, less `return_url`.")
    return_url = SealedField(blank=True, help_text="It may hold a checkout link.")
    scheduled_on = models.DateField(
        null=True, blank=True, help_text="The day whose one scheduled charge it is."
    )

    purpose = models.CharField(max_length=12, blank=True, help_text="Of a hosted page.")
    also_pays = models.JSONField(
        default=dict,
        help_text="Of a page for several invoices: the part of `amount` for each further one, by id.",
    )
    url = SealedField(blank=True, help_text="It may hold the payment's id.")
    expires_at = models.DateTimeField(null=True, blank=True)
    maybe_paid = models.BooleanField(
        default=False, help_text="The last question about the page got no verdict."
    )
    consent = models.ForeignKey(
        Consent,
        models.PROTECT,
        null=True,
        blank=True,
        db_index=False,
        help_text="Without it no card is kept.",
    )
    trial_plan = models.ForeignKey(
        Plan,
        models.PROTECT,
        null=True,
        blank=True,
        db_index=False,
        help_text="Starts once the card is verified.",
    )
    trial_quantity = models.PositiveIntegerField(default=1)
    trial_extras = models.JSONField(default=dict, help_text="Its `add_ons` by code, and its `promo_code`.")

    created_at = models.DateTimeField(_("created"))
    first_sent_at = models.DateTimeField(_("sent at"), null=True, blank=True)
    last_sent_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(_("finished at"), null=True, blank=True)
    polls = models.PositiveIntegerField(default=0)
    # At YooKassa the id of the payment that saved a card is the card's token.
    reference = SealedField(_("id at the gateway"), blank=True)
    decline = models.CharField(_("decline reason"), max_length=40, choices=DECLINE_CHOICES, blank=True)
    code = models.CharField(_("gateway's code"), max_length=100, blank=True)
    detail = models.TextField(_("details"), blank=True)

    class Meta:
        verbose_name = _("payment attempt")
        verbose_name_plural = _("payment attempts")
        indexes = [
            # In the order of leasing: thousands of charges can be due at the same moment.
            models.Index(
                fields=["gateway", "due_at", "id"], condition=Q(due_at__isnull=False), name="attempt_due"
            ),
            models.Index(fields=["reference"], condition=~Q(reference=""), name="attempt_reference"),
            models.Index(fields=["created_at"], name="attempt_created"),
            models.Index(fields=["invoice"], condition=Q(state="not_sent"), name="attempt_not_sent"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["receivable"],
                condition=Q(state__in=["queued", "in_doubt"]),
                name="one_unresolved_charge",
            ),
            models.UniqueConstraint(
                fields=["subscription", "scheduled_on"],
                condition=Q(scheduled_on__isnull=False),
                name="one_scheduled_charge_a_day",
            ),
        ]

    def __str__(self) -> str:
        return str(self.id)

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q(invoice__status=Invoice.Status.OPEN) | Q(due_at__isnull=False) | Q(scheduled_on__gte=today)

    @property
    def key(self) -> str:
        """The idempotency key, and the order's name at the gateway. See `payments.attempts.order_keys`."""
        return str(self.request["key"])

    @property
    def is_page(self) -> bool:
        return self.kind == self.Kind.PAGE

    @property
    def by_sbp(self) -> bool:
        return bool(self.request.get("method") == Method.SBP)

    @property
    def has_receipt(self) -> bool:
        """Whether its order carries a fiscal receipt that is to be watched."""
        return any(line.get("mode") for line in self.request["lines"])

    @property
    def is_binding(self) -> bool:
        """Its money is booked, and the payer's bank has yet to bind the account."""
        return self.state == self.State.SUCCEEDED and self.code == BINDING

    @property
    def is_unresolved_charge(self) -> bool:
        return self.state in (self.State.QUEUED, self.State.IN_DOUBT)

    @property
    def order(self) -> Order:
        lines = tuple(ReceiptLine(**line) for line in self.request["lines"])
        return Order(**{**self.request, "lines": lines, "return_url": self.return_url})


class OrderKey(CustomerRow):
    """A key of a customer's series at a gateway. Its id is the key."""

    gateway = models.CharField(max_length=40)
    attempt = models.ForeignKey(Attempt, models.PROTECT, null=True, related_name="+", db_index=False)
    lost_at = models.DateTimeField(
        null=True, help_text="When the gateway showed an order that no attempt has."
    )

    class Meta:
        indexes = [
            models.Index(fields=["lost_at"], condition=Q(lost_at__isnull=False), name="order_key_lost")
        ]

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q()

    @property
    def is_free(self) -> bool:
        return self.attempt_id is None and self.lost_at is None


class ReceivedCallback(Row):
    class State(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        ASKING = "asking", _("Asking the gateway")
        KEPT = "kept", _("Kept for its receipt")
        APPLIED = "applied", _("Applied")
        UNKNOWN = "unknown", _("Not about our order")
        WRONG_AMOUNT = "wrong_amount", _("Another amount: not booked")
        WRONG_MODE = "wrong_mode", _("Wrong mode, test or live: not booked")
        FORGED = "forged", _("Not authentic")
        TOO_LARGE = "too_large", _("Too large")

    gateway = models.CharField(_("gateway"), max_length=40)
    received_at = models.DateTimeField(_("received at"))
    state = models.CharField(_("status"), max_length=12, choices=State)
    sender = models.CharField(_("IP address"), max_length=45, blank=True)
    topic = models.CharField(_("type"), max_length=40, blank=True)
    body = SealedField(_("body"), blank=True, help_text="With card tokens blanked.")
    hint = models.JSONField(default=dict, encoder=DjangoJSONEncoder, help_text="Less the two ids below.")
    hint_reference = SealedField(blank=True)
    hint_payment_id = SealedField(blank=True)
    more_refused = models.PositiveIntegerField(_("further refused callbacks, not logged"), default=0)
    note = models.TextField(_("note"), blank=True)
    attempt = models.ForeignKey(
        Attempt, models.PROTECT, verbose_name=_("payment attempt"), null=True, blank=True
    )

    class Meta:
        verbose_name = _("gateway callback")
        verbose_name_plural = _("gateway callbacks")
        indexes = [
            models.Index(fields=["id"], condition=Q(state="waiting"), name="callback_waiting"),
            models.Index(fields=["gateway"], condition=Q(state="kept"), name="callback_kept"),
            models.Index(
                fields=["gateway", "received_at"],
                condition=Q(state__in=["forged", "too_large"]),
                name="callback_refused",
            ),
        ]

    @property
    def is_authentic(self) -> bool:
        return self.state not in (self.State.FORGED, self.State.TOO_LARGE)
