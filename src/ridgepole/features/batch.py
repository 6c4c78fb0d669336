"""What a model receives: batches of plain arrays, with no files and no column names."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from ridgepole.arrays import Array, evenly, exact_center, take
from ridgepole.features.columns.levels import Levels
from ridgepole.features.target import IDENTITY, TargetTransform
from ridgepole.settings import FEWEST_ROWS_HELD

Result = TypeVar("Result")

FOLDS = 10


@dataclass(frozen=True)
class Batch:
    """Some rows. Only `numbers`, `codes`, `places` and `words` are needed to predict."""

    numbers: Array  # (rows, p) float64 in the table's own units, with gaps filled
    codes: Array  # (rows, categories) int32; 0 is the commonest level and -1 one that training never saw
    y: Array = None  # type: ignore[assignment]  # (rows,)
    weight: Array | None = None
    fold: Array = None  # type: ignore[assignment]  # (rows,) in 0…FOLDS-1
    group: Array | None = None  # (rows,); rows that share a value are in one fold and leave together
    position: Array = None  # type: ignore[assignment]  # (rows,) rising: each row's place in its table
    places: Array = None  # type: ignore[assignment]  # like `codes`, but telling apart the rare levels that share one
    words: Any = None  # a sparse (rows, words of every vocabulary) matrix

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Any) -> "Batch":
        return Batch(*(None if part is None else take(part, rows) for part in self._parts()))  # type: ignore[arg-type]

    def at(self, positions: Array) -> "Batch":
        return self[self.position.searchsorted(positions)]

    def holding(self, columns: Array, values: Array) -> "Batch":
        """With each of the marked numbers at its one value."""
        return replace(self, numbers=np.where(columns, values, self.numbers))

    def relative_weight(self) -> Array:
        """Each row's weight, with a mean of 1."""
        return np.ones(len(self)) if self.weight is None else self.weight / self.weight.mean()

    def target_range(self) -> tuple[float, float]:
        """The means of the three lowest and of the three highest targets.

        A model that holds these stays within its training range, and gives away no one row's target.
        """
        y = self.y
        if self.group is not None:  # copies of a row count once
            y = np.unique(self.group + 1j * y).imag
        count = max(min(FEWEST_ROWS_HELD, len(y) // 2), 1)
        y = np.partition(y, [count - 1, len(y) - count])
        return float(exact_center(y[:count])), float(exact_center(y[-count:]))

    def _parts(self) -> list[Array | None]:
        return [getattr(self, item.name) for item in fields(self)]

    @staticmethod
    def join(batches: "list[Batch]") -> "Batch":
        if len(batches) == 1:
            return batches[0]
        columns: Any = zip(*(batch._parts() for batch in batches), strict=True)
        return Batch(*(None if parts[0] is None else _stacked(parts) for parts in columns))  # type: ignore[arg-type]


def _stacked(parts: Any) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    from scipy.sparse import vstack

    return vstack(parts, format="csr")


@dataclass(frozen=True)
class Layout:
    """What the training rows showed about a Batch's columns."""

    scale: str  # standard, minmax or none
    center: Array  # (p,) about the mean, and exactly the value of a constant column
    low: Array  # (p,)
    high: Array  # (p,)
    target_center: float = 0.0  # likewise about the target's mean
    levels: tuple[int, ...] = ()  # how many codes each category has
    flags: int = 0  # the last `flags` numbers are 0/1 marks of a missing value
    trends: tuple[int, ...] = ()  # numbers that count time
    target: TargetTransform = IDENTITY  # what has been done to y
    categories: tuple[Levels, ...] = ()  # what `places` count
    cycles: tuple[int, ...] = ()  # numbers that are a date's sines and cosines
    clock: tuple[int, ...] = ()  # numbers that say when a row happened
    in_years: bool = False  # the clock is a year, and then perhaps a month and a day
    vocabularies: tuple[int, ...] = ()  # how many words each text has
    median: bool = False  # is to be predicted, and not the mean
    screen: bool = False  # doubtful rows and values may be set aside
    trend: float | None = None  # of the market past the last row, if the user gave one
    blocked: bool = False  # the folds are stretches of time, the latest first
    signs: tuple[int, ...] = ()  # if any: 1 for each number that the prediction must not fall with, −1 not rise, else 0

    def holding(self, columns: Array, values: Array) -> "Layout":
        """Of batches that hold those numbers so. A constant needs no sign."""
        center, low, high = (np.where(columns, values, own) for own in (self.center, self.low, self.high))
        signs = tuple(np.where(columns, 0, self.signs).tolist())
        return replace(self, center=center, low=low, high=high, signs=signs)

    @property
    def relative(self) -> bool:
        """Whether errors are ratios, as a price's are."""
        return self.median and self.target.power == 0

    @property
    def most_levels(self) -> int:
        return max((len(levels.labels) for levels in self.categories), default=0)


class Rows(Protocol):
    """The training rows, wherever they are: in memory, in a streamed file or on a cluster."""

    @property
    def layout(self) -> Layout: ...

    @property
    def count(self) -> int: ...

    @property
    def whole(self) -> bool:
        """Whether `map` passes all the rows as one batch, and so leaves the threads to the model."""

    @property
    def validation(self) -> Batch | None:
        """Rows to check on, in place of the folds."""

    def map(self, summarise: Callable[[Batch], Result]) -> Iterator[Result]:
        """One result for each batch, in order."""

    def sample(self, limit: int) -> Batch:
        """Every row if there are at most `limit`, or else about that many, however the table was cut."""


@dataclass(frozen=True)
class InMemoryRows:
    """Rows that are already one Batch in memory."""

    batch: Batch
    layout: Layout
    validation: Batch | None = None
    whole: bool = True

    @property
    def count(self) -> int:
        return len(self.batch)

    def map(self, summarise: Callable[[Batch], Result]) -> Iterator[Result]:
        yield summarise(self.batch)

    def sample(self, limit: int) -> Batch:
        return self.batch[evenly(self.count, limit)]
