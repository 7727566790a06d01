"""Pausing a subscription in the portal, moving the end of the pause, and ending it."""

from datetime import timedelta

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from billing import pausing, settling
from billing.subscription_letters import billed_once_paid
from core.phrases import show_date, show_money
from core.refusals import Refusal
from core.workdays import DAY
from customers.batch import Account
from dunning import outlook, reminders
from dunning.letters import parts
from invoices import receivables
from invoices.models import Invoice
from payments.methods import cards
from portal import previews, pricing, visits, wording
from portal.forms import PauseForm
from portal.previews import Preview
from portal.rendering import address, ask, back_home, posted, recalled
from portal.views import entrance
from portal.views.entrance import any_visit, full_visit
from portal.views.subscriptions import of_subscription
from subscriptions import agreements
from subscriptions.models import Status, Subscription

USUAL_LENGTH = timedelta(days=30)


@any_visit
@of_subscription
def pause(request: HttpRequest, account: Account, subscription: Subscription) -> HttpResponse:
    """Like cancelling, it only puts charges off, so a letter's link is enough unless it would bring one nearer."""
    if request.method != "POST" and not pausing.is_offered(account, subscription):
        return redirect(address(account.customer.id, "home"))
    start, plan = pausing.first_day(account, subscription), agreements.held(account, subscription).plan
    earliest, latest = max(start, account.today) + DAY, start + pausing.LONGEST
    initial = subscription.paused_until or start + USUAL_LENGTH
    form = PauseForm(posted(request), earliest=earliest, latest=latest, initial=initial)
    ends_sooner = form.is_valid() and subscription.paused_until and form.cleaned_data["until"] < initial
    if (ends_sooner or subscription.cancel_on) and not visits.is_full(request, account.customer):
        return entrance.ask_for_full_visit(request, account)
    title = (
        _("Move the end of the pause")
        if subscription.pauses_on
        else _("Pause “%(plan)s”") % {"plan": plan.name}
    )

    def act(account: Account) -> None:
        pausing.pause(account, account.get(Subscription, subscription.id), form.cleaned_data["until"])

    def describe(account: Account) -> Preview:
        future = previews.rehearsal(account)
        then = future.get(Subscription, subscription.id)
        unpaid, was_cancelled = receivables.open_invoices(future, then), then.cancel_on
        act(future)
        settling.settle(future)
        sentences = wording.pause(future, then)
        if any(invoice.status == Invoice.Status.VOID for invoice in unpaid):
            sentences.append(_("The unpaid invoice for days to come is withdrawn."))
        if was_cancelled:
            sentences.append(_("This also undoes your cancellation."))
        return Preview(title, _("Confirm the pause"), sentences)

    if form.is_valid():
        leave = (_("Back"), address(account.customer.id, "pause", subscription.id))
        try:
            return previews.confirm(
                request,
                account,
                describe,
                act,
                fields=form.fields,
                leave=leave,
                outcome=_("The pause is confirmed."),
            )
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    days = {"start": show_date(start), "date": show_date(latest)}
    if subscription.status == Status.PAUSED:
        span = _("The pause began on %(start)s, and can last until %(date)s at the latest.")
    else:
        span = _("The pause runs from %(start)s, when the present period ends, until %(date)s at the latest.")
    paragraphs = [
        span % days,
        _("You can resume earlier, or cancel, at any time."),
    ]
    return ask(
        request,
        title,
        _("Continue"),
        form=recalled(request, form),
        paragraphs=paragraphs,
        leave=back_home(account),
    )


@full_visit
@of_subscription
def end_pause(request: HttpRequest, account: Account, subscription: Subscription) -> HttpResponse:
    """Resume today, or call off a pause that has not begun."""
    if not subscription.pauses_on:
        return redirect(address(account.customer.id, "home"))

    def act(account: Account) -> None:
        pausing.resume(account, account.get(Subscription, subscription.id))

    def describe(account: Account) -> Preview:
        future = previews.rehearsal(account)
        then = future.get(Subscription, subscription.id)
        has_begun = then.status == Status.PAUSED
        act(future)
        settling.settle(future)
        if has_begun:
            return _resumed(future, then)
        return Preview(_("Call off the pause?"), _("Call off the pause"), wording.standing(future, then))

    is_paused = subscription.status == Status.PAUSED
    outcome = _("The subscription is resumed.") if is_paused else _("The pause is called off.")
    return previews.confirm(request, account, describe, act, leave=back_home(account), outcome=outcome)


def _resumed(future: Account, subscription: Subscription) -> Preview:
    coming, currency = agreements.upcoming(future, subscription), future.customer.currency
    title, button = _("Resume “%(plan)s” today?") % {"plan": coming.rate.name}, _("Resume now")
    days = {"date": show_date(coming.span.last_day)}
    sentences = [_("Access returns at once. A new period begins today, and runs through %(date)s.") % days]
    if subscription.is_postpaid:
        return Preview(title, button, [*sentences, *wording.standing(future, subscription)])
    if outlook.is_behind(subscription):
        return Preview(
            title, button, [*sentences, *wording.standing(future, subscription), billed_once_paid()]
        )
    due, credit = (
        reminders.amount_to_charge(future, subscription),
        reminders.credit_left(future, subscription),
    )
    facts = [(coming.rate.name, show_money(coming.amount, currency))]
    if earlier := due + credit - coming.amount:
        facts.append((_("Left to bill from before the pause"), show_money(earlier, currency)))
    renewal = outlook.renewal(future, subscription)
    if renewal.due_on > future.today:
        facts.append(pricing.next_payment(due + credit, credit, renewal.due_on, currency))
    else:
        facts += pricing.payment_facts(due + credit, min(credit, due + credit), currency)
    if renewal.is_carried:
        sentences.append(parts.too_small(future, renewal))
    elif (
        due > 0
        and renewal.way in (outlook.Way.CARD, outlook.Way.ACCOUNT)
        and (card := cards.chargeable(future))
    ):
        sentence = (
            _("We will charge your account %(bank)s.")
            if card.is_account
            else _("We will charge your card %(card)s.")
        )
        sentences.append(sentence % {"card": card, "bank": card.in_bank})
    elif due > 0:
        sentences.append(_("We will send you an invoice."))
    return Preview(title, button, sentences, facts)
