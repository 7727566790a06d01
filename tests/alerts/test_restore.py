"""The manual's restore, command by command: live mode, a real dump and a gateway's fake on loopback."""

import json
import shutil
import subprocess
from datetime import UTC, datetime
from urllib.parse import urlsplit

import psycopg
import pytest

from billing_project.local import programs, servers
from billing_project.local.processes import LOOPBACK
from tests.support.gateways.tbank import FakeTBank
from tests.support.gateways.yookassa import FakeYooKassa
from tests.support.processes import manage

SUBSCRIBE = """
from core import clock
from customers.models import Customer, Seller
from payments import settlement
from payments.gateways.base import SavedCard
from payments.methods import cards
from payments.models import Consent
from billing import signup
from subscriptions.models import Plan
Seller.objects.create(name="Example", inn="1234567894", kpp="123401001")
plan = Plan.objects.create(code="pro", name="Pro", price=99000)
anna = Customer.objects.create(external_id="anna", name="Anna", email="anna@example.com")
with settlement.acting_on(anna.id, now=clock.now(), actor="test") as account:
    consent = account.add(Consent(source="page", given_at=account.now, wording="I agree"))
    cards.save(account, "shop", SavedCard({token!r}, "anna"), consent)
    signup.subscribe(account, plan, collection="card", paid_until=account.today)
"""
RESUME_AND_BILL = "from billing.engine import tick; from dunning import brakes; brakes.resume(); tick.run()"
LIST_PAYMENTS = """
from payments.models import Payment
print(list(Payment.objects.values_list("external_id", "amount")))
"""


class Installation:
    def __init__(self, addresses, gateway):
        self.server, self.gateway = addresses["DATABASE_URL"], gateway
        # As in the manual, Dozhim's role owns its database and is no superuser.
        self.postgres("psql", self.server, "--command=CREATE ROLE owner LOGIN PASSWORD 'owner'")
        self.use_new_database("original")
        self.settings = addresses | {
            "BILLING_GATEWAYS": json.dumps({"shop": {"class": gateway.adapter, **gateway.options()}}),
            "BILLING_LANGUAGE": "en",
            # Live mode has no clock to move, and charges only by day. In this zone it is about noon.
            "BILLING_TIME_ZONE": f"Etc/GMT{datetime.now(UTC).hour - 12:+}",
        }

    def dozhim(self, *arguments, status=0):
        ended_with, output = manage(*arguments, **self.settings | {"DATABASE_URL": self.url})
        assert ended_with == status, output
        return output

    def postgres(self, program, *arguments):
        subprocess.run([programs.locate("initdb").with_name(program), *arguments], check=True)

    def use_new_database(self, name):
        locale = ["--template=template0", "--encoding=UTF8", "--locale-provider=icu", "--icu-locale=ru-RU"]
        self.postgres("createdb", f"--maintenance-db={self.server}", "--owner=owner", *locale, name)
        self.url = f"postgres://owner:owner@{LOOPBACK}:{urlsplit(self.server).port}/{name}"

    def restore(self, dump, name):
        self.use_new_database(name)
        self.postgres("pg_restore", "--no-owner", "--single-transaction", f"--dbname={self.url}", dump)

    def query(self, sql):
        with psycopg.connect(self.url) as database:
            return database.execute(sql).fetchall()


@pytest.fixture
def live(smtp, settings):
    with servers.throwaway() as addresses, FakeYooKassa() as gateway:
        yield Installation(addresses | {"EMAIL_URL": f"smtp://{LOOPBACK}:{settings.EMAIL_PORT}"}, gateway)


@pytest.mark.long_run
def test_a_charge_made_after_the_backup_is_found_and_not_made_again(live, tmp_path):
    dump, today = tmp_path / "dozhim.dump", str(datetime.now(UTC).date())
    live.dozhim("migrate")
    live.dozhim("run_billing")
    live.dozhim("shell", "-c", SUBSCRIBE.format(token=live.gateway.save_card("anna").token))
    live.postgres("pg_dump", "--format=custom", f"--file={dump}", live.url)
    live.dozhim("run_billing")
    [charge] = live.gateway.charges()

    live.restore(dump, "restored")
    assert "Billing is paused" in live.dozhim("run_billing")
    assert "run claim_database first" in live.dozhim("after_restore", "--since", today, status=1)
    assert "`after_restore`" in live.dozhim("claim_database")
    assert "Finish `after_restore`" in live.dozhim("shell", "-c", RESUME_AND_BILL, status=1)
    assert "payments read 1, booked 1, left for staff 0" in live.dozhim("after_restore", "--since", today)
    live.dozhim("set_invoice_number", "20001")
    live.dozhim("shell", "-c", RESUME_AND_BILL)
    live.dozhim("check_billing")
    assert live.gateway.charges() == [charge]
    assert str([(charge.id, 99_000)]) in live.dozhim("shell", "-c", LIST_PAYMENTS)
    assert live.query("SELECT number, status FROM invoices_invoice") == [("20001", "paid")]

    # The same dump, wrongly vouched for as complete.
    live.restore(dump, "vouched_for")
    live.dozhim("claim_database", "--nothing-lost")
    live.dozhim("shell", "-c", RESUME_AND_BILL)
    assert live.gateway.charges() == [charge]


@pytest.mark.long_run
def test_a_disk_that_is_rolled_back_is_noticed_with_no_command(smtp, settings, tmp_path):
    disk, snapshot = tmp_path / "disk", tmp_path / "snapshot"

    def start():
        return servers.postgresql(disk, tmp_path / "postgresql.log", "secret", durable=False)

    with FakeTBank() as gateway, servers.redis(tmp_path / "redis", tmp_path / "redis.log", "secret") as redis:
        with start() as server:
            mail = f"smtp://{LOOPBACK}:{settings.EMAIL_PORT}"
            live = Installation(
                {"DATABASE_URL": server.url, "REDIS_URL": redis.url, "EMAIL_URL": mail}, gateway
            )
            live.dozhim("migrate")
            live.dozhim("run_billing")
            live.dozhim("shell", "-c", SUBSCRIBE.format(token=gateway.save_card("anna").token))
        subprocess.run(["cp", "-a", disk, snapshot], check=True)
        with start():
            live.dozhim("run_billing")
        [charge] = gateway.charges()

        shutil.rmtree(disk)
        snapshot.rename(disk)
        with start():
            assert "Billing is paused" in live.dozhim("run_billing")
            assert live.query("SELECT pause_reason FROM core_controls") == [
                ("The database has gone back in time.",)
            ]
            live.dozhim("shell", "-c", RESUME_AND_BILL)
            assert live.query("SELECT status FROM invoices_invoice") == [("paid",)]
        assert gateway.charges() == [charge]
