import numpy as np
import pandas as pd
import pytest

from maxent_cli.diagnostics import ProblemError
from maxent_cli.results.prediction.saved_model import read_model
from tests.workflows.classifiers import margin, measurements, predicted, problem, solved

FRAME = measurements(0, rows=80, classes=3)
SLOPE = "E[y * a] = observed"
MODELS = {
    "params, features and observed": {
        "params": {"k": "1/3", "hue": "red", "on": True},
        "features": {"z": "(a - observed(E[a])) / observed(SD[a])", "w": "z * k if colour = hue and on else -z^2"},
        "constraints": ["E[y * w] = observed"],
    },
    "prior, where and a fixed multiplier": {
        "support": {"y": "0..3"},
        "where": "y < 3 or a > 0",
        "prior": "1 / factorial(200 + y) * exp(b * y)",
        "constraints": [SLOPE, "lambda[y * c] = -0.1234567890123456"],
    },
    "intervals and spreads": {
        "constraints": ["0.6 <= P(y = 1 | a > 0) <= 0.7", "E[y] = observed", "Var[y] = observed", "E[y * b] <= 99"]
    },
    "margins of every kind": {
        "constraints": [
            {"margin": "y", "target": {0: 0.3, 1: 0.3, 2: 0.4}},
            margin("y > 0", "bin(a, [-0.1, 0.7])", "size"),
            margin("y * (b > 0)"),
            margin("colour", "y", min_count=8),
        ],
        "regularize": {"l1": 0.5, "l2": 1},
    },
    "a large shift": {"constraints": ["E[1e6 + y * a] = observed"]},
    "infinite multipliers": {"constraints": [margin("y", "colour", "size", "bin(a, [-1, 0, 1])"), SLOPE]},
}


def yes_or_no(x, y, constraints=None, **more):
    return solved(problem(pd.DataFrame({"x": x, "y": y}), constraints or [margin("y", "x")], **more)).saved()


@pytest.mark.parametrize("name", MODELS)
def test_a_model_read_back_gives_the_fitted_probabilities(name):
    solution = solved({**problem(FRAME, []), **MODELS[name]})
    saved = solution.saved()
    assert read_model(saved.model_dump_json().encode(), "model.json") == saved
    p = predicted(saved, FRAME).p.ravel()
    assert (p[p > 0] if "where" in MODELS[name] else p) == pytest.approx(solution.p, rel=1e-11, abs=0)


def test_names_and_labels_that_are_hard_to_write_survive():
    label = """it's "so" hard"""
    frame = pd.DataFrame({"the word": [label] * 3 + ["b"] * 3, "true": [1, 1, 1, 2, 2, 2], "y": [1, 1, 0, 0, 0, 1]})
    solution = solved(problem(frame, ["E[y * `true` * (the_word = w)] = observed for w in levels(`the word`)"]))
    assert predicted(solution.saved(), frame).p[:, 1] == pytest.approx([2 / 3] * 3 + [1 / 3] * 3)


def test_several_outcome_variables_are_predicted_together():
    frame = pd.DataFrame({"x": [*"uuuu"], "y": [*"aabb"], "z": [True, True, True, False]})
    support = {"y": ["a", "b"], "z": [False, True]}
    saved = solved({**problem(frame, [margin("y", "z", "x")]), "support": support, "given": ["x"]}).saved()
    predictions = predicted(saved, frame)
    assert predictions.labels == ("a, false", "a, true", "b, false", "b, true")
    assert (predictions.p[0], predictions.accuracy) == (pytest.approx([0, 0.5, 0.25, 0.25]), 0.5)


@pytest.mark.parametrize("constraint", [margin("y", "x"), "P(y = 'yes' and x = 'u') = observed"], ids=str)
def test_an_unseen_value_adds_nothing_and_a_tie_goes_to_the_first(constraint):
    saved = yes_or_no([*"uuu"], ["yes", "yes", "no"], [constraint], support={"y": ["yes", "no"]})
    predictions = predicted(saved, pd.DataFrame({"x": ["new"]}))
    assert (predictions.p.tolist(), predictions.predicted.tolist(), predictions.accuracy) == ([[0.5, 0.5]], [0], None)


def test_a_tie_within_rounding_goes_to_the_first():
    saved = yes_or_no([*"uu"], [0, 1], ["lambda[y] = 1e-13"])
    assert predicted(saved, pd.DataFrame({"x": ["u"]})).predicted.tolist() == [0]


@pytest.mark.parametrize("other", ["abc", "12"], ids=["labels", "mostly numbers"])
def test_labels_that_look_like_numbers_are_read_as_in_training(other):
    saved = yes_or_no(["007"] * 3 + [other, "z"], [1, 1, 0, 0, 0])
    assert predicted(saved, pd.DataFrame({"x": ["007", "7"]})).p[:, 1] == pytest.approx([2 / 3, 0.5])


def test_a_word_among_numbers_is_unseen_in_a_margin_but_an_error_in_arithmetic():
    new = pd.DataFrame({"x": ["1.0", "many"]})
    assert predicted(yes_or_no([1, 1, 1], [1, 1, 0]), new).p[:, 1] == pytest.approx([2 / 3, 0.5])
    with pytest.raises(ProblemError, match='"many", which is not a number'):
        predicted(yes_or_no([1, 1, 1], [1, 1, 0], ["E[x * y] = observed"]), new)


@pytest.mark.parametrize(
    ("x", "y", "accuracy", "log_loss", "codes"),
    [
        ("u", "no", 0.5, -np.log([2 / 3, 1 / 3]).mean(), []),
        ("u", None, 1, -np.log(2 / 3), ["unscored-rows"]),
        ("u", "maybe", 0.5, np.inf, ["unknown-outcome"]),
        ("v", "yes", 0.5, np.inf, ["zero-probability"]),
    ],
)
def test_scores(x, y, accuracy, log_loss, codes):
    saved = yes_or_no([*"uuuv"], ["yes", "yes", "no", "no"])
    predictions = predicted(saved, pd.DataFrame({"x": ["u", x], "y": ["yes", y]}))
    assert (predictions.accuracy, predictions.log_loss) == pytest.approx((accuracy, log_loss))
    assert [found.code for found in predictions.diagnostics] == codes


def test_the_log_loss_stays_finite_where_p_underflows():
    saved = yes_or_no([1, 1], [0, 1], ["lambda[x * y] = 1"])
    assert predicted(saved, pd.DataFrame({"x": [5000], "y": [0]})).log_loss == 5000


def test_a_row_that_the_model_leaves_no_outcome_is_an_error():
    saved = yes_or_no([1, 1], [0, 1], where="y <= x")
    with pytest.raises(ProblemError, match="no outcome for this row"):
        predicted(saved, pd.DataFrame({"x": [1, -1]}))
