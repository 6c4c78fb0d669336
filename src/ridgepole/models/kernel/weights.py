"""Learning the kernel's column weights, by climbing the marginal likelihood of small samples of rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.models.base import Job
from ridgepole.models.kernel.cholesky import inverse_root, square_root_inverse
from ridgepole.models.kernel.similarity import Terms, gram, gram_backward
from ridgepole.models.recipes import KernelRecipe, effort_for
from ridgepole.models.vectors import in_blocks

STEPS = 36  # of Adam
RATE, FAST, SLOW = 0.45, 0.2, 0.05  # the step, and how far its two averages move: so few steps need a short memory
NEIGHBOURS, POOL = 0.6, 30_000  # the share of a sample that is one row's neighbours, and the rows searched for them
START_DISTANCES = (-0.5, -0.5, 1.5)  # logs: two rows start about a unit apart in two terms; the third is short-range
START_AMPLITUDES, START_NOISE = (0, -2, -3), -3  # logs, for a target of unit variance: mostly smooth, and sharp
NEGLIGIBLE, LOUD_NOISE = 0.05, 0.2  # a share of the noise that pruned columns may add up to, with that noise capped
SINGLE_PRECISION = 1e-6  # of the largest eigenvalue: noise above this hides the rounding of a float32 solve
NOISE_FLOOR = 2e-6  # of the amplitudes: above the rounding of float32 kernel values


@dataclass(frozen=True)
class KernelParameters:
    """A kernel with its weights. Its features are the bounded numbers, their ranks, and the category codes."""

    features: Annotated[Array, "int64 columns"]  # the feature behind each of the kernel's columns
    bounds: Annotated[Array, "int64 4"]
    weights: Annotated[Array, "float32 columns"]
    caps: Annotated[Array, "float32 columns"]  # before weighting: 1 for a category, and no cap for a number
    amplitudes: Annotated[Array, "float32 3"]
    noise: float

    @cached_property
    def terms(self) -> Terms:
        capped = np.append(np.flatnonzero(self.caps <= 1), len(self.caps))
        uncapped = capped[capped.searchsorted(self.bounds[:-1])] // 2 * 2
        return Terms(self.bounds, uncapped, self.caps * self.weights, self.amplitudes)

    def points(self, features: Array) -> Array:
        return features.take(self.features, axis=1) * self.weights

    def matrix(self, points: Array, others: Array | None = None, dtype: type = np.float64) -> Array:
        """Between two sets of points; or, in its lower triangle, within one."""
        columns = (points if others is None else others).T
        matrix: Array = np.zeros((len(points), columns.shape[1]), dtype)
        gram(self.terms, points, in_blocks(columns), matrix, others is None)
        return matrix

    def inverse_root(self, points: Array, weight: Array) -> Array:
        """L⁻¹, lower triangular, where LLᵀ is the kernel matrix plus each row's noise."""
        noise = self.noise / weight
        single = noise.min() > SINGLE_PRECISION * len(points) * self.amplitudes.sum()
        return inverse_root(lambda: self.matrix(points, dtype=np.float32 if single else np.float64), noise)

    def takes(self, features: int) -> bool:
        sizes = np.diff(self.bounds)
        return (self.bounds[0], self.bounds[-1]) == (0, len(self.features)) and bool(
            ((sizes >= 0) & (sizes % 2 == 0)).all() and (self.features < features).all()
        )


class HyperparameterSearch:
    """The logarithms of the kernel's weights, amplitudes and noise, as one vector."""

    def __init__(self, features: Array, numbers: int) -> None:
        bounded, ranks, codes = np.split(np.arange(features.shape[1]), [numbers, 2 * numbers])
        codes = codes[features[:, codes].any(axis=0)]  # a category with one level has no effect
        self.sets = [np.append(kind, codes) for kind in (bounded, bounded, ranks)]
        self.is_code = np.arange(features.shape[1]) >= 2 * numbers
        self.spread = np.where(self.is_code, 0.5, features[evenly(len(features), 2000)].std(axis=0))
        sizes = [np.linalg.norm(self.spread[self.sets[0]]), *(self.spread[s].sum() for s in self.sets[1:])]
        starts = np.array(START_DISTANCES) - np.log(np.maximum(sizes, 0.1))
        self.logs = np.concatenate([np.repeat(starts, len(self.sets[0])), START_AMPLITUDES, [START_NOISE]])
        self.term = np.repeat(np.arange(len(self.sets)), [len(s) for s in self.sets])
        self.source = np.concatenate(self.sets)

    def kernel(self, prune: bool = False) -> tuple[KernelParameters, Array]:
        """The KernelParameters, and which logarithm each of its columns has (-1 for padding).

        `prune` drops the columns that, even together, move the kernel by far less than the noise does.
        """
        values = np.exp(self.logs)
        gaps = values[: len(self.term)] * self.spread[self.source]
        effects = values[len(self.term) + self.term] * np.where(self.term == 0, gaps**2, gaps)
        matters = effects >= (NEGLIGIBLE * min(values[-1], LOUD_NOISE) / max(len(self.sets[0]), 10) if prune else 0)
        kept = [np.flatnonzero((self.term == t) & matters) for t in range(len(self.sets))]
        kept = [np.append(some, [-1] * (len(some) % 2)).astype(np.int64) for some in kept]
        which = np.concatenate(kept)
        features, amplitudes = self.source[which], values[len(self.term) : -1]
        weights = np.where(which >= 0, values[which], 0).astype(np.float32)
        caps = np.where(self.is_code[features], 1, 1e6).astype(np.float32)
        noise = float(values[-1] + NOISE_FLOOR * amplitudes.sum())
        bounds = np.cumsum([0, *map(len, kept)])
        return KernelParameters(features, bounds, weights, caps, amplitudes.astype(np.float32), noise), which

    def gradient(self, features: Array, y: Array, weight: Array) -> Array:
        """Of the log marginal likelihood: ½ tr((ααᵀ − K⁻¹) dK), where α = K⁻¹y."""
        kernel, which = self.kernel()
        points = kernel.points(features)
        inverse = kernel.inverse_root(points, weight)
        dual = (inverse @ y.astype(inverse.dtype)) @ inverse
        square_root_inverse(inverse)
        upstream = np.subtract(np.outer(dual, dual), inverse, out=inverse)
        by_weight, by_amplitude = (np.zeros(len(which)), 0.5 * upstream.trace() * kernel.amplitudes.astype(float))
        upstream = upstream.astype(np.float32, copy=False)
        gram_backward(kernel.terms, points, in_blocks(points.T), upstream, by_weight, by_amplitude)
        by_noise = 0.5 * np.exp(self.logs[-1]) * (upstream.diagonal() / weight).sum()
        return np.concatenate([by_weight[which >= 0], by_amplitude, [by_noise]])

    def prior(self, variance: float) -> Array:
        """The gradient of a prior that ties each term's log weights to their mean."""
        logs = self.logs[: len(self.term)]
        means = np.bincount(self.term, logs) / np.bincount(self.term)
        return np.append((means[self.term] - logs) / variance, np.zeros(len(self.sets) + 1))


def learn_parameters(
    recipe: KernelRecipe, features: Array, numbers: int, y: Array, weight: Array, job: Job
) -> KernelParameters:
    search, random, count = HyperparameterSearch(features, numbers), np.random.default_rng(job.seed), len(y)
    mean, square = np.zeros((2, len(search.logs)))
    steps, sample = round(recipe.length * effort_for(numbers) * STEPS), recipe.sample
    for step in range(1, steps + 1 if len(search.term) else 0):
        if job.seconds_left() <= 0:
            break
        rows = random.choice(count, min(sample, count), replace=False)
        if count > 2 * sample and step % 2 == 0:
            # Random rows lie far apart. A neighbourhood shows the short range, at which a leaf predicts.
            kernel = search.kernel()[0]
            pool = random.choice(count, min(count, POOL), replace=False)
            points = kernel.points(features[pool])
            distance = np.minimum(abs(points - points[0]), kernel.terms.caps).sum(axis=1)
            near = int(NEIGHBOURS * sample)
            rows = np.union1d(rows[: sample - near], pool[np.argpartition(distance, near)[:near]])
        gradient = search.gradient(features[rows], y[rows], weight[rows]) + search.prior(recipe.prior_variance)
        mean += FAST * (gradient - mean)
        square += SLOW * (gradient**2 - square)
        rate = RATE * min(1, 2 * (1 - (step - 1) / steps))
        search.logs += rate * mean / (1 - (1 - FAST) ** step) / (np.sqrt(square / (1 - (1 - SLOW) ** step)) + 1e-8)
        job.workers.progress("Learning column weights", step / steps, "")
    return search.kernel(prune=True)[0]
