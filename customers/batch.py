"""The snapshot that decisions read: some customers and their rows, loaded in a fixed number of queries."""

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from datetime import date, datetime
from operator import attrgetter
from typing import Any, TypeVar, cast
from uuid import UUID

from django.db.models import Q

from core import compiled, phrases
from core.collector import Collector
from core.models import Row
from core.rows import one_of
from customers.models import Customer, TimelineEntry

R = TypeVar("R", bound=Row)
T = TypeVar("T")

SYSTEM = "system"
CUSTOMER = "customer"

_AGE = attrgetter("id.int")
# So few rows are quicker searched than indexed.
_FEW = 4


class Batch:
    """The first time any account asks for a kind of row, that kind is loaded for the whole batch.

    A row is one object however often it is loaded, and it stays in the snapshot after it changes.
    """

    def __init__(self, customers: Iterable[Customer], *, now: datetime, actor: str) -> None:
        self.now = now
        self.actor = actor
        self.collector = Collector()
        self.accounts = {customer.id: Account(self, self.collector.track(customer)) for customer in customers}
        # A customer who is added later has nothing stored.
        self._stored_ids = list(self.accounts)
        # By the id's number: a UUID is hashed and compared in Python, which is many times slower.
        self._known: dict[int, Row] = {}
        self._working_sets: set[type[Row]] = set()
        self._found: set[tuple[type[Row], str, int]] = set()
        self._shared: dict[Callable[..., Any], Any] = {}

    def add_customer(self, customer: Customer) -> "Account":
        account = self.accounts[customer.id] = Account(self, self.collector.add(customer))
        return account

    def load(self, model: type[R], condition: Q) -> list[R]:
        """Bring stored rows of these customers into the snapshot, in one query."""
        if not self._stored_ids:
            return []
        stored = model._default_manager.filter(condition, one_of("customer_id", self._stored_ids))
        return self._file_all(model, stored.order_by("pk"))

    def load_ids(self, model: type[R], ids: Iterable[UUID | None]) -> None:
        if missing := {pk for pk in ids if pk and pk.int not in self._known}:
            self.load_usual(model, Q(), ("id", missing))

    def load_by(self, model: type[R], column: str, ids: Collection[UUID]) -> None:
        """Load ahead what `Account.find` will be asked for, so that it costs no query."""
        self.load_usual(model, Q(), (column, ids))
        self._found.update((model, column, pk.int) for pk in ids)

    def load_usual(
        self, model: type[R], condition: Q, among: tuple[str, Collection[UUID | str]] | None = None
    ) -> None:
        """Like `load`, for a query that is asked over and over. See `compiled.select`."""
        self._file_all(model, compiled.select(model, condition, self._stored_ids, among))

    def loaded(self, model: type[R]) -> list[R]:
        """What is in the snapshot already, of all its customers."""
        return [row for account in self.accounts.values() for row in account.loaded(model)]

    def shared(self, load: Callable[[], T]) -> T:
        """Facts that belong to no customer, such as plans or the seller: loaded once per batch."""
        if load not in self._shared:
            self._shared[load] = load()
        return cast(T, self._shared[load])

    def once(self, compute: Callable[["Batch"], T]) -> T:
        """Like `shared`, for facts that depend on the batch."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return cast(T, self._shared[compute])

    def assume(self, compute: Callable[..., T], answer: T) -> None:
        """Answer for a `shared` or `once` fact instead of loading it."""
        self._shared[compute] = answer

    def discard(self) -> None:
        """Free a finished batch now. Its accounts point back to it, so it would wait for a costly garbage search."""
        del self.accounts

    def _load_working_set(self, model: type[Row]) -> None:
        if model not in self._working_sets:
            self._working_sets.add(model)
            self.load_usual(model, model.working_set(self.now.date()))

    def _file_all(self, model: type[R], stored: Iterable[R]) -> list[R]:
        rows = [self._file(row) for row in stored]
        if rows and model.comes_with:
            parent = cast(type[Row], model._meta.get_field(model.comes_with).related_model)
            ids = [vars(row)[f"{model.comes_with}_id"] for row in rows]
            if any(pk.int not in self._known for pk in ids):
                self._load_working_set(parent)
                self.load_ids(parent, ids)
            for row in rows:
                self._bind(row)
        return rows

    def _bind(self, row: Row) -> None:
        row._state.fields_cache[row.comes_with] = self._known[vars(row)[f"{row.comes_with}_id"].int]

    def _file(self, row: R) -> R:
        known = self._known.setdefault(row.id.int, row)
        if known is row:
            self.accounts[vars(row)["customer_id"]]._keep(self.collector.track(row))
        return cast(R, known)


class Account:
    """One customer's part of a batch. Read through it, never through related managers: those miss new rows."""

    def __init__(self, batch: Batch, customer: Customer) -> None:
        self.batch = batch
        self.customer = customer
        # Set by whatever changes money, invoices or agreements, so that the transaction ends by settling.
        self.unsettled = False
        self._rows: dict[type[Row], list[Any]] = defaultdict(list)
        self._indexes: dict[type[Row], dict[str, dict[object, list[Any]]]] = {}

    @property
    def now(self) -> datetime:
        return self.batch.now

    @property
    def today(self) -> date:
        return self.batch.now.date()

    def rows(self, model: type[R]) -> list[R]:
        """The model's working set, with whatever else was loaded or added, oldest first."""
        if model not in self.batch._working_sets:
            self.batch._load_working_set(model)
        return list(self._rows.get(model, ()))

    def having(self, model: type[R], column: str, value: object) -> list[R]:
        """Those of `rows` that have this value, found without a search. The column must never change."""
        if model not in self.batch._working_sets:
            self.batch._load_working_set(model)
        rows = self._rows.get(model, ())
        if len(rows) <= _FEW:
            return [row for row in rows if (own := vars(row)[column]) is value or own == value]
        indexes = self._indexes.setdefault(model, {})
        if column not in indexes:
            indexes[column] = defaultdict(list)
            for row in rows:
                indexes[column][vars(row)[column]].append(row)
        return list(indexes[column].get(value, ()))

    def get(self, model: type[R], pk: UUID) -> R:
        """One of this customer's rows, working set or not."""
        if model not in self.batch._working_sets:
            self.batch._load_working_set(model)
        if pk.int not in self.batch._known:
            self.batch.load_ids(model, [pk])
        row = self.batch._known.get(pk.int)
        if not isinstance(row, model) or vars(row)["customer_id"].int != self.customer.id.int:
            raise model.DoesNotExist(f"{model.__name__} {pk}")
        return row

    def loaded(self, model: type[R]) -> list[R]:
        """Only what is in the snapshot already. It never costs a query."""
        return list(self._rows.get(model, ()))

    def find(self, model: type[R], **columns: Any) -> list[R]:
        """Stored and new rows whose columns have these values. It costs a query, so keep it off hot paths."""
        if ids := [(name, value) for name, value in columns.items() if isinstance(value, UUID)]:
            name, pk = ids[0]
            if (model, name, pk.int) not in self.batch._found:
                self.batch.load_usual(model, Q(), (name, [pk]))
        else:
            self.batch.load(model, Q(**columns))
        return [row for row in self.rows(model) if columns.items() <= vars(row).items()]

    def add(self, row: R) -> R:
        vars(row)["customer_id"] = self.customer.id
        self.batch._known[row.id.int] = self.batch.collector.add(row)
        self._keep(row)
        if row.comes_with:
            self.batch._bind(row)
        return row

    def record(self, kind: str, /, **data: Any) -> None:
        """Write a line on the customer's timeline. `kind` is a phrase."""
        self.add(TimelineEntry(at=self.now, kind=phrases.known(kind), data=data, actor=self.batch.actor))

    def _keep(self, row: Row) -> None:
        insort(self._rows[type(row)], row, key=_AGE)
        for column, index in self._indexes.get(type(row), {}).items():
            insort(index[vars(row)[column]], row, key=_AGE)
