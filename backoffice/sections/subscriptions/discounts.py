"""A subscription's discount, whether staff or a promo code gave it."""

from datetime import date
from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.display import amount
from backoffice.forms import ReasonForm, StaffForm
from backoffice.panels import Panel, panel
from backoffice.roles import Ability
from backoffice.sections.subscriptions.reading import in_snapshot
from backoffice.staff_actions import AccountAction, buttons
from billing import concessions, rebill
from core.phrases import show_date, show_money
from core.workdays import DAY
from customers.batch import Account
from subscriptions import agreements
from subscriptions.cycle import Span
from subscriptions.models import FOR_GOOD, MOST_DISCOUNTED_PERIODS, PromoCode, Subscription
from subscriptions.rating import Phase, rate, rate_all


def _next_period(account: Account, subscription: Subscription) -> tuple[date, Phase]:
    """The first period that is neither paid for nor owed."""
    agreed = agreements.expected(account, subscription)
    day = agreed.period_from(rebill.next_open_day(account, subscription))
    return day, agreed.on(day)


def _has_periods_left(subscription: Subscription) -> bool:
    day, phase = _next_period(*in_snapshot(subscription))
    return subscription.is_live and bool(phase.discounted_periods_from(day))


def _takes_a_code(subscription: Subscription) -> bool:
    if not (subscription.is_live and PromoCode.objects.exists()):
        return False
    day, phase = _next_period(*in_snapshot(subscription))
    return phase.rate_on(day) == phase.rate


def _next_price(account: Account, subscription: Subscription) -> str:
    """In arrears the period is running, and its days may have different rates."""
    day, _phase = _next_period(account, subscription)
    agreed = agreements.expected(account, subscription)
    cost = sum(stretch.amount for stretch in rate_all(agreed, agreed.period_around(day)))
    return gettext("The period from %(day)s costs %(amount)s.") % {
        "day": show_date(day),
        "amount": show_money(cost, account.customer.currency),
    }


@panel(Subscription, 6)
def running(request: HttpRequest, subscription: Subscription) -> Panel | None:
    account, subscription = in_snapshot(subscription)
    day, phase = _next_period(account, subscription)
    left = phase.discounted_periods_from(day)
    if not left:
        # It may still be on the days that are running.
        phase = agreements.schedule(account, subscription).on(account.today)
    if not (subscription.is_live and phase.discount and (left or account.today < phase.discount_until)):
        return None
    discount, currency = phase.discount, account.customer.currency
    promo = PromoCode.objects.filter(code=discount.promo_code).first()
    agreed = agreements.expected(account, subscription)
    # In arrears, a pause or a change of interval may be planned for after this period.
    if left and (ends_on := agreed.discount_ends_on(day)) < date.max:
        left = len({stretch.period for stretch in rate(agreed, Span(day, ends_on))})
    facts: list[tuple[object, object]] = [
        (_("discount"), amount(discount.amount, currency) if discount.amount else f"{discount.percent}%"),
        *([(_("promo code"), display.link(promo) or discount.promo_code)] if discount.promo_code else []),
        (_("lasts"), _("for good")) if left == FOR_GOOD else (_("periods left"), left),
    ]
    if left and left != FOR_GOOD:
        facts.append((_("last day"), ends_on - DAY))
    is_idle = left and phase.rate_on(day) == phase.rate
    idle = gettext("The promo code does not apply to “%(plan)s”.") % {"plan": phase.rate.plan.name}
    return Panel(
        _("discount"),
        note=" ".join([*([idle] if is_idle else []), _next_price(account, subscription)]),
        facts=facts,
        buttons=buttons(request, "end-discount", target=subscription, assume_offered=True) if left else [],
    )


class DiscountForm(ReasonForm):
    percent = forms.IntegerField(label=_("discount in percent"), min_value=1, max_value=100)
    periods = forms.IntegerField(
        label=_("number of periods"),
        min_value=0,
        max_value=MOST_DISCOUNTED_PERIODS,
        help_text=_("It replaces any earlier discount. Zero ends the discount."),
    )
    field_order = ["percent", "periods"]


@AccountAction(
    "give-discount",
    _("Give a discount"),
    Ability.GIVE_CONCESSIONS,
    on=Subscription,
    form=DiscountForm,
    offered=lambda subscription: subscription.is_live,
    order=31,
)
def give(account: Account, subscription: Subscription, data: dict[str, Any]) -> None:
    concessions.give_discount(account, subscription, **data)


class CodeForm(StaffForm):
    code = forms.CharField(label=_("promo code"), max_length=40)


@AccountAction(
    "use-promo-code",
    _("Apply a promo code"),
    Ability.GIVE_CONCESSIONS,
    on=Subscription,
    form=CodeForm,
    offered=_takes_a_code,
    explanation=_("It starts with the next period that is not paid for. A customer can use a code once."),
    order=31,
)
def use_promo_code(account: Account, subscription: Subscription, data: dict[str, Any]) -> str:
    concessions.use_promo_code(account, subscription, data["code"])
    return _next_price(account, subscription)


@AccountAction(
    "end-discount",
    _("End the discount"),
    Ability.GIVE_CONCESSIONS,
    on=Subscription,
    form=ReasonForm,
    offered=_has_periods_left,
    explanation=_("The next period that is not paid for has the full price. A promo code stays used."),
    in_toolbar=False,
    dangerous=True,
)
def end(account: Account, subscription: Subscription, data: dict[str, Any]) -> str:
    concessions.end_discount(account, subscription, **data)
    return _next_price(account, subscription)
