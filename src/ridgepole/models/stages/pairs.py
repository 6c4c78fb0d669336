"""The stage that finds categories which matter together, such as a block and its street."""

from dataclasses import dataclass, replace
from typing import Self

from ridgepole.models.additive.pairs import LARGE, find_pairs
from ridgepole.models.base import Fit, Job
from ridgepole.models.stages.driver import Stage
from ridgepole.models.stages.pilot import PilotedRows


@dataclass(frozen=True)
class PairsStage(Stage[PilotedRows]):
    """It adds them to the layout, and so every later additive fit has a term for each cell."""

    pairs: tuple[tuple[int, int], ...]

    @classmethod
    def learn(cls, rows: PilotedRows, job: Job) -> Self | None:
        if sum(len(levels.labels) >= LARGE for levels in rows.layout.categories) < 2:
            return None
        pairs = find_pairs(rows.batch, rows.layout, rows.pilot.fit.residuals)
        return cls(pairs) if pairs else None

    def training_rows(self, rows: PilotedRows) -> PilotedRows:
        return replace(rows, layout=replace(rows.layout, pairs=self.pairs))

    def finish(self, fit: Fit, job: Job) -> Fit:
        return replace(fit, pairs=self.pairs)
