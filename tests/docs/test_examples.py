import doctest
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from maxent_cli.cli import main
from tests.docs.pages import PAGES, ROOT, Block, blocks_of, shows

# Its commands take minutes, and print timings.
MEASURED = "performance.md"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for name in ("COLUMNS", "FORCE_COLOR", "GITHUB_ACTIONS", "MAXENT_DEBUG"):
        monkeypatch.delenv(name, raising=False)


def run_shell(script: str, shown: str | None = None) -> None:
    if "| jq " in script and not shutil.which("jq"):
        return
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=120,
    )
    assert done.returncode == 0, f"$ {script}\n{done.stdout}"
    assert shown is None or shows(shown, done.stdout), f"$ {script}\n{done.stdout}\nThe page shows:\n{shown}"


def run_yaml(block: Block) -> None:
    document = yaml.safe_load(block.text)
    if "repos" in document:
        offered = {hook["id"] for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())}
        assert {hook["id"] for repo in document["repos"] for hook in repo["hooks"]} <= offered
    elif "jobs" in document:
        validator = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.github-workflows"]
        subprocess.run([*validator, block.file_name], check=True)
        run_shell(document["jobs"]["check"]["steps"][-1]["run"])
    else:
        path = Path(block.file_name or "unnamed.yaml")
        path.write_text(block.text, "utf-8")
        assert main(["check", str(path)]) == 0, block.text


def run(block: Block) -> None:
    if block.file_name:
        Path(block.file_name).parent.mkdir(parents=True, exist_ok=True)
        Path(block.file_name).write_text(block.text, "utf-8")
    match block.language, block.label:
        case ("csv", _) | ("r", "") | ("sh", "setup"):
            pass
        case "yaml", "":
            run_yaml(block)
        case "sh", "":
            run_shell(block.text)
        case "console", "":
            for command, shown in block.exchanges():
                run_shell(command, shown)
        case "python", "":
            exec(block.text, {})
        case "pycon", "":
            session = doctest.DocTestParser().get_doctest(block.text, {}, "the page", None, 0)
            assert not doctest.DocTestRunner(verbose=False).run(session).failed
        case _:
            pytest.fail(f"nothing tests a block of `{block.language} {block.label}`")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.name != MEASURED and blocks_of(page)], ids=lambda page: page.name
)
def test_the_examples_do_what_the_page_shows(page):
    for block in blocks_of(page):
        run(block)


@pytest.mark.parametrize(
    ("shown", "printed", "agree"),
    [
        ("x  4.8  0\n5 Newton steps", "x 4.8 -4.4e-16\n6 Newton steps", True),
        ("...\nb\n...", "a\nb\nc", True),
        ("b", "a\nb", False),
        ("0.5142", "0.5143", False),
        ("", "a warning", False),
    ],
)
def test_only_noise_is_forgiven(shown, printed, agree):
    assert shows(shown, printed) == agree
