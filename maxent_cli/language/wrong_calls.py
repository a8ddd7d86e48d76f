"""The errors for a function that does not exist, or that is given the wrong number of arguments."""

from collections.abc import Iterable

from maxent_cli.diagnostics import ProblemError, suggestion
from maxent_cli.language.tree import CONDITIONS, Node
from maxent_cli.language.values import Scope

# What the parser deals with, so that evaluation has no entry for it.
_PARSED = ("Var", "SD", "Cov", "Corr", "sum", "all", "any", "entropy")
_MISPLACED = {
    "ln": "the natural logarithm is `log`",
    "mean": "a mean is written `E[x]`",
    **{word: f"`{word}(…)` goes after `for … in`" for word in ("columns", "levels", "pairs")},
    "words": "`words(column)` belongs in the margin of a conditional model",
    "normal": "a noisy measurement is written `E[x] ~ normal(mean, sd)`",
}


def unknown_function(node: Node, known: Iterable[str], scope: Scope) -> ProblemError:
    hint = _MISPLACED.get(node.word) or _meant_moment(node, scope) or suggestion(node.word, [*known, *_PARSED])
    return node.span.error("unknown-name", f"there is no function `{node.word}` here", hint)


def _meant_moment(node: Node, scope: Scope) -> str | None:
    """Papers write `p(dans)` for the chance of a label, and `e(x)` for a mean."""
    if node.word not in ("p", "Pr", "pr", "prob", "Prob", "e") or len(node.args) != 1:
        return None
    [inside] = node.args
    if node.word == "e":
        return f"a mean is written `E[{inside.span.text}]`"
    event = inside.span.text if inside.kind in CONDITIONS else scope.event_for(inside.word) or f"x = {inside.span.text}"
    return f"a probability is written `P({event})`"


def require_arity(node: Node, fewest: int, most: float) -> None:
    if not fewest <= len(node.operands) <= most:
        bound, count = ("at least ", fewest) if len(node.operands) < fewest else ("at most ", most)
        wanted = f"{bound if fewest < most else ''}{count} argument{'s' * (count > 1)}"
        hint = "for another base, write `log(x) / log(base)`" if node.word == "log" and node.operands else None
        raise node.span.error("syntax", f"`{node.word}` takes {wanted}, not {len(node.operands)}", hint)
