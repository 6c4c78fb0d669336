"""What every column encoder is given, and what it gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from ridgepole.arrays import Array
from ridgepole.features.columns.levels import Levels
from ridgepole.features.columns.schema import Raw, Schema, Text
from ridgepole.features.columns.statistics import ColumnStatistics


class Feature(NamedTuple):
    source: str  # the table's column
    name: str
    kind: Literal["number", "trend", "cycle", "flag", "category", "words"] = "number"
    levels: Levels | None = None  # of a category
    words: int = 0  # in a vocabulary


@dataclass(frozen=True)
class TrainingColumns:
    schema: Schema
    statistics: ColumnStatistics  # of every training row
    sample: Raw
    fewest_rows: int = 1  # that anything learned about a level must rest on
    first: Any = field(default_factory=lambda: slice(None))  # the sample's rows that are no copy of an earlier one
    sparse: bool = False  # the model takes words as a sparse matrix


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
        """(rows, features): numbers, int32 places among levels, or sparse words. `filled` is `raw.numbers`, gapless."""

    def unfamiliar(self, schema: Schema, raw: Raw) -> Iterator[tuple[str, Text, Array, str]]:
        """For each text column that it checks: its name, its cells, the rows to warn of, and what to say."""
        yield from ()
