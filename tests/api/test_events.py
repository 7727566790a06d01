import threading

from django.db import transaction

from notifications import feed
from notifications.models import Event
from tests.support.api import emit


def test_an_event_that_commits_late_is_not_skipped(api, story, in_thread):
    slow, quick = story.customer("slow"), story.customer("quick")
    written, may_commit = threading.Event(), threading.Event()

    def commit_late():
        with transaction.atomic():
            emit(slow)
            written.set()
            assert may_commit.wait(30)

    late = in_thread(commit_late)
    assert written.wait(30)
    emit(quick)
    (first,) = api.items("/events")
    may_commit.set()
    late.result()
    (second,) = api.items(f"/events?after={first['position']}")

    assert [event["data"]["customer"] for event in (first, second)] == ["quick", "slow"]
    assert second["id"] < first["id"], "the late event must be the one that was written first"


def test_processes_that_place_at_once_leave_no_gap_or_repeat(story, in_thread):
    emit(story.customer(), 60)
    for placer in [in_thread(lambda: [feed.place_events(5) for _ in range(4)]) for _ in range(4)]:
        placer.result()
    assert list(Event.objects.order_by("pk").values_list("position", flat=True)) == list(range(1, 61))


def test_the_feed_is_read_in_pages_with_no_worker_running(reader, story):
    emit(story.customer(), 101)
    first = reader.get("/events")
    last = reader.get(f"/events?after={first['next']}")
    assert [event["position"] for event in first["items"] + last["items"]] == list(range(1, 102))
    assert last["next"] is None
