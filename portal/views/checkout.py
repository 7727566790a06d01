"""Subscribing, or moving to another plan. It is authorised by its signed address alone, which the product made."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt

from billing import changes, concessions, signup
from billing.engine import prompt
from core import clock
from core.addresses import sender_of
from core.refusals import Refusal
from customers import seller
from customers.batch import Account
from customers.models import Customer
from dunning import offers
from invoices import receivables
from payments.attempts import pages
from payments.models import Consent
from portal import languages, links, previews, pricing, visits, wording
from portal.forms import ChoicesForm, ConsentForm
from portal.links import Offer
from portal.previews import FiguresChanged, Preview
from portal.purchases import Change, CodeUse, SignUp, SignUpTerms, gives_way, subscription_to
from portal.rendering import (
    Link,
    acting,
    ask,
    back_home,
    came_from,
    manage,
    notice,
    page,
    passing_on,
    posted,
    product_link,
    reading,
    return_address,
    show,
)
from portal.views import pay, results
from subscriptions import agreements, catalogue, opening, promo_codes, states
from subscriptions.models import Collection, Plan, PromoCode, Status, Subscription
from subscriptions.rating import Rate

Purchase = TypeVar("Purchase", SignUp, Change)
T = TypeVar("T")

# The answer, in `?replaces=`, that the plan comes beside what the customer has.
NOTHING = "nothing"
# In the query, once the customer has passed over the link's promo code.
WITHOUT_CODE = "without_code"


@csrf_exempt
@page
def checkout(request: HttpRequest, token: str) -> HttpResponse:
    offer, account = _open(request, token)
    plan = catalogue.plan(account, offer.plan_id)
    if offer.expired:
        advice = _("Please go back to the service and choose the plan again.")
        return notice(
            request,
            _("This link has expired"),
            [advice],
            links=[*product_link(request), manage(account)],
            status=410,
        )
    opening.check_currency(account, plan)
    live, answer = states.live_subscriptions(account), request.GET.get("replaces")
    if holder := next((one for one in live if plan.id in opening.plans_in_view(account, one)), None):
        return _again(request, account, offer, holder)
    rivals = opening.in_group_of(account, plan)
    candidates = rivals or [s for s in live if not (plan.group and catalogue.plan(account, s.plan_id).group)]
    replaced = rivals[0] if len(rivals) == 1 else next((s for s in candidates if s.id.hex == answer), None)
    if replaced and not gives_way(account, replaced):
        return _change(request, account, offer, replaced)
    if replaced or not candidates or (answer == NOTHING and not rivals):
        return _sign_up(request, account, offer, replaced)
    return _ask_what_it_replaces(request, account, plan, candidates, may_add=not rivals)


@page
def result(request: HttpRequest, token: str, attempt_id: UUID) -> HttpResponse:
    offer, account = _open(request, token)
    onward = (_("Try again"), request.path.partition("/result/")[0])
    scope = Q(trial_plan=offer.plan_id)
    if subscription := subscription_to(account, catalogue.plan(account, offer.plan_id)):
        scope |= Q(invoice=None, consent__subscription_ids__contains=[subscription.id])
    return results.result(request, account, attempt_id, scope=scope, onward=onward)


def _open(request: HttpRequest, token: str) -> tuple[Offer, Account]:
    offer = links.read_checkout_token(token, clock.now())
    came_from(request, offer.return_url)
    return offer, reading(request, offer.customer_id)


def _ask_what_it_replaces(
    request: HttpRequest, account: Account, plan: Plan, held: list[Subscription], *, may_add: bool
) -> HttpResponse:
    answers = [
        (
            _("Replace “%(plan)s”") % {"plan": agreements.held(account, one).plan.name},
            f"{request.path}?replaces={one.id.hex}",
        )
        for one in held
    ]
    if may_add:
        answers.append((_("Add it, and keep what I have"), f"{request.path}?replaces={NOTHING}"))
    facts = [(_("Payer"), account.customer.name)]
    facts += [(rate.name, pricing.price(rate)) for rate in (agreements.held(account, one) for one in held)]
    return notice(
        request,
        _("Does “%(plan)s” replace what you have?") % {"plan": plan.name},
        [_("You are subscribed already. You will see what it costs before anything changes.")],
        facts=facts,
        links=answers,
    )


def _again(request: HttpRequest, account: Account, offer: Offer, holder: Subscription) -> HttpResponse:
    """They have this plan or are moving to it."""
    plan, waiting = catalogue.plan(account, offer.plan_id), changes.waiting(account, holder)
    has = waiting.rate if waiting and holder.plan_id != plan.id else agreements.held(account, holder)
    wanted, code = _add_ons(account, offer), PromoCode.spelled(offer.promo_code)
    if holder.status == Status.PENDING and holder.plan_id == plan.id:
        is_same = (offer.quantity, wanted) == (has.quantity, {one.plan: one.quantity for one in has.add_ons})
        has_choices = pricing.public_add_ons(account, plan) or promo_codes.any_on_offer(account.today)
        if not is_same or code or has_choices or "seen" in request.POST:
            return _sign_up(request, account, offer, holder)
    lacks_add_ons = any(count > has.item(add_on).quantity for add_on, count in wanted.items())
    has_new_code = code not in ("", promo_codes.used_on(account, holder)) and WITHOUT_CODE not in request.GET
    differs = lacks_add_ons or has_new_code or has.quantity != offer.quantity
    if promo_codes.has_not_begun(holder) and holder.status == Status.SUSPENDED:
        # A trial that is over cannot be changed, and its invoice is not what this link offers.
        if differs:
            return _sign_up(request, account, offer, holder)
    elif holder.plan_id != plan.id and differs:
        return _change(request, account, offer, holder)
    if lacks_add_ons and request.GET.get("replaces") == holder.id.hex:
        return _change(request, account, offer, holder)
    if lacks_add_ons and holder.status not in (Status.PAST_DUE, Status.SUSPENDED):
        more = [(_("Add the add-ons"), f"{request.path}?replaces={holder.id.hex}")]
        return _subscribed(request, account, holder.id, more)
    if has_new_code:
        return _use_code(request, account, CodeUse(holder.id, code))
    upgrade = offers.open_upgrade(account, holder)
    unpaid = [one for one in receivables.open_invoices(account, holder) if one is not upgrade]
    # An unpaid upgrade is what this link is for only if it leads to this plan. Paying a renewal first would void it.
    if upgrade and waiting and waiting.rate.plan == plan:
        unpaid.insert(0, upgrade)
    if unpaid:
        return redirect(passing_on(request, unpaid[0].pay_url))
    if holder.status == Status.SUSPENDED:
        return _come_back(request, account, holder)
    return _subscribed(request, account, holder.id)


def _use_code(request: HttpRequest, account: Account, wanted: CodeUse) -> HttpResponse:
    """The link's code is offered, or refused with the reason, before anything is asked for at the full price."""
    onward = (_("Continue without the code"), f"{request.path}?{WITHOUT_CODE}=1")
    try:
        preview = wanted.describe(account)
    except Refusal as refusal:
        facts = {"code": wanted.code, "reason": refusal}
        sentence = _("“%(code)s” was not applied. %(reason)s") % facts
        return notice(request, _("Promo code %(code)s") % facts, [sentence], links=[onward])
    if request.POST.get("seen") == preview.gist:
        with acting(account) as account:
            if wanted.describe(account) != preview:
                raise FiguresChanged
            languages.save(account)
            wanted.act(account)
        prompt.answer(account.customer.id, clock.now())
        return redirect(request.path)
    return ask(
        request,
        preview.title,
        preview.button,
        warning=FiguresChanged.message if "seen" in request.POST else "",
        paragraphs=preview.paragraphs,
        facts=[(_("Payer"), account.customer.name), *preview.facts],
        notes=preview.notes,
        hidden={"seen": preview.gist},
        leave=onward,
    )


def _come_back(request: HttpRequest, account: Account, subscription: Subscription) -> HttpResponse:
    """It has no invoice to pay, as when another system suspended it."""
    if request.method == "POST":
        with acting(account) as account:
            invoice = signup.offer_return(account, account.get(Subscription, subscription.id))
        return redirect(passing_on(request, invoice.pay_url))
    future = previews.rehearsal(account)
    then = future.get(Subscription, subscription.id)
    signup.offer_return(future, then)
    coming = pricing.steps(future, then)[0][1]
    return ask(
        request,
        _("Your subscription “%(plan)s” is suspended") % {"plan": states.plan_name(account, subscription)},
        _("Get an invoice to return"),
        paragraphs=wording.what_next(account, subscription),
        facts=[(_("Payer"), account.customer.name), (coming.name, pricing.price(coming))],
        links=[*product_link(request), manage(account)],
    )


def _sign_up(
    request: HttpRequest, account: Account, offer: Offer, unpaid: Subscription | None
) -> HttpResponse:
    """`unpaid` is an earlier sign-up, or a trial that is over, that this one takes the place of."""
    plan = catalogue.plan(account, offer.plan_id)
    is_revised = unpaid is not None and unpaid.plan_id == plan.id and unpaid.status == Status.PENDING
    base = agreements.held(account, unpaid) if unpaid and is_revised else Rate(plan, 1, plan.price)
    code = offer.promo_code
    if not code and unpaid and promo_codes.has_not_begun(unpaid):
        code = promo_codes.used_on(account, unpaid)
    if tried := results.tried_before(request, account, Q(trial_plan=plan.id)):
        # The trial's choices were stored nowhere else.
        code, chosen = tried.trial_extras.get("promo_code", ""), tried.trial_extras.get("add_ons", {})
        offer = replace(
            offer, add_ons={catalogue.plan_with_code(account, one).id: chosen[one] for one in chosen}
        )
    choices = _choices(request, account, offer, base, pricing.public_add_ons(account, plan), code)
    as_linked = SignUp(
        plan, offer.quantity, _add_ons(account, offer), "", unpaid.id if unpaid and not is_revised else None
    )
    wanted, terms = _price(choices, as_linked, lambda purchase: purchase.terms(account))
    needs_card = bool(terms.consent) and terms.is_trial and plan.trial_needs_card
    may_transfer = bool(terms.consent) and not needs_card and account.customer.kind != Customer.Kind.PERSON
    goes_on = _is_confirmed(request, choices, terms.preview)
    answer = request.POST if goes_on else None
    only_links = "sbp" in request.POST and not terms.due
    form = ConsentForm(answer, terms.consent, required=needs_card or only_links) if terms.consent else None
    if form:
        form.recall(tried)
    if form and form.errors:
        # The other buttons can be pressed with the box empty.
        form.fields["consent"].required = needs_card
    if goes_on and (form is None or form.is_valid()):
        by_transfer = may_transfer and "other" in request.POST
        agreed = form and form.cleaned_data["consent"] and not by_transfer
        consent = form.draft.given(request) if form and agreed else None
        return _subscribe(request, account, wanted, terms, consent, by_transfer=by_transfer)
    offers_transfer = may_transfer and not seller.gap(account.batch, by_transfer=True)
    hint = _("If you leave the box empty, no card is kept and we send a link for each payment.")
    return _present(
        request,
        account,
        terms.preview,
        choices,
        form=form,
        hint=hint if form and not needs_card else "",
        other_button=_("Pay by bank transfer") if offers_transfer else "",
        ways=pages.ways_to_pay(plan.currency, terms.due) if form or terms.due else None,
        sbp_button=_("Pay by SBP") if terms.due else _("Link an account through SBP"),
    )


def _subscribe(
    request: HttpRequest,
    account: Account,
    wanted: SignUp,
    terms: SignUpTerms,
    consent: Consent | None,
    *,
    by_transfer: bool,
) -> HttpResponse:
    back, by_sbp = request.build_absolute_uri(request.path) + "/result/{attempt}", "sbp" in request.POST
    if terms.is_trial and consent:
        with acting(account) as account:
            languages.save(account)
            wanted.make_room(account)
        trial = pages.Trial(wanted.plan, wanted.quantity, wanted.add_ons, wanted.promo_code)
        return redirect(
            pages.open_page(
                account.customer.id,
                now=clock.now(),
                return_url=back,
                consent=consent,
                trial=trial,
                by_sbp=by_sbp,
            )
        )
    with acting(account) as account:
        # A second tab may have started it meanwhile.
        subscription = subscription_to(account, wanted.plan)
        if subscription is None or gives_way(account, subscription):
            if wanted.terms(account).preview.gist != terms.preview.gist:
                raise FiguresChanged
            languages.save(account)
            # It starts as paid by link, so that no card saved earlier is charged unasked; keeping a card changes that.
            subscription = wanted.act(account, Collection.TRANSFER if by_transfer else Collection.LINK)
    if consent:
        consent.subscription_ids = [subscription.id, *consent.subscription_ids]
    if unpaid := receivables.open_invoices(account, subscription):
        if subscription.by_transfer:
            return redirect(passing_on(request, unpaid[0].pay_url))
        return redirect(pay.open_gateway_page(request, account, unpaid[0], consent))
    if consent:
        # The first period is paid for, and the card is still wanted for the next.
        return redirect(
            pages.open_page(
                account.customer.id, now=clock.now(), return_url=back, consent=consent, by_sbp=by_sbp
            )
        )
    return _subscribed(request, account, subscription.id)


def _change(request: HttpRequest, account: Account, offer: Offer, subscription: Subscription) -> HttpResponse:
    plan, held = catalogue.plan(account, offer.plan_id), agreements.held(account, subscription)
    offered = [one for one in pricing.public_add_ons(account, plan) if not held.item(one).quantity]
    # Lowering an add-on waits for the next period, so it cannot come with a purchase.
    more = {
        one.id: count for one, count in _add_ons(account, offer).items() if count >= held.item(one).quantity
    }
    offer = replace(offer, add_ons=more)
    choices = _choices(request, account, offer, replace(held, plan=plan), offered, offer.promo_code)
    # Whoever has the plan already came for its add-ons, and keeps their seats.
    quantity = held.quantity if plan == held.plan else offer.quantity
    as_linked = Change(
        subscription.id, plan, quantity, _add_ons(account, offer), ip_address=sender_of(request)
    )
    try:
        wanted, preview = _price(choices, as_linked, lambda one: previews.steadied(account, one.describe))
    except changes.PayFirst as refusal:
        unpaid = receivables.open_invoices(account, subscription)
        ways = [(_("View the invoice"), passing_on(request, one.pay_url)) for one in unpaid[:1]]
        return notice(
            request, _("This could not be done"), [str(refusal)], links=[*ways, manage(account)], status=409
        )
    if "seen" in request.POST and _is_confirmed(request, choices, preview):
        with acting(account) as account:
            if previews.steadied(account, wanted.describe).gist != preview.gist:
                raise FiguresChanged
            languages.save(account)
            invoice = wanted.act(account)
        prompt.answer(account.customer.id, clock.now())
        if invoice:
            return redirect(passing_on(request, invoice.pay_url))
        return _subscribed(request, account, subscription.id)
    now = _("This changes the subscription of %(name)s, which is now “%(plan)s” (seats: %(seats)s).")
    intro = now % {"name": account.customer.name, "plan": held.name, "seats": held.quantity}
    return _present(request, account, preview, choices, intro=intro)


def _add_ons(account: Account, offer: Offer) -> dict[Plan, int]:
    return {catalogue.plan(account, pk): count for pk, count in offer.add_ons.items() if count}


def _choices(
    request: HttpRequest, account: Account, offer: Offer, base: Rate, offered: list[Plan], code: str
) -> ChoicesForm:
    asks_for_code = code or "promo_code" in request.POST or promo_codes.any_on_offer(account.today)
    return ChoicesForm(
        posted(request), base, offered, _add_ons(account, offer), code if asks_for_code else None
    )


def _price(
    choices: ChoicesForm, as_linked: Purchase, describe: Callable[[Purchase], T]
) -> tuple[Purchase, T]:
    """What the customer chose. A choice that cannot be had becomes an error on the form, and is left out."""
    if not choices.is_valid():
        return as_linked, describe(as_linked)
    wanted = replace(as_linked, add_ons=choices.add_ons, promo_code=choices.promo_code)
    try:
        return wanted, describe(wanted)
    except (promo_codes.BadPromoCode, promo_codes.TooManyGuesses) as refusal:
        choices.drop_promo_code(str(refusal))
    except concessions.ChangeWaiting:
        choices.drop_promo_code(_("Enter it in the portal once this change has taken effect."))
    except (opening.BadTerms, changes.NothingChanges) as refusal:
        choices.add_error(None, str(refusal))
        return as_linked, describe(as_linked)
    wanted = replace(wanted, promo_code="")
    return wanted, describe(wanted)


def _wants_to_go_on(request: HttpRequest, choices: ChoicesForm) -> bool:
    return request.method == "POST" and "recalculate" not in request.POST and not choices.errors


def _is_confirmed(request: HttpRequest, choices: ChoicesForm, preview: Preview) -> bool:
    return _wants_to_go_on(request, choices) and request.POST.get("seen", preview.gist) == preview.gist


def _present(
    request: HttpRequest, account: Account, preview: Preview, choices: ChoicesForm, **more: Any
) -> HttpResponse:
    is_outdated = _wants_to_go_on(request, choices) and not _is_confirmed(request, choices, preview)
    way_back = [back_home(account)] if visits.grant_for(request, account.customer) else []
    context = {
        "title": preview.title,
        "preview": preview,
        "choices": choices,
        "warning": _("The figures have changed, so nothing was done yet. Please check them.")
        if is_outdated
        else "",
        "leave": product_link(request) if return_address(request) else way_back,
    }
    has_errors = request.method == "POST" and (choices.errors or (more.get("form") and more["form"].errors))
    return show(request, "checkout", context | more, 400 if has_errors else 200)


def _subscribed(
    request: HttpRequest, account: Account, subscription_id: UUID, more: Sequence[Link] = ()
) -> HttpResponse:
    account = reading(request, account.customer.id)
    subscription = account.get(Subscription, subscription_id)
    plan = {"plan": agreements.held(account, subscription).name}
    titles = {
        Status.TRIALING: _("Your trial of “%(plan)s” is running"),
        Status.PENDING: _("You have signed up for “%(plan)s”"),
    }
    return notice(
        request,
        titles.get(subscription.status, _("You are subscribed to “%(plan)s”")) % plan,
        wording.what_next(account, subscription),
        links=[*product_link(request), *more, manage(account)],
        tone="good" if subscription.is_running else "",
    )
