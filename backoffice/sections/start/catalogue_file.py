"""Plans, policies and wording as one file, to take from a sandbox to a live system."""

import json
from collections.abc import Iterator
from typing import Any, cast

from django import forms
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html_join
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backfills import catalogue, catalogue_dump
from backfills.command import Faults
from backoffice import display, navigation
from backoffice.forms import StaffForm
from backoffice.panels import Panel
from backoffice.roles import Ability
from backoffice.staff_actions import Action, Call, buttons

_MOST_ERRORS = 50
_SECTIONS = {
    "meters": _("meter"),
    "plans": _("plan"),
    "promo_codes": _("promo code"),
    "policies": _("policy"),
    "defaults": _("default for"),
    "customers": _("customer"),
    "wording": _("letter"),
}
# Enough to know a new plan by.
_OF_NEW_ROWS = ("name", "price", "currency", "interval")
_LIMIT = _("A TOML file of up to 1 MB.")


@navigation.page("catalogue-file/", "catalogue-file", needs=Ability.SET_RULES)
def catalogue_page(request: HttpRequest) -> HttpResponse:
    taking = Panel(
        _("Take from here"),
        note=_(
            "One file holds the plans, add-ons, meters and usage rates, the policies with their defaults, and your "
            "wording of letters. It holds no customers, promo codes, keys or passwords."
        ),
        buttons=[display.button(reverse("admin:catalogue-download"), _("Download the file"))],
    )
    bringing = Panel(
        _("Bring in here"),
        note=_("You see every change first. What the file leaves out stays as it is."),
        buttons=buttons(request, "load-catalogue"),
    )
    return navigation.render(request, _("From sandbox to live"), panels=[taking, bringing])


@navigation.page("catalogue-file/download/", "catalogue-download", needs=Ability.SET_RULES)
def download(request: HttpRequest) -> HttpResponse:
    headers = {"Content-Disposition": 'attachment; filename="dozhim-catalogue.toml"'}
    return HttpResponse(catalogue_dump.as_toml(), "application/toml; charset=utf-8", headers=headers)


class FileForm(StaffForm):
    file = forms.FileField(label=_("file"), help_text=_LIMIT)

    def clean_file(self) -> bytes:
        file = cast(UploadedFile, self.cleaned_data["file"])
        if (file.size or 0) > catalogue.MAX_BYTES:
            raise forms.ValidationError(gettext("The file is too large. %(limit)s") % {"limit": _LIMIT})
        return cast(bytes, file.read())


def _load(call: Call) -> list[catalogue.Change]:
    try:
        return catalogue.load(call.data["file"], now=call.now, actor=call.actor)
    except Faults as faults:
        verdict = gettext("Nothing was changed. Errors: %(count)s.") % {"count": len(faults.lines)}
        raise ValidationError([verdict, *faults.lines[:_MOST_ERRORS]]) from None


def _preview(call: Call) -> Panel:
    with transaction.atomic():
        before, changes, after = catalogue_dump.document(), _load(call), catalogue_dump.document()
        transaction.set_rollback(True)

    def details(change: catalogue.Change) -> str:
        old, new = (one.get(change.section, {}).get(change.key) for one in (before, after))
        if new and old is None and change.section in ("plans", "meters", "policies"):
            return ", ".join(str(new[name]) for name in _OF_NEW_ROWS if name in new)
        return format_html_join("", "<div>{}</div>", zip(_differences(old, new)))

    said: dict[tuple[str, str], list[catalogue.Change]] = {}
    for change in changes:
        said.setdefault((change.section, change.key), []).append(change)
    return Panel(
        _("Nothing is loaded yet"),
        note=_("Subscriptions keep their prices, and unpaid invoices keep the policy they started with.")
        if changes
        else _("Everything is as the file says."),
        headings=[_("what"), _("code"), _("result"), _("details")],
        rows=[
            [_SECTIONS[section], key, "; ".join(one.text for one in its), details(its[0])]
            for (section, key), its in said.items()
        ],
    )


def _differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    if (
        isinstance(old or {}, dict)
        and isinstance(new or {}, dict)
        and (old or new)
        and "features" not in path
    ):
        for name in {**(old or {}), **(new or {})}:
            yield from _differences(
                (old or {}).get(name, ""), (new or {}).get(name, ""), f"{path}.{name}".lstrip(".")
            )
    elif old != new:
        yield f"{path}: {_shown(old)} → {_shown(new)}".removeprefix(": ")


def _shown(value: Any) -> str:
    return (value or "—") if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


@Action("load-catalogue", _("Load from a file"), Ability.SET_RULES, form=FileForm, preview=_preview)
def load(call: Call) -> str:
    if changes := _load(call):
        return gettext("Loaded. Changes: %(count)s.") % {"count": len(changes)}
    return gettext("Everything is as the file says.")
