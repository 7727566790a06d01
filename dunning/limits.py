"""Suspension for a policy with no grace clock: a final warning once the overdue invoices pass a limit."""

from dataclasses import dataclass
from datetime import date, timedelta

from core import workdays
from core.models import load_workdays
from customers.batch import Account
from dunning import cases, kinds
from dunning.calendar.decision import Decision
from dunning.models import PolicyVersion, Threat
from notifications.models import Message
from notifications.outbox import queue_letter
from subscriptions import restoration
from subscriptions.models import Subscription


@dataclass(frozen=True)
class Standing:
    suspends_on: date
    warned: bool
    suspend: bool


def open_threat(account: Account, subscription: Subscription) -> Threat | None:
    return next(
        (t for t in account.rows(Threat) if t.subscription_id == subscription.id and not t.closed_at), None
    )


def is_over(account: Account, subscription: Subscription) -> bool:
    return subscription.is_running and restoration.over_limits(account, subscription)


def watch(
    account: Account, subscription: Subscription, policy: PolicyVersion, decisions: list[Decision]
) -> Standing | None:
    """Open or lift the threat. Returns where it stands, if there is one."""
    over, threat = is_over(account, subscription), open_threat(account, subscription)
    warning = next(iter(cases.letters(account, str(threat.id))), None) if threat else None
    if threat and (not over or (warning and warning.status == Message.Status.SKIPPED)):
        threat.closed_at, threat, warning = account.now, None, None
    free_to_act = not any(decision.waiting_for for decision in decisions)
    if not over or not (threat or free_to_act):
        return None
    if threat is None:
        threat = account.add(Threat(subscription_id=subscription.id, opened_at=account.now))
        queue_letter(account, kinds.FINAL_WARNING, subscription.id, thread=str(threat.id), daytime_only=True)
    named = warning.named("suspension") if warning else None
    day = suspension_day(account, subscription, policy, named)
    return Standing(day, warned=bool(named), suspend=bool(named) and day <= account.today and free_to_act)


def suspension_day(
    account: Account, subscription: Subscription, policy: PolicyVersion, named: date | None
) -> date:
    today = workdays.acting_day(account.now)
    day = max(named, today) if named else today + timedelta(days=policy.warning_days)
    return account.batch.shared(load_workdays).on_or_after(day) if subscription.by_transfer else day
