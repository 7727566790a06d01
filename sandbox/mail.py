"""The sandbox's mail backend."""

from collections.abc import Sequence

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend

from notifications import smtp

DEMO_DOMAIN = "demo.example.com"


class KeepDemoLetters(BaseEmailBackend):
    """Letters to the demo's people count as sent, but reach no mail server."""

    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        real = [
            message
            for message in email_messages
            if not all(address.endswith(f"@{DEMO_DOMAIN}") for address in message.recipients())
        ]
        server = smtp.connect(settings.SANDBOX_EMAIL_BACKEND)
        return len(email_messages) - len(real) + int(server.send_messages(real))
