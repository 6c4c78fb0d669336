"""The three steps of a kernel's fit: search for its weights, arrange the rows, and solve."""

import math
import time
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.batch import Batch
from ridgepole.models.base import Job
from ridgepole.models.details import KernelDetails
from ridgepole.models.inputs.training import TrainingInputs
from ridgepole.models.kernel.centres import centres, clusters, mostly_in
from ridgepole.models.kernel.leaves import leaves_for, route, split
from ridgepole.models.kernel.parameters import KernelParameters, features_of
from ridgepole.models.kernel.search import learn_parameters
from ridgepole.models.kernel.solve import Leaf, solve_leaf
from ridgepole.models.recipes import KernelRecipe
from ridgepole.workers import Workers

TRIAL_ROWS = 600  # are solved to measure the time that a solve takes
SOLVE_GROWTH = 2.5  # the power of the rows that it grows by: 2 for a matrix, and 3 for its factors


class Arrangement(NamedTuple):
    """Which rows are near each other: their leaves, and their clusters."""

    rows: int  # that there was time for
    planes: Array
    leaves: Array  # (leaves, size) row numbers
    at_home: Array  # (leaves, size): whether the planes lead that row to that leaf
    labels: Array | None  # each row's cluster; None if rows are kept


@dataclass(frozen=True)
class KernelSolution:
    """Every leaf's fit, for every transform of the target. Leaves with fewer points are padded."""

    kernel: KernelParameters
    planes: Array
    columns: Array  # (leaves, columns, points)
    duals: Array  # (leaves, points, transforms)
    means: Array  # (leaves, transforms)
    left_out: Array  # (rows, transforms): a row's prediction by a fit without it, or NaN
    details: KernelDetails
    labels: Array | None


@dataclass(frozen=True)
class KernelProblem:
    """The rows that a kernel is to learn from.

    Each step takes a mask of held-out rows, whose targets then stay out of the target encoding.
    """

    batch: Batch
    inputs: TrainingInputs
    y: Array  # (rows, transforms of the target)
    recipe: KernelRecipe
    group: Array | None  # rows that share a value are left out together
    labels: Array | None  # the clusters to use, if another kernel has already formed some

    def search(self, held_out: Array, job: Job) -> KernelParameters:
        """Learn the column weights from the other rows, on the target's first transform."""
        batch = self.batch
        y = self.y[:, 0]
        rows = np.flatnonzero(~held_out)
        if batch.group is not None:
            # Duplicates, or one sale's parcels, would make the target seem free of noise.
            group_and_target = batch.group[rows] + 1j * y[rows]
            _, firsts = np.unique(group_and_target, return_index=True)
            rows = rows[np.sort(firsts)]
        features = self._features(self.inputs.without(held_out)[rows], batch.codes[rows])
        numbers = len(self.inputs.transform.columns)
        weight = batch.relative_weight()[rows]
        return learn_parameters(self.recipe, features, numbers, y[rows], weight, job)

    def arrange(self, kernel: KernelParameters, held_out: Array, job: Job) -> Arrangement:
        """Split as many rows as there is time for into leaves, and cluster those of each leaf."""
        points = kernel.points(self._features(self.inputs.without(held_out), self.batch.codes))
        used = np.arange(len(points))[evenly(len(points), _affordable_rows(kernel, points, job))]
        is_number = kernel.caps > 1
        planes, leaves = split(points[used], is_number, *leaves_for(len(used)))
        leaves = used[leaves]

        home = np.empty(len(points), np.int64)
        route(points, planes, home)
        at_home = home[leaves] == np.arange(len(leaves))[:, None]

        labels = self.labels
        if labels is None and not self.recipe.keep_rows:
            homes = [rows[own] for rows, own in zip(leaves, at_home, strict=True)]
            labels = clusters(kernel, points, self.batch.group, homes, _workers_for(leaves, job))
        return Arrangement(len(used), planes, leaves, at_home, labels)

    def solve(
        self, kernel: KernelParameters, arrangement: Arrangement, held_out: Array, job: Job
    ) -> KernelSolution:
        """Fit every row, and predict each of the `held_out` ones as if it had been left out."""
        tasks, centre_count = self._leaves(kernel, arrangement, held_out)
        stored = [leaf.points if leaf.centres is None else leaf.centres for leaf in tasks]
        size = max(map(len, stored))
        transforms = self.y.shape[1]
        columns = np.zeros((len(tasks), len(kernel.features), size), np.float32)
        duals = np.zeros((len(tasks), size, transforms))
        means = np.zeros((len(tasks), transforms))
        left_out = np.full(self.y.shape, np.nan)

        workers = _workers_for(arrangement.leaves, job)
        solutions = workers.map(partial(solve_leaf, kernel), tasks, "Solving the kernel")
        for n, solved in enumerate(solutions):
            count = len(stored[n])
            columns[n, :, :count] = stored[n].T
            duals[n, :count] = solved.duals
            means[n] = solved.mean
            # A row may be in several leaves. Its prediction is that of the one it would be sent to.
            predicted = arrangement.leaves[n, tasks[n].wanted]
            at_home = arrangement.at_home[n, tasks[n].wanted]
            left_out[predicted[at_home]] = solved.left_out[at_home]

        labels = arrangement.labels
        rows_held = arrangement.rows if labels is None else 0
        details = KernelDetails(
            len(tasks), rows=arrangement.rows, rows_held=rows_held, centres=centre_count
        )
        return KernelSolution(
            kernel, arrangement.planes, columns, duals, means, left_out, details, labels
        )

    def _leaves(
        self, kernel: KernelParameters, arrangement: Arrangement, held_out: Array
    ) -> tuple[list[Leaf], int]:
        """Gather each leaf's rows and centres, and count the centres in all."""
        numbers = self.inputs.without(held_out)
        points = kernel.points(self._features(numbers, self.batch.codes))
        weight = self.batch.relative_weight()
        labels = arrangement.labels
        all_centres = points[:0]
        if labels is not None:
            all_centres = kernel.points(self._features(*centres(labels, numbers, self.batch.codes)))

        wanted = held_out[arrangement.leaves]
        if self.group is None:  # a group is left out whole, wherever its other rows are at home
            wanted &= arrangement.at_home
        leaves = [
            Leaf(
                points[rows],
                self.y[rows],
                weight[rows],
                group=None if self.group is None else self.group[rows],
                wanted=wanted[n],
                centres=None if labels is None else all_centres[mostly_in(rows, labels)],
            )
            for n, rows in enumerate(arrangement.leaves)
        ]
        return leaves, len(all_centres)

    def _features(self, numbers: Array, codes: Array) -> Array:
        return features_of(self.inputs.transform.of(numbers), codes)


def _workers_for(leaves: Array, job: Job) -> Workers:
    """A single leaf is not worth sending to a cluster."""
    return job.workers if len(leaves) > 1 else Workers(1)


def _affordable_rows(kernel: KernelParameters, points: Array, job: Job) -> int:
    """Estimate how many rows there is time to solve for, by timing one small solve."""
    if job.seconds_left() == math.inf or len(points) <= TRIAL_ROWS:
        return len(points)
    started = time.perf_counter()
    kernel.inverse_root(points[:TRIAL_ROWS], np.ones(TRIAL_ROWS))
    trial_seconds = time.perf_counter() - started

    count = len(points)
    while count > TRIAL_ROWS:
        leaves, size = leaves_for(count)
        waves = math.ceil(leaves / job.workers.threads)
        if waves * trial_seconds * (size / TRIAL_ROWS) ** SOLVE_GROWTH < job.seconds_left():
            break
        count = int(0.8 * count)
    return count
