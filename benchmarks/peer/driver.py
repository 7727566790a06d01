"""Drives django-plans, in an environment of its own: `driver.py URL COUNT`, on the empty database at URL.

It seeds due renewals, prints "ready", waits for a line, renews them all, and prints what that cost as JSON.
"""

import json
import os
import sys
import time
from datetime import timedelta
from urllib.parse import urlsplit

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

URL, COUNT = urlsplit(sys.argv[1]), int(sys.argv[2])
COMPANY = {"street": "Street 1", "zipcode": "101000", "city": "Moscow", "country": "RU"}


class FlatTax:
    """The default policy asks a tax service over the network."""

    @staticmethod
    def get_tax_rate(tax_id, country_code, request=None):
        return 22, True


settings.configure(
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": URL.path[1:],
            "USER": URL.username,
            "PASSWORD": URL.password,
            "HOST": URL.hostname,
            "PORT": URL.port,
        }
    },
    INSTALLED_APPS=[
        "django.contrib.auth",
        "django.contrib.contenttypes",
        "django.contrib.sites",
        "ordered_model",
        "sequences",
        "plans",
    ],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}],
    SITE_ID=1,
    ROOT_URLCONF="plans.urls",
    PLANS_AUTORENEW_SCHEDULE=[timedelta(0)],
    PLANS_CURRENCY="RUB",
    PLANS_TAX=22,
    PLANS_TAX_COUNTRY="RU",
    PLANS_TAXATION_POLICY="__main__.FlatTax",
    PLANS_INVOICE_ISSUER={
        f"issuer_{k}": v for k, v in {**COMPANY, "name": "Seller", "tax_number": "1"}.items()
    },
    EMAIL_HOST="127.0.0.1",
    EMAIL_PORT=int(os.environ["BENCHMARK_MAIL_PORT"]),
    DEFAULT_FROM_EMAIL="billing@example.com",
)
django.setup()

from django.contrib.auth.models import User  # noqa: E402
from plans import models, signals, tasks  # noqa: E402


def seed():
    call_command("migrate", verbosity=0)
    plan = models.Plan.objects.create(name="Pro", available=True)
    pricing = models.Pricing.objects.create(name="Month", period=30)
    models.PlanPricing.objects.create(plan=plan, pricing=pricing, price=990)
    users = User.objects.bulk_create(User(username=f"c{n}", email=f"c{n}@example.com") for n in range(COUNT))
    models.BillingInfo.objects.bulk_create(
        models.BillingInfo(user=u, name=u.username, **COMPANY) for u in users
    )
    held = models.UserPlan.objects.bulk_create(
        models.UserPlan(user=user, plan=plan, expire=timezone.localdate(), active=True) for user in users
    )
    terms = {"pricing": pricing, "amount": 990, "tax": 22, "currency": "RUB", "token": "token"}
    by_task = models.RecurringUserPlan.RENEWAL_TRIGGERED_BY.TASK
    models.RecurringUserPlan.objects.bulk_create(
        models.RecurringUserPlan(user_plan=one, renewal_triggered_by=by_task, token_verified=True, **terms)
        for one in held
    )


def pay_at_once(user, **kwargs):
    user.userplan.recurring.create_renew_order().complete_order()


def renew():
    queries = 0

    def count(run, *arguments):
        nonlocal queries
        queries += 1
        return run(*arguments)

    signals.account_automatic_renewal.connect(pay_at_once)
    started = time.process_time()
    with connection.execute_wrapper(count):
        tasks.autorenew_account()
    python_cpu = time.process_time() - started
    renewed = models.UserPlan.objects.filter(expire__gt=timezone.localdate()).count()
    return {"python_cpu": python_cpu, "queries": queries, "renewed": renewed}


seed()
print("ready", flush=True)
input()
print(json.dumps(renew()), flush=True)
