"""What a transfer shows about itself, whichever invoices there are."""

import re
from enum import StrEnum

from payments.bank.formats.statement import Transfer
from payments.bank.matching.numbers import fold


class Flag(StrEnum):
    # Card payments that a gateway has already reported. Booking them again would count them twice.
    ACQUIRING = "acquiring"
    # It came through a bank's own account, so the INN may be the bank's and not the real payer's.
    TRANSIT = "transit"
    # A private person paid, so the seller owes a 54-FZ receipt by the next working day.
    INDIVIDUAL = "individual"


_TRANSIT_ACCOUNTS = ("30232", "30233", "40911", "47422", "47423")
_PERSONAL_ACCOUNTS = ("40817", "40820", "40803", "40813", "423", "426")
_SOLE_TRADERS_ACCOUNTS = "40802"
_PAYOUT = re.compile(
    r"договор\w* (?:\w+[ -])?эквайринг"
    r"|(?:возмещени|зачислени|перечислени|выплат).{0,60}(?:эквайринг|по операциям)"
    r"|реестр\w* (?:операций|платежей|переводов)"
)
_PAYOUT_FROM_A_BANK = re.compile(r"эквайринг|мерчант|терминал|реестр|возмещени|acquiring|merchant")
_BANK = re.compile(r"банк\b|\bр?нко\b|юмани|юкасса|клаудпэйментс|cloudpayments|робокасса")
_SOLE_TRADER = re.compile(r"\bип\b|предпринимател|адвокат|нотариус|\bкфх\b")
_FULL_NAME = re.compile(r"[а-я-]+ [а-я-]+ [а-я]+(?:вич|вна|ична|ьич)\b")


def flags_of(transfer: Transfer) -> frozenset[Flag]:
    purpose, name, account = fold(transfer.purpose), fold(transfer.payer_name), transfer.payer_account
    flags = {Flag.TRANSIT} if account.startswith(_TRANSIT_ACCOUNTS) else set()
    from_a_bank = bool(flags or _BANK.search(name))
    if _PAYOUT.search(purpose) or (from_a_bank and _PAYOUT_FROM_A_BANK.search(purpose)):
        return frozenset({*flags, Flag.ACQUIRING})
    # A bank that passes on a person's money writes "BANK//Surname Name Patronymic//address".
    named_person = any(_FULL_NAME.match(piece.strip()) for piece in name.split("//"))
    in_business = account.startswith(_SOLE_TRADERS_ACCOUNTS) or _SOLE_TRADER.search(name)
    is_person = len(transfer.payer_inn) == 12 or (named_person and (flags or not transfer.payer_inn))
    if account.startswith(_PERSONAL_ACCOUNTS) or (is_person and not in_business):
        flags.add(Flag.INDIVIDUAL)
    return frozenset(flags)
