"""The stage that carries a curved model on beyond the training range.

A curve's own end is a poor guide: few rows are there, and it flattens. So a row that is outside is
moved in to an anchor, and from there in again. Its prediction lies on the line through the model's
values at those two points:

    inner ········· near ········· edge ·············· given
          one step          `steps` more such steps
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ridgepole.arrays import Array, extremes
from ridgepole.features.batch import Batch, InMemoryRows
from ridgepole.models.base import SLICE_ROWS, Fit, Job, Predictor, in_slices
from ridgepole.models.stages.driver import Stage
from ridgepole.models.stages.winsorise import ColumnRanges, Logarithms, Winsoriser

OVERSHOOT = 1.0  # by which a logarithm may pass the training targets: a factor of 2.7
MOST_AT_ONCE = 4 * SLICE_ROWS  # rows; each slice pays once more for the few that are outside
FARTHEST = 1e6  # steps of the line


@dataclass(frozen=True)
class ExtrapolateStage(Stage[InMemoryRows]):
    winsoriser: Winsoriser
    logged: bool  # the target is a logarithm
    limits: tuple[float, float]

    @classmethod
    def learn(cls, rows: InMemoryRows, job: Job) -> Self:
        low, high = rows.batch.target_range()
        winsoriser = Winsoriser.learn(rows.batch, rows.layout, rows.options)
        return cls(winsoriser, rows.layout.target.power == 0, (low - OVERSHOOT, high + OVERSHOOT))

    def training_rows(self, rows: InMemoryRows) -> InMemoryRows:
        batch = self.winsoriser(rows.batch)
        low, high = extremes(batch.numbers)
        layout = replace(
            rows.layout,
            center=np.where(low == high, low, batch.numbers.mean(axis=0)),
            low=low,
            high=high,
            target_center=float(np.median(batch.y)),
        )
        return InMemoryRows(batch, layout, rows.options)

    def validation_rows(self, batch: Batch) -> Batch:
        return self.winsoriser(batch)

    def undo(self, predicted: Array, batch: Batch, training: bool) -> Array:
        return np.clip(predicted, *self.limits) if self.logged else predicted

    def finish(self, fit: Fit, job: Job) -> Fit:
        ranges, logarithms = self.winsoriser.ranges, self.winsoriser.logarithms
        predictor = Extrapolating(fit.predictor, ranges, logarithms, self.logged, self.limits)
        return replace(fit, predictor=predictor)


class _Line(NamedTuple):
    """Two points inside the range, for each row that is outside. Each is (rows, numbers)."""

    near: Array
    inner: Array
    given: Array  # where the row is, in the columns that are extrapolated; `near` in the others
    column_steps: Array  # how many steps each column alone would ask for


@dataclass(frozen=True)
class Extrapolating(Predictor):
    inner: Predictor
    ranges: ColumnRanges
    logarithms: Logarithms
    logged: bool  # the model's values are logarithms
    limits: tuple[float, float]  # of those within the range; a logarithm that overshoots is far off

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        slices = threads * math.ceil(
            len(batch) / (threads * MOST_AT_ONCE)
        )  # as many to each thread
        size = max(math.ceil(len(batch) / max(slices, 1)), SLICE_ROWS)
        return in_slices(self._predict, batch, threads, size)

    def _predict(self, batch: Batch) -> Array:
        held = self.ranges.held(batch)
        predicted = self._within(held)
        if held is batch:
            return predicted
        rows = np.flatnonzero((held.numbers != batch.numbers).any(axis=1))
        far = self._extrapolated(batch.numbers[rows], held.numbers[rows])
        some = far.any(axis=1)
        if some.any():
            rows = rows[some]
            line = self._line(batch.numbers[rows], held.numbers[rows], far[some])
            predicted[rows] = self._along(line, batch[np.tile(rows, 2)])
        return predicted

    def _within(self, batch: Batch) -> Array:
        predicted = self.inner.predict(self.logarithms(batch))
        if not self.logged:
            return predicted
        return np.minimum(np.maximum(predicted, self.limits[0]), self.limits[1])

    def _extrapolated(self, given: Array, edge: Array) -> Array:
        """Which values are outside and believed. One is a slip if its partner is ordinary."""
        ranges = self.ranges
        base = np.where(given > edge, ranges.bases[1], ranges.bases[0])
        in_a_tail = (given <= ranges.anchors[0]) | (given >= ranges.anchors[1])
        return (given != edge) & (base != edge) & in_a_tail[:, ranges.partners]

    def _line(self, given: Array, edge: Array, far: Array) -> _Line:
        anchor = np.where(given > edge, self.ranges.anchors[1], self.ranges.anchors[0])
        base = np.where(given > edge, self.ranges.bases[1], self.ranges.bases[0])
        # `near` moves in only as far as the row is out, so predictions do not jump at the edge.
        mirrored = np.clip(2 * edge - given, np.minimum(edge, anchor), np.maximum(edge, anchor))
        near = np.where(far, mirrored, edge)
        given = np.where(far, given, near)
        column_steps = (given - near) / np.where(far, near - base, 1)
        inner = near - (given - near) / column_steps.max(axis=1, keepdims=True)
        return _Line(near, inner, given, column_steps)

    def _along(self, line: _Line, rows_twice: Batch) -> Array:
        points = replace(rows_twice, numbers=np.vstack([line.near, line.inner]))
        at_near, at_inner = self._within(points).reshape(2, -1)
        change = at_near - at_inner
        steps = np.minimum(line.column_steps.max(axis=1), FARTHEST)
        if not self.logged:
            return at_near + steps * change
        # A power law, as of price by area, unless a line in the target's own units is gentler.
        by_power_law = abs(change) * _steps_in_logarithms(line, steps)
        by_line = np.log1p(-steps * np.expm1(-abs(change)))
        return at_near + np.sign(change) * np.minimum(by_power_law, by_line)

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        partners = self.ranges.partners
        sound = len(partners) == numbers and bool((partners < numbers).all())
        return sound and self.inner.fits(numbers, levels)


def _steps_in_logarithms(line: _Line, steps: Array) -> Array:
    """The steps from `near` to the row, measured in ratios where a column is a growing size."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.log(line.given / line.near) / np.log(line.near / line.inner)
    growing = (line.given > line.near) & (line.inner > 0)
    by_column = np.fmin(np.where(growing, ratios, np.inf), steps[:, None])
    # A column that is only just outside has little say in the law.
    say = (line.column_steps / line.column_steps.max(axis=1, keepdims=True)) ** 2
    return (say * by_column).sum(axis=1) / say.sum(axis=1)
