from django.db import connection
from django.test.utils import CaptureQueriesContext
from prometheus_client.parser import text_string_to_metric_families

from api import keys


def scrape(client, secret):
    answer = client.get("/metrics", headers={"Authorization": f"Bearer {secret}"})
    families = text_string_to_metric_families(answer.content.decode())
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


def test_metrics_need_a_key_that_is_still_valid(db, client):
    key, secret = keys.issue("prometheus", read_only=True)
    assert scrape(client, secret)["dozhim_watchdog_timestamp_seconds",] == 0
    keys.revoke(key)
    for headers in ({}, {"Authorization": f"Bearer {secret}"}):
        assert client.get("/metrics", headers=headers).status_code == 401


def test_a_scrape_gives_the_last_rounds_figures_in_four_queries(watch, story, client):
    _key, secret = keys.issue("prometheus", read_only=True)
    story.subscriber("link", paid_until="02-02")
    story.subscriber("link", paid_until="02-04")
    story.run_to("02-03")
    story.jump_to("02-04 11:00")
    watch()

    with CaptureQueriesContext(connection) as queries:
        figures = scrape(client, secret)
    assert len(queries) == 4
    assert figures["dozhim_check_failing", "past_due_missed"] == 1
    assert figures["dozhim_check_age_seconds", "past_due_missed"] == 3600
    assert figures["dozhim_check_failing", "paused"] == 0
    assert figures["dozhim_subscriptions", "past_due"] == 1
    assert figures["dozhim_subscriptions", "suspended"] == 0
    assert figures["dozhim_overdue_invoices", "RUB"] == 1
    assert figures["dozhim_work_due", "customers"] == 2
    assert figures["dozhim_job_failing", "watchdog"] == 0
