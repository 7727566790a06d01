"""Which days an exchange file covers, and for which of them it can be trusted to list every credit."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import accumulate

from core import money
from payments.bank.formats.exchange_syntax import Section, Sections
from payments.bank.formats.remarks import RefusedStatement, Remark, Wording
from payments.bank.formats.statement import Coverage, clean_account

_DAY = timedelta(days=1)


@dataclass(frozen=True)
class _Block:
    first: date | None
    last: date | None
    opening: int | None
    received: int | None
    spent: int | None
    closing: int | None
    line: int = field(compare=False)

    @property
    def adds_up(self) -> bool:
        if self.opening is None or self.received is None or self.spent is None or self.closing is None:
            return True
        return self.opening + self.received - self.spent == self.closing


def find_coverage(
    sections: Sections, accounts: list[str], credits: Mapping[str, Mapping[date, int]], today: date
) -> tuple[list[Coverage], list[Remark]]:
    """`credits` holds what the documents bring to each account on each day, own money included."""
    header = sections.header
    first, last = _period(header)
    last_whole_day = min(header.day("ДатаСоздания") or today, today) - _DAY
    # Keyed by the block itself, since some banks repeat one.
    blocks: defaultdict[str, dict[_Block, None]] = defaultdict(dict)
    for section in sections.accounts:
        account = clean_account(section.text("РасчСчет") or header.text("РасчСчет"))
        if account in accounts:
            blocks[account].setdefault(_block(section))

    coverage, warnings = [], []
    for account in accounts:
        own = list(blocks[account])
        named = {"account": account}
        warnings += [Remark(Wording.BALANCES_DIFFER, {"line": each.line}) for each in own if not each.adds_up]
        by_day = credits.get(account, {})
        totals = [block.received for block in own if block.received is not None]
        declared, listed = sum(totals), sum(by_day.values())
        if totals and declared != listed:
            sums = {"declared": money.to_text(declared), "listed": money.to_text(listed)}
            warnings.append(Remark(Wording.TOTALS_DIFFER, named | sums))

        days = [day for block in own for day in (block.first, block.last) if day]
        start, end = first or min(days, default=None), last or max(days, default=None)
        if start is None or end is None or end < start:
            warnings.append(Remark(Wording.NO_PERIOD, named))
            continue
        complete = min(end, last_whole_day)
        if complete < end:
            warnings.append(Remark(Wording.UNFINISHED_DAY, named))
        # Money that the bank counted but did not list may be a debtor's.
        if declared > listed:
            complete = min(complete, (_first_short_day(own, by_day) or start) - _DAY)
        elif not totals and header.all("Документ"):
            warnings.append(Remark(Wording.FILTERED, named))
            complete = start - _DAY
        coverage.append(Coverage(account, start, end, complete if complete >= start else None))
    return coverage, warnings


def _period(section: Section) -> tuple[date | None, date | None]:
    first, last = section.day("ДатаНачала"), section.day("ДатаКонца")
    if first and last and last < first:
        raise RefusedStatement(Wording.BAD_PERIOD, line=section.line)
    return first, last


def _block(section: Section) -> _Block:
    first, last = _period(section)
    return _Block(
        first=first,
        last=last or first,
        opening=section.amount("НачальныйОстаток", signed=True),
        received=section.amount("ВсегоПоступило", signed=True),
        spent=section.amount("ВсегоСписано", signed=True),
        closing=section.amount("КонечныйОстаток", signed=True),
        line=section.line,
    )


def _first_short_day(blocks: list[_Block], by_day: Mapping[date, int]) -> date | None:
    """The start of the earliest block that reports more received than its days' documents hold."""
    days = sorted(by_day)
    running = [0, *accumulate(by_day[day] for day in days)]
    short = [
        block.first
        for block in blocks
        if block.first and block.last and block.received
        if block.received > running[bisect_right(days, block.last)] - running[bisect_left(days, block.first)]
    ]
    return min(short, default=None)
