"""Searching a list by its customers. It reads indexes only, so it costs the same however many there are."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from customers import search_words
from customers.models import Customer

MOST_CUSTOMERS = 500
LONGEST_TEXT = 300


def leads_to_customer(field: str) -> bool:
    return field == "pk" or field.rpartition("__")[2] == "customer"


def narrow(request: HttpRequest, rows: QuerySet[Any], fields: Sequence[str], typed: str) -> QuerySet[Any]:
    """A field leads to a customer, or starts with "=" to match exactly, or is searched for a part."""
    typed, found = typed.strip()[:LONGEST_TEXT], Q()
    for field in fields:
        if leads_to_customer(field):
            found |= Q((f"{field}__in", _customers(request, typed)))
        elif field.startswith("="):
            exact = Q((f"{field[1:]}__in", {typed, typed.lstrip("№# ")}))
            # Across a join, an OR would keep PostgreSQL from using either index.
            found |= Q(pk__in=_keys(rows.model.objects.filter(exact))) if "__" in field else exact
        else:
            found |= Q((f"{field}__icontains", typed))
    return rows.filter(found)


def _customers(request: HttpRequest, typed: str) -> list[UUID]:
    matching = Customer.objects.alias(words=search_words.INDEXED).filter(words=search_words.query(typed))
    with transaction.atomic(), connection.cursor() as cursor:
        # PostgreSQL takes any beginning of a word for a common one, and would read the table to find it.
        cursor.execute("SET LOCAL enable_seqscan = off")
        ids = _keys(matching[: MOST_CUSTOMERS + 1])
        cursor.execute("RESET enable_seqscan")
    if not ids[MOST_CUSTOMERS:]:
        return ids
    too_many = _("More than %(most)s customers match, and only some are shown. Type more of the name.")
    messages.warning(request, too_many % {"most": MOST_CUSTOMERS})
    return ids[:MOST_CUSTOMERS] + _keys(Customer.objects.filter(external_id=typed))


def _keys(rows: QuerySet[Any]) -> list[Any]:
    return list(rows.values_list("pk", flat=True))
