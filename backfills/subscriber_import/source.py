"""From a file as it was handed in, and a person's choices about it, to a table in our own columns and words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from backfills.subscriber_import.columns import COLUMNS
from backfills.subscriber_import.exports import conversion, stripe, woocommerce
from backfills.subscriber_import.plan_names import PlanNames, Sighting
from backfills.subscriber_import.values import Spelling
from backfills.tables.headers import Layout
from backfills.tables.reader import RowError, Table, read_table
from backfills.tables.sheets import Limits
from core.files import UnreadableFile
from subscriptions.models import Plan

_SYSTEMS = {one.EXPORT.system: one for one in (stripe, woocommerce)}


@dataclass(frozen=True)
class Choices:
    columns: Mapping[str, str] = field(default_factory=dict)  # as in `Layout.chosen`
    plans: Mapping[str, str] = field(default_factory=dict)  # by a name in the file, a plan's code
    spelling: Spelling = field(default_factory=Spelling)

    @property
    def layout(self) -> Layout:
        return Layout(COLUMNS, [one.EXPORT for one in _SYSTEMS.values()], self.columns)


@dataclass(frozen=True)
class Source:
    table: Table
    warnings: list[RowError]
    plan_names: dict[str, Sighting]


def read(data: bytes, choices: Choices, plans: Sequence[Plan], limits: Limits) -> Source:
    """Raises `UnreadableFile`."""
    table = read_table(data, choices.layout, limits)
    if not table.rows and not table.errors:
        raise UnreadableFile(_("The file has a header and no rows below it."), row=table.header.row)
    names = PlanNames(plans, choices.plans)
    if export := table.header.export:
        warnings = conversion.convert(table, _SYSTEMS[export.system].read, names, choices.spelling)
        return Source(table, warnings, names.seen)
    for row in table.rows:
        name = str(row.cells.get("plan", ""))
        if name and (plan := names.find(name)) and names.is_chosen(name):
            row.cells["plan"] = plan.code
    return Source(table, [], names.seen)
