"""An order's key at the gateway. It ends like its customer's id, so a gateway's record of a payment says whose it is
even after the database has lost the attempt.

At a gateway that lists its payments, the key is the attempt's id. One that can only be asked about a given order
gets each customer's keys in a series with no gaps, so that the next ones can be worked out and asked about.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import count
from uuid import UUID

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast, Right

from core.ids import new_id
from customers.batch import Account
from customers.models import Customer
from payments import registry
from payments.models import Attempt, OrderKey

PATTERN = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Version 7, like all our ids.
OURS = r"^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}$"
_SHARED_DIGITS = 12
# An id begins with the time, and this one was in 2004.
_IN_A_SERIES = "00"


def new_attempt_id(customer_id: UUID) -> UUID:
    """Only random digits are replaced, so attempts still sort by creation."""
    return UUID(new_id().hex[:-_SHARED_DIGITS] + customer_id.hex[-_SHARED_DIGITS:])


def take(account: Account, attempt: Attempt) -> str:
    if not (attempt.amount and registry.gateway_or_stand_in(attempt.gateway).knows_orders):
        return str(attempt.id)
    row = _row(account, next(free_keys(account, attempt.gateway)), attempt.gateway)
    row.attempt_id = attempt.id
    return str(row.id)


def give_back(account: Account, attempt: Attempt) -> None:
    """For an attempt that has ended unsent. If the gateway never had its order, the next attempt takes its key."""
    if attempt.key.startswith(_IN_A_SERIES) and not attempt.reference:
        row = account.get(OrderKey, UUID(attempt.key))
        if row.attempt_id == attempt.id:
            row.attempt_id = None


def note_lost(account: Account, gateway: str, key: UUID) -> None:
    """The gateway has an order with this key. Unless an attempt has sent it since we asked, we have lost that."""
    if (row := _row(account, key, gateway)).is_free or key in unsent_keys(account, gateway):
        row.lost_at = account.now


def unsent_keys(account: Account, gateway: str) -> list[UUID]:
    """Those that queued charges hold. After a rollback, these charges may have been made already."""
    queued = {attempt.id for attempt in account.rows(Attempt) if attempt.state == Attempt.State.QUEUED}
    held = (row for row in account.rows(OrderKey) if row.gateway == gateway and row.attempt_id in queued)
    return [row.id for row in held if not row.lost_at]


def free_keys(account: Account, gateway: str) -> Iterator[UUID]:
    """In the order in which attempts would take them."""
    used = {row.id for row in account.rows(OrderKey) if not row.is_free}
    series = f"{_IN_A_SERIES}{zlib.crc32(gateway.encode()) & 0xFFFF:04x}"
    keys = (UUID(f"{series}{number:06x}{account.customer.id.hex[12:]}") for number in count(1))
    return (key for key in keys if key not in used)


def has_series(gateway: str) -> bool:
    """Whether any attempt of ours has had a key in a series there."""
    return (
        OrderKey.objects.filter(gateway=gateway, lost_at=None).exists()
        or Attempt.objects.filter(gateway=gateway, request__key__startswith=_IN_A_SERIES).exists()
    )


def well_formed(keys: Iterable[str]) -> set[str]:
    """Those that can be ours: a gateway also reports orders made elsewhere."""
    return {key for key in keys if PATTERN.fullmatch(key)}


def made_before(keys: Iterable[str], row_id: UUID) -> set[str]:
    """Those that are ids older than this one. A key in a series does not tell its age."""
    return {key for key in well_formed(keys) if not key.startswith(_IN_A_SERIES) and UUID(key) < row_id}


def ownerless_in_series(keys: Iterable[str]) -> set[str]:
    """Those of customers whom the database has lost. No search can find them."""
    in_series = {key for key in well_formed(keys) if key.startswith(_IN_A_SERIES)}
    return in_series and in_series - owners(in_series).keys()


def attempt_ids(keys: Iterable[str]) -> dict[str, UUID]:
    """By key, the id that its attempt has, if there is one."""
    ids = {key: UUID(key) for key in well_formed(keys)}
    if in_series := [key for key in ids if key.startswith(_IN_A_SERIES)]:
        held = OrderKey.objects.filter(pk__in=in_series, attempt__isnull=False)
        ids |= {str(key): attempt_id for key, attempt_id in held.values_list("pk", "attempt")}
    return ids


def attempts(keys: Collection[str], among: QuerySet[Attempt]) -> dict[str, Attempt]:
    ids = attempt_ids(keys)
    found = among.in_bulk(ids.values())
    return {key: found[pk] for key, pk in ids.items() if pk in found}


def owners(keys: Iterable[str]) -> dict[str, UUID]:
    """The customer of each key that fits exactly one. It reads the whole table, so ask once for many keys."""
    ends = {key: key[-_SHARED_DIGITS:] for key in well_formed(keys)}
    customers = Customer.objects.annotate(end=Right(Cast("pk", TextField()), _SHARED_DIGITS))
    fitting = defaultdict(list)
    for pk, end in customers.filter(end__in=set(ends.values())).values_list("pk", "end"):
        fitting[end].append(pk)
    return {key: fitting[end][0] for key, end in ends.items() if len(fitting[end]) == 1}


def _row(account: Account, key: UUID, gateway: str) -> OrderKey:
    stored = (row for row in account.rows(OrderKey) if row.id == key)
    return next(stored, None) or account.add(OrderKey(id=key, gateway=gateway))
