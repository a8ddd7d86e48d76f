import pickle
from dataclasses import field, replace

from maxent_cli.records import entity, frozen


@frozen
class Pair:
    left: int
    note: str = field(default="", compare=False, repr=False)


@frozen
class Triple(Pair):
    right: int = 0


@entity
class Thing:
    size: int


def test_frozen_values_compare_and_hash_by_their_class_and_compared_fields():
    assert Pair(1, "a") == Pair(1, "b")
    assert len({Pair(1, "a"), Pair(1, "b"), Pair(2), Triple(1), Triple(1, right=1), Triple(1, right=1)}) == 4
    assert Pair(1) != Triple(1)


def test_an_entity_is_equal_only_to_itself():
    thing = Thing(1)
    assert len({thing, thing, Thing(1)}) == 2


def test_they_are_shown_copied_and_pickled_as_dataclasses_are():
    assert repr(replace(Triple(1, "a"), right=2)) == "Triple(left=1, right=2)"
    assert pickle.loads(pickle.dumps(Triple(1, right=2))) == Triple(1, right=2)
