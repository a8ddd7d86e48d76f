"""The JSON of `select`."""

from maxent_cli.report.json_lines import FORMAT_VERSION
from maxent_cli.report.json_values import encode
from maxent_cli.workflows.select.induction import Selection


def selection_json(selection: Selection) -> bytes:
    steps = [
        {"name": step.name, "gain": step.gain, "log_likelihood": step.likelihoods.data} for step in selection.steps
    ]
    return encode({"version": FORMAT_VERSION, "steps": steps}) + b"\n"
