from datetime import date
from typing import ClassVar

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core import phrases
from core.leases import Leased
from core.nudges import Queue
from customers.models import CustomerRow


class Message(CustomerRow, Leased):
    """A letter in the outbox. It has no text until it is sent, since the facts may change meanwhile."""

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
    text = models.TextField(_("text"), blank=True)
    html = models.TextField(blank=True)
    named_days = models.JSONField(default=dict, help_text="The deadlines that the letter stated.")

    class Meta:
        verbose_name = _("letter")
        verbose_name_plural = _("letters")
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="message_due"),
            models.Index(fields=["thread"], condition=~Q(thread=""), name="message_thread"),
        ]

    def __str__(self) -> str:
        return self.subject or phrases.term("letter", self.kind)

    @property
    def went_out(self) -> bool:
        """An address rejected for good counts: the customer cannot be told, and staff have a task."""
        return self.status in (self.Status.SENT, self.Status.REJECTED)

    def named(self, deadline: str) -> date | None:
        return date.fromisoformat(self.named_days[deadline]) if deadline in self.named_days else None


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
