"""Dates: a trend in years, and a sine and a cosine for each cycle that they go through."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.columns.clock import EPOCH, YEAR
from ridgepole.features.columns.schema import Raw, Schema
from ridgepole.features.encoders.base import ColumnEncoder, Feature, TrainingColumns


class Cycle(NamedTuple):
    days: float  # in one turn
    phases: int  # that a turn is divided into, to see how much of it the dates cover
    turns: float  # that the dates must span, to tell it from the trend


CYCLES = {"year": Cycle(YEAR, 12, 1.5), "week": Cycle(7.0, 7, 4), "day": Cycle(1.0, 12, 4)}
FEWEST_PHASES = 4  # a sine, a cosine and the constant would fit any three
WEEKS_APART = 14  # days


@dataclass(frozen=True)
class Dates(ColumnEncoder):
    cycles: tuple[tuple[int, str], ...]  # a date's place among a Raw's numbers, and a key of CYCLES

    @classmethod
    def learn(cls, columns: TrainingColumns) -> Self | None:
        if not columns.schema.dates:
            return None
        numbers = columns.sample.numbers
        spans = columns.statistics.high - columns.statistics.low
        cycles = []
        for j in range(len(columns.schema.numbers), numbers.shape[1]):
            days = numbers[~np.isnan(numbers[:, j]), j]
            cycles += [(j, name) for name in CYCLES if _go_through(days, spans[j], name)]
        return cls(tuple(cycles))

    def features(self, schema: Schema) -> list[Feature]:
        names = list(schema.kinds)
        trends = [Feature(name, f"{name} (year)", "trend") for name in schema.dates]
        waves = [
            Feature(names[j], f"{names[j]} ({wave} of {cycle})", "cycle")
            for j, cycle in self.cycles
            for wave in ("sin", "cos")
        ]
        return trends + waves

    def values(self, schema: Schema, raw: Raw, filled: Array) -> Array:
        columns = [EPOCH.year + filled[:, len(schema.numbers) :] / YEAR]
        for j, cycle in self.cycles:
            angle = 2 * np.pi / CYCLES[cycle].days * filled[:, j, None]
            columns += [np.sin(angle), np.cos(angle)]
        return np.hstack(columns)


def _go_through(days: Array, span: float, name: str) -> bool:
    """Whether some dates go through a cycle often and finely enough for a model to learn it."""
    cycle = CYCLES[name]
    phases = np.unique(np.floor(days % cycle.days / cycle.days * cycle.phases))
    if not (span >= cycle.turns * cycle.days and len(phases) >= FEWEST_PHASES):
        return False
    # Dates that are weeks apart, such as the firsts of months, fall on their weekdays by accident.
    return name == "year" or np.median(np.diff(np.unique(np.floor(days)))) <= WEEKS_APART
