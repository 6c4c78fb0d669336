"""`kernel`: closed-form kernel ridge regression with learned column weights."""

import math
import time
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.matrix import Batch, Rows
from ridgepole.features.target import TargetTransform
from ridgepole.models.base import Fit, Job, Predictor, in_slices, kernel_limit
from ridgepole.models.details import KernelDetails
from ridgepole.models.inputs import InputTransform, learn_input_transform
from ridgepole.models.kernel.leaves import ONE_LEAF, LeafSolver, leaves_for, route, split
from ridgepole.models.kernel.similarity import weighted_sums
from ridgepole.models.kernel.weights import KernelParameters, learn_parameters
from ridgepole.settings import Kernel
from ridgepole.workers import Workers, one_blas_thread

TRIAL_ROWS = 600
ROWS_PER_COLUMN = 60  # with fewer, the column weights fit the training rows' noise enough to matter


@dataclass(frozen=True)
class KernelRidge(Predictor):
    transform: InputTransform
    kernel: KernelParameters
    planes: Annotated[Array, "float64 cuts width"]
    columns: Annotated[Array, "float32 leaves columns points"]  # the training rows' weighted features
    duals: Annotated[Array, "float64 leaves points"]
    means: Annotated[Array, "float64 leaves"]
    target: TargetTransform

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        return in_slices(self._predict, batch, threads)

    def _predict(self, batch: Batch) -> Array:
        points = self.kernel.points(_features(self.transform(batch), batch.codes))
        leaf, out = np.empty(len(batch), np.int64), np.empty(len(batch))
        route(points, self.planes, leaf)
        weighted_sums(self.kernel.terms, points, leaf, leaf.argsort(), self.columns, self.duals, out)
        return self.target.back(out + self.means[leaf])

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        leaves, width, _ = self.columns.shape
        return (
            self.transform.fits(numbers, levels)
            and self.kernel.takes(2 * len(self.transform.columns) + len(levels))
            and width == len(self.kernel.features)
            and self.planes.shape == (leaves - 1, width + 1)
        )


def _features(shapes: Array, codes: Array) -> Array:
    return np.concatenate([shapes[0], 2 * shapes[1], codes], axis=1, dtype=np.float32, casting="unsafe")


@dataclass(frozen=True)
class _Solution:
    kernel: KernelParameters
    planes: Array
    columns: Array
    duals: Array  # (leaves, rows in a leaf, powers)
    means: Array  # (leaves, powers)
    left_out: Array  # (rows, powers): each row's prediction without it; NaN for a row that no leaf holds
    rows: int


@dataclass(frozen=True)
class _Problem:
    features: Array
    numbers: int  # how many of the features are numbers
    y: Array  # (rows, powers of the target)
    weight: Array
    group: Array | None

    def learn(self, rows: Array, job: Job) -> KernelParameters:
        return learn_parameters(self.features[rows], self.numbers, self.y[rows, 0], self.weight[rows], job)

    def solve(self, kernel: KernelParameters, job: Job) -> _Solution:
        points, y, group = kernel.points(self.features), self.y, self.group
        used = np.arange(len(y))[evenly(len(y), _affordable(kernel, points, job))]
        planes, leaves = split(points[used], kernel.caps > 1, *leaves_for(len(used)))
        leaves = used[leaves]
        tasks = [(points[i], y[i], self.weight[i], None if group is None else group[i]) for i in leaves]
        workers = job.workers if len(leaves) > 1 else Workers(1)
        means, duals, in_leaves = map(
            np.array, zip(*workers.map(LeafSolver(kernel), tasks, "Solving the kernel"), strict=True)
        )
        home, left_out = np.empty(len(y), np.int64), np.full(y.shape, np.nan)
        route(points, planes, home)
        at_home = home[leaves] == np.arange(len(leaves))[:, None]
        left_out[leaves[at_home]] = in_leaves[at_home]
        columns = np.ascontiguousarray(points[leaves].swapaxes(1, 2))
        return _Solution(kernel, planes, columns, duals, means, left_out, len(used))


def _solve_and_check(problem: _Problem, halves: list[Array], job: Job) -> tuple[_Solution, Array]:
    """The solution, and held-out predictions that allow for the column weights having been learned too.

    Leaving a row out of the solve does not leave it out of the weights, which flatters when rows are few. Weights
    learned on the other half err the other way, by about half as much. So their errors are used, shrunk a third of
    the way toward the flattering ones.
    """
    everyone = np.arange(len(problem.y))

    def without(rows: Array) -> _Solution:
        own = job.share(0.5 if halves and (len(rows) or job.workers.threads == 1) else 1)
        own = replace(own, workers=Workers(1)) if len(rows) else own
        return problem.solve(problem.learn(np.setdiff1d(everyone, rows), own.share(0.5)), own)

    solution, *others = Workers(job.workers.threads).map(without, [everyone[:0], *halves])
    if not halves:
        return solution, solution.left_out
    errors = np.empty_like(problem.y)
    for rows, other in zip(halves, others, strict=True):
        errors[rows] = (other.left_out - problem.y)[rows]
    flattering, harsh = np.nansum((solution.left_out - problem.y) ** 2, axis=0), np.nansum(errors**2, axis=0)
    return solution, problem.y + errors * np.sqrt((2 + np.minimum(flattering / (harsh + 1e-300), 1)) / 3)


def fit_kernel(model: Kernel, rows: Rows, job: Job) -> Fit:
    batch = rows.sample(kernel_limit(rows.layout))
    transform, shapes = learn_input_transform(batch, rows.layout)
    weight = batch.relative_weight()
    targets = rows.layout.target.candidates(batch.y)  # the column weights are learned on the first
    y = np.column_stack([target.forward(batch.y) for target in targets])
    problem = _Problem(_features(shapes, batch.codes), len(transform.columns), y, weight, batch.group)
    halves = [np.flatnonzero(batch.fold % 2 == side) for side in (0, 1)]
    few = len(batch) < min(ROWS_PER_COLUMN * (len(transform.columns) + batch.codes.shape[1]), 2 * ONE_LEAF)
    with one_blas_thread():
        solution, held_out = _solve_and_check(
            problem, halves if few and rows.validation is None and len(halves[1]) else [], job
        )
    # One factorisation serves every power of the target, so the choice among them is free.
    targets = [target.unbiased(values, batch.y) for target, values in zip(targets, held_out.T, strict=True)]
    predictions = [target.back(values) for target, values in zip(targets, held_out.T, strict=True)]
    best = int(np.argmin([np.nansum(weight * (values - batch.y) ** 2) for values in predictions]))
    duals, means = solution.duals[..., best].copy(), solution.means[:, best].copy()
    ridge = KernelRidge(transform, solution.kernel, solution.planes, solution.columns, duals, means, targets[best])
    details = KernelDetails(len(duals), rows=solution.rows, rows_held=solution.rows)
    if rows.validation is not None:
        return Fit(ridge, details, model, rows.validation, ridge.predict(rows.validation, job.workers.threads))
    return Fit(ridge, details, model, batch, predictions[best])


def _affordable(kernel: KernelParameters, points: Array, job: Job) -> int:
    """How many rows there is time to solve for, judged by one small solve."""
    if job.seconds_left() == math.inf or len(points) <= TRIAL_ROWS:
        return len(points)
    started = time.perf_counter()
    kernel.inverse_root(points[:TRIAL_ROWS], np.ones(TRIAL_ROWS), precise=False)
    unit = time.perf_counter() - started
    count = len(points)
    while count > TRIAL_ROWS:
        leaves, size = leaves_for(count)
        if -(-leaves // job.workers.threads) * unit * (size / TRIAL_ROWS) ** 2.5 < job.seconds_left():
            break
        count = int(0.8 * count)
    return count
