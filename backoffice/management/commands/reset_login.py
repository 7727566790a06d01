from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError, CommandParser

from backoffice.sections.system.login import let_back_in


class Command(BaseCommand):
    help = "Forget a staff member's authenticator app and failed logins."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")

    def handle(self, *args: Any, username: str, **options: Any) -> None:
        if (user := User.objects.filter(username=username).first()) is None:
            raise CommandError(f"There is no user called {username!r}.")
        let_back_in(user)
        self.stdout.write(f"{username} can log in with their password and set up an app again.")
