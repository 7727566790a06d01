"""What a customer agrees to by ticking the box: which subscriptions the card will pay for, and how much.

The figures come from paying the open invoices on a snapshot that is never written, so they allow for whatever
paying sets off, such as an upgrade taking effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from uuid import UUID

from django.http import HttpRequest
from django.utils.translation import gettext as _

from billing import settling
from core import clock
from core.addresses import sender_of
from core.phrases import show_date, show_money
from customers import locking
from customers.batch import Account
from invoices import receivables
from invoices.models import Invoice
from payments import settlement
from payments.methods import cards
from payments.models import Consent, Payment
from portal.wording import price
from subscriptions import agreements, states
from subscriptions.models import Collection, Status, Subscription
from subscriptions.rating import Rate


@dataclass(frozen=True)
class Draft:
    wording: str
    next_rates: Sequence[Rate]
    subscription_ids: Sequence[UUID]

    def given(self, request: HttpRequest) -> Consent:
        """The evidence: exactly what stood beside the box that was ticked."""
        intervals = {f"{one.plan.interval_count} {one.plan.interval}" for one in self.next_rates}
        return Consent(
            source=Consent.Source.PAGE,
            given_at=clock.now(),
            wording=self.wording,
            amount=sum(one.amount for one in self.next_rates) or None,
            interval=", ".join(sorted(intervals))[:40],
            ip_address=sender_of(request),
            subscription_ids=list(self.subscription_ids),
        )


def paid_by_card(account: Account, besides: Subscription | None = None) -> list[Subscription]:
    """A customer has one card, so a card saved anywhere is charged for all of these."""
    live = states.live_subscriptions(account)
    return [s for s in live if s.collection == Collection.CARD and s is not besides]


def covered_by_new_card(account: Account) -> list[Subscription]:
    """Whoever adds a card means it to pay. Whoever replaces one that is in use has already chosen for what."""
    by_card = paid_by_card(account)
    if by_card and cards.current(account):
        return by_card
    live = states.live_subscriptions(account)
    return [*by_card, *(s for s in live if s.collection == Collection.LINK and not s.cancel_on)]


def draft(
    account: Account,
    covered: Sequence[Subscription],
    *,
    paying: Invoice | None = None,
    starting: Rate | None = None,
    new_card: bool = True,
) -> Draft:
    """`paying` is paid on the page that saves the card. `starting` is a subscription that does not exist yet."""
    future = after_paying(account, paying)
    subscriptions = [future.get(Subscription, one.id) for one in covered]
    owed = [charge for one in subscriptions for charge in _pay_what_is_open(future, one)]
    next_rates = [_next_rate(future, one) for one in subscriptions]
    charges = [_charges(future, one) for one in subscriptions]
    if starting:
        next_rates, charges = [starting, *next_rates], [_price_for(starting), *charges]
    wording = _(
        "Save my card and charge it automatically: %(charges)s. I can remove the card or cancel at any time."
    ) % {"charges": "; ".join(charges) or _("the price of subscriptions that I choose to pay by card")}
    sentences = [wording, *_debts(account, owed, new_card)]
    return Draft(" ".join(sentences), next_rates, [one.id for one in covered])


def after_paying(account: Account, invoice: Invoice | None) -> Account:
    """A snapshot of the customer as they would be with this invoice paid today."""
    future = locking.snapshot(account.customer.id, now=account.now)
    if invoice:
        _pay(future, future.get(Invoice, invoice.id))
    return future


def _pay(future: Account, invoice: Invoice) -> None:
    settlement.book(
        future,
        amount=invoice.balance,
        source=Payment.Source.CARD,
        received_on=future.today,
        invoices=[invoice],
    )
    settling.settle(future)


def _pay_what_is_open(future: Account, subscription: Subscription) -> list[tuple[date, int]]:
    """The day and amount of each charge that is waiting for a card. A reopened invoice is never charged unasked."""
    charges = []
    while unpaid := [
        i for i in receivables.open_invoices(future, subscription) if i.balance and not i.receivable.round
    ]:
        waits = unpaid[0].is_debt or subscription.status == Status.TRIALING
        charges.append((max(unpaid[0].day_zero, future.today) if waits else future.today, unpaid[0].balance))
        _pay(future, unpaid[0])
    return charges


def _debts(account: Account, owed: list[tuple[date, int]], new_card: bool) -> list[str]:
    sentences = []
    for day in sorted({day for day, _amount in owed}):
        if day > account.today:
            sentence = _("The %(amount)s already invoiced will be charged on %(date)s.")
        elif new_card:
            sentence = _("The %(amount)s that is due will be charged to the new card straight away.")
        else:
            sentence = _("The %(amount)s that is due will be charged too.")
        amount = show_money(sum(amount for due, amount in owed if due == day), account.customer.currency)
        sentences.append(sentence % {"amount": amount, "date": show_date(day)})
    return sentences


def _next_rate(future: Account, subscription: Subscription) -> Rate:
    day = subscription.billed_until
    return agreements.expected(future, subscription).on(day).rate_on(day)


def _charges(future: Account, subscription: Subscription) -> str:
    """The next renewal, and each different price that is already known to follow it."""
    coming = _next_rate(future, subscription)
    parts, last = [_price_for(coming)], replace(coming, discount_percent=0)
    if coming.discount_percent:
        parts.append(_("%(price)s once the discount ends") % {"price": price(last)})
    for phase in agreements.expected(future, subscription).phases:
        later = phase.rate
        if phase.start > subscription.billed_until and later != last:
            facts = {"date": show_date(phase.start), "charge": _price_for(later)}
            parts.append(_("from %(date)s %(charge)s") % facts)
            last = later
    if subscription.cancel_on:
        parts.append(_("only if I resume it"))
    return ", ".join(parts)


def _price_for(held: Rate) -> str:
    return _("%(price)s for “%(plan)s”") % {"price": price(held), "plan": held.plan.name}
