"""Subscribing. Like the payment page, it is authorised by its signed address alone."""

from datetime import timedelta
from uuid import UUID

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt

from billing import changes, concessions, signup
from core import clock
from core.phrases import show_date, show_money
from customers import seller
from customers.batch import Account
from customers.models import Customer
from invoices import receivables
from payments.attempts import pages
from portal import consents, links, wording
from portal.forms import ConsentForm
from portal.rendering import acting, address, ask, notice, page, posted, product_link, reading
from portal.views import pay, results
from subscriptions import agreements, catalogue, opening, rating, states
from subscriptions.models import Collection, Plan, Status, Subscription
from subscriptions.rating import Rate


@csrf_exempt
@page
def checkout(request: HttpRequest, token: str) -> HttpResponse:
    offer = links.read_checkout_token(token, clock.now())
    account = reading(request, offer.customer_id)
    plan = catalogue.plan(account, offer.plan_id)
    if offer.expired:
        advice = _("Please go back to the service and choose the plan again.")
        return notice(request, _("This link has expired"), [advice], links=product_link(), status=410)
    opening.check_currency(account, plan)
    existing = _subscription_to(account, plan)
    if existing and not _awaits_other_seats(existing, offer):
        return _carry_on(request, account, existing)

    price = agreements.upcoming(account, existing).rate.price if existing else plan.price
    wanted, trial = Rate(plan, offer.quantity, price), opening.gets_trial(account, plan)
    needs_card = trial and plan.trial_needs_card
    may_transfer = bool(wanted.amount) and not needs_card and account.customer.kind != Customer.Kind.PERSON
    draft = consents.draft(account, consents.paid_by_card(account, besides=existing), starting=wanted)
    form = ConsentForm(posted(request), draft, required=needs_card)
    if not form.is_valid():
        offers_transfer = may_transfer and not seller.gap(account.batch, by_transfer=True)
        return _present(request, account, wanted, form if wanted.amount else None, trial, offers_transfer)

    by_transfer = may_transfer and "other" in request.POST
    agreed = form.cleaned_data["consent"] and wanted.amount and not by_transfer
    consent = draft.given(request) if agreed else None
    back = request.build_absolute_uri(request.path) + "/result/{attempt}"
    if trial and consent:
        return redirect(
            pages.open_page(
                account.customer.id,
                now=clock.now(),
                return_url=back,
                consent=consent,
                trial=pages.Trial(plan, offer.quantity),
            )
        )
    with acting(account) as account:
        # It starts as paid by link, so that no card saved earlier is charged unasked; keeping a card changes that.
        collection = Collection.TRANSFER if by_transfer else Collection.LINK
        subscription = _subscription_to(account, plan) or signup.subscribe(
            account, plan, collection=collection, quantity=offer.quantity
        )
        if _awaits_other_seats(subscription, offer):
            changes.change(account, subscription, quantity=offer.quantity)
            concessions.set_collection(account, subscription, collection)
    if consent:
        consent.subscription_ids = [subscription.id, *consent.subscription_ids]
    unpaid = receivables.open_invoices(account, subscription)
    if unpaid and not subscription.by_transfer:
        return redirect(pay.open_gateway_page(account, unpaid[0], consent))
    if consent and not unpaid:
        # Credit paid the first period, and the card is still wanted for the next.
        return redirect(
            pages.open_page(account.customer.id, now=clock.now(), return_url=back, consent=consent)
        )
    return redirect(request.path)


@page
def result(request: HttpRequest, token: str, attempt_id: UUID) -> HttpResponse:
    offer = links.read_checkout_token(token, clock.now())
    onward = (_("Back"), request.path.partition("/result/")[0])
    account = reading(request, offer.customer_id)
    scope = Q(trial_plan=offer.plan_id)
    if subscription := _subscription_to(account, catalogue.plan(account, offer.plan_id)):
        scope |= Q(invoice=None, consent__subscription_ids__contains=[subscription.id])
    return results.result(request, account, attempt_id, scope=scope, onward=onward)


def _subscription_to(account: Account, plan: Plan) -> Subscription | None:
    return next((s for s in states.live_subscriptions(account) if s.plan_id == plan.id), None)


def _awaits_other_seats(subscription: Subscription, offer: links.Offer) -> bool:
    return subscription.status == Status.PENDING and subscription.quantity != offer.quantity


def _carry_on(request: HttpRequest, account: Account, subscription: Subscription) -> HttpResponse:
    """They have this plan already, so there is nothing to start: at most an invoice to pay."""
    if unpaid := receivables.open_invoices(account, subscription):
        return redirect(unpaid[0].pay_url)
    plan = {"plan": catalogue.plan(account, subscription.plan_id).name}
    on_trial = subscription.status == Status.TRIALING
    return notice(
        request,
        _("Your trial of “%(plan)s” is running") % plan
        if on_trial
        else _("You are subscribed to “%(plan)s”") % plan,
        wording.what_next(account, subscription),
        links=[*product_link(), (_("Manage the subscription"), address(account.customer.id, "home"))],
        tone="good" if subscription.is_running else "",
    )


def _present(
    request: HttpRequest,
    account: Account,
    wanted: Rate,
    form: ConsentForm | None,
    trial: bool,
    may_transfer: bool,
) -> HttpResponse:
    plan = wanted.plan
    today = show_money(0 if trial else wanted.amount, plan.currency)
    trial_end = account.today + timedelta(days=plan.trial_days)
    next_payment = trial_end if trial else rating.periods_from(plan, account.today).end
    facts = [(_("Payer"), account.customer.name), (_("Price"), wording.price(wanted))]
    if wanted.quantity > 1:
        facts.append((_("Seats"), str(wanted.quantity)))
    facts += [(_("To pay today"), today), (_("Next payment"), show_date(next_payment))]
    if trial:
        button = _("Start the free trial")
    else:
        button = _("Pay %(amount)s") % {"amount": today} if wanted.amount else _("Subscribe")
    hint = ""
    if form and not form.fields["consent"].required:
        hint = _("If you leave the box empty, no card is kept and we send a link for each payment.")
    return ask(
        request,
        _("Subscribe to “%(plan)s”") % {"plan": plan.name},
        button,
        form=form,
        facts=facts,
        hint=hint,
        other_button=_("Pay by bank transfer") if may_transfer else "",
    )
