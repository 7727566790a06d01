from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


class ApiKey(models.Model):
    """Only a hash of the secret is kept; the prefix lets staff tell keys apart."""

    name = models.CharField(_("name"), max_length=100)
    prefix = models.CharField(_("starts with"), max_length=12, editable=False)
    hashed_secret = models.CharField(max_length=64, unique=True, editable=False)
    read_only = models.BooleanField(_("read only"), default=False)
    created_at = models.DateTimeField(_("created at"), default=timezone.now, editable=False)
    revoked_at = models.DateTimeField(_("revoked at"), null=True, blank=True, editable=False)

    class Meta:
        verbose_name = _("API key")
        verbose_name_plural = _("API keys")

    def __str__(self) -> str:
        return self.name


class StoredAnswer(models.Model):
    """The first answer to a request that carried an Idempotency-Key."""

    key = models.CharField(primary_key=True, max_length=255)
    fingerprint = models.CharField(max_length=64, help_text="A hash of the method, the address and the body.")
    status = models.PositiveSmallIntegerField()
    encrypted_body = models.BinaryField(help_text="An answer may hold a portal link or a webhook secret.")
    stored_at = models.DateTimeField(default=timezone.now, db_index=True)
