import csv
import io
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from core.files import UnreadableFile
from tests.imports.test_tables import CLEAN, read, workbook

quick = settings(max_examples=150, derandomize=True, database=None, deadline=None)

names = st.text("абвгЁёAbz09 ,;|\"'«»№-", min_size=1, max_size=12).map(lambda text: f"ООО {text}.")
records = st.lists(st.tuples(st.integers(1, 10**9).map(str), names), min_size=1, max_size=6)
SOUND_FILES = [CLEAN.encode(), CLEAN.encode("utf-16"), workbook([["id", "name"], [1, "a"]])]


def as_read(listed):
    return [{"id": code, "name": " ".join(name.split())} for code, name in listed]


@quick
@given(
    listed=records,
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.sampled_from([[], [["Клиенты"], []]]),
)
def test_whatever_is_written_as_csv_is_read_back(listed, separator, quoting, line_end, encoding, title):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_end)
    writer.writerows([*title, ["Код", "Название"], *listed])
    table = read(text.getvalue().encode(encoding))
    assert ([row.cells for row in table.rows], table.errors) == (as_read(listed), [])


@settings(quick, max_examples=30)
@given(listed=records)
def test_whatever_is_written_as_xlsx_is_read_back(listed):
    table = read(workbook([["id", "name"], *listed]))
    assert ([row.cells for row in table.rows], table.errors) == (as_read(listed), [])


@settings(quick, max_examples=400)
@given(sound=st.sampled_from(SOUND_FILES), junk=st.binary(max_size=8), data=st.data())
def test_a_damaged_file_is_read_or_refused_and_never_crashes(sound, junk, data):
    start = data.draw(st.integers(0, len(sound)))
    end = start + data.draw(st.sampled_from([len(junk), 0, len(sound)]))
    with suppress(UnreadableFile):
        assert all(
            row.cells.keys() <= {"id", "name", "price"}
            for row in read(sound[:start] + junk + sound[end:]).rows
        )
