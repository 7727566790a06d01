"""Importing subscribers: the file, its columns, the result, and only then the import.

The file holds card tokens and personal data, so it is never stored. It stays in the browser, which sends it with
each step.
"""

import hashlib
import secrets
from collections.abc import Iterator, Sequence
from typing import Any

from django.contrib import messages
from django.contrib.admin.models import CHANGE, LogEntry
from django.db import connection, transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.crypto import salted_hmac
from django.utils.translation import get_language, gettext
from django.utils.translation import gettext_lazy as _

from backfills.subscriber_import.columns import status_word
from backfills.subscriber_import.subscribers import import_subscribers
from backfills.subscriber_import.summary import Summary
from backfills.tables.reader import RowError
from backoffice import display, navigation
from backoffice.panels import Panel
from backoffice.roles import Ability
from backoffice.sections.start.import_form import LIMITS, ChoicesForm
from core import clock, phrases
from core.files import MEGABYTE, UnreadableFile
from subscriptions.models import Collection

_MOST_LISTED = 200
_LOGGED_AS = "import-subscribers"


@navigation.page("import/", "import", needs=Ability.OPERATE)
def import_page(request: HttpRequest) -> HttpResponse:
    def show(**context: Any) -> HttpResponse:
        limits = {"megabytes": LIMITS.bytes // MEGABYTE, "rows": LIMITS.rows, "most_bytes": LIMITS.bytes}
        template = "backoffice/start/import.html"
        return navigation.render(request, _("Import subscribers"), template, **limits, **context)

    if request.method != "POST":
        return show()
    try:
        data = _uploaded(request)
        form = ChoicesForm(data, request.POST)
    except UnreadableFile as error:
        where = gettext("Row %(row)s: %(fault)s") % {"row": error.row, "fault": error}
        return show(refusal=where if error.row else str(error))
    if not form.is_valid():
        return show(form=form)
    facts = [hashlib.sha256(data).hexdigest(), form.choices(), form.attested()]
    seen = salted_hmac("subscriber import", repr(facts), algorithm="sha256").hexdigest()
    if request.POST.get("seen") != seen:
        summary = _run(data, form, dry_run=True)
    elif (imported := _run_once(request, data, form)) and imported.errors:
        summary = imported
    else:
        return redirect("admin:import-forecast")
    return show(
        form=form,
        panels=list(_result(summary)),
        seen="" if summary.errors else seen,
        once=secrets.token_hex(16),
    )


def _uploaded(request: HttpRequest) -> bytes:
    file: Any = request.FILES.get("file")
    if file is None:
        raise UnreadableFile(gettext("Choose the file."))
    if file.size > LIMITS.bytes:
        message = gettext("The file is over %(most)s MB. Split it up, or use dozhim import_subscriptions.")
        raise UnreadableFile(message % {"most": LIMITS.bytes // MEGABYTE})
    return bytes(file.read())


def _run(data: bytes, form: ChoicesForm, *, dry_run: bool) -> Summary:
    return import_subscribers(
        data,
        now=clock.now(),
        dry_run=dry_run,
        choices=form.choices(),
        limits=LIMITS,
        always_hold=True,
        language=get_language(),
        **form.attested(),
    )


def _run_once(request: HttpRequest, data: bytes, form: ChoicesForm) -> Summary | None:
    """None for a second click, which waits for the first and then finds it in the log."""
    clicked = f"{request.POST['seen']} {request.POST.get('once', '')}"
    submission = hashlib.sha256(clicked.encode()).hexdigest()
    entry: dict[str, Any] = {
        "user_id": request.user.pk,
        "object_repr": _LOGGED_AS,
        "change_message": submission,
    }
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [submission])
        if LogEntry.objects.filter(**entry).exists():
            messages.success(request, gettext("Done."))
            return None
        summary = _run(data, form, dry_run=False)
        if summary.errors:
            return summary
        LogEntry.objects.create(action_flag=CHANGE, **entry)
    news = gettext(
        "Imported. New subscriptions: %(created)s. Changed: %(updated)s. As they were: %(unchanged)s."
    )
    messages.success(request, news % vars(summary))
    return summary


def _result(summary: Summary) -> Iterator[Panel]:
    if summary.errors:
        title = gettext("Nothing can be imported yet. Errors: %(count)s") % {"count": len(summary.errors)}
        yield _by_row(
            title,
            summary.errors,
            _("Change the choices above, or correct the file and choose it again."),
            alarming=True,
        )
        return
    causes = summary.cards_not_charged
    others = [
        (_("cards that will not be charged, for want of consent"), causes["no_consent"]),
        (_("to be paid by card, but no card is given"), causes["no_card"]),
        (_("cards that will not be charged, since another way to pay is given"), causes["paid_another_way"]),
        (_("waiting for the seller's details or bank account"), summary.awaiting_seller),
        (_("over a period late, for staff to bill or skip"), summary.next_tick["late_renewals"]),
        (_("new managers"), ", ".join(summary.new_managers)),
    ]
    yield Panel(
        _("Nothing is imported yet"),
        note=" ".join(summary.notes),
        facts=[
            (_("new subscriptions"), summary.created),
            (_("will be changed"), summary.updated),
            (_("already here"), summary.unchanged),
            (_("invoices due on release"), summary.next_tick["invoices"]),
            (_("card charges due on release"), summary.next_tick["card_charges"]),
            *((label, value) for label, value in others if value),
        ],
        headings=[
            _("row"),
            _("customer"),
            _("plan"),
            _("status"),
            _("paid until"),
            _("price per seat"),
            _("seats"),
            _("paid by"),
        ],
        rows=[
            [
                row.number,
                display.with_note(row.name, row.customer_id, row.email),
                row.plan.name,
                display.with_note(
                    status_word(row.state),
                    row.ends_on and gettext("ends on %(day)s") % {"day": phrases.show_date(row.ends_on)},
                ),
                row.paid_until,
                display.amount(row.plan.price if row.price is None else row.price, row.plan.currency),
                row.quantity or 1,
                Collection(row.collection or Collection.LINK).label,
            ]
            for row in summary.first_rows
        ],
    )
    if summary.warnings:
        yield _by_row(
            gettext("Rows to look at: %(count)s") % {"count": len(summary.warnings)}, summary.warnings
        )


def _by_row(title: str, findings: Sequence[RowError], note: object = "", *, alarming: bool = False) -> Panel:
    """Rows with the same fault share a line, so that one wrong choice does not hide the other faults."""
    rows: dict[str, list[str]] = {}
    for finding in findings:
        rows.setdefault(finding.message, []).extend([str(finding.row)] if finding.row else [])
    return Panel(
        title,
        note=note,
        headings=[_("row"), _("what is wrong")],
        rows=[
            [", ".join(numbers[:10]) + "…" * (len(numbers) > 10), message]
            for message, numbers in list(rows.items())[:_MOST_LISTED]
        ],
        text=gettext("Only the first %(most)s are listed.") % {"most": _MOST_LISTED}
        if len(rows) > _MOST_LISTED
        else "",
        alarming=alarming,
    )
