"""The commands in the systemd units, in live mode, with the example settings and throw-away servers."""

import json
import re
import secrets
import shlex
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx2
import pytest
from cryptography.fernet import Fernet

from billing_project.local import servers
from billing_project.local.processes import LOOPBACK, Child, free_port
from dunning.watchdog.checks import AUDITS, WATCHES
from tests.support.outside import MailServer, World
from tests.support.processes import ROOT, clean_environment, is_listening

DEPLOY = ROOT / "deploy"
SUBSCRIBE = """
from core import clock
from customers.models import Customer, Seller
from payments import settlement
from subscriptions import lifecycle
from subscriptions.models import Plan
Seller.objects.create(name="Example", inn="1234567894", kpp="123401001")
plan = Plan.objects.create(code="pro", name="Pro", price=99000)
anna = Customer.objects.create(external_id="anna", name="Anna", email="anna@example.com")
with settlement.acting_on(anna.id, now=clock.now(), actor="test") as account:
    lifecycle.subscribe(account, plan, collection="link")
"""


def unit_command(name):
    unit = (DEPLOY / "systemd" / f"dozhim-{name}.service").read_text()
    return re.search(r"^ExecStart=/opt/dozhim/bin/(.*)", unit, re.MULTILINE)[1]


def example_settings():
    return dict(
        line.split("=", 1) for line in shlex.split((DEPLOY / "env.example").read_text(), comments=True)
    )


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def test_the_units_bill_write_answer_and_ping_and_then_stop_cleanly(stack, tmp_path, switch, settings):
    world, web = World(None), f"{LOOPBACK}:{free_port()}"
    stack.callback((mail := MailServer(world, "", 0)).stop)
    given = example_settings() | stack.enter_context(servers.throwaway())
    given |= {
        "BILLING_HOME": str(tmp_path),
        "BILLING_SECRET_KEY": secrets.token_hex(32),
        "BILLING_ENCRYPTION_KEYS": Fernet.generate_key().decode(),
        "EMAIL_URL": f"smtp://{LOOPBACK}:{mail.server_address[1]}",
        "BILLING_ALERT_EMAILS": "ops@example.com",
        "BILLING_PING_URL": settings.BILLING_PING_URL,
        "BILLING_TICK_SECONDS": "3",
        "BILLING_LOG_TIMELINE": "true",
        # The units run as their own user; a test may run as root.
        "PYTHONWARNINGS": "ignore:You're running the worker with superuser privileges",
    }

    def start(name, line):
        line = line.replace("/var/lib/dozhim", str(tmp_path)).replace("127.0.0.1:8000", web)
        program, *arguments = shlex.split(line)
        command = [sys.executable, "-m", program.replace("dozhim", "billing_project.cli"), *arguments]
        environment = clean_environment(**given, PYTHONPATH=str(ROOT))
        return stack.enter_context(
            Child(name, command, tmp_path / f"{name}.log", cwd=tmp_path, env=environment)
        )

    start("migrate", "dozhim migrate --no-input").finish()
    start("subscribe", f"dozhim shell -c {shlex.quote(SUBSCRIBE)}").finish()
    units = {name: start(name, unit_command(name)) for name in ("web", "worker", "beat", "watchdog")}

    units["worker"].wait_until(lambda: "letter.sent" in units["worker"].output(), 300)
    [letter] = [letter for letter in world.letters if letter.to == "anna@example.com"]
    assert f"{given['BILLING_URL']}/pay/" in letter.text
    units["watchdog"].wait_until(lambda: bool(switch.pings), 300)
    units["web"].wait_until(lambda: is_listening(f"http://{web}"), 300)
    proxied = {"Host": urlsplit(given["BILLING_URL"]).hostname, "X-Forwarded-Proto": "https"}
    answers = {"/health": 200, "/admin/login/": 200, "/metrics": 401, "/sandbox/clock": 404}
    with httpx2.Client(base_url=f"http://{web}", headers=proxied, timeout=120, trust_env=False) as client:
        assert {path: client.get(path).status_code for path in answers} == answers
    assert {json.loads(line)["level"] for line in units["worker"].output().splitlines()} == {"INFO"}

    for name in ("beat", "worker", "web"):
        units[name].process.terminate()
        assert units[name].process.wait(120) == 0


@pytest.mark.parametrize("name", ["worker", "watchdog"])
def test_compose_runs_the_same_commands(name):
    assert f"command: {unit_command(name)}\n" in (DEPLOY / "compose.yaml").read_text()


def test_the_manual_lists_every_setting_and_no_other():
    read = re.findall(r'env\.\w+\(\s*"([A-Z_]+)"', (ROOT / "billing_project" / "settings.py").read_text())
    tables = (ROOT / "docs" / "operate.md").read_text().partition("\n## Settings\n")[2]
    first_cells = " ".join(re.findall(r"^\|([^|]*)\|", tables, re.MULTILINE))
    assert sorted(re.findall(r"`([A-Z_]+)`", first_cells)) == sorted(read)


def test_the_manual_says_what_each_alert_means():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs" / "watchdog.md").read_text(), re.MULTILINE)
    assert {look.__name__ for look, _label in (*WATCHES, *AUDITS)} <= set(listed)
