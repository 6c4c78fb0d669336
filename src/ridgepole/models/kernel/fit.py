"""`kernel`: closed-form kernel ridge regression with learned column weights."""

from dataclasses import dataclass

import numpy as np

from ridgepole.features.matrix import Array, Batch, Layout, Rows
from ridgepole.models.base import Fit, Job, in_shards, sample_limit, shaped
from ridgepole.models.inputs import Shaper, learn_shaper
from ridgepole.models.kernel.leaves import LeafSolver, route, split
from ridgepole.models.kernel.similarity import weighted_sums
from ridgepole.models.kernel.weights import Metric, learn_metric
from ridgepole.models.network.deep import E
from ridgepole.models.target import TargetScale, target_scale
from ridgepole.workers import one_blas_thread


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
        return in_shards(self._predict, batch, threads)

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


def fit_kernel(rows: Rows, job: Job, limit: int | None = None) -> Fit:
    batch = rows.sample(min(limit or rows.count, sample_limit(rows.layout) // 4))
    shaper, shapes = learn_shaper(batch, rows.layout)
    features = _features(shapes, batch.codes)
    target = target_scale(batch.y, power=E("KP", 1.0) if batch.y.min() > 0 else 1.0)
    y = target.forward(batch.y)
    weight = np.ones(len(y)) if batch.weight is None else batch.weight / batch.weight.mean()
    with one_blas_thread():
        metric = learn_metric(features, len(shaper.columns), y, weight, job.share(0.4))
        points = metric.points(features)
        planes, leaves = split(points, metric.caps > 1, E("KM", 2500))
        tasks = [
            (points[leaf], y[leaf], weight[leaf], None if batch.group is None else batch.group[leaf])
            for leaf in leaves
        ]
        means, duals, left_out = map(
            np.array, zip(*job.workers.map(LeafSolver(metric), tasks, "Solving the kernel"), strict=True)
        )
    home, held_out = np.empty(len(y), np.int64), np.full(len(y), np.nan)
    route(points, planes, home)
    at_home = home[leaves] == np.arange(len(leaves))[:, None]
    held_out[leaves[at_home]] = left_out[at_home]
    target = target.unbiased(held_out, batch.y)
    kernel = KernelRidge(
        shaper, metric, planes, np.ascontiguousarray(points[leaves].swapaxes(1, 2)), duals, means, target
    )
    details = {"rows": len(batch), "leaves": len(leaves)}
    if rows.validation is not None:
        return Fit(
            kernel, rows.validation, kernel.predict(rows.validation, job.workers.threads), details, fit_kernel
        )
    return Fit(kernel, batch, target.back(held_out), details, fit_kernel)
