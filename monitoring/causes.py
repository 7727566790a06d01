"""What can be behind a failing check, and what to do about it. `diagnosis` decides which of these it is."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from core import aftermath
from core.nudges import Queue
from dunning import blocker_tasks, brakes, seller_gaps
from monitoring import channels, watchdog
from payments.methods import invalid_cards


class Stops(Enum):
    NOTHING = auto()
    PART = auto()
    ALL = auto()


@dataclass(frozen=True)
class Cause:
    key: str
    title: StrOrPromise
    advice: StrOrPromise
    stops: Stops = Stops.NOTHING
    # The checks whose failing is the proof of it.
    shown_by: Collection[str] = ()
    # The checks that fail in its wake.
    explains: Collection[str] = ()
    # It also explains a check whose `sources` are all among these.
    sources: Collection[str] = ()
    # Where it is mended: the name of an admin page, and the slugs of staff actions.
    page: str = ""
    actions: Collection[str] = ()


STEPS = {
    "periods_unbilled",
    "usage_unbilled",
    "pauses_missed",
    "reminders_missed",
    "charges_missed",
    "past_due_missed",
    "notices_missed",
    "suspensions_missed",
    "endings_missed",
    "retention_missed",
}
_CALLS = {"attempts_in_doubt", "receipts_late", "refunds_stuck"}
_CHORES = {"usage_unnoticed", "acts_missed"}
_STALLS = {"queue_unserved", "work_stalled"}
_EVERYTHING = {"beat_silent", *_STALLS, *STEPS, *_CALLS, *_CHORES, "letters_stuck", "webhooks_stuck"}
_HELD_BY_A_PAUSE = {*STEPS, "acts_missed", "letters_stuck"}
_TASKS = "customers_stafftask_changelist"

DATABASE = Cause(
    "database",
    _("The database does not answer"),
    _("Start PostgreSQL, and check DATABASE_URL and the disk. Nothing else can be checked until it is back."),
    Stops.ALL,
)
DATABASE_FULL = Cause(
    "database_full",
    _("The database can store nothing more"),
    _(
        "Make room on PostgreSQL's disk, and see that it is not read-only. Work that failed is done again by itself."
    ),
    Stops.ALL,
    shown_by=["database_full"],
    explains={*_EVERYTHING, "job_failing", "customers_parked", "alerts_failing"},
)
COPY = Cause(
    "copy",
    _("This database is a copy"),
    _(
        "A copy charges and writes to nobody. If it is the real one, after a restore or a move, run "
        "“dozhim claim_database” on the server."
    ),
    Stops.ALL,
    shown_by=["paused", "database_full"],
    explains=_EVERYTHING,
)
PAUSED = Cause(
    "paused",
    _("Billing is paused"),
    _("Resume it once the reason is gone. Everything that fell due meanwhile is then done."),
    Stops.ALL,
    shown_by=["paused"],
    explains=_HELD_BY_A_PAUSE,
    actions=["unpause"],
)


def _stoppage(key: str, title: StrOrPromise, advice: StrOrPromise) -> Cause:
    return Cause(key, title, advice, Stops.ALL, explains=_EVERYTHING, sources=[aftermath.REDIS])


REDIS_DOWN = _stoppage(
    "redis_down",
    _("Redis does not answer"),
    _("Start Redis, and check REDIS_URL. Beat and the worker reconnect by themselves, and nothing is lost."),
)
WORKER_DEAD = _stoppage(
    "worker_dead",
    _("The worker is not running"),
    _(
        "The scheduler and Redis are working, but nobody takes the work. Start the Celery worker "
        "(dozhim-worker), and see its log for why it stopped. It then catches up by itself."
    ),
)
BEAT_DEAD = _stoppage(
    "beat_dead",
    _("The scheduler is not running"),
    _(
        "The worker is alive, but nothing tells it to look for work. Start Celery beat (dozhim-beat), and see "
        "its log for why it stopped. Billing then catches up by itself."
    ),
)
BOTH_DEAD = _stoppage(
    "worker_and_beat_dead",
    _("Neither the worker nor the scheduler is running"),
    _(
        "Start the Celery worker and beat (dozhim-worker, dozhim-beat). Until then, “dozhim run_billing” does "
        "the due work once."
    ),
)
WORKER_STUCK = _stoppage(
    "worker_stuck",
    _("The worker is running, but gets nothing done"),
    _(
        "Look in its log, and in PostgreSQL for a transaction left open; then restart it. Check that it has the "
        "same REDIS_URL as beat."
    ),
)


def _unserved(queue: Queue, title: StrOrPromise, stops: Stops, explains: Collection[str]) -> Cause:
    advice = _("Start a worker for it, or restart the present one with --queues=customers,gateways,messages.")
    return Cause(f"{queue}_unserved", title, advice, stops, explains={*_STALLS, *explains})


UNSERVED = {
    # The tick itself comes through this one.
    Queue.CUSTOMERS: _unserved(
        Queue.CUSTOMERS, _("No worker serves the queue “customers”"), Stops.ALL, _EVERYTHING
    ),
    Queue.GATEWAYS: _unserved(
        Queue.GATEWAYS,
        _("No worker serves the queue “gateways”"),
        Stops.PART,
        {*_CALLS, *_CHORES, "past_due_missed"},
    ),
    Queue.MESSAGES: _unserved(
        Queue.MESSAGES,
        _("No worker serves the queue “messages”"),
        Stops.PART,
        {"letters_stuck", "webhooks_stuck"},
    ),
}

MAIL_DOWN = Cause(
    "mail_down",
    _("The mail server is not taking letters"),
    _(
        "Check the mail server, EMAIL_URL and BILLING_FROM_EMAIL. Letters wait and go out by themselves, and "
        "nobody is suspended before their warning has gone."
    ),
    Stops.PART,
    shown_by=["letters_stuck"],
    sources=[channels.MAIL],
    page="notifications_message_changelist",
)
GATEWAY_DOWN = Cause(
    "gateway_down",
    _("A payment gateway is down"),
    _(
        "Look at the gateway's status page and at this server's network. Charges go on by themselves when it "
        "answers, and customers lose no attempts."
    ),
    Stops.PART,
    shown_by=["gateway_down"],
    explains={
        "gateway_refusing",
        "reconciliation_failing",
        "gateway_lists_unread",
        "past_due_missed",
        *_CALLS,
    },
    page="gateways",
)
GATEWAY_UNASKED = Cause(
    "gateway_unasked",
    _("A payment gateway has yet to say what it took while billing was away"),
    _(
        "Until it does, nothing is charged there, and those who pay there are not chased. It is asked every minute; "
        "if an error is shown, fix it."
    ),
    Stops.PART,
    explains={"gateway_refusing", "charges_missed", "past_due_missed", "receipts_late"},
    sources=["after_silence"],
    page="gateways",
)
MASS_SUSPENSION = Cause(
    "suspensions_held",
    _("A brake is holding today's suspensions"),
    _("Check first that payments are arriving and are being booked."),
    Stops.PART,
    sources=[brakes.MASS_SUSPENSION],
    actions=["allow-suspensions"],
)
NO_STATEMENT = Cause(
    "no_statement",
    _("Dunning is waiting for a bank statement"),
    _("Upload one through the last working day. Until then, nobody who pays by transfer is suspended."),
    Stops.PART,
    sources=[blocker_tasks.STATEMENT],
    actions=["upload-statement"],
)
UNRELEASED = Cause(
    "imports_held",
    _("Imported subscribers are not billed yet"),
    _("Stop billing them in the old system, then release them here."),
    sources=[brakes.IMPORTED],
    actions=["release-all"],
)
# By the kind of open task that shows each.
WAITS = {kind: cause for cause in (MASS_SUSPENSION, NO_STATEMENT, UNRELEASED) for kind in cause.sources}

# What fails in the wake of a job that raises errors.
AFTER_A_JOB: dict[str, Collection[str]] = {
    Queue.CUSTOMERS: {*STEPS, "work_stalled"},
    Queue.GATEWAYS: {*_CALLS, "work_stalled"},
    Queue.MESSAGES: {"letters_stuck", "work_stalled"},
    "after_silence": {"charges_missed", "past_due_missed", "work_stalled"},
    "usage": {"usage_unnoticed"},
    "acts": {"acts_missed"},
}

_LABELS = {check.name: check.label for check in watchdog.WATCHES}


def _own(
    check: str,
    advice: StrOrPromise,
    page: str = "",
    *,
    stops: Stops = Stops.NOTHING,
    explains: Collection[str] = (),
    sources: Collection[str] = (),
) -> Cause:
    """For a check that names its cause itself. If another cause explains it, it is that one's symptom."""
    return Cause(
        check, _LABELS[check], advice, stops, explains={check, *explains}, sources=sources, page=page
    )


_AT_THE_GATEWAY = _("Look each one up in the gateway's own cabinet, and record here what happened.")
_PUT_IT_BACK = _("Put the gateway back in BILLING_GATEWAYS under the same name.")
_READ_THE_ERROR = _("Fix the error shown. It is tried again by itself.")

# The likeliest to be behind the others come first.
OF_CHECKS = [
    _own(
        "seller_incomplete",
        _("Complete the seller's details. Billing goes on within a minute."),
        "seller",
        stops=Stops.PART,
        explains=["periods_unbilled", "usage_unbilled"],
        sources=seller_gaps.TASKS,
    ),
    _own(
        "attempts_without_gateway", _PUT_IT_BACK, "gateways", stops=Stops.PART, explains=["attempts_in_doubt"]
    ),
    _own("cards_without_gateway", _PUT_IT_BACK, "gateways", stops=Stops.PART, explains=["gateway_refusing"]),
    _own(
        "invoices_without_gateway",
        _("Add a gateway for that currency to BILLING_GATEWAYS. Those customers are not chased meanwhile."),
        "gateways",
        stops=Stops.PART,
    ),
    _own(
        "cards_called_invalid",
        _("Check that its credentials are this shop's, then say under Payment gateways that it is mended."),
        "gateways",
        stops=Stops.PART,
        sources=[invalid_cards.TASK],
    ),
    _own(
        "gateway_refusing",
        _(
            "It may be refusing the shop itself. Read its answer under Payment gateways, and check the credentials "
            "and the contract. Customers lose no attempts."
        ),
        "gateways",
        stops=Stops.PART,
        explains=["reconciliation_failing", "gateway_lists_unread", "past_due_missed"],
    ),
    _own("job_failing", _READ_THE_ERROR),
    _own("customers_parked", _READ_THE_ERROR, explains=STEPS),
    _own(
        "work_stalled",
        _("See that a worker serves the queue named, and look in PostgreSQL for a transaction left open."),
        stops=Stops.PART,
        explains=STEPS,
    ),
    Cause(
        "work_missed",
        _("Work that was due has not been done"),
        _(
            "After an outage it is caught up by itself, from 10:00 to 22:00. If it stays, run “dozhim run_billing”, "
            "and open a customer below: their timeline shows where it stopped."
        ),
        Stops.PART,
        explains={*STEPS, *_CHORES},
    ),
    _own(
        "letters_stuck",
        _("Read the mail server's answer, and correct the address if it is at fault."),
        "notifications_message_changelist",
    ),
    _own(
        "webhooks_stuck",
        _("Mend or remove the endpoint, and resend what was given up."),
        "notifications_endpoint_changelist",
    ),
    _own("attempts_in_doubt", _AT_THE_GATEWAY, _TASKS),
    _own("refunds_stuck", _AT_THE_GATEWAY, "payments_refund_changelist"),
    _own("refunds_failed", _("Refund the money another way, or close the task."), _TASKS),
    _own(
        "disputes_unanswered",
        _("Send the evidence, or record the result."),
        "payments_dispute_changelist",
    ),
    _own(
        "receipts_failed",
        _("Send each again, or record that it was issued another way."),
        "payments_receipt_changelist",
    ),
    _own(
        "receipts_late",
        _("See that the till is on and that its callbacks arrive."),
        "payments_receipt_changelist",
    ),
    _own("reconciliation_failing", _READ_THE_ERROR, "gateways"),
    _own("gateway_lists_unread", _READ_THE_ERROR, "gateways"),
    _own("staff_tasks_waiting", _("Answer the tasks that billing is waiting for."), _TASKS),
    _own("alerts_failing", _READ_THE_ERROR),
    Cause(
        "books",
        _("The books do not add up"),
        _(
            "It means a bug, or a change made by hand in the database. Pause billing, and compare the rows that "
            "“dozhim check_billing” names with a backup before correcting anything."
        ),
        explains=[check.name for check in watchdog.AUDITS],
    ),
]
