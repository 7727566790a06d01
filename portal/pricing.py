"""What a subscription costs from now on, and the words for it: add-ons, discounts and the rates of usage."""

from datetime import date

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from billing import rebill
from core.phrases import show_date, show_money
from customers.batch import Account
from invoices import lines, usage_lines
from subscriptions import agreements, catalogue
from subscriptions.models import Plan, Subscription
from subscriptions.rating import Rate


def every(plan: Plan) -> str:
    count = plan.interval_count
    if count == 1:
        return {"day": _("a day"), "week": _("a week"), "month": _("a month"), "year": _("a year")}[
            plan.interval
        ]
    return {
        "day": ngettext("every %(count)s day", "every %(count)s days", count),
        "week": ngettext("every %(count)s week", "every %(count)s weeks", count),
        "month": ngettext("every %(count)s month", "every %(count)s months", count),
        "year": ngettext("every %(count)s year", "every %(count)s years", count),
    }[plan.interval] % {"count": count}


def price(held: Rate) -> str:
    if not held.amount:
        return _("no fee") if held.tariffs else _("free")
    return f"{show_money(held.amount, held.plan.currency)} {every(held.plan)}"


def add_on_price(held: Rate, add_on: Plan) -> str:
    """Of one unit, for the base plan's interval. One that is held keeps the price at which it was taken."""
    unit = held.with_add_on(add_on, 1).item(add_on)
    return _("%(price)s each") % {"price": f"{show_money(unit.price, add_on.currency)} {every(held.plan)}"}


def public_add_ons(account: Account, base: Plan) -> list[Plan]:
    plans = account.batch.shared(catalogue.load_plans).values()
    offered = (one for one in plans if one.is_add_on and one.is_public and one.currency == base.currency)
    return sorted(offered, key=lambda one: one.name)


def itemised(held: Rate) -> list[tuple[str, str]]:
    """The plan and each add-on, before any discount."""
    return [
        (
            f"{item.plan.name} × {item.quantity}".removesuffix(" × 1"),
            show_money(item.amount, held.plan.currency),
        )
        for item in held.undiscounted.items
    ]


def is_discounted(held: Rate) -> bool:
    return bool(held.discount_percent or held.discount_amount)


def steps(account: Account, subscription: Subscription) -> list[tuple[date, Rate]]:
    """The first period that is neither paid for nor owed, and each different rate that is known to follow it."""
    agreed = agreements.expected(account, subscription)
    first = agreed.first_billable(rebill.next_open_day(account, subscription))
    turns = {day for phase in agreed.phases for day in (phase.start, phase.discount_until)}
    found: list[tuple[date, Rate]] = []
    for day in [first, *sorted(day for day in turns if first < day < date.max)]:
        held = agreed.on(day).rate_on(day)
        if not found or held != found[-1][1]:
            found.append((agreed.first_billable(day), held))
    return found


def step_facts(coming: list[tuple[date, Rate]]) -> list[tuple[str, str]]:
    return [(_("Price from %(date)s") % {"date": show_date(day)}, price(held)) for day, held in coming]


def discount(account: Account, subscription: Subscription) -> list[str]:
    """A sentence about the discount on its next period, if there is one."""
    known, today = steps(account, subscription), agreements.day_in_force(account, subscription)
    # In arrears that period is running, and its terms may have changed since it began.
    (since, coming), *later = known[sum(day <= today for day, _held in known[1:]) :]
    if not is_discounted(coming):
        return []
    facts = {"price": price(coming), "discount": lines.discount(coming)}
    if subscription.is_postpaid and since <= today and subscription.is_running:
        sentence = _("With %(discount)s, the price is now: %(price)s.")
    elif coming.amount:
        sentence = _("With %(discount)s, it renews at %(price)s.")
    else:
        sentence = _("With %(discount)s, it renews for free.")
    ends = [show_date(day) for day, held in later if not is_discounted(held)][:1]
    return [sentence % facts, *(_("The discount ends on %(date)s.") % {"date": day} for day in ends)]


def usage_rates(account: Account, held: Rate) -> list[str]:
    """A sentence for each meter."""
    return [
        usage_lines.rates(catalogue.meter_with_code(account, code), tariff, held.plan.currency)
        for code, tariff in held.tariffs.items()
    ]


def usage_terms(account: Account, held: Rate) -> list[str]:
    """When usage is billed, and at which rates. Nothing for a plan with no meters."""
    if not held.tariffs:
        return []
    if held.plan.nominal_days > 31:
        when = _("Usage is billed on top of the price, after each month, at these rates.")
    else:
        when = _("Usage is billed on top of the price, after each period, at these rates.")
    return [when, *usage_rates(account, held)]


def payment_facts(total: int, from_balance: int, currency: str) -> list[tuple[str, str]]:
    today = (_("To pay today"), show_money(total - from_balance, currency))
    return [(_("From your balance"), show_money(-from_balance, currency)), today] if from_balance else [today]


def next_payment(amount: int, balance: int, day: date, currency: str) -> tuple[str, str]:
    """`balance` is what will be left of it by then."""
    facts = {"amount": show_money(max(amount - balance, 0), currency), "date": show_date(day)}
    if amount <= 0:
        return _("Renews"), _("%(date)s, with nothing to pay") % facts
    if balance > 0:
        facts["balance"] = show_money(min(amount, balance), currency)
        if balance >= amount:
            return _("Next payment"), _("%(balance)s from your balance, %(date)s") % facts
        return _("Next payment"), _("%(amount)s, %(date)s, after %(balance)s from your balance") % facts
    return _("Next payment"), f"{facts['amount']}, {facts['date']}"
