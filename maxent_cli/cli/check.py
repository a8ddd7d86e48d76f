"""`maxent check`."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from maxent_cli.cli import options
from maxent_cli.cli.discovery import problem_files
from maxent_cli.cli.running import run
from maxent_cli.report.base import Report
from maxent_cli.report.verdict import check_exit_code
from maxent_cli.workflows.options import DEFAULT_TOLERANCE


class Format(StrEnum):
    text = "text"
    json = "json"
    github = "github"
    junit = "junit"


def check(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH", help="Problem files, or folders to search; - is standard input.")
    ],
    format: Annotated[Format | None, typer.Option("--format", help="What to print. The default is text.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Short for --format json: one object a problem.")] = False,
    no_solve: Annotated[
        bool, typer.Option("--no-solve", help="Stop after validating the file and each target's range.")
    ] = False,
    assignments: options.SetOption = None,
    sweeps: options.SweepOption = None,
    support: options.SupportOption = None,
    data: options.DataOption = None,
    method: options.MethodOption = options.Method.newton,
    backend: options.BackendOption = None,
    seed: options.SeedOption = None,
    tolerance: options.ToleranceOption = DEFAULT_TOLERANCE,
    memory: options.MemoryOption = None,
    cluster: options.ClusterOption = None,
) -> int:
    """Validate and solve problems, and test their `expect`.

    \b
    Examples:
      maxent check .
      maxent check models --format github
      maxent check models --format junit > report.xml
      maxent check --no-solve die.yaml
    """
    format = options.chosen_format(format, Format.json if json else None, Format.text)
    chosen = options.engine_options(
        paths,
        assignments=assignments,
        support=support,
        data=data,
        method=method,
        tolerance=tolerance,
        backend=backend,
        memory=memory,
        cluster=cluster,
        seed=seed,
        needs_outcomes=False,
        sweeps=sweeps,
        solve=not no_solve,
    )
    return run(problem_files(paths), chosen, check_exit_code, [_report(format)])


def _report(format: Format) -> Report:
    if format is Format.json:
        from maxent_cli.report.json_lines import JsonLines

        return JsonLines(sys.stdout.buffer, with_distribution=False)
    if format is Format.github:
        from maxent_cli.report.github import Annotations

        return Annotations(sys.stdout)
    if format is Format.junit:
        from maxent_cli.report.junit import JUnit

        return JUnit(sys.stdout.buffer)

    from maxent_cli.report.text.diagnostics import CheckReport
    from maxent_cli.report.text.page import Screen

    return CheckReport(Screen(sys.stdout))
