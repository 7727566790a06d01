"""The ways to reach staff: mail, and each address in `BILLING_ALERT_URLS`. All go past Celery and the outbox,
which may be what is broken."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Q
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from core import logs
from core.models import Heartbeat
from notifications import staff_mail

logger = logging.getLogger(__name__)

# The name of the role's group. Roles are defined above this app.
ADMINISTRATORS = "administrator"
# Each channel has a heartbeat: when it last took an alert, and why it has taken none since.
PREFIX = "alerts:"
MAIL = f"{PREFIX}mail"
SEND_SECONDS = 15


class NotDelivered(Exception):
    """Its text holds no part of the address."""


@dataclass(frozen=True)
class Letter:
    subject: str
    lines: Sequence[str]


@dataclass(frozen=True)
class Channel:
    key: str  # of its heartbeat and of the watchdog's memory
    name: str  # fit to be shown
    deliver: Callable[[str, str], None] = field(repr=False)

    def send(self, letter: Letter) -> str:
        """Returns why it failed, or nothing."""
        subject = f"[Dozhim {urlsplit(settings.BILLING_URL).hostname}] {letter.subject}"
        try:
            self.deliver(subject, "\n".join([*letter.lines, "", f"{settings.BILLING_URL}/admin/status/", ""]))
        except Exception as error:
            failure = logs.redact(f"{self.name}: {error}")
            logger.error("An alert was not delivered. %s", failure)
            return failure
        return ""

    def note(self, failure: str) -> None:
        Heartbeat.record(self.key, error=failure, **({} if failure else {"completed_at": timezone.now()}))


def administrators() -> list[str]:
    staff = User.objects.filter(is_active=True, is_staff=True).exclude(email="")
    chosen = staff.filter(Q(is_superuser=True) | Q(groups__name=ADMINISTRATORS))
    return sorted(set(chosen.values_list("email", flat=True)))


def configured(staff: Iterable[str] | None = None) -> list[Channel]:
    """`staff` stands in for the administrators' addresses when the database cannot be asked."""
    found = []
    if to := sorted({*(administrators() if staff is None else staff), *settings.BILLING_ALERT_EMAILS}):
        found.append(Channel(MAIL, _("Email"), partial(staff_mail.send, to=to)))
    for number, url in enumerate(dict.fromkeys(settings.BILLING_ALERT_URLS), 1):
        scheme = re.match(r"\w{1,20}(?=://)", url)
        name = f"BILLING_ALERT_URLS {number}" + (f" ({scheme[0]})" if scheme else "")
        key = PREFIX + salted_hmac("alert channel", url, algorithm="sha256").hexdigest()[:12]
        found.append(Channel(key, name, partial(_through_apprise, url)))
    return found


def states() -> list[tuple[Channel, Heartbeat]]:
    """A channel that was never tried has a blank heartbeat."""
    heard = {one.name: one for one in Heartbeat.objects.filter(name__startswith=PREFIX)}
    return [(channel, heard.get(channel.key) or Heartbeat(name=channel.key)) for channel in configured()]


def working() -> list[Channel]:
    """Those that took the last alert sent to them, be it a test or a real one."""
    return [channel for channel, last in states() if last.completed_at and not last.error]


def send_test() -> dict[Channel, str]:
    """Returns each channel's failure, or nothing."""
    letter = Letter(_("A test alert"), [_("If billing stops, you will hear of it here.")])
    results = {channel: channel.send(letter) for channel in configured()}
    for channel, failure in results.items():
        channel.note(failure)
    return results


def _through_apprise(url: str, subject: str, body: str) -> None:
    # It takes over half a second to load, and most processes never send an alert.
    import apprise

    sender = apprise.Apprise()
    try:
        if not sender.add(url):
            raise NotDelivered(_("apprise does not understand this address."))
        # A messenger would refuse a long alert whole, and its first lines are the ones that matter.
        if sender[0].overflow_mode == apprise.OverflowMode.UPSTREAM:
            sender[0].overflow_mode = apprise.OverflowMode.TRUNCATE
        result = sender.notify(body, subject, body_format=apprise.NotifyFormat.TEXT, timeout=SEND_SECONDS)
    except NotDelivered:
        raise
    except Exception as error:
        raise NotDelivered(type(error).__name__) from None
    if not result:
        # Apprise's own words may quote a token, so only the status is taken from them.
        if status := re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs())):
            raise NotDelivered(_("the service answered %(status)s.") % {"status": status[1]})
        raise NotDelivered(_("the service could not be reached in time, or refused the alert."))
