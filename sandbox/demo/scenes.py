"""What happens in the demo data, day by day."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from functools import partial

from django.contrib.auth.models import Group, User

from backoffice.roles import Role
from billing import settling, signup
from core import clock
from core.models import load_workdays
from customers import locking
from customers.batch import CUSTOMER, Account
from customers.models import BankAccount, Customer, Seller
from dunning import policies
from sandbox.cards import save_test_card
from sandbox.demo import acts, bank, cast, catalogue, crowd
from sandbox.mail import DEMO_DOMAIN
from subscriptions.cycle import Cycle
from subscriptions.models import Collection

# The clock stops on each of the last days, for the chases that are still running today.
DAILY_FROM = -12
# And on these, or the debtors' invoices would go out late, and after a run of holidays not be due yet.
INVOICING_DAYS = (-24, -21, -18, -15)
Scene = Sequence[tuple[cast.Member, acts.Act]]


def script(today: date) -> list[tuple[date, Scene]]:
    """The days on which the clock stops, in order: the same list every time for the same `today`."""
    scenes = defaultdict(list)
    for member in (*cast.MEMBERS, *crowd.members(today)):
        scenes[member.joins].append((member, acts.Act(CUSTOMER, partial(_subscribe, member, today))))
        for day, act in member.does.items():
            scenes[day].append((member, act))
    rhythm = {renewal + offset for renewal in crowd.renewals(today) for offset in crowd.RHYTHM}
    days = sorted({*scenes, *rhythm, *range(DAILY_FROM, 0), *INVOICING_DAYS, bank.CONNECTED})
    return [(today + timedelta(days=day), scenes[day]) for day in days]


def open_shop(today: date) -> None:
    BankAccount.objects.create(seller=Seller.objects.create(**cast.SELLER), **cast.BANK_ACCOUNT)
    if not User.objects.filter(username=acts.MANAGER_LOGIN).exists():
        # With no password, nobody can log in as her until an administrator sets one.
        manager = User.objects.create_user(**cast.MANAGER, is_staff=True)
        manager.groups.add(Group.objects.get_or_create(name=Role.MANAGER)[0])
    catalogue.stock(today)


def play(day: int, scene: Scene) -> None:
    """Everyone acts in one batch, and once at most."""
    if day == catalogue.PLATFORM_OPENS:
        catalogue.open_platform()
    if day == bank.CONNECTED:
        bank.connect(clock.now())
    if day >= bank.CONNECTED:
        orders = {_external_id(member): act.order for member, act in scene if act.order}
        payers = Customer.objects.filter(external_id__in=orders).order_by("pk")
        bank.deliver(day, [(payer, orders[payer.external_id]) for payer in payers], clock.now())
        scene = [(member, act) for member, act in scene if not act.order]
    if not scene:
        return
    known = dict(Customer.objects.values_list("external_id", "id"))
    ids = {member.id: known.get(_external_id(member)) or _register(member).id for member, _act in scene}
    with locking.locked_batch(ids.values(), now=clock.now()) as batch:
        for member, act in scene:
            account, batch.actor = batch.accounts[ids[member.id]], act.actor
            act.do(account)
            settling.settle(account)


def _register(member: cast.Member) -> Customer:
    return Customer.objects.create(
        external_id=_external_id(member),
        name=member.name,
        email=f"{member.id}@{DEMO_DOMAIN}",
        kind=member.kind,
        language=member.language,
        inn=member.inn,
        kpp=cast.SELLER["kpp"] if len(member.inn) == 10 else "",
        address="г. Примерск, пр-т Условный, д. 2" if member.inn else "",
        contract=member.contract,
        manager=User.objects.get(username=acts.MANAGER_LOGIN) if member.inn else None,
        ask_before_suspending=member.key_account,
    )


def _subscribe(member: cast.Member, today: date, account: Account) -> None:
    paid_until = None if member.paid_until is None else today + timedelta(days=member.paid_until)
    if paid_until and paid_until < today and member.collection == Collection.TRANSFER:
        # A due date moves past holidays, which could leave nobody overdue today.
        paid_until = load_workdays().before(paid_until + timedelta(days=1))
    if paid_until and member.has_paid_before:
        month_before = Cycle("month", 1, paid_until, anchor_day=paid_until.day).boundary(-1)
        # From the end of a shorter month, the next renewal would fall on another day.
        paid_until = month_before if month_before.day == paid_until.day else paid_until
    if member.card:
        save_test_card(account, list(member.card), member.method)
    plan = acts.plan(account, member.plan)
    subscription = signup.subscribe(
        account,
        plan,
        collection=member.collection,
        quantity=member.seats,
        paid_until=paid_until,
        add_ons={acts.plan(account, code): quantity for code, quantity in member.add_ons.items()},
        promo_code=member.promo_code,
    )
    if member.policy:
        policies.assign(account, policies.by_code(member.policy), subscription)


def _external_id(member: cast.Member) -> str:
    return f"demo-{member.id}"
