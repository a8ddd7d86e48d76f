"""A folder of Parquet files is one table."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from maxent_cli.diagnostics import ProblemError
from maxent_cli.tables.files import TableFiles


def write(folder, name, **columns):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return path


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path("rows")


def read(folder):
    return TableFiles().read(folder, ["x"])


def refusal(action):
    with pytest.raises(ProblemError) as caught:
        action()
    [found] = caught.value.diagnostics
    return found


def test_partitions_are_columns_and_rows_follow_the_paths(rows):
    write(rows, "year=2021/city=S%C3%A3o%20Paulo/b.parquet", x=[4.0], tag=pa.array(["c"]).dictionary_encode())
    write(rows, "year=2020/city=007/a.parquet", x=[1.0, 2.0], tag=[None, None])
    write(rows, "year=2020/city=__HIVE_DEFAULT_PARTITION__/a.parquet", tag=pa.array(["b"], "large_string"), x=[3.0])
    write(rows, "year=2021/city=Oslo/empty.parquet", x=pa.array([], "float64"), tag=pa.array([], "string"))
    write(rows, "_temporary/0/unfinished.parquet", other=[0])
    (rows / "_SUCCESS").touch()
    os.symlink(rows.resolve(), rows / "year=2021/loop")
    table = read(rows)
    assert table.names == ("x", "tag", "year", "city")
    np.testing.assert_array_equal([table.column("x"), table.column("year")], [[1, 2, 3, 4], [2020] * 3 + [2021]])
    assert table.column("city").texts().tolist() == ["007", "007", None, "São Paulo"]
    assert table.column("tag").texts().tolist() == [None, None, "b", "c"]
    assert (table.position(1).file, table.position(1).line) == ("rows/year=2020/city=007/a.parquet", 2)


@pytest.mark.parametrize(
    ("name", "columns", "says"),
    [
        ("b.parquet", {"x": ["1"]}, "`x` holds string, not double"),
        ("b.parquet", {"y": [1.0]}, "no column `x`"),
        ("b.parquet", {"x": [1.0], "y": [1.0]}, "a column `y`"),
        ("year=1/b.parquet", {"x": [1.0]}, "in a folder `year=…`"),
    ],
)
def test_a_file_with_another_schema_is_named(rows, name, columns, says):
    write(rows, "a.parquet", x=[1.0])
    write(rows, name, **columns)
    found = refusal(lambda: read(rows))
    assert (found.code, found.position.file) == ("table-schema", f"rows/{name}")
    assert says in found.message


def test_a_truncated_file_is_named(rows):
    write(rows, "a.parquet", x=[1.0])
    os.truncate(write(rows, "b.parquet", x=[2.0]), 50)
    found = refusal(lambda: read(rows))
    assert (found.code, found.position.file) == ("table-corrupt", "rows/b.parquet")


def test_a_file_that_changes_between_two_columns_is_named(rows):
    write(rows, "a.parquet", x=[1.0], y=[1.0])
    table = read(rows)
    table.column("x")
    write(rows, "a.parquet", x=[2.0, 3.0], y=[2.0, 3.0])
    assert refusal(lambda: table.column("y")).message == "rows/a.parquet changed while it was being read"
