"""Searching a list by its customers and by numbers of documents, as people give them on the phone."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from django.contrib.admin.views.main import ORDER_VAR
from django.db.models import Case, Q, QuerySet, When
from django.http import HttpRequest

from customers import finding

MOST_CUSTOMERS = 500
LONGEST_TEXT = 300

# "счёт № 10039 от 1 марта", "по сч. 10 039", "#10039"
_DOCUMENT = re.compile(
    r"(?:(?:по\s+)?(?:сч[её]т[ау]?(?:\s+на\s+оплату)?|сч|акт[ау]?|invoice|act)(?![^\W\d])\.?\s*)?"
    r"(?:(?:№|#|номер|no?(?![^\W\d])\.?)\s*)?(?P<number>.+?)(?:\s+(?:от|of|dated)\s.*)?",
    re.IGNORECASE,
)


def leads_to_customer(field: str) -> bool:
    return field == "pk" or field.rpartition("__")[2] == "customer"


def document_number(typed: str) -> str:
    """Without the words and signs that introduce it."""
    found = _DOCUMENT.fullmatch(" ".join(typed.split()))
    number = found["number"] if found else ""
    return number.replace(" ", "") if re.fullmatch(r"[0-9 ]+", number) else number


def narrow(request: HttpRequest, rows: QuerySet[Any], fields: Sequence[str], typed: str) -> QuerySet[Any]:
    found, is_complete = matches(rows, fields, typed)
    vars(request)["search_was_cut_short"] = not is_complete
    return found.order_by(*rows.query.order_by) if ORDER_VAR in request.GET else found


def was_cut_short(request: HttpRequest) -> bool:
    """Whether `narrow` left some matches out."""
    return bool(vars(request).get("search_was_cut_short"))


def matches(rows: QuerySet[Any], fields: Sequence[str], typed: str) -> tuple[QuerySet[Any], bool]:
    """The rows that match, exact ones first, and whether that is all of them.

    A field leads to a customer, or starts with "=" to match exactly, or is searched for a part. "Счёт 10039" means
    that invoice if there is one, while "10039" may be the end of an INN too.
    """
    typed, exact, loose = typed.replace("\0", "").strip()[:LONGEST_TEXT], Q(pk__in=[]), Q()
    number = document_number(typed)
    for field in fields:
        if field.startswith("="):
            exact |= _equal(rows, field[1:], {typed, number})
    if number.replace(" ", "") != typed.replace(" ", "") and rows.filter(exact).exists():
        return rows.filter(exact), True
    same, alike = finding.exactly(typed, MOST_CUSTOMERS), finding.partly(typed, MOST_CUSTOMERS)
    for field in fields:
        if leads_to_customer(field):
            exact |= Q((f"{field}__in", same))
            loose |= Q((f"{field}__in", alike.ids))
        elif not field.startswith("="):
            loose |= Q((f"{field}__icontains", typed))
    exact_first = Case(When(exact, then=0), default=1)
    return rows.filter(exact | loose).order_by(exact_first, *rows.query.order_by), alike.is_complete


def _equal(rows: QuerySet[Any], field: str, values: Collection[str]) -> Q:
    equal = Q((f"{field}__in", values))
    # Across a join, an OR would keep PostgreSQL from using either index.
    return (
        Q(pk__in=list(rows.model.objects.filter(equal).values_list("pk", flat=True)))
        if "__" in field
        else equal
    )
