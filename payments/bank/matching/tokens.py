"""Cut a payment purpose into labels, numbers, dates, sums and words, however they are spelt."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from payments.bank.matching.numbers import LOOK_ALIKES, fold


@dataclass(frozen=True)
class Token:
    kind: str  # a label ("invoice", "related", "other"), or "number", "sign", "date", "sum" or "word"
    text: str = ""  # of a sum, its whole roubles
    day: date | None = None  # of a date that has all three parts


_MONTHS = ("янв", "фев", "мар", "апр", "ма[йя]", "июн", "июл", "авг", "сен", "окт", "ноя", "дек")
_YEAR = r"(?P<year>20\d\d|\d\d)(?!\d)"
_DATES = [
    re.compile(rf"(?<!\d){pattern}(?: ?г(?:ода?)?(?![а-я]))?")
    for pattern in (
        r"(?P<year>20\d\d)-(?P<month>[01]\d)-(?P<day>[0-3]\d)(?!\d)",
        rf"(?P<day>[0-3]?\d)(?P<dot>[./-]) ?(?P<month>[01]?\d)(?P=dot) ?{_YEAR}",
        rf"(?P<day>[0-3]?\d)[\"»]? ?(?P<month>{'|'.join(_MONTHS)})[а-я]*\.? ?(?:{_YEAR})?",
        rf"от ?(?P<day>[0-3]\d)(?P<month>[01]\d){_YEAR}",
        r"от ?(?P<day>[0-3]?\d)[./](?P<month>[01]\d)(?P<year>)(?!\d)",
        r"(?P<day>)(?P<month>[01]\d)\.(?P<year>20\d\d)(?!\d)",
    )
]
_DIGITS = r"(?:\d{1,3}(?:[ .']\d{3})+(?!\d)|\d+)"
_FIGURE = rf"{_DIGITS}(?:[.,=-]\d\d?(?!\d))?"
_ROUBLES = r"(?: ?(?:руб[а-я]*|р(?![а-я/])|rub|rur|₽)\.?(?: ?\d\d ?коп[а-я]*)?)"
_PERCENT = re.compile(r"(?<!\d)\d{1,3}(?:[.,]\d\d?)? ?%")
_VAT = re.compile(rf"(?<!без )(?:ндс|vat)[ ():=-]*{_FIGURE}{_ROUBLES}?")
_SUM = re.compile(
    rf"(?:сумм[а-я]*|размере)[ :=-]*{_FIGURE}{_ROUBLES}?"
    rf"|(?<!\d)(?:{_FIGURE}{_ROUBLES}|{_DIGITS}(?:[.,]\d\d?|-00|=\d?\d?)(?!\d))"
)
_RANGE_IN_WORDS = re.compile(r"\bс (?:№ )?(\d{5,15}) по (?:№ )?(\d{5,15})\b")
_MIXED_WORD = re.compile(r"[a-zа-я]{2,}")
_NUMBER_SIGN = re.compile(r"#|(?<![a-z])(?:n[oо]|nr|n)(?![a-z])|(?<![а-я])(?:номер[а-я]*|ном|н)(?![а-я])")
_NO_INVOICE = re.compile(r"\bв счет\b|\bб/н\b")
_THOUSANDS = re.compile(r"((?:№|сч[а-я]*\.?) ?\d\d) (\d{3})(?!\d)")

_LETTER_FOR_ZERO = re.compile(r"(?<=\d)[oо](?=\d)")

# Dates and sums are taken out first, each leaving one private-use character that says which it was.
_FIRST_MASK = 0xE000
_MASK = "[\ue000-\uf8ff]"

_END = r"(?![a-zа-я])"
_ACCOUNT_WORD = rf"сч(?:ет[а-я]*)?{_END}"
_LABELS = {
    "related": (
        rf"сч?(?:ет[а-я]*)?[ ./-]*ф(?:акт[а-я]*|-?р[аеуы])?{_END}",
        rf"(?:акт(?:[ауы]|ам|ов|ом)?|упд|order){_END}",
        r"(?:заказ(?!чик)|накладн|заявк)[а-я]*",
    ),
    "other": (
        rf"(?:взамен|вместо)(?: {_ACCOUNT_WORD})?",
        rf"(?:лиц(?!енз)|расч(?!ет\b)|кор|банковск|транзитн)[а-я]*[ ./]*{_ACCOUNT_WORD}",
        rf"[лрк][/.] ?(?:{_ACCOUNT_WORD}|с{_END})",
        r"(?:договор|контракт|соглашени|специфик|приложени|поручени|претензи|письм)[а-я]*",
        rf"(?:дог|д-ру?|спец|прил|п/?п|инн|кпп|огрн|бик|кбк|квр|косгу|уин|уип|икз|лс|contract){_END}",
    ),
    "invoice": (
        r"(?:оплата)?(?:по)?сч(?:ет(?!чик)|те|т)[а-я]*(?:[ -]+оферт[а-я]*|-(?:договор|заказ)[а-я]*)?",
        rf"(?:по)?(?:сч(?:-т[а-я]?|-[ау])?|с/ч){_END}",
        r"(?:щет|инвойс)[а-я]*|invoices?|sc?hy?[eo]t[a-z]*",
    ),
}
_SERIES = rf"(?<![a-zа-я])(?!(?:по|за|от|на|и|в|с){_END})[a-zа-я]{{1,3}}(?:[-/]| - )?"
_SUFFIX = rf"(?:[-/]| / )[0-9]+|[-/][a-zа-я]{{1,2}}{_END}|[a-zа-зй-я][0-9]+"
_TOKEN = re.compile(
    "|".join(rf"(?<![a-zа-я])(?P<{kind}>{'|'.join(spellings)})" for kind, spellings in _LABELS.items())
    + rf"|(?P<number>(?:{_SERIES})?[0-9]+(?:{_SUFFIX})*)|(?P<mask>{_MASK})|(?P<sign>№)|(?P<word>[a-zа-я]+)"
)


def tokenise(purpose: str) -> list[Token]:
    masked: list[Token] = []

    def mask(token: Token) -> str:
        masked.append(token)
        return f" {chr(_FIRST_MASK + len(masked) - 1)} "

    text = _NO_INVOICE.sub(" за ", re.sub(_MASK, " ", fold(purpose)))
    text = " ".join(_NUMBER_SIGN.sub(" № ", text).split())
    text = _MIXED_WORD.sub(_in_one_alphabet, _LETTER_FOR_ZERO.sub("0", text))
    for pattern in _DATES:
        text = pattern.sub(lambda found: mask(Token("date", day=_date(found))), text)
    text = _VAT.sub(" ндс ", _PERCENT.sub(" ", text))
    text = _SUM.sub(lambda found: mask(Token("sum", _whole_roubles(found[0]))), text)
    text = _RANGE_IN_WORDS.sub(r"\1-\2", _THOUSANDS.sub(r"\1\2", text))
    return [
        masked[ord(found[0]) - _FIRST_MASK] if found["mask"] else Token(found.lastgroup or "", found[0])
        for found in _TOKEN.finditer(text)
    ]


def _in_one_alphabet(word: re.Match[str]) -> str:
    return word[0] if word[0].isascii() else word[0].translate(LOOK_ALIKES)


def _whole_roubles(written: str) -> str:
    return re.sub(r"\D", "", re.findall(_DIGITS, written)[0])


def _date(found: re.Match[str]) -> date | None:
    month = found["month"]
    if not month.isdigit():
        month = next(index for index, name in enumerate(_MONTHS, start=1) if re.match(name, month))
    with suppress(ValueError, TypeError):  # a part is missing, or there is no such day
        return date(2000 + int(found["year"]) % 100, int(month), int(found["day"]))
    return None
