"""What a version of a policy would do, in the shapes that its pages show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from django.conf import settings
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.panels import Panel
from backoffice.sections.dunning.policies import calendar
from billing.forecasts import policy_trial, samples
from billing.forecasts.forecast import Planned
from billing.forecasts.policy_trial import Comparison, Debtor, Totals
from core import phrases
from dunning.models import PolicyVersion
from notifications import wording
from notifications.models import Wording
from subscriptions.models import Status

# Past this many, only the first letter of each kind is shown.
MOST_LETTERS = 15

_SORTS = {
    "invoice": _("Invoices issued"),
    "charge": _("Tries to charge the card or SBP account"),
    "letter": _("Letters sent"),
    Status.PAST_DUE: _("Subscriptions that become past due"),
    "restricted": _("Steps down in access"),
    Status.SUSPENDED: _("Subscriptions suspended"),
    Status.CANCELLED: _("Subscriptions cancelled"),
    Status.PAUSED: _("Subscriptions paused"),
    "resumed": _("Subscriptions that resume"),
}


@dataclass(frozen=True)
class ShownLetter:
    day: int
    name: str
    languages: Sequence[Panel]


def calendars(latest: PolicyVersion, draft: PolicyVersion) -> list[Panel]:
    return [
        replace(calendar(None, latest), title=gettext("Now: version %(number)s") % vars(latest)),
        replace(calendar(None, draft), title=_("New version")),
    ]


def letters(version: PolicyVersion, collection: str, now: datetime) -> list[ShownLetter]:
    own = {(one.kind, one.language): one for one in Wording.objects.all()}
    written = [samples.of_policy(version, collection, code, now) for code, _name in settings.LANGUAGES]
    kinds = [sample.kind for sample in written[0]]
    return [
        ShownLetter(
            same[0].day,
            phrases.term("letter", same[0].kind),
            [letter_panel(one, own.get((one.kind, one.customer.language))) for one in same],
        )
        for place, same in enumerate(zip(*written, strict=True))
        if len(kinds) <= MOST_LETTERS or kinds.index(kinds[place]) == place
    ]


def letter_panel(sample: samples.Sample, own: Wording | None) -> Panel:
    try:
        subject, html = sample.render(own)
    except wording.Unusable:
        # Delivery falls back in the same way.
        subject, html = sample.render(None)
    return Panel(subject, html=html)


def effect(draft: PolicyVersion, most: int, now: datetime) -> dict[str, Any]:
    compared = policy_trial.compare(draft, now=now, most=most)
    return {
        "totals": _totals(compared),
        "failed": [display.link(customer) for customer in compared.failed],
        "debtors": [(debtor, _cut_off(debtor), _days(debtor)) for debtor in compared.debtors],
    }


def _totals(compared: Comparison) -> Panel:
    title = gettext("The next %(days)s days, if nobody pays") % {"days": policy_trial.DAYS}
    shown = len(compared.debtors) + len(compared.failed)
    if not shown:
        return Panel(title, note=_("Nobody has an unpaid invoice under this policy."))
    old, new = Totals(), Totals()
    for debtor in compared.debtors:
        old.add(debtor.old, debtor.customer.currency)
        new.add(debtor.new, debtor.customer.currency)
    counts = {
        "shown": shown,
        "all": shown + compared.left_out,
        "differ": sum(debtor.differs for debtor in compared.debtors),
    }
    if compared.left_out:
        note = gettext(
            "A sample of %(shown)s out of %(all)s debtors, taken first from those not yet suspended. "
            "The figures count the sample only. Treated differently: %(differ)s."
        )
    else:
        note = gettext("Debtors under this policy: %(all)s. Treated differently: %(differ)s.")
    rows = [
        [label, _total(old, sort), _total(new, sort)]
        for sort, label in _SORTS.items()
        if old.counts[sort] or new.counts[sort]
    ]
    return Panel(title, note=note % counts, headings=["", *_sides()], rows=rows)


def _sides() -> list[object]:
    return [_("as things stand"), _("moved to the new version")]


def _total(totals: Totals, sort: str) -> str:
    sums = sorted(totals.sums[sort].items()) if sort not in policy_trial.UNSUMMED else []
    money = format_html_join("", " · {}", ([display.amount(total, currency)] for currency, total in sums))
    return format_html("<b>{}</b>{}", totals.counts[sort], money)


def _cut_off(debtor: Debtor) -> str:
    old, new = debtor.cut_off_on
    if not (old or new):
        return gettext("access is closed already") if debtor.closed_plans else ""
    days = ([display.show(day or _("not in these days"))] for day in dict.fromkeys([old, new]))
    return format_html("{}: {}", _("access closes"), format_html_join(" → ", "{}", days))


def _days(debtor: Debtor) -> Panel:
    currency = debtor.customer.currency
    rows = [
        [
            display.badge(display.show(day), "warning") if policy_trial.differ(old, new) else day,
            _steps(old, currency),
            _steps(new, currency),
        ]
        for day, old, new in debtor.days
    ]
    return Panel(
        note="" if rows else _("Nothing happens in these days."),
        headings=[_("day"), *_sides()],
        rows=rows,
        buttons=[display.link(debtor.customer, _("Open the customer"))],
    )


def _steps(planned: Sequence[Planned], currency: str) -> str:
    return format_html_join("", "<p>{}</p>", ([one.text_with_amount(currency)] for one in planned))
