"""Saying in a sentence what a subscription costs and what comes next."""

from datetime import date

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from billing import changes
from core.phrases import show_date, show_money
from customers.batch import Account
from dunning import reminders
from invoices import receivables
from subscriptions import agreements, states
from subscriptions.models import Plan, Status, Subscription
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
    return f"{show_money(held.amount, held.plan.currency)} {every(held.plan)}"


def what_next(account: Account, subscription: Subscription) -> list[str]:
    sentences = [_standing(account, subscription)]
    is_closed = subscription.status == Status.SUSPENDED and not subscription.grace_ends_on
    if is_closed and (fallback := states.effective_plan(account, subscription)):
        sentences.append(_("Until you pay, you are on the “%(plan)s” plan.") % {"plan": fallback.name})
    if change := changes.waiting(account, subscription):
        facts = {
            "plan": change.rate.plan.name,
            "seats": change.rate.quantity,
            "date": show_date(change.effective_date),
        }
        if change.awaits_payment:
            sentences.append(
                _("The change to “%(plan)s” (seats: %(seats)s) takes effect once it is paid.") % facts
            )
        else:
            sentences.append(_("On %(date)s it changes to “%(plan)s” (seats: %(seats)s).") % facts)
    return sentences


def _standing(account: Account, subscription: Subscription) -> str:
    def dated(sentence: str, day: date, amount: int = 0) -> str:
        return sentence % {"date": show_date(day), "amount": show_money(amount, account.customer.currency)}

    if subscription.status == Status.CANCELLED:
        return dated(_("It ended on %(date)s."), subscription.cancel_on or subscription.paid_until)
    if subscription.status == Status.PENDING:
        return _("It starts as soon as its invoice is paid.")
    if subscription.status == Status.SUSPENDED and not subscription.grace_ends_on:
        return _("Access returns as soon as we receive the payment.")
    if subscription.grace_ends_on:
        return dated(_("If it is not paid, access will close on %(date)s."), subscription.grace_ends_on)
    if subscription.cancel_on:
        return dated(_("It is cancelled. You keep access until %(date)s."), subscription.cancel_on)
    unpaid = receivables.open_invoices(account, subscription)
    if unpaid and (unpaid[0].is_debt or subscription.status == Status.TRIALING):
        return dated(_("%(amount)s is due on %(date)s."), unpaid[0].day_zero, unpaid[0].balance)
    coming = agreements.upcoming(account, subscription)
    amount = max(reminders.amount_to_charge(account, subscription), 0)
    if subscription.is_postpaid:
        return dated(_("The next invoice comes on %(date)s, for the days used."), coming.span.end)
    if reminders.pays_by_saved_card(account, subscription):
        return dated(_("On %(date)s we will charge %(amount)s to your card."), coming.span.start, amount)
    return dated(
        _("It renews on %(date)s for %(amount)s. We will send you an invoice."), coming.span.start, amount
    )
