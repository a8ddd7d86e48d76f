"""`maxent sample`."""

import sys
from dataclasses import replace
from enum import StrEnum
from itertools import islice
from typing import Annotated

import typer

from maxent_cli.cli import options
from maxent_cli.cli.running import progress_for, solutions
from maxent_cli.report.base import OutputError
from maxent_cli.report.verdict import solve_exit_code
from maxent_cli.workflows.options import DEFAULT_TOLERANCE


class Format(StrEnum):
    csv = "csv"
    json = "json"


def sample(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A problem file; - is standard input.")],
    count: Annotated[int, typer.Option("--count", "-n", metavar="N", min=0, help="How many outcomes to draw.")] = 10,
    seed: Annotated[
        int | None, typer.Option("--seed", metavar="S", min=0, help="The same seed gives the same draws.")
    ] = None,
    format: Annotated[Format | None, typer.Option("--format", help="What to print. The default is csv.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Short for --format json: one object a line.")] = False,
    assignments: options.SetOption = None,
    support: options.SupportOption = None,
    data: options.DataOption = None,
    method: options.MethodOption = options.Method.newton,
    backend: options.BackendOption = None,
    tolerance: options.ToleranceOption = DEFAULT_TOLERANCE,
) -> int:
    """Draw outcomes from the answer.

    \b
    Examples:
      maxent sample die.yaml -n 1000 --seed 1 > rolls.csv
      maxent sample die.yaml -n 5 --json | jq .x
    """
    format = options.chosen_format(format, Format.json if json else None, Format.csv)
    chosen = options.engine_options(
        [file],
        assignments=assignments,
        support=support,
        data=data,
        method=method,
        tolerance=tolerance,
        backend=backend,
        needs_outcomes=False,
        needing_all_rows="`sample`",
        wanting_one_answer="`sample`",
    )

    import numpy as np

    from maxent_cli.report.remarks import Remarks
    from maxent_cli.report.samples import sample_writer

    with progress_for([file], chosen) as progress:
        progress.activity = f"sampling {file}"
        solution, *others = islice(solutions(file, replace(chosen, progress=progress.tell)), 2)
        if others:
            raise OutputError("several-problems", f"{file} holds several problems, and `sample` draws from one")
        with progress.hidden():
            Remarks(sys.stderr).add(solution)
        if solution.has_answer:
            write = sample_writer(sys.stdout.buffer, as_json=format is Format.json)
            for drawn in solution.draws(count, np.random.default_rng(seed)):
                with progress.hidden():
                    write(drawn)
    return solve_exit_code(solution)
