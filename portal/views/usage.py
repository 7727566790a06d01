"""A subscription's usage so far, and its spending cap."""

from itertools import groupby

from django.http import HttpRequest, HttpResponse
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from billing import usage
from core.phrases import show_date, show_money
from customers.batch import Account
from invoices import usage_lines
from portal import pricing, wording
from portal.forms import CapForm
from portal.rendering import acting, address, ask, back_home, done, posted, show
from portal.views.entrance import any_visit, full_visit
from portal.views.subscriptions import of_subscription
from subscriptions import agreements, metering, opening
from subscriptions.models import Status, Subscription


@any_visit
@of_subscription
def so_far(request: HttpRequest, account: Account, subscription: Subscription) -> HttpResponse:
    held, currency = agreements.held(account, subscription), account.customer.currency
    readings, cap = wording.unbilled_usage(account, subscription), subscription.usage_cap
    run_up = metering.run_up([one for one in readings if one.is_running])
    periods = [
        {
            "days": f"{show_date(days.start)} – {show_date(days.last_day)}",
            "meters": [
                (
                    one.meter.name,
                    show_money(one.unbilled, currency),
                    capfirst(usage_lines.workings(one, currency)),
                )
                for one in own
            ],
        }
        for days, own in groupby(readings, key=lambda one: one.period.span)
    ]
    rates = pricing.usage_terms(account, held)
    if rates and subscription.status == Status.TRIALING and account.today >= subscription.paid_until:
        rates.append(_("Usage is billed from the start of the day on which the first period is paid for."))
    context = {
        "title": _("Usage of “%(plan)s”") % {"plan": held.plan.name},
        "subscription": subscription,
        "amount": show_money(sum(one.unbilled for one in readings), currency),
        "periods": periods,
        "rates": rates,
        "cap": "" if cap is None else show_money(cap, currency),
        "above_cap": _stays_owed(run_up, currency) if cap is not None and run_up > cap else "",
        "leave": back_home(account),
    }
    return show(request, "usage", context)


@full_visit
@of_subscription
def cap(request: HttpRequest, account: Account, subscription: Subscription) -> HttpResponse:
    opening.require_live(subscription)
    currency, back = account.customer.currency, address(account.customer.id, "usage", subscription.id)
    form = CapForm(posted(request), subscription.usage_cap, currency)
    if form.is_valid():
        with acting(account) as account:
            usage.set_cap(account, account.get(Subscription, subscription.id), form.cleaned_data["cap"])
        return done(
            back, _("The cap is removed.") if form.cleaned_data["cap"] is None else _("The cap is set.")
        )
    paragraphs = [
        _("In each period, usage above the cap is not billed, and the service may limit further use."),
    ]
    if billable := metering.run_up_so_far(account, subscription):
        paragraphs.append(_stays_owed(billable, currency))
    if above := metering.above_cap(account, subscription):
        sentence = _(
            "Another %(amount)s was used above the cap. If you raise it, that is billed too, up to the new cap."
        )
        paragraphs.append(sentence % {"amount": show_money(above, currency)})
    return ask(
        request,
        _("Spending cap"),
        _("Save"),
        form=form,
        paragraphs=paragraphs,
        hint=_("Leave it empty for no cap."),
        leave=(_("Back"), back),
    )


def _stays_owed(amount: int, currency: str) -> str:
    sentence = _("The %(amount)s run up in this period stays owed, even if the cap is lower.")
    return sentence % {"amount": show_money(amount, currency)}
