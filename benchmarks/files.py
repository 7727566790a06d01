"""A bank statement and a file of subscribers, each against a tenth of itself, from the bytes to the commit."""

from collections.abc import Callable

from backfills.subscriber_import import subscribers
from benchmarks import population
from benchmarks.lab import Cost, Lab, execute, report_growth, require
from benchmarks.population import RENEWAL_DAY, SELLERS_ACCOUNT
from benchmarks.stand_ins import set_clock
from core import clock
from core.workdays import DAY
from customers import locking
from customers.models import Customer
from invoices import one_off
from payments.bank import importing

LINES = 10_000
ROWS = 100_000


def run(lab: Lab) -> None:
    set_clock(RENEWAL_DAY)
    _compare(lab, "statement lines", _import_statement, lab.size(LINES))
    _compare(lab, "subscribers imported", _import_subscribers, lab.size(ROWS))


def _compare(lab: Lab, what: str, cost_of: Callable[[Lab, int], Cost], count: int) -> None:
    before, large, after = (cost_of(lab, size) for size in (count // 10, count, count // 10))
    report_growth(f"{count} {what} against {count // 10}", large, before, after)


def _import_statement(lab: Lab, lines: int) -> Cost:
    """Each line pays one invoice, by its number, of a customer of its own."""
    lab.create("importing")
    population.open_shop()
    now, setup = clock.now(), one_off.Item("Setup", 100000, "22")
    with locking.locked_batch([], now=now) as batch:
        invoices = {
            inn: one_off.issue_once(
                batch.add_customer(Customer(external_id=inn, name=f"Firm {inn}", inn=inn, kind="company")),
                [setup],
            )[0]
            for inn in map(str, range(7700000000, 7700000000 + lines))
        }
    execute("VACUUM ANALYZE customers_customer, invoices_invoice, invoices_invoiceline")
    documents = "".join(
        f"СекцияДокумент=Платежное поручение\nНомер={inn}\nДата={now:%d.%m.%Y}\nДатаПоступило={now:%d.%m.%Y}\n"
        f"Сумма=1000.00\nПлательщикСчет=4070281000{inn}\nПлательщикИНН={inn}\nПолучательСчет={SELLERS_ACCOUNT}\n"
        f"НазначениеПлатежа=Оплата по счёту № {invoice.number}, в т.ч. НДС 22%\nКонецДокумента\n"
        for inn, invoice in invoices.items()
    )
    del batch, invoices
    data = f"1CClientBankExchange\nРасчСчет={SELLERS_ACCOUNT}\n{documents}КонецФайла\n".encode("cp1251")
    with lab.measuring() as cost:
        summary = importing.import_file(data, name="benchmark", now=now, actor="system")
    require(summary.as_json()["matched"] == lines, "not all transfers were matched")
    return cost


def _import_subscribers(lab: Lab, rows: int) -> Cost:
    """Each row is a new customer with a subscription and a saved card."""
    lab.create("importing")
    population.open_shop()
    lines = (
        f"c{n},Клиент {n},c{n}@example.com,pro,{RENEWAL_DAY + (1 + n % 28) * DAY},card,token{n},2026-01-01"
        for n in range(rows)
    )
    header = "customer_id,name,email,plan,paid_until,collection,card_token,consent_date"
    data = "\n".join([header, *lines]).encode()
    with lab.measuring() as cost:
        summary = subscribers.import_subscribers(data, now=clock.now())
    require(summary.created == rows, f"not all rows were imported: {summary.errors[:1]}")
    return cost
