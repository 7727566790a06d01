"""The operations of docs/reference/selling.md: add-ons, promo codes, usage, the balance and pausing."""

from datetime import timedelta
from decimal import Decimal
from fractions import Fraction

from billing import add_ons, balance
from core import clock
from core.refusals import Refusal
from invoices.models import Invoice
from payments import settlement
from subscriptions import agreements
from subscriptions.usage_intake import Event
from tests.histories.audit import Promise
from tests.histories.catalogue import ADD_ONS, CODES, METERS
from tests.histories.operations import WHY, Operations, day_in, doors, seldom, which, who
from tests.histories.search import rule


def usage_events(random):
    """Each is its id, its meter, its quantity, and how many hours ago it happened. Some ids come twice."""
    return [
        (
            f"e{random.randrange(60)}",
            random.choice(["calls", *METERS]),
            random.choice(["0", "0.015", "7", "85", "120", "1000.5"]),
            random.choice([0, 0, 0, 0, 5, 20, 24 * 9, 24 * 40]),
        )
        for _ in range(random.randint(1, 4))
    ]


class Selling(Operations):
    """A subclass also gives `book(invoice, amount)`, and `record(events)`, which says how many were new."""

    def __init__(self):
        super().__init__()
        self.event_ids = set()

    @rule(
        5, who=who, which=which, add_on=["disk", *ADD_ONS], number=[0, 0, 1, 1, 2, 3], wait=seldom, door=doors
    )
    def changes_add_on(self, who, which, add_on, number, wait=False, door="api"):
        account, subscription = self._subscription(who, which)
        if not subscription:
            return
        wait = wait and door != "portal"
        wanted = {"add_on": self.plans[add_on], "quantity": number, "next_period": wait}
        try:
            quote = add_ons.quote(account, subscription, **wanted)
        except Refusal:
            return
        known = {invoice.id for invoice in account.loaded(Invoice)}
        if not self._ask(door, "set-add-on", subscription, **wanted):
            return
        told = self._told(subscription)
        if number == dict(told.held.add_ons).get(ADD_ONS[add_on], 0):
            told.keep_add_on(ADD_ONS[add_on])
        else:
            change = told.quote(add_ons=[(ADD_ONS[add_on], number)], next_period=wait)
            self._follow_change(who, account, subscription, quote, change, known)

    @rule(3, who=who, which=which, code=[*CODES], door=doors)
    def uses_promo_code(self, who, which, code, door="api"):
        _account, subscription = self._subscription(who, which)
        if subscription and self._ask(door, "use-promo-code", subscription, code=code.lower()):
            self._told(subscription).use_code(CODES[code])

    @rule(who=who, which=which)
    def discount_is_ended(self, who, which):
        _account, subscription = self._subscription(who, which)
        if subscription and self.staff("end-discount", subscription, **WHY):
            self._told(subscription).give_discount(0, 0)

    @rule(8, who=who, events=usage_events)
    def reports_usage(self, who, events):
        account = self.look(who)
        sent, new = [], 0
        for event_id, meter, quantity, hours in events:
            at = clock.now() - timedelta(hours=hours)
            sent.append(Event(event_id, account.customer.external_id, meter, Decimal(quantity), at))
            if event_id not in self.event_ids:
                self.event_ids.add(event_id)
                self.audits[account.customer.id].customer.used(METERS[meter], at, Fraction(quantity))
                new += 1
        assert self.record(sent) == new, "wrong usage: an event was lost or taken twice"

    @rule(2, who=who, which=which, cap=[None, 0, 2_000, 30_000], door=doors)
    def sets_cap(self, who, which, cap, door="api"):
        _account, subscription = self._subscription(who, which)
        slug, data = ("lift-cap", {}) if cap is None else ("set-cap", {"cap": cap})
        if subscription and self._ask(door, slug, subscription, **data):
            # A period that was over is closed under the old cap.
            self.look(who)
            self._told(subscription, keeps_promise=True).usage.set_cap(cap)

    # The balance

    @rule(2, who=who, amount=[20_000, 300_000], share=[None, 1, 1, 0.4], door=doors)
    def tops_up(self, who, amount, share, door="api"):
        if self._ask(door, "top-up", self.look(who).customer, amount=amount) and share:
            invoice = self._invoice(who, 0, lambda one: one.is_top_up and one.balance == amount)[1]
            self.book(invoice, round(amount * share))

    @rule(3, who=who, amount=[1_000, 40_000, 250_000], door=doors[:2])
    def gets_credit(self, who, amount, door="api"):
        customer = self.look(who).customer
        if self._ask(door, "give-credit", customer, amount=amount, **WHY):
            self.audits[customer.id].customer.credit_given += amount

    @rule(who=who, share=[1, 0.4, 1.5])
    def credit_is_withdrawn(self, who, share):
        customer = self.look(who).customer
        amount = max(round(customer.given_credit * share), 1)
        if self.staff("withdraw-credit", customer, amount=amount, **WHY):
            self.audits[customer.id].customer.credit_given -= amount

    @rule(
        2,
        who=who,
        amount=[5_000, 150_000],
        paid_by=["balance", "balance", "card", "card", "link", "transfer"],
    )
    def buys(self, who, amount, paid_by):
        account = self.look(who)
        audit = self.audits[account.customer.id]
        spare = settlement.credit(account) - audit.customer.unbilled() - amount
        line = {"description": "Report", "amount": amount}
        done = self.customer("api", "sell", account.customer, collection=paid_by, lines=[line])
        if paid_by == balance.PaidBy.BALANCE:
            assert done == (spare >= 0) or abs(spare) <= audit.roundings, "wrong balance for a purchase"
            assert not (done and self.look(who).rows(Invoice)[-1].is_open), "the balance did not pay"

    # Pausing

    @rule(5, who=who, which=which, days=[1, 5, 20, 45, 90, 91], door=doors)
    def pauses(self, who, which, days, door="api"):
        """Or moves the end of a pause."""
        _account, subscription = self._subscription(who, which)
        if not subscription:
            return
        until = (subscription.pauses_on or max(subscription.paid_until, day_in(0))) + timedelta(days=days)
        if self._ask(
            door, "move-pause" if subscription.pauses_on else "pause-subscription", subscription, until=until
        ):
            told = self._told(subscription)
            told.pause(until)
            account = self.look(who)
            subscription = account.get(type(subscription), subscription.id)
            if not (told.postpaid or told.offer):
                promise = Promise(until, agreements.upcoming(account, subscription).amount)
                assert promise == Promise(*told.renewal_after_pause()), "wrong amount for after the pause"
                if not told.rises_to_announce():
                    self.audits[account.customer.id].promises[subscription.id] = promise

    @rule(2, who=who, door=doors)
    def ends_pause(self, who, door="api"):
        """Or calls off one that has not begun."""
        _account, subscription = self._subscription(who, 0, lambda one: one.pauses_on)
        if subscription:
            slug = "end-pause" if subscription.status == "paused" else "call-off-pause"
            assert self._ask(door, slug, subscription), "a pause could not be ended"
            self._told(subscription).end_pause()
