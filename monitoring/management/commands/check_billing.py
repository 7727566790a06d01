from datetime import timedelta
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import InterfaceError, OperationalError
from django.utils import translation

from core import clock
from monitoring import diagnosis, watchdog


class Command(BaseCommand):
    help = "Check that billing is being done and that the books add up. Exits with 1 and the reasons if not."

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            # Like the other commands, it speaks English whatever language the pages use.
            with translation.override("en"):
                now = clock.now()
                found = [*watchdog.findings(now), *watchdog.audit_findings(now)]
                lines = diagnosis.in_words(diagnosis.diagnose(found), _symptom)
        except (OperationalError, InterfaceError) as error:
            raise CommandError(f"database: The database does not answer. {error}") from error
        for line in lines:
            self.stdout.write(line)
        if found:
            raise CommandError(f"Failing: {', '.join(finding.name for finding in found)}.")
        self.stdout.write(
            "No check fails yet, and the books add up."
            if lines
            else "Billing is healthy and the books add up."
        )


def _symptom(finding: watchdog.Finding) -> str:
    oldest = f"; the oldest is {_in_words(finding.age)} old" if finding.age is not None else ""
    return f"{finding.name}: {finding.label} ({finding.count}{oldest})"


def _in_words(age: timedelta) -> str:
    hours, minutes = divmod(max(age, timedelta()) // timedelta(minutes=1), 60)
    parts = zip((*divmod(hours, 24), minutes), ("d", "h", "min"), strict=True)
    return " ".join(f"{count} {unit}" for count, unit in parts if count) or "under a minute"
