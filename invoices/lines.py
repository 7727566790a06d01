"""An invoice's lines before they are written, and how days of a subscription are worded on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from uuid import UUID

from django.utils import translation
from django.utils.translation import gettext as _

from core import money
from core.phrases import show_date, show_money
from customers.batch import Account
from invoices.models import Accrual, InvoiceLine
from subscriptions.cycle import Span
from subscriptions.models import Plan
from subscriptions.rating import Rate, Stretch


@dataclass(frozen=True)
class Line:
    kind: str
    description: str
    amount: int
    vat_rate: str
    quantity: int = 1
    days: Span | None = None
    # For its accrual.
    rate: Rate | None = None
    period_id: UUID | None = None
    reverses: Accrual | None = None
    discounted: int = 0
    usage_period_id: UUID | None = None
    # How its amount is shared among parts of its days. With none, it is spread evenly.
    weights: Sequence[tuple[Span, int]] = ()
    # By the system that it was imported from, or by the invoice that it is repeated from.
    stated_vat: int | None = None

    @property
    def vat(self) -> int:
        return money.included_vat(self.amount, self.vat_rate) if self.stated_vat is None else self.stated_vat


def for_days(
    account: Account, stretch: Stretch, period_id: UUID, kind: str = InvoiceLine.Kind.PERIOD
) -> Line:
    rate, days = stretch.rate, stretch.span
    wording, vat_rate = description(account, rate, days), rate.plan.vat_on(days.start)
    quantity = rate.quantity or 1
    return Line(
        kind,
        wording,
        stretch.amount,
        vat_rate,
        quantity,
        days,
        rate,
        period_id,
        discounted=stretch.discounted,
    )


def for_unused_days(account: Account, charge: Accrual, rate: Rate, days: Span, worth: int) -> Line:
    """It mirrors the charge, whatever the plan's VAT rate has become since."""
    with translation.override(account.customer.language):
        wording = _("Unused days: %(line)s") % {"line": description(account, rate, days)}
    kind = InvoiceLine.Kind.UNUSED_DAYS
    discounted = -money.share(charge.discounted, days.days, charge.span.days)
    return Line(
        kind,
        wording,
        -worth,
        charge.vat_rate,
        rate.quantity or 1,
        days,
        rate,
        charge.period_id,
        charge,
        discounted,
    )


def description(account: Account, rate: Rate, days: Span) -> str:
    if not (rate.discount_percent or rate.discount_amount):
        return title(account, rate.plan, days)
    with translation.override(account.customer.language):
        return f"{title(account, rate.plan, days)}, {discount(rate)}"


def discount(rate: Rate) -> str:
    if rate.discount_percent:
        off = _("%(percent)s%% off") % {"percent": rate.discount_percent}
    else:
        off = _("%(amount)s off") % {"amount": show_money(rate.discount_amount, rate.plan.currency)}
    return (
        _("%(off)s by promo code %(code)s") % {"off": off, "code": rate.promo_code}
        if rate.promo_code
        else off
    )


def title(account: Account, plan: Plan, days: Span) -> str:
    return _title(account.customer.language, plan.name, plan.is_add_on, days)


def with_other_days(text: str, language: str, printed: Span, days: Span) -> str:
    """A title or description that names `days` in place of the printed ones."""
    with translation.override(language):
        old, new = (f"{show_date(span.start)} – {show_date(span.last_day)}" for span in (printed, days))
    return text.replace(old, new) if old in text else f"{text}, {new}"


# A day's renewals share a few titles, and switching the language costs more than the rest of a line.
@lru_cache(maxsize=1024)
def _title(language: str, plan_name: str, is_add_on: bool, days: Span) -> str:
    with translation.override(language):
        wording = (
            _("Add-on “%(plan)s”, %(start)s – %(end)s")
            if is_add_on
            else _("Subscription “%(plan)s”, %(start)s – %(end)s")
        )
        return wording % {
            "plan": plan_name,
            "start": show_date(days.start),
            "end": show_date(days.last_day),
        }
