"""Issuing the acts that are due. It lives here because their dates depend on which months are closed."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from math import inf
from uuid import UUID

from django.conf import settings
from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from core import logs, silence, workdays
from core.refusals import Refusal
from customers import locking
from customers.batch import SYSTEM, Batch
from customers.models import Customer, Seller
from invoices.acts import drafting, due, writing
from invoices.acts.drafts import Dating
from invoices.models import Act
from reports.models import Closing

TURN_SECONDS = 20
MOST_DRAFTED = 100


class NothingToReplace(Refusal):
    code = "nothing_to_replace"
    message = _("Corrections have left nothing of this act.")


def issue_due(now: datetime) -> int:
    """A chore. Returns how many customers it looked at.

    A day's acts wait for its morning and for the customer's step, so that they take in what is invoiced then.
    """
    day = now.date() if now >= workdays.morning_of(now.date(), now) else now.date() - workdays.DAY
    ready = Customer.objects.exclude(next_action_at__lte=now)
    return _issue_for(ready, day, now, TURN_SECONDS, unless_paused=True)


def issue_all(now: datetime) -> int:
    """Before a month is closed. It waits for nothing."""
    return _issue_for(Customer.objects.all(), now.date(), now, inf, unless_paused=False)


def waiting(now: datetime, most: int = 1) -> list[UUID]:
    """Some of the customers whose acts are due to be looked at."""
    return due.first(Customer.objects.all(), now.date(), most)


def lacking(last_day: date, now: datetime) -> int:
    """How many customers have yet to be given an act dated that day or earlier.

    Most who wait have only later days' acts to come, or none. A crowd is counted whole, as at a month's start.
    """
    if not (ids := waiting(now, MOST_DRAFTED + 1)):
        return 0
    if len(ids) > MOST_DRAFTED:
        return due.count(now.date())
    sales, dating = drafting.Sales(ids), Dating(now.date(), Closing.first_open_day())
    by_month = Seller.load().acts_by == Seller.ActsBy.MONTH
    drafts = (sales.drafts(one, dating, by_month=by_month)[0] for one in Customer.objects.filter(pk__in=ids))
    return sum(any(draft.issue_date <= last_day for draft in own) for own in drafts)


def replace(act: Act, *, now: datetime, actor: str) -> None:
    """Take an act back with a correction, and state the same again with today's details of both parties."""
    with transaction.atomic():
        with _locked([act.customer_id], now, actor) as (batch, dating):
            stated = drafting.Sales([act.customer_id]).stated[act.customer_id]
            if not (draft := drafting.annulment(stated, act.id, dating)):
                raise NothingToReplace
            account = batch.accounts[act.customer_id]
            writing.issue(account, draft, mailing=Seller.load().mails_acts, corrected=act)
        _issue([act.customer_id], now, actor)


def _issue_for(
    customers: QuerySet[Customer], day: date, now: datetime, seconds: float, *, unless_paused: bool
) -> int:
    """A customer for whom it fails holds up nobody else. The error is raised at the end."""
    deadline, done, failures = time.monotonic() + seconds, 0, dict[UUID, Exception]()
    while time.monotonic() < deadline:
        ids = due.first(customers.exclude(pk__in=failures), day, settings.BILLING_BATCH_SIZE)
        if not ids or (unless_paused and silence.is_billing_stopped()):
            break
        try:
            _issue(ids, now)
        except Exception:
            for pk in ids:
                try:
                    with logs.concerning(customer=pk):
                        _issue([pk], now)
                except Exception as error:
                    failures[pk] = error
        done += len(ids)
    if failures:
        raise next(iter(failures.values()))
    return done


def _issue(ids: Sequence[UUID], now: datetime, actor: str = SYSTEM) -> None:
    with _locked(ids, now, actor) as (batch, dating):
        sales, seller, drafts = drafting.Sales(ids), Seller.load(), []
        for account in batch.accounts.values():
            own, account.customer.acts_due_on = sales.drafts(
                account.customer, dating, by_month=seller.acts_by == Seller.ActsBy.MONTH
            )
            drafts += [(account, draft) for draft in own]
        corrected = Act.objects.only("number", "buyer").in_bulk(
            [draft.corrects_id for _account, draft in drafts if draft.corrects_id]
        )
        for account, draft in sorted(drafts, key=lambda pair: pair[1].issue_date):
            writing.issue(
                account, draft, mailing=seller.mails_acts, corrected=corrected.get(draft.corrects_id)
            )


def keep_months_open() -> None:
    """No month is closed until this transaction ends. Call it before locking a customer whose acts will change."""
    with connection.cursor() as cursor:
        cursor.execute("LOCK TABLE reports_closing IN ROW SHARE MODE")


@contextmanager
def _locked(ids: Sequence[UUID], now: datetime, actor: str) -> Iterator[tuple[Batch, Dating]]:
    with transaction.atomic():
        keep_months_open()
        with locking.locked_batch(ids, now=now, actor=actor, wake=False) as batch:
            yield batch, Dating(now.date(), Closing.first_open_day())
