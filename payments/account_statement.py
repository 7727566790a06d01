"""The reconciliation statement (акт сверки): a customer's acts and its money. Always in Russian."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date
from uuid import UUID

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core import clock
from core.phrases import show_date
from core.refusals import Refusal
from customers.batch import Account
from customers.models import Customer
from customers.seller import load_seller_details
from invoices import documents
from invoices.acts import parties
from invoices.acts.drafting import Sales
from invoices.acts.parties import Details
from invoices.models import Act, Invoice, Receivable
from invoices.pdf import closing
from invoices.pdf.content import Entry, Reconciliation
from notifications.models import Message
from notifications.outbox import Attachment, Composer, Letter, letter_kind, queue_letter
from payments import payers
from payments.models import Outflow, Payment, Refund

LETTER = letter_kind("reconciliation", _("reconciliation statement"))

_OUTFLOWS = {
    Outflow.Kind.REFUND.value: "Возврат оплаты",
    Outflow.Kind.CHARGEBACK.value: "Возврат оспоренной оплаты",
}
_SOURCES = {
    Payment.Source.CARD.value: "Оплата картой",
    Payment.Source.OPENING.value: "Начальный остаток",
    Payment.Source.RETURNED.value: "Возврат не дошёл до плательщика",
}


class BadRange(Refusal):
    code = "bad_range"
    message = _("The first day must not come after the last.")


def reconciliation_pdf(customer: Customer, first_date: date, last_date: date) -> Attachment:
    """Both days are included."""
    statement = reconcile(customer, first_date, last_date)
    name = documents.file_name("reconciliation", f"{first_date}-{last_date}")
    return Attachment(name, lambda: closing.reconciliation_pdf(statement))


def send(account: Account, first_date: date, last_date: date) -> None:
    """Asking twice within a minute sends one letter."""
    if first_date > last_date:
        raise BadRange
    occasion = f"{first_date}/{last_date}/{account.now.isoformat(timespec='minutes')}"
    queue_letter(account, LETTER, account.customer.id, occasion=occasion)


def reconcile(customer: Customer, first_date: date, last_date: date) -> Reconciliation:
    if first_date > last_date:
        raise BadRange
    opening_debt, entries, names = 0, list[Entry](), dict[str, str]()
    of_others = defaultdict[str, list[Entry]](list)
    for buyer, entry in (*_served(customer), *_paid(customer)):
        if entry.entry_date < first_date:
            opening_debt += entry.amount
        elif entry.entry_date > last_date:
            continue
        elif parties.is_another(buyer, customer.inn):
            names[buyer["inn"]] = buyer["name"]
            of_others[buyer["inn"]].append(entry)
        else:
            entries.append(entry)
    # Nobody signs for another party's documents, but the advance or debt that they leave is this customer's now.
    for inn, theirs in of_others.items():
        document = f"Сальдо расчётов с прежним заказчиком: {names[inn]}, ИНН {inn}"
        entries.append(
            Entry(max(one.entry_date for one in theirs), document, sum(one.amount for one in theirs))
        )
    return Reconciliation(
        seller=documents.seller(load_seller_details()),
        buyer=documents.party(customer.details()),
        first_date=first_date,
        last_date=last_date,
        opening_debt=opening_debt,
        entries=[entry for entry in entries if entry.amount],
        currency=customer.currency,
        contract=customer.contract,
    )


def _served(customer: Customer) -> Iterator[tuple[Details, Entry]]:
    """Each with the buyer that it names, if any."""
    for act in Act.objects.filter(customer=customer).select_related("corrects").order_by("pk"):
        document = f"{'Корректировочный акт' if act.is_correction else 'Акт'} № {act.number}"
        if act.corrects:
            document += f" к акту №\N{NO-BREAK SPACE}{act.corrects.number}"
        yield (act.corrects or act).buyer, Entry(act.issue_date, document, act.total)
    if customer.kind != Customer.Kind.PERSON:
        return
    # An individual who pays by card has no acts, so the same months stand in for them.
    sums, last_days, this_month = Counter[date](), dict[date, date](), clock.now().date().replace(day=1)
    for _invoice, earned in Sales([customer.id]).without_acts(customer):
        for piece in (piece for piece in earned if piece.month < this_month):
            sums[piece.month] += piece.amount
            last_days[piece.month] = max(piece.span.last_day, last_days.get(piece.month, date.min))
    for month, amount in sums.items():
        yield {}, Entry(last_days[month], f"Услуги за {month:%m.%Y}", amount)


def _paid(customer: Customer) -> Iterator[tuple[Details, Entry]]:
    """Money that was reversed never came, so neither it nor its reversal is listed."""
    top_ups = Invoice.objects.filter(customer=customer, receivable__reason=Receivable.Reason.TOP_UP)
    advances, mistaken, returns = dict(top_ups.values_list("pk", "number")), Counter[UUID](), []
    payments = Payment.objects.filter(customer=customer).order_by("pk")
    buyers = {pk: buyer or {} for pk, buyer in payers.with_buyer(payments).values_list("pk", "buyer")}
    for outflow in Outflow.objects.filter(customer=customer).order_by("pk"):
        if outflow.kind == Outflow.Kind.REVERSAL:
            mistaken[outflow.payment_id] += outflow.amount
        else:
            entry = Entry(clock.day_of(outflow.at), _OUTFLOWS[outflow.kind], outflow.amount)
            returns.append((buyers.get(outflow.payment_id, {}), entry))
    refund_ids = {str(pk) for pk in Refund.objects.filter(customer=customer).values_list("pk", flat=True)}
    for payment in payments:
        document = _SOURCES.get(payment.source) or f"Оплата, {payment.reference}".removesuffix(", ")
        if payment.by_sbp:
            document = "Оплата через СБП"
        if payment.source == Payment.Source.RETURNED and payment.reference not in refund_ids:
            document = "Оспоренная оплата восстановлена"
        if payment.invoice_id in advances:
            document += f" (аванс по счёту № {advances[payment.invoice_id]})"
        amount = mistaken[payment.id] - payment.amount
        yield buyers.get(payment.id, {}), Entry(payment.received_on, document, amount)
    yield from returns


def _letter(account: Account, message: Message) -> Letter:
    first_date, last_date = map(date.fromisoformat, message.key.split("/")[2:4])
    days = {"first": show_date(first_date), "last": show_date(last_date)}
    text = gettext(
        "The reconciliation statement for %(first)s – %(last)s is attached. "
        "Please sign it and send us a copy, or tell us where your books differ."
    )
    attached = reconciliation_pdf(account.customer, first_date, last_date)
    return Letter(gettext("Reconciliation statement"), [text % days], attachments=[attached])


COMPOSERS: dict[str, Composer] = {LETTER: _letter}
