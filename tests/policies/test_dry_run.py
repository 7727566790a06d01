"""`run_billing --dry-run`."""

import io

import pytest
from django.core.management import CommandError, call_command

from billing import balance, pausing
from billing.engine import step
from billing.forecasts import forecast
from core import clock
from dunning import brakes
from tests.story import day, everything_stored, roubles
from tests.support.commands import invoice, run
from tests.support.import_files import CARD, imported, load, row


def dry_run(*arguments):
    call_command("run_billing", "--dry-run", *arguments, stdout=(out := io.StringIO()))
    return out.getvalue().replace("\xa0", " ").splitlines()


def test_a_paused_import_is_forecast_as_it_then_goes_once_released(story, settings, mailoutbox):
    settings.SANDBOX = False
    load(row("a", **CARD, paid_until="2027-02-05"), row("b", paid_until="2027-06-01"))
    settings.SANDBOX = True
    imported().save_card("insufficient_funds")
    brakes.pause("moving in", now=clock.now(), actor="test")
    before = everything_stored()
    lines = dry_run("--days", "14")
    assert (everything_stored(), mailoutbox) == (before, [])
    assert "Billing is paused" in lines[1]
    assert "not yet released: 2" in lines[2]
    assert [line for line in lines if "Клиент" in line] == ["a: Клиент a (as if released)"]

    brakes.resume()
    brakes.release_imported(None, now=clock.now(), actor="test")
    story.run_to("02-15")
    assert (
        [line[7:12] for line in lines if "is charged" in line]
        == [one[:5] for one in imported().charges]
        != []
    )
    assert [line[7:12] for line in lines if "letter is" in line] == [one[:5] for one in imported().letters]
    assert any(line.startswith("  2027-02-12 10:00") and "Suspended" in line for line in lines)
    assert ["1", "suspended"] in [line.split()[:2] for line in lines]


def test_imported_debts_that_await_release_are_forecast_too(story, history, settings):
    story.customer("a")
    settings.SANDBOX = False
    run(*history(invoice("old-1", total="70")))
    settings.SANDBOX = True
    lines = dry_run("--days", "5")
    assert "Imported invoices not yet released: 1" in lines[1]
    assert any("overdue notice" in line and "70.00" in line for line in lines)


def test_without_days_it_is_what_is_due_now_for_every_batch(story, monkeypatch):
    monkeypatch.setattr(forecast, "BATCH_SIZE", 2)
    assert dry_run()[-1] == "Nothing is due."
    for _customer in range(3):
        story.subscriber("link", paid_until="02-01", name="Two\nlines")
    lines = dry_run()
    assert [line for line in lines if "lines" in line] == [f"c{n}: Two lines" for n in (1, 2, 3)]
    assert {line[2:12] for line in lines if line.startswith("  2027")} == {"2027-02-01"}


def test_it_says_when_the_brake_would_come_on(story, settings):
    settings.BILLING_BRAKE_COUNT = 1
    for _customer in range(2):
        story.subscriber("link", paid_until="02-01")
    assert dry_run("--days", "8")[-1].startswith("2027-02-08: 2 suspensions would set off the brake")


@pytest.mark.parametrize(
    "arguments", [["--days", "3"], ["--dry-run", "--days=-1"], ["--dry-run", "--days=367"]]
)
def test_bad_arguments_bill_nobody(story, arguments):
    anna = story.subscriber("link", paid_until="02-01")
    with pytest.raises(CommandError, match="--days"):
        call_command("run_billing", *arguments)
    assert anna.invoices == []


def test_a_failing_customer_fails_the_command(story, monkeypatch):
    story.subscriber("link")
    monkeypatch.setattr(step, "step", lambda account: 1 / 0)
    with pytest.raises(CommandError, match="failed for 1"):
        dry_run()


def test_a_pause_its_end_and_the_usage_so_far_are_forecast_with_their_amounts(story):
    story.metered_plan("api", 1000, included=10, can_pause=True)
    anna = story.subscriber("card", plan="api", paid_until="02-10", card=["ok"])
    anna.do(pausing.pause, day("02-13"))
    anna.use(160)
    with anna.acting() as account:
        balance.give_credit(account, roubles(50), "Sorry")
    before = everything_stored()
    lines = [line.removeprefix("  2027-") for line in dry_run("--days", "12")]
    assert everything_stored() == before
    assert lines[2:11] == [
        "02-01 12:00  A letter is sent: included usage is used up.",
        "02-07 10:00  A letter is sent: reminder before a charge for usage. RUB 100.00",
        "02-10 10:00  “Api”: Paused (the pause began).",
        "02-10 10:00  An invoice for RUB 150.00 is issued, due on 10 February 2027. "
        "Of that, RUB 150.00 is the usage so far.",
        "02-10 10:00  The card is charged RUB 100.00.",
        "02-10 10:00  A letter is sent: pause is ending. RUB 1,000.00",
        "02-10 10:00  A letter is sent: overdue notice. RUB 100.00",
        "02-13 10:00  “Api”: Active (the pause ended).",
        "02-13 10:00  An invoice for RUB 1,000.00 is issued, due on 13 February 2027.",
    ]
    assert [line.split() for line in lines[-2:]] == [["1", "paused"], ["1", "resumed"]]
