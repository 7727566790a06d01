"""Add-ons, discounts, groups, pauses and the consent to usage in the subscriber file."""

import io

import openpyxl
import pytest

from backfills.subscriber_import.plan_cells import ItemReader
from backfills.subscriber_import.subscribers import import_subscribers
from backfills.tables.cells import BadCell
from billing import balance, changes, concessions
from core import clock
from invoices.one_off import Item
from subscriptions.models import Plan
from tests.story import day, roubles
from tests.support.commands import invoice, run
from tests.support.import_files import CARD, as_csv, counts, imported, load, row

READER = ItemReader(
    [
        Plan(code="pro", name="Pro"),
        Plan(code="disk", name="Диск", kind="add_on"),
        Plan(code="big", name="Диск, 100 ГБ", kind="add_on"),
        Plan(code="support", name="Поддержка 24/7", kind="add_on"),
    ]
)


def read(cell):
    return {plan.code: quantity for plan, quantity in READER.read_add_ons(cell).items()}


def totals(customer_id="a"):
    return [one.total / 100 for one in imported(customer_id).invoices]


@pytest.mark.usefixtures("in_english")
def test_add_ons_are_read_as_people_type_them():
    for cell in (
        "disk:2,support",
        "disk x 2; support;",
        "Диск х2 + Поддержка 24/7",
        "«Диск» (2 шт.) и поддержка 24/7",
        "2 × DISK | support=1",
        "disk*2 support",
        "диск - 2 шт / support / big: 0",
    ):
        assert read(cell) == {"disk": 2, "support": 1}, cell
    assert (read("Диск, 100 ГБ x 3, Диск"), read("нет"), read(0)) == ({"big": 3, "disk": 1}, {}, {})
    for cell, cause in {
        "disk; Диск": "names disk twice",
        "pro x 2": "base plan",
        "disk x 1,5": "holds '5'",
        "disk x -1": "not the code or name of an add-on",
        "Диск 200 ГБ": "holds 'Диск 200 ГБ'",
        "disk x 999999": "quantity over",
    }.items():
        with pytest.raises(BadCell, match=cause):
            read(cell)


def test_they_are_billed_and_importing_again_neither_loses_nor_doubles_them(story, api):
    story.add_on("disk", 100)
    full = {"Опции": "disk x 2", "Скидка, %": "10 %", "Периодов скидки": "2 мес."}
    first = [
        row("a", **CARD, **full),
        row("b", **CARD, **full),
        row("c", **CARD, **{**full, "Периодов скидки": ""}),
    ]
    assert (counts(load(*first)), counts(load(*first))) == ((3, 0, 0), (0, 0, 3))
    assert api.items("/reports/mrr")[0]["mrr"] == "3480.00", "a discount for good holds already"
    Plan.objects.filter(code="disk").update(price=roubles(500))
    later = [
        row("a", paid_until="2027-04-01"),
        row("b", add_ons="нет", discount="нет"),
        row("c", add_ons="disk"),
    ]
    assert (counts(load(*later)), counts(load(*later))) == ((0, 3, 0), (0, 0, 3))
    story.run_to("05-01")
    assert [totals(one) for one in "abc"] == [[1080, 1200], [1000] * 3, [990] * 3]


def test_what_staff_changed_here_is_kept(story):
    disk = story.add_on("disk", 100)
    load(row("a", add_ons="disk x 2"), row("b", discount=10))
    imported("a").do(changes.change, add_ons={disk: 1})
    imported("b").do(concessions.give_discount, percent=50, periods=1, reason="")
    summary = load(row("a", add_ons="disk x 3"), row("b", discount=20))
    assert counts(summary) == (0, 0, 2)
    assert ["changed here" in warning.message for warning in summary.warnings] == [True, True]


def test_an_imported_invoice_pays_for_the_add_ons_too(story, history):
    story.add_on("disk", 100)
    load(row(add_ons="disk x 2", paid_until="2027-02-01"))
    run(*history(invoice("7", plan="pro", period_start="2027-02-01", total=1200, status="paid")))
    assert imported().do(changes.quote, quantity=2).total == roubles(1000)


def test_each_wrong_cell_is_named(story):
    story.add_on("disk", 100)
    story.plan("yearly", 9000, interval="year")
    Plan.objects.filter(code__in=["start", "pro"]).update(group="main")
    faults = [
        (row("a", plan="disk"), "is an add-on: put it in the add_ons column"),
        (row("b"), None),
        (row("b", plan="start"), "also has pro, and can hold only one plan of the group main"),
        (row("c"), None),
        (row("c", plan="start", status="cancelled"), None),
        (row("d", discount="100 ₽"), "is money, not a percent"),
        (row("e", discount="0.1"), "write it like 15%"),
        (row("f", discount_periods=3), "with no discount_percent"),
        (row("g", plan="yearly", discount=5, discount_periods="3 months"), "count periods"),
        (row("h", status="на паузе"), "paused_until must give the day it resumes"),
        (row("i", status="past_due", paused_until="2027-04-01"), "only a paid-up subscription"),
    ]
    errors = {error.row: error.message for error in load(*(one for one, _cause in faults)).errors}
    for number, (_row, cause) in enumerate(faults, 2):
        assert cause in errors[number] if cause else number not in errors
    assert "is money" in load(row(**{"Скидка ₽": 50})).errors[0].message


def test_a_percent_cell_of_a_workbook_is_read_as_it_is_shown(story):
    book, values = openpyxl.Workbook(), row(discount=1)
    for line in (values, values.values()):
        book.active.append(list(line))
    book.active.cell(2, len(values)).number_format = "0%"
    book.save(file := io.BytesIO())
    import_subscribers(file.getvalue(), now=clock.now())
    assert imported().subscription.concessions.get().percent == 100


def test_a_pause_comes_in_and_ends_on_its_day(story):
    paused = {**CARD, "paid_until": "2027-01-20", "status": "paused", "paused_until": "10.02.2027"}
    summary = load(row("a", **paused), row("b", **paused), row("c", **CARD, paused_until="2027-04-01"))
    assert (summary.next_tick, summary.cards_not_charged, summary.warnings) == ({}, {}, [])
    assert [imported(one).status for one in "abc"] == ["paused", "paused", "active"]
    later = row("a", **paused), row("b", paid_until="2027-02-25", status="active"), row("c", quantity=2)
    assert (counts(load(*later)), counts(load(*later))) == ((0, 2, 1), (0, 0, 3))
    story.run_to("03-01")
    assert (imported("a").letters[0], imported("a").subscription.paid_until) == (
        "02-07 pause_ending",
        day("03-10"),
    )
    assert [imported(one).charges for one in "abc"] == [["02-10 ok"], ["02-25 ok"], []]
    assert imported("c").status == "paused"


def test_a_card_pays_for_usage_and_one_offs_only_if_someone_vouches_for_that(story, tmp_path):
    story.metered_plan("api", 1000)
    (path := tmp_path / "subscribers.csv").write_bytes(as_csv(row(**CARD, plan="api")))
    assert "Usage will be invoiced by link" in run("import_subscriptions", path)
    vouched = ("--usage-consent-attested", "Orlova, offer §4", "--one-off-consent-attested", "Orlova")
    assert "1 updated" in run("import_subscriptions", path, *vouched)
    assert "1 unchanged" in run("import_subscriptions", path, *vouched)
    assert "by link" not in run("import_subscriptions", path)
    consent = imported().customer.cards.get().consent
    assert (clock.day_of(consent.given_at), consent.wording) == (
        day("2026-05-01"),
        "Usage: Orlova, offer §4\nOne-off charges: Orlova",
    )
    imported().use(50)
    with imported().acting() as account:
        balance.sell(account, [Item("Report", roubles(70))], "card")
    story.run_to("03-01")
    assert (totals(), imported().charges) == ([70, 1050], ["02-01 ok", "03-01 ok"])
