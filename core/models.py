from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import date
from typing import Any, ClassVar, Self

import pgtrigger
from django.conf import settings
from django.contrib.sessions.base_session import AbstractBaseSession
from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models import Q
from django.db.models.base import ModelState
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from core import compiled, tuning
from core.copy_guard import COPY, is_copy
from core.ids import new_id
from core.nudges import Queue
from core.rows import layout
from core.workdays import Workdays


def append_only() -> pgtrigger.Trigger:
    return pgtrigger.Protect(name="append_only", operation=pgtrigger.Update | pgtrigger.Delete)


def frozen_except(*mutable: str) -> list[pgtrigger.Trigger]:
    return [
        pgtrigger.Protect(name="never_deleted", operation=pgtrigger.Delete),
        pgtrigger.ReadOnly(name="frozen", exclude=list(mutable)),
    ]


@contextmanager
def unfrozen(model: type[models.Model]) -> Iterator[None]:
    """Lift, for this connection, the triggers that refuse updates. Those that check sums or numbers stay."""
    triggers = getattr(model._meta, "triggers", ())
    guards = [f"{model._meta.label}:{t.name}" for t in triggers if t.name in ("append_only", "frozen")]
    # With no names, `ignore` would lift all.
    with pgtrigger.ignore(*guards) if guards else nullcontext():
        yield
    if guards:
        tuning.skip_no_triggers(connections[DEFAULT_DB_ALIAS])


def deferred_check(name: str, holds: str, message: str) -> pgtrigger.Trigger:
    """Refuse, at commit, an inserted row for which the SQL condition `holds` is false."""
    return pgtrigger.Trigger(
        name=name,
        when=pgtrigger.After,
        operation=pgtrigger.Insert,
        timing=pgtrigger.Deferred,
        func=f"IF NOT ({holds}) THEN RAISE check_violation USING MESSAGE = '{message}'; END IF; RETURN NULL;",
    )


class Row(models.Model):
    """A row that the collector can write. It has its key from the start, so unsaved rows can refer to it."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)

    # Invoices go in late, to hold the number counter briefly; rows that quote a number go in after them.
    insert_order: ClassVar[int] = 0
    # Whether inserting a row that a unique key already knows is a harmless repeat.
    skips_repeats: ClassVar[bool] = False
    # The queue that a new row of this kind gives work to.
    feeds_queue: ClassVar[Queue | None] = None
    # A foreign key that can be followed in a snapshot: its row is loaded together with this one.
    comes_with: ClassVar[str] = ""

    class Meta:
        abstract = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """Given only columns by name, it does what Django would, less the init signals, several times faster."""
        shape = layout(type(self))
        if args or not kwargs.keys() <= shape.defaults.keys():
            super().__init__(*args, **kwargs)
            return
        fresh = {name: make() for name, make in shape.fresh_defaults if name not in kwargs}
        self.__dict__ = {**shape.defaults, **fresh, **kwargs, "_state": ModelState()}

    @classmethod
    def from_db(cls, db: str | None, field_names: Collection[str], values: Collection[Any]) -> Self:
        if len(values) != len(layout(cls).columns):
            return super().from_db(db, field_names, values)
        row, state = cls.__new__(cls), ModelState()
        state.adding, state.db = False, db
        row.__dict__ = dict(zip(field_names, values, strict=True), _state=state)
        return row

    @classmethod
    def working_set(cls, today: date) -> Q:
        """Which of a customer's rows decisions need. Others are loaded only when asked for."""
        return Q(pk__in=[])

    @classmethod
    def before_insert(cls, rows: Sequence[Any]) -> None:
        pass


class Singleton(models.Model):
    id = models.SmallIntegerField(primary_key=True, default=1, editable=False)

    class Meta:
        abstract = True

    @classmethod
    def load(cls) -> Self:
        return next(iter(compiled.select(cls, Q(pk=1))), None) or cls()


class Controls(Singleton):
    """What applies to the whole installation."""

    mode = models.CharField(_("mode"), max_length=10, editable=False)
    installed_at = models.DateTimeField(default=timezone.now, editable=False)
    home = models.TextField(blank=True, editable=False, help_text="See core.copy_guard.")
    paused_at = models.DateTimeField(_("paused at"), null=True, blank=True)
    paused_by = models.TextField(_("paused by"), blank=True)
    pause_reason = models.TextField(_("reason"), blank=True)
    mass_suspension_allowed_on = models.DateField(null=True, blank=True)
    # New events get positions above it. See `notifications.feed.skip_lost_positions`.
    feed_floor = models.BigIntegerField(default=0, editable=False)

    class Meta:
        verbose_name = verbose_name_plural = _("controls")

    @property
    def paused(self) -> bool:
        return self.paused_at is not None or is_copy()

    @property
    def why_paused(self) -> str:
        return str(COPY) if is_copy() else self.pause_reason


class Presence(Singleton):
    """When billing last ran, on real time, and in which run of PostgreSQL. See `core.silence`."""

    server_run = models.TextField()
    seen_at = models.DateTimeField()
    is_asking = models.BooleanField(
        default=False, help_text="Some gateway is still to be tried after a silence."
    )


class Heartbeat(models.Model):
    """When a background job last ran, on real time, and how it last failed."""

    name = models.CharField(_("job"), primary_key=True, max_length=100)
    ran_at = models.DateTimeField(_("last ran"), null=True)
    completed_at = models.DateTimeField(_("last completed work"), null=True)
    error = models.TextField(_("error"), blank=True)

    class Meta:
        verbose_name = _("background job")
        verbose_name_plural = _("background jobs")

    @staticmethod
    def record(name: str, **fields: Any) -> None:
        """In plain SQL, since every beat writes a dozen. The fields that are not given stay as they were."""
        changed = ", ".join(f"{column} = excluded.{column}" for column in ("ran_at", *fields))
        with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
            cursor.execute(
                "INSERT INTO core_heartbeat (name, ran_at, completed_at, error) VALUES (%s, %s, %s, %s) "
                f"ON CONFLICT (name) DO UPDATE SET {changed}",
                [name, timezone.now(), fields.get("completed_at"), fields.get("error", "")],
            )


class Session(AbstractBaseSession):
    """See `core.sessions`. A trigger on the users' table deletes those of anyone whose right to log in changes."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")


class DayCorrection(models.Model):
    date = models.DateField(_("date"), unique=True)
    is_working = models.BooleanField(_("working day"))

    class Meta:
        verbose_name = _("calendar correction")
        verbose_name_plural = _("calendar corrections")

    def __str__(self) -> str:
        return str(self.date)


def load_workdays() -> Workdays:
    corrections = compiled.select(DayCorrection, Q())
    return Workdays(settings.BILLING_COUNTRY, {one.date: one.is_working for one in corrections})
