"""The real settings in sandbox mode. `dev.py test` supplies the addresses of throw-away servers."""

import os

os.environ.update(
    BILLING_HOME=os.devnull,
    BILLING_MODE="sandbox",
    BILLING_URL="http://testserver",
    BILLING_SECRET_KEY="for-tests-only",
    BILLING_ENCRYPTION_KEYS="Zm9yLXRlc3RzLW9ubHktZm9yLXRlc3RzLW9ubHktMDA=",
    BILLING_GATEWAYS="{}",
    BILLING_BANK_TOKEN="",
    BILLING_LANGUAGE="ru",
    BILLING_TIME_ZONE="Europe/Moscow",
)
# Checks load these settings with no servers running; these addresses lead nowhere.
os.environ.setdefault("DATABASE_URL", "postgres:////dev/null/unused")
os.environ.setdefault("REDIS_URL", "redis+socket:///dev/null/unused")
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    os.environ["REDIS_URL"] = f"{os.environ['REDIS_URL'].rpartition('/')[0]}/{worker.removeprefix('gw')}"

from billing_project.settings import *  # noqa: F403

BILLING_NUDGE_WORKERS = False
# Its thread would outlive the test that started it, and open connections during others.
MIDDLEWARE = [name for name in MIDDLEWARE if name != "core.hung_database.free_threads"]  # noqa: F405
# Every test asks from one address.
BILLING_REQUESTS_A_MINUTE = {"pages": 0, "callbacks": 0, "api": 0}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise each test client begins by listing every static file.
WHITENOISE_AUTOREFRESH = True
