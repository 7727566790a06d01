"""The words of the watchdog's alerts."""

from collections.abc import Sequence
from datetime import date, datetime, time

from django.utils import timezone
from django.utils.translation import gettext as _

from core import phrases
from customers.models import TimelineEntry
from dunning import kinds
from invoices.models import Invoice
from monitoring.alert_memory import News
from monitoring.channels import Letter
from monitoring.diagnosis import Diagnosis, in_words
from monitoring.watchdog.checks import Finding
from notifications.models import Message
from payments.models import Attempt
from subscriptions import states
from subscriptions.models import Status


def about(news: News, found: Sequence[Diagnosis], undelivered: Sequence[str]) -> Letter:
    if news is News.RECOVERY:
        but = [f"{_('A channel for alerts is failing')}. {failure}" for failure in undelivered]
        return Letter(_("Billing is healthy again"), but or [_("All of the watchdog's checks pass.")])
    subject = _("Billing needs attention: %(cause)s")
    if news is News.REMINDER:
        subject = _("Billing still needs attention: %(cause)s")
    return Letter(subject % {"cause": found[0].cause.title}, in_words(found, _symptom))


def about_channels(news: News, failures: Sequence[str]) -> Letter:
    if news is News.RECOVERY:
        return Letter(_("Alerts get through again"), [_("Every channel for alerts is working.")])
    advice = _("If it is email, letters to customers are probably not going out either.")
    return Letter(_("A channel for alerts is failing"), [*failures, "", advice])


def channel_mended() -> Letter:
    return Letter(_("Alerts get through again"), [_("An earlier alert could not be delivered here.")])


def daily_count(first: date, last: date, found: Sequence[Diagnosis]) -> Letter:
    """Zeros are written out, since a run of them is how a dead job looks."""
    zone = timezone.get_default_timezone()
    days = (datetime.combine(first, time.min, zone), datetime.combine(last, time.max, zone))
    charges = Attempt.objects.filter(finished_at__range=days).exclude(kind=Attempt.Kind.PAGE)
    sent = Message.objects.filter(sent_at__range=days, status=Message.Status.SENT)
    moves = TimelineEntry.objects.filter(at__range=days, kind=states.MOVED)
    counts = [
        (_("Invoices issued: %(count)d"), Invoice.objects.filter(issued_at__range=days)),
        (_("Card charges paid: %(count)d"), charges.filter(state=Attempt.State.SUCCEEDED)),
        (_("Card charges declined: %(count)d"), charges.filter(state=Attempt.State.DECLINED)),
        (_("Overdue notices sent: %(count)d"), sent.filter(kind=kinds.OVERDUE)),
        (_("Final warnings sent: %(count)d"), sent.filter(kind=kinds.FINAL_WARNING)),
        (_("Suspensions: %(count)d"), moves.filter(data__status=Status.SUSPENDED)),
    ]
    period = " – ".join(phrases.show_date(day) for day in sorted({first, last}))
    lines = [line % {"count": rows.count()} for line, rows in counts]
    state = in_words(found, _symptom) or [_("All of the watchdog's checks pass.")]
    return Letter(_("Billing on %(days)s") % {"days": period}, [*lines, "", *state])


def _symptom(finding: Finding) -> str:
    line = f"{finding.name}: {finding.label} ({finding.count})"
    if finding.oldest:
        line += "\n    " + _("Failing since %(time)s") % {"time": f"{finding.oldest:%Y-%m-%d %H:%M %Z}"}
    return line
