import secrets
from typing import Self

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django_otp.plugins.otp_totp.models import TOTPDevice

from core import cipher


class Digest(models.Model):
    """How a manager's latest morning digest went."""

    manager = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True)
    day = models.DateField()
    failed_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)


class Authenticator(TOTPDevice):  # type: ignore[misc]  # django-otp ships no types
    """An authenticator app. The library would store its key in clear, so the inherited `key` stays empty."""

    encrypted_key: "models.TextField[str, str]" = models.TextField(editable=False)

    @classmethod
    def of(cls, user: User) -> Self:
        """A user who has none gets one that is yet to be confirmed."""
        new = {"confirmed": False, "key": "", "encrypted_key": cipher.encrypt(secrets.token_hex(20))}
        device: Self = cls.objects.get_or_create(user=user, defaults=new)[0]
        return device

    @property
    def bin_key(self) -> bytes:
        return bytes.fromhex(cipher.decrypt(self.encrypted_key))


class SetupMark(models.Model):
    """What the books cannot tell about a step of setting up: that it was declined, or that its test passed."""

    step = models.CharField(primary_key=True, max_length=20)
    is_declined = models.BooleanField(default=False)
    # What the test was of, such as an endpoint's address. It counts only while that stays the same.
    about = models.TextField(blank=True)
    at = models.DateTimeField()
