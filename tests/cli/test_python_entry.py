import numpy as np
import pytest

import maxent_cli


def test_a_path_gives_what_the_command_gives(maxent):
    (printed,) = maxent("solve", "die.yaml", "--json").objects
    assert maxent_cli.solve("die.yaml").p.tolist() == [row["p"] for row in printed["distribution"]]


def test_a_mapping_with_bounds():
    problem = {"support": {"x": "1..6"}, "constraints": ["E[x] = 4.8"], "queries": {"six": "P(x = 6)"}}
    assert maxent_cli.solve(problem, bounds=True).queries["six"].high == pytest.approx(0.76)


@pytest.mark.parametrize(("value", "mean"), [(3, 3), (np.float64(10 / 3), 10 / 3), ("7/2", 3.5)])
def test_params_keep_every_digit(folder, value, mean):
    assert maxent_cli.solve(folder / "die.yaml", params={"mean": value}).params == {"mean": mean}


@pytest.mark.parametrize(("path", "status"), [("impossible.yaml", "infeasible"), ("missing.yaml", "invalid")])
def test_a_failure_is_returned_not_raised(path, status):
    solution = maxent_cli.solve(path)
    assert (solution.status, solution.p, solution.diagnostics[0].severity) == (status, None, "error")


@pytest.mark.parametrize(("options", "why"), [({}, "several"), ({"tol": 0}, "tolerance"), ({"method": "x"}, "method")])
def test_misuse_is_a_value_error(folder, options, why):
    (folder / "two.yaml").write_text("support: {x: 1..2}\n---\nsupport: {x: 1..3}")
    with pytest.raises(ValueError, match=why):
        maxent_cli.solve("two.yaml", **options)
