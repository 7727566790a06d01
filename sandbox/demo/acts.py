"""What people do in the demo data, through the functions that the API, the portal and the admin call."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from billing import balance, cancellation, changes, corrections, pausing, signup, usage
from billing.corrections import Choice
from core import money
from customers.batch import CUSTOMER, Account
from dunning import holds
from invoices import ledger
from payments import manual
from sandbox.cards import save_test_card
from sandbox.demo import bank
from subscriptions import catalogue, states, usage_intake
from subscriptions.models import Collection, Plan, Status

MANAGER_LOGIN = "olga"
STAFF = f"staff:{MANAGER_LOGIN}"


@dataclass(frozen=True)
class Act:
    """What it finds nothing to apply to, it leaves out: holidays move due dates from one year to the next."""

    actor: str
    do: Callable[[Account], object]
    # Once the bank is connected, this comes in its statement instead.
    order: bank.Order | None = None


def plan(account: Account, code: str) -> Plan:
    found = catalogue.plan_by_code(account, code)
    assert found, code
    return found


def pays(percent: int = 100) -> Act:
    """So much of the oldest open invoice arrives by transfer."""

    def do(account: Account) -> None:
        for invoice in ledger.open_invoices(account)[:1]:
            amount = money.share(invoice.balance, percent, 100)
            manual.confirm(account, invoice, amount=amount, reference=f"п/п № {account.today:%j}")

    return Act(STAFF, do, bank.Order(percent))


def is_paid_for(name: str, inn: str, purpose: str) -> Act:
    """By someone else, so the transfer waits for review."""
    return Act(STAFF, lambda account: None, bank.Order(purpose=purpose, payer=bank.Payer(name, inn)))


def moves(*, to: str = "", seats: int | None = None) -> Act:
    def do(account: Account) -> None:
        for subscription in states.live_subscriptions(account):
            if subscription.status == Status.ACTIVE:
                changes.change(account, subscription, plan=plan(account, to) if to else None, quantity=seats)

    return Act(CUSTOMER, do)


def cancels(reason: cancellation.Leaving, comment: str = "") -> Act:
    def do(account: Account) -> None:
        for subscription in states.live_subscriptions(account):
            cancellation.cancel(account, subscription)
            cancellation.explain(account, subscription, reason, comment)

    return Act(CUSTOMER, do)


def comes_back(to: str) -> Act:
    return Act(
        CUSTOMER, lambda account: signup.subscribe(account, plan(account, to), collection=Collection.CARD)
    )


def replaces_card() -> Act:
    return Act(CUSTOMER, lambda account: save_test_card(account, ["ok"]))


def promises(days: int, note: str) -> Act:
    def do(account: Account) -> None:
        holds.record_call(account, note)
        for invoice in ledger.open_invoices(account)[:1]:
            if holds.takes_customers_word(account, invoice):
                holds.promise(account, invoice, account.today + timedelta(days=days))

    return Act(STAFF, do)


def gets_more_time(days: int, note: str) -> Act:
    def do(account: Account) -> None:
        for invoice in ledger.open_invoices(account)[:1]:
            if holds.can_be_held(account, invoice):
                holds.extend_grace(account, invoice, account.today + timedelta(days=days), note)

    return Act(STAFF, do)


def is_written_off(reason: str) -> Act:
    def do(account: Account) -> None:
        for invoice in ledger.open_invoices(account)[:1]:
            corrections.write_off(account, invoice, reason, Choice.CANCEL)

    return Act(STAFF, do)


def takes_add_on(code: str, quantity: int) -> Act:
    def do(account: Account) -> None:
        for subscription in states.live_subscriptions(account):
            changes.change(account, subscription, add_ons={plan(account, code): quantity})

    return Act(CUSTOMER, do)


def uses(**quantities: int) -> Act:
    """The product reports so much of each meter."""

    def do(account: Account) -> None:
        who = account.customer.external_id
        events = [
            usage_intake.Event(f"{who}/{meter}/{account.today}", who, meter, quantity)
            for meter, quantity in quantities.items()
        ]
        usage_intake.record(events, account.now)

    return Act(CUSTOMER, do)


def sets_cap(roubles: int) -> Act:
    def do(account: Account) -> None:
        for subscription in states.live_subscriptions(account):
            usage.set_cap(account, subscription, roubles * 100)

    return Act(CUSTOMER, do)


def tops_up(roubles: int) -> Act:
    return Act(CUSTOMER, lambda account: balance.top_up(account, roubles * 100))


def gets_credit(roubles: int, reason: str) -> Act:
    return Act(STAFF, lambda account: balance.give_credit(account, roubles * 100, reason))


def pauses(days: int) -> Act:
    def do(account: Account) -> None:
        for subscription in states.live_subscriptions(account):
            pausing.pause(
                account, subscription, pausing.first_day(account, subscription) + timedelta(days=days)
            )

    return Act(CUSTOMER, do)
