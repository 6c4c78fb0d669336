"""A category's levels, and the code of each."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.columns import Text, level_key
from ridgepole.tables import MISSING_WORDS

BLANK = "(missing)"


@dataclass(frozen=True)
class Levels:
    """A category's levels, the commonest first. The label "" is the missing value."""

    labels: tuple[str, ...]
    counts: Annotated[Array, "int64 levels"]

    def __post_init__(self) -> None:
        if not 0 < len(self.labels) == len(self.counts):
            raise ValueError("a category needs levels, and a count for each")

    @staticmethod
    def of(spellings: Counter[str | None]) -> "Levels":
        counts: Counter[str] = Counter()
        labels: dict[str, str] = {}
        for value, count in sorted(spellings.items(), key=lambda item: (-item[1], item[0] or "")):
            key = level_key(value)
            counts[key] += count
            labels.setdefault(key, value or "")
        keys = sorted(counts, key=lambda key: (-counts[key], key))
        return Levels(tuple(labels[key] for key in keys), np.array([counts[key] for key in keys], np.int64))

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        codes: dict[str | None, int] = {level_key(label): code for code, label in enumerate(self.labels)}
        # One tool writes NA where another leaves a blank.
        if blanks := [code for key, code in codes.items() if key in MISSING_WORDS]:
            codes = dict.fromkeys(MISSING_WORDS, codes.get("", blanks[0])) | codes
        return codes | {label: code for code, label in enumerate(self.labels)}

    def code(self, value: str | None) -> int:
        code = self._codes.get(value)
        return self._codes.get(level_key(value), -1) if code is None else code

    def codes(self, text: Text) -> Array:
        return np.array(list(map(self.code, text.values)), np.int32)[text.index]
