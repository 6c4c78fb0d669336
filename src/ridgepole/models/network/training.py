"""The training loop: shuffle, step, check on validation rows, keep the best weights."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.models.compiled import compiled
from ridgepole.models.network.layers import (
    BLOCK,
    Activations,
    Shape,
    backward,
    build_embedding,
    forward,
    load,
    make_activations,
    predict,
    weights_of,
)
from ridgepole.models.network.losses import MSE, loss_and_grads
from ridgepole.models.network.optimisers import OptimiserState, descend, initial_state, to_direction

WARM_UP = 20  # steps, in which the optimiser learns the size of the gradients
HOLD = 1 / 3  # of the steps, before the rate starts to fall
RUNAWAY = 1e4  # a loss this many times the first one has diverged
STEP_COST = 3e4  # what a step costs besides its rows, in multiply-adds
STEP, CURSOR, RANDOM = range(3)  # a Run's counters
BURST = 3e8  # multiply-adds between pauses: a few hundredths of a second


class Examples(NamedTuple):
    inputs: Array  # (rows, columns) float32
    y: Array
    weight: Array  # with a mean of 1


class Plan(NamedTuple):
    optimizer: int
    rate: float
    batch: int
    steps: int
    round: int  # steps from one check to the next
    patience: int = 0  # rounds without a better validation loss; 0 never stops early
    loss: int = MSE
    huber_delta: float = 1.0
    beta2: float = 0.999
    anneal: bool = False  # warm up, hold the rate, then bring it down to zero
    decay: float = 0.0
    embedding_rate: float = 1.0  # the embedding's rate, as a multiple


class Run(NamedTuple):
    """One network in training."""

    parameters: Array
    gradient: Array
    part: Array  # one block's share of the gradient
    order: Array  # the training rows
    counters: Array


def initial_parameters(shape: Shape, random: np.random.Generator) -> Array:
    """Weights N(0, 2 / inputs) for ReLU (He et al. 2015), and zero biases.

    The smooth activation takes N(0, 1 / inputs), and an output layer and embeddings of zero: it starts as the mean.
    """
    parameters = np.zeros(shape.starts[-1], np.float32)
    for layer, inputs in enumerate(shape.widths[: -1 if shape.relu else -2]):
        weights = weights_of.py_func(shape, parameters, layer)[:, :-1]
        weights[:] = random.normal(0, math.sqrt((2 if shape.relu else 1) / max(inputs, 1)), weights.shape)
    return parameters


@compiled()
def _shuffle(order: Array, counters: Array) -> None:
    state = np.uint64(counters[RANDOM])
    for i in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)  # Knuth's generator
        j = ((state >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        order[i], order[j] = order[j], order[i]
    counters[RANDOM] = np.int64(state)


@compiled(entry=True)
def _advance(
    shape: Shape, plan: Plan, run: Run, activations: Activations, state: OptimiserState, data: Examples, log: Array
) -> None:
    """Take a step for each row of `log`, and note there its batch's summed loss and size."""
    parameters, counters, output = run.parameters, run.counters, shape.units[-2]
    whole = plan.batch >= len(run.order)
    for entry in range(len(log)):
        if counters[CURSOR] == 0 and not whole:
            _shuffle(run.order, counters)
        rows = run.order[counters[CURSOR] : counters[CURSOR] + plan.batch]
        counters[CURSOR] = (counters[CURSOR] + len(rows)) % len(run.order)
        counters[STEP] += 1
        log[entry, 0], log[entry, 1] = 0, len(rows)

        build_embedding(shape, parameters, activations.embedding)
        for start in range(0, len(rows), BLOCK):
            block = rows[start : start + BLOCK]
            if not (entry and whole and len(rows) <= BLOCK):  # or else they are there from the last step
                load(shape, activations, data.inputs, block)
            forward(shape, parameters, activations, len(block))
            outputs, grads = activations.values[output], activations.grads[output]
            log[entry, 0] += loss_and_grads(
                plan.loss, plan.huber_delta, outputs, data.y, data.weight, block, 1 / len(rows), grads
            )
            backward(shape, parameters, activations, len(block), run.part if start else run.gradient)
            if start:
                descend(run.gradient, run.part, -1.0, 0.0)  # adds the part

        step, rate, embeddings = counters[STEP], plan.rate, shape.starts[0]
        if plan.anneal:
            rate *= max(0.0, min(step / WARM_UP, 1.0, (1 - (step - 1) / plan.steps) * (1 / (1 - HOLD))))
        to_direction(plan.optimizer, shape, run.gradient, state, step, plan.beta2)
        descend(parameters[:embeddings], run.gradient[:embeddings], rate * plan.embedding_rate, plan.decay)
        descend(parameters[embeddings:], run.gradient[embeddings:], rate, plan.decay)


class Trainer:
    """Trains one network in short bursts, so that its caller can report, save or stop between them."""

    def __init__(
        self, shape: Shape, plan: Plan, data: Examples, rows: Array, validation: Array, parameters: Array, seed: int
    ) -> None:
        self.shape, self.plan, self.data = shape, plan, data
        gradient, part = np.zeros((2, len(parameters)), np.float32)
        self.run = Run(parameters, gradient, part, rows.copy(), np.array([0, 0, seed], np.int64))
        self.activations, self.state = make_activations(shape), initial_state(shape, plan.optimizer)
        self.validation = Examples(*(part[validation] for part in data))
        self.training_losses: list[float] = []  # one for each round
        self.validation_losses: list[float] = []
        self.best, self.best_round = parameters, 0  # until a check says otherwise, the latest weights
        self._first_loss = math.nan
        self._unfinished = np.zeros(2)  # the log's sums so far in this round

    @property
    def step(self) -> int:
        return int(self.run.counters[STEP])

    def bursts(self) -> Iterator[float]:
        """Train to the end, pausing now and then with the seconds that a step takes."""
        longest = max(
            1, int(BURST // (min(self.plan.batch, len(self.run.order)) * len(self.run.parameters) + STEP_COST))
        )
        while self.step < self.plan.steps and not self._stalled():
            plan, started = self.plan, time.perf_counter()
            to_check = plan.round - self.step % plan.round if len(self.validation.y) else longest
            log = np.empty((min(longest, to_check, plan.steps - self.step), 2))
            _advance(self.shape, plan, self.run, self.activations, self.state, self.data, log)
            if self._record(log) and len(self.validation.y):
                self._check()
            yield (time.perf_counter() - started) / len(log)

    def _record(self, log: Array) -> bool:
        """Note the training loss of each round that ended, and say whether any did."""
        steps = np.arange(self.step - len(log), self.step) + 1
        if steps[0] == 1:
            self._first_loss = log[0, 0] / log[0, 1]
        log[0] += self._unfinished
        ended = (steps % self.plan.round == 0) | (steps == self.plan.steps)
        sums = np.add.reduceat(log, np.append(0, 1 + np.flatnonzero(ended[:-1])))
        self._unfinished, sums = (np.zeros(2), sums) if ended[-1] else (sums[-1], sums[:-1])
        self.training_losses += (sums[:, 0] / sums[:, 1]).tolist()
        return bool(len(sums))

    def _check(self) -> None:
        loss = self.loss(self.run.parameters, self.validation)
        self.validation_losses.append(loss)
        if not self.best_round or loss < self.validation_losses[self.best_round - 1]:
            self.best, self.best_round = self.run.parameters.copy(), len(self.validation_losses)

    def loss(self, parameters: Array, data: Examples) -> float:
        outputs, rows = np.empty((1, len(data.y)), np.float32), np.arange(len(data.y))
        predict(self.shape, parameters[None], self.activations, data.inputs, outputs)
        total = loss_and_grads(
            self.plan.loss, self.plan.huber_delta, outputs[0], data.y, data.weight, rows, 1.0, outputs[0]
        )
        return float(total / len(rows))

    def _stalled(self) -> bool:
        waited = len(self.validation_losses) - self.best_round
        return 0 < self.plan.patience <= waited or any(map(self._runs_away, self.training_losses[-1:]))

    def _runs_away(self, loss: float) -> bool:
        return not loss < RUNAWAY * (1 + self._first_loss)  # NaN does too

    def diverged(self) -> bool:
        """The latest weights are tried too, since the very last step may have been the fatal one."""
        latest = self.loss(self.run.parameters, Examples(*(part[: BLOCK // 2] for part in self.data)))
        return self._runs_away(np.max([latest, *self.training_losses]))
