"""Whatever goes wrong ends as a short message and an exit code, never a traceback."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec

import typer

from maxent_cli.cli.streams import silence
from maxent_cli.diagnostics import ProblemError, explained, invalid
from maxent_cli.report.verdict import EXIT_CODES

# What a shell reports for a program that SIGPIPE ended.
CLOSED_PIPE = 141

P = ParamSpec("P")


def guarded(command: Callable[P, int]) -> Callable[P, None]:
    """Exits with the code that `command` returns. Left to typer, a crash and a closed pipe would both exit 1."""

    # The others print a line for each problem as they go, and what stops them belongs to no problem.
    reports_once = command.__name__ in ("predict", "select")

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        wants_json = bool(kwargs.get("json")) or kwargs.get("format") == "json"
        try:
            try:
                code = command(*args, **kwargs)
            except (OSError, typer.BadParameter):
                raise
            except Exception as error:
                code = _complain(explained(error), as_json=wants_json and reports_once)
            sys.stdout.flush()
        except BrokenPipeError:
            silence(sys.stdout)
            silence(sys.stderr)
            code = CLOSED_PIPE
        except OSError as error:
            code = _complain(_stream_failure(error), as_json=wants_json and reports_once and error.filename is not None)
        raise typer.Exit(code)

    return run


def _stream_failure(error: OSError) -> ProblemError:
    """Files have their own messages, so an error that names none comes from standard output."""
    if error.filename is not None:
        return invalid("unreadable", f"cannot read {error.filename}: {error.strerror}")
    silence(sys.stdout)
    return invalid("cannot-write", f"cannot write to standard output: {error.strerror or error}")


def _complain(error: ProblemError, *, as_json: bool) -> int:
    if as_json:
        from maxent_cli.report.json_lines import JsonLines
        from maxent_cli.results.solution import Solution

        failure = Solution(error.status, None, diagnostics=error.diagnostics)
        JsonLines(sys.stdout.buffer, with_distribution=False).add(failure)
    else:
        from maxent_cli.report.remarks import show_diagnostics

        show_diagnostics(error.diagnostics, sys.stderr)
    return EXIT_CODES[error.status]
