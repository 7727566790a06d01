"""For which days we know every credit, and so may believe that an invoice is unpaid."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from django.db.models import Min

from core import compiled
from core.models import load_workdays
from core.workdays import DAY
from customers.models import BankAccount, Seller
from invoices.models import Invoice
from payments.bank.formats.statement import Coverage
from payments.models.bank import BankStatement, CoveredDays

# Statements are relied on, but an account that matters has no complete day yet.
NO_DAY = date.min

Runs = dict[str, list[tuple[date, date]]]


@dataclass(frozen=True)
class Gap:
    """Days between two statements that neither covers, both ends included."""

    account: str
    first_date: date
    last_date: date


_chose_statements = compiled.values(
    lambda: Seller.objects.filter(transfers_known_by=Seller.TransfersKnownBy.STATEMENTS).values_list("pk")
)
_any_statement = compiled.values(lambda: BankStatement.objects.values_list("pk")[:1])


def complete_through() -> date | None:
    """The day through which statements are complete, or None if the seller neither chose them nor imported any.

    The accounts that count are the one printed on invoices and any other that a statement has covered.
    It takes a fixed number of queries: pass it to `Batch.shared`.
    """
    if not (_chose_statements() or _any_statement()):
        return None
    through = by_account()
    printed = BankAccount.objects.order_by("pk").values_list("number", flat=True).first()
    return min(through.values()) if printed in through else NO_DAY


def by_account() -> dict[str, date]:
    """Each account's last covered day before its first gap."""
    runs = load_runs()
    through = {account: own[-1][1] for account, own in runs.items()}
    return through | {gap.account: gap.first_date - DAY for gap in reversed(gaps(runs))}


def gaps(runs: Runs | None = None) -> list[Gap]:
    """Those that could hide a payment: they hold a working day on which a transfer was awaited. Earliest first."""
    since, workdays = awaited_since(), load_workdays()
    return [
        Gap(account, before + DAY, after - DAY)
        for account, own in (load_runs() if runs is None else runs).items()
        for (_, before), (after, _) in pairwise(own)
        if since and workdays.on_or_after(max(before + DAY, since)) < after
    ]


def awaited_since() -> date | None:
    """When the oldest invoice that still waits for a transfer was first issued."""
    unpaid = Invoice.objects.filter(status=Invoice.Status.OPEN, by_transfer=True)
    days = unpaid.aggregate(first=Min("receivable__opened_on"))
    return min(filter(None, days.values()), default=None)


def load_runs() -> Runs:
    runs: Runs = defaultdict(list)
    covered = CoveredDays.objects.filter(account__in=BankAccount.objects.values("number"))
    for days in covered.order_by("account", "first_date"):
        runs[days.account].append((days.first_date, days.last_date))
    return dict(runs)


def extended(runs: Runs, reported: Iterable[Coverage]) -> Runs:
    runs = dict(runs)
    for each in reported:
        if each.complete_through:
            merged: list[tuple[date, date]] = []
            for first, last in sorted(
                [*runs.get(each.account, []), (each.first_date, each.complete_through)]
            ):
                if merged and first <= merged[-1][1] + DAY:
                    merged[-1] = merged[-1][0], max(merged[-1][1], last)
                else:
                    merged.append((first, last))
            runs[each.account] = merged
    return runs


def store(runs: Runs) -> None:
    CoveredDays.objects.filter(account__in=runs).delete()
    CoveredDays.objects.bulk_create(
        CoveredDays(account=account, first_date=first, last_date=last)
        for account, own in runs.items()
        for first, last in own
    )
