"""Codes that look like numbers: 042 is not 42, and section 7.10 is not 7.1. But 1.0 is 1."""

import re
from collections.abc import Sequence

import numpy as np

from maxent_cli.language.labels import Labels
from maxent_cli.solver.arrays import Floats, Indices
from maxent_cli.tables.arrow import Arrow, chunks, text_buffers
from maxent_cli.tables.levels import labels_from

_CODE = re.compile(r"([0-9]+)(?:\.0+|(\.[0-9]+))?")
_ZERO, _NINE, _POINT = b"09."


def codes_among(codes: Indices, texts: Sequence[str], readings: Floats) -> Labels | None:
    """The column as labels, if reading it as numbers would make two codes one."""
    numbers = np.flatnonzero(~np.isnan(readings)).tolist()
    matches = [_CODE.fullmatch(texts[at].strip()) for at in numbers]
    spelt = {at: match[1] + (match[2] or "") for at, match in zip(numbers, matches, strict=True) if match}
    # A sign, an exponent or a fraction below 1 shows a measurement, where 0.5 is 0.50.
    if len(spelt) < len(numbers) or any(text.startswith("0.") for text in spelt.values()):
        return None
    if len(set(spelt.values())) == len(set(readings[numbers].tolist())):
        return None
    first_typed: dict[str, str] = {}
    levels = [first_typed.setdefault(spelt[at], text) if at in spelt else "" for at, text in enumerate(texts)]
    return labels_from(codes, levels, readings)


def may_merge_codes(texts: Arrow, numbers: Floats) -> bool:
    """A quick look, which rules out nearly every column: whether it has idle zeros, and cells of unlike form."""
    if (numbers < 0).any():
        return False
    ends = Ends(texts)
    if ends.are_padded() and ends.lengths.min() < ends.lengths.max():
        return True
    fractional = numbers != np.floor(numbers)
    fractional &= ~np.isnan(numbers)
    if not fractional.any() or (fractional & (numbers < 1)).any() or not (ends.back(1)[fractional] == _ZERO).any():
        return False
    sample = texts[int(fractional.argmax())].as_py()
    return bool((ends.back(len(sample) - sample.find("."))[fractional] != _POINT).any())


def is_padded(texts: Arrow) -> bool:
    """Whether some cell starts with a zero that a number would lose."""
    return Ends(texts).are_padded()


class Ends:
    """The bytes at either end of each cell, straight from pyarrow's buffers."""

    def __init__(self, texts: Arrow) -> None:
        self._parts = [*map(text_buffers, chunks(texts))]

    @property
    def lengths(self) -> Indices:
        """Of the cells that are not empty."""
        lengths = np.concatenate([np.diff(bounds) for bounds, _ in self._parts])
        return lengths[lengths > 0]

    def first(self) -> Indices:
        return np.concatenate([content.take(bounds[:-1], mode="clip") for bounds, content in self._parts])

    def back(self, places: int) -> Indices:
        return np.concatenate([content.take(bounds[1:] - places, mode="clip") for bounds, content in self._parts])

    def are_padded(self) -> bool:
        for bounds, content in self._parts:
            if (zeros := (content.take(bounds[:-1], mode="clip") == _ZERO) & (np.diff(bounds) > 1)).any():
                seconds = content[bounds[:-1][zeros] + 1]
                if ((seconds >= _ZERO) & (seconds <= _NINE)).any():
                    return True
        return False
