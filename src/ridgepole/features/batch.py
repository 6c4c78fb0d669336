"""What a model receives: batches of plain arrays, with no files and no column names."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from ridgepole.arrays import Array, evenly, exact_center, take
from ridgepole.features.columns.levels import Levels
from ridgepole.features.target import IDENTITY, TargetTransform
from ridgepole.settings import FEWEST_ROWS_HELD

Result = TypeVar("Result")

FOLDS = 10
_ABSENT: Any = None  # stands for an array that a batch has only if it is needed


@dataclass(frozen=True)
class Batch:
    """Some rows. Only `numbers`, `codes`, `places` and `words` are needed to predict."""

    numbers: Array  # (rows, numbers) float64 in the table's own units, with gaps filled
    codes: Array  # (rows, categories) int32; 0 is the commonest level, and -1 an unseen one
    y: Array = _ABSENT  # (rows,) the target
    weight: Array | None = None
    fold: Array = _ABSENT  # (rows,) in 0…FOLDS-1
    group: Array | None = None  # (rows,); rows that share a value are always held out together
    position: Array = _ABSENT  # (rows,) rising: each row's place in its table
    places: Array = _ABSENT  # like `codes`, but telling apart the rare levels that share a code
    words: Any = None  # a sparse (rows, words of every vocabulary) matrix

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Any) -> "Batch":
        parts: list[Any] = [part if part is None else take(part, rows) for part in self._parts()]
        return Batch(*parts)

    def at(self, positions: Array) -> "Batch":
        """The rows that stand at these places in their table."""
        return self[self.position.searchsorted(positions)]

    def holding(self, columns: Array, values: Array) -> "Batch":
        """These rows, with each of the marked numbers held constant at its entry in `values`."""
        return replace(self, numbers=np.where(columns, values, self.numbers))

    def relative_weight(self) -> Array:
        """Each row's weight, with a mean of 1."""
        return np.ones(len(self)) if self.weight is None else self.weight / self.weight.mean()

    def target_range(self) -> tuple[float, float]:
        """About the lowest and the highest target, though neither is any one row's.

        So a model can hold these as its limits. Each is the mean of the three outermost targets,
        and as far again as that lies beyond the mean of the next three.
        """
        y = self.y
        if self.group is not None:  # copies of a row count once
            y = np.unique(self.group + 1j * y).imag
        y = np.sort(y)
        return _outer_end(y), _outer_end(y[::-1])

    def _parts(self) -> list[Any]:
        return [getattr(self, item.name) for item in fields(self)]

    @staticmethod
    def join(batches: "list[Batch]") -> "Batch":
        if len(batches) == 1:
            return batches[0]
        by_field = zip(*(batch._parts() for batch in batches), strict=True)
        return Batch(*map(_stacked, by_field))


def _outer_end(outermost_first: Array) -> float:
    count = max(min(FEWEST_ROWS_HELD, len(outermost_first) // 2), 1)
    outer = exact_center(outermost_first[:count])
    inner = exact_center(outermost_first[: 2 * count][-count:])
    return float(2 * outer - inner)


def _stacked(parts: Any) -> Any:
    if parts[0] is None:
        return None
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    from scipy.sparse import vstack

    return vstack(parts, format="csr")


@dataclass(frozen=True)
class Layout:
    """Facts about a Batch's columns, as the training rows showed them.

    A column is known by its place among the Batch's numbers, or among its categories.
    """

    center: Array  # (numbers,) about the mean, and exactly the value of a constant column
    low: Array  # (numbers,)
    high: Array  # (numbers,)
    target_center: float = 0.0  # about the target's mean
    target: TargetTransform = IDENTITY  # what has been done to y
    levels: tuple[int, ...] = ()  # how many codes each category has
    categories: tuple[Levels, ...] = ()  # what `places` count
    pairs: tuple[tuple[int, int], ...] = ()  # of categories that are known to matter together
    vocabularies: tuple[int, ...] = ()  # how many words each text has
    flags: int = 0  # the last `flags` numbers are 0/1 marks of a missing value
    trends: tuple[int, ...] = ()  # numbers that count time
    cycles: tuple[int, ...] = ()  # numbers that are a date's sines and cosines
    clock: tuple[int, ...] = ()  # numbers that together say when a row happened
    clock_units: tuple[float, ...] = ()  # the years in one unit of each; none without a calendar

    def holding(self, columns: Array, values: Array) -> "Layout":
        """The layout of batches whose marked numbers are held constant at `values`."""
        return replace(
            self,
            center=np.where(columns, values, self.center),
            low=np.where(columns, values, self.low),
            high=np.where(columns, values, self.high),
        )

    @property
    def most_levels(self) -> int:
        """The number of levels in the largest category."""
        return max((len(levels.labels) for levels in self.categories), default=0)


@dataclass(frozen=True)
class FitOptions:
    """What is asked of a fit, whatever the model."""

    scale: str = "none"  # standard, minmax or none
    loss: str = "mse"  # or mae; or relative, which is mae on the target's logarithm
    screen: bool = False  # doubtful rows and outlying values may be set aside
    trend: float | None = None  # of the market past the last row, if the user gave one
    folds_in_time: bool = False  # the folds are stretches of time, the latest first
    # Empty, or for each number: 1 if the prediction must not fall with it, −1 if it must not rise,
    # and 0 if it is free.
    signs: tuple[int, ...] = ()

    @property
    def median(self) -> bool:
        """Whether the median is to be predicted, and not the mean."""
        return self.loss != "mse"

    @property
    def relative(self) -> bool:
        """Whether errors are ratios, as a price's are."""
        return self.loss == "relative"

    def freeing(self, columns: Array) -> "FitOptions":
        """These options with no constraint on the marked numbers."""
        return replace(self, signs=tuple(np.where(columns, 0, self.signs).tolist()))


class Rows(Protocol):
    """The training rows, wherever they are: in memory, in a streamed file or on a cluster."""

    @property
    def layout(self) -> Layout: ...

    @property
    def options(self) -> FitOptions: ...

    @property
    def count(self) -> int: ...

    @property
    def whole(self) -> bool:
        """Whether `map` passes all the rows as one batch, and leaves the threads to the model."""

    @property
    def validation(self) -> Batch | None:
        """Rows to check on, in place of the folds."""

    def map(self, summarise: Callable[[Batch], Result]) -> Iterator[Result]:
        """One result for each batch, in order."""

    def sample(self, limit: int) -> Batch:
        """Every row if there are at most `limit`, or else about that many."""


@dataclass(frozen=True)
class InMemoryRows:
    """Rows that are already one Batch in memory."""

    batch: Batch
    layout: Layout
    options: FitOptions = field(default_factory=FitOptions)
    validation: Batch | None = None
    whole: bool = True

    @staticmethod
    def sampled(rows: Rows, limit: int) -> "InMemoryRows":
        """At most about `limit` of any rows, with all that is known and asked of them."""
        return InMemoryRows(rows.sample(limit), rows.layout, rows.options, rows.validation)

    @property
    def count(self) -> int:
        return len(self.batch)

    def map(self, summarise: Callable[[Batch], Result]) -> Iterator[Result]:
        yield summarise(self.batch)

    def sample(self, limit: int) -> Batch:
        return self.batch[evenly(self.count, limit)]
