"""A folder of Parquet files is one table."""

import os
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from maxent_cli.diagnostics import ProblemError
from maxent_cli.tables.files import TableFiles
from maxent_cli.tables.parquet_files import ParquetFiles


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


def test_a_part_is_known_by_its_first_bytes(rows):
    for number, name in enumerate(["000000_0", "b.snappy", "c.parquet", "d.parquet.gzip"]):
        write(rows, name, x=[number])
    (rows / "README.md").write_text("PAR is a golf term")
    assert read(rows).column("x").tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("named", ["", "data", "data/year=1"])
@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        ("metadata/v2.metadata.json", "Iceberg"),
        ("metadata/v2.metadata.json.gz", "Iceberg"),
        (".hoodie/1", "Hudi"),
    ],
)
def test_a_table_with_superseded_files_is_refused_by_name(rows, log, kind, named):
    write(rows, "data/year=1/a.parquet", x=[1.0])
    (rows / log).parent.mkdir()
    (rows / log).write_text("{}")
    assert kind in refusal(lambda: read(rows / named)).message


def test_pandas_stores_an_index_in_only_some_files(rows):
    rows.mkdir()
    for name, index in (("a", pd.RangeIndex(3, 7, 2)), ("b", [9, 1, 4])):
        frame = pd.DataFrame({"x": 1.0}, index)
        frame.to_parquet(rows / f"{name}.parquet")
        frame.rename_axis("id").to_parquet(f"{name}.parquet")
    assert read(rows).names == ("x",)
    assert read(rows).size == 5
    for name in "ab":
        os.replace(f"{name}.parquet", rows / f"{name}.parquet")
    assert read(rows).column("id").tolist() == [3, 5, 9, 1, 4]


def test_a_named_index_goes_on_counting_from_batch_to_batch(rows):
    pd.DataFrame({"x": 1.0}, pd.RangeIndex(100, 0, -10, name="id")).to_parquet("t.parquet", row_group_size=4)
    pieces = ParquetFiles(Path("t.parquet"), "t").pieces
    batches = [batch for piece in pieces for batch in piece.batches(["id"], 3)]
    assert pa.concat_tables(batches)["id"].to_pylist() == list(range(100, 0, -10))


@pytest.mark.parametrize("texts", [["x" * 2000] * 1000, [""] * 500 + [f"{at:04}" * 1000 for at in range(500)]])
def test_the_width_of_text_is_known_whether_it_repeats_or_comes_late(rows, texts):
    write(rows, "a.parquet", x=[1.0] * 1000, note=texts)
    files = ParquetFiles(rows, "rows")
    assert (files.bytes_a_row("x"), files.bytes_a_row("note")) == (8, pytest.approx(2000, rel=0.05))


@pytest.mark.parametrize("error", [pa.ArrowMemoryError("malloc failed"), OSError("Out of memory: malloc failed")])
def test_a_lack_of_memory_is_no_fault_of_the_file(rows, monkeypatch, error):
    write(rows, "a.parquet", x=[1.0])
    monkeypatch.setattr(pq.ParquetFile, "iter_batches", Mock(side_effect=error))
    with pytest.raises(MemoryError):
        read(rows).column("x")
