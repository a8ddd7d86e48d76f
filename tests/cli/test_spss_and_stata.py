"""Dates, times, formats, identifiers and encodings survive a way through SPSS's and Stata's files."""

import datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

WRITE = {".sav": pyreadstat.write_sav, ".dta": pyreadstat.write_dta}
READ = {".sav": pyreadstat.read_sav, ".dta": pyreadstat.read_dta}
DAY = 86_400
# 30 June 2017, from each program's own day 0.
SPSS_DAY = (datetime.date(2017, 6, 30) - datetime.date(1582, 10, 14)).days
STATA_DAY = (datetime.date(2017, 6, 30) - datetime.date(1960, 1, 1)).days
TIMES = [
    (".sav", "ADATE10", [SPSS_DAY * DAY, None], ["2017-06-30", None]),
    (".sav", "DATETIME23.2", [SPSS_DAY * DAY + 3600.25, 0], ["2017-06-30 01:00:00.250", "1582-10-14 00:00:00"]),
    (".sav", "TIME8", [30 * 3600, 6 * 3600, -1800], ["30:00:00", "06:00:00", "-00:30:00"]),
    (".dta", "%tdDD/NN/CCYY", [STATA_DAY, -1], ["2017-06-30", "1959-12-31"]),
    (".dta", "%td", [STATA_DAY + 146_097 * 25, 1e300], ["12017-06-30", "1e+300"]),
    (".dta", "%tc", [STATA_DAY * DAY * 1000 + 61_000], ["2017-06-30 00:01:01"]),
    (".dta", "%tcHH:MM", [25 * 3_600_000], ["25:00:00"]),
]


@pytest.fixture
def column(maxent):
    """The values of `t` in a table, as a report shows them."""

    def column(table):
        [answer] = maxent("solve", "-", "--json", stdin=f"support: {table}").objects
        return [row["outcome"]["t"] for row in answer["distribution"]]

    return column


@pytest.fixture
def copy(maxent):
    def copy(table, output):
        result = maxent("solve", "-", "-o", output, stdin=f"support: {table}")
        assert result.code == 0, result.err
        return READ[Path(output).suffix](output, user_missing=True, disable_datetime_conversion=True)

    return copy


@pytest.mark.parametrize(("suffix", "form", "numbers", "texts"), TIMES)
def test_times_are_shown_in_full_and_written_back_as_they_were(column, copy, suffix, form, numbers, texts):
    written = pd.DataFrame({"t": numbers}, dtype=float)
    WRITE[suffix](written, "in" + suffix, variable_format={"t": form})
    assert column("in" + suffix) == texts
    frame, about = copy("in" + suffix, "out" + suffix)
    assert (frame["t"].equals(written["t"]), about.original_variable_types["t"]) == (True, form)


@pytest.mark.parametrize(("suffix", "form", "numbers", "texts"), TIMES[:4])
def test_times_keep_their_meaning_in_the_other_program(column, copy, suffix, form, numbers, texts):
    WRITE[suffix](pd.DataFrame({"t": numbers}, dtype=float), "in" + suffix, variable_format={"t": form})
    copy("in" + suffix, other := "out.dta" if suffix == ".sav" else "out.sav")
    assert column(other) == texts


def test_a_duration_counts_in_seconds(maxent):
    pyreadstat.write_dta(pd.DataFrame({"t": [1000.0, 5000.0]}), "in.dta", variable_format={"t": "%tcHH:MM:SS"})
    [answer] = maxent("solve", "-", "--json", stdin="support: in.dta\nqueries:\n  q: E[t]").objects
    assert answer["queries"]["q"]["value"] == pytest.approx(3)


@pytest.mark.parametrize("output", ["out.sav", "out.dta"])
@pytest.mark.parametrize(
    ("cells", "texts"),
    [
        (pa.array([10**18 + 1, None, 10**18 + 3]), ["1000000000000000001", None, "1000000000000000003"]),
        (pa.array([datetime.date(9999, 12, 31), None]), ["9999-12-31", None]),
        (pa.array([datetime.datetime(2017, 6, 30, 9, 15)], pa.timestamp("ns", "UTC")), ["2017-06-30 09:15:00"]),
        (pa.array([None, None], pa.float64()), [None, None]),
        (pa.array(["x" * 3000, None, "007"]), ["x" * 3000, None, "007"]),
        (pa.array([Decimal("1.50"), None]), [1.5, None]),
        (pa.array([0.1], pa.float32()), [0.1]),
    ],
    ids=["ids", "dates", "instants", "nothing", "long text", "decimals", "short floats"],
)
def test_cells_of_parquet_survive(column, copy, output, cells, texts):
    pq.write_table(pa.table({"t": cells}), "in.parquet")
    copy("in.parquet", output)
    assert column(output) == texts


def test_spss_keeps_formats_measures_and_a_date_that_means_missing(column, copy):
    frame = pd.DataFrame({"t": [SPSS_DAY * DAY, 0.0], "pay": [1.5, -9]})
    formats, ranges = {"t": "DATE11", "pay": "DOLLAR9.3"}, {"t": [0.0], "pay": [{"lo": -99, "hi": -1}]}
    pyreadstat.write_sav(
        frame, "in.sav", variable_format=formats, missing_ranges=ranges, variable_measure={"pay": "ordinal"}
    )
    again, about = copy("in.sav", "out.sav")
    assert again[["t", "pay"]].equals(frame)
    assert formats.items() <= about.original_variable_types.items()
    assert (about.variable_measure["pay"], about.missing_ranges["pay"]) == ("ordinal", [{"lo": -99, "hi": -1}])
    assert column("out.sav") == ["2017-06-30", None]


def test_stata_keeps_the_label_of_a_missing_code_that_nobody_has(copy):
    labels = {"t": {1: "yes", "a": "Refused", "b": "Not asked"}}
    frame = pd.DataFrame({"t": [1, "b", None]})
    pyreadstat.write_dta(frame, "in.dta", variable_value_labels=labels, missing_user_values={"t": ["a", "b"]})
    again, about = copy("in.dta", "out.dta")
    assert (again["t"].tolist()[:2], about.variable_value_labels["t"]) == ([1, "b"], labels["t"])


@pytest.mark.parametrize(("output", "legal"), [("out.dta", ["v_str1", "No"]), ("out.sav", ["str1", "No"])])
def test_names_that_are_reserved_or_end_in_a_full_stop(copy, output, legal):
    Path("in.csv").write_text("str1,No.\n1,2\n3,4\n")
    assert list(copy("in.csv", output)[0])[:2] == legal


@pytest.mark.parametrize("encoding", ["latin-1", "latin_1", "cp1252", "ISO-8859-15", "mac_roman"])
def test_an_encoding_has_the_same_names_as_for_text(column, encoding):
    pd.DataFrame({"t": ["K?ln"]}).to_stata("in.dta", write_index=False, version=114)
    Path("in.dta").write_bytes(Path("in.dta").read_bytes().replace(b"K?ln", "Köln".encode(encoding)))
    assert column(f"{{table: in.dta, encoding: {encoding}}}") == ["Köln"]


def test_codes_with_other_labels_do_not_share_a_file(maxent):
    for name, labels in (("a.sav", {1: "yes"}), ("b.sav", {1: "no"})):
        pyreadstat.write_sav(pd.DataFrame({"t": [1.0]}), name, variable_value_labels={"t": labels})
    result = maxent("solve", "-", "-o", "out.sav", stdin="support: a.sav\n---\nsupport: b.sav")
    assert (result.code, "other meanings" in result.err, Path("out.sav").exists()) == (2, True, False)


@pytest.mark.parametrize("end", ["raise MemoryError", "os.kill(os.getpid(), 9)"])
def test_a_reader_that_runs_out_of_memory_blames_no_file(maxent, folder, monkeypatch, end):
    (folder / "in.sav").touch()
    (folder / "fake").mkdir()
    (folder / "fake/pyreadstat.py").write_text(f"import os\ndef read_sav(*_, **__):\n    {end}\n")
    monkeypatch.setenv("PYTHONPATH", str(folder / "fake"))
    [error] = maxent("solve", "-", "--json", stdin="support: in.sav").objects[0]["diagnostics"]
    assert error["code"] == "out-of-memory"


def test_labels_are_cut_to_what_the_other_program_allows(copy):
    frame = pd.DataFrame({"t": [1.0]})
    pyreadstat.write_sav(frame, "in.sav", column_labels=["é" * 100])
    pyreadstat.write_dta(frame, "in.dta", variable_value_labels={"t": {1: "x" + "é" * 100}})
    assert copy("in.sav", "out.dta")[1].column_labels[0] == "é" * 80
    assert copy("in.dta", "out.sav")[1].variable_value_labels["t"] == {1: "x" + "é" * 59}
