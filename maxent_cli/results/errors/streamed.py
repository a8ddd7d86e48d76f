"""A streamed sample's statistics. Each is a mean, whose deviations a pass finds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from types import SimpleNamespace
from typing import cast

import numpy as np

from maxent_cli.backends.answer import Answer
from maxent_cli.backends.enumeration.streamed.answer import StreamedAnswer
from maxent_cli.backends.enumeration.streamed.sensitivity import StreamSensitivity
from maxent_cli.backends.enumeration.streamed.settings import MOST_COLUMNS
from maxent_cli.backends.sensitivity import Sensitivity
from maxent_cli.language.tree import Node, Source, Span, call, constant, literal
from maxent_cli.model.design.moving_margins import MovingMargin
from maxent_cli.model.design.reweighting import Reweighting
from maxent_cli.model.design.streamed import StreamedDesign
from maxent_cli.model.evaluation.levels import values_at
from maxent_cli.model.evaluation.measures import Measure
from maxent_cli.model.evaluation.names import PointScope
from maxent_cli.model.evaluation.points import levels_of
from maxent_cli.model.evaluation.questions import Mean, Question
from maxent_cli.model.margins.statements import equal
from maxent_cli.model.sources.data import Data
from maxent_cli.model.stream.blocks import closed
from maxent_cli.model.stream.influences import WeightedTree
from maxent_cli.model.stream.measure import StreamedMeasure
from maxent_cli.model.stream.support import StreamedData, StreamedRows
from maxent_cli.model.stream.tally import grouped
from maxent_cli.results.errors.sample import Sample
from maxent_cli.results.errors.tape import NoError, Statistic, Under
from maxent_cli.solver.arrays import Floats

_NEEDS_MEMORY = "its derivative needs every row in memory, and the table is streamed"


class StreamedSample(Sample):
    def __init__(self, answer: Answer, reweighting: Reweighting) -> None:
        design, support = reweighting.design, reweighting.model.support
        assert isinstance(design, StreamedDesign) and isinstance(support, StreamedRows)
        super().__init__(answer, reweighting)
        self._support, self._influences = support, design.influences
        self._one = constant(1, Span(Source("", design.position), 0, 0))

    @property
    def width(self) -> int:
        return self._influences.width

    def sensitivity(self, answer: Answer, tilts: Callable[[], Sequence[Node]] | None) -> Sensitivity | None:
        assert isinstance(answer, StreamedAnswer)
        if tilts is None or len(answer.fit.multipliers) > MOST_COLUMNS:
            return None
        return StreamSensitivity(answer, self._influences, tilts())

    def of_log_prior(self, slopes: Floats) -> Floats:
        """`StreamSensitivity` has done that already."""
        return slopes

    @cached_property
    def _streamed_data(self) -> StreamedData:
        assert isinstance(self._data, StreamedData)
        return self._data

    def _source(self, is_data: bool) -> tuple[StreamedMeasure, float]:
        """And the log of its weights' sum."""
        if is_data:
            return self._streamed_data.measure, math.log(self._streamed_data.total)
        return self._support.measure, self._support.census.log_total

    def _of_tree(self, tree: Node, is_data: bool) -> Floats:
        measure, log_total = self._source(is_data)
        return np.asarray(
            self._influences.of(WeightedTree(measure.weigher, log_total, closed(tree, self._model.names)))[0]
        )

    def _of_question(self, question: Question, is_data: bool) -> Floats:
        if not isinstance(question, Mean):
            raise NoError(_NEEDS_MEMORY)
        return self._of_tree(question.slope_tree(self._source(is_data)[0]), is_data)

    def deviations(self, statistic: Statistic) -> Floats:
        is_data = statistic.under == "data"
        if isinstance(statistic.question, str):
            return self.tape.values[statistic] * self._of_tree(self._one, is_data)
        return self._of_question(statistic.question, is_data)

    def _measure(self, under: Under) -> Measure:
        return self._source(under == "data")[0]

    def _lies_in_one_cluster(self, under: Under, condition: Node | None) -> bool:
        return False

    def of_margin(self, moving: MovingMargin, slopes: Floats, multipliers: Floats) -> Floats:
        """On one row of each cell, and from there through each cell's share."""
        keys, total = [key.tree for key in moving.margin.cells.keys], np.zeros(1)
        space = self._support.around(*keys, with_prior=True)
        moving = replace(moving, support=replace(self._support, space=space))
        if moving.follows_prior:
            total = total + self._through_cells(keys, space.scope, moving.through_prior(slopes, multipliers), False)
        if moving.data:
            scope, shares = moving.data.around(*keys)
            moving = replace(moving, data=cast(Data, SimpleNamespace(scope=scope, shares=shares)))
            total = total + self._through_cells(keys, scope, moving.through_data(slopes), True)
        return total

    def _through_cells(self, keys: Sequence[Node], scope: PointScope, slopes: Floats, is_data: bool) -> Floats:
        firsts = grouped(keys, scope).first
        cells = PointScope(scope.names, scope.points.take(firsts), knows_all_labels=False)
        total = np.zeros(1)
        for slope, *levels in zip(slopes[firsts], *(levels_of(values_at(key, cells)) for key in keys), strict=True):
            tests = tuple(test for key, level in zip(keys, levels, strict=True) for test in _has_level(key, level))
            event = Node("and", keys[0].span, (self._one, *tests), operators=("and",) * len(tests))
            total = total + slope * self._of_question(Mean(event), is_data)
        return total


def _has_level(key: Node, level: float | str | None) -> tuple[Node, ...]:
    absent = call("missing", key)
    if level is None or level != level:
        return (absent,)
    return Node("not", key.span, (absent,)), equal(key, literal(level, key.span))
