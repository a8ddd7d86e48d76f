import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maxent_cli.diagnostics import ProblemError
from maxent_cli.results.prediction.predictions import predict
from maxent_cli.results.prediction.saved_model import is_meant_as_model, read_model
from tests.fuzzing import fuzz

# Never change this file or the answers below: users have models like it.
VERSION_1 = Path(__file__).with_name("model-version-1.json").read_bytes()
ROWS = 'x,text,code\n1,Good good,1\n-1,hello,2\n0,never,007\n0,"it\'s ""so""",7\n'
WEIGHTS = np.array([[2 * np.e**3, np.e, 1], [2, 1 / np.e, 0], [2, 0, 1 / np.e], [2, 1, np.e**0.5]])

EXPRESSIONS = ["x", "y", "half", "text", "1", "'a'", "words(y)", "words(x)", "words()", "words(text)", "E[x]", "1e999"]
EXPRESSIONS += ["x * (y = 'a')", "observed(E[x])", "total", "[1]", "(", "1e308 * x", "code", "mixed", "numbers"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.sampled_from(EXPRESSIONS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["x", "y", "half", ""]), inner),
    max_leaves=4,
)


@pytest.fixture
def probabilities(tmp_path):
    (table := tmp_path / "rows.csv").write_text(ROWS)
    return lambda content: predict(read_model(content, "model.json"), "model.json", str(table)).p


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(inner)


def assert_predicts_or_refuses(probabilities, content):
    try:
        p = probabilities(content)
    except ProblemError as error:
        assert error.status == "invalid"
    else:
        assert p.sum(axis=1) == pytest.approx(1)


def test_a_version_1_model_opens_and_predicts_the_same(probabilities):
    assert probabilities(VERSION_1) == pytest.approx(WEIGHTS / WEIGHTS.sum(axis=1, keepdims=True), rel=1e-13, abs=0)


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (VERSION_1[:300], "damaged-model"),
        (VERSION_1.replace(b'"codes": [0, 1]', b'"codes": [0, 2]'), "damaged-model"),
        (VERSION_1.replace(b"x * 0.5", b"x *"), "damaged-model"),
        (VERSION_1.replace(b"1.5", b"NaN"), "damaged-model"),
        (b'{"format": "maxent-model", "version": 4, "trees": []}', "model-version"),
        (b'{"version": 1, "status": "solved"}', "not-a-model"),
    ],
    ids=["cut short", "bad code", "bad expression", "not a number", "newer", "foreign"],
)
def test_a_file_that_cannot_be_used_says_why(probabilities, content, code):
    assert is_meant_as_model(content)
    with pytest.raises(ProblemError) as refusal:
        probabilities(content)
    assert refusal.value.diagnostics[0].code == code


def test_a_problem_in_json_is_not_taken_for_a_model():
    assert not is_meant_as_model(b'{"title": "maxent-model", "support": {"y": [0, 1]}}')


@fuzz
@given(st.data())
def test_fuzz_a_model_with_any_value_changed_never_crashes(probabilities, data):
    model = json.loads(VERSION_1)
    every = list(places(model))
    holder, key = every[data.draw(st.integers(0, len(every) - 1))]
    if data.draw(st.integers(0, 5)) == 0:
        del holder[key]
    else:
        holder[key] = data.draw(st.sampled_from(EXPRESSIONS) | VALUES if isinstance(holder[key], str) else VALUES)
    assert_predicts_or_refuses(probabilities, json.dumps(model).encode())


@fuzz
@given(st.integers(0, len(VERSION_1)), st.integers(0, 3), st.binary(max_size=3))
def test_fuzz_a_model_with_any_bytes_changed_never_crashes(probabilities, at, length, new):
    assert_predicts_or_refuses(probabilities, VERSION_1[:at] + new + VERSION_1[at + length :])
