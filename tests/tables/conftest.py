from pathlib import Path

import pytest

from maxent_cli.diagnostics import ProblemError
from maxent_cli.tables.files import ReadOptions, TableFiles


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Save text or bytes as a file, and read it as a table."""
    monkeypatch.chdir(tmp_path)

    def read(content, *wanted, name="t.csv", labels=None, may_be_crosstab=False, **options):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return TableFiles().read(Path(name), wanted, labels, ReadOptions(**options), may_be_crosstab=may_be_crosstab)

    return read


@pytest.fixture
def refusal():
    """The one diagnostic that a call is refused with."""

    def refusal(call, *arguments, **options):
        with pytest.raises(ProblemError) as caught:
            call(*arguments, **options)
        (diagnostic,) = caught.value.diagnostics
        return diagnostic

    return refusal
