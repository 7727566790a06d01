"""The main job on a real `up`. The clock only jumps, so beat and the worker do all of the work."""

import signal
import subprocess
import sys
from collections import defaultdict
from email import message_from_bytes, policy

import httpx2
import psycopg
import pytest
from aiosmtpd.controller import Controller

from billing_project.local.processes import free_port
from tests.support.processes import ADDRESSES, ROOT, clean_environment, is_listening, wait_for

CARDS = {"failing": ["insufficient_funds"], "cardless": None, "payer": ["insufficient_funds"]}


class MailServer:
    def __init__(self):
        self.port = free_port()
        self.inbox = defaultdict(list)

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        letter = message_from_bytes(envelope.content, policy=policy.default)
        self.inbox[envelope.rcpt_tos[0].partition("@")[0]].append(letter.get_body(["plain"]).get_content())
        return "250 OK"


@pytest.fixture
def mail():
    server = MailServer()
    controller = Controller(server, hostname="127.0.0.1", port=server.port, server_hostname="localhost")
    controller.start()
    yield server
    controller.stop()


class Product:
    """The seller's product, as it talks to the API."""

    def __init__(self, settings):
        self.url, self.key = settings["BILLING_URL"], settings["BILLING_API_KEY"]
        self.http = httpx2.Client(base_url=self.url, trust_env=False, timeout=120)

    def call(self, method, path, **body):
        headers = {"Authorization": f"Bearer {self.key}"}
        answer = self.http.request(method, f"/api/v1{path}", json=body or None, headers=headers)
        assert answer.is_success, answer.text
        return answer.json()

    def items(self, path):
        return self.call("GET", path)["items"]

    def jump(self, day):
        self.call("POST", "/sandbox/clock", to=f"2027-{day}T11:00:00+03:00", run=False)

    def letters(self, name):
        return [letter["kind"] for letter in self.items(f"/customers/{name}/messages")]

    def wait_for_letter(self, kind, *names):
        for name in names:
            wait_for(lambda name=name: kind in self.letters(name), seconds=120)

    def charges(self, name):
        charges = self.items(f"/sandbox/charges?customer={name}")
        return [(charge["at"][5:10], charge["succeeded"]) for charge in charges]

    def subscription(self, name, *fields):
        [subscription] = self.items(f"/subscriptions?customer={name}")
        return tuple(subscription[field] for field in fields)

    def health(self):
        answer = self.http.get("/health")
        return answer.status_code, answer.json()["failing"]


def test_beat_and_the_worker_chase_three_subscribers_and_the_watchdog_outlives_them(up, mail):
    run = up(EMAIL_URL=f"smtp://127.0.0.1:{mail.port}", BILLING_TICK_SECONDS="1")
    settings = run.settings()
    assert (run.home / "env").stat().st_mode & 0o777 == 0o600
    assert (settings["BILLING_MODE"], settings["EMAIL_URL"]) == ("sandbox", f"smtp://127.0.0.1:{mail.port}")
    second = up()
    assert second.end() == 1
    assert second.said("already running")
    assert run.settings() == settings

    product = Product(settings)
    with product.http:
        sign_up(product)
        chase(product, mail)
        lose_all_but_the_web_and_the_database(product, run)

    assert run.end(signal.SIGINT) == 0
    assert not any(is_listening(settings[name]) for name in ADDRESSES)
    assert not (run.home / "env").exists()


def sign_up(product):
    product.jump("02-01")
    for code, price in (("free", "0.00"), ("pro", "990.00")):
        product.call("POST", "/plans", code=code, name=code.title(), price=price, interval="month")
    terms = {"plan": "pro", "collection": "card", "policy": "three-strikes", "paid_until": "2027-03-01"}
    for name, outcomes in CARDS.items():
        product.call("POST", "/customers", id=name, name=name, email=f"{name}@example.com", language="en")
        if outcomes:
            product.call("PUT", f"/sandbox/customers/{name}/card", outcomes=outcomes)
        product.call("POST", "/subscriptions", customer=name, **terms)


def chase(product, mail):
    for day, kind in (("02-26", "upcoming"), ("03-01", "overdue"), ("03-02", "final_warning")):
        product.jump(day)
        product.wait_for_letter(kind, *CARDS)
    [invoice] = product.items("/invoices?customer=payer")
    product.call("POST", f"/invoices/{invoice['number']}/payments", amount="990.00", reference="order 1")
    product.wait_for_letter("receipt", "payer")
    product.jump("03-03")
    product.wait_for_letter("suspended", "failing", "cardless")

    assert product.charges("failing") == [("03-01", False), ("03-02", False), ("03-03", False)]
    assert product.charges("cardless") == []
    for name in ("failing", "cardless"):
        standing = product.subscription(name, "status", "status_reason", "effective_plan")
        assert standing == ("suspended", "dunning", "free")
        assert product.letters(name) == ["upcoming", "overdue", "final_warning", "suspended"]
        _, reminder, warning, suspension = mail.inbox[name]
        assert "3 March 2027" in reminder
        assert "3 March 2027" in warning
        assert "suspended on 3 March 2027" in suspension

    assert product.subscription("payer", "status", "paid_until") == ("active", "2027-04-01")
    assert product.charges("payer") == [("03-01", False), ("03-02", False)]
    assert product.letters("payer") == ["upcoming", "overdue", "final_warning", "receipt"]
    assert len(mail.inbox["payer"]) == 4
    assert product.health() == (200, [])


def lose_all_but_the_web_and_the_database(product, run):
    children = {"watch_billing": "watchdog", "redis-server": "Redis", " beat ": "beat", " worker ": "worker"}
    for marker, name in children.items():
        run.kill_child(marker)
        wait_for(lambda name=name: run.said(f"{name} was killed by signal 9"))
    assert product.health() == (200, [])

    product.jump("04-01")
    with psycopg.connect(run.settings()["DATABASE_URL"]) as database:
        # Heartbeats run on real time, which no call can move.
        database.execute("UPDATE core_heartbeat SET ran_at = ran_at - interval '6 minutes'")
    assert product.health() == (503, ["beat_silent", "periods_unbilled"])
    check = subprocess.run(
        [sys.executable, ROOT / "manage.py", "check_billing"],
        env=clean_environment(BILLING_HOME=str(run.home)),
        capture_output=True,
        text=True,
    )
    assert check.returncode == 1
    assert "Periods have not been invoiced (1; the oldest is 1 h old)\n    payer" in check.stdout
