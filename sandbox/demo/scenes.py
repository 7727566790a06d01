"""What happens in the demo data, day by day, through the functions that the API and the admin call."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import date, timedelta
from functools import partial

from django.contrib.auth.models import Group, User

from backoffice.roles import Role
from core import clock, money
from core.models import load_workdays
from customers.batch import CUSTOMER, Account
from customers.models import BankAccount, Customer, Seller
from dunning import policies
from invoices import ledger
from payments import manual, settlement
from sandbox.cards import save_test_card
from sandbox.demo import cast
from sandbox.mail import DEMO_DOMAIN
from subscriptions import cancellation, holdings, lifecycle
from subscriptions.models import Collection, Plan

Scene = tuple[date, Callable[[], None]]


def script(today: date) -> list[Scene]:
    """In order of their days, and the same list every time for the same `today`."""
    scenes: list[tuple[int, Callable[[], None]]] = [(min(m.joins for m in cast.MEMBERS), _open_shop)]
    for member in cast.MEMBERS:
        scenes.append((member.joins, partial(_join, member, today)))
        scenes += [(day, partial(_pay, member, percent)) for day, percent in member.pays.items()]
        if member.cancels is not None:
            scenes.append((member.cancels, partial(_cancel, member)))
    return [(today + timedelta(days=day), act) for day, act in sorted(scenes, key=lambda scene: scene[0])]


def _open_shop() -> None:
    BankAccount.objects.create(seller=Seller.objects.create(**cast.SELLER), **cast.BANK_ACCOUNT)
    if not User.objects.filter(username=cast.MANAGER["username"]).exists():
        # With no password, nobody can log in as her until an administrator sets one.
        manager = User.objects.create_user(**cast.MANAGER, is_staff=True)
        manager.groups.add(Group.objects.get_or_create(name=Role.MANAGER)[0])
    for code, name, price, trial_days, features in cast.PLANS:
        Plan.objects.create(
            code=code, name=name, price=price * 100, vat="22", trial_days=trial_days, features=features
        )


def _join(member: cast.Member, today: date) -> None:
    Customer.objects.create(
        external_id=_external_id(member),
        name=member.name,
        email=f"{member.id}@{DEMO_DOMAIN}",
        kind=member.kind,
        language=member.language,
        inn=member.inn,
        kpp=cast.SELLER["kpp"] if member.inn else "",
        manager=User.objects.get(username=cast.MANAGER["username"]) if member.inn else None,
    )
    paid_until = None if member.paid_until is None else today + timedelta(days=member.paid_until)
    if paid_until and paid_until < today and member.collection == Collection.TRANSFER:
        # A due date moves past holidays, which could leave nobody overdue today.
        paid_until = load_workdays().before(paid_until + timedelta(days=1))
    with _acting(member, CUSTOMER) as account:
        if member.card:
            save_test_card(account, list(member.card))
        plan = Plan.objects.get(code=member.plan)
        subscription = lifecycle.subscribe(
            account, plan, collection=member.collection, quantity=member.seats, paid_until=paid_until
        )
        if member.policy:
            policies.assign(account, policies.by_code(member.policy), subscription)


def _pay(member: cast.Member, percent: int) -> None:
    with _acting(member, f"staff:{cast.MANAGER['username']}") as account:
        for invoice in ledger.open_invoices(account)[:1]:
            amount = money.share(invoice.balance, percent, 100)
            manual.confirm(account, invoice, amount=amount, reference=f"п/п № {account.today:%j}")


def _cancel(member: cast.Member) -> None:
    with _acting(member, CUSTOMER) as account:
        for subscription in holdings.live_subscriptions(account):
            cancellation.cancel(account, subscription)
            cancellation.explain(account, subscription, cancellation.Leaving.NOT_USED, "")


def _acting(member: cast.Member, actor: str) -> AbstractContextManager[Account]:
    customer = Customer.objects.get(external_id=_external_id(member))
    return settlement.acting_on(customer.id, now=clock.now(), actor=actor)


def _external_id(member: cast.Member) -> str:
    return f"demo-{member.id}"
