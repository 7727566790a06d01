"""Deciding what a bank transfer is for."""

import hashlib
from datetime import timedelta
from typing import Any, cast

from django import forms
from django.db.models import Q
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import one_click
from backoffice.forms import MoneyField, ReasonForm, StaffForm, price_in
from backoffice.line_forms import LinesForm
from backoffice.panels import Panel
from backoffice.roles import Ability
from backoffice.staff_actions import Action, Call, NotOffered
from core.phrases import show_date, show_money
from customers.models import Customer
from invoices.models import Invoice
from payments.bank import candidates, queue, review
from payments.bank.queue import Suggestion
from payments.models import Payment
from payments.models.bank import BankTransfer, IgnoreRule

NEARBY = timedelta(days=60)
MOST_CONFIRMATIONS = 50


def is_waiting(transfer: BankTransfer) -> bool:
    return transfer.outcome == BankTransfer.Outcome.REVIEW


def effect(suggestion: Suggestion, currency: str) -> str:
    parts = [
        gettext("%(amount)s to invoice %(number)s")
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


def _decision(slug: str, title: Any, needs: Ability = Ability.CONFIRM_PAYMENTS, **options: Any) -> Action:
    return Action(slug, title, needs, on=BankTransfer, offered=is_waiting, **options)


class SuggestionForm(StaffForm):
    suggestion = forms.ChoiceField(
        label=_("suggestion"), widget=forms.RadioSelect, error_messages={"invalid_choice": NotOffered.message}
    )

    def prepare(self) -> None:
        self.found = {_fingerprint(each): each for each in queue.suggestions([self.target])[self.target.id]}
        cast(forms.ChoiceField, self.fields["suggestion"]).choices = [
            (key, f"{each.customer}: {effect(each, self.target.currency)}")
            for key, each in self.found.items()
        ]


@_decision("accept-suggestion", _("Accept"), form=SuggestionForm)
def accept(call: Call) -> None:
    chosen, transfer_id = call.form.found[call.data["suggestion"]], call.target.id
    if chosen.confirmations:
        review.link(transfer_id, [one.id for one in chosen.confirmations], now=call.now, actor=call.actor)
    elif chosen.invoices:
        shares = {invoice.id: share for invoice, share in chosen.invoices}
        review.settle(transfer_id, shares, now=call.now, actor=call.actor)
    else:
        review.credit(transfer_id, chosen.customer.id, now=call.now, actor=call.actor)


class InvoiceField(forms.CharField):
    def clean(self, value: Any) -> Invoice | None:
        if not (typed := super().clean(value)):
            return None
        try:
            return Invoice.objects.select_related("customer").get(number=typed.lstrip("№# "))
        except Invoice.DoesNotExist as error:
            raise forms.ValidationError(_("There is no invoice with this number.")) from error


class SettleForm(LinesForm):
    most_lines = 20

    def line_fields(self) -> dict[str, forms.Field]:
        share = MoneyField(label=_("amount"), required=False)
        price_in(share, self.target.currency)
        return {"invoice": InvoiceField(label=_("invoice number"), max_length=60), "share": share}

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        if not self.errors and len({line["invoice"] for line in data["lines"]}) < len(data["lines"]):
            raise forms.ValidationError(_("Name each invoice once."))
        return data


def _chosen_invoices(call: Call) -> Panel:
    invoices = [line["invoice"] for line in call.data["lines"]]
    return Panel(
        headings=[_("invoice"), _("customer"), _("INN"), _("left to pay")],
        rows=[
            [one.number, one.customer.name, one.customer.inn, show_money(one.balance, one.currency)]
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
    review.settle(call.target.id, shares, now=call.now, actor=call.actor)


class CreditForm(StaffForm):
    customer = forms.CharField(label=_("customer's INN or id in the product"), max_length=100)

    def prepare(self) -> None:
        self.initial = {"customer": self.target.payer_inn}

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
    preview=lambda call: Panel(facts=[(_("customer"), call.data["customer"].name)]),
)
def credit(call: Call) -> None:
    review.credit(call.target.id, call.data["customer"].id, now=call.now, actor=call.actor)


class LinkForm(StaffForm):
    payments = forms.MultipleChoiceField(
        label=_("payments confirmed by hand"),
        help_text=_("Those dated within 60 days of the transfer, and not yet linked."),
        widget=forms.CheckboxSelectMultiple,
    )

    def prepare(self) -> None:
        transfer = self.target
        nearby = candidates.unlinked_confirmations().filter(
            currency=transfer.currency,
            amount__lte=transfer.amount,
            received_on__range=(transfer.posted_date - NEARBY, transfer.posted_date + NEARBY),
        )
        likeliest = nearby.alias(own=Q(customer__inn=transfer.payer_inn), exact=Q(amount=transfer.amount))
        listed = likeliest.select_related("customer").order_by("-own", "-exact", "-pk")[:MOST_CONFIRMATIONS]
        cast(forms.ChoiceField, self.fields["payments"]).choices = [
            (one.pk, _describe(one)) for one in listed
        ]


def _describe(payment: Payment) -> str:
    paid = show_money(payment.amount, payment.currency)
    return f"{payment.customer}, {paid}, {show_date(payment.received_on)}, {payment.reference}"


@_decision(
    "link-transfer",
    _("Link to a confirmation"),
    form=LinkForm,
    explanation=_("For money that staff have already confirmed. Only what it brings beyond that is booked."),
)
def link(call: Call) -> None:
    review.link(call.target.id, call.data["payments"], now=call.now, actor=call.actor)


@_decision(
    "ignore-transfer",
    _("Ignore"),
    explanation=_("For money that is no customer's payment. Nothing is booked."),
)
def ignore(call: Call) -> None:
    review.ignore(call.target.id, now=call.now, actor=call.actor)


class RuleForm(StaffForm):
    payer_inn = forms.CharField(label=_("payer's INN"), max_length=20, required=False)
    payer_account = forms.CharField(label=_("payer's account"), max_length=40, required=False)
    words = forms.CharField(label=_("words in the purpose"), max_length=210, required=False)

    def prepare(self) -> None:
        self.initial = {"payer_inn": self.target.payer_inn, "payer_account": self.target.payer_account}


@_decision(
    "ignore-by-rule",
    _("Always ignore such transfers"),
    Ability.KEEP_BOOKS,
    form=RuleForm,
    explanation=_("A transfer that fits every filled field skips the queue, now and in later statements."),
)
def ignore_by_rule(call: Call) -> str:
    count = review.ignore_by_rule(**call.data, now=call.now, actor=call.actor)
    return gettext("The rule is saved. Transfers taken off the queue: %(count)s.") % {"count": count}


@Action(
    "remove-ignore-rule",
    _("Remove"),
    Ability.KEEP_BOOKS,
    on=IgnoreRule,
    explanation=_("Transfers that it has already ignored stay ignored."),
    in_rows=True,
    dangerous=True,
)
def remove_rule(call: Call) -> None:
    IgnoreRule.objects.filter(pk=call.target.pk).delete()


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
