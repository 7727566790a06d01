"""Prometheus metrics. A scrape reads what the watchdog's last round stored, so its cost never grows."""

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from api.base import BearerKey, answering_in_json
from api.errors import ApiError
from core.models import Controls, Heartbeat
from monitoring.diagnosis import REMEMBERED
from monitoring.models import Reading

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
# Name: its label, and what it means.
FIGURES = {
    "check_failing": ("check", "How many things a check of the watchdog finds wrong."),
    "check_age_seconds": ("check", "The age of the oldest thing that a check finds wrong."),
    "subscriptions": ("status", "Subscriptions."),
    "overdue_invoices": ("currency", "Unpaid debts past their due date."),
    "work_due": ("queue", "Work that is due and not yet done."),
}


@answering_in_json
@require_safe
def scrape(request: HttpRequest) -> HttpResponse:
    if BearerKey()(request) is None:
        raise ApiError(401, "unauthorized", _("Send a valid API key as 'Authorization: Bearer KEY'."))
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace="dozhim", registry=registry)

    gauge("paused", "1 while the pause switch is on.").set(Controls.load().paused)
    last = Reading.load()
    taken = gauge("watchdog_timestamp_seconds", "When the watchdog last took its figures; 0 if it never has.")
    taken.set(last.taken_at.timestamp() if last.taken_at else 0)
    for name, (label, meaning) in FIGURES.items():
        family = gauge(name, meaning, label)
        for value, figure in last.figures.get(name, {}).items():
            family.labels(value).set(figure)
    # Prometheus keeps the label "job" for itself.
    ran = gauge("job_timestamp_seconds", "When a background job last ran.", "name")
    failing = gauge("job_failing", "1 if a background job's last run raised an error.", "name")
    for job in Heartbeat.objects.exclude(name__startswith=REMEMBERED):
        ran.labels(job.name).set(job.ran_at.timestamp() if job.ran_at else 0)
        failing.labels(job.name).set(bool(job.error))
    return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE)
