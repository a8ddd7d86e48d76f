"""The rules, the adaptive routine and the interval arithmetic, each by itself."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import special

from maxent_cli.backends.quadrature.domain.breaks import BreakPoints
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.domain.lines import Line, crossings, narrow_features, padded, wide_scan
from maxent_cli.backends.quadrature.domain.witnesses import witnesses
from maxent_cli.backends.quadrature.integration.adaptive import Integration, Unresolved
from maxent_cli.backends.quadrature.integration.nodes import Axis, Nodes
from maxent_cli.backends.quadrature.integration.panels import PanelRules, first_panels, unit_rule
from maxent_cli.diagnostics import Position
from maxent_cli.language.parser import parse_expression
from maxent_cli.language.tree import Source
from maxent_cli.model.evaluation.points import Points
from maxent_cli.model.support.domains import Interval

UNIT = Axis(0.0, 1.0)
HALF_LINE = Axis(0.0, math.inf, grading=(1.0, 30.0), reach=(0.0, 1e200))
COUNTS = Axis(-0.5, math.inf, is_whole=True, grading=(1.0, 30.0), reach=(0.0, 1e200))
NO_BREAKS = np.empty((1, 0))


@pytest.fixture(autouse=True)
def _quietly():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("order", [4, 12, 23])
def test_gauss_legendre_is_exact_to_twice_its_order_and_no_further(order):
    nodes, weights, _ = unit_rule(order)
    means = np.polynomial.legendre.legvander(2 * nodes - 1, 2 * order).T @ weights
    assert means[:-1] == pytest.approx(np.eye(2 * order)[0], abs=1e-14)
    assert abs(means[-1]) > 0.1


@pytest.mark.parametrize("length", [30, 1000, 123_457])
def test_a_rule_on_whole_numbers_sums_polynomials_exactly(length):
    panels = first_panels(Axis(-0.5, length - 0.5, is_whole=True), NO_BREAKS)
    nodes = PanelRules(panels, 20, is_whole=True).nodes(Nodes.of_rows(1))
    [x] = nodes.coordinates
    assert (x == np.rint(x)).all()
    assert np.exp(nodes.log_weight) @ x**9 == pytest.approx(sum(n**9 for n in range(length)), rel=1e-12)


@pytest.mark.parametrize("rate", [10, 40, 80])
def test_the_error_estimate_is_no_smaller_than_the_error(rate):
    panels = first_panels(UNIT, NO_BREAKS)
    placed = PanelRules(panels, 12, is_whole=False)
    weighted = np.exp(placed.log_weight - rate * (panels.anchor[:, None] + panels.sign[:, None] * placed.distance))
    assert abs(weighted.sum() + math.expm1(-rate) / rate) <= placed.errors(weighted).sum() + 1e-16


@dataclass
class Positive:
    log: object
    inner_break: object = None

    def logs(self, nodes):
        logs = self.log(*nodes.coordinates)[None]
        return logs, np.ones(logs.shape)

    def breaks(self, outer):
        return self.inner_break(outer.coordinates.T) if len(outer.base) else np.empty((len(outer), 0))


def integrated(axes, *integrand):
    positive = Positive(*integrand)
    return Integration(axes, positive.logs, positive.breaks, 20, 1e-12).run(Nodes.of_rows(1))


@pytest.mark.parametrize(
    ("axis", "log", "log_integral"),
    [
        (UNIT, lambda x: -0.9 * np.log(x), math.log(10)),
        (UNIT, lambda x: np.log(np.abs(x - 0.3)), math.log(0.29)),
        (UNIT, lambda x: -1e10 * (x - 0.3) ** 2, math.log(math.pi / 1e10) / 2),
        (HALF_LINE, lambda x: 2000 * np.log(x) - x, math.lgamma(2001)),
        (HALF_LINE, lambda x: -1.2 * np.log1p(x), math.log(5)),
        (COUNTS, lambda n: -1.5 * np.log1p(n), math.log(special.zeta(1.5))),
        (COUNTS, lambda n: -1e-7 * n, -math.log(-math.expm1(-1e-7))),
    ],
)
def test_poles_kinks_peaks_and_tails(axis, log, log_integral):
    assert integrated([axis], log).logs[0, 0] == pytest.approx(log_integral, abs=2e-9)


def test_an_inner_axis_follows_a_moving_break():
    found = integrated([UNIT, UNIT], lambda x, y: np.log(x * y * (x + y < 1)), lambda x: 1 - x)
    assert found.logs[0, 0] == pytest.approx(-math.log(24), abs=1e-12)


@pytest.mark.parametrize(("axis", "log"), [(HALF_LINE, lambda x: -np.log1p(x)), (UNIT, lambda x: -np.log(x))])
def test_an_infinite_integral_is_refused(axis, log):
    with pytest.raises(Unresolved):
        integrated([axis], log)


def test_the_inverse_of_the_cumulative_integral():
    levels = np.array([1e-6, 0.3, 0.999])
    found = integrated([HALF_LINE], lambda x: -x).inverse(False, np.zeros(3, np.intp), levels)
    assert found == pytest.approx(-np.log1p(-levels), rel=1e-6)


def parsed(text):
    return parse_expression(Source(text, Position("test")))


def line(text):
    return Line.through(Continuum({"x": Interval(-10.0, 10.0)}, Points.grid({})), parsed(text), Nodes.of_rows(1), ())


def roots_of(text):
    axis = Axis(-10.0, 10.0)
    return padded([crossings(line(text), axis, wide_scan(axis))], 1)[0]


@pytest.mark.parametrize(
    "text",
    [
        "x^2 - 3 * x",
        "x^3 - x",
        "-x * sin(3 * x) + cos(x)",
        "abs(x - 1)^0.5",
        "1 / (0.01 + (x - 2)^2)",
        "log(x) - sqrt(x)",
        "2^(-x^2) * tanh(x)",
        "min(x^2, 4 - x, 3)",
        "abs(x) - abs(x - 1) + x * (x > 5) - max(x^2, 9) + (x if x < -8 else 2)",
        "(floor(x) = 2) + (sin(3 * x) > 0) - x",
        "tan(x / 2) + (x - 0.1)^-3",
        "x % 3 - 2 * (x // 0.7) + round(x, 1)",
        "(x^2 if 1 < x <= 6 else -x) + (x > 2 or not x > -4) + bin(x, [0, 5])",
        "lgamma(abs(x) + 0.1) - factorial(abs(x) / 9) + log1p(x)",
    ],
)
def test_an_enclosure_holds_every_value(text):
    owner, points = np.zeros(1, np.intp), np.linspace(-10, 10, 7 * 500 + 1)[None]
    low, high = line(text).enclosure(owner, points[:, ::500])
    values = line(text).values(owner, points)[0, :-1].reshape(7, 500)
    assert not ((values < low.T - 1e-12) | (values > high.T + 1e-12)).any()


def test_two_roots_between_neighbouring_points_are_found():
    roots = roots_of("(x - 3.3)^4 - 1e-28")
    assert np.sort(roots) - 3.3 == pytest.approx([-1e-7, 1e-7], rel=1e-6)


@pytest.mark.parametrize(
    ("text", "roots"),
    [
        ("7 * x - 22", [22 / 7]),
        ("3 * x + 1e-200", [-1e-200 / 3]),
        ("x^2 - 2", [-math.sqrt(2), math.sqrt(2)]),
        ("(x - 3.3)^2 - 1e-18", [3.3 - 1e-9, 3.3 + 1e-9]),
        ("(x - 5) * (5.001 - x)", [5, 5.001]),
        ("x^2 + 1e9 * x - 1", [1e-9]),
    ],
)
def test_the_roots_of_lines_and_parabolas(text, roots):
    assert roots_of(text) == pytest.approx(roots, rel=2e-15, abs=0)


def test_a_step_is_placed_and_measured_and_a_pole_is_not():
    _, centres, widths = narrow_features(line("tanh(1e6 * (x - 3.3))"), -10.0, 10.0)
    assert centres == pytest.approx([3.3], abs=1e-6)
    assert widths == pytest.approx([2e-6], rel=0.3)
    assert not len(narrow_features(line("1 / (x^2 - 2)"), -10.0, 10.0)[0])


def witnesses_in_a_cube(text):
    cube = Continuum(dict.fromkeys("xyz", Interval(0.0, 1.0)), Points.grid({}))
    return witnesses(BreakPoints(cube, [parsed(text)]), [parsed(text)]).coordinates


def test_a_witness_is_found_in_a_region_that_no_rule_would_see():
    x, y, z = witnesses_in_a_cube("abs(x^3 + y - 0.7) + abs(y^3 - x + 0.31) + abs(z^3 - x * y) < 1e-7")
    assert len(x)
    assert (abs(x**3 + y - 0.7) + abs(y**3 - x + 0.31) + abs(z**3 - x * y) < 1e-7).all()


@pytest.mark.parametrize(
    "text", ["x * y - x > 1e-12", "x^2 + y^2 + z^2 - x * y - y * z - z * x < -1e-3", "x < 0.3 and x >= 0.3"]
)
def test_a_condition_that_never_holds_is_proved_not_to(text):
    assert not witnesses_in_a_cube(text).size
