"""What all backfills promise: a dry run, a progress bar, and no harm from a repeat or an interruption."""

from types import SimpleNamespace

import pytest
from django.core.management import call_command
from rich.progress import Progress

from core import clock
from customers.models import Customer
from notifications import feed
from notifications.models import Webhook
from notifications.webhooks import endpoints
from payments.models import ReceivedCallback
from tests.story import everything_stored
from tests.support.commands import EXAMPLES, refused, run

COMMANDS = {
    "anonymise_customer": ["gone"],
    "export_customer": ["acme-42", "out.json"],
    "import_history": [EXAMPLES / "invoices.csv", "--payments", EXAMPLES / "payments.csv"],
    "load_catalogue": [EXAMPLES / "catalogue.toml"],
    "rebuild_due_times": [],
    "replay_callbacks": ["--from", "2027-02-01", "--to", "2027-02-01"],
    "replay_webhooks": ["--from", "2027-02-01", "--to", "2027-02-01"],
    "set_invoice_number": [20001],
}


@pytest.fixture(params=COMMANDS)
def command(request, story, tmp_path, monkeypatch, start_receiver):
    monkeypatch.chdir(tmp_path)
    endpoints.add(start_receiver().url)
    story.subscriber("transfer", external_id="acme-42")
    story.customer("gone")
    with feed.locked():
        feed.place_all_events()
    Webhook.objects.update(status="failed", due_at=None)
    ReceivedCallback.objects.create(gateway="sandbox", received_at=clock.now(), state="unknown")
    Customer.objects.update(next_action_at=None)
    return SimpleNamespace(
        line=[request.param, *COMMANDS[request.param]],
        state=lambda: (everything_stored(), {path: path.read_bytes() for path in tmp_path.iterdir()}),
    )


def test_a_dry_run_changes_nothing_and_nor_does_a_repeat(command):
    before = command.state()
    rehearsed = run(*command.line, "--dry-run")
    assert command.state() == before
    assert rehearsed == run(*command.line) + "Dry run: nothing was saved.\n"
    after = command.state()
    assert after != before
    if command.line[0] == "anonymise_customer":
        assert "An anonymised customer loses theirs" in refused(*command.line)
    else:
        run(*command.line)
    assert command.state() == after


def test_an_interrupted_run_leaves_nothing_and_the_next_one_finishes(command, monkeypatch, capsys):
    def until_the_last_loop_ends(self, items, description):
        yield from items
        if description != "Checking":
            raise KeyboardInterrupt

    before = command.state()
    with monkeypatch.context() as patch:
        patch.setattr(Progress, "track", until_the_last_loop_ends)
        assert "Interrupted" in refused(*command.line)
    assert command.state() == before
    call_command(*map(str, command.line))
    assert command.state() != before
    assert "100%" in capsys.readouterr().err
