from collections import defaultdict
from typing import Any

from django import forms
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.display import Column
from backoffice.forms import StaffModelForm
from backoffice.panels import Panel, panel
from backoffice.roles import Ability, can
from backoffice.screens import Screen
from backoffice.staff_actions import Action, Call
from dunning import policies
from dunning.models import Case, Policy, PolicyVersion
from invoices.models import Invoice
from subscriptions.models import Plan


class Policies(Screen):
    model = Policy
    when_empty = _("A policy says when to remind a debtor and when to close access.")
    columns = [
        Column(_("name"), str, "name"),
        "code",
        Column(_("version"), lambda policy: policy.version),
        Column(_("overdue notice days"), lambda policy: ", ".join(map(str, policy.notice_days or ()))),
        Column(_("grace ends on day"), lambda policy: policy.suspend_day),
    ]
    ordering = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        latest = PolicyVersion.objects.filter(policy=OuterRef("pk")).order_by("-number")[:1]
        shown = {"version": "number", "notice_days": "notice_days", "suspend_day": "suspend_day"}
        rules = {name: Subquery(latest.values(field)) for name, field in shown.items()}
        rows: QuerySet[Any] = super().get_queryset(request).annotate(**rules)
        return rows

    def main_button(self, request: HttpRequest, row: Any) -> str:
        return self.extra_buttons(request, row)[0]

    def extra_buttons(self, request: HttpRequest, row: Any) -> list[str]:
        pages = [("policy_editor", _("Edit"))] if can(request, Ability.SET_RULES) else []
        return [
            format_html('<a class="act" href="{}">{}</a>', reverse(f"admin:{name}", args=[row.pk]), title)
            for name, title in (*pages, ("policy_letters", _("See its letters")))
        ]


class Versions(Screen):
    model = PolicyVersion
    starts_at = "dunning_policy_changelist"
    when_empty = _("Each edit of a policy makes a version.")
    related = ["policy"]
    columns = [
        "number",
        Column(_("policy"), lambda version: display.link(version.policy)),
        "created_at",
        Column(_("created by"), lambda version: display.who(version.created_by)),
        "moves_cases",
    ]


@panel(PolicyVersion, 10)
def calendar(request: HttpRequest | None, version: PolicyVersion) -> Panel:
    steps: dict[int | None, list[str]] = defaultdict(list)
    steps[0].append(gettext("Payment is due."))
    for day in version.reminder_days:
        steps[day].append(gettext("A reminder is sent."))
    for day in version.charge_days or [0]:
        steps[day].append(gettext("Saved cards and SBP accounts are charged."))
    steps[version.past_due_day].append(gettext("If unpaid, the subscription is past due."))
    for day in version.notice_days:
        is_final = version.suspend_day is not None and day == version.notice_days[-1]
        steps[day].append(gettext("The final warning is sent.") if is_final else gettext("A notice is sent."))
    steps[version.limited_day].append(gettext("Access becomes limited."))
    steps[version.closed_day].append(gettext("Access closes."))
    steps[version.suspend_day].append(_ending(version))
    rows = [[day, " ".join(steps[day])] for day in sorted(day for day in steps if day is not None)]
    return Panel(
        _("Calendar"), note=" ".join(_afterwards(version)), headings=[_("day"), _("what")], rows=rows
    )


def _ending(version: PolicyVersion) -> str:
    if version.ends_in == PolicyVersion.Ending.CANCELLED:
        return gettext("The subscription is cancelled.")
    return gettext("The subscription is suspended.")


def _afterwards(version: PolicyVersion) -> list[str]:
    sentences = [gettext("Days count from the due date.")]
    if version.suspend_day is None:
        limits = gettext(
            "Once %(overdue_invoice_limit)s invoices are overdue, or one by %(overdue_day_limit)s days, or the "
            "credit limit is passed, a final warning gives %(warning_days)s days. Then:"
        )
        sentences += [limits % vars(version), _ending(version)]
    if version.ends_in == PolicyVersion.Ending.SUSPENDED:
        retention = gettext(
            "After %(retention_days)s days suspended it is cancelled, with %(retention_notice_days)s days of notice."
        )
        sentences.append(retention % vars(version))
    if version.fallback_plan_code:
        sentences.append(
            gettext("Without access, the plan “%(fallback_plan_code)s” applies.") % vars(version)
        )
        if not Plan.objects.filter(code=version.fallback_plan_code, kind=Plan.Kind.BASE).exists():
            sentences.append(gettext("No plan has that code yet."))
    if version.keeps_anchor:
        sentences.append(gettext("Paying after a suspension keeps the renewal date."))
    return sentences


@panel(Policy, 10)
def current_calendar(request: HttpRequest, policy: Policy) -> Panel:
    return calendar(request, policy.versions.latest("number"))


@panel(Policy, 30)
def history(request: HttpRequest, policy: Policy) -> Panel:
    cases = Case.objects.filter(version__policy=policy, receivable__invoices__status=Invoice.Status.OPEN)
    running = dict(cases.values_list("version_id").annotate(Count("pk")))
    rows = [
        [
            display.link(one, f"v{one.number}"),
            one.created_at,
            display.who(one.created_by),
            running.get(one.id, 0),
        ]
        for one in policy.versions.order_by("-number")
    ]
    headings = [_("version"), _("created"), _("created by"), _("running cases")]
    return Panel(_("Versions"), headings=headings, rows=rows)


class CopyForm(StaffModelForm):
    class Meta:
        model = Policy
        fields = ["name", "code"]

    def prepare(self) -> None:
        self.instance, self.initial = Policy(), {}


@Action("copy-policy", _("Make a copy"), Ability.SET_RULES, on=Policy, form=CopyForm)
def copy(call: Call) -> Policy:
    rules = forms.model_to_dict(call.target.versions.latest("number"), policies.RULES)
    policy: Policy = call.form.save()
    policies.publish_version(PolicyVersion(policy=policy, **rules), now=call.now, actor=call.actor)
    return policy
