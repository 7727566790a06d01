from types import SimpleNamespace

from celery import Celery
from kombu import Queue

from core.models import Heartbeat
from monitoring import celery_pulse, diagnosis
from monitoring.pulse import Pulse


def stopped_by():
    return [one.cause.key for one in diagnosis.stoppages(Pulse.read())]


def test_beat_sends_a_tick_as_it_starts_and_reports_whether_redis_took_it(db, settings, tmp_path):
    for url, causes in (
        (f"redis+socket://{tmp_path}/none", ["redis_down"]),
        (settings.CELERY_BROKER_URL, []),
    ):
        settings.CELERY_BROKER_URL = url
        with Celery(fixups=[], set_as_current=False) as app:
            app.config_from_object("django.conf:settings", namespace="CELERY")
            scheduler = celery_pulse.Scheduler(app, schedule_filename=str(tmp_path / "schedule"))
            scheduler.tick()
            scheduler.close()
            assert (Pulse.read().is_alive("scheduler"), stopped_by()) == (True, causes)
            if not causes:
                assert app.control.purge() >= 1


def test_a_worker_reports_the_queues_that_it_takes_from(db):
    repeated = []
    consumer = SimpleNamespace(
        task_consumer=SimpleNamespace(queues=[Queue("messages")]),
        timer=SimpleNamespace(call_repeatedly=lambda seconds, report: repeated.append(report)),
    )
    celery_pulse.Listening(consumer).start(consumer)
    assert Heartbeat.objects.all().delete()[0] == 1
    repeated[0]()
    assert [one.name for one in Heartbeat.objects.all()] == ["worker:messages"]
