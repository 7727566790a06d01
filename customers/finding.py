"""Finding customers by parts of words, in about the same time however many there are.

The index lists the customers under each three letters of their text. Reading a list costs as much as it is long, and
"ООО" or ".ru" is in nearly everyone's. So a few pages of the table are read first. If much of that sample matches, it
is the answer. Otherwise it shows which lists are short, and only those are read.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import Q

from customers import search_words
from customers.models import Customer, SearchText

SAMPLE_PAGES = 24
# Of the sample. Customers who were added together are alike and share a page, so it takes several pages' worth.
COMMON_SHARE = 0.1
RARE_SHARE = 0.002
MOST_PARTS = 12
MORE_LISTS = 3
# The text has no signs, so a.buh@ural.ru is found together with buh@ural.ru.
MOST_ALIKE = 1000

_SAMPLE = """
WITH size AS (
    SELECT least(100, 100.0 * %(pages)s * current_setting('block_size')::int
        / greatest(pg_relation_size('customers_searchtext'), 1)) AS percent
)
SELECT (SELECT percent = 100 FROM size), count(*), coalesce(string_agg(text, ''), ''),
    (array_agg(customer_id) FILTER (WHERE text LIKE ALL (%(patterns)s)))[:%(most)s]
FROM customers_searchtext TABLESAMPLE SYSTEM ((SELECT percent FROM size)) REPEATABLE (0)
"""
_BY_INDEX = """
SELECT customer_id FROM customers_searchtext
WHERE search_grams(text) @> %(grams)s::text[] AND text LIKE ALL (%(patterns)s) LIMIT %(most)s
"""


@dataclass(frozen=True)
class Found:
    ids: Sequence[UUID]
    is_complete: bool


def exactly(typed: str, most: int) -> list[UUID]:
    """Those whose whole name, id, INN or main address this is. No number of partial matches may hide them."""
    whole = (
        Q(external_id=typed) | Q(email__iexact=typed) | (Q(inn__in=search_words.parts(typed)) & ~Q(inn=""))
    )
    named = SearchText.objects.filter(bare_name=search_words.bare_name(typed)).exclude(bare_name="")
    either = (
        Customer.objects.filter(whole)
        .values_list("pk")[:most]
        .union(named.values_list("pk")[:most], all=True)
    )
    return list(dict.fromkeys(pk for (pk,) in either))[:most]


def with_contact(email: str, most: int) -> list[Customer]:
    """Those who have this address among their billing contacts, oldest first."""
    likely = _containing([f" {search_words.fold(email)} "], MOST_ALIKE, may_sample=False).ids
    customers = Customer.objects.filter(Q(pk__in=likely) | Q(email__iexact=email)).order_by("pk")
    return [one for one in customers if email.lower() in map(str.lower, one.contacts)][:most]


def partly(typed: str, most: int) -> Found:
    return _containing(search_words.parts(typed)[:MOST_PARTS], most, may_sample=True)


def _containing(parts: Sequence[str], most: int, *, may_sample: bool) -> Found:
    if not parts:
        return Found([], is_complete=True)
    # Folding has left no sign that LIKE would read as more than text.
    asked: dict[str, Any] = {"patterns": [f"%{part}%" for part in parts], "most": most + 1}
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(_SAMPLE, {**asked, "pages": SAMPLE_PAGES})
        is_everyone, size, sample, ids = cursor.fetchone()
        ids = ids or []
        if not is_everyone:
            if may_sample and ids and len(ids) >= min(size * COMMON_SHARE, most + 1):
                return Found(ids[:most], is_complete=False)
            # With a limit, PostgreSQL hopes to meet enough matches early in the table, and reads it all if not.
            # Starting a second process would take longer than the search.
            cursor.execute("SET LOCAL enable_seqscan = off; SET LOCAL max_parallel_workers_per_gather = 0")
            cursor.execute(_BY_INDEX, {**asked, "grams": _rarest(parts, sample, size)})
            ids = [pk for (pk,) in cursor.fetchall()]
            cursor.execute("RESET enable_seqscan; RESET max_parallel_workers_per_gather")
    return Found(ids[:most], is_complete=len(ids) <= most)


def _rarest(parts: Sequence[str], sample: str, size: int) -> list[str]:
    """The lists to read: the shortest of each part, and a few more. A long one is worth reading only if none is so
    short that all its customers can simply be checked."""
    counts = {gram: sample.count(gram) for part in parts for gram in search_words.grams(part)}
    ranked = sorted(counts, key=counts.__getitem__)
    of_each = [min(search_words.grams(part), key=counts.__getitem__) for part in parts]
    short = [gram for gram in (*of_each, *ranked[:MORE_LISTS]) if counts[gram] < size * COMMON_SHARE]
    is_enough = short and counts[ranked[0]] <= size * RARE_SHARE
    return list(dict.fromkeys(short if is_enough else [*short, *of_each]))
