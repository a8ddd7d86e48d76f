"""Drawn outcomes as CSV or JSON Lines."""

from collections.abc import Callable
from typing import BinaryIO

from maxent_cli.backends.figures import Distribution
from maxent_cli.report.columns import batches
from maxent_cli.report.json_lines import outcome_fields
from maxent_cli.report.json_values import encode_objects
from maxent_cli.report.row_writer import row_writer


def sample_writer(stream: BinaryIO, *, as_json: bool) -> Callable[[Distribution], None]:
    """A function that writes one batch of draws after another."""

    def write_json(drawn: Distribution) -> None:
        for rows in batches(drawn.size):
            stream.write(encode_objects(outcome_fields(drawn, rows), rows.stop - rows.start, b"\n") + b"\n")
        stream.flush()

    if as_json:
        return write_json
    from maxent_cli.report.sheet import outcome_sheet

    writer = row_writer(".csv", stream)
    return lambda drawn: writer.add(outcome_sheet(drawn))
