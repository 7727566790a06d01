"""Moving running cases to a newer version of their policy, without breaking what a letter has said."""

from datetime import date, timedelta
from functools import cache, partial

from django.utils.translation import gettext_lazy as _

from core.phrases import phrase
from customers.batch import Account
from dunning import cases, debts, holds, policies
from dunning.models import Case, Hold, PolicyVersion
from invoices import ledger, receivables
from invoices.models import Invoice
from subscriptions.models import Subscription

MOVED = phrase(
    "policy.case_moved", _("Invoice %(number)s is now chased under version %(version)s of its policy.")
)
KEPT = phrase("policy.day_kept", _("Access stays open until %(end_date)s, the day that a letter named."))

# The lowest cap that Visa has had for 30 days. One move stays within it; several in a row might not.
MOST_CHARGES_IN_ALL = 15


def catch_up(account: Account) -> None:
    """Part of every step, so saving a policy takes no longer with many debtors, and the forecast moves them too."""
    moving = account.batch.shared(policies.load_catalogue).moving
    if not moving:
        return
    day_told = cache(partial(_day_told, account))
    for invoice in ledger.open_invoices(account):
        if not (invoice.is_debt or account.having(Case, "receivable_id", invoice.receivable_id)):
            continue
        old = cases.policy_of(account, invoice)
        new = moving.get(old.policy_id)
        if new and new.number > old.number and _charges_in_all(account, invoice, new) <= MOST_CHARGES_IN_ALL:
            cases.case_for(account, invoice).version_id = new.id
            account.record(MOVED, number=invoice.eventual_number, version=new.number)
            if invoice.is_debt and (subscription := receivables.subscription_of(account, invoice)):
                subscription.touched_at = account.now
                _owe_notice(account, invoice, old, new)
                if subscription.is_running:
                    _keep_named_day(account, invoice, new, day_told(subscription))


def _charges_in_all(account: Account, invoice: Invoice, version: PolicyVersion) -> int:
    made = [one for one in debts.tries(account, invoice) if one.scheduled and one.state != "not_sent"]
    last = max(((one.began_on - invoice.day_zero).days for one in made), default=-1)
    return len(made) + sum(day > last for day in version.charge_days)


def _owe_notice(account: Account, invoice: Invoice, old: PolicyVersion, new: PolicyVersion) -> None:
    """Make sure that a notice names the new days: the final warning or, for a step down, the latest notice due.

    A letter's step is its day in the case's calendar, so earlier letters are placed before that notice. Left on
    its step, a plain notice would pass for the final warning; past it, none would ever be sent.
    """
    owed = new.notice_days[-1:] if new.suspend_day is not None and _ending(old) != _ending(new) else []
    if (old.limited_day, old.closed_day) != (new.limited_day, new.closed_day):
        today = (account.today - invoice.day_zero).days - cases.case_for(account, invoice).days_lost
        owed = [day for day in new.notice_days if day <= today][-1:] or new.notice_days[:1]
    for step in owed:
        for letter in cases.letters(account, invoice.receivable.thread):
            if letter.step is not None and letter.step >= step:
                # Its key is freed too, or the outbox would drop a new letter on that step as a repeat.
                letter.step, letter.key = step - 1, f"{letter.key}/before/{new.id}"


def _ending(version: PolicyVersion) -> tuple[object, ...]:
    return version.notice_days[-1:], version.suspend_day, version.ends_in


def _day_told(account: Account, subscription: Subscription) -> date:
    threads = [one.receivable.thread for one in receivables.open_invoices(account, subscription)]
    threads += cases.breach_threads(account, subscription)
    told = (_named(account, thread, "suspension") or _named(account, thread, "closed") for thread in threads)
    return min(filter(None, told), default=account.today)


def _keep_named_day(account: Account, invoice: Invoice, version: PolicyVersion, day: date) -> None:
    """The calendar honours the days named in an invoice's own letters. A hold covers the rest: a day named for
    another invoice, a switch to or from limits, and a new step that closes access."""
    thread = invoice.receivable.thread
    comes_sooner = version.suspend_day is None or any(
        step is not None
        and invoice.day_zero + timedelta(days=step) < day
        and not _named(account, thread, name)
        for name, step in (("suspension", version.suspend_day), ("closed", version.closed_day))
    )
    if day > account.today and comes_sooner:
        holds.add_hold(account, invoice, Hold.Kind.KEPT, day)
        account.record(KEPT, end_date=day)


def _named(account: Account, thread: str, deadline: str) -> date | None:
    return max(
        filter(None, (letter.named(deadline) for letter in cases.letters(account, thread))), default=None
    )
