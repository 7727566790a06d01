"""Ways to look at real processes from outside."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

from cryptography.fernet import Fernet

ROOT = Path(__file__).resolve().parents[2]
ADDRESSES = ("BILLING_URL", "DATABASE_URL", "REDIS_URL")


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


def wait_for(condition, seconds=300):
    """It asks less often as time goes by, since asking takes the processor from what is awaited."""
    began = time.monotonic()
    while not condition():
        waited = time.monotonic() - began
        assert waited < seconds, "gave up waiting"
        time.sleep(min(0.05 + waited / 4, 0.5))


def clean_environment(**extra):
    """This process's environment without the settings that the test run itself lives on."""
    ours = ("BILLING_", "DATABASE_URL", "REDIS_URL", "EMAIL_URL", "DJANGO_", "PYTHONPATH")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)} | extra


LIVE = {
    "BILLING_HOME": os.devnull,
    "BILLING_URL": "https://billing.example.com",
    "BILLING_SECRET_KEY": "0123456789abcdef" * 4,
    "BILLING_ENCRYPTION_KEYS": Fernet.generate_key().decode(),
    "BILLING_FROM_EMAIL": "billing@example.com",
    # A test that sends letters names a server of its own.
    "EMAIL_URL": "smtp://127.0.0.1:0",
}


def manage(*arguments, **changes):
    """Run a command in live mode, in a process of its own. Returns its exit status and all that it said."""
    servers = {name: os.environ[name] for name in ("DATABASE_URL", "REDIS_URL")}
    environment = clean_environment(
        **{name: value for name, value in (LIVE | servers | changes).items() if value is not None}
    )
    done = subprocess.run(
        [sys.executable, ROOT / "manage.py", *arguments], env=environment, capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr
