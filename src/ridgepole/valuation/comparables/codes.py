"""A column's text as whole numbers, so that one cell can be compared with every sale's at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.columns.schema import Text

BLANK = -1  # the code of a gap
UNKNOWN = -2  # and of a cell that no sale has


@dataclass(frozen=True)
class Codes:
    """The sales' distinct cells in one column, numbered from 0."""

    key: Callable[[Any], str]  # gives the form in which cells match, which is empty for a gap
    known: Mapping[str, int]  # each key's code
    of_sales: Array

    @staticmethod
    def of(text: Text, key: Callable[[Any], str]) -> "Codes":
        text = text.used()
        keys = [key(cell) for cell in text.values]
        # Sorting gives every run the same codes, and puts the gap first.
        known = {own: code for code, own in enumerate(sorted({"", *keys}), BLANK)}
        return Codes(key, known, np.array([known[own] for own in keys], np.int32)[text.index])

    def __call__(self, text: Text) -> Array:
        """The codes of other rows' cells."""
        codes = [self.known.get(self.key(cell), UNKNOWN) for cell in text.values]
        return np.array(codes, np.int32)[text.index]
