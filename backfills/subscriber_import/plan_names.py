"""Which plan each of the file's own names for plans means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from backfills.subscriber_import.plan_cells import PlanReader
from subscriptions.models import Plan


@dataclass(frozen=True)
class Period:
    unit: str
    count: int | None = None  # None if the file does not say

    def __str__(self) -> str:
        return self.unit if self.count in (None, 1) else f"{self.count} {self.unit}"

    def fits(self, plan: Plan) -> bool:
        if self.count is None and plan.interval == self.unit:
            return True
        return Plan(interval=self.unit, interval_count=self.count or 1).nominal_days == plan.nominal_days


@dataclass
class Sighting:
    about: str  # what else the file says of it, for whoever must choose the plan
    plan: Plan | None
    rows: int = 0


class PlanNames:
    def __init__(self, plans: Sequence[Plan], chosen: Mapping[str, str]) -> None:
        """`chosen` gives a plan's code for a name in the file."""
        by_code = {plan.code: plan for plan in plans}
        self._chosen = {name: by_code[code] for name, code in chosen.items() if code in by_code}
        self._reader = PlanReader(plans)
        self.seen: dict[str, Sighting] = {}

    def is_chosen(self, name: str) -> bool:
        return name in self._chosen

    def find(self, name: str, others: Sequence[str] = (), period: Period | None = None) -> Plan | None:
        """`others` are looser names for the same thing, such as that of the product which a price belongs to."""
        plan = self._guess([name, *others], period)
        about = ", ".join(other for other in others if other not in name)
        if period and str(period) not in name:
            about = ", ".join(filter(None, (about, str(period))))
        self.seen.setdefault(name, Sighting(about, plan)).rows += 1
        return plan

    def _guess(self, names: Sequence[str], period: Period | None) -> Plan | None:
        for name in filter(self.is_chosen, names):
            return self._chosen[name]
        for name in names:
            matches = self._reader.matches(name)
            fitting = [plan for plan in matches if not period or plan.is_add_on or period.fits(plan)]
            if len(fitting) == 1:
                return fitting[0]
        return None
