"""The key `design`, read against the table that it describes."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from maxent_cli.diagnostics import Diagnostic, Findings, Position, ProblemError, counted, invalid, listed
from maxent_cli.language.evaluate import numbers
from maxent_cli.language.labels import MISSING
from maxent_cli.language.tree import Node
from maxent_cli.language.writing import write_number
from maxent_cli.model.design.columns import design_columns
from maxent_cli.model.design.design import Clusters, Design, Jackknife, ReplicateColumns
from maxent_cli.model.evaluation.names import Names, PointScope
from maxent_cli.model.evaluation.points import Part, Points
from maxent_cli.model.sources.data import Data
from maxent_cli.model.support.kinds import Rows, Support
from maxent_cli.problem import schema
from maxent_cli.problem.nodes import Text
from maxent_cli.problem.validation import ProblemFile
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.solver.grouping import group_by
from maxent_cli.tables.table import Table

INDEPENDENT = "independent"
# With few clusters, linearised intervals cover too seldom. With many the two methods agree, and it is far cheaper.
MOST_CLUSTERS_BY_DEFAULT = 200
MOST_REPLICATES = 10_000
# Replicate weights sum to about what the base weights do. This many times more or less, they are something else.
_SUSPECT_SUM = 2.0
# A count that was worked out, as `share * 1000` is, may miss a whole number by this share.
_WHOLE_WITHIN = 1e-9


def read_design(file: ProblemFile, support: Support, data: Data | None, names: Names, findings: Findings) -> Design:
    written, position = file.problem.design, file.position("design")
    assert written is not None
    if isinstance(written, Text) and written.text != INDEPENDENT:
        hint = f"for a column of clusters, write `design: {{cluster: {written.text}}}`"
        raise invalid("design", f"`design` is the word `{INDEPENDENT}`, or a mapping", written.position, hint)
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

        plain = schema.Design.model_construct() if isinstance(written, Text) else written
        return streamed_design(plain, support, position, is_of_data, findings)
    sample, described = TableSample(table, weight, names, position), (position, table.size, is_of_support, is_of_data)
    if isinstance(written, Text):
        return Design(
            *described,
            sample.clusters(schema.Design.model_construct(), None if is_of_support else sample.repeats()),
            None,
        )
    if written.replicates is not None or written.scale:
        return Design(*described, None, sample.replicate_columns(written), is_method_stated=True)
    clusters = sample.clusters(written)
    is_few = written.cluster is not None and len(clusters) <= MOST_CLUSTERS_BY_DEFAULT
    is_jackknife = written.method == "jackknife" if written.method else is_few
    if is_jackknife and len(clusters) > MOST_REPLICATES:
        message = f"the jackknife would refit {len(clusters):,} times, past the limit of {MOST_REPLICATES:,}"
        raise invalid("limit", message, position, "with so many clusters, `method: linearised` is as good")
    return Design(*described, clusters, Jackknife(clusters) if is_jackknife else None, written.method is not None)


@frozen
class TableSample:
    """Every row of the table is in it, whatever `where` keeps."""

    table: Table
    weight: Node | None
    names: Names
    position: Position

    @cached_property
    def _base_weights(self) -> Floats:
        """With 0 for any that is undefined: the rows in use have been judged already."""
        points = Points((self.table.size,), (Part(self.table),))
        weights = numbers(self.weight, PointScope(self.names, points)) if self.weight else np.ones(1)
        return points.flat(np.where(np.isfinite(weights) & (weights > 0), weights, 0.0))

    def _fault(self, message: str, row: int, column: str | None, hint: str | None = None) -> ProblemError:
        return ProblemError(
            Diagnostic("error", "design", message, self.table.position(row, column), hint, (self.position,))
        )

    def repeats(self) -> Floats | None:
        if self.weight is None:
            return None
        weights = self._base_weights
        if (broken := np.abs(weights - np.rint(weights)) > _WHOLE_WITHIN * weights).any():
            row = int(broken.argmax())
            message = (
                f"with `{INDEPENDENT}`, a weight counts draws and must be whole, not {write_number(weights[row], 7)}"
            )
            raise self._fault(message, row, None, "for sampling weights, write `design: {}`")
        return np.rint(weights)

    def _groups(self, text: Text | None) -> tuple[Indices, int, Callable[[int], str]]:
        """Each row's code, the number of codes, and the way to name a row's group."""
        if text is None:
            return np.zeros(self.table.size, np.intp), 1, lambda row: ""
        column = self.table.require(text.text, text.position)
        labels = self.table.labels(column)
        if labels.codes.min() == MISSING:
            hint = "rows that fail `where` are still part of the design, and need one too"
            raise self._fault(f"the value of `{column}` is missing", int(labels.codes.argmin()), column, hint)
        groups = group_by(labels.codes, sort=True)
        return groups.of_row, len(groups), lambda row: f"{column} = {labels.levels[labels.codes[row]]}"

    def clusters(self, written: schema.Design, repeats: Floats | None = None) -> Clusters:
        stratum_of_row, strata_count, stratum_name = self._groups(written.strata)
        codes, _, own_name = self._groups(written.cluster)
        of_row, count = None, self.table.size
        if written.cluster:
            clusters = group_by(stratum_of_row, codes, sort=True)
            of_row, count = clusters.of_row, len(clusters)
        a_row = np.arange(count) if of_row is None else _a_row_of_each(of_row, count)
        strata, noun = stratum_of_row[a_row], "cluster" if written.cluster else "row"
        drawn = np.bincount(strata, repeats, strata_count).astype(np.float64)
        rows_of_strata = _a_row_of_each(stratum_of_row, strata_count)
        if len(lone := rows_of_strata[drawn < 2]):
            where = listed((f"`{stratum_name(row)}`" for row in lone.tolist()), 4)
            subject = f"the stratum {where} has" if len(lone) == 1 else f"each of the strata {where} has"
            message = f"{subject if written.strata else 'the sample has'} only one {noun}, which gives no variance"
            hint = "merge it with a similar stratum" if written.strata else None
            raise invalid("design", message, written.strata.position if written.strata else self.position, hint)
        unsampled = np.ones(strata_count)
        if written.fpc:
            unsampled -= drawn / self._populations(written.fpc, stratum_of_row, drawn, noun)

        def name(cluster: int) -> str:
            row = int(a_row[cluster])
            own = f"`{own_name(row)}`" if written.cluster else f"row {row + 1:,}"
            return f"{own} of `{stratum_name(row)}`" if written.strata else own

        return Clusters(of_row, strata, drawn, unsampled, name, repeats)

    def _populations(self, fpc: Text, stratum_of_row: Indices, drawn: Floats, noun: str) -> Floats:
        column = self.table.require(fpc.text, fpc.position)
        values, rows = self.table.amounts(column), _a_row_of_each(stratum_of_row, len(drawn))
        populations, meaning = values[rows], f"`fpc` is the number of {noun}s in the stratum's population"
        if (differs := values != populations[stratum_of_row]).any():
            row = int(differs.argmax())
            both = " and ".join(write_number(each) for each in (populations[stratum_of_row[row]], values[row]))
            raise self._fault(f"`{column}` is both {both} in one stratum", row, column, meaning)
        if (short := populations < drawn).any():
            at = int(short.argmax())
            sampled = counted(int(drawn[at]), noun)
            message = f"the `fpc` of {write_number(populations[at])} is below the {sampled} that were sampled"
            raise self._fault(message, int(rows[at]), column, meaning + ", not a fraction" * bool(populations[at] <= 1))
        return populations

    def replicate_columns(self, written: schema.Design) -> ReplicateColumns:
        columns = self._replicate_names(written)
        assert written.scale is not None
        self.table.preload(columns)
        weights, base = {name: self.table.amounts(name) for name in columns}, self._base_weights
        for name, own in weights.items():
            for bad, fault in (
                (own < 0, "is negative"),
                ((own > 0) & (base == 0), "is above 0 where the base weight is not"),
            ):
                if bad.any():
                    raise self._fault(f"the replicate weight `{name}` {fault}", int(bad.argmax()), name)
        ratio = float(np.median([own.sum() for own in weights.values()]) / base.sum())
        if not 1 / _SUSPECT_SUM < ratio < _SUSPECT_SUM:
            message = f"the replicate weights sum to about {ratio:.3g} times what the base weights do"
            hint = "each stands in for the base weight: name that too, as `prior`, and multiply any that are factors"
            raise invalid("design", message, self.position, hint)
        return ReplicateColumns(weights, base, self.names.amount(written.scale, "`scale`", may_be_zero=False))

    def _replicate_names(self, written: schema.Design) -> list[str]:
        if written.replicates is None:
            raise invalid("ignored-key", "`scale` goes with `replicates`", self.position)
        for key in ("cluster", "strata", "fpc", "method"):
            if getattr(written, key):
                hint = "replicate weights already carry the whole design"
                raise invalid("unsupported", f"`replicates` does not go with `{key}`", self.position, hint)
        if written.scale is None:
            hint = "for R replicates, it is (R − 1)/R in a jackknife, 1/R in BRR and 4/R in successive differences"
            raise invalid("missing-key", "`replicates` needs a `scale`", self.position, hint)
        columns = design_columns(written, self.table)
        if len(set(columns)) < max(len(columns), 2):
            raise invalid("design", "`replicates` must name at least two columns, each once", self.position)
        return columns


def _a_row_of_each(codes: Indices, count: int) -> Indices:
    rows = np.empty(count, np.intp)
    rows[codes[::-1]] = np.arange(len(codes))[::-1]
    return rows
