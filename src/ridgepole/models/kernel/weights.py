"""Learning the kernel's column weights, by climbing the marginal likelihood of small samples of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.models.base import Job, shaped
from ridgepole.models.kernel.cholesky import invert_root, square_root_inverse
from ridgepole.models.kernel.similarity import Terms, gram, gram_backward

STEPS, SAMPLE = 36, 400  # of Adam, each on this many rows
PRIOR_VARIANCE = 4.0
NOISE_FLOOR = 2e-6  # of the amplitudes: above the rounding of float32 kernel values


@dataclass(frozen=True)
class Metric:
    """A kernel with its weights. Its features are the bounded numbers, their ranks, and the category codes."""

    features: Array  # the feature behind each of the kernel's columns
    bounds: Array
    weights: Array  # float32
    caps: Array  # float32, before weighting: 1 for a category, and no cap for a number
    amplitudes: Array  # float32
    noise: float

    @cached_property
    def terms(self) -> Terms:
        return Terms(self.bounds, self.caps * self.weights, self.amplitudes)

    def points(self, features: Array) -> Array:
        return features.take(self.features, axis=1) * self.weights

    def inverse_root(self, points: Array, weight: Array, precise: bool = True) -> Array:
        """L⁻¹, lower triangular, where LLᵀ is the kernel matrix plus each row's noise."""
        noise, columns = self.noise / weight, np.ascontiguousarray(points.T)
        single = not precise and noise.min() > 1e-6 * len(points) * self.amplitudes.sum()
        for _ in range(30):
            matrix = np.zeros((len(points), len(points)), np.float32 if single else np.float64)
            gram(self.terms, points, columns, matrix)
            matrix.flat[:: len(points) + 1] += noise
            if invert_root(matrix):
                return matrix
            noise = 4 * noise
        raise FloatingPointError("the kernel matrix is not finite")

    def takes(self, features: int) -> bool:
        width, sizes = len(self.features), np.diff(self.bounds)
        return (
            shaped(self.weights, "float32", width)
            and shaped(self.caps, "float32", width)
            and shaped(self.amplitudes, "float32", len(sizes))
            and shaped(self.bounds, "int64", None)
            and (self.bounds[0], self.bounds[-1]) == (0, width)
            and bool(((sizes >= 0) & (sizes % 2 == 0)).all() and (self.features < features).all())
        )


class HyperparameterSearch:
    """The logarithms of a Metric's weights, amplitudes and noise, as one vector."""

    def __init__(self, features: Array, numbers: int) -> None:
        bounded, ranks, codes = np.split(np.arange(features.shape[1]), [numbers, 2 * numbers])
        codes = codes[features[:, codes].any(axis=0)]  # a category with one level has no effect
        self.sets = [np.append(kind, codes) for kind in (bounded, bounded, ranks)]
        self.is_code = np.arange(features.shape[1]) >= 2 * numbers
        self.spread = np.where(self.is_code, 0.5, features[evenly(len(features), 2000)].std(axis=0))
        sizes = [np.linalg.norm(self.spread[self.sets[0]]), *(self.spread[s].sum() for s in self.sets[1:])]
        # Two rows start about one unit apart in the first two terms. The third starts at a short range.
        starts = np.array([-0.5, -0.5, 1.5]) - np.log(np.maximum(sizes, 0.1))
        self.logs = np.concatenate([np.repeat(starts, len(self.sets[0])), [0, -2, -3], [-3]])
        self.term = np.repeat(np.arange(len(self.sets)), [len(s) for s in self.sets])
        self.source = np.concatenate(self.sets)

    def metric(self, prune: bool = False) -> tuple[Metric, Array]:
        """The Metric, and which logarithm each of its columns has (-1 for padding).

        `prune` drops the columns that, even together, move the kernel by far less than the noise does.
        """
        values = np.exp(self.logs)
        gaps = values[: len(self.term)] * self.spread[self.source]
        effects = values[len(self.term) + self.term] * np.where(self.term == 0, gaps**2, gaps)
        matters = effects >= prune * 0.05 * min(values[-1], 0.2) / max(len(self.sets[0]), 10)
        kept = [np.flatnonzero((self.term == t) & matters) for t in range(len(self.sets))]
        kept = [np.append(some, [-1] * (len(some) % 2)).astype(np.int64) for some in kept]
        which = np.concatenate(kept)
        features, amplitudes = self.source[which], values[len(self.term) : -1]
        weights = np.where(which >= 0, values[which], 0).astype(np.float32)
        caps = np.where(self.is_code[features], 1, 1e6).astype(np.float32)
        noise = float(values[-1] + NOISE_FLOOR * amplitudes.sum())
        bounds = np.cumsum([0, *map(len, kept)])
        return Metric(features, bounds, weights, caps, amplitudes.astype(np.float32), noise), which

    def gradient(self, features: Array, y: Array, weight: Array) -> Array:
        """Of the log marginal likelihood: ½ tr((ααᵀ − K⁻¹) dK), where α = K⁻¹y."""
        metric, which = self.metric()
        points = metric.points(features)
        inverse = metric.inverse_root(points, weight)
        dual = (inverse @ y) @ inverse
        square_root_inverse(inverse)
        upstream = np.subtract(np.outer(dual, dual), inverse, out=inverse)
        by_weight, by_amplitude = (
            np.zeros(len(which)),
            0.5 * upstream.trace() * metric.amplitudes.astype(float),
        )
        gram_backward(metric.terms, points, np.ascontiguousarray(points.T), upstream, by_weight, by_amplitude)
        by_noise = 0.5 * np.exp(self.logs[-1]) * (upstream.diagonal() / weight).sum()
        return np.concatenate([by_weight[which >= 0], by_amplitude, [by_noise]])

    def prior(self) -> Array:
        """The gradient of a prior that ties each term's log weights to their mean."""
        logs = self.logs[: len(self.term)]
        means = np.bincount(self.term, logs) / np.bincount(self.term)
        return np.append((means[self.term] - logs) / PRIOR_VARIANCE, np.zeros(len(self.sets) + 1))


def learn_metric(features: Array, numbers: int, y: Array, weight: Array, job: Job) -> Metric:
    search, random, count = HyperparameterSearch(features, numbers), np.random.default_rng(job.seed), len(y)
    mean, square = np.zeros((2, len(search.logs)))
    for step in range(1, STEPS + 1 if len(search.term) else 0):
        if job.seconds_left() <= 0:
            break
        rows = random.choice(count, min(SAMPLE, count), replace=False)
        if count > 2 * SAMPLE and step % 2 == 0:
            # Random rows lie far apart. A neighbourhood shows the short range, at which a leaf predicts.
            metric = search.metric()[0]
            pool = random.choice(count, min(count, 30000), replace=False)
            points = metric.points(features[pool])
            distance = np.minimum(abs(points - points[0]), metric.terms.caps).sum(axis=1)
            near = int(0.6 * SAMPLE)
            rows = np.union1d(rows[: SAMPLE - near], pool[np.argpartition(distance, near)[:near]])
        gradient = search.gradient(features[rows], y[rows], weight[rows]) + search.prior()
        mean += 0.2 * (gradient - mean)
        square += 0.05 * (gradient**2 - square)
        rate = 0.45 * min(1, 2 * (1 - (step - 1) / STEPS))
        search.logs += rate * mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.95**step)) + 1e-8)
        job.workers.progress("Learning column weights", step / STEPS, "")
    return search.metric(prune=True)[0]
