"""Work that is shared among threads gives what one thread would."""

from itertools import count, islice

import pytest

from maxent_cli.solver.threads import made_ahead


@pytest.mark.parametrize("cells", [1, 10**7])
def test_results_that_are_made_ahead_come_in_order(cells):
    assert list(islice(made_ahead(count().__next__, cells), 500)) == list(range(500))


def test_a_caller_who_wants_one_result_pays_for_one():
    made = count()
    assert (next(made_ahead(made.__next__, 10**7)), next(made)) == (0, 1)
