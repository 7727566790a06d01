"""The choices about one subscriber file: which column is which, which plan each name means, and how to read it."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backfills.subscriber_import import source
from backfills.subscriber_import.columns import COLUMNS, title
from backfills.subscriber_import.source import Choices
from backfills.subscriber_import.values import Spelling
from backfills.tables.headers import likely_titles
from backfills.tables.numbers import DECIMAL_MARKS
from backfills.tables.reader import find_table
from backfills.tables.sheets import Limits
from core.files import MEGABYTE, UnreadableFile
from subscriptions.models import Plan

# A person waits for the page, and the file's customers stay locked meanwhile. The command takes more.
LIMITS = Limits(bytes=10 * MEGABYTE, rows=10_000, cells=1_000_000, unpacked_bytes=60 * MEGABYTE)
_MOST_COLUMNS = 300
_MOST_PLAN_NAMES = 100
_SAMPLES, _SAMPLED_ROWS, _SAMPLE_LENGTH = 3, 200, 40
_MAY_BE_SECRET = re.compile(r"token|токен|card|карт|_meta|source|pan\b", re.IGNORECASE)
_AS_IN_FILE = _("As the file shows")


class ChoicesForm(forms.Form):
    """Bound only if what was sent is about a file with the same header. Raises `UnreadableFile`."""

    header = forms.CharField(widget=forms.HiddenInput)
    date_order = forms.ChoiceField(
        label=_("order in dates"),
        required=False,
        choices=[
            ("", _AS_IN_FILE),
            ("dmy", _("Day first: 03/02/2027 is 3 February (dmy)")),
            ("mdy", _("Month first: 03/02/2027 is 2 March (mdy)")),
            ("ymd", _("Year first: 27-02-03 is 3 February (ymd)")),
        ],
    )
    decimal_mark = forms.ChoiceField(
        label=_("decimal mark"),
        required=False,
        choices=[("", _AS_IN_FILE), ("point", _("Point: 1,234.50")), ("comma", _("Comma: 1.234,50"))],
    )
    consent_attested = forms.CharField(
        label=_("Who vouches that the cards' holders agreed to automatic charges"),
        required=False,
        max_length=300,
        help_text=_("Without this, a card with no date of consent is saved but not charged."),
    )
    usage_attested = forms.CharField(
        label=_("Who vouches that they agreed to charges for usage"), required=False, max_length=300
    )
    one_offs_attested = forms.CharField(
        label=_("Who vouches that they agreed to one-off charges"), required=False, max_length=300
    )

    def __init__(self, data: bytes, sent: QueryDict) -> None:
        layout = Choices().layout
        header, sheet = find_table(data, layout, LIMITS)
        if len(header.titles) > _MOST_COLUMNS:
            raise UnreadableFile(
                gettext("The file has over %(most)s columns. Remove unused ones.") % {"most": _MOST_COLUMNS}
            )
        fingerprint = _digest("\n".join(header.titles))
        super().__init__(sent if sent.get("header") == fingerprint else None, initial={"header": fingerprint})
        self.export = header.export
        lines = [cells for _number, cells in islice(sheet.lines, LIMITS.rows + 1)]
        LIMITS.check_rows(len(lines))
        self.samples = {
            heading: _samples(heading, [cells[at] for cells in lines[:_SAMPLED_ROWS] if at < len(cells)])
            for at, heading in enumerate(header.titles)
            if heading
        }
        self._likely = likely_titles(header, layout)
        options = [("", _("Not in the file")), *((heading, heading[:60]) for heading in self.samples)]
        for column in COLUMNS:
            self.fields[column.name] = forms.ChoiceField(
                label=title(column.name).strip("«»"),
                choices=options,
                required=column.required,
                initial=header.title_of(column.name) or self._likely.get(column.name, ""),
            )
        self._plan_names: dict[str, Any] = {}
        self.has_cards = False
        # Whatever stops the reading, the preview says.
        with suppress(UnreadableFile):
            self._add_plans(data)

    def _add_plans(self, data: bytes) -> None:
        plans = list(Plan.objects.order_by("-kind", "name", "code"))
        read = source.read(data, replace(self.choices(), plans={}), plans, LIMITS)
        self.has_cards = bool(read.table.cells("card_token"))
        options = [("", _("Not chosen")), *((plan.code, f"{plan.name} ({plan.code})") for plan in plans)]
        unknown_first = sorted(read.plan_names.items(), key=lambda pair: pair[1].plan is not None)
        for name, sighting in unknown_first[:_MOST_PLAN_NAMES]:
            key, guess = f"plan-{_digest(name)}", sighting.plan.code if sighting.plan else ""
            self.fields[key] = forms.ChoiceField(
                label=name[:100], choices=options, required=False, initial=guess
            )
            self._plan_names[key] = (name, sighting)
            if self.is_bound and key not in self.data:
                self.data = self.data.copy()  # type: ignore[attr-defined]
                self.data[key] = guess

    def _said(self, name: str) -> str:
        """What a list shows now, be it the guess or a person's choice."""
        field: Any = self.fields[name]
        value = self.data.get(name, "") if self.is_bound else field.initial
        return str(value) if value and field.valid_value(value) else ""

    def choices(self) -> Choices:
        return Choices(
            columns={column.name: self._said(column.name) for column in COLUMNS},
            plans={
                name: self._said(key) for key, (name, _seen) in self._plan_names.items() if self._said(key)
            },
            spelling=Spelling(
                self._said("date_order") or None, DECIMAL_MARKS.get(self._said("decimal_mark"))
            ),
        )

    def attested(self) -> dict[str, Any]:
        return {field.name: self.cleaned_data[field.name] for field in self.vouching}

    @property
    def vouching(self) -> list[forms.BoundField]:
        return [self[name] for name in ("consent_attested", "usage_attested", "one_offs_attested")]

    def _columns(self, *, are_read: bool) -> Iterator[dict[str, Any]]:
        for column in COLUMNS:
            said = self._said(column.name)
            if bool(said or column.required) == are_read:
                is_guess = bool(said) and said == self._likely.get(column.name)
                yield {
                    "field": self[column.name],
                    "samples": self.samples.get(said, ""),
                    "is_guess": is_guess,
                }

    def read_columns(self) -> list[dict[str, Any]]:
        return list(self._columns(are_read=True))

    def other_columns(self) -> list[dict[str, Any]]:
        return list(self._columns(are_read=False))

    def unread_titles(self) -> list[str]:
        used = {self._said(column.name) for column in COLUMNS}
        return [] if self.export else [heading for heading in self.samples if heading not in used]

    def plan_lines(self) -> list[dict[str, Any]]:
        return [
            {
                "field": self[key],
                "about": seen.about[:100],
                "rows": seen.rows,
                "is_unknown": not self._said(key),
            }
            for key, (_name, seen) in self._plan_names.items()
        ]


def _samples(heading: str, cells: list[Any]) -> str:
    values = list(dict.fromkeys(str(cell) for cell in cells if cell != ""))[:_SAMPLES]
    most = 5 if _MAY_BE_SECRET.search(heading) else _SAMPLE_LENGTH
    return " · ".join(value if len(value) <= most else f"{value[: most - 1]}…" for value in values)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
