"""What users install: the wheel in an environment of its own, run from outside the checkout."""

import json
import re
import secrets
import shlex
import signal
import subprocess
from base64 import b32decode
from contextlib import ExitStack
from datetime import UTC, datetime
from urllib.parse import urlsplit

import psycopg
import pytest
from cryptography.fernet import Fernet
from django_otp.oath import totp

from billing_project.local import servers
from billing_project.local.processes import LOOPBACK, Child, free_port
from tests.launcher import installing
from tests.launcher.outsiders import Browser, Product
from tests.launcher.units import example_settings, unit_command
from tests.support.gateways.yookassa import FakeYooKassa
from tests.support.import_files import as_csv, row
from tests.support.processes import ADDRESSES, ROOT, clean_environment, is_listening, wait_for

PASSWORD = "a long enough one"
SECRETS = ("BILLING_API_KEY", "BILLING_ADMIN_PASSWORD", "BILLING_SECRET_KEY", "BILLING_ENCRYPTION_KEYS")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    return installing.install(folder / "environment", installing.build_wheel(folder))


def files_of(environment):
    """Dozhim's own, less what the installer notes about itself."""
    site = installing.packages_in(environment)
    [record] = site.glob("dozhim-*.dist-info/RECORD")
    lines = [line for line in record.read_text().splitlines() if not line.startswith("..")]
    return {line for line in lines if not re.search(r"dist-info/(?!METADATA|entry_points)|\.mo,", line)}


def test_the_wheel_holds_every_app_and_the_command_but_no_tests_or_tools(installed):
    ours = {line.partition("/")[0] for line in files_of(installed) if re.match(r"\w+/__init__\.py", line)}
    assert ours == {marker.parent.name for marker in ROOT.glob("*/__init__.py")} - {"tests", "benchmarks"}
    site = installing.packages_in(installed)
    [entry_points] = site.glob("dozhim-*.dist-info/entry_points.txt")
    assert "dozhim = billing_project.cli:main" in entry_points.read_text()
    assert not {"pytest", "hatchling", "pip", "factory"} & {folder.name for folder in site.iterdir()}


def test_celery_can_load_its_redis_transport(installed):
    """It imports a package that it does not declare, and that every development tool brings."""
    command = [installed / "bin" / "python", "-c", "import kombu.transport.redis"]
    loading = subprocess.run(command, cwd=installed, env=clean_environment(), capture_output=True, text=True)
    assert (loading.returncode, loading.stderr) == (0, "")


@pytest.mark.long_run
def test_a_git_url_installs_the_same_files_and_asks_for_the_same_packages(installed, tmp_path):
    repository = installing.copy_checkout(tmp_path / "repository")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message=All"]):
        subprocess.run([*git, *command], cwd=repository, check=True)

    from_git = installing.install(tmp_path / "environment", "--no-deps", f"git+{repository.as_uri()}")
    assert files_of(from_git) == files_of(installed)
    # A compiled catalogue holds the minute in which it was made.
    catalogue = installing.packages_in(from_git) / "billing_project/locale/ru/LC_MESSAGES/django.mo"
    assert "Такой страницы нет".encode() in catalogue.read_bytes()
    assert (from_git / "bin" / "dozhim").exists()


@pytest.mark.long_run
def test_up_gives_the_demo_and_after_sigkill_starts_again_with_its_data_and_secrets(installed, up):
    program = [installed / "bin" / "dozhim"]
    first = up(program=program)
    before = first.settings()
    port = urlsplit(before["BILLING_URL"]).port
    with Browser(before["BILLING_URL"], port) as browser:
        browser.submit("/admin/login/", username="admin", password=before["BILLING_ADMIN_PASSWORD"])
        product = Product(browser, before["BILLING_API_KEY"])
        customers = product.items("/customers")
        assert len(customers) > 10
        assert customers[0]["name"] in browser.read(f"/admin/customers/customer/?q={customers[0]['id']}")
        assert product.items("/payments")
    with psycopg.connect(before["DATABASE_URL"]) as database:
        database.execute("CREATE TABLE kept AS SELECT 7")
    first.end(signal.SIGKILL)

    # From a shell that has sourced the old env file.
    second = up("--web-only", f"--port={port}", program=program, **before)
    after = second.settings()
    assert [after[name] for name in SECRETS] == [before[name] for name in SECRETS]
    with psycopg.connect(after["DATABASE_URL"]) as database:
        assert database.execute("TABLE kept").fetchall() == [(7,)]

    second.kill_child("gunicorn")
    assert second.end() == 1
    assert second.said("web was killed by signal 9")
    assert not any(is_listening(after[name]) for name in ADDRESSES)


class Gateway(FakeYooKassa):
    def authorise(self, payment, card):
        if card.customer == "boris":
            self.decline_next("insufficient_funds")
        super().authorise(payment, card)


class Deployment:
    """Live mode as `deploy/` sets it up, with every outside address on loopback."""

    def __init__(self, stack, installed, home, given):
        self.stack, self.programs, self.home, self.port = stack, installed / "bin", home, free_port()
        password = secrets.token_hex(16)
        database = stack.enter_context(
            servers.postgresql(home / "postgresql", home / "postgresql.log", password, durable=False)
        )
        self.redis, redis_url = stack.enter_context(
            servers.redis(home / "redis", home / "redis.log", password)
        )
        now = datetime.now(UTC)
        self.today = now.date()
        self.settings = example_settings() | {
            "DATABASE_URL": database.url,
            "REDIS_URL": redis_url,
            "BILLING_HOME": str(home),
            "BILLING_SECRET_KEY": secrets.token_hex(32),
            "BILLING_ENCRYPTION_KEYS": Fernet.generate_key().decode(),
            # Live mode has no clock to move, and charges only by day. In this zone it is about noon.
            "BILLING_TIME_ZONE": f"Etc/GMT{now.hour - 12:+}",
            "BILLING_ALERT_EMAILS": "ops@example.com",
            "BILLING_TICK_SECONDS": "3",
            "BILLING_LOG_TIMELINE": "true",
            # The units run as their own user; a test may run as root.
            "PYTHONWARNINGS": "ignore:You're running the worker with superuser privileges",
            **given,
        }
        self.browser = stack.enter_context(Browser(self.settings["BILLING_URL"], self.port))

    def start(self, name, line, **more):
        line = line.replace("/var/lib/dozhim", str(self.home)).replace(":8000", f":{self.port}")
        program, *arguments = shlex.split(line)
        options = {"cwd": self.home, "env": clean_environment(**self.settings, **more)}
        child = Child(name, [self.programs / program, *arguments], self.home / f"{name}.log", **options)
        return self.stack.enter_context(child)

    def dozhim(self, line, **more):
        command = self.start("command", f"dozhim {line}", **more)
        assert command.process.wait(300) == 0, command.output()
        return command.output()

    def import_file(self, *rows):
        (self.home / "subscribers.csv").write_bytes(as_csv(*rows))
        return self.dozhim("import_subscriptions subscribers.csv")


@pytest.fixture
def gateway():
    with Gateway() as fake:
        yield fake


@pytest.fixture
def live(installed, tmp_path, gateway, mail, switch, settings):
    given = {
        "EMAIL_URL": mail.url,
        "BILLING_GATEWAYS": json.dumps({"yookassa": {"class": gateway.adapter, **gateway.options()}}),
        "BILLING_PING_URL": settings.BILLING_PING_URL,
    }
    with ExitStack() as stack:
        yield Deployment(stack, installed, tmp_path, given)


def test_the_units_renew_one_imported_card_and_chase_another(live, gateway, mail, switch):
    live.dozhim("migrate --no-input")
    live.dozhim(
        "createsuperuser --no-input --username=olga --email=olga@example.com",
        DJANGO_SUPERUSER_PASSWORD=PASSWORD,
    )
    units = {name: live.start(name, unit_command(name)) for name in ("web", "worker", "beat")}
    units["web"].wait_until(lambda: is_listening(f"//{LOOPBACK}:{live.port}"))
    check_pages(live.browser)
    product = open_shop(live.browser)

    import_and_release(live, product, gateway, mail)
    units["worker"].wait_until(lambda: bool(mail.inbox["anna"] and mail.inbox["boris"]))
    check_renewals(live, product, gateway, mail)

    watchdog = live.start("watchdog", unit_command("watchdog"))
    watchdog.wait_until(lambda: bool(switch.pings))
    assert product.health() == (200, [])
    log = units["worker"].output()
    assert "letter.sent" in log
    assert {json.loads(line)["level"] for line in log.splitlines()} == {"INFO"}, log

    outlast_a_hung_redis(live, product)
    for name in ("beat", "worker", "web"):
        units[name].process.terminate()
        assert units[name].process.wait(120) == 0


def check_pages(browser):
    answers = {"/admin/login/": 200, "/static/portal/portal.css": 200, "/metrics": 401, "/sandbox/clock": 404}
    assert {path: browser.get(path).status_code for path in answers} == answers
    assert "Такой страницы нет" in browser.get("/nowhere").text


def open_shop(browser):
    page = browser.submit("/admin/login/", username="olga", password=PASSWORD)
    secret = re.search(r"<code>([A-Z2-7]+)</code>", page)[1]
    browser.submit("/admin/second-step/", code=f"{totp(b32decode(secret)):06}")
    product = Product(
        browser, re.search(r"dz_[\w-]+", browser.submit("/admin/do/issue-key/", name="Shop"))[0]
    )
    product.call("PUT", "/seller", name="ООО «Пример»", inn="1234567894", kpp="123401001", bank_accounts=[])
    product.call("POST", "/plans", code="pro", name="Pro", price="990.00", interval="month")
    return product


def import_and_release(live, product, gateway, mail):
    due = {"collection": "card", "paid_until": live.today, "consent_date": "2020-01-01"}
    rows = [row(name, **due, card_token=gateway.save_card(name).token) for name in ("anna", "boris")]
    assert "2 created" in live.import_file(*rows)

    # Until staff release them, the old system may still be billing them.
    with psycopg.connect(live.settings["DATABASE_URL"], autocommit=True) as database:
        unseen = "SELECT FROM customers_customer WHERE next_action_at <= now()"
        wait_for(lambda: not database.execute(unseen).rowcount, 120)
    assert (product.items("/invoices"), gateway.payments, mail.inbox) == ([], {}, {})
    live.browser.submit("/admin/do/release-all/")


def check_renewals(live, product, gateway, mail):
    product.wait_for_letter("receipt", "anna")
    product.wait_for_letter("overdue", "boris")
    tries = sorted((one.card.customer, one.amount, one.status) for one in gateway.payments.values())
    assert tries == [("anna", 99_000, "paid"), ("boris", 99_000, "declined")]

    status, paid_until = product.subscription("anna", "status", "paid_until")
    assert (status, paid_until > str(live.today)) == ("active", True)
    assert product.subscription("boris", "status", "paid_until") == ("past_due", str(live.today))
    [paid], [unpaid] = (product.items(f"/invoices?customer={name}") for name in ("anna", "boris"))
    assert (paid["status"], unpaid["status"]) == ("paid", "open")

    [_receipt], [notice] = mail.inbox["anna"], mail.inbox["boris"]
    link = re.search(rf"{live.settings['BILLING_URL']}/pay/\S+", notice)[0]
    assert "990" in live.browser.read(link)
    pdf = live.browser.get(
        f"/api/v1/invoices/{paid['number']}/pdf", headers={"Authorization": f"Bearer {product.key}"}
    )
    assert pdf.content.startswith(b"%PDF")


def outlast_a_hung_redis(live, product):
    live.redis.process.send_signal(signal.SIGSTOP)
    try:
        report = live.import_file(row("vera", collection="link", paid_until=live.today))
        assert ("1 created" in report, "Traceback" in report) == (True, False)
        live.browser.submit("/admin/do/release-all/")
        assert "Обращения к Redis" in live.browser.read("/admin/status/")
    finally:
        live.redis.process.send_signal(signal.SIGCONT)
    wait_for(lambda: product.letters("vera"), 120)
