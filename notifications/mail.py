"""Turning a composed letter into an email and handing it to the mail server."""

import smtplib
from collections.abc import Mapping
from email.utils import parseaddr
from typing import Any

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.template.loader import render_to_string

from customers.models import Customer
from notifications.models import Message
from notifications.outbox import Letter


class AddressRejected(Exception):
    """The mail server refuses every recipient for good."""


class ContentRejected(Exception):
    """The mail server refuses what the letter says, as a spam filter does."""


def as_html(letter: Letter, customer: Customer, seller: Mapping[str, Any]) -> str:
    return render_to_string("letters/letter.html", {"letter": letter, "customer": customer, "seller": seller})


def build(
    letter: Letter, message: Message, customer: Customer, seller: Mapping[str, Any]
) -> EmailMultiAlternatives:
    context = {"letter": letter, "customer": customer, "seller": seller}
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    email = EmailMultiAlternatives(
        subject=" ".join(letter.subject.split()),
        body=render_to_string("letters/letter.txt", context),
        to=list(letter.to) or [customer.email, *customer.extra_emails],
        reply_to=[seller["email"]] if seller["email"] else [],
        # A letter repeated after a crash keeps its id, so that mailboxes can drop the copy.
        headers={"Message-ID": f"<{message.id}@{domain}>", "Auto-Submitted": "auto-generated"},
    )
    email.attach_alternative(as_html(letter, customer, seller), "text/html")
    for attachment in letter.attachments:
        email.attach(attachment.name, attachment.render(), attachment.content_type)
    return email


def send(email: EmailMultiAlternatives) -> None:
    try:
        email.send()
    except smtplib.SMTPRecipientsRefused as refusal:
        if all(_blames_address(code, reply) for code, reply in refusal.recipients.values()):
            raise AddressRejected(str(refusal.recipients)) from refusal
        raise
    except smtplib.SMTPDataError as refusal:
        if refusal.smtp_code >= 500:
            raise ContentRejected(refusal.smtp_code, refusal.smtp_error) from refusal
        raise


def _blames_address(code: int, reply: bytes) -> bool:
    # A server that will not relay for us also answers 5xx to each recipient. Counting that as a warning
    # would suspend everyone unwarned.
    ours = reply.startswith(b"5.7.") or b"relay" in reply.lower() or b"auth" in reply.lower()
    return code in (501, 550, 551, 553) and not ours
