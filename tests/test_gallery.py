import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from maxent_cli.cli import main

GALLERY = sorted((Path(__file__).parent.parent / "problems").glob("*.yaml"))


@pytest.fixture
def validate(tmp_path, capsys):
    assert main(["schema"]) == 0
    schema = tmp_path / "maxent.schema.json"
    schema.write_text(json.dumps(json.loads(capsys.readouterr().out)))
    command = [sys.executable, "-m", "check_jsonschema", "--schemafile", schema]
    return lambda *files: subprocess.run([*command, *files], capture_output=True, text=True)


def test_every_problem_fits_the_schema(validate):
    done = validate(*GALLERY)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_schema_refuses_a_misspelt_key(validate, tmp_path):
    (wrong := tmp_path / "wrong.yaml").write_text("support: {x: 1..6}\nconstraint: []\n")
    assert "'constraint' was unexpected" in validate(wrong).stdout


@pytest.mark.parametrize("path", GALLERY, ids=lambda path: path.stem)
def test_every_problem_checks_itself(path):
    assert all(problem.get("expect") for problem in yaml.safe_load_all(path.read_text("utf-8")))
