"""How long a statement takes to import: `python -m benchmarks.statement_import [LINES ...]`.

It runs on a throw-away PostgreSQL. Each line of the made-up file pays one invoice, by number, of a customer of its
own. The time is that of `import_file`, from the bytes to the commit.
"""

import os
import sys
import time

import django

from billing_project.local import servers

ACCOUNT = "40702810200000000001"


def measure(lines: int) -> str:
    # Models can be imported only once Django is set up.
    from core import clock
    from customers import locking
    from customers.models import BankAccount, Customer, Seller
    from invoices import ledger
    from payments.bank import importing

    now, known = clock.now(), Customer.objects.count()
    BankAccount.objects.get_or_create(seller=Seller.objects.get_or_create(name="Seller")[0], number=ACCOUNT)
    customers = Customer.objects.bulk_create(
        Customer(external_id=str(n), name=f"Firm {n}", inn=str(7700000000 + n))
        for n in range(known, known + lines)
    )
    line = ledger.Line("one_off", "Setup", 100000, "22")
    with locking.locked_batch([customer.id for customer in customers], now=now) as batch:
        invoices = {
            account.customer.inn: ledger.issue(
                account, title="Setup", lines=[line], due_date=now.date(), by_transfer=True
            )
            for account in batch.accounts.values()
        }
    documents = "".join(
        f"СекцияДокумент=Платежное поручение\nНомер={inn}\nДата={now:%d.%m.%Y}\nДатаПоступило={now:%d.%m.%Y}\n"
        f"Сумма=1000.00\nПлательщикСчет=4070281000{inn}\nПлательщикИНН={inn}\nПолучательСчет={ACCOUNT}\n"
        f"НазначениеПлатежа=Оплата по счёту № {invoice.number}, в т.ч. НДС 22%\nКонецДокумента\n"
        for inn, invoice in invoices.items()
    )
    data = f"1CClientBankExchange\nРасчСчет={ACCOUNT}\n{documents}КонецФайла\n".encode("cp1251")
    started, cpu = time.perf_counter(), time.process_time()
    matched = importing.import_file(data, name="benchmark", now=now, actor="system").as_json()["matched"]
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    return f"{lines} lines, {matched} matched: {seconds:.1f} s, of which {cpu:.1f} s of CPU in Python"


def main(sizes: list[int]) -> None:
    with servers.throwaway() as addresses:
        os.environ.update(addresses, DJANGO_SETTINGS_MODULE="tests.settings")
        django.setup()
        from django.core.management import call_command

        call_command("migrate", verbosity=0)
        for lines in sizes:
            print(measure(lines), flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1000, 10000])
