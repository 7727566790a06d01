"""Getting into the portal: a signed link sets a cookie that lasts an hour."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from core import clock
from customers import links, locking
from customers.batch import CUSTOMER
from customers.models import Customer, Seller
from notifications import portal_link
from portal.forms import EmailForm
from portal.rendering import View, ask, notice, page, posted, reading

COOKIE = "portal"
VISIT = timedelta(hours=1)
MOST_CUSTOMERS_PER_ADDRESS = 10


def portal_page(view: Callable[..., HttpResponse]) -> View:
    @wraps(view)
    def admit(request: HttpRequest, **address: Any) -> HttpResponse:
        customer_id = request.get_signed_cookie(COOKIE, default=None, salt=COOKIE, max_age=VISIT)
        return (
            view(request, reading(request, UUID(customer_id)), **address)
            if customer_id
            else redirect("portal:sign_in")
        )

    return page(admit)


@page
def enter(request: HttpRequest, token: str) -> HttpResponse:
    customer_id, is_good = links.read_portal_token(token, clock.now())
    if is_good:
        response = redirect("portal:home")
        response.set_signed_cookie(
            COOKIE,
            customer_id.hex,
            salt=COOKIE,
            max_age=VISIT,
            path="/portal/",
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Lax",
        )
        return response
    reading(request, customer_id)
    if request.method == "POST":
        return _send_links(request, [customer_id])
    offer = _("We can send a new one to the address that we have for you.")
    return ask(request, _("This link has expired"), _("Email me a link"), paragraphs=[offer])


@page
def sign_in(request: HttpRequest) -> HttpResponse:
    form = EmailForm(posted(request))
    if form.is_valid():
        owners = Customer.objects.filter(email__iexact=form.cleaned_data["email"]).order_by("pk")
        return _send_links(request, list(owners.values_list("pk", flat=True)[:MOST_CUSTOMERS_PER_ADDRESS]))
    explanation = _(
        "There is no password. Give the address that our letters come to, and we will send a link."
    )
    return ask(
        request, _("Manage the subscription"), _("Email me a link"), form=form, paragraphs=[explanation]
    )


@page
def sign_out(request: HttpRequest) -> HttpResponse:
    response = redirect("portal:sign_in")
    if request.method == "POST":
        response.delete_cookie(COOKIE, path="/portal/")
    return response


def _send_links(request: HttpRequest, customer_ids: list[UUID]) -> HttpResponse:
    """The answer is the same whether or not the address is a customer's."""
    with locking.locked_batch(customer_ids, now=clock.now(), actor=CUSTOMER, wake=False) as batch:
        for account in batch.accounts.values():
            portal_link.request(account)
    return notice(request, _("Check your email"), [_("If we know that address, a link is on its way to it.")])


@require_safe
@cache_control(max_age=300)
def logo(request: HttpRequest) -> HttpResponse:
    if not (picture := bytes(Seller.load().logo)):
        raise Http404
    return HttpResponse(picture, content_type="image/png" if picture.startswith(b"\x89PNG") else "image/jpeg")
