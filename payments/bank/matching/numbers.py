"""When two spellings are the same invoice number."""

import re
import unicodedata
from enum import IntEnum

# The runs of letters and of digits in a number, with no leading zeros: "АБ-00412" is ("аб", "412").
Parts = tuple[str, ...]

LOOK_ALIKES = str.maketrans("abcehkmoptxy", "авсенкмортху")
_SOUND_ALIKES = str.maketrans("abvgdezijklmnoprstufhc", "абвгдезийклмнопрстуфхц")
_PUNCTUATION = str.maketrans("ё‐‑‒–—−_\\", "е-------/")
_WORDS_FOR_INVOICE = {"сч", "inv"}


class Fit(IntEnum):
    NONE = 0
    SHORTENED = 1  # the series or the year is left out
    EXACT = 2


def fold(text: str) -> str:
    # NFKC would turn "№" into "No".
    pieces = (unicodedata.normalize("NFKC", piece) for piece in text.replace("°", "№").split("№"))
    return " ".join(" № ".join(pieces).lower().translate(_PUNCTUATION).split())


def split_number(number: str) -> Parts:
    return tuple(run.lstrip("0") or "0" for run in re.findall(r"[0-9]+|[^\W\d_]+", fold(number)))


def serial_of(number: str) -> str:
    """The counter inside an invoice number: "412" for "АБ-0412" and for "2026/412"; ours are their own.

    It is what `purpose.named_serials` gives for any spelling of that number, so index invoices by it.
    """
    return serial_in(split_number(number))


def serial_in(parts: Parts) -> str:
    runs = [part for part in reversed(parts) if part.isdigit()]
    return max([run for run in runs if not is_year(run)] or runs, key=len, default="")


def is_year(digits: str) -> bool:
    return len(digits) == 4 and "2010" <= digits <= "2049"


def fit(written: Parts, actual: Parts) -> Fit:
    """Whole parts only, in any order: 41 never fits 412, nor does 2025/412 fit 2026/412."""
    serial = serial_in(actual)
    if serial not in written:
        return Fit.NONE
    unmatched = list(actual)
    for part in written:
        twin = next((each for each in unmatched if _same(part, each, serial)), None)
        if twin is not None:
            unmatched.remove(twin)
        elif part not in _WORDS_FOR_INVOICE:
            return Fit.NONE
    return Fit.SHORTENED if unmatched or not _in_order(written, actual) else Fit.EXACT


def _same(written: str, actual: str, serial: str) -> bool:
    if written.isdigit():
        if serial in (written, actual):
            return written == actual
        return actual in (written, f"20{written}") or written == f"20{actual}"
    return any(written.translate(table) == actual.translate(table) for table in (LOOK_ALIKES, _SOUND_ALIKES))


def _in_order(written: Parts, actual: Parts) -> bool:
    """With a year, 412/2026 can only be 2026/412; without one, 3/12 and 12/3 may both exist."""
    first, second = ([part[-2:] for part in parts if part.isdigit()] for parts in (written, actual))
    return first == second or any(map(is_year, written))
