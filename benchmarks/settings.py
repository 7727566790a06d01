"""The real settings, with a clock that stands still and a gateway that answers from memory."""

import os

from benchmarks import tally

tally.start_counting()
os.environ.update(
    BILLING_HOME=os.devnull,
    BILLING_MODE="sandbox",
    BILLING_URL="http://testserver",
    BILLING_SECRET_KEY="for-benchmarks-only",
    BILLING_ENCRYPTION_KEYS="Zm9yLXRlc3RzLW9ubHktZm9yLXRlc3RzLW9ubHktMDA=",
    BILLING_BANK_TOKEN="",
    BILLING_LANGUAGE="ru",
    BILLING_TIME_ZONE="Europe/Moscow",
    BILLING_PAGES_A_MINUTE="1000000",
    EMAIL_URL=f"smtp://127.0.0.1:{os.environ['BENCHMARK_MAIL_PORT']}",
    BILLING_CALLBACKS_A_MINUTE="1000000",
)

from billing_project.settings import *  # noqa: E402, F403

EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
# The sandbox's clock costs a query a reading, which a live system does not pay.
BILLING_CLOCK = "benchmarks.stand_ins.read_clock"
BILLING_GATEWAYS = {"benchmark": {"class": "benchmarks.stand_ins.TimedGateway"}}
