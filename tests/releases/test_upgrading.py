"""Each folder here keeps a database that a release made, and what that release's API said about it.

To keep another release, copy the latest folder, fit its `history.py` to that release, and run its `make.py`.
Never make a kept database again with newer code, and never edit its answers.
"""

import json
import lzma
from contextlib import nullcontext
from datetime import date
from importlib import import_module
from io import StringIO
from pathlib import Path

import pytest
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django_otp.oath import totp
from standardwebhooks import Webhook as Verifier

from billing import rebill, settling
from billing.engine import tick
from core import clock
from core.models import Heartbeat
from customers.batch import SYSTEM, Batch
from customers.models import Customer
from invoices.models import Act
from monitoring import watchdog
from reports.models import Closing
from subscriptions import states
from tests.releases import questions
from tests.releases.restoring import restored
from tests.support import books
from tests.support.api import Api
from tests.support.commands import run
from tests.support.cores import sharing_a_core
from tests.support.dumps import dump
from tests.support.gateways.gateway import Card
from tests.support.prepared import prepare_repeats
from tests.support.till import Till
from tests.support.variants import is_long

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/database.sql.xz"))
# A forecast may gain these.
LETTERS_ADDED_SINCE = [
    f"A letter is sent: {kind}." for kind in ("invoice is void", "invoice paid from credit")
]
# By customer, the planned steps that a changed rule takes out of the forecast, and those that it puts in.
REPLANNED = {
    # The final warning of an extension goes out on a working day, or access would close a day late.
    "demo-kedr": (["2027-03-14"], [("2027-03-12", "final warning")]),
    # A free plan renews with no invoice.
    "demo-fedor": (["2027-03-15", "2027-04-15"], []),
    # The day's overdue notice is a part of the final warning.
    "postpaid": (["2027-04-13", "2027-04-13"], [("2027-04-13", "final warning")]),
    # A sign-up by transfer has reminders, and with money on it does not lapse without staff.
    "first-invoice-part-paid": (
        ["2027-03-17"],
        [(day, "reminder before the due date") for day in ("2027-03-05", "2027-03-07", "2027-03-09")],
    ),
}
# With no card to charge, the invoice comes with the first reminder: its old day and its new one.
INVOICED_EARLIER = {"dispute-open": ("2027-04-03", "2027-03-31")}


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def kept(request, django_db_setup, django_db_blocker):
    """The release's record, with its database restored and migrated. The tests share it, in their order."""
    database, record, acts = (
        lzma.decompress((request.param / name).read_bytes())
        for name in ("database.sql.xz", "answers.json.xz", "acts.json.xz")
    )
    with django_db_blocker.unblock(), restored(database):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(import_module("billing.migrations.0001_fill_the_new_model"), "BATCH", 100)
            call_command("migrate", stdout=(printed := StringIO()))
        assert "\n    100 of 158 customers\n    158 of 158 customers OK\n" in printed.getvalue()
        yield json.loads(record) | {"acts": json.loads(acts)}


@pytest.fixture(autouse=True)
def quickly(kept):
    """As the `db` fixture does for other tests."""
    preparing = nullcontext() if is_long() else connection.execute_wrapper(prepare_repeats)
    with sharing_a_core(connection), preparing:
        yield


@pytest.fixture
def api(kept):
    return Api(kept["api_key"])


@pytest.fixture
def get(api):
    return lambda path: api.send("GET", path)


@pytest.fixture(autouse=True)
def yookassa(kept, settings):
    """It knows the kept cards, and none of the payments that were made with them."""
    till = Till("yookassa", None)
    till.fake.cards = {token: Card(token, "") for token in kept["yookassa_tokens"]}
    with till.fake:
        settings.BILLING_GATEWAYS = {**settings.BILLING_GATEWAYS, "yookassa": till.options()}
        yield till.fake


def differences(recorded, present, where):
    """An answer may gain fields. It may not lose or change one, nor a list gain or lose an item."""
    if isinstance(recorded, dict) and isinstance(present, dict):
        for name, value in recorded.items():
            yield from differences(value, present.get(name, "(missing)"), f"{where} {name}")
    elif isinstance(recorded, list) and isinstance(present, list) and len(recorded) == len(present):
        for index, pair in enumerate(zip(recorded, present, strict=True)):
            yield from differences(*pair, f"{where} [{index}]")
    elif isinstance(recorded, list) and isinstance(present, list):
        lost = [item for item in recorded if item not in present]
        yield f"{where}: lost {lost}, gained {[item for item in present if item not in recorded]}"
    elif recorded != present:
        yield f"{where}: was {recorded!r}, is {present!r}"


def replanned(timeline, gone, letters):
    left = [item for item in timeline if not (item["planned"] and item["at"][:10] in gone)]
    assert len(timeline) - len(left) == len(gone)
    common = {"kind": "planned.letter", "actor": "system", "planned": True}
    return left + [
        {**common, "at": f"{day}T10:00:00+03:00", "reason": f"A letter is sent: {kind}."}
        for day, kind in letters
    ]


def invoiced_earlier(timeline, old_day, new_day):
    (invoice,) = (one for one in timeline if (one["kind"], one["at"][:10]) == ("planned.invoice", old_day))
    left = [one for one in timeline if one is not invoice]
    place = next(index for index, one in enumerate(left) if one["at"][:10] == new_day)
    return [*left[:place], {**invoice, "at": left[place]["at"]}, *left[place:]]


def test_the_api_gives_the_same_answers_revenue_and_forecast(kept, get):
    # The reports' journal is kept too. This has the present code work out every customer's figures again.
    run("update_reports", "--all")
    found = []
    for path, recorded in kept["answers"].items():
        present = questions.ask(get, path)
        if present and path.endswith("/timeline"):
            present = [item for item in present if item["reason"] not in LETTERS_ADDED_SINCE]
            if change := REPLANNED.get(path.split("/")[2]):
                recorded = replanned(recorded, *change)
            if days := INVOICED_EARLIER.get(path.split("/")[2]):
                recorded = invoiced_earlier(recorded, *days)
        if present is None:
            found.append(f"{path} fails")
        elif recorded is not None:  # or the release itself could not answer
            found += differences(recorded, present, path)
    assert not found, "\n".join(line[:1000] for line in found[:50])


def test_the_acts_that_were_shown_keep_their_numbers_dates_and_sums(kept, api, get):
    stored = {act["number"]: [act["date"], act["total"], act["vat"]] for act in questions.ask(get, "/acts")}
    assert stored == kept["acts"]
    assert api.get("/seller")["acts_by"] == "period"


def test_nothing_is_left_to_rebill_and_the_accruals_add_up(kept):
    accounts = Batch(Customer.objects.all(), now=clock.now(), actor=SYSTEM).accounts.values()
    live = [(account, one) for account in accounts for one in states.live_subscriptions(account)]
    assert len(live) > 100
    assert [account.customer.external_id for account, one in live if rebill.plan(account, one)] == []
    before = [vars(one).copy() for _account, one in live]
    for account in accounts:
        settling.settle(account)
    assert [vars(one) for _account, one in live] == before
    assert watchdog.audit_findings(clock.now()) == []


def test_a_dump_holds_none_of_the_secrets_that_the_release_stored(kept):
    stored = dump()
    assert [secret for secret in kept["secrets"] if secret in stored] == []


def test_staff_log_in_with_the_same_password_and_app_and_find_a_payment_by_its_id(kept):
    browser, staff = Client(), kept["staff"]
    browser.post("/admin/login/", {"username": staff["username"], "password": staff["password"]})
    assert browser.get("/admin/").url.startswith("/admin/second-step/")
    browser.post("/admin/second-step/", {"code": f"{totp(bytes.fromhex(staff['authenticator'])):06}"})
    found = browser.get(f"/admin/payments/payment/?q={kept['yookassa_tokens'][0]}")
    assert found.context["cl"].result_count == 1


def test_billing_carries_on_as_it_did_in_the_release(kept, api, get, yookassa, start_receiver):
    product = start_receiver()
    api.call("PATCH", f"/webhooks/{kept['webhook']['id']}", {"url": product.url})
    api.post("/sandbox/clock", {"to": kept["carried_on_to"]})
    found = list(differences(kept["standing"], questions.standing(get), "customer"))
    assert not found, "\n".join(found)
    assert len(yookassa.charges()) == 1
    headers, body = product.requests[-1]
    assert Verifier(kept["webhook"]["secret"]).verify(body, headers) == product.events[-1]
    # What the release left with no act has one now, outside the closed months.
    new = Act.objects.exclude(serial=None)
    assert new.exists()
    assert not new.filter(issue_date__lt=Closing.first_open_day()).exists()
    assert (
        not new.exclude(corrects=None)
        .filter(lines__invoice__credited=0, lines__invoice__status="paid")
        .exists()
    )
    assert watchdog.audit_findings(clock.now()) == []
    january, february = (books.sales_in(books.exported(date(2027, month, 1))) for month in (1, 2))
    assert min(january["acts"], february["acts"]) > 0
    # Heartbeats are on real time, which has gone on since the database was kept.
    Heartbeat.record(tick.BEAT)
    assert Client().get("/health").json() == {"failing": []}
