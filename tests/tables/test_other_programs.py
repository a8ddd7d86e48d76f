"""What R, pandas, survey tools, spreadsheets and statistics offices write."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from maxent_cli.language.labels import Labels

ROWS = "R_1a,Yes,1\nR_2b,No,5\nR_3c,No,9\n"
NOTED = "area,x\nNorth,1\nSouth,5\nEast,9\n"
HOLDS_1_5_9 = {
    "question texts": "ResponseId,Q1,x\nResponse ID,Do you drive?,How many cars?\n" + ROWS,
    "import ids": 'id,Q1,x\nWho,Car,N\n"{""ImportId"":""_i""}","{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n'
    + ROWS,
    "kinds of answer": "Respondent ID,Drives,x\n,Response,Open-Ended Response\n101,Yes,1\n102,No,5\n103,No,9\n",
    "kinds of answer, all labels": "id,Drives,Votes,x\n,Response,Response,\n101,Yes,a,1\n102,No,b,5\n103,No,a,9\n",
    "boxes to tick": "id,x,Colours,\n,,Red,Blue\n101,1,Red,\n102,5,,Blue\n103,9,Red,Blue\n",
    "import ids under a number": 'id,x\nWho,1\n"{""ImportId"":""_i""}","{""ImportId"":""QID1""}"\na,1\nb,5\nc,9\n',
    "marked notes of one word": NOTED + "*Provisional,\n[note 1] Revised,\n",
    "a name spelt out": "ResponseId,Q1,x\nResponse ID,Gender,N\n" + ROWS,
    "descriptions": "GEO,NAME,x\nGeography,Area Name,Total!!18 years\n04US10,Ohio,1\n04US23,Utah,5\n04US44,Iowa,9\n",
    "one description": "NAME,x\nGeographic Area Name,Total population\nOhio,1\nUtah,5\nIowa,9\n",
    "types": "area,x,y\nstring,int,float\nOhio,1,2\nUtah,5,3\nIowa,9,5\n",
    "tags": "area,x\n#adm1+name,#population\nOhio,1\nUtah,5\nIowa,9\n",
    "ruled": "area,x\n----,--\nOhio,1\nUtah,5\nIowa,9\n",
    "psql": " area | x \n------+---\n Ohio | 1\n Utah | 5\n Iowa | 9\n(3 rows)\n",
    "special values": NOTED + ",\nSpecial value,\n:,not available\n",
    "numbered note": NOTED + "1. Excludes ships at sea,\n",
    "units": "t,x\ns,m\n0,1\n1,5\n2,9\n",
    "units in brackets": "t,x,n\n(s),[m],-\n0,1,3\n1,5,3\n2,9,4\n",
    "units beside labels": "level,x\n,eV\nlow,1\nmid,5\nhigh,9\n",
    "no units": "site,x,n\n,-,-\nlow,1,2\nmid,5,2\nhigh,9,7\n",
    "units and dashes": "site,x,n\n-,kg,-\nlow,1,2\nmid,5,2\nhigh,9,7\n",
    "two levels of pandas": ",x,y\n,mean,mean\ng,,\na,1,2\nb,5,3\nc,9,1\n",
    "source": NOTED + "Source: Office of Statistics,\n",
    "source in a cell of its own": NOTED + ",\nSource:,Office of Statistics\n",
    "short lines": NOTED + "\nSource: Office, 2020, table 4\nFigures are rounded.\n",
    "footnotes": NOTED + "\nFootnotes\n1,Excludes ships at sea.\n2,Provisional.\n",
    "marked notes": NOTED + "* Provisional figures,\n(a) Excludes ships,\n",
    "a sentence": NOTED + "Figures may not sum to the total because of rounding.,\n",
    "set apart": NOTED + "\nRetrieved on 3 May,\n",
    "row count": NOTED + "(3 rows)\n",
    "legend": NOTED + "\nSymbol legend:\nx,suppressed\n..,not available\n\nHow to cite: Table 17\n",
    "comments": "# run 4\narea,x\nNorth,1\n# reset\nSouth,5\nEast,9\n",
    "header as a comment": "# x,y\n1,2\n5,2\n9,3\n",
    "row names and tabs": "x\ty\na\t1\t0\nb\t5\t0\nc\t9\t1\n",
    "row names and spaces": '"g" "x"\n"1" "a b" 1\n"2" "c" 5\n"3" "d" 9\n',
    "row names and semicolons": '"x";"y"\n"1";1;0,5\n"2";5;1,5\n"3";9;2\n',
    "row names and one column": '"x"\n"1",1\n"2",5\n"3",9\n',
    "row names, spaces and one column": '"x"\n"1" 1\n"2" 5\n"3" 9\n',
    "escaped quotes and spaces": '"g" "x"\n"1" "say \\"a b\\"" 1\n"2" "c" 5\n"3" "d" 9\n',
    "escaped quotes and commas": 'g,x\n"15\\" wide, or so",1\nc,5\nd,9\n',
    "printed by R": "  g x\n1 a 1\n2 b 5\n3 c 9\n",
    "aligned": "  n     x\n  1   1.0\n 20   5.0\n300   9e0\n",
    "aligned with spaces in labels": "city       x\nNew York   1\nRome       5\nLa Paz     9\n",
    "aligned with commas in a comment": "# Energy levels, in eV\nn x\n1 1\n2 5 # again\n3 9\n",
    "aligned with decimal commas": "n x\n1 1,0\n2 5,0\n3 9,0\n",
    "savetxt": "# Run 14\n# n x\n1.0e+00 1.0e+00\n2.0e+00 5.0e+00\n3.0e+00 9.0e+00\n",
    "spaces and tabs": "n \tx\n1\t\t1\n2  5\n3\t9\n",
    "unclosed quote among tabs": 'note\tx\n"so so\t1\nfine\t5\nok\t9\n',
    "inches among tabs": 'note\tx\n"so so\t1\nfine\t5\n15"\t9\n',
    "lines in a cell among tabs": 'note\tx\n"so\nso"\t1\nfine\t5\n"a\tb"\t9\n',
}


@pytest.mark.parametrize("way", HOLDS_1_5_9)
def test_only_the_data_become_rows(read, way):
    assert read(HOLDS_1_5_9[way], "x", name="t.dat").column("x").tolist() == [1, 5, 9]


@pytest.mark.parametrize(
    "text",
    [
        "name,x\nBob,unknown\nAl,1\nJo,5\n",
        "name,x,y\nBob,unknown,unknown\nAl,1,2\nJo,5,3\n",
        "name,x,y\nBob,refused,unknown\nAl,1,2\nJo,5,3\n",
        "id,x,y\na1,refused,unknown\na2,1,2\na3,5,3\n",
        "state,x,y\nOhio,(D),(S)\nUtah,1,2\nIowa,5,3\n",
        "area,x\nWest,-\nSouth,5\nEast,9\n",
        "x,y\nSouth East,Self employed\nNorth,Job\nNorth,Job\n",
        "case,x\nbaseline,none\ns1,5\ns2,7\n",
        "name,x,y\nBob,declined,not asked\nAl,1,2\nJo,5,3\n",
        "x\nWhere is my parcel now?\nhelp\nhelp\n",
        "x,y\nNA,n/a\n1,2\n3,4\n",
        "x,y,z\n(direct),(none),(not set)\ngoogle,cpc,spring\nbing,cpc,fall\n",
        "site,x,y\ncontrol,ND,<LOD\nS1,1.2,3\nS2,1.5,4\n",
        "x,y,z\nPrefer not to say,Prefer not to say,Don't know\n18,1,m\n25,2,f\n35,0,m\n",
        "age,x\nChildren,suppressed\n15-24,300\n25-34,400\n",
        NOTED + "City of London and Isles of Scilly,\n",
        "x,y\n-Inf,Inf\n1,2\n2,3\n",
        "x,y\n65+,3+\n21,2\n32,1\n",
        "x,y\n1/2,$6\n1,2\n2,3\n",
        "x,y\nUnder 1,*\n1,20\n2,10\n",
        "x,y\n-,-\n1,20\n2,10\n",
        "x,y\n?,?\n1,20\n2,10\n",
        "x,y\nTRUE,FALSE\n1,0\n0,1\n",
        "x,y\n++,+-\n-+,0-\n00,0+\n",
        NOTED + "West,\n",
        NOTED + "District of Columbia,\n",
        NOTED + "Saint Vincent and the Grenadines,\n",
        NOTED + "Source,4\n",
        "x,text\na,Note: call back\nb,fine\nc,Source: a friend\n",
        "text,x\nfine,a\ngood,b\nNote: call back,a\n",
        "text,x\nI liked it a lot,\nnot at all what I had hoped it would be,\nNote: call back,\n",
        "x\nfine\ngood\nnot at all what I had hoped it would be\n",
        "colour,x\n#ff0000,1\n#00ff00,2\n",
        "x\nNew York\nLa Paz\n",
        "team,x\nEngland,1\nWallabies,2\nAll Blacks,3\n",
        "company,x\nShell,380\nBP,240\nTotal,260\n",
        "company,x\nShell,380\nBP,240\nTotal,260\nEni,130\n",
        "loss,x\npart,1\npart,1\ntotal,2\npart,4\ntotal,9\npart,1\ntotal,7\n",
    ],
)
def test_odd_rows_that_may_be_data_stay(read, text):
    table = read(text, "x")
    assert (table.size, table.notes) == (text.count("\n") - 1, ())


@pytest.mark.parametrize("texts", ["Do you own a car?,Your region", "I own a car,Region where you live"])
def test_question_texts_above_labels_alone(read, texts):
    assert read(f"x,y\n{texts}\nYes,N\nNo,S\nNo,N\n", "x").column("x").levels == ("Yes", "No")


def test_what_is_skipped_is_noted_and_lines_still_count(read):
    table = read(HOLDS_1_5_9["question texts"] + "\nSource: a poll\n", "x")
    assert [note.code for note in table.notes] == ["table-skipped"] * 2
    assert "Response ID" in table.notes[0].message
    assert "a poll" in table.notes[1].message
    assert (table.position(0).line, table.position(2).line) == (3, 5)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("g,x\na,1\nb,5\nSubtotal,6\nc,2\nd,9\n", 4),
        ("g,x\na,1\nb,5\nNorth Total,6\nc,2\nd,9\nSouth Total,11\nGrand Total,17\n", 4),
        ("area,sex,x\nN,Total,7\nN,f,3\nN,m,4\nS,Total,9\nS,f,4\nS,m,5\n", 2),
        ("area,sex,x\nN,f,3\nN,m,4\nN,All,7\nS,f,4\nS,m,5\nS,All,9\n", 4),
        ("g,x\na,1\nb,5\nTotal,7\n\nSource: a poll\n", 4),
        ("g,x\na,10\nb,50\nc,7\nd,3\nSubtotal,10\ne,9\n", 6),
        ("a,b,c,d,e,f,g,x\n" + "".join(f"u,u,u,u,u,u,{row}\n" for row in ("a,1", "b,5", "Total,6", "c,9")), 4),
        pytest.param("g,x\n" + "a,2\n" * 12_000 + "North total,24000\nb,1\nc,5\n", 12_002, id="far down"),
    ],
)
def test_subtotals_are_refused(read, refusal, text, line):
    error = refusal(read, text, "x")
    assert (error.code, error.position.line) == ("table-totals", line)


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["042", "42", "7", "042"], ("042", "42", "7")),
        (["7.1", "7.10", "7.2", ""], ("7.1", "7.10", "7.2")),
        (["7.10", "7.1", "1", "1.0"], ("7.10", "7.1", "1")),
        (["01", "1", "NA"], ("01", "1")),
        (["1", "1.0", "1.00", "2"], None),
        (["01", "02", "10"], None),
        (["0.5", "0.50", "7.1", "7.10"], None),
        (["-7.1", "7.1", "7.10"], None),
        (["1.50", "2.25", "3.1"], None),
    ],
)
def test_codes_stay_apart_and_numbers_do_not(read, cells, levels):
    column = read("g,x\n" + "".join(f"a,{cell}\n" for cell in cells), "x").column("x")
    assert (column.levels if isinstance(column, Labels) else None) == levels


def test_marks_of_missing_numbers(read):
    column = read("g,x\na,1\nb,.\nc,.a\nd,NULL\ne,<NA>\nf,\\N\ng,#NULL!\n", "x").column("x")
    assert np.isnan(column).tolist() == [False] + [True] * 6


@pytest.mark.parametrize(
    ("text", "texts"),
    [
        ('"g","x"\n1,"EU"\n2,NA\n', ["EU", None]),
        ('"g","x"\n1,"EU"\n2,"NA"\n', ["EU", "NA"]),
        ('"g","x"\n1,"EU"\n2,"NA"\n3,NA\n', ["EU", "NA", None]),
        ('"g","x"\n"NA","EU"\n"a",NA\n', ["EU", None]),
        ("g,x\n1,yes\n2,n/a\n3,#N/A\n", ["yes", "n/a", None]),
    ],
)
def test_a_bare_na_among_labels_is_missing(read, text, texts):
    assert read(text, "x", labels={}).column("x").texts().tolist() == texts


@pytest.mark.parametrize(
    ("text", "headers"),
    [
        ("2018,2019,other\n0,1,5\n1,0,7\n", ("2018", "2019", "other")),
        ("name,2020\nA,1\nB,2\n", ("name", "2020")),
        ('"","1","2"\n"f",300,200\n"m",100,400\n', ("", "1", "2")),
        (",1,2,3\nf,300,200,100\nm,100,400,50\n", ("", "1", "2", "3")),
        ("# run 4\nid,1,2\n1,300,200\n2,100,400\n", ("id", "1", "2")),
        ("1,2,3\na,b,c\nb,b,a\n", ("1", "2", "3")),
        ("Census,2020\nregion,n\nA,1\nB,2\n", ("region", "n")),
        ("length\n1,5\n2,5\n", ("length",)),
    ],
)
def test_numbers_can_head_columns_that_the_problem_does_not_name(read, text, headers):
    table = read(text, may_be_crosstab=True)
    assert (table.headers, table.size) == (headers, 2)


def test_row_names_are_no_variables(read):
    assert read(",Unnamed: 0.1,Unnamed: 0,__null_dask_index__,x\n0,0,0,0,4\n1,1,1,1,7\n", "x").variables == ("x",)


def test_pandas_index_and_types_in_parquet(read):
    frame = pd.DataFrame({"code": ["007", "7"], "x": np.float32([0.1, 0.7])}, pd.RangeIndex(3, 7, 2, name="face"))
    table = read(frame.to_parquet(), name="t.parquet")
    assert (table.column("face").tolist(), table.column("x").tolist()) == ([3, 5], [0.1, 0.7])
    assert (table.column("code").levels, table.column("code").readings.tolist()) == (("007", "7"), [7, 7])
    assert read(frame.set_axis([9, 4, 1][:2]).to_parquet(index=True), name="t.parquet").variables == ("code", "x")


def test_times_that_python_cannot_hold_are_still_shown(read):
    far = pa.StructArray.from_arrays([pa.array([2**31 - 1], pa.date32())], ["until"])
    pq.write_table(pa.table({"valid": far}), saved := io.BytesIO())
    assert len(read(saved.getvalue(), name="t.parquet").unjudged("valid").levels) == 1


def test_merged_cells(read):
    book = openpyxl.Workbook()
    for row in (
        ["Towns"],
        ["region", "Counts", None],
        [None, "x", "y"],
        ["north", 1, 2],
        [None, 5, 2],
        ["south", 9, 3],
    ):
        book.active.append(row)
    book.active.append(["Figures are from the census of 2020, and are rounded."])
    for cells in ("A1:C1", "A2:A3", "B2:C2", "A4:A5", "A7:C7"):
        book.active.merge_cells(cells)
    book.save(saved := io.BytesIO())
    table = read(saved.getvalue(), "region", "x", name="t.xlsx")
    assert table.column("region").texts().tolist() == ["north", "north", "south"]
    assert table.column("x").tolist() == [1, 5, 9]
