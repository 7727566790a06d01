"""Handing an email to the mail server, and reading from its replies who got it and whose fault it is if not."""

import logging
import re
import smtplib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Self

from django.conf import settings
from django.core.mail import EmailMessage, EmailMultiAlternatives, get_connection
from django.core.mail.backends import smtp
from django.core.mail.backends.base import BaseEmailBackend

from core import logs
from core.ids import new_id
from notifications import mime
from notifications.mime import on_the_wire

logger = logging.getLogger(__name__)

# The enhanced status codes (RFC 3463, 7505) which say that a mailbox or its domain does not exist or is closed.
_NO_SUCH_MAILBOX = {"5.1.1", "5.1.2", "5.1.3", "5.1.6", "5.1.10", "5.2.1"}
# A bad sender's address, a bad sender's domain, and a sending limit.
_BAD_SENDER = {"5.1.7", "5.1.8", "5.4.5"}
# It opens the reply, except in qmail's "(#5.1.1)".
_STATUS_CODE = re.compile(r"(?:^|#)([45]\.\d+\.\d+)\b")
_ABOUT_US = re.compile(r"\b(sender|relay(ing)?|authenticat\w+|sending (limit|quota|rate))\b", re.IGNORECASE)
_ABOUT_CONTENT = re.compile(r"\b(spam|virus|content|too (big|large))\b", re.IGNORECASE)
_SENDER_REJECTED = re.compile(r"\bsender (address|verify|rejected|unknown)", re.IGNORECASE)
_ADDRESS_OR_LINK = re.compile(r"\S*[@/]\S*")
_CLOSING, _LOG_IN_FIRST = 421, 530

Replies = Mapping[str, tuple[int, bytes]]


class Blame(Enum):
    RECIPIENT = auto()  # the reply says that there is no such mailbox
    UNCLEAR = auto()  # ours, unless it goes on for days for this address while other letters go out
    OURS = auto()  # the server, the connection or the sender: it says nothing about the address


@dataclass(frozen=True)
class Failure:
    error: str
    blame: Blame
    # The server read the letter and refused it for good, as a spam filter does.
    over_content: bool = False
    # The server stopped answering in the middle of this letter.
    hung: bool = False


class Email(EmailMultiAlternatives):
    """Its headers name everyone that it is for, while `envelope` can leave out those who already have it."""

    envelope: Sequence[str] = ()

    def __init__(self, *, message_id: object = None, **parts: Any) -> None:
        # Only ASCII may stand in a Message-ID, so an international domain goes in as punycode.
        domain = on_the_wire(settings.DEFAULT_FROM_EMAIL).rpartition("@")[2].removesuffix(">")
        headers = {"Message-ID": f"<{message_id or new_id()}@{domain}>", "Auto-Submitted": "auto-generated"}
        super().__init__(headers=headers, **parts)

    def recipients(self) -> list[str]:
        return list(self.envelope) or super().recipients()


class _PartlyTakenError(Exception):
    def __init__(self, refused: Replies) -> None:
        self.refused = refused


class _Strict(smtplib.SMTP):
    """When some recipients are taken, smtplib only returns the refused ones, and Django throws that away."""

    def sendmail(self, *args: Any, **kwargs: Any) -> dict[str, tuple[int, bytes]]:
        if refused := super().sendmail(*args, **kwargs):
            raise _PartlyTakenError(refused)
        return {}


class _StrictOverSsl(_Strict, smtplib.SMTP_SSL):
    pass


class _Backend(smtp.EmailBackend):
    @property
    def connection_class(self) -> type[smtplib.SMTP]:
        return _StrictOverSsl if self.use_ssl else _Strict

    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        """The caller opens and closes the connection."""
        assert self.connection
        for email in email_messages:
            recipients = [on_the_wire(address) for address in email.recipients()]
            self.connection.sendmail(on_the_wire(email.from_email), recipients, mime.as_bytes(email))
        return len(email_messages)


def connect(backend: str) -> BaseEmailBackend:
    connection: BaseEmailBackend = get_connection(backend)
    return _Backend() if type(connection) is smtp.EmailBackend else connection


def send(email: Email, addresses: Sequence[str]) -> dict[str, Failure]:
    with Connection() as server:
        return server.send(email, addresses)


class Connection:
    """Opened for the first letter and kept for the next."""

    def __init__(self) -> None:
        # Set once the server cannot be reached, or has hung. Nothing more is tried, or each letter would wait too.
        self.silence: Failure | None = None
        self._backend: BaseEmailBackend | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._close()

    def send(self, email: Email, addresses: Sequence[str]) -> dict[str, Failure]:
        """Send it to these of its recipients. Returns those who did not get it."""
        # One address that cannot be written into the headers must not stop the letter for the others.
        unusable = {address: failure for address in email.to if (failure := _unusable(address))}
        email.to = [address for address in email.to if address not in unusable]
        usable = [address for address in addresses if address not in unusable]
        was_kept = self._backend is not None
        failures = _hand_over(self, email, usable) if usable else {}
        # Servers drop a connection, or limit its letters with any of many replies. A new one shows whether it was that.
        again = [
            one for one, it in failures.items() if it.blame is not Blame.RECIPIENT and not it.over_content
        ]
        if again and not self.silence:
            self._close()
            if was_kept:
                failures = {one: it for one, it in failures.items() if one not in again}
                failures |= _hand_over(self, email, again)
        return failures | {address: unusable[address] for address in addresses if address in unusable}

    def opened(self) -> BaseEmailBackend:
        if self._backend is None:
            self._backend = connect(settings.EMAIL_BACKEND)
            try:
                self._backend.open()
            except Exception as error:
                self.silence = _our_failure(error)
                raise
        return self._backend

    def _close(self) -> None:
        backend, self._backend = self._backend, None
        # Every letter has had its answer, so a bad farewell loses nothing.
        with suppress(Exception):
            if backend:
                backend.close()


def _hand_over(server: Connection, email: Email, addresses: Sequence[str]) -> dict[str, Failure]:
    if server.silence:
        return dict.fromkeys(addresses, server.silence)
    try:
        email.envelope, email.connection = addresses, server.opened()
        if not email.send():
            raise smtplib.SMTPException("The mail backend sent nothing.")
    except _PartlyTakenError as error:
        return _refusals(addresses, error.refused)
    except smtplib.SMTPRecipientsRefused as error:
        # After a 421 the rest were never asked about, and those already accepted were sent nothing.
        cut_short = dict.fromkeys(addresses, Failure(repr(error), Blame.OURS))
        return cut_short | _refusals(addresses, error.recipients)
    except smtplib.SMTPDataError as error:
        if len(addresses) == 1:
            return {addresses[0]: _read_reply(error.smtp_code, error.smtp_error, after_data=True)}
        # One reply stands for all here, and some servers give it for a single bad mailbox.
        failures: dict[str, Failure] = {}
        for address in addresses:
            failures |= _hand_over(server, email, [address])
        return failures
    except Exception as error:
        logger.exception("The mail server did not take a letter")
        failure = _our_failure(error)
        # smtplib reports a time-out as a lost connection.
        if not server.silence and any(isinstance(one, TimeoutError) for one in (error, error.__context__)):
            server.silence, failure = failure, replace(failure, hung=True)
        return dict.fromkeys(addresses, failure)
    return {}


def _our_failure(error: Exception) -> Failure:
    return Failure(logs.redact(repr(error)), Blame.OURS)


def _refusals(addresses: Sequence[str], refused: Replies) -> dict[str, Failure]:
    replies = {address: refused.get(on_the_wire(address)) or refused.get(address) for address in addresses}
    return {address: _read_reply(*reply) for address, reply in replies.items() if reply}


def _read_reply(code: int, reply: bytes | str, *, after_data: bool = False) -> Failure:
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    text = " ".join(text.replace("\0", " ").split())
    status = found[1] if (found := _STATUS_CODE.search(text)) else ""
    words = _ADDRESS_OR_LINK.sub("", text)
    # Many servers judge the sender only when the first recipient is named, and some borrow a recipient's code.
    if code >= 500 and status in _NO_SUCH_MAILBOX and not _SENDER_REJECTED.search(words):
        return Failure(f"{code} {text}", Blame.RECIPIENT)
    is_ours = (
        code in (_CLOSING, _LOG_IN_FIRST)
        or status in _BAD_SENDER
        or _ABOUT_US.search(words)
        or (after_data and _ABOUT_CONTENT.search(words))
    )
    return Failure(f"{code} {text}", Blame.OURS if is_ours else Blame.UNCLEAR, after_data and code >= 500)


def _unusable(address: str) -> Failure | None:
    try:
        on_the_wire(address)
    except ValueError as error:
        return Failure(str(error), Blame.RECIPIENT)
    return None
