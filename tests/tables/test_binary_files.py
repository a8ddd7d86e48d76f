"""Workbooks and Parquet."""

import datetime
import io
from decimal import Decimal

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from numpy import nan
from numpy.testing import assert_array_equal

from maxent_cli import limits


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def parquet(table):
    pq.write_table(table, saved := io.BytesIO(), row_group_size=2)
    return saved.getvalue()


def test_worksheet_with_title_and_margins(read):
    day = datetime.date(2020, 1, 2)
    rows = [["Survey"], [], [None, "X", "ok", "day", 2020], [None, 1.234, True, day, 7], [], [None, "2", False, day, 8]]
    table = read(workbook(Notes=[["Read me"], ["first"]], Data=rows), "x", name="t.xlsx")
    assert table.names == ("X", "ok", "day", "2020")
    assert table.column("X").tolist() == [1.234, 2]
    assert table.column("ok").dtype == bool
    assert (table.labels("day").levels, table.labels("2020").levels) == (("2020-01-02",), ("7", "8"))
    assert (table.position(1, "X").line, table.position(1, "X").column) == (6, 2)


def test_sheet_by_name(read, refusal):
    content = workbook(One=[["x"], [1]], Two=[["x"], [2]])
    assert read(content, "x", name="t.xlsx").column("x").tolist() == [1]
    assert read(content, "x", name="t.xlsx", sheet="two").column("x").tolist() == [2]
    assert "`One`, `Two`" in refusal(read, content, name="t.xlsx", sheet="Three").message


def test_error_cells_are_not_missing(read, refusal):
    table = read(workbook(S=[["x", "y"], [1, 5], ["#DIV/0!", "#N/A"]]), "x", name="t.xlsx")
    assert "#DIV/0!" in refusal(table.amounts, "x").message
    assert_array_equal(table.column("y"), [5, nan])


def test_text_cell_cannot_turn_a_true_decimal_into_thousands(read):
    column = read(workbook(S=[["x"], [1.234], ["1,5"]]), "x", name="t.xlsx").column("x")
    assert_array_equal(column.readings, [1.234, nan])


def test_worksheet_totals(read, refusal):
    assert refusal(read, workbook(S=[["g", "n"], ["A", 1], ["B", 4], ["Total", 5]]), name="t.xlsx").position.line == 4


def test_stray_far_cell_is_refused_before_memory_is_taken(read, refusal, monkeypatch):
    monkeypatch.setattr(limits, "memory_limit", lambda: 2**30)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "x", 1
    book.save(saved := io.BytesIO())
    assert refusal(read, saved.getvalue(), name="t.xlsx").code == "limit"


def test_parquet_types(read, refusal):
    written = pa.table(
        {
            "x": [0.25, None, 120.0],
            "n": pa.array([3, None, 1], pa.int8()),
            "ok": [True, False, True],
            "maybe": [True, None, False],
            "g": pa.array(["b", None, "a"]).dictionary_encode(),
            "id": [2**53, 2**53 + 1, 5],
            "price": [Decimal("1.250"), Decimal("2.500"), None],
            "day": [datetime.date(2020, 1, 2)] * 3,
            "nested": [[1], [2], []],
            "nothing": [None] * 3,
        }
    )
    table = read(parquet(written), name="t.parquet")
    assert_array_equal(table.column("x"), [0.25, nan, 120])
    assert_array_equal(table.column("n"), [3, nan, 1])
    assert_array_equal(table.column("price"), [1.25, 2.5, nan])
    assert_array_equal(table.column("nothing"), [nan] * 3)
    assert table.column("ok").tolist() == [True, False, True]
    assert table.column("maybe").texts().tolist() == ["true", None, "false"]
    assert table.column("g").texts().tolist() == ["b", None, "a"]
    assert table.column("id").levels == ("9007199254740992", "9007199254740993", "5")
    assert table.column("day").levels == ("2020-01-02",)
    assert table.labels("x").texts().tolist() == ["0.25", None, "120"]
    assert table.typed("n").type == pa.int8()
    assert refusal(table.column, "nested").code == "table-cell"


def test_files_too_large_for_memory(read, refusal, monkeypatch):
    monkeypatch.setattr(limits, "memory_limit", lambda: 2**25)
    assert refusal(read, "x\n" + "1\n" * 5_000_000).code == "limit"


def test_sparks_timestamps_reach_the_year_9999(read):
    until = pa.table({"until": [datetime.datetime(9999, 12, 31)]})
    pq.write_table(until, saved := io.BytesIO(), use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(saved.getvalue(), name="t.parquet").typed("until").to_pylist() == until["until"].to_pylist()


def test_views_of_strings_are_strings(read):
    table = read(parquet(pa.table({"g": pa.array(["b", None, "a"], pa.string_view())})), name="t.parquet")
    assert table.take(np.array([2, 0]), ["g"]).typed("g").to_pylist() == ["a", "b"]
    assert table.column("g").levels == ("b", "a")


def test_a_repeated_name_in_parquet_matters_only_if_used(read, refusal):
    content = parquet(pa.Table.from_arrays([pa.array([1]), pa.array([2]), pa.array([3])], ["note", "x", "note"]))
    table = read(content, "x", name="t.parquet")
    assert [table.column(name).tolist() for name in table.names] == [[1], [2], [3]]
    assert refusal(read, content, "note", name="t.parquet").code == "table-header"
