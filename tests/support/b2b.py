"""Companies and their bank statements, for dated stories."""

from core import clock
from invoices import one_off
from invoices.models import Invoice
from payments.bank import importing
from payments.models import Payment
from payments.models.bank import BankTransfer
from tests.story import day, roubles
from tests.support.exchange_files import PAYER_INN, block, document, exchange_file

OTHER_INN = "7702000020"


def company(story, collection="transfer", inn=PAYER_INN, **fields):
    """On the 1,000 plan. By transfer it is invoiced on 19 February, due on 1 March and suspended on the 11th."""
    fields = {"kind": "company", "inn": inn, "name": "ООО «Ромашка»", **fields}
    return story.subscriber(collection, **fields) if collection else story.customer(**fields)


def bill(customer, amount, description="Setup", **options):
    with customer.acting() as account:
        invoice, _ = one_off.issue_once(account, [one_off.Item(description, roubles(amount))], **options)
    return invoice


def on_invoice(customer, action, invoice, *args):
    with customer.acting("staff:anna") as account:
        return action(account, account.get(Invoice, invoice.id), *args)


def dotted(text):
    return f"{day(text):%d.%m.%Y}"


def credit(on, amount, purpose="Оплата по счёту № 10001", number="55", inn=PAYER_INN, **changes):
    keys = {"Дата": dotted(on), "ДатаПоступило": dotted(on), "Сумма": str(amount), "Номер": number}
    return document(**{**keys, "НазначениеПлатежа": purpose, "ПлательщикИНН": inn, **changes})


def statement(first, last, *documents, **header):
    period = {"ДатаНачала": dotted(first), "ДатаКонца": dotted(last), "ДатаСоздания": None, **header}
    days = block(dotted(first), dotted(last), РасчСчет=header.get("РасчСчет"))
    return exchange_file(days, *documents, **period).encode("cp1251")


def by_staff():
    return {"now": clock.now(), "actor": "staff:anna"}


def upload(first, last, *documents, dry_run=False, **header):
    data = statement(first, last, *documents, **header)
    return importing.import_file(data, name="kl_to_1c.txt", dry_run=dry_run, **by_staff())


def outcomes():
    return [f"{row.outcome} {row.reason}" for row in BankTransfer.objects.order_by("pk")]


def money_held():
    """In roubles."""
    return sum(payment.amount - payment.returned for payment in Payment.objects.all()) / 100


def balances(customer):
    return [invoice.balance / 100 for invoice in customer.invoices]


def owing_two_invoices(story, first, second):
    """A company that owes these sums on invoices 10001 and 10002. It is then 20 February."""
    firm = company(story, None)
    bill(firm, first), bill(firm, second, "Training")
    story.jump_to("02-20")
    return firm
