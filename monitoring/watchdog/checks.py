"""What a check is given, what it answers, and how it is run."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from enum import Flag, auto
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar, cast

from django.db import InterfaceError, OperationalError, connection
from django.db.models import Count, F, Min, QuerySet
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise

from core import clock, workdays
from core.models import load_workdays

logger = logging.getLogger(__name__)

PATIENCE = timedelta(minutes=30)
EXAMPLES = 5
# System status has room for more than a letter has.
MOST_LINKS = 20
_CUSTOMER = "customer__external_id"

T = TypeVar("T")


@dataclass(frozen=True)
class Moment:
    now: datetime
    _answers: dict[object, object] = field(default_factory=dict)

    @property
    def cutoff(self) -> datetime:
        """Scheduled work that was possible by this instant has had half an hour of daytime to get done."""
        opens = workdays.morning_of(self.now.date(), self.now)
        closes = datetime.combine(self.now.date(), workdays.CLOSES, self.now.tzinfo)
        elapsed = min(max(self.now, opens), closes) - opens
        if elapsed >= PATIENCE:
            return opens + elapsed - PATIENCE
        return closes - workdays.DAY + elapsed - PATIENCE

    @property
    def day(self) -> date:
        """The latest day whose scheduled work should be done."""
        return self.cutoff.date()

    @cached_property
    def calendar(self) -> workdays.Workdays:
        return load_workdays()

    def once(self, ask: Callable[["Moment"], T]) -> T:
        """For what several checks of one round need."""
        if ask not in self._answers:
            self._answers[ask] = ask(self)
        return cast(T, self._answers[ask])


class About(Flag):
    """What the names that a check gives are: customers' product ids, invoices' numbers, or some of each."""

    NOBODY = 0
    CUSTOMERS = auto()
    INVOICES = auto()


@dataclass(frozen=True)
class Trouble:
    count: int
    oldest: datetime | None = None
    detail: str = ""
    # Only for trouble measured on real time, which a sandbox's billing clock does not follow.
    age: timedelta | None = None
    # The first few of whom it concerns, and what `detail` says besides naming them.
    names: tuple[str, ...] = ()
    remark: str = ""
    # The jobs, channels or kinds of task at fault, by which a cause can recognise it.
    sources: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Finding:
    name: str  # stable, and the only part that may be shown without a login
    label: str  # in the active language
    count: int
    oldest: datetime | None
    age: timedelta | None
    detail: str  # some of the customers, invoices or errors concerned
    about: About = About.NOBODY
    names: tuple[str, ...] = ()
    remark: str = ""
    sources: frozenset[str] = frozenset()


Look = Callable[[Moment], Trouble | None]


@dataclass(frozen=True)
class Check:
    name: str
    label: StrOrPromise
    look: Look
    about: About


def watch(label: StrOrPromise, about: About = About.NOBODY) -> Callable[[Look], Check]:
    """Make a function into a check of the same name, to be listed in the package's `WATCHES` or `AUDITS`."""
    return lambda look: Check(look.__name__, label, look, about)


def run(checks: Sequence[Check], now: datetime) -> list[Finding]:
    """A check that breaks counts as failing. Only a database that cannot be reached raises."""
    moment, found = Moment(clock.local(now)), []
    for check in checks:
        try:
            trouble = check.look(moment)
        except (OperationalError, InterfaceError):
            raise
        except Exception as error:
            logger.exception("The check %s failed", check.name)
            trouble = Trouble(1, detail=_("The check itself failed: %(error)s") % {"error": repr(error)})
        if trouble:
            oldest = trouble.oldest and clock.local(trouble.oldest)
            age = trouble.age or (now - oldest if oldest else None)
            found.append(
                Finding(
                    check.name,
                    str(check.label),
                    trouble.count,
                    oldest,
                    age,
                    trouble.detail,
                    about=check.about,
                    names=trouble.names,
                    remark=trouble.remark if check.about and trouble.names else trouble.detail,
                    sources=trouble.sources,
                )
            )
    return found


def among(rows: QuerySet[Any], *, since: str | None, naming: str) -> Trouble | None:
    """Each of these rows is trouble. `since` and `naming` are fields: when it began, and what to call it.
    Rows that belong to customers concern those, whatever they are called."""
    totals = rows.aggregate(count=Count("*"), **({"oldest": Min(since)} if since else {}))
    if not totals["count"]:
        return None
    whom = _CUSTOMER if naming != "number" and hasattr(rows.model, "customer") else naming
    first = list(rows.order_by(F(since or "pk")).values_list(naming, F(whom))[:MOST_LINKS])
    names, concerned = [name for name, _whom in first], [one for _name, one in first if one]
    detail = listing(names, totals["count"])
    remark = "" if whom == naming else listing(names, 0)
    return Trouble(totals["count"], totals.get("oldest"), detail, names=_each_once(concerned), remark=remark)


def select(query: str, moment: Moment, **parameters: Any) -> Trouble | None:
    """Each row of this SQL is trouble. It gives a `name`, and the day `due_on` when something was to be done.

    It may use %(now)s, %(cutoff)s and %(day)s.
    """
    return select_each("", {"only": query}, moment, **parameters).get("only")


def select_each(
    shared: str, queries: Mapping[str, str], moment: Moment, **parameters: Any
) -> dict[str, Trouble]:
    """Like `select`, for queries that read the same costly WITH clause. It is evaluated once."""
    parts = (
        f"(SELECT '{key}', name, due_on, count(*) OVER () FROM ({query}) AS late ORDER BY 3, 2 LIMIT {MOST_LINKS})"
        for key, query in queries.items()
    )
    with connection.cursor() as cursor:
        cursor.execute(
            f"{shared} SELECT * FROM ({' UNION ALL '.join(parts)}) AS found ORDER BY 1, 3, 2",
            {"now": moment.now, "cutoff": moment.cutoff, "day": moment.day, **parameters},
        )
        rows = cursor.fetchall()
    found = {}
    for key, group in groupby(rows, key=itemgetter(0)):
        _keys, names, days, counts = zip(*group, strict=True)
        oldest = days[0] and workdays.morning_of(days[0], moment.now)
        found[key] = Trouble(counts[0], oldest, listing(names, counts[0]), names=_each_once(names))
    return found


def listing(names: Sequence[object], count: int) -> str:
    shown = names[:EXAMPLES]
    return ", ".join([*_each_once(shown), *(["…"] if count > len(shown) else [])])


def _each_once(names: Sequence[object]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(str, names)))


def looked_up(table: str, condition: str) -> str:
    """SQL to join by: the rows of a table that holds all history, found by index for each row before it.

    OFFSET keeps PostgreSQL from making this a plain join, for which it would read the whole table.
    """
    return f"LATERAL (SELECT * FROM {table} WHERE {condition} OFFSET 0)"


def left_alone(customer_id: str) -> str:
    """SQL: no person has just changed this customer in some way that the step has had no time to answer."""
    return f"""NOT EXISTS (
        SELECT FROM customers_timelineentry entry
        WHERE entry.customer_id = {customer_id} AND entry.actor <> 'system'
            AND entry.at > %(cutoff)s AND entry.at <= %(now)s
    )"""
