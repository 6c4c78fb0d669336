"""The training loop: shuffle, step, check on validation rows, keep the best weights."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ridgepole.features.matrix import Array
from ridgepole.models.compiled import NO, YES, compiled
from ridgepole.models.network.layers import (
    BLOCK,
    Scratch,
    Shape,
    backward,
    build_table,
    forward,
    load,
    make_scratch,
    weights_of,
)
from ridgepole.models.network.losses import MSE, loss_and_deltas
from ridgepole.models.network.optimisers import (
    GD,
    SOAP,
    Memory,
    adam,
    descend,
    make_memory,
    rotate_gradient,
)

WARM_UP = 20  # steps
RUNAWAY = 1e4  # a loss this many times the first one has diverged
STEP, CURSOR, ROUND, BEST_ROUND, RANDOM = range(5)  # a Run's counters
LOSS_SUM, ROWS_SUM, BEST_LOSS, FIRST_LOSS = range(4)  # a Run's tallies
GOING, FINISHED, DIVERGED = range(3)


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
    bend: float = 1.0
    beta2: float = 0.999
    anneal: bool = False  # warm up, hold the rate for a third of the steps, then bring it down to zero
    decay: float = 0.0
    table_rate: float = 1.0  # the embedding's rate, as a multiple


class Run(NamedTuple):
    """One network in training."""

    parameters: Array
    best: Array
    gradient: Array
    part: Array  # one block's share of the gradient
    order: Array  # the training rows
    checks: Array  # the validation rows
    counters: Array
    tallies: Array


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


@compiled()
def _measure(
    shape: Shape,
    plan: Plan,
    run: Run,
    scratch: Scratch,
    data: Examples,
    rows: Array,
    learn: np.bool_,
    loaded: np.bool_,
) -> float:
    """The mean loss over these rows and, to `learn`, its gradient."""
    total = 0.0
    build_table(shape, run.parameters, scratch.table)
    for start in range(0, len(rows), BLOCK):
        block = rows[start : start + BLOCK]
        if not loaded:
            load(shape, scratch, data.inputs, block)
        forward(shape, run.parameters, scratch, len(block))
        outputs, deltas = scratch.values[shape.units[-2]], scratch.deltas[shape.units[-2]]
        total += loss_and_deltas(plan.loss, plan.bend, outputs, data.y, data.weight, block, 1 / len(rows), deltas)
        if learn:
            backward(shape, run.parameters, scratch, len(block), run.part if start else run.gradient)
            if start:
                descend(run.gradient, run.part, -1.0, 0.0)  # adds the part
    return total / len(rows)


@compiled(entry=True)
def _advance(
    shape: Shape,
    plan: Plan,
    run: Run,
    scratch: Scratch,
    memory: Memory,
    data: Examples,
    steps: int,
    history: Array,
) -> int:
    """Take up to `steps` steps. Each round that ends adds its training and validation loss to `history`."""
    counters, tallies, first_round = run.counters, run.tallies, run.counters[ROUND]
    whole = plan.batch >= len(run.order)
    loaded = NO  # a batch of every row that fits one block need be copied in only once
    for _ in range(steps):
        if counters[CURSOR] == 0 and not whole:
            _shuffle(run.order, counters)
        rows = run.order[counters[CURSOR] : counters[CURSOR] + plan.batch]
        counters[CURSOR] = (counters[CURSOR] + len(rows)) % len(run.order)
        loss = _measure(shape, plan, run, scratch, data, rows, YES, loaded)
        loaded = np.bool_(whole and len(rows) <= BLOCK)
        counters[STEP] += 1
        step = counters[STEP]
        if step == 1:
            tallies[FIRST_LOSS] = loss
        tallies[LOSS_SUM] += loss * len(rows)
        tallies[ROWS_SUM] += len(rows)

        rate = plan.rate
        if plan.anneal:
            rate *= max(0.0, min(step / WARM_UP, 1.0, 1.5 * (1 - (step - 1) / plan.steps)))
        if plan.optimizer == SOAP:
            rotate_gradient(shape, run.gradient, memory, step, back=NO)
        if plan.optimizer != GD:
            adam(run.gradient, memory.mean, memory.square, step, plan.beta2)
        if plan.optimizer == SOAP:
            rotate_gradient(shape, run.gradient, memory, step, back=YES)
        tables = shape.starts[0]
        descend(run.parameters[:tables], run.gradient[:tables], rate * plan.table_rate, plan.decay)
        descend(run.parameters[tables:], run.gradient[tables:], rate, plan.decay)

        if step % plan.round and step < plan.steps:
            continue
        training, validation = tallies[LOSS_SUM] / tallies[ROWS_SUM], np.nan
        tallies[LOSS_SUM] = tallies[ROWS_SUM] = 0
        if not training < RUNAWAY * (1 + tallies[FIRST_LOSS]):  # NaN fails this too
            return DIVERGED
        if len(run.checks):
            loaded = NO
            validation = _measure(shape, plan, run, scratch, data, run.checks, NO, NO)
        history[counters[ROUND] - first_round, 0] = training
        history[counters[ROUND] - first_round, 1] = validation
        counters[ROUND] += 1
        if not len(run.checks) or validation < tallies[BEST_LOSS]:
            tallies[BEST_LOSS], counters[BEST_ROUND] = validation, counters[ROUND]
            for i in range(len(run.best)):
                run.best[i] = run.parameters[i]
        if step >= plan.steps or 0 < plan.patience <= counters[ROUND] - counters[BEST_ROUND]:
            return FINISHED
    return GOING


class Trainer:
    """Trains one network in short spells, so that its caller can report, save or stop between them."""

    def __init__(
        self,
        shape: Shape,
        plan: Plan,
        data: Examples,
        rows: Array,
        checks: Array,
        parameters: Array,
        seed: int,
    ) -> None:
        self.shape, self.plan, self.data = shape, plan, data
        counters, tallies = np.array([0, 0, 0, 0, seed], np.int64), np.array([0, 0, np.inf, 0])
        gradient, part = np.zeros((2, len(parameters)), np.float32)
        self.run = Run(parameters, parameters.copy(), gradient, part, rows.copy(), checks, counters, tallies)
        self.scratch = make_scratch(shape, max(min(plan.batch, len(rows)), len(checks)))
        self.memory = make_memory(shape, plan.optimizer)
        self.history = np.zeros((0, 2))  # (rounds, 2): training loss, and validation loss or NaN
        self.state = GOING

    @property
    def step(self) -> int:
        return int(self.run.counters[STEP])

    @property
    def best_round(self) -> int:
        return int(self.run.counters[BEST_ROUND])

    @property
    def best(self) -> Array:
        """The weights with the least validation loss; the latest ones where nothing has been checked."""
        return self.run.best if len(self.run.checks) and self.best_round else self.run.parameters

    def spells(self) -> Iterator[float]:
        """Train to the end, pausing after each few hundredths of a second with the seconds that a step takes."""
        steps = max(1, int(3e8 // (min(self.plan.batch, len(self.run.order)) * len(self.run.parameters) + 3e4)))
        while self.state == GOING:
            history = np.empty((steps // self.plan.round + 2, 2))
            before, started = self.step, time.perf_counter()
            self.state = _advance(self.shape, self.plan, self.run, self.scratch, self.memory, self.data, steps, history)
            self.history = np.concatenate([self.history, history[: self.run.counters[ROUND] - len(self.history)]])
            yield (time.perf_counter() - started) / (self.step - before)

    def diverged(self, outputs: Array) -> bool:
        """`outputs` are the kept weights' for the first rows: the very last step may have been the fatal one."""
        errors = np.abs(outputs - self.data.y[: len(outputs)])
        loss = np.mean(errors**2 if self.plan.loss == MSE else errors)
        return self.state == DIVERGED or not loss < RUNAWAY * (1 + self.run.tallies[FIRST_LOSS])
