"""The normal distribution in any dimension, with closed forms for what has them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from maxent_cli.backends.figures import Family
from maxent_cli.backends.quadrature import MAX_AXES
from maxent_cli.backends.quadrature.answer import EndlessAnswer
from maxent_cli.backends.quadrature.density import RARE_CONDITION, Density
from maxent_cli.backends.quadrature.domain.continuum import Continuum, values_at
from maxent_cli.backends.quadrature.domain.polynomials import Expansion, NotQuadratic, as_matrix, degree
from maxent_cli.backends.quadrature.families import normal
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.backends.quadrature.listing import Extent
from maxent_cli.language.anchored import Anchored
from maxent_cli.language.tree import Node, constant, guarded, minus, rewritten, times
from maxent_cli.language.uses import uses
from maxent_cli.model.evaluation.points import PointScope
from maxent_cli.model.support.domains import Interval
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats

# A quadratic is a squared radius if its standardised matrix is a projection to within this.
_PROJECTION_ROUNDING = 1e-13
# Equally likely draws, which show quadrature where the mass is. They set only its first panels.
_LOCATING_P = np.full(2000, 1 / 2000)
# Standard deviations either side that are listed, which leaves out about as much as for any other density.
_LISTED_SPREADS = 3.5


@entity
class Normal:
    """A normal law of some variables. Called on a scope, it gives the log density."""

    continuum: Continuum
    centre: Floats
    covariance: Floats

    @cached_property
    def root(self) -> Floats:
        """The lower triangular L with covariance LLᵀ. It raises `LinAlgError` if the law is too flat for float64."""
        return np.asarray(np.linalg.cholesky(self.covariance), np.float64)

    @cached_property
    def spreads(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    def nodes_at(self, standard: Floats) -> Nodes:
        """The points centre + Lz, for each column z."""
        nodes = Nodes.at(self.root @ standard)
        return replace(nodes, base=nodes.base + self.centre[:, None])

    def __call__(self, scope: PointScope) -> Floats:
        variables = (Anchored.of(scope.points.get(name)) for name in self.continuum.intervals)  # type: ignore[arg-type]
        gaps = [each.base - mean + each.offset for each, mean in zip(variables, self.centre, strict=True)]
        squares = np.square(np.linalg.inv(self.root) @ gaps).sum(axis=0)
        return np.asarray(-(squares + len(gaps) * math.log(math.tau)) / 2 - np.log(np.diag(self.root)).sum())

    def density(self, kind: type[Density]) -> Density:
        nodes = self.nodes_at(np.random.default_rng(0).standard_normal((len(self.centre), len(_LOCATING_P))))
        return kind(self.continuum, self, (), nodes, _LOCATING_P)


@entity
class NormalDensity(Density):
    """Quadratics and linear forms have closed forms. Anything else is integrated in as few variables as it needs."""

    log_density: Normal

    @cached_property
    def _expansion(self) -> Expansion:
        return Expansion(dict(zip(self.continuum.intervals, self.log_density.centre.tolist(), strict=True)))

    def _law_of(self, tree: Node) -> NormalDist:
        """The law of a linear expression. Any other is `NotQuadratic`."""
        terms = self._expansion.of(tree)
        if degree(terms) != 1:
            raise NotQuadratic
        slopes = [terms.get((at,), 0.0) for at in range(self._expansion.size)]
        return NormalDist(terms.get((), 0.0), float(np.linalg.norm(slopes @ self.log_density.root)))

    def _reduced(self, tree: Node) -> tuple[Density, Node]:
        """A law in as few variables as the tree needs, and the tree in terms of them."""
        with suppress(NotQuadratic):
            return self._along_radius(tree)
        law, names, used = self.log_density, list(self.continuum.intervals), self.continuum.axes_in(tree) or [0]
        if len(used) > MAX_AXES:
            message = (
                f"past {MAX_AXES} variables, only means of quadratics, and laws of linear forms and radii, are known"
            )
            raise tree.span.error("undefined", message)
        marginal = Normal(
            self.continuum.along(*(names[at] for at in used)), law.centre[used], law.covariance[used][:, used]
        )
        return marginal.density(Density), tree

    def _along_radius(self, tree: Node) -> tuple[Density, Node]:
        """A χ² law and the tree in terms of it, if the tree depends only on |Pz|², as a molecule's speed does.

        Here z is the standardised point, and P is a projection, whose rank gives the degrees of freedom.
        """
        root, squared, projections = self.log_density.root, Node("name", tree.span, word="χ²"), []

        def in_terms_of_radius(node: Node) -> Node | None:
            with suppress(NotQuadratic):
                terms = self._expansion.of(node)
                if set(map(len, terms)) - {0} == {2}:
                    standard = root.T @ as_matrix(terms, len(root))[1:, 1:] @ root
                    scale = max(np.linalg.eigvalsh(standard), key=abs)
                    projections.extend([standard / scale, standard @ standard / scale**2])
                    return minus(times(squared, constant(scale, node.span)), -terms.get((), 0.0))
            return None

        tree = rewritten(tree, in_terms_of_radius)
        if list(uses(tree).columns) != [squared.word] or np.ptp(projections, axis=0).max() > _PROJECTION_ROUNDING:
            raise NotQuadratic
        half = round(np.trace(projections[0])) / 2

        def log_density(scope: PointScope) -> Floats:
            value = values_at(squared, scope)
            return np.asarray((half - 1) * np.log(value) - value / 2 - half * math.log(2) - math.lgamma(half))

        half_line = replace(self.continuum, intervals={squared.word: Interval(0.0, math.inf)})
        nodes = Nodes.at(np.random.default_rng(0).chisquare(2 * half, (1, len(_LOCATING_P))))
        return Density(half_line, log_density, (), nodes, _LOCATING_P), tree

    def mean(self, tree: Node, as_written: Node | None = None) -> float:
        with suppress(NotQuadratic):
            if tree.operators in (("<",), ("<=",), (">",), (">=",)):
                law = self._law_of(minus(*tree.args))
                return math.erfc((1 if "<" in tree.operators[0] else -1) * law.mean / law.stdev / math.sqrt(2)) / 2
            terms, covariance = self._expansion.of(tree), self.log_density.covariance
            return float(terms.get((), 0.0) + sum(terms[pair] * covariance[pair] for pair in terms if pair[1:]))
        density, reduced = self._reduced(tree)
        return density.mean(reduced, tree)

    def mean_given(self, tree: Node, condition: Node | None) -> float:
        if condition is None or self.mean(condition) > RARE_CONDITION:
            return super().mean_given(tree, condition)
        density, both = self._reduced(guarded(tree, condition))
        return density.mean_given(*both.args[:2])

    def tail_mean(self, tree: Node, level: float, condition: Node | None = None) -> float:
        with suppress(NotQuadratic):
            law, standard = self._law_of(tree), NormalDist()
            if 0 < level < 1 and condition is None:
                return law.mean + law.stdev * standard.pdf(standard.inv_cdf(level)) / (1 - level)
        return super().tail_mean(tree, level, condition)

    def quantile(self, tree: Node, level: float) -> float:
        with suppress(NotQuadratic):
            law = self._law_of(tree)
            return law.inv_cdf(level) if 0 < level < 1 else math.inf
        density, reduced = self._reduced(tree)
        return density.quantile(reduced, level)

    def marginal_quantiles(self, name: str, levels: Sequence[float]) -> Floats:
        law, at = self.log_density, list(self.continuum.intervals).index(name)
        return np.array([NormalDist(law.centre[at], law.spreads[at]).inv_cdf(level) for level in levels])

    def draw(self, count: int, random: np.random.Generator) -> Nodes:
        return self.log_density.nodes_at(random.standard_normal((count, len(self.continuum.axes))).T)


@entity
class NormalAnswer(EndlessAnswer):
    """An answer whose rule is the sigma points that verified it."""

    law: Normal

    @cached_property
    def _extent(self) -> Extent:
        return Extent((self.law.centre + np.outer([-1, 1], _LISTED_SPREADS * self.law.spreads)).T.tolist())

    def _family(self) -> Family | None:
        mean, sd, covariance = (
            (each + 0.0).tolist() for each in (self.law.centre, self.law.spreads, self.law.covariance)
        )
        if len(mean) == 1:
            return normal(*mean, *sd)
        shown = [[float(f"{value:.10g}") for value in row] for row in (mean, *covariance)]
        call = f"scipy.stats.multivariate_normal(mean={shown[0]}, cov={shown[1:]})"
        return Family("normal", {"mean": mean, "sd": sd, "covariance": covariance}, call)
