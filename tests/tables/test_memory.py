"""Inline rows, data frames and arrays."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from maxent_cli.model.sources.table_cache import TableCache
from maxent_cli.problem.loader import load
from maxent_cli.tables.memory import table_from_object

COLUMNS = {"x": [0.5, None, 2.0], "n": [3, 1, 2], "ok": [True, False, True], "g": ["b", None, "a"]}


def test_inline_rows(tmp_path):
    rows = """
      - {level: 1s, e: -1/2, ok: true, odd: 1/0}
      - {level: 2, e: 1e-3, ok: false, odd: '1,5', g: 2}"""
    (tmp_path / "p.yaml").write_text("support:" + rows)
    [file] = load(tmp_path / "p.yaml")
    table = TableCache().open(file.problem.support, file, ())
    assert table.names == ("level", "e", "ok", "odd", "g")
    assert table.column("e").tolist() == [-0.5, 0.001]
    assert table.last_digit("e").tolist() == [0, 0.001]
    assert table.column("ok").dtype == bool
    assert table.column("odd").readings is None
    assert_array_equal(table.column("level").readings, [nan, 2])
    assert_array_equal(table.column("g"), [nan, 2])
    assert table.typed("g").to_pylist() == [None, "2"]
    assert table.position(1, "e").line == 3


@pytest.mark.parametrize(
    "frame",
    [
        COLUMNS,
        {name: np.array(values) for name, values in COLUMNS.items()},
        {**COLUMNS, "x": np.ma.array([0.5, 9, 2], mask=[0, 1, 0])},
        pd.DataFrame(COLUMNS, index=[7, 8, 9]),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).astype({"g": "category", "n": object}),
        pa.table(COLUMNS),
        pa.record_batch(COLUMNS),
        pa.concat_tables([pa.table(COLUMNS)] * 2).combine_chunks().slice(3),
    ],
)
def test_frames(frame):
    table = table_from_object(frame, "support")
    assert_array_equal(table.column("x"), [0.5, nan, 2])
    assert table.column("n").dtype == np.float64
    assert table.labels("n").levels == ("3", "1", "2")
    assert table.column("ok").dtype == bool
    assert table.column("g").texts().tolist() == ["b", None, "a"]
    assert table.typed("ok").to_pylist() == COLUMNS["ok"]


def test_mixed_objects():
    column = table_from_object(pd.DataFrame({"g": [1, "a", None]}), "support").column("g")
    assert column.texts().tolist() == ["1", "a", None]


def test_floats_are_not_copied():
    matrix = np.array([[33.3, 1], [120, 2]])
    table = table_from_object({"x": matrix[:, 0]}, "support")
    assert np.shares_memory(table.column("x"), matrix)
    assert table.last_digit("x").tolist() == [0.1, 1]
    assert table.typed("x").to_pylist() == [33.3, 120]


@pytest.mark.parametrize(
    "frame", [{"x": [1, 2], "y": [1]}, {"x": 1}, {"x": "abc"}, {"x": np.eye(2)}, {"x": [[1], [2]]}, {}, {"x": []}, 5]
)
def test_what_is_not_a_table(refusal, frame):
    assert refusal(table_from_object, frame, "support").code in ("table-shape", "table-empty")


def test_libraries_load_only_when_needed(tmp_path):
    (tmp_path / "t.csv").write_text('g;x;y\n"a";1,5;NA\n;;\nb;2;3\n')
    script = """
import sys, pathlib, numpy
from maxent_cli.tables.files import TableFiles
from maxent_cli.tables.memory import table_from_object
from maxent_cli.model.sources.table_cache import TableCache
from maxent_cli.problem.loader import load
[file] = load({"support": [{"x": 1}]})
inline = TableCache().open(file.problem.support, file, ())
tables = [inline, table_from_object({"x": numpy.ones(2), "g": ["a", "b"]}, "")]
[table.column(name) for table in tables for name in table.names]
assert "pyarrow" not in sys.modules
tables.append(TableFiles().read(pathlib.Path("t.csv"), ["x"]))
[(table.column(name), table.labels(name), table.typed(name)) for table in tables for name in table.names]
assert not {"pandas", "python_calamine"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_intervals_and_periods_are_labels():
    frame = pd.DataFrame(
        {"band": pd.cut([20, 50, 99], [18, 30, 65]), "month": pd.period_range("2020-01", periods=3, freq="M")}
    )
    table = table_from_object(frame, "the table")
    assert table.column("band").texts().tolist() == ["(18, 30]", "(30, 65]", None]
    assert table.column("month").levels == ("2020-01", "2020-02", "2020-03")


def test_a_list_of_rows_is_a_table():
    table = table_from_object([{"x": 1, "g": "a"}, {"x": 2}], "the table")
    assert (table.column("x").tolist(), table.column("g").texts().tolist()) == ([1, 2], ["a", None])


def test_codes_in_a_list_stay_apart_as_in_a_file():
    table = table_from_object({"code": ["042", "42", "7"], "x": ["1", "1.0", "2"]}, "the table")
    assert (table.column("code").levels, table.column("x").tolist()) == (("042", "42", "7"), [1, 1, 2])


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_pickled_table_needs_no_file(read, tmp_path, name):
    frame = pd.DataFrame({"g": ["a", "b"], "x": [1234.0, 2500], "y": [0.5, 1]})
    table = read("g;x;y\na;1.234;0,5\nb;2.500;1\n" if name == "t.csv" else frame.to_parquet(), name=name)
    pickled = pickle.dumps(table.take(np.array([1, 0]), table.names))
    (tmp_path / name).unlink()
    again = pickle.loads(pickled)
    assert (again.column("x").tolist(), again.typed("g").to_pylist()) == ([2500, 1234], ["b", "a"])
    assert again.position(0, "x").file == name
