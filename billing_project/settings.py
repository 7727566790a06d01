"""Settings come from the environment first, then from the file `$BILLING_HOME/env`."""

import re
import socket
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from cryptography.fernet import Fernet, MultiFernet
from django.core.exceptions import ImproperlyConfigured

django_stubs_ext.monkeypatch()

env = environ.Env()
BILLING_HOME = Path(env.str("BILLING_HOME", "var")).resolve()
if (BILLING_HOME / "env").exists():
    env.read_env(BILLING_HOME / "env")

_PACKAGE = Path(__file__).resolve().parent
# The wheel carries templates and translations inside this package; a checkout keeps them beside it.
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

BILLING_MODE = env.str("BILLING_MODE", "live")
if BILLING_MODE not in ("live", "sandbox"):
    raise ImproperlyConfigured(f"BILLING_MODE must be 'live' or 'sandbox', not {BILLING_MODE!r}.")
SANDBOX = BILLING_MODE == "sandbox"

BILLING_URL = env.str("BILLING_URL").rstrip("/")
# Where customers go back to after paying.
BILLING_PRODUCT_URL = env.str("BILLING_PRODUCT_URL", "")
SECRET_KEY = env.str("BILLING_SECRET_KEY")
# The first key encrypts card tokens; the others only read what they once encrypted.
BILLING_ENCRYPTION_KEYS: list[str] = env.list("BILLING_ENCRYPTION_KEYS")
if not SANDBOX and len(SECRET_KEY) < 32:
    raise ImproperlyConfigured("BILLING_SECRET_KEY must be at least 32 random characters.")
try:
    MultiFernet(map(Fernet, BILLING_ENCRYPTION_KEYS))
except ValueError as error:
    raise ImproperlyConfigured(f"BILLING_ENCRYPTION_KEYS: {error}") from error
BILLING_CLOCK = "sandbox.clock.read" if SANDBOX else "django.utils.timezone.now"
# How every transaction that moved money or changed an agreement ends, whichever app began it.
BILLING_SETTLE = "billing.settling.settle"
BILLING_BATCH_SIZE = env.int("BILLING_BATCH_SIZE", 500)
# Each gateway call takes a thread. A gateway whose limit is higher is shared among several processes.
BILLING_CALLS_PER_PROCESS = env.int("BILLING_CALLS_PER_PROCESS", 32)
# How many threads of a web process may wait for gateways at once. Keep it below gunicorn's --threads.
BILLING_GATEWAY_THREADS = env.int("BILLING_GATEWAY_THREADS", 4)
BILLING_LEASE_SECONDS = env.int("BILLING_LEASE_SECONDS", 180)
BILLING_MAIL_CONNECTIONS = env.int("BILLING_MAIL_CONNECTIONS", 3)
# A day that would suspend more than both of these waits for staff.
BILLING_BRAKE_COUNT = env.int("BILLING_BRAKE_COUNT", 50)
BILLING_BRAKE_PERCENT = env.int("BILLING_BRAKE_PERCENT", 10)
# Periodic jobs. The name keys the job's heartbeat, so it stays when the function moves.
BILLING_CHORES = {
    "after_silence": "payments.reconciliation.after_silence.watch",
    "old_api_answers": "api.idempotency.forget_old_answers",
    "old_failures": "core.aftermath.forget_old_failures",
    "usage": "subscriptions.usage_intake.notice_arrivals",
    "acts": "reports.act_issuing.issue_due",
    "reports": "reports.chore.update_reports",
    "bank_statements": "sandbox.demo.bank.poll" if SANDBOX else "payments.bank.polling.poll",
    "gateway_reconciliation": "payments.reconciliation.daily.compare_daily",
    "disputes": "payments.disputes.reported.scan",
    "statement_task": "dunning.blocker_tasks.close_statement_task",
    "seller_details": "dunning.seller_gaps.resume_billing",
    "digest": "backoffice.digest.send",
}
BILLING_NUDGE_WORKERS = True
BILLING_COUNTRY = env.str("BILLING_COUNTRY", "RU")
# How many of our own reverse proxies append to X-Forwarded-For.
BILLING_PROXIES = env.int("BILLING_PROXIES", 0)
# From one address; zero lifts the limit.
BILLING_REQUESTS_A_MINUTE = {
    "pages": env.int("BILLING_PAGES_A_MINUTE", 600),
    "callbacks": env.int("BILLING_CALLBACKS_A_MINUTE", 12_000),
    "api": env.int("BILLING_API_CALLS_A_MINUTE", 60_000),
}
BILLING_REQUIRE_TOTP = env.bool("BILLING_REQUIRE_TOTP", not SANDBOX)

# Name -> the adapter's dotted path under "class", and its options. New payments go to the first one
# that takes the customer's currency.
try:
    BILLING_GATEWAYS: dict[str, dict[str, Any]] = env.json("BILLING_GATEWAYS", {})
except ValueError as error:
    raise ImproperlyConfigured(f"BILLING_GATEWAYS is not valid JSON: {error}.") from None
if not isinstance(BILLING_GATEWAYS, dict):
    raise ImproperlyConfigured('BILLING_GATEWAYS must be a JSON object: {"name": {"class": ...}}.')
if SANDBOX:
    BILLING_GATEWAYS.setdefault("sandbox", {"class": "sandbox.gateway.SandboxGateway"})

# T-Bank's statement API. It is polled only if there is a token.
BILLING_BANK_TOKEN = env.str("BILLING_BANK_TOKEN", "")
BILLING_BANK_URL = env.str("BILLING_BANK_URL", "")
BILLING_BANK_CA_FILE = env.str("BILLING_BANK_CA_FILE", "")
BILLING_BANK_ACCOUNTS: list[str] = env.list("BILLING_BANK_ACCOUNTS", default=[])
BILLING_BANK_POLL_MINUTES = env.int("BILLING_BANK_POLL_MINUTES", 15)

# The watchdog. Administrators get its letters in any case.
BILLING_ALERT_EMAILS = [one.strip() for one in env.list("BILLING_ALERT_EMAILS", default=[]) if one.strip()]
# Apprise's addresses, which hold their tokens. A comma within one, as in `?to=a,b`, separates nothing.
BILLING_ALERT_URLS = [
    one for one in re.split(r"[\s,]+(?=\w+://)|\s+", env.str("BILLING_ALERT_URLS", "").strip(", ")) if one
]
BILLING_PING_URL = env.str("BILLING_PING_URL", "")
BILLING_WATCH_SECONDS = env.int("BILLING_WATCH_SECONDS", 300)

BILLING_APPS = [
    "core",
    "customers",
    "notifications",
    "invoices",
    "subscriptions",
    "payments",
    "dunning",
    "billing",
    "reports",
    "monitoring",
    "portal",
    "api",
    "backfills",
    "backoffice",
    *(["sandbox"] if SANDBOX else []),
]
INSTALLED_APPS = [
    "unfold.apps.BasicAppConfig",
    "backoffice.apps.StaffAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.postgres",
    "axes",
    "django_otp",
    "django_otp.plugins.otp_totp",
    "ninja",
    "pgtrigger",
    *BILLING_APPS,
    "billing_project",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "core.hung_database.free_threads",
    "billing_project.short_cut.for_callbacks",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_otp.middleware.OTPMiddleware",
    "billing_project.limits.limit_requests",
    "backoffice.second_step.require_code",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "billing_project.urls"
WSGI_APPLICATION = "billing_project.wsgi.application"
# Dozhim lives at the root of its host. Left unset, gunicorn lets a request's header supply a prefix.
FORCE_SCRIPT_NAME = ""
ALLOWED_HOSTS = [urlsplit(BILLING_URL).hostname, *env.list("BILLING_EXTRA_HOSTS", default=["localhost"])]
CSRF_TRUSTED_ORIGINS = [BILLING_URL]
_HTTPS = BILLING_URL.startswith("https://")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _HTTPS
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = _HTTPS
SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60 if _HTTPS else 0
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if BILLING_PROXIES else None
# Probes and scrapers reach the process directly, not through the proxy.
SECURE_REDIRECT_EXEMPT = [r"^health(/live)?/?$", r"^metrics$"]
SESSION_ENGINE = "core.sessions"
SESSION_COOKIE_AGE = 12 * 60 * 60

DATABASES = {"default": {**env.db("DATABASE_URL"), "CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}}
if DATABASES["default"]["ENGINE"] != "django.db.backends.postgresql":
    raise ImproperlyConfigured("DATABASE_URL must name a PostgreSQL database.")
# A host that has vanished closes no connection. Without these, a process would wait for it for hours.
DATABASES["default"]["OPTIONS"] = {
    "connect_timeout": 5,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
    **DATABASES["default"].get("OPTIONS", {}),
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

STATIC_URL = "/static/"
# Served straight from the installed apps, so there is no collectstatic step to forget.
WHITENOISE_USE_FINDERS = True

UNFOLD = {
    "SITE_TITLE": "Dozhim",
    "SITE_HEADER": "Dozhim",
    "SITE_SYMBOL": "receipt_long",
    "SITE_URL": None,
    "SHOW_LANGUAGES": True,
    "STYLES": [f"{STATIC_URL}backoffice/admin.css"],
    "SCRIPTS": [f"{STATIC_URL}backoffice/admin.js"],
}
LOGIN_REDIRECT_URL = "admin:index"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
# By name and address together, so that a stranger cannot lock staff out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_CLIENT_IP_CALLABLE = "core.addresses.sender_of"
AXES_LOCKOUT_TEMPLATE = "backoffice/locked_out.html"
AXES_RESET_ON_SUCCESS = True
AXES_ENABLE_ADMIN = False
OTP_TOTP_ISSUER = "Dozhim"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword")
]

TIME_ZONE = env.str("BILLING_TIME_ZONE", "Europe/Moscow")
USE_TZ = True
LANGUAGE_CODE = env.str("BILLING_LANGUAGE", "ru")
LANGUAGES = [("ru", "Русский"), ("en", "English")]
LOCALE_PATHS = [_ASSETS / "locale"]

# A live system must name its mail server: a letter that went nowhere would count as a warning.
vars().update(env.email_url("EMAIL_URL", **({"default": "dummymail://"} if SANDBOX else {})))
if SANDBOX:
    SANDBOX_EMAIL_BACKEND, EMAIL_BACKEND = vars()["EMAIL_BACKEND"], "sandbox.mail.KeepDemoLetters"
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = env.str("BILLING_FROM_EMAIL", **({"default": "billing@example.com"} if SANDBOX else {}))

CELERY_BROKER_URL = env.str("REDIS_URL")
CELERY_TASK_IGNORE_RESULT = True
# If Redis is away, the next beat finds the work anyway.
CELERY_TASK_PUBLISH_RETRY = False
CELERY_BROKER_TRANSPORT_OPTIONS = {
    "socket_connect_timeout": 1,
    # For a Redis that takes the connection and then says nothing.
    "socket_timeout": 2,
    # An idle worker only listens, so no time-out would tell it that the host of Redis has vanished.
    "socket_keepalive": True,
    "socket_keepalive_options": {
        getattr(socket, name): value
        for name, value in (("TCP_KEEPIDLE", 30), ("TCP_KEEPINTVL", 10), ("TCP_KEEPCNT", 3))
        if hasattr(socket, name)
    },
    "max_retries": 0,
    # No nudge needs redelivery, and with it a worker that holds one dies when Redis does.
    "ack_emulation": False,
}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
# Tasks to a database connection. By default each has a new one, which costs more than most tasks do.
CELERY_DB_REUSE_MAX = 1000
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
BILLING_TICK_SECONDS = env.int("BILLING_TICK_SECONDS", 60)
CELERY_BEAT_SCHEDULE = {
    "tick": {"task": "dunning.tick", "schedule": BILLING_TICK_SECONDS, "options": {"expires": 60}}
}
CELERY_BEAT_SCHEDULER = "monitoring.celery_pulse:Scheduler"
CELERY_IMPORTS = ["monitoring.celery_pulse"]
CELERY_TASK_DEFAULT_QUEUE = "customers"

BILLING_LOG_FORMAT = env.str("BILLING_LOG_FORMAT", "text" if SANDBOX else "json")
if BILLING_LOG_FORMAT not in ("json", "text"):
    raise ImproperlyConfigured(f"BILLING_LOG_FORMAT must be 'json' or 'text', not {BILLING_LOG_FORMAT!r}.")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "core.logs.JsonFormatter"}, "text": {"()": "core.logs.TextFormatter"}},
    "handlers": {
        "console": {"class": "logging.StreamHandler", "formatter": BILLING_LOG_FORMAT},
        "none": {"class": "logging.NullHandler"},
    },
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "dozhim.timeline": {"level": "INFO" if env.bool("BILLING_LOG_TIMELINE", False) else "WARNING"},
        # It quotes addresses and the tokens in them. `monitoring.channels` reports its failures.
        "apprise": {"handlers": ["none"], "propagate": False},
    },
}
