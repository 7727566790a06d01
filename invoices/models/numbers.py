from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, ClassVar

from django.db import connection, models
from django.utils import timezone
from django.utils.functional import lazy
from django.utils.translation import gettext_lazy as _

from core import copy_guard
from core.models import Controls, deferred_check
from customers.models import CustomerRow

# Five digits keep a number from being mistaken for a date or a sum in a payment purpose.
FIRST_NUMBER = 10001
# More numbers than an installation can have used: so many, and so many more for each second of its life.
HEAD_START = 100_000
NUMBERS_A_SECOND = 10


class Counter(models.Model):
    """A row, not a sequence: a transaction that rolls back must give its numbers back."""

    series = models.CharField(primary_key=True, max_length=40)
    first = models.BigIntegerField(help_text="Numbers run without a gap from here.")
    last = models.BigIntegerField()
    origin = models.BigIntegerField(
        db_default=FIRST_NUMBER, help_text="The first number, or the one that the operator last chose."
    )
    skipped_in = models.TextField(
        db_default="", help_text="Where it last skipped ahead. See core.copy_guard."
    )

    @staticmethod
    def take(series: str, count: int) -> range:
        # A restored database answers the API and the admin before anyone has claimed it.
        if copy_guard.is_copy():
            Counter.skip_lost(series, once=True)
        return Counter._advance(series, count)

    @staticmethod
    def skip_lost(series: str, *, once: bool = False) -> None:
        """After a restore, go on above any number that was issued since the backup. Needs a transaction.

        The database cannot know how many there were. Real time is not rolled back with it, so the new run
        starts at a number that grows with time, and a second restore of the same backup lands higher again.
        """
        Counter._advance(series, 0)  # creates the row if need be, and locks it
        counter, here = Counter.objects.get(series=series), copy_guard.here()
        if once and counter.skipped_in == here:
            return
        age = max((timezone.now() - Controls.load().installed_at).total_seconds(), 0)
        unused = counter.origin + HEAD_START + int(age * NUMBERS_A_SECOND)
        if unused > counter.last:
            counter.first, counter.last = unused, unused - 1
        counter.skipped_in = here
        counter.save()

    @staticmethod
    def _advance(series: str, count: int) -> range:
        with connection.cursor() as cursor:
            cursor.execute(
                "INSERT INTO invoices_counter AS counter (series, first, last) VALUES (%s, %s, %s) "
                "ON CONFLICT (series) DO UPDATE SET last = counter.last + %s RETURNING last",
                [series, FIRST_NUMBER, FIRST_NUMBER + count - 1, count],
            )
            (last,) = cursor.fetchone()
        return range(last - count + 1, last + 1)


_number_of: Callable[[Any], str] = lazy(attrgetter("number"), str)


class Numbered(CustomerRow):
    """A document that takes the next number of its series when it is written, unless it brings its own."""

    insert_order: ClassVar[int] = 1

    number = models.CharField(_("number"), max_length=50, unique=True)
    serial = models.BigIntegerField(null=True, unique=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.number

    @classmethod
    def before_insert(cls, rows: Sequence[Any]) -> None:
        if waiting := [row for row in rows if not row.number]:
            for row, serial in zip(waiting, Counter.take(cls._meta.db_table, len(waiting)), strict=True):
                row.serial, row.number = serial, str(serial)

    @classmethod
    def skip_lost_numbers(cls) -> None:
        Counter.skip_lost(cls._meta.db_table)

    @property
    def eventual_number(self) -> str:
        """For timeline entries, tasks and events, which are written after the document has its number."""
        return self.number or _number_of(self)


def gap_free(table: str) -> Any:
    return deferred_check(
        "gap_free",
        f"NEW.serial IS NULL OR EXISTS (SELECT FROM {table} WHERE serial = NEW.serial - 1) "
        f"OR EXISTS (SELECT FROM invoices_counter WHERE series = '{table}' AND first = NEW.serial)",
        "The number leaves a gap",
    )
