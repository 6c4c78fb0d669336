"""What every model is given and gives back."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np

from ridgepole.arrays import Array, slices
from ridgepole.features.batch import Batch, Layout
from ridgepole.interrupts import Stop
from ridgepole.models.details import Details
from ridgepole.settings import Model
from ridgepole.workers import Workers

SAMPLE_CELLS = 24_000_000  # what a model that needs its rows in memory may hold
WORD_CELLS = 20  # that a text's words are reckoned at
SLICE_ROWS = 2048  # stay in the cache, and are enough to hide the cost of a call
VALIDATION_ROWS = 20_000  # enough held-out rows to blend members and calibrate ranges


class Predictor(ABC):
    """A trained model: a frozen dataclass of arrays, which the model file stores field by field."""

    @abstractmethod
    def predict(self, batch: Batch, threads: int = 1) -> Array:
        """(rows,) float64. Each row's value is the same, to the bit, in any batch."""

    @abstractmethod
    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        """Whether its parts agree with each other, and with batches of this shape.

        Compiled code trusts that they do, so a loaded model is asked first.
        """

    def __getstate__(self) -> dict[str, Any]:
        """Only the fields are pickled. What is cached beside them may suit this processor alone."""
        record: Any = self
        return {item.name: getattr(self, item.name) for item in fields(record)}


@dataclass(frozen=True)
class Job:
    """The circumstances of one fit: who does the work, and how long it may take."""

    workers: Workers = field(default_factory=Workers)
    seed: int = 0
    deadline: float = math.inf  # on the `time.time` clock, which a cluster's workers share
    stop: Stop = field(default_factory=Stop)
    lean: bool = False  # only the predictor is wanted: no held-out predictions or standard errors
    keep: Callable[["Fit"], None] | None = None  # receives the best model so far, now and then

    def seconds_left(self) -> float:
        return -math.inf if self.stop.asked else self.deadline - time.time()

    def share(self, part: float) -> "Job":
        """This job with only `part` of the time that is left."""
        return replace(self, deadline=time.time() + part * max(self.seconds_left(), 0.0))


class Doubts(NamedTuple):
    """The rows that were set aside, the worst first."""

    positions: Array
    too_high: Array


@dataclass(frozen=True)
class Fit:
    """A predictor, and what is known about how it does on rows that it did not see."""

    predictor: Predictor
    details: Details
    chosen: Model  # settings that repeat this fit's choices on other rows
    validation: Batch | None = None
    held_out: Array | None = None  # for each of those rows, a prediction made without it, or NaN
    excess: float = 0.0  # by which their mean squared error is known to overstate the predictor's
    doubts: Doubts | None = None
    pairs: tuple[tuple[int, int], ...] = ()  # of categories that were found to matter together
    clusters: Array | None = None  # for each row, which of a kernel's centres it is in

    def validated(self) -> tuple[Batch | None, Array]:
        """The rows that have a held-out prediction, if any do, and those predictions."""
        if self.validation is None or self.held_out is None:
            return None, np.zeros(0)
        known = np.isfinite(self.held_out)
        if not known.any():
            return None, np.zeros(0)
        if known.all():
            return self.validation, self.held_out
        return self.validation[np.flatnonzero(known)], self.held_out[known]


def sample_limit(layout: Layout, extra_columns: int = 0) -> int:
    """The most rows that a model may hold in memory."""
    columns = len(layout.center) + len(layout.levels) + WORD_CELLS * len(layout.vocabularies)
    bookkeeping = 4  # the target, the weight, the group and the position
    return SAMPLE_CELLS // (columns + extra_columns + bookkeeping)


def kernel_limit(layout: Layout) -> int:
    """The kernel keeps each row four times over: in three terms, and in overlapping leaves."""
    return sample_limit(layout) // 4


def in_slices(
    run: Callable[[Any], Array], rows: Any, threads: int, size: int = SLICE_ROWS
) -> Array:
    """`run` on each slice of the rows, on parallel threads, joined along the last axis."""
    if len(rows) <= size:
        return run(rows)
    results = Workers(threads).map(lambda some: run(rows[some]), slices(len(rows), size))
    return np.concatenate(list(results), axis=-1)
