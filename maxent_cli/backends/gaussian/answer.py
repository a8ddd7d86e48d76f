"""The normal distribution in any dimension, in closed form."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from statistics import NormalDist

import numpy as np

from maxent_cli.backends.figures import Family
from maxent_cli.backends.gaussian import settings
from maxent_cli.backends.gaussian.radial import along_radius
from maxent_cli.backends.quadrature import MAX_AXES
from maxent_cli.backends.quadrature.answer import REPORTED_LEVELS, EndlessAnswer
from maxent_cli.backends.quadrature.density import Density
from maxent_cli.backends.quadrature.domain.continuum import Continuum
from maxent_cli.backends.quadrature.domain.polynomials import Expansion, NotQuadratic, degree
from maxent_cli.backends.quadrature.families import normal
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.backends.quadrature.listing import Extent
from maxent_cli.backends.quadrature.settings import RARE_CONDITION
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node, guarded, minus
from maxent_cli.model.evaluation.measures import Measure
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.records import entity
from maxent_cli.solver.arrays import Floats


@entity
class Normal(Measure):
    continuum: Continuum
    centre: Floats
    covariance: Floats
    # Where to point a name at, in the expressions made here.
    anchor: Node

    @cached_property
    def root(self) -> Floats:
        return np.asarray(np.linalg.cholesky(self.covariance), np.float64)

    @cached_property
    def spreads(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    def nodes_at(self, standard: Floats) -> Nodes:
        count = standard.shape[1]
        return Nodes(
            np.zeros(count, np.intp), self.centre[:, None].repeat(count, axis=1), self.root @ standard, np.zeros(count)
        )

    def sigma_points(self) -> Nodes:
        """Equally likely, they give the exact mean of every polynomial up to degree 3."""
        size = len(self.centre)
        # With the centre among them, a square varies from one to the next, as it does under the normal.
        return self.nodes_at(math.sqrt(size + 0.5) * np.hstack([np.eye(size), -np.eye(size), np.zeros((size, 1))]))

    def log_density(self, scope: PointScope) -> Floats:
        variables = (Node("name", self.anchor.span, word=name) for name in self.continuum.intervals)
        gaps = np.array(
            [
                scope.points.flat(numbers(minus(name, mean), scope))
                for name, mean in zip(variables, self.centre.tolist(), strict=True)
            ]
        )
        standard = np.linalg.inv(self.root) @ gaps
        constant = np.log(np.diag(self.root)).sum() + len(gaps) * math.log(2 * math.pi) / 2
        return np.asarray(-np.square(standard).sum(axis=0) / 2 - constant)

    def as_density(self) -> Density:
        nodes = self.nodes_at(np.random.default_rng(0).standard_normal((len(self.centre), settings.LOCATING_DRAWS)))
        return Density(self.continuum, self.log_density, (), nodes, np.full(len(nodes), 1 / len(nodes)))

    @cached_property
    def _expansion(self) -> Expansion:
        return Expansion(self.continuum.names, dict(zip(self.continuum.intervals, self.centre.tolist(), strict=True)))

    def _law_of(self, tree: Node) -> NormalDist:
        """Of a linear expression."""
        terms = self._expansion.of(tree)
        if degree(terms) != 1:
            raise NotQuadratic
        slopes = np.array([terms.get((at,), 0.0) for at in range(len(self.centre))])
        return NormalDist(terms.get((), 0.0), float(np.linalg.norm(slopes @ self.root)))

    def _reduced(self, tree: Node) -> tuple[Density, Node]:
        """A law in as few variables as the tree needs, and the tree in terms of them."""
        return along_radius(self.continuum, self._expansion, self.root, tree) or (self._marginal(tree), tree)

    def _marginal(self, tree: Node) -> Density:
        mentioned = {node.word for node in self.continuum.names.nodes(tree) if node.kind == "name"}
        names = list(self.continuum.intervals)
        used = [at for at, name in enumerate(names) if name in mentioned] or [0]
        if len(used) > MAX_AXES:
            message = (
                f"past {MAX_AXES} variables, only means of quadratics, and laws of linear forms and radii, are known"
            )
            raise tree.span.error("undefined", message)
        continuum = self.continuum.along(*(names[at] for at in used))
        return Normal(continuum, self.centre[used], self.covariance[np.ix_(used, used)], self.anchor).as_density()

    def mean(self, tree: Node) -> float:
        with suppress(NotQuadratic):
            if tree.kind == "compare" and tree.operators in (("<",), ("<=",), (">",), (">=",)):
                law = self._law_of(minus(*tree.args[:: 1 if tree.operators[0][0] == "<" else -1]))
                return math.erfc(law.mean / law.stdev / math.sqrt(2)) / 2
            terms = self._expansion.of(tree)
            return terms.get((), 0.0) + sum(
                value * float(self.covariance[pair]) for pair, value in terms.items() if len(pair) == 2
            )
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


@entity
class NormalAnswer(EndlessAnswer):
    law: Normal

    @property
    def measure(self) -> Measure:
        return self.law

    @cached_property
    def _extent(self) -> Extent:
        reach = settings.DRAWN_SPREADS * self.law.spreads
        return Extent((self.law.centre - reach).tolist(), (self.law.centre + reach).tolist())

    def _drawn(self, count: int, random: np.random.Generator) -> Nodes:
        return self.law.nodes_at(random.standard_normal((count, len(self.law.centre))).T)

    def _family(self) -> Family | None:
        law = self.law
        if len(law.centre) == 1:
            return normal(float(law.centre[0]), float(law.spreads[0]))
        mean, covariance = (law.centre + 0.0).tolist(), (law.covariance + 0.0).tolist()
        shown = [[float(f"{value:.10g}") for value in row] for row in (mean, *covariance)]
        call = f"scipy.stats.multivariate_normal(mean={shown[0]}, cov={shown[1:]})"
        return Family("normal", {"mean": mean, "sd": law.spreads.tolist(), "covariance": covariance}, call)

    def _quantiles(self) -> Mapping[str, Mapping[float, float]]:
        laws = zip(self._continuous, map(NormalDist, self.law.centre.tolist(), self.law.spreads.tolist()), strict=True)
        return {name: {level: law.inv_cdf(level) for level in REPORTED_LEVELS} for name, law in laws}
