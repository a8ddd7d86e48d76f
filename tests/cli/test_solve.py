import pytest

from maxent_cli.workflows import run as engine


def test_the_die_fits_one_screen(maxent):
    result = maxent("solve", "die.yaml")
    lines = result.out.splitlines()
    assert (result.code, result.err) == (0, "")
    assert all(text in result.out for text in ("0.5142", "1.4815 nats", "2.1373 bits", "log 6"))
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80


def test_standard_input_with_a_param_set(maxent, folder):
    (result,) = maxent("solve", "-", "--json", "--set", "mean=7/2", stdin=(folder / "die.yaml").read_text()).objects
    assert [row["p"] for row in result["distribution"]] == pytest.approx([1 / 6] * 6)


def test_one_bad_problem_stops_nothing_and_the_highest_code_wins(maxent):
    result = maxent("solve", "impossible.yaml", "missing.yaml", "broken.yaml", "die.yaml", "--json", "--summary")
    assert [each["status"] for each in result.objects] == ["infeasible", "invalid", "invalid", "solved"]
    assert (result.code, result.err, result.objects[-1]["distribution"]) == (2, "", None)


@pytest.mark.parametrize("format", ["text", "csv"])
def test_diagnostics_go_to_standard_error(maxent, format):
    result = maxent("solve", "broken.yaml", "--format", format)
    assert (result.code, result.out) == (2, "")
    assert "--> broken.yaml:3:7\n3 |   - E[X] = 4\n  |       ^\n" in result.err


@pytest.mark.parametrize(("expect", "target"), [("[entropy > 2]", 4), ("infeasible", 7)])
def test_a_failed_expect_exits_1_and_so_does_an_expected_failure(maxent, expect, target):
    problem = f"support: {{x: 1..6}}\nconstraints:\n  - E[x] = {target}\nexpect: {expect}"
    assert maxent("solve", "-", stdin=problem).code == 1


def test_a_sweep_is_one_table_and_says_each_thing_once(maxent):
    result = maxent("solve", "die.yaml", "--sweep", "mean=4..9")
    assert (result.code, result.out.count("infeasible"), result.out.count("Die")) == (1, 3, 1)
    assert result.err.count("error[") == 1
    assert "at mean = 7" in result.err
    assert "2 other points" in result.err


def test_bounds(maxent):
    problem = "support: {x: 1..6}\nconstraints:\n  - E[x] = 4.8\nqueries:\n  six: P(x = 6)"
    assert "six 0.421273 0 0.76 ├" in " ".join(maxent("solve", "-", "--bounds", stdin=problem).out.split())


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        *((["--tol", value], "--tol") for value in ("0", "-1", "nan", "1", "1e-30", "small")),
        (["--set", "mean"], "NAME=VALUE"),
        (["--set", "maen=3"], "mean"),
        (["--json", "--format", "csv"], "contradicts"),
        (["--summary", "--format", "csv"], "--summary"),
        (["-", "--support", "-"], "only once"),
        (["--sweep", "a=1..2", "--sweep", "b=1..2"], "one param"),
        (["die.yaml", "--plot", "a.png"], "one problem"),
        (["--method", "guess"], "newton"),
    ],
)
def test_bad_usage_exits_2(maxent, arguments, complaint):
    result = maxent("solve", "die.yaml", *arguments)
    assert (result.code, result.out) == (2, "")
    assert complaint in result.err


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(
    ("error", "code", "exit_code"), [(KeyError("boom"), "internal", 3), (MemoryError(), "out-of-memory", 2)]
)
def test_a_crash_in_one_problem_is_a_line_of_its_own(maxent, monkeypatch, error, code, exit_code, late):
    solve_all = engine.solve_all

    def crash():
        raise error

    def crashing(source, options):
        for solution in solve_all(source, options):
            if source.name == "die.yaml":
                solution.source.blocks = crash
                yield solution if late else crash()
            else:
                yield solution

    monkeypatch.setattr(engine, "solve_all", crashing)
    result = maxent("solve", "die.yaml", "people.yaml", "--json")
    crashed, solved = result.objects
    assert (crashed["file"], crashed["diagnostics"][0]["code"], solved["status"]) == ("die.yaml", code, "solved")
    assert (result.code, result.err) == (exit_code, "")


def test_empty_and_repeated_headers_come_back_as_typed(maxent, folder):
    (folder / "people.csv").write_text(",sex,note,note\n0,f,a,b\n1,m,c,d\n")
    assert maxent("solve", "people.yaml", "--format", "csv").out.splitlines()[0] == ",sex,note,note,p,weight"


def test_a_bug_at_one_sweep_point_does_not_cost_the_rest(maxent, monkeypatch):
    from maxent_cli.workflows import attempts

    solve_model, calls = attempts.solve_model, iter([True, False])
    monkeypatch.setattr(attempts, "solve_model", lambda *arguments: 1 / 0 if next(calls) else solve_model(*arguments))
    result = maxent("solve", "die.yaml", "--json", "--sweep", "mean=3,4")
    assert [(each["status"], each["params"]["mean"]) for each in result.objects] == [
        ("not_converged", 3),
        ("solved", 4),
    ]
