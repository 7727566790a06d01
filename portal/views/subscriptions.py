"""Cancelling and resuming a subscription in the portal, and its way of paying."""

from collections.abc import Callable
from functools import wraps
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.functional import Promise
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from billing import cancellation, concessions, signup
from customers import seller
from customers.batch import Account
from customers.models import Customer
from dunning import outlook
from payments import registry
from payments.methods import cards
from portal import consents
from portal.forms import MethodForm
from portal.rendering import View, acting, address, ask, back_home, done, posted
from portal.views import leaving
from portal.views.account import card_page
from portal.views.entrance import any_visit, full_visit
from subscriptions.models import Collection, Subscription


def of_subscription(view: Callable[[HttpRequest, Account, Subscription], HttpResponse]) -> View:
    @wraps(view)
    def find(request: HttpRequest, account: Account, subscription_id: UUID) -> HttpResponse:
        return view(request, account, account.get(Subscription, subscription_id))

    return find


def _home(account: Account) -> str:
    return address(account.customer.id, "home")


def button(action: Callable[[Account, Subscription], object], outcome: str | Promise) -> View:
    """A view for something that needs no form and no confirmation."""

    def press(request: HttpRequest, account: Account, subscription: Subscription) -> HttpResponse:
        if request.method == "POST":
            with acting(account) as account:
                action(account, account.get(Subscription, subscription.id))
            return done(_home(account), str(outcome))
        return redirect(_home(account))

    return full_visit(of_subscription(press))


resume = button(cancellation.resume, gettext_lazy("The cancellation is undone."))
ask_to_return = button(signup.offer_return, gettext_lazy("Your invoice is ready."))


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
    choices, is_account = [], cards.has_account(account)
    automatically = (
        _("From the linked account, automatically") if is_account else _("By saved card, automatically")
    )
    if registry.name_for(account.customer.currency):
        choices += [
            (Collection.CARD.value, automatically),
            (Collection.LINK.value, _("By a link each time")),
        ]
    is_company = account.customer.kind != Customer.Kind.PERSON
    if subscription.by_transfer or (is_company and not seller.gap(account.batch, by_transfer=True)):
        choices.append((Collection.TRANSFER.value, _("By bank transfer, on an invoice")))
    covered = [subscription, *consents.paid_by_card(account, besides=subscription)]
    saved = cards.current(account)
    draft = consents.draft(account, covered, new_card=not saved or bool(saved.stopped_by), by_sbp=False)
    by_link = outlook.way(account, subscription) == outlook.Way.LINK
    current = Collection.LINK.value if by_link else subscription.collection
    form = MethodForm(posted(request), draft, choices, current)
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
    return done(_home(account), _("The way of paying is saved."))
