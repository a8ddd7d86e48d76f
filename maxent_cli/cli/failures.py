"""Whatever goes wrong ends as a short message and an exit code, never a traceback."""

import functools
import os
import sys
from collections.abc import Callable
from typing import ParamSpec

import typer

from maxent_cli.cli.streams import silence
from maxent_cli.diagnostics import Diagnostic, ProblemError, invalid
from maxent_cli.report.verdict import EXIT_CODES

# What a shell reports for a program that SIGPIPE ended.
CLOSED_PIPE = 141
DEBUG_VARIABLE = "MAXENT_DEBUG"

P = ParamSpec("P")


def explained(error: Exception) -> ProblemError:
    if isinstance(error, ProblemError):
        return error
    if isinstance(error, MemoryError):
        return invalid("out-of-memory", "this needs more memory than the machine can give")
    if os.environ.get(DEBUG_VARIABLE):
        import traceback

        traceback.print_exception(error)
    message = f"internal error: {type(error).__name__}: {error}"
    hint = f"this is a bug in maxent; {DEBUG_VARIABLE}=1 prints the traceback for a report"
    return ProblemError(Diagnostic("error", "internal", message, hint=hint), status="not_converged")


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
