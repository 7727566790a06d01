"""The queue of differences that reconciliation with a gateway found."""

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation
from backoffice.display import Column
from backoffice.forms import MoneyField, ReasonForm, StaffForm, price_in
from backoffice.panels import Panel, panel
from backoffice.remedies import Remedy
from backoffice.roles import Ability
from backoffice.screens import Screen, listing
from backoffice.staff_actions import Action, Call
from customers.models import Customer, StaffTask
from payments import registry, settlement
from payments.attempts import followups, order_keys, outcomes
from payments.models import Difference
from payments.reconciliation import differences

Kind = Difference.Kind

REMEDIES = [
    Remedy(
        differences.WAITING,
        lambda request, task: [
            display.button(f"{display.list_url(Difference)}?state__exact=waiting", _("Show all"))
        ],
    )
]


class Differences(Screen):
    model = Difference
    starts_at = "gateways"
    when_empty = _("If a gateway's records and ours ever disagree, the difference appears here.")
    related = ["customer", "attempt", "payment"]
    columns = [
        "kind",
        "paid_on",
        Column(_("amount"), lambda row: display.amount(row.amount, row.currency)),
        display.OWNER,
        "gateway",
        Column(_("status"), lambda row: display.status(row, "state"), "state"),
    ]
    details = [
        Column(_("id at the gateway"), lambda row: registry.shown_id(row.gateway, row.external_id)),
        "order_key",
        Column(_("payment attempt"), lambda row: display.link(row.attempt)),
        Column(
            _("payment"),
            lambda row: (
                row.payment
                and display.link(row.payment, display.amount(row.payment.amount, row.payment.currency))
            ),
        ),
        "found_at",
        "settled_at",
        Column(_("closed by"), lambda row: display.who(row.settled_by)),
        "note",
    ]
    # PostgreSQL sorts nulls first when descending, so those that wait lead.
    ordering = ["-settled_at", "-pk"]
    list_filter = ["state", "kind"]
    search_fields = ["=external_id", "=order_key", *display.OWNER_SEARCH]

    def first_steps(self, request: HttpRequest) -> list[str]:
        return navigation.button_to(request, self.starts_at)

    def above_list(self, request: HttpRequest) -> list[Panel]:
        def in_doubt(tasks: QuerySet[StaffTask]) -> QuerySet[StaffTask]:
            return tasks.filter(kind=outcomes.IN_DOUBT, closed_at=None)

        found = listing(
            request, StaffTask, in_doubt, title=_("Charges in doubt"), query="closed=no", without=()
        )
        return [found] if found else []


_ADVICE: dict[str, object] = {
    Kind.UNBOOKED: _("Find the payment in the gateway's cabinet. If it is a customer's, book it to them."),
    Kind.MISSING: _("Look for the order in the gateway's cabinet. If it was never paid, reverse it here."),
    Kind.AMOUNT: _(
        "The amount above is the gateway's. Compare it with our payment, and put it right in the cabinet."
    ),
    Kind.RECEIPT: _("The payment stands. Issue its receipt from the gateway's cabinet or the cash register."),
}


@panel(Difference, 10)
def advice(request: HttpRequest, row: Difference) -> Panel | None:
    return Panel(note=_ADVICE[row.kind]) if row.is_waiting else None


class BookingForm(StaffForm):
    customer = forms.CharField(
        label=_("customer"), max_length=300, help_text=_("Id in the product, email or an invoice's number.")
    )
    amount = MoneyField(label=_("amount"), help_text=_("What the gateway took, before any refund."))
    reason = forms.CharField(label=_("note"), max_length=300, required=False)

    def prepare(self) -> None:
        owner = self.target.customer
        self.initial = {"customer": owner.external_id if owner else "", "amount": self.target.amount}
        self.fields["amount"].disabled = self.target.amount is not None
        price_in(self.fields["amount"], self.target.currency)

    def clean_customer(self) -> Customer:
        text = self.cleaned_data["customer"]
        for named in (Q(external_id=text), Q(email__iexact=text), Q(invoices__number=text)):
            found = list(Customer.objects.filter(named).distinct()[:2])
            if len(found) == 1:
                return found[0]
        raise forms.ValidationError(_("This does not name exactly one customer."))


def _preview_booking(call: Call) -> Panel:
    facts = [
        (_("customer"), display.link(call.data["customer"])),
        (_("amount"), display.amount(call.data["amount"], call.target.currency)),
    ]
    return Panel(facts=facts)


@Action(
    "book-difference",
    _("Book it to a customer"),
    Ability.KEEP_BOOKS,
    on=Difference,
    form=BookingForm,
    offered=lambda row: row.is_waiting and row.kind == Kind.UNBOOKED,
    explanation=_(
        "The money pays the customer's open invoices. The rest becomes credit, which can be refunded."
    ),
    preview=_preview_booking,
    in_rows=True,
    order=10,
)
def book(call: Call) -> None:
    with settlement.acting_on(call.data["customer"].id, now=call.now, actor=call.actor) as account:
        payment = differences.book(account, call.target, call.data["amount"], call.data["reason"])
        followups.look_once_booked(account, payment)


@Action(
    "reverse-difference",
    _("It was not taken"),
    Ability.KEEP_BOOKS,
    on=Difference,
    form=ReasonForm,
    offered=lambda row: row.is_waiting and row.kind == Kind.MISSING,
    explanation=_(
        "Look in the gateway's cabinet first. The payment is reversed, and invoices that it paid are open again."
    ),
    in_rows=True,
    dangerous=True,
)
def reverse(call: Call) -> None:
    with settlement.acting_on(call.target.customer_id, now=call.now, actor=call.actor) as account:
        differences.reverse(account, call.target, call.data["reason"])


@Action(
    "dismiss-foreign",
    _("Dismiss all payments made outside Dozhim"),
    Ability.KEEP_BOOKS,
    above=Difference,
    form=ReasonForm,
    explanation=_("For a gateway account that also takes other payments. Nothing is booked."),
)
@Action(
    "dismiss-difference",
    _("Dismiss"),
    Ability.KEEP_BOOKS,
    on=Difference,
    form=ReasonForm,
    offered=lambda row: row.is_waiting,
    explanation=_("Nothing is booked, and reconciliation does not raise it again."),
    in_rows=True,
)
def dismiss(call: Call) -> str:
    if call.target:
        chosen = Difference.objects.filter(pk=call.target.pk)
    else:
        # An order of a customer whom a restored backup has lost still looks like one of ours.
        chosen = Difference.objects.filter(kind=Kind.UNBOOKED).exclude(order_key__regex=order_keys.OURS)
    count = differences.dismiss(chosen, call.data["reason"], now=call.now, actor=call.actor)
    return gettext("Dismissed: %(count)s.") % {"count": count}
