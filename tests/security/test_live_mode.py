"""Live mode, in processes of its own."""

import os
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.support.processes import manage
from tests.support.variants import long_except

SUBSCRIBE = """
from customers.models import Customer, Seller
from core import clock
from payments import settlement
from billing import signup
from subscriptions.models import Plan
Seller.objects.create(name="Seller", inn="1234567894")
plan = Plan.objects.create(code="pro", name="Pro", price=100000)
customer = Customer.objects.create(external_id="c1", name="Anna", email="anna@example.com")
with settlement.acting_on(customer.id, now=clock.now(), actor="test") as account:
    signup.subscribe(account, plan, collection="link")
    from notifications import portal_link
    portal_link.request(account)
"""


@pytest.mark.long_run
def test_the_deployment_check_is_clean():
    assert manage("check", "--deploy", "--fail-level=WARNING") == (
        0,
        "System check identified no issues (0 silenced).\n",
    )


@pytest.mark.parametrize("name", ["BILLING_SECRET_KEY", "BILLING_ENCRYPTION_KEYS"])
@pytest.mark.parametrize("value", long_except([None, "", "short"], "short"))
def test_it_does_not_start_without_its_secrets(name, value):
    status, output = manage("check", **{name: value})
    assert (status, name in output) == (1, True)


def test_it_has_no_sandbox_routes():
    script = "from billing_project.urls import urlpatterns as u; print([str(p) for p in u])"
    status, output = manage("shell", "--no-imports", "-c", script)
    assert (status, "portal" in output, "sandbox" in output) == (0, True, False)


@pytest.mark.long_run
def test_a_copy_writes_to_nobody_until_it_is_claimed_and_bills_nobody_until_it_is_resumed(smtp, settings):
    def on(database, *arguments):
        address = urlsplit(os.environ["DATABASE_URL"])._replace(path=database).geturl()
        mail = f"smtp://127.0.0.1:{settings.EMAIL_PORT}"
        return manage(
            *arguments, DATABASE_URL=address, EMAIL_URL=mail, BILLING_ALERT_EMAILS="ops@example.com"
        )

    with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as server:
        server.execute("CREATE DATABASE original")
        assert on("original", "migrate")[0] == 0
        assert on("original", "shell", "-c", SUBSCRIBE)[0] == 0
        server.execute("CREATE DATABASE copy TEMPLATE original")

    on("copy", "run_billing")
    on("copy", "watch_billing", "--once")
    assert "claim_database" in on("copy", "check_billing")[1]
    assert smtp.inbox == []

    assert "Billing stays paused" in on("copy", "claim_database", "--nothing-lost")[1]
    on("copy", "run_billing")
    [sign_in] = smtp.inbox
    assert "/portal/enter/" in sign_in.get_body(["plain"]).get_content()

    on("copy", "shell", "-c", "from dunning import brakes; brakes.resume()")
    on("copy", "run_billing")
    assert {letter["To"] for letter in smtp.inbox} == {"anna@example.com"}
