"""The sandbox's mail backend."""

from collections.abc import Sequence

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend

from notifications import smtp

DEMO_DOMAIN = "demo.example.com"


class KeepDemoLetters(BaseEmailBackend):
    """Letters to the demo's people count as sent, but reach no mail server."""

    _server: BaseEmailBackend | None = None

    def close(self) -> None:
        server, self._server = self._server, None
        if server:
            server.close()

    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        real = [
            message
            for message in email_messages
            if not all(address.endswith(f"@{DEMO_DOMAIN}") for address in message.recipients())
        ]
        if not real:
            return len(email_messages)
        self._server = self._server or smtp.connect(settings.SANDBOX_EMAIL_BACKEND)
        self._server.open()
        return len(email_messages) - len(real) + int(self._server.send_messages(real))
