"""Saying what a step will do and cost, and taking it only if that is still so under the customer's lock."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy

from billing import settling
from billing.engine import prompt
from core import clock
from core.refusals import Refusal
from customers import locking
from customers.batch import Account
from invoices.models import Invoice
from payments import settlement
from payments.models import Payment
from portal.rendering import Link, acting, address, ask, done, with_query
from subscriptions import catalogue, metering


class FiguresChanged(Refusal):
    code = "figures_changed"
    message = gettext_lazy("The figures have changed since you saw them.")


@dataclass(frozen=True)
class Preview:
    title: str
    button: str
    paragraphs: Sequence[str] = ()
    facts: Sequence[tuple[str, str]] = ()
    # Under the figures.
    notes: Sequence[str] = ()
    # Its gist with today's usage left out.
    steady_gist: str = ""

    @property
    def gist(self) -> str:
        """It goes into the form as `seen`."""
        return self.steady_gist or hashlib.sha256(repr(self).encode()).hexdigest()[:16]


def steadied(account: Account, describe: Callable[[Account], Preview]) -> Preview:
    """It shows all usage so far. But usage may never stop coming, so today's does not call for asking again."""
    if not account.batch.once(catalogue.has_usage):
        return describe(account)
    with metering.without_today():
        gist = describe(rehearsal(account)).gist
    # Read later than the gist, so that nobody confirms what is newer than they saw.
    return replace(describe(rehearsal(account)), steady_gist=gist)


def confirm(
    request: HttpRequest,
    account: Account,
    describe: Callable[[Account], Preview],
    act: Callable[[Account], Invoice | None],
    *,
    fields: Iterable[str] = (),
    leave: Link,
    outcome: str,
) -> HttpResponse:
    """Ask, posting `fields` again with the answer, or taking them back to `leave`.

    Once done, go to the invoice that `act` returns, or home, which says `outcome`.
    """
    typed = {name: request.POST.get(name, "") for name in fields}
    if seen := request.POST.get("seen"):
        with acting(account) as account:
            shown = steadied(account, describe)
            invoice = act(account) if shown.gist == seen else None
        if shown.gist == seen:
            prompt.answer(account.customer.id, clock.now())
            return (
                redirect(invoice.pay_url) if invoice else done(address(account.customer.id, "home"), outcome)
            )
    else:
        shown = steadied(account, describe)
    return ask(
        request,
        shown.title,
        shown.button,
        warning=FiguresChanged.message if seen else "",
        paragraphs=shown.paragraphs,
        facts=shown.facts,
        notes=shown.notes,
        hidden={**typed, "seen": shown.gist},
        leave=(leave[0], with_query(leave[1], **typed)),
    )


def rehearsal(account: Account) -> Account:
    """A fresh snapshot of the customer, to try something out on. It is never written."""
    return locking.snapshot(account.customer.id, now=account.now)


def pay(future: Account, invoice: Invoice) -> None:
    """On a rehearsal: with all that paying sets off, such as an upgrade taking effect."""
    if invoice.is_open and invoice.balance:
        settlement.book(
            future,
            amount=invoice.balance,
            source=Payment.Source.CARD,
            received_on=future.today,
            invoices=[invoice],
        )
    settling.settle(future)
