"""An act as a УПД: the seller's file in the tax service's format 5.03, as a transfer document alone (ДОП).

A correction is the same document revised (исправление), with its sums as they then stand.
"""

from collections.abc import Iterator
from datetime import date
from typing import Any

from django.db.models import Q, QuerySet
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core import clock, money
from core.chunks import chunked
from core.refusals import Refusal
from core.workdays import DAY
from core.xml_text import leaves, node, tidy
from customers.models import Customer, Seller
from invoices.acts import parties, printing
from invoices.acts.parties import Details
from invoices.acts.printing import Service, Standing
from invoices.models import Act
from notifications.outbox import Attachment

CHUNK = 500
LEFT_OUT = "НЕ ВОШЛИ В АРХИВ.txt"

_WHAT_HAPPENED = (
    "Документ об отгрузке товаров (выполнении работ), передаче имущественных прав "
    "(документ об оказании услуг)"
)
_NO_VAT = "без НДС"


class DetailsMissing(Refusal):
    code = "details_missing"


class NoUpd(Refusal):
    code = "no_upd"
    message = _(
        "A UPD cannot state a sum of zero or less. Send this act as a PDF, and annul any earlier UPD at the operator."
    )


def document(act: Act) -> Attachment:
    """Raises a `Refusal` sooner than write a file that is not valid."""
    return _document(act, printing.standings([act])[act.id], Seller.load())


def can_have(customer: Customer) -> bool:
    """An individual or a foreign company with no INN is not reached through a Russian operator."""
    return bool(customer.inn) or (customer.kind != Customer.Kind.PERSON and customer.currency == "RUB")


def possible(acts: QuerySet[Act]) -> QuerySet[Act]:
    """Those whose customer `can_have` one."""
    not_russian = Q(customer__kind=Customer.Kind.PERSON) | ~Q(customer__currency="RUB")
    return acts.exclude(Q(customer__inn="") & not_russian)


def buyer_of(frozen: Details, customer: Customer) -> Details:
    return parties.completed(frozen, {**customer.details(), "contract": customer.contract})


def seller_of(frozen: Details, seller: Seller) -> Details:
    return parties.completed(frozen, {**seller.details(), "director": seller.director}, parties.seller_gaps)


def archive(acts: QuerySet[Act]) -> Iterator[Attachment]:
    """The files for the operator. An act that has no valid file is named in a note, with the reason."""
    seller, left_out = Seller.load(), []
    stream = (
        possible(acts).select_related("customer", "corrects").order_by("issue_date", "pk").iterator(CHUNK)
    )
    for chunk in chunked(stream, CHUNK):
        standings = printing.standings(chunk)
        for act in chunk:
            try:
                yield _document(act, standings[act.id], seller)
            except Refusal as refusal:
                left_out.append(f"№ {act.number}, {tidy(act.customer.name)}: {refusal}")
    if left_out:
        yield Attachment(LEFT_OUT, lambda: "\r\n".join(left_out).encode("utf-8-sig"), "text/plain")


def _document(act: Act, standing: Standing, present_seller: Seller) -> Attachment:
    original, customer = act.corrects or act, act.customer
    seller, buyer = seller_of(original.seller, present_seller), buyer_of(original.buyer, customer)
    if original.is_correction:
        raise NoUpd(
            gettext(
                "This corrects a sale that has no act here. Send it as a PDF, "
                "and revise that sale's UPD where it was issued."
            )
        )
    _require(seller, buyer)
    services = list(printing.netted(standing.after).values())
    if not (services and all(map(printing.is_sale, services))):
        raise NoUpd
    made_at = clock.local(act.issued_at)
    edo_id = "" if parties.is_another(buyer, customer.inn) else customer.edo_id
    ids = (_address(edo_id, buyer), _address(present_seller.edo_id, seller))
    name = f"ON_NSCHFDOPPR_{ids[0]}_{ids[1]}_{made_at:%Y%m%d}_{act.id}_0_0_0_0_0_00"
    code, currency = money.RUSSIAN_CURRENCIES[act.currency]
    heading = node(
        "СвСчФакт",
        node("ИспрДок", НомИспр=standing.revision, ДатаИспр=_day(act.issue_date)) if act.corrects else "",
        _party("СвПрод", seller, is_trader=True),
        _party("СвПокуп", buyer, is_trader=customer.kind != Customer.Kind.PERSON),
        node("ДенИзм", КодОКВ=code, НаимОКВ=currency),
        НомерДок=original.number,
        ДатаДок=_day(original.issue_date),
    )
    body = node(
        "Документ",
        heading,
        _table(services),
        _transfer(original, services, buyer.get("contract", "")),
        _signer(seller),
        КНД="1115131",
        Функция="ДОП",
        ПоФактХЖ=_WHAT_HAPPENED,
        НаимДокОпр="Универсальный передаточный документ",
        ДатаИнфПр=_day(made_at),
        ВремИнфПр=f"{made_at:%H.%M.%S}",
        НаимЭконСубСост=f"{seller['name']}, ИНН {seller['inn']}",
    )
    text = '<?xml version="1.0" encoding="windows-1251"?>\n'
    text += node("Файл", body, ИдФайл=name, ВерсФорм="5.03", ВерсПрог="Dozhim")
    # A character that Windows-1251 lacks is written by its number.
    return Attachment(f"{name}.xml", lambda: text.encode("cp1251", "xmlcharrefreplace"), "application/xml")


def _require(seller: Details, buyer: Details) -> None:
    lacking = [
        wording % {"details": ", ".join(str(gap.label) for gap in gaps)}
        for wording, gaps in (
            (gettext("For a UPD, fill in the seller's details: %(details)s."), parties.seller_gaps(seller)),
            (gettext("For a UPD, fill in the customer's details: %(details)s."), parties.gaps(buyer)),
        )
        if gaps
    ]
    if lacking:
        raise DetailsMissing(" ".join(lacking))


def _address(edo_id: str, details: Details) -> str:
    return edo_id or f"{details['inn']}{parties.usable_kpp(details)}"


def _party(tag: str, details: Details, *, is_trader: bool) -> str:
    if parties.is_organisation(details):
        who = node("СвЮЛУч", НаимОрг=details["name"], ИННЮЛ=details["inn"], КПП=parties.usable_kpp(details))
    else:
        kind = "СвИП" if is_trader or parties.names_a_trader(details["name"]) else "СвФЛУч"
        who = node(kind, _full_name(parties.person(details["name"])), ИННФЛ=details["inn"])
    address = tidy(details["address"])
    where = address and node("Адрес", node("АдрИнф", КодСтр="643", НаимСтран="РОССИЯ", АдрТекст=address))
    return node(tag, node("ИдСв", who), where)


def _table(services: list[Service]) -> str:
    rows = [
        node(
            "СведТов",
            # The kind of thing sold: a service.
            node("ДопСведТов", ПрТовРаб="3"),
            node("Акциз", leaves(БезАкциз="без акциза")),
            node("СумНал", _tax([one])),
            НомСтр=place,
            НаимТов=tidy(one.text, 2000) or one.item_name,
            ОКЕИ_Тов="796",
            НаимЕдИзм="шт",
            КолТов=one.quantity,
            ЦенаТов=_price(one),
            СтТовБезНДС=money.to_text(one.amount - one.vat),
            НалСт=_NO_VAT if one.vat_rate == "none" else f"{one.vat_rate}%",
            СтТовУчНал=money.to_text(one.amount),
        )
        for place, one in enumerate(services, 1)
    ]
    total, vat = sum(one.amount for one in services), sum(one.vat for one in services)
    sums = {"СтТовБезНДСВсего": money.to_text(total - vat), "СтТовУчНалВсего": money.to_text(total)}
    return node("ТаблСчФакт", *rows, node("ВсегоОпл", node("СумНалВсего", _tax(services)), **sums))


def _price(service: Service) -> str:
    net = service.amount - service.vat
    return (
        f"{money.to_decimal(net) / service.quantity:.11f}"
        if net % service.quantity
        else money.to_text(net // service.quantity)
    )


def _tax(services: list[Service]) -> str:
    if all(one.vat_rate == "none" and not one.vat for one in services):
        return leaves(БезНДС=_NO_VAT)
    return leaves(СумНал=money.to_text(sum(one.vat for one in services)))


def _transfer(act: Act, services: list[Service], contract_text: str) -> str:
    contract, basis, note = parties.contract(contract_text), leaves(БезДокОснПер="1"), ""
    if contract and contract.day:
        basis = node(
            "ОснПер", РеквНаимДок=contract.kind, РеквНомерДок=contract.number, РеквДатаДок=_day(contract.day)
        )
    elif contract:
        # The format takes no basis without a date.
        note = node("ИнфПолФХЖ3", node("ТекстИнф", Идентиф="Договор", Значен=contract_text))
    days: dict[str, Any] = {}
    if spans := [(one.start, one.end - DAY) for one in services if one.start and one.end]:
        days = {"ДатаНачПер": _day(min(spans)[0]), "ДатаОконПер": _day(max(last for _first, last in spans))}
    transfer = node(
        "СвПер", basis, СодОпер="Услуги оказаны в полном объёме", ДатаПер=_day(act.issue_date), **days
    )
    return node("СвПродПер", transfer, note)


def _signer(seller: Details) -> str:
    own = not parties.is_organisation(seller)
    # The signature itself shows the signer's authority.
    return node(
        "Подписант",
        _full_name(parties.signer(seller)),
        Должн="Индивидуальный предприниматель" if own else "Руководитель",
        СпосПодтПолном="1",
    )


def _full_name(person: parties.Person | None) -> str:
    assert person
    return node("ФИО", Фамилия=person.surname, Имя=person.name, Отчество=person.patronymic)


def _day(day: date) -> str:
    return f"{day:%d.%m.%Y}"
