"""A quick copy of a frozen value with some fields changed."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Value = TypeVar("Value", bound="DataclassInstance")


def changed(value: Value, **fields: Any) -> Value:
    """As `replace`, which for a class of forty fields takes as long as solving a small problem does."""
    copy = object.__new__(type(value))
    vars(copy).update(vars(value), **fields)
    # Anything extra is a cached property, which must not be carried over, or a field that does not exist.
    return copy if len(vars(copy)) == len(value.__dataclass_fields__) else replace(value, **fields)
