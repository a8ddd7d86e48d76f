"""No file gives a traceback, and whatever the csv module writes comes back cell for cell."""

import csv
import io
from contextlib import suppress

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from maxent_cli.diagnostics import ProblemError
from tests.fuzzing import fuzz

PIECES = [*',,;\t\n\n\r"" .%-0129xye|\x1f\x0c\xa0\ufeff−é', "NA", "Total", "sep=", "x,y\n", "1,234", "1e999", "9" * 20]


def use_every_way(read, content, name):
    with suppress(ProblemError):
        table = read(content, "x", name=name)
        for column in table.names:
            assert table.position(table.size - 1, column).line
            for use in (table.column, table.labels, table.typed, table.amounts, table.last_digit):
                with suppress(ProblemError):
                    result = use(column)
                    assert len(getattr(result, "codes", result)) == table.size


@fuzz
@given(st.binary(max_size=60) | st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_fuzz_any_text(read, content):
    use_every_way(read, content, "t.csv")


def sound_file(name):
    saved = io.BytesIO()
    if name == "t.parquet":
        pq.write_table(pa.table({"x": [1.5, None], "g": ["a", "b"]}), saved)
    else:
        book = openpyxl.Workbook()
        book.active["A1"], book.active["A2"] = "x", 1.5
        book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx"])
@fuzz
@given(damage=st.dictionaries(st.integers(0, 5000), st.integers(0, 255), max_size=3))
def test_fuzz_damaged_files(read, name, damage):
    content = bytearray(sound_file(name))
    for at, byte in damage.items():
        content[at % len(content)] = byte
    use_every_way(read, bytes(content), name)


@fuzz
@given(st.lists(st.text('ab,;\t"\n ', max_size=6), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_fuzz_written_cells_come_back(read, cells, separator):
    # With both in a cell, its lines may be whole rows, and the quotes round it mere text.
    assume(separator != "\t" or not any("\t" in cell and "\n" in cell for cell in cells))
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("id", "x"), *((f"r{at}", cell) for at, cell in enumerate(cells))])
    assert read(text.getvalue(), "x").typed("x").to_pylist() == cells
