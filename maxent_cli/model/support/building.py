"""The outcomes of a problem: variables' domains, a table's rows, or the data's contexts crossed with outcomes."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cli.diagnostics import Findings, Position, ProblemError, invalid
from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.language.tree import Node
from maxent_cli.model.evaluation.levels import Levels, distinct, values_at
from maxent_cli.model.evaluation.points import Part, Points, PointScope
from maxent_cli.model.resolution.symbols import Symbols
from maxent_cli.model.sources.data import Data
from maxent_cli.model.support.domains import Domain, Interval, Steps, count_of, listed_domain, written_domain
from maxent_cli.model.support.kinds import Contexts, Endless, Grid, Support, Variables
from maxent_cli.model.support.large_grid import (
    ALWAYS_LISTED,
    MAX_OUTCOMES,
    LargeGrid,
    product_of,
    require_room,
    specimens_of,
)
from maxent_cli.model.support.space import Space, space_of
from maxent_cli.problem.nodes import Entries, Text
from maxent_cli.solver.arrays import Indices
from maxent_cli.solver.grouping import group_by, totals

_SPECIMENS = 300


def variable_support(
    written: Entries,
    domains: Mapping[str, Domain],
    given: list[Text],
    data: Data | None,
    where: Node | None,
    prior: Node | None,
) -> Support:
    """Every combination of the variables' values, and with `given` in each of the data's contexts."""
    variables, position = tuple(domains), written.position
    intervals = {name: domain for name, domain in domains.items() if isinstance(domain, Interval)}
    counted = {name: domain for name, domain in domains.items() if not isinstance(domain, Interval)}
    # The members of a family share one domain, and go on sharing its values.
    shared = {id(domain): domain for domain in counted.values()}
    size = product_of([*map(count_of, counted.values())])
    is_large = size > ALWAYS_LISTED and len(counted) > 1 and not (intervals or given)
    if not is_large or sum(map(count_of, shared.values())) > MAX_OUTCOMES:
        require_room(size, position)
    values = {key: domain.values() if isinstance(domain, Steps) else domain for key, domain in shared.items()}
    finite = {name: values[id(domain)] for name, domain in counted.items()}
    has_read_labels = any(isinstance(value, Text) and value.text == "observed" for value in written.values())

    if is_large:
        return LargeGrid(variables, specimens_of(finite, where), where, prior, position, has_read_labels, finite)
    grid = Points.grid(finite)
    if intervals and given:
        raise invalid("unsupported", "with `given`, every outcome variable needs a finite domain", given[0].position)
    if intervals:
        specimens = space_of(_specimens(grid, intervals), None, None)
        return Endless(variables, specimens, where, prior, position, False, finite, intervals)
    if not given:
        return Grid(variables, space_of(grid, where, prior), where, prior, position, has_read_labels, finite)

    if data is None:
        message = "`given` names columns of the data, but there is none"
        raise invalid("no-data", message, given[0].position, "add `data`")
    contexts, context_of_row = _contexts(given, data, finite)
    require_room(contexts.size * grid.size, position)
    space = space_of(contexts.crossed(grid), where, prior, totals(context_of_row, data.shares, contexts.size))
    located: Indices | ProblemError
    try:
        for name in finite:
            data.table.require(name, written.key_texts[name].position)
    except ProblemError as error:
        located = error
    else:
        located = _points_of_rows(data, context_of_row, finite, space)
    return Contexts(variables, space, where, prior, position, False, finite, contexts.names, located)


def _points_of_rows(data: Data, context_of_row: Indices, outcomes: Mapping[str, Column], space: Space) -> Indices:
    """The point of a conditional model that each row of the data is."""
    outcome_of_row = grid_points_at(data.scope, outcomes, data.position)
    point_of_row: Indices = context_of_row * space.region.width + outcome_of_row
    if (outside := (outcome_of_row == MISSING) | ~space.region.movable[point_of_row]).any():
        row = int(outside.argmax())
        message = f"the data has {data.scope.points.describe(row, outcomes)}, which the support rules out"
        hint = "widen the support, or narrow the data with its own `where`"
        raise invalid("outside-support", message, data.scope.points.cell(row), hint)
    return point_of_row


def grid_points_of(data: Data, support: Variables) -> Indices:
    """Each row's place on the grid of the finite variables, or `MISSING`."""
    return grid_points_at(data.scope, support.finite, support.position)


def grid_points_at(scope: PointScope, variables: Mapping[str, Column], position: Position) -> Indices:
    """Each point's number in the grid of these variables, or `MISSING` if it has a value that they cannot take."""
    place = np.zeros(scope.points.size, np.intp)
    for name, values in variables.items():
        known, own = distinct(values)
        codes = Levels(Text(name, position).as_name, [known[code] for code in own.tolist()]).codes(scope)
        place = np.where((place == MISSING) | (codes == MISSING), MISSING, place * len(own) + codes)
    return place


def domains_of(written: Entries, data: Data | None, symbols: Symbols, findings: Findings) -> dict[str, Domain]:
    """A faulty one has a stand-in, so that the rest of the problem can still be checked."""
    if not written:
        raise invalid("empty-support", "the support has no variables", written.position)
    domains: dict[str, Domain] = {}
    previous = None
    for name, value in written.items():
        try:
            if previous and written[previous] is value and getattr(value, "text", None) != "observed":
                domains[name] = domains[previous]  # the next member of a family
            elif isinstance(value, list):
                domains[name] = listed_domain(value, written.key_texts[name])
            elif value.text == "observed":
                domains[name] = _observed_domain(written.key_texts[name].as_name, data)
            else:
                domains[name] = written_domain(value, symbols.number)
            previous = name
        except ProblemError as error:
            symbols.faults[name] = error
            findings.add(*error.diagnostics)
            domains[name] = np.zeros(1)
    return domains


def _observed_domain(name: Node, data: Data | None) -> Column:
    if data is None:
        raise name.span.error(
            "no-data", f"`{name.word}: observed` needs data", "name a table of observations under `data`"
        )
    levels = Levels(name)
    levels.codes(data.scope, learn=True)
    values = sorted(levels.values)
    if not isinstance(values[0], str):
        return np.array(values)
    cells = values_at(name, data.scope)
    levels_read = (
        dict(zip(cells.levels, cells.readings, strict=True))
        if isinstance(cells, Labels) and cells.readings is not None
        else {}
    )
    readings = np.array([levels_read.get(str(value), np.nan) for value in values])
    return Labels(np.arange(len(values)), tuple(map(str, values)), None if np.isnan(readings).any() else readings)


def _contexts(given: list[Text], data: Data, outcomes: dict[str, Column]) -> tuple[Points, Indices]:
    """The distinct contexts in order of first appearance, and each row's."""
    columns: list[str] = []
    keys: list[Any] = [np.zeros(data.scope.points.size, np.intp)]
    for text in given:
        name = text.as_name
        column = data.table.require(name.word, name.span.position)
        if column in columns or any(data.table.find(outcome) == column for outcome in outcomes):
            raise name.span.error("name-clash", f"`{name.word}` is already an outcome or a context")
        columns.append(column)
        values = values_at(name, data.scope)
        keys.append(values.codes if isinstance(values, Labels) else values)
    contexts = group_by(*keys)
    [part] = data.scope.points.take(contexts.first).parts
    return Points((len(contexts),), (replace(part, only=tuple(columns)),)), contexts.of_row


def _specimens(grid: Points, intervals: dict[str, Interval]) -> Points:
    random = np.random.default_rng(0)
    count = _SPECIMENS + 3 * len(intervals) ** 2
    columns = {}
    for name, interval in intervals.items():
        ends = [end for end in (interval.low, interval.high) if math.isfinite(end)]
        reach = 10 ** random.uniform(-2, 2, count) * (interval.step or 1)
        if len(ends) == 2:
            values = random.uniform(interval.low, interval.high, count)
        else:
            reach = np.floor(reach / interval.step) * interval.step if interval.step else reach
            values = (
                ends[0] + (reach if interval.high == math.inf else -reach)
                if ends
                else reach * random.choice([-1, 1], count)
            )
        columns[name] = values
    return Points((count,), (*grid.take(np.arange(count) % grid.size).parts, Part(columns)))
