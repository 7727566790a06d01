"""An attempt's id is its order's key at the gateway, and it ends like its customer's id.

So a gateway's record of a payment says whose it is, even after a restored backup has lost the attempt.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from uuid import UUID

from django.db.models import TextField
from django.db.models.functions import Cast, Right

from core.ids import new_id
from customers.models import Customer

PATTERN = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Version 7, like all our ids.
OURS = r"^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}$"
_SHARED_DIGITS = 12


def new_key(customer_id: UUID) -> UUID:
    """Only random digits are replaced, so keys still sort by creation."""
    return UUID(new_id().hex[:-_SHARED_DIGITS] + customer_id.hex[-_SHARED_DIGITS:])


def attempt_ids(keys: Iterable[str]) -> set[str]:
    """Those that can be ours: a gateway also reports orders made elsewhere."""
    return {key for key in keys if PATTERN.fullmatch(key)}


def owners(keys: Iterable[str]) -> dict[str, UUID]:
    """The customer of each key that fits exactly one. It reads the whole table, so ask once for many keys."""
    ends = {key: key[-_SHARED_DIGITS:] for key in attempt_ids(keys)}
    customers = Customer.objects.annotate(end=Right(Cast("pk", TextField()), _SHARED_DIGITS))
    fitting = defaultdict(list)
    for pk, end in customers.filter(end__in=set(ends.values())).values_list("pk", "end"):
        fitting[end].append(pk)
    return {key: fitting[end][0] for key, end in ends.items() if len(fitting[end]) == 1}
