from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.forms import MoneyField, StaffForm, price_in
from backoffice.panels import Panel
from backoffice.remedies import Remedy, remedy
from backoffice.roles import Ability
from backoffice.staff_actions import AccountAction, Action, Call
from billing import cancellation, settling
from core import aftermath, clock
from customers import locking
from customers.batch import Account
from invoices import receivables
from invoices.models import Invoice
from payments import settlement
from payments.models import Payment, Refund
from payments.refunds import booking, outcomes, requests
from subscriptions import catalogue


class RefundForm(StaffForm):
    amount = MoneyField(label=_("amount"), help_text=_("Credit is refunded first, and needs no credit note."))
    reason = forms.CharField(
        label=_("reason"), max_length=300, help_text=_("The customer sees it on the credit note.")
    )
    invoice = forms.ModelChoiceField(
        Invoice.objects.none(),
        label=_("invoice"),
        required=False,
        help_text=_("The invoice that the money comes off."),
    )
    ends_access = forms.BooleanField(
        label=_("Also end the subscription that this money paid for"),
        required=False,
        help_text=_("Otherwise access stays, and the subscription renews as usual."),
    )

    def prepare(self) -> None:
        self.initial = {"amount": self.target.unspent or self.target.left}
        price_in(self.fields["amount"], self.target.currency)
        account = locking.snapshot(self.target.customer_id, now=clock.now())
        paid = {invoice.id: invoice for invoice, _held in settlement.placements(account, self.target)}
        if len(paid) > 1:
            field = self.fields["invoice"]
            vars(field)["label_from_instance"] = lambda invoice: f"{invoice.number}: {invoice.title}"
            field.queryset = Invoice.objects.filter(pk__in=paid).order_by("pk")  # type: ignore[attr-defined]
        else:
            del self.fields["invoice"]


class TransferForm(RefundForm):
    reference = forms.CharField(
        label=_("reference"), max_length=300, help_text=_("For example, the number of the payment order.")
    )
    field_order = ["amount", "reference"]


class FindingForm(StaffForm):
    note = forms.CharField(label=_("What the gateway's cabinet shows"), max_length=300)


def _consequences(call: Call) -> Panel:
    """The real booking, on a snapshot that is never written."""
    account = locking.snapshot(call.target.customer_id, now=call.now)
    payment, amount = account.get(Payment, call.target.id), call.data["amount"]
    named, ends_access = call.data.get("invoice"), call.data["ends_access"]
    shares = booking.invoice_shares(account, payment, amount, named and named.id)
    concerned = dict.fromkeys(receivables.subscription_of(account, invoice) for invoice, _share in shares)
    requests.check(account, payment, amount=amount, ends_access=ends_access, invoice=named)
    refund = Refund(
        payment_id=payment.id, amount=amount, ends_access=ends_access, invoice_id=named and named.id
    )
    booking.book(account, account.add(refund))
    settling.settle(account)
    facts: list[tuple[object, object]] = [
        (gettext("The customer gets"), display.amount(amount, payment.currency))
    ]
    if from_credit := amount - sum(share for _invoice, share in shares):
        facts.append((gettext("From their credit"), display.amount(from_credit, payment.currency)))
    for invoice, share in shares:
        label = gettext("Credit note on invoice %(number)s") % {"number": invoice.number}
        facts.append((label, display.amount(share, payment.currency)))
    for subscription in filter(None, concerned):
        plan = {"plan": catalogue.plan(account, subscription.plan_id).name}
        ends = subscription.cancel_on or not subscription.is_live
        last_day = cancellation.end_date(account, subscription) if ends else gettext("It does not")
        facts.append((gettext("“%(plan)s” ends") % plan, last_day))
    return Panel(gettext("What will happen"), facts=facts)


def _can_reach_a_card(payment: Payment) -> bool:
    return bool(payment.left) and (
        payment.source == Payment.Source.CARD or hasattr(payment, "imported_charge")
    )


@Action(
    "refund",
    _("Refund to the card or account"),
    Ability.KEEP_BOOKS,
    on=Payment,
    form=RefundForm,
    offered=_can_reach_a_card,
    explanation=_("The gateway sends the money back at once. This cannot be undone."),
    preview=_consequences,
    dangerous=True,
    order=10,
)
def to_card(call: Call) -> str:
    with settlement.acting_on(call.target.customer_id, now=call.now, actor=call.actor) as account:
        refund = requests.to_card(account, account.get(Payment, call.target.id), **call.data)
    aftermath.after_commit(partial(_tell_result, call.form.request, refund))
    return ""


def _tell_result(request: HttpRequest, refund: Refund) -> None:
    refund.refresh_from_db()
    if refund.is_unresolved:
        messages.warning(request, _("The gateway has given no result yet. It will be asked until it does."))
    elif refund.state == Refund.State.FAILED:
        messages.error(
            request, _("The gateway did not make the refund. %(detail)s") % {"detail": refund.detail}
        )
    else:
        messages.success(request, _("The gateway has made the refund."))


@AccountAction(
    "record-refund",
    _("Record a refund by transfer"),
    Ability.KEEP_BOOKS,
    on=Payment,
    form=TransferForm,
    offered=lambda payment: payment.left,
    explanation=_("For money that you have sent back from the bank. Nothing is sent from here."),
    preview=_consequences,
    dangerous=True,
    order=20,
)
def by_transfer(account: Account, payment: Payment, data: dict[str, Any]) -> Refund:
    return requests.by_transfer(account, payment, **data)


def _was_sent(refund: Refund) -> bool:
    return refund.is_unresolved and refund.last_sent_at is not None


@AccountAction(
    "refund-was-made",
    _("It was refunded"),
    Ability.KEEP_BOOKS,
    on=Refund,
    form=FindingForm,
    offered=_was_sent,
    explanation=_(
        "Only if the gateway's cabinet shows this refund as done. It is booked and cannot be undone."
    ),
    dangerous=True,
)
def was_made(account: Account, refund: Refund, data: dict[str, Any]) -> None:
    outcomes.settle_by_hand(account, refund, made=True, note=data["note"])


@AccountAction(
    "refund-was-not-made",
    _("It was not refunded"),
    Ability.KEEP_BOOKS,
    on=Refund,
    form=FindingForm,
    offered=lambda refund: refund.is_unresolved,
    explanation=_(
        "Only if the gateway's cabinet shows no such refund. The payment can then be refunded anew."
    ),
    dangerous=True,
)
def was_not_made(account: Account, refund: Refund, data: dict[str, Any]) -> None:
    outcomes.settle_by_hand(account, refund, made=False, note=data["note"])


REMEDIES = [
    remedy(outcomes.STUCK, "refund-was-made", "refund-was-not-made", on=Refund),
    remedy(booking.FAILED, "refund", "record-refund", on=Payment),
    remedy(booking.BOUNCED, "record-refund", on=Payment),
    Remedy(
        settlement.SURPLUS,
        lambda request, task: [display.button_to(Payment(pk=task.about), _("Open the payment"))],
    ),
]
