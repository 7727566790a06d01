"""A customer's balance: what is on it, how it got there, and adding to it."""

from collections import Counter
from itertools import accumulate
from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, panels
from backoffice.display import amount
from backoffice.forms import MoneyField, StaffForm, price_in
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.staff_actions import AccountAction, Call, buttons
from billing import balance, settling
from core import clock
from customers import locking
from customers.batch import Account
from customers.models import Customer
from invoices.models import GivenCredit, Invoice
from payments import balance_ledger, settlement

ENTRIES_ON_A_PAGE = 10


@panel(Customer, 25)
def with_ledger(request: HttpRequest, customer: Customer) -> Panel:
    account, currency = locking.snapshot(customer.id, now=clock.now()), customer.currency
    total, given, available = (
        settlement.credit(account),
        account.customer.given_credit,
        balance.available(account),
    )
    entries = balance_ledger.entries(account)
    history = list(zip(entries, accumulate(entry.amount for entry in entries), strict=True))
    shown, turns = panels.page_of(request, "ledger", history[::-1], ENTRIES_ON_A_PAGE)
    parts = [(_("money, which can be refunded"), total - given), (_("given credit, spent first"), given)]
    if available != total:
        parts += [(_("usage not yet billed"), total - available), (_("available"), available)]
    has_facts = bool(entries or available)
    return Panel(
        _("Balance"),
        note="" if has_facts else _("There has been nothing on the balance."),
        facts=[(label, amount(minor, currency)) for label, minor in parts if has_facts],
        headings=[_("time"), _("what"), _("invoice"), _("amount"), _("balance after it")],
        rows=[
            [
                entry.at,
                _what(entry),
                display.link(entry.invoice),
                amount(entry.amount, currency),
                amount(after, currency),
            ]
            for entry, after in shown
        ],
        buttons=[*buttons(request, "top-up", "give-credit", "withdraw-credit", target=customer), *turns],
    )


def _what(entry: balance_ledger.Entry) -> str:
    if entry.kind != "credit":
        return entry.description
    return display.with_note(
        _("Credit given") if entry.amount > 0 else _("Credit withdrawn"), entry.description
    )


class AmountForm(StaffForm):
    amount = MoneyField(label=_("amount"))

    def prepare(self) -> None:
        price_in(self.fields["amount"], self.target.currency)


class CreditForm(AmountForm):
    reason = forms.CharField(
        label=_("reason"), max_length=balance.LONGEST_REASON, help_text=_("The customer does not see it.")
    )


class WithdrawalForm(CreditForm):
    def prepare(self) -> None:
        super().prepare()
        self.initial = {"amount": self.target.given_credit}


@AccountAction(
    "top-up",
    _("Invoice a top-up"),
    Ability.SEND_DOCUMENTS,
    on=Customer,
    form=AmountForm,
    explanation=_(
        "The invoice goes to the customer by letter, and what they pay goes on the balance. It is no debt: "
        "it is never chased, and is voided three weeks after its due date."
    ),
    in_toolbar=False,
)
def top_up(account: Account, customer: Customer, data: dict[str, Any]) -> Invoice:
    return balance.top_up(account, data["amount"], by_letter=True)


def _where_it_goes(call: Call) -> Panel:
    """The real thing, on a snapshot that is never written."""
    account, currency = locking.snapshot(call.target.id, now=call.now), call.target.currency
    balance.give_credit(account, **call.data)
    settling.settle(account)
    spent = Counter[Invoice]()
    for move in account.loaded(GivenCredit):
        if move._state.adding and move.invoice_id:
            spent[account.get(Invoice, move.invoice_id)] -= move.amount
    # Paying for an upgrade can issue an invoice, which has no number yet.
    facts = [
        (gettext("Spent at once on invoice %(number)s") % {"number": one.number or f"({one.title})"}, minor)
        for one, minor in (+spent).items()
    ]
    facts.append((gettext("balance after it"), settlement.credit(account)))
    return Panel(_("What will happen"), facts=[(label, amount(minor, currency)) for label, minor in facts])


@AccountAction(
    "give-credit",
    _("Give credit"),
    Ability.GIVE_CONCESSIONS,
    on=Customer,
    form=CreditForm,
    explanation=_(
        "It pays invoices before the customer's own money does, and lowers revenue. It cannot be refunded, "
        "and can be withdrawn only until it is spent."
    ),
    preview=_where_it_goes,
    in_toolbar=False,
)
def give(account: Account, customer: Customer, data: dict[str, Any]) -> None:
    balance.give_credit(account, **data)


@AccountAction(
    "withdraw-credit",
    _("Withdraw credit"),
    Ability.GIVE_CONCESSIONS,
    on=Customer,
    form=WithdrawalForm,
    offered=lambda customer: customer.given_credit,
    explanation=_("For credit that was given by mistake. The customer's own money is not touched."),
    in_toolbar=False,
    dangerous=True,
)
def withdraw(account: Account, customer: Customer, data: dict[str, Any]) -> None:
    balance.withdraw_credit(account, **data)
