"""Turning a composed letter into an email."""

from collections.abc import Mapping
from typing import Any

from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from customers.models import Customer
from notifications.models import Message
from notifications.outbox import Letter
from notifications.smtp import Email


def recipients(letter: Letter, customer: Customer) -> list[str]:
    """Each mailbox once, however its letters are cased."""
    unique: dict[str, str] = {}
    for address in letter.to or customer.contacts:
        unique.setdefault(address.lower(), address)
    return list(unique.values())


def as_html(letter: Letter, customer: Customer, seller: Mapping[str, Any]) -> str:
    return render_to_string("letters/letter.html", _context(letter, customer, seller))


def build(letter: Letter, message: Message, customer: Customer, seller: Mapping[str, Any]) -> Email:
    context = _context(letter, customer, seller)
    email = Email(
        subject=" ".join(letter.subject.split()),
        body=render_to_string("letters/letter.txt", context),
        to=recipients(letter, customer),
        reply_to=[seller["email"]] if seller["email"] else [],
        # A letter repeated after a crash keeps its id, so that mailboxes can drop the copy.
        message_id=message.id,
    )
    email.attach_alternative(render_to_string("letters/letter.html", context), "text/html")
    for attachment in letter.attachments:
        email.attach(attachment.name, attachment.render(), attachment.content_type)
    return email


def _context(letter: Letter, customer: Customer, seller: Mapping[str, Any]) -> dict[str, Any]:
    """Flat, since a template takes several times longer to reach an attribute than a name."""
    label, url = letter.link or ("", "")
    return {
        **vars(letter),
        "language": customer.language,
        "greeting": _("Hello, %(name)s.") % {"name": customer.name},
        "link_label": label,
        "link_url": url,
        "seller_name": seller["name"],
        "seller_email": seller["email"],
        "questions": seller["email"] and _("Questions? Write to %(email)s.") % {"email": seller["email"]},
    }
