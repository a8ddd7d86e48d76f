"""Text files as people save them give the clean file's answer, or an error at the right line."""

import io
import sys
from pathlib import Path

import pytest

from maxent_cli.tables.files import TableFiles

CLEAN = "id,x\na,1.5\nb,20\nc,-3\n"
SAVED = {
    "clean": CLEAN,
    "no last line end": CLEAN.rstrip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "bom": "\ufeff" + CLEAN,
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'id,x\na,"1,5"\nb,20\nc,−3\n',
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Survey, spring wave\n\n" + CLEAN,
    "padded title": "Survey,\n,\n" + CLEAN,
    "metadata": "Source,Census\nYear,2020\n\n" + CLEAN,
    "title that names a column": "x\n" + CLEAN,
    "spaces": " id , x \n a , 1.5 \n b , 20\n c , -3\n",
    "spaces around quotes": '"id", "x"\n "a" , "1.5"\n"b", "20"\n"c" ,-3\n',
    "empty rows": "\nid,x\n\na,1.5\n,\nb,20\n   \nc,-3\n,,,\n\n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separator in the header": CLEAN.replace("x\n", "x,\n"),
    "trailing separators in the rows": "id,x\na,1.5,\nb,20,\nc,-3,\n",
    "trailing separator in one row": CLEAN.replace("20", "20,"),
    "empty first column": ",id,x\n,a,1.5\n,b,20\n,c,-3\n",
}


@pytest.mark.parametrize("wanted", [(), ("x",), ("X", "id", "b", "k")])
@pytest.mark.parametrize("way", SAVED)
def test_saved_forms_give_the_clean_table(read, way, wanted):
    table = read(SAVED[way], *wanted)
    assert (table.names, table.size) == (("id", "x"), 3)
    assert table.column("x").tolist() == [1.5, 20, -3]
    assert table.column("id").texts().tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("wanted", [(), ("x",)])
@pytest.mark.parametrize("text", ["x\n1,5\n2,25\n3,0\n", "x\n1.5\n\n2.25\n3\n", "Values\n\nx\r1,5\r2,25\r3"])
def test_one_column(read, text, wanted):
    assert read(text, *wanted).column("x").tolist() == [1.5, 2.25, 3]


def test_unnamed_index_column_is_kept(read):
    table = read('"","x"\n"1",5\n"2",7\n')
    assert (table.names, table.headers) == (("column 1", "x"), ("", "x"))
    assert table.column("x").tolist() == [5, 7]


def test_years_can_name_columns(read):
    assert read("Population\nregion,2019,2020\nN,5,6\nS,7,9\n", "2020").column("2020").tolist() == [6, 9]


def test_quotes_inside_cells(read):
    table = read('g,x\n"a, ""b""",1\n5" nail,2\n"Big" Joe,7\n')
    assert table.column("g").levels == ('a, "b"', '5" nail', '"Big" Joe')


def test_cells_pass_through_as_typed(read):
    table = read("id,x\n007,1.50\n008, NA\n")
    assert [table.typed(name).to_pylist() for name in table.names] == [["007", "008"], ["1.50", " NA"]]


def test_position_counts_physical_lines(read):
    table = read('Title\n\n,note,x\n,"two\nlines",1\n,,\n\n,b,2\n', "x")
    places = [table.position(0), table.position(0, "x"), table.position(1, "note"), table.header_position("x")]
    assert [(at.line, at.column) for at in places] == [(4, None), (5, 3), (8, 2), (3, 3)]


@pytest.mark.parametrize(
    ("content", "code", "line"),
    [
        ("id,x\na,0\nb,4,000\nc,2\n", "table-ragged", 3),
        ("id,x\na,0\n\nb\nc,2\n", "table-ragged", 4),
        ("id,x\na,0,5\nb,1,5\n", "table-ragged", 2),
        ("id,x,note\na,0,\nb,4,000,\nc,2,\n", "table-ragged", 3),
        ('x,id\n0,a\n1,"b\n2,c\n', "table-quote", 3),
        ('x,id\n0,"a\n1,"b"\n2,"c"\n', "table-quote", 2),
        ("id,x\na,0\nid,x\nb,1\n", "table-header", 3),
        ("\ufeffid,x\na,0\n\ufeffid,x\nb,1\n", "table-header", 3),
        ("id,x\na,0\nID,X\nb,1\nc,5\n", "table-header", 3),
        ("x,id,x\n1,a,2\n", "table-header", 1),
        ("id,x\na,5\nb,7\nTotal,12\n", "table-totals", 4),
        ("id,x\na,5\nb,7\n\nGrand total,\n", "table-totals", 5),
        ("id,x\na,5\nb,7\nAll regions,12\n", "table-totals", 4),
        ("id,x\nTotal,12\na,5\nb,7\n", "table-totals", 2),
        ("id,x\na,5\nb,7\nc,1\n,13\n", "table-totals", 5),
        ("x,y\n1,5\n2,6\n3,4\n4,5\n10,20\n", "table-totals", 6),
        ("id,x\na,1\né,2\n".encode("cp1252"), "table-encoding", 3),
        (b"id,x\na,\0\n", "table-encoding", 2),
        ("id,x\n\n", "table-empty", None),
        ("", "table-empty", None),
    ],
)
def test_broken_files_are_refused_at_their_line(read, refusal, content, code, line):
    error = refusal(read, content, "x")
    assert (error.code, error.position.file, error.position.line) == (code, "t.csv", line)


@pytest.mark.parametrize(
    "text",
    [
        "x\n1\n2\n3\n",
        "x\n1\n2\n3\n6\n",
        "x,y\n1,2\n2,4\n3,6\n",
        "x\n1\n1\n2\n4\n8\n16\n32\n64\n128\n256\n",
        "g,x\nA,10\nB,20\nC,30\n",
        "g,x\n" + "".join(f"g{k},5\n" for k in range(10)) + "rest,50\n",
        "loss,x\ntotal,9\npartial,2\ntotal,8\n",
        "x,y\n-1,-2\n1,2\n0,0\n",
    ],
)
def test_honest_last_rows_are_not_totals(read, text):
    assert read(text, "x").size == text.count("\n") - 1


def test_repeated_name_matters_only_if_used(read):
    table = read("note,x,note\na,1,b\n", "x")
    assert [table.typed(name).to_pylist() for name in table.names] == [["a"], ["1"], ["b"]]


def test_names_are_found_exactly_then_loosely(read, refusal):
    table = read("Corp HY,age,Age,cafe\u0301\n1,2,3,4\n")
    assert [table.find(name) for name in ("corp_hy", "Age", "CAFÉ", "corp")] == ["Corp HY", "Age", "café", None]
    assert refusal(table.find, "AGE").code == "table-header"


def test_encoding_key(read, refusal):
    content = "g\né\n".encode("cp1252")
    assert read(content, encoding="windows-1252").column("g").levels == ("é",)
    assert "`encoding`" in refusal(read, content).hint


@pytest.mark.parametrize(
    ("name", "options", "says"),
    [
        ("t.xls", {}, "kind of table"),
        ("t.csv", {"sheet": "One"}, "no sheets"),
        ("t.parquet", {"encoding": "utf-8"}, "`encoding`"),
        ("t.csv", {"encoding": "klingon"}, "klingon"),
        ("t.csv", {"encoding": "hex"}, "hex"),
        ("t.parquet", {}, "as Parquet"),
        ("t.xlsx", {}, "as a workbook"),
    ],
)
def test_wrong_kind_of_file(read, refusal, name, options, says):
    assert says in refusal(read, CLEAN, name=name, **options).message


@pytest.mark.parametrize(
    ("shown", "says"),
    [("absent.csv", "no file"), (".", "folder"), ("*.csv", "pattern"), ("https://example.org/t.csv", "URL")],
)
def test_what_is_not_a_file(tmp_path, monkeypatch, refusal, shown, says):
    monkeypatch.chdir(tmp_path)
    assert says in refusal(TableFiles().read, Path(shown), ()).message


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    table = TableFiles().read(Path("-"), ["x"])
    assert (table.source, table.column("x").tolist()) == ("<stdin>", [1.5, 20, -3])


def test_table_of_many_blocks(read):
    size = 300_000
    table = read("g,x,pad\n" + "".join(f"g{k // 1000},{k},{'.' * 20}\n" for k in range(size)) + "last,NA,\n", "x")
    table.preload(["g", "x"])
    assert table.column("x")[:-1].tolist() == list(range(size))
    assert table.column("g").texts().tolist() == [*(f"g{k // 1000}" for k in range(size)), "last"]
