"""Runs one command in its own process and measures it."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
SCRIPTS = Path(__file__).with_name("scripts")
# The first makes every import compile again; the others override OpenBLAS's choice of kernels for this CPU.
DISTORTING_VARIABLES = ("PYTHONDONTWRITEBYTECODE", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
PATIENCE_SECONDS = 1800.0

Command = tuple[str | Path, ...]


class Failure(Exception):
    """A command crashed, ran out of time or gave a wrong answer."""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int


def maxent(*arguments: str | Path) -> Command:
    return (Path(sys.executable).with_name("maxent"), *arguments)


def script(name: str, *arguments: str | Path) -> Command:
    return (sys.executable, SCRIPTS / f"{name}.py", *arguments)


def measure(command: Command, output: Path, exit_code: int = 0, timeout: float = PATIENCE_SECONDS) -> Measurement:
    """Runs the command in the folder `output`, emptied first so that no stale answer can pass a check."""
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    environment = {name: value for name, value in os.environ.items() if name not in DISTORTING_VARIABLES}
    # So that a script and the check of its answer import the same code by the same name.
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [environment.get("PYTHONPATH"), str(ROOT)]))
    launcher = [sys.executable, "-IS", SCRIPTS / "launch.py", str(timeout), *command]
    launched = subprocess.run(launcher, cwd=output, env=environment, stdout=subprocess.PIPE, check=True)
    usage = json.loads(launched.stdout)
    if usage["seconds"] >= timeout:
        raise Failure(f"stopped after {timeout:.3g} s")
    if usage["exit_code"] != exit_code:
        raise Failure(f"exit {usage['exit_code']}: {_last_words(output)}")
    # A script that times only its call leaves that time here.
    call_seconds = output / "seconds"
    seconds = float(call_seconds.read_text()) if call_seconds.exists() else usage["seconds"]
    return Measurement(seconds, usage["peak_bytes"])


def _last_words(output: Path) -> str:
    text = (output / "stderr").read_text() or (output / "stdout").read_text()
    return " ".join(text[-300:].split())
