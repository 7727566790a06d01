"""The demo's bank. Its statements go through the real matcher, and it goes on sending one a day."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime

from django.conf import settings

from core import money
from core.workdays import DAY
from customers.batch import SYSTEM
from customers.models import BankAccount, Customer, Seller
from invoices.models import Invoice
from payments.bank import coverage, importing, polling, review
from payments.bank.formats.statement import Coverage, Statement, Transfer, count_occurrences
from payments.models.bank import BankStatement
from sandbox.models import Demo

# In days from today. Until then, transfers were confirmed by hand.
CONNECTED = -40
_BIK = "040000000"


@dataclass(frozen=True)
class Payer:
    name: str
    inn: str


@dataclass(frozen=True)
class Order:
    """A customer's oldest open invoice is paid, in part or in full, by them or by someone else."""

    percent: int = 100
    purpose: str = "Оплата по счёту № {number} от {issued:%d.%m.%Y}, в т. ч. НДС 22%"
    payer: Payer | None = None


_OUR_BANK = Payer("АО «Банк Образец»", "9600000143")
# Money that is no customer's: day, payer, kopecks and purpose.
_STRAYS = [
    (-26, _OUR_BANK, 1_284_17, "Выплата процентов на остаток по счёту"),
    (-2, Payer("ООО «Ромашка»", "9600000023"), 50_000_00, "Возврат займа по договору № 7-З. Без НДС"),
    (
        -1,
        Payer("ООО «Северный ветер»", "9600000150"),
        4_900_00,
        "Оплата за доступ к сервису. В т. ч. НДС 22%",
    ),
]


def connect(now: datetime) -> None:
    Seller.objects.update(transfers_known_by=Seller.TransfersKnownBy.STATEMENTS)
    # Or closing an earlier month would ask for its statements.
    first_day = Invoice.objects.earliest("issue_date").issue_date
    review.vouch_for_days(
        BankAccount.objects.earliest("pk").number, first_day.replace(day=1), now.date() - DAY, now=now
    )
    review.ignore_by_rule(words="процентов на остаток", now=now, actor=SYSTEM)


def deliver(day: int, orders: Iterable[tuple[Customer, Order]], now: datetime) -> None:
    """One scene's statement."""
    strays = [(payer, amount, purpose) for on, payer, amount, purpose in _STRAYS if on == day]
    account = BankAccount.objects.earliest("pk").number
    credits = enumerate([*_paid(orders), *strays], 1)
    _import([_transfer(account, now.date(), number, *credit) for number, credit in credits], now)


def poll(now: datetime) -> int:
    """The sandbox's chore for statements. Without one every day, nobody who pays by transfer would be chased, so
    the demo's bank goes on until someone brings statements of their own."""
    if settings.BILLING_BANK_TOKEN or not Demo.objects.exists():
        return polling.poll(now)
    sources = set(BankStatement.objects.values_list("source", flat=True).distinct())
    if sources == {BankStatement.Source.API} and (coverage.complete_through() or date.min) < now.date() - DAY:
        _import([], now)
    return 0


def _paid(orders: Iterable[tuple[Customer, Order]]) -> Iterator[tuple[Payer, int, str]]:
    for customer, order in orders:
        for invoice in customer.invoices.filter(status=Invoice.Status.OPEN).order_by("due_date", "pk")[:1]:
            yield (
                order.payer or Payer(customer.name[:160], customer.inn),
                money.share(invoice.balance, order.percent, 100),
                order.purpose.format(number=invoice.number, issued=invoice.issue_date),
            )


def _transfer(account: str, today: date, number: int, payer: Payer, amount: int, purpose: str) -> Transfer:
    return Transfer(
        account,
        amount,
        "RUB",
        posted_date=today,
        document_date=today,
        document_number=f"{today:%j}{number}".lstrip("0"),
        purpose=purpose,
        payer_name=payer.name,
        payer_inn=payer.inn,
        payer_account=f"40702810{payer.inn:0>12}",
        payer_bik=_BIK,
    )


def _import(transfers: list[Transfer], now: datetime) -> None:
    yesterday, through = now.date() - DAY, coverage.by_account()
    days = tuple(
        Coverage(account, min(through.get(account, yesterday) + DAY, yesterday), now.date(), yesterday)
        for account in BankAccount.objects.values_list("number", flat=True)
    )
    record = BankStatement(source=BankStatement.Source.API, imported_at=now, imported_by=SYSTEM)
    importing.import_statement(Statement(days, count_occurrences(transfers)), record)
