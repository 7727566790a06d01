"""Cancelling takes one confirmation. The question why comes afterwards, and can be ignored."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from billing import cancellation, pausing
from billing.subscription_letters import charge_has_left, last_days
from core.phrases import show_money
from customers.batch import Account
from dunning import outlook
from dunning.letters import parts
from invoices import receivables
from invoices.models import Invoice, InvoiceLine
from portal import previews, wording
from portal.forms import LeavingForm
from portal.rendering import acting, address, ask, notice, posted
from subscriptions import catalogue
from subscriptions.models import Status, Subscription


def cancel(request: HttpRequest, account: Account, subscription: Subscription, *, home: str) -> HttpResponse:
    if request.method == "POST":
        with acting(account) as account:
            cancellation.cancel(account, account.get(Subscription, subscription.id))
    if request.method == "POST" or subscription.cancel_on or not subscription.is_live:
        return redirect(address(account.customer.id, "leaving", subscription.id))
    ends_on = cancellation.end_date(account, subscription)
    if subscription.status == Status.PENDING:
        effect = _("It has not started, and now it will not.")
    elif ends_on > account.today:
        effect = last_days(subscription, ends_on)
    else:
        effect = _("It ends at once, and this cannot be undone.")
    paragraphs = [effect, *_money(account, subscription)]
    if subscription.add_ons:
        paragraphs.append(_("Its add-ons end with it."))
    if subscription.pauses_on and subscription.status != Status.PAUSED:
        paragraphs.append(_("The planned pause is called off."))
    instead = []
    may_pause = pausing.is_offered(account, subscription) and not outlook.may_yet_be_charged(
        account, subscription
    )
    if may_pause and not subscription.pauses_on:
        instead.append((_("Pause it instead"), address(account.customer.id, "pause", subscription.id)))
    return ask(
        request,
        _("Cancel “%(plan)s”?") % {"plan": catalogue.plan(account, subscription.plan_id).name},
        _("Cancel the subscription"),
        paragraphs=paragraphs,
        links=instead,
        leave=(_("Keep the subscription"), home),
        dangerous=True,
    )


def explain(request: HttpRequest, account: Account, subscription: Subscription, *, home: str) -> HttpResponse:
    if not subscription.cancel_on:
        return redirect(home)
    title, standing = _("The cancellation is confirmed"), wording.standing(account, subscription)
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


def _money(account: Account, subscription: Subscription) -> list[str]:
    """What becomes of each open invoice is found by cancelling on a rehearsal."""
    future = previews.rehearsal(account)
    then = future.get(Subscription, subscription.id)
    unpaid = receivables.open_invoices(future, then)
    cancellation.cancel(future, then)
    withdrawn = [one for one in unpaid if one.status == Invoice.Status.VOID]
    owed = [one for one in unpaid if one.is_open]
    used = _usage_left(future, then)
    usage = used or any(not one.is_free for one in wording.unbilled_usage(account, subscription))
    in_doubt = outlook.may_yet_be_charged(account, subscription)
    ends_on = cancellation.end_date(account, subscription)
    if subscription.is_postpaid and subscription.is_running and subscription.billed_until < ends_on:
        sentences = [_("The days until then get a last invoice.")]
    elif usage or owed or in_doubt or outlook.is_free(account, subscription):
        sentences = [_("It will not be renewed.")]
    else:
        sentences = (
            [] if subscription.status == Status.PENDING else [_("It will not be renewed or charged again.")]
        )
    if usage:
        amount = show_money(used, account.customer.currency)
        sentences.append(
            _("Usage up to its end gets a last invoice. So far that is %(amount)s.") % {"amount": amount}
        )
    sentences += [
        _("Invoice %(number)s is withdrawn, and need not be paid.") % parts.about(one) for one in withdrawn
    ]
    sentences += [_("The %(amount)s on invoice %(number)s stays owed.") % parts.about(one) for one in owed]
    return [*sentences, *([charge_has_left()] if in_doubt and not owed else [])]


def _usage_left(future: Account, cancelled: Subscription) -> int:
    """What cancelling has billed or leaves to bill. That takes in the usage on a renewal that it withdraws."""
    issued = (line for line in future.loaded(InvoiceLine) if line._state.adding)
    billed = sum(line.amount for line in issued if line.kind == InvoiceLine.Kind.USAGE)
    return billed + sum(one.unbilled for one in wording.unbilled_usage(future, cancelled))
