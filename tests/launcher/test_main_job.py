"""The main job on a real `up`. The clock only jumps, so beat and the worker do all of the work."""

import signal
import subprocess
import sys
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.launcher.outsiders import Browser, Product
from tests.support.processes import ADDRESSES, ROOT, clean_environment, is_listening, wait_for

CARDS = {"failing": ["insufficient_funds"], "cardless": None, "payer": ["insufficient_funds"]}


@pytest.mark.long_run
def test_beat_and_the_worker_chase_three_subscribers_and_the_watchdog_outlives_them(up, mail):
    run = up("--empty", EMAIL_URL=mail.url, BILLING_TICK_SECONDS="3")
    settings = run.settings()
    assert (run.home / "env").stat().st_mode & 0o777 == 0o600
    assert (settings["BILLING_MODE"], settings["EMAIL_URL"]) == ("sandbox", mail.url)
    second = up()
    assert second.end() == 1
    assert second.said("already running")
    assert run.settings() == settings

    with Browser(settings["BILLING_URL"], urlsplit(settings["BILLING_URL"]).port) as browser:
        product = Product(browser, settings["BILLING_API_KEY"])
        sign_up(product)
        chase(product, mail)
        lose_all_but_the_web_and_the_database(product, run)

    assert run.end(signal.SIGINT) == 0
    assert not any(is_listening(settings[name]) for name in ADDRESSES)
    assert not (run.home / "env").exists()


def sign_up(product):
    product.jump("02-01")
    product.call("PUT", "/seller", name="Example", inn="1234567894", kpp="123401001", bank_accounts=[])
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
    children = {"watch_billing": "watchdog", " beat ": "beat", "redis-server": "Redis", " worker ": "worker"}
    for marker, name in children.items():
        run.kill_child(marker)
        wait_for(lambda name=name: run.said(f"{name} was killed by signal 9"))
    assert product.health() == (200, [])

    product.jump("04-01")
    with psycopg.connect(run.settings()["DATABASE_URL"]) as database:
        # Heartbeats run on real time, which no call can move.
        database.execute("UPDATE core_heartbeat SET ran_at = ran_at - interval '6 minutes'")
    wait_for(lambda: "job_failing" in product.health()[1], 60)
    assert product.health() == (503, ["beat_silent", "job_failing", "periods_unbilled"])
    check = subprocess.run(
        [sys.executable, ROOT / "manage.py", "check_billing"],
        env=clean_environment(BILLING_HOME=str(run.home)),
        capture_output=True,
        text=True,
    )
    assert check.returncode == 1
    assert "Periods have not been invoiced (1; the oldest is 1 h old)\n    payer" in check.stdout
