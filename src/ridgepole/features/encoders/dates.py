"""Dates: a trend in years, and a sine and a cosine for each cycle that they go through."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.columns.clock import YEAR
from ridgepole.features.columns.schema import Raw, Schema
from ridgepole.features.encoders.base import ColumnEncoder, Feature, TrainingColumns

# Each cycle's length in days, the phases that it is divided into, and the turns that tell it from the trend.
CYCLES = {"year": (YEAR, 12, 1.5), "week": (7.0, 7, 4), "day": (1.0, 12, 4)}
FEWEST_DAYS_APART = 14
FEWEST_PHASES = 4  # a sine, a cosine and the constant would fit any three


def _stand_for_months(days: Array) -> bool:
    """Dates that are weeks apart, such as the first or last of each month, fall on their weekdays by accident."""
    return bool(np.median(np.diff(np.unique(np.floor(days)))) > FEWEST_DAYS_APART)


@dataclass(frozen=True)
class Dates(ColumnEncoder):
    cycles: tuple[tuple[int, str], ...]  # a date's place among a Raw's numbers, and a key of CYCLES

    @classmethod
    def learn(cls, columns: TrainingColumns) -> Self | None:
        schema, numbers, cycles = columns.schema, columns.sample.numbers, []
        for j in range(len(schema.numbers), numbers.shape[1]):
            days, span = (
                numbers[~np.isnan(numbers[:, j]), j],
                columns.statistics.high[j] - columns.statistics.low[j],
            )
            for cycle, (length, phases, turns) in CYCLES.items():
                met = len(np.unique(np.floor(days % length / length * phases)))
                if (
                    span >= turns * length
                    and met >= FEWEST_PHASES
                    and (cycle == "year" or not _stand_for_months(days))
                ):
                    cycles.append((j, cycle))
        return cls(tuple(cycles)) if schema.dates else None

    def features(self, schema: Schema) -> list[Feature]:
        names = list(schema.kinds)
        return [Feature(name, f"{name} (year)", "trend") for name in schema.dates] + [
            Feature(names[j], f"{names[j]} ({wave} of {cycle})", "cycle")
            for j, cycle in self.cycles
            for wave in ("sin", "cos")
        ]

    def values(self, schema: Schema, raw: Raw, filled: Array) -> Array:
        angles = [2 * np.pi / CYCLES[cycle][0] * filled[:, j, None] for j, cycle in self.cycles]
        years = 1970 + filled[:, len(schema.numbers) :] / YEAR
        return np.hstack([years, *(wave(angle) for angle in angles for wave in (np.sin, np.cos))])
