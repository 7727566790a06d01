"""Imports the subscriber file: all of it or nothing, in batches, in one transaction."""

from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice
from uuid import UUID

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F, Func, Value
from django.db.models.functions import Lower
from django.utils import translation
from django.utils.translation import gettext as _

from backfills.progress import Track, silently
from backfills.subscriber_import import customer_rows, outlook, subscription_rows
from backfills.subscriber_import.customer_rows import Attested
from backfills.subscriber_import.managers import AmbiguousManager, Managers
from backfills.subscriber_import.source import Choices
from backfills.subscriber_import.subscriber_file import (
    LIMITS,
    SubscriberFile,
    SubscriberRow,
    about_customer,
    parse,
)
from backfills.subscriber_import.summary import Summary
from backfills.tables.cells import quote
from backfills.tables.reader import RowError
from backfills.tables.sheets import Limits
from core.chunks import chunked
from core.files import UnreadableFile
from core.models import Controls
from core.nudges import Queue, nudge
from core.refusals import Refusal
from customers import staff_tasks
from customers.batch import Account
from customers.locking import locked_batch
from customers.models import Customer
from dunning import brakes
from payments import registry
from payments.models import Card
from subscriptions.models import Plan, Subscription

ACTOR = "import"
BATCH_SIZE = 500
_ROWS_SHOWN = 10


def import_subscribers(
    data: bytes,
    *,
    now: datetime,
    dry_run: bool = False,
    consent_attested: str = "",
    usage_attested: str = "",
    one_offs_attested: str = "",
    choices: Choices | None = None,
    limits: Limits = LIMITS,
    always_hold: bool = False,
    language: str = "en",
    track: Track = silently,
) -> Summary:
    """Sends no letter and charges nobody. A dry run does all the same work and then rolls it back.

    New subscriptions wait for release in live mode and, with `always_hold`, in a sandbox too.
    """
    plans = list(Plan.objects.order_by("code"))
    with translation.override(language):
        try:
            file = parse(
                data,
                plans=plans,
                gateways=registry.names(),
                choices=choices or Choices(),
                limits=limits,
                now=now,
                track=track,
            )
        except UnreadableFile as error:
            return refused(error, dry_run=dry_run)
        summary = Summary(
            dry_run,
            errors=file.errors,
            warnings=file.warnings,
            notes=file.notes,
            paused=Controls.load().paused,
        )
        attested = Attested(consent_attested, usage_attested, one_offs_attested)
        # Sound rows are tried even if others are not, so that one run lists every error.
        with transaction.atomic():
            _write(file, summary, now, attested, track, hold=always_hold or not settings.SANDBOX)
            transaction.set_rollback(dry_run or bool(summary.errors))
    if summary.errors:
        return Summary(
            dry_run, errors=sorted(summary.errors, key=lambda error: error.row or 0), notes=file.notes
        )
    summary.first_rows = list(islice(chain.from_iterable(file.customers.values()), _ROWS_SHOWN))
    summary.warnings.sort(key=lambda warning: warning.row or 0)
    return summary


def refused(error: UnreadableFile, *, dry_run: bool) -> Summary:
    return Summary(dry_run, errors=[RowError(error.row, str(error))])


def _write(
    file: SubscriberFile, summary: Summary, now: datetime, attested: Attested, track: Track, *, hold: bool
) -> None:
    with connection.cursor() as cursor:
        # A second import waits here, and then finds the first one's rows.
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext('import_subscriptions'))")
    # All at once and in id order, like every other writer: batch by batch could deadlock.
    stored = Customer.objects.filter(external_id__in=list(file.customers)).order_by("pk")
    known: dict[str, UUID] = dict(stored.select_for_update(no_key=True).values_list("external_id", "pk"))
    summary.errors += list(_respelt_ids(file, known)) or _renamed_ids(file, known)
    managers = Managers()
    chunks = list(chunked(file.customers.values(), BATCH_SIZE))
    for chunk in track(chunks, "Importing"):
        ids = [known[rows[0].customer_id] for rows in chunk if rows[0].customer_id in known]
        with locked_batch(ids, now=now, actor=ACTOR, wake=False) as batch:
            for rows in chunk:
                try:
                    if rows[0].customer_id in known:
                        account = batch.accounts[known[rows[0].customer_id]]
                    else:
                        account = customer_rows.create(batch, rows[0], managers)
                    _apply(account, rows, managers, attested, summary, hold=hold)
                except AmbiguousManager as error:
                    summary.errors.append(RowError(rows[0].number, str(error)))
            if summary.awaiting_release and chunk is chunks[-1]:
                staff_tasks.raise_general_task(batch, brakes.IMPORTED, "", blocking=True)
    if not brakes.anything_unreleased():
        staff_tasks.close_general_task(brakes.IMPORTED, "", now=now, actor=ACTOR)
    summary.new_managers = managers.created
    nudge(Queue.CUSTOMERS)


def _apply(
    account: Account,
    rows: list[SubscriberRow],
    managers: Managers,
    attested: Attested,
    summary: Summary,
    *,
    hold: bool,
) -> None:
    used: list[tuple[SubscriberRow, Subscription]] = []
    created, updated = 0, 0
    # A plan that has ended makes room in its group first.
    for row in sorted(rows, key=lambda row: not (row.plan.group and row.status == "cancelled")):
        try:
            if subscription := subscription_rows.find(account, row, rows):
                updated += subscription_rows.update(account, subscription, row, summary)
            elif subscription := subscription_rows.create(account, row, rows, summary, hold=hold):
                created += 1
        except Refusal as refusal:
            summary.errors.append(RowError(row.number, str(refusal)))
        else:
            used += [(row, subscription)] if subscription else []
    if created:
        subscription_rows.warn_of_others(account, rows, summary)
    if used:
        said = about_customer([row for row, _subscription in used])
        changed = customer_rows.update(account, said, managers, summary)
        changed |= customer_rows.book_credit(account, said, summary)
        changed |= customer_rows.save_card(account, said, attested, summary)
        updated = len(used) - created if changed else updated
    if created or updated:
        account.customer.next_action_at = account.now
    summary.created += created
    summary.updated += updated
    summary.unchanged += len(rows) - created - updated
    outlook.count(account, used, summary)


def _respelt_ids(file: SubscriberFile, known: dict[str, UUID]) -> Iterator[RowError]:
    """A spreadsheet turns 0042 into 42. Taken as a new customer, the same person would be billed twice."""
    new = {
        customer_id.lstrip("0"): rows[0]
        for customer_id, rows in file.customers.items()
        if customer_id.isdigit() and customer_id not in known
    }
    bare = Customer.objects.annotate(bare_id=Func(F("external_id"), Value("0"), function="ltrim"))
    for twin in bare.filter(bare_id__in=list(new)).only("external_id", "name", "email"):
        row = new[twin.external_id.lstrip("0")]
        same_person = row.email.lower() == twin.email.lower() or row.name == twin.name
        if same_person and twin.external_id not in file.customers:
            yield RowError(
                row.number,
                (
                    _(
                        "customer_id %(customer_id)s is known here as %(external_id)s: a spreadsheet may have "
                        "dropped its leading zeros. Write it as it is known."
                    )
                    % {"customer_id": quote(row.customer_id), "external_id": quote(twin.external_id)}
                ),
            )


def _renamed_ids(file: SubscriberFile, known: dict[str, UUID]) -> Iterator[RowError]:
    """A new id with the email and the card of a customer whom the file no longer lists: both would be charged."""
    new = {
        (rows[0].email.lower(), rows[0].card_token): rows[0]
        for customer_id, rows in file.customers.items()
        if rows[0].card_token and customer_id not in known
    }
    saved = Card.objects.filter(removed_at=None).annotate(email=Lower("customer__email"))
    for card in saved.filter(email__in={email for email, _token in new}).select_related("customer"):
        row = new.get((card.email, card.for_gateway().token))
        if row and card.customer.external_id not in file.customers:
            yield RowError(
                row.number,
                (
                    _(
                        "customer_id %(customer_id)s has the email and the card of %(external_id)s, who is here "
                        "already. Use that id or, if they are two customers, list both."
                    )
                    % {"customer_id": quote(row.customer_id), "external_id": quote(card.customer.external_id)}
                ),
            )
