"""The training loop: shuffle, step, check on validation rows, and keep the best weights."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch
from ridgepole.models.compiled import compiled
from ridgepole.models.network.layers import backward, build_embedding, forward, load, predict
from ridgepole.models.network.losses import MSE, loss_and_grads
from ridgepole.models.network.optimisers import (
    WARM_UP,
    OptimiserState,
    descend,
    initial_state,
    to_direction,
)
from ridgepole.models.network.shape import BLOCK, Activations, Shape, make_activations, weights_of

HOLD = 1 / 3  # the share of the steps before the rate starts to fall
DIVERGENCE = 1e4  # a loss this many times the first one has diverged
BURST = 3e8  # multiply-adds between pauses: a few hundredths of a second
STEP_COST = 3e4  # what a step costs besides its rows, in multiply-adds

# A Run's counters: the steps taken, the next batch's place in the order, and the shuffle's state.
STEP, CURSOR, RANDOM = range(3)


class Examples(NamedTuple):
    """Rows to learn from, in float32."""

    inputs: Array  # (rows, columns)
    y: Array
    weight: Array  # with a mean of 1

    @staticmethod
    def of(inputs: Array, y: Array, batch: Batch) -> "Examples":
        """Pair a batch's prepared inputs and targets with its weights."""
        return Examples(inputs, y.astype(np.float32), batch.relative_weight().astype(np.float32))

    def take(self, rows: Array | slice) -> "Examples":
        return Examples(self.inputs[rows], self.y[rows], self.weight[rows])


class Plan(NamedTuple):
    """How one network is to be trained."""

    optimizer: int
    rate: float
    batch: int  # rows in a step
    steps: int
    round: int  # steps from one check on the validation rows to the next
    patience: int = 0  # rounds without a better validation loss; 0 never stops early
    loss: int = MSE
    huber_delta: float = 1.0
    beta2: float = 0.999  # how much of Adam's running square is kept at each step
    anneal: bool = False  # warm up, hold the rate, then bring it down to zero
    decay: float = 0.0  # of the weights, as a multiple of the rate
    embedding_rate: float = 1.0  # as a multiple of `rate`


class Run(NamedTuple):
    """The arrays that change as one network trains."""

    parameters: Array
    gradient: Array
    block_gradient: Array  # one block's share of it, where a batch has several
    order: Array  # the training rows, as last shuffled
    counters: Array


def initial_parameters(shape: Shape, random: np.random.Generator) -> Array:
    """Draw the starting weights. Biases and embeddings start at zero.

    ReLU layers take N(0, 2 / inputs) (He et al. 2015). The smooth activation takes
    N(0, 1 / inputs) and an output layer of zero, so that the network starts as the mean.
    """
    parameters = np.zeros(shape.starts[-1], np.float32)
    gain = 2 if shape.relu else 1
    drawn_layers = shape.widths[:-1] if shape.relu else shape.widths[:-2]
    for layer, inputs in enumerate(drawn_layers):
        weights = weights_of.py_func(shape, parameters, layer)[:, :-1]
        weights[:] = random.normal(0, math.sqrt(gain / max(inputs, 1)), weights.shape)
    return parameters


@compiled()
def _shuffle(order: Array, counters: Array) -> None:
    """Shuffle in place by Fisher and Yates's method, with Knuth's linear congruential generator."""
    state = np.uint64(counters[RANDOM])
    for i in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        j = ((state >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)  # from 0 to i
        order[i], order[j] = order[j], order[i]
    counters[RANDOM] = np.int64(state)


@compiled(entry=True)
def _take_steps(
    shape: Shape,
    plan: Plan,
    run: Run,
    activations: Activations,
    state: OptimiserState,
    data: Examples,
    log: Array,
) -> None:
    """Take one step for each row of `log`, and note there its batch's summed loss and size."""
    parameters = run.parameters
    counters = run.counters
    output = shape.units[-2]
    full_batch = plan.batch >= len(run.order)
    for entry in range(len(log)):
        # Take the next batch, and shuffle at the start of each epoch.
        if counters[CURSOR] == 0 and not full_batch:
            _shuffle(run.order, counters)
        rows = run.order[counters[CURSOR] : counters[CURSOR] + plan.batch]
        counters[CURSOR] = (counters[CURSOR] + len(rows)) % len(run.order)
        counters[STEP] += 1
        log[entry, 0] = 0
        log[entry, 1] = len(rows)

        # Find its gradient, a block at a time: forward, the loss, and backward.
        build_embedding(shape, parameters, activations.embedding)
        for start in range(0, len(rows), BLOCK):
            block = rows[start : start + BLOCK]
            if not (entry and full_batch and len(rows) <= BLOCK):  # or they are still loaded
                load(shape, activations, data.inputs, block)
            forward(shape, parameters, activations, len(block))
            outputs = activations.values[output]
            grads = activations.grads[output]
            share = 1 / len(rows)
            log[entry, 0] += loss_and_grads(
                plan.loss, plan.huber_delta, outputs, data.y, data.weight, block, share, grads
            )
            gradient = run.block_gradient if start else run.gradient
            backward(shape, parameters, activations, len(block), gradient)
            if start:
                descend(run.gradient, run.block_gradient, -1.0, 0.0)  # a rate of −1 adds it

        # Step against it.
        step = counters[STEP]
        rate = plan.rate
        if plan.anneal:
            rising = step / WARM_UP
            falling = (1 - (step - 1) / plan.steps) * (1 / (1 - HOLD))
            rate *= max(0.0, min(rising, 1.0, falling))
        to_direction(plan.optimizer, shape, run.gradient, state, step, plan.beta2)
        first = shape.starts[0]  # weight; the embedding's parameters come before it
        descend(parameters[:first], run.gradient[:first], rate * plan.embedding_rate, plan.decay)
        descend(parameters[first:], run.gradient[first:], rate, plan.decay)


class Trainer:
    """Trains one network in short bursts, between which its caller can report, save or stop.

    `rows` and `validation` index `data`. The `parameters` are changed in place.
    """

    def __init__(
        self,
        shape: Shape,
        plan: Plan,
        data: Examples,
        rows: Array,
        validation: Array,
        parameters: Array,
        seed: int,
    ) -> None:
        self.shape = shape
        self.plan = plan
        self.data = data
        self.validation = data.take(validation)
        self.run = Run(
            parameters,
            gradient=np.zeros_like(parameters),
            block_gradient=np.zeros_like(parameters),
            order=rows.copy(),
            counters=np.array([0, 0, seed], np.int64),
        )
        self.activations = make_activations(shape)
        self.state = initial_state(shape, plan.optimizer)
        self.training_losses: list[float] = []  # one for each round
        self.validation_losses: list[float] = []
        self.best = parameters  # the latest weights, until a check says otherwise
        self.best_round = 0  # counted from 1
        self._first_loss = math.nan
        self._round_so_far = np.zeros(2)  # the summed loss and rows of an unfinished round

    @property
    def step(self) -> int:
        return int(self.run.counters[STEP])

    def bursts(self) -> Iterator[float]:
        """Train to the end, pausing now and then to yield the seconds that a step takes.

        The caller may replace `plan` during a pause.
        """
        validating = len(self.validation.y) > 0
        step_cost = min(self.plan.batch, len(self.run.order)) * len(self.run.parameters) + STEP_COST
        longest = max(1, int(BURST // step_cost))
        while self.step < self.plan.steps and not self._should_stop():
            started = time.perf_counter()
            plan = self.plan
            steps = min(longest, plan.steps - self.step)
            if validating:
                steps = min(steps, plan.round - self.step % plan.round)
            log = np.empty((steps, 2))
            _take_steps(self.shape, plan, self.run, self.activations, self.state, self.data, log)
            rounds_ended = self._record(log)
            if rounds_ended and validating:
                self._check()
            yield (time.perf_counter() - started) / steps

    def loss(self, parameters: Array, data: Examples) -> float:
        """Return the mean loss of a network with these parameters on these rows."""
        outputs = np.empty((1, len(data.y)), np.float32)
        predict(self.shape, parameters[None], self.activations, data.inputs, outputs)
        plan = self.plan
        rows = np.arange(len(data.y))
        grads = outputs[0]  # they are not wanted, so they may overwrite the outputs
        total = loss_and_grads(
            plan.loss, plan.huber_delta, outputs[0], data.y, data.weight, rows, 1.0, grads
        )
        return float(total / len(rows))

    def diverged(self) -> bool:
        """Say whether the loss has ever blown up, even if only at the very last step."""
        latest = self.loss(self.run.parameters, self.data.take(slice(BLOCK // 2)))
        return self._is_divergent(np.max([latest, *self.training_losses]))

    def _record(self, log: Array) -> int:
        """Note the training loss of each round that ended in this burst, and count them."""
        steps = np.arange(self.step - len(log), self.step) + 1
        if steps[0] == 1:
            self._first_loss = log[0, 0] / log[0, 1]
        log[0] += self._round_so_far
        ends_round = (steps % self.plan.round == 0) | (steps == self.plan.steps)
        round_starts = np.append(0, 1 + np.flatnonzero(ends_round[:-1]))
        rounds = np.add.reduceat(log, round_starts)
        if ends_round[-1]:
            self._round_so_far = np.zeros(2)
        else:
            self._round_so_far = rounds[-1]
            rounds = rounds[:-1]
        self.training_losses += (rounds[:, 0] / rounds[:, 1]).tolist()
        return len(rounds)

    def _check(self) -> None:
        """Measure the validation loss, and keep the weights if it is the least so far."""
        loss = self.loss(self.run.parameters, self.validation)
        self.validation_losses.append(loss)
        if not self.best_round or loss < self.validation_losses[self.best_round - 1]:
            self.best = self.run.parameters.copy()
            self.best_round = len(self.validation_losses)

    def _should_stop(self) -> bool:
        rounds_since_best = len(self.validation_losses) - self.best_round
        if 0 < self.plan.patience <= rounds_since_best:
            return True
        return bool(self.training_losses) and self._is_divergent(self.training_losses[-1])

    def _is_divergent(self, loss: float) -> bool:
        return not loss < DIVERGENCE * (1 + self._first_loss)  # so NaN is divergent too
