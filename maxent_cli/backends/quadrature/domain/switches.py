"""What the form of an expression says about where it jumps, bends, peaks or blows up."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np

from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.domain.polynomials import Expansion, NotQuadratic, as_matrix, degree
from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.tree import Node, minus
from maxent_cli.model.evaluation.names import Names
from maxent_cli.solver.arrays import Floats

State = Callable[[Floats], Floats]


def switches_of(node: Node) -> Iterator[tuple[Node, State]]:
    """Expressions whose change of sign, or of whole part, is a break in this node."""
    args = node.args
    yield from ((arg, np.sign) for arg in singular_at_zero(node))
    if node.kind == "compare":
        yield from ((minus(left, right), np.sign) for left, right in pairwise(args))
    elif node.kind == "in":
        yield from ((minus(args[0], option), np.sign) for option in args[1:])
    elif node.is_call("bin") and len(args) == 2:
        yield from ((minus(args[0], edge), np.sign) for edge in args[1].args)
    elif node.is_call("min", "max"):
        yield from ((minus(*pair), np.sign) for pair in combinations(args, 2))
    elif node.is_call("abs", "sign"):
        yield from ((arg, np.sign) for arg in args[:1])
    elif node.is_call("floor", "ceil"):
        yield args[0], np.floor
    elif node.is_call("round"):
        yield (
            node,
            lambda values: np.cumsum(np.diff(values, axis=1, prepend=values[:, :1]) != 0, axis=1).astype(np.float64),
        )
    elif node.kind == "product":
        for at, symbol in enumerate(node.operators, 1):
            if symbol in ("//", "%"):
                yield Node("product", node.span, args[: at + 1], operators=(*node.operators[: at - 1], "/")), np.floor


def singular_at_zero(node: Node) -> Sequence[Node]:
    if node.is_call("sqrt", "log", "log2", "log10") or (node.kind == "power" and not _is_polynomial(node)):
        return node.args[:1]
    return [node.args[at] for at, symbol in enumerate(node.operators, 1) if symbol == "/"]


def axes_in(continuum: Continuum, tree: Node) -> list[int]:
    used = {node.word for node in continuum.names.nodes(tree) if node.kind == "name"}
    return [at for at, name in enumerate(continuum.intervals) if name in used]


def peaks_in(names: Names, features: Sequence[Node], prior: Node | None) -> Iterator[tuple[Node, State]]:
    """The middles of bells. A narrow one leaves no trace at any distance, unless it is a factor of the whole prior."""
    sums = [node for node in names.nodes(prior) if node.kind == "sum"] if prior else []
    terms = [*features, *sums]
    exponents = [node for node in names.nodes(*terms) if node.is_call("exp")]
    yield from ((node.args[0], np.sign) for node in names.nodes(*exponents) if node.kind == "power")


def _is_polynomial(power: Node) -> bool:
    return power.args[1].kind == "number" and power.args[1].number >= 0 and power.args[1].number.is_integer()


def is_jagged(names: Names, node: Node) -> bool:
    """A remainder, or one in disguise such as `x // 7 * 7 = x`."""
    if node.kind != "compare" or {"=", "!="}.isdisjoint(node.operators):
        return "%" in node.operators
    words = [part.word for part in names.nodes(node) if part.kind == "name"]
    return len(set(words)) < len(words) and any(map(rounds, names.nodes(node)))


def rounds(node: Node) -> bool:
    return node.is_call("floor", "ceil", "round") or not {"//", "%"}.isdisjoint(node.operators)


def bowl_in(continuum: Continuum, tree: Node) -> Floats | None:
    """As a matrix, a quadratic whose vertex is where the tree turns back: the middle of a disc, or of a band."""
    if any(continuum.axes[at].is_whole for at in axes_in(continuum, tree)):
        return None
    expansion = Expansion(continuum.names, dict.fromkeys(continuum.intervals, 0.0))

    def bowls(node: Node) -> Iterator[Floats]:
        node = continuum.names.features.get(node.word, node) if node.kind == "name" else node
        try:
            terms = expansion.square_of(node.args[0]) if node.is_call("abs") else expansion.of(node)
        except (NotQuadratic, ProblemError):
            for arg in node.args:
                yield from bowls(arg)
        else:
            if degree(terms) == 2:
                yield as_matrix(terms, len(continuum.axes))

    return next(bowls(tree), None)
