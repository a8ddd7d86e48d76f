"""`maxent solve`."""

import sys
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from maxent_cli.cli import options
from maxent_cli.cli.running import run
from maxent_cli.cli.streams import unwinding_on_termination
from maxent_cli.report.base import Report, TableChoice
from maxent_cli.report.verdict import solve_exit_code
from maxent_cli.workflows.options import DEFAULT_TOLERANCE

if TYPE_CHECKING:
    from maxent_cli.report.output_file import OutputFile


class Format(StrEnum):
    text = "text"
    json = "json"
    csv = "csv"


class Table(StrEnum):
    distribution = "distribution"
    constraints = "constraints"
    queries = "queries"
    balance = "balance"


def solve(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help="Problem files; - is standard input.")],
    format: Annotated[Format | None, typer.Option("--format", help="What to print. The default is text.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Short for --format json: one object a problem.")] = False,
    summary: Annotated[bool, typer.Option("--summary", help="Leave the distribution out of the report.")] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the distribution as .csv, .parquet, .sav or .dta."),
    ] = None,
    table: Annotated[Table | None, typer.Option("--table", help="What -o and --format csv write.")] = None,
    replicates: Annotated[
        bool, typer.Option("--replicates", help="Also write each replicate's final weights: weight_1, weight_2…")
    ] = False,
    plot: Annotated[
        Path | None, typer.Option("--plot", metavar="FILE", help="Draw the answer as .png, .svg or .pdf.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option("--save", metavar="MODEL", help="Save a conditional model as JSON, for `predict`.")
    ] = None,
    bounds: Annotated[
        bool, typer.Option("--bounds", help="Add to each query the range that the constraints alone allow.")
    ] = False,
    trace: Annotated[bool, typer.Option("--trace", help="Show the dual being minimised, step by step.")] = False,
    seed: options.SeedOption = None,
    expand: Annotated[
        bool, typer.Option("--expand", help="Write each row `count` times: a synthetic population.")
    ] = False,
    assignments: options.SetOption = None,
    sweeps: options.SweepOption = None,
    support: options.SupportOption = None,
    data: options.DataOption = None,
    method: options.MethodOption = options.Method.newton,
    backend: options.BackendOption = None,
    tolerance: options.ToleranceOption = DEFAULT_TOLERANCE,
    memory: options.MemoryOption = None,
    cluster: options.ClusterOption = None,
) -> int:
    """Find the distribution of greatest entropy, and report it.

    \b
    Examples:
      maxent solve die.yaml
      maxent solve die.yaml --json | jq .entropy.bits
      maxent solve die.yaml --sweep 'mean=2..5 step 0.5' --plot sweep.png
      maxent solve survey.yaml --support wave2.csv -o weighted.csv
    """
    format = options.chosen_format(format, Format.json if json else None, Format.text)
    written_table = _table_choice(table, replicates, expand, is_written=bool(output) or format is Format.csv)
    writes_outcomes = written_table.name == Table.distribution
    if summary and format is Format.csv and writes_outcomes:
        raise typer.BadParameter("CSV holds only the distribution, so nothing would be left", param_hint="--summary")
    if trace and (format is Format.csv or (sweeps and format is Format.text)):
        raise typer.BadParameter("neither CSV nor a sweep's table has room for it: use --json", param_hint="--trace")
    single = {"`--plot`": plot, "`--save`": save, "`--trace` in a text report": trace and format is Format.text}
    single["`--bounds` in a text report"] = bounds and format is Format.text
    writing = ("`-o`" if output else "`--format csv`" if format is Format.csv else None) if writes_outcomes else None
    whole = {"`--plot`": plot, "`--save`": save}
    if output and writes_outcomes and output.suffix.lower() in (".sav", ".dta"):
        whole[f"writing a {output.suffix} file"] = output
    shows_outcomes = not (summary or format is Format.csv or (sweeps and format is Format.text))
    chosen = options.engine_options(
        files,
        assignments=assignments,
        support=support,
        data=data,
        method=method,
        tolerance=tolerance,
        backend=backend,
        memory=memory,
        cluster=cluster,
        needs_outcomes=bool(writing or plot or bounds or shows_outcomes),
        writing_outcomes=writing,
        sweeps=sweeps,
        bounds=bounds,
        trace=trace,
        seed=seed,
        expand=expand,
        wanting_one_answer=next((name for name, is_used in single.items() if is_used), None),
        needing_all_rows=next((name for name, is_used in whole.items() if is_used), None),
        for_prediction=save is not None,
    )
    inputs = [Path(name) for name in (*files, support, data) if name and name != options.STDIN]
    with ExitStack() as unfinished:
        written: list[OutputFile] = []
        if plot or output or save:
            unfinished.enter_context(unwinding_on_termination())
        if plot is not None:
            from maxent_cli.report.plot.file import PlotFile

            if len(files) > 1:
                raise typer.BadParameter("it draws one problem, or one sweep, at a time", param_hint="--plot")
            written.append(unfinished.enter_context(PlotFile(plot, inputs, sys.stderr)))
        if output is not None:
            from maxent_cli.report.distribution_file import DistributionFile

            written.append(unfinished.enter_context(DistributionFile(output, inputs, sys.stderr, written_table)))
        if save is not None:
            from maxent_cli.report.model_file import ModelFile

            if len(files) > 1 or sweeps:
                raise typer.BadParameter("it saves one problem, without a sweep", param_hint="--save")
            if any(save.resolve() == other.resolve() for other in (output, plot) if other):
                raise typer.BadParameter("another option writes that file too", param_hint="--save")
            written.append(unfinished.enter_context(ModelFile(save, inputs, sys.stderr)))
        return run(
            files, chosen, solve_exit_code, _printed(format, written_table, with_distribution=not summary), written
        )


def _table_choice(table: Table | None, replicates: bool, expand: bool, *, is_written: bool) -> TableChoice:
    for option, is_used in (("--table", table), ("--replicates", replicates), ("--expand", expand)):
        if is_used and not is_written:
            raise typer.BadParameter("it applies to the rows of -o or --format csv", param_hint=option)
        if is_used and option != "--table" and table not in (None, Table.distribution):
            raise typer.BadParameter(f"it applies to the distribution, not to --table {table}", param_hint=option)
    if replicates and expand:
        raise typer.BadParameter("with --expand each row would carry its weights many times", param_hint="--replicates")
    return TableChoice(str(table or Table.distribution), replicates)


def _printed(format: Format, table: TableChoice, *, with_distribution: bool) -> list[Report]:
    if format is Format.json:
        from maxent_cli.report.json_lines import JsonLines

        return [JsonLines(sys.stdout.buffer, with_distribution=with_distribution)]

    from maxent_cli.report.remarks import Remarks

    if format is Format.csv:
        from maxent_cli.report.row_writer import RowReport, row_writer

        return [RowReport(row_writer(".csv", sys.stdout.buffer), table), Remarks(sys.stderr)]

    from maxent_cli.report.text.page import Screen
    from maxent_cli.report.text.report import TextReport

    return [TextReport(Screen(sys.stdout), with_distribution=with_distribution), Remarks(sys.stderr)]
