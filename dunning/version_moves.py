"""Moving running cases to a newer version of their policy, without breaking what a letter has said."""

from datetime import date, datetime, timedelta

from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from core.phrases import phrase
from customers import locking
from customers.batch import Account
from dunning import cases, limits, policies
from dunning.models import Case, Hold, PolicyVersion
from invoices import ledger
from invoices.models import Invoice
from subscriptions import holdings
from subscriptions.models import Subscription

MOVED = phrase("policy.case_moved", _("Invoice %(number)s is now chased under version %(version)s of its policy."))
KEPT = phrase("policy.day_kept", _("Access stays open until %(end_date)s, the day that a letter named."))

BATCH_SIZE = 100


def running_cases(version: PolicyVersion) -> QuerySet[Case]:
    """Under any version of the same policy."""
    return Case.objects.filter(version__policy=version.policy_id, invoice__status=Invoice.Status.OPEN)


def move_all(version: PolicyVersion, *, now: datetime, actor: str) -> int:
    """Commits a batch at a time, and is harmless to repeat. Returns how many cases moved."""
    behind = running_cases(version).filter(version__number__lt=version.number)
    ids = list(behind.order_by("customer_id").values_list("customer_id", flat=True).distinct())
    moved = 0
    for start in range(0, len(ids), BATCH_SIZE):
        with locking.locked_batch(ids[start : start + BATCH_SIZE], now=now, actor=actor) as batch:
            moved += sum(move(account, version) for account in batch.accounts.values())
    return moved


def move(account: Account, version: PolicyVersion) -> int:
    """Move this customer's cases that run under earlier versions of the policy. Returns how many."""
    moved = 0
    for invoice in ledger.open_invoices(account):
        old = cases.policy_of(account, invoice)
        if old.policy_id != version.policy_id or old.number >= version.number:
            continue
        # The next reissue takes its version from the first invoice's case.
        first = account.find(Case, invoice_id=invoice.original_id) if invoice.original_id else []
        for case in (cases.case_for(account, invoice), *first):
            case.version_id = version.id
        account.record(MOVED, number=invoice.eventual_number, version=version.number)
        if invoice.is_debt and (subscription := holdings.subscription_of(account, invoice)):
            subscription.touched_at = account.now
            _owe_final_warning(account, invoice, old, version)
            _keep_named_day(account, subscription, invoice, version)
        moved += 1
    return moved


def _owe_final_warning(account: Account, invoice: Invoice, old: PolicyVersion, new: PolicyVersion) -> None:
    """A letter's step is its day in the case's calendar, so earlier letters are placed before the new final one.

    Left on that step, a plain notice would pass for the final warning; past it, none would ever be sent.
    """
    if new.suspend_day is None or _ending(old) == _ending(new):
        return
    final = new.notice_days[-1]
    for letter in cases.letters(account, cases.thread_of(account, invoice)):
        if letter.step is not None and letter.step >= final:
            # Its key is freed too, or the outbox would drop a new letter on that step as a repeat.
            letter.step, letter.key = final - 1, f"{letter.key}/before/{new.id}"


def _ending(version: PolicyVersion) -> tuple[object, ...]:
    return version.notice_days[-1:], version.suspend_day, version.ends_in


def _keep_named_day(
    account: Account, subscription: Subscription, invoice: Invoice, version: PolicyVersion
) -> None:
    """The calendar honours the days named in an invoice's own letters. A hold covers the rest: a day named for
    another invoice, a switch to or from limits, and a new step that closes access."""
    threads = [cases.thread_of(account, one) for one in holdings.open_invoices(account, subscription)]
    if threat := limits.open_threat(account, subscription):
        threads.append(str(threat.id))
    told = (_named(account, thread, "suspension") or _named(account, thread, "closed") for thread in threads)
    day = min(filter(None, told), default=account.today)
    thread = cases.thread_of(account, invoice)
    comes_sooner = version.suspend_day is None or any(
        step is not None and invoice.day_zero + timedelta(days=step) < day and not _named(account, thread, name)
        for name, step in (("suspension", version.suspend_day), ("closed", version.closed_day))
    )
    if subscription.is_running and day > account.today and comes_sooner:
        account.add(
            Hold(
                invoice_id=invoice.id,
                thread=thread,
                kind=Hold.Kind.EXTENDED,
                until=day,
                created_at=account.now,
                created_by=account.batch.actor,
            )
        )
        account.record(KEPT, end_date=day)


def _named(account: Account, thread: str, deadline: str) -> date | None:
    return max(filter(None, (letter.named(deadline) for letter in cases.letters(account, thread))), default=None)
