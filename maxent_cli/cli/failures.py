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

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            code = command(*args, **kwargs)
            sys.stdout.flush()
        except typer.BadParameter:
            raise
        except BrokenPipeError:
            silence(sys.stdout)
            silence(sys.stderr)
            code = CLOSED_PIPE
        except OSError as error:
            code = _complain(_stream_failure(error))
        except Exception as error:
            code = _complain(explained(error))
        raise typer.Exit(code)

    return run


def _stream_failure(error: OSError) -> ProblemError:
    """Files have their own messages, so an error that names none comes from standard output."""
    if error.filename is not None:
        return invalid("unreadable", f"cannot read {error.filename}: {error.strerror}")
    silence(sys.stdout)
    return invalid("cannot-write", f"cannot write to standard output: {error.strerror or error}")


def _complain(error: ProblemError) -> int:
    from maxent_cli.report.remarks import show_diagnostics

    show_diagnostics(error.diagnostics, sys.stderr)
    return EXIT_CODES[error.status]
