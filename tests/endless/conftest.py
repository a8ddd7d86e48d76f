import pytest

import maxent_cli


@pytest.fixture
def solve():
    """A bare domain is that of `x`."""

    def run(support, *constraints, bounds=False, **keys):
        support = support if isinstance(support, dict) else {"x": support}
        return maxent_cli.solve({"support": support, "constraints": list(constraints), **keys}, bounds=bounds)

    return run
