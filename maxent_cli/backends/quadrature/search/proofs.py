"""Whether a certificate that holds at a rule's nodes holds on the whole domain.

Along a direction d, a point's *excess* is d·(f − t): its score less the mean score that the targets demand. A density
meets them only if it has mass where the excess is at least 0, and nodes can miss a region that is. So that condition is
written as a tree, and interval arithmetic either finds a point that meets it or proves that there is none.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from maxent_cli.backends.driver.certificates import Certificate, refutes
from maxent_cli.backends.enumeration.problem import ListedProblem
from maxent_cli.backends.formula import Cut, column_tree
from maxent_cli.backends.quadrature.domain.continuum import Continuum, values_at
from maxent_cli.backends.quadrature.domain.pieces import Degrees, switches_of, whole_exponent
from maxent_cli.backends.quadrature.domain.polynomials import Expansion, NotQuadratic, degree
from maxent_cli.backends.quadrature.domain.witnesses import witnesses
from maxent_cli.backends.quadrature.integration.adaptive import Unresolved
from maxent_cli.backends.quadrature.integration.nodes import LARGEST, SMALLEST, Nodes
from maxent_cli.backends.quadrature.search.fitted import extreme_density
from maxent_cli.backends.quadrature.search.mesh import LARGEST_AT_A_NODE, Mesh
from maxent_cli.diagnostics import ProblemError
from maxent_cli.language.tree import (
    CONDITIONS,
    Node,
    added,
    call,
    compared,
    constant,
    minus,
    rewritten,
    times,
    unwrapped,
)
from maxent_cli.language.uses import nodes_of, uses
from maxent_cli.solver.arrays import ROUNDING, Floats

# Terms that cancel, as in x + y − (x + y), are allowed this share of their size for the direction's rounding.
_CANCELLATION = 1e-12
# An excess below this share of the targets is rounding. Where a curve only touches 0 that may be too fine to prove, and
# if the search for a point above it fails, a proof for the second share will do.
_SLACKS = (1e-14, 1e-10)
# The edges of an axis are probed from this many nodes.
_PROBES = 2000


class Excess:
    """The excess along one direction, as trees."""

    def __init__(self, mesh: Mesh, problem: ListedProblem, direction: Floats) -> None:
        intervals, used = mesh.continuum.intervals, np.flatnonzero(direction)
        targets = problem.targets.ends(direction) + problem.centres
        self.size = float(np.abs(direction) @ np.abs(targets))
        self.features = [_without_surfaces(mesh.continuum, column_tree(mesh.model, at)) for at in used.tolist()]
        self._terms = [
            times(minus(tree, targets[at]), constant(direction[at], tree.span))
            for at, tree in zip(used, self.features, strict=True)
        ]
        self._degrees = Degrees(intervals, of_pieces=True)
        self.least = self._moved_by(-_CANCELLATION)
        # An analytic piece is 0 all over or on no volume, and it is not 0 all over if a node in it is below 0.
        self.is_zero_on_no_volume = _is_analytic(mesh.continuum, self.features) or (
            _has_nodes_in_every_piece(mesh.continuum, self.features) and refutes(problem, direction)
        )

    def _moved_by(self, share: float) -> Node:
        """The excess, plus this share of each polynomial term's size. Quadratics are one sum, to be enclosed whole."""
        quadratics: list[Node] = []
        others: list[Node] = []
        for term in self._terms:
            term_degree = self._degrees.of(term)
            (quadratics if term_degree <= 2 else others).append(term)
            if term_degree < np.inf:
                others.append(times(call("abs", term), constant(share, term.span)))
        return added([added(quadratics), *others] if quadratics else others)

    def passes(self, slack: float = _SLACKS[0]) -> Node:
        """The condition that it is surely above 0, by more than this share of the targets."""
        return compared(self.least, ">", slack * self.size)

    def reaches(self) -> Node:
        """The condition that it may be at least 0, but for rounding."""
        return compared(self._moved_by(_CANCELLATION), ">=", -ROUNDING * self.size)


def _is_analytic(continuum: Continuum, trees: list[Node]) -> bool:
    """Whether the trees are of continuous variables alone and have one piece. sqrt(x²) has two, in disguise."""
    degrees = Degrees(continuum.intervals)
    for node in nodes_of(*trees):
        is_root = node.is_call("sqrt") or (node.kind == "power" and whole_exponent(node) == np.inf)
        if any(switches_of(node)) or (is_root and degrees.of(node.args[0]) > 1):
            return False
    return set(continuum.continuous).issuperset(uses(*trees).columns)


def _has_nodes_in_every_piece(continuum: Continuum, trees: list[Node]) -> bool:
    """Whether there is one axis, and a continuous one, on which the trees switch only at the roots of polynomials."""
    degrees = Degrees(continuum.intervals)
    switches = (switch for node in nodes_of(*trees) for switch in switches_of(node))
    are_plain = all(switch.kind == "sign" and degrees.of(switch.tree) < np.inf for switch in switches)
    return are_plain and len(continuum.axes) == len(continuum.continuous) == 1


def escapes(
    mesh: Mesh, nodes: Nodes, problem: ListedProblem, certificate: Certificate, *, of_face: bool = False
) -> Nodes:
    """Points that break a certificate, or none if it is proved. It raises `Unresolved` if it can show neither.

    No point may pass any direction's level, on the faces of those before it. Unless it is only `of_face`, the last face
    must also have no volume, or none within the condition that the certificate starves.
    """
    given = domain_conditions(mesh.continuum)
    starved = np.flatnonzero(certificate.starved)[:1].tolist()
    conditions = [tree for tree, columns in problem.conditions for column in starved if column in columns]
    for direction in certificate.directions:
        excess = Excess(mesh, problem, direction)
        if len(found := _at_the_edges(mesh, nodes, given, excess)):
            return found
        given += [compared(call("abs", tree), "<", LARGEST_AT_A_NODE) for tree in excess.features]
        try:
            found = witnesses(mesh.breaks, [*given, excess.passes()])
        except Unresolved:
            found = witnesses(mesh.breaks, [*given, excess.passes(_SLACKS[1])])
        if len(found) or (excess.is_zero_on_no_volume and not of_face):
            return found
        given.append(excess.reaches())
    return found if of_face else witnesses(mesh.breaks, given + conditions)


def _at_the_edges(mesh: Mesh, nodes: Nodes, given: list[Node], excess: Excess) -> Nodes:
    """Points with an excess in the slivers that `witnesses` leaves out, where a pole or an endless tail can hide."""
    random, found = np.random.default_rng(0), []
    for at, (axis, breaks) in enumerate(zip(mesh.windows, mesh.breaks.fixed, strict=True)):
        edges = np.hstack([axis.low, breaks, axis.high])
        probes = nodes.take(random.integers(len(nodes), size=_PROBES))
        probes.base[at], probes.offset[at] = (
            random.choice(edges, _PROBES),
            random.choice([-SMALLEST, 0, SMALLEST], _PROBES),
        )
        base, offset = probes.base[at], probes.offset[at]
        is_inside = (base - axis.low + offset >= 0) | np.isinf(base), (axis.high - base - offset >= 0) | np.isinf(base)
        probes = probes.take(np.all(is_inside, axis=0) & (np.isinf(base) | (not axis.is_whole)))
        scope = mesh.continuum.scope(probes)
        # The edge itself has no volume, and counts only if the excess grows without limit towards it.
        is_escape = values_at(excess.least, scope) > np.where(probes.offset[at], _SLACKS[0] * excess.size, LARGEST)
        found.append(probes.take(np.all([is_escape, *(values_at(each, scope) == 1 for each in given)], axis=0)))
    return Nodes.joined(found)


def holds_under_limits(mesh: Mesh, problem: ListedProblem, direction: Floats) -> bool:
    """Whether a direction refutes the targets where each outcome has limits, as under `weight_ratio`.

    For any level c, the mean excess is at most c + ∫ (excess − c) q, where q is the upper limit above c and the lower
    one below it (weak duality). That integral is taken adaptively, with a break point at c.
    """
    excess, demanded = Excess(mesh, problem, direction), direction @ problem.targets.ends(direction)
    scores = problem.features.scores(direction)
    best, [level] = problem.region.best(scores)
    # Where nothing limits q from above, the level has to clear the points between the nodes too.
    level += (demanded - best @ scores) / 2 * np.isinf(problem.region.limits[1]).any()
    above = minus(excess.least, level - demanded)
    extreme = extreme_density(mesh, problem.centres, Cut(direction, level, share=0.0))
    with suppress(ProblemError):
        return bool(level - demanded + np.exp(extreme.log_mass()) * extreme.mean(above) < -_SLACKS[1] * excess.size)
    return False


def domain_conditions(continuum: Continuum) -> list[Node]:
    """Conditions that hold wherever there can be mass: `where`, and what the prior's form shows."""
    conditions = [*filter(None, [continuum.where]), *(_above_zero(continuum.prior) if continuum.prior else ())]
    return [_without_surfaces(continuum, condition) for condition in conditions]


def _without_surfaces(continuum: Continuum, tree: Node) -> Node:
    """The tree with `false` for each equation, such as x + y = 1, that holds on no volume."""
    expansion = Expansion(dict.fromkeys(continuum.continuous, 0.0))

    def replacement(node: Node) -> Node | None:
        with suppress(NotQuadratic):
            if node.operators == ("=",) and degree(expansion.of(minus(*node.args))):
                return compared(constant(0, node.span), ">", 1)
        return None

    return rewritten(tree, replacement)


def _above_zero(prior: Node) -> Iterator[Node]:
    """Conditions for a prior to be above 0. Its value would not do, since a tail underflows long before it ends."""
    node = unwrapped(prior)
    zero = constant(0, node.span)
    if node.kind == "product":
        for symbol, factor in zip(("*", *node.operators), node.args, strict=True):
            yield from _above_zero(factor) if symbol == "*" else ()
    elif node.kind == "if" and node.args[2] == zero:
        yield node.args[1]
    elif node.is_call("choose"):
        yield Node("compare", node.span, (zero, *node.args[::-1]), operators=("<=", "<="))
    elif node.kind in CONDITIONS or node.is_call("max"):
        yield compared(node, "!=", 0)
