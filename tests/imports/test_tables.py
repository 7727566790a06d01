import io
import zipfile
from datetime import datetime

import openpyxl
import pytest

from backfills.tables.headers import Column, Layout
from backfills.tables.reader import read_table
from backfills.tables.sheets import Limits
from core.files import UnreadableFile, read_bytes, to_text

pytestmark = pytest.mark.usefixtures("in_english")

COLUMNS = [
    Column("id", ("Код",), required=True),
    Column("name", ("Название",), required=True),
    Column("price", ("Цена",), hints=("стоимость",)),
]
CLEAN = "Код;Название;Цена\n01;Ромашка, Москва;790\n02;Василёк;\n"
ROWS = [{"id": "01", "name": "Ромашка, Москва", "price": "790"}, {"id": "02", "name": "Василёк"}]


def read(content, **limits):
    return read_table(
        content.encode() if isinstance(content, str) else content, Layout(COLUMNS), Limits(**limits)
    )


def workbook(*sheets, formats=None):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    for address, number_format in (formats or {}).items():
        sheet[address].number_format = number_format
    book.save(file := io.BytesIO())
    return file.getvalue()


def archive(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in members.items():
            packed.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1251", "cp866")),
        *(CLEAN.replace(";", separator) for separator in ("\t", "|", " ; ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ";\n", "\n;;\n  \n")),
        'PRICE,Name,note,ID\n790,"Ромашка,\nМосква",x,01\n,Василёк,,02',
        "sep=:\n" + CLEAN.replace(";", ":"),
        "Клиенты, все, на сегодня\nЦена;с НДС\n\n" + CLEAN,
        CLEAN + "Итого:;;790\n",
        CLEAN.replace("02;", "Код;Название;Цена\n02;"),
    ],
)
def test_a_table_saved_another_way_gives_the_same_rows(content):
    table = read(content)
    assert ([row.cells for row in table.rows], table.errors) == (ROWS, [])


def test_the_only_cyrillic_may_come_at_the_end_of_a_long_file():
    text = "1,someone@example.com\n" * 20_000 + "2,Ромашка и партнёры\n"
    assert to_text(text.encode("cp1251")) == text


def test_rows_are_numbered_as_in_the_file():
    table = read('sep=;\nTitle\n\nid;name\n1;"two\nlines"\n;\n2;b\nTotal;2\n')
    assert (table.header.row, [row.number for row in table.rows], table.total_rows) == (4, [5, 8], [9])


def test_a_lone_value_is_passed_over_only_in_a_column_that_is_not_read():
    table = read("id;name;remarks\n1;a;\n;;checked\n;b;\n2;c;\n")
    assert ([row.number for row in table.rows], [error.row for error in table.errors]) == ([2, 5], [4])


def test_a_customer_called_total_is_not_a_totals_row():
    assert len(read("id;name\ntotal;Total Energies\n").rows) == 1


@pytest.mark.parametrize("row", ["1,a,790,50", "1,Ромашка, Москва,"])
def test_a_row_shifted_by_an_unquoted_comma_is_an_error(row):
    table = read(f"id,name,price\n2,b,1\n3,c,1\n{row}\n")
    assert [(error.row, "quotes" in error.message) for error in table.errors] == [(4, True)]
    assert len(table.rows) == 2


def test_a_stray_quote_does_not_swallow_the_rows_below():
    with pytest.raises(UnreadableFile, match="quotation mark") as refusal:
        read('id;name;note\n1;a;ok\n2;b;"call first\n3;c;ok\n')
    assert refusal.value.row == 3


@pytest.mark.parametrize("title", ["prise", "Цена в копейках", "Стоимость", "unit_price", "Цнеа"])
def test_a_header_close_to_a_missing_column_is_refused_until_marked(title):
    with pytest.raises(UnreadableFile, match=f"{title}' looks like price"):
        read(f"id;name;{title}\n1;a;5\n")
    assert read(f"id;name;#{title}\n1;a;5\n").header.unknown == [f"#{title}"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("1;a;790\n", "No header found"),
        ("id;price\n1;5\n", r"required column name \(Название\) is missing"),
        ("id;name;price;Цена\n", "appears 2 times"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), "as CSV, or as XLSX with no password"),
        (b"%PDF-1.7\n", "as CSV, or as XLSX"),
        ("<html><table><tr><td>id</td></tr></table>", "as CSV, or as XLSX"),
        (bytes(range(32)) * 20, "not a text file"),
        (archive({"content.xml": "<a/>"}), "not an XLSX"),
        (archive({"xl/workbook.xml": "<a/>"})[:-30], "damaged"),
        (archive({"xl/workbook.xml": "", "xl/sharedStrings.xml": " " * 5_000_000}), "unpacks to 4 MB"),
        (workbook([["id", "name"], [1, "a"]], [["id", "name"], [2, "b"]]), "each hold such a table"),
        (workbook([["id", "name", "price"], [1, "a", "=2*3"]]), "formula in C2 has no saved result"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_an_unusable_file_is_refused_with_the_cause(content, cause):
    with pytest.raises(UnreadableFile, match=cause):
        read(content)


def test_a_workbook_gives_typed_cells_from_the_sheet_that_has_the_table():
    day = datetime(2027, 2, 14)  # noqa: DTZ001
    rows = [["Clients"], [], [None, "Код", "name", "price"], [None, 7, " a ", 790.5], [], [None, 8, day, 0]]
    table = read(workbook([["Read me first"]], rows, formats={"B4": "0000"}))
    assert [(row.number, row.cells) for row in table.rows] == [
        (4, {"id": "0007", "name": "a", "price": 790.5}),
        (6, {"id": 8, "name": day, "price": 0}),
    ]


@pytest.mark.parametrize(
    ("limit", "cause"), [({"rows": 1}, "1 rows"), ({"cells": 3}, "3 cells"), ({"bytes": 9}, "MB")]
)
@pytest.mark.parametrize(
    "content", [CLEAN, workbook([["id", "name"], [1, "a"], [2, "b"]])], ids=["csv", "xlsx"]
)
def test_a_file_over_a_limit_is_refused(content, limit, cause):
    assert len(read(content, rows=2).rows) == 2
    with pytest.raises(UnreadableFile, match=f"over the limit of .*{cause}"):
        read(content, **limit)


def test_a_hundred_thousand_rows_are_within_the_limits():
    assert len(read("id;name\n" + "1;a\n" * 100_000).rows) == 100_000


def test_a_missing_or_oversized_file_is_refused_before_it_is_read(tmp_path):
    with pytest.raises(UnreadableFile, match="Cannot read"):
        read_bytes(tmp_path / "list.csv", max_bytes=10)
    (tmp_path / "list.csv").write_bytes(b"x" * 11)
    with pytest.raises(UnreadableFile, match="over the limit"):
        read_bytes(tmp_path / "list.csv", max_bytes=10)
