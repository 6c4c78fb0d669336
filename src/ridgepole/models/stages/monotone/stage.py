"""Taking the constrained columns' effect out, so that the rest of the model never sees them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, InMemoryRows
from ridgepole.models.base import Fit, Job
from ridgepole.models.network.deep import fit_deep
from ridgepole.models.recipes import DeepRecipe
from ridgepole.models.stages.correct import CorrectStage
from ridgepole.models.stages.driver import Stage, fit_in_stages
from ridgepole.models.stages.extrapolate import ExtrapolateStage
from ridgepole.models.stages.monotone.block import Block, Monotone
from ridgepole.models.stages.monotone.fit import fit_block

FREE_MODEL_TIME = 0.3  # of a time limit


@dataclass(frozen=True)
class MonotoneStage(Stage[InMemoryRows]):
    block: Block
    constrained: Array  # whether each number is
    still: Array  # the value that later stages see in place of each
    positions: Array  # of the training rows
    out_of_fold: Array  # each one's value of the block, fitted without its fold

    @classmethod
    def learn(cls, rows: InMemoryRows, job: Job) -> Self | None:
        if not any(rows.options.signs):
            return None
        constrained = np.array(rows.options.signs) != 0
        still = np.median(rows.batch.numbers, axis=0)
        control = _worth_of_free_columns(rows, constrained, still, job)
        block, out_of_fold = fit_block(rows, control)
        return cls(block, constrained, still, rows.batch.position, out_of_fold)

    def training_rows(self, rows: InMemoryRows) -> InMemoryRows:
        return replace(
            rows,
            batch=self._less(rows.batch, self.out_of_fold),
            layout=rows.layout.holding(self.constrained, self.still),
            options=rows.options.freeing(self.constrained),
        )

    def validation_rows(self, batch: Batch) -> Batch:
        return self._less(batch, self.block(batch))

    def _less(self, batch: Batch, effect: Array) -> Batch:
        return replace(batch.holding(self.constrained, self.still), y=batch.y - effect)

    def undo(self, predicted: Array, batch: Batch, training: bool) -> Array:
        if training:
            return predicted + self.out_of_fold[self.positions.searchsorted(batch.position)]
        return predicted + self.block(batch)

    def finish(self, fit: Fit, job: Job) -> Fit:
        return replace(fit, predictor=Monotone(fit.predictor, self.block, self.still))


def _worth_of_free_columns(rows: InMemoryRows, constrained: Array, still: Array, job: Job) -> Array:
    """What an unconstrained model gives each row, were its constrained columns all typical.

    Large houses stand in dear places, and an additive model of place would leave some of its effect
    to size. With this as a control term, the block is credited only with what size itself adds.
    """
    layout = rows.layout
    free_numbers = (layout.high > layout.low) & ~constrained
    if not (free_numbers.any() or layout.levels or layout.vocabularies):
        return np.zeros(rows.count)
    free_model = fit_in_stages(
        [ExtrapolateStage, CorrectStage],
        partial(fit_deep, DeepRecipe()),
        replace(rows, options=rows.options.freeing(constrained)),
        replace(job.share(FREE_MODEL_TIME), keep=None),
    )
    return free_model.predictor.predict(rows.batch.holding(constrained, still), job.workers.threads)
