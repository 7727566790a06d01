"""Tells when billing has stopped working, even if nothing raised an error. It needs only the database.

A check is a function marked with `@watch` in one of the modules imported here.
"""

from datetime import datetime

from monitoring.watchdog import (
    books,  # noqa: F401
    debts,  # noqa: F401
    gateways,  # noqa: F401
    machinery,  # noqa: F401
    periods,  # noqa: F401
    refunds,  # noqa: F401
    reminders,  # noqa: F401
)
from monitoring.watchdog.checks import AUDITS, WATCHES, Finding, run

__all__ = ["Finding", "audit_findings", "findings"]


def findings(now: datetime) -> list[Finding]:
    """What is wrong at this moment of the billing clock; empty when all is well."""
    return run(WATCHES, now)


def audit_findings(now: datetime) -> list[Finding]:
    """Where the books disagree with themselves. This reads every invoice and payment."""
    return run(AUDITS, now)
