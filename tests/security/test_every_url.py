"""Every route in the project, filled in with one customer's ids, as each kind of visitor."""

import re

import pytest
from django.apps import apps
from django.test import Client
from django.urls import get_resolver

from backoffice.roles import Role
from backoffice.site import ACTIONS
from core import clock
from customers.links import portal_url
from tests.story import everything_stored
from tests.support.staff import GRANTED
from tests.support.variants import long_except

NAME = "Zinaida"
OPEN_TO_ALL = re.compile(r"/(health.*|admin/login/|portal/sign-in|.*/(docs|openapi\.json)|staff-language/)$")
# A forged callback is logged, sessions note that a page was shown, and the second step drafts a key.
BOOKKEEPING = (
    "payments_receivedcallback",
    "core_session",
    "otp_totp",
    "backoffice_authenticator",
    "reports_",
    "axes_",
)


def routes(patterns=None, prefix="/"):
    for pattern in patterns or get_resolver().url_patterns:
        if hasattr(pattern, "url_patterns"):
            yield from routes(pattern.url_patterns, prefix + str(pattern.pattern))
        elif "(?P" not in str(pattern.pattern):
            yield prefix + str(pattern.pattern)


@pytest.fixture
def addresses(story, staff):
    victim = story.subscriber("card", card=["insufficient_funds"], paid_until="02-01", name=NAME)
    story.tick()
    known = {
        "customer_id": victim.external_id,
        "subscription_id": victim.subscription.id,
        "invoice_id": victim.invoices[0].id,
        "number": victim.invoices[0].number,
        "attempt_id": victim.customer.attempts.get().id,
        "payment_id": victim.pay(100).id,
        "name": "sandbox",
    }

    def fill(route):
        def value(match):
            if match[1] == "object_id" and route.count("/") > 4 and "/r/" not in route:
                row = apps.get_model(*route.split("/")[2:4]).objects.first()
                return str(row.pk if row else victim.id)
            return str(known.get(match[1], victim.id))

        return re.sub(r"<(?:\w+:)?(\w+)>", value, route)

    found = {fill(route): None for route in routes() if route != "/admin/logout/"}
    for action, _perform in ACTIONS.values():
        found[action.url(action.on and action.on.objects.first())] = action.needs.name
    assert len(found) > 200
    return found


def stored():
    return {row for row in everything_stored() if not row[0].startswith(BOOKKEEPING)}


@pytest.mark.parametrize(
    "visitor", long_except(["outsider", "another customer", "staff with no role"], "another customer")
)
def test_a_stranger_sees_and_changes_nothing(story, staff, addresses, visitor):
    client = staff("none") if visitor == "staff with no role" else Client()
    if visitor == "another customer":
        client.get(portal_url(story.customer().id, clock.now()))
    before = stored()
    for address in addresses:
        is_their_own = visitor == "another customer" and re.fullmatch(r"/portal/[a-z/-]*", address)
        for method in ("get",) if is_their_own else ("get", "post", "put", "patch", "delete"):
            answer = client.generic(method, address)
            assert NAME not in answer.text, address
            assert answer.status_code < 500 or address == "/health", address
            assert answer.status_code >= 300 or is_their_own or OPEN_TO_ALL.match(address), address
    assert stored() == before


@pytest.mark.parametrize("role", long_except(Role.values, "read-only"))
def test_a_role_opens_only_its_own_actions_and_no_page_changes_anything(staff, addresses, role):
    client, before = staff(role), stored()
    for address, needs in addresses.items():
        status = client.get(address).status_code
        assert status < 500 or address == "/health", address
        assert status >= 300 or address.startswith("/admin/") or OPEN_TO_ALL.match(address), address
        if needs and needs not in GRANTED[role]:
            assert {status, client.post(address).status_code} <= {403, 404}, address
        elif role == Role.READ_ONLY:
            client.post(address)
    assert stored() == before
