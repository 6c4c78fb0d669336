"""Training one of `deep`'s networks: first without its fold, and then briefly on every row."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.interrupts import Stop
from ridgepole.models.inputs.training import TrainingInputs
from ridgepole.models.network.ensemble import Ensemble
from ridgepole.models.network.training import Examples, Plan, Trainer, initial_parameters

CHECKS = 20  # times that a network is scored on its validation rows
FEWEST_CHECKS = 5  # when time is short
CHECK_ROWS = 5000  # the most validation rows that a check looks at
LATE = 0.7  # a network whose best check is past this share of them was still improving
FINISHING_RATE = 0.4  # of the first learning rate; from 0.15 to 0.5 the error hardly changes


@dataclass(frozen=True)
class TrainingHistory:
    """One network's weights and validation loss, at CHECKS evenly spaced steps."""

    fold: int
    parameters: Array  # (CHECKS, parameters)
    losses: Array  # (CHECKS,) summed over the rows that were checked
    rows: Array  # its validation rows
    inputs: Array  # and its inputs for them
    finished: Array  # the last parameters, which may since have learned from those rows too

    def best(self, judges: list["TrainingHistory"]) -> Array:
        """Return its weights at the check where the judges' validation loss was least."""
        return self.parameters[_best_check(judges)]

    def least_loss(self) -> float:
        """Return its mean validation loss at its best check."""
        return float(self.losses.min() / min(len(self.rows), CHECK_ROWS))


def _best_check(histories: list[TrainingHistory]) -> int:
    return int(np.argmin(sum(history.losses for history in histories)))


def still_improving(histories: list[TrainingHistory]) -> bool:
    """Say whether these networks, taken together, did best at a late check."""
    return _best_check(histories) >= LATE * CHECKS


def final_weights(histories: list[TrainingHistory]) -> list[Array]:
    """Take each network's best weights; or its last, if it or the ensemble was still improving."""
    if still_improving(histories):
        return [own.finished for own in histories]
    return [own.finished if still_improving([own]) else own.best([own]) for own in histories]


class NetworkTask(NamedTuple):
    """What sets one network's training apart from the others'."""

    network: int  # its number, which seeds it
    fold: int  # that it validates on
    deadline: float


@dataclass(frozen=True)
class FoldTrainer:
    """All that a thread, or a cluster's worker, needs in order to train any one of the networks."""

    ensemble: Ensemble  # with no members yet
    plan: Plan
    finishing: float  # the share of the plan's steps that come last, on every row
    data: Examples
    fold: Array  # of each row
    seed: int
    stop: Stop
    encoded: TrainingInputs | None  # given if a target encoding must not see the network's fold

    def __call__(self, task: NetworkTask) -> TrainingHistory | None:
        """Train one network. Any but the first is skipped if its time has already run out."""
        network, fold, deadline = task
        if network and not self._has_time(deadline):
            return None
        random = np.random.default_rng([self.seed, network])
        held_out = self.fold == fold
        validation = np.flatnonzero(held_out)
        data = self._data_without(held_out)

        share = 1 - self.finishing
        start = initial_parameters(self.ensemble.shape, random)
        plan = self.plan._replace(steps=round(share * self.plan.steps))
        trainer = self._trainer(plan, data, held_out, start, random)
        now = time.time()
        parameters, losses = self._train_with_checks(trainer, now + share * (deadline - now))

        finished = parameters[-1].copy()
        if self.finishing and self._has_time(deadline):
            steps = round(self.finishing * self.plan.steps)
            plan = self.plan._replace(steps=steps, rate=FINISHING_RATE * self.plan.rate)
            trainer = self._trainer(plan, data, np.zeros_like(held_out), finished, random)
            for _ in self._bursts(trainer, deadline):
                pass
        inputs = data.inputs[validation]
        return TrainingHistory(fold, parameters, losses, validation, inputs, finished)

    def _has_time(self, deadline: float) -> bool:
        return not self.stop.asked and time.time() < deadline

    def _data_without(self, held_out: Array) -> Examples:
        """Return the examples, with the target encoding learned again without these rows."""
        if self.encoded is None:
            return self.data
        inputs = self.data.inputs.copy()
        columns, values = self.encoded.bounded_without(held_out)
        inputs[:, self.ensemble.embedded + columns] = values
        return self.data._replace(inputs=inputs)

    def _trainer(
        self, plan: Plan, data: Examples, held_out: Array, start: Array, random: np.random.Generator
    ) -> Trainer:
        """Set up training that checks on the `held_out` rows, and changes `start` in place."""
        rows = np.flatnonzero(~held_out)
        checked = np.flatnonzero(held_out)[:CHECK_ROWS]
        batches = math.ceil(len(rows) / plan.batch)
        even_batch = math.ceil(len(rows) / batches)  # so that there is no small, noisy last one
        plan = plan._replace(batch=even_batch, round=max(plan.steps // CHECKS, 1))
        seed = int(random.integers(2**62))
        return Trainer(self.ensemble.shape, plan, data, rows, checked, start, seed)

    def _train_with_checks(self, trainer: Trainer, deadline: float) -> tuple[Array, Array]:
        """Train, and return the parameters and the summed validation loss at CHECKS even steps."""
        snapshots: list[Array] = []
        for _ in self._bursts(trainer, deadline):
            if len(trainer.validation_losses) > len(snapshots):
                snapshots.append(trainer.run.parameters.copy())
        mean_losses = trainer.validation_losses
        if not snapshots:  # it has no validation rows, or was stopped before its first check
            snapshots = [trainer.run.parameters]
            mean_losses = [0.0]
        even = (np.arange(1, CHECKS + 1) * len(snapshots) - 1) // CHECKS
        losses = np.nan_to_num(np.array(mean_losses)[even], nan=np.inf) * len(trainer.validation.y)
        return np.array(snapshots)[even], losses

    def _bursts(self, trainer: Trainer, deadline: float) -> Iterator[None]:
        """Run the trainer, and after each burst cut its plan to the time that is left."""
        plan = trainer.plan
        for seconds_a_step in trainer.bursts():
            yield
            if self.stop.asked or trainer.step == trainer.plan.steps:
                break
            affordable = trainer.step + max(deadline - time.time(), 0) / seconds_a_step
            steps = int(min(plan.steps, affordable))
            steps = max(steps, trainer.step + 1)  # the rate still has to reach zero
            between_checks = max(min(plan.round, steps // FEWEST_CHECKS), 1)
            trainer.plan = plan._replace(steps=steps, round=between_checks)
