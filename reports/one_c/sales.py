"""Acts as sales and their corrections, and individuals' sales by day."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date

from core import money
from core.xml_text import leaves, node
from invoices.acts import printing
from invoices.acts.printing import Service, Standing
from invoices.models import Act
from reports.one_c import keys
from reports.one_c.keys import Organisation

RETAIL_ITEM = ("retail", "Услуги физическим лицам")


def of_act(ours: Organisation, act: Act, standing: Standing, buyers: keys.Buyers) -> str:
    frozen = (act.corrects or act).buyer
    buyer = buyers.named(act.customer, frozen)
    contract = ours.contract(*buyer, frozen.get("contract", ""), act.currency)
    if act.is_correction:
        return _correction(ours, act, standing, buyer.key, contract)
    return _sale(ours, act, standing, buyer.key, contract)


def retail(ours: Organisation, day: date, currency: str, by_rate: Sequence[tuple[str, int, int]]) -> str:
    """`by_rate` has each VAT rate's amount and VAT. What a closed month loses can leave those below zero."""
    guid = ours.guid("retail", day, currency)
    services = [
        Service(*RETAIL_ITEM, RETAIL_ITEM[1], 1, amount, rate, vat, None, None)
        for rate, amount, vat in by_rate
        if amount or vat
    ]
    if not services:
        return keys.deletion("ОтчетОРозничныхПродажах", guid)
    returned = [one for one in services if (one.amount, one.vat) < (0, 0)]
    sold = [one for one in services if one not in returned]
    return node(
        "Документ.ОтчетОРозничныхПродажах",
        node(
            "КлючевыеСвойства",
            ours.document(guid, day, f"Р{day:%y%m%d}{currency}"),
        ),
        node("Валюта", keys.currency(currency)),
        leaves(Сумма=_total(services), СуммаВключаетНДС=True, Налогообложение=_taxation(services)),
        _returns(ours, returned) if returned else "",
        _rows(ours, sold) if sold else "",
    )


def _returns(ours: Organisation, services: Sequence[Service]) -> str:
    unit = node("ДанныеКлассификатора", leaves(Код="796", Наименование="шт"))
    rows = (
        node(
            "Строка",
            leaves(НомерСтрокиДокумента=place),
            node("ДанныеНоменклатуры", node("Номенклатура", ours.item(one.item, one.item_name))),
            node("ЕдиницаИзмерения", unit),
            leaves(Количество=1, Сумма=money.to_text(-one.amount), Цена=money.to_text(-one.amount)),
            node("СтавкаНДС", keys.vat_rate(one.vat_rate)),
            leaves(СуммаНДС=money.to_text(-one.vat)),
        )
        for place, one in enumerate(services, 1)
    )
    return node("ТоварыВозвратПродажи", *rows)


def _sale(ours: Organisation, act: Act, standing: Standing, buyer: str, contract: str) -> str:
    services = list(printing.netted(standing.after).values())
    return node(
        "Документ.РеализацияТоваровУслуг",
        node("КлючевыеСвойства", _key(ours, act)),
        leaves(ВидОперации="РеализацияКлиенту"),
        node("Валюта", keys.currency(act.currency)),
        leaves(Сумма=money.to_text(act.total), СуммаВключаетНДС=True),
        node("Контрагент", buyer),
        settlement(contract, act.currency),
        leaves(Налогообложение=_taxation(services)),
        _rows(ours, services),
        leaves(СпособПогашенияЗадолженности="Автоматически"),
    )


def settlement(contract: str, currency: str) -> str:
    """1C has the rates of other currencies itself."""
    rate = leaves(КурсВзаиморасчетов=1, КратностьВзаиморасчетов=1) if currency == "RUB" else ""
    return node(
        "ДанныеВзаиморасчетов",
        node("Договор", contract),
        node("ВалютаВзаиморасчетов", keys.currency(currency)),
        rate,
    )


def _correction(ours: Organisation, act: Act, standing: Standing, buyer: str, contract: str) -> str:
    """It has the whole act before and after, and 1C posts the difference. Lines are netted as the sale's were."""
    rows, (stated, left) = list[str](), _sides(standing)
    for key in stated | left:
        before, after = stated.get(key), left.get(key) or replace(stated[key], amount=0, vat=0)
        amount, vat = (before.amount, before.vat) if before else (0, 0)
        rows.append(
            node(
                "Строка",
                leaves(НомерСтрокиДокумента=len(rows) + 1),
                node("Номенклатура", ours.item(after.item, after.item_name)),
                leaves(
                    Количество=int(bool(after.amount)),
                    КоличествоДоКорректировки=int(bool(amount)),
                    КоличествоДоИзменения=int(bool(amount)),
                ),
                leaves(
                    Сумма=money.to_text(after.amount),
                    СуммаДоИзменения=money.to_text(amount),
                    СуммаДоКорректировки=money.to_text(amount),
                ),
                leaves(
                    Цена=money.to_text(after.amount),
                    ЦенаДоИзменения=money.to_text(amount),
                    ЦенаДоКорректировки=money.to_text(amount),
                ),
                node("СтавкаНДС", keys.vat_rate(after.vat_rate)),
                node("СтавкаНДСДоИзменения", keys.vat_rate(after.vat_rate)),
                leaves(
                    СуммаНДС=money.to_text(after.vat),
                    СуммаНДСДоИзменения=money.to_text(vat),
                    СуммаНДСДоКорректировки=money.to_text(vat),
                ),
                leaves(
                    Содержание=after.text,
                    СодержаниеДоИзменения=before.text if before else "",
                    ЕстьВДокументеПоступленияРеализации=bool(before),
                ),
            )
        )
    # A sale that was made in another system has no key here, so the accountant picks it in 1C.
    original = act.corrects or act
    latest = sale = (
        "" if original.is_correction else node("РеализацияТоваровУслугСсылка", _key(ours, original))
    )
    if sale and standing.previous:
        latest = node("КорректировкаРеализацииСсылка", ours.document(*standing.previous))
    return node(
        "Документ.КорректировкаРеализацииТоваров",
        node("КлючевыеСвойства", _key(ours, act)),
        node("Валюта", keys.currency(act.currency)),
        leaves(Сумма=_total(left.values())),
        node("Контрагент", buyer),
        node("Договор", contract),
        leaves(СуммаВключаетНДС=True),
        node("ДокументРеализации", latest),
        node("ИсправляемыйДокументРеализации", sale),
        leaves(ВидОперации="СогласованноеИзменение", ОтражатьВУчете=True),
        node("Услуги", *rows),
        leaves(Налогообложение=_taxation(standing.after.values())),
    )


def _sides(standing: Standing) -> tuple[dict[object, Service], dict[object, Service]]:
    """A line below zero hands in days that its act never stated. Adding them to both sides keeps the difference."""
    before, after = printing.netted(standing.before), printing.netted(standing.after)
    for key in before | after:
        lowest = min((side[key] for side in (before, after) if key in side), key=lambda one: one.amount)
        if lowest.amount < 0:
            sold = replace(lowest, amount=-lowest.amount, vat=-lowest.vat)
            for side in (before, after):
                side[key] = side[key].plus(sold) if key in side else sold
    return before, after


def _key(ours: Organisation, act: Act) -> str:
    return ours.document(act.id, act.issue_date, act.number)


def _rows(ours: Organisation, services: Sequence[Service]) -> str:
    rows = (
        node(
            "Строка",
            leaves(НомерСтрокиДокумента=place),
            node("Номенклатура", ours.item(one.item, one.item_name)),
            leaves(
                Количество=one.quantity,
                Сумма=money.to_text(one.amount),
                Цена=money.to_text(money.share(one.amount, 1, one.quantity)),
            ),
            node("СтавкаНДС", keys.vat_rate(one.vat_rate)),
            leaves(СуммаНДС=money.to_text(one.vat), Содержание=one.text, ТипУслуги="Собственные"),
        )
        for place, one in enumerate(services, 1)
    )
    return node("Услуги", *rows)


def _total(services: Iterable[Service]) -> str:
    return money.to_text(sum(one.amount for one in services))


def _taxation(services: Iterable[Service]) -> str:
    return (
        "ПродажаНеОблагаетсяНДС"
        if all(one.vat_rate == "none" for one in services)
        else "ПродажаОблагаетсяНДС"
    )
