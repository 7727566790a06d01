"""What an import did, or would do."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from backfills.subscriber_import.subscriber_file import SubscriberRow
from backfills.tables.reader import RowError

_WORK = ("invoices", "card_charges", "cancellations", "late_renewals")


@dataclass
class Summary:
    dry_run: bool
    # These three count rows, that is subscriptions, and add up to the file.
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    errors: list[RowError] = field(default_factory=list)
    # Rows that were accepted, but not applied as written.
    warnings: list[RowError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    new_managers: list[str] = field(default_factory=list)
    cards_not_charged: Counter[str] = field(default_factory=Counter)
    with_add_ons: int = 0
    with_discount: int = 0
    usage_by_link: int = 0
    awaiting_release: int = 0
    awaiting_seller: int = 0
    paused: bool = False
    next_tick: Counter[str] = field(default_factory=Counter)
    # As they were understood, for a person to check.
    first_rows: list[SubscriberRow] = field(default_factory=list)

    def warn(self, row: int, message: str) -> None:
        self.warnings.append(RowError(row, message))

    def as_json(self) -> dict[str, Any]:
        return {
            **{name: value for name, value in vars(self).items() if name != "first_rows"},
            "errors": [vars(error) for error in self.errors],
            "warnings": [vars(warning) for warning in self.warnings],
            "next_tick": {work: self.next_tick[work] for work in _WORK},
            "cards_not_charged": self.cards_not_charged.total(),
            "cards_not_charged_by_cause": self.cards_not_charged,
        }
