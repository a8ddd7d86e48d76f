"""`maxent predict`."""

import io
import sys
from contextlib import ExitStack, nullcontext
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from maxent_cli.cli import options
from maxent_cli.cli.running import progress_for, solutions
from maxent_cli.cli.solve import Format
from maxent_cli.cli.streams import unwinding_on_termination
from maxent_cli.diagnostics import invalid
from maxent_cli.limits import require_memory
from maxent_cli.report.verdict import solve_exit_code
from maxent_cli.workflows.options import DEFAULT_TOLERANCE, Options

if TYPE_CHECKING:
    from maxent_cli.results.prediction.predictions import Predictions
    from maxent_cli.results.prediction.saved_model import SavedModel
    from maxent_cli.results.solution import Solution

# A number in JSON takes this many times its text, once it is a Python object.
_MEMORY_PER_BYTE = 10


def predict(
    file: Annotated[str, typer.Argument(metavar="FILE_OR_MODEL", help="A problem, or what `solve --save` wrote.")],
    table: Annotated[str, typer.Argument(metavar="TABLE", help="The rows to predict for; - is standard input.")],
    format: Annotated[Format | None, typer.Option("--format", help="What to print. The default is text.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Short for --format json.")] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write every row as .csv, .parquet, .sav, .dta or .json."),
    ] = None,
    assignments: options.SetOption = None,
    data: options.DataOption = None,
    method: options.MethodOption = options.Method.newton,
    tolerance: options.ToleranceOption = DEFAULT_TOLERANCE,
) -> int:
    """Give each row of a table its p or, with `given`, p(y | x), scored if y is there.

    \b
    Examples:
      maxent solve topics.yaml --save topics.json
      maxent predict topics.json inbox.csv -o sorted.csv
      maxent predict topics.yaml test.csv --json | jq .accuracy
    """
    format = options.chosen_format(format, Format.json if json else None, Format.text)
    chosen = options.engine_options(
        [file, table], assignments=assignments, support=None, data=data, method=method, tolerance=tolerance,
        for_prediction=True,
    )  # fmt: skip

    from maxent_cli.report.prediction_file import PredictionFile
    from maxent_cli.report.remarks import show_diagnostics
    from maxent_cli.results.prediction.predictions import predict as predict_table

    code = 0
    with ExitStack() as unfinished:
        written = None
        if output is not None:
            inputs = [Path(name) for name in (file, table, data) if name and name != options.STDIN]
            unfinished.enter_context(unwinding_on_termination())
            written = unfinished.enter_context(PredictionFile(output, inputs))
        progress = unfinished.enter_context(progress_for([file, table], chosen))
        progress.activity = f"fitting {file}"
        if (saved := _saved_model(file, chosen)) is None:
            solution = _solution(file, chosen)
            code = solve_exit_code(solution)
            if solution.source is None and format is Format.json:
                from maxent_cli.report.json_lines import JsonLines

                JsonLines(sys.stdout.buffer, with_distribution=False).add(solution)
                return code
            # That λ is not unique, which every margin brings up, is no news about p.
            if remarks := [found for found in solution.diagnostics if found.code != "redundant"]:
                with progress.hidden():
                    show_diagnostics(remarks, sys.stderr, solution.file)
            if solution.source is None:
                return code
            if written:
                written.refuse_inputs(solution.inputs)
            saved = solution.saved()
        progress.activity = f"predicting {table}"
        predictions = predict_table(saved, file, table)
        if written:
            written.write(predictions)
    _print(predictions, file, format)
    if predictions.diagnostics:
        show_diagnostics(predictions.diagnostics, sys.stderr)
    return code


def _saved_model(file: str, chosen: Options) -> "SavedModel | None":
    """None for what is not meant as one: the problem's loader reads that, and says what is wrong with it."""
    from maxent_cli.results.prediction.saved_model import is_meant_as_model, read_model

    content = _content(file)
    if is_meant_as_model(content):
        if chosen != Options(for_prediction=True):
            message = f"{file} is a model that is already fitted, so --set, --data, --method and --tol do not apply"
            raise invalid("usage", message, hint="give the problem file instead")
        return read_model(content, "<stdin>" if file == options.STDIN else file)
    if file == options.STDIN:
        sys.stdin = io.TextIOWrapper(io.BytesIO(content))
    elif not Path(file).is_file():
        raise invalid("unreadable", f"{file} is a pipe that holds no saved model", hint="pipe a problem in with -")
    return None


def _content(file: str) -> bytes:
    content = bytearray()
    with nullcontext(sys.stdin.buffer) if file == options.STDIN else open(file, "rb") as stream:
        while block := stream.read(2**24):
            content += block
            require_memory(_MEMORY_PER_BYTE * len(content), f"reading {file}")
    return bytes(content)


def _solution(file: str, chosen: Options) -> "Solution":
    solution, *others = islice(solutions(file, chosen), 2)
    if others:
        raise invalid("several-problems", f"{file} holds several problems, and `predict` uses one")
    return solution


def _print(predictions: "Predictions", file: str, format: Format) -> None:
    if format is Format.text:
        from maxent_cli.report.text.page import Page, Screen
        from maxent_cli.report.text.predictions import write_predictions

        screen = Screen(sys.stdout)
        write_predictions(page := Page(screen.width), predictions, file)
        screen.show(page.lines)
        return
    from maxent_cli.report.predictions import write_prediction_rows

    write_prediction_rows(predictions, f".{format}", sys.stdout.buffer)
    sys.stdout.buffer.flush()
