"""What all customer pages share: language, the seller's name, headers, and the two general layouts."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any, TypeVar
from urllib.parse import urlencode
from uuid import UUID

from django import forms
from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist
from django.core.signing import BadSignature
from django.db.models.functions import Length
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import translation
from django.utils.cache import add_never_cache_headers
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods

from core import clock
from core.refusals import Refusal
from customers import locking
from customers.batch import CUSTOMER, Account
from customers.models import Customer, Seller
from notifications.outbox import Attachment
from payments import settlement
from portal import languages, visits
from portal.links import read_return_token, return_token

# How often a page that waits for the bank asks again.
REFRESH_SECONDS = 3
Form = TypeVar("Form", bound=forms.BaseForm)
View = Callable[..., HttpResponse]
Link = tuple[str, str]  # label and address


def page(view: View) -> View:
    """A refusal becomes a page that says why. A row that is not this customer's does not exist."""

    @require_http_methods(["GET", "HEAD", "POST"])
    @wraps(view)
    def serve(request: HttpRequest, **address: Any) -> HttpResponse:
        languages.speak(request)
        came_from(request, read_return_token(request.GET.get("back", "")))
        try:
            response = view(request, **address)
        except (ObjectDoesNotExist, BadSignature) as error:
            raise Http404 from error
        except Refusal as refusal:
            response = notice(request, _("This could not be done"), [str(refusal)], back=True, status=409)
        languages.remember(request, response)
        add_never_cache_headers(response)
        response["X-Robots-Tag"] = "noindex"
        response["Content-Security-Policy"] = (
            "default-src 'none'; style-src 'self'; img-src 'self' data:; script-src 'self'; connect-src 'self'"
        )
        return response

    return serve


def reading(request: HttpRequest, customer_id: UUID) -> Account:
    account = locking.snapshot(customer_id, now=clock.now())
    languages.speak(request, account.customer)
    return account


def shown_for(request: HttpRequest, customer: Customer) -> None:
    """Have the page name this customer, and its forms and links stay with them whoever else is signed in."""
    vars(request)["customer"] = {"id": customer.id.hex, "name": customer.name, "email": customer.email}


def address(customer_id: UUID, name: str, *arguments: object) -> str:
    """Of a portal page, for this customer."""
    return f"{reverse(f'portal:{name}', args=arguments)}?customer={customer_id.hex}"


def back_home(account: Account) -> Link:
    return _("Back"), address(account.customer.id, "home")


def manage(account: Account) -> Link:
    return _("Manage the subscription"), address(account.customer.id, "home")


def acting(account: Account) -> AbstractContextManager[Account]:
    """The same customer, locked and read afresh."""
    return settlement.acting_on(account.customer.id, now=clock.now(), actor=CUSTOMER)


def show(request: HttpRequest, template: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
    seller = Seller.objects.annotate(logo_size=Length("logo")).values("name", "email", "logo_size").first()
    other_language = next(pair for pair in settings.LANGUAGES if pair[0] != translation.get_language())
    shared: dict[str, Any] = {
        "seller": seller,
        "other_language": other_language,
        "whose": vars(request).get("customer"),
        "refresh_seconds": REFRESH_SECONDS,
    }
    if request.method == "GET":
        shared["outcome"] = visits.outcome(request)
    query = request.GET.copy()
    query.pop("lang", None)
    if whose := shared["whose"]:
        query["customer"] = whose["id"]
    shared["here"] = f"{request.path}?{query.urlencode()}".removesuffix("?")
    response = render(request, f"portal/{template}.html", {**shared, **context}, status=status)
    if shared.get("outcome"):
        visits.forget_outcome(response)
    return response


def done(url: str, sentence: str) -> HttpResponse:
    """Go on to a page, which says once what has just been done."""
    response = redirect(url)
    visits.note_outcome(response, url, sentence)
    return response


def recalled(request: HttpRequest, form: Form) -> Form:
    """The form with what was typed into it, for someone who has come back from its preview."""
    if not form.is_bound:
        form.initial.update({name: request.GET[name] for name in form.fields if name in request.GET})
    return form


def notice(
    request: HttpRequest,
    title: str,
    paragraphs: Sequence[str] = (),
    *,
    facts: Sequence[tuple[str, str]] = (),
    links: Sequence[Link] = (),
    leave: Link | None = None,
    back: bool = False,
    tone: str = "",
    refresh: str = "",
    status: int = 200,
) -> HttpResponse:
    """`back` offers the page this one was posted to, or the portal's home. `refresh` is an address to go on to."""
    if back:
        whose = vars(request).get("customer")
        query = f"?customer={whose['id']}" if whose else ""
        links = [(_("Back"), (request.path if request.method == "POST" else "/portal/") + query)]
    context = {"title": title, "paragraphs": paragraphs, "links": links, "tone": tone, "refresh": refresh}
    return show(request, "notice", {**context, "facts": facts, "leave": leave}, status)


def ask(
    request: HttpRequest,
    title: str,
    button: str,
    *,
    form: forms.BaseForm | None = None,
    paragraphs: Sequence[str] = (),
    facts: Sequence[tuple[str, str]] = (),
    leave: Link | None = None,
    **more: Any,
) -> HttpResponse:
    """A page with one form."""
    context = {"title": title, "button": button, "form": form, "paragraphs": paragraphs, "facts": facts}
    return show(request, "form", {**context, "leave": leave, **more}, 400 if form and form.errors else 200)


def posted(request: HttpRequest) -> Any:
    """What to bind a form to."""
    return request.POST if request.method == "POST" else None


def download(document: Attachment) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=False, filename=document.name)
    return HttpResponse(
        document.render(), content_type=document.content_type, headers={"Content-Disposition": disposition}
    )


def came_from(request: HttpRequest, return_url: str) -> None:
    """Have this page, and those that it passes on to, lead back there instead of to the product's usual address."""
    vars(request)["return_url"] = return_url if return_url.lower().startswith(("https://", "http://")) else ""


def return_address(request: HttpRequest) -> str:
    return str(vars(request).get("return_url", ""))


def passing_on(request: HttpRequest, url: str) -> str:
    """`url`, with this page's return address."""
    return with_query(url, back=return_token(back)) if (back := return_address(request)) else url


def with_query(url: str, /, **query: object) -> str:
    return f"{url}{'&' if '?' in url else '?'}{urlencode(query, safe=':')}" if query else url


def product_link(request: HttpRequest) -> list[Link]:
    url = return_address(request) or settings.BILLING_PRODUCT_URL
    return [(_("Return to the service"), url)] if url else []
