"""The sample's own statistics, on a tape: what is `observed`, what the prior gives, and the sums of the weights."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from maxent_cli.backends.answer import Answer
from maxent_cli.backends.sensitivity import Sensitivity
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node, walk
from maxent_cli.model.design.design import Clusters
from maxent_cli.model.design.moving_margins import MovingMargin
from maxent_cli.model.design.moving_parts import renamed
from maxent_cli.model.design.reweighting import Reweighting
from maxent_cli.model.evaluation.env import MomentScope, is_under_prior
from maxent_cli.model.evaluation.measures import Measure, Weighted
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.evaluation.questions import Mean
from maxent_cli.model.support.kinds import Contexts
from maxent_cli.results.errors.tape import Statistic, Tape, TapedMeasure, Under
from maxent_cli.solver.arrays import Floats


class Sample:
    """Reads statistics through a tape, and gives the deviations of whatever the base weights set."""

    def __init__(self, answer: Answer, reweighting: Reweighting) -> None:
        self.answer, self.reweighting, self.design, self.tape = answer, reweighting, reweighting.design, Tape()
        self._model, self._data = reweighting.model, reweighting.data
        self._space = self._model.support.space
        self._is_one_cluster = cache(self._lies_in_one_cluster)

    @property
    def _clusters(self) -> Clusters:
        assert self.design.clusters is not None
        return self.design.clusters

    @property
    def width(self) -> int:
        """Of any deviations."""
        return len(self._clusters)

    def is_of_one_cluster(self, statistic: Statistic) -> bool:
        """Whether it is a mean over rows of the sample that all lie in one cluster."""
        under, question = statistic
        is_of_rows = under == "data" or (under == "answer" and self.design.is_of_support)
        return is_of_rows and isinstance(question, Mean) and self._is_one_cluster(under, question.condition)

    def _lies_in_one_cluster(self, under: Under, condition: Node | None) -> bool:
        measure = self.answer.measure if under == "answer" else self._measure(under)
        assert isinstance(measure, Weighted)
        members = np.flatnonzero(measure.p * measure.values(condition) if condition else measure.p)
        rows = measure.scope.points.parts[0].rows
        return len(members) > 0 and self.design.is_one_cluster(members if rows is None else rows[members])

    def sensitivity(self, answer: Answer, tilts: Callable[[], Sequence[Node]] | None) -> Sensitivity | None:
        """None if the derivative must come from refits, as it must without `tilts`."""
        return tilts and answer.sensitivity(tilts)

    def of_margin(self, moving: MovingMargin, slopes: Floats, multipliers: Floats) -> Floats:
        """With respect to its cells' targets."""
        total = self.of_prior(moving.through_prior(slopes, multipliers)) if moving.follows_prior else np.zeros(1)
        return total + self.of_data_shares(moving.through_data(slopes)) if moving.data else total

    def of_log_prior(self, slopes: Floats) -> Floats:
        return self._clusters.deviations(slopes, self._space.rows)

    def of_log_counts(self, slopes: Floats) -> Floats:
        assert self._data is not None
        return self._clusters.deviations(slopes, self._data.rows)

    def of_data_shares(self, slopes: Floats) -> Floats:
        assert self._data is not None
        return self.of_log_counts(_of_logs(self._data.shares, slopes))

    def of_log_context_shares(self, slopes: Floats) -> Floats:
        support = self._model.support
        assert isinstance(support, Contexts)
        return self.of_data_shares((slopes / self._space.shares)[support.point_of_row // self._space.region.width])

    def of_prior(self, slopes: Floats) -> Floats:
        """With respect to the normalised prior."""
        prior = self._space.normalised_prior.p
        if self.design.is_of_support:
            return self.of_log_prior(_of_logs(prior, slopes))
        return self.of_log_context_shares(self._space.region.sums(prior * slopes))

    def deviations(self, statistic: Statistic) -> Floats:
        """Of a statistic of the data or of the prior."""
        under, question = statistic
        measure = self._measure(under)
        assert isinstance(measure, Weighted)
        if isinstance(question, str):
            weights = self.tape.values[statistic] * measure.p
            return self.of_log_counts(weights) if under == "data" else self.of_log_prior(weights)
        slopes = question.slopes(measure)
        return self.of_data_shares(slopes) if under == "data" else self.of_prior(slopes)

    def _measure(self, under: Under) -> Measure:
        if under == "data" and self._data:
            return Weighted(self._data.scope, self._data.shares)
        return self._model.support.measure

    def read(self, under: Under, figure: str, value: float | None) -> float | None:
        """A figure through the tape, if it has a value."""
        return None if value is None else self.tape.read(Statistic(under, figure), lambda: value)

    def data_total(self) -> float:
        assert self._data is not None
        return self.read("data", "total", self._data.total) or 0.0

    def has_no_derivative(self, *trees: Node | None) -> bool:
        """The entropy of a sample's own rows has none that means anything."""
        observed = (node for tree in trees if tree for node in walk(tree) if node.is_call("observed"))
        has_entropy = any(node.kind == "name" and node.word == "entropy" for call in observed for node in walk(call))
        is_of_rows = self.design.is_of_support and self.design.is_of_data
        return (has_entropy and is_of_rows) or self.reweighting.parts.has_no_derivative(*trees)

    def names(self) -> Names:
        """That read their statistics from the tape. They remember what they work out, so each use needs new ones."""
        names, parts = renamed(self.answer.model.names), self.reweighting.parts

        def observed(call: Node) -> float:
            inside = parts.spelt_out(call.args[0])
            if is_under_prior(call) and self.reweighting.prior_moves:
                taped = TapedMeasure(self._measure("prior"), self.tape, "prior")
                return float(numbers(inside, MomentScope(names, taped)))
            if is_under_prior(call) or self._data is None:
                return self._model.names.observed(call)
            has_total = any(node.kind == "moment" and node.word == "Total" for node in walk(inside))
            total = self.data_total() if has_total else self._data.total
            taped = TapedMeasure(self._measure("data"), self.tape, "data")
            return float(numbers(inside, self._data.moments(names, taped, total)))

        names.observed = observed
        if parts.total_moves or self._model.is_total_free:
            under: Under = "answer" if self._model.is_total_free else "prior"
            names.total = lambda: self.read(under, "total", self.answer.model.total)
        return names


def _of_logs(shares: Floats, slopes: Floats) -> Floats:
    """From derivatives with respect to some shares, those with respect to the logs of the weights behind them."""
    return np.asarray(shares * (slopes - shares @ slopes))
