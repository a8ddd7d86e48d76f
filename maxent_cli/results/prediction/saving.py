"""An answer as a saved model: whatever came from params or the data becomes a constant."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from maxent_cli.backends.answer import Answer
from maxent_cli.diagnostics import invalid
from maxent_cli.language.labels import Labels
from maxent_cli.language.tree import Node, call, rewritten
from maxent_cli.language.uses import nodes_of, uses
from maxent_cli.language.writing import EXACT, write
from maxent_cli.model.evaluation.levels import Levels, distinct
from maxent_cli.model.evaluation.points import Level, Points, levels_of
from maxent_cli.model.margins.margin import Margin
from maxent_cli.model.model import Model
from maxent_cli.model.support.domains import numeral
from maxent_cli.model.support.kinds import Rows, Support, Variables
from maxent_cli.results.prediction.saved_model import (
    FORMAT,
    ColumnKind,
    Direction,
    Joint,
    Key,
    SavedMargin,
    SavedModel,
    Term,
)
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.solver.grouping import occurring

# A column with more values than this may be an identifier or an amount, whose new values are no surprise.
_MOST_LEVELS = 50


def saved_model(answer: Answer, title: str | None = None) -> SavedModel:
    """Features that have no effect are left out, which makes a model under `l1` small."""
    model, fit, support = answer.model, answer.fit, answer.model.support
    require_savable(model)
    writer, matters = _Writer(), (fit.multipliers != 0) | fit.infinite
    terms = [
        Term(expression=writer.text(claim.subject), centre=0.0, multiplier=claim.low)
        for claim in model.constraints.fixed
    ]
    fixed = len(terms)
    columns = [np.array([column for column in model.constraints.formulas if matters[column]], np.intp)]
    for column in columns[0].tolist():
        expression = writer.text(model.constraints.formulas[column].tree)
        terms.append(
            Term(expression=expression, centre=answer.figures.centres[column], multiplier=fit.multipliers[column])
        )
    margins, complete = list[SavedMargin](), []
    for margin, own in model.constraints.margins():
        if covers := _covers_rows(margin, support):
            complete.append(len(margins))
        if (kept := matters[own] | covers).any():
            cells = margin.kept(kept).cells
            keys = [_key(key, codes, writer) for key, codes in zip(cells.keys, cells.codes, strict=True)]
            margins.append(SavedMargin(keys=keys, multipliers=fit.multipliers[own[kept]].tolist()))
            columns.append(own[kept])
    order = np.concatenate(columns)
    directions = [
        Direction(
            places=(np.flatnonzero(amounts) + fixed).tolist(),
            amounts=amounts[amounts != 0].tolist(),
            size=_score_size(answer, direction),
        )
        for direction, amounts in ((each, each[order]) for each in fit.directions)
    ]
    where, prior = (writer.text(tree) if tree else None for tree in (support.where, support.prior))
    joint = None if support.is_conditional else _joint(answer, complete, writer)
    features = writer.features()
    finite = support.finite if isinstance(support, Variables) else {}
    outcomes = {name: [value for value in levels_of(values) if value is not None] for name, values in finite.items()}
    if joint and finite:
        context = {name: _kind_of(values) for name, values in finite.items()}
    else:
        context = writer.context(support.space.points)
    codes, levels = (
        _codes(model, [*context, *outcomes]),
        {} if joint and finite else writer.levels(support.space.points, context),
    )
    return SavedModel(
        format=FORMAT, version=3 if codes or levels else 2 if joint else 1,
        title=title, outcomes=outcomes, context=context,
        labels=writer.labels, features=features, where=where, prior=prior,
        terms=terms, margins=margins, directions=directions, joint=joint, codes=codes, levels=levels,
    )  # fmt: skip


def _codes(model: Model, names: list[str]) -> dict[str, dict[str, float]]:
    """For each of these columns that is labelled in the table that the model learnt from: label → code."""
    table = model.support.table if isinstance(model.support, Rows) else model.data and model.data.table
    codes = {}
    for name in names:
        cells = table.unjudged(column) if table and (column := table.find(name)) else None
        # Among words, a few that read as numbers, such as "1,000", are no codes.
        if isinstance(cells, Labels) and cells.readings is not None and np.isfinite(cells.readings).all():
            pairs = zip(cells.levels, cells.readings.tolist(), strict=True)
            codes[name] = {label: code for label, code in pairs if numeral(label) is None}
    return {name: own for name, own in codes.items() if own}


def _score_size(answer: Answer, direction: Floats) -> float:
    """Σ |directionⱼ| × the root mean square of the centred column j: the scale of rounding in scores along it."""
    constraints, figures = answer.model.constraints, answer.figures
    spreads = (answer.details().spreads / constraints.units / constraints.reported_units)[constraints.row_of_column]
    return float(np.abs(direction) @ np.hypot(spreads, figures.means - figures.centres))


def require_savable(model: Model) -> None:
    if not all(map(model.support.has_finite_domain, model.support.variables)):
        message = "`--save` and `predict` need a finite support or a table, and this one is continuous or endless"
        raise invalid("unsupported", message, model.support.position, "`maxent solve -o FILE` writes the density")
    if tied := model.same_ratio:
        message = (
            "a model with `same_ratio` cannot be saved or predict: a row's weight depends on its group's other rows"
        )
        raise invalid("unsupported", message, tied.position, "`maxent solve -o FILE` writes the weights")


def _covers_rows(margin: Margin, support: Support) -> bool:
    if not isinstance(support, Rows):
        return False
    return bool((margin.cells.cell_at(support.space.scope) < len(margin.cells)).all())


def _joint(answer: Answer, complete: list[int], writer: "_Writer") -> Joint:
    model, limits = answer.model, answer.model.ratio_limits
    log_unit = 0.0
    if limits:
        space = model.support.space
        heaviest = int(space.log_prior.argmax())
        log_unit = float(np.log(model.unit_ratio(space)[heaviest]) - space.log_prior[heaviest])
    elif model.statistics != "boltzmann":
        log_unit = -math.log(model.total or 1)
    least, greatest = (writer.text(tree) if tree else None for tree in (limits[:2] if limits else (None, None)))
    centred_means = answer.figures.means - answer.figures.centres
    return Joint.model_validate(
        {
            "log_z": _log_z(answer, centred_means),
            "tops": [float(direction @ centred_means) for direction in answer.fit.directions],
            "complete": complete,
            "statistics": model.statistics,
            "min_ratio": least,
            "max_ratio": greatest,
            "log_unit": log_unit,
        }
    )


def _log_z(answer: Answer, centred_means: Floats) -> float:
    """With the centres taken off the features."""
    model, multipliers = answer.model, answer.fit.multipliers
    if (log_z := answer.figures.log_z) is not None:
        return log_z - float(multipliers @ answer.figures.centres)
    if model.ratio_limits or model.statistics != "boltzmann":
        key = "`weight_ratio`" if model.ratio_limits else "quantum statistics"
        message = f"with {key}, an answer on a boundary has no formula to save or predict from"
        raise invalid("unsupported", message, model.support.position, "move the targets in from the edge, or use `+-`")
    # On the outcomes that are left, log p = log prior + score − log Z. This is the mean of that.
    mean_score = float(multipliers @ centred_means) + sum(
        each.low * answer.measure.mean(each.subject) for each in model.constraints.fixed
    )
    mean_log_prior = answer.measure.mean(call("log", model.support.prior)) if model.support.prior else 0.0
    return answer.figures.entropy.nats + mean_log_prior + mean_score


def _kind_of(values: object) -> ColumnKind:
    if isinstance(values, Labels):
        return "labels" if values.readings is None else "mixed"
    return "numbers"


def _key(key: Levels, codes: Indices, writer: "_Writer") -> Key:
    used, codes = np.unique(codes, return_inverse=True)
    levels = key.values
    return Key(expression=writer.text(key.tree), levels=[levels[code] for code in used.tolist()], codes=codes.tolist())


class _Writer:
    """Writes expressions, and keeps track of what they need."""

    def __init__(
        self,
    ) -> None:
        self._written: list[Node] = []
        self.labels: dict[str, str] = {}

    def text(self, tree: Node) -> str:
        self._written.append(tree)
        return write(rewritten(tree, self._quotable), style=EXACT)

    def features(self) -> dict[str, str]:
        return {name: self.text(definition.tree) for name, definition in uses(*self._written).features.items()}

    def context(self, points: Points) -> dict[str, ColumnKind]:
        part = points.parts[0]
        used = {part.find(name) for name in uses(*self._written).columns}
        return {name: _kind_of(points.get(name)) for name in part.names if name in used}

    def levels(self, points: Points, names: Iterable[str]) -> dict[str, list[Level]]:
        """The values of those of these columns that are only ever tested for equality, unless they are many."""
        nodes = [*nodes_of(*self._written)]
        tests = (node for node in nodes if node.kind == "in" or node.operators in (("=",), ("!=",)))
        compared = {id(side) for test in tests for side in test.args}
        part, levels = replace(points.parts[0], rows=None), {}
        used_otherwise = {part.find(node.word) for node in nodes if node.kind == "name" and id(node) not in compared}
        for name in names:
            if name not in used_otherwise:
                values, codes = distinct(part.values(name))  # type: ignore[arg-type]
                if len(seen := occurring(codes, len(values))) <= _MOST_LEVELS:
                    levels[name] = [values[code] for code in seen.tolist()]
        return levels

    def _quotable(self, node: Node) -> Node | None:
        """A label with both kinds of quote cannot be written, so it gets a name."""
        if node.kind == "label" and '"' in node.word and "'" in node.word:
            self.labels[name := f"label #{len(self.labels) + 1}"] = node.word
            return Node("name", node.span, word=name)
        return node if node.definition else None
