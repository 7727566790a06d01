"""Cancelling takes one confirmation. The question why comes afterwards, and can be ignored."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from billing import cancellation
from core.phrases import show_date
from customers.batch import Account
from portal import wording
from portal.forms import LeavingForm
from portal.rendering import acting, address, ask, notice, posted
from subscriptions import catalogue
from subscriptions.models import Subscription


def cancel(request: HttpRequest, account: Account, subscription: Subscription, *, home: str) -> HttpResponse:
    if request.method == "POST":
        with acting(account) as account:
            cancellation.cancel(account, account.get(Subscription, subscription.id))
    if request.method == "POST" or subscription.cancel_on or not subscription.is_live:
        return redirect(address(account.customer.id, "leaving", subscription.id))
    ends_on = cancellation.end_date(account, subscription)
    if ends_on > account.today:
        effect = _("You keep access until %(date)s, and can change your mind until then.") % {
            "date": show_date(ends_on)
        }
    else:
        effect = _("It ends at once, and this cannot be undone.")
    if subscription.is_postpaid:
        money = _("The days already used are still invoiced.")
    else:
        money = _("It will not be renewed or charged again.")
    return ask(
        request,
        _("Cancel “%(plan)s”?") % {"plan": catalogue.plan(account, subscription.plan_id).name},
        _("Cancel the subscription"),
        paragraphs=[effect, money],
        leave=(_("Keep the subscription"), home),
        dangerous=True,
    )


def explain(request: HttpRequest, account: Account, subscription: Subscription, *, home: str) -> HttpResponse:
    if not subscription.cancel_on:
        return redirect(home)
    title, standing = _("Your subscription is cancelled"), wording.what_next(account, subscription)[:1]
    form = LeavingForm(posted(request))
    if form.is_valid() and not subscription.leaving_reason:
        with acting(account) as account:
            subscription = account.get(Subscription, subscription.id)
            cancellation.explain(
                account, subscription, form.cleaned_data["reason"], form.cleaned_data["comment"]
            )
    if subscription.leaving_reason:
        return notice(
            request, title, [*standing, _("Thank you for telling us why.")], links=[(_("Back"), home)]
        )
    question = _("Why are you leaving? You do not have to answer.")
    return ask(
        request, title, _("Send"), form=form, paragraphs=[*standing, question], leave=(_("Skip"), home)
    )
