"""Dates as people and spreadsheets write them. One that has two meanings is never guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from babel.dates import get_day_names, get_month_names
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from backfills.tables.cells import BadCell, Cell

DATE_ORDERS = ("dmy", "mdy", "ymd")
YEARS = range(1990, 2100)

_LANGUAGES = ("en", "ru")
_MONTHS = {
    name.lower()[:length]: number
    for language in _LANGUAGES
    for names in (
        get_month_names("wide", "format", language),
        get_month_names("wide", "stand-alone", language),
    )
    for number, name in names.items()
    for length in range(3, len(name) + 1)
}
_FILLERS = {"г", "год", "года", "st", "nd", "rd", "th", "of"} | {
    name.lower()
    for language in _LANGUAGES
    for names in (get_day_names("wide", locale=language), get_day_names("abbreviated", locale=language))
    for name in names.values()
}
_TIME = re.compile(
    r"(?:t|,? (?:at |в )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d(?:[.,]\d+)?)? ?(?P<half>[ap]m)? ?"
    r"(?P<zone>z|utc|gmt)?(?P<offset>[+-]\d\d(?::?\d\d)?)?(?: ?(?P<moscow>msk|мск))?$"
)
_NUMERIC = re.compile(r"(\d{1,4}) ?([./-]) ?(\d\d?) ?\2 ?(\d{1,4})(?: ?г(?:ода?)?)?\.?", re.ASCII)
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)", re.ASCII)
_SERIAL = re.compile(r"(\d{5})(?:[.,](\d+))?", re.ASCII)
_SERIAL_EPOCH = date(1899, 12, 30)
_LONGEST = 60
_NOT_A_DATE = gettext_lazy("is not a date: write it like 2027-02-14 or 14.02.2027")


class DateReader:
    """Reads the dates of one file.

    With dots the day comes first. With slashes or dashes, the order is the one that the file's other dates
    with that separator prove. `order` overrides both. A time with an offset is moved to `zone`.
    """

    def __init__(self, cells: Iterable[Cell], *, order: str | None, zone: tzinfo) -> None:
        self._order = order
        self._zone = zone
        self._proven: dict[str, set[str]] = {"/": set(), "-": set(), ".": set()}
        for cell in set(cells):
            if len(str(cell)) <= _LONGEST and (found := _NUMERIC.fullmatch(_TIME.sub("", str(cell).lower()))):
                readings = self._readings(found)
                if len(readings) == 1 and len(found[1]) < 4:
                    self._proven[found[2]].update(readings)

    def read(self, cell: Cell, *, in_utc: bool = False) -> date:
        """`in_utc` is for a time that names no zone itself."""
        if in_utc and (found := _SERIAL.fullmatch(str(cell))) and found[2]:
            # A spreadsheet's number of days, whose fraction is the time.
            seconds = round(float(f"{found[1]}.{found[2]}") * 24 * 60 * 60)
            cell = datetime.combine(_SERIAL_EPOCH, time()) + timedelta(seconds=seconds)
        if isinstance(cell, datetime):
            # A workbook holds a bare date as its midnight.
            is_moment = in_utc and cell.time() != time() and cell.year in YEARS
            day = (cell.replace(tzinfo=UTC).astimezone(self._zone) if is_moment else cell).date()
        elif isinstance(cell, date):
            day = cell
        else:
            day = self._read_text(str(cell).lower(), in_utc)
        if day.year not in YEARS:
            raise BadCell(
                _("is not a date between %(first)s and %(last)s") % {"first": YEARS[0], "last": YEARS[-1]}
            )
        return day

    def _read_text(self, text: str, in_utc: bool) -> date:
        if len(text) > _LONGEST:
            raise BadCell(str(_NOT_A_DATE))
        clock = _TIME.search(text)
        try:
            day = self._read_day(text[: clock.start()] if clock else text)
            if clock and (clock["zone"] or clock["offset"] or (in_utc and not clock["moscow"])):
                hour = int(clock["hour"])
                if clock["half"]:
                    hour = hour % 12 + 12 * (clock["half"] == "pm")
                moment = time.fromisoformat(f"{hour:02}:{clock['minute']}{clock['offset'] or 'Z'}")
                return datetime.combine(day, moment).astimezone(self._zone).date()
        except BadCell:
            raise
        except (ValueError, OverflowError):
            raise BadCell(str(_NOT_A_DATE)) from None
        return day

    def _read_day(self, text: str) -> date:
        if found := _NUMERIC.fullmatch(text):
            return self._choose(found)
        if found := _COMPACT.fullmatch(text):
            return _date(*found.groups())
        if found := _SERIAL.fullmatch(text):
            return _SERIAL_EPOCH + timedelta(days=int(found[1]))
        words = [word for word in re.findall(r"\d+|[^\W\d]+", text) if word not in _FILLERS]
        months = [_MONTHS[word] for word in words if word in _MONTHS]
        numbers = [word for word in words if word.isdecimal()]
        if len(months) != 1 or len(numbers) != 2 or len(words) != 3:
            raise BadCell(str(_NOT_A_DATE))
        year, day = numbers if len(numbers[0]) == 4 else reversed(numbers)
        return _date(year, str(months[0]), day)

    def _choose(self, found: re.Match[str]) -> date:
        readings = self._readings(found)
        if not readings:
            order = self._order or ("dmy" if found[2] == "." else None)
            if order:
                raise BadCell(_("is not a day of the calendar in the order %(order)s") % {"order": order})
            raise BadCell(_("is not a day of the calendar"))
        proven = self._proven[found[2]]
        if len(proven) > 1 and len(found[1]) < 4:
            raise BadCell(
                _(
                    "is among dates written in different orders: write them all like 2027-02-14, or pass "
                    "--date-order to see which are wrong"
                )
            )
        days = {readings[order] for order in proven & readings.keys() or readings}
        if len(days) > 1:
            meanings = _(" or ").join(
                _("%(day)s (--date-order %(order)s)") % {"day": day, "order": order}
                for order, day in readings.items()
            )
            raise BadCell(
                _("could be %(meanings)s: pass that option, or write the date with the year first")
                % {"meanings": meanings}
            )
        return days.pop()

    def _readings(self, found: re.Match[str]) -> dict[str, date]:
        first, separator, second, third = found.groups()
        if len(first) == 4:
            orders = ["ymd"]
        elif self._order:
            orders = [self._order]
        else:
            orders = {".": ["dmy"], "/": ["dmy", "mdy"], "-": list(DATE_ORDERS)}[separator]
        readings = {}
        for order in orders:
            parts = dict(zip(order, (first, second, third), strict=True))
            with suppress(ValueError):
                readings[order] = _date(parts["y"], parts["m"], parts["d"])
        return readings


def _date(year: str, month: str, day: str) -> date:
    if len(year) not in (2, 4) or len(day) > 2:
        raise ValueError(year)
    return date(int(year) + 2000 * (len(year) == 2), int(month), int(day))
