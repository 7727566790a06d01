"""What a customer can do to one subscription in the portal."""

from collections.abc import Callable
from functools import wraps
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from billing import cancellation, changes, concessions, signup
from billing.engine import prompt
from core import clock
from core.phrases import show_date, show_money
from core.refusals import Refusal
from customers import seller
from customers.batch import Account
from customers.models import Customer
from payments import registry, settlement
from payments.methods import cards
from portal import consents
from portal.forms import ChangeForm, MethodForm
from portal.rendering import View, acting, address, ask, back_home, posted
from portal.views import leaving
from portal.views.account import card_page
from portal.views.entrance import any_visit, full_visit
from subscriptions import agreements, catalogue
from subscriptions.models import Collection, Subscription, Terms
from subscriptions.rating import Rate


def of_subscription(view: Callable[[HttpRequest, Account, Subscription], HttpResponse]) -> View:
    @wraps(view)
    def find(request: HttpRequest, account: Account, subscription_id: UUID) -> HttpResponse:
        return view(request, account, account.get(Subscription, subscription_id))

    return find


def _home(account: Account) -> str:
    return address(account.customer.id, "home")


def button(action: Callable[[Account, Subscription], object]) -> View:
    """A view for something that needs no form and no confirmation."""

    def press(request: HttpRequest, account: Account, subscription: Subscription) -> HttpResponse:
        if request.method == "POST":
            with acting(account) as account:
                action(account, account.get(Subscription, subscription.id))
        return redirect(_home(account))

    return full_visit(of_subscription(press))


resume = button(cancellation.resume)
undo_change = button(changes.undo)
ask_to_return = button(signup.offer_return)


@any_visit
@of_subscription
def cancel(request: HttpRequest, account: Account, subscription: Subscription) -> HttpResponse:
    return leaving.cancel(request, account, subscription, home=_home(account))


@any_visit
@of_subscription
def explain(request: HttpRequest, account: Account, subscription: Subscription) -> HttpResponse:
    return leaving.explain(request, account, subscription, home=_home(account))


@full_visit
@of_subscription
def method(request: HttpRequest, account: Account, subscription: Subscription) -> HttpResponse:
    choices = []
    if registry.name_for(account.customer.currency):
        choices += [
            (Collection.CARD.value, _("By saved card, automatically")),
            (Collection.LINK.value, _("By a link each time")),
        ]
    is_company = account.customer.kind != Customer.Kind.PERSON
    if subscription.by_transfer or (is_company and not seller.gap(account.batch, by_transfer=True)):
        choices.append((Collection.TRANSFER.value, _("By bank transfer, on an invoice")))
    covered = [subscription, *consents.paid_by_card(account, besides=subscription)]
    draft = consents.draft(account, covered, new_card=not cards.chargeable(account))
    form = MethodForm(posted(request), draft, choices, subscription.collection)
    if not form.is_valid():
        return ask(request, _("Way of paying"), _("Save"), form=form, leave=back_home(account))
    by_card = form.cleaned_data["collection"] == Collection.CARD
    with acting(account) as account:
        concessions.set_collection(
            account, account.get(Subscription, subscription.id), form.cleaned_data["collection"]
        )
        if by_card and (card := cards.current(account)):
            card.consent_id = account.add(draft.given(request)).id
    if by_card and not cards.chargeable(account):
        return card_page(account, draft.given(request))
    return redirect(_home(account))


@full_visit
@of_subscription
def change(request: HttpRequest, account: Account, subscription: Subscription) -> HttpResponse:
    held = agreements.held(account, subscription)
    plans = [
        Rate(plan, 1, held.price if plan.id == held.plan.id else plan.price)
        for plan in account.batch.shared(catalogue.load_plans).values()
        if plan.id == held.plan.id or (plan.is_public and plan.currency == account.customer.currency)
    ]
    form = ChangeForm(
        posted(request), sorted(plans, key=lambda one: (one.plan.nominal_days, one.price)), held
    )
    if form.is_valid():
        try:
            return _preview_or_change(request, account, subscription, form)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    return ask(
        request, _("Change plan or seats"), _("See what it costs"), form=form, leave=back_home(account)
    )


def _preview_or_change(
    request: HttpRequest, account: Account, subscription: Subscription, form: ChangeForm
) -> HttpResponse:
    """The change is made only if, under the lock, it still comes to what the customer saw."""
    quoted = changes.quote(account, subscription, **form.cleaned_data)
    if seen := request.POST.get("seen"):
        invoice = None
        with acting(account) as account:
            subscription = account.get(Subscription, subscription.id)
            quoted = changes.quote(account, subscription, **form.cleaned_data)
            if seen == _gist(quoted):
                invoice = changes.change(account, subscription, **form.cleaned_data)[1]
        if seen == _gist(quoted):
            prompt.answer(account.customer.id, clock.now())
            return redirect(invoice.pay_url if invoice else _home(account))
    currency = account.customer.currency
    facts = [(line.description, show_money(line.amount, currency)) for line in quoted.lines]
    facts.append((_("To pay today"), show_money(quoted.total, currency)))
    if quoted.total and (credit := min(settlement.credit(account), quoted.total)):
        facts.append((_("Of that, from your balance"), show_money(credit, currency)))
    facts.append(
        (
            _("Next payment"),
            f"{show_money(quoted.next_renewal_amount, currency)}, {show_date(quoted.next_renewal_date)}",
        )
    )
    return ask(
        request,
        _("“%(plan)s”, seats: %(seats)s") % {"plan": quoted.rate.plan.name, "seats": quoted.rate.quantity},
        _("Confirm the change"),
        paragraphs=[
            *([_("The figures have changed since you saw them.")] if seen else []),
            *_effects(account, subscription, quoted),
        ],
        facts=facts,
        hidden={**{name: request.POST.get(name, "") for name in form.fields}, "seen": _gist(quoted)},
        leave=(_("Back"), address(account.customer.id, "change", subscription.id)),
    )


def _gist(quoted: changes.Quote) -> str:
    return f"{quoted.total}/{quoted.effective_date}/{quoted.next_renewal_amount}"


def _effects(account: Account, subscription: Subscription, quoted: changes.Quote) -> list[str]:
    card = cards.chargeable(account) if subscription.collection == Collection.CARD else None
    if not quoted.at_once:
        effect = _("It takes effect on %(date)s. You can undo it until then.") % {
            "date": show_date(quoted.effective_date)
        }
    elif quoted.waits_for_payment and card:
        effect = _("We will charge your card %(card)s now, and it takes effect at once.") % {"card": card}
    elif quoted.waits_for_payment:
        effect = _("It takes effect as soon as you pay.")
    else:
        effect = _("It takes effect at once.")
    keeps_plan = all(wish.kind != Terms.Kind.PLAN for wish in quoted.wishes)
    return [
        effect,
        *(
            _("Your move to “%(plan)s” on %(date)s stays as planned.")
            % {"plan": catalogue.plan(account, row.plan_id).name, "date": show_date(day)}
            for day, row in agreements.planned(account, subscription, Terms.Kind.PLAN)
            if keeps_plan and row.plan_id
        ),
        *quoted.losses,
        *([_("This also undoes your cancellation.")] if quoted.undoes_cancellation else []),
    ]
