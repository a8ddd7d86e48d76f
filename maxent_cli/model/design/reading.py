"""The key `design`, read against the table that it describes: the support's if that is a table, or else the data's."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from maxent_cli.diagnostics import Diagnostic, Findings, Position, ProblemError, counted, invalid, listed
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.labels import MISSING, Column, Labels
from maxent_cli.language.tree import Node
from maxent_cli.language.writing import write_number
from maxent_cli.model.design.columns import design_columns
from maxent_cli.model.design.design import Clusters, Design, Jackknife, ReplicateColumns
from maxent_cli.model.evaluation.levels import values_at
from maxent_cli.model.evaluation.points import Part, Points, PointScope
from maxent_cli.model.model import Model
from maxent_cli.model.support.kinds import Rows
from maxent_cli.problem import schema
from maxent_cli.problem.nodes import Text
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Indices, Mask
from maxent_cli.solver.grouping import Groups, group_by
from maxent_cli.tables.levels import per_row
from maxent_cli.tables.table import Table

INDEPENDENT = "independent"
_ADD_THE_JACKKNIFE = "for replicates, add `method: jackknife` to the `design`"
# With few clusters, linearised intervals cover too seldom. With many the two methods agree, and it is far cheaper.
MOST_CLUSTERS_BY_DEFAULT = 200
# Each is a refit.
_MOST_REPLICATES = 10_000
# Replicate weights sum to about what the base weights do. This many times more or less, they are something else.
_SUSPECT_SUM = 2.0
# A count that was worked out, as `share * 1000` is, may miss a whole number by this share.
_WHOLE_WITHIN = 1e-9


def read_design(model: Model, findings: Findings) -> Design:
    """The model's `design`, with the method that it asks for or that suits its number of clusters."""
    support, data, position = model.support, model.data, model.keys["design"]
    written, is_independent = model.design, isinstance(model.design, Text)
    if isinstance(written, Text) and written.text != INDEPENDENT:
        hint = f"for a column of clusters, write `design: {{cluster: {written.text}}}`"
        raise invalid("design", f"`design` is the word `{INDEPENDENT}`, or a mapping", written.position, hint)
    if not isinstance(written, schema.DesignSection):
        written = schema.DesignSection.model_construct()

    if isinstance(support, Rows):
        table, weight = support.table, support.prior
    elif data:
        table, weight = data.table, data.weight
    else:
        message = "`design` describes a sample, but the support is not a table and there is no `data`"
        raise invalid("no-data", message, position, "name a table of observations under `data`")
    is_of_support, is_of_data = isinstance(support, Rows), data is not None and data.is_of(table)
    if data and not is_of_data:
        message = f"the standard errors take what is `observed` in {data.table.source} as known exactly"
        findings.note("known-targets", message, position, f"`design` describes only {table.source}")
    if table.is_streamed:
        from maxent_cli.model.design.streamed import streamed_design

        return streamed_design(written, model, position, is_of_data, findings)

    sample, about = SampleReader(written, table, weight, model, position), (position, is_of_support, is_of_data)
    if written.replicates is not None or written.scale:
        columns = sample.replicate_columns(_rows_in_use(model, table))
        return Design(*about, None, columns, f"{len(columns.names):,} columns of replicate weights", "", True)

    households = None if written.cluster else model.same_ratio
    repeats = sample.repeats() if is_independent and not is_of_support else None
    clusters, name_of = sample.clusters(repeats, households)
    is_clustered = bool(written.cluster or households)
    hint = "for replicates, write `design: {method: jackknife}`" if is_independent else _ADD_THE_JACKKNIFE
    if repeats is not None:
        hint = "the jackknife needs a row for each draw"
    if len(clusters) > _MOST_REPLICATES:
        hint = f"the jackknife would refit {len(clusters):,} times, past the limit of {_MOST_REPLICATES:,}"
        if written.method == "jackknife":
            raise invalid("limit", hint, position, "with so many clusters, `method: linearised` is as good")
        hint += "; put the rows or clusters into fewer, random groups, and name those as the `cluster`"
    is_few = is_clustered and len(clusters) <= MOST_CLUSTERS_BY_DEFAULT
    is_jackknife = written.method == "jackknife" if written.method else is_few
    source = in_words(clusters, "cluster" if is_clustered else "row" if clusters.drawn.sum() == table.size else "draw")
    jackknife = Jackknife(clusters, name_of) if is_jackknife else None
    return Design(*about, clusters, jackknife, source, hint, written.method is not None)


def in_words(clusters: Clusters, noun: str) -> str:
    """A design's size, such as "16 clusters in 3 strata"."""
    draws, strata = counted(int(clusters.drawn.sum()), noun), len(clusters.drawn)
    return f"{draws} in {strata:,} strata" if strata > 1 else draws


def _rows_in_use(model: Model, table: Table) -> Mask:
    """The rows of the table that are outcomes, or that something is observed in."""
    in_use, data = np.zeros(table.size, bool), model.data
    of_support = [model.support.space.rows] if isinstance(model.support, Rows) else []
    of_data = [data.rows] if data and data.is_of(table) and data.was_used else []
    for rows in of_support + of_data:
        in_use[slice(None) if rows is None else rows] = True
    return in_use


def _key_of(values: Column) -> tuple[Floats | Indices | Mask, Mask]:
    """Values to group rows by, which are equal where `levels` would take them for one; and where they are missing."""
    return (values.codes, values.codes == MISSING) if isinstance(values, Labels) else (values, np.isnan(values))


def _as_amounts(values: Column) -> Floats:
    """A column as numbers, with NaN for each cell that is not a number."""
    if not isinstance(values, Labels):
        return np.asarray(values, np.float64)
    return per_row(np.full(len(values.levels), np.nan) if values.readings is None else values.readings, values.codes)


@frozen
class SampleReader:
    """Reads a design's columns. Every row of the table is in the sample, whatever `where` keeps."""

    written: schema.DesignSection
    table: Table
    # The base weight.
    weight: Node | None
    model: Model
    position: Position

    @cached_property
    def _scope(self) -> PointScope:
        return PointScope(Points((self.table.size,), (Part(self.table),)))

    @cached_property
    def _base_weights(self) -> Floats:
        """Each row's base weight. Those of the rows in use have been judged already. Any other may be NaN."""
        return self._scope.points.flat(numbers(self.weight, self._scope) if self.weight else np.ones(1))

    def _refuse(self, rows: Mask, message: str, column: str | None, hint: str | None = None) -> None:
        """Raises an error at the first of these rows, if there is one."""
        if rows.any():
            position = self.table.position(int(rows.argmax()), column)
            raise ProblemError(Diagnostic("error", "design", message, position, hint, (self.position,)))

    def repeats(self) -> Floats | None:
        """How many independent draws each row of the data stands for. None if each is one."""
        if self.weight is None:
            return None
        weights = np.where(np.isfinite(self._base_weights) & (self._base_weights > 0), self._base_weights, 0.0)
        broken = np.abs(weights - np.rint(weights)) > _WHOLE_WITHIN * weights
        first = write_number(weights[broken.argmax()], 7)
        message = f"with `{INDEPENDENT}`, a weight counts draws and must be whole, not {first}"
        self._refuse(broken, message, None, "for sampling weights, write `design: {}`")
        return np.rint(weights)

    def _grouped_by(self, text: Text) -> Groups:
        column = self.table.require(text.text, text.position)
        key, is_missing = _key_of(self.table.unjudged(column))
        hint = "rows that fail `where` are still part of the design, and need one too"
        self._refuse(is_missing, f"the value of `{column}` is missing", column, hint)
        return group_by(key)

    def _households(self, same_ratio: Text) -> Groups:
        """The rows that share a ratio. One that fails `where` may have no household, and is then one by itself."""
        column = self.table.find(same_ratio.text)
        values = (
            self.table.unjudged(column) if column else values_at(self.model.symbols.feature(same_ratio), self._scope)
        )
        key, is_missing = _key_of(values)
        return group_by(key, is_missing * np.arange(1, self.table.size + 1))

    def _cell(self, text: Text, row: int) -> str:
        """A key and its value in one row, such as "`psu = 3`"."""
        if (column := self.table.find(text.text)) is None:
            return f"the `{text.text}` of row {row + 1:,}"
        labels = self.table.labels(column)
        return f"`{column} = {(*labels.levels, '')[labels.codes[row]]}`"

    def clusters(self, repeats: Floats | None, households: Text | None = None) -> tuple[Clusters, Callable[[int], str]]:
        """The clusters, which nest in the strata, and the way to name one in a message."""
        written, size = self.written, self.table.size
        strata = self._grouped_by(written.strata) if written.strata else group_by(np.zeros(size, np.intp))
        groups = Groups(np.arange(size), np.arange(size))
        if cluster := written.cluster or households:
            own = self._households(cluster) if households else self._grouped_by(cluster)
            groups = group_by(strata.of_row, own.of_row, sort=True)
        stratum_of_cluster, noun = groups.values(strata.of_row), "cluster" if cluster else "row"
        drawn = np.bincount(stratum_of_cluster, repeats).astype(np.float64)
        unsampled = 1 - drawn / (self._populations(written.fpc, strata, drawn, noun) if written.fpc else np.inf)
        self._refuse_lone_clusters(strata.first[(drawn < 2) & (unsampled > 0)].tolist(), noun)

        def name_of(number: int) -> str:
            row = int(groups.first[number])
            name = self._cell(cluster, row) if cluster else f"row {row + 1:,}"
            return f"{name} of {self._cell(written.strata, row)}" if written.strata else name

        return Clusters(groups, stratum_of_cluster, drawn, unsampled, repeats), name_of

    def _refuse_lone_clusters(self, rows: list[int], noun: str) -> None:
        """`rows` has one of each stratum that has a single cluster, and was not taken whole."""
        if not rows:
            return
        fault = f"has only one {noun}, which gives no variance"
        if not (strata := self.written.strata):
            raise invalid("design", f"the sample {fault}", self.position)
        names = listed((self._cell(strata, row) for row in rows), 4)
        message = f"each of the strata {names} {fault}" if rows[1:] else f"the stratum {names} {fault}"
        hint = "merge it with a similar stratum or, if it was taken with certainty, give it an `fpc` of 1"
        raise invalid("design", message, strata.position, hint)

    def _populations(self, fpc: Text, strata: Groups, drawn: Floats, noun: str) -> Floats:
        """By stratum, the number of clusters that there were to draw from."""
        column = self.table.require(fpc.text, fpc.position)
        values, meaning = self.table.amounts(column), f"`fpc` is the number of {noun}s in the stratum's population"
        populations = strata.values(values)

        firsts = populations[strata.of_row]
        row = (differs := values != firsts).argmax()
        both = f"{write_number(firsts[row])} and {write_number(values[row])}"
        self._refuse(differs, f"`{column}` is both {both} in one stratum", column, meaning)

        sampled = drawn[strata.of_row]
        row = (short := values < sampled).argmax()
        draws = counted(int(sampled[row]), noun)
        message = f"the `fpc` of {write_number(values[row])} is below the {draws} that were sampled"
        self._refuse(short, message, column, f"{meaning}, not a fraction" if values[row] <= 1 else meaning)
        return populations

    def replicate_columns(self, in_use: Mask) -> ReplicateColumns:
        """The replicate weights. They need a value only in the rows that are in use and have a base weight."""
        names, base = self._replicate_names(), self._base_weights
        assert self.written.scale is not None
        self.table.preload(names)
        columns, ratios = {}, []
        for name in names:
            own = _as_amounts(self.table.column(name))
            is_known = np.isfinite(own) & np.isfinite(base)
            self._refuse(~is_known & in_use & (base > 0), f"the replicate weight `{name}` is not a number", name)
            columns[name] = own = np.where(is_known, own, 0.0)
            self._refuse(
                (own != 0) & (base == 0), f"the replicate weight `{name}` is not 0 where the base weight is", name
            )
            ratios.append(own.sum() / base.sum(where=is_known))
        if not 1 / _SUSPECT_SUM < (ratio := np.median(ratios)) < _SUSPECT_SUM:
            message = f"the replicate weights sum to about {ratio:.3g} times what the base weights do"
            hint = "each stands in for the base weight: name that too, as `prior`, and multiply any that are factors"
            raise invalid("design", message, self.position, hint)
        return ReplicateColumns(
            columns, base, self.model.symbols.amount(self.written.scale, "`scale`", may_be_zero=False)
        )

    def _replicate_names(self) -> list[str]:
        written = self.written
        if written.replicates is None:
            raise invalid("ignored-key", "`scale` goes with `replicates`", self.position)
        for key in ("cluster", "strata", "fpc", "method"):
            if getattr(written, key):
                hint = "replicate weights already carry the whole design"
                raise invalid("unsupported", f"`replicates` does not go with `{key}`", self.position, hint)
        if written.scale is None:
            hint = (
                "the survey's documentation gives it: for R replicates, it is (R − 1)/R in an unstratified jackknife, "
                "1 in a paired one, 1/R in BRR, 1/(R(1 − ρ)²) in Fay's BRR and 4/R in successive differences"
            )
            raise invalid("missing-key", "`replicates` needs a `scale`", self.position, hint)
        columns = design_columns(written, self.table)
        if len(set(columns)) < max(len(columns), 2):
            raise invalid("design", "`replicates` must name at least two columns, each once", self.position)
        return columns
