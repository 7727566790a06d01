"""An SBP link: a button on a phone, a QR code on a larger screen. The page reloads itself until the bank answers."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from math import ceil

import segno
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from core.phrases import show_money
from customers.batch import Account
from payments.attempts import in_flight
from payments.gateways.base import STAYS_OPEN, Purpose
from payments.models import Attempt
from portal.rendering import Link, notice, show

# In the address: how many times the page has been shown.
SHOWN = "shown"
# After about five minutes, a tab that was left open asks the gateway only now and then. Callbacks still show at once.
EAGER_FOR, THEN_EVERY = 100, 10


def is_time_to_ask(request: HttpRequest) -> bool:
    return (shown := _times_shown(request)) < EAGER_FOR or shown % THEN_EVERY == 0


def awaits_payer(page: Attempt, now: datetime) -> bool:
    """Any other code that the gateway has answered with means that the payer's bank is at work."""
    is_unused = page.maybe_paid or page.code in ("", STAYS_OPEN)
    is_open = page.state == Attempt.State.OPEN and page.expires_at is not None and now < page.expires_at
    return page.by_sbp and bool(page.url) and is_open and is_unused


def offer(request: HttpRequest, account: Account, page: Attempt, ways_on: Sequence[Link]) -> HttpResponse:
    if page.invoice_id and not in_flight.still_owed(account, page):
        advice = _("The invoice was paid or changed meanwhile. Do not pay by the code that was shown here.")
        return notice(request, _("This payment is no longer needed"), [advice], links=ways_on)
    assert page.expires_at
    again = request.GET.copy()
    again[SHOWN] = str(_times_shown(request) + 1)
    context = {
        "title": _("Pay by SBP") if page.amount else _("Link an account through SBP"),
        "amount": show_money(page.amount, account.customer.currency) if page.amount else "",
        "description": page.request["description"],
        "link": page.url,
        "code": segno.make_qr(page.url, error="m").svg_data_uri(scale=6, light="#fff"),
        "links_account": page.purpose == Purpose.PAY_AND_SAVE and page.consent_id is not None,
        "minutes": ceil((page.expires_at - account.now) / timedelta(minutes=1)),
        "is_the_only_way": page.code == STAYS_OPEN,
        "ways_on": ways_on,
        "refresh": f"?{again.urlencode()}",
    }
    return show(request, "sbp", context)


def _times_shown(request: HttpRequest) -> int:
    text = request.GET.get(SHOWN, "")[:6]
    return int(text) if text.isascii() and text.isdigit() else 0
