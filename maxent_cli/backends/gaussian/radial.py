"""A function of a normal's squared radius, such as a molecule's speed, needs only one integral, over a χ² law."""

import math
from dataclasses import replace

import numpy as np

from maxent_cli.backends.gaussian import settings
from maxent_cli.backends.quadrature.density import Density
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.domain.polynomials import Expansion, NotQuadratic, Polynomial, as_matrix, degree
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node, constant, minus
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.solver.arrays import Floats


def along_radius(continuum: Continuum, expansion: Expansion, root: Floats, tree: Node) -> tuple[Density, Node] | None:
    """The χ² law, and the tree in terms of it. The first variable lends its name."""
    radius = Node("name", tree.span, word=next(iter(continuum.intervals)))
    subspaces: list[Floats] = []

    def rewritten(node: Node) -> Node:
        if node.kind == "name" and node.word in continuum.names.features:
            return rewritten(continuum.names.features[node.word])
        if node.kind in ("name", "sum", "product", "power") and (found := _as_sphere(expansion, root, node)):
            offset, scale, subspace = found
            subspaces.append(subspace)
            return minus(Node("product", node.span, (constant(scale, node.span), radius), operators=("*",)), -offset)
        if node.kind == "name" and node.word in continuum.intervals:
            raise NotQuadratic
        return replace(node, args=tuple(map(rewritten, node.args)))

    try:
        tree = rewritten(tree)
    except NotQuadratic:
        return None
    if not subspaces or np.ptp(subspaces, axis=0).max() > settings.PROJECTION_ROUNDING:
        return None
    return _chi_squared(continuum, radius, round(np.trace(subspaces[0]))), tree


def _as_sphere(expansion: Expansion, root: Floats, node: Node) -> tuple[float, float, Floats] | None:
    """The node as offset + scale × |Pz|², for a standard normal z and a projection P."""
    try:
        terms: Polynomial = expansion.of(node)
    except NotQuadratic:
        return None
    if degree(terms) != 2 or any(len(monomial) == 1 for monomial in terms):
        return None
    standard = root.T @ as_matrix(terms, len(root))[1:, 1:] @ root
    scale = float(max(np.linalg.eigvalsh(standard), key=abs))
    subspace = standard / scale
    return (
        (terms.get((), 0.0), scale, subspace)
        if np.abs(subspace @ subspace - subspace).max() <= settings.PROJECTION_ROUNDING
        else None
    )


def _chi_squared(continuum: Continuum, variable: Node, freedom: int) -> Density:
    half = freedom / 2

    def log_density(scope: PointScope) -> Floats:
        value = scope.points.flat(numbers(variable, scope))
        return np.asarray((half - 1) * np.log(value) - value / 2 - half * math.log(2) - math.lgamma(half))

    half_line = replace(continuum, intervals={variable.word: replace(continuum.intervals[variable.word], low=0.0)})
    nodes = Nodes.at(np.random.default_rng(0).chisquare(freedom, (1, settings.LOCATING_DRAWS)))
    return Density(half_line, log_density, (), nodes, np.full(len(nodes), 1 / len(nodes)))
