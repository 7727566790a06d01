"""What a manager can say about a chase: wait, or go ahead."""

from datetime import timedelta
from typing import Any

from django import forms
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from backoffice import display, worklist
from backoffice.forms import StaffForm
from backoffice.remedies import Remedy, remedy
from backoffice.roles import Ability
from backoffice.staff_actions import AccountAction, buttons
from core import clock
from customers import locking
from customers.batch import Account
from customers.models import Customer, StaffTask
from dunning import cases, hold_tasks, holds
from dunning.calendar import delays
from invoices.models import Invoice
from subscriptions.models import Subscription

USUAL_EXTENSION = timedelta(days=7)


def _statement_remedies(request: HttpRequest, task: StaffTask) -> list[str]:
    held = f"{display.list_url(Invoice)}?held={delays.STATEMENT}"
    return [*buttons(request, "upload-statement"), display.button(held, _("Decide one by one"))]


REMEDIES = [
    remedy(holds.ASK, "approve-suspension", on=Subscription),
    remedy(holds.UNWARNED, "approve-suspension", on=Subscription),
    Remedy(hold_tasks.STATEMENT, _statement_remedies),
    Remedy(
        hold_tasks.REVIEW,
        lambda request, task: [display.button(reverse("admin:review"), _("Review the transfers"))],
    ),
]


def _is_chased(invoice: Invoice) -> bool:
    return invoice.is_open and invoice.is_debt and cases.is_written_about(worklist.subscription_of(invoice))


def _awaits_approval(subscription: Subscription) -> bool:
    account = locking.snapshot(subscription.customer_id, now=clock.now())
    return holds.awaits_approval(account, account.get(Subscription, subscription.id))


class ExtensionForm(StaffForm):
    until = forms.DateField(label=_("extend until"))
    note = forms.CharField(label=_("reason"), max_length=300)

    def prepare(self) -> None:
        subscription, today = worklist.subscription_of(self.target), clock.now().date()
        ends_on = (subscription and subscription.grace_ends_on) or self.target.day_zero
        self.initial = {"until": max(ends_on, today) + USUAL_EXTENSION}


class PromiseForm(StaffForm):
    day = forms.DateField(label=_("to pay by"), help_text=_("Within the next seven days."))
    note = forms.CharField(label=_("note"), max_length=300, required=False)


class CallForm(StaffForm):
    note = forms.CharField(label=_("what was said"), max_length=1000, widget=forms.Textarea)


@AccountAction(
    "extend-grace",
    _("Extend grace"),
    Ability.GIVE_CONCESSIONS,
    on=Invoice,
    form=ExtensionForm,
    offered=_is_chased,
    explanation=_("Access closes on this day at the earliest. Only the final warning goes out before it."),
    order=11,
)
def extend(account: Account, invoice: Invoice, data: dict[str, Any]) -> None:
    holds.extend_grace(account, invoice, data["until"], data["note"])


@AccountAction(
    "record-promise",
    _("Record a promise"),
    Ability.SERVE_CUSTOMERS,
    on=Invoice,
    form=PromiseForm,
    offered=_is_chased,
    explanation=_(
        "Overdue letters and suspension wait for the promised day. This works once for an invoice."
    ),
    order=12,
)
def promise(account: Account, invoice: Invoice, data: dict[str, Any]) -> None:
    holds.promise(account, invoice, data["day"], data["note"])


@AccountAction(
    "record-call", _("Record a call"), Ability.SERVE_CUSTOMERS, on=Customer, form=CallForm, order=20
)
def record_call(account: Account, customer: Customer, data: dict[str, Any]) -> None:
    holds.record_call(account, data["note"])


@AccountAction(
    "approve-suspension",
    _("Approve the suspension"),
    Ability.GIVE_CONCESSIONS,
    on=Subscription,
    offered=_awaits_approval,
    explanation=_(
        "Access will close without waiting for a statement. Check first that no money has arrived."
    ),
    dangerous=True,
)
def approve(account: Account, subscription: Subscription, data: dict[str, Any]) -> None:
    holds.approve_suspension(account, subscription)
