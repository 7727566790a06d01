"""What a customer can buy at checkout or in the portal: a sign-up, a change or a code, each with its preview."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID

from django.utils.text import capfirst
from django.utils.translation import gettext as _

from billing import add_ons, cancellation, changes, concessions, rebill, settling, signup
from billing.engine import chase
from core.phrases import show_date, show_money
from customers import seller
from customers.batch import Account
from dunning import charges, offers, outlook, reminders
from dunning.letters import parts
from invoices import lines, receivables
from invoices.models import Invoice, Receivable
from payments import settlement
from payments.methods import cards
from portal import consents, previews, pricing, wording
from portal.previews import Preview
from subscriptions import agreements, catalogue, metering, promo_codes, states
from subscriptions.models import Collection, Plan, Reason, Status, Subscription, Terms
from subscriptions.rating import Rate


@dataclass(frozen=True)
class SignUpTerms:
    preview: Preview
    # None if the card would never be charged.
    consent: consents.Draft | None
    is_trial: bool
    due: int  # today


@dataclass(frozen=True)
class SignUp:
    plan: Plan
    quantity: int
    add_ons: Mapping[Plan, int]
    promo_code: str
    # A subscription that `gives_way`, and that this one ends.
    instead_of: UUID | None = None

    def make_room(self, account: Account) -> None:
        if self.instead_of and gives_way(account, earlier := account.get(Subscription, self.instead_of)):
            changes.require_changeable(account, earlier)
            cancellation.end(account, earlier, Reason.CHANGED, quietly=earlier.plan_id == self.plan.id)

    def act(self, account: Account, collection: str) -> Subscription:
        """An unpaid sign-up to the same plan is given these choices."""
        choices: dict[str, Any] = {"collection": collection, "quantity": self.quantity}
        choices |= {"add_ons": self.add_ons, "promo_code": self.promo_code}
        self.make_room(account)
        if subscription := subscription_to(account, self.plan):
            signup.revise(account, subscription, **choices)
        else:
            subscription = signup.subscribe(account, self.plan, **choices)
        settling.settle(account)
        for invoice in receivables.open_invoices(account, subscription):
            # What the balance or a code leaves may be less than a gateway takes.
            chase.carry_if_too_small(account, invoice)
        return subscription

    def terms(self, account: Account) -> SignUpTerms:
        found: list[SignUpTerms] = []

        def describe(one: Account) -> Preview:
            found.append(self._terms(one))
            return found[-1].preview

        preview = previews.steadied(account, describe)
        return replace(found[-1], preview=preview)

    def _terms(self, account: Account) -> SignUpTerms:
        """From signing up on a rehearsal, so the figures are those of the real invoice."""
        future = previews.rehearsal(account)
        # The act itself is refused for that. The price can be shown all the same.
        future.batch.assume(seller.gaps, list[str]())
        subscription = self.act(future, Collection.LINK)
        invoice = _first_invoice(future, subscription)
        day = (invoice and invoice.period_start) or subscription.billed_until
        first = agreements.schedule(future, subscription).on(day).rate_on(day)
        facts = [(_("Payer"), account.customer.name), *_price_facts(first)]
        is_free = not (first.undiscounted.amount or (invoice and invoice.total))
        facts += [] if is_free else _today(first, invoice)
        button, due = _button(invoice), invoice.balance if invoice else 0
        if invoice:
            previews.pay(future, invoice)
        (renews_on, coming), *later = pricing.steps(future, subscription)
        amount, credit = coming.amount + future.customer.carried, reminders.credit_left(future, subscription)
        if amount or not is_free:
            facts.append(pricing.next_payment(amount, credit, renews_on, self.plan.currency))
        facts += pricing.step_facts(later)
        notes = pricing.usage_terms(future, first)
        if notes and not invoice:
            notes.append(_("Usage during the trial is free."))
        others = consents.paid_by_card(future, besides=subscription)
        draft = consents.rehearsed(future, [subscription, *others])
        return SignUpTerms(
            Preview(
                _("Subscribe to “%(plan)s”") % {"plan": self.plan.name},
                button,
                self._ends(account),
                facts,
                notes,
            ),
            # The rehearsed subscription is not the one that will be stored.
            replace(draft, subscription_ids=[one.id for one in others])
            if first.undiscounted.amount or first.tariffs
            else None,
            is_trial=invoice is None,
            due=due,
        )

    def _ends(self, account: Account) -> list[str]:
        if self.instead_of is None:
            return []
        earlier = account.get(Subscription, self.instead_of)
        if earlier.status == Status.PENDING:
            sentence = _("This takes the place of your unpaid sign-up to “%(plan)s”.")
        else:
            sentence = _("This ends “%(plan)s”, which is stopped. You owe nothing for it.")
        return [sentence % {"plan": catalogue.plan(account, earlier.plan_id).name}]


@dataclass(frozen=True)
class Change:
    subscription_id: UUID
    plan: Plan | None = None
    quantity: int | None = None
    add_ons: Mapping[Plan, int] = field(default_factory=dict)
    next_period: bool = False
    promo_code: str = ""
    # Of whoever confirms it, as evidence of their consent.
    ip_address: str = ""

    def act(self, account: Account) -> Invoice | None:
        subscription = account.get(Subscription, self.subscription_id)
        if one := self._one_add_on:
            quoted, invoice = add_ons.change(account, subscription, **one)
        else:
            quoted, invoice = changes.change(account, subscription, **self._wishes)
        consents.add_rates(account, subscription, quoted.rate, self.ip_address)
        if self.promo_code:
            concessions.use_promo_code(account, subscription, self.promo_code, moving_to=quoted.rate.plan)
            settling.settle(account)
            if (offer := offers.open_upgrade(account, subscription)) and offers.is_stale(
                account, subscription, offer
            ):
                # The code leaves nothing to pay on the open renewal, and a renewal ends the upgrade's price.
                raise concessions.ChangeWaiting(quoted.rate.plan)
        return invoice

    def describe(self, account: Account) -> Preview:
        subscription, currency = account.get(Subscription, self.subscription_id), account.customer.currency
        if one := self._one_add_on:
            quoted = add_ons.quote(account, subscription, **one)
        else:
            quoted = changes.quote(account, subscription, **self._wishes)
        from_balance = self._from_balance(account, quoted)
        notes = pricing.usage_terms(account, quoted.rate)
        if not (notes or quoted.at_once) and any(
            not one.is_free for one in metering.running(account, subscription)
        ):
            notes.append(_("Usage until the change is still billed, on top of the price."))
        if subscription.is_postpaid:
            notes.insert(0, _("Days are invoiced after their period, each at the price that held that day."))
        elif not quoted.lines and subscription.status != Status.PENDING:
            notes.insert(0, _("The change itself costs nothing."))
        if self.promo_code:
            discount = pricing.discount(*self._rehearsed(account))
            notes = [_("The promo code applies from the next payment."), *discount, *notes]
        if agreement := consents.to_new_rates(account, subscription, quoted.rate):
            notes.append(agreement)
        facts = [
            *((line.description, show_money(line.amount, currency)) for line in quoted.lines),
            *(pricing.payment_facts(quoted.total, from_balance, currency) if quoted.lines else []),
            self._what_follows(account, quoted, from_balance),
        ]
        return Preview(
            _("“%(plan)s”, seats: %(seats)s") % {"plan": quoted.rate.name, "seats": quoted.rate.quantity},
            _("Confirm the change"),
            [
                _effect(account, subscription, quoted, from_balance),
                *_side_effects(account, subscription, quoted, filter(None, [self.plan, *self.add_ons])),
            ],
            facts,
            notes,
        )

    @property
    def _wishes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("plan", "quantity", "add_ons", "next_period")}

    @property
    def _one_add_on(self) -> dict[str, Any]:
        """If that is all it is about. Asking for the quantity held then calls off a planned change of it."""
        if self.plan or self.quantity or len(self.add_ons) != 1:
            return {}
        [(add_on, quantity)] = self.add_ons.items()
        return {"add_on": add_on, "quantity": quantity, "next_period": self.next_period}

    def _from_balance(self, account: Account, quoted: changes.Quote) -> int:
        """An open invoice that the change withdraws gives back what it took of the balance."""
        subscription, total = account.get(Subscription, self.subscription_id), max(quoted.total, 0)
        holds_some = any(
            settlement.held_by(account, one) for one in receivables.open_invoices(account, subscription)
        )
        if not (total and holds_some) or outlook.may_yet_be_charged(account, subscription):
            return min(settlement.credit(account), total)
        future = previews.rehearsal(account)
        invoice = self.act(future)
        settling.settle(future)
        return total - invoice.balance if invoice else 0

    def _what_follows(self, account: Account, quoted: changes.Quote, from_balance: int) -> tuple[str, str]:
        """The next payment. In arrears that is for days before the change too, so it is the new price instead."""
        subscription = account.get(Subscription, self.subscription_id)
        day, amount = quoted.next_renewal_date, quoted.next_renewal_amount
        if subscription.is_postpaid:
            agreed = agreements.expected(*self._rehearsed(account))
            day = agreed.first_billable(quoted.effective_date)
            return pricing.step_facts([(day, agreed.on(day).rate_on(day))])[0]
        if self.promo_code:
            amount = agreements.expected(*self._rehearsed(account)).on(day).rate_on(day).amount
        credit = reminders.credit_left(account, subscription, day if quoted.difference.new_period else None)
        credit += sum(
            settlement.held_by(account, invoice)
            for period, invoice in receivables.unpaid_periods(account, subscription)
            if period.start == day or invoice is quoted.difference.outdated
        )
        return pricing.next_payment(
            amount + account.customer.carried, max(credit - from_balance, 0), day, account.customer.currency
        )

    def _rehearsed(self, account: Account) -> tuple[Account, Subscription]:
        """With the change made and paid for."""
        future = previews.rehearsal(account)
        if invoice := self.act(future):
            previews.pay(future, invoice)
        return future, future.get(Subscription, self.subscription_id)


@dataclass(frozen=True)
class CodeUse:
    """A promo code for a subscription that otherwise stays as it is."""

    subscription_id: UUID
    code: str

    def act(self, account: Account) -> None:
        concessions.use_promo_code(account, account.get(Subscription, self.subscription_id), self.code)

    def describe(self, account: Account) -> Preview:
        future = previews.rehearsal(account)
        then = future.get(Subscription, self.subscription_id)
        unpaid = receivables.open_invoices(future, then)
        self.act(future)
        steps, code = pricing.steps(future, then), promo_codes.used_on(future, then)
        sentences = [f"{capfirst(lines.discount(held))}." for _day, held in steps if held.promo_code][:1]
        if not all(invoice.is_open for invoice in unpaid):
            sentences.append(_("Your unpaid invoice is replaced with one at the new price."))
        sentences += [
            _("The code does not lower invoice %(number)s.") % parts.about(one)
            for one in unpaid
            if one.is_open
        ]
        if then.cancel_on:
            sentences.append(_("The code does not undo your cancellation."))
        notes = [_("A promo code does not apply to usage.")] if steps[0][1].tariffs else []
        facts = pricing.step_facts([(day, held) for day, held in steps if outlook.lasts_to(then, day)])
        return Preview(_("Promo code %(code)s") % {"code": code}, _("Use the code"), sentences, facts, notes)


def gives_way(account: Account, subscription: Subscription) -> bool:
    """Whether a sign-up takes its place, since there is nothing to change or to pay: it has not started, or is
    suspended with no debt, as after a trial."""
    owes = any(invoice.is_debt for invoice in receivables.open_invoices(account, subscription))
    return bool(
        subscription.status == Status.PENDING or (subscription.status == Status.SUSPENDED and not owes)
    )


def subscription_to(account: Account, plan: Plan) -> Subscription | None:
    return next((s for s in states.live_subscriptions(account) if s.plan_id == plan.id), None)


def _first_invoice(future: Account, subscription: Subscription) -> Invoice | None:
    """None for a trial. While billing is paused, the one that will be issued."""
    if subscription.status == Status.TRIALING:
        return None
    own = [one for one in future.rows(Invoice) if one.receivable.subscription_id == subscription.id]
    if own and own[-1].status != Invoice.Status.VOID:
        return own[-1]
    invoice = rebill.bill_in_advance(future, subscription, Receivable.Reason.SIGN_UP)
    settling.settle(future)
    return invoice


def _price_facts(first: Rate) -> list[tuple[str, str]]:
    facts = pricing.itemised(first) if first.add_ons else []
    if first.quantity > 1 and not first.add_ons:
        facts.append((_("Seats"), str(first.quantity)))
    facts.append((_("Price"), pricing.price(first.undiscounted)))
    if pricing.is_discounted(first):
        off = show_money(first.amount - first.undiscounted.amount, first.plan.currency)
        facts.append((capfirst(lines.discount(first)), off))
    return facts


def _today(first: Rate, invoice: Invoice | None) -> list[tuple[str, str]]:
    currency = first.plan.currency
    if invoice is None:
        return pricing.payment_facts(0, 0, currency)
    moved = [
        (_("Left over from earlier invoices"), invoice.carried_in),
        (_("Too small to charge, so moved to the next payment"), -invoice.carried_out),
    ]
    asked = invoice.total - invoice.carried_out
    return [
        *((label, show_money(amount, currency)) for label, amount in moved if amount),
        *pricing.payment_facts(asked, asked - invoice.balance, currency),
    ]


def _button(invoice: Invoice | None) -> str:
    if invoice is None:
        return _("Start the free trial")
    if invoice.balance:
        return _("Pay %(amount)s") % {"amount": show_money(invoice.balance, invoice.currency)}
    if covered := invoice.total - invoice.carried_out:
        return _("Pay %(amount)s from the balance") % {"amount": show_money(covered, invoice.currency)}
    return _("Subscribe")


def _effect(account: Account, subscription: Subscription, quoted: changes.Quote, from_balance: int) -> str:
    card = cards.chargeable(account) if subscription.collection == Collection.CARD else None
    if not quoted.wishes:
        return _("The change of this add-on is called off, and it stays as it is.")
    if subscription.status == Status.PAUSED:
        return _("It applies when the subscription resumes.")
    if not quoted.at_once:
        day = show_date(quoted.effective_date)
        return _("It takes effect on %(date)s. You can undo it until then.") % {"date": day}
    if not quoted.waits_for_payment or from_balance == quoted.total:
        return _("It takes effect at once.")
    # Asking again leads to the same invoice.
    earlier = changes.is_repeat(account, subscription, quoted) and offers.open_upgrade(account, subscription)
    if not card or (earlier and charges.has_declined(account, card, earlier)):
        return _("It takes effect as soon as you pay.")
    if charges.must_wait(account, card, subscription):
        return _("It takes effect as soon as you pay. If you do not, we may charge it automatically later.")
    if card.is_account:
        return _("We will charge your account %(bank)s now, and it takes effect at once.") % {
            "bank": card.in_bank
        }
    return _("We will charge your card %(card)s now, and it takes effect at once.") % {"card": card}


def _side_effects(
    account: Account, subscription: Subscription, quoted: changes.Quote, asked: Iterable[Plan]
) -> list[str]:
    sentences, asked_ids = [], {plan.id for plan in asked}
    keeps_plan = all(wish.kind != Terms.Kind.PLAN for wish in quoted.wishes)
    changed = {wish.plan_id for wish in quoted.wishes} if quoted.wishes else asked_ids
    for day, row in agreements.planned(account, subscription, Terms.Kind.PLAN, Terms.Kind.ADD_ON):
        assert row.plan_id
        name = catalogue.plan(account, row.plan_id).name
        if row.kind == Terms.Kind.PLAN and keeps_plan and row.plan_id not in asked_ids:
            facts = {"plan": name, "date": show_date(day)}
            sentences.append(_("Your move to “%(plan)s” on %(date)s stays as planned.") % facts)
        elif row.kind == Terms.Kind.ADD_ON and row.plan_id not in changed:
            then = quoted.schedule.takes_effect_on[row.id]
            sentences.append(wording.add_on_change(name, row.quantity or 0, then))
    if quoted.difference.outdated:
        sentences.append(_("Your unpaid invoice is replaced with one at the new price."))
    if quoted.undoes_cancellation:
        return [*sentences, *quoted.losses, _("This also undoes your cancellation.")]
    return [*sentences, *quoted.losses]
