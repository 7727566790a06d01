"""Reading the cells that name plans: one plan, or a list of add-ons with their quantities."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from django.utils.translation import gettext as _

from backfills.tables.cells import BadCell, Cell, quote, read_text
from subscriptions.models import MAX_QUANTITY, Plan

_NONE = {"0", "none", "no", "нет", "без опций"}
_TIMES, _COUNT, _UNITS = r"[×*:=]|[xх](?= ?\d)", r"(?P<count>\d+|\d{1,3}(?: \d{3})+)", r"(?: ?(?:шт|pcs)\.?)?"
# "disk × 2", "disk: 2", "disk (2 шт.)", "disk - 2", "disk 2", "2 x disk"
_COUNTED = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?P<name>.+?) ?(?:{_TIMES}) ?{_COUNT}{_UNITS}",
        rf"(?P<name>.+?) ?\((?:{_TIMES})? ?{_COUNT}{_UNITS}\)",
        rf"(?P<name>.+?)(?: [-–—])? {_COUNT}{_UNITS}",
        rf"{_COUNT}{_UNITS}(?: ?[×*xх] ?| )(?P<name>.+)",
        rf"{_COUNT}{_UNITS} (?P<name>.+)",
    )
]
_SEPARATORS = re.compile(r"([;,|+/]| и | and )")
_SPACES = re.compile("( )")
_MOST_PIECES = 300


class PlanReader:
    def __init__(self, plans: Sequence[Plan]) -> None:
        self._plans = plans
        self._plans_by_spelling = _index_plans(plans)

    def matches(self, text: str) -> list[Plan]:
        return self._plans_by_spelling.get(text) or self._plans_by_spelling.get(_plan_key(text)) or []

    def read(self, cell: Cell) -> Plan:
        matches = self.matches(str(cell))
        if not matches:
            raise BadCell(
                _("is not the code or name of a plan (%(known)s): correct it or create the plan")
                % {"known": self.known}
            )
        if len(matches) > 1:
            raise BadCell(
                _("fits several plans (%(listed)s): write the code")
                % {"listed": ", ".join(plan.code for plan in matches)}
            )
        return matches[0]

    @property
    def known(self) -> str:
        return ", ".join(plan.code for plan in self._plans[:20]) or _("there are none yet")


class ItemReader:
    """Keeps base plans and add-ons each to their own column."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        self._bases = PlanReader([plan for plan in plans if not plan.is_add_on])
        self._add_ons = PlanReader([plan for plan in plans if plan.is_add_on])

    def read_base(self, cell: Cell) -> Plan:
        if not self._bases.matches(str(cell)) and self._add_ons.matches(str(cell)):
            raise BadCell(_("is an add-on: put it in the add_ons column of its base plan's row"))
        return self._bases.read(cell)

    def read_add_ons(self, cell: Cell) -> dict[Plan, int]:
        text = read_text(cell, max_length=1000)
        if len(_SPACES.split(text)) + len(_SEPARATORS.split(text)) > _MOST_PIECES:
            raise BadCell(_("lists too many add-ons"))
        found: dict[Plan, int] = {}
        for part in self._parts(text, _SEPARATORS) if text.casefold() not in _NONE else ():
            # The line breaks of a cell have become spaces by now.
            for item in self._parts(part, _SPACES) if isinstance(part, str) else [part]:
                if isinstance(item, str):
                    raise BadCell(self._why_unknown(str(part)))
                plan, quantity = item
                if plan in found:
                    raise BadCell(
                        _("names %(code)s twice: write it once, like %(code)s x 2") % {"code": plan.code}
                    )
                found[plan] = quantity
        return {plan: quantity for plan, quantity in found.items() if quantity}

    def _parts(self, text: str, separators: re.Pattern[str]) -> Iterator[tuple[Plan, int] | str]:
        """Items, and text that is none. A name may hold a separator, so the longest run that is an item wins."""
        pieces = separators.split(text)
        while pieces:
            runs = ((end, self._item("".join(pieces[:end]).strip())) for end in range(len(pieces), 0, -2))
            end, item = next((run for run in runs if run[1]), (1, None))
            if part := item or pieces[0].strip():
                yield part
            pieces = pieces[end + 1 :]

    def _item(self, text: str) -> tuple[Plan, int] | None:
        for name, count in _readings(text):
            if self._add_ons.matches(name):
                if count > MAX_QUANTITY:
                    raise BadCell(_("has a quantity over %(most)s") % {"most": MAX_QUANTITY})
                return self._add_ons.read(name), count
        return None

    def _why_unknown(self, text: str) -> str:
        if any(self._bases.matches(name) for name, _count in _readings(text)):
            return _("holds %(text)s, which is a base plan: give it a row of its own") % {"text": quote(text)}
        return _(
            "holds %(text)s, which is not the code or name of an add-on (%(known)s): write the list "
            "like disk x 2; support"
        ) % {"text": quote(text), "known": self._add_ons.known}


def _readings(text: str) -> list[tuple[str, int]]:
    """The whole text as a name comes first, so that "Disk 100" is not a hundred of "Disk" where both exist."""
    counted = filter(None, (form.fullmatch(text) for form in _COUNTED))
    return [(text, 1), *((found["name"], int(found["count"].replace(" ", ""))) for found in counted)]


def _plan_key(text: str) -> str:
    # The leading space keeps these keys apart from exact codes. Punctuation counts: "Pro+" is not "Pro".
    return " " + " ".join(text.casefold().replace("ё", "е").strip('«»"').split())


def _index_plans(plans: Sequence[Plan]) -> dict[str, list[Plan]]:
    """An exact code wins. Any other spelling must fit one plan only, by code or by name."""
    index = defaultdict(list)
    for plan in plans:
        for key in {plan.code, _plan_key(plan.code), _plan_key(plan.name)}:
            index[key].append(plan)
    return index
