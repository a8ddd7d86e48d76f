"""Drawn outcomes as CSV or JSON Lines."""

from collections.abc import Iterator

import numpy as np

from maxent_cli.backends.figures import Distribution
from maxent_cli.report.columns import batches
from maxent_cli.report.json_lines import outcome_fields
from maxent_cli.report.json_values import encode_objects
from maxent_cli.results.solution import Solution


def sample_text(solution: Solution, count: int, seed: int | None, *, as_json: bool, terminal: bool) -> Iterator[bytes]:
    draws = solution.draws(count, np.random.default_rng(seed))
    return _json(draws) if as_json else _csv(draws, terminal)


def _json(draws: Iterator[Distribution]) -> Iterator[bytes]:
    for drawn in draws:
        for rows in batches(drawn.size):
            yield encode_objects(outcome_fields(drawn, rows), rows.stop - rows.start, b"\n") + b"\n"


def _csv(draws: Iterator[Distribution], terminal: bool) -> Iterator[bytes]:
    from maxent_cli.report.csv_rows import CsvEncoder
    from maxent_cli.report.sheet import outcome_sheet

    encoder = CsvEncoder(terminal=terminal)
    for drawn in draws:
        yield from encoder.encode(outcome_sheet(drawn))
