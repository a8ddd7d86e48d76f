"""One JSON object a problem, each on one line, with the same keys whatever the status."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, BinaryIO

from maxent_cli.backends.figures import Distribution, Information
from maxent_cli.diagnostics import Diagnostic, Position
from maxent_cli.report.base import Report
from maxent_cli.report.columns import BATCH_ROWS, batches
from maxent_cli.report.json_values import Fields, encode, encode_column, encode_numbers, encode_objects, encode_texts
from maxent_cli.results.solution import Constraints, Solution, SolverRun
from maxent_cli.solver.arrays import Floats

FORMAT_VERSION = 1
# Joining takes 80 bytes a part. So few rows reuse their memory, where more would each ask the system for new pages.
_JOINED_ROWS = 2048


class JsonLines(Report):
    def __init__(self, stream: BinaryIO, *, with_distribution: bool) -> None:
        self._stream = stream
        self._with_distribution = with_distribution

    def add(self, solution: Solution) -> None:
        distribution = solution.distribution if self._with_distribution else None
        is_streamed = self._with_distribution and solution.is_streamed
        pieces = _pieces(solution, solution.blocks() if distribution or is_streamed else None)
        longest = max(distribution.size if distribution else 0, len(solution.constraints or ()))
        if longest <= BATCH_ROWS and not is_streamed:
            self._stream.write(b"".join([*pieces, b"\n"]))
        else:
            self._write_long(pieces)
        self._stream.flush()

    def _write_long(self, pieces: Iterator[bytes]) -> None:
        self._stream.write(next(pieces))
        try:
            self._stream.writelines(pieces)
        finally:  # even a line that was cut short must not run into the next problem's
            self._stream.write(b"\n")


def outcome_fields(distribution: Distribution, rows: slice) -> Fields:
    return {name: encode_column(distribution.column(name, rows)) for name in distribution.variables}


def _pieces(solution: Solution, blocks: Iterator[Distribution] | None) -> Iterator[bytes]:
    """The two lists that may be long are streamed between the small values."""
    head, middle, tail = (encode(part(solution))[1:-1] for part in (_head, _answers, _tail))
    yield b"{" + head + b', "constraints": '
    if (constraints := solution.constraints) is None:
        yield b"null"
    else:
        yield from _list([(len(constraints), partial(_constraint_fields, constraints))])
    yield b", " + middle + b', "distribution": '
    if blocks is None:
        yield b"null"
    else:
        yield from _list((block.size, partial(_distribution_fields, block)) for block in blocks)
    yield b", " + tail + b"}"


def _list(parts: Iterable[tuple[int, Callable[[slice], Fields]]]) -> Iterator[bytes]:
    yield b"["
    for at, (fields, rows) in enumerate(
        (fields, rows) for size, fields in parts for rows in batches(size, _JOINED_ROWS)
    ):
        if at:
            yield b", "
        yield encode_objects(fields(rows), rows.stop - rows.start, b", ")
    yield b"]"


def _constraint_fields(constraints: Constraints, rows: slice) -> Fields:
    return {"name": encode_texts(constraints.names[rows]), **_number_fields(constraints.numbers(), rows)}


def _distribution_fields(distribution: Distribution, rows: slice) -> Fields:
    numbers = {"p": distribution.p, "density": distribution.density, "weight": distribution.weight}
    fields = _number_fields({**numbers, "count": distribution.count}, rows)
    return {"outcome": outcome_fields(distribution, rows), **fields}


def _number_fields(columns: Mapping[str, Floats | None], rows: slice) -> Fields:
    return {
        key: b"null" if values is None else encode_numbers(values[rows], whole_as_int=key in ("count", "lambda_sign"))
        for key, values in columns.items()
    }


def _head(solution: Solution) -> dict[str, Any]:
    return {
        "version": FORMAT_VERSION,
        "file": solution.file,
        "title": solution.title,
        "params": {name: _whole_as_int(value) for name, value in solution.params.items()},
        "each": solution.each,
        "status": solution.status,
        "boundary": solution.boundary,
        "entropy": solution.entropy and {"kind": solution.entropy.kind, **_information(solution.entropy)},
        "kl": solution.kl and _information(solution.kl),
        "log_z": solution.log_z,
        "alpha": solution.alpha,
        "total": _whole_as_int(solution.total),
    }


def _answers(solution: Solution) -> dict[str, Any]:
    return {
        "queries": {name: vars(query) for name, query in solution.queries.items()},
        "expect": [_keys(expectation, "statement", "holds") for expectation in solution.expect],
    }


def _tail(solution: Solution) -> dict[str, Any]:
    return {
        "weights": _keys(solution.weights, "ess", "min_ratio", "max_ratio"),
        "balance": [row._asdict() for table in solution.balance for row in table.rows] or None,
        "design": _keys(solution.design, "method", "df", "scales"),
        "fit": solution.fit and {"n": _whole_as_int(solution.fit.n), "log_likelihood": solution.fit.log_likelihood},
        "family": _keys(solution.family, "name", "parameters"),
        "conflict": _keys(solution.conflict, "constraints", "low", "high"),
        "diagnostics": [_diagnostic(diagnostic, solution.file) for diagnostic in solution.diagnostics],
        "solver": solution.solver and _solver(solution.solver),
    }


def _solver(run: SolverRun) -> dict[str, Any]:
    trace = None if run.trace is None else [_keys(line, "dual", "residual", "step", "note") for line in run.trace]
    return {"method": run.method, "iterations": run.iterations, "backend": run.backend, "trace": trace}


def _keys(value: object, *names: str) -> dict[str, Any] | None:
    return None if value is None else {name: getattr(value, name) for name in names}


def _information(information: Information) -> dict[str, float | None]:
    return {"nats": information.nats, "bits": information.bits, "mc_error": information.mc_error}


def _whole_as_int(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _diagnostic(diagnostic: Diagnostic, file: str | None) -> dict[str, Any]:
    at = diagnostic.position or Position(file)
    return {
        "severity": diagnostic.severity,
        "code": diagnostic.code,
        "message": f"{diagnostic.message}; {diagnostic.hint}" if diagnostic.hint else diagnostic.message,
        "file": at.file,
        "line": at.line,
        "column": at.column,
    }
