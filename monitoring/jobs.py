"""What staff call each process and background job, by the name of its heartbeat."""

from django.utils.translation import gettext_lazy as _

from billing.engine import tick
from core import aftermath
from core.nudges import Queue
from monitoring import pulse

PROCESSES = {
    pulse.SCHEDULER: _("Scheduler (beat)"),
    pulse.listener(Queue.CUSTOMERS): _("Worker for renewals and dunning"),
    pulse.listener(Queue.GATEWAYS): _("Worker for gateways and periodic jobs"),
    pulse.listener(Queue.MESSAGES): _("Worker for letters and webhooks"),
    pulse.WATCHDOG: _("Watchdog"),
}
# Each runs at every tick.
JOBS = {
    tick.BEAT: _("Looking for due work"),
    Queue.CUSTOMERS: _("Renewals and dunning"),
    Queue.GATEWAYS: _("Gateway calls"),
    Queue.MESSAGES: _("Sending letters"),
    tick.WEBHOOKS: _("Sending webhooks"),
    "bank_statements": _("Fetching statements from the bank"),
    "gateway_reconciliation": _("Reconciling with gateways"),
    "disputes": _("Asking gateways about disputes"),
    "after_silence": _("Asking gateways after a silence"),
    "usage": _("Noticing new usage"),
    "acts": _("Issuing acts"),
    "reports": _("Updating reports"),
    "digest": _("Managers' morning letters"),
    "statement_task": _("Closing the task for a missing statement"),
    "seller_details": _("Resuming billing that waited for the seller's details"),
    "old_api_answers": _("Clearing old API answers"),
    "old_failures": _("Clearing past errors"),
}
# These have a heartbeat only after a failure.
_OCCASIONAL = {
    aftermath.FOLLOW_UP: _("Work that follows a saved change"),
    aftermath.REDIS: _("Calls to Redis"),
}


def title(name: str) -> str:
    if name.startswith(wording := "wording of "):
        return f"{_('Wording of letters')}: {name.removeprefix(wording)}"
    return str((PROCESSES | JOBS | _OCCASIONAL).get(name, name))
