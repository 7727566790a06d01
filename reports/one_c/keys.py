"""How the file names things. Each object's key is repeated wherever it is meant, and its GUID never changes."""

from datetime import date
from functools import cache
from uuid import UUID, uuid5

from core import money
from core.xml_text import leaves, node, tidy
from customers.models import Customer, Seller
from invoices.acts import items, parties

_NAMESPACE = UUID("6f1d2c58-7b0e-4f55-9a43-d02a1c7e5b19")
# Of a name in 1C's directories. The full name has a field of its own.
_SHORT = 100
_RATES = {"none": "БезНДС", "0": "Нулевая", "22": "Общая"}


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


def counterparty(customer: Customer) -> str:
    details, is_firm = customer.details(), customer.kind != Customer.Kind.PERSON
    is_organisation = len(customer.inn) == 10 or (is_firm and not customer.inn)
    return leaves(
        Ссылка=customer.id,
        Наименование=tidy(customer.name, _SHORT) or customer.id,
        НаименованиеПолное=customer.name,
        ИНН=customer.inn,
        КПП=parties.usable_kpp(details),
        ЮридическоеФизическоеЛицо=_legal_form(is_organisation),
        ИндивидуальныйПредприниматель=not is_organisation
        and (is_firm or parties.names_a_trader(customer.name)),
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
