"""Subscribing again, for a customer who has no subscription left. Checkout does the rest."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from customers.batch import Account
from portal import links, pricing
from portal.rendering import Link, back_home, notice, product_link
from portal.views.entrance import full_visit
from subscriptions import agreements, catalogue, states
from subscriptions.models import Subscription
from subscriptions.rating import Rate


@full_visit
def choose(request: HttpRequest, account: Account) -> HttpResponse:
    if states.live_subscriptions(account):
        return redirect(back_home(account)[1])
    if not (offers := [_offer(account, one) for one in _on_offer(account)]):
        advice = _("No plan can be chosen here. Please choose one in the service, or write to us.")
        return notice(
            request, _("Choose a plan"), [advice], links=[*product_link(request), back_home(account)]
        )
    advice = _("You will see what it costs before anything is charged.")
    return notice(request, _("Choose a plan"), [advice], links=offers, leave=back_home(account))


def _on_offer(account: Account) -> list[Rate]:
    """At today's prices. The plan that they last had comes first, with its seats and add-ons."""
    plans = account.batch.shared(catalogue.load_plans).values()
    public = [one for one in plans if one.is_public and one.currency == account.customer.currency]
    rates = {
        plan: Rate(plan, 1, plan.price)
        for plan in sorted(public, key=lambda one: (one.nominal_days, one.price))
        if not plan.is_add_on
    }
    for last in account.rows(Subscription)[-1:]:
        had = agreements.held(account, last)
        if rates.pop(had.plan, None):
            again = Rate(had.plan, had.quantity, had.plan.price)
            for add_on in had.add_ons:
                if add_on.plan in public:
                    again = again.with_add_on(add_on.plan, add_on.quantity)
            return [again, *rates.values()]
    return list(rates.values())


def _offer(account: Account, rate: Rate) -> Link:
    add_ons = {one.plan: one.quantity for one in rate.add_ons}
    url = links.checkout_url(account.customer.id, rate.plan, rate.quantity, account.now, add_ons=add_ons)
    name = rate.name
    if rate.quantity > 1:
        name = _("“%(plan)s”, seats: %(seats)s") % {"plan": name, "seats": rate.quantity}
    return f"{name} · {pricing.price(rate)}", url
