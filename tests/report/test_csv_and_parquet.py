import csv
import datetime
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maxent_cli.report.base import OutputError
from maxent_cli.report.columns import BATCH_ROWS
from maxent_cli.report.row_writer import RowReport, row_writer
from maxent_cli.report.sheet import outcome_sheet
from tests.report import solutions


class Terminal(io.BytesIO):
    def isatty(self):
        return True


def csv_of(sheet, kind=io.BytesIO):
    row_writer(".csv", stream := kind()).add(sheet)
    return stream.getvalue()


def written(kind, *problems):
    stream = io.BytesIO()
    report = RowReport(row_writer(kind, stream))
    for solution in problems:
        report.add(solution)
    report.finish()
    return stream.getvalue()


def as_csv(*problems):
    return written(".csv", *problems).decode()


def as_parquet(*problems):
    return pq.read_table(pa.BufferReader(written(".parquet", *problems)))


def table(**cells):
    return solutions.rows(cells, total=10)


def test_only_what_needs_quotes_gets_them():
    solution = solutions.uniform(word=["plain", "a,b", 'say "hi"', "two\nlines"])
    assert as_csv(solution) == 'word,p\nplain,0.25\n"a,b",0.25\n"say ""hi""",0.25\n"two\nlines",0.25\n'


def test_numbers_and_booleans():
    solution = solutions.uniform(n=[1, 1e10], x=[-1.5], on=[True])
    assert as_csv(solution) == "n,x,on,p\n1,-1.5,true,0.5\n10000000000,-1.5,true,0.5\n"


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+1", "@SUM(A1)", "\t=1", " =1", "-cmd|x", "-1\n+1"])
def test_formulas_are_defused_in_csv_and_kept_in_parquet(text):
    solution = table(**{"=name": [text]})
    assert [row[0] for row in csv.reader(io.StringIO(as_csv(solution)))] == ["'=name", "'" + text]
    assert as_parquet(solution).column("=name").to_pylist() == [text]


@pytest.mark.parametrize("text", ["-1.5", "+2", "-1,5", "-1.234,5", "-.5", "-2e-3", "-5%", "-", "007", "a=b", " x"])
def test_numbers_and_plain_text_stay_as_typed(text):
    assert list(csv.reader(io.StringIO(as_csv(table(cell=[text])))))[1][0] == text


@settings(deadline=None, derandomize=True)
@given(st.lists(st.text('ab,"\n é', max_size=4), min_size=1, max_size=6))
def test_a_lone_column_reads_back(texts):
    rows = table(cell=texts).distribution
    text = csv_of(outcome_sheet(rows)).decode()
    assert list(csv.reader(io.StringIO(text))) == [["cell"], *([each] for each in texts)]


@settings(deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.text('ab,"\r\n é', max_size=3).map("x{}".format)] * 2), min_size=1, max_size=4))
def test_only_the_cells_that_need_quotes_have_them(cells):
    first, second = map(list, zip(*cells, strict=True))
    sheet = outcome_sheet(table(a=first, b=second).distribution)
    lines = []
    for row in [("a", "b"), *cells]:
        csv.writer(line := io.StringIO()).writerow(row)
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    assert csv_of(sheet).decode() == "".join(lines)


def test_a_removed_row_stays_and_taken_names_step_aside():
    solution = solutions.rows({"p": ["1.50", None], "Weight": ["a", "b"]}, total=10, where="Weight = 'a'")
    assert as_csv(solution) == "p,Weight,maxent_p,maxent_weight\n1.50,a,1,10\n,b,,\n"


def test_typed_columns_of_a_parquet_input():
    cells = {
        "day": pa.array([datetime.date(2024, 1, 2), None]),
        "kind": pa.array(["=x", "y"]).dictionary_encode(),
        "tags": pa.array([[1, 2], []]),
        "id": pa.chunked_array([[2**60 + 1], [3]]),
    }
    assert as_csv(table(**cells)).splitlines()[1:] == [
        '2024-01-02,\'=x,"[1, 2]",1152921504606846977,0.5,5',
        ",y,[],3,0.5,5",
    ]


def test_many_rows_stay_in_order_with_every_digit():
    solution = solutions.long_range(5 * BATCH_ROWS + 7)
    x, p = np.loadtxt(io.StringIO(as_csv(solution)), delimiter=",", skiprows=1, unpack=True)
    assert np.array_equal(x, np.arange(len(p)))
    assert np.array_equal(p, solution.p)


def test_a_sweep_has_one_header_and_its_param_first():
    lines = as_csv(*solutions.sweep()).splitlines()
    assert lines[0] == "mean,x,p"
    assert [line.split(",")[0] for line in lines[1::6]] == ["2", "3.5", "5"]
    assert as_parquet(*solutions.sweep()).column("mean").to_pylist()[::6] == [2, 3.5, 5]


def test_parquet_stores_whole_numbers_as_integers():
    assert as_parquet(solutions.die()).schema.types == [pa.int64(), pa.float64()]


@pytest.mark.parametrize("kind", [".csv", ".parquet"])
def test_problems_with_other_columns_are_refused(kind):
    with pytest.raises(OutputError, match="a, b, p after x, p"):
        written(kind, solutions.die(), solutions.two_variables())


def test_parquet_never_rounds_a_later_problem():
    with pytest.raises(OutputError, match="not the types"):
        as_parquet(solutions.die(), solutions.uniform(x=[0.5]))


def test_a_terminal_gets_no_escapes():
    rows = solutions.hostile().distribution
    assert b"\x1b" not in csv_of(outcome_sheet(rows), Terminal)
