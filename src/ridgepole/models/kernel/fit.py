"""`kernel`: closed-form kernel ridge regression with learned column weights."""

import math
import time
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.batch import Batch, Rows
from ridgepole.features.target import IDENTITY
from ridgepole.models.base import Fit, Job, kernel_limit
from ridgepole.models.details import KernelDetails
from ridgepole.models.inputs.training import TrainingInputs
from ridgepole.models.kernel.centres import centres, clusters, mostly_in
from ridgepole.models.kernel.leaves import ONE_LEAF, leaves_for, route, split
from ridgepole.models.kernel.predictor import KernelRidge, features_of
from ridgepole.models.kernel.solve import Leaf, solve_leaf
from ridgepole.models.kernel.weights import KernelParameters, learn_parameters
from ridgepole.models.recipes import KernelRecipe
from ridgepole.workers import Workers, load_scipy, one_blas_thread

load_scipy()  # for `cholesky`, before any limit is put on BLAS's threads

SEARCH_TIME = 0.5  # of what there is; the solves get the rest
TRIAL_ROWS = 600  # solved to measure the time that a solve takes
SOLVE_GROWTH = 2.5  # the power of the rows that it grows by: between the matrix (2) and its factors (3)
ENOUGH_ROWS = 2000  # held out, to weigh a blend and to fix a 90% interval's coverage to within a point
ROWS_PER_COLUMN = 60  # with fewer, the column weights fit the training rows' noise enough to matter


class _Arrangement(NamedTuple):
    rows: int  # that there was time for
    planes: Array
    leaves: Array  # (leaves, size) row numbers
    at_home: Array  # (leaves, size): whether the planes lead a row to this leaf
    labels: Array | None  # each row's cluster; None if rows are kept


def _for(leaves: Array, job: Job) -> Workers:
    return job.workers if len(leaves) > 1 else Workers(1)


@dataclass(frozen=True)
class _Solution:
    kernel: KernelParameters
    planes: Array
    columns: Array
    duals: Array  # (leaves, points in a leaf, transforms)
    means: Array  # (leaves, transforms)
    left_out: Array  # (rows, transforms): a row's prediction without it, or NaN
    details: KernelDetails
    labels: Array | None


@dataclass(frozen=True)
class _Problem:
    batch: Batch
    inputs: TrainingInputs
    y: Array  # (rows, transforms of the target)
    recipe: KernelRecipe
    group: Array | None  # rows that are left out together
    shared_clusters: Array | None  # an earlier kernel's, of the same rows

    def _features(self, numbers: Array, codes: Array) -> Array:
        return features_of(self.inputs.transform.of(numbers), codes)

    def search(self, held_out: Array, job: Job) -> KernelParameters:
        rows = np.flatnonzero(~held_out)
        if self.batch.group is not None:  # copies, or one sale's parcels, would make the target seem free of noise
            rows = rows[np.sort(np.unique(self.batch.group[rows] + 1j * self.y[rows, 0], return_index=True)[1])]
        features = self._features(self.inputs.without(held_out)[rows], self.batch.codes[rows])
        numbers, weight = len(self.inputs.transform.columns), self.batch.relative_weight()[rows]
        return learn_parameters(self.recipe, features, numbers, self.y[rows, 0], weight, job)

    def arrange(self, kernel: KernelParameters, held_out: Array, job: Job) -> _Arrangement:
        points = kernel.points(self._features(self.inputs.without(held_out), self.batch.codes))
        used = np.arange(len(points))[evenly(len(points), _affordable(kernel, points, job))]
        planes, leaves = split(points[used], kernel.caps > 1, *leaves_for(len(used)))
        leaves, home = used[leaves], np.empty(len(points), np.int64)
        route(points, planes, home)
        at_home = home[leaves] == np.arange(len(leaves))[:, None]
        labels = self.shared_clusters
        if labels is None and not self.recipe.keep_rows:
            homes = [rows[own] for rows, own in zip(leaves, at_home, strict=True)]
            labels = clusters(kernel, points, self.batch.group, homes, _for(leaves, job))
        return _Arrangement(len(used), planes, leaves, at_home, labels)

    def solve(self, kernel: KernelParameters, arrangement: _Arrangement, wanted: Array, job: Job) -> _Solution:
        """On every row. The `wanted` ones are held out of the target encoding, so leaving one out leaves no trace."""
        batch, numbers, weight = self.batch, self.inputs.without(wanted), self.batch.relative_weight()
        points, (used, planes, leaves, at_home, labels) = (
            kernel.points(self._features(numbers, batch.codes)),
            arrangement,
        )
        if labels is None:
            stored, count = list(points[leaves]), 0
        else:
            every = kernel.points(self._features(*centres(labels, numbers, batch.codes)))
            stored, count = [every[mostly_in(rows, labels)] for rows in leaves], len(every)
        # A group is left out whole, wherever its other rows are at home.
        asked = wanted[leaves] & (at_home if self.group is None else True)
        tasks = [
            Leaf(points[rows], self.y[rows], weight[rows], None if self.group is None else self.group[rows], ask, own)
            for rows, ask, own in zip(leaves, asked, [None] * len(leaves) if labels is None else stored, strict=True)
        ]
        size, left_out = max(map(len, stored)), np.full(self.y.shape, np.nan)
        columns = np.zeros((len(leaves), points.shape[1], size), np.float32)  # a leaf with fewer points is padded
        duals, means = np.zeros((len(leaves), size, self.y.shape[1])), np.zeros((len(leaves), self.y.shape[1]))
        solved = _for(leaves, job).map(partial(solve_leaf, kernel), tasks, "Solving the kernel")
        for n, (mean, dual, predicted) in enumerate(solved):
            means[n], duals[n, : len(dual)], columns[n, :, : len(dual)] = mean, dual, stored[n].T
            left_out[leaves[n, asked[n] & at_home[n]]] = predicted[at_home[n, asked[n]]]
        held = used if labels is None else 0
        details = KernelDetails(len(leaves), rows=used, rows_held=held, centres=count)
        return _Solution(kernel, planes, columns, duals, means, left_out, details, labels)


def _cross_validate(problem: _Problem, few: bool, job: Job) -> tuple[_Solution, Array]:
    """The solution, and predictions for some rows by fits that their targets did not reach.

    Leaving a row out of a solve has a closed form. That is not enough where there is a target encoding, which takes
    a solve for each fifth of the rows that validates. Nor is it where rows are `few`, and the column weights fit their
    noise: each half then takes weights learned on the other.
    """
    count, fifth = len(problem.y), problem.batch.fold // 2
    nobody, odd = np.zeros(count, bool), fifth % 2 == 1
    few, encoded = few and bool(odd.any()), bool(problem.inputs.encoders)
    if encoded and odd.any():
        parts = [fifth == k for k in np.unique(fifth)[: math.ceil(ENOUGH_ROWS / (count / 5))]]
    else:  # one or two groups are too few to hold any out of an encoding
        parts = [odd, ~odd] if few else [nobody if encoded else ~nobody]
    if len(parts) == 1:
        held_out = parts[0] if encoded else nobody
        kernel = problem.search(held_out, job.share(SEARCH_TIME))
        solution = problem.solve(kernel, problem.arrange(kernel, held_out, job), parts[0], job)
        return solution, solution.left_out
    threads, alone = Workers(job.workers.threads), replace(job, workers=Workers(1))

    def first(held_out: Array) -> tuple[KernelParameters, _Arrangement | None]:
        own = alone if held_out.any() else job
        kernel = problem.search(held_out, own.share(SEARCH_TIME / (2 if few else 1)))
        return kernel, None if held_out.any() else problem.arrange(kernel, nobody, own.share(1 / (1 + len(parts))))

    (kernel, arrangement), *halves = threads.map(first, [nobody, odd, ~odd] if few else [nobody])
    assert arrangement is not None  # every solve shares it: it only says which rows are near each other
    solves = [(kernel, nobody)] + [(halves[0 if odd[part].all() else 1][0] if few else kernel, part) for part in parts]
    solution, *validated = threads.map(lambda task: problem.solve(task[0], arrangement, task[1], alone), solves)
    return solution, reduce(np.fmax, [own.left_out for own in validated])


def fit_kernel(model: KernelRecipe, rows: Rows, job: Job, shared_inputs: TrainingInputs | None = None, shared_clusters: Array | None = None) -> Fit:
    batch = rows.sample(kernel_limit(rows.layout))
    inputs = (shared_inputs or TrainingInputs.learn(batch, rows.layout)).with_directions(model.directions, job.seed)
    targets = rows.layout.target.candidates(batch.y)  # the column weights are learned on the first
    targets.insert(0, targets.pop(min(model.target_rank, len(targets) - 1)))
    y = np.column_stack([target.forward(batch.y) for target in targets])
    group = batch.fold if rows.options.folds_in_time else batch.group
    # Rounded, or the search would magnify the last bits, which change with the target's units.
    problem = _Problem(batch, inputs, y.astype(np.float32).astype(float), model, group, shared_clusters)
    columns = len((shared_inputs or inputs).transform.columns)  # kernels that are compared are validated alike
    few = len(batch) < min(ROWS_PER_COLUMN * (columns + batch.codes.shape[1]), 2 * ONE_LEAF)
    with one_blas_thread():
        solution, held_out = _cross_validate(problem, few and rows.validation is None, job)
    # One factorisation serves every transform of the target, so the choice among them is free.
    targets = [
        target.unbiased(values, batch.y, batch.weight) for target, values in zip(targets, held_out.T, strict=True)
    ]
    predictions = [target.back(values) for target, values in zip(targets, held_out.T, strict=True)]
    best = int(np.argmin([np.nansum(batch.relative_weight() * (values - batch.y) ** 2) for values in predictions]))
    duals, means = solution.duals[..., best].copy(), solution.means[:, best].copy()
    ridge = KernelRidge(
        inputs.transform, solution.kernel, solution.planes, solution.columns, duals, means, targets[best]
    )
    if ridge.target.power != 1:
        ridge = _adding_up(ridge, batch, held_out[:, best] if model.keep_rows else None, job)
    fit = Fit(ridge, solution.details, model, batch, predictions[best], clusters=solution.labels)
    if rows.validation is None:
        return fit
    return replace(fit, validation=rows.validation, held_out=ridge.predict(rows.validation, job.workers.threads))


def _adding_up(ridge: KernelRidge, batch: Batch, held_out: Array | None, job: Job) -> KernelRidge:
    """With the gain that makes predictions add up to the targets.

    A kernel that keeps its rows fits their noise too, so it needs its `held_out` values as well.
    """
    fitted = replace(ridge, target=IDENTITY).predict(batch, job.workers.threads)
    if held_out is None:
        return replace(ridge, target=ridge.target.unbiased(fitted, batch.y, batch.weight))
    return replace(ridge, target=ridge.target.unbiased_on_all(fitted, batch.y, batch.relative_weight(), held_out))


def _affordable(kernel: KernelParameters, points: Array, job: Job) -> int:
    """How many rows there is time to solve for, judged by one small solve."""
    if job.seconds_left() == math.inf or len(points) <= TRIAL_ROWS:
        return len(points)
    started = time.perf_counter()
    kernel.inverse_root(points[:TRIAL_ROWS], np.ones(TRIAL_ROWS))
    unit = time.perf_counter() - started
    count = len(points)
    while count > TRIAL_ROWS:
        leaves, size = leaves_for(count)
        if -(-leaves // job.workers.threads) * unit * (size / TRIAL_ROWS) ** SOLVE_GROWTH < job.seconds_left():
            break
        count = int(0.8 * count)
    return count
