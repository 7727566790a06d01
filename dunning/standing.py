"""Which status a subscription has earned by what is paid. It is pure, and never takes access away: only the
step does that, after its letters."""

from dataclasses import dataclass

from subscriptions.models import Reason, Status


@dataclass(frozen=True)
class Facts:
    status: str
    status_reason: str
    # Any invoice is overdue or, under a policy with no grace clock, the overdue ones are over its limits.
    has_overdue: bool
    is_over_limits: bool | None
    # All that is billed is settled, and something was since the subscription took its status.
    has_just_paid: bool
    # Its trial has not ended, and the first period is not paid for.
    is_in_trial: bool


def standing(facts: Facts) -> str:
    match facts.status:
        case Status.PENDING | Status.TRIALING:
            earned = facts.has_just_paid
        case Status.PAST_DUE:
            earned = not facts.has_overdue
        case Status.SUSPENDED if facts.status_reason == Reason.DUNNING:
            earned = not (facts.has_overdue if facts.is_over_limits is None else facts.is_over_limits)
        case Status.SUSPENDED:
            earned = facts.has_just_paid
        case Status.ACTIVE if facts.is_in_trial:
            return Status.TRIALING
        case _:
            earned = False
    return Status.ACTIVE if earned else facts.status
