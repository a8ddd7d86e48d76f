"""The sample's own statistics, on a tape: what is `observed`, what the prior gives, and the sums of the weights."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from maxent_cli.backends.answer import Answer
from maxent_cli.backends.sensitivity import Sensitivity
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.tree import Node, walk
from maxent_cli.model.design.design import Clusters
from maxent_cli.model.design.moving_margins import MovingMargin
from maxent_cli.model.design.moving_parts import renamed
from maxent_cli.model.design.reweighting import Reweighting
from maxent_cli.model.evaluation.measures import MomentScope, Weighted
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.sources.under_prior import is_under_prior
from maxent_cli.model.support.kinds import Contexts
from maxent_cli.results.errors.tape import NoError, Tape, TapedMeasure
from maxent_cli.solver.arrays import Floats


class Sample:
    """Each `of_…` turns derivatives with respect to one thing that the base weights set into deviations."""

    DATA_TOTAL = "the data's total"

    def __init__(self, reweighting: Reweighting, clusters: Clusters) -> None:
        self.reweighting, self.clusters, self.tape = reweighting, clusters, Tape()
        self._model, self._design, self._data = reweighting.model, reweighting.design, reweighting.data
        self._space = self._model.support.space

    @property
    def width(self) -> int:
        """Of any deviations."""
        return len(self.clusters)

    def sensitivity(self, answer: Answer, tilts: Callable[[], Sequence[Node]] | None) -> Sensitivity | None:
        """None if the derivative must come from refits, as it must without `tilts`."""
        return tilts and answer.sensitivity(tilts)

    def of_margin(self, moving: MovingMargin, slopes: Floats, multipliers: Floats) -> Floats:
        """With respect to its cells' targets."""
        total = self.of_prior(moving.through_prior(slopes, multipliers)) if moving.follows_prior else np.zeros(1)
        return total + self.of_data_shares(moving.through_data(slopes)) if moving.data else total

    def of_log_prior(self, slopes: Floats) -> Floats:
        return self.clusters.deviations(self._design.on_all_rows(slopes, self._space.rows))

    def of_log_counts(self, slopes: Floats) -> Floats:
        assert self._data is not None
        return self.clusters.deviations(self._design.on_all_rows(slopes, self._data.rows))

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
        if self._design.is_of_support:
            return self.of_log_prior(_of_logs(prior, slopes))
        return self.of_log_context_shares(self._space.region.sums(prior * slopes))

    def data_total(self) -> float:
        data = self._data
        assert data is not None
        return self.tape.read(self.DATA_TOTAL, lambda: data.total, lambda: self._of_total(data.total, is_data=True))

    def _default_total(self) -> float | None:
        if (total := self._model.names.total()) is None:
            return None
        return self.tape.read("the total", lambda: total, lambda: self._of_total(total, is_data=False))

    def _of_total(self, total: float, is_data: bool) -> Floats:
        if is_data and self._data:
            return self.of_log_counts(self._data.counts)
        return self.of_log_prior(total * self._space.normalised_prior.p)

    def _taped(self, is_data: bool) -> TapedMeasure:
        if is_data and self._data:
            measure, deviations = Weighted(self._data.scope, self._data.shares), self.of_data_shares
        else:
            measure, deviations = Weighted(self._space.scope, self._space.normalised_prior.p), self.of_prior
        return TapedMeasure(measure, self.tape, lambda question: deviations(question.slopes(measure)))

    @cached_property
    def _in_data(self) -> TapedMeasure:
        return self._taped(is_data=True)

    @cached_property
    def _under_prior(self) -> TapedMeasure:
        return self._taped(is_data=False)

    def names(self) -> Names:
        """That read their statistics from the tape. They remember what they work out, so each use needs new ones."""
        names, parts = renamed(self._model.names), self.reweighting.parts

        def observed(call: Node) -> float:
            inside = parts.spelt_out(call.args[0])
            if is_under_prior(call) and self.reweighting.prior_moves:
                return float(numbers(inside, MomentScope(names, self._under_prior)))
            if is_under_prior(call) or self._data is None:
                return self._model.names.observed(call)
            if self._design.is_of_support and any(
                node.kind == "name" and node.word == "entropy" for node in walk(inside)
            ):
                raise NoError("the entropy of a sample's rows estimates nothing")
            has_total = any(node.kind == "moment" and node.word == "Total" for node in walk(inside))
            total = self.data_total() if has_total else self._data.total
            return float(numbers(inside, self._data.moments(names, self._in_data, total)))

        names.observed = observed
        if parts.total_moves:
            names.total = self._default_total
        return names


def _of_logs(shares: Floats, slopes: Floats) -> Floats:
    """From derivatives with respect to some shares, those with respect to the logs of the weights behind them."""
    return np.asarray(shares * (slopes - shares @ slopes))
