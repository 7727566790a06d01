"""Read a bank's 1CClientBankExchange file (kl_to_1c.txt) into a `Statement`."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import date

from core import files
from payments.bank.formats.exchange_coverage import find_coverage
from payments.bank.formats.exchange_syntax import Section, Sections, split_sections
from payments.bank.formats.remarks import RefusedStatement, Remark, Wording
from payments.bank.formats.statement import (
    Statement,
    Transfer,
    clean_account,
    clean_inn,
    count_occurrences,
    currency_of,
)

# About 20,000 documents in UTF-8 and 35,000 in Windows-1251.
MAX_BYTES = 32 * files.MEGABYTE
_INN_BEFORE_NAME = re.compile(r"(?:ИНН:? ?)?(\d{10}|\d{12})\b(?: ?(?:[\\/]|,? КПП) ?(\w{9}|0)\b)?[ ,]*", re.I)


def read_statement(data: bytes, *, own_accounts: Collection[str], own_inn: str, today: date) -> Statement:
    """Read the whole file, or raise `core.files.UnreadableFile` (mostly as `RefusedStatement`).

    `today` is the seller's date: no statement is complete for a day that is not over.
    """
    if len(data) > MAX_BYTES:
        raise RefusedStatement(Wording.TOO_LARGE, limit=MAX_BYTES // files.MEGABYTE)
    # A PDF, an Excel book or an archive: the bank's other exports, and the likeliest mistake.
    if data.startswith((b"%PDF", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise RefusedStatement(Wording.WRONG_KIND)
    sections = split_sections(files.to_text(data))
    ours = {clean_account(account) for account in own_accounts} - {""}
    reported = _reported_accounts(sections, ours)

    incoming = []
    counts: Counter[str] = Counter()
    credits: defaultdict[str, Counter[date]] = defaultdict(Counter)
    for document in sections.documents:
        # Only accounts tell the direction: banks fill the two posting dates as they please.
        payee, payer = _account(document, "Получатель"), _account(document, "Плательщик")
        if payee not in ours:
            counts["outgoing" if payer in ours else "foreign"] += 1
            continue
        transfer = _transfer(document, payee, payer)
        credits[payee][transfer.posted_date] += transfer.amount
        # Every account that the file reports on is the seller's, whether or not it is set up here.
        if payer in ours or payer in reported or (own_inn and transfer.payer_inn == own_inn):
            counts["own"] += 1
        elif transfer.amount == 0:
            counts["zero"] += 1
        else:
            incoming.append(transfer)

    coverage, warnings = find_coverage(sections, sorted(reported & ours), credits, today)
    warnings += [Remark(Wording.OTHER_ACCOUNT, {"account": other}) for other in sorted(reported - ours)]
    for kind, wording in (("foreign", Wording.FOREIGN_DOCUMENTS), ("zero", Wording.ZERO_AMOUNTS)):
        if counts[kind]:
            warnings.append(Remark(wording, {"count": counts[kind]}))
    return Statement(
        coverage=tuple(coverage),
        incoming=count_occurrences(incoming),
        own_money=counts["own"],
        outgoing=counts["outgoing"],
        foreign=counts["foreign"],
        warnings=tuple(warnings),
    )


def _reported_accounts(sections: Sections, ours: set[str]) -> set[str]:
    """The accounts that the file reports on, provided that it is a statement and the seller's."""
    posted = any(each.all("ДатаПоступило") or each.all("ДатаСписано") for each in sections.documents)
    if sections.documents and not sections.accounts and not posted:
        raise RefusedStatement(Wording.ORDERS)
    values = [value for section in (sections.header, *sections.accounts) for value in section.all("РасчСчет")]
    reported = {clean_account(account) for value in values for account in re.split("[,;]", value)} - {""}
    if not reported:
        raise RefusedStatement(Wording.NO_ACCOUNT)
    if not reported & ours:
        raise RefusedStatement(Wording.FOREIGN, accounts=", ".join(sorted(reported))[:200])
    return reported


def _account(document: Section, party: str) -> str:
    return clean_account(document.text(f"{party}Счет")) or clean_account(document.text(f"{party}РасчСчет"))


def _transfer(document: Section, payee: str, payer: str) -> Transfer:
    amount = document.amount("Сумма")
    written = document.day("Дата")
    posted = document.day("ДатаПоступило") or document.day("ДатаСписано") or written
    if amount is None or posted is None:
        key = "Сумма" if amount is None else "Дата"
        raise RefusedStatement(Wording.MISSING_VALUE, line=document.line, key=key)
    lines = document.all("НазначениеПлатежа") or [
        line for index in range(1, 7) for line in document.all(f"НазначениеПлатежа{index}")
    ]
    one_line_name = document.text("Плательщик")
    name = document.text("Плательщик1") or one_line_name
    prefix = _INN_BEFORE_NAME.match(one_line_name) or _INN_BEFORE_NAME.match(name)
    return Transfer(
        account=payee,
        amount=amount,
        currency=currency_of(payee),
        posted_date=posted,
        document_date=written or posted,
        document_number=document.text("Номер"),
        purpose=" ".join(lines),
        unbroken_purpose="".join(lines) if len(lines) > 1 else "",
        payer_name=name.removeprefix(prefix[0]) if prefix else name,
        payer_inn=clean_inn(document.text("ПлательщикИНН")) or (clean_inn(prefix[1]) if prefix else ""),
        payer_kpp=document.text("ПлательщикКПП") or (prefix[2] or "" if prefix else ""),
        payer_account=payer,
        payer_bik=document.text("ПлательщикБИК"),
    )
