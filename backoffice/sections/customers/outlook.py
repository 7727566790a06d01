"""What lies ahead of one customer, and what the forecast leaves out: whatever stops billing, or waits for a person."""

import traceback
from datetime import date, timedelta
from functools import cached_property
from itertools import takewhile

from django.http import HttpRequest
from django.utils.translation import gettext as _

from billing.forecasts import forecast, policy_trial
from billing.forecasts.forecast import Planned
from core import clock
from core.models import Controls
from customers import locking
from customers.models import Customer, StaffTask
from dunning import brakes, cases
from dunning.blockers import Step, blockers
from dunning.calendar import delays
from invoices import ledger
from invoices.models import Receivable
from payments.models import Attempt
from subscriptions import agreements, states
from subscriptions.models import Status, Subscription

USUAL_DAYS = 45


class Outlook:
    def __init__(self, customer: Customer) -> None:
        self.account = locking.snapshot(customer.id, now=clock.now())
        self.planned: list[Planned] = []
        self.failure = ""
        try:
            self.planned = forecast.forecast(
                locking.snapshot(customer.id, now=self.account.now), self._days()
            )
        except Exception:
            # The error that parks a customer stops the forecast too, just when staff need this page most.
            self.failure = traceback.format_exc()

    def _days(self) -> int:
        """Far enough to reach the first thing that happens, even if that is a year away."""
        days = (self._first_day(one) - self.account.today for one in states.live_subscriptions(self.account))
        return max(USUAL_DAYS, min(days, default=timedelta()).days + 1)

    def _first_day(self, subscription: Subscription) -> date:
        if subscription.status == Status.SUSPENDED:
            kept = timedelta(days=cases.governing_policy(self.account, subscription).retention_days or 0)
            return clock.day_of(subscription.status_changed_at) + kept
        if subscription.is_postpaid:
            return agreements.upcoming(self.account, subscription).span.end
        return subscription.paused_until or subscription.billed_until

    @cached_property
    def in_doubt(self) -> list[Attempt]:
        attempts = self.account.rows(Attempt)
        unanswered = (one for one in attempts if one.state == Attempt.State.IN_DOUBT or one.maybe_paid)
        return [one for one in unanswered if one.invoice_id and not one.finished_at]

    @cached_property
    def standstill(self) -> str:
        """Why no day can be named for anything, if that is so."""
        if self.account.batch.shared(Controls.load).paused:
            return _(
                "Billing is paused for everyone. No invoice, charge, reminder or suspension until it is resumed."
            )
        if self.account.customer.parked_count:
            return _("This customer is not billed or chased until a retry succeeds.")
        if self.failure:
            return _("What comes next could not be worked out.")
        if self.in_doubt:
            return _("We keep asking the gateway about that charge. What follows depends on its answer.")
        return ""

    @cached_property
    def waits(self) -> list[str]:
        """What only staff can set going."""
        account = self.account
        tasks = (task for task in account.rows(StaffTask) if task.blocks_billing and not task.closed_at)
        waits = [_("Billing waits for staff. %(task)s") % {"task": task} for task in tasks]
        is_asking = bool(waits)
        unreleased: list[Subscription | Receivable] = [
            *states.live_subscriptions(account),
            *(one.receivable for one in ledger.open_invoices(account)),
        ]
        if any(row.awaiting_release for row in unreleased):
            waits.append(_("What was imported is left alone until an administrator releases it."))
        if delays.STATEMENT in self._closing_waits_for:
            waits.append(_("Access does not close until a newer bank statement is uploaded."))
        if delays.APPROVAL in self._closing_waits_for and not is_asking:
            waits.append(_("Access does not close until staff approve that."))
        if self._is_braked:
            waits.append(
                _("Too many suspensions fell on one day, so they wait until an administrator allows them.")
            )
        return waits

    def holds_closing(self, subscription: Subscription) -> bool:
        return bool(self.standstill or self._is_braked or self._open_ended(subscription))

    @property
    def nearest_steps(self) -> list[Planned]:
        """The very next step, and the first that is more than a letter. The forecast takes every charge for
        declined and every invoice for unpaid, so what it puts after one is not told."""
        is_held = self._is_braked or delays.STATEMENT in self._closing_waits_for
        steps = list(takewhile(lambda step: not (is_held and policy_trial.closes_access(step)), self.planned))
        weighty = [step for step in steps if step.kind != forecast.LETTER]
        nearest = [*steps[:1], *(step for step in weighty[:1] if step is not steps[0])]
        if [step.kind for step in weighty[:2]] == [forecast.INVOICE, forecast.CHARGE]:
            nearest.append(weighty[1])
        return nearest

    @cached_property
    def _closing(self) -> list[Subscription]:
        return [one for one in self.account.rows(Subscription) if one.status == Status.PAST_DUE]

    @cached_property
    def _closing_waits_for(self) -> set[str]:
        return {reason for one in self._closing for reason in self._open_ended(one)}

    def _open_ended(self, subscription: Subscription) -> set[str]:
        waits = blockers(self.account, subscription).waits(Step.CLOSE_ACCESS)
        return {one.reason for one in waits} & {delays.STATEMENT, delays.APPROVAL}

    @cached_property
    def _is_braked(self) -> bool:
        return (
            bool(self._closing)
            and StaffTask.objects.filter(kind=brakes.MASS_SUSPENSION, closed_at=None).exists()
        )


def of(request: HttpRequest, customer: Customer) -> Outlook:
    """Worked out once for a page, whose panels share it."""
    if "outlook" not in vars(request):
        vars(request)["outlook"] = Outlook(customer)
    found: Outlook = vars(request)["outlook"]
    return found
