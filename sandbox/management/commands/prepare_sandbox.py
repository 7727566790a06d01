import os
from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError

from api import keys

VARIABLES = ("BILLING_ADMIN_USER", "BILLING_ADMIN_PASSWORD", "BILLING_API_KEY")


class Command(BaseCommand):
    help = f"Create the sandbox's administrator and API key from {', '.join(VARIABLES)}. Safe to repeat."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--demo", action="store_true", help="fill an empty system with demo data")

    def handle(self, *args: Any, demo: bool, **options: Any) -> None:
        if missing := [name for name in VARIABLES if not os.environ.get(name)]:
            raise CommandError(f"Set {', '.join(missing)} in the environment.")
        username, password, secret = (os.environ[name] for name in VARIABLES)
        admin, _ = User.objects.get_or_create(username=username)
        # Hashing the same password again would end the administrator's login on every start.
        if not (admin.password and admin.check_password(password)):
            admin.set_password(password)
        admin.is_active = admin.is_staff = admin.is_superuser = True
        admin.save()
        keys.issue("sandbox", secret=secret)
