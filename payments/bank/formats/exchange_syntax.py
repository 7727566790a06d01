"""The syntax of a 1CClientBankExchange file: `Key=Value` lines in a header, account blocks and documents."""

import io
import re
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from core import money
from payments.bank.formats.remarks import RefusedStatement, Wording

_SIGNATURE = "1cclientbankexchange"
_ENDS = {"секциярасчсчет": "конецрасчсчет", "секциядокумент": "конецдокумента"}
_AMOUNT = re.compile(
    r"(?P<whole>[0-9]{1,15}|[1-9][0-9]{0,2}(?P<group>[.,])[0-9]{3}(?:(?P=group)[0-9]{3}){0,3}(?=[.,]))"
    r"(?:(?!(?P=group))[.,=-](?P<fraction>[0-9]{1,2}))?"
)
_DATE = re.compile(
    r"(?:(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4}|\d\d)|(?P<iso>\d{4}-\d\d-\d\d))"
    r"(?: ?г\.?|[ T]\d\d?:[\d:.]+)?"
)


@dataclass
class Section:
    """Keys are looked up in any letter case. An empty value is the same as none."""

    line: int
    entries: dict[str, list[tuple[int, str]]] = field(default_factory=dict)

    def all(self, key: str) -> list[str]:
        return [value for _, value in self.entries.get(key.lower(), ())]

    def text(self, key: str) -> str:
        return self._entry(key)[1]

    def amount(self, key: str, *, signed: bool = False) -> int | None:
        line, value = self._entry(key)
        if not value:
            return None
        compact = re.sub(r"[\s']", "", value)
        negative = signed and compact.startswith("-")
        if found := _AMOUNT.fullmatch(compact[negative:]):
            whole = re.sub("[.,]", "", found["whole"])
            minor = int(Decimal(f"{whole}.{found['fraction'] or 0}") * 100)
            # Balances and turnover are only compared, so they may pass the limit on what is booked.
            if signed or minor <= money.MAX_AMOUNT:
                return -minor if negative else minor
        raise RefusedStatement(Wording.BAD_AMOUNT, line=line, value=value[:40])

    def day(self, key: str) -> date | None:
        line, value = self._entry(key)
        if not value:
            return None
        if (day := _read_date(value)) and 1990 <= day.year < 2200:
            return day
        raise RefusedStatement(Wording.BAD_DATE, line=line, value=value[:40])

    def _entry(self, key: str) -> tuple[int, str]:
        first, *others = self.entries.get(key.lower()) or [(self.line, "")]
        for line, value in others:
            if value != first[1]:
                raise RefusedStatement(Wording.TWO_VALUES, line=line, key=key)
        return first


@dataclass(frozen=True)
class Sections:
    header: Section
    accounts: list[Section]
    documents: list[Section]


def split_sections(text: str) -> Sections:
    """Raise `RefusedStatement` unless `text` is one whole exchange file."""
    rows = enumerate(io.StringIO(text, newline=None), start=1)
    start = next((line for line, row in rows if _fold(row) == _SIGNATURE), None)
    if start is None:
        raise RefusedStatement(Wording.WRONG_KIND)
    sections = Sections(Section(start), [], [])
    current, awaited_end, last_key, ended = sections.header, "", "", False
    for line, row in rows:
        name, equals, value = row.partition("=")
        key = _fold(name)
        if key == _SIGNATURE or (ended and key in _ENDS):
            raise RefusedStatement(Wording.JOINED_FILES, line=line)
        if ended or not key:
            continue
        if key in _ENDS or key == "конецфайла":
            if awaited_end:
                raise RefusedStatement(Wording.BROKEN_SECTION, line=current.line)
            ended = key == "конецфайла"
            if not ended:
                current, awaited_end = Section(line), _ENDS[key]
                (sections.documents if key == "секциядокумент" else sections.accounts).append(current)
        elif key in _ENDS.values():
            if key != awaited_end:
                raise RefusedStatement(Wording.BROKEN_SECTION, line=line)
            current, awaited_end = sections.header, ""
        elif not equals and last_key.startswith("назначениеплатежа"):
            # The payer pressed Enter inside the purpose.
            current.entries.setdefault(last_key, []).append((line, _tidy(row)))
            continue
        elif value := _tidy(value):
            current.entries.setdefault(key, []).append((line, value))
        last_key = key
    if not ended:
        keys = sections.header.entries
        garbled = len(keys) > 1 and not keys.keys() & {"версияформата", "кодировка", "расчсчет", "датаначала"}
        raise RefusedStatement(Wording.GARBLED if garbled else Wording.CUT_OFF)
    return sections


def _fold(key: str) -> str:
    # Old programs end a file with Ctrl-Z, and a byte order mark may stand before any line of joined files.
    return "".join(key.split()).strip("\ufeff\x1a").lower().replace("ё", "е")


def _tidy(value: str) -> str:
    return " ".join(value.replace("\0", "").split())


def _read_date(value: str) -> date | None:
    found = _DATE.fullmatch(value)
    if not found:
        return None
    try:
        if found["iso"]:
            return date.fromisoformat(found["iso"])
        year = int(found["year"])
        return date(year + 2000 if year < 100 else year, int(found["month"]), int(found["day"]))
    except ValueError:
        return None
