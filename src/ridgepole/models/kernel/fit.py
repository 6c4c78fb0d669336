"""`kernel`: closed-form kernel ridge regression with learned column weights."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.matrix import Batch, Layout, Rows
from ridgepole.models.base import Fit, Job, in_slices, kernel_limit, shaped
from ridgepole.models.inputs import Shaper, learn_shaper
from ridgepole.models.kernel.leaves import ONE_LEAF, LeafSolver, leaves_for, route, split
from ridgepole.models.kernel.similarity import weighted_sums
from ridgepole.models.kernel.weights import Metric, learn_metric
from ridgepole.models.target import TargetScale, likely_power, target_scale
from ridgepole.workers import Workers, one_blas_thread

TRIAL_ROWS = 600
ROWS_PER_COLUMN = 60  # with fewer, the column weights fit the training rows' noise enough to matter


@dataclass(frozen=True)
class KernelRidge:
    shaper: Shaper
    metric: Metric
    planes: Array
    columns: Array  # (leaves, kernel columns, rows): the training rows' weighted features
    duals: Array  # (leaves, rows)
    means: Array  # (leaves,)
    target: TargetScale

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        return in_slices(self._predict, batch, threads)

    def _predict(self, batch: Batch) -> Array:
        points = self.metric.points(_features(self.shaper(batch), batch.codes))
        leaf, out = np.empty(len(batch), np.int64), np.empty(len(batch))
        route(points, self.planes, leaf)
        weighted_sums(self.metric.terms, points, leaf, leaf.argsort(), self.columns, self.duals, out)
        return self.target.back(out + self.means[leaf])

    def fits(self, layout: Layout) -> bool:
        leaves, width = len(self.planes) + 1, len(self.metric.features)
        return (
            self.shaper.fits(layout)
            and self.metric.takes(2 * len(self.shaper.columns) + len(layout.levels))
            and shaped(self.planes, "float64", None, width + 1)
            and shaped(self.duals, "float64", leaves, None)
            and shaped(self.columns, "float32", leaves, width, self.duals.shape[1])
            and shaped(self.means, "float64", leaves)
        )


def _features(shapes: Array, codes: Array) -> Array:
    return np.concatenate([shapes[0], 2 * shapes[1], codes], axis=1, dtype=np.float32, casting="unsafe")


@dataclass(frozen=True)
class _Solution:
    metric: Metric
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

    def learn(self, rows: Array, job: Job) -> Metric:
        return learn_metric(self.features[rows], self.numbers, self.y[rows, 0], self.weight[rows], job)

    def solve(self, metric: Metric, job: Job) -> _Solution:
        points, y, group = metric.points(self.features), self.y, self.group
        used = np.arange(len(y))[evenly(len(y), _affordable(metric, points, job))]
        planes, leaves = split(points[used], metric.caps > 1, *leaves_for(len(used)))
        leaves = used[leaves]
        tasks = [(points[i], y[i], self.weight[i], None if group is None else group[i]) for i in leaves]
        workers = job.workers if len(leaves) > 1 else Workers(1)
        means, duals, in_leaves = map(
            np.array, zip(*workers.map(LeafSolver(metric), tasks, "Solving the kernel"), strict=True)
        )
        home, left_out = np.empty(len(y), np.int64), np.full(y.shape, np.nan)
        route(points, planes, home)
        at_home = home[leaves] == np.arange(len(leaves))[:, None]
        left_out[leaves[at_home]] = in_leaves[at_home]
        columns = np.ascontiguousarray(points[leaves].swapaxes(1, 2))
        return _Solution(metric, planes, columns, duals, means, left_out, len(used))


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


def fit_kernel(rows: Rows, job: Job) -> Fit:
    batch = rows.sample(kernel_limit(rows.layout))
    shaper, shapes = learn_shaper(batch, rows.layout)
    weight = batch.relative_weight()
    targets = [target_scale(batch.y, power=power) for power in _powers(batch.y)]
    y = np.column_stack([target.forward(batch.y) for target in targets])
    problem = _Problem(_features(shapes, batch.codes), len(shaper.columns), y, weight, batch.group)
    halves = [np.flatnonzero(batch.fold % 2 == side) for side in (0, 1)]
    few = len(batch) < min(ROWS_PER_COLUMN * (len(shaper.columns) + batch.codes.shape[1]), 2 * ONE_LEAF)
    with one_blas_thread():
        solution, held_out = _solve_and_check(
            problem, halves if few and rows.validation is None and len(halves[1]) else [], job
        )
    # One factorisation serves every power of the target, so the choice among them is free.
    targets = [target.unbiased(values, batch.y) for target, values in zip(targets, held_out.T, strict=True)]
    predictions = [target.back(values) for target, values in zip(targets, held_out.T, strict=True)]
    best = int(np.argmin([np.nansum(weight * (values - batch.y) ** 2) for values in predictions]))
    duals, means = solution.duals[..., best].copy(), solution.means[:, best].copy()
    kernel = KernelRidge(shaper, solution.metric, solution.planes, solution.columns, duals, means, targets[best])
    details = {"rows": solution.rows, "leaves": len(duals)}
    if rows.validation is not None:
        return Fit(kernel, rows.validation, kernel.predict(rows.validation, job.workers.threads), details, fit_kernel)
    return Fit(kernel, batch, predictions[best], details, fit_kernel)


def _powers(y: Array) -> tuple[float, ...]:
    """The powers of the target to try. The column weights are learned on the first."""
    others = [0.5] * bool(0 <= y.min() < y.max()) + [0.0] * bool(0 < y.min() < y.max())
    return tuple(dict.fromkeys([likely_power(y), 1.0, *others]))


def _affordable(metric: Metric, points: Array, job: Job) -> int:
    """How many rows there is time to solve for, judged by one small solve."""
    if job.seconds_left() == math.inf or len(points) <= TRIAL_ROWS:
        return len(points)
    started = time.perf_counter()
    metric.inverse_root(points[:TRIAL_ROWS], np.ones(TRIAL_ROWS), precise=False)
    unit = time.perf_counter() - started
    count = len(points)
    while count > TRIAL_ROWS:
        leaves, size = leaves_for(count)
        if -(-leaves // job.workers.threads) * unit * (size / TRIAL_ROWS) ** 2.5 < job.seconds_left():
            break
        count = int(0.8 * count)
    return count
