import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from backfills.subscriber_import import subscribers
from core import clock
from customers.models import StaffTask
from dunning import brakes
from invoices.models import Invoice
from notifications.models import Message
from payments.models import Attempt, Consent
from subscriptions.models import Subscription
from tests.story import day, everything_stored
from tests.support.factories import UserFactory
from tests.support.import_files import CARD, as_csv, counts, imported, load, row


def test_a_russian_excel_file_arrives_with_all_its_values(story):
    text = (
        "Клиенты\r\n\r\nКод клиента;Название;Почта;ИНН;КПП;Тариф;Способ оплаты;Оплачено до;Цена;Количество\r\n"
        "007;ООО «Ёж»;ezh@example.com ;1234567894;123401001;PRO;Счет;14.03.2027;12 500,50;3\r\n"
    )
    assert counts(subscribers.import_subscribers(text.encode("cp1251"), now=clock.now())) == (1, 0, 0)
    customer, held = imported("007").customer, imported("007").subscription
    assert (customer.name, customer.email, customer.kind) == ("ООО «Ёж»", "ezh@example.com", "company")
    assert (customer.inn, customer.kpp) == ("1234567894", "123401001")
    assert (held.plan.code, held.collection, held.paid_until) == ("pro", "transfer", day("03-14"))
    assert (held.status, held.price, held.quantity) == ("active", 1_250_050, 3)


def test_the_import_does_nothing_itself_and_its_summary_foretells_the_next_tick(story):
    due = {"paid_until": "2027-02-01"}
    summary = load(
        row("card", **CARD, **due),
        row("covered", **CARD, **due, credit="1000"),
        row("debtor", status="past_due", paid_until="2027-01-20"),
        row("link", paid_until="2027-02-04"),
        row("link-later", paid_until="2027-02-05"),
        row("transfer", collection="transfer", paid_until="2027-02-11"),
        row("postpaid", collection="postpaid", paid_until="2027-01-01"),
        row("trial", status="trial", paid_until="2027-02-03"),
        row("leaving", **CARD, **due, status="cancelling"),
        row("forgotten", **CARD, paid_until="2026-11-01"),
    )
    assert [model.objects.count() for model in (Invoice, Attempt, Message)] == [0, 0, 0]
    assert summary.next_tick == {"invoices": 6, "card_charges": 1, "cancellations": 1, "late_renewals": 1}
    story.tick()
    assert summary.next_tick == {
        "invoices": Invoice.objects.count(),
        "card_charges": Attempt.objects.count(),
        "cancellations": Subscription.objects.filter(status="cancelled").count(),
        "late_renewals": StaffTask.objects.filter(kind=brakes.LATE_RENEWAL).count(),
    }


def test_only_a_renewing_card_subscription_with_consent_is_charged(story):
    rows = {
        "charged": CARD,
        "trial": {**CARD, "trial_ends": "2027-03-01"},
        "cancelling": {**CARD, "status": "cancelling"},
        "dated": {**CARD, "cancel_on": "2027-02-10"},
        "cancelled": {**CARD, "status": "отменена"},
        "suspended": {**CARD, "status": "suspended", "credit": "5"},
        "unasked": {**CARD, "consent_date": ""},
        "tokenless": {"collection": "card"},
        "link": {**CARD, "collection": ""},
    }
    summary = load(*(row(name, **columns) for name, columns in rows.items()))
    assert summary.cards_not_charged == {
        "not_renewing": 4,
        "no_consent": 1,
        "no_card": 1,
        "paid_another_way": 1,
    }
    assert "tok-secret" not in str(everything_stored())
    story.run_to("02-28")
    statuses = [imported(name).status for name in ("trial", "dated", "cancelled", "suspended")]
    assert statuses == ["trialing", "active", "cancelled", "suspended"]
    story.run_to("03-02")
    assert [name for name in rows if imported(name).charges] == ["charged", "trial"]
    assert imported("cancelling").status == imported("dated").status == "cancelled"


def test_attested_consent_is_recorded_and_makes_the_card_chargeable(story):
    load(row(collection="card", card_token="tok"), consent_attested="Finance director, by the 2025 terms")
    assert Consent.objects.values_list("source", "wording").get() == (
        "attested",
        "Finance director, by the 2025 terms",
    )
    story.run_to("03-01")
    assert imported().charges == ["03-01 ok"]


def test_the_kept_price_anchor_day_and_credit_shape_the_first_renewal(story):
    shared = {**CARD, "credit": "90"}
    load(row(**shared, paid_until="2027-02-28", anchor_day="31", price="790"), row(**shared, plan="start"))
    assert imported().credit == 90
    story.run_to("02-28")
    [invoice] = imported().invoices
    assert (invoice.total, invoice.period_end, Attempt.objects.get().amount) == (79_000, day("03-31"), 70_000)


def test_an_unknown_manager_becomes_one_user_who_cannot_log_in(story):
    known = UserFactory(is_staff=False, username="olga", email="olga@example.com")
    summary = load(
        row("a", manager="Иван Петров"), row("b", manager="иван петров"), row("c", manager="OLGA@example.com")
    )
    new = imported("a").customer.manager
    assert summary.new_managers == ["Иван Петров"]
    assert (imported("b").customer.manager, imported("c").customer.manager) == (new, known)
    assert (new.has_usable_password(), new.is_active, new.is_staff) == (False, False, False)


def test_in_live_mode_nothing_is_billed_until_staff_release_it(story, settings):
    settings.SANDBOX = False
    assert load(row("a", **CARD, paid_until="2027-02-01")).awaiting_release == 1
    load(row("b"))
    settings.SANDBOX = True
    assert StaffTask.objects.values_list("kind", "blocks_billing").get() == (brakes.IMPORTED, True)
    story.run_to("02-03")
    assert imported().invoices == []
    brakes.release_imported(None, now=clock.now(), actor="test")
    story.tick()
    assert imported().charges == ["02-03 ok"]


def test_a_dry_run_reports_the_same_and_saves_nothing(story):
    rows, before = [row(**CARD, credit="5", manager="new")], everything_stored()
    rehearsal = load(*rows, dry_run=True)
    assert everything_stored() == before
    assert rehearsal.as_json() == {**load(*rows).as_json(), "dry_run": True}


def test_an_error_in_the_last_batch_undoes_the_first(story, monkeypatch):
    monkeypatch.setattr(subscribers, "BATCH_SIZE", 1)
    assert [error.row for error in load(row("a"), row("b", paid_until="2072-01-01")).errors] == [3]
    assert not Subscription.objects.exists()


def test_two_imports_at_once_create_everything_once(story):
    both_parsed = threading.Barrier(2, timeout=30)

    def track(items, description):
        yield from items
        if description == "Checking":
            both_parsed.wait()

    def run(_):
        try:
            return counts(load(*(row(f"c{n}", credit="5", manager="new") for n in range(30)), track=track))
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(run, range(2))) == [(0, 0, 30), (30, 0, 0)]
    assert imported("c0").credit == 5


def test_more_rows_take_no_more_queries(story):
    def queries(names, **columns):
        with CaptureQueriesContext(connection) as captured:
            counts(load(*(row(f"c{n}", **CARD, credit="5", **columns) for n in names)))
        return len(captured)

    assert queries(range(3)) >= queries(range(10, 70))
    assert queries(range(3), price="7") >= queries(range(10, 70), price="7")


def test_the_command_prints_only_json_and_fails_on_errors(story, tmp_path):
    (path := tmp_path / "list.csv").write_bytes(as_csv(row(paid_until="04/03/2027", price="1.500")))
    with pytest.raises(CommandError) as failure:
        call_command("import_subscriptions", path, "--json", stdout=(out := io.StringIO()))
    assert failure.value.returncode == 1
    assert [error["row"] for error in json.loads(out.getvalue())["errors"]] == [2, 2]

    call_command(
        "import_subscriptions",
        path,
        "--date-order=dmy",
        "--decimal-mark=comma",
        stdout=(out := io.StringIO()),
    )
    assert "1 created, 0 updated, 0 unchanged" in out.getvalue()
    assert (imported().subscription.paid_until, imported().subscription.price) == (day("03-04"), 150_000)
