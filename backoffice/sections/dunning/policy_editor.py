"""Editing a policy: nothing is saved until its calendar, its letters and its effect on debtors have been shown."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation, roles
from backoffice.roles import Ability
from backoffice.sections.dunning import policy_preview
from billing.forecasts import samples
from billing.forecasts.policy_trial import SAMPLE_SIZES
from core import clock
from dunning import policies
from dunning.models import LONGEST, Policy, PolicyVersion
from subscriptions.models import Collection

_DAY_LISTS = ("reminder_days", "charge_days", "notice_days")
_CALENDAR = (
    "reminder_days",
    "charge_days",
    "past_due_day",
    "notice_days",
    "limited_day",
    "closed_day",
    "suspend_day",
)
_GROUPS = (
    (_("Calendar"), _CALENDAR),
    (
        _("When grace is over"),
        ("ends_in", "fallback_plan_code", "retention_days", "retention_notice_days", "keeps_anchor"),
    ),
    (_("With no day on which grace ends"), ("overdue_invoice_limit", "overdue_day_limit", "warning_days")),
)


class DaysField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return ", ".join(map(str, value)) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[int]:
        # Word processors turn a minus into a dash.
        words = re.findall(r"[^\s,;]+", re.sub("[\u2212\u2013\u2014]", "-", super().clean(value)))
        if not all(re.fullmatch(r"[-+]?[0-9]{1,3}", word) for word in words):
            raise forms.ValidationError(_("Write whole days with commas between them, such as 0, 3, 5."))
        return [int(word) for word in words]


class RulesForm(forms.ModelForm[PolicyVersion]):
    based_on = forms.IntegerField(widget=forms.HiddenInput)
    collection = forms.ChoiceField(
        label=_("show the letters for"),
        choices=[("", _("The usual way of paying")), *Collection.choices],
        required=False,
    )
    sample_size = forms.TypedChoiceField(
        label=_("debtors to preview, at most"),
        choices=[(size, size) for size in SAMPLE_SIZES],
        coerce=int,
        required=False,
    )
    move_cases = forms.TypedChoiceField(
        label=_("running cases"),
        choices=[
            ("", _("Leave them as they are. Only invoices issued from now on get the new version.")),
            ("yes", _("Move them to the new version. Nobody loses access before the day a letter named.")),
        ],
        coerce=bool,
        empty_value=False,  # type: ignore[arg-type]  # the stubs allow only text
        required=False,
        initial="",
        widget=forms.RadioSelect,
    )

    class Meta:
        model = PolicyVersion
        fields = policies.RULES

    def __init__(self, data: Any, latest: PolicyVersion) -> None:
        initial = {**forms.model_to_dict(latest, policies.RULES), "based_on": latest.number}
        super().__init__(data, initial=initial, instance=PolicyVersion(policy=latest.policy, number=0))
        for name in _DAY_LISTS:
            stock = self.fields[name]
            self.fields[name] = DaysField(
                label=stock.label, help_text=stock.help_text, required=False, max_length=6 * LONGEST
            )
        for name in _CALENDAR:
            self.fields[name].widget.attrs["data-days"] = "many" if name in _DAY_LISTS else "one"

    @property
    def groups(self) -> list[tuple[object, Sequence[forms.BoundField]]]:
        return [(title, [self[name] for name in names]) for title, names in _GROUPS]


@navigation.page("policies/<uuid:pk>/edit/", "policy_editor", needs=Ability.SET_RULES)
def edit(request: HttpRequest, pk: UUID) -> HttpResponse:
    policy, now = get_object_or_404(Policy, pk=pk), clock.now()
    latest = policy.versions.latest("number")
    form = RulesForm(request.POST.copy() if request.method == "POST" else None, latest)
    preview: dict[str, Any] = {}
    if form.is_valid():
        draft = form.instance
        seen = salted_hmac("policy preview", repr([getattr(draft, name) for name in policies.RULES]))
        if "save" in request.POST and request.POST.get("seen") != seen.hexdigest():
            messages.warning(request, _("Not saved yet: check the preview of your latest changes first."))
        elif "save" in request.POST:
            try:
                return _save(request, form, now)
            except policies.EditedMeanwhile as refusal:
                form.data["based_on"] = latest.number  # type: ignore[index]  # a copy, so it can change
                messages.error(request, str(refusal))
        collection = form.cleaned_data["collection"] or samples.usual_collection(draft)
        preview = {
            "seen": seen.hexdigest(),
            "calendars": policy_preview.calendars(latest, draft),
            "letters": policy_preview.letters(draft, collection, now),
            **policy_preview.effect(draft, form.cleaned_data["sample_size"] or SAMPLE_SIZES[0], now),
        }
    title = gettext("Edit the policy “%(policy)s”") % {"policy": policy}
    return navigation.render(
        request, title, "backoffice/policies/edit.html", form=form, back=display.url_of(policy), **preview
    )


def _save(request: HttpRequest, form: RulesForm, now: datetime) -> HttpResponse:
    based_on = form.cleaned_data["based_on"]
    version = policies.publish_edit(
        form.instance,
        based_on=based_on,
        move_cases=form.cleaned_data["move_cases"],
        now=now,
        actor=roles.actor(request),
    )
    if version.number == based_on:
        messages.info(request, _("Nothing has changed, so no version was made."))
    elif version.moves_cases:
        news = _("Version %(number)s is saved. Running cases move to it with the next billing run.")
        messages.success(request, news % vars(version))
    else:
        news = _(
            "Version %(number)s is saved. It is for new invoices: running cases keep the version they have."
        )
        messages.success(request, news % vars(version))
    return redirect(display.url_of(version.policy))


@navigation.page("policies/<uuid:pk>/letters/", "policy_letters", needs=Ability.VIEW)
def show_letters(request: HttpRequest, pk: UUID) -> HttpResponse:
    latest = get_object_or_404(Policy, pk=pk).versions.latest("number")
    asked = request.GET.get("collection", "")
    collection = asked if asked in Collection.values else samples.usual_collection(latest)
    return navigation.render(
        request,
        gettext("Letters of the policy “%(policy)s”") % {"policy": latest.policy},
        "backoffice/policies/letters.html",
        collections=Collection.choices,
        collection=collection,
        letters=policy_preview.letters(latest, collection, clock.now()),
    )
