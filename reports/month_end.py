"""What stands in the way of closing a month, and what its sales come to."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from django.db import models
from django.db.models import Count, Sum
from django.utils.translation import gettext_lazy as _

from core.models import load_workdays
from core.phrases import show_date
from customers.models import BankAccount, Customer, Seller
from invoices.acts import parties, upd
from payments import registry
from payments.bank import coverage
from payments.models import Difference, GatewayState
from payments.models.bank import BankTransfer
from payments.models.receipts import Receipt, in_trouble
from reports import months
from reports.journal.postings import ACTED, RETAIL
from reports.models import Total
from reports.one_c.file import acts_of


class Kind(models.TextChoices):
    REVIEW = "transfers_in_review", _("Transfers wait for review")
    STATEMENTS = "statements_missing", _("Working days have no bank statement")
    DIFFERENCES = "gateway_differences", _("Differences with gateways are not settled")
    UNCOMPARED = "gateways_not_compared", _("Gateways have not been reconciled to the month's end")
    RECEIPTS = "receipts_failed", _("Fiscal receipts are not registered")
    SELLER = "seller_details_missing", _("The seller lacks details for UPDs")
    DETAILS = "details_missing", _("Customers lack details for UPDs")


@dataclass(frozen=True)
class Obstacle:
    kind: Kind
    count: int
    detail: str = ""


@dataclass
class Sales:
    """With VAT, in one currency."""

    acts: int = 0
    stated: int = 0
    stated_vat: int = 0
    earned: int = 0  # by days served, from those who have acts
    retail: int = 0


def obstacles(month: date, now: datetime) -> list[Obstacle]:
    """Closing a month closes the earlier ones too, so what still waits from those counts."""
    end = months.shift(month, 1)
    in_review = BankTransfer.objects.filter(outcome=BankTransfer.Outcome.REVIEW, posted_date__lt=end)
    differences = Difference.objects.filter(state=Difference.State.WAITING, paid_on__lt=end)
    behind = GatewayState.objects.filter(name__in=registry.names(), compared_until__lt=end)
    uncompared, uncovered = list(behind.values_list("name", flat=True)), list(_uncovered(month))
    receipts = Receipt.objects.filter(
        in_trouble(now), created_at__lt=datetime.combine(end, time(), now.tzinfo)
    )
    of_seller = seller_lacks(month)
    found = [
        Obstacle(Kind.REVIEW, in_review.count()),
        Obstacle(
            Kind.STATEMENTS,
            sum(len(days) for _account, days in uncovered),
            "; ".join(
                f"{account}: {show_date(days[0])} – {show_date(days[-1])}" for account, days in uncovered
            ),
        ),
        Obstacle(Kind.DIFFERENCES, differences.count()),
        Obstacle(Kind.UNCOMPARED, len(uncompared), ", ".join(uncompared)),
        Obstacle(Kind.RECEIPTS, receipts.count()),
        Obstacle(Kind.SELLER, len(of_seller), ", ".join(str(gap.label) for gap in of_seller)),
        Obstacle(Kind.DETAILS, sum(1 for _lacking in customers_lacking(month))),
    ]
    return [obstacle for obstacle in found if obstacle.count]


def seller_lacks(month: date) -> list[parties.Gap]:
    seller, stated = Seller.load(), upd.possible(acts_of(month)).values_list("seller", flat=True).distinct()
    lacking = (parties.wanted(upd.seller_of(frozen, seller), parties.seller_gaps) for frozen in stated)
    return list(dict.fromkeys(gap for gaps in lacking for gap in gaps))


def customers_lacking(month: date) -> Iterator[tuple[Customer, list[parties.Gap]]]:
    """Each customer once, with what the month's acts and today's details together do not give."""
    acts = upd.possible(acts_of(month)).select_related("customer").defer("seller").order_by("customer_id")
    last = None
    for act in acts.iterator():
        # Nobody can fill in the details of a customer whose data was erased.
        if act.customer_id == last or act.customer.is_erased:
            continue
        if gaps := parties.wanted(upd.buyer_of(act.buyer, act.customer)):
            last = act.customer_id
            yield act.customer, gaps


def sales(month: date) -> dict[str, Sales]:
    """By currency. The journal must be up to date."""
    found: dict[str, Sales] = {}
    for currency, count, total, vat in (
        acts_of(month).values_list("currency").annotate(Count("pk"), Sum("total"), Sum("vat"))
    ):
        found[currency] = Sales(count, total, vat)
    posted = Total.objects.filter(
        kind__in=[ACTED, *RETAIL.values()], day__gte=month, day__lt=months.shift(month, 1)
    )
    for currency, kind, amount in posted.values_list("currency", "kind").annotate(Sum("amount")):
        own = found.setdefault(currency, Sales())
        own.earned += amount if kind == ACTED else 0
        own.retail += 0 if kind == ACTED else amount
    return dict(sorted(found.items()))


def _uncovered(month: date) -> Iterator[tuple[str, list[date]]]:
    """A seller who confirms transfers by hand, and has imported no statement, lacks none."""
    if coverage.complete_through() is None:
        return
    runs, workdays = coverage.load_runs(), load_workdays()
    printed = BankAccount.objects.order_by("pk").values_list("number", flat=True)[:1]
    days = [month + timedelta(days=n) for n in range((months.shift(month, 1) - month).days)]
    working = [day for day in days if workdays.on_or_after(day) == day]
    for account in dict.fromkeys([*printed, *runs]):
        if missing := [
            day for day in working if not any(first <= day <= last for first, last in runs.get(account, ()))
        ]:
            yield account, missing
