"""What the form of an expression says about where it jumps, bends, peaks or blows up."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice, pairwise

import numpy as np

from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.domain.enclosures import Degrees, is_low_power, is_whole_power
from maxent_cli.backends.quadrature.domain.polynomials import Expansion, NotQuadratic, as_matrix, degree
from maxent_cli.backends.quadrature.integration.crossings import State
from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.functions import FUNCTIONS
from maxent_cli.language.tree import Node, constant, minus
from maxent_cli.model.evaluation.names import Names
from maxent_cli.solver.arrays import Floats

# Piecewise, with break points of their own, or never narrower than their argument's unit.
_NEVER_NARROW = ("abs", "sign", "min", "max", "floor", "ceil", "round", "factorial", "lgamma", "choose")
# Of a linear argument, these have a pole or a period, and no step or bell.
_WITHOUT_A_SCALE = ("sqrt", "log", "log2", "log10", "log1p", "sin", "cos", "tan")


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
    if node.is_call("sqrt", "log", "log2", "log10") or (node.kind == "power" and not is_whole_power(node)):
        return node.args[:1]
    return [node.args[at] for at, symbol in enumerate(node.operators, 1) if symbol == "/"]


def axes_in(continuum: Continuum, tree: Node) -> list[int]:
    used = {node.word for node in continuum.names.nodes(tree) if node.kind == "name"}
    return [at for at, name in enumerate(continuum.intervals) if name in used]


def shapes_in(names: Names, degrees: Degrees, features: Sequence[Node], prior: Node | None) -> Iterator[Node]:
    """The parts that can make a step or a bell of any width. Sums and products of smooth parts cannot."""
    factors = [] if prior is None else prior.args if prior.kind == "product" else [prior]
    # The density is integrated on the log scale, where such a factor is a parabola that any three nodes show.
    plain = [node for node in factors if node.is_call("exp") and degrees.of(node.args[0]) <= 2]
    for node in names.nodes(*features, *([prior] if prior else [])):
        if any(node is factor for factor in plain) or not node.args:
            continue
        if node.kind == "product":
            for divisor in singular_at_zero(node):
                if degrees.of(divisor) > 1 and not divisor.is_call(*_NEVER_NARROW):
                    yield Node("product", node.span, (constant(1, node.span), divisor), operators=("/",))
        elif node.kind == "power" and not is_low_power(node):
            if degrees.of(node.args[0]) > 1 or degrees.of(node.args[1]):
                yield node
        elif node.is_call(*FUNCTIONS, "log") and not node.is_call(*_NEVER_NARROW):
            harmless_degree = 1 if node.is_call(*_WITHOUT_A_SCALE) else 0
            if degrees.of(node.args[0]) > harmless_degree:
                yield node


def is_jagged(names: Names, node: Node) -> bool:
    """A remainder, or one in disguise such as `x // 7 * 7 = x`."""
    if node.kind != "compare" or {"=", "!="}.isdisjoint(node.operators):
        return "%" in node.operators
    words = [part.word for part in names.nodes(node) if part.kind == "name"]
    return len(set(words)) < len(words) and any(map(rounds, names.nodes(node)))


def rounds(node: Node) -> bool:
    return node.is_call("floor", "ceil", "round") or not {"//", "%"}.isdisjoint(node.operators)


def quadratics_in(continuum: Continuum, tree: Node) -> list[Floats]:
    """As matrices, quadratics whose vertices are where the tree may turn back: the middle of a disc, or of a band."""
    if any(continuum.axes[at].is_whole for at in axes_in(continuum, tree)):
        return []
    expansion = Expansion(continuum.names, dict.fromkeys(continuum.intervals, 0.0))

    def quadratics(node: Node) -> Iterator[Floats]:
        node = continuum.names.features.get(node.word, node) if node.kind == "name" else node
        is_size = node.is_call("abs") or (node.kind == "power" and node.args[1].number > 2)
        try:
            terms = expansion.square_of(node.args[0]) if is_size else expansion.of(node)
        except (NotQuadratic, ProblemError):
            for arg in node.args:
                yield from quadratics(arg)
        else:
            if degree(terms) == 2:
                yield as_matrix(terms, len(continuum.axes))

    found = list(islice(quadratics(tree), settings.MOST_VERTICES))
    # The sum has its vertex where several bands meet.
    return [*found, np.sum(found, axis=0)] if len(found) > 1 else found
