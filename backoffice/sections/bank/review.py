"""Deciding what a bank transfer is for."""

import hashlib
from datetime import timedelta
from typing import Any, cast
from uuid import UUID

from django import forms
from django.db.models import Q
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, one_click, search
from backoffice.forms import MoneyField, ReasonForm, price_in
from backoffice.line_forms import LinesForm
from backoffice.panels import Panel
from backoffice.roles import Ability
from backoffice.sections.bank.booking_form import BookingForm
from backoffice.staff_actions import Action, Call, NotOffered
from core.phrases import show_money
from customers.models import Customer
from invoices.models import Invoice
from payments.bank import candidates, lookalikes, queue, review
from payments.bank.queue import Suggestion
from payments.models import Payment
from payments.models.bank import BankTransfer

NEARBY = timedelta(days=60)
MOST_CONFIRMATIONS = 50


def is_waiting(transfer: BankTransfer) -> bool:
    return transfer.outcome == BankTransfer.Outcome.REVIEW


def effect(suggestion: Suggestion, currency: str) -> str:
    parts = [
        (
            gettext("%(amount)s to the balance, by top-up invoice %(number)s")
            if invoice.is_top_up
            else gettext("%(amount)s to invoice %(number)s")
        )
        % {"amount": show_money(share, currency), "number": invoice}
        for invoice, share in suggestion.invoices
    ]
    if suggestion.confirmations:
        parts.append(gettext("Link to a confirmation"))
    if suggestion.surplus:
        parts.append(
            gettext("%(amount)s to the balance") % {"amount": show_money(suggestion.surplus, currency)}
        )
    return "; ".join(parts)


def accept_button(request: HttpRequest, transfer: BankTransfer, suggestion: Suggestion) -> str:
    return one_click.button(request, "accept-suggestion", transfer, suggestion=_fingerprint(suggestion))


def _fingerprint(suggestion: Suggestion) -> str:
    """Names what would be booked, so that a click on a stale page books nothing else."""
    shares = [(invoice.id, share) for invoice, share in suggestion.invoices]
    booked = suggestion.customer.id, shares, [payment.id for payment in suggestion.confirmations]
    return hashlib.sha256(repr(booked).encode()).hexdigest()


def _decision(slug: str, title: Any, **options: Any) -> Action:
    return Action(slug, title, Ability.CONFIRM_PAYMENTS, on=BankTransfer, offered=is_waiting, **options)


class DecisionForm(BookingForm):
    def chosen(self) -> tuple[list[Invoice], list[UUID]]:
        """The invoices and the customers that the money would go to, as far as the form says yet."""
        return [], []

    def lookalikes(self) -> list[Payment]:
        invoices, customers = self.chosen() if self.is_bound else ([], [])
        return queue.perhaps_booked_as(self.target, invoices=invoices, customers=customers)

    def facts(self) -> list[tuple[object, object]]:
        return [(_("this transfer's payment order"), self.target.document_number)]

    def whose(self) -> Q | None:
        invoices, customers = self.chosen() if self.is_bound else ([], [])
        if ids := [*customers, *(invoice.customer_id for invoice in invoices)]:
            return Q(customer__in=ids)
        return Q(customer__inn=self.target.payer_inn) if self.target.payer_inn else None


class SuggestionForm(DecisionForm):
    suggestion = forms.ChoiceField(
        label=_("suggestion"), widget=forms.RadioSelect, error_messages={"invalid_choice": NotOffered.message}
    )

    def prepare(self) -> None:
        self.found = {_fingerprint(each): each for each in queue.suggestions([self.target])[self.target.id]}
        cast(forms.ChoiceField, self.fields["suggestion"]).choices = [
            (key, f"{each.customer}: {effect(each, self.target.currency)}. {each.why}")
            for key, each in self.found.items()
        ]


@_decision("accept-suggestion", _("Accept"), form=SuggestionForm, in_toolbar=False)
def accept(call: Call) -> str:
    chosen, transfer_id = call.form.found[call.data["suggestion"]], call.target.id
    with call.form.asking() as others:
        by: dict[str, Any] = {"now": call.now, "actor": call.actor, "separate_from": others}
        if chosen.confirmations:
            review.link(transfer_id, [one.id for one in chosen.confirmations], **by)
        elif chosen.invoices:
            review.settle(transfer_id, {invoice.id: share for invoice, share in chosen.invoices}, **by)
        else:
            review.credit(transfer_id, chosen.customer.id, **by)
    done = (
        gettext("Linked to the confirmation.")
        if chosen.confirmations
        else f"{effect(chosen, call.target.currency)}."
    )
    return format_html("{} {}: {}", gettext("Done."), display.link(chosen.customer), done)


class InvoiceField(forms.CharField):
    def clean(self, value: Any) -> Invoice | None:
        if not (typed := super().clean(value)):
            return None
        for number in (typed, search.document_number(typed)):
            if invoice := Invoice.objects.select_related("customer").filter(number=number).first():
                return invoice
        raise forms.ValidationError(_("There is no invoice with this number."))


class SettleForm(DecisionForm, LinesForm):
    most_lines = 20

    def chosen(self) -> tuple[list[Invoice], list[UUID]]:
        return [line["invoice"] for line in self.cleaned_data.get("lines", []) if line["invoice"]], []

    def line_fields(self) -> dict[str, forms.Field]:
        share = MoneyField(label=_("amount"), required=False)
        price_in(share, self.target.currency)
        return {"invoice": InvoiceField(label=_("invoice number"), max_length=60), "share": share}

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        if not self.errors and len({line["invoice"] for line in data["lines"]}) < len(data["lines"]):
            raise forms.ValidationError(_("Name each invoice once."))
        return data


def _inn(customer: Customer) -> str:
    typed = customer.inn_typed_by_customer
    return (
        display.with_note(customer.inn, _("typed by the customer, and not confirmed"))
        if typed
        else customer.inn
    )


def _chosen_invoices(call: Call) -> Panel:
    invoices = [line["invoice"] for line in call.data["lines"]]
    return Panel(
        headings=[_("invoice"), _("customer"), _("INN"), _("left to pay")],
        rows=[
            [one.number, one.customer.name, _inn(one.customer), show_money(one.balance, one.currency)]
            for one in invoices
        ],
    )


@_decision(
    "settle-transfer",
    _("Choose invoices"),
    form=SettleForm,
    explanation=_(
        "An invoice with no amount gets what it asks for, oldest first. The rest goes to the balance."
    ),
    preview=_chosen_invoices,
)
def settle(call: Call) -> None:
    shares = {line["invoice"].id: line["share"] for line in call.data["lines"]}
    with call.form.asking() as others:
        review.settle(call.target.id, shares, now=call.now, actor=call.actor, separate_from=others)


class CreditForm(DecisionForm):
    customer = forms.CharField(label=_("customer's INN or id in the product"), max_length=100)

    def prepare(self) -> None:
        self.initial = {"customer": self.target.payer_inn}

    def chosen(self) -> tuple[list[Invoice], list[UUID]]:
        customer = self.cleaned_data.get("customer")
        return [], [customer.id] if customer else []

    def clean_customer(self) -> Customer:
        typed = self.cleaned_data["customer"]
        found = list(Customer.objects.filter(Q(external_id=typed) | Q(inn=typed))[:2])
        if not found:
            raise forms.ValidationError(_("No customer has this INN or id."))
        if found[1:]:
            raise forms.ValidationError(_("Several customers have this INN. Give the id in the product."))
        return found[0]


@_decision(
    "credit-transfer",
    _("Put on a balance"),
    form=CreditForm,
    explanation=_("It pays the customer's open invoices, oldest first. The rest stays as credit."),
    preview=lambda call: Panel(
        facts=[(_("customer"), call.data["customer"].name), (_("INN"), _inn(call.data["customer"]))]
    ),
)
def credit(call: Call) -> None:
    customer = call.data["customer"]
    with call.form.asking() as others:
        review.credit(call.target.id, customer.id, now=call.now, actor=call.actor, separate_from=others)


class LinkForm(DecisionForm):
    payments = forms.MultipleChoiceField(
        label=_("payments confirmed by hand"),
        help_text=_(
            "Those that may be this transfer, then others within 60 days of it that are not yet linked."
        ),
        widget=forms.CheckboxSelectMultiple,
    )

    def prepare(self) -> None:
        transfer = self.target
        possible = candidates.unlinked_confirmations().filter(
            currency=transfer.currency, amount__lte=transfer.amount
        )
        alike = possible.filter(pk__in=[one.id for one in queue.perhaps_booked_as(transfer)]).select_related(
            "customer"
        )
        nearby = possible.filter(
            received_on__range=(transfer.posted_date - NEARBY, transfer.posted_date + NEARBY)
        )
        likeliest = nearby.alias(own=Q(customer__inn=transfer.payer_inn), exact=Q(amount=transfer.amount))
        listed = likeliest.select_related("customer").order_by("-own", "-exact", "-pk")[:MOST_CONFIRMATIONS]
        cast(forms.ChoiceField, self.fields["payments"]).choices = [
            (one.pk, lookalikes.describe(one)) for one in dict.fromkeys([*alike, *listed])
        ]


@_decision(
    "link-transfer",
    _("Link to a confirmation"),
    form=LinkForm,
    explanation=_("For money that staff have already confirmed. Only what it brings beyond that is booked."),
)
def link(call: Call) -> None:
    with call.form.asking() as others:
        review.link(
            call.target.id, call.data["payments"], now=call.now, actor=call.actor, separate_from=others
        )


@_decision(
    "ignore-transfer",
    _("Ignore"),
    explanation=_(
        "For money that is no customer's payment, or is booked already and cannot be linked. Nothing is booked."
    ),
)
def ignore(call: Call) -> None:
    review.ignore(call.target.id, now=call.now, actor=call.actor)


@Action(
    "undo-transfer",
    _("Undo and return to the queue"),
    Ability.KEEP_BOOKS,
    on=BankTransfer,
    form=ReasonForm,
    offered=lambda transfer: not is_waiting(transfer),
    explanation=_(
        "Invoices that it paid are open again from today. It is never matched automatically again."
    ),
    dangerous=True,
)
def undo(call: Call) -> None:
    review.undo(call.target.id, call.data["reason"], now=call.now, actor=call.actor)


@Action(
    "record-receipt",
    _("The receipt is issued"),
    Ability.KEEP_BOOKS,
    on=BankTransfer,
    offered=lambda transfer: transfer.needs_receipt,
    explanation=_(
        "Issue the 54-FZ receipt at your cash register first. This only takes the transfer off the list."
    ),
    in_rows=True,
)
def record_receipt(call: Call) -> None:
    review.record_receipt(call.target.id, now=call.now)
