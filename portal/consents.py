"""What a customer agrees to by ticking the box: what the card will pay for, how much, and at which rates.

The figures come from paying the open invoices on a snapshot that is never written, so they allow for whatever
paying sets off, such as an upgrade taking effect.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from uuid import UUID

from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core import clock
from core.addresses import sender_of
from core.phrases import phrase, show_date, show_money
from customers.batch import Account
from customers.models import Seller
from dunning import cases
from dunning.charges import has_declined, was_saved_since
from invoices import ledger, lines, receivables
from invoices.models import Invoice, Receivable
from payments import registry
from payments.methods import cards
from payments.models import Card, Consent
from portal import previews, pricing
from subscriptions import agreements, states, tariffs
from subscriptions.models import Collection, Status, Subscription
from subscriptions.rating import Rate

CONSENT_GIVEN = phrase(
    "card.consent_given",
    gettext_lazy("The customer agreed to automatic charges to card %(card)s."),
    gettext_lazy("The customer agreed to automatic charges to their SBP account."),
)


@dataclass(frozen=True)
class Draft:
    wording: str
    next_rates: Sequence[Rate]
    subscription_ids: Sequence[UUID]
    rates: Sequence[str]
    covers_one_offs: bool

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
            rates=list(self.rates),
            covers_one_offs=self.covers_one_offs,
        )


@dataclass(frozen=True)
class _Charge:
    """An open invoice that is waiting for a card."""

    day: date
    amount: int
    rates: Sequence[str]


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


def lacking(account: Account) -> str:
    """In a sentence, what the saved card would pay for if the customer agreed. Empty if there is nothing."""
    card = cards.current(account)
    if card is None or card.stopped_by:
        return ""
    if card.consent_id is None and card.is_account:
        return _("We do not charge this account, because we have no record that you agreed to it.")
    if card.consent_id is None:
        return _("We do not charge this card, because we have no record that you agreed to it.")
    consent = cards.consent_of(account, card)
    if not consent.covers_usage(
        _rates(pair for one in paid_by_card(account) for pair in _metered(account, one))
    ):
        if card.is_account:
            return _(
                "This account does not pay for usage until you agree to its rates. Until then we send a link."
            )
        return _("This card does not pay for usage until you agree to its rates. Until then we send a link.")
    return ""


def may_add_one_offs(account: Account) -> bool:
    card = cards.chargeable(account)
    return bool(card and not cards.consent_of(account, card).covers_one_offs and _asks_for_one_offs())


def draft(
    account: Account,
    covered: Sequence[Subscription],
    *,
    paying: Invoice | None = None,
    new_card: bool = True,
    by_sbp: bool | None = None,
) -> Draft:
    """`paying` is paid on the page that saves the card. `by_sbp` is None while the customer has yet to choose."""
    future = after_paying(account, paying)
    return rehearsed(
        future, [future.get(Subscription, one.id) for one in covered], new_card=new_card, by_sbp=by_sbp
    )


def rehearsed(
    future: Account, covered: Sequence[Subscription], *, new_card: bool = True, by_sbp: bool | None = None
) -> Draft:
    """Like `draft`, from a rehearsal, which it changes."""
    one_offs = _asks_for_one_offs()
    saved = None if new_card else cards.current(future)
    owed = [
        *_owed_apart(future, one_offs, saved),
        *(charge for one in covered for charge in _pay_what_is_open(future, one, saved)),
    ]
    charges = "; ".join(_charges(future, one) for one in covered)
    is_account = by_sbp or (not new_card and cards.has_account(future))
    if is_account:
        opening = _("Link my bank account through SBP and charge it automatically: %(charges)s.")
        charges = charges or _("the price of subscriptions that I choose to pay automatically")
    else:
        opening = _("Save my card and charge it automatically: %(charges)s.")
        charges = charges or _("the price of subscriptions that I choose to pay by card")
    sentences = [opening % {"charges": charges}]
    metered = [pair for one in covered for pair in _metered(future, one)]
    sentences += [_usage(future, day, held) for day, held in metered]
    rates = _rates(metered)
    if one_offs:
        sentences.append(_("Charge it also for one-off purchases that I make in the service."))
    sentences += _debts(future, owed, rates, new_card and not is_account)
    if is_account:
        sentences.append(_("I can remove the account or cancel at any time."))
    else:
        sentences.append(_("I can remove the card or cancel at any time."))
    if by_sbp is None and new_card and registry.offers_sbp(future.customer.currency):
        sentences.append(_("If I choose SBP, the same goes for my bank account."))
    next_rates = [pricing.steps(future, one)[0][1] for one in covered]
    return Draft(" ".join(sentences), next_rates, [one.id for one in covered], rates, one_offs)


def to_new_rates(account: Account, subscription: Subscription, wanted: Rate) -> str:
    """What confirming a change agrees to, if the card pays for the plan and not yet for usage at these rates."""
    card = cases.card_for_usage(account, subscription, [])
    if card is None or cards.consent_of(account, card).covers_usage(tariffs.quotations(wanted.tariffs)):
        return ""
    if card.is_account:
        sentence = _(
            "By confirming, you agree that your account %(bank)s is charged for usage at these rates."
        )
        return sentence % {"bank": card.in_bank}
    return _("By confirming, you agree that your card %(card)s is charged for usage at these rates.") % {
        "card": card
    }


def add_rates(account: Account, subscription: Subscription, wanted: Rate, ip_address: str) -> None:
    """The customer has confirmed `to_new_rates`. What they agreed to before still holds, so the words are joined."""
    if not ((sentence := to_new_rates(account, subscription, wanted)) and (card := cards.current(account))):
        return
    old, shown = cards.consent_of(account, card), " ".join([*pricing.usage_terms(account, wanted), sentence])
    kept = ("source", "given_at", "amount", "interval", "ip_address", "subscription_ids", "covers_one_offs")
    new = Consent(
        **{name: getattr(old, name) for name in kept},
        wording=f"{old.wording}\n{account.now.isoformat(timespec='seconds')}, {ip_address}: {shown}".strip(),
        rates=sorted({*old.rates, *tariffs.quotations(wanted.tariffs)}),
    )
    card.consent_id = account.add(new).id
    note_given(account, card)


def note_given(account: Account, card: Card) -> None:
    account.record(CONSENT_GIVEN, **({} if card.is_account else {"card": str(card)}))


def after_paying(account: Account, invoice: Invoice | None) -> Account:
    """A snapshot of the customer as they would be with this invoice paid today."""
    future = previews.rehearsal(account)
    if invoice:
        previews.pay(future, future.get(Invoice, invoice.id))
    return future


def _asks_for_one_offs() -> bool:
    return Seller.objects.filter(asks_consent_to_one_offs=True).exists()


def _pay_what_is_open(future: Account, subscription: Subscription, saved: Card | None) -> Iterator[_Charge]:
    """A reopened invoice is never charged unasked. Nor does agreeing get a card that is `saved` already another try
    after a decline, or one in a suspension."""
    is_suspended = subscription.status == Status.SUSPENDED
    while unpaid := [
        i for i in receivables.open_invoices(future, subscription) if i.balance and not i.receivable.round
    ]:
        invoice = unpaid[0]
        waits = invoice.is_debt or subscription.status == Status.TRIALING
        day = invoice.day_zero if waits and subscription.status != Status.PAUSED else future.today
        is_left = saved and (
            has_declined(future, saved, invoice)
            or (is_suspended and not was_saved_since(saved, invoice, subscription))
        )
        if not is_left:
            yield _Charge(max(day, future.today), invoice.balance, invoice.receivable.rates)
        previews.pay(future, invoice)


def _owed_apart(future: Account, one_offs: bool, saved: Card | None) -> Iterator[_Charge]:
    """Of no live subscription: one-offs, and the last usage of one that has ended."""
    for invoice in ledger.open_invoices(future):
        owed, ended = invoice.receivable, receivables.subscription_of(future, invoice)
        if ended:
            is_last_usage = not ended.is_live and owed.reason == Receivable.Reason.USAGE
            is_charged = is_last_usage and ended.collection == Collection.CARD
        else:
            is_charged = one_offs and owed.by_card
        if is_charged and not (owed.round or (saved and has_declined(future, saved, invoice))):
            yield _Charge(future.today, invoice.balance, owed.rates)


def _debts(account: Account, owed: list[_Charge], rates: Sequence[str], new_card: bool) -> list[str]:
    sentences, covered = [], [one for one in owed if tariffs.are_within(one.rates, rates)]
    for day in sorted({one.day for one in covered}):
        if day > account.today:
            sentence = _("The %(amount)s already invoiced will be charged on %(date)s.")
        elif new_card:
            sentence = _("The %(amount)s that is due will be charged to the new card straight away.")
        else:
            sentence = _("The %(amount)s that is due will be charged too.")
        amount = show_money(sum(one.amount for one in covered if one.day == day), account.customer.currency)
        sentences.append(sentence % {"amount": amount, "date": show_date(day)})
    return sentences


def _charges(future: Account, subscription: Subscription) -> str:
    """The next renewal, and each different price that is already known to follow it."""
    steps = pricing.steps(future, subscription)
    first_day, coming = steps[0]
    parts = [_price_for(coming)]
    if subscription.paused_until:
        parts.append(_("once it resumes on %(date)s") % {"date": show_date(first_day)})
    for (_before, last), (day, later) in pairwise(steps):
        if later == last.undiscounted:
            parts.append(_("%(price)s once the discount ends") % {"price": pricing.price(later)})
        else:
            parts.append(
                _("from %(date)s %(charge)s") % {"date": show_date(day), "charge": _price_for(later)}
            )
    if subscription.cancel_on:
        parts.append(_("only if I resume it"))
    return ", ".join(parts)


def _price_for(held: Rate) -> str:
    facts = {"price": pricing.price(held), "plan": held.name}
    charge = (_("%(price)s for “%(plan)s”") if held.amount else _("no fee for “%(plan)s”")) % facts
    return f"{charge} ({lines.discount(held)})" if held.promo_code else charge


def _metered(account: Account, subscription: Subscription) -> list[tuple[date | None, Rate]]:
    """The rates of usage in force, and each different set that is known to follow, with its first day."""
    steps: list[tuple[date | None, Rate]] = [
        (None, agreements.held(account, subscription)),
        *pricing.steps(account, subscription),
    ]
    changed = [later for earlier, later in pairwise(steps) if later[1].tariffs != earlier[1].tariffs]
    return [(day, held) for day, held in (steps[0], *changed) if held.tariffs]


def _rates(metered: Iterable[tuple[date | None, Rate]]) -> list[str]:
    return sorted({one for _day, held in metered for one in tariffs.quotations(held.tariffs)})


def _usage(account: Account, since: date | None, held: Rate) -> str:
    facts = {"plan": held.name, "rates": " ".join(pricing.usage_rates(account, held))}
    if since:
        sentence = _("From %(date)s, charge it for the usage of “%(plan)s” at these rates. %(rates)s")
        return sentence % {**facts, "date": show_date(since)}
    return _("Charge it also for the usage of “%(plan)s”, at these rates. %(rates)s") % facts
