"""An email as bytes. The usual letter, which is text and HTML, is built from the standard library's plainest classes:
Django's take twice as long."""

import re
from email.encoders import encode_7or8bit, encode_base64
from email.header import Header
from email.message import Message
from email.policy import compat32
from email.utils import formatdate
from functools import lru_cache

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.message import sanitize_address

from core.ids import new_id

_PLAIN_ADDRESS = re.compile(r"[\w+-]+(\.[\w+-]+)*@[\w-]{1,63}(\.[\w-]{1,63})*", re.ASCII)
_PLAIN_SUBJECT = re.compile(r"(?!.*=\?)[ -~]{0,69}")
_LONGEST_LINE = 998
# The headers are folded already.
_POLICY = compat32.clone(linesep="\r\n", max_line_length=0)


def on_the_wire(address: str) -> str:
    """Raises `ValueError` if no mail server could be given this address."""
    return address if _PLAIN_ADDRESS.fullmatch(address) else _sanitized(address)


def as_bytes(email: EmailMessage) -> bytes:
    alternatives = getattr(email, "alternatives", ())
    if email.attachments or email.cc or not alternatives:
        return bytes(email.message().as_bytes(linesep="\r\n"))
    subject = str(email.subject)
    headers = {
        "Content-Type": f'multipart/alternative;\n boundary="={new_id().hex}"',
        "MIME-Version": "1.0",
        "Subject": subject
        if _PLAIN_SUBJECT.fullmatch(subject)
        else Header(subject, "utf-8", header_name="Subject").encode(),
        "From": on_the_wire(email.from_email),
        "To": ",\n ".join(map(on_the_wire, email.to)),
        "Reply-To": ",\n ".join(map(on_the_wire, email.reply_to)),
        "Date": formatdate(),
        **email.extra_headers,
    }
    message = Message()
    for name, value in headers.items():
        if value:
            message[name] = value
    for text, kind in [(email.body, "text/plain"), *alternatives]:
        message.attach(_part(str(text), kind))
    return message.as_bytes(policy=_POLICY)


@lru_cache(maxsize=64)
def _sanitized(address: str) -> str:
    return sanitize_address(address, settings.DEFAULT_CHARSET)


def _part(text: str, kind: str) -> Message:
    part, lines = Message(), text.encode().splitlines()
    part["Content-Type"] = f'{kind}; charset="utf-8"'
    part.set_payload(b"\r\n".join([*lines, b""]))
    encode = encode_base64 if max(map(len, lines), default=0) > _LONGEST_LINE else encode_7or8bit
    encode(part)
    return part
