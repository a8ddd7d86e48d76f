"""Trees to arrays. Undefined results are NaN or infinite: the caller knows which outcomes matter, and judges."""

import math
from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np

from maxent_cli.language.anchored import Anchored
from maxent_cli.language.comparisons import compare
from maxent_cli.language.functions import FUNCTIONS
from maxent_cli.language.labels import MISSING, Labels
from maxent_cli.language.log_scale import LogScale
from maxent_cli.language.membership import among_constants
from maxent_cli.language.rounding import Numbers, quotient_and_remainder, snapped
from maxent_cli.language.tree import Kind, Node
from maxent_cli.language.values import (
    Scope,
    Value,
    as_condition,
    as_labels,
    as_numbers,
    is_missing,
    on_shared_levels,
    unknown_where,
)
from maxent_cli.language.words import as_one_word, word_counts
from maxent_cli.language.writing import write
from maxent_cli.language.wrong_calls import require_arity, unknown_function

# In `x in […]` with up to this many options, comparing with each in turn is quicker than a search.
_FEW_OPTIONS = 4


def evaluate(node: Node, scope: Scope) -> Value:
    """The value of a resolved tree. Call it under `np.errstate(all="ignore")`, or NumPy warns of each NaN."""
    return _RULES[node.kind](node, scope)


def numbers(node: Node, scope: Scope) -> Numbers:
    """The value of a tree as floats. It raises if that is a label."""
    return as_numbers(evaluate(node, scope), node)


def condition(node: Node, scope: Scope) -> Numbers:
    """The value of a tree as a condition: bool, or 0, 1 and NaN if it is unknown anywhere."""
    return as_condition(evaluate(node, scope), node)


def _precise(node: Node, scope: Scope) -> Numbers | Anchored:
    """As `numbers`, but an `Anchored` value stays one."""
    value = evaluate(node, scope)
    return value if isinstance(value, Anchored) else as_numbers(value, node)


def _sum(node: Node, scope: Scope) -> Value:
    total = _precise(node.args[0], scope)
    for symbol, arg in zip(node.operators, node.args[1:], strict=True):
        term = _precise(arg, scope)
        if isinstance(total, Anchored) or isinstance(term, Anchored):
            total = Anchored.of(total).plus(Anchored.of(term).scaled(1 if symbol == "+" else -1))
        else:
            total = snapped(total + term if symbol == "+" else total - term, total, term)
    return total


def _product(node: Node, scope: Scope) -> Value:
    total = _precise(node.args[0], scope)
    for symbol, arg in zip(node.operators, node.args[1:], strict=True):
        factor = _precise(arg, scope)
        if symbol == "*" and (isinstance(total, Anchored) or isinstance(factor, Anchored)):
            total = Anchored.of(total).times(Anchored.of(factor))
        elif symbol == "/" and isinstance(total, Anchored):
            total = total.scaled(1 / as_numbers(factor, arg))
        else:
            left, right = as_numbers(total, node), as_numbers(factor, arg)
            if symbol in ("*", "/"):
                total = left * right if symbol == "*" else left / right
            else:
                quotient, remainder = quotient_and_remainder(left, right)
                total = remainder if symbol == "%" else quotient
    return total


def _power(node: Node, scope: Scope) -> Value:
    base, exponent = _precise(node.args[0], scope), numbers(node.args[1], scope)
    if isinstance(base, Anchored):
        return base.power(exponent)
    degree = math.nan if np.ndim(exponent) else float(exponent)
    if degree in (3, 4):  # pow() is some twenty times slower
        square: Numbers = base * base
        return square * (base if degree == 3 else square)
    if degree > 4 and degree.is_integer():  # and six times slower again on a negative base
        size: Numbers = np.abs(base) ** degree
        return np.copysign(size, base) if degree % 2 else size
    # IEEE has NaN^0 = 1 and 1^NaN = 1, which would hide a missing cell.
    return unknown_where(np.isnan(base) | np.isnan(exponent), base**exponent)


def _negate(node: Node, scope: Scope) -> Value:
    value = _precise(node.args[0], scope)
    return value.scaled(-1) if isinstance(value, Anchored) else -value


def _both(left: Numbers, right: Numbers) -> Numbers:
    """`and` in three-valued logic, in which false and unknown is false."""
    if left.dtype == right.dtype == bool:
        return left & right
    return np.where((left == 0) | (right == 0), 0.0, left * right)


def _either(left: Numbers, right: Numbers) -> Numbers:
    """`or` in three-valued logic, in which true or unknown is true."""
    if left.dtype == right.dtype == bool:
        return left | right
    return np.where((left == 1) | (right == 1), 1.0, left + right)


def _joined_conditions(node: Node, scope: Scope) -> Iterator[Numbers]:
    """The operands of `and` or `or`. It refuses `region = 1 or 2`, where the 2 would count as true everywhere."""
    for arg in node.args:
        value = evaluate(arg, scope)
        if scope.knows_all_labels and _is_bare_number(value, arg, node):
            hint = "compare each, as in `x = 1 or x = 2`, or write `x in [1, 2]`"
            raise arg.span.error("type", f"`{write(arg)}` is a number, where `{node.kind}` needs a condition", hint)
        yield as_condition(value, arg)


def _is_bare_number(value: Value, node: Node, whole: Node) -> bool:
    """Whether an operand is a constant that cannot be meant as a condition. A param's 0 or 1 may be a switch."""
    if isinstance(value, Labels | str | Anchored) or np.ndim(value) or value.dtype == bool or np.isnan(value):
        return False
    is_typed = node.kind == "number" and node.span.text[0].isdigit()
    return float(value) not in (0, 1) or (is_typed and any(arg.kind == "compare" for arg in whole.args))


def _not(node: Node, scope: Scope) -> Value:
    holds = condition(node.args[0], scope)
    return ~holds if holds.dtype == bool else 1 - holds


def _compare(node: Node, scope: Scope) -> Value:
    if node in scope.truths:
        return np.ones((), bool)
    operands = [(evaluate(arg, scope), arg) for arg in node.args]
    links = zip(node.operators, operands, operands[1:], strict=False)
    return reduce(_both, (compare(symbol, left, right, scope) for symbol, left, right in links))


def _member(node: Node, scope: Scope) -> Value:
    subject = evaluate(node.args[0], scope), node.args[0]
    options = [(evaluate(option, scope), option) for option in node.args[1:]]
    if len(options) > _FEW_OPTIONS and (found := among_constants(subject, options, scope)) is not None:
        return found
    matches = (compare("=", subject, option, scope) for option in options)
    return reduce(_either, matches, np.zeros((), bool))


def _choice(node: Node, scope: Scope) -> Value:
    chosen, holds, other = evaluate(node.args[0], scope), condition(node.args[1], scope), evaluate(node.args[2], scope)
    if isinstance(chosen, Labels | str) and isinstance(other, Labels | str):
        first, second = on_shared_levels(as_labels(chosen), as_labels(other))
        codes = np.where(holds == 1, first.codes, np.where(holds == 0, second.codes, MISSING))
        return first.with_codes(codes)
    picked = np.where(holds, as_numbers(chosen, node.args[0]), as_numbers(other, node.args[2]))
    return picked if holds.dtype == bool else unknown_where(np.isnan(holds), picked)


def _call(node: Node, scope: Scope) -> Value:
    if node.word in ("entropy", "pvalue"):
        return _leaf(node, scope)
    if node.word == "words":
        return _word_count(node, scope)
    if node.word in _SPECIAL_FORMS:
        rule, arity = _SPECIAL_FORMS[node.word]
        require_arity(node, arity, arity)
        return rule(node, scope)
    if node.word not in FUNCTIONS:
        raise unknown_function(node, FUNCTION_NAMES)
    function = FUNCTIONS[node.word]
    require_arity(node, function.fewest, function.most)
    result: Numbers = function.apply(*(numbers(arg, scope) for arg in node.args))
    return result


def _log(node: Node, scope: Scope) -> Value:
    value = _precise(node.args[0], scope)
    if isinstance(value, Anchored):
        return value.log()
    logs: Numbers = np.log(value)
    if np.isinf(logs).any():  # perhaps only the argument overflowed, as in log(factorial(x))
        sign, size = LogScale(scope, numbers).of(node.args[0])
        return np.where(np.isinf(logs) & (sign > 0), size, logs)
    return logs


def _length(node: Node, scope: Scope) -> Value:
    value = evaluate(node.args[0], scope)
    if not isinstance(value, Labels | str):
        raise node.span.error("type", "`len` takes a label, not a number")
    labels = as_labels(value)
    return np.array([*map(len, labels.levels), np.nan])[labels.codes]


def _word_count(node: Node, scope: Scope) -> Value:
    if len(node.args) == 1:
        hint = 'one word\'s count is `words(text, "refund")`'
        raise node.span.error("syntax", "`words(column)` belongs in the margin of a conditional model", hint)
    require_arity(node, 2, 2)
    texts, wanted = (evaluate(arg, scope) for arg in node.args)
    if not isinstance(texts, Labels | str):
        raise node.span.error("type", "`words` takes a column of text")
    if not isinstance(wanted, str):
        wanted = node.args[1].word or write(node.args[1]) if node.args[1].kind in ("number", "numeral") else ""
    if (word := as_one_word(wanted)) is None:
        hint = "a word is a run of letters and digits, and goes in quotes"
        raise node.args[1].span.error("type", f"`{write(node.args[1])}` is not one word", hint)
    return word_counts(as_labels(texts), word)


def _bin(node: Node, scope: Scope) -> Value:
    subject, edges = node.args
    if edges.kind != "list":
        raise edges.span.error("syntax", "`bin` takes its edges as a list, as in `bin(age, [30, 50])`")
    value = _precise(subject, scope)
    passed = (compare(">=", (value, subject), (evaluate(edge, scope), edge), scope) for edge in edges.args)
    return reduce(np.add, passed, np.zeros(()))


def _leaf(node: Node, scope: Scope) -> Value:
    return scope.value_of(node)


def _name(node: Node, scope: Scope) -> Value:
    if node.definition is None:
        return scope.value_of(node)
    if node.definition not in scope.feature_values:
        scope.feature_values[node.definition] = evaluate(node.definition.tree, scope)
    return scope.feature_values[node.definition]


def _known(node: Node, scope: Scope) -> Value:
    """A condition, followed by some of its columns. It is false where a missing cell of those leaves it unknown."""
    holds = condition(node.args[0], scope)
    if holds.dtype == bool:
        return holds
    for column in node.args[1:]:
        holds = np.where(np.isnan(holds) & is_missing(evaluate(column, scope)), 0.0, holds)
    return holds


def _stray_list(node: Node, scope: Scope) -> Value:
    raise node.span.error("syntax", "a list belongs after `in`, or in `bin`", "to group, use round brackets")


_Rule = Callable[[Node, Scope], Value]
# The functions that need more than their arguments' numbers, each with its number of arguments.
_SPECIAL_FORMS: dict[str, tuple[_Rule, int]] = {
    "log": (_log, 1),
    "len": (_length, 1),
    "missing": (lambda node, scope: is_missing(evaluate(node.args[0], scope)), 1),
    "bin": (_bin, 2),
    "observed": (_leaf, 1),
    "quantile": (_leaf, 2),
    "cvar": (_leaf, 2),
    "ess": (_leaf, 1),
    "members": (_leaf, 1),
    "se": (_leaf, 1),
    "estimate": (_leaf, 2),
}
FUNCTION_NAMES = frozenset({*FUNCTIONS, *_SPECIAL_FORMS, "entropy", "pvalue", "words"})
_RULES: dict[Kind, _Rule] = {
    "number": lambda node, scope: np.array(node.number),
    "truth": lambda node, scope: np.array(bool(node.number)),
    "label": lambda node, scope: node.word,
    "numeral": lambda node, scope: Labels(np.zeros((), np.intp), (node.word,), np.array([node.number])),
    "name": _name,
    "slot": _leaf,
    "query": _leaf,
    "summary": _leaf,
    "known": _known,
    "among": _leaf,
    "list": _stray_list,
    "call": _call,
    "moment": _leaf,
    "sum": _sum,
    "product": _product,
    "power": _power,
    "negate": _negate,
    "compare": _compare,
    "in": _member,
    "and": lambda node, scope: reduce(_both, _joined_conditions(node, scope)),
    "or": lambda node, scope: reduce(_either, _joined_conditions(node, scope)),
    "not": _not,
    "if": _choice,
}
