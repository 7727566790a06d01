"""What a manager can say about a chase: wait, or go ahead."""

from datetime import timedelta
from typing import Any

from django import forms
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, worklist
from backoffice.forms import StaffForm
from backoffice.remedies import Remedy, remedy
from backoffice.roles import Ability
from backoffice.staff_actions import AccountAction, buttons
from core import clock
from core.phrases import show_date
from customers import locking
from customers.batch import Account
from customers.models import Customer, StaffTask
from dunning import blocker_tasks, cases, holds
from dunning.calendar import delays
from invoices.models import Invoice
from subscriptions.models import Status, Subscription

USUAL_EXTENSION = timedelta(days=7)


def _statement_remedies(request: HttpRequest, task: StaffTask) -> list[str]:
    held = f"{display.list_url(Invoice)}?held={delays.STATEMENT}"
    return [*buttons(request, "upload-statement"), display.button(held, _("Decide one by one"))]


REMEDIES = [
    remedy(holds.ASK, "approve-suspension", on=Subscription),
    remedy(holds.UNWARNED, "approve-suspension", on=Subscription),
    remedy(holds.PART_PAID, "extend-grace", "let-lapse", on=Invoice),
    Remedy(blocker_tasks.STATEMENT, _statement_remedies),
    Remedy(
        blocker_tasks.REVIEW,
        lambda request, task: [display.button(reverse("admin:review"), _("Review the transfers"))],
    ),
]


def _is_chased(invoice: Invoice) -> bool:
    return cases.is_chased(invoice, worklist.subscription_of(invoice))


def _takes_promise(invoice: Invoice) -> bool:
    # A row that was read under the lock has no such mark, and the engine itself refuses then.
    return _is_chased(invoice) and not getattr(invoice, "gave_word", False)


def _awaits_approval(subscription: Subscription) -> bool:
    account = locking.snapshot(subscription.customer_id, now=clock.now())
    return holds.awaits_approval(account, account.get(Subscription, subscription.id))


def _is_extended(invoice: Invoice) -> bool:
    account = locking.snapshot(invoice.customer_id, now=clock.now())
    extension = _is_chased(invoice) and cases.extension_of(account, invoice)
    return bool(extension and extension.until > account.today)


def _awaits_decision(invoice: Invoice) -> bool:
    return StaffTask.objects.filter(kind=holds.PART_PAID, about=str(invoice.id), closed_at=None).exists()


class NoteForm(StaffForm):
    note = forms.CharField(label=_("reason"), max_length=300)


class OpeningForm(NoteForm):
    until = forms.DateField(label=_("access closes"))
    field_order = ["until"]

    def prepare(self) -> None:
        self.initial = {"until": self.target.grace_ends_on or clock.now().date() + USUAL_EXTENSION}


class ExtensionForm(NoteForm):
    until = forms.DateField(label=_("extend until"))
    field_order = ["until"]

    def prepare(self) -> None:
        account = locking.snapshot(self.target.customer_id, now=clock.now())
        ends_on = holds.closing_day(account, account.get(Invoice, self.target.id)) or self.target.day_zero
        self.initial = {"until": max(ends_on, account.today) + USUAL_EXTENSION}


class PromiseForm(StaffForm):
    day = forms.DateField(label=_("to pay by"), help_text=_("Within the next seven days."))
    note = forms.CharField(label=_("note"), max_length=300, required=False)

    def prepare(self) -> None:
        today = clock.now().date()
        self.fields["day"].widget.attrs |= {
            "min": today.isoformat(),
            "max": (today + holds.CUSTOMERS_WORD).isoformat(),
        }


class CallForm(StaffForm):
    note = forms.CharField(label=_("what was said"), max_length=1000, widget=forms.Textarea)


@AccountAction(
    "extend-grace",
    _("Extend grace"),
    Ability.GIVE_CONCESSIONS,
    on=Invoice,
    form=ExtensionForm,
    offered=_is_chased,
    explanation=_(
        "Access closes on this day, or for a transfer on the next working day if it is a day off. "
        "It replaces any earlier extension. Only the final warning goes out before it."
    ),
    in_rows=True,
    order=12,
)
def extend(account: Account, invoice: Invoice, data: dict[str, Any]) -> str:
    hold = holds.extend_grace(account, invoice, data["until"], data["note"])
    facts = {"number": invoice.number, "day": show_date(hold.until)}
    return gettext("Grace for invoice %(number)s now ends on %(day)s.") % facts


@AccountAction(
    "withdraw-extension",
    _("Withdraw the extension"),
    Ability.GIVE_CONCESSIONS,
    on=Invoice,
    form=NoteForm,
    offered=_is_extended,
    explanation=_("The policy's day applies again. The customer is still warned before access closes."),
)
def withdraw(account: Account, invoice: Invoice, data: dict[str, Any]) -> None:
    holds.withdraw_extension(account, invoice, data["note"])


@AccountAction(
    "open-access",
    _("Open access until a date"),
    Ability.GIVE_CONCESSIONS,
    on=Subscription,
    form=OpeningForm,
    offered=lambda subscription: (
        subscription.status == Status.SUSPENDED and not subscription.awaiting_release
    ),
    explanation=_(
        "It stays suspended and its debt stays owed, but the customer can work. These days are not billed. "
        "To close it again sooner, give another date, or today's."
    ),
    order=11,
)
def open_access(account: Account, subscription: Subscription, data: dict[str, Any]) -> None:
    holds.open_access(account, subscription, data["until"], data["note"])


@AccountAction(
    "let-lapse",
    _("Let it lapse"),
    Ability.GIVE_CONCESSIONS,
    on=Invoice,
    offered=_awaits_decision,
    explanation=_(
        "A sign-up is cancelled, and what was paid becomes credit that can be refunded. "
        "A trial ends, and paying the rest still revives it."
    ),
    dangerous=True,
)
def let_lapse(account: Account, invoice: Invoice, data: dict[str, Any]) -> None:
    holds.let_lapse(account, invoice)


@AccountAction(
    "record-promise",
    _("Record a promise"),
    Ability.SERVE_CUSTOMERS,
    on=Invoice,
    form=PromiseForm,
    offered=_takes_promise,
    explanation=_(
        "Overdue letters and suspension wait for the promised day. This works once for an invoice."
    ),
    in_rows=True,
    order=11,
)
def promise(account: Account, invoice: Invoice, data: dict[str, Any]) -> str:
    holds.promise(account, invoice, data["day"], data["note"])
    facts = {"number": invoice.number, "day": show_date(data["day"])}
    return gettext("The promise is recorded. Invoice %(number)s is not chased until %(day)s is over.") % facts


@AccountAction(
    "record-call", _("Record a call"), Ability.SERVE_CUSTOMERS, on=Customer, form=CallForm, order=20
)
def record_call(account: Account, customer: Customer, data: dict[str, Any]) -> str:
    holds.record_call(account, data["note"])
    return gettext("The call with %(customer)s is recorded.") % {"customer": customer.name}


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
