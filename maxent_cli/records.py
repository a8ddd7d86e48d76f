"""Dataclasses that are quick to define, since a run defines over a hundred before it reads its file.

`dataclass(frozen=True)` compiles six methods for each class, which was a fifth of a small run. These compile only
`__init__` and share the rest. That their instances never change is enforced by mypy.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def entity(cls: type[T]) -> type[T]:
    """An immutable dataclass that is equal only to itself."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` would work out a signature to put there
    _supply(cls, __repr__=_repr, __getstate__=_fields_alone)
    return dataclass(cls, eq=False, repr=False)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """An immutable dataclass that is equal to another with the same fields."""
    made: Any = entity(cls)
    key = attrgetter("__class__", *(own.name for own in fields(made) if own.compare))
    _supply(
        cls,
        __eq__=lambda self, other: key(self) == key(other) if type(other) is type(self) else NotImplemented,
        __hash__=lambda self: hash(key(self)),
    )
    return cls


def changed(record: T, **values: Any) -> T:
    """As `dataclasses.replace`, which for a class of forty fields takes as long as solving a small problem does."""
    old: Any = record
    new = object.__new__(type(record))
    vars(new).update(vars(old), **values)
    # Anything extra is a cached property, which must not be carried over, or a field that does not exist.
    return new if len(vars(new)) == len(old.__dataclass_fields__) else replace(old, **values)


def _supply(cls: type, **methods: Callable[..., Any]) -> None:
    for name in methods.keys() - vars(cls).keys():
        setattr(cls, name, methods[name])


def _fields_alone(self: Any) -> dict[str, Any]:
    """What is pickled or copied. Cached properties may be large or hold closures, and can be worked out again."""
    return {own.name: getattr(self, own.name) for own in fields(self)}


def _repr(self: Any) -> str:
    shown = ", ".join(f"{own.name}={getattr(self, own.name)!r}" for own in fields(self) if own.repr)
    return f"{type(self).__qualname__}({shown})"
