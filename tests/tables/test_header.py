"""The key `header`, and what is said when the header is guessed."""

import json

import pytest

from tests.tables.test_binary_files import workbook

HEADERLESS = {
    "commas": "1.5,2\n3,4.25\n5,6\n",
    "padded commas": "1.5, 2\n3, 4.25\n5, 6\n",
    "trailing commas": "1.5,2,\n3,4.25,\n5,6,\n",
    "decimal commas": "1,5;2\n3;4,25\n5;6\n",
    "a decimal comma in every row": "1,5;2\n3,0;4,25\n5,0;6\n",
    "tabs": "1.5\t2\r\n3\t4.25\r\n5\t6\r\n",
    "spaces": "  1.5  2\n  3    4.25\n  5    6\n",
    "comments": "# run 14\n# a b\n1.5 2\n3 4.25\n5 6\n",
    "a comment above commas": "\n# run 14\n1.5,2\n3,4.25\n5,6\n",
    "sep line": "sep=;\n1.5;2\n3;4.25\n5;6\n",
    "quotes": '"1.5","2"\n"3","4.25"\n"5","6"\n',
}


def values(table):
    return [table.column(name).tolist() for name in table.names]


@pytest.mark.parametrize(("header", "names"), [((), ("c1", "c2")), (("a", "b"), ("a", "b"))])
@pytest.mark.parametrize("way", HEADERLESS)
def test_a_file_with_no_header_keeps_every_row(read, way, header, names):
    table = read(HEADERLESS[way], header=header)
    assert (table.names, values(table)) == (names, [[1.5, 3, 5], [2, 4.25, 6]])


@pytest.mark.parametrize("way", [way for way in HEADERLESS if "comment" not in way])
def test_a_header_of_numbers_alone_is_refused(read, refusal, way):
    error = refusal(read, HEADERLESS[way], "x")
    assert (error.code, "`header: false`" in error.hint) == ("table-header", True)


@pytest.mark.parametrize("text", ["7\n8\n9\n", "NA,2\n3,4\n5,6\n", ",2\n3,4\n5,6\n", "1e-3 2\n3 4\n5 6\n"])
def test_gaps_and_single_columns_are_numbers_alone_too(read, refusal, text):
    assert refusal(read, text).code == "table-header"


def test_numbers_head_columns_that_are_named_or_declared_or_in_a_crosstab(read):
    text = "2019,2020\n1,2\n3,4\n"
    for table in (read(text, "2020"), read(text, header=1), read(text, may_be_crosstab=True)):
        assert (table.names, table.size, table.notes) == (("2019", "2020"), 2, ())


@pytest.mark.parametrize("text", ["a,1.5\nb,2\nc,3\n", "C,D\nD,D\nC,C\n"])
def test_a_header_that_looks_like_a_row_is_noted(read, text):
    [note] = read(text).notes
    assert (note.position.line, "`header: false`" in note.hint) == (1, True)


def test_names_say_how_many_columns_there_are(read, refusal):
    assert values(read("1,5\n2,25\n", header=("x",))) == [[1.5, 2.25]]
    assert values(read("1,5\n2,25\n", header=("x", "y"))) == [[1, 2], [5, 25]]
    assert read("C D C\nD D C\n", "c3", header=()).size == 2
    assert "3 names" in refusal(read, "1,5\n2,25\n", header=("x", "y", "z")).message
    assert "2 names" in refusal(read, "a\t1\t5\nb\t2\t25\n", header=("x", "y")).message


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("x,y\n9,9\nx,y\n1,2\n3,4\n", 3),
        ('An "unclosed title\n\n"also\nx;y\n1;2\n3;4\n', 4),
        ("sep=|\nx|y\n1|2\n3|4\n", 2),
        ("Run 14\n# x y\n# in metres\n1 2\n3 4\n", 2),
        ("title\r" * 1500 + "x,y\r1,2\r3,4\r", 1501),
        ('"x" "y"\n"a" 1 2\n"b" 3 4\n', 1),
    ],
    ids=range(6),
)
def test_the_header_by_its_line(read, text, line):
    table = read(text, header=line)
    assert (table.variables, table.column("y").tolist()) == (("x", "y"), [2, 4])
    assert table.header_position().line == line


@pytest.mark.parametrize("line", [2, 9, 10**8])
def test_a_line_that_is_empty_is_no_header(read, refusal, line):
    assert f"line {line}" in refusal(read, "title\n\nx\n1\n", header=line).message


@pytest.mark.parametrize(
    "text",
    ["g,x\na,1\nb,2\nTotal,3\n", "t,x\ns,m\n0,1\n1,5\n", "g,x\na,1\nb,2\nSource: a poll,\n", "g,x\na,1\ng,x\nb,2\n"],
)
def test_under_a_given_header_no_row_is_skipped_or_refused(read, text):
    table = read(text, "x", header=1)
    assert (table.size, table.notes) == (3, ())


def test_the_first_line_of_a_file_with_no_header_is_row_one(read):
    table = read("\na,1\nb,2\n", header=())
    assert (table.position(0).line, table.header_position().line) == (2, None)


def test_a_workbook_takes_the_key_too(read):
    content = workbook(S=[[], [None, "x", "x"], [None, 1, 2], [None, 3, 4]])
    assert read(content, name="t.xlsx", header=3).names == ("1", "2")
    table = read(content, name="t.xlsx", header=("a", "b"))
    assert (table.labels("b").levels, table.position(2, "b").line, table.position(2, "b").column) == (
        ("x", "2", "4"),
        4,
        3,
    )


@pytest.mark.parametrize(
    ("text", "line"),
    [("p,q\n1,2\n\nx,y\n3,4\n5,6\n", 1), ("Title\np,q\nC,D\nD,x\nC,C\nD,D\n", 2), ("x y\n1 2\n#3 4\n5 6\n", 3)],
)
def test_no_row_as_wide_as_the_table_goes_without_a_note(read, text, line):
    assert [(note.code, note.position.line) for note in read(text, "x").notes] == [("table-skipped", line)]


def test_a_mere_title_needs_no_note(read):
    assert read("Survey,\n\nx,y\n1,2\n", "x").notes == ()


def test_a_sheet_that_would_serve_as_well_is_noted(read):
    content = workbook(One=[["x"], [1]], Two=[["x"], [2]], Other=[["y"], [3]])
    [note] = read(content, "x", name="t.xlsx").notes
    assert ("`Two`" in note.message, "`Other`" in note.message) == (True, False)
    assert read(content, "y", name="t.xlsx").notes == ()


def test_a_member_of_a_family_finds_its_header(read):
    assert read("Sites,aligned\ns1,s2\nC,D\nD,D\n", "s[1]", "s[2]").names == ("s1", "s2")


def test_na_is_a_label_column_by_column(read):
    table = read("Market,smoker\nNA,NA\nEU,no\n", "market", labels={"market": ["NA"], "smoker": ["no"]})
    assert [table.labels(name).texts().tolist() for name in table.names] == [["NA", "EU"], [None, "no"]]


def test_a_quoted_na_is_written_out_as_it_was_typed(read):
    table = read('g,x\n"NA","NA"\n"say ""NA""",2\nNA,3\n', labels={})
    assert table.typed("g").to_pylist() == ["NA", 'say "NA"', "NA"]
    assert table.labels("g").texts().tolist() == ["NA", 'say "NA"', None]
    assert json.dumps(table.column("x").tolist()) == "[NaN, 2.0, 3.0]"
