"""One of `deep`'s networks in training: without its fold, and then briefly on every row."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ridgepole.arrays import Array
from ridgepole.interrupts import Stop
from ridgepole.models.inputs.training import TrainingInputs
from ridgepole.models.network.ensemble import Ensemble
from ridgepole.models.network.training import Examples, Plan, Trainer, initial_parameters

CHECKS, CHECK_ROWS = 20, 5000  # times that a network looks at its validation rows, and how many of them
FEWEST_CHECKS = 5  # when time is short
FINISHING_RATE = 0.4  # of the first rate; from 0.15 to 0.5 the error hardly changes
LATE = 0.7  # of the checks


@dataclass(frozen=True)
class Course:
    """One network's training, seen at CHECKS even steps."""

    fold: int
    parameters: Array  # (CHECKS, parameters)
    losses: Array  # (CHECKS,) summed over its validation rows
    rows: Array  # those rows
    inputs: Array  # and its inputs for them
    finished: Array  # the last parameters, which may since have learned from those rows too

    def best(self, judges: list["Course"]) -> Array:
        """Its weights at the check where the judges' validation loss was least."""
        return self.parameters[_best_check(judges)]


def _best_check(courses: list[Course]) -> int:
    return int(np.argmin(sum(course.losses for course in courses)))


def still_improving(courses: list[Course]) -> bool:
    return _best_check(courses) >= LATE * CHECKS


def final_weights(courses: list[Course]) -> Array:
    """Each network's best weights; or its last, if it was still improving late, or they all were on the whole."""
    together = still_improving(courses)
    return np.array([own.finished if together or still_improving([own]) else own.best([own]) for own in courses])


@dataclass(frozen=True)
class CourseRunner:
    """Trains one network, wherever it is sent."""

    ensemble: Ensemble
    plan: Plan
    finishing: float  # the share of the plan's steps that come last, on every row
    data: Examples
    fold: Array  # FOLDS marks the rows of a validation table
    seed: int
    stop: Stop
    nested: TrainingInputs | None  # where there is a target encoding, which must not see the network's fold

    def __call__(self, task: tuple[int, int, float]) -> Course | None:
        """The task is a network's number, its fold and its deadline. None if time ran out first."""
        network, fold, deadline = task
        if network and (self.stop.asked or time.time() >= deadline):
            return None
        random, shape, own = np.random.default_rng([self.seed, network]), self.ensemble.shape, self.fold == fold
        data = self.data
        if self.nested:
            data, (columns, values) = data._replace(inputs=data.inputs.copy()), self.nested.bounded_without(own)
            data.inputs[:, shape.embedded + columns] = values

        def trainer_on(rows: Array, validation: Array, start: Array, share: float, rate: float) -> Trainer:
            batches, steps = -(-len(rows) // self.plan.batch), round(share * self.plan.steps)
            batch = -(-len(rows) // batches)  # no small, noisy last batch
            plan = self.plan._replace(rate=rate, batch=batch, steps=steps, round=max(steps // CHECKS, 1))
            return Trainer(shape, plan, data, rows, validation[:CHECK_ROWS], start, int(random.integers(2**62)))

        validation, start, kept = np.flatnonzero(own), initial_parameters(shape, random), list[Array]()
        trainer = trainer_on(np.flatnonzero(~own), validation, start, 1 - self.finishing, self.plan.rate)
        now = time.time()
        for _ in self._bursts(trainer, now + (1 - self.finishing) * (deadline - now)):
            if len(trainer.validation_losses) > len(kept):
                kept.append(trainer.run.parameters.copy())
        kept, losses = kept or [trainer.run.parameters], np.array(trainer.validation_losses or [0.0])
        even = (np.arange(1, CHECKS + 1) * len(kept) - 1) // CHECKS
        losses = np.nan_to_num(losses[even], nan=np.inf) * len(trainer.validation.y)
        finished = kept[-1].copy()
        if self.finishing and not self.stop.asked and time.time() < deadline:
            rate = FINISHING_RATE * self.plan.rate
            list(
                self._bursts(trainer_on(np.arange(len(own)), validation[:0], finished, self.finishing, rate), deadline)
            )
        return Course(fold, np.array(kept)[even], losses, validation, data.inputs[validation], finished)

    def _bursts(self, trainer: Trainer, deadline: float) -> Iterator[None]:
        """Trains its parameters in place, with the plan cut to the time that is left."""
        plan = trainer.plan
        for seconds in trainer.bursts():
            yield
            if self.stop.asked or trainer.step == trainer.plan.steps:
                break
            affordable = trainer.step + max(deadline - time.time(), 0) / seconds
            steps = max(int(min(plan.steps, affordable)), trainer.step + 1)  # the rate still has to reach zero
            trainer.plan = plan._replace(steps=steps, round=max(min(plan.round, steps // FEWEST_CHECKS), 1))
