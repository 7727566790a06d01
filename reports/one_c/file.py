"""The file as a stream: directories, then documents. Rows are read a chunk at a time, so memory stays flat."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from itertools import chain, groupby
from operator import itemgetter

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce

from core.chunks import chunked
from core.xml_text import leaves, node
from customers.models import Customer, Seller
from invoices.acts import items, printing
from invoices.acts.parties import Details
from invoices.models import Act, ActLine
from payments import payers
from payments.models import Payment
from reports import months
from reports.journal import catching_up
from reports.journal.postings import NAMED_CARD, RETAIL, RETAIL_CARD, Document
from reports.models import Closing, Entry, Total
from reports.one_c import cards, keys, sales
from reports.one_c.keys import Organisation

CHUNK = 500
FORMAT = "http://v8.1c.ru/edi/edi_stnd/EnterpriseData/1.21"

_GATEWAY = Coalesce("imported_charge__gateway", "gateway")
_OPENING = f"""<?xml version="1.0" encoding="UTF-8"?>
<Message xmlns:msg="http://www.1c.ru/SSL/Exchange/Message">
<msg:Header><msg:Format>{FORMAT}</msg:Format><msg:CreationDate>{{now:%Y-%m-%dT%H:%M:%S}}</msg:CreationDate>\
<msg:AvailableVersion>1.21</msg:AvailableVersion></msg:Header>
<Body xmlns="{FORMAT}">
"""


def name_of(month: date) -> str:
    return f"1c-{month:%Y-%m}.xml"


def stream(month: date, now: datetime) -> Iterator[bytes]:
    """Call it outside any transaction: it first brings the journal up to date."""
    catching_up.catch_up()
    ours = Organisation(Seller.load())
    parts = (_directories, _acts, _retail, _named_payments, _gateway_days)
    objects = chain.from_iterable(part(ours, month) for part in parts)
    body = ("".join(f"{one}\n" for one in chunk).encode() for chunk in chunked(objects, 100))
    return chain([_OPENING.format(now=now).encode()], body, [b"</Body>\n</Message>\n"])


def acts_of(month: date) -> QuerySet[Act]:
    return Act.objects.filter(issue_date__gte=month, issue_date__lt=months.shift(month, 1))


def _directories(ours: Organisation, month: date) -> Iterator[str]:
    def entry(directory: str, key: str, *more: str) -> str:
        return node(f"Справочник.{directory}", node("КлючевыеСвойства", key), *more)

    acts, paid = acts_of(month), Entry.objects.filter(kind__in=NAMED_CARD, month=month)
    named = Customer.objects.filter(pk__in=acts.values("customer_id").union(paid.values("customer_id")))
    for chunk in chunked(named.order_by("pk").iterator(CHUNK), CHUNK):
        owners = [customer.id for customer in chunk]
        stated = acts.filter(customer__in=owners).values_list("customer_id", "corrects__buyer", "buyer")
        printed = {pk: list[Details]() for pk in owners}
        for pk, original, own in stated:
            printed[pk].append(original or own)
        payments = Payment.objects.filter(pk__in=paid.filter(customer__in=owners).values("subject"))
        for pk, buyer in payers.with_buyer(payments, Closing.fixed_at(month)).values_list(
            "customer_id", "buyer"
        ):
            printed[pk].append(buyer or {})
        buyers = keys.Buyers(ours, owners)
        for customer in chunk:
            contracts = {
                (buyers.named(customer, one), one.get("contract", "")) for one in printed[customer.id]
            }
            for party, own in groupby(sorted(contracts), key=itemgetter(0)):
                yield entry("Контрагенты", party.key)
                for _party, text in own:
                    yield entry("Договоры", ours.contract(party.guid, party.key, text, customer.currency))
    retail_money = _totals(month, RETAIL_CARD).values_list("currency", flat=True)
    if currencies := sorted(set(retail_money)):
        yield entry("Контрагенты", ours.individuals)
        yield from (entry("Договоры", _retail_contract(ours, currency)) for currency in currencies)
    lines = ActLine.objects.filter(
        act__in=acts.values("pk").union(acts.exclude(corrects=None).values("corrects"))
    )
    sold = {
        items.in_catalogue(key): name
        for key, name in lines.values_list("item", "item_name").distinct().order_by("item", "item_name")
    }
    if _totals(month, RETAIL.values()).exists():
        sold |= dict([sales.RETAIL_ITEM])
    yield from (
        entry("Номенклатура", ours.item(*item), leaves(ТипНоменклатуры="Услуга")) for item in sold.items()
    )


def _acts(ours: Organisation, month: date) -> Iterator[str]:
    acts = acts_of(month).select_related("customer", "corrects").defer("seller", "corrects__seller")
    for chunk in chunked(acts.order_by("issue_date", "pk").iterator(CHUNK), CHUNK):
        standings, buyers = printing.standings(chunk), keys.Buyers(ours, {act.customer_id for act in chunk})
        yield from (sales.of_act(ours, act, standings[act.id], buyers) for act in chunk)


def _retail(ours: Organisation, month: date) -> Iterator[str]:
    rates = {kind: rate for rate, kind in RETAIL.items()}
    totals = _totals(month, rates).order_by("day", "currency", "kind")
    for (day, currency), own in groupby(totals, key=lambda total: (total.day, total.currency)):
        yield sales.retail(ours, day, currency, [(rates[one.kind], one.amount, one.vat) for one in own])


def _named_payments(ours: Organisation, month: date) -> Iterator[str]:
    moves = (
        Entry.objects.filter(kind__in=NAMED_CARD, month=month)
        .values_list("day", "subject", "kind")
        .annotate(sum=Sum("amount"))
    )
    for chunk in chunked(moves.order_by("day", "subject", "kind").iterator(CHUNK), CHUNK):
        payments = Payment.objects.select_related("customer").defer("external_id")
        payments = payers.with_buyer(payments.annotate(through=_GATEWAY), Closing.fixed_at(month))
        found = payments.in_bulk([pk for _day, pk, _kind, _amount in chunk])
        buyers = keys.Buyers(ours, {payment.customer_id for payment in found.values()})
        for day, pk, kind, amount in chunk:
            payment = found[pk]
            frozen = payment.buyer or {}
            payer = buyers.named(payment.customer, frozen)
            contract = ours.contract(*payer, frozen.get("contract", ""), payment.currency)
            guid = ours.guid(kind, pk, day)
            yield cards.operation(
                ours, guid, day, payment.through, payment.currency, amount, payer=payer.key, contract=contract
            )


def _gateway_days(ours: Organisation, month: date) -> Iterator[str]:
    """For each day and gateway: what individuals paid, what they were given back, and the fees."""
    gateway = Subquery(Payment.objects.filter(pk=OuterRef("subject")).values(through=_GATEWAY))
    entries = Entry.objects.filter(kind__in=[*NAMED_CARD, *RETAIL_CARD, Document.FEE], month=month)
    days = (
        entries.annotate(gateway=gateway)
        .values_list("day", "gateway", "currency")
        .order_by("day", "gateway", "currency")
    )
    both_ways = {
        "paid": Sum("amount", filter=Q(kind__in=RETAIL_CARD, amount__gt=0), default=0),
        "returned": Sum("amount", filter=Q(kind__in=RETAIL_CARD, amount__lt=0), default=0),
    }
    # The journal corrects an entry with its opposite, as when an individual turns out to be a company.
    undone = Counter[tuple[date, str, str]]()
    retail = days.filter(
        kind__in=RETAIL_CARD, subject__in=entries.filter(kind__in=RETAIL_CARD, amount__lt=0).values("subject")
    )
    for day, name, currency, _pk, _kind, paid, returned in retail.values_list(
        "day", "gateway", "currency", "subject", "kind"
    ).annotate(**both_ways):
        undone[day, name, currency] += min(paid, -returned)
    for day, name, currency, paid, returned, taken, fee, had_fees in days.annotate(
        **both_ways,
        taken=Sum("amount", filter=~Q(kind=Document.FEE), default=0),
        fee=Sum("amount", filter=Q(kind=Document.FEE), default=0),
        had_fees=Count("pk", filter=Q(kind=Document.FEE)),
    ):
        contract = _retail_contract(ours, currency)
        overlap = undone[day, name, currency]
        for posted, amount in ((paid, paid - overlap), (returned, returned + overlap)):
            if not posted:
                continue
            guid = ours.guid("cards", day, name, currency, posted > 0)
            yield cards.operation(
                ours, guid, day, name, currency, amount, payer=ours.individuals, contract=contract
            )
        if had_fees:
            yield cards.fees(ours, day, name, currency, taken=taken, fee=-fee)


def _retail_contract(ours: Organisation, currency: str) -> str:
    return ours.contract(ours.guid("individuals"), ours.individuals, "", currency)


def _totals(month: date, kinds: Iterable[str]) -> QuerySet[Total]:
    return Total.objects.filter(kind__in=list(kinds), day__gte=month, day__lt=months.shift(month, 1))
