"""Rewording letters, one kind and language at a time."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation, roles
from backoffice.panels import Panel
from backoffice.roles import Ability
from backoffice.sections.dunning.policy_preview import letter_panel
from billing.forecasts import samples
from core import clock, phrases
from notifications import wording
from notifications.models import Wording

TITLE = _("Wording of letters")

_MEANINGS = {
    "customer": _("the customer's name"),
    "seller": _("your company's name"),
    "subject": _("the standard subject"),
    "amount": _("what is left to pay"),
    "invoice": _("the invoice number"),
    "due_date": _("the due date"),
    "closing_day": _("the day access closes"),
    "plan": _("the plan's name"),
}


class WordingForm(forms.ModelForm[Wording]):
    class Meta:
        model = Wording
        fields = wording.PARTS
        help_texts = {
            "subject": _("Leave any part empty to keep the standard one."),
            "opening": _("Comes after the greeting. Each line is a paragraph."),
            "closing": _("Comes after the link and the bank details."),
        }

    def __init__(self, data: Any, *, instance: Wording, standard: samples.Sample) -> None:
        super().__init__(data, instance=instance)
        self.placeholders = samples.PLACEHOLDERS[instance.kind]
        if required := ", ".join(f"{{{name}}}" for name in self.placeholders.required):
            facts = {"text": standard.letter.main, "names": required}
            self.fields["main"].help_text = gettext("Replaces “%(text)s” It must include %(names)s.") % facts
        else:
            del self.fields["main"]

    def clean(self) -> None:
        typed = Wording(**{part: self.cleaned_data.get(part, "") for part in wording.PARTS})
        wording.check(typed, self.placeholders)


@navigation.page("wording/", "wording", needs=Ability.VIEW)
def overview(request: HttpRequest) -> HttpResponse:
    own, failures = {(one.kind, one.language): one for one in Wording.objects.all()}, wording.failures()

    def cell(kind: str, language: str) -> str:
        one, failure = own.get((kind, language)), failures.get((kind, language))
        return format_html(
            '<a class="link" href="{}">{}</a> {} {}',
            reverse("admin:reword", args=[kind, language]),
            _("Your own") if one else _("Standard"),
            format_html("{}, {}", display.who(one.changed_by), display.show(one.changed_at)) if one else "",
            display.badge(_("Could not be used"), "bad") if failure else "",
        )

    rows = [
        [capfirst(phrases.term("letter", kind)), *(cell(kind, code) for code, _name in settings.LANGUAGES)]
        for kind in samples.PLACEHOLDERS
    ]
    headings = [_("letter"), *(name for _code, name in settings.LANGUAGES)]
    note = _("A customer gets the wording of their language, under every policy.")
    return navigation.render(request, TITLE, panels=[Panel(note=note, headings=headings, rows=rows)])


@navigation.page("wording/<slug:kind>/<slug:language>/", "reword", needs=Ability.VIEW)
def reword(request: HttpRequest, kind: str, language: str) -> HttpResponse:
    languages, now, which = dict(settings.LANGUAGES), clock.now(), {"kind": kind, "language": language}
    if kind not in samples.PLACEHOLDERS or language not in languages:
        raise Http404
    may_edit = roles.can(request, Ability.SET_RULES)
    if request.method == "POST" and not may_edit:
        raise PermissionDenied
    own = Wording.objects.filter(**which).first() or Wording(**which)
    sample = samples.of_kind(kind, language, now)
    form = WordingForm(request.POST if request.method == "POST" else None, instance=own, standard=sample)
    if form.is_valid() and "save" in request.POST:
        wording.save(own, form.placeholders, now=now, actor=roles.actor(request))
        messages.success(request, _("Saved. Letters sent from now on use this wording."))
        return redirect("admin:wording")
    return navigation.render(
        request,
        f"{capfirst(phrases.term('letter', kind))} · {languages[language]}",
        "backoffice/policies/reword.html",
        form=form if may_edit else None,
        placeholders=[(f"{{{name}}}", _MEANINGS[name]) for name in form.placeholders.allowed],
        sample=None if form.errors else letter_panel(sample, own),
        failure=wording.failures().get((kind, language)),
    )
