"""Values as staff see them. Whatever comes from outside is escaped."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from babel.dates import format_date, format_datetime
from django.db.models import Model
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import get_language, gettext
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from core import clock, money
from core.phrases import show_money
from customers.batch import CUSTOMER, SYSTEM

_TONES = {
    "good": ("paid", "active", "succeeded", "sent", "applied", "delivered", "booked", "linked", "issued"),
    "warning": ("past_due", "in_doubt", "not_sent", "queued", "waiting", "pending", "review", "asking"),
    "bad": (
        "suspended",
        "declined",
        "rejected",
        "forged",
        "too_large",
        "wrong_amount",
        "wrong_mode",
        "failed",
        "bounced",
    ),
}


@dataclass(frozen=True)
class Column:
    """One value of a row, for a list or for the row's own page. `read` must make no query."""

    label: StrOrPromise
    read: Callable[[Any], object]
    order_by: str | None = None


class Shown(SafeString):
    """Markup that remembers what it shows, so that a spreadsheet can have the number or the date itself."""

    value: object
    notes: Sequence[object] = ()
    currency = ""


def _shown(markup: str, value: object) -> Shown:
    shown = Shown(markup)
    shown.value = value
    return shown


def show(value: object) -> object:
    if isinstance(value, bool):
        return gettext("Yes") if value else gettext("No")
    if isinstance(value, datetime):
        return _shown(
            _unbroken(format_datetime(clock.local(value), "d MMM y, HH:mm", locale=get_language()[:2])), value
        )
    if isinstance(value, date):
        return _shown(_unbroken(format_date(value, "d MMM y", locale=get_language()[:2])), value)
    return "—" if value is None or value == "" else value


def amount(minor: int | None, currency: str) -> str:
    if minor is None:
        return ""
    shown = _shown(_unbroken(show_money(minor, currency)), money.to_decimal(minor))
    shown.currency = currency
    return shown


def days(first: date, last: date) -> str:
    return format_html("{} – {}", show(first), show(last))


def badge(text: object, tone: str = "plain") -> str:
    """`tone` is good, warning, bad or plain."""
    return format_html('<span class="badge badge-{}">{}</span>', tone, text)


def status(row: Any, field: str = "status") -> str:
    tone = next((tone for tone, values in _TONES.items() if getattr(row, field) in values), "plain")
    return badge(getattr(row, f"get_{field}_display")(), tone)


def url_of(row: Model) -> str:
    return reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_change", args=[row.pk])


def list_url(model: type[Model]) -> str:
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")


def link(row: Model | None, text: object = None) -> str:
    if not row:
        return ""
    return _shown(format_html('<a class="link" href="{}">{}</a>', url_of(row), text or row), text or row)


def with_note(value: object, *notes: object) -> str:
    """A value with a line of small print under it."""
    line = format_html_join("", "<span>{}</span>", zip(filter(None, notes)))
    shown = _shown(format_html('{}<span class="remark">{}</span>', value, line), value)
    shown.notes = [note for note in notes if note]
    return shown


def button(url: str, label: StrOrPromise) -> str:
    return format_html('<a class="act" href="{}">{}</a>', url, label)


def button_group(*buttons: str) -> str:
    """For a row: the first button shows, and the others are in a menu. Blanks and repeats are dropped."""
    main, *others = _distinct(buttons) or [""]
    menu = _menu(others, format_html('<span aria-hidden="true">{}</span>', "⋯")) if others else ""
    return format_html('<span class="acts">{}{}</span>', main, menu)


def toolbar(*buttons: str) -> list[str]:
    """The same for the `buttons` of a page or a panel, which has room for two without a menu."""
    found = _distinct(buttons)
    if not found:
        return []
    main, *others = found
    led = format_html('<span class="leading">{}</span>', main)
    return [led, _menu(others, _("More actions")) if others[1:] else others[0]] if others else [led]


def is_dangerous(button: str) -> bool:
    return button.startswith('<a class="act act-dangerous"')


def _distinct(buttons: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, buttons)))


def _menu(buttons: Sequence[str], face: StrOrPromise) -> str:
    # A popover is drawn above the whole page, so no table can clip it. `admin.js` opens and places it.
    return format_html(
        '<span class="more"><button type="button" class="act" aria-label="{}" aria-expanded="false" data-menu>'
        '{}</button><span class="menu" popover>{}</span></span>',
        _("More actions"),
        face,
        format_html_join("", "{}", zip(buttons)),
    )


def button_to(row: Model, label: StrOrPromise) -> str:
    return button(url_of(row), label)


def copy_button(text: str, label: StrOrPromise) -> str:
    return format_html(
        '<button type="button" class="act" data-copy="{}" data-copied="{}">{}</button>',
        text,
        _("Copied"),
        label,
    )


def person(user: Any) -> str:
    return str(user.get_full_name() or user.username) if user else ""


def who(actor: str) -> str:
    named = {SYSTEM: _("automatically"), CUSTOMER: _("the customer")}
    return str(named.get(actor, actor.removeprefix("staff:")))


def _unbroken(text: str) -> str:
    return format_html('<span class="unbroken">{}</span>', text)


OWNER = Column(_("customer"), lambda row: link(row.customer), "customer__name")
OWNER_SEARCH = ["customer"]
SEARCH_HINT = _("Name, INN, email, product id or invoice number")
