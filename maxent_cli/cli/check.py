"""`maxent check`, and its search of folders for problem files."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from maxent_cli.cli.session import STDIN, Session
from maxent_cli.diagnostics import invalid
from maxent_cli.report.base import Report
from maxent_cli.report.verdict import check_exit_code

SUFFIXES = (".yaml", ".yml")
FOREIGN_FOLDERS = ("node_modules", "site-packages", "__pycache__")
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


def check(
    session: Session,
    files: Annotated[
        list[str], Argument(metavar="PATH", help="Problem files, or folders to search; - is standard input.")
    ],
    format: Annotated[
        Literal["text", "json", "github", "junit"] | None, Option(help="What to print. The default is text.")
    ] = None,
    no_solve: Annotated[
        bool, Option("--no-solve", help="Stop after validating the file and each target's range.")
    ] = False,
) -> int:
    """Validate and solve problems, and test their `expect`.

    \b
    Examples:
      maxent check .
      maxent check models --format github
      maxent check models --format junit > report.xml
      maxent check --no-solve die.yaml
    """
    session.choose(needs_outcomes=False, solve=not no_solve)
    return session.report(_problem_files(files), check_exit_code, [_report(format)])


def _report(format: str | None) -> Report:
    if format == "json":
        from maxent_cli.report.json_lines import JsonLines

        return JsonLines(sys.stdout.buffer, with_distribution=False)
    if format in ("github", "junit"):
        from maxent_cli.report.ci import Annotations, JUnit

        return Annotations(sys.stdout) if format == "github" else JUnit(sys.stdout.buffer)
    from maxent_cli.report.text.diagnostics import CheckReport
    from maxent_cli.report.text.page import Screen

    return CheckReport(Screen(sys.stdout))


def _problem_files(paths: Sequence[str]) -> list[str]:
    """The files named, and the problems in the folders named: each once, in the order given."""
    files: dict[str, str] = {}
    for path in paths:
        for file in _search(path) if path != STDIN and os.path.isdir(path) else [path]:
            files.setdefault(os.path.abspath(file), file)
    if not files:
        hint = "a problem file ends in .yaml or .yml and has a `support`; `maxent example die` prints one"
        raise invalid("no-problems", f"there is no problem file in {', '.join(paths)}", hint=hint)
    return list(files.values())


def _search(root: str) -> Iterator[str]:
    from maxent_cli.problem.loader import looks_like_problem

    for folder, subfolders, names in os.walk(root, onerror=_raise):
        subfolders[:] = sorted(name for name in subfolders if not _is_foreign(Path(folder, name)))
        for path in (Path(folder, name) for name in sorted(names)):
            if path.suffix.lower() in SUFFIXES and path.is_file() and looks_like_problem(path):
                yield str(path)


def _is_foreign(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in FOREIGN_FOLDERS:
        return True
    return any(os.path.exists(folder / mark) for mark in ENVIRONMENT_MARKS)


def _raise(error: OSError) -> None:
    """A folder that cannot be read must not pass as one with nothing wrong in it."""
    raise error
