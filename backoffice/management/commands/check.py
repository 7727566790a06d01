from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management.commands import check
from django.db import Error as DatabaseError
from django.utils import translation

from backoffice import first_hour
from backoffice.first_hour import State


class Command(check.Command):
    help = f"{check.Command.help} With --deploy, also lists the steps of setting up and which are done."

    def handle(self, *app_labels: Any, **options: Any) -> None:
        """The steps are no warnings: a deployment script runs this before anyone can have taken them."""
        super().handle(*app_labels, **options)
        if not options["deploy"] or options["list_tags"] or options["tags"] or app_labels:
            return
        try:
            states = first_hour.states()
        except (DatabaseError, ImproperlyConfigured):
            # The check also runs where there is no database yet, or before `migrate`.
            return
        with translation.override("en"):
            left = sum(state is State.TO_DO for _step, state in states)
            verdict = f"{left} of {len(states)} steps left" if left else "nothing is left"
            self.stdout.write(f"\nSetting up: {verdict}. {settings.BILLING_URL}/admin/start/")
            for step, state in states:
                self.stdout.write(
                    f"  {state:<9} {step.title}" + (f". {step.about}" if state is State.TO_DO else "")
                )
                for line in step.setting().splitlines() if state is State.TO_DO else ():
                    self.stdout.write(f"{'':<14}{line}")
