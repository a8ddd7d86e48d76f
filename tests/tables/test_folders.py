"""A folder of Parquet files is one table."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from maxent_cli.diagnostics import ProblemError
from maxent_cli.tables.files import read_table


def write(folder, name, **columns):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return path


def read(folder):
    return read_table(folder, ["x"], shown="rows")


def refusal(action):
    with pytest.raises(ProblemError) as caught:
        action()
    [found] = caught.value.diagnostics
    return found


def test_partitions_are_columns_and_rows_follow_the_paths(tmp_path):
    write(tmp_path, "year=2021/city=S%C3%A3o%20Paulo/b.parquet", x=[4.0], tag=pa.array(["c"]).dictionary_encode())
    write(tmp_path, "year=2020/city=007/a.parquet", x=[1.0, 2.0], tag=[None, None])
    write(tmp_path, "year=2020/city=__HIVE_DEFAULT_PARTITION__/a.parquet", tag=pa.array(["b"], "large_string"), x=[3.0])
    write(tmp_path, "year=2021/city=Oslo/empty.parquet", x=pa.array([], "float64"), tag=pa.array([], "string"))
    write(tmp_path, "_temporary/0/unfinished.parquet", other=[0])
    (tmp_path / "_SUCCESS").touch()
    os.symlink(tmp_path, tmp_path / "year=2021/loop")
    table = read(tmp_path)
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
def test_a_file_with_another_schema_is_named(tmp_path, name, columns, says):
    write(tmp_path, "a.parquet", x=[1.0])
    write(tmp_path, name, **columns)
    found = refusal(lambda: read(tmp_path))
    assert (found.code, found.position.file) == ("table-schema", f"rows/{name}")
    assert says in found.message


def test_a_truncated_file_is_named(tmp_path):
    write(tmp_path, "a.parquet", x=[1.0])
    os.truncate(write(tmp_path, "b.parquet", x=[2.0]), 50)
    found = refusal(lambda: read(tmp_path))
    assert (found.code, found.position.file) == ("table-corrupt", "rows/b.parquet")


def test_a_file_that_changes_between_two_columns_is_named(tmp_path):
    write(tmp_path, "a.parquet", x=[1.0], y=[1.0])
    table = read(tmp_path)
    table.column("x")
    write(tmp_path, "a.parquet", x=[2.0, 3.0], y=[2.0, 3.0])
    assert refusal(lambda: table.column("y")).message == "rows/a.parquet changed while it was being read"
