import io

import numpy as np
import pytest

import maxent_cli
from maxent_cli.report.answer_files import PlotFile
from maxent_cli.report.base import OutputError
from maxent_cli.report.plot.canvas import picture
from maxent_cli.report.plot.choice import draw_solution
from maxent_cli.report.plot.sweep import SweepCurves
from tests.report import solutions


def drawn(solution):
    with picture(io.BytesIO(), "svg", solution.title or "") as figure:
        draw_solution(figure, solution)
    return figure.axes


def plot(path, *problems):
    with PlotFile(path, [], io.StringIO()) as file:
        for solution in problems:
            file.add(solution)
        file.finish()
    return path.read_bytes()


def test_bars_stand_against_the_prior():
    (axes,) = drawn(solutions.die())
    assert [bar.get_height() for bar in axes.patches] == pytest.approx(solutions.die().p)
    assert [segment[0, 1] for segment in axes.collections[0].get_segments()] == pytest.approx([1 / 6] * 6)


def test_a_heat_map_has_the_first_variable_across():
    solution = solutions.two_variables(4, 3)
    axes, _ = drawn(solution)
    assert axes.get_xlabel() == "a"
    assert np.array_equal(axes.collections[0].get_array(), solution.p.reshape(4, 3).T)


@pytest.mark.parametrize(("values", "labels"), [("1..2", ["a, b, c"]), ("1..20", ["a", "b", "c"])])
def test_more_variables_get_joint_bars_if_those_are_few_and_otherwise_marginals(values, labels):
    every = drawn(solutions.uniform(a=values, b=[False, True], c=["x", "y"]))
    assert [axes.get_xlabel() for axes in every] == labels
    assert all(sum(bar.get_height() for bar in axes.patches) == pytest.approx(1) for axes in every)


@pytest.mark.parametrize(
    ("make", "labels"),
    [
        (solutions.normal, ["x"]),
        (solutions.long_range, ["x"]),
        (solutions.conditional, ["side", ""]),
        (solutions.survey, ["distance from the target, in standard deviations", "weight"]),
    ],
)
def test_each_kind_has_its_picture(make, labels):
    assert [axes.get_xlabel() for axes in drawn(make())] == labels


def test_dollar_signs_are_not_mathematics():
    (axes,) = drawn(solutions.hostile())
    assert "$\\nope$" in [tick.get_text() for tick in axes.get_xticklabels()]


def test_a_sweep_has_gaps_where_there_is_no_answer():
    curves = SweepCurves("mean")
    for point in solutions.sweep():
        curves.add(point)
    with picture(io.BytesIO(), "svg", "") as figure:
        curves.draw(figure)
    assert [axes.get_ylabel() for axes in figure.axes] == ["entropy (nats)", "λ", "six"]
    six = figure.axes[2].lines[0].get_ydata()
    assert np.isnan(six).tolist() == [True, False, False, False, True]
    assert six[2] == pytest.approx(1 / 6)


@pytest.mark.parametrize(
    ("sweep", "ticks"),
    [("0.01..100 times 10", {"0.01", "1", "100"}), ("1..8 times 2", {"2", "8"}), ("1..32 times 2", {"2", "5"})],
)
def test_a_log_axis_has_plain_numbers(sweep, ticks):
    curves, coin = SweepCurves("t"), {"params": {"t": 1}, "support": {"x": "0..1"}, "constraints": ["lambda[x] = -t"]}
    for point in maxent_cli.solve_all(coin, sweep=f"t={sweep}"):
        curves.add(point)
    with picture(stream := io.BytesIO(), "svg", "") as figure:
        curves.draw(figure)
    assert figure.axes[0].get_xscale() == "log"
    assert ticks <= {tick.get_text() for tick in figure.axes[0].get_xticklabels()}
    assert b"mathdefault" not in stream.getvalue()


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF")])
def test_the_suffix_chooses_the_format_and_the_file_is_reproducible(tmp_path, name, start):
    first = plot(tmp_path / name, solutions.die())
    assert first.startswith(start)
    assert plot(tmp_path / name, solutions.die()) == first


@pytest.mark.parametrize("supports", [[{"x": "1..6"}] * 2, [{"bit[1..40]": [0, 1]}]])
def test_what_cannot_be_drawn_is_refused(tmp_path, supports):
    problems = [solutions.uniform(**support) for support in supports]
    with pytest.raises(OutputError):
        plot(tmp_path / "a.png", *problems)
    assert list(tmp_path.iterdir()) == []
