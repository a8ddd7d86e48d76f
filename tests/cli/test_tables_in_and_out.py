"""Cells keep their meaning from the table that is read to the report and the file that is written."""

import os
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pyreadstat
import pytest
from pytest import approx

MARKETS = "market,smoker\nNA,yes\nEU,NA\nEU,no\nNA,no\n"


@pytest.fixture
def solve(maxent, folder):
    def solve(problem, *options, **files):
        for name, text in files.items():
            (folder / f"{name}.csv").write_text(text, "utf-8")
        return maxent("solve", "-", *(options or ["--json"]), stdin=problem)

    return solve


def p_of(result):
    return [row["p"] for row in result.objects[0]["distribution"]]


@pytest.mark.parametrize(
    "constraint",
    [
        "{margin: market, target: {NA: 0.8, EU: 0.2}}",
        "{margin: market, target: census.csv}",
        "P(market = 'NA') = 0.8",
        "P(home) = 0.8",
    ],
)
def test_na_is_a_level_only_in_the_column_for_which_it_is_named(solve, constraint):
    features = "features:\n  home: market = 'NA'\n" * ("home" in constraint)
    problem = f"support: t.csv\nwhere: not missing(smoker)\n{features}constraints:\n  - {constraint}"
    assert p_of(solve(problem, t=MARKETS, census="market,n\nNA,80\nEU,20\n")) == approx([0.4, None, 0.2, 0.4])


def test_na_is_no_answer(solve):
    result = solve("support: t.csv\nconstraints:\n  - P(smoker = 'yes') = 0.5", t=MARKETS)
    [error] = result.objects[0]["diagnostics"]
    assert (result.code, error["code"], error["line"]) == (2, "bad-cell", 3)
    assert "if NA is a label" in result.out


def test_totals_can_be_left_out_by_their_label(solve):
    table = "g,n\na,1\nb,3\nTotal,4\n"
    assert solve("support: t.csv\nprior: n", t=table).code == 2
    assert p_of(solve("support: t.csv\nprior: n\nwhere: g != 'Total'")) == approx([0.25, 0.75, None])


def test_codes_are_matched_as_typed_in_data_that_has_only_some(solve):
    problem = "support: t.csv\ndata: d.csv\nconstraints: [{margin: code, target: observed}]"
    assert p_of(solve(problem, t="code\n042\n42\n7\n", d="code\n042\n042\n042\n7\n")) == approx([0.75, 0, 0.25])


def test_truths_match_in_any_case(solve):
    problem = "support: t.csv\nconstraints: [{margin: ok, target: {true: 0.9, false: 0.1}}]"
    assert p_of(solve(problem, t="ok\nTRUE\nFALSE\n")) == approx([0.9, 0.1])


def test_reports_keep_leading_zeros(solve):
    problem = "support: t.csv\nconstraints: ['E[id] = 40']"
    assert solve(problem, t="id\n00033\n00050\n").objects[0]["distribution"][0]["outcome"] == {"id": "00033"}
    assert "00033" in solve(problem, "--format", "text").out


def test_padded_codes_are_found_and_named_as_typed(solve):
    problem = "support: t.csv\nconstraints: [{margin: zip, target: {01234: 0.8, 90210: 0.2}}]"
    problem += "\nqueries:\n  q: P(zip = '01234')"
    [answer] = solve(problem, t="zip\n01234\n90210\n").objects
    assert (answer["constraints"][0]["name"], answer["queries"]["q"]["value"]) == ("zip = 01234", approx(0.8))


def test_a_number_that_is_two_codes_is_refused(solve):
    assert p_of(solve("support: t.csv\nwhere: v = '7.1'", t="v\n7.1\n7.10\n")) == [1, None]
    assert "ambiguous" in solve("support: t.csv\nwhere: v = 7.1").out
    assert p_of(solve("support: t.csv\nwhere: a = b", t="a,b\n1.5,1.50\n1.50,1.5\n2,3\n")) == [0.5, 0.5, None]


def test_european_numbers_keep_their_value_in_a_comma_csv(solve):
    result = solve(
        "support: t.csv", "--format", "csv", t="g;n;x;day\na, b;2.494;1,50;1.2.2020\nc;13;1.000,5;3.4.2020\n"
    )
    assert result.out.splitlines()[1:] == ['"a, b",2494,1.50,1.2.2020,0.5,1', "c,13,1000.5,3.4.2020,0.5,1"]


def test_parquet_from_csv_has_types(solve):
    solve("support: t.csv", "-o", "w.parquet", t="id,n,x,g\n007,1,1.5,a\n008,,NA,NA\n")
    written = pq.read_table("w.parquet")
    assert written.to_pydict() == {
        "id": ["007", "008"],
        "n": [1, None],
        "x": [1.5, None],
        "g": ["a", None],
        "p": [0.5] * 2,
        "weight": [1, 1],
    }
    assert str(written["n"].type) == "int64"


def test_each_document_picks_its_own_sheet(solve):
    book = openpyxl.Workbook()
    for sheet, rows in ((book.active, [["x"], [1], [2]]), (book.create_sheet(), [["x", "y"], [1, 1], [2, 5], [4, 2]])):
        for row in rows:
            sheet.append(row)
    book.save("b.xlsx")
    result = solve("support: b.xlsx\nprior: x * y\n---\nsupport: b.xlsx\nprior: x")
    assert [len(each["distribution"]) for each in result.objects] == [3, 2]


POLL = """
support: poll{}
where: not missing(sex)
constraints: [{{margin: sex, target: {{Female: 0.8, Male: 0.2}}}}]
queries:
  code: E[sex]
"""


@pytest.fixture(params=[".sav", ".dta"])
def poll(request):
    refused = 9 if request.param == ".sav" else "a"
    frame = pd.DataFrame({"sex": [1, 2, refused, 1], "zip": ["007", "7", "", "NA"], "age": [20.5, None, 40, 50]})
    about = {
        "column_labels": {"sex": "Your sex"},
        "variable_value_labels": {"sex": {1: "Female", 2: "Male", refused: "Refused"}},
    }
    if request.param == ".sav":
        pyreadstat.write_sav(frame, "poll.sav", missing_ranges={"sex": [9]}, **about)
    else:
        pyreadstat.write_dta(frame, "poll.dta", missing_user_values={"sex": ["a"]}, **about)
    return request.param


def read_back(name, **options):
    return (pyreadstat.read_sav if name.endswith(".sav") else pyreadstat.read_dta)(name, **options)


def test_value_labels_are_labels_and_declared_values_missing(solve, poll):
    result = solve(POLL.format(poll))
    assert p_of(result) == approx([0.4, 0.2, None, 0.4])
    assert result.objects[0]["queries"]["code"]["value"] == approx(1.2)
    assert [row["outcome"]["zip"] for row in result.objects[0]["distribution"]] == ["007", "7", None, "NA"]


@pytest.mark.parametrize("suffix", [".sav", ".dta"])
def test_codes_and_labels_are_written_back(solve, poll, suffix):
    assert solve(POLL.format(poll), "-o", "out" + suffix).code == 0
    frame, about = read_back("out" + suffix)
    assert frame["sex"].astype(float).fillna(0).tolist() == [1, 2, 0, 1]
    assert frame["p"].fillna(0).tolist() == approx([0.4, 0.2, 0, 0.4])
    assert (about.variable_value_labels["sex"][2], about.column_names_to_labels["sex"]) == ("Male", "Your sex")
    if suffix == poll:
        assert read_back("out" + suffix, user_missing=True)[0]["sex"][2] in (9, "a")


@pytest.mark.parametrize("suffix", [".sav", ".dta"])
def test_names_that_the_program_forbids_become_labels(solve, suffix):
    solve("support: t.csv", "-o", "out" + suffix, t="Net Pay,Net_Pay,2020,with,g,none\n1.5,2,3,4,é,\n2,,3,4,,\n")
    frame, about = read_back("out" + suffix)
    assert list(frame) == ["Net_Pay_2", "Net_Pay", "v_2020", "v_with", "g", "none", "p", "weight"]
    assert (about.column_labels[0], frame["Net_Pay_2"].tolist(), frame["g"].tolist()) == (
        "Net Pay",
        [1.5, 2],
        ["é", ""],
    )


def test_without_pyreadstat_the_hint_names_the_extra(solve, poll, monkeypatch, new_files):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    assert "pip install pyreadstat" in solve(POLL.format(poll)).out
    assert "pip install pyreadstat" in solve("support: {x: 1..2}", "-o", "out.sav").err
    assert new_files() == ["poll" + poll]


def test_damaged_statistical_file(solve, poll):
    path = Path("poll" + poll)
    path.write_bytes(path.read_bytes()[:150])
    assert solve(POLL.format(poll)).objects[0]["diagnostics"][0]["code"] == "table-corrupt"


def test_the_table_that_support_replaces_is_still_an_input(maxent, folder):
    before = (folder / "people.csv").read_text()
    (folder / "other.csv").write_text("sex\nf\nm\n")
    result = maxent("solve", "people.yaml", "--support", "other.csv", "-o", "people.csv")
    assert (result.code, (folder / "people.csv").read_text()) == (2, before)


def run(*arguments, **streams):
    path = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
    command = [sys.executable, "-m", "maxent_cli", *arguments]
    return subprocess.run(
        command, env=os.environ | {"PYTHONPATH": path}, stdout=subprocess.DEVNULL, **streams
    ).returncode


def test_the_file_on_standard_input_is_not_overwritten(folder):
    (folder / "w.csv").write_text("sex\nf\nm\n")
    with open("w.csv") as table:
        assert run("solve", "people.yaml", "--support", "-", "-o", "w.csv", stdin=table) == 2
    assert (folder / "w.csv").read_text() == "sex\nf\nm\n"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("arguments", [("solve", "broken.yaml"), ("solve", "--no-such-option")])
def test_a_full_standard_error_leaves_the_exit_code(arguments):
    with open("/dev/full", "w") as full:
        assert run(*arguments, stderr=full) == 2


@pytest.mark.parametrize(
    "arguments",
    [
        ("select", "broken.yaml"),
        ("select", "die.yaml"),
        ("predict", "broken.yaml", "people.csv"),
        ("predict", "absent.json", "people.csv"),
    ],
)
def test_errors_come_as_json_when_json_is_asked_for(maxent, arguments):
    result = maxent(*arguments, "--json")
    [failure] = result.objects
    assert (result.code, result.err, failure["status"], failure["diagnostics"][0]["severity"]) == (
        2,
        "",
        "invalid",
        "error",
    )


def test_predict_reads_words_truths_and_look_alikes(maxent, folder):
    margins = ", ".join(f"{{margin: [y, '{key}'], target: observed}}" for key in ("ok", "words(t)", "g"))
    problem = (
        f"support: {{y: observed}}\ndata: d.csv\ngiven: [ok, t, g]\nregularize: {{l2: 1}}\nconstraints: [{margins}]"
    )
    (folder / "d.csv").write_text("y,ok,t,g\na,true,दिन,N\nb,false,दान,N\n", "utf-8")
    (folder / "new.csv").write_text("ok,t,g\nTRUE,x,N\nFalse,x,N\n,दिन,n\n,दीन,N\n", "utf-8")
    result = maxent("predict", "-", "new.csv", "--json", stdin=problem)
    first, second, third, fourth = (row["p"]["a"] for row in result.objects[0]["rows"])
    assert first > 0.6
    assert (second, third, fourth) == approx((1 - first, first, 0.5))
    assert "look-alike" in result.err


def test_a_caller_can_use_highs_with_other_threads(solve):
    import highspy

    def callers_run():
        highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("threads", 3)
        highs.addVar(0, 1)
        return highs.run()

    problem = "support: {x: 1..6}\nconstraints: ['E[x] = 4']\nqueries:\n  six: P(x = 6)"
    assert callers_run() == highspy.HighsStatus.kOk
    six = solve(problem, "--json", "--bounds").objects[0]["queries"]["six"]
    assert (six["low"], six["high"]) == approx((0, 0.6))
    assert callers_run() == highspy.HighsStatus.kOk
    highspy.Highs.resetGlobalScheduler(True)


def test_a_crash_of_the_reader_is_an_error_in_the_file(solve, poll, folder, monkeypatch):
    (folder / "crashing").mkdir()
    (folder / "crashing/pyreadstat.py").write_text("import os\nos._exit(139)\n")
    monkeypatch.setenv("PYTHONPATH", str(folder / "crashing"))
    assert solve(POLL.format(poll)).objects[0]["diagnostics"][0]["code"] == "table-corrupt"


def test_statas_floats_are_the_decimals_that_they_print_as(solve):
    pd.DataFrame({"x": [0.1, 0.2]}, dtype="float32").to_stata("t.dta", write_index=False)
    assert p_of(solve("support: t.dta\nwhere: x <= 0.1")) == [1, None]
