"""Getting into the portal: a signed link begins a visit that lasts an hour, with the power of that link."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from core import clock
from customers import finding, links, locking
from customers.batch import CUSTOMER, Account
from customers.models import Customer, Seller
from notifications import email_change, portal_link
from portal import visits
from portal.forms import EmailForm
from portal.rendering import (
    Link,
    View,
    acting,
    address,
    ask,
    back_home,
    done,
    manage,
    notice,
    page,
    posted,
    reading,
    shown_for,
)

MOST_CUSTOMERS_PER_ADDRESS = 10


def any_visit(view: Callable[..., HttpResponse]) -> View:
    """A portal page for which the link in a letter is enough."""

    @wraps(view)
    def admit(request: HttpRequest, **path: Any) -> HttpResponse:
        customer_id = _customer_meant(request)
        account = reading(request, customer_id) if customer_id else None
        if account is None or not visits.grant_for(request, account.customer):
            return redirect(reverse("portal:sign_in") + ("?unsaved=1" if request.method == "POST" else ""))
        shown_for(request, account.customer)
        return view(request, account, **path)

    return page(admit)


def full_visit(view: Callable[..., HttpResponse]) -> View:
    """A portal page that can commit the customer to paying, or change who hears from us."""

    @wraps(view)
    def admit(request: HttpRequest, account: Account, **path: Any) -> HttpResponse:
        if visits.is_full(request, account.customer):
            return view(request, account, **path)
        return ask_for_full_visit(request, account)

    return any_visit(admit)


def ask_for_full_visit(request: HttpRequest, account: Account) -> HttpResponse:
    return ask_to_sign_in(
        request,
        account,
        _("The link in a letter is not enough for this, because letters get forwarded."),
        action=address(account.customer.id, "new_link"),
        then=f"{request.path}?customer={account.customer.id.hex}",
        leave=back_home(account),
    )


def _customer_meant(request: HttpRequest) -> UUID | None:
    """The one that the form or the address names, if this browser is signed in as them."""
    signed_in = visits.customer_ids(request)
    if named := request.POST.get("customer") or request.GET.get("customer"):
        return next((pk for pk in signed_in if pk.hex == named), None)
    # Showing the latest customer is harmless, since the page names them. Acting on a guess is not.
    return signed_in[-1] if signed_in and (request.method != "POST" or len(signed_in) == 1) else None


def ask_to_sign_in(
    request: HttpRequest, account: Account, why: str, *, action: str, then: str, leave: Link, **more: Any
) -> HttpResponse:
    """A page with one button, which posts to `action`. In this browser the mailed link will lead to `then`."""
    response = ask(
        request,
        _("Confirm that it is you"),
        _("Email me a link"),
        paragraphs=[why, _("We will send a sign-in link to the address that our letters come to.")],
        action=action,
        leave=leave,
        **more,
    )
    if request.method == "POST":
        response.status_code = 403
    visits.note_errand(response, account.customer.id, then)
    return response


def send_link(request: HttpRequest, account: Account, leave: Link) -> HttpResponse:
    with locking.locked(account.customer.id, now=clock.now(), actor=CUSTOMER, wake=False) as account:
        portal_link.request(account)
    return notice(request, _("Check your email"), [_("A link is on its way. Open it to go on.")], leave=leave)


@any_visit
def new_link(request: HttpRequest, account: Account) -> HttpResponse:
    leave = back_home(account)
    return send_link(request, account, leave) if request.method == "POST" else redirect(leave[1])


@page
def enter(request: HttpRequest, token: str) -> HttpResponse:
    grant = links.read_token(token)
    account = reading(request, grant.customer_id)
    customer = account.customer
    if grant.has_expired(account.now) or grant.is_revoked(customer):
        if request.method == "POST":
            return send_link(request, account, _another_address())
        return ask(
            request,
            _("This link has expired"),
            _("Email me a link"),
            paragraphs=[_("We can send a new one to the address that we have for you.")],
            facts=[(_("Payer"), customer.name)],
        )
    errand = visits.errand(request, customer.id) if grant.full and grant.mailed_to else ""
    response = redirect(errand or address(customer.id, "home"))
    if errand:
        visits.forget_errand(response)
    visits.begin(request, response, customer, grant)
    return response


@page
def sign_in(request: HttpRequest) -> HttpResponse:
    form = EmailForm(posted(request))
    if form.is_valid():
        email = form.cleaned_data["email"]
        with locking.locked_batch(_served_by(email), now=clock.now(), actor=CUSTOMER, wake=False) as batch:
            for account in batch.accounts.values():
                portal_link.request(account, email)
        # The answer is the same whether or not the address is a customer's.
        return notice(
            request,
            _("Check your email"),
            [_("If we know that address, a link is on its way to it.")],
            leave=_another_address(),
        )
    paragraphs = [
        _("There is no password. Give the address that our letters come to, and we will send a link.")
    ]
    if "unsaved" in request.GET:
        paragraphs.insert(0, _("Nothing was changed, because you were signed out. Sign in and try again."))
    still_in = Customer.objects.filter(pk__in=visits.customer_ids(request)).order_by("name")
    return ask(
        request,
        _("Manage the subscription"),
        _("Email me a link"),
        form=form,
        paragraphs=paragraphs,
        links=[
            (_("Still signed in: %(name)s") % {"name": customer.name}, address(customer.id, "home"))
            for customer in still_in
            if visits.grant_for(request, customer)
        ],
    )


def _another_address() -> Link:
    return _("Give another address"), reverse("portal:sign_in")


def _served_by(email: str) -> list[UUID]:
    return [one.id for one in finding.with_contact(email, MOST_CUSTOMERS_PER_ADDRESS)]


@page
def sign_out(request: HttpRequest) -> HttpResponse:
    if request.method != "POST" or not (customer_id := _customer_meant(request)):
        return redirect("portal:sign_in")
    response = done(reverse("portal:sign_in"), _("You are signed out."))
    visits.end(request, response, customer_id)
    return response


@page
def confirm_email(request: HttpRequest, token: str) -> HttpResponse:
    """It takes a press of the button, since mail scanners open links. It signs nobody in."""
    change = email_change.read_token(token)
    account = reading(request, change.customer_id)
    if request.method == "POST":
        with acting(account) as account:
            email_change.confirm(account, change.id)
    if email_change.waiting(account) == change:
        return ask(
            request,
            _("Confirm your new email address"),
            _("Confirm the address"),
            facts=[(_("Payer"), account.customer.name), (_("New address"), change.new_email)],
        )
    onward = [manage(account)]
    if account.customer.email == change.new_email:
        text = _("We will write to %(email)s from now on.") % {"email": change.new_email}
        return notice(request, _("The address is confirmed"), [text], links=onward, tone="good")
    advice = _("The address was not changed. Please ask for the change again.")
    return notice(request, _("This link has expired"), [advice], links=onward, status=410)


@require_safe
@cache_control(max_age=300)
def logo(request: HttpRequest) -> HttpResponse:
    if not (picture := bytes(Seller.load().logo)):
        raise Http404
    return HttpResponse(picture, content_type="image/png" if picture.startswith(b"\x89PNG") else "image/jpeg")
