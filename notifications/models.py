from datetime import date
from typing import ClassVar

import httpx2
from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from core import cipher, phrases
from core.ids import new_id
from core.leases import Leased
from core.nudges import Queue
from core.sealed import SealedLinksField
from customers.models import CustomerRow


class Message(CustomerRow, Leased):
    """A letter in the outbox. It has no text until it is sent, since the facts may change meanwhile.

    It is sent once any recipient has it, and stays due for as long as another is still to get it.
    """

    class Status(models.TextChoices):
        QUEUED = "queued", _("Queued")
        SENT = "sent", _("Sent")
        SKIPPED = "skipped", _("Skipped")
        REJECTED = "rejected", _("Address rejected")

    skips_repeats: ClassVar[bool] = True
    feeds_queue: ClassVar[Queue | None] = Queue.MESSAGES

    kind = models.CharField(_("kind"), max_length=40)
    about = models.UUIDField(help_text="The invoice, subscription or payment that it concerns.")
    key = models.TextField(unique=True)
    thread = models.TextField(blank=True, help_text="Shared by the letters of one chase.")
    step = models.SmallIntegerField(null=True, blank=True, help_text="Its day in the policy.")
    daytime_only = models.BooleanField(default=False)
    status = models.CharField(_("status"), max_length=10, choices=Status, default=Status.QUEUED)
    queued_at = models.DateTimeField(_("queued at"))
    failures = models.PositiveIntegerField(_("failed tries"), default=0)
    note = models.TextField(_("note"), blank=True, help_text=_("Why it was skipped, or the last error."))

    sent_at = models.DateTimeField(_("sent at"), null=True, blank=True)
    recipients = models.TextField(_("recipients"), blank=True)
    subject = models.TextField(_("subject"), blank=True)
    text = SealedLinksField(_("text"), blank=True)
    html = SealedLinksField(blank=True)
    named_days = models.JSONField(default=dict, help_text="The deadlines that the letter stated.")
    sent_with = models.UUIDField(null=True, blank=True, help_text="The letter that it went out as a part of.")

    class Meta:
        verbose_name = _("letter")
        verbose_name_plural = _("letters")
        indexes = [
            # In the order of leasing: thousands of letters can be due at the same moment.
            models.Index(fields=["due_at", "id"], condition=Q(due_at__isnull=False), name="message_due"),
            # Compared as bytes, which is much quicker than by the rules of a language.
            models.Index(
                fields=["thread"],
                opclasses=["text_pattern_ops"],
                include=["step"],
                condition=~Q(thread=""),
                name="message_thread",
            ),
        ]

    def __str__(self) -> str:
        return self.subject or phrases.term("letter", self.kind)

    @classmethod
    def mailed(cls) -> "models.QuerySet[Message]":
        """As a mailbox shows them."""
        return cls.objects.filter(status=cls.Status.SENT, sent_with=None)

    @property
    def went_out(self) -> bool:
        """It counts if every address is dead: the customer cannot be told, and staff have a task."""
        return self.status in (self.Status.SENT, self.Status.REJECTED)

    def named(self, deadline: str) -> date | None:
        return date.fromisoformat(self.named_days[deadline]) if deadline in self.named_days else None


class Delivery(CustomerRow):
    """One letter on its way to one address."""

    class Status(models.TextChoices):
        QUEUED = "queued", _("Queued")
        SENT = "sent", _("Sent")
        SKIPPED = "skipped", _("Skipped")
        REJECTED = "rejected", _("Address rejected")

    message = models.ForeignKey(Message, models.CASCADE, related_name="deliveries")
    address = models.TextField(_("email"))
    status = models.CharField(_("status"), max_length=10, choices=Status, default=Status.QUEUED)
    failures = models.PositiveIntegerField(_("failed tries"), default=0)
    error = models.TextField(_("error"), blank=True)
    refused_since = models.DateTimeField(
        null=True,
        blank=True,
        help_text="When this address began to be refused, for this letter or an earlier one.",
    )
    ended_at = models.DateTimeField(null=True, blank=True, help_text="When it was sent, rejected or skipped.")

    class Meta:
        indexes = [models.Index(fields=["ended_at"], condition=Q(status="sent"), name="delivery_sent")]


class Wording(models.Model):
    """The seller's own words in one kind of letter. Change it through `notifications.wording`."""

    kind = models.CharField(_("kind"), max_length=40)
    language = models.CharField(_("language"), max_length=2)
    subject = models.CharField(_("subject"), max_length=150, blank=True)
    opening = models.TextField(_("opening text"), max_length=1000, blank=True)
    main = models.TextField(_("main text"), max_length=1000, blank=True)
    closing = models.TextField(_("closing text"), max_length=1000, blank=True)
    changed_at = models.DateTimeField(editable=False)
    changed_by = models.TextField(editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "language"], name="one_wording")]

    def __str__(self) -> str:
        return f"wording of {self.kind} ({self.language})"


class Event(CustomerRow):
    """Something the product is told. It gets its place in the feed only after it has committed."""

    insert_order: ClassVar[int] = 2
    feeds_queue: ClassVar[Queue | None] = Queue.MESSAGES

    type = models.CharField(_("type"), max_length=60)
    at = models.DateTimeField(_("time"))
    data = models.JSONField(_("data"))
    position = models.BigIntegerField(_("position"), null=True, blank=True, unique=True)

    class Meta:
        verbose_name = _("event")
        verbose_name_plural = _("events")
        indexes = [models.Index(fields=["id"], condition=Q(position=None), name="event_unplaced")]


EVENT_TYPES = (
    "subscription.created",
    "subscription.status_changed",
    "subscription.access_changed",
    "subscription.plan_changed",
    "subscription.updated",
    "subscription.data_may_be_deleted",
    "invoice.issued",
    "invoice.paid",
    "invoice.voided",
    "invoice.reopened",
    "invoice.credited",
    "act.issued",
    "payment.received",
    "payment.failed",
    "payment.refunded",
    "payment.reversed",
    "refund.failed",
    "refund.returned",
    "dispute.opened",
    "dispute.closed",
    "card.saved",
    "card.removed",
    "notice.sent",
    "usage.threshold_reached",
    "usage.cap_reached",
    "balance.low",
)


def validate_event_type(value: str) -> None:
    if value not in EVENT_TYPES:
        message = _("There is no event type “%(value)s”. The types are: %(types)s.")
        raise ValidationError(message % {"value": value[:60], "types": ", ".join(EVENT_TYPES)})


def validate_endpoint_url(value: str) -> None:
    """Private addresses and one-word host names are welcome: the product usually runs next door."""
    try:
        url = httpx2.URL(value)
        usable = url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 65536
    except (httpx2.InvalidURL, ValueError):
        usable = False
    if not usable or " " in value or url.userinfo:
        raise ValidationError(_("Give an http or https address, with no user name or password in it."))


MOST_REQUESTS_AT_ONCE = 32


class Endpoint(models.Model):
    """An address of the product that is sent events. Change it through `notifications.webhooks.endpoints`."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    url = models.CharField(_("URL"), max_length=500, unique=True, validators=[validate_endpoint_url])
    event_types = ArrayField(
        models.CharField(max_length=60, validators=[validate_event_type]),
        verbose_name=_("event types"),
        default=list,
        blank=True,
        help_text=_("Leave empty to send every event."),
    )
    requests_at_once = models.PositiveSmallIntegerField(
        _("requests at once"),
        default=1,
        validators=[MinValueValidator(1), MaxValueValidator(MOST_REQUESTS_AT_ONCE)],
        help_text=_(
            "With one, events arrive in order, unless some are retried. More clear a backlog sooner, in any order."
        ),
    )
    encrypted_secret = models.TextField(editable=False)
    created_at = models.DateTimeField(_("created at"), default=timezone.now, editable=False)

    class Meta:
        verbose_name = _("webhook endpoint")
        verbose_name_plural = _("webhook endpoints")

    def __str__(self) -> str:
        return self.url

    @property
    def secret(self) -> str:
        return cipher.decrypt(self.encrypted_secret)

    @secret.setter
    def secret(self, value: str) -> None:
        self.encrypted_secret = cipher.encrypt(value)


class Webhook(Leased):
    """One event on its way to one endpoint."""

    class Status(models.TextChoices):
        QUEUED = "queued", _("Queued")
        DELIVERED = "delivered", _("Delivered")
        FAILED = "failed", _("Given up")

    endpoint = models.ForeignKey(
        Endpoint, models.CASCADE, verbose_name=_("webhook endpoint"), related_name="webhooks", db_index=False
    )
    event = models.ForeignKey(Event, models.CASCADE, verbose_name=_("event"), related_name="webhooks")
    status = models.CharField(_("status"), max_length=10, choices=Status, db_default=Status.QUEUED)
    tries = models.PositiveIntegerField(_("requests made"), db_default=0)
    failures = models.PositiveIntegerField(
        _("failed tries"), db_default=0, help_text="With the tries it sat out while the endpoint was silent."
    )
    tried_at = models.DateTimeField(_("last tried"), null=True, blank=True)
    gives_up_at = models.DateTimeField(_("retried until"), null=True, blank=True)
    error = models.TextField(_("error"), blank=True, db_default="")

    class Meta:
        verbose_name = _("webhook")
        verbose_name_plural = _("webhooks")
        constraints = [models.UniqueConstraint(fields=["endpoint", "event"], name="one_webhook_per_event")]
        indexes = [
            models.Index(
                fields=["endpoint", "due_at", "tries", "id"],
                condition=Q(due_at__isnull=False),
                name="webhook_due",
            ),
            models.Index(fields=["endpoint"], condition=Q(leased_until__isnull=False), name="webhook_leased"),
            models.Index(fields=["endpoint"], condition=Q(status="failed"), name="webhook_failed"),
        ]

    def __str__(self) -> str:
        return f"{self.event.type} → {self.endpoint}"
