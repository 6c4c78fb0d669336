"""Raw rows → a Batch: dates spread out, gaps filled, outliers clipped, levels numbered.

Everything here is learned from training rows alone.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ridgepole.arrays import Array, evenly, exact_center
from ridgepole.features.columns import Raw, Schema, Text, level_key
from ridgepole.features.matrix import Batch, Layout
from ridgepole.tables import MISSING_WORDS

YEAR = 365.2425
CYCLES = {"year": YEAR, "week": 7.0, "day": 1.0}  # in days
FAR = 0.5  # of a column's training range, beyond either end
BLANK = "(missing)"


@dataclass(frozen=True)
class ColumnStatistics:
    """What must be known of every training row, not only of a sample."""

    rows: int
    low: Array  # NaN for a column with no values
    high: Array
    gaps: Array
    spellings: tuple[Counter[str | None], ...]

    @staticmethod
    def of(raw: Raw) -> "ColumnStatistics":
        numbers, gaps = raw.numbers, np.zeros(raw.numbers.shape[1], int)
        low, high = numbers.min(axis=0, initial=np.inf), numbers.max(axis=0, initial=-np.inf)
        if len(holed := np.flatnonzero(np.isnan(low))):
            some = numbers.T[holed]
            low[holed], high[holed] = np.fmin.reduce(some, axis=1), np.fmax.reduce(some, axis=1)
            gaps[holed] = np.isnan(some).sum(axis=1)
        spellings = tuple(Counter[str | None]() for _ in raw.texts)
        for counter, text in zip(spellings, raw.texts, strict=True):
            for value, count in zip(text.values, np.bincount(text.index).tolist(), strict=False):
                if count:
                    counter[value] += count
        low[low == np.inf], high[high == -np.inf] = np.nan, np.nan
        return ColumnStatistics(len(raw), low, high, gaps, spellings)

    def __add__(self, other: "ColumnStatistics") -> "ColumnStatistics":
        spellings = tuple(mine + theirs for mine, theirs in zip(self.spellings, other.spellings, strict=True))
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return ColumnStatistics(self.rows + other.rows, low, high, self.gaps + other.gaps, spellings)


@dataclass(frozen=True)
class Levels:
    """A category's levels, the commonest first. The label "" is the missing value."""

    labels: tuple[str, ...]
    counts: Array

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


@dataclass(frozen=True)
class Encoder:
    """A Batch's numbers are the Raw's (a date as a year), then each cycle's sine and cosine, then the gap flags."""

    schema: Schema
    fill: Array  # for each of a Raw's numbers: the median
    floor: Array  # and the limits that it is held to
    ceiling: Array
    low: Array  # and its range in training
    high: Array
    flagged: Array  # those that had gaps in training
    cycles: tuple[tuple[int, str], ...]  # a date's column, and a key of CYCLES
    levels: tuple[Levels, ...]

    def encode(self, raw: Raw, training: bool = False) -> Batch:
        """`training` rows are known to be within range, so need no check to pass through uncopied."""
        numbers, flags = raw.numbers, []
        if self._always_alters or not (training or self._within_limits(numbers)):
            gaps = np.isnan(numbers)
            numbers = np.minimum(np.maximum(numbers, self.floor), self.ceiling)
            np.copyto(numbers, self.fill, where=gaps)
            flags = [gaps[:, self.flagged]] * bool(len(self.flagged))
        angles = [2 * np.pi / CYCLES[cycle] * numbers[:, j, None] for j, cycle in self.cycles]
        if self.schema.dates:
            numbers[:, len(self.schema.numbers) :] = 1970 + numbers[:, len(self.schema.numbers) :] / YEAR
        if angles or flags:
            numbers = np.hstack([numbers, *(wave(angle) for angle in angles for wave in (np.sin, np.cos)), *flags])
        codes = np.empty((len(raw), len(self.levels)), np.int32)
        for j, (levels, text) in enumerate(zip(self.levels, raw.texts, strict=True)):
            codes[:, j] = levels.codes(text)
        return Batch(numbers, codes)

    def _within_limits(self, numbers: Array) -> bool:
        floor, ceiling = self._tightest
        return bool(numbers.min(initial=np.inf) >= floor and numbers.max(initial=-np.inf) <= ceiling)  # NaN fails

    @cached_property
    def _tightest(self) -> tuple[float, float]:
        return self.floor.max(initial=-np.inf), self.ceiling.min(initial=np.inf)

    @cached_property
    def _always_alters(self) -> bool:
        clips = (self.floor > self.low) | (self.ceiling < self.high) | np.isnan(self.low)
        return bool(self.schema.dates or len(self.flagged) or clips.any())

    def names(self) -> list[tuple[str, str]]:
        """For each of a Batch's numbers: the column that it comes from, and its own name."""
        columns = [*self.schema.numbers, *self.schema.dates]
        return [
            *((name, name) for name in self.schema.numbers),
            *((name, f"{name} (year)") for name in self.schema.dates),
            *((columns[j], f"{columns[j]} ({wave} of {cycle})") for j, cycle in self.cycles for wave in ("sin", "cos")),
            *((columns[j], f"{columns[j]} (missing)") for j in self.flagged),
        ]

    def layout(self, scale: str, sample: Batch, time: tuple[str, ...] = ()) -> Layout:
        low, high = replace(self, levels=()).encode(Raw(np.array([self.low, self.high]))).numbers
        raw, waves = len(self.fill), 2 * len(self.cycles)
        low[raw:], high[raw:] = np.where(np.arange(len(low) - raw) < waves, -1, 0), 1
        center = np.where(low == high, low, exact_center(sample.numbers))
        clock = [self.schema.numbers.index(name) for name in time[:1] if name in self.schema.numbers]
        trends = (*clock, *range(len(self.schema.numbers), raw))
        levels = tuple(len(levels.labels) for levels in self.levels)
        return Layout(scale, center, low, high, float(exact_center(sample.y)), levels, len(self.flagged), trends)

    def beyond(self, raw: Raw) -> Array:
        """(rows, numbers): how far each value is outside the training range, in ranges. 0 for a constant column."""
        width = np.where(self.high > self.low, self.high - self.low, np.inf)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.fmax(np.maximum(self.low - raw.numbers, raw.numbers - self.high) / width, 0)

    def warnings(self, raw: Raw) -> list[str | None]:
        """For each row, what about it training never saw."""
        names, found = list(self.schema.kinds), np.full(len(raw), "", object)
        new_gaps = np.isnan(raw.numbers) & ~np.isnan(self.low)
        new_gaps[:, self.flagged] = False
        for marks, says in (
            (new_gaps, "is missing"),
            (self.beyond(raw) > FAR, "is far outside the training range"),
        ):
            for j in np.flatnonzero(marks.any(axis=0)).tolist():
                found[marks[:, j]] += f"; {names[j]} {says}"
        for name, levels, text in zip(self.schema.texts, self.levels, raw.texts, strict=True):
            if len(rows := np.flatnonzero(levels.codes(text) < 0)):
                values = [text.values[i] for i in text.index[rows]]
                found[rows] += np.array(
                    [f'; {name} "{v}" was not in training' if v else f"; {name} is missing" for v in values],
                    object,
                )
        return [text[2:] or None for text in found]


def fences(values: Array) -> tuple[float, float]:
    """Q1 − 1.5 IQR and Q3 + 1.5 IQR; none for a column of two values, or one whose IQR is 0."""
    values = values[~np.isnan(values)]
    if not len(values) or ((values == values.min()) | (values == values.max())).all():
        return -np.inf, np.inf
    first, third = np.quantile(values, [0.25, 0.75])
    return (first - 1.5 * (third - first), third + 1.5 * (third - first)) if third > first else (-np.inf, np.inf)


def learn_encoder(schema: Schema, statistics: ColumnStatistics, sample: Raw, clip: bool) -> Encoder:
    low, high = np.nan_to_num(statistics.low), np.nan_to_num(statistics.high)
    fill = np.median(sample.numbers[evenly(len(sample), 2001)], axis=0)
    for j in np.flatnonzero(statistics.gaps).tolist():
        known = sample.numbers[~np.isnan(sample.numbers[:, j]), j]
        fill[j] = np.median(known) if len(known) else low[j]
    # Wide enough to change no real value, and narrow enough to keep powers finite. A constant stays constant.
    with np.errstate(over="ignore"):
        floor, ceiling = low - 1e12 * (high - low), high + 1e12 * (high - low)
    for j in range(len(schema.numbers) if clip else 0):
        below, above = fences(sample.numbers[:, j])
        floor[j], ceiling[j] = max(floor[j], below), min(ceiling[j], above)
    cycles = []
    for j in range(len(schema.numbers), len(fill)):
        days = sample.numbers[~np.isnan(sample.numbers[:, j]), j]
        for cycle, length in CYCLES.items():
            # A cycle must have come round again, or it cannot be told from the trend.
            phases = len(np.unique(np.floor(days % length / length * (12 if cycle != "week" else 7))))
            if high[j] - low[j] >= (1.5 if cycle == "year" else 4) * length and phases >= 4:
                cycles.append((j, cycle))
    flagged = np.flatnonzero((statistics.gaps > 0) & (statistics.gaps < statistics.rows))
    levels = tuple(map(Levels.of, statistics.spellings))
    return Encoder(schema, fill, floor, ceiling, statistics.low, statistics.high, flagged, tuple(cycles), levels)
