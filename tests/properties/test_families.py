"""A few problems from each of the soak's families, and those that once went wrong."""

import pytest

from tests.soak.elsewhere import disagreements, solved_elsewhere
from tests.soak.families import FAMILIES

ONCE_WRONG = {
    "small": [
        *(399, 3666, 11104, 31008, 9000439, 4003699, 1001832, 9003158, 9009708, 4005686, 503309, 600660, 601252),
        *(8000168, 8004881, 12002089, 12008412, 13003112, 13003814, 15000281, 15006692),
        *(17003697, 17006736, 18002619, 18005640),
    ],
    "rare-events": [
        *(1, 16, 35, 68, 83, 123, 155, 160, 163, 295, 301, 305, 355, 369, 425),
        *(1144, 1544, 3772, 4073, 8895, 9203, 9947, 11707, 20801, 21084, 504405, 602143),
        *(7000298, 7004944, 7008026, 8001977, 8002973, 13002505, 13009688, 16004929),
    ],
    "condensates": [33, 76, 122, 173],
    "planted-tables": [534, 10468],
    "far-tails": [8, 27, 37, 41, 52, 79, 2127, 3472, 7000956, 7004552],
    "noisy-margins": [0, 4, 6, 20, 94, 601907, 12007698],
}


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_no_fault_is_found(family):
    seeds = ONCE_WRONG.get(family.name, range(3))
    assert {seed: faults for seed in seeds if (faults := family.generate(seed).faults())} == {}


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        ("small", 500339),
        ("small", 501527),
        ("small", 15002581),
        ("small", 15007251),
        ("rare-events", 500016),
        ("rare-events", 501419),
        ("planted-tables", 501150),
        ("planted-tables", 13003969),
        ("planted-tables", 15003856),
        ("planted-tables", 7003400),
        ("planted-tables", 7003669),
        ("planted-tables", 7009661),
    ],
)
def test_a_tree_and_a_stream_agree_with_the_list(name, seed):
    case = next(family for family in FAMILIES if family.name == name).generate(seed)
    listed, others = case.solve(), dict(solved_elsewhere(case))
    assert others
    assert [fault for other in others.values() for fault in disagreements(case, listed, other)] == []


def test_a_face_that_hides_a_stated_rare_event_in_its_last_digits_proves_nothing():
    case = next(family for family in FAMILIES if family.name == "rare-events").generate(16009862)
    assert {fault.kind for fault in case.faults()} <= {"not_converged"}
