"""Any text is an expression or an error that points into it, and arithmetic agrees with Python's."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.functions import FUNCTIONS
from maxent_cli.language.parser import parse_expression
from maxent_cli.language.statements import parse_statement
from maxent_cli.language.writing import EXACT, write
from tests.fuzzing import fuzz
from tests.language.evaluating import VALUES, X, source, values

ATOMS = [*VALUES, "0", "1", "0.1", "1e308", "1e999", "1e-320", "true", "'en'", "'yes'", "[1, 2]", "[]"]
OPERATORS = ["+", "-", "*", "/", "//", "%", "^", "=", "!=", "<", ">=", "and", "or", "in", "not in"]
CALLED = [*FUNCTIONS, "log", "len", "missing", "bin", "E", "P", "Cov", "quantile", "observed"]
CALLED += ["cvar", "entropy", "column", "sum"]
PIECES = [*ATOMS, *OPERATORS, *CALLED, *"()[],|~`\"'.!±²\n", "..", "+-", "if", "else", "not", "for", "step", "normal"]
PIECES += ["x[", "sum(", "any(", "for i in 1..3", "if i > 1"]


def grown(atoms, operators, called):
    def larger(parts):
        return st.one_of(
            st.builds("{} {} {}".format, parts, st.sampled_from(operators), parts),
            st.builds("({} if {} else {})".format, parts, parts, parts),
            st.builds(str.format, st.sampled_from(["({})", "-({})", "(not {})"]), parts),
            st.builds("{}({})".format, st.sampled_from(called), parts),
            st.builds("{}({}, {})".format, st.sampled_from([name for name in called if name != "abs"]), parts, parts),
        )

    return st.recursive(st.sampled_from(atoms), larger, max_leaves=10)


@fuzz
@given(st.text(max_size=20) | st.lists(st.sampled_from(PIECES)).map(" ".join) | grown(ATOMS, OPERATORS, CALLED))
def test_fuzz_any_text(text):
    for read in (lambda: parse_statement(source(text)), lambda: values(text)):
        try:
            read()
        except ProblemError as error:
            assert 1 <= error.diagnostics[0].position.column <= len(text) + 1


@fuzz
@given(grown(ATOMS, OPERATORS, CALLED))
def test_fuzz_what_is_written_reads_back(text):
    try:
        expected = values(text)
    except ProblemError:
        return
    assert_array_equal(values(write(parse_expression(source(text)), style=EXACT)), expected)


@fuzz
@given(grown(["x", "2", "3", "7"], ["+", "-", "*", "//", "%", "==", "!=", "<", ">="], ["abs", "max"]))
def test_fuzz_integers_agree_with_python(text):
    functions = {"abs": abs, "max": lambda *args: max(args)}
    try:
        found, expected = values(text), [eval(text, {"x": int(x), **functions}) for x in X]
    except (ProblemError, ZeroDivisionError):
        return
    assert_array_equal(found, np.array(expected, float))
