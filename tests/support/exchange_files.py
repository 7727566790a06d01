"""Builds 1CClientBankExchange files. Pass None for a key to leave its line out."""

from datetime import date

from payments.bank.formats.exchange_file import read_statement

OURS, OUR_SECOND = "40702810200000000001", "40702810500000000002"
PAYER, STRANGER = "40702810900000000077", "40702810100000000099"
OUR_INN, PAYER_INN = "1234567894", "7701000019"


def _lines(keys):
    return [f"{key}={value}" for key, value in keys.items() if value is not None]


def document(kind="Платежное поручение", **changes):
    keys = {
        "Номер": "55",
        "Дата": "06.05.2026",
        "Сумма": "5000.00",
        "ПлательщикСчет": PAYER,
        "ПлательщикИНН": PAYER_INN,
        "Плательщик1": "ООО «Ромашка»",
        "ПолучательСчет": OURS,
        "ДатаПоступило": "07.05.2026",
        "НазначениеПлатежа": "Оплата по счёту № 10412",
    }
    return [f"СекцияДокумент={kind}", *_lines(keys | changes), "КонецДокумента"]


def block(first="01.05.2026", last="10.05.2026", **changes):
    keys = {"ДатаНачала": first, "ДатаКонца": last, "РасчСчет": OURS, "НачальныйОстаток": "0"}
    return ["СекцияРасчСчет", *_lines(keys | changes), "КонецРасчСчет"]


def exchange_file(*sections, **changes):
    header = {
        "ВерсияФормата": "1.03",
        "Кодировка": "Windows",
        "Получатель": "Бухгалтерия",
        "ДатаСоздания": "11.05.2026",
        "ДатаНачала": "01.05.2026",
        "ДатаКонца": "10.05.2026",
        "РасчСчет": OURS,
    }
    body = [line for section in sections for line in section]
    return "\r\n".join(["1CClientBankExchange", *_lines(header | changes), *body, "КонецФайла", ""])


def read(content, own_accounts=(OURS, OUR_SECOND), today=date(2026, 5, 20)):
    data = content if isinstance(content, bytes) else content.encode("cp1251")
    return read_statement(data, own_accounts=own_accounts, own_inn=OUR_INN, today=today)
