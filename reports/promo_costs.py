"""How often promo codes were used, and what they took off invoices, VAT included."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from django.db.models import Count, Exists, OuterRef, QuerySet, Sum

from invoices.accruals import ALL_DAYS
from invoices.models import Accrual
from subscriptions import promo_codes
from subscriptions.cycle import Span


@dataclass
class Tally:
    """Both are by currency, since a percent can be used in several."""

    uses: Counter[str] = field(default_factory=Counter)
    cost: Counter[str] = field(default_factory=Counter)


def by_code(codes: Collection[str] | None = None, days: Span = ALL_DAYS) -> defaultdict[str, Tally]:
    """In two queries, for these codes or for all. One that nobody has used reads as an empty tally."""
    which = {} if codes is None else {"promo_code__in": codes}
    tallies = defaultdict[str, Tally](Tally)
    used = promo_codes.all_uses().filter(given_on__gte=days.start, given_on__lt=days.end, **which)
    for code, currency, count in used.values_list("promo_code", "customer__currency").annotate(Count("pk")):
        tallies[code].uses[currency] = count
    billed = discounted(days, **which).values_list("promo_code", "plan__currency")
    for code, currency, cost in billed.annotate(Sum("discounted")):
        tallies[code].cost[currency] = cost
    return tallies


def discounted(days: Span, **which: object) -> QuerySet[Accrual]:
    """What was billed with a code on these days, and has not been cancelled since."""
    coded = Accrual.objects.exclude(promo_code="").filter(**which)
    cancelling = [Accrual.Reason.VOID, Accrual.Reason.MOVED]
    mirrors = Accrual.objects.exclude(promo_code="").filter(
        reason__in=cancelling, customer=OuterRef("customer"), reverses=OuterRef("pk")
    )
    return coded.exclude(reason__in=cancelling).filter(
        ~Exists(mirrors), booked_on__gte=days.start, booked_on__lt=days.end
    )
