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
    """One input of a model."""

    source: str  # the table's column that it is made from
    name: str
    kind: Literal["number", "trend", "cycle", "flag", "category", "words"] = "number"
    levels: Levels | None = None  # of a category
    words: int = 0  # in a vocabulary


class Unfamiliar(NamedTuple):
    """The rows of one text column that a prediction should warn of."""

    column: str
    cells: Text
    rows: Array  # a mask
    complaint: str  # follows the quoted cell, as in: town "Elm" was not in training


@dataclass(frozen=True)
class TrainingColumns:
    """All that an encoder may learn from."""

    schema: Schema
    statistics: ColumnStatistics  # of every training row
    sample: Raw
    fewest_rows: int = 1  # that anything learned about a level must rest on
    # The sample's rows that are no copy of an earlier one.
    first: Any = field(default_factory=lambda: slice(None))
    sparse: bool = False  # the model takes words as a sparse matrix


class ColumnEncoder(ABC):
    """Turns all the columns of one kind into features at once, which keeps wide tables quick."""

    @classmethod
    @abstractmethod
    def learn(cls, columns: TrainingColumns) -> Self | None:
        """An encoder for the table's columns of this kind; None if it has none."""

    @abstractmethod
    def features(self, schema: Schema) -> list[Feature]:
        """What each of its values is."""

    @abstractmethod
    def values(self, schema: Schema, raw: Raw, filled: Array) -> Array:
        """(rows, features): float numbers, int32 places among levels, or sparse boolean words.

        `filled` is `raw.numbers` with the gaps filled.
        """

    def measured(self, schema: Schema, raw: Raw) -> Array | None:
        """(rows, numbers): what it reads out of text cells, with the gaps left; None if nothing."""
        return None

    def unfamiliar(self, schema: Schema, raw: Raw) -> Iterator[Unfamiliar]:
        """The cells that are unlike any in training, for each text column that it checks."""
        yield from ()
