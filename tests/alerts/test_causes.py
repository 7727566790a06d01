"""System status, the banner, alerts and `check_billing` name the same cause, and the right one."""

import re
import socket
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import connection
from django.test import override_settings
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from backoffice.display import url_of
from billing.engine import tick
from core import clock
from core.models import Controls, Heartbeat
from core.nudges import Queue
from dunning import brakes
from monitoring import causes, diagnosis, jobs, pulse, watchdog
from monitoring.pulse import SCHEDULER, Pulse
from payments.models import GatewayState
from tests.story import moment
from tests.support import b2b

WORKERS = [pulse.listener(queue) for queue in Queue]
RUNS = [tick.BEAT, *Queue]


def ago(minutes):
    return timezone.now() - timedelta(minutes=minutes)


def heard(minutes, *names, **fields):
    return {name: Heartbeat(name, ago(minutes), **{"completed_at": ago(minutes), **fields}) for name in names}


def named():
    return {
        one.cause.key: [finding.name for finding in one.symptoms]
        for one in diagnosis.diagnose(watchdog.findings(clock.now()))
    }


def mail_to(deaf):
    deaf.bind(("127.0.0.1", 0))
    backend = "django.core.mail.backends.smtp.EmailBackend"
    return override_settings(EMAIL_BACKEND=backend, EMAIL_HOST="127.0.0.1", EMAIL_PORT=deaf.getsockname()[1])


def banner(person):
    found = re.search(
        r'class="banner banner-paused" href="/admin/status/">(.*?)<u>', person.read("/admin/"), re.S
    )
    return found and " ".join(re.sub("<.*?>", "", found[1]).split())


def test_the_heartbeats_tell_which_process_has_stopped():
    well = heard(1, SCHEDULER, *WORKERS, *RUNS)
    no_tick, failed_call = heard(3, *RUNS), heard(0, "redis", error="refused")
    for expected, beats in [
        ([], well),
        ([], well | heard(2, *WORKERS, *RUNS)),  # a restart
        ([], well | failed_call),
        ([], well | heard(9, "messages")),  # a worker held up by a slow mail server
        ([], heard(4, *RUNS)),  # cron, and no Celery
        ([], heard(60, SCHEDULER, *WORKERS) | heard(4, *RUNS)),  # cron, since Celery was given up
        (["worker_dead"], well | no_tick | heard(3, *WORKERS)),
        (["beat_dead"], well | no_tick | heard(3, SCHEDULER)),
        (["worker_and_beat_dead"], heard(3, *well)),
        (["worker_and_beat_dead"], {}),
        (["worker_stuck"], well | heard(6, *RUNS)),
        (["redis_down"], well | heard(0, SCHEDULER, completed_at=None)),
        (["redis_down"], heard(3, *well) | failed_call),
        (["customers_unserved"], well | no_tick | heard(3, "worker:customers")),
        (["messages_unserved"], well | heard(3, "messages", "worker:messages")),
    ]:
        found = diagnosis.stoppages(Pulse(Controls(installed_at=ago(60)), beats, timezone.now()))
        assert [one.cause.key for one in found] == expected, beats


def test_every_check_has_advice_and_every_job_a_name():
    checks = {check.name for check in (*watchdog.WATCHES, *watchdog.AUDITS)}
    advised = {name for cause in causes.OF_CHECKS for name in cause.explains}
    assert advised ^ checks == {"paused", "beat_silent", "queue_unserved", "gateway_down", "database_full"}
    assert {*causes.WORKER_DEAD.explains, *causes.GATEWAY_DOWN.explains} <= checks
    assert set(settings.BILLING_CHORES) <= set(jobs.JOBS)


def test_a_new_installation_raises_no_alarm_and_shows_no_job_as_green(db, boss):
    page = boss.read("/admin/status/")
    assert ("Has not run yet" in page, "badge-good" in page, banner(boss)) == (True, False, None)
    Controls.objects.update(installed_at=ago(60))
    assert "Neither the worker nor the scheduler is running" in boss.read("/admin/status/")
    assert banner(boss) is None


def test_the_banner_and_health_notice_a_dead_scheduler_together(db, boss, health):
    for minutes, failing in [(2, []), (3, ["beat_silent"])]:
        Heartbeat.objects.all().delete()
        Heartbeat.objects.bulk_create((heard(0, *WORKERS) | heard(minutes, SCHEDULER, *RUNS)).values())
        assert (health(), bool(banner(boss))) == (failing, bool(failing))


def test_a_dead_worker_leads_everywhere_with_its_symptoms_under_it(
    watch, story, boss, staff, health, mailoutbox, capsys
):
    anna, boris = (
        story.subscriber("link", paid_until="02-04"),
        story.subscriber("card", paid_until="02-03", card=["ok"]),
    )
    story.tick()
    assert banner(boss) is None
    story.jump_to("02-04 11:00")
    Heartbeat.objects.update(ran_at=ago(6), completed_at=None)
    Heartbeat.record(SCHEDULER, completed_at=timezone.now())

    assert named() == {"worker_dead": health()}
    assert health()[-4:] == ["beat_silent", "queue_unserved", "work_stalled", "periods_unbilled"]
    assert banner(boss) == "Billing has stopped. The worker is not running."
    with CaptureQueriesContext(connection) as queries:
        diagnosis.stopped()
    assert len(queries) == 2
    page = boss.read("/admin/status/")
    assert re.search("<h2>(.*?)</h2>", page)[1] == "The worker is not running"
    assert "Tell an administrator" not in page
    assert "Tell an administrator: administrator." in staff("manager").read("/admin/status/")
    assert url_of(anna.invoices[0]) in page
    assert url_of(boris.customer) in page
    assert re.findall(r'<td>([^<]*)</td><td><span class="badge badge-good">', page) == [
        "Scheduler (beat)",
        "Watchdog",
    ]
    assert watch()[0] == "Billing needs attention: The worker is not running"
    with suppress(CommandError):
        call_command("check_billing")
    lead = f"{causes.WORKER_DEAD.title}.\n{causes.WORKER_DEAD.advice}\n"
    assert capsys.readouterr().out.startswith(lead)
    assert mailoutbox[-1].body.count(lead) == 1

    brakes.pause("Moving servers", now=clock.now(), actor="staff:olga")
    assert (list(named()), banner(boss)) == (["paused", "worker_dead"], "Billing is paused: Moving servers")
    brakes.resume()
    tick.run()
    assert (named(), banner(boss)) == ({}, None)


def test_a_dead_mail_server_shows_at_once_and_on_every_page_once_letters_are_late(story, boss):
    anna = story.subscriber("link", paid_until=None)
    with socket.socket() as deaf, mail_to(deaf):
        tick.run()
        assert "Connection refused" in boss.read("/admin/status/")
        assert (named(), banner(boss)) == ({"mail_down": []}, None)
        story.jump_to("02-01 12:30")
        tick.run()
    assert named() == {"mail_down": ["letters_stuck"]}
    assert url_of(anna.customer) in boss.read("/admin/status/")
    assert banner(boss) == "Part of billing has stopped. The mail server is not taking letters."

    story.jump_to("02-01 13:00")
    tick.run()
    assert "Billing is working" in boss.read("/admin/status/")
    assert banner(boss) is None


def test_trouble_at_a_gateway_and_a_missing_statement_are_two_causes(story, boss):
    anna = story.subscriber("card", paid_until="02-25", card=["gateway_down"])
    b2b.company(story, paid_until="02-01")
    b2b.upload("01-01", "01-29")
    for when in ("02-04 12:00", "02-12 12:00", "02-19 12:00", "02-25 12:00", "02-25 12:40"):
        story.jump_to(when)
        tick.run()
    assert named() == {"gateway_refusing": ["gateway_refusing"], "no_statement": []}
    page = boss.read("/admin/status/")
    assert "/do/upload-statement/" in page
    assert url_of(anna.customer) in page

    GatewayState.objects.update_or_create(name="sandbox", defaults={"down_since": moment("02-25 12:00")})
    story.jump_to("03-01 09:00")
    assert named()["gateway_down"][:3] == ["past_due_missed", "gateway_refusing", "gateway_down"]
    assert named()["no_statement"] == ["staff_tasks_waiting"]
