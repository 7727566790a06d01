"""A button that does an action at once, for a page that already shows all that its form would."""

import secrets

from django.db.models import Model
from django.http import HttpRequest
from django.middleware.csrf import get_token
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode

from backoffice import contents
from backoffice.roles import can


def button(request: HttpRequest, slug: str, target: Model | None, **values: str) -> str:
    action = contents.site().staff_actions[slug][0]
    if not can(request, action.needs):
        return ""
    hidden = values | {"csrfmiddlewaretoken": get_token(request), "once": secrets.token_hex(16)}
    return format_html(
        '<form method="post" action="{}?{}" data-once>{}<button class="act act-main">{}</button></form>',
        action.url(target),
        urlencode({"next": request.get_full_path()}),
        format_html_join("", '<input type="hidden" name="{}" value="{}">', hidden.items()),
        action.title,
    )
