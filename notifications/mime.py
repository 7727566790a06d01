"""An email as bytes. The standard library takes longer over one than composing and recording it do together, so the
usual letter, which is text and HTML, is written out here."""

import re
from base64 import b64encode
from binascii import b2a_qp
from email.utils import formatdate
from functools import lru_cache

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.message import sanitize_address

from core.ids import new_id

_PLAIN_ADDRESS = re.compile(r"[\w+-]+(\.[\w+-]+)*@[\w-]{1,63}(\.[\w-]{1,63})*", re.ASCII)
_PLAIN_SUBJECT = re.compile(r"(?!.*=\?)[ -~]{0,69}")
_LONGEST_LINE = 998
# Encoded, they fit on a line of 76 beside the header's name.
_BYTES_TO_A_WORD = 39


def on_the_wire(address: str) -> str:
    """Raises `ValueError` if no mail server could be given this address."""
    return address if _PLAIN_ADDRESS.fullmatch(address) else _sanitized(address)


def as_bytes(email: EmailMessage) -> bytes:
    alternatives = getattr(email, "alternatives", ())
    if email.attachments or email.cc or not alternatives:
        return bytes(email.message().as_bytes(linesep="\r\n"))
    boundary = f"={new_id().hex}"
    headers = {
        "Content-Type": f'multipart/alternative;\r\n boundary="{boundary}"',
        "MIME-Version": "1.0",
        "Subject": _subject(str(email.subject)),
        "From": on_the_wire(email.from_email),
        "To": ",\r\n ".join(map(on_the_wire, email.to)),
        "Reply-To": ",\r\n ".join(map(on_the_wire, email.reply_to)),
        "Date": formatdate(),
        **email.extra_headers,
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value)
    parts = [_part(str(text), kind) for text, kind in [(email.body, "text/plain"), *alternatives]]
    return f"\r\n--{boundary}".encode().join([head.encode("ascii"), *parts, b"--\r\n"])


@lru_cache(maxsize=64)
def _sanitized(address: str) -> str:
    return sanitize_address(address, settings.DEFAULT_CHARSET)


def _subject(text: str) -> str:
    """As the encoded words of RFC 2047, none of which may split a character."""
    if _PLAIN_SUBJECT.fullmatch(text):
        return text
    words = []
    while text:
        word = text.encode()[:_BYTES_TO_A_WORD].decode(errors="ignore")
        words.append(f"=?utf-8?b?{b64encode(word.encode()).decode()}?=")
        text = text[len(word) :]
    return "\r\n ".join(words)


def _part(text: str, kind: str) -> bytes:
    lines = text.encode().splitlines()
    body, encoding = b"\r\n".join([*lines, b""]), "7bit" if text.isascii() else "8bit"
    if max(map(len, lines), default=0) > _LONGEST_LINE:
        body, encoding = b2a_qp(body), "quoted-printable"
    head = f'\r\nContent-Type: {kind}; charset="utf-8"\r\nContent-Transfer-Encoding: {encoding}\r\n\r\n'
    return head.encode() + body
