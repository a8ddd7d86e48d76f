import io
import json
import sys
from dataclasses import dataclass

import pytest

from maxent_cli.cli import main

FILES = {
    "die.yaml": "title: Die\nparams: {mean: 4.8}\nsupport: {x: 1..6}\nconstraints:\n  - E[x] = mean\n",
    "impossible.yaml": "support: {x: 1..6}\nconstraints:\n  - E[x] = 7\n",
    "broken.yaml": "support: {x: 1..6}\nconstraints:\n  - E[X] = 4\n",
    "people.yaml": "support: people.csv\ntotal: 100\nconstraints:\n  - P(sex = 'f') = 0.5\n",
    "people.csv": "id,sex,pay\n007,f,1.50\n008,m,-2\n=009,m,3\n",
}


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def objects(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working directory, with a few problems in it."""
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, "utf-8")
    monkeypatch.chdir(tmp_path)
    for name in ("MAXENT_DEBUG", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.fixture
def new_files(folder):
    return lambda: sorted(path.name for path in folder.iterdir() if path.name not in FILES)


@pytest.fixture
def maxent(capsys, monkeypatch):
    """Runs the command in this process."""

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        return Result(main(arguments), *capsys.readouterr())

    return run
