"""All that staff are told about a statement. Each text is a message id, translated where it is shown."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from core.files import UnreadableFile


def gettext_noop(text: str) -> str:
    """Marks a text for the catalogue; Django's own marker may not be imported here."""
    return text


class Wording(Enum):
    # Refusals of a file.
    TOO_LARGE = gettext_noop("The file is over the limit of %(limit)s MB. Export a shorter period.")
    WRONG_KIND = gettext_noop(
        "This is not a 1CClientBankExchange statement. In the bank, choose the export for 1C (kl_to_1c.txt)."
    )
    GARBLED = gettext_noop("The Russian text of the file is garbled. Export it from the bank again.")
    ORDERS = gettext_noop(
        "This file holds payment orders for the bank (1c_to_kl.txt), not a statement from it (kl_to_1c.txt)."
    )
    CUT_OFF = gettext_noop("The file is cut off: it has no line КонецФайла. Export it again.")
    BROKEN_SECTION = gettext_noop(
        "Line %(line)s: a section has lost its start or end. Export the file again."
    )
    JOINED_FILES = gettext_noop("Line %(line)s: a second statement starts here. Upload each file on its own.")
    NO_ACCOUNT = gettext_noop("The file names no account: it has no line РасчСчет.")
    FOREIGN = gettext_noop("The statement is for account %(accounts)s, which is not one of the seller's.")
    MISSING_VALUE = gettext_noop("Line %(line)s: the section has no %(key)s.")
    TWO_VALUES = gettext_noop("Line %(line)s: %(key)s is given twice, with different values.")
    BAD_AMOUNT = gettext_noop('Line %(line)s: "%(value)s" is not a clear amount. Write it as 1234.50.')
    BAD_DATE = gettext_noop('Line %(line)s: "%(value)s" is not a clear date. Write it as 31.01.2027.')
    BAD_PERIOD = gettext_noop("Line %(line)s: the period ends before it starts.")

    # Failures of the bank's API.
    BANK_DENIED = gettext_noop(
        "The bank refused the token (HTTP %(status)s). It may have lapsed, or be tied to another IP address."
    )
    BANK_REFUSED = gettext_noop("The bank refused the request (HTTP %(status)s): %(detail)s")
    BANK_UNAVAILABLE = gettext_noop("The bank cannot be reached: %(detail)s")
    BANK_UNREADABLE = gettext_noop("The bank's reply cannot be read: %(detail)s")
    BAD_BANK_SETTINGS = gettext_noop("The settings of the bank's API cannot be used: %(detail)s")

    # Warnings: the statement is still imported.
    TOTALS_DIFFER = gettext_noop(
        "Account %(account)s: the bank reports %(declared)s received, but the documents add up to %(listed)s."
    )
    BALANCES_DIFFER = gettext_noop("Line %(line)s: the balances and turnover do not add up.")
    FILTERED = gettext_noop("Account %(account)s: only some kinds of document were exported.")
    UNFINISHED_DAY = gettext_noop(
        "Account %(account)s: the statement was made before its period was over, so more may still arrive."
    )
    NO_PERIOD = gettext_noop("Account %(account)s: the file does not say which days it covers.")
    OTHER_ACCOUNT = gettext_noop("Account %(account)s is not one of the seller's and was left out.")
    FOREIGN_DOCUMENTS = gettext_noop(
        "Documents left out for naming none of the seller's accounts: %(count)s."
    )
    GAP = gettext_noop("Account %(account)s: no statement covers the days from %(first)s to %(last)s.")
    ZERO_AMOUNTS = gettext_noop("Documents left out for having an amount of zero: %(count)s.")


@dataclass(frozen=True)
class Remark:
    """`str()` gives English; `gettext(remark.wording.value) % remark.values` gives the reader's language."""

    wording: Wording
    values: Mapping[str, object] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.wording.value % self.values


class RefusedStatement(UnreadableFile):
    """Nothing in the file may be imported; `remark` says why."""

    def __init__(self, wording: Wording, **values: object) -> None:
        self.remark = Remark(wording, values)
        line = values.get("line")
        super().__init__(str(self.remark), line if isinstance(line, int) else None)
