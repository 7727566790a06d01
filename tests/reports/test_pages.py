import csv
import html
import io
import re
from dataclasses import replace
from decimal import Decimal

import pytest
from openpyxl import load_workbook

from backoffice.sections.reports import reports as pages
from billing import cancellation
from reports import exports
from reports.catalogue import REPORTS
from reports.journal import catching_up
from reports.models import Chase, Closing, Total
from reports.shapes import Query
from subscriptions.models import PromoCode
from tests.story import day

FORMULA = '=HYPERLINK("x";"<b>Ёлка</b>")'


@pytest.fixture
def books(story):
    payer = story.subscriber("card", card=["ok"], name=FORMULA, external_id="007")
    story.subscriber("card", card=["insufficient_funds"], plan="start")
    story.run_to("03-02")
    payer.do(cancellation.cancel)
    payer.do(cancellation.explain, cancellation.Leaving.OTHER, "\t@SUM(A1)\x0b")


def download(person, address):
    response = person.get(f"/admin/reports/{address}")
    assert "attachment" in response["Content-Disposition"]
    return response.getvalue()


@pytest.mark.parametrize("language", ["en", "ru"])
@pytest.mark.first_case_stands_in
def test_every_report_has_a_chart_rows_and_downloads(story, books, staff, language):
    PromoCode.objects.create(code="SALE", percent=10)
    story.customer().subscribe("pro", "link", promo_code="sale")
    person = staff("read-only")
    person.post("/staff-language/", {"language": language})
    for slug in REPORTS:
        page = person.read(f"/admin/reports/{slug}/")
        assert "<rect" in page, slug
        assert not re.search(r'(src|href)="(https?:)?//', page)
        drill_downs = re.findall(r'class="link" href="([^"]+/rows/[^"]+)"', page)
        assert drill_downs, slug
        for address in drill_downs:
            rows = person.read(html.unescape(address))
            assert "/admin/customers/customer/" in rows.partition("<tbody>")[2], address
            assert "<b>Ёлка" not in rows
            assert "<tfoot>" in rows
        for part in ("", "rows/"):
            lines = download(person, f"{slug}/{part}?format=csv").decode("utf-8-sig").splitlines()
            sheet = load_workbook(io.BytesIO(download(person, f"{slug}/{part}?format=xlsx"))).active
            assert len(lines) >= sheet.max_row > 1


def test_with_no_data_every_page_says_so(story, boss):
    for slug in REPORTS:
        for part in ("", "rows/"):
            assert "nothing to show" in boss.read(f"/admin/reports/{slug}/{part}")
    assert "Figures will appear here" in boss.read("/admin/dashboard/")


def test_customers_text_stays_text_in_a_spreadsheet(books, boss):
    _headings, row = load_workbook(io.BytesIO(download(boss, "revenue/rows/?format=xlsx"))).active.rows
    assert [(cell.value, cell.data_type) for cell in row[2:]] == [
        (FORMULA, "s"),
        ("007", "s"),
        ("RUB", "s"),
        (1000, "n"),
    ]
    text = download(boss, "leaving/rows/?format=csv").decode("utf-8-sig")
    _headings, row = csv.reader(io.StringIO(text, newline=""))
    assert (row[0], row[-1]) == (f"'{FORMULA}", "'\t@SUM(A1)\x0b")


def test_a_russian_csv_has_the_separators_that_russian_excel_expects(books, boss):
    boss.post("/staff-language/", {"language": "ru"})
    text = download(boss, "revenue/?format=csv&from=2027-03").decode("utf-8-sig")
    assert text.splitlines()[1] == '"2027-03";"RUB";"1000,00";"1000,00";"0,00";"Нет"'


def test_the_accounting_download_is_in_date_order_with_the_invoice_first(books, story, boss):
    story.run_to("04-02")
    text = download(boss, "accounting/rows/?format=csv").decode("utf-8-sig")
    rows = list(csv.reader(io.StringIO(text, newline="")))[1:]
    assert [row[0] for row in rows] == sorted(row[0] for row in rows)
    assert [row[1] for row in rows if row[5] == "007"] == [
        "Invoiced",
        "Payments received",
        "Money put on invoices",
    ]


def test_receivables_have_a_total(books, story, boss):
    story.subscriber("transfer", paid_until="03-10")
    story.tick()
    (total,) = re.findall("<tfoot>.*</tfoot>", boss.read("/admin/reports/receivables/"))
    assert re.findall(">([^<]+)</td>", total) == ["Total", "2", "0.00", "1,500.00", "1,500.00"]


def test_a_drill_downs_total_is_the_sum_of_all_its_rows(story, books, boss):
    PromoCode.objects.create(code="SALE", percent=10)
    story.customer().subscribe("pro", "link", promo_code="sale")
    story.jump_to("04-02")
    story.tick()
    catching_up.catch_up()
    for report in REPORTS.values():
        whole = Query(day("04-02"), day("03-01"), day("04-01"), day("04-02"), currency="RUB")
        summary = report.summary(whole)
        parts = {(one.drill or {}).get("part", "") for one in summary.columns}
        for part in parts | {row["drill"].get("part", "") for row in summary.rows}:
            query = replace(whole, part=part)
            rows, total = list(report.drill_down(query).rows), report.rows_total(query)
            sums = {one.key: total[one.key] for one in report.drill_down(query).columns if one.key in total}
            assert sums == {key: sum(row[key] for row in rows) for key in sums}, (report.slug, part)
            assert sums or str(total["label"]).endswith(f": {len(rows)}")


def test_each_tiles_figure_is_in_the_table_that_it_opens(story, books, boss):
    # Neither a debt that is not due yet nor one chased long ago counts in the tiles.
    story.subscriber("transfer", paid_until="03-10")
    story.subscriber("card", card=["insufficient_funds", "ok"], paid_until="03-02")
    story.subscriber("card", card=["insufficient_funds"], paid_until="03-02")
    story.run_to("03-04")
    catching_up.catch_up()
    Chase.objects.filter(pk=Chase.objects.earliest("started_on").pk).update(
        started_on=day("03-01").replace(year=2026, month=11)
    )
    (book,) = boss.get("/admin/dashboard/").context["books"]
    assert book["figures"][-1]["text"] == "50.0%"
    for figure in book["figures"]:
        grid = boss.get(figure["url"]).context_data["grid"]
        shown = re.search(r"[\d,.]+%?", figure["text"])[0]
        assert shown in [box.text for line in (*grid.lines[-1:], grid.foot) for box in line], figure


def test_too_many_rows_for_xlsx_are_refused_with_advice(books, boss, monkeypatch):
    monkeypatch.setattr(exports, "MOST_XLSX_ROWS", 1)
    assert "Download CSV, or ask" in boss.get("/admin/reports/accounting/rows/?format=xlsx", follow=True).text


def test_a_bad_month_is_explained(story, boss):
    response = boss.get("/admin/reports/revenue/?from=soon")
    assert response.status_code == 400
    assert "Give a month such as 2027-03." in response.text


def test_only_the_accountant_closes_a_month(books, staff):
    manager, accountant = staff("manager"), staff("accountant")
    assert "Close a month" not in manager.read("/admin/reports/revenue/")
    assert "Close a month" in accountant.read("/admin/reports/revenue/")
    assert manager.send("close-month", month="2027-02-01").status_code == 403

    accountant.do("close-month", month="2027-02-01")

    assert [(str(row.month), row.closed_by) for row in Closing.objects.all()] == [
        ("2027-02-01", "staff:accountant")
    ]


def test_the_accounting_page_shows_when_it_does_not_reconcile(books, boss):
    assert not boss.get("/admin/reports/accounting/").context["unreconciled"]
    Total.objects.filter(kind="payments").update(amount=1)
    assert "panel-alarming" in boss.read("/admin/reports/accounting/")


def test_a_page_that_could_not_catch_up_says_so(books, boss, monkeypatch):
    monkeypatch.setattr(catching_up, "BATCH_SIZE", 1)
    monkeypatch.setattr(pages, "PATIENCE_SECONDS", 0)
    assert "figures are incomplete" in boss.read("/admin/reports/revenue/")
    assert "figures are incomplete" not in boss.read("/admin/reports/revenue/")


def test_the_dashboard_shows_the_money_the_days_work_and_the_watchdog(books, story, boss):
    page = boss.get("/admin/dashboard/")
    (book,) = page.context["books"]
    shown = [Decimal(re.sub(r"[^\d.]", "", figure["text"])) for figure in book["figures"]]
    assert shown == [1000, 500, 1000, 0, 500, 0]
    assert re.search(r"Charges declined\s*</dt>\s*<dd>\s*1\s*<", page.text)
    assert "All checks pass." in page.text

    story.jump_to("03-20")
    assert "panel-alarming" in boss.read("/admin/dashboard/")
