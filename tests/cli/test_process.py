"""What only a real process shows: imports, pipes, signals, terminals and the locale."""

import os
import pty
import resource
import signal
import subprocess
import sys
from subprocess import PIPE

import pytest

COMMAND = [sys.executable, "-m", "maxent_cli"]
LONG_SWEEP = ["solve", "die.yaml", "--sweep", "mean=2..5 step 0.0001"]


def run(*arguments, environment=None, **options):
    options = {"stdout": PIPE, "stderr": PIPE, "env": {**os.environ, **(environment or {})}, **options}
    return subprocess.run([*COMMAND, *arguments], timeout=60, **options)


def loaded_by(code):
    script = f"import sys; {code}; print(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    )


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "pydantic", "rich", "yaml"}),
        (["solve", "die.yaml", "--json"], {"rich", "scipy", "highspy", "pyarrow", "matplotlib"}),
        (["solve", "die.yaml"], {"scipy", "highspy", "pyarrow", "matplotlib"}),
        (["solve", "people.yaml", "-o", "out.csv"], {"pandas", "matplotlib"}),
    ],
)
def test_only_what_is_needed_is_imported(arguments, unwanted):
    assert loaded_by(f"from maxent_cli.cli import main; assert main({arguments}) == 0") & unwanted == set()


def test_importing_the_package_costs_nothing():
    assert loaded_by("import maxent_cli") & {"numpy", "typer", "pydantic"} == set()


@pytest.mark.parametrize("arguments", [["sample", "die.yaml", "-n", "1000000000"], LONG_SWEEP, [*LONG_SWEEP, "--json"]])
def test_a_closed_pipe_ends_the_run_quietly(arguments):
    with subprocess.Popen([*COMMAND, *arguments], stdout=PIPE, stderr=PIPE) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.wait(30), process.stderr.read()) == (141, b"")


def test_a_closed_pipe_does_not_cost_the_output_file(folder):
    reader, writer = os.pipe()
    os.close(reader)
    result = run("solve", "die.yaml", "--sweep", "mean=2..3", "-o", "out.csv", stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr, len((folder / "out.csv").read_text().splitlines())) == (0, b"", 13)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_the_old_file(folder, new_files, number):
    (folder / "out.csv").write_text("old")

    def as_in_the_foreground():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [*COMMAND, *LONG_SWEEP, "-o", "out.csv"]
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, preexec_fn=as_in_the_foreground) as process:
        process.stdout.read(1000)
        process.send_signal(number)
        assert (process.communicate(timeout=30)[1], process.returncode) == (b"", 128 + number)
    assert (new_files(), (folder / "out.csv").read_text()) == (["out.csv"], "old")


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_write_that_fails_leaves_the_old_file(folder, new_files, name, monkeypatch):
    (folder / name).write_text("old")

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # or the limit would cut Python's own cache files short
    result = run("solve", "-", "-o", name, input=b"support: {x: 1..100000}", preexec_fn=little_room)
    assert (result.returncode, new_files(), (folder / name).read_text()) == (2, [name], "old")
    (message,) = result.stderr.decode().splitlines()
    assert message.startswith(f"error[cannot-write]: cannot write {name}: ")


def test_output_is_utf8_whatever_the_locale():
    environment = {"LC_ALL": "C", "PYTHONIOENCODING": "ascii", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "λ" in run("solve", "die.yaml", environment=environment).stdout.decode()


def test_long_work_shows_progress_on_a_terminal():
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(
        [*COMMAND, "solve", "-"], stdin=PIPE, stdout=PIPE, stderr=terminal, env=environment
    ) as process:
        shown = os.read(screen, 1000)  # the command is waiting for its input, so this is bound to come
        out, _ = process.communicate(b"support: {x: 1..2}", timeout=30)
    shown += os.read(screen, 10000)
    os.close(screen)
    os.close(terminal)
    assert b"solving" in shown
    assert shown.endswith(b"\r\x1b[K")
    assert b"\x1b" not in out


def test_the_shell_completes_example_names():
    environment = {"_MAXENT_COMPLETE": "complete_bash", "COMP_WORDS": "maxent example kanga", "COMP_CWORD": "2"}
    assert run(environment=environment).stdout.split() == [b"kangaroos"]
