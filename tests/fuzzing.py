"""Seeded and quick by default. `MAXENT_FUZZ_EXAMPLES=50000 pytest -k fuzz` looks further, with a fresh seed."""

import os

from hypothesis import HealthCheck, settings

_EXAMPLES = os.environ.get("MAXENT_FUZZ_EXAMPLES")
fuzz = settings(
    max_examples=int(_EXAMPLES or 150),
    derandomize=not _EXAMPLES,
    database=None,
    deadline=10_000,
    suppress_health_check=[*HealthCheck],
)
