import pytest

from maxent_cli.diagnostics import ProblemError
from maxent_cli.tables.files import read_table
from maxent_cli.tables.totals import refuse_totals


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it as a table."""

    def read(content, *wanted, name="t.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        refuse_totals(table := read_table(path, wanted, shown=name, **options))
        return table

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
