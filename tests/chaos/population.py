"""The customers of a run, and what each should pay and get back. Only saved cards are put in behind the product's
back, since a gateway's page would have to be visited for each."""

import threading
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from itertools import count, cycle

from billing import signup
from core import clock
from customers import locking
from customers.models import Customer
from payments.gateways.base import SavedCard
from payments.methods import cards
from payments.models import Consent
from payments.models.cards import ANY_RATES
from subscriptions.models import Meter
from tests.chaos.outside import PAYS
from tests.support.factories import PlanFactory, SellerFactory

FIRST_DAY, RENEWAL_DAYS = date(2027, 3, 1), 5
# In kopecks. A week costs more than all the usage in it, so that the two can be told apart.
MONTH, WEEK, UNIT = 99_000, 5_000_000, 100
NO_MONEY = "insufficient_funds"
# The cards of 25 subscribers, as the issuer's answers in turn. Two never pay, which is under the brake's 10%.
SCRIPTS = (
    [NO_MONEY],
    ["card_expired"],
    [NO_MONEY, PAYS],
    [NO_MONEY, NO_MONEY, PAYS],
    [NO_MONEY] * 4 + [PAYS],
    *[[PAYS]] * 20,
)
METERED_ONE_IN = 7
AT_ONCE = 200


@dataclass(eq=False)
class Person:
    name: str
    gateway: str
    token: str = ""
    script: list = field(default_factory=lambda: [PAYS])
    # Their first renewal. One who is metered renews every week from then.
    renews_on: date | None = None
    is_metered: bool = False
    # What they and the product asked for and were told, in kopecks.
    charges: list = field(default_factory=list)
    refunds: list = field(default_factory=list)
    offsets: list = field(default_factory=list)
    transfers: list = field(default_factory=list)
    invoices: list = field(default_factory=list)
    usage: dict = field(default_factory=dict)
    plan: str = ""
    transferred_at: datetime | None = None

    @property
    def email(self):
        return f"{self.name}@example.com"

    @property
    def pays(self):
        return PAYS in self.script

    def renewals(self, today):
        if self.renews_on is None or today < self.renews_on:
            return 0
        return (today - self.renews_on).days // 7 + 1 if self.is_metered else 1

    def subscribe(self, renews_on):
        self.renews_on, self.plan = renews_on, "metered" if self.is_metered else "pro"
        self.charges += [MONTH] * (self.pays and not self.is_metered)


class Population:
    def __init__(self, gateways):
        self.gateways, self.turns, self.numbers = gateways, cycle(gateways), count(1)
        self.people, self.metered, self.lock = [], [], threading.Lock()
        # Those who have bought nothing yet: with a card, and with an SBP account.
        self.spare = {False: [], True: []}

    def found(self, subscriptions):
        SellerFactory(transfers_known_by="statements")
        Meter.objects.create(code="calls", name="Calls")
        usage = [
            {"meter": "calls", "included": "0", "tiers": [{"up_to": None, "unit_price": f"{UNIT / 100}"}]}
        ]
        plans = {
            "pro": PlanFactory(price=MONTH),
            "max": PlanFactory(code="max", price=2 * MONTH),
            "metered": PlanFactory(code="metered", price=WEEK, interval="week", usage=usage),
        }
        for first in range(0, subscriptions, AT_ONCE):
            with locking.locked_batch([], now=clock.now()) as batch:
                for number in range(first, min(first + AT_ONCE, subscriptions)):
                    person = self.new(script=SCRIPTS[number % len(SCRIPTS)])
                    is_plain = person.script == [PAYS]
                    person.is_metered = is_plain and number % METERED_ONE_IN == 0
                    self.metered += [person] * person.is_metered
                    day = (number + number // len(SCRIPTS)) % RENEWAL_DAYS
                    person.subscribe(FIRST_DAY + timedelta(days=day))
                    account = self._with_card(batch, person, is_account=is_plain and number % 4 == 0)
                    signup.subscribe(
                        account, plans[person.plan], collection="card", paid_until=person.renews_on
                    )

    def new(self, gateway="", **facts):
        with self.lock:
            self.people.append(Person(f"c{next(self.numbers)}", gateway or next(self.turns), **facts))
            return self.people[-1]

    def stock_up(self, each):
        """Call it while nothing is broken."""
        with locking.locked_batch([], now=clock.now()) as batch:
            for is_account, spare in self.spare.items():
                for _ in range(each - len(spare)):
                    spare.append(self.new())
                    self._with_card(batch, spare[-1], is_account=is_account)

    def take_spare(self, *, is_account=False):
        with self.lock:
            return self.spare[is_account].pop(0) if self.spare[is_account] else None

    def _with_card(self, batch, person, *, is_account):
        gateway = self.gateways[person.gateway]
        with gateway.lock:
            card = gateway.save_card(person.name)
        card.is_account, person.token, gateway.scripts[card.token] = is_account, card.token, person.script
        account = batch.add_customer(
            Customer(external_id=person.name, name=person.name, email=person.email, language="en")
        )
        consent = Consent(source="sandbox", given_at=account.now, rates=[ANY_RATES], covers_one_offs=True)
        saved = SavedCard(card.token, person.name, **({"kind": "sbp"} if is_account else {}))
        cards.save(account, gateway.name, saved, account.add(consent))
        return account
