"""The subscribers of a run. All renew on one day; most pay, some pay late and some never do."""

from dataclasses import dataclass
from datetime import date
from itertools import cycle, islice

from billing import signup
from core import clock
from customers import locking
from customers.models import Customer
from payments.gateways.base import SavedCard
from payments.methods import cards
from payments.models import Consent
from tests.support.factories import PlanFactory, SellerFactory
from tests.support.outside import PAYS

RENEWAL_DATE = date(2027, 3, 1)
PRICE = 99_000
NO_MONEY = "insufficient_funds"
# The cards of 25 subscribers, as the issuer's answers in turn. Two never pay, which is under the brake's 10%.
SCRIPTS = (
    *[[PAYS]] * 20,
    [NO_MONEY, PAYS],
    [NO_MONEY, NO_MONEY, PAYS],
    [NO_MONEY] * 4 + [PAYS],
    [NO_MONEY],
    ["card_expired"],
)
# Under the `consumer` policy.
DAYS_OF_CHARGES = 7
AT_ONCE = 500


@dataclass(frozen=True)
class Subscriber:
    email: str
    gateway: str
    token: str
    script: list

    @property
    def pays(self):
        return PAYS in self.script

    @property
    def charges(self):
        return DAYS_OF_CHARGES if self.script == [NO_MONEY] else len(self.script)


def create(count, gateways):
    SellerFactory()
    plan = PlanFactory(price=PRICE)
    subscribers, turns = [], zip(cycle(SCRIPTS), cycle(gateways.values()))
    while len(subscribers) < count:
        with locking.locked_batch([], now=clock.now()) as batch:
            for script, gateway in islice(turns, min(AT_ONCE, count - len(subscribers))):
                name = f"c{len(subscribers) + 1}"
                card = gateway.save_card(name)
                gateway.scripts[card.token] = script
                customer = Customer(external_id=name, name=name, email=f"{name}@example.com", language="en")
                account = batch.add_customer(customer)
                consent = Consent(source=Consent.Source.SANDBOX, given_at=account.now, wording="Test card")
                cards.save(account, gateway.name, SavedCard(card.token, name), account.add(consent))
                signup.subscribe(account, plan, collection="card", paid_until=RENEWAL_DATE)
                subscribers.append(Subscriber(customer.email, gateway.name, card.token, script))
    return subscribers
