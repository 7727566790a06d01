"""Which language a page is in. The customer's saved language rules, and letters follow it.

Someone who is signed in changes it with the switch. Anyone else may hold the link by chance, so their choice is
only kept in their browser, until they confirm a checkout in it or the saved language changes.
"""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import translation
from django.utils.translation import gettext_lazy

from core.phrases import phrase
from customers.batch import Account
from customers.models import Customer

NAMES = dict(settings.LANGUAGES)
CHOSEN = phrase("customer.language_chosen", gettext_lazy("The customer chose their language: %(name)s."))

_COOKIE = "customer_language"


def speak(request: HttpRequest, customer: Customer | None = None) -> None:
    """With no customer, and no choice, the browser's language stays."""
    vars(request)["language_for"] = scope = f"{customer.id.hex}-{customer.language}" if customer else ""
    kept, _dot, kept_for = request.COOKIES.get(_COOKIE, "").partition(".")
    wishes = (request.GET.get("lang"), kept if kept_for == scope else None, customer and customer.language)
    if language := next((one for one in wishes if one in NAMES), None):
        translation.activate(language)


def remember(request: HttpRequest, response: HttpResponse) -> None:
    if (chosen := request.GET.get("lang")) in NAMES and _COOKIE not in response.cookies:
        response.set_cookie(
            _COOKIE, f"{chosen}.{vars(request)['language_for']}", httponly=True, samesite="Lax"
        )


def forget(response: HttpResponse) -> HttpResponse:
    """For the answer to a customer who has just saved their language."""
    response.delete_cookie(_COOKIE)
    return response


def save(account: Account, language: str | None = None) -> None:
    """By default, the one that the page is in."""
    language = language or translation.get_language()
    if language in NAMES and language != account.customer.language:
        account.customer.language = language
        account.record(CHOSEN, name=str(NAMES[language]))
