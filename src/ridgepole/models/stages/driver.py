"""The interface of a stage, and the one loop that fits a list of them.

A stage only says how it changes rows and predictions. The driver sees to the rest: that validation
rows pass through every stage too, that held-out predictions come back on the scale of the given
rows, and that a checkpoint from the middle of the fit is a whole model.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, Rows
from ridgepole.models.base import Fit, Job

AnyRows = TypeVar("AnyRows", bound=Rows)


class Stage(ABC, Generic[AnyRows]):
    """A step that is learned before a fit, and undone after it. By default it changes nothing."""

    @classmethod
    @abstractmethod
    def learn(cls, rows: AnyRows, job: Job) -> Self | None:
        """The stage for these training rows, or None if it has nothing to do."""

    def training_rows(self, rows: AnyRows) -> AnyRows:
        """The rows that it learned from, as the next stage is to see them."""
        return rows

    def validation_rows(self, batch: Batch) -> Batch:
        """Rows that it did not learn from, as the next stage is to see them."""
        return batch

    def undo(self, predicted: Array, batch: Batch, training: bool) -> Array:
        """The next stage's predictions for some of those rows, as predictions of their own `y`."""
        return predicted

    @abstractmethod
    def finish(self, fit: Fit, job: Job) -> Fit:
        """The next stage's fit, with this stage's part added to its predictor or its findings."""


@dataclass(frozen=True)
class _LearnedStage:
    """A stage that has been learned, and the rows on either side of it."""

    stage: Stage[Any]
    before: Rows
    after: Rows


def fit_in_stages(
    stages: Sequence[type[Stage[Any]]], fit_core: Callable[[Rows, Job], Fit], rows: Rows, job: Job
) -> Fit:
    """Learns each stage in turn, fits the core on what they leave, and undoes them in reverse."""
    steps = []
    for kind in stages:
        stage = kind.learn(rows, job)
        if stage is not None:
            steps.append(_LearnedStage(stage, rows, _rows_after(stage, rows)))
            rows = steps[-1].after

    def keep(best_so_far: Fit) -> None:
        assert job.keep is not None
        in_no_time = replace(job, deadline=-math.inf)  # a checkpoint must not hold training up
        job.keep(_undone(steps, best_so_far, in_no_time))

    core = fit_core(rows, replace(job, keep=keep) if job.keep else job)
    return _undone(steps, core, job)


def _rows_after(stage: Stage[Any], rows: Rows) -> Rows:
    after = stage.training_rows(rows)
    if rows.validation is None:
        return after
    return replace(after, validation=stage.validation_rows(rows.validation))


def _undone(steps: list[_LearnedStage], fit: Fit, job: Job) -> Fit:
    for step in reversed(steps):
        fit = step.stage.finish(_held_out_before(step, fit), job)
    return fit


def _held_out_before(step: _LearnedStage, fit: Fit) -> Fit:
    """The fit, with its held-out rows and predictions as they are before a step."""
    if step.after is step.before:
        return fit
    held, predicted = fit.validated()
    if held is None:
        return replace(fit, validation=None, held_out=None)
    given = step.before.validation
    training = given is None
    if given is None:
        given = step.before.sample(step.before.count)
    held = given.at(held.position)
    return replace(fit, validation=held, held_out=step.stage.undo(predicted, held, training))
