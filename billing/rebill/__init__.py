"""The only way in which a subscription is invoiced, and in which any invoice is voided or replaced.

An operation changes what was agreed, then calls `apply(account, plan(account, subscription))`. `plan` is `rate()`
less the accruals, and is the preview too.
"""

from billing.rebill.difference import (
    Difference,
    has_granted_days,
    is_replaceable,
    next_changeable_day,
    next_open_day,
    plan,
)
from billing.rebill.invoicing import (
    apply,
    bill_afresh,
    bill_in_advance,
    bill_in_arrears,
    bill_usage,
    offer,
    paid_ahead,
    pass_free_period,
    record_paid_elsewhere,
    reopen_paid_ahead,
)
from billing.rebill.reissuing import merge_reopened, reissue, reissue_balance
from billing.rebill.undoing import (
    credit_days_left,
    days_left,
    end_today,
    given_credit_left,
    start_late,
    take_back,
    void,
)

__all__ = [
    "Difference",
    "apply",
    "bill_afresh",
    "bill_in_advance",
    "bill_in_arrears",
    "bill_usage",
    "credit_days_left",
    "days_left",
    "end_today",
    "given_credit_left",
    "has_granted_days",
    "is_replaceable",
    "merge_reopened",
    "next_changeable_day",
    "next_open_day",
    "offer",
    "paid_ahead",
    "pass_free_period",
    "plan",
    "record_paid_elsewhere",
    "reissue",
    "reissue_balance",
    "reopen_paid_ahead",
    "start_late",
    "take_back",
    "void",
]
