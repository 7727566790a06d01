"""The real settings in sandbox mode. `dev.py test` supplies the addresses of throw-away servers."""

import os

os.environ.update(
    BILLING_HOME=os.devnull,
    BILLING_MODE="sandbox",
    BILLING_URL="http://testserver",
    BILLING_SECRET_KEY="for-tests-only",
    BILLING_ENCRYPTION_KEYS="Zm9yLXRlc3RzLW9ubHktZm9yLXRlc3RzLW9ubHktMDA=",
    BILLING_GATEWAYS="{}",
    BILLING_LANGUAGE="ru",
    BILLING_TIME_ZONE="Europe/Moscow",
)
# Type checks load these settings too, and never connect.
os.environ.setdefault("DATABASE_URL", "postgres:///unused")
os.environ.setdefault("REDIS_URL", "redis+socket:///unused")

from billing_project.settings import *  # noqa: F403

BILLING_NUDGE_WORKERS = False
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
