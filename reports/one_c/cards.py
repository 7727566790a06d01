"""Money that went through a gateway, and its fees. Bank transfers reach 1C from the bank's own statement."""

from datetime import date
from uuid import UUID

from core import money
from core.xml_text import leaves, node
from reports.one_c import keys, sales
from reports.one_c.keys import Organisation


def operation(
    ours: Organisation,
    guid: UUID,
    day: date,
    gateway: str,
    currency: str,
    amount: int,
    *,
    payer: str,
    contract: str,
) -> str:
    """`amount` is below zero for money that went back."""
    if not amount:
        return keys.deletion("ОперацияПоПлатежнойКарте", guid)
    kind = "ОплатаОтКлиентаПлатежнойКартой" if amount > 0 else "ВозвратОплатыКлиентуНаПлатежнуюКарту"
    total = money.to_text(abs(amount))
    detail = node(
        "Строка",
        leaves(Сумма=total, СуммаВзаиморасчетов=total),
        sales.settlement(contract, currency),
        leaves(СпособПогашенияЗадолженности="Автоматически"),
    )
    return node(
        "Документ.ОперацияПоПлатежнойКарте",
        node("КлючевыеСвойства", ours.document(guid, day, _number(guid), leaves(ВидОперации=kind))),
        node("Валюта", keys.currency(currency)),
        node("Контрагент", payer),
        _terminal(ours, gateway),
        leaves(Сумма=total),
        node("РасшифровкаПлатежа", detail),
        leaves(НаименованиеПлатежнойСистемы=gateway),
    )


def fees(ours: Organisation, day: date, gateway: str, currency: str, *, taken: int, fee: int) -> str:
    """`taken` is below zero on a day when more went back than came."""
    guid = ours.guid("fees", day, gateway, currency)
    if not fee:
        return keys.deletion("ОтчетБанкаПоОперациямЭквайринга", guid)
    row = node("Строка", leaves(ДатаПлатежа=day, Сумма=money.to_text(abs(taken))), _terminal(ours, gateway))
    return node(
        "Документ.ОтчетБанкаПоОперациямЭквайринга",
        node("КлючевыеСвойства", ours.document(guid, day, _number(guid))),
        node("Валюта", keys.currency(currency)),
        leaves(Сумма=money.to_text(taken), СуммаКомиссии=money.to_text(fee)),
        node("Покупки" if taken > 0 else "Возвраты", row) if taken else "",
    )


def _terminal(ours: Organisation, gateway: str) -> str:
    return node("ЭквайринговыйТерминал", leaves(Ссылка=ours.guid("gateway", gateway), Номер=gateway))


def _number(guid: UUID) -> str:
    """1C's numbers have eleven characters."""
    return guid.hex[-11:].upper()
