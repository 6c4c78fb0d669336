"""What every column encoder is given, and what it gives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from ridgepole.arrays import Array
from ridgepole.features.columns import Raw, Schema
from ridgepole.features.levels import Levels
from ridgepole.features.statistics import ColumnStatistics


class Feature(NamedTuple):
    source: str  # the table's column
    name: str
    kind: Literal["number", "trend", "cycle", "flag", "category"] = "number"
    levels: Levels | None = None  # of a category


@dataclass(frozen=True)
class TrainingColumns:
    schema: Schema
    statistics: ColumnStatistics  # of every training row
    sample: Raw
    fewest_rows: int = 1  # that anything learned about a level or a word must rest on


class ColumnEncoder(ABC):
    """Turns all the columns of one kind into features at once, so that a wide table costs no more calls."""

    @classmethod
    @abstractmethod
    def learn(cls, columns: TrainingColumns) -> Self | None:
        """None if the table has no column for it."""

    @abstractmethod
    def features(self, schema: Schema) -> list[Feature]: ...

    @abstractmethod
    def values(self, schema: Schema, raw: Raw, filled: Array) -> Array:
        """(rows, features): numbers, or int32 places among levels. `filled` is `raw.numbers` without gaps."""
