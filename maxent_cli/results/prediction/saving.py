"""A conditional model's answer as a saved model: whatever came from params or the data becomes a constant."""

from dataclasses import replace

import numpy as np

from maxent_cli.backends.answer import Answer
from maxent_cli.language.labels import Labels
from maxent_cli.language.tree import Node
from maxent_cli.language.writing import EXACT, write
from maxent_cli.model.evaluation.levels import Levels
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.evaluation.points import Points, levels_of
from maxent_cli.model.expansion.bindings import literal
from maxent_cli.model.support.kinds import Variables
from maxent_cli.results.prediction.saved_model import (
    FORMAT,
    VERSION,
    ColumnKind,
    Direction,
    Key,
    SavedMargin,
    SavedModel,
    Term,
)
from maxent_cli.solver.arrays import Indices


def saved_model(answer: Answer, title: str | None = None) -> SavedModel:
    """Features that have no effect are left out, which makes a model under `l1` small."""
    model, fit, support = answer.model, answer.fit, answer.model.support
    assert isinstance(support, Variables)
    writer, matters = _Writer(model.names), (fit.multipliers != 0) | fit.infinite
    terms = [
        Term(expression=writer.text(claim.subject), centre=0.0, multiplier=claim.low)
        for claim, *_ in model.constraints.claims()
        if claim.kind == "lambda"
    ]
    fixed = len(terms)
    columns = [np.array([column for column in model.constraints.formulas if matters[column]], np.intp)]
    for column in columns[0].tolist():
        expression = writer.text(model.constraints.formulas[column].tree)
        terms.append(Term(expression=expression, centre=answer.centres[column], multiplier=fit.multipliers[column]))
    margins = []
    for margin, own in model.constraints.margins():
        if (kept := matters[own]).any():
            cells = margin.kept(kept).cells
            keys = [_key(key, codes, writer) for key, codes in zip(cells.keys, cells.codes, strict=True)]
            margins.append(SavedMargin(keys=keys, multipliers=fit.multipliers[own[kept]].tolist()))
            columns.append(own[kept])
    order = np.concatenate(columns)
    directions = [
        Direction(
            places=(np.flatnonzero(amounts) + fixed).tolist(),
            amounts=amounts[amounts != 0].tolist(),
            size=answer.score_size(direction),
        )
        for direction, amounts in ((each, each[order]) for each in fit.directions)
    ]
    where, prior = (writer.text(tree) if tree else None for tree in (support.where, support.prior))
    features = writer.features()
    outcomes = {
        name: [value for value in levels_of(values) if value is not None] for name, values in support.finite.items()
    }
    return SavedModel(
        format=FORMAT, version=VERSION, title=title, outcomes=outcomes, context=writer.context(support.space.points),
        labels=writer.labels, features=features, where=where, prior=prior,
        terms=terms, margins=margins, directions=directions,
    )  # fmt: skip


def _key(key: Levels, codes: Indices, writer: "_Writer") -> Key:
    used, codes = np.unique(codes, return_inverse=True)
    levels = key.values
    return Key(expression=writer.text(key.tree), levels=[levels[code] for code in used.tolist()], codes=codes.tolist())


class _Writer:
    """Writes expressions, and keeps track of what they need."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._written: list[Node] = []
        self.labels: dict[str, str] = {}

    def text(self, tree: Node) -> str:
        self._written.append(tree)
        return write(self._folded(tree), style=EXACT)

    def features(self) -> dict[str, str]:
        reached = {node.word for node in self._names.nodes(*self._written) if node.kind == "name"}
        return {name: self.text(tree) for name, tree in self._names.features.items() if name in reached}

    def context(self, points: Points) -> dict[str, ColumnKind]:
        part = points.parts[0]
        used = {part.find(name) for name in self._names.variables_in(points, *self._written)}
        kinds: dict[str, ColumnKind] = {}
        for name in (name for name in part.names if name in used):
            values = points.get(name)
            is_text = isinstance(values, Labels) and values.readings is None
            kinds[name] = "labels" if is_text else "mixed" if isinstance(values, Labels) else "numbers"
        return kinds

    def _folded(self, node: Node) -> Node:
        if node.is_call("observed"):
            return literal(self._names.observed(node), node.span)
        if node.kind == "name" and node.word in self._names.params:
            node = literal(self._names.level(node), node.span)
        if node.kind == "label" and '"' in node.word and "'" in node.word:
            self.labels[name := f"label #{len(self.labels) + 1}"] = node.word
            return Node("name", node.span, word=name)
        return replace(node, args=tuple(map(self._folded, node.args))) if node.args else node
