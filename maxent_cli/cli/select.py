"""`maxent select`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from maxent_cli.cli import options
from maxent_cli.cli.running import progress_for
from maxent_cli.workflows.options import DEFAULT_TOLERANCE


class Format(StrEnum):
    text = "text"
    json = "json"


def select(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A problem with `candidates`; - is standard input.")],
    most: Annotated[int | None, typer.Option("--max", metavar="N", min=0, help="Add at most this many.")] = None,
    holdout: Annotated[
        str | None,
        typer.Option("--holdout", metavar="TABLE", help="Stop when the likelihood of these rows stops rising."),
    ] = None,
    format: Annotated[Format | None, typer.Option("--format", help="What to print. The default is text.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Short for --format json.")] = False,
    assignments: options.SetOption = None,
    data: options.DataOption = None,
    tolerance: options.ToleranceOption = DEFAULT_TOLERANCE,
) -> int:
    """Add the candidates that best explain the data, one by one.

    \b
    Examples:
      maxent select trains.yaml --max 10
      maxent select trains.yaml --holdout later.csv --json | jq -r '.steps[].name'
    """
    format = options.chosen_format(format, Format.json if json else None, Format.text)
    sources = [file] if holdout is None else [file, holdout]
    chosen = options.engine_options(
        sources, assignments=assignments, support=None, data=data, method=options.Method.newton, tolerance=tolerance
    )

    from maxent_cli.report.remarks import show_diagnostics
    from maxent_cli.workflows.select.induction import select as induce

    with progress_for(sources, chosen) as progress:

        def show(done: int) -> None:
            progress.activity = f"selecting from {file} ({done:,} added)"

        show(0)
        selection = induce("-" if file == options.STDIN else Path(file), chosen, most, holdout, show)
    if format is Format.json:
        from maxent_cli.report.selection import selection_json

        sys.stdout.buffer.write(selection_json(selection))
    else:
        from maxent_cli.report.text.page import Page, Screen
        from maxent_cli.report.text.selection import write_selection

        screen = Screen(sys.stdout)
        write_selection(page := Page(screen.width), selection)
        screen.show(page.lines)
    if selection.diagnostics:
        show_diagnostics(selection.diagnostics, sys.stderr, file)
    return 0
