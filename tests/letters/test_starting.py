"""Live mode does not start with mail that cannot warn anyone."""

import subprocess
import sys

import pytest

from tests.support.processes import LIVE, ROOT, clean_environment, manage
from tests.support.variants import long_except

COMPLAINT = "EMAIL_URL names no mail server"
CELERY = ["-m", "celery", "--app=billing_project.celery"]


@pytest.mark.parametrize(
    "url",
    long_except(
        ["dummymail://", "consolemail://", "memorymail://", "filemail:////dev/null", "smtp://"],
        "consolemail://",
        "smtp://",
    ),
)
def test_no_command_runs_with_mail_that_reaches_nobody(url):
    status, output = manage("check", EMAIL_URL=url)
    assert (status, COMPLAINT in output, "Traceback" in output) == (1, True, False)


@pytest.mark.parametrize(
    "program",
    [
        ["-m", "gunicorn", "--check-config", "billing_project.wsgi"],
        [*CELERY, "worker", "--pool=solo"],
        [*CELERY, "beat", "--schedule={tmp}/schedule"],
    ],
    ids=["web", "worker", "beat"],
)
@pytest.mark.first_case_stands_in
def test_no_server_starts_with_mail_that_reaches_nobody(program, tmp_path):
    nowhere = {"DATABASE_URL": "postgres:////dev/null/unused", "REDIS_URL": "memory://"}
    environment = clean_environment(**LIVE | nowhere | {"EMAIL_URL": "consolemail://"})
    command = [sys.executable, *(word.format(tmp=tmp_path) for word in program)]
    try:
        done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True, timeout=90)
    except subprocess.TimeoutExpired:
        pytest.fail("It started.")
    assert (done.returncode != 0, COMPLAINT in done.stdout + done.stderr) == (True, True)


@pytest.mark.parametrize("sender", ["", "счета@пример.рф", "Billing, Inc <billing@example.com>"])
def test_it_does_not_start_with_a_sender_that_no_server_would_take(sender):
    status, output = manage("check", BILLING_FROM_EMAIL=sender)
    assert (status, "BILLING_FROM_EMAIL must be one address" in output) == (1, True)


def test_a_sender_may_have_a_name_and_an_international_domain():
    assert manage("check", BILLING_FROM_EMAIL="ООО «Пример» <billing@пример.рф>")[0] == 0
