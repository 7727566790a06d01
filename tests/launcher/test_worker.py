import os
import sys

import pytest
from celery import Celery
from redis import Redis

from billing_project.local import servers
from billing_project.local.processes import Child
from billing_project.local.up import CELERY
from tests.support.processes import ROOT, wait_for

# With two processes, a worker that holds one task in hand is still asking Redis for another.
WORKER = [sys.executable, "-m", *CELERY, "worker", "--concurrency=2", "--include=tests.launcher.errands"]


def send_errand(url, path):
    with Celery(broker=url, set_as_current=False, fixups=[]) as app, app.connection_for_write() as connection:
        app.send_task("errand", [str(path)], queue="customers", connection=connection)


@pytest.mark.long_run
def test_a_busy_worker_with_a_task_in_hand_outlives_redis(tmp_path):
    *under_way, in_hand, later = (tmp_path / name for name in ("one", "two", "in hand", "later"))
    arguments = (tmp_path / "redis", tmp_path / "redis.log", "secret")
    with servers.redis(*arguments) as (redis, url), Redis.from_url(url) as queues:
        environment = os.environ | {"REDIS_URL": url, "TMPDIR": str(tmp_path), "PYTEST_XDIST_WORKER": ""}
        with Child("worker", WORKER, tmp_path / "worker.log", cwd=ROOT, env=environment) as worker:
            for path in under_way:
                send_errand(url, path)
                worker.wait_until(path.exists)
            send_errand(url, in_hand)
            wait_for(lambda: not queues.llen("customers") and queues.info()["blocked_clients"])

            redis.process.kill()
            worker.wait_until(lambda: "Connection to broker lost" in worker.output())
            for path in under_way:
                path.unlink()

            with servers.redis(*arguments):
                send_errand(url, later)
                worker.wait_until(later.exists)
                for path in (in_hand, later):
                    path.unlink(missing_ok=True)
