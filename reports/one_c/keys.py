"""How the file names things. Each object's key is repeated wherever it is meant, and its GUID never changes."""

from collections import defaultdict
from collections.abc import Collection
from datetime import date
from functools import cache
from itertools import chain
from operator import itemgetter
from typing import NamedTuple
from uuid import UUID, uuid5

from core import money
from core.xml_text import leaves, node, tidy
from customers.models import Customer, Seller
from invoices.acts import items, parties
from invoices.acts.parties import Details
from invoices.models import Act, Invoice

_NAMESPACE = UUID("6f1d2c58-7b0e-4f55-9a43-d02a1c7e5b19")
# Of a name in 1C's directories. The full name has a field of its own.
_SHORT = 100
_RATES = {"none": "БезНДС", "0": "Нулевая", "20": "Общая", "22": "Общая"}


class Organisation:
    """The seller, whose INN keeps its GUIDs apart from those of another installation in the same books."""

    def __init__(self, seller: Seller) -> None:
        self._own = uuid5(_NAMESPACE, seller.inn)
        details = seller.details()
        self.key = node(
            "Организация",
            leaves(
                Ссылка=self._own,
                Наименование=tidy(seller.name, _SHORT) or "Организация",
                НаименованиеПолное=seller.name,
                ИНН=seller.inn,
                КПП=parties.usable_kpp(details),
                ЮридическоеФизическоеЛицо=_legal_form(parties.is_organisation(details)),
            ),
        )
        self.individuals = leaves(
            Ссылка=self.guid("individuals"),
            Наименование="Физические лица",
            ЮридическоеФизическоеЛицо=_legal_form(False),
        )

    def guid(self, *names: object) -> UUID:
        return uuid5(self._own, "/".join(map(str, names)))

    def document(self, guid: UUID, day: date, number: str, *more: str) -> str:
        """Documents stand at noon, which is the same day in any time zone that 1C may apply."""
        return leaves(Ссылка=guid, Дата=f"{day}T12:00:00", Номер=number) + self.key + "".join(more)

    def item(self, key: str, name: str) -> str:
        guid = self.guid("item", items.in_catalogue(key))
        return leaves(Ссылка=guid, НаименованиеПолное=name, Наименование=tidy(name, _SHORT))

    def contract(self, owner: UUID, counterparty: str, text: str, code: str) -> str:
        parsed = parties.contract(text)
        return (
            leaves(Ссылка=self.guid("contract", owner, tidy(text), code), ВидДоговора="СПокупателем")
            + self.key
            + node("Контрагент", counterparty)
            + node("ВалютаВзаиморасчетов", currency(code))
            + leaves(
                РасчетыВУсловныхЕдиницах=False,
                Наименование=tidy(text, _SHORT) or "Без договора",
                Дата=(parsed and parsed.day) or "",
                Номер=parsed.number if parsed else "",
            )
        )


class Buyer(NamedTuple):
    guid: UUID
    key: str


class Buyers:
    """Some customers as counterparties. One whose INN has changed is several, so that each document stays with the
    party that it names. The first of them has the customer's own id."""

    def __init__(self, ours: Organisation, customer_ids: Collection[UUID]) -> None:
        self._ours, self._earliest = ours, defaultdict[UUID, dict[str, Details]](dict)
        firsts = (
            model.objects.filter(customer__in=customer_ids)
            .order_by("customer_id", "buyer__inn", "pk")
            .distinct("customer_id", "buyer__inn")
            .values_list("pk", "customer_id", "buyer")
            for model in (Invoice, Act)
        )
        for _pk, owner, buyer in sorted(chain(*firsts), key=itemgetter(0)):
            if buyer.get("inn"):
                self._earliest[owner].setdefault(buyer["inn"], buyer)

    def named(self, customer: Customer, frozen: Details) -> Buyer:
        known = self._earliest[customer.id]
        first_inn = next(iter(known), customer.inn)
        inn = frozen.get("inn") or first_inn
        guid = customer.id if inn == first_inn else self._ours.guid("buyer", customer.id, inn)
        details = customer.details() if inn == customer.inn else known[inn]
        return Buyer(guid, _counterparty(guid, details, is_firm=customer.kind != Customer.Kind.PERSON))


def _counterparty(guid: UUID, details: Details, *, is_firm: bool) -> str:
    name, inn = details["name"], details["inn"]
    is_organisation = len(inn) == 10 or (is_firm and not inn)
    return leaves(
        Ссылка=guid,
        Наименование=tidy(name, _SHORT) or guid,
        НаименованиеПолное=name,
        ИНН=inn,
        КПП=parties.usable_kpp(details),
        ЮридическоеФизическоеЛицо=_legal_form(is_organisation),
        ИндивидуальныйПредприниматель=not is_organisation and (is_firm or parties.names_a_trader(name)),
    )


def deletion(kind: str, guid: UUID) -> str:
    """For a document that an earlier file of the month may have had, and that 1C would otherwise keep."""
    return node(
        "УдалениеОбъекта", node("СсылкаНаОбъект", node("СсылкаНаОбъект", leaves(**{f"{kind}Ссылка": guid})))
    )


@cache
def currency(code: str) -> str:
    name = "руб." if code == "RUB" else code
    return node("ДанныеКлассификатора", leaves(Код=money.RUSSIAN_CURRENCIES[code][0], Наименование=name))


@cache
def vat_rate(rate: str) -> str:
    exempt = rate == "none"
    kind = _RATES.get(rate, "Пониженная")
    return leaves(Ставка=0 if exempt else rate, РасчетнаяСтавка=False, НеОблагается=exempt, ВидСтавки=kind)


def _legal_form(is_organisation: bool) -> str:
    return "ЮридическоеЛицо" if is_organisation else "ФизическоеЛицо"
